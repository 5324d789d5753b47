// This module plots the best pixel's position and colour over the iterations. Successful iterations stand on yellow.
import { byId, refill, scaled, svg } from "./dom.js";
import { cssColour } from "./pictures.js";

const CHANNELS = { 1: ["#1c2333"], 3: ["#c62828", "#1b7f3b", "#1f52c9"] };

export function drawTrace(path, iterations, now, image) {
  const chart = byId("trace");
  const [left, laneHeight, gap, strip] = [62, 30, 5, 9].map(scaled);
  const width = chart.clientWidth - left - 2;
  const step = width / (iterations + 1);
  const bottom = 3 * (laneHeight + gap);
  const channels = CHANNELS[path[0][0][0].length - 2];
  const lanes = [
    ["x", image.width - 1, [[0]]],
    ["y", image.height - 1, [[1]]],
    [channels.length > 1 ? "RGB" : "Grey", 255, channels.map((colour, at) => [2 + at, colour])],
  ];

  const line = (top, most, pixel, [part, colour]) => {
    const yOf = (pixels) => top + laneHeight - 2 - ((laneHeight - 4) * pixels[pixel][part]) / most;
    const points = path.flatMap(([pixels], at) => [at, at + 1].map((edge) => `${left + edge * step},${yOf(pixels)}`));
    const polyline = svg("polyline", { class: "line", points: points.join(" ") });
    polyline.style.stroke = colour ?? "";
    return polyline;
  };
  const bar = (at, y, height, more) => svg("rect", { x: left + at * step, y, width: step + 0.4, height, ...more });
  const tick = (value, y) => svg("text", { x: left - 4, y, "text-anchor": "end", class: "tick" }, String(value));
  const nowX = left + (now + 0.5) * step;
  chart.setAttribute("height", bottom + strip + scaled(2));
  refill(chart, [
    path.map(([, , , success], at) => success && bar(at, 0, bottom - gap, { class: "success" })),
    path.map(([[pixel]], at) => bar(at, bottom, strip, { fill: cssColour(pixel.slice(2)) })),
    svg("rect", { class: "lane", x: left, y: bottom, width, height: strip }),
    svg("text", { x: 0, y: bottom + strip }, "Colour"),
    ...lanes.map(([title, most, parts], lane) => {
      const top = lane * (laneHeight + gap);
      return [
        svg("rect", { class: "lane", x: left, y: top, width, height: laneHeight }),
        svg("text", { x: 0, y: top + laneHeight / 2 + scaled(4) }, title),
        tick(most, top + scaled(9)),
        tick(0, top + laneHeight - 1),
        ...path[0][0].flatMap((_, pixel) => parts.map((part) => line(top, most, pixel, part))),
      ];
    }),
    svg("line", { class: "now", x1: nowX, x2: nowX, y1: 0, y2: bottom + strip }),
  ]);
}
