// Has the server make full-size files. One that no longer matches its sliders is made again before it is handed over.

import * as api from "./api.js";
import { store } from "./store.js";
import { wasInterrupted } from "./sync.js";

const PARALLEL = 2;
const SETTLE_SECONDS = 0.3; // for a slider to come to rest

/** What the server is asked for, as text that can be compared. A clip that is only played ignores the file options. */
export function requestOf(photo, purpose) {
  return JSON.stringify({ edit: store.editOf(photo), ...(purpose !== "play" && store.fileOptions) });
}

const photosOf = (download) => {
  const wanted = new Set(download.ids);
  return store.photos.filter((photo) => wanted.has(photo.id));
};

/** The photos that have no outcome yet for their present settings. */
function pending(download) {
  if (store.download !== download) return [];
  return photosOf(download).filter((photo) => {
    const outcome = download.outcomes.get(photo);
    return !outcome || (!outcome.error && (outcome.key !== photo.key || outcome.request !== requestOf(photo, download.purpose)));
  });
}

async function make(download, photo) {
  const isWanted = () => store.download === download && store.has(photo);
  const inputs = () => (photo.frames ? [photo] : [photo, ...store.dependenciesOf(photo)]);
  await store.until(() => !isWanted() || (!store.outage && !photo.job && inputs().every((each) => each.key || each.error)));
  if (!isWanted()) return;
  const broken = inputs().find((each) => each.error);
  if (broken) return void download.outcomes.set(photo, { error: broken === photo ? photo.error : `${broken.name}: ${broken.error}` });

  const [{ key }, request, job] = [photo, requestOf(photo, download.purpose), { label: "Saving", progress: 0 }];
  const isStale = () => !isWanted() || request !== requestOf(photo, download.purpose);
  store.set(photo, { job });
  const cancelling = store.until(() => job.over || isStale()).then(async () => {
    if (job.over) return;
    job.cancelled = true;
    await api.discard(`items/${key}/result`);
    await api.pause(SETTLE_SECONDS);
  });
  try {
    download.outcomes.set(photo, { key, request, ...(await api.json(`items/${key}/result`, JSON.parse(request))) });
  } catch (error) {
    if (!job.cancelled && !(await wasInterrupted(error, inputs()))) download.outcomes.set(photo, { error: error.message });
  }
  store.set(job, { over: true });
  await cancelling;
  store.set(photo, { job: null });
}

async function makeAll(download) {
  const queue = pending(download);
  const work = async () => {
    while (queue.length) await make(download, queue.shift());
  };
  await Promise.all(Array.from({ length: PARALLEL }, work));
}

/** Hand the files over, unless a setting changed while they were being packed. Returns whether that is the end. */
async function deliver(download) {
  const made = photosOf(download).filter((photo) => !download.outcomes.get(photo).error);
  if (!made.length || download.purpose === "play") return true;
  try {
    const archive = download.purpose === "archive" && (await api.json("archives", made.map((photo) => photo.key)));
    if (store.download !== download || pending(download).length) return false;
    api.save(archive ? `archives/${archive.key}` : `items/${made[0].key}/result`);
  } catch (error) {
    if (await wasInterrupted(error, made)) return store.until(() => !store.outage).then(() => false);
    for (const photo of made) download.outcomes.set(photo, { error: error.message });
  }
  return true;
}

/** Make the files of these photos. `purpose` is "file", "archive", or "play" for a clip that stays on the server. */
export async function start({ ids, purpose }) {
  const download = { ids, purpose, outcomes: new Map(), running: true };
  store.set(store, { download });
  while (store.download === download && download.running) {
    if (pending(download).length) await makeAll(download);
    else if (await deliver(download)) store.set(download, { running: false });
  }
}

/** Stop the download that is under way, or close its summary. */
export function dismiss() {
  store.set(store, { download: null });
}

/** The number of files that are done, the total, and the share of the work that is done. */
export function progressOf(download) {
  const [total, left] = [photosOf(download).length, pending(download)];
  const partly = left.reduce((sum, photo) => sum + ((photo.key && photo.job?.progress) || 0), 0);
  return { done: total - left.length, total, share: (total - left.length + partly) / (total || 1) };
}

/** The address of the photo's finished clip, if that was asked for and still matches the sliders. */
export function playable(photo) {
  const { download } = store;
  const outcome = download?.purpose === "play" && !download.running && download.outcomes.get(photo);
  return outcome?.key === photo.key && outcome?.request === requestOf(photo, "play") ? api.address(`items/${photo.key}/result`) : null;
}
