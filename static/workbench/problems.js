// This module shows errors under the form. Replies come in any order, so each source clears only its own message.
import { byId } from "./dom.js";
import { Refusal } from "./server.js";

const messages = new Map();

function show() {
  const text = [...new Set(messages.values())].join(" ");
  if (text !== byId("problem").textContent) Object.assign(byId("problem"), { hidden: !text, textContent: text });
}

export function showProblem(source, error) {
  messages.set(source, error instanceof Refusal ? error.message : `The server did not answer (${error.message}).`);
  show();
}

export function clearProblems(...sources) {
  sources.forEach((source) => messages.delete(source));
  show();
}

/** Wrap a button's action, so that it clears the error of an earlier press and shows its own. */
export const attempt = (action) => async (event) => {
  event?.preventDefault();
  clearProblems("action");
  await action().catch((error) => showProblem("action", error));
};
