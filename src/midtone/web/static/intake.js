// Files that are dropped, picked or pasted. A folder gives the files that the command would take from it.

import * as api from "./api.js";
import { $ } from "./dom.js";
import { store } from "./store.js";

const HEAD_BYTES = 64; // enough to tell a file's format
const byName = new Intl.Collator(undefined, { numeric: true });

/** Yields `{file, path}`, with the path inside the folder. */
async function* walk(folder, prefix = "") {
  const reader = folder.createReader();
  for (let batch; (batch = await new Promise((resolve, reject) => reader.readEntries(resolve, reject))).length; ) {
    for (const entry of batch) {
      if (entry.isDirectory) yield* walk(entry, `${prefix}${entry.name}/`);
      else yield { file: await new Promise((resolve, reject) => entry.file(resolve, reject)), path: prefix + entry.name };
    }
  }
}

async function dropped(transfer) {
  // The entries must be taken before the event ends.
  const parts = [...transfer.items].filter((item) => item.kind === "file").map((item) => [item.webkitGetAsEntry(), item.getAsFile()]);
  const found = [];
  for (const [entry, file] of parts) {
    if (!entry?.isDirectory) found.push({ file });
    else for await (const inner of walk(entry)) found.push({ ...inner, folder: entry.name });
  }
  return found;
}

function picked(files) {
  return [...files].map((file) => {
    const [folder, ...inside] = file.webkitRelativePath.split("/");
    return { file, folder, path: inside.join("/") };
  });
}

async function headOf(file) {
  const bytes = await file.slice(0, HEAD_BYTES).arrayBuffer().catch(() => []);
  return btoa(String.fromCharCode(...new Uint8Array(bytes)));
}

/** The files to open, in order. */
async function sifted(found) {
  if (found.length === 1 && !found[0].path) return [found[0].file];
  const describe = async ({ file, path }) => (path ? [path, await headOf(file)] : [file.name, null]);
  await store.until(() => !store.outage);
  const taken = await api.json("sources", await Promise.all(found.map(describe)));
  const wanted = found.filter((_, index) => taken[index]);
  const nameOf = ({ file, folder, path }) => (path ? `${folder}/${path}` : file.name);
  return wanted.sort((a, b) => byName.compare(nameOf(a), nameOf(b))).map(({ file }) => file);
}

/** Call `take` with the files that come in and the number that were passed over, or `fail` with an error. */
export function listen(take, fail) {
  const give = async (finding) => {
    try {
      const found = await finding;
      const files = await sifted(found);
      take(files, found.length - files.length);
    } catch (error) {
      fail(error);
    }
  };
  for (const [button, input] of [["add-files", $("files")], ["choose", $("files")], ["add-folder", $("folder")]]) {
    $(button).onclick = () => input.click();
    input.onchange = () => {
      give(picked(input.files));
      input.value = "";
    };
  }
  $("folder").oncancel = () => give([]); // which is also how a browser reports an empty folder
  document.ondragover = (event) => {
    event.preventDefault();
    document.body.classList.toggle("dropping", event.dataTransfer.types.includes("Files"));
  };
  document.ondragleave = (event) => event.relatedTarget || document.body.classList.remove("dropping");
  document.ondrop = (event) => {
    event.preventDefault();
    document.body.classList.remove("dropping");
    if (event.dataTransfer.types.includes("Files")) give(dropped(event.dataTransfer));
  };
  document.onpaste = ({ clipboardData }) => clipboardData.files.length && give(picked(clipboardData.files));
}
