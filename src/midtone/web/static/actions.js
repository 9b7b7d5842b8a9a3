// What the buttons and the keys do.

import { counted } from "./dom.js";
import * as downloads from "./downloads.js";
import { toast } from "./messages.js";
import { store } from "./store.js";
import { MISSING } from "./sync.js";

const isOpening = (photo) => store.has(photo) && !photo.key && !photo.error;

/** Add files to the page. One that the page had lost goes back to its place and its settings. */
export async function add(files, passedOver) {
  const others = passedOver ? `${counted(passedOver, "other file")} passed over` : "";
  if (!files.length) return toast(`No photos or clips to add${others && `; ${others}`}`, { bad: true });
  const lost = store.needed.filter((photo) => photo.error === MISSING);
  const [returned, fresh] = [[], []];
  for (const file of files) {
    const photo = lost.find(({ error, name, size }) => error && name === file.name && size === file.size);
    if (photo) store.set(photo, { file, error: null });
    if (photo) returned.push(photo);
    else fresh.push({ name: file.name, size: file.size, file });
  }
  for (const fusion of store.photos) if (returned.some(({ id }) => fusion.frames?.includes(id))) store.set(fusion, { error: null });
  const photos = [...returned, ...(fresh.length ? store.add(`adding ${counted(fresh.length, "file")}`, fresh) : [])];
  await store.until(() => !photos.findLast(isOpening));
  const [ready, failed] = [photos.filter((photo) => photo.key), photos.filter((photo) => photo.error).length];
  if (photos.includes(store.current) && store.current.error) store.open(ready[0]);
  toast([`${ready.length} ready`, failed && `${failed} could not be opened`, others].filter(Boolean).join(", "), { bad: failed > 0 });
}

export function remove(photo) {
  store.remove(photo);
  toast(`Removed ${photo.name}`, { undo });
}

export function step(by) {
  store.open(store.photos[store.state.order.indexOf(store.currentId) + by]);
}

export const canTick = (photo) => !photo.error && !photo.frames && photo.info?.kind !== "clip";

export function toggleTick(photo) {
  if (canTick(photo)) store.tick([photo], !store.ticked.has(photo.id));
}

/** The ticks stay until the fusion has succeeded. */
export async function fuse() {
  const { frames } = store;
  const ids = frames.map((frame) => frame.id);
  if (frames.length < 2) return toast("Tick two or more exposures of one scene to fuse them");
  if (store.photos.some((photo) => String(photo.frames) === String(ids) && isOpening(photo))) return;
  const [fusion] = store.add("fusing", [{ name: `${frames.length} frames`, frames: ids }]);
  await store.until(() => !isOpening(fusion));
  if (fusion.key) store.tick(frames, false);
}

export function chooseReference(reference) {
  const { name, frames } = store.current;
  store.replace("the reference frame", store.current, { name, frames, reference });
}

export function reset() {
  store.assign("the reset", [store.current], {});
}

export const others = () => store.photos.filter((photo) => photo !== store.current && !photo.error);

export function applyToAll() {
  store.assign("applying to all", others(), store.changesOf(store.current));
  toast(`Applied to ${counted(others().length, "other photo")}`, { undo });
}

export const matchable = () => (store.current.info?.kind === "photo" ? others().filter(canTick) : []);

export function matchOthers() {
  const changes = store.changesOf(store.current);
  const like = changes.like ?? store.currentId;
  store.assign("matching", matchable(), { ...changes, like });
  toast(`Matched ${counted(matchable().length, "photo")} to ${store.current.name}`, { undo });
}

export function undo() {
  const label = store.undo();
  toast(label ? `Undid ${label}` : "There is nothing to undo");
}

export function redo() {
  const label = store.redo();
  toast(label ? `Redid ${label}` : "There is nothing to redo");
}

export const canDownload = (photo) => Boolean(photo) && !photo.error && !store.download?.running;

export function download() {
  if (canDownload(store.current)) downloads.start({ ids: [store.currentId], purpose: "file" });
}

export function downloadAll() {
  downloads.start({ ids: store.state.order, purpose: "archive" });
}

export function togglePlayer() {
  if (downloads.playable(store.current)) downloads.dismiss();
  else downloads.start({ ids: [store.currentId], purpose: "play" });
}
