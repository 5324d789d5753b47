// This module starts attack batches, polls for their results, and reopens earlier batches.
import { aim } from "./bounds.js";
import { byId, count, counted, root } from "./dom.js";
import { attempt, clearProblems, showProblem } from "./problems.js";
import { Gone, Refusal, api, bench, call } from "./server.js";
import { addAttacks, announce, className, on, rowOf, rows, setTargets, showBatch, state } from "./state.js";

const QUICKEST_MS = 60;
const SLOWEST_MS = 600;
const OPENINGS = { queued: "Waiting for a worker. ", cancelled: "Stopped. ", failed: "Failed. " };
const form = byId("attack-form");
const menu = byId("history");
export const isActive = (batch) => ["queued", "running"].includes(batch?.job.state);
let isStarting = false;
let choices = 0; // Counts the choices of a batch to show, so that a reply to an earlier choice is dropped.

const optionFor = (batch) => menu.querySelector(`[value="${batch.id}"]`);
const list = (batch, where) => optionFor(batch) ?? menu[where](new Option(batch.name, batch.id));

export const batchUrl = () => `${api}attacks/${state.batch.id}/`;

form.elements.target.append(...rows.classes.map((_, label) => new Option(className(label), label)));
form.addEventListener("change", () => (clearProblems("action"), announce("aim")));
// A small batch can end between the two clicks of a double click, and its button is then enabled again.
byId("launch").addEventListener("click", (event) => event.detail > 1 && event.preventDefault());
form.addEventListener(
  "submit",
  attempt(async () => {
    const numbers = [...form.querySelectorAll(".controls input")].map((input) => [input.name, input.valueAsNumber]);
    const images = [...state.targets].map((row) => rows.image[row]);
    byId("launch").disabled = isStarting = true;
    try {
      const settings = {
        ...Object.fromEntries(numbers),
        ...aim(),
        images,
        stop_early: form.elements.stop_early.checked,
      };
      const batch = await call(`${bench}attack/`, "POST", settings);
      list(batch, "prepend");
      choices++;
      watch(batch);
    } finally {
      isStarting = false;
      announce("batch");
    }
  }),
);

async function watch(batch) {
  showBatch(batch);
  menu.value = batch.id;
  history.replaceState(null, "", `?attack=${batch.id}`);
  const url = batchUrl();
  for (let wait = QUICKEST_MS; state.batch === batch; wait = Math.min(SLOWEST_MS, wait * 1.15)) {
    try {
      // Read the job's state first: once it says that the job is over, the results that follow are complete.
      const [now, page] = [await call(url), await call(`${url}results/?limit=1000&offset=${state.attacks.length}`)];
      const isStalled = isActive(now) && !page.results.length && wait === SLOWEST_MS;
      if (isStalled) now.job.delay = (await call(`${api}jobs/${now.job.id}/`)).delay;
      if (state.batch !== batch) return;
      Object.assign(batch, now);
      addAttacks(page.results);
      announce("batch");
      clearProblems("results");
      if (page.next) continue;
      if (!isActive(batch)) return batch.job.error && showProblem("results", new Refusal(batch.job.error));
    } catch (error) {
      if (state.batch === batch) showProblem("results", error);
      if (error instanceof Refusal) return;
    }
    await new Promise((resolve) => setTimeout(resolve, wait));
  }
}

async function reopen(id) {
  const own = ++choices;
  const batch = await call(`${api}attacks/${id}/`).catch((error) => {
    if (!(error instanceof Gone)) throw error;
  });
  if (own !== choices) return;
  if (batch?.bench !== Number(root.dataset.id)) {
    const why = batch ? "Those attacks belong to another workbench." : "Those attacks have been deleted.";
    optionFor({ id })?.remove();
    showProblem("action", new Refusal(menu.length ? `${why} The latest ones are shown instead.` : why));
    return reopenLatest();
  }
  const { bounds, target, stop_early: stopEarly, ...numbers } = batch.settings;
  form.reset();
  for (const input of form.querySelectorAll(".controls input")) input.value = numbers[input.name];
  for (const [axis, ends] of Object.entries(bounds)) ends.forEach((end, at) => (form.elements[axis][at].value = end));
  [form.elements.target.value, form.elements.stop_early.checked] = [target ?? "", stopEarly];
  list(batch, "append");
  setTargets(batch.images.map((position) => rowOf.get(position)));
  announce("aim");
  watch(batch);
}

async function reopenLatest() {
  showBatch(null);
  history.replaceState(null, "", location.pathname);
  if (menu.length) await reopen(menu.options[0].value);
}

/** Give a button its action. The button is disabled until that ends, so that a double click acts once. */
function press(id, action) {
  const button = byId(id);
  const once = async () => {
    button.disabled = true;
    await action().finally(() => (button.disabled = false));
  };
  button?.addEventListener("click", attempt(once));
}

/** Open a new object's page. This ends only if the user comes back, since buttons still work while a page loads. */
function leaveFor({ page }) {
  location.assign(page);
  return new Promise((resolve) => addEventListener("pageshow", resolve, { once: true }));
}

menu.addEventListener(
  "change",
  attempt(() => reopen(menu.value)),
);
press("stop", () => call(`${api}jobs/${state.batch.job.id}/cancel/`, "POST"));
press("to-sars", () => call(`${batchUrl()}score/`, "POST").then(leaveFor));
press("to-study", () => {
  const url = `${api}pair-sets/from-attacks/?project=${root.dataset.project}`;
  return call(url, "POST", { attack: state.batch.id }).then(leaveFor);
});
press("forget", async () => {
  if (!confirm(`Delete these ${counted(state.attacks.length, "attack")}? This cannot be undone.`)) return;
  const { batch } = state;
  await call(batchUrl(), "DELETE");
  optionFor(batch).remove();
  if (state.batch?.id === batch.id) await reopenLatest();
});

on("batch targets", () => {
  const { batch, attacks, targets } = state;
  Object.assign(byId("launch"), {
    disabled: !targets.size || isStarting || isActive(batch),
    textContent: targets.size ? `Attack ${counted(targets.size, "image")}` : "Pick an image first",
  });
  byId("stop").hidden = byId("progress").hidden = !isActive(batch);
  byId("launched").hidden = !batch;
  byId("delay").textContent = batch?.job.delay ?? "";
  if (!batch) return;
  const total = batch.images.length * batch.settings.attacks;
  const stopped = isActive(batch) || attacks.length === total ? "" : ` of ${count(total)}`;
  const opening = OPENINGS[batch.job.state] ?? "";
  const successes = attacks.filter((attack) => attack.success).length;
  const finished = `${count(attacks.length)}${stopped} finished`;
  byId("standing").textContent = `${opening}${finished}, ${count(successes)} successful.`;
  Object.assign(byId("progress"), { max: total, value: attacks.length });
  byId("as-csv").href = `${batchUrl()}attacks.csv`;
  menu.title = batch.name;
  byId("rename")?.setAttribute("href", root.dataset.rename.replace("/0/", `/${batch.id}/`));
});

export const openLatest = attempt(async () => {
  if (!rows.tree && "mayEdit" in root.dataset) await call(`${bench}warm-up/`, "POST");
  const { results } = await call(`${api}attacks/?project=${root.dataset.project}&bench=${root.dataset.id}&limit=200`);
  for (const batch of results) list(batch, "append");
  const id = new URLSearchParams(location.search).get("attack")?.match(/^[1-9]\d{0,8}$/)?.[0] ?? results[0]?.id;
  if (id && !choices) await reopen(id);
});
