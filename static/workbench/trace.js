// This module plots the best pixel's position and colour over the iterations. Successful iterations stand on yellow.
import { byId, refill, svg } from "./dom.js";
import { cssColour } from "./pictures.js";

const [LEFT, LANE, GAP, STRIP] = [62, 30, 5, 9];
const CHANNELS = { 1: ["#1c2333"], 3: ["#c62828", "#1b7f3b", "#1f52c9"] };

export function drawTrace(path, iterations, now, image) {
  const chart = byId("trace");
  const width = chart.clientWidth - LEFT - 2;
  const step = width / (iterations + 1);
  const bottom = 3 * (LANE + GAP);
  const channels = CHANNELS[path[0][0][0].length - 2];
  const lanes = [
    ["x", image.width - 1, [[0]]],
    ["y", image.height - 1, [[1]]],
    [channels.length > 1 ? "RGB" : "Grey", 255, channels.map((colour, at) => [2 + at, colour])],
  ];

  const line = (top, most, pixel, [part, colour]) => {
    const yOf = (pixels) => top + LANE - 2 - ((LANE - 4) * pixels[pixel][part]) / most;
    const points = path.flatMap(([pixels], at) => [at, at + 1].map((edge) => `${LEFT + edge * step},${yOf(pixels)}`));
    const polyline = svg("polyline", { class: "line", points: points.join(" ") });
    polyline.style.stroke = colour ?? "";
    return polyline;
  };
  const bar = (at, y, height, more) => svg("rect", { x: LEFT + at * step, y, width: step + 0.4, height, ...more });
  const tick = (value, y) => svg("text", { x: LEFT - 4, y, "text-anchor": "end", "font-size": 9 }, String(value));
  const nowX = LEFT + (now + 0.5) * step;
  chart.setAttribute("height", bottom + STRIP + 2);
  refill(chart, [
    path.map(([, , , success], at) => success && bar(at, 0, bottom - GAP, { class: "success" })),
    path.map(([[pixel]], at) => bar(at, bottom, STRIP, { fill: cssColour(pixel.slice(2)) })),
    svg("rect", { class: "lane", x: LEFT, y: bottom, width, height: STRIP }),
    svg("text", { x: 0, y: bottom + STRIP }, "Colour"),
    ...lanes.map(([title, most, parts], lane) => {
      const top = lane * (LANE + GAP);
      return [
        svg("rect", { class: "lane", x: LEFT, y: top, width, height: LANE }),
        svg("text", { x: 0, y: top + LANE / 2 + 4 }, title),
        tick(most, top + 9),
        tick(0, top + LANE - 1),
        ...path[0][0].flatMap((_, pixel) => parts.map((part) => line(top, most, pixel, part))),
      ];
    }),
    svg("line", { class: "now", x1: nowX, x2: nowX, y1: 0, y2: bottom + STRIP }),
  ]);
}
