// This module reads the attack form's bounds and target class, and puts bounds into words.
import { byId } from "./dom.js";

const form = byId("attack-form");
const axes = [...new Set([...form.querySelectorAll(".bounds input")].map((input) => input.name))];

/** Return the target class and the bounds that the form holds. */
export function aim() {
  const bounds = axes.map((axis) => [axis, [...form.elements[axis]].map((input) => input.valueAsNumber)]);
  const target = form.elements.target.value === "" ? null : Number(form.elements.target.value);
  return { target, ...Object.fromEntries(bounds) };
}

/** Return the bounds that are narrower than the image's own, as in "x 0–3, grey 0–40", or a blank if none is. */
export function narrowed(bounds) {
  const isNarrowed = (axis) => bounds[axis]?.some((end, at) => end !== Number(form.elements[axis][at].defaultValue));
  return axes
    .filter(isNarrowed)
    .map((axis) => `${axis} ${bounds[axis].join("–")}`)
    .join(", ");
}
