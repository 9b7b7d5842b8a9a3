// Shows one picture before and after, at any zoom. Only what is on screen is asked for, at the size at which it is shown.

import * as histogram from "./histogram.js";
import { ask } from "./server.js";

const MOST_ZOOM = 8;
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const $ = (id) => document.getElementById(id);

export class Viewer {
  /** `zoom` is screen pixels for each of the picture's, or null to fit; `centre` is in the picture's pixels. */
  item = null;
  zoom = null;
  centre = [0, 0];
  split = 0.5;
  layers = {};

  constructor(fail) {
    this.fail = fail;
    this.canvas = $("canvas");
    new ResizeObserver(() => this.resize()).observe($("stage"));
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
  }

  show(item) {
    if (item !== this.item) {
      const alike = item && item.width === this.item?.width && item.height === this.item?.height;
      if (!alike) this.zoom = null; // the frames of a bracket are compared at one spot
      [this.item, this.layers] = [item, {}];
      histogram.show(null);
    }
    $("stage").classList.toggle("blank", !item);
    this.update();
  }

  get fitting() {
    return Math.min(this.canvas.width / this.item.width, this.canvas.height / this.item.height, 2 * devicePixelRatio);
  }

  get scale() {
    return this.zoom ?? this.fitting;
  }

  /** Where the picture's corner lies on the canvas. It is centred where it fits, and leaves no gap where it does not. */
  get corner() {
    return ["width", "height"].map((side, axis) => {
      const [room, size] = [this.canvas[side] / this.scale, this.item[side]];
      this.centre[axis] = room >= size ? size / 2 : clamp(this.centre[axis], room / 2, size - room / 2);
      return Math.round((room / 2 - this.centre[axis]) * this.scale);
    });
  }

  resize() {
    this.canvas.width = Math.max(Math.round(this.canvas.clientWidth * devicePixelRatio), 1);
    this.canvas.height = Math.max(Math.round(this.canvas.clientHeight * devicePixelRatio), 1);
    this.update();
  }

  /** `anchor`, a place on the canvas, keeps what it shows. */
  zoomTo(zoom, anchor = [this.canvas.width / 2, this.canvas.height / 2]) {
    if (!this.item) return;
    const before = this.scale;
    this.zoom = zoom === null || (zoom <= this.fitting && zoom !== 1) ? null : Math.min(zoom, MOST_ZOOM);
    const away = [anchor[0] - this.canvas.width / 2, anchor[1] - this.canvas.height / 2];
    this.centre = this.centre.map((value, axis) => value + away[axis] * (1 / before - 1 / this.scale));
    this.update();
  }

  toggleZoom(anchor) {
    this.zoomTo(this.zoom === null ? 1 : null, anchor);
  }

  pan(right, down) {
    if (!this.item) return;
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
      const move = { ArrowLeft: -0.05, ArrowDown: -0.05, ArrowRight: 0.05, ArrowUp: 0.05, Home: -1, End: 1 }[event.key];
      if (!move) return;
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
      if (!was || !this.item) return;
      const other = [...pointers.values()].find((each) => each !== was);
      const reach = (point) => Math.hypot(point[0] - other[0], point[1] - other[1]) + 1;
      pointers.set(event.pointerId, now);
      if (other) this.zoomTo((this.scale * reach(now)) / reach(was), other);
      else this.pan(was[0] - now[0], was[1] - now[1]);
    };
    canvas.ondblclick = (event) => this.toggleZoom(place(event));
    canvas.onwheel = (event) => {
      event.preventDefault();
      if (this.item) this.zoomTo(this.scale * Math.exp(-event.deltaY / (event.deltaMode ? 12 : 400)), place(event));
    };
  }

  /** The requests that the screen needs, by layer, the most urgent first. */
  wanted() {
    const { item, scale, canvas } = this;
    const part = (zoom, left, top, right, bottom) => {
      const step = Math.max(Math.floor(1 / zoom + 0.35), 1);
      const [low, high] = [(value) => Math.floor(Math.max(value, 0) / step), (value, most) => Math.ceil(Math.min(value, most) / step)];
      return { step, left: low(left), top: low(top), right: high(right, item.width), bottom: high(bottom, item.height) };
    };
    const sides = (name, where) => [[`${name}After`, { ...where, ...item.adjustments }], [`${name}Before`, { ...where, before: true }]];
    const whole = sides("whole", part(Math.min(this.fitting, 1), 0, 0, item.width, item.height));
    if (scale <= this.fitting) return whole;
    const [x, y] = this.corner;
    return [...sides("near", part(scale, -x / scale, -y / scale, (canvas.width - x) / scale, (canvas.height - y) / scale)), ...whole];
  }

  /** One request is under way at a time, so a slider that moves fast skips the values in between. */
  async update() {
    this.draw();
    if (this.fetching) return;
    this.fetching = true;
    $("stage").ariaBusy = "true";
    const stale = ([name, query]) => this.layers[name]?.key !== JSON.stringify(query);
    for (let next; this.item && (next = this.wanted().find(stale)); ) {
      const [[name, query], { item, layers }] = [next, this];
      // Denoising is most of the wait at full size, so a new look shows without it first.
      const look = JSON.stringify([query.strength, query.exposure]);
      const hurried = query.step === 1 && query.denoise > 0 && layers[name]?.look !== look;
      const asked = hurried ? { ...query, denoise: 0 } : query;
      try {
        const bitmap = await createImageBitmap(await (await ask(`items/${item.id}/view`, { query: asked })).blob());
        layers[name]?.bitmap.close();
        layers[name] = { ...asked, key: JSON.stringify(asked), look, bitmap };
        if (item !== this.item) continue;
        this.draw();
        if (name === "wholeAfter") histogram.show(bitmap);
      } catch (error) {
        if (item !== this.item) continue;
        this.fail(error);
        break;
      }
    }
    this.fetching = false;
    $("stage").ariaBusy = "false";
  }

  draw() {
    const { canvas, item } = this;
    const context = canvas.getContext("2d");
    context.clearRect(0, 0, canvas.width, canvas.height);
    if (!item) return;
    const [[x, y], scale] = [this.corner, this.scale];
    const edge = this.held ? canvas.width : Math.round(this.split * canvas.width);
    for (const [side, left, width] of [["Before", 0, edge], ["After", edge, canvas.width]]) {
      context.save();
      context.beginPath();
      context.rect(left, 0, width, canvas.height);
      context.clip();
      for (const layer of ["whole", ...(scale > this.fitting ? ["near"] : [])].map((name) => this.layers[name + side]).filter(Boolean)) {
        const size = layer.step * scale;
        const picture = this.marking && side === "After" ? (layer.marked ??= histogram.marked(layer.bitmap)) : layer.bitmap;
        context.imageSmoothingEnabled = layer.step > 1 || scale < 3;
        context.drawImage(picture, x + layer.left * size, y + layer.top * size, picture.width * size, picture.height * size);
      }
      context.restore();
    }
    $("divider").style.left = `${100 * this.split}%`;
    $("divider").ariaValueNow = Math.round(100 * this.split);
    $("zoom").value = `${Math.round(100 * scale)} %`;
  }
}
