// Starting attacks, following them as they come in, and going back to earlier ones.
import { byId, count, counted, root } from "./dom.js";
import { attempt, complain, withdraw } from "./problems.js";
import { Refusal, api, bench, call } from "./server.js";
import { addAttacks, announce, className, on, rowOf, rows, setTargets, showLaunch, state } from "./state.js";

const QUICKEST_MS = 60;
const SLOWEST_MS = 600;
const form = byId("attack-form");
const menu = byId("history");
const axes = [...new Set([...form.querySelectorAll(".bounds input")].map((input) => input.name))];
const isActive = (launch) => ["queued", "running"].includes(launch?.job.state);
let isStarting = false;
let choices = 0; // of what to show: a reply to an earlier one is dropped

const optionFor = (launch) => menu.querySelector(`[value="${launch.id}"]`);
const list = (launch, where) => optionFor(launch) ?? menu[where](new Option(launch.name, launch.id));

export const launchUrl = () => `${api}attacks/${state.launch.id}/`;

/** The target and the bounds, as the form has them now. */
export function aim() {
  const bounds = axes.map((axis) => [axis, [...form.elements[axis]].map((input) => input.valueAsNumber)]);
  return { target: form.elements.target.value === "" ? null : Number(form.elements.target.value), ...Object.fromEntries(bounds) };
}

form.elements.target.append(...rows.classes.map((_, label) => new Option(className(label), label)));
form.addEventListener("change", () => (withdraw("action"), announce("aim")));
form.addEventListener("submit", attempt(async () => {
  const numbers = [...form.querySelectorAll(".controls input")].map((input) => [input.name, input.valueAsNumber]);
  const images = [...state.targets].map((row) => rows.image[row]);
  byId("launch").disabled = isStarting = true;
  try {
    const launch = await call(`${bench}attack/`, "POST", { ...Object.fromEntries(numbers), ...aim(), images, stop_early: form.elements.stop_early.checked });
    list(launch, "prepend");
    choices++;
    watch(launch);
  } finally {
    isStarting = false;
    announce("launch");
  }
}));

async function watch(launch) {
  showLaunch(launch);
  menu.value = launch.id;
  history.replaceState(null, "", `?attack=${launch.id}`);
  const url = launchUrl();
  for (let wait = QUICKEST_MS; state.launch === launch; wait = Math.min(SLOWEST_MS, wait * 1.15)) {
    try {
      // The state comes first: once it says that the job is over, the results that follow are all there are.
      const [now, page] = [await call(url), await call(`${url}results/?limit=1000&offset=${state.attacks.length}`)];
      if (state.launch !== launch) return;
      Object.assign(launch, now);
      addAttacks(page.results);
      announce("launch");
      withdraw("results");
      if (page.next) continue;
      if (!isActive(launch)) return launch.job.error && complain("results", new Refusal(launch.job.error));
    } catch (error) {
      if (state.launch === launch) complain("results", error);
      if (error instanceof Refusal) return;
    }
    await new Promise((resolve) => setTimeout(resolve, wait));
  }
}

async function reopen(id) {
  const own = ++choices;
  const launch = await call(`${api}attacks/${id}/`);
  if (own !== choices) return;
  if (launch.bench !== Number(root.dataset.id)) throw new Refusal("Those attacks belong to another workbench.");
  const { bounds, target, stop_early: stopEarly, ...numbers } = launch.settings;
  form.reset();
  for (const input of form.querySelectorAll(".controls input")) input.value = numbers[input.name];
  for (const [axis, ends] of Object.entries(bounds)) ends.forEach((end, at) => (form.elements[axis][at].value = end));
  [form.elements.target.value, form.elements.stop_early.checked] = [target ?? "", stopEarly];
  list(launch, "append");
  setTargets(launch.images.map((position) => rowOf.get(position)));
  announce("aim");
  watch(launch);
}

const press = (id, action) => byId(id)?.addEventListener("click", attempt(action));
const leaveFor = ({ page }) => location.assign(page);
menu.addEventListener("change", attempt(() => reopen(menu.value)));
press("stop", () => call(`${api}jobs/${state.launch.job.id}/cancel/`, "POST"));
press("to-sars", () => call(`${launchUrl()}score/`, "POST").then(leaveFor));
press("to-study", () => call(`${api}pair-sets/from-attacks/?project=${root.dataset.project}`, "POST", { attack: state.launch.id }).then(leaveFor));
press("forget", async () => {
  if (!confirm(`Delete these ${counted(state.attacks.length, "attack")}? This cannot be undone.`)) return;
  const { launch } = state;
  await call(launchUrl(), "DELETE");
  optionFor(launch).remove();
  if (state.launch?.id !== launch.id) return;
  showLaunch(null);
  history.replaceState(null, "", location.pathname);
  if (menu.value) await reopen(menu.value);
});

on("launch targets", () => {
  const { launch, attacks, targets } = state;
  Object.assign(byId("launch"), { disabled: !targets.size || isStarting || isActive(launch), textContent: targets.size ? `Attack ${counted(targets.size, "image")}` : "Pick an image first" });
  byId("stop").hidden = byId("progress").hidden = !isActive(launch);
  byId("launched").hidden = !launch;
  if (!launch) return;
  const total = launch.images.length * launch.settings.attacks;
  const stopped = isActive(launch) || attacks.length === total ? "" : ` of ${count(total)}`;
  const opening = { queued: "Waiting for a worker. ", cancelled: "Stopped. " }[launch.job.state] ?? "";
  const successes = attacks.filter((attack) => attack.success).length;
  byId("standing").textContent = `${opening}${count(attacks.length)}${stopped} finished, ${count(successes)} successful.`;
  Object.assign(byId("progress"), { max: total, value: attacks.length });
  byId("as-csv").href = `${launchUrl()}attacks.csv`;
});

export const openLatest = attempt(async () => {
  if (!rows.tree && "mayEdit" in root.dataset) await call(`${bench}warm-up/`, "POST");
  const { results } = await call(`${api}attacks/?project=${root.dataset.project}&bench=${root.dataset.id}&limit=200`);
  for (const launch of results) list(launch, "append");
  const id = Number(new URLSearchParams(location.search).get("attack")) || results[0]?.id;
  if (id && !choices) await reopen(id);
});
