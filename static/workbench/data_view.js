// This module shows the image browser, in which the user picks the images to attack.
import { byId, count, counted, html, pager, refill, root } from "./dom.js";
import {
  attacksOn,
  className,
  focusOn,
  on,
  pictureUrl,
  rows,
  selectedRows,
  setFilter,
  setTargets,
  state,
} from "./state.js";

const [PAGE, MOST_LETTERS] = [32, 12];
const KINDS = {
  right: (row) => rows.truth[row] === rows.predicted[row],
  wrong: (row) => rows.truth[row] !== rows.predicted[row],
  attacked: (row) => attacksOn(row).length > 0,
  breached: (row) => attacksOn(row).some((attack) => attack.success),
  missed: (row) => attacksOn(row)[0]?.weak_pixels > 0 && !KINDS.breached(row),
};
let page = 0;
let [tiles, tilesShown] = [[], ""];

const sizes = new Map();
for (const label of rows.truth.toSorted((a, b) => a - b)) sizes.set(label, (sizes.get(label) ?? 0) + 1);
byId("class-count").textContent = counted(sizes.size, "class", "classes");
// The tiles make room for the longest word of a class's name.
const words = [...sizes.keys()].flatMap((label) => className(label).split(" "));
root.style.setProperty("--letters", Math.min(MOST_LETTERS, Math.max(...words.map((word) => word.length))));
byId("only-class").append(
  ...[...sizes].map(([label, size]) => new Option(`${className(label)} (${count(size)})`, label)),
);

byId("only-class").addEventListener("change", ({ target: { value } }) =>
  setFilter(
    "only-class",
    value && { label: `Class ${className(value)}`, row: (row) => rows.truth[row] === Number(value) },
  ),
);
byId("only-kind").addEventListener("change", ({ target }) =>
  setFilter("only-kind", target.value && { label: target.selectedOptions[0].text, row: KINDS[target.value] }),
);

byId("pick-none")?.addEventListener("click", () => setTargets([]));
byId("pick-random")?.addEventListener("click", () => {
  if (!byId("pick-count").reportValidity()) return;
  const shuffled = selectedRows()
    .map((row) => [Math.random(), row])
    .sort(([a], [b]) => a - b);
  setTargets(
    shuffled
      .slice(0, byId("pick-count").valueAsNumber)
      .map(([, row]) => row)
      .sort((a, b) => a - b),
  );
  if (state.targets.size) focusOn([...state.targets][0]);
});

function tile(row) {
  const [truth, predicted] = [className(rows.truth[row]), className(rows.predicted[row])];
  const about = `Image ${rows.image[row]}: ${truth}${KINDS.right(row) ? "" : `, taken for ${predicted}`}`;
  const tick = ({ target }) => {
    if (target.checked) state.targets.add(row);
    else state.targets.delete(row);
    setTargets(state.targets);
    if (target.checked) focusOn(row);
  };
  return html(
    "li",
    { class: `group-${Number(KINDS.wrong(row))}`, "data-row": row },
    html(
      "button",
      { "data-key": row, title: `${about}\n${rows.name[row]}`, onclick: () => (focusOn(row), setTargets([row])) },
      html("img", { src: pictureUrl(row), alt: about }),
      KINDS.right(row) ? truth : `${truth} → ${predicted}`,
    ),
    "mayEdit" in root.dataset &&
      html("input", { type: "checkbox", "aria-label": `Target image ${rows.image[row]}`, onchange: tick }),
  );
}

function drawTiles() {
  const all = selectedRows();
  const pages = Math.ceil(all.length / PAGE);
  page = Math.max(0, Math.min(page, pages - 1));
  const shown = all.slice(page * PAGE, (page + 1) * PAGE);
  if (tilesShown !== `[${shown}]`) {
    tilesShown = `[${shown}]`;
    tiles = shown.map(tile);
    refill(byId("browser"), tiles.length ? tiles : [html("li", { class: "hint" }, "No image is selected.")]);
  }
  pager(byId("browser-pages"), page, pages, `Page ${page + 1} of ${pages}`, (next) => ((page = next), drawTiles()));
  markTiles();
}

function markTiles() {
  for (const item of tiles) {
    const [button, box] = item.children;
    button.setAttribute("aria-current", Number(item.dataset.row) === state.focus.row);
    if (box) box.checked = state.targets.has(Number(item.dataset.row));
  }
}

on("selection", (topics) => {
  for (const name of ["only-class", "only-kind"]) if (!state.filters.has(name)) byId(name).value = "";
  if (!topics.has("items")) page = 0;
  if (!state.isBrushing) drawTiles(); // Each tile costs a request, so wait until the brush stops.
});
on("focus targets", markTiles);
