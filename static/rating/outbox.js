// The outbox keeps answers until the server has them, and lets no screen call them saved before.
// They survive a dropped connection and, where local storage works, a closed page.

import { base, fill } from "./page.js";
import { Refusal, callWithPictures } from "./server.js";
import { recall, remember } from "./storage.js";

const unsent = [];
let latest = Promise.resolve();

function store() {
  remember("unsent", unsent.length && unsent);
  for (const claim of document.querySelectorAll("[data-if-saved]")) claim.hidden = unsent.length > 0;
  for (const warning of document.querySelectorAll("[data-if-unsent]")) {
    warning.hidden = !unsent.length;
    fill(warning, { count: unsent.length });
  }
}

/** Count the answers that reached the server too late to be stored. */
export const countUnsaved = () => recall("unsaved")?.length ?? 0;

function noteUnsaved(number) {
  remember("unsaved", [...new Set([...(recall("unsaved") ?? []), number])]);
}

/** Send an answer, and resolve to the step after it. Answers go out one at a time, in order. */
export function send(number, answer) {
  unsent.push([number, answer]);
  store();
  const reply = latest
    .then(() => callWithPictures(`${base}${number}/answer/`, answer))
    .then((step) => {
      if (step.unsaved) noteUnsaved(number);
      return step;
    })
    .finally(() => {
      unsent.shift();
      store();
    });
  latest = reply.catch(() => {});
  return reply;
}

/** Resolve once every answer so far has arrived. */
export const allSent = () => latest;

export function discardUnsent() {
  unsent.length = 0;
  store();
}

export async function sendLeftovers() {
  await latest;
  const replies = await Promise.allSettled((recall("unsent") || []).map(([number, answer]) => send(number, answer)));
  const failure = replies.find(({ reason }) => reason && !(reason instanceof Refusal));
  if (failure) throw failure.reason;
}
