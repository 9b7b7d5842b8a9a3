// The keys do the same wherever the focus is. Only Enter, Up, Down, Home and End belong to the focused control.

import * as actions from "./actions.js";
import { $ } from "./dom.js";
import { store } from "./store.js";

const PAN_PIXELS = 120;
const ZOOM_FACTOR = 1.5;
const ARROWS = { arrowleft: [-1, 0], arrowright: [1, 0], arrowup: [0, -1], arrowdown: [0, 1] };
const COMPARE_KEYS = [" ", "b"];

const isInDialog = (event) => event.target.closest?.("dialog, video");

function actionFor(event, viewer) {
  const key = event.key.toLowerCase();
  const once = (action) => () => event.repeat || action();
  if (event.altKey) return null;
  if (event.ctrlKey || event.metaKey) return { z: event.shiftKey ? actions.redo : actions.undo, y: actions.redo }[key];
  if (key === "?") return () => $("keys").showModal();
  if (!store.current) return null;
  if (key in ARROWS) {
    const [right, down] = ARROWS[key];
    return event.shiftKey ? () => viewer.pan(PAN_PIXELS * right, PAN_PIXELS * down) : right && (() => actions.step(right));
  }
  if (COMPARE_KEYS.includes(key)) return () => viewer.compare(true);
  if (key === "enter" && event.target.type === "checkbox") return () => event.target.click();
  return {
    z: once(() => viewer.toggleZoom()),
    "+": () => viewer.zoomBy(ZOOM_FACTOR),
    "=": () => viewer.zoomBy(ZOOM_FACTOR),
    "-": () => viewer.zoomBy(1 / ZOOM_FACTOR),
    s: once(() => actions.toggleTick(store.current)),
    f: once(actions.fuse),
    d: once(actions.download),
    delete: once(() => actions.remove(store.current)),
  }[key];
}

/** When the focused control is removed or hidden, the focus goes to the current photo instead of nowhere. */
function keepFocus() {
  let focused = null;
  document.addEventListener("focusin", (event) => (focused = event.target));
  const check = () => {
    if (!focused || focused.checkVisibility() || focused.closest("dialog")) return;
    (store.current ? $("strip").querySelector("[aria-current=true]") : $("choose")).focus({ preventScroll: true });
  };
  store.subscribe(check);
  new MutationObserver(check).observe($("toast"), { attributes: true });
}

/** Start this after the views, since it looks at what they have drawn. */
export function start(viewer) {
  document.onkeydown = (event) => {
    const action = !event.defaultPrevented && !isInDialog(event) && actionFor(event, viewer);
    if (!action) return;
    event.preventDefault();
    action();
  };
  document.onkeyup = (event) => {
    if (!COMPARE_KEYS.includes(event.key.toLowerCase())) return;
    if (store.current && !isInDialog(event)) event.preventDefault(); // a button is pressed when Space comes up
    viewer.compare(false);
  };
  keepFocus();
}
