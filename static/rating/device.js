// This module checks the device's screen size and frame rate.
// The check runs again whenever it could have gone stale, since a rater may resume on any device.

import { allSent } from "./outbox.js";
import { base, choiceAmong, exposureMs, root, showParts, showScreen } from "./page.js";
import { call } from "./server.js";

const SLOWEST_FRAME_MS = 50;
const FRAMES_TO_TIME = 15;

let isFastEnough = !exposureMs;

function fits() {
  const stage = showScreen("trial", { focus: false });
  // A banner takes room only for a while, which is no fault of the device.
  root.classList.add("measuring");
  const side = stage.querySelector(".compared").getBoundingClientRect().width;
  const hasRoom = side >= Number(root.dataset.smallest) && stage.scrollHeight <= stage.clientHeight + 1;
  root.classList.remove("measuring");
  return hasRoom;
}

async function frameMs() {
  const times = [];
  while (times.length <= FRAMES_TO_TIME) times.push(await new Promise(requestAnimationFrame));
  const gaps = times.slice(1).map((time, at) => time - times[at]);
  return gaps.sort((a, b) => a - b)[FRAMES_TO_TIME >> 1];
}

/** Ask whether to end the study. Turning the device back counts as a no. */
async function isSure(resized) {
  const button = await choiceAmong(showScreen("give-up").querySelectorAll("button"), resized);
  return Boolean(button) && "giveUp" in button.dataset;
}

/** Check the device until it passes, and resolve to nothing. Resolve to the next step if the rater gives up. */
export async function checkDevice() {
  for (;;) {
    isFastEnough ||= (await frameMs()) <= SLOWEST_FRAME_MS;
    if (isFastEnough && fits()) return;
    const screen = showScreen("device");
    showParts(screen, isFastEnough ? "small" : "slow");
    const resized = new AbortController();
    addEventListener("resize", () => resized.abort(), { once: true });
    const button = await choiceAmong(screen.querySelectorAll("button"), resized.signal);
    if (button && "giveUp" in button.dataset && (await isSure(resized.signal))) {
      await allSent();
      return call(`${base}unfit/`, {});
    }
  }
}
