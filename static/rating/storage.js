// This module keeps small values across visits, where the browser allows it.
// Blocking cookies blocks storage too. A value then lasts for as long as the page is open.

import { base } from "./page.js";

const thisVisit = new Map();

export function remember(name, value) {
  thisVisit.set(name, value);
  try {
    if (value) localStorage.setItem(`${name} ${base}`, JSON.stringify(value));
    else localStorage.removeItem(`${name} ${base}`);
  } catch {
    // `thisVisit` has it.
  }
}

export function recall(name) {
  try {
    return JSON.parse(localStorage.getItem(`${name} ${base}`));
  } catch {
    return thisVisit.get(name);
  }
}
