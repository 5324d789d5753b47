// This module runs the trials.
// The next one is loaded ahead and appears at once, while the last answer is still on its way to the server.

import { checkDevice } from "./device.js";
import { expose } from "./exposure.js";
import { send } from "./outbox.js";
import { base, choiceAmong, exposureMs, fill, root, showParts, showScreen } from "./page.js";
import { call, loadPictures } from "./server.js";

const stage = root.querySelector(".trial");
const frames = [...stage.querySelectorAll(".frame")];
const buttons = [...stage.querySelectorAll("[data-response]")];
const part = (id) => document.getElementById(id);
const pictures = new Map();

const setPhase = (phase) => (stage.dataset.phase = phase);
const nameOf = (response) => stage.querySelector(`[data-response="${response}"] span`).textContent;

function picturesOf(trial) {
  if (!pictures.has(trial.number)) {
    const slots = frames.map((frame) => frame.dataset.slot);
    const loading = trial.instruction ? Promise.resolve([]) : loadPictures(`${base}${trial.number}/pictures/`, slots);
    loading.catch(() => pictures.delete(trial.number));
    pictures.set(trial.number, loading);
  }
  return pictures.get(trial.number);
}

function showProgress({ trials: [trial], done, total }) {
  Object.assign(part("progress"), { max: total, value: done });
  showParts(part("position"), trial.practice ? "practice" : "rating");
  fill(part("position"), { number: done + 1, total });
}

async function display(trial) {
  (await picturesOf(trial)).forEach((image, at) => {
    const frame = frames[at];
    if (frame.firstChild && frame.firstChild !== image) URL.revokeObjectURL(frame.firstChild.src);
    const caption = frame.nextElementSibling;
    image.alt = (caption.querySelector('[data-when="unnamed"]') ?? caption).textContent;
    frame.replaceChildren(image);
  });
  pictures.delete(trial.number);
  if (part("predicted")) {
    fill(part("predicted"), { label: trial.label });
    showParts(part("predicted").parentElement, trial.label ? "named" : "unnamed");
  }
  part("instruction").hidden = !trial.instruction;
  if (trial.instruction) fill(part("instruction"), { answer: nameOf(trial.instruction) });
}

/**
 * Show one trial. Resolve to `{answer}`, or to the next `{step}` if the trial ended without an answer. `step` may have
 * been predicted here, and `settled` is a promise of the step that the server really gives.
 */
async function ask(step, settled) {
  const [trial] = step.trials;
  const url = `${base}${trial.number}/`;
  const overtaken = new AbortController();
  setPhase("loading");
  stage.classList.toggle("practice", trial.practice);
  if (trial.seen) return { step: await call(`${url}void/`, {}) };
  let gaveUp = await checkDevice();
  if (gaveUp) return { step: gaveUp };
  showScreen("trial");
  showProgress(step);
  part("interrupted").hidden = !step.after_void;
  await display(trial);
  settled.then(
    (real) => {
      if (real.trials[0]?.number !== trial.number) return overtaken.abort();
      if (real.trials[1]) picturesOf(real.trials[1]);
    },
    () => overtaken.abort(),
  );

  let measured = {};
  if (exposureMs && !trial.instruction) {
    setPhase("ready");
    await choiceAmong([part("show")], overtaken.signal);
    if ((gaveUp = await checkDevice())) return { step: gaveUp };
    showScreen("trial");
    part("interrupted").hidden = true;
    setPhase("fixation");
    const real = await settled;
    if (overtaken.signal.aborted) return { step: real };
    if (!(await call(`${url}exposure/`, {})).allowed) return { step: await call(`${base}step/`) };
    measured = await expose(exposureMs, setPhase);
    if (!measured) return { step: await call(`${url}void/`, {}) };
  } else {
    setPhase("answer");
  }

  const askedAt = performance.now();
  const button = await choiceAmong(buttons, overtaken.signal);
  if (!button) return { step: await settled };
  setPhase("sending");
  button.animate({ backgroundColor: ["#c5ccff", "#fff"] }, 350);
  const answer = {
    ...measured,
    response: button.dataset.response,
    response_ms: Math.round(performance.now() - askedAt),
    viewport_width: innerWidth,
    viewport_height: innerHeight,
    pixel_ratio: devicePixelRatio,
  };
  return { answer };
}

async function giveFeedback({ right, expected, outcome }) {
  const box = part("feedback");
  box.dataset.right = right;
  setPhase("feedback");
  fill(box, { answer: nameOf(expected) });
  showParts(box, right ? "right" : "wrong", expected === "no" ? "why-no" : "why-yes");
  await choiceAmong(box.querySelectorAll("button"));
  if (outcome === "passed" || outcome === "again") {
    const screen = showScreen("practised");
    showParts(screen, outcome);
    await choiceAmong(screen.querySelectorAll("button"));
  }
}

/** Run trials, and resolve to the first step that is not a trial. */
export async function runTrials(step) {
  let settled = Promise.resolve(step);
  while (step.status === "trial") {
    const [trial] = step.trials;
    const result = await ask(step, settled);
    if (result.answer) {
      const reply = send(trial.number, result.answer);
      reply.catch(() => {}); // The reply is awaited below, or by the next trial.
      const real = await settled;
      if (!trial.practice && real.trials[0]?.number === trial.number && real.trials[1]) {
        step = { ...real, trials: [real.trials[1]], done: real.done + 1, after_void: false };
        settled = reply;
        continue;
      }
      result.step = await reply;
      if (result.step.feedback) await giveFeedback(result.step.feedback);
    }
    step = result.step;
    settled = Promise.resolve(step);
  }
  return step;
}
