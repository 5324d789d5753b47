// This module draws parallel coordinates. A drag along an axis selects a range, and a drag of its name moves it.
import { densityPlot, itemsInFocus, scaleOf } from "./density.js";
import { brief, byId, cut, follow, refill, scaled, svg } from "./dom.js";
import { announce, endBrush, moveBrush, on, rows, setFilter, state } from "./state.js";

const [TOP, BOTTOM, GRIP, LETTER, MOST_LETTERS] = [46, 18, 26, 7, 14];
const longest = Math.min(MOST_LETTERS, Math.max(...rows.titles.map((title) => title.length)));
const side = () => scaled(Math.max(GRIP, (longest * LETTER) / 2)); // The outer titles are centred on their axes too.
const area = byId("parallel");
const [canvas, overlay] = area.children;
const order = [...rows.titles.keys()];
let [scales, draw] = [];

const gap = () => (area.clientWidth - 2 * side()) / Math.max(1, order.length - 1);
const xAt = (position) => Math.round(side() + position * gap());

function prepare() {
  const width = area.clientWidth;
  const xs = order.map((_, position) => xAt(position));
  scales = rows.titles.map((_, feature) => scaleOf(feature, area.clientHeight - scaled(BOTTOM), scaled(TOP)));
  const ys = order.map((feature) => state.items.columns[feature].map(scales[feature].place));
  const line = (item, counts, amount) => {
    for (let position = 1; position < xs.length; position++) {
      let x = xs[position - 1] + 0.5;
      let y = ys[position - 1][item] + 0.5;
      const across = xs[position] - xs[position - 1];
      const down = ys[position][item] - ys[position - 1][item];
      const steps = Math.ceil(Math.max(across, Math.abs(down)));
      const stepX = across / steps;
      const stepY = down / steps;
      for (let step = 0; step < steps; step++, x += stepX, y += stepY) counts[(y | 0) * width + (x | 0)] += amount;
    }
  };
  draw = densityPlot(canvas, line, (items) => Math.min(0.8, 6 / Math.sqrt(items + 1)));
}

function move(feature, wanted) {
  const [from, to] = [order.indexOf(feature), Math.max(0, Math.min(order.length - 1, wanted))];
  if (from === to) return;
  order.splice(to, 0, ...order.splice(from, 1));
  announce("order");
}

function brush(feature, start, now) {
  const [low, high] = scales[feature].between(start.y, now.y);
  moveBrush(`axis-${feature}`, {
    label: `${rows.titles[feature]}: ${brief(low)} to ${brief(high)}`,
    box: [[feature, low, high]],
  });
}

function axis(feature, position) {
  const [x, { low, high, place }] = [xAt(position), scales[feature]];
  const [ceiling, floor, letter] = [scaled(TOP), area.clientHeight - scaled(BOTTOM), scaled(LETTER)];
  const [bottom, top] = state.filters.get(`axis-${feature}`)?.box[0].slice(1).map(place) ?? [];
  const isCrowded = longest * letter > gap();
  const letters = Math.min(MOST_LETTERS, Math.floor((2 * gap()) / letter)); // Crowded titles take two lines in turn.
  const titleY = scaled(isCrowded && position % 2 ? 26 : isCrowded ? 12 : 24);
  const rank = `${position + 1} of ${order.length}`;
  const dragTitle = (_, now) => move(feature, Math.round((now.x - side()) / gap()));
  const title = {
    class: "title",
    role: "button",
    tabindex: 0,
    "data-key": feature,
    "aria-label": `Axis ${rows.titles[feature]}, ${rank}. The left and right arrows move it.`,
    onkeydown: (event) => {
      if (!["ArrowLeft", "ArrowRight"].includes(event.key)) return;
      event.preventDefault();
      move(feature, position + (event.key === "ArrowLeft" ? -1 : 1));
    },
    onpointerdown: (event) => follow(area, event, dragTitle, () => {}),
  };
  const clear = (moved) => {
    if (moved) endBrush();
    else setFilter(`axis-${feature}`, null);
  };
  const text = (words, y, more) => svg("text", { x, y, "text-anchor": "middle", ...more }, words);
  return [
    svg("line", { class: "axis-line", x1: x, x2: x, y1: ceiling, y2: floor }),
    svg(
      "g",
      title,
      svg("title", {}, rows.titles[feature]),
      svg("rect", { class: "grip", x: x - GRIP / 2, y: 0, width: GRIP, height: scaled(30) }),
      text(cut(rows.titles[feature], letters), titleY),
    ),
    text(brief(high), ceiling - scaled(6), { class: "tick" }),
    text(brief(low), floor + scaled(13), { class: "tick" }),
    top !== undefined && svg("rect", { class: "brush", x: x - 7, y: top, width: 14, height: bottom - top }),
    svg("rect", {
      class: "grip",
      "data-axis": feature,
      ...{ x: x - GRIP / 2, y: ceiling - 8, width: GRIP, height: floor - ceiling + 16 },
      onpointerdown: (event) => follow(area, event, (start, now) => brush(feature, start, now), clear),
    }),
  ];
}

on("selection focus size order", (topics) => {
  if (["items", "size", "order"].some((topic) => topics.has(topic))) prepare();
  if (topics.size > 1 || !topics.has("focus")) draw();
  const yOf = (item, feature) => scales[feature].place(state.items.columns[feature][item]);
  const points = (item) => order.map((feature, position) => `${xAt(position)},${yOf(item, feature)}`).join(" ");
  const focusLines = itemsInFocus().map(([item, isAfter]) =>
    svg("polyline", { class: isAfter ? "focus after" : "focus", points: points(item) }),
  );
  refill(overlay, [focusLines, order.flatMap(axis)]);
});
