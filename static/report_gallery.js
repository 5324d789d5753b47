// This script filters and sorts the gallery of the one-file report, which has no server to ask.

const form = document.getElementById("sieve");
const gallery = document.querySelector(".gallery");
const cards = [...gallery.children];
const ORDERS = {
  "": () => 0,
  highest: (a, b) => b.dataset.iou - a.dataset.iou,
  number: (a, b) => a.dataset.number - b.dataset.number,
};

form.addEventListener("change", () => {
  const { order, ...wanted } = Object.fromEntries(new FormData(form));
  const has = (card, name, value) => card.dataset[name] === value || card.dataset.confirmed === value;
  const fits = (card) => Object.entries(wanted).every(([name, value]) => !value || has(card, name, value));
  gallery.replaceChildren(...cards.filter(fits).sort(ORDERS[order]));
});
