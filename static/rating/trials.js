// This module runs the trials.
// The next one is loaded ahead and appears at once, while the last answer is still on its way to the server.

import { checkDevice } from "./device.js";
import { expose } from "./exposure.js";
import { input } from "./inputs.js";
import { send } from "./outbox.js";
import { base, choiceAmong, exposureMs, fill, nameIn, root, settle, showParts, showScreen } from "./page.js";
import { call, loadPictures } from "./server.js";

// After a longer wait than this the rater may be looking elsewhere, so they press again to start the display.
const LONGEST_START_MS = 1500;

const stage = root.querySelector(".trial");
const frames = [...stage.querySelectorAll(".frame")];
const part = (id) => document.getElementById(id);
const pictures = new Map();

const setPhase = (phase) => (stage.dataset.phase = phase);

function picturesOf(trial) {
  if (!pictures.has(trial.number)) {
    const slots = frames.map((frame) => frame.dataset.slot);
    const url = `${base}${trial.number}/pictures/`;
    const loading = trial.instruction ? Promise.resolve([]) : loadPictures(url, slots, trial.files);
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
  const images = await picturesOf(trial);
  images.forEach((image, at) => {
    const frame = frames[at];
    const earlier = frame.querySelector("img");
    if (earlier && earlier !== image) URL.revokeObjectURL(earlier.src);
    earlier?.remove();
    const caption = frame.nextElementSibling;
    image.alt = nameIn(caption.querySelector('[data-when="unnamed"]') ?? caption);
    frame.prepend(image);
  });
  input.reset(images);
  pictures.delete(trial.number);
  if (part("predicted")) {
    fill(part("predicted"), { label: trial.label });
    showParts(part("predicted").parentElement, trial.label ? "named" : "unnamed");
  }
  part("instruction").hidden = !trial.instruction;
  if (trial.instruction) fill(part("instruction"), { answer: input.name(trial.instruction) });
}

/** Wait for the rater's press and the server's leave. Resolve to nothing, or to the step that comes instead. */
async function startExposure(url, settled, overtaken) {
  setPhase("ready");
  await choiceAmong([part("show")], overtaken);
  const gaveUp = await checkDevice();
  if (gaveUp) return gaveUp;
  const pressedAt = performance.now();
  showScreen("trial");
  part("interrupted").hidden = true;
  setPhase("fixation");
  const real = await settled;
  if (overtaken.aborted) return real;
  // The attempt's name lets the call be repeated when its reply is lost, while a reload still gets no second look.
  const { allowed } = await call(`${url}exposure/`, { attempt: Math.random().toString(36).slice(2) });
  if (!allowed) return call(`${base}step/`);
  if (performance.now() - pressedAt > LONGEST_START_MS) {
    setPhase("ready");
    await choiceAmong([part("show")]);
  }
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
  const gaveUp = await checkDevice();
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
    const instead = await startExposure(url, settled, overtaken.signal);
    if (instead) return { step: instead };
    measured = await expose(exposureMs, setPhase);
    if (!measured) return { step: await call(`${url}void/`, {}) };
  } else {
    settle();
    setPhase("answer");
  }

  const askedAt = performance.now();
  const response = await input.ask(overtaken.signal);
  if (!response) return { step: await settled };
  setPhase("sending");
  // A button that kept the focus would look chosen on the next trial.
  if (!document.activeElement.matches(":focus-visible")) stage.querySelector("h1").focus();
  const answer = {
    ...measured,
    response,
    response_ms: Math.round(performance.now() - askedAt),
    viewport_width: innerWidth,
    viewport_height: innerHeight,
    pixel_ratio: devicePixelRatio,
  };
  return { answer };
}

async function giveFeedback({ right, expected, outcome, why, note }) {
  const box = part("feedback");
  box.dataset.right = right;
  setPhase("feedback");
  fill(box, { answer: input.name(expected) });
  part("gold-note").textContent = note;
  showParts(box, right ? "right" : "wrong", `why-${why}`);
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
