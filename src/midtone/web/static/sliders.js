// The sliders. Each shows the automatic value plus the user's, and stores only the user's.

import { $, clamp, enable, fromTemplate, onPress } from "./dom.js";
import { defaultsOf, store } from "./store.js";

const signed = (value, digits) => (Math.abs(value) < 1e-6 ? "" : value > 0 ? "+" : "−") + Math.abs(value).toFixed(digits);
const percent = (value) => `${Math.round(100 * value)} %`;
const rounded = (value, step) => Number((Math.round(value / step) * step).toFixed(2));

/** A slider has either a fixed `range`, or a `reach`: how far the user's value may go to either side. */
const control = (label, group, title) => ({ label, group, title, reach: 1, step: 0.01, format: (value) => signed(100 * value, 0) });
const SLIDERS = {
  strength: { label: "Strength", group: "light", title: "How much of the automatic correction", range: [0, 1.5], step: 0.05, format: percent },
  exposure: { ...control("Exposure", "light", "In stops"), reach: 5, step: 0.05, format: (value) => signed(value, 2) },
  highlights: control("Highlights", "light", "Darken or brighten what is well lit"),
  shadows: control("Shadows", "light", "Darken or open the shade"),
  contrast: control("Contrast", "light", "Less or more contrast"),
  warmth: control("Warmth", "colour", "Bluer or warmer"),
  tint: control("Tint", "colour", "Greener or more magenta"),
  saturation: control("Saturation", "colour", "Less or more colour"),
  denoise: {
    label: "Denoise", group: "detail", range: [0, 2], step: 0.05, format: percent,
    title: "Up to 100 % removes the noise that brightening exposed, and more also removes the photo's own. Judge it at 100 % zoom",
  },
};

/** The ends of a track. It is centred on 0 if that leaves half the reach on both sides of the automatic value. */
function rangeOf({ range, reach }, automatic) {
  return range ?? [clamp(-reach, automatic - reach, automatic - reach / 2), clamp(reach, automatic + reach / 2, automatic + reach)];
}

function create(name, slider) {
  const row = fromTemplate("slider");
  const [label, input, output, reset] = ["label", "input", "output", "button"].map((tag) => row.querySelector(tag));
  const automatic = () => rounded(store.current.automatic?.[name] ?? 0, slider.step);
  const set = (value, gesture) => store.adjust(slider.label.toLowerCase(), store.current, { [name]: value }, gesture);
  const restore = () => set(defaultsOf(store.current)[name]);
  row.classList.add(name);
  Object.assign(label, { textContent: slider.label, htmlFor: name, title: slider.title, ondblclick: restore });
  Object.assign(input, { id: name, step: slider.step, ondblclick: restore, onchange: () => store.endGesture() });
  input.oninput = () => set(rounded(input.valueAsNumber - automatic(), slider.step), name);
  reset.title = reset.ariaLabel = `Reset ${slider.label.toLowerCase()}`;
  onPress(reset, restore);
  $(slider.group).append(row);

  return function draw(photo) {
    const [own, usual] = [store.settingsOf(photo)[name], defaultsOf(photo)[name]];
    const [min, max] = rangeOf(slider, automatic()).map((end) => rounded(end, slider.step));
    const value = rounded(automatic() + own, slider.step);
    const place = (at) => clamp((at - min) / (max - min), 0, 1);
    Object.assign(input, { min, max, value, ariaValueText: slider.format(value) });
    output.value = slider.format(value);
    row.style.cssText = `--from: ${place(Math.min(value, 0))}; --to: ${place(Math.max(value, 0))}; --start: ${place(automatic() + usual)}`;
    row.classList.toggle("changed", own !== usual);
    enable(reset, own !== usual);
  };
}

export function start() {
  const drawers = Object.entries(SLIDERS).map(([name, slider]) => create(name, slider));
  store.subscribe(() => store.current && drawers.forEach((draw) => draw(store.current)));
}
