// What the page tells the user: brief toasts, a notice while the server is away, and a download's progress and summary.

import { $, counted, element, setText } from "./dom.js";
import * as downloads from "./downloads.js";
import { store } from "./store.js";
import { retry } from "./sync.js";

const [BRIEF_SECONDS, LONG_SECONDS] = [3, 10];
const NAMES_SHOWN = 5;

let timer;
let undoable = null; // the state in which the toast's Undo button undoes what the toast says
let summarised = null;

function hideToast() {
  $("toast").classList.remove("shown");
  $("status").textContent = "";
  $("toast-undo").hidden = true;
  undoable = null;
}

export function toast(text, { bad = false, undo = null } = {}) {
  $("status").textContent = text;
  $("toast").className = bad ? "shown bad" : "shown";
  Object.assign($("toast-undo"), { hidden: !undo, onclick: undo });
  undoable = undo && store.state;
  clearTimeout(timer);
  timer = setTimeout(hideToast, 1000 * (bad || undo ? LONG_SECONDS : BRIEF_SECONDS));
}

function drawOutage() {
  const { outage } = store;
  const advice = outage?.status ? `The server refuses this page: ${outage.message}.` : "midtone is not running. Start it again with “midtone serve”.";
  $("outage").hidden = !outage;
  setText($("outage"), outage ? `${advice} Keep this tab open, and your photos and settings will come back.` : "");
}

/** One line for each distinct note or error, with the files that it is about. */
function summaryLines(outcomes) {
  const entries = [...outcomes].flatMap(([photo, { error, notes }]) => (error ? [error] : notes).map((text) => ({ photo, text, error })));
  return [...Map.groupBy(entries, ({ text }) => text)].map(([text, group]) => {
    const names = group.slice(0, NAMES_SHOWN).map(({ photo }) => photo.name).join(", ");
    const more = group.length > NAMES_SHOWN ? ` and ${group.length - NAMES_SHOWN} more` : "";
    return element("li", { textContent: `${names}${more}: ${text}`, className: group[0].error ? "bad" : "" });
  });
}

function summarise(download) {
  const outcomes = [...download.outcomes].filter(([photo]) => store.has(photo));
  const failed = outcomes.filter(([, { error }]) => error).map(([photo]) => photo);
  const unchanged = outcomes.filter(([, { status }]) => status === "unchanged").length;
  const [saved, lines] = [outcomes.length - failed.length, summaryLines(outcomes)];
  const parts = [saved && `${counted(saved, "file")} saved${unchanged ? ` (${unchanged} unchanged)` : ""}`, failed.length && `${failed.length} failed`];
  setText($("job-title"), parts.filter(Boolean).join(", "));
  $("job-lines").replaceChildren(...lines);
  $("job-retry").hidden = !failed.length;
  $("job-retry").onclick = () => {
    failed.forEach(retry);
    downloads.start({ ids: failed.map((photo) => photo.id), purpose: download.purpose });
  };
  $("job").hidden = !failed.length && !{ archive: saved, file: lines.length }[download.purpose];
  if ($("job").hidden && saved && download.purpose === "file") toast(`Saved ${outcomes[0][0].name}`);
}

function drawDownload() {
  const { download } = store;
  $("job-progress").hidden = !download?.running;
  setText($("job-close"), download?.running ? "Cancel" : "Close");
  if (!download) {
    $("job").hidden = true;
  } else if (download.running) {
    const { done, total, share } = downloads.progressOf(download);
    setText($("job-title"), download.purpose === "play" ? "Preparing the clip" : total > 1 ? `Saving: ${done} of ${total} done` : "Saving");
    $("job-progress").value = share;
    $("job-lines").replaceChildren();
    $("job-retry").hidden = true;
    $("job").hidden = false;
  } else if (summarised !== download) {
    summarise((summarised = download));
  }
}

export function start() {
  $("job-close").onclick = downloads.dismiss;
  store.subscribe(() => {
    if (undoable && undoable !== store.state) hideToast();
    drawOutage();
    drawDownload();
  });
}
