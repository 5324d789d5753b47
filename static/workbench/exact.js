// The exact search for the image in focus, within the form's bounds and towards its target.
import { byId, counted, root } from "./dom.js";
import { aim } from "./launching.js";
import { Refusal, bench, call } from "./server.js";
import { classInWords, rows } from "./state.js";

let latest = {};

export const pixelInWords = ([x, y, ...colour]) => `(${x}, ${y}) to ${colour.join(", ")}`;

/** Resolves to the weak pixels, each with the size of a change that works. */
export async function weakPixels(row) {
  if (!("exact" in root.dataset)) return [];
  const asked = Object.entries(aim()).flatMap(([name, value]) => [value ?? []].flat().map((each) => [name, each]));
  const { target } = aim();
  const url = `${bench}images/${rows.image[row]}/exact/?${new URLSearchParams(asked)}`;
  if (latest.url !== url) latest = { url, reply: call(url).catch((error) => ({ error })) };
  const { error, safe, pixels, smallest, after } = await latest.reply;
  if (latest.url === url) {
    byId("exact").textContent = error
      ? error.message
      : safe
        ? target === null
          ? "Proved safe: no change of one pixel within the bounds gives another label."
          : `Proved: no change of one pixel within the bounds gives ${classInWords(target)}.`
        : `${counted(pixels.length, "pixel")} can ${target === null ? "break it" : "reach the target"}; brighter needs less change. Setting ${pixelInWords(smallest)} gives ${classInWords(after)}.`;
    if (error && !(error instanceof Refusal)) latest = {};
  }
  return error || !byId("show-map").checked ? [] : pixels;
}
