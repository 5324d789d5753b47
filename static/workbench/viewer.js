// The viewer shows the attacked images: one at a time with its path, as an animation, or as a grid.
import { batchUrl, isActive } from "./attack_batches.js";
import { byId, count, html, pager, percent, refill, root } from "./dom.js";
import { pixelInWords, weakPixels } from "./exact.js";
import { cssColour, paint, pictureOf, ringColour } from "./pictures.js";
import { clearProblems, showProblem } from "./problems.js";
import { call } from "./server.js";
import { attacksOn, classInWords, className, focusOn, on, rows, selectedAttacks, state } from "./state.js";
import { drawTrace } from "./trace.js";

const [GRID_PAGE, FRAME_MS, FRAMES, REST_FRAMES] = [28, 60, 20, 8];
const slider = byId("iteration");
const mode = () => root.querySelector("[name=mode]:checked").value;
// Drawings are numbered, so that one that a later one has overtaken is dropped.
const latest = { original: 0, attacked: 0 };
let [gridPage, gridShows, frame] = [0, [], 0];

async function drawOriginal() {
  const [own, { row }] = [++latest.original, state.focus];
  const image = await pictureOf(row);
  if (own !== latest.original || !image) return;
  const isRight = rows.truth[row] === rows.predicted[row];
  const verdict = isRight ? "classified correctly" : `taken for ${classInWords(rows.predicted[row])}`;
  byId("original-caption").textContent = `Image ${rows.image[row]}: ${classInWords(rows.truth[row])}, ${verdict}`;
  const pen = paint(byId("original"), image);
  const weak = await weakPixels(row);
  if (own !== latest.original) return;
  for (const pixel of weak) {
    pen.fill(pixel, `rgb(255 ${Math.round(215 - (175 * pixel[2]) / 255)} 0 / ${0.95 - pixel[2] / 560})`);
  }
}

async function fetchPath(attack) {
  try {
    const { path } = await call(`${batchUrl()}results/${attack.number}/`);
    clearProblems("path");
    return path;
  } catch (error) {
    delete attack.fetchedPath;
    if (state.attacks.includes(attack)) showProblem("path", error);
  }
}

/** Resolve to the path of the attack in focus, or of the attack that is still running on the image in focus. */
async function pathInFocus() {
  const { row, attack } = state.focus;
  if (attack) return (attack.fetchedPath ??= fetchPath(attack));
  return state.batch?.under_way?.image === rows.image[row] ? state.batch.under_way.path : null;
}

function outcomeInWords(attack, success) {
  if (!attack && !isActive(state.batch)) return "Stopped. ";
  if (success) return "Success. ";
  return attack ? "No success. " : "Searching. ";
}

async function drawAttacked(iteration = Infinity) {
  const [own, { row, attack }] = [++latest.attacked, state.focus];
  const [image, path] = await Promise.all([pictureOf(row), pathInFocus()]);
  if (own !== latest.attacked || !image) return;
  byId("over-time").hidden = !path;
  if (!path) {
    byId("attacked").getContext("2d").clearRect(0, 0, byId("attacked").width, byId("attacked").height);
    byId("attacked-caption").textContent = "Not attacked yet.";
    return;
  }
  const now = Math.min(iteration, path.length - 1);
  const [pixels, label, probability, success] = path[now];
  const pen = paint(byId("attacked"), image, pixels);
  pixels.forEach((pixel, which) => {
    if (byId("show-path").checked) {
      pen.path(
        path.slice(0, now + 1).map(([earlier]) => earlier[which]),
        "#5fd3ff",
      );
    }
    pen.fill(pixel, cssColour(pixel.slice(2)));
    pen.ring(pixel, ringColour(success));
  });
  const change = pixels.length > 2 ? `${pixels.length} pixels` : pixels.map(pixelInWords).join(" and ");
  byId("attacked-caption").replaceChildren(
    html("strong", {}, outcomeInWords(attack, success)),
    `Iteration ${now}: setting ${change} gives ${classInWords(label)}; the old label has ${percent(probability)}.`,
  );
  Object.assign(slider, { max: state.batch.settings.iterations, value: now });
  drawTrace(path, state.batch.settings.iterations, now, image);
}

async function drawGrid() {
  const all = selectedAttacks();
  const pages = Math.ceil(all.length / GRID_PAGE);
  gridPage = Math.max(0, Math.min(gridPage, pages - 1));
  const shown = all.slice(gridPage * GRID_PAGE, (gridPage + 1) * GRID_PAGE);
  pager(
    byId("grid-pages"),
    gridPage,
    pages,
    `Page ${gridPage + 1} of ${count(pages)}`,
    (next) => ((gridPage = next), drawGrid()),
  );
  if (shown.length && shown.length === gridShows.length && shown.every((attack, at) => attack === gridShows[at])) {
    return;
  }
  gridShows = shown;
  const tiles = shown.map((attack) => {
    const canvas = html("canvas", { width: 168, height: 168 });
    pictureOf(attack.row).then((image) => {
      const pen = image && paint(canvas, image, attack.pixels);
      for (const pixel of attack.pixels) pen?.ring(pixel, ringColour(attack.success));
    });
    const open = () => {
      root.querySelector("[name=mode][value=first]").checked = true;
      showMode();
      focusOn(attack.row, attack);
    };
    const words =
      attack.after === attack.before
        ? `still ${className(attack.after)}`
        : `${className(attack.before)} → ${className(attack.after)}`;
    return html(
      "li",
      { class: `group-${2 + (attack.after !== attack.truth)}` },
      html("button", { title: `Image ${attack.image}: ${words}`, onclick: open }, canvas, words),
    );
  });
  refill(
    byId("grid"),
    tiles.length ? tiles : [html("li", { class: "hint" }, "None of the selected images has been attacked.")],
  );
}

/** Play the attack in focus through its iterations, and go on to the next selected attack. */
function animate() {
  if (mode() !== "animation" || !state.attacks.length || document.hidden) return;
  if (state.focus.attack && ++frame <= FRAMES + REST_FRAMES) {
    return drawAttacked(Math.round((frame * state.batch.settings.iterations) / FRAMES));
  }
  const all = selectedAttacks();
  const next = all[(all.indexOf(state.focus.attack) + 1) % all.length];
  frame = 0;
  if (next) focusOn(next.row, next);
}

function showMode() {
  byId("single").hidden = byId("turns").hidden = mode() === "grid" || !state.selectedCount;
  byId("none-selected").hidden = mode() === "grid" || state.selectedCount > 0;
  byId("many").hidden = mode() !== "grid";
  frame = 0;
  if (mode() === "grid") drawGrid();
  else drawAttacked();
}

for (const input of root.querySelectorAll("[name=mode]")) {
  input.addEventListener("change", () => (mode() === "first" && focusOn(state.focus.row), showMode()));
}
slider.addEventListener("input", () => {
  root.querySelector("[name=mode][value=first]").checked = true;
  drawAttacked(slider.valueAsNumber);
});
byId("show-path").addEventListener("change", () => drawAttacked(slider.valueAsNumber));
byId("show-map")?.addEventListener("change", drawOriginal);
setInterval(animate, FRAME_MS);
showMode();

on("focus aim", drawOriginal);
on("focus batch size", (topics) => {
  const isNews = topics.has("focus") || topics.has("size") || !state.focus.attack;
  if (isNews && mode() !== "grid") drawAttacked(mode() === "animation" && state.focus.attack ? 0 : Infinity);
});
on("focus items", () => {
  const { row, attack } = state.focus;
  const [siblings, at] = [attacksOn(row), attacksOn(row).indexOf(attack)];
  pager(byId("turns"), at, siblings.length, `Attack ${at + 1} of ${siblings.length} on this image`, (next) =>
    focusOn(row, siblings[next]),
  );
});
on("selection", () => {
  if (state.isBrushing) return;
  if (mode() === "grid") drawGrid();
  else if (byId("single").hidden !== !state.selectedCount) showMode();
});
