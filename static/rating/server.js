// This module calls the server. Every call is safe to repeat, so a failed one is simply sent again.

const LONGEST_PAUSE_MS = 5000;
const TIMEOUT_MS = 30000;

export class Refusal extends Error {}

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Tell whether the site itself said no. A proxy's or a captive portal's error passes, as a timeout does. */
function isRefusal({ status, headers }) {
  return status === 409 || (status < 500 && ![408, 425, 429].includes(status) && headers.has("X-Request-ID"));
}

let failing = 0;

async function persistently(url, options, read) {
  const notice = document.getElementById("offline");
  let failures = 0;
  try {
    for (; ; failures++) {
      try {
        const response = await fetch(url, { ...options, signal: AbortSignal.timeout(TIMEOUT_MS) });
        if (response.ok) return await read(response);
        if (isRefusal(response)) throw new Refusal(`${response.status} from ${url}`);
      } catch (error) {
        if (error instanceof Refusal) throw error;
      }
      if (!failures) failing++;
      notice.hidden = false;
      await pause(Math.min(250 * 2 ** failures, LONGEST_PAUSE_MS));
    }
  } finally {
    if (failures) notice.hidden = --failing === 0;
  }
}

const posting = (body, headers) => ({
  method: "POST",
  headers: { "Content-Type": "application/json", ...headers },
  body: JSON.stringify(body),
});

export const call = (url, body) => persistently(url, body ? posting(body) : {}, (response) => response.json());

/** Send an answer, and resolve to the next step. Its second trial may have `files`, a promise of its pictures. */
export function callWithPictures(url, body) {
  return persistently(url, posting(body, { Accept: "multipart/form-data, application/json" }), (response) => {
    const step = JSON.parse(response.headers.get("Sightjury-Step"));
    if (step) step.trials[1].files = response.formData().catch(() => null);
    return step ?? response.json();
  });
}

async function decoded(files, slots) {
  const images = slots.map((slot) => Object.assign(new Image(), { src: URL.createObjectURL(files.get(slot)) }));
  await Promise.all(images.map((image) => image.decode()));
  return images;
}

/**
 * Load a trial's pictures in the order of `slots`: from the `files` that came with a step, or else from `url`.
 * Resolve when all are decoded and can be painted at once.
 */
export async function loadPictures(url, slots, files) {
  const sent = await files?.then((found) => decoded(found, slots)).catch(() => null);
  return sent ?? persistently(url, {}, async (response) => decoded(await response.formData(), slots));
}
