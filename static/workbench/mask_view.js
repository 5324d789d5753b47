// This module shows a network's decision masks before and after the attack in focus. A network has no tree to show.
import { batchUrl } from "./attack_batches.js";
import { byId } from "./dom.js";
import { on, state } from "./state.js";

on("focus", () => {
  const { attack } = state.focus;
  byId("masks").hidden = !attack;
  if (!attack) {
    byId("mask-note").textContent = "Attack an image to see what the network looks at before and after.";
    return;
  }
  const overlap =
    attack.iou === null ? "Both masks are empty" : `The masks overlap by an IoU of ${attack.iou.toFixed(2)}`;
  const outcome = attack.after === attack.before ? "stayed" : "changed, and each mask explains its own label";
  byId("mask-note").textContent = `${overlap}. The label ${outcome}.`;
  for (const image of byId("masks").querySelectorAll("img")) {
    image.src = `${batchUrl()}results/${attack.number}/${image.dataset.view}.png`;
  }
});
