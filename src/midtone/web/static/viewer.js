// Shows one picture before and after, at any zoom. Only what is on screen is asked for, at the size at which it is shown.

import { $, clamp, setText } from "./dom.js";
import * as histogram from "./histogram.js";
import { Layers } from "./layers.js";
import { store } from "./store.js";

const MAX_ZOOM = 8;

export class Viewer {
  photo = null;
  layers = null;
  /** Screen pixels for each of the picture's, or null to fit. */
  zoom = null;
  /** In the picture's pixels. */
  centre = [0, 0];
  /** Where the divider is, as a share of the width. */
  split = 0.5;

  constructor() {
    this.canvas = $("canvas");
    new ResizeObserver(() => this.resize()).observe(this.canvas);
    this.listenToPointer();
    this.listenToDivider();
    $("fit").onclick = () => this.zoomTo(null);
    $("actual").onclick = () => this.zoomTo(1);
    $("clipping").onclick = () => {
      $("clipping").ariaPressed = String((this.marking = !this.marking));
      this.draw();
    };
    $("compare").onpointerdown = () => this.compare(true);
    $("compare").onpointerup = $("compare").onpointerleave = window.onblur = () => this.compare(false);
    store.subscribe(() => this.show(store.current?.info && !store.current.error ? store.current : null));
  }

  show(photo) {
    if (photo !== this.photo) {
      // The frames of a bracket have one size, and are compared at one spot.
      if (photo && (photo.info.width !== this.size?.[0] || photo.info.height !== this.size?.[1])) this.zoom = null;
      if (photo) this.size = [photo.info.width, photo.info.height];
      const layers = photo && new Layers(photo, () => (this.layers === layers ? this.wanted() : []), () => this.draw());
      Object.assign(this, { photo, layers });
    }
    this.update();
  }

  get fitting() {
    return Math.min(this.canvas.width / this.size[0], this.canvas.height / this.size[1], 2 * devicePixelRatio);
  }

  get scale() {
    return this.zoom ?? this.fitting;
  }

  /** Where the picture's corner lies on the canvas. It is centred where it fits, and leaves no gap where it does not. */
  get corner() {
    return [this.canvas.width, this.canvas.height].map((side, axis) => {
      const [room, size] = [side / this.scale, this.size[axis]];
      this.centre[axis] = room >= size ? size / 2 : clamp(this.centre[axis], room / 2, size - room / 2);
      return Math.round((room / 2 - this.centre[axis]) * this.scale);
    });
  }

  resize() {
    this.canvas.width = Math.round(this.canvas.clientWidth * devicePixelRatio);
    this.canvas.height = Math.round(this.canvas.clientHeight * devicePixelRatio);
    this.painted = null;
    this.update();
  }

  /** `anchor`, a place on the canvas, keeps what it shows. A small picture can go below its fit, down to 100 %. */
  zoomTo(zoom, anchor = [this.canvas.width / 2, this.canvas.height / 2]) {
    if (!this.photo) return;
    const before = this.scale;
    const allowed = clamp(zoom ?? this.fitting, Math.min(this.fitting, 1), MAX_ZOOM);
    this.zoom = allowed === this.fitting ? null : allowed;
    const away = [anchor[0] - this.canvas.width / 2, anchor[1] - this.canvas.height / 2];
    this.centre = this.centre.map((value, axis) => value + away[axis] * (1 / before - 1 / this.scale));
    this.update();
  }

  zoomBy(factor, anchor) {
    if (this.photo) this.zoomTo(this.scale * factor, anchor);
  }

  toggleZoom(anchor) {
    this.zoomTo(this.zoom === null ? 1 : null, anchor);
  }

  pan(right, down) {
    if (!this.photo) return;
    this.centre = [this.centre[0] + right / this.scale, this.centre[1] + down / this.scale];
    this.update();
  }

  compare(held) {
    $("stage").classList.toggle("before", (this.held = held));
    this.draw();
  }

  moveDivider(share) {
    this.split = clamp(share, 0, 1);
    this.draw();
  }

  listenToDivider() {
    const divider = $("divider");
    divider.onpointerdown = (event) => divider.setPointerCapture(event.pointerId);
    divider.onpointermove = (event) => {
      const { left, width } = this.canvas.getBoundingClientRect();
      if (divider.hasPointerCapture(event.pointerId)) this.moveDivider((event.clientX - left) / width);
    };
    divider.onkeydown = (event) => {
      const move = { ArrowDown: -0.05, ArrowUp: 0.05, Home: -1, End: 1 }[event.key];
      if (!move || event.shiftKey) return;
      event.preventDefault();
      this.moveDivider(this.split + move);
    };
  }

  listenToPointer() {
    const [canvas, pointers] = [this.canvas, new Map()];
    const place = (event) => [event.offsetX * devicePixelRatio, event.offsetY * devicePixelRatio];
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      pointers.set(event.pointerId, place(event));
    };
    canvas.onlostpointercapture = (event) => pointers.delete(event.pointerId);
    canvas.onpointermove = (event) => {
      const [was, now] = [pointers.get(event.pointerId), place(event)];
      if (!was || !this.photo) return;
      const other = [...pointers.values()].find((each) => each !== was);
      const reach = (point) => Math.hypot(point[0] - other[0], point[1] - other[1]) + 1;
      pointers.set(event.pointerId, now);
      if (other) this.zoomBy(reach(now) / reach(was), other);
      else this.pan(was[0] - now[0], was[1] - now[1]);
    };
    canvas.ondblclick = (event) => this.toggleZoom(place(event));
    canvas.onwheel = (event) => {
      event.preventDefault();
      this.zoomBy(Math.exp(-event.deltaY / (event.deltaMode ? 12 : 400)), place(event));
    };
  }

  /** The layers that the screen needs, the most urgent first: the whole picture, and when zoomed in the part in view. */
  wanted() {
    const { photo, scale, canvas, size } = this;
    if (!canvas.width || !canvas.height) return [];
    const sides = (name, zoom, corners) => {
      const step = clamp(Math.floor(1 / zoom + 0.35), 1, Math.max(...size));
      const box = corners.map((value, index) => Math[index < 2 ? "floor" : "ceil"](clamp(value, 0, size[index % 2]) / step));
      const part = { step, box, time: photo.time };
      return [[`${name}After`, { ...part, edit: store.editOf(photo) }], [`${name}Before`, part]];
    };
    const whole = sides("whole", Math.min(this.fitting, 1), [0, 0, ...size]);
    if (scale <= this.fitting) return whole;
    const [x, y] = this.corner;
    return [...sides("near", scale, [-x, -y, canvas.width - x, canvas.height - y].map((value) => value / scale)), ...whole];
  }

  update() {
    this.layers?.update();
    this.draw();
  }

  /** Tell the histogram and the sliders about a new picture. */
  publish(layer) {
    if (layer === this.published) return;
    this.published = layer;
    histogram.show(layer?.bitmap);
    if (layer) store.set(this.photo, { automatic: layer.automatic });
  }

  draw() {
    const { layers } = this;
    const error = store.outage ? null : layers?.error;
    $("stage").classList.toggle("blank", !layers);
    $("stage").classList.toggle("fetching", Boolean(layers?.fetching));
    $("stage").ariaBusy = String(Boolean(layers?.stale));
    $("behind").classList.toggle("bad", Boolean(error));
    setText($("behind"), error ? `Not up to date: ${error.message}` : store.outage ? "Not up to date" : "Updating…");
    this.publish(layers?.loaded.wholeAfter);
    this.paint();
  }

  paint() {
    const { canvas, layers } = this;
    const context = canvas.getContext("2d");
    if (!layers || !canvas.width) {
      this.painted = null;
      return context.clearRect(0, 0, canvas.width, canvas.height);
    }
    const [[x, y], scale] = [this.corner, this.scale];
    const edge = this.held ? canvas.width : Math.round(this.split * canvas.width);
    const inputs = [x, y, scale, edge, this.marking, layers, ...Object.values(layers.loaded)];
    if (inputs.every((each, index) => each === this.painted?.[index])) return;
    this.painted = inputs;
    context.clearRect(0, 0, canvas.width, canvas.height);
    for (const [side, left, width] of [["Before", 0, edge], ["After", edge, canvas.width]]) {
      context.save();
      context.beginPath();
      context.rect(left, 0, width, canvas.height);
      context.clip();
      for (const name of scale > this.fitting ? ["whole", "near"] : ["whole"]) {
        const layer = layers.loaded[name + side];
        if (!layer) continue;
        const { step, box } = layer.viewport;
        const size = step * scale;
        const picture = this.marking && side === "After" ? (layer.marked ??= histogram.marked(layer.bitmap)) : layer.bitmap;
        context.imageSmoothingEnabled = step > 1 || scale < 3;
        context.drawImage(picture, x + box[0] * size, y + box[1] * size, picture.width * size, picture.height * size);
      }
      context.restore();
    }
    $("divider").style.left = `${100 * this.split}%`;
    $("divider").ariaValueNow = Math.round(100 * this.split);
    $("zoom").value = `${Math.round(100 * scale)} %`;
  }
}
