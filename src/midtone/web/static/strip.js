// The strip of photos. Names and causes are only ever set as text.

import { address } from "./server.js";

export const USUAL = Object.freeze({ strength: 1, exposure: 0, denoise: 1 });
const PLAIN_CHANGE = 10; // a mean colour difference

const strip = document.getElementById("strip");
const cards = new Map();

export const isEdited = (item) => Object.keys(USUAL).some((name) => item.adjustments[name] !== USUAL[name]);

function card(item, actions) {
  const element = document.getElementById("card").content.firstElementChild.cloneNode(true);
  element.querySelector(".open").onclick = (event) => (event.shiftKey || event.ctrlKey || event.metaKey ? actions.select : actions.open)(item);
  element.querySelector(".select").onchange = () => actions.select(item);
  element.querySelector(".remove").onclick = () => actions.remove(item);
  cards.set(item, strip.appendChild(element));
  return element;
}

/** The fifth of the photos that the fix changes most, if it changes them plainly. */
function changedMost(items) {
  const fixed = items.filter((item) => item.id && item.kind !== "fused").sort((a, b) => b.change - a.change);
  return new Set(fixed.slice(0, fixed.length > 1 ? Math.ceil(fixed.length / 5) : 0).filter((item) => item.change >= PLAIN_CHANGE));
}

function stateOf(item, most) {
  if (item.error || item.doing) return item.error ?? item.doing;
  if (item.kind === "fused") return "Fused";
  if (isEdited(item)) return "Adjusted";
  const state = most ? "Changed most" : item.change ? "Fixed" : "Unchanged";
  return item.kind === "clip" ? `Clip${item.change || item.status === "fixed" ? ", fixed" : item.status ? ", unchanged" : ""}` : state;
}

export function drawProgress(item) {
  const bar = cards.get(item)?.querySelector("progress");
  if (!bar) return;
  bar.hidden = !item.doing;
  bar.ariaLabel = `${item.name}: ${item.doing}`;
  if (item.progress === undefined) bar.removeAttribute("value");
  else bar.value = item.progress;
}

export function draw(items, current, actions) {
  const [most, present] = [changedMost(items), new Set(items)];
  for (const [item, element] of cards) if (!present.has(item) && cards.delete(item)) element.remove();
  for (const item of items) {
    const element = cards.get(item) ?? card(item, actions);
    const state = stateOf(item, most.has(item));
    const key = JSON.stringify([item.id, item.name, state, item.selected, item === current]);
    if (key === element.dataset.key) continue;
    const [open, picture, select, remove] = [".open", "img", ".select", ".remove"].map((name) => element.querySelector(name));
    element.dataset.key = key;
    element.className = item.error ? "failed" : state === "Changed most" ? "most" : "";
    element.querySelector(".name").textContent = open.title = item.name;
    element.querySelector(".state").textContent = state;
    open.ariaCurrent = String(item === current);
    if (item.id && !picture.src) picture.src = address(`items/${item.id}/thumbnail`);
    Object.assign(select, { checked: !!item.selected, disabled: !item.id || item.kind !== "photo", ariaLabel: `Select ${item.name}` });
    remove.ariaLabel = `Remove ${item.name}`;
    drawProgress(item);
  }
}

export function reveal(item) {
  const element = cards.get(item);
  if (!element) return;
  strip.scrollLeft = Math.min(Math.max(strip.scrollLeft, element.offsetLeft + element.offsetWidth + 14 - strip.clientWidth), element.offsetLeft - 14);
  if (strip.contains(document.activeElement) && !element.contains(document.activeElement)) element.querySelector(".open").focus();
}
