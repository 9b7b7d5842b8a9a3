// The dialog that sets the format, quality, size and metadata of downloads.

import { $, element, setText } from "./dom.js";
import { store } from "./store.js";

function show() {
  const { format = "", quality = "", resize = "", strip = false } = store.fileOptions;
  for (const [id, clip] of [["photo-formats", false], ["clip-formats", true]]) {
    const formats = store.server?.formats.filter((each) => each.clip === clip) ?? [];
    $(id).replaceChildren(...formats.map(({ name, extension }) => element("option", { text: name, value: extension })));
  }
  for (const [id, value] of Object.entries({ format, quality, resize })) $(id).value = value;
  $("strip-metadata").checked = strip;
  $("options-dialog").showModal();
}

/** A field that is empty or out of range is left out. The form cannot be submitted with the second. */
function read() {
  const number = (id) => $(id).validity.valid && $(id).valueAsNumber;
  const chosen = { format: $("format").value, quality: number("quality"), resize: number("resize"), strip: $("strip-metadata").checked };
  store.set(store, { fileOptions: Object.fromEntries(Object.entries(chosen).filter(([, value]) => value)) });
}

function draw() {
  const { format, quality, resize, strip } = store.fileOptions;
  const parts = [format?.toUpperCase(), quality && `quality ${quality}`, resize && `${resize} px`, strip && "no metadata"];
  setText($("options-summary"), parts.filter(Boolean).join(", ") || "Same format and size");
}

export function start() {
  $("options").onclick = show;
  $("options-dialog").oninput = read;
  store.subscribe(draw);
}
