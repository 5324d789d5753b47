// A density plot counts the marks on each pixel and shades it by the count. Ten thousand lines are too slow to stroke
// in every frame, and counts let a change of selection add or take away only the items that it touches.
import { COLOURS } from "./dom.js";
import { state } from "./state.js";

const UNSELECTED = [205, 209, 220];
const LEVELS = 512;

/** Shade each pixel by its number of marks, in a mix of the two layers' colours. */
function lay(pixels, first, second, shade, [r1, g1, b1], [r2, g2, b2]) {
  for (let at = 0; at < first.length; at++) {
    const marks = first[at] + second[at];
    if (!marks) continue;
    const cover = shade[marks < LEVELS ? marks : LEVELS - 1];
    const mix = second[at] / marks;
    pixels[4 * at] += cover * (r1 + mix * (r2 - r1) - pixels[4 * at]);
    pixels[4 * at + 1] += cover * (g1 + mix * (g2 - g1) - pixels[4 * at + 1]);
    pixels[4 * at + 2] += cover * (b1 + mix * (b2 - b1) - pixels[4 * at + 2]);
  }
}

/**
 * Prepare a density plot, and return the function that draws it. `trace(item, counts, amount)` adds `amount` to each
 * pixel that the item covers. `ink(items)` gives the darkness of one item among that many.
 */
export function densityPlot(canvas, trace, ink) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  const { from, to, row, group } = state.items;
  const [all, ...groups] = [0, 1, 2, 3, 4].map(() => new Uint16Array(width * height));
  const counted = new Uint8Array(to);
  const image = new ImageData(width || 1, height || 1);
  Object.assign(canvas, { width, height });

  for (let item = from; item < to; item++) trace(item, groups[group[item]], (counted[item] = 1));
  for (const counts of groups) for (let at = 0; at < all.length; at++) all[at] += counts[at];
  const shades = (items) =>
    Float32Array.from({ length: LEVELS }, (_, marks) => marks && Math.min(0.95, ink(items) * Math.sqrt(marks)));
  const backdrop = new Uint8ClampedArray(image.data.length).fill(255);
  lay(backdrop, all, all, shades(to - from), UNSELECTED, UNSELECTED);

  return function draw() {
    const { selected } = state;
    const sizes = [0, 0];
    let changes = 0;
    for (let item = from; item < to; item++) {
      sizes[group[item] >> 1] += selected[row[item]];
      changes += selected[row[item]] !== counted[item];
    }
    if (changes > sizes[0] + sizes[1]) [counted, ...groups].forEach((counts) => counts.fill(0));
    for (let item = from; item < to; item++) {
      const amount = selected[row[item]] - counted[item];
      if (!amount) continue;
      trace(item, groups[group[item]], amount);
      counted[item] += amount;
    }

    const [original, attacked] = sizes.map(shades);
    const pixels = image.data;
    if (sizes[0] + sizes[1] < to - from) pixels.set(backdrop);
    else pixels.fill(255);
    if (sizes[0]) lay(pixels, groups[0], groups[1], original, COLOURS[0], COLOURS[1]);
    if (sizes[1]) lay(pixels, groups[2], groups[3], attacked, COLOURS[2], COLOURS[3]);
    canvas.getContext("2d").putImageData(image, 0, 0);
  };
}

/** Return a scale that maps a feature's values to the pixels from `start` to `end`, and back. */
export function scaleOf(feature, start, end) {
  const [low, high] = state.items.ranges[feature];
  return {
    low,
    high,
    place: (value) => start + ((value - low) / (high - low)) * (end - start),
    between: (...places) =>
      places.map((place) => low + ((place - start) / (end - start)) * (high - low)).sort((a, b) => a - b),
  };
}

/** Return the items in focus that are shown, each with whether it is the attacked one. */
export function itemsInFocus() {
  const { row, attack } = state.focus;
  return [
    [row, false],
    [attack?.item, true],
  ].filter(([item]) => item >= state.items.from && item < state.items.to);
}
