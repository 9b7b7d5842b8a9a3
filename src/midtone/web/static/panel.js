// The header, and the panel beside the photo apart from its sliders.

import * as actions from "./actions.js";
import { $, element, enable, onPress, setText } from "./dom.js";
import { store } from "./store.js";

function factsOf(photo) {
  if (!photo.info) return "";
  const { width, height, kind, change, corrected } = photo.info;
  const { like } = store.settingsOf(photo);
  const remark = [
    corrected && "already corrected by midtone",
    like && `matched to ${store.known.get(like).name}`,
    kind === "fusion" && `fused from ${photo.frames.length} frames`,
    kind === "photo" && !change && !store.isEdited(photo) && "needs no fixing",
  ].find(Boolean);
  return `${width} × ${height}${remark ? ` · ${remark}` : ""}`;
}

/** Replacing the options would close the menu, so that is done only when they change. */
function fill(select, options, value) {
  if (select.dataset.options !== JSON.stringify(options)) {
    select.dataset.options = JSON.stringify(options);
    select.replaceChildren(...options.map((fields) => element("option", fields)));
  }
  if (select.value !== String(value)) select.value = value;
}

function drawHeader() {
  const { frames, past, future } = store;
  document.body.classList.toggle("empty", !store.current);
  for (const [name, steps] of [["Undo", past], ["Redo", future]]) {
    enable($(name.toLowerCase()), steps.length > 0);
    $(name.toLowerCase()).title = `${name} ${steps.at(-1)?.label ?? ""}`;
  }
  $("fuse").classList.toggle("primary", frames.length > 1);
  setText($("fuse"), frames.length > 1 ? `Fuse ${frames.length}` : "Fuse");
  enable($("download-all"), store.photos.some(actions.canDownload));
}

function drawPanel(photo) {
  const { model, white_balance } = store.settingsOf(photo);
  setText($("name"), ($("name").title = photo.name));
  setText($("facts"), ($("facts").title = factsOf(photo)));
  $("model-row").hidden = Boolean(photo.frames);
  $("reference-row").hidden = !photo.frames;
  const models = store.server?.models ?? [{ name: model }];
  fill($("model"), models.map(({ name, summary }) => ({ value: name, text: name, title: summary })), model);
  if (photo.frames) {
    const frames = store.dependenciesOf(photo).map(({ name }, value) => ({ value, text: name }));
    fill($("reference"), frames, photo.reference ?? photo.info?.reference ?? "");
  }
  $("white-balance").ariaPressed = String(white_balance === "auto");
  enable($("reset"), store.isEdited(photo));
  enable($("apply-all"), actions.others().length > 0);
  enable($("match"), actions.matchable().length > 0);
  enable($("download"), actions.canDownload(photo));
}

function switchTheme() {
  const root = document.documentElement;
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = localStorage.theme = dark ? "light" : "dark";
}

function toggleWhiteBalance() {
  const white_balance = store.settingsOf(store.current).white_balance === "auto" ? "keep" : "auto";
  store.adjust("the white balance", store.current, { white_balance });
}

export function start() {
  const { undo, redo, fuse, reset, download } = actions;
  const buttons = {
    undo, redo, fuse, reset, download,
    "download-all": actions.downloadAll,
    "apply-all": actions.applyToAll,
    match: actions.matchOthers,
    "white-balance": toggleWhiteBalance,
    theme: switchTheme,
    help: () => $("keys").showModal(),
  };
  for (const [id, action] of Object.entries(buttons)) onPress($(id), action);
  $("model").onchange = () => store.adjust("the model", store.current, { model: $("model").value });
  $("reference").onchange = () => actions.chooseReference(Number($("reference").value));
  if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;
  store.subscribe(() => {
    drawHeader();
    if (store.current) drawPanel(store.current);
  });
}
