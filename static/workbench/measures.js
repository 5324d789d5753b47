// This module shows the measures of the attacks on the selected images.
// The server computes them, as it does for `attack-rates`.
import { batchUrl } from "./attack_batches.js";
import { narrowed } from "./bounds.js";
import { byId, count, counted, html, percent, refill, root } from "./dom.js";
import { clearProblems, showProblem } from "./problems.js";
import { call } from "./server.js";
import { attacksOn, classInWords, className, on, rowOf, rows, state, toggleFilter } from "./state.js";

const PAUSE_MS = 250;
const menu = byId("positive");
let [isBusy, isStale] = [false, false];

menu.append(...rows.classes.map((_, label) => new Option(className(label), label)));
menu.value = rows.classes.length === 2 ? 1 : "";

const sizeOf = ({ images, attacks }) => `${counted(images, "image")}, ${counted(attacks, "attack")}`;

function caseButton(name, size) {
  const positive = Number(menu.value);
  const isCase = ({ truth, before, after }) =>
    [truth, before, after].map((label) => (label === positive ? "P" : "N")).join("") === name;
  const filter = {
    key: `${name} ${positive}`,
    label: `${name} for ${className(positive)}`,
    row: (row) => attacksOn(row).some(isCase),
  };
  const isChosen = state.filters.get("case")?.key === filter.key;
  return html(
    "button",
    { "data-key": name, "aria-pressed": String(isChosen), onclick: () => toggleFilter("case", filter) },
    name,
    html("strong", {}, count(size)),
  );
}

function show(found) {
  const { exact, cases } = found ?? {};
  byId("measure-tables").hidden = !found?.attacks;
  byId("exact-measures").hidden = !exact;
  byId("measured").textContent = found?.attacks
    ? `${sizeOf(found)}, ${count(found.successes)} successful`
    : "No selected image has been attacked.";
  if (!found?.attacks) return;
  for (const cell of root.querySelectorAll("[data-share]")) {
    const [part, name] = cell.dataset.share.split(".");
    Object.assign(cell, {
      textContent: percent(found[part][name]),
      title: found[part][name] === null ? `Undefined: ${found[part].reason}` : "",
    });
  }
  for (const cell of root.querySelectorAll("[data-size]")) {
    cell.textContent = sizeOf(found[cell.dataset.size]).replace(/(\d) /g, "$1\u00a0");
  }
  for (const cell of root.querySelectorAll("[data-part]")) cell.hidden = !menu.value && cell.dataset.part !== "general";
  byId("scores-of").textContent = menu.value ? `For ${classInWords(menu.value)}` : "Mean over the classes";
  refill(
    byId("cases"),
    cases.reason
      ? [html("span", { class: "hint" }, "Choose a positive class.")]
      : Object.entries(cases).map((each) => caseButton(...each)),
  );
  if (exact) {
    const { target, bounds } = state.batch.settings;
    const aim = target === null ? "" : ` and towards ${classInWords(target)}`;
    const within = narrowed(bounds) ? `Within these attacks' bounds (${narrowed(bounds)})` : "With no bounds";
    byId("exact-measures").textContent =
      `${within}${aim}, the exact search proves ${counted(exact.safe, "image")} safe from one pixel ` +
      `and breaks ${count(exact.weak)}. The evolution missed ${count(exact.missed)} of those.`;
  }
}

/** Fetch and show the measures. Only one request runs at a time, and one more always follows the last change. */
async function refresh() {
  isStale = true;
  if (isBusy) return;
  for (isBusy = true; isStale; await new Promise((resolve) => setTimeout(resolve, PAUSE_MS))) {
    isStale = false;
    const { batch } = state;
    const bits = batch?.images
      .map((position) => state.selected[rowOf.get(position)])
      .reverse()
      .join("");
    const query = new URLSearchParams({
      ...(menu.value && { positive: menu.value }),
      images: BigInt(`0b0${bits ?? ""}`).toString(16),
    });
    try {
      const found = state.attacks.length ? await call(`${batchUrl()}measures/?${query}`) : null;
      if (state.batch === batch && query.get("positive") === (menu.value || null)) show(found);
      clearProblems("measures");
    } catch (error) {
      if (state.batch === batch) showProblem("measures", error);
    }
  }
  isBusy = false;
}

menu.addEventListener("change", refresh);
on("selection", refresh);
