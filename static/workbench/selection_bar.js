// The selection bar, above all the views, says what is shown and what is selected.
import { byId, count, counted, html, refill, root } from "./dom.js";
import { IMAGES, announce, on, setFilter, state } from "./state.js";

for (const input of root.querySelectorAll("[name=flow]")) {
  input.checked = input.value === state.flow; // A browser may have restored the choice of an earlier visit.
  input.addEventListener("change", () => ((state.flow = input.value), announce("items", "flow")));
}

function clearAll() {
  state.filters.clear();
  announce("selection");
}
addEventListener("keydown", (event) => event.key === "Escape" && clearAll());

on("selection", () => {
  const chips = [...state.filters].map(([name, { label }]) =>
    html(
      "button",
      { "data-key": name, "aria-label": `Remove: ${label}`, onclick: () => setFilter(name, null) },
      `${label} ×`,
    ),
  );
  refill(byId("filters"), [chips, chips.length > 1 && html("button", { onclick: clearAll }, "Clear all")]);
  byId("selected-count").textContent = `${count(state.selectedCount)} of ${counted(IMAGES, "image")}`;
});
