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

export function call(url, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  return persistently(url, body ? post : {}, (response) => response.json());
}

/** Load a trial's pictures in the order of `slots`. Resolve when all are decoded and can be painted at once. */
export function loadPictures(url, slots) {
  return persistently(url, {}, async (response) => {
    const files = await response.formData();
    const images = slots.map((slot) => Object.assign(new Image(), { src: URL.createObjectURL(files.get(slot)) }));
    await Promise.all(images.map((image) => image.decode()));
    return images;
  });
}
