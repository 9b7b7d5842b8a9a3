// The filmstrip of photos.

import * as actions from "./actions.js";
import { $, fromTemplate, setText } from "./dom.js";
import { store } from "./store.js";
import * as thumbnails from "./thumbnails.js";

const PLAIN_CHANGE = 10; // a mean colour difference (delta E) that anyone sees

const cards = new Map();
let revealed = null;

function createCard(photo) {
  const root = fromTemplate("card");
  const card = { root };
  for (const part of ["open", "name", "state", "tick", "remove", "progress"]) card[part] = root.querySelector(`.${part}`);
  card.open.onclick = (event) => (event.shiftKey || event.ctrlKey || event.metaKey ? actions.toggleTick(photo) : store.open(photo));
  card.tick.onchange = () => actions.toggleTick(photo);
  card.remove.onclick = () => actions.remove(photo);
  card.stopThumbnail = thumbnails.follow(root.querySelector("img"), photo);
  cards.set(photo, card);
  return card;
}

/** The fifth of the photos that the fix changes most, if it changes them plainly. */
function changedMost(photos) {
  const fixed = photos.filter((photo) => photo.info && !photo.frames).sort((a, b) => b.info.change - a.info.change);
  const count = fixed.length > 1 ? Math.ceil(fixed.length / 5) : 0;
  return new Set(fixed.slice(0, count).filter((photo) => photo.info.change >= PLAIN_CHANGE));
}

function stateOf(photo, most) {
  if (photo.error) return photo.error;
  if (store.outage) return "Offline";
  if (photo.job) return photo.job.label;
  if (!photo.key) return "Waiting";
  if (store.isEdited(photo)) return store.changesOf(photo).like ? "Matched" : "Adjusted";
  if (photo.frames) return "Fused";
  if (photo.info.kind === "clip") return "Clip";
  return most ? "Changed most" : photo.info.change ? "Fixed" : "Unchanged";
}

function drawCard(card, photo, most) {
  const [state, current, ticked] = [stateOf(photo, most), photo === store.current, store.ticked.has(photo.id)];
  const shown = JSON.stringify([photo.name, state, current, ticked, photo.job?.progress]);
  if (shown === card.shown) return;
  card.shown = shown;
  card.root.className = photo.error ? "failed" : state === "Changed most" ? "most" : "";
  setText(card.name, photo.name);
  setText(card.state, state);
  Object.assign(card.open, { title: `${photo.name}: ${state}`, ariaCurrent: String(current) });
  Object.assign(card.tick, { checked: ticked, hidden: !actions.canTick(photo), ariaLabel: `Tick ${photo.name} for fusing` });
  card.remove.ariaLabel = `Remove ${photo.name}`;
  for (const control of [card.open, card.tick, card.remove]) control.tabIndex = current ? 0 : -1;
  Object.assign(card.progress, { hidden: !photo.job, ariaLabel: card.open.title });
  if (photo.job?.progress) card.progress.value = photo.job.progress;
  else card.progress.removeAttribute("value");
}

function reveal(card) {
  card.root.scrollIntoView({ block: "nearest", inline: "nearest" });
  if ($("strip").contains(document.activeElement) && !card.root.contains(document.activeElement)) card.open.focus();
}

function draw() {
  const { photos } = store;
  const [most, present] = [changedMost(photos), new Set(photos)];
  for (const [photo, card] of cards) {
    if (present.has(photo)) continue;
    card.stopThumbnail();
    card.root.remove();
    cards.delete(photo);
  }
  // Photos never change their order, so only new cards are inserted, and the others keep the focus.
  let next = null;
  for (const photo of photos.toReversed()) {
    const card = cards.get(photo) ?? createCard(photo);
    if (!card.root.isConnected) $("strip").insertBefore(card.root, next);
    drawCard(card, photo, most.has(photo));
    next = card.root;
  }
  if (revealed !== store.current && (revealed = store.current)) reveal(cards.get(revealed));
}

export function start() {
  $("strip").addEventListener("wheel", (event) => ($("strip").scrollLeft += event.deltaY), { passive: true });
  store.subscribe(draw);
}
