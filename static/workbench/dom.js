// This module builds elements and formats numbers. Text is always inserted as text, never as markup.

export const root = document.getElementById("bench");
export const byId = (id) => document.getElementById(id);

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  element.append(...children.flat().filter((child) => child != null && child !== false));
  return element;
}

export const html = (name, attributes = {}, ...children) => build(document.createElement(name), attributes, children);
export const svg = (name, attributes = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", name), attributes, children);

const postponed = new Map();

function refillPostponed() {
  const waiting = [...postponed];
  postponed.clear();
  for (const [parent, children] of waiting) refill(parent, children);
}

/**
 * Replace the children, and give the focus back to the one with the same `data-key`. While a control among them is held
 * down this waits, because a browser drops the click on an element that is replaced between press and release.
 */
export function refill(parent, children) {
  if (parent.querySelector(":is(button, input, [data-pressable]):active")) {
    if (!postponed.size) requestAnimationFrame(refillPostponed);
    postponed.set(parent, children);
    return;
  }
  postponed.delete(parent);
  const key = parent.contains(document.activeElement) && document.activeElement.dataset.key;
  parent.replaceChildren(...children.flat().filter(Boolean));
  if (key) parent.querySelector(`[data-key="${key}"]`)?.focus({ preventScroll: true });
}

/** Return the attributes that make an SVG shape act as a button. */
export const pressable = (key, label, action) => ({
  role: "button",
  tabindex: 0,
  "data-key": key,
  "data-pressable": "",
  "aria-label": label,
  onclick: action,
  onkeydown: (event) => ["Enter", " "].includes(event.key) && (event.preventDefault(), action()),
});

export function pager(parent, page, pages, text, go) {
  const button = (step, sign, name) =>
    html(
      "button",
      {
        "data-key": name,
        "aria-label": `${name} (${text})`,
        disabled: page + step < 0 || page + step >= pages,
        onclick: () => go(page + step),
      },
      sign,
    );
  refill(parent, pages > 1 ? [button(-1, "‹", "Previous"), text, button(1, "›", "Next")] : []);
}

/** Follow a drag. Call `move` with its first and current points, and `end` with whether the pointer moved at all. */
export function follow(area, event, move, end) {
  const at = ({ clientX, clientY }, box = area.getBoundingClientRect()) => ({ x: clientX - box.x, y: clientY - box.y });
  const [start, over] = [at(event), new AbortController()];
  let moved = false;
  area.setPointerCapture(event.pointerId);
  area.addEventListener(
    "pointermove",
    (next) => {
      moved ||= Math.hypot(at(next).x - start.x, at(next).y - start.y) > 3;
      if (moved) move(start, at(next));
    },
    { signal: over.signal },
  );
  area.addEventListener("lostpointercapture", () => (over.abort(), end(moved, start)), { signal: over.signal });
}

const numbers = new Intl.NumberFormat("en");
export const count = (value) => numbers.format(value);
export const counted = (value, noun, plural = `${noun}s`) => `${count(value)} ${value === 1 ? noun : plural}`;
export const percent = (value) => (value == null ? "–" : `${(100 * value).toFixed(1)}%`);
export const brief = (value, digits = 3) => String(Number(value.toPrecision(digits))).replace("-", "−");
export const cut = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

const pageStyle = getComputedStyle(document.documentElement);
/** Scale a length in pixels with the browser's font size, as the plots' text is. */
export const scaled = (pixels) => (pixels * parseFloat(pageStyle.fontSize)) / 16;

const style = getComputedStyle(root);
export const COLOURS = [0, 1, 2, 3].map((group) =>
  style
    .getPropertyValue(`--group-${group}`)
    .match(/\w\w/g)
    .map((hex) => parseInt(hex, 16)),
);
