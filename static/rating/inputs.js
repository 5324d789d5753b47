// This module takes an answer, in the way that the question's `input` names.
// Each input can `reset` for a new trial, `ask` for a response, and `name` or show the one that was expected.

import { Brush, NOTHING } from "./brush.js";
import { choiceAmong, nameIn, root } from "./page.js";

const part = (id) => document.getElementById(id);

function buttons(stage) {
  return {
    reset() {},
    ask: async (stop) => (await choiceAmong(stage.querySelectorAll("[data-response]"), stop))?.dataset.response,
    name: (response) => nameIn(stage.querySelector(`[data-response="${response}"]`)),
  };
}

function slider() {
  const [range, next] = [part("slider"), part("next")];
  // No handle shows until the rater has chosen, since a starting position would pull the answers toward it.
  function chosen() {
    range.classList.remove("untouched");
    part("slider-value").textContent = range.value;
    next.disabled = false;
  }
  // Not every phone moves the handle to a touch on the track.
  function follow(event) {
    if (event.pointerType !== "touch") return;
    const { left, width } = range.getBoundingClientRect();
    range.value = (range.max * (event.clientX - left)) / width;
    chosen();
  }
  for (const kind of ["input", "click"]) range.addEventListener(kind, chosen);
  for (const kind of ["pointerdown", "pointermove"]) range.addEventListener(kind, follow);
  return {
    reset() {
      range.value = range.max / 2;
      range.classList.add("untouched");
      part("slider-value").textContent = "";
      next.disabled = true;
    },
    async ask(stop) {
      range.focus({ preventScroll: true });
      return (await choiceAmong([next], stop)) && range.value;
    },
    name: (response) => response,
  };
}

function brush(stage) {
  const [canvas, next] = [stage.querySelector("canvas"), part("next")];
  const painter = new Brush(canvas, stage.querySelector(".tools"), (isMarked) => (next.disabled = !isMarked));
  return {
    reset([image]) {
      painter.reset(image.naturalWidth, image.naturalHeight);
    },
    async ask(stop) {
      canvas.focus({ preventScroll: true });
      const button = await choiceAmong([next, part("cannot-tell")], stop);
      return button && (button === next ? painter.region : NOTHING);
    },
    name(region) {
      painter.showOutline(region);
      return part("in-outline").textContent;
    },
  };
}

const INPUTS = { buttons, scale: buttons, slider, brush };

export const input = INPUTS[root.dataset.input](root.querySelector(".trial"));
