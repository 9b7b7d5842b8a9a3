// Files that are dropped, picked or pasted.

const CLUTTER = /^\.|\.(aae|db|dop|ini|json|lrv|on1|pp3|thm|xmp)$/i;
const byName = new Intl.Collator(undefined, { numeric: true });

async function* walk(entry) {
  if (entry.isFile) return yield await new Promise((resolve, reject) => entry.file(resolve, reject));
  const reader = entry.createReader();
  for (let batch; (batch = await new Promise((resolve, reject) => reader.readEntries(resolve, reject))).length; ) {
    for (const child of batch) if (!CLUTTER.test(child.name)) yield* walk(child);
  }
}

async function dropped(transfer) {
  // The entries must be taken before the event ends.
  const parts = [...transfer.items].filter((item) => item.kind === "file").map((item) => [item.webkitGetAsEntry(), item.getAsFile()]);
  const files = [];
  for (const [entry, file] of parts) {
    if (entry?.isDirectory) for await (const inner of walk(entry)) files.push(inner);
    else files.push(file);
  }
  return files;
}

export function listen(take, fail) {
  const give = (files) => {
    const wanted = [...files].filter((file) => files.length === 1 || !CLUTTER.test(file.name));
    take(wanted.sort((a, b) => byName.compare(a.webkitRelativePath || a.name, b.webkitRelativePath || b.name)));
  };
  for (const [button, name] of [["add-files", "files"], ["choose", "files"], ["add-folder", "folder"]]) {
    const input = document.getElementById(name);
    document.getElementById(button).onclick = () => input.click();
    input.onchange = () => {
      give(input.files);
      input.value = "";
    };
  }
  document.ondragover = (event) => {
    event.preventDefault();
    document.body.classList.toggle("dropping", event.dataTransfer.types.includes("Files"));
  };
  document.ondragleave = (event) => event.relatedTarget || document.body.classList.remove("dropping");
  document.ondrop = (event) => {
    event.preventDefault();
    document.body.classList.remove("dropping");
    dropped(event.dataTransfer).then(give, fail);
  };
  document.onpaste = (event) => give(event.clipboardData.files);
}
