// Carries the store over a reload, in the tab's session storage. No pixels are stored in the browser.

import { store } from "./store.js";

const SLOT = "midtone-session";

function save() {
  const { state, lastId, currentId, fileOptions, download } = store;
  const photos = store.needed.map(({ file, job, ...kept }) => kept);
  const settings = Object.fromEntries(photos.filter((photo) => store.isEdited(photo)).map(({ id }) => [id, state.settings[id]]));
  const unfinished = download?.running ? { ids: download.ids, purpose: download.purpose } : null;
  const fields = { state: { ...state, settings }, lastId, currentId, fileOptions };
  sessionStorage.setItem(SLOT, JSON.stringify({ fields, photos, ticked: [...store.ticked], unfinished }));
}

/** Whether leaving would lose a file, because the server does not have it. */
const holdsOnlyCopy = () => store.needed.some((photo) => photo.file && !photo.error && (!photo.key || store.outage));

/** Restore the store, and save it from now on. Returns the download that the reload interrupted, if any. */
export function restore() {
  addEventListener("pagehide", save);
  addEventListener("visibilitychange", save); // a hidden tab may be discarded without any other event
  addEventListener("beforeunload", (event) => holdsOnlyCopy() && event.preventDefault());
  const saved = JSON.parse(sessionStorage.getItem(SLOT));
  if (!saved) return null;
  store.set(store, { ...saved.fields, known: new Map(saved.photos.map((photo) => [photo.id, photo])), ticked: new Set(saved.ticked) });
  return saved.unfinished;
}
