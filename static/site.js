// This module adds small conveniences to researchers' pages. Every page also works without them.

for (const button of document.querySelectorAll("[data-copy]")) {
  const label = button.textContent;
  button.addEventListener("click", async () => {
    const input = document.getElementById(button.dataset.copy);
    input.select();
    // The clipboard API exists only on HTTPS and on localhost.
    const copied = await navigator.clipboard?.writeText(input.value).then(
      () => true,
      () => false,
    );
    button.textContent = copied || document.execCommand("copy") ? "Copied" : "Press Ctrl-C";
    setTimeout(() => (button.textContent = label), 2000);
  });
}

// Check the limits before sending, to spare the user an upload that the server would refuse.
for (const input of document.querySelectorAll("input[data-most-bytes]")) {
  input.addEventListener("change", () => {
    const { mostBytes, mostFiles } = input.dataset;
    const bytes = [...input.files].reduce((sum, file) => sum + file.size, 0);
    let problem = "";
    if (input.files.length > mostFiles) problem = `That is more than ${mostFiles} files. Put them in a zip.`;
    if (bytes > mostBytes) problem = `That is more than ${mostBytes / 2 ** 30} GB, the limit for one upload.`;
    input.setCustomValidity(problem);
    if (problem) input.reportValidity();
  });
}

// A page is in use again after Back, and when the user stops the next one from loading.
function whenInUseAgain(act) {
  addEventListener("pageshow", act);
  window.navigation?.addEventListener("navigateerror", act);
}

for (const form of document.querySelectorAll("form[data-busy]")) {
  const button = form.querySelector("button.primary");
  const label = button.textContent;
  form.addEventListener("submit", () => Object.assign(button, { disabled: true, textContent: form.dataset.busy }));
  whenInUseAgain(() => Object.assign(button, { disabled: false, textContent: label }));
}

// A second click while the next page loads would send a form again, and make a second of whatever it makes.
const sent = new Set();
document.addEventListener("submit", (event) => {
  if (event.defaultPrevented || event.target.getAttribute("method") !== "post") return;
  if (sent.has(event.target)) event.preventDefault();
  sent.add(event.target);
});
whenInUseAgain(() => sent.clear());

for (const select of document.querySelectorAll("form[data-submits-itself] select")) {
  select.addEventListener("change", () => select.form.submit());
}

// A browser drops the click on an element that is replaced between press and release, so leave it to the next refresh.
document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  const isPressed = detail.requestConfig.elt.matches('[hx-trigger*="every"]:has(:is(a, button, summary):active)');
  if (isPressed) detail.shouldSwap = false;
});

// Any job is without a worker for a moment, at its start and between chunks, so only a lasting delay is explained.
const PATIENCE_SECONDS = 8;
let secondsDelayed = 0;
setInterval(() => {
  secondsDelayed = document.querySelector(".delay:not(:empty)") ? secondsDelayed + 1 : 0;
  document.body.classList.toggle("kept-waiting", secondsDelayed >= PATIENCE_SECONDS);
}, 1000);

// Replace the history entry, or reloading would send the form again and make a second secret.
if (document.querySelector("[data-shown-once]")) history.replaceState(null, "", location.href);

// Open any closed section that hides an error or the target of a link.
const reveal = (element) => element.closest("details")?.setAttribute("open", "");
document.querySelectorAll(".field-error").forEach(reveal);
document.addEventListener("invalid", (event) => reveal(event.target), true);
document.querySelector("[aria-invalid]")?.focus();
const target = location.hash && document.getElementById(location.hash.slice(1));
if (target) reveal(target);

document.addEventListener("click", (event) => {
  for (const menu of document.querySelectorAll("details.menu[open]")) menu.open = menu.contains(event.target);
});
