// This module plots two features against each other.
// A drag selects a rectangle, and a click brings the nearest image into focus.
import { densityPlot, itemsInFocus, scaleOf } from "./density.js";
import { brief, byId, follow, refill, scaled, svg } from "./dom.js";
import { IMAGES, announce, endBrush, focusOn, moveBrush, on, rows, setFilter, state } from "./state.js";

const [LEFT, BOTTOM, EDGE, REACH] = [52, 20, 6, 10];
const area = byId("scatter");
const [canvas, overlay] = area.children;
const menus = [byId("scatter-x"), byId("scatter-y")];
let [features, scales, draw] = [];

menus.forEach((menu, at) => {
  menu.append(...rows.titles.map((title, feature) => new Option(title, feature)));
  menu.value = Math.min(at, rows.titles.length - 1);
  menu.addEventListener("change", () => (setFilter("scatter", null), announce("scatter")));
});

const placeOf = (item) => features.map((feature, at) => scales[at].place(state.items.columns[feature][item]));

function prepare() {
  const [width, height] = [area.clientWidth, area.clientHeight];
  features = menus.map((menu) => Number(menu.value));
  const [wall, floor] = [scaled(LEFT), height - scaled(BOTTOM)];
  scales = [scaleOf(features[0], wall + EDGE, width - EDGE), scaleOf(features[1], floor - EDGE, EDGE)];
  const dot = (item, counts, amount) => {
    const [x, y] = placeOf(item).map(Math.round);
    const radius = item >= IMAGES || IMAGES < 1000 ? 2 : 1;
    for (let down = -radius; down <= radius; down++) {
      for (let across = -radius; across <= radius; across++) {
        if (down * down + across * across < 8) counts[(y + down) * width + x + across] += amount;
      }
    }
  };
  draw = densityPlot(canvas, dot, (items) => (items > 2000 ? 0.55 : 0.85));
}

function drawOverlay() {
  const [width, wall, floor] = [area.clientWidth, scaled(LEFT), area.clientHeight - scaled(BOTTOM)];
  const box = state.filters.get("scatter")?.box;
  const [[left, right], [bottom, top]] = box?.map(([, ...ends], at) => ends.map(scales[at].place)) ?? [[], []];
  const text = (value, x, y, anchor) => svg("text", { x, y, "text-anchor": anchor }, brief(value));
  refill(overlay, [
    svg("path", { class: "axis-line", fill: "none", d: `M${wall},0V${floor}H${width}` }),
    [text(scales[0].low, wall, floor + scaled(14), "start"), text(scales[0].high, width, floor + scaled(14), "end")],
    [text(scales[1].low, wall - 4, floor - 2, "end"), text(scales[1].high, wall - 4, scaled(11), "end")],
    left !== undefined && svg("rect", { class: "brush", x: left, y: top, width: right - left, height: bottom - top }),
    itemsInFocus().map(([item, isAfter]) =>
      svg("circle", { class: isAfter ? "focus after" : "focus", cx: placeOf(item)[0], cy: placeOf(item)[1], r: 7 }),
    ),
  ]);
}

function focusNearest({ x, y }) {
  const { from, to, row } = state.items;
  let [nearest, least] = [null, REACH];
  for (let item = from; item < to; item++) {
    const [across, down] = placeOf(item);
    if (!state.selected[row[item]]) continue;
    const distance = Math.hypot(across - x, down - y);
    if (distance <= least) [nearest, least] = [item, distance];
  }
  if (nearest === null) setFilter("scatter", null);
  else focusOn(row[nearest], state.attacks[nearest - IMAGES]);
}

area.addEventListener("pointerdown", (event) => {
  const brush = (start, now) => {
    const box = ["x", "y"].map((side, at) => [features[at], ...scales[at].between(start[side], now[side])]);
    moveBrush("scatter", { label: features.map((feature) => rows.titles[feature]).join(" × "), box });
  };
  const finish = (moved, start) => {
    if (moved) endBrush();
    else focusNearest(start);
  };
  if (draw) follow(area, event, brush, finish);
});

on("selection focus size scatter", (topics) => {
  if (["items", "size", "scatter"].some((topic) => topics.has(topic))) prepare();
  if (topics.size > 1 || !topics.has("focus")) draw();
  drawOverlay();
});
