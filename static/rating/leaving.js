// The two ways out that every screen offers: stopping for now, and withdrawing.

import { base, root, showParts } from "./page.js";
import { call } from "./server.js";

const part = (id) => document.getElementById(id);

for (const button of document.querySelectorAll("[data-opens]")) {
  button.addEventListener("click", () => part(button.dataset.opens).showModal());
  // Left on this button, the focus would turn the space bar of the next trial into another dialog.
  part(button.dataset.opens).addEventListener("close", () => root.querySelector("[data-screen]:not([hidden]) h1")?.focus());
}

part("copy").addEventListener("click", async () => {
  part("own-link").select();
  // The clipboard API exists only on HTTPS and on localhost.
  const copied = await navigator.clipboard?.writeText(part("own-link").value).then(() => true, () => false);
  if (copied || document.execCommand("copy")) showParts(part("copy"), "copied");
});

part("erase").addEventListener("click", async () => {
  await call(`${base}withdraw/`, {});
  location.reload();
});
