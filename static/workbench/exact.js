// This module asks for the exact search on the image in focus, within the form's bounds and towards its target.
import { aim, narrowed } from "./bounds.js";
import { byId, counted, root } from "./dom.js";
import { Refusal, bench, call } from "./server.js";
import { classInWords, rows, state } from "./state.js";

let latest = {};

export const pixelInWords = ([x, y, ...colour]) => `(${x}, ${y}) to ${colour.join(", ")}`;

function replyInWords({ error, safe, pixels, smallest, after }, { target, ...bounds }) {
  if (error) return error.message;
  const within = narrowed(bounds) && ` within the form's bounds (${narrowed(bounds)})`;
  if (safe && target === null) return `Proved safe${within}: no change of one pixel gives another label.`;
  if (safe) return `Proved${within}: no change of one pixel gives ${classInWords(target)}.`;
  const goal = target === null ? "break it" : "reach the target";
  const example = `Setting ${pixelInWords(smallest)} gives ${classInWords(after)}.`;
  return `${counted(pixels.length, "pixel")} can ${goal}${within}; brighter needs less change. ${example}`;
}

/** Say how the attack in focus differs from the exact search, since the two may then seem to contradict each other. */
function differenceInWords({ target, ...bounds }) {
  if (!state.focus.attack) return "";
  const made = state.batch.settings;
  const own = narrowed(made.bounds);
  const differences = [
    own !== narrowed(bounds) && (own ? `had other bounds (${own})` : "had no bounds"),
    made.target !== target && `aimed at ${made.target === null ? "any other label" : classInWords(made.target)}`,
    made.pixels > 1 && `could change ${made.pixels} pixels`,
  ].filter(Boolean);
  return differences.length ? ` The attack shown ${new Intl.ListFormat("en").format(differences)}.` : "";
}

/** Resolve to the weak pixels of an image, each with the size of a change that works. */
export async function weakPixels(row) {
  if (!("exact" in root.dataset)) return [];
  const wanted = aim();
  const asked = Object.entries(wanted).flatMap(([name, value]) => [value ?? []].flat().map((each) => [name, each]));
  const url = `${bench}images/${rows.image[row]}/exact/?${new URLSearchParams(asked)}`;
  if (latest.url !== url) latest = { url, reply: call(url).catch((error) => ({ error })) };
  const reply = await latest.reply;
  const { error, pixels } = reply;
  if (latest.url === url) {
    byId("exact").textContent = replyInWords(reply, wanted) + differenceInWords(wanted);
    if (error && !(error instanceof Refusal)) latest = {};
  }
  return error || !byId("show-map").checked ? [] : pixels;
}
