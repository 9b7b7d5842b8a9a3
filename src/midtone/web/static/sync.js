// Keeps the server in step with the store. Whatever the server lacks is uploaded or fused, so a new photo, an undo, an
// expiry and a restart of the server are all handled alike.

import * as api from "./api.js";
import { store } from "./store.js";

const HEARTBEAT_SECONDS = 1;
const PARALLEL = 2;
const ATTEMPTS = 3;
export const MISSING = "the page no longer has this file. Add it again, and it keeps its settings";

let opening = 0;
let fetchingBack = false;
const fetchedBack = new WeakSet();

/** Ask the server what it still has and how far its jobs are, which also keeps it from expiring. */
export async function heartbeat() {
  const held = new Map([...store.known.values()].filter((photo) => photo.key).map((photo) => [photo, photo.key]));
  try {
    const progress = await api.json("heartbeat", [...held.values()]);
    for (const [photo, key] of held) {
      if (photo.key !== key) continue;
      if (!(key in progress)) store.set(photo, { key: null });
      else if (photo.job) store.set(photo.job, { progress: progress[key] });
    }
    if (store.outage || !store.server) store.set(store, { server: await api.json("options"), outage: null });
  } catch (error) {
    store.set(store, { outage: error });
  }
}

/** After a request failed: whether that was because the server has stopped, or has lost one of these photos. */
export async function wasInterrupted(error, photos) {
  if (!error.isTransient) return false;
  await heartbeat();
  return Boolean(store.outage) || photos.some((photo) => !photo.key);
}

function send(photo) {
  const frames = photo.frames ? store.dependenciesOf(photo) : [];
  const broken = frames.find((frame) => frame.error);
  if (broken) throw new Error(`${broken.name}: ${broken.error}`);
  if (photo.frames) return api.json("fusions", { frames: frames.map((frame) => frame.key), reference: photo.reference });
  if (!photo.file) throw new Error(MISSING);
  if (photo.size > store.server.bytes) throw new Error(`it is larger than this server's limit of ${store.server.bytes / 1e6} MB`);
  return api.upload(photo.name, photo.file, (share) => store.set(photo.job, { progress: share < 1 ? share : undefined }));
}

async function open(photo) {
  opening++;
  store.set(photo, { job: { label: photo.frames ? "Fusing" : "Reading" } });
  for (let attempt = 1; !photo.key && !photo.error; attempt++) {
    try {
      const { key, automatic, ...info } = await send(photo);
      store.set(photo, { key, info, automatic: photo.automatic ?? automatic, ...(photo.frames && { name: info.name }) });
    } catch (error) {
      if (await wasInterrupted(error, photo.frames ? store.dependenciesOf(photo) : [])) break;
      if (error.isTransient && attempt < ATTEMPTS) await api.pause(attempt / 2);
      else store.set(photo, { error: error.message });
    }
  }
  opening--;
  store.set(photo, { job: null });
}

/** A reload drops the page's files. With a copy of its own again, the page survives a restart of the server. */
async function fetchBack(photo) {
  fetchingBack = true;
  fetchedBack.add(photo);
  const file = await api.blob(`items/${photo.key}/source`).catch(() => undefined);
  fetchingBack = false;
  store.set(photo, { file: photo.file ?? file });
}

function reconcile() {
  if (store.outage || !store.server) return;
  const needed = new Set([store.current, ...store.needed].filter(Boolean));
  const isSettled = (photo) => photo.key || photo.error;
  for (const photo of needed) {
    if (opening >= PARALLEL) break;
    if (!isSettled(photo) && !photo.job && (!photo.frames || store.dependenciesOf(photo).every(isSettled))) open(photo);
  }
  for (const photo of store.known.values()) {
    if (!photo.key) continue;
    if (!photo.file && !photo.frames) {
      if (!fetchingBack && !fetchedBack.has(photo)) fetchBack(photo);
    } else if (!needed.has(photo)) {
      api.discard(`items/${photo.key}`);
      store.set(photo, { key: null });
    }
  }
}

/** Try again to open a photo that failed, and whatever it depends on. */
export function retry(photo) {
  for (const each of [photo, ...store.dependenciesOf(photo)]) store.set(each, { error: null });
}

export async function start() {
  store.subscribe(reconcile);
  addEventListener("visibilitychange", heartbeat); // the timers of a hidden tab are slow
  for (;;) {
    await heartbeat();
    await api.pause(HEARTBEAT_SECONDS);
  }
}
