// This module asks for the exact search on the image in focus, within the form's bounds and towards its target.
import { aim } from "./attack_batches.js";
import { byId, counted, root } from "./dom.js";
import { Refusal, bench, call } from "./server.js";
import { classInWords, rows } from "./state.js";

let latest = {};

export const pixelInWords = ([x, y, ...colour]) => `(${x}, ${y}) to ${colour.join(", ")}`;

function replyInWords({ error, safe, pixels, smallest, after }, target) {
  if (error) return error.message;
  if (safe && target === null) return "Proved safe: no change of one pixel within the bounds gives another label.";
  if (safe) return `Proved: no change of one pixel within the bounds gives ${classInWords(target)}.`;
  const goal = target === null ? "break it" : "reach the target";
  const example = `Setting ${pixelInWords(smallest)} gives ${classInWords(after)}.`;
  return `${counted(pixels.length, "pixel")} can ${goal}; brighter needs less change. ${example}`;
}

/** Resolve to the weak pixels of an image, each with the size of a change that works. */
export async function weakPixels(row) {
  if (!("exact" in root.dataset)) return [];
  const asked = Object.entries(aim()).flatMap(([name, value]) => [value ?? []].flat().map((each) => [name, each]));
  const { target } = aim();
  const url = `${bench}images/${rows.image[row]}/exact/?${new URLSearchParams(asked)}`;
  if (latest.url !== url) latest = { url, reply: call(url).catch((error) => ({ error })) };
  const reply = await latest.reply;
  const { error, pixels } = reply;
  if (latest.url === url) {
    byId("exact").textContent = replyInWords(reply, target);
    if (error && !(error instanceof Refusal)) latest = {};
  }
  return error || !byId("show-map").checked ? [] : pixels;
}
