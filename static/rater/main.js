// The rater's page: one loop that shows whatever step the server names.

import { expose } from "./exposure.js";
import { Refusal, call, loadPicture, pause } from "./server.js";

const PAUSED_RETRY_MS = 10000;
const MOST_REFUSALS = 3;
const DESCRIPTIONS = { original: "The original image", left: "Decision A", right: "Decision B" };

const root = document.getElementById("rater");
const stage = root.querySelector(".trial");
const base = root.dataset.url;
const exposureMs = Number(root.dataset.exposure);
const pictures = new Map();

const setPhase = (phase) => (stage.dataset.phase = phase);

function showScreen(name) {
  for (const screen of root.querySelectorAll("[data-screen]")) screen.hidden = screen.dataset.screen !== name;
  root.querySelector(`[data-screen="${name}"] h1[tabindex]`)?.focus();
}

/** Resolves to the first of these buttons that is clicked, or whose key is pressed. */
function choiceAmong(selector) {
  const buttons = [...root.querySelectorAll(selector)];
  const listening = new AbortController();
  const { signal } = listening;
  return new Promise((resolve) => {
    for (const button of buttons) {
      // The second click of a double click would land on the next trial.
      button.addEventListener("click", (event) => event.detail < 2 && resolve(button), { signal });
    }
    addEventListener("keydown", (event) => {
      // A held key repeats; so does a held Enter on a focused button, unless it is stopped here.
      if (event.repeat) return event.preventDefault();
      if (event.ctrlKey || event.metaKey || event.altKey) return;
      const key = event.key === " " ? "space" : event.key.toLowerCase();
      const button = buttons.find((each) => each.dataset.keys?.split(" ").includes(key));
      if (button) {
        event.preventDefault();
        resolve(button);
      }
    }, { signal });
  }).finally(() => listening.abort());
}

function picturesOf(trial) {
  if (!pictures.has(trial.number)) {
    const loading = Promise.all(Object.entries(trial.pictures).map(async ([slot, url]) => [slot, await loadPicture(url)]));
    loading.catch(() => pictures.delete(trial.number));
    pictures.set(trial.number, loading);
  }
  return pictures.get(trial.number);
}

async function display(trial) {
  for (const [slot, image] of await picturesOf(trial)) {
    const frame = stage.querySelector(`[data-slot="${slot}"]`);
    if (frame.firstChild && frame.firstChild !== image) URL.revokeObjectURL(frame.firstChild.src);
    image.alt = DESCRIPTIONS[slot];
    frame.replaceChildren(image);
  }
  pictures.delete(trial.number);
}

async function runTrial({ trials: [trial, next], done, total, after_void: afterVoid }) {
  const url = `${base}${trial.number}/`;
  const interrupted = document.getElementById("interrupted");
  const setAside = () => call(`${url}void/`, {});
  interrupted.hidden = !afterVoid;
  setPhase("loading");
  showScreen("trial");
  if (trial.seen) return setAside();
  await display(trial);
  Object.assign(document.getElementById("progress"), { max: total, value: done });
  document.getElementById("position").textContent = `${done + 1} of ${total}`;
  if (next) picturesOf(next);

  let measured = {};
  if (exposureMs) {
    setPhase("ready");
    await choiceAmong("#show");
    interrupted.hidden = true;
    setPhase("fixation");
    if (!(await call(`${url}exposure/`, {})).allowed) return call(`${base}step/`);
    measured = await expose(exposureMs, setPhase);
    if (!measured) return setAside();
  } else {
    setPhase("answer");
  }

  const askedAt = performance.now();
  const button = await choiceAmong("[data-choice]");
  setPhase("sending");
  button.classList.add("chosen");
  return call(`${url}answer/`, {
    ...measured,
    choice: button.dataset.choice,
    response_ms: Math.round(performance.now() - askedAt),
    viewport_width: innerWidth,
    viewport_height: innerHeight,
    pixel_ratio: devicePixelRatio,
  }).finally(() => button.classList.remove("chosen"));
}

/** Resolves to the next step, or to nothing at the end. */
async function take(step) {
  if (step.status === "trial") return runTrial(step);
  showScreen(step.status);
  if (step.status === "break") {
    const button = await choiceAmong("[data-go-on]");
    return call(`${base}break/`, { go_on: button.dataset.goOn === "true" });
  }
  if (step.status === "paused") return pause(PAUSED_RETRY_MS).then(() => call(`${base}step/`));
}

// A refusal means that the server has moved on, as when the study is paused or the page is open twice.
for (let step, refusals = 0; ; ) {
  try {
    step = await take(step ?? (await call(`${base}step/`)));
    refusals = 0;
    if (!step) break;
  } catch (error) {
    step = undefined;
    if (error instanceof Refusal && ++refusals < MOST_REFUSALS) continue;
    showScreen("broken");
    throw error;
  }
}
