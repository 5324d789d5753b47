// This module makes the workbench's calls to the API.
import { root } from "./dom.js";

export const api = root.dataset.api;
export const bench = `${api}workbenches/${root.dataset.id}/`;

export class Refusal extends Error {}
export class Gone extends Refusal {}

export async function call(url, method = "GET", body = undefined) {
  const headers = { "Content-Type": "application/json", "X-CSRFToken": root.dataset.csrf };
  const response = await fetch(url, { method, headers, body: body && JSON.stringify(body) });
  if (response.ok) return response.status === 204 ? null : response.json();
  if (response.status === 401) throw new Refusal("You have been signed out. Reload the page.");
  if (response.status === 404) throw new Gone((await response.json()).detail);
  if (response.status < 500 || response.status === 507) throw new Refusal((await response.json()).detail);
  throw new Error(`Status ${response.status}`);
}
