// This module shows the confusion matrix of the selected images, or of their attacks. A cell selects its images.
import { COLOURS, byId, count, html, refill, root } from "./dom.js";
import { IMAGES, announce, attacksOn, className, onThrottled, rows, state, toggleFilter } from "./state.js";

const [MOST_CLASSES, MOST_LETTERS] = [12, 14];
const [table, menu] = [byId("confusion"), byId("confusion-of")];

// With many classes, the commonest keep a row each and the rest share the last.
const sizes = rows.classes.map(() => 0);
for (const label of rows.truth) sizes[label]++;
const isFew = sizes.length <= MOST_CLASSES;
const shown = [...sizes.keys()]
  .sort((a, b) => sizes[b] - sizes[a])
  .slice(0, isFew ? MOST_CLASSES : MOST_CLASSES - 2)
  .sort((a, b) => a - b);
const names = [...shown.map(className), ...(isFew ? [] : ["others"])];
const positions = rows.classes.map((_, label) => (shown.includes(label) ? shown.indexOf(label) : shown.length));

function choose(truth, predicted) {
  const isAfter = menu.value === "attacked";
  const labelsOf = (row) => (isAfter ? attacksOn(row).map((attack) => attack.after) : [rows.predicted[row]]);
  toggleFilter("confusion", {
    key: `${menu.value} ${truth} ${predicted}`,
    label: `${names[truth]} taken for ${names[predicted]}${isAfter ? " when attacked" : ""}`,
    row: (row) => positions[rows.truth[row]] === truth && labelsOf(row).some((label) => positions[label] === predicted),
  });
}

const cells = names.map((_, truth) =>
  names.map((_, predicted) =>
    html("button", { "data-cell": `${truth} ${predicted}`, onclick: () => choose(truth, predicted) }),
  ),
);
const columnHeading = (name) => html("th", { scope: "col", title: name }, html("span", {}, name));
const tableRow = (name, truth) => {
  const data = cells[truth].map((cell) => html("td", {}, cell));
  return html("tr", {}, html("th", { scope: "row", title: name }, name), data);
};
const hasLongNames = names.some((name) => name.length > 2);
table.classList.toggle("named", hasLongNames);
root.style.setProperty("--name-letters", Math.min(MOST_LETTERS, Math.max(...names.map((name) => name.length))));
root.style.setProperty("--cells", names.length);
refill(table, [
  html("caption", {}, "True class down, predicted across"),
  html("thead", {}, html("tr", {}, html("td"), names.map(columnHeading))),
  html("tbody", {}, names.map(tableRow)),
]);
menu.addEventListener("change", () => announce("confusion"));

onThrottled("selection confusion", (topics) => {
  if (topics.has("flow") && state.flow !== "both") menu.value = state.flow;
  const { row, label } = state.items;
  const isAfter = menu.value === "attacked";
  const counts = names.map(() => names.map(() => 0));
  for (let item = isAfter ? IMAGES : 0; item < (isAfter ? row.length : IMAGES); item++) {
    counts[positions[rows.truth[row[item]]]][positions[label[item]]] += state.selected[row[item]];
  }
  const most = Math.max(1, ...counts.flat());
  cells.forEach((line, truth) =>
    line.forEach((cell, predicted) => {
      const found = counts[truth][predicted];
      const isChosen = state.filters.get("confusion")?.key === `${menu.value} ${truth} ${predicted}`;
      const isOthers = truth === predicted && truth === shown.length;
      const colour = isOthers ? [135, 143, 163] : COLOURS[2 * isAfter + (truth !== predicted)];
      const opacity = found && 0.1 + (isAfter ? 0.42 : 0.7) * Math.sqrt(found / most);
      cell.textContent = found ? String(found) : "";
      cell.style.background = `rgb(${colour.join(" ")} / ${opacity})`;
      cell.setAttribute("aria-label", `${names[truth]} taken for ${names[predicted]}: ${count(found)}`);
      cell.setAttribute("aria-pressed", isChosen);
    }),
  );
});
