// This module handles the two ways out that every screen offers: stopping for now, and withdrawing.

import { discardUnsent } from "./outbox.js";
import { base, pinScreen, root, showParts } from "./page.js";
import { call } from "./server.js";
import { recall, remember } from "./storage.js";

const part = (id) => document.getElementById(id);

for (const button of document.querySelectorAll("[data-opens]")) {
  button.addEventListener("click", () => part(button.dataset.opens).showModal());
  // Move the focus off this button, or the space bar would reopen the dialog during the next trial.
  part(button.dataset.opens).addEventListener("close", () =>
    root.querySelector("[data-screen]:not([hidden]) h1")?.focus(),
  );
}

part("copy").addEventListener("click", async () => {
  part("own-link").select();
  // The clipboard API exists only on HTTPS and on localhost.
  const copied = await navigator.clipboard?.writeText(part("own-link").value).then(
    () => true,
    () => false,
  );
  if (copied || document.execCommand("copy")) showParts(part("copy"), "copied");
});

/** Withdraw, and then reload. The wish is remembered until the server has it, so that it outlives a closed page. */
async function withdraw() {
  remember("withdrawing", true);
  discardUnsent();
  root.dataset.ending = "withdrawn";
  pinScreen("withdrawing");
  await call(`${base}withdraw/`, {});
  for (const name of ["withdrawing", "unsaved"]) remember(name, null);
  location.reload();
  await new Promise(() => {});
}

part("erase").addEventListener("click", withdraw);

export const finishWithdrawal = () => recall("withdrawing") && withdraw();
