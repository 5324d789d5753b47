// This module draws the tree with the images that flow through it, the nodes where attacks turn off, and its features.
import { brief, byId, count, counted, cut, html, percent, pressable, refill, scaled, svg } from "./dom.js";
import { announce, attacksOn, classInWords, onThrottled, rows, state, toggleFilter } from "./state.js";
import { children, flowOf, isLeaf, openNodes, routeTo } from "./tree_flow.js";
import { layOut } from "./tree_layout.js";

const [WIDEST_BAND, MOST_LISTED] = [17, 15];
const { titles, feature, threshold, label, importances } = rows.tree;
const byHand = new Map();
let layout;

const test = (node, digits = 4) =>
  `${titles[feature[node]]} ≤ ${brief(threshold[node], Math.abs(threshold[node]) < 10 ? digits : 4)}`;
const radiusFor = (turned) => (turned ? 5 + 2.5 * String(turned).length : 4);

function routesInFocus() {
  const { row, attack } = state.focus;
  return [rows.leaf[row], ...(attack && state.flow !== "original" ? [attack.leaf] : [])].map(routeTo);
}

function arrange() {
  const whole = flowOf(null);
  const open = openNodes(whole, routesInFocus(), byHand, byId("unfold").checked);
  const radiusOf = (node) => radiusFor(whole.turns.get(node)?.[0]);
  layout = layOut(open, byId("tree").parentElement.clientWidth / scaled(1), (node) => test(node, 2), radiusOf);
}

function curve(from, to, shift = 0) {
  const [start, end] = [layout.positions.get(from), layout.positions.get(to)];
  const middle = (start.x + end.x) / 2;
  // The bands are set apart across the curve as well as along it, or a steep one would hide its neighbours.
  const bend = middle - Math.sign(end.y - start.y) * shift * Math.min(1, Math.abs(end.y - start.y) / 40);
  return `M${start.x},${start.y + shift}C${bend},${start.y + shift} ${bend},${end.y + shift} ${end.x},${end.y + shift}`;
}

function edge(parent, node, flow) {
  const widest = state.flow === "both" && state.attacks.length ? WIDEST_BAND : 1.6 * WIDEST_BAND;
  const widths = [0, 1, 2, 3].map((kind) =>
    flow.groups[kind][node] ? Math.max(0.6, widest * flow.share(kind, node)) : 0,
  );
  let offset = -widths.reduce((sum, width) => sum + width) / 2;
  const bands = widths.map((width, kind) => {
    offset += width;
    const d = curve(parent, node, offset - width / 2);
    return width > 0 && svg("path", { class: `band group-${kind}`, d, "stroke-width": width, "data-into": node });
  });
  return offset ? bands : [svg("path", { class: "branch", d: curve(parent, node) })];
}

function selectThrough(node) {
  const passes = (leaf) => routeTo(leaf).includes(node);
  const leaves = new Set([...children.keys()].filter((each) => isLeaf(each) && passes(each)));
  toggleFilter("tree", {
    key: node,
    label: isLeaf(node) ? `In a leaf for ${classInWords(label[node])}` : `Through ${test(node)}`,
    row: (row) =>
      (state.flow !== "attacked" && leaves.has(rows.leaf[row])) ||
      (state.flow !== "original" && attacksOn(row).some((attack) => leaves.has(attack.leaf))),
  });
}

function mark(node, flow) {
  const { x, y, isLower } = layout.positions.get(node);
  const [right, wrong, attackedRight, attackedWrong] = flow.groups.map((counts) => counts[node]);
  const [isOpen, [turned] = []] = [layout.open.has(node), flow.turns.get(node)];
  const name = isLeaf(node) ? `Leaf for ${classInWords(label[node])}` : test(node);
  const about =
    `${name}. Originals: ${count(right)} right, ${count(wrong)} wrong. ` +
    `Attacked: ${count(attackedRight)} right, ${count(attackedWrong)} wrong.` +
    (turned ? ` ${counted(turned, "attack turns", "attacks turn")} here.` : "");
  const size = count(state.flow === "attacked" ? attackedRight + attackedWrong : right + wrong);
  const radius = radiusFor(turned);
  const fold = () => (byHand.set(node, !isOpen), announce("folding"));
  return [
    svg(
      "g",
      {
        ...pressable(node, about, () => selectThrough(node)),
        "aria-pressed": String(state.filters.get("tree")?.key === node),
        "data-node": node,
      },
      svg("title", {}, about),
      svg("circle", { cx: x, cy: y, r: radius, class: turned && "turn" }),
      turned && svg("text", { x, y: y + 3.4, class: "turn", "text-anchor": "middle" }, String(turned)),
      isOpen
        ? svg("text", { x, y: isLower ? y + radius + 12 : y - radius - 5, "text-anchor": "middle" }, test(node, 2))
        : svg(
            "text",
            { x: x + radius + (isLeaf(node) ? 4 : 17), y: y + 3.5 },
            `${cut(classInWords(label[node]), 11)}${isLeaf(node) ? "" : "…"} (${size})`,
          ),
    ),
    !isLeaf(node) &&
      svg(
        "g",
        { class: "fold", ...pressable(`fold-${node}`, `${isOpen ? "Fold" : "Unfold"} ${name}`, fold) },
        svg("rect", { x: x + radius + 1, y: y - 7, width: 14, height: 14 }),
        svg("text", { x: x + radius + 8, y: y + 4.5, "text-anchor": "middle" }, isOpen ? "−" : "+"),
      ),
  ];
}

function drawTurns({ turns }) {
  const lines = [...turns]
    .sort((a, b) => b[1][0] - a[1][0])
    .slice(0, 8)
    .map(([node, [all, relabelled]]) => {
      const filter = {
        key: node,
        label: `Turned at ${test(node)}`,
        row: (row) => attacksOn(row).some((attack) => attack.turn === node),
      };
      return html(
        "li",
        {},
        html("button", { class: "quiet", "data-key": node, onclick: () => toggleFilter("turn", filter) }, test(node)),
        html("span", { class: "hint" }, `${count(all)} turned, ${count(relabelled)} relabelled`),
      );
    });
  refill(
    byId("turning"),
    lines.length ? lines : [html("li", { class: "hint" }, "No attack that is shown leaves its image's path.")],
  );
}

function drawFeatures() {
  const uses = titles.map(() => 0);
  feature.forEach((used, node) => isLeaf(node) || uses[used]++);
  const listed = [...titles.keys()].sort((a, b) => importances[b] - importances[a]).slice(0, MOST_LISTED);
  const bar = (values, at, name) =>
    html("progress", {
      value: values[at],
      max: values.reduce((a, b) => Math.max(a, b)) || 1,
      "aria-label": `${name} of ${titles[at]}`,
    });
  refill(
    byId("feature-bars"),
    listed.map((at) => [
      html("span", {}, titles[at]),
      bar(importances, at, "Importance"),
      html("span", {}, percent(importances[at])),
      bar(uses, at, "Use"),
      html("span", {}, count(uses[at])),
    ]),
  );
}

byId("unfold").addEventListener("change", () => (byHand.clear(), announce("folding")));
drawFeatures();

onThrottled("selection focus size folding", (topics) => {
  if (["items", "focus", "size", "folding"].some((topic) => topics.has(topic))) arrange();
  const [flow, nodes] = [flowOf(state.selected), [...layout.positions.keys()].sort((a, b) => a - b)];
  const routes = routesInFocus().map((route, isAfter) => {
    const visible = route.filter((node) => layout.positions.has(node));
    return svg("path", {
      class: isAfter ? "route after" : "route",
      d: visible
        .slice(1)
        .map((node, at) => curve(visible[at], node))
        .join(""),
    });
  });
  // The tree is scaled as a whole with the browser's font size, so its own lengths and fonts stay in pixels.
  byId("tree").setAttribute("viewBox", `0 0 ${layout.width} ${layout.height}`);
  for (const side of ["width", "height"]) byId("tree").setAttribute(side, scaled(layout[side]));
  refill(byId("tree"), [
    nodes
      .filter((node) => layout.open.has(node))
      .flatMap((node) => children[node].flatMap((child) => edge(node, child, flow))),
    routes,
    nodes.flatMap((node) => mark(node, flow)),
  ]);
  drawTurns(flow);
});
