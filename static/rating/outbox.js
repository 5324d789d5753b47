// The outbox keeps answers until the server has them.
// They survive a dropped connection and, where local storage works, a closed page.

import { base } from "./page.js";
import { Refusal, call } from "./server.js";

const KEY = `unsent ${base}`;
const unsent = [];
let latest = Promise.resolve();

function store() {
  try {
    if (unsent.length) localStorage.setItem(KEY, JSON.stringify(unsent));
    else localStorage.removeItem(KEY);
  } catch {
    // Blocking cookies blocks storage too. Answers are then kept for as long as the page is open.
  }
}

/** Send an answer, and resolve to the step after it. Answers go out one at a time, in order. */
export function send(number, answer) {
  unsent.push([number, answer]);
  store();
  const reply = latest
    .then(() => call(`${base}${number}/answer/`, answer))
    .finally(() => {
      unsent.shift();
      store();
    });
  latest = reply.catch(() => {});
  return reply;
}

export async function sendLeftovers() {
  await latest;
  let leftovers = [];
  try {
    leftovers = JSON.parse(localStorage.getItem(KEY)) ?? [];
  } catch {
    // Storage is blocked, so no answers are left from an earlier visit.
  }
  const replies = await Promise.allSettled(leftovers.map(([number, answer]) => send(number, answer)));
  const failure = replies.find(({ reason }) => reason && !(reason instanceof Refusal));
  if (failure) throw failure.reason;
}
