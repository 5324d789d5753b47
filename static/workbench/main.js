// This module starts the workbench page. Each view listens to the shared state, and changes only that.
import "./confusion.js";
import "./data_view.js";
import { root, scaled } from "./dom.js";
import { openLatest } from "./attack_batches.js";
import "./measures.js";
import "./parallel.js";
import "./scatter.js";
import "./selection_bar.js";
import { announce, rows } from "./state.js";
import "./viewer.js";

await import(rows.tree ? "./tree_view.js" : "./mask_view.js");

const sizeNow = () => `${root.clientWidth} ${scaled(1)}`;
let size = sizeNow();
new ResizeObserver(() => size !== (size = sizeNow()) && announce("size")).observe(root);

announce("items", "focus", "targets", "batch");
await openLatest();
root.dataset.ready = "";
