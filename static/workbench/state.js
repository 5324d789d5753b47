// This module holds the state that the views share.
// An item is one line in the plots: first come all the original images, then all the attacks.
// A selection is a set of images, each with all its attacks.
import { clearProblems, showProblem } from "./problems.js";
import { bench, call } from "./server.js";

export const rows = await call(`${bench}rows/`).catch((error) => (showProblem("rows", error), Promise.reject(error)));
export const IMAGES = rows.image.length;
export const rowOf = new Map(rows.image.map((position, row) => [position, row]));
export const className = (label) => rows.classes[label].split(", ")[0];
export const classInWords = (label) => className(label).replace(/^\d+$/, "class $&");
export const pictureUrl = (row) => `${bench}images/${rows.image[row]}.png`;

export const state = {
  batch: null,
  attacks: [],
  attacksOn: new Map(),
  items: null,
  flow: "both",
  isBrushing: false,
  filters: new Map(),
  selected: new Uint8Array(IMAGES).fill(1),
  selectedCount: IMAGES,
  targets: new Set([0]),
  focus: { row: 0, attack: null, isAutomatic: true },
};

const THROTTLE_MS = 250;
const listeners = [];
const changed = new Set();

/**
 * Call `draw` when any of these topics changes, at most once in a frame. The shared topics are batch, items, selection,
 * targets, focus and size.
 */
export function on(topics, draw) {
  listeners.push([topics.split(" "), draw]);
}

/** Listen as `on` does, but draw only a few times a second while a brush is moving. This is for slow views. */
export function onThrottled(topics, draw) {
  let timer;
  on(topics, (changes) => {
    if (state.isBrushing && changes.size === 1) {
      timer ??= setTimeout(() => {
        timer = null;
        draw(changes);
      }, THROTTLE_MS);
      return;
    }
    timer = clearTimeout(timer);
    draw(changes);
  });
}

/** Set a brush's filter as the brush moves. `endBrush` then brings every view up to date at once. */
export function moveBrush(name, filter) {
  state.isBrushing = true;
  setFilter(name, filter);
}

export function endBrush() {
  state.isBrushing = false;
  announce("selection");
}

export function announce(...topics) {
  if (!changed.size) requestAnimationFrame(drawChanged);
  topics.forEach((topic) => changed.add(topic));
}

function drawChanged() {
  if (changed.has("items")) {
    state.items = gatherItems();
    changed.add("selection");
  }
  if (changed.has("selection")) {
    select();
    if (!state.isBrushing) followSelection();
  }
  const topics = new Set(changed);
  changed.clear();
  for (const [wanted, draw] of listeners) if (wanted.some((topic) => topics.has(topic))) draw(topics);
}

function gatherItems() {
  const { attacks, flow } = state;
  const joined = (Kind, originals, pick) => {
    const values = new Kind(IMAGES + attacks.length);
    values.set(originals);
    values.set(attacks.map(pick), IMAGES);
    return values;
  };
  const row = joined(Int32Array, [...rows.image.keys()], (attack) => attack.row);
  const label = joined(Int32Array, rows.predicted, (attack) => attack.after);
  const columns = rows.features.map((column, at) => joined(Float32Array, column, (attack) => attack.features[at]));
  return {
    from: flow === "attacked" ? IMAGES : 0,
    to: flow === "original" ? IMAGES : row.length,
    row,
    label,
    columns,
    ranges: columns.map(rangeOf),
    leaf: rows.leaf && joined(Int32Array, rows.leaf, (attack) => attack.leaf),
    group: Uint8Array.from(row, (own, item) => 2 * (item >= IMAGES) + (label[item] !== rows.truth[own])),
  };
}

function rangeOf(values) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values) {
    low = Math.min(low, value);
    high = Math.max(high, value);
  }
  return low < high ? [low, high] : [low - 1, high + 1];
}

/** Select the images that pass every `row` test and have a shown item that lies in every `box`. */
function select() {
  const { items, selected } = state;
  const filters = [...state.filters.values()];
  const boxes = filters
    .flatMap((filter) => filter.box ?? [])
    .map(([feature, low, high]) => ({ values: items.columns[feature], low, high }));
  selected.fill(boxes.length ? 0 : 1);
  for (let item = items.from; boxes.length && item < items.to; item++) {
    const isInside = boxes.every(({ values, low, high }) => values[item] >= low && values[item] <= high);
    if (isInside) selected[items.row[item]] = 1;
  }
  for (const { row: passes } of filters.filter((filter) => filter.row)) {
    for (let row = 0; row < IMAGES; row++) selected[row] &&= passes(row);
  }
  state.selectedCount = selected.reduce((sum, flag) => sum + flag, 0);
}

/** Move the focus into the selection, to an attacked image if there is one. An image that the user chose stays. */
function followSelection() {
  const { row, attack, isAutomatic } = state.focus;
  if (state.selected[row] && (attack || !isAutomatic)) return;
  const next = selectedAttacks()[0]?.row ?? (state.selected[row] ? row : state.selected.indexOf(1));
  if (next < 0 || next === row) return;
  // A lone target goes along, so that the button attacks the image that is shown.
  if (state.targets.size === 1 && state.targets.has(row)) setTargets([next]);
  focusOn(next);
  state.focus.isAutomatic = true;
}

export function setFilter(name, filter) {
  if (filter) state.filters.set(name, filter);
  else state.filters.delete(name);
  announce("selection");
}

/** Set a filter, or remove it if the same one is already set. */
export function toggleFilter(name, filter) {
  setFilter(name, state.filters.get(name)?.key === filter.key ? null : filter);
}

export const attacksOn = (row) => state.attacksOn.get(row) ?? [];
export const selectedRows = () => [...rows.image.keys()].filter((row) => state.selected[row]);
export const selectedAttacks = () => state.attacks.filter((attack) => state.selected[attack.row]);

export function focusOn(row, attack = attacksOn(row)[0] ?? null) {
  state.focus = { row, attack };
  announce("focus");
}

export function setTargets(targets) {
  state.targets = new Set(targets);
  announce("targets");
}

export function showBatch(batch) {
  Object.assign(state, { batch, attacks: [], attacksOn: new Map() });
  clearProblems("results", "measures", "path");
  focusOn(batch ? rowOf.get(batch.images[0]) : state.focus.row);
  announce("batch", "items");
}

export function addAttacks(found) {
  for (const attack of found) {
    Object.assign(attack, { row: rowOf.get(attack.image), item: IMAGES + state.attacks.length });
    state.attacks.push(attack);
    state.attacksOn.set(attack.row, [...attacksOn(attack.row), attack]);
  }
  if (!state.focus.attack && attacksOn(state.focus.row).length) focusOn(state.focus.row);
  if (found.length) announce("items");
}
