// This module shows screens, and waits for the rater to press a button or a key.

export const root = document.getElementById("rater");
export const base = root.dataset.url;
export const exposureMs = Number(root.dataset.exposure);

// A second press this soon is a bounce or a habit: nobody has taken in a new screen by then.
const SETTLING_MS = 250;
let settling;
let isPinned = false;

/** Ignore presses for a moment. */
export function settle() {
  root.dataset.settling = "";
  clearTimeout(settling);
  settling = setTimeout(() => delete root.dataset.settling, SETTLING_MS);
}

/** Show a screen for as long as the page lasts, and take no more presses. */
export function pinScreen(name) {
  showScreen(name);
  isPinned = true;
}

export function showScreen(name, { focus = true } = {}) {
  const wanted = root.querySelector(`[data-screen="${name}"]`);
  if (isPinned) return wanted;
  const isNew = root.dataset.showing !== name;
  for (const screen of root.querySelectorAll("[data-screen]")) screen.hidden = screen !== wanted;
  if (isNew && focus) {
    root.dataset.showing = name;
    wanted.querySelector("h1").focus();
  }
  return wanted;
}

/** Show the parts whose `data-when` is one of `names`, and hide the others. */
export function showParts(within, ...names) {
  for (const part of within.querySelectorAll("[data-when]")) part.hidden = !names.includes(part.dataset.when);
}

/** Return the text of whichever of an element's names is in use. Left and Right become Top and Bottom on a phone. */
export function nameIn(element) {
  const names = [...element.querySelectorAll(".name")];
  return (names.find((each) => getComputedStyle(each).display !== "none") ?? element).textContent.trim();
}

const templates = new WeakMap();

/** Fill each {blank} in an element's text. Values never become markup. */
export function fill(element, blanks) {
  const texts = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  for (let node; (node = texts.nextNode());) {
    if (!templates.has(node)) templates.set(node, node.data);
    node.data = templates.get(node).replace(/\{(\w+)\}/g, (whole, name) => blanks[name] ?? whole);
  }
}

// Stop a held Enter or space bar from pressing the focused button again and again.
addEventListener("keydown", (event) => {
  const presses = event.target.matches("button") && (event.key === "Enter" || event.key === " ");
  if (event.repeat && presses) event.preventDefault();
});

/** Resolve to the first of these buttons that is clicked or whose key is pressed, or to null once `stop` aborts. */
export function choiceAmong(among, stop) {
  const buttons = [...among];
  const listening = new AbortController();
  const { signal } = listening;
  return new Promise((resolve) => {
    if (stop?.aborted) return resolve(null);
    stop?.addEventListener("abort", () => resolve(null), { signal });
    function press(button) {
      if (isPinned || button.disabled || "settling" in root.dataset) return;
      settle();
      resolve(button);
    }
    for (const button of buttons) {
      // The second click of a double click would land on the next trial.
      button.addEventListener("click", (event) => event.detail < 2 && press(button), { signal });
    }
    addEventListener(
      "keydown",
      (event) => {
        const key = event.key === " " ? "space" : event.key?.toLowerCase();
        const isMeantForFocus = ["space", "enter"].includes(key) && event.target.closest("footer, a, .tools");
        if (event.ctrlKey || event.metaKey || event.altKey || isMeantForFocus) return;
        const button = buttons.find((each) => each.dataset.keys?.split(" ").includes(key));
        if (!button || document.querySelector("dialog[open]")) return;
        event.preventDefault();
        if (!event.repeat) press(button);
      },
      { signal },
    );
  }).finally(() => listening.abort());
}
