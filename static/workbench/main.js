// This module starts the workbench page. Each view listens to the shared state, and changes only that.
import "./confusion.js";
import "./data_view.js";
import { root } from "./dom.js";
import { openLatest } from "./attack_batches.js";
import "./measures.js";
import "./parallel.js";
import "./scatter.js";
import "./selection_bar.js";
import { announce, rows } from "./state.js";
import "./viewer.js";

await import(rows.tree ? "./tree_view.js" : "./mask_view.js");

let width = root.clientWidth;
new ResizeObserver(() => width !== (width = root.clientWidth) && announce("size")).observe(root);

announce("items", "focus", "targets", "batch");
await openLatest();
root.dataset.ready = "";
