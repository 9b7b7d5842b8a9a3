// The open items, and what the buttons and the keys do to them.

import * as intake from "./intake.js";
import { address, ask, askFor, save, upload } from "./server.js";
import * as strip from "./strip.js";
import { Viewer } from "./viewer.js";

const $ = (id) => document.getElementById(id);
const LABELS = {
  strength: (value) => `${Math.round(100 * value)} %`,
  exposure: (value) => `${value > 0 ? "+" : ""}${value.toFixed(1)} EV`,
  denoise: (value) => `${Math.round(100 * value)} %`,
};
const RENEW_MINUTES = 10;

let items = [];
let current = null;
let hush;
const limits = askFor("limits");
const viewer = new Viewer(fail);
const ready = () => items.filter((item) => item.id && !item.error);
const selected = () => ready().filter((item) => item.selected);

function say(text, bad = false) {
  Object.assign($("status"), { textContent: text, className: bad ? "bad" : "" });
  clearTimeout(hush);
  hush = setTimeout(() => ($("status").textContent = ""), bad ? 10000 : 3000);
}

function fail(error) {
  say(error.message, true);
}

function drawPanel() {
  const item = current?.id && !current.error ? current : null;
  $("name").textContent = current?.name ?? "";
  const about = { clip: ", one frame of the clip", fused: ", fused; before is the middle frame" }[item?.kind] ?? "";
  $("facts").textContent = item ? `${item.width} × ${item.height}${about}${item.change === 0 && item.kind === "photo" ? ", needs no fixing" : ""}` : "";
  $("notice").hidden = !!item;
  $("notice").textContent = item || !current ? "" : current.error ? `${current.name}: ${current.error}` : `${current.doing}…`;
  $("notes").replaceChildren(...(item?.notes ?? []).map((note) => Object.assign(document.createElement("li"), { textContent: note })));
  $("sliders").disabled = !item || item.kind === "fused";
  $("download").disabled = $("play").disabled = !item || !!item.doing;
  $("play").hidden = item?.kind !== "clip";
  $("play").textContent = $("player").hidden ? "Play the result" : "Back to the frame";
  for (const [name, label] of Object.entries(LABELS)) {
    const value = (item?.adjustments ?? strip.USUAL)[name];
    $(name).value = value;
    $(name).ariaValueText = $(name).previousElementSibling.value = label(value);
  }
  viewer.show(item);
}

function draw() {
  document.body.classList.toggle("empty", !items.length);
  $("fuse").disabled = selected().length < 2;
  $("fuse").textContent = selected().length < 2 ? "Fuse selected" : `Fuse ${selected().length} frames`;
  $("fuse").title = $("fuse").disabled ? "Tick two or more exposures of one scene" : "";
  $("download-all").disabled = !ready().length || items.some((item) => item.doing);
  strip.draw(items, current, { open, select, remove });
  drawPanel();
  sessionStorage.items = JSON.stringify(ready().map((item) => ({ ...item, doing: undefined })));
}

function closePlayer() {
  $("player").pause();
  $("player").hidden = true;
}

function open(item) {
  current = item ?? null;
  closePlayer();
  draw();
  strip.reveal(item);
}

function select(item) {
  if (item?.kind === "photo") item.selected = !item.selected;
  draw();
}

function forget(item) {
  if (item.id) ask(`items/${item.id}`, { method: "DELETE" }).catch(() => {}); // it expires by itself too
}

function remove(item) {
  const place = items.indexOf(item);
  if (place < 0) return;
  items.splice(place, 1);
  forget(item);
  open(item === current ? items[place] ?? items.at(-1) : current);
}

function report(item, progress) {
  item.progress = progress;
  strip.drawProgress(item);
}

/** Do `work` on two items at a time. */
async function inPairs(queue, work) {
  await Promise.all([0, 1].map(async () => {
    while (queue.length) await work(queue.shift());
  }));
}

async function arrive(item, doing, work) {
  if (!items.includes(item)) return;
  Object.assign(item, { doing, progress: undefined });
  draw();
  try {
    Object.assign(item, await work());
    if (!items.includes(item)) forget(item);
  } catch (error) {
    item.error = error.message;
  }
  item.doing = undefined;
  draw();
}

async function add(files) {
  const fresh = files.map((file) => [{ name: file.name, adjustments: { ...strip.USUAL }, doing: "Waiting", progress: 0 }, file]);
  if (!fresh.length) return;
  items.push(...fresh.map(([item]) => item));
  open(fresh[0][0]);
  await inPairs([...fresh], ([item, file]) => arrive(item, "Reading", async () => {
    const { bytes } = await limits;
    if (file.size > bytes) throw new Error(`it is larger than this server's limit of ${bytes / 1e6} MB`);
    return upload(file, (share) => report(item, share < 1 ? share : undefined));
  }));
  const failed = fresh.filter(([item]) => item.error).length;
  if (current?.error && fresh.some(([item]) => item === current)) open(fresh.find(([item]) => item.id && items.includes(item))?.[0] ?? current);
  say(`${fresh.length - failed} ready${failed ? `, ${failed} could not be opened` : ""}`, failed > 0);
}

async function fuse() {
  const frames = selected();
  if (frames.length < 2) return;
  const item = { name: `${frames.length} frames`, adjustments: { ...strip.USUAL }, doing: "Fusing" };
  for (const frame of frames) frame.selected = false;
  items.push(item);
  open(item);
  await arrive(item, "Fusing", () => askFor("fusions", { body: frames.map((frame) => frame.id) }));
  say(item.error ?? `${item.name} is ready`, !!item.error);
}

/** Have the server write the item's file. True if it did. */
async function finish(item) {
  if (!items.includes(item)) return false;
  Object.assign(item, { doing: "Saving", progress: 0 });
  draw();
  const watch = setInterval(() => askFor(`items/${item.id}/progress`).then((share) => report(item, share), () => {}), 300);
  try {
    Object.assign(item, await askFor(`items/${item.id}/result`, { method: "POST", query: item.adjustments }));
    return true;
  } catch (error) {
    if (items.includes(item)) say(`${item.name}: ${(item.error = error.message)}`, true);
    return false;
  } finally {
    clearInterval(watch);
    item.doing = undefined;
    draw();
  }
}

async function download() {
  const item = current;
  if (!$("download").disabled && (await finish(item))) save(`items/${item.id}/result`);
}

async function downloadAll() {
  const done = new Set();
  await inPairs(ready(), async (item) => (await finish(item)) && done.add(item));
  const body = items.filter((item) => done.has(item)).map((item) => item.id);
  if (body.length) await askFor("archives", { body }).then(({ id }) => save(`archives/${id}`), fail);
}

async function play() {
  const item = current;
  if (!$("player").hidden) return open(item);
  if (!(await finish(item)) || item !== current) return;
  Object.assign($("player"), { src: address(`items/${item.id}/result`, item.adjustments), hidden: false, autoplay: true });
  draw();
}

function adjust(targets, adjustments) {
  for (const item of targets) if (item.kind !== "fused") item.adjustments = { ...item.adjustments, ...adjustments };
  closePlayer();
  draw();
}

function onKey(event) {
  const { key, target } = event;
  if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey || $("keys").open || !current) return;
  const arrow = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[key];
  // A control keeps the keys that it needs.
  const pressable = target.matches("button:not(.open, #compare), [type=checkbox], video");
  if ((arrow && target.matches("[type=range], video")) || (key === " " && pressable)) return;
  const zoom = (factor) => () => viewer.item && viewer.zoomTo(viewer.scale * factor);
  const action = arrow
    ? event.shiftKey
      ? () => viewer.pan(...arrow.map((way) => 120 * way))
      : arrow[0] && (() => open(items[items.indexOf(current) + arrow[0]] ?? current))
    : {
        " ": () => viewer.compare(true), b: () => viewer.compare(true), z: () => viewer.toggleZoom(),
        "+": zoom(1.5), "=": zoom(1.5), "-": zoom(1 / 1.5), s: () => select(current), f: fuse, d: download,
        delete: () => remove(current), "?": () => $("keys").showModal(),
      }[key.toLowerCase()];
  if (!action) return;
  event.preventDefault();
  action();
}

/** Keep the server's copies from expiring while the page is open, and learn which have. */
async function renew(known) {
  const kept = await askFor("kept", { body: known.map((item) => item.id) });
  for (const item of known) if (!kept.includes(item.id)) item.error = "it has expired: add it again";
}

function switchTheme() {
  const dark = (document.documentElement.dataset.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches && "dark")) === "dark";
  document.documentElement.dataset.theme = localStorage.theme = dark ? "light" : "dark";
}

for (const name of Object.keys(LABELS)) {
  $(name).oninput = () => adjust([current], { [name]: $(name).valueAsNumber });
  $(name).ondblclick = () => adjust([current], { [name]: strip.USUAL[name] });
}
$("reset").onclick = () => adjust([current], strip.USUAL);
$("apply-all").onclick = () => {
  adjust(items, current.adjustments);
  say("Applied to all");
};
for (const [id, action] of Object.entries({ fuse, download, play, "download-all": downloadAll, theme: switchTheme })) $(id).onclick = action;
$("help").onclick = () => $("keys").showModal();
$("player").onerror = () => {
  open(current);
  say("This browser cannot play the clip's codec. Download it instead.", true);
};
// After a click the pointer's button gives up the focus, so that Space compares and does not press it again.
document.addEventListener("click", (event) => event.detail && event.target.matches("button, [type=checkbox]") && !$("keys").open && event.target.blur());
document.onkeydown = onKey;
document.onkeyup = (event) => [" ", "b"].includes(event.key.toLowerCase()) && viewer.compare(false);
if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;
intake.listen(add, fail);
setInterval(() => renew(ready()).then(draw, () => {}), 60000 * RENEW_MINUTES);

const earlier = JSON.parse(sessionStorage.items ?? "[]");
if (earlier.length) {
  await renew(earlier);
  items.unshift(...earlier.filter((item) => !item.error));
  open(current ?? items[0]);
}
