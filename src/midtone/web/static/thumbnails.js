// Keeps the thumbnails that are in sight up to date with their settings, one request at a time.

import * as api from "./api.js";
import { $ } from "./dom.js";
import { store } from "./store.js";

const SIDE = 240;
const YIELD_SECONDS = 0.1;
const RETRY_SECONDS = 2;

const thumbnails = new Map(); // by their image elements
const inSight = new Set();
const observer = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) inSight[isIntersecting ? "add" : "delete"](target);
  update();
}, { root: $("strip"), rootMargin: "0px 300px" });
let updating = false;

function viewportOf(photo) {
  const step = Math.ceil(Math.max(photo.info.width, photo.info.height) / SIDE);
  return { step, box: [0, 0, SIDE, SIDE], edit: store.editOf(photo), draft: true, time: photo.time };
}

function isStale(image) {
  const { photo, shown } = thumbnails.get(image) ?? {};
  return photo?.key && shown !== JSON.stringify(viewportOf(photo));
}

async function refresh(image) {
  const thumbnail = thumbnails.get(image);
  const viewport = viewportOf(thumbnail.photo);
  try {
    const { picture } = await api.view(thumbnail.photo.key, viewport, true);
    URL.revokeObjectURL(image.src);
    image.src = URL.createObjectURL(picture);
  } catch (error) {
    if (error.isTransient) return api.pause(RETRY_SECONDS); // any other error is shown when the photo is opened
  }
  thumbnail.shown = JSON.stringify(viewport);
}

async function update() {
  if (updating) return;
  updating = true;
  for (let image; !store.outage && (image = [...inSight].find(isStale)); ) {
    // The large picture comes first. An image goes to the back of the queue, so one that fails holds up no other.
    if ($("stage").classList.contains("fetching")) await api.pause(YIELD_SECONDS);
    else await refresh(image);
    if (inSight.delete(image)) inSight.add(image);
  }
  updating = false;
}

/** Show the photo in this image element. Returns a function that ends this. */
export function follow(image, photo) {
  thumbnails.set(image, { photo });
  observer.observe(image);
  return () => {
    observer.unobserve(image);
    thumbnails.delete(image);
    inSight.delete(image);
    URL.revokeObjectURL(image.src);
  };
}

export function start() {
  store.subscribe(update);
}
