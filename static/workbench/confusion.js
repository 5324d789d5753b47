// The confusion matrix of the selected images, or of their attacks. A cell selects its images.
import { COLOURS, byId, count, html, refill } from "./dom.js";
import { IMAGES, announce, attacksOn, className, onAtLeisure, rows, state, toggleFilter } from "./state.js";

const MOST_CLASSES = 12;
const [table, menu] = [byId("confusion"), byId("confusion-of")];

// With many classes, the commonest keep a row each and the rest share the last.
const sizes = rows.classes.map(() => 0);
for (const label of rows.truth) sizes[label]++;
const isFew = sizes.length <= MOST_CLASSES;
const shown = [...sizes.keys()].sort((a, b) => sizes[b] - sizes[a]).slice(0, isFew ? MOST_CLASSES : MOST_CLASSES - 2).sort((a, b) => a - b);
const names = [...shown.map(className), ...(isFew ? [] : ["others"])];
const places = rows.classes.map((_, label) => (shown.includes(label) ? shown.indexOf(label) : shown.length));

function choose(truth, said) {
  const isAfter = menu.value === "attacked";
  const labelsOf = (row) => (isAfter ? attacksOn(row).map((attack) => attack.after) : [rows.predicted[row]]);
  toggleFilter("confusion", {
    key: `${menu.value} ${truth} ${said}`,
    label: `${names[truth]} taken for ${names[said]}${isAfter ? " when attacked" : ""}`,
    row: (row) => places[rows.truth[row]] === truth && labelsOf(row).some((label) => places[label] === said),
  });
}

const cells = names.map((_, truth) => names.map((_, said) => html("button", { "data-cell": `${truth} ${said}`, onclick: () => choose(truth, said) })));
table.classList.toggle("named", names.some((name) => name.length > 2));
refill(table, [
  html("caption", {}, "True class down, predicted across"),
  html("thead", {}, html("tr", {}, html("td"), names.map((name) => html("th", { scope: "col", title: name }, html("span", {}, name))))),
  html("tbody", {}, names.map((name, truth) => html("tr", {}, html("th", { scope: "row", title: name }, name), cells[truth].map((cell) => html("td", {}, cell))))),
]);
menu.addEventListener("change", () => announce("confusion"));

onAtLeisure("selection confusion", (topics) => {
  if (topics.has("flow") && state.flow !== "both") menu.value = state.flow;
  const { row, label } = state.items;
  const isAfter = menu.value === "attacked";
  const counts = names.map(() => names.map(() => 0));
  for (let item = isAfter ? IMAGES : 0; item < (isAfter ? row.length : IMAGES); item++) {
    counts[places[rows.truth[row[item]]]][places[label[item]]] += state.selected[row[item]];
  }
  const most = Math.max(1, ...counts.flat());
  cells.forEach((line, truth) =>
    line.forEach((cell, said) => {
      const found = counts[truth][said];
      const isChosen = state.filters.get("confusion")?.key === `${menu.value} ${truth} ${said}`;
      const colour = truth === said && truth === shown.length ? [135, 143, 163] : COLOURS[2 * isAfter + (truth !== said)];
      cell.textContent = found ? String(found) : "";
      cell.style.background = `rgb(${colour.join(" ")} / ${found && 0.1 + (isAfter ? 0.42 : 0.7) * Math.sqrt(found / most)})`;
      cell.setAttribute("aria-label", `${names[truth]} taken for ${names[said]}: ${count(found)}`);
      cell.setAttribute("aria-pressed", isChosen);
    }),
  );
});
