// What has gone wrong, shown under the form. Replies come in any order, so each source clears only its own message.
import { byId } from "./dom.js";
import { Refusal } from "./server.js";

const messages = new Map();

function show() {
  const text = [...new Set(messages.values())].join(" ");
  if (text !== byId("problem").textContent) Object.assign(byId("problem"), { hidden: !text, textContent: text });
}

export function complain(source, error) {
  messages.set(source, error instanceof Refusal ? error.message : `The server did not answer (${error.message}).`);
  show();
}

export function withdraw(...sources) {
  sources.forEach((source) => messages.delete(source));
  show();
}

/** For what a button does: a failure is shown, and that of an earlier press is cleared. */
export const attempt = (action) => async (event) => {
  event?.preventDefault();
  withdraw("action");
  await action().catch((error) => complain("action", error));
};
