// In place of a tree: a network's decision masks before and after the attack in focus.
import { byId } from "./dom.js";
import { launchUrl } from "./launching.js";
import { on, state } from "./state.js";

on("focus", () => {
  const { attack } = state.focus;
  byId("masks").hidden = !attack;
  if (!attack) return (byId("mask-note").textContent = "Attack an image to see what the network looks at before and after.");
  const overlap = attack.iou === null ? "Both masks are empty" : `The masks overlap by an IoU of ${attack.iou.toFixed(2)}`;
  byId("mask-note").textContent = `${overlap}. The label ${attack.after === attack.before ? "stayed" : "changed, and each mask explains its own label"}.`;
  for (const image of byId("masks").querySelectorAll("img")) image.src = `${launchUrl()}results/${attack.number}/${image.dataset.view}.png`;
});
