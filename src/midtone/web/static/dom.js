// Small helpers for the views. Names and messages are only ever set as text.

export const $ = (id) => document.getElementById(id);

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

export const element = (tag, properties) => Object.assign(document.createElement(tag), properties);

export const fromTemplate = (id) => $(id).content.firstElementChild.cloneNode(true);

/** Unlike `disabled`, this lets a control keep the focus. */
export function enable(control, enabled) {
  control.setAttribute("aria-disabled", !enabled);
}

/** Call `action` when the button is pressed, unless `enable` has turned it off. */
export function onPress(button, action) {
  button.onclick = (event) => button.getAttribute("aria-disabled") !== "true" && action(event);
}

/** Setting the same text again would make a screen reader repeat it. */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}
