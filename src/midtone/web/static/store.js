// The one model of the page: its photos, their settings and their jobs. Views draw it, and never keep a copy.

/**
 * @typedef {object} Photo A photo, a clip or a fusion.
 * @property {number} id
 * @property {string} name
 * @property {Blob} [file] Kept so that it can be uploaded again. A fusion has `frames` instead.
 * @property {number} [size] Of the file, in bytes.
 * @property {number[]} [frames] The ids of a fusion's frames.
 * @property {number} [reference] The index of a fusion's reference frame.
 * @property {string} [key] Its name on the server, while the server has it.
 * @property {object} [info] What the server found: kind, width, height, change and so on.
 * @property {object} [automatic] The controls that were set automatically, by name.
 * @property {number} [time] Of the frame at which a clip is shown, in seconds.
 * @property {string} [error] Why it could not be opened.
 * @property {{label: string, progress?: number}} [job] What is being done with it.
 */

const UNDO_STEPS = 500;
const DEFAULTS = Object.freeze({
  strength: 1, exposure: 0, highlights: 0, shadows: 0, contrast: 0, saturation: 0, warmth: 0, tint: 0, denoise: 1,
  white_balance: "keep", model: "swift", like: null,
});
const FUSION_DEFAULTS = Object.freeze({ ...DEFAULTS, strength: 0 });

export const defaultsOf = (photo) => (photo.frames ? FUSION_DEFAULTS : DEFAULTS);

/** Whether a setting means anything for this photo. */
function applies(photo, name, value) {
  if (name === "like") return value !== null && value !== photo.id && !photo.frames && photo.info?.kind !== "clip";
  return value !== defaultsOf(photo)[name] && !(name === "model" && photo.frames);
}

class Store {
  /** Every photo by its id, including those that only an undo would bring back. */
  known = new Map();
  /** What can be undone. It is replaced and never changed. `settings` has only those that are not at their defaults. */
  state = { order: [], settings: {} };
  past = [];
  future = [];
  lastId = 0;
  currentId = null;
  ticked = new Set();
  /** The format, quality, size and metadata of downloads. */
  fileOptions = {};
  /** The download that is under way, or whose summary is shown. */
  download = null;
  /** The server's limits and choices. */
  server = null;
  /** Why the server cannot be used, while it cannot. */
  outage = null;

  #listeners = new Set();
  #scheduled = false;
  #gesture = null;

  /** Call `listener` after every change. Returns a function that ends this. */
  subscribe(listener) {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  /** Set fields of the store, of a photo or of a download, and tell the listeners. */
  set(target, fields) {
    Object.assign(target, fields);
    if (this.#scheduled) return;
    this.#scheduled = true;
    queueMicrotask(() => {
      this.#scheduled = false;
      for (const listener of this.#listeners) listener();
    });
  }

  /** Resolves as soon as `condition` holds. */
  until(condition) {
    return new Promise((resolve) => {
      if (condition()) return resolve();
      const stop = this.subscribe(() => condition() && stop() && resolve());
    });
  }

  get photos() {
    return this.state.order.map((id) => this.known.get(id));
  }

  get current() {
    return this.known.get(this.currentId);
  }

  /** The photos on the page, and those that they depend on, which the user may have removed. */
  get needed() {
    const ids = new Set(this.state.order);
    for (const id of ids) for (const other of this.dependenciesOf(this.known.get(id))) ids.add(other.id);
    return [...ids].map((id) => this.known.get(id));
  }

  /** A fusion's frames, or the photo that another is matched to. */
  dependenciesOf(photo) {
    return (photo.frames ?? [this.state.settings[photo.id]?.like]).filter(Boolean).map((id) => this.known.get(id));
  }

  has(photo) {
    return this.state.order.includes(photo.id);
  }

  changesOf(photo) {
    return this.state.settings[photo.id] ?? {};
  }

  settingsOf(photo) {
    return { ...defaultsOf(photo), ...this.changesOf(photo) };
  }

  isEdited(photo) {
    return Object.keys(this.changesOf(photo)).length > 0;
  }

  /** The settings as the server takes them. */
  editOf(photo) {
    const { model, like, ...adjustments } = this.settingsOf(photo);
    return { adjustments, model, like: like && (this.known.get(like).key ?? "closed") };
  }

  /** Make one step that can be undone. Steps with the same `gesture` merge into one, until `endGesture`. */
  #commit(label, changes, gesture = null) {
    const state = { ...this.state, ...changes };
    if (JSON.stringify(state) === JSON.stringify(this.state)) return;
    if (!gesture || gesture !== this.#gesture) this.past.push({ label, state: this.state, currentId: this.currentId });
    if (this.past.length > UNDO_STEPS) this.past.shift();
    this.#gesture = gesture;
    this.set(this, { state, future: [] });
  }

  endGesture() {
    this.#gesture = null;
  }

  #travel(from, to) {
    const step = from.pop();
    if (!step) return null;
    to.push({ ...step, state: this.state });
    this.endGesture();
    const { order } = step.state;
    const returned = order.find((id) => !this.state.order.includes(id));
    const currentId = [returned, step.currentId, this.currentId, order[0]].find((id) => order.includes(id)) ?? null;
    this.set(this, { state: step.state, currentId });
    return step.label;
  }

  /** Both return the label of the step, or null if there is none. They show the photo on which it was made. */
  undo() {
    return this.#travel(this.past, this.future);
  }

  redo() {
    return this.#travel(this.future, this.past);
  }

  #create(fields) {
    const photo = { id: ++this.lastId, ...fields };
    this.known.set(photo.id, photo);
    return photo;
  }

  /** Add photos with these fields at the end, and return them. */
  add(label, list) {
    const photos = list.map((fields) => this.#create(fields));
    this.#commit(label, { order: [...this.state.order, ...photos.map((photo) => photo.id)] });
    this.open(photos[0]);
    return photos;
  }

  /** Put a new photo in the place of another, with its settings. */
  replace(label, photo, fields) {
    const { id } = this.#create(fields);
    const order = this.state.order.map((each) => (each === photo.id ? id : each));
    this.#commit(label, { order, settings: { ...this.state.settings, [id]: this.changesOf(photo) } });
    this.set(this, { currentId: id });
  }

  remove(photo) {
    const place = this.state.order.indexOf(photo.id);
    const order = this.state.order.toSpliced(place, 1);
    this.#commit(`removing ${photo.name}`, { order });
    if (photo === this.current) this.set(this, { currentId: order[place] ?? order.at(-1) ?? null });
  }

  /** Give each of the photos these settings, and the defaults for all others. */
  assign(label, photos, changes, gesture) {
    const settings = { ...this.state.settings };
    for (const photo of photos) {
      const own = Object.entries(changes).filter(([name, value]) => applies(photo, name, value));
      if (own.length) settings[photo.id] = Object.fromEntries(own);
      else delete settings[photo.id];
    }
    this.#commit(label, { settings }, gesture);
  }

  /** Change some of a photo's settings. */
  adjust(label, photo, changes, gesture) {
    this.assign(label, [photo], { ...this.changesOf(photo), ...changes }, gesture);
  }

  open(photo) {
    this.endGesture();
    if (photo) this.set(this, { currentId: photo.id });
  }

  /** The photos that are ticked for fusing. */
  get frames() {
    return this.photos.filter((photo) => this.ticked.has(photo.id) && !photo.error);
  }

  tick(photos, ticked) {
    for (const photo of photos) this.ticked[ticked ? "add" : "delete"](photo.id);
    this.set(this, {});
  }
}

export const store = new Store();
