// This module runs the rater's page: one loop shows whichever step the server names.

import { checkDevice } from "./device.js";
import { finishWithdrawal } from "./leaving.js";
import { countUnsaved, sendLeftovers } from "./outbox.js";
import { base, choiceAmong, fill, root, showParts, showScreen } from "./page.js";
import { Refusal, call, pause } from "./server.js";
import { answersOn } from "./survey.js";
import { runTrials } from "./trials.js";

const LOOK_AGAIN_MS = 5000;
const REDIRECT_MS = 4000;
const MOST_REFUSALS = 8;

const lookAgain = () => call(`${base}step/`);
const pressedOn = (screen, stop) => choiceAmong(screen.querySelectorAll("button"), stop);

/** Each function shows the screen for one status, and resolves to the next step. */
const SCREENS = {
  trial: runTrials,

  async screening() {
    return call(`${base}screening/`, { answers: await answersOn(showScreen("screening")) });
  },

  async instructions() {
    const gaveUp = await checkDevice();
    if (gaveUp) return gaveUp;
    await pressedOn(showScreen("instructions"));
    return call(`${base}begin/`, {});
  },

  async break() {
    const button = await pressedOn(showScreen("break"));
    return call(`${base}break/`, { go_on: "goOn" in button.dataset });
  },

  async wait() {
    const finish = await pressedOn(showScreen("wait"), AbortSignal.timeout(LOOK_AGAIN_MS));
    return finish ? call(`${base}break/`, { go_on: false }) : lookAgain();
  },

  paused() {
    showScreen("paused");
    return pause(LOOK_AGAIN_MS).then(lookAgain);
  },

  async closing() {
    return call(`${base}closing/`, { answers: await answersOn(showScreen("closing")) });
  },

  async done({ ending, code, url, more, debrief }) {
    // Redirect only the first time: whoever comes back to this page wants the code, because the redirect failed.
    const hasJustEnded = Boolean(root.dataset.showing);
    const screen = showScreen("done");
    root.dataset.ending = ending;
    document.getElementById("code").textContent = code;
    if (url) document.getElementById("way-back").href = url;
    document.getElementById("debrief").innerHTML = debrief; // the server has made it safe
    const unsaved = ending === "withdrawn" ? 0 : countUnsaved();
    fill(screen.querySelector('[data-when="unsaved"]'), { count: unsaved });
    const told = [unsaved && ending === "completed" ? null : ending, unsaved && "unsaved", debrief && "debrief"];
    showParts(screen, ...told, code ? "code" : url && "no_code", url && "url", more && "more");
    // Whoever has something to read leaves when they choose.
    const hasMoreToRead = debrief || unsaved || screen.querySelector('[data-when="no_code"]:not([hidden])');
    if (url && hasJustEnded && !hasMoreToRead) {
      setTimeout(() => document.querySelector("dialog[open]") || location.assign(url), REDIRECT_MS);
    }
    await pressedOn(screen);
    delete root.dataset.ending;
    return call(`${base}break/`, { go_on: true });
  },
};

await finishWithdrawal();

// A refusal means that the server has moved on, as when the study is paused or the page is open twice.
for (let step, refusals = 0, lastRefusal = 0; ;) {
  try {
    step ??= await sendLeftovers().then(lookAgain);
    step = await SCREENS[step.status](step);
  } catch (error) {
    step = undefined;
    refusals = performance.now() - lastRefusal < LOOK_AGAIN_MS ? refusals + 1 : 1;
    lastRefusal = performance.now();
    if (error instanceof Refusal && refusals < MOST_REFUSALS) continue;
    showScreen("broken");
    throw error;
  }
}
