// The histogram of a picture, and its clipped pixels.

const COLOURS = ["#bb4848", "#48bb68", "#4878bb"]; // where all three overlap, they give grey
const WARNING = 0.01; // the share of clipped pixels that is worth a warning

const isBlown = (data, at) => Math.max(data[at], data[at + 1], data[at + 2]) >= 254;
const isCrushed = (data, at) => Math.max(data[at], data[at + 1], data[at + 2]) <= 1;

function pixelsOf(bitmap, most) {
  const scale = Math.min(most / Math.max(bitmap.width, bitmap.height), 1);
  const [width, height] = [bitmap.width, bitmap.height].map((side) => Math.ceil(side * scale));
  const context = new OffscreenCanvas(width, height).getContext("2d", { willReadFrequently: true });
  context.imageSmoothingEnabled = false;
  context.drawImage(bitmap, 0, 0, width, height);
  return [context, context.getImageData(0, 0, width, height)];
}

/** The picture with clipped highlights in red and clipped shadows in blue. */
export function marked(bitmap) {
  const [context, image] = pixelsOf(bitmap, Infinity);
  for (let at = 0; at < image.data.length; at += 4) {
    if (isBlown(image.data, at)) image.data.set([255, 40, 40], at);
    else if (isCrushed(image.data, at)) image.data.set([40, 90, 255], at);
  }
  context.putImageData(image, 0, 0);
  return context.canvas;
}

export function show(bitmap) {
  const [canvas, warning] = ["histogram", "clipping"].map((id) => document.getElementById(id));
  const context = canvas.getContext("2d");
  context.clearRect(0, 0, canvas.width, canvas.height);
  warning.classList.remove("warning");
  warning.textContent = "Show clipping";
  if (!bitmap) return;
  const { data } = pixelsOf(bitmap, 320)[1];
  const counts = COLOURS.map(() => new Uint32Array(64));
  const clipped = { highlights: 0, shadows: 0 };
  for (let at = 0; at < data.length; at += 4) {
    for (let channel = 0; channel < 3; channel++) counts[channel][data[at + channel] >> 2]++;
    clipped.highlights += (4 * isBlown(data, at)) / data.length;
    clipped.shadows += (4 * isCrushed(data, at)) / data.length;
  }
  const tallest = Math.max(1, ...counts.flatMap((bins) => [...bins.subarray(1, -1)]));
  context.globalCompositeOperation = "lighten";
  counts.forEach((bins, channel) => {
    context.beginPath();
    context.moveTo(0, canvas.height);
    bins.forEach((count, bin) => context.lineTo((bin * canvas.width) / 63, canvas.height * (1 - 0.92 * Math.sqrt(count / tallest))));
    context.lineTo(canvas.width, canvas.height);
    context.fillStyle = COLOURS[channel];
    context.fill();
  });
  const faults = Object.entries(clipped).filter(([, share]) => share >= WARNING);
  warning.classList.toggle("warning", faults.length > 0);
  if (faults.length) warning.textContent = `Clipped: ${faults.map(([part, share]) => `${Math.round(100 * share)} % ${part}`).join(", ")}`;
}
