// What the views share.

import htm from "../vendor/htm.js";
import { h } from "../vendor/preact.js";

export const html = htm.bind(h);
export const ARROW_DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

let [previousUrls, currentUrls] = [new Map(), new Map()];

// An object URL, which lasts as long as each render asks for it.
export function getUrl(blob) {
  if (!currentUrls.has(blob)) currentUrls.set(blob, previousUrls.get(blob) ?? URL.createObjectURL(blob));
  return currentUrls.get(blob);
}

export function releaseUnusedUrls() {
  for (const [blob, url] of previousUrls) if (!currentUrls.has(blob)) URL.revokeObjectURL(url);
  [previousUrls, currentUrls] = [currentUrls, new Map()];
}

// Ignores the second click of a double-click. While inactive it keeps the focus, which `disabled` would drop.
export function Button({ onClick, isInactive = false, children, ...attributes }) {
  const handleClick = ({ detail }) => isInactive || detail > 1 || onClick();
  return html`<button type="button" aria-disabled=${isInactive} onClick=${handleClick} ...${attributes}>${children}</button>`;
}

export function FilePicker({ onFiles, class: className = "button", children, ...attributes }) {
  function handleChange({ target }) {
    if (target.files.length) onFiles([...target.files]);
    target.value = ""; // so that the same file can be chosen again
  }
  return html`<label class=${className}><input type="file" onChange=${handleChange} ...${attributes} />${children}</label>`;
}
