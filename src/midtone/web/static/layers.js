// Fetches the pictures that the viewer draws. One request runs at a time, so a fast slider skips the values in between.

import * as api from "./api.js";

const RETRY_SECONDS = 2;

export class Layers {
  /** By name: `{viewport, bitmap, automatic}`. */
  loaded = {};
  /** The request that failed last, and its error. */
  failure = null;
  fetching = false;

  /** `wanted` gives `[name, viewport]` for all that the screen needs, the most urgent first. */
  constructor(photo, wanted, onChange) {
    Object.assign(this, { photo, wanted, onChange });
  }

  /** The first layer that is missing or out of date. */
  get stale() {
    return this.wanted().find(([name, viewport]) => JSON.stringify(this.loaded[name]?.viewport) !== JSON.stringify(viewport));
  }

  /** Why the screen cannot be brought up to date, if it cannot. */
  get error() {
    return this.failure?.request === JSON.stringify([this.photo.key, this.stale]) ? this.failure.error : null;
  }

  /** Denoising is most of the wait at full size, so new settings are shown without it first. */
  #draftOf(name, viewport) {
    const tones = (edit) => JSON.stringify({ ...edit, adjustments: { ...edit?.adjustments, denoise: 0 } });
    const isNew = viewport.edit && tones(viewport.edit) !== tones(this.loaded[name]?.viewport.edit);
    return isNew && viewport.step === 1 ? { ...viewport, draft: true } : viewport;
  }

  async #fetch(name, viewport) {
    const request = JSON.stringify([this.photo.key, [name, viewport]]);
    try {
      const asked = this.#draftOf(name, viewport);
      const { picture, automatic } = await api.view(this.photo.key, asked);
      const bitmap = await createImageBitmap(picture);
      this.loaded[name]?.bitmap.close();
      this.loaded[name] = { viewport: asked, bitmap, automatic };
    } catch (error) {
      const failure = (this.failure = { request, error });
      if (!error.isTransient) return;
      api.pause(RETRY_SECONDS).then(() => {
        if (this.failure === failure) this.failure = null;
        this.update();
      });
    }
  }

  async update() {
    if (this.fetching) return;
    while (this.photo.key && this.stale && !this.error) {
      this.fetching = true;
      this.onChange();
      await this.#fetch(...this.stale);
      this.fetching = false;
      this.onChange();
    }
  }
}
