// The result, with zoom, panning, the comparison with the input, and the tab's drag gesture.

import { getFailure, getInput, getOptions, hasExactResult } from "../selectors.js";
import { setOptions, state, updateTab } from "../store.js";
import { clamp, TABS } from "../tabs.js";
import { ARROW_DIRECTIONS, getUrl, html } from "./html.js";

const [MIN_ZOOM, MAX_ZOOM, ZOOM_STEP] = [0.02, 16, 1.5];
const KEY_STEP = 30; // the pixels of a drag that an arrow key stands for
const SPLIT_STEPS = { ArrowLeft: -5, ArrowDown: -5, ArrowRight: 5, ArrowUp: 5, Home: -100, End: 100 };
const BROWSER_IMAGE_TYPES = ["image/jpeg", "image/png", "image/webp"];

const pointers = new Map(); // those that are down, by id: { x, y }
let dragStart = null; // { x, y, options }; null once a second pointer makes the gesture a pinch

const getGesture = (name) => TABS[name].getGesture?.(getOptions(name));
const getFrameBox = () => document.querySelector(".viewport .frame").getBoundingClientRect();

// Keeps the point of the image that is under `anchor` there. By default that is the viewport's center.
function setZoom(name, zoom, anchor) {
  const viewport = document.querySelector(".viewport");
  const [box, before] = [viewport.getBoundingClientRect(), getFrameBox()];
  const { x, y } = anchor ?? { x: box.x + box.width / 2, y: box.y + box.height / 2 };
  updateTab(name, { zoom: zoom && clamp(zoom, MIN_ZOOM, MAX_ZOOM) });
  const after = getFrameBox();
  const scale = after.width / before.width;
  viewport.scrollBy(after.x + (x - before.x) * scale - x, after.y + (y - before.y) * scale - y);
}

function zoomBy(name, factor, anchor) {
  const { result } = state.tabs[name];
  if (result) setZoom(name, (getFrameBox().width / result.width) * factor, anchor);
}

function handlePointerDown(name, { button, pointerId, x, y, currentTarget }) {
  if (button !== 0) return;
  currentTarget.setPointerCapture(pointerId);
  pointers.set(pointerId, { x, y });
  const [gesture, options, box] = [getGesture(name), getOptions(name), getFrameBox()];
  const marker = gesture?.getMarker?.(options);
  const origin = marker ? { x: box.x + marker[0] * box.width, y: box.y + marker[1] * box.height } : { x, y };
  dragStart = pointers.size === 1 ? { ...origin, options } : null;
  if (marker && dragStart) setOptions(name, gesture.apply(options, x - origin.x, y - origin.y, box));
}

function handlePointerMove(name, { pointerId, x, y, currentTarget: viewport }) {
  const previous = pointers.get(pointerId);
  if (!previous) return;
  pointers.set(pointerId, { x, y });
  const other = [...pointers].find(([id]) => id !== pointerId)?.[1];
  const gesture = getGesture(name);
  if (other) {
    const measureDistance = (point) => Math.max(Math.hypot(point.x - other.x, point.y - other.y), 1);
    zoomBy(name, measureDistance({ x, y }) / measureDistance(previous), other);
  } else if (gesture && dragStart) {
    setOptions(name, gesture.apply(dragStart.options, x - dragStart.x, y - dragStart.y, getFrameBox()));
  } else {
    viewport.scrollBy(previous.x - x, previous.y - y);
  }
}

const handlePointerEnd = ({ pointerId }) => pointers.delete(pointerId);

// A touchpad reports a pinch as a wheel event with the Control key.
function handleWheel(name, event) {
  if (!event.ctrlKey && !event.metaKey) return;
  event.preventDefault();
  zoomBy(name, Math.exp(-clamp(event.deltaY, -30, 30) / 100), event);
}

function handleKeyDown(name, event) {
  const [gesture, offset] = [getGesture(name), ARROW_DIRECTIONS[event.key]?.map((step) => step * KEY_STEP)];
  if (!gesture || !offset || event.altKey) return;
  event.preventDefault();
  setOptions(name, gesture.apply(getOptions(name), ...offset, getFrameBox()));
}

function Comparison({ name, input, split }) {
  const setSplit = (value) => updateTab(name, { split: Math.round(clamp(value, 0, 100) * 10) / 10 });
  function startDrag(event) {
    event.stopPropagation();
    event.currentTarget.setPointerCapture(event.pointerId);
  }
  function moveHandle({ x, pointerId, currentTarget }) {
    if (currentTarget.hasPointerCapture(pointerId)) setSplit((100 * (x - getFrameBox().x)) / getFrameBox().width);
  }
  function stepHandle(event) {
    if (!SPLIT_STEPS[event.key]) return;
    event.preventDefault();
    event.stopPropagation();
    setSplit(split + SPLIT_STEPS[event.key]);
  }
  const blob = BROWSER_IMAGE_TYPES.includes(input.blob.type) && !input.frame ? input.blob : input.preview;
  return html`
    ${split > 0 && html`<img class="before" alt="The ${TABS[name].noun}" draggable=${false} src=${getUrl(blob)} style=${{ clipPath: `inset(0 ${100 - split}% 0 0)` }} />`}
    <div class="handle" role="slider" tabindex="0" aria-label="Compare with the ${TABS[name].noun}" aria-valuenow=${split}
      title="Drag to compare" style=${{ left: `${split}%` }} onPointerDown=${startDrag} onPointerMove=${moveHandle} onKeyDown=${stepHandle} />`;
}

function Toolbar({ name }) {
  const { result, zoom } = state.tabs[name];
  const { format } = getOptions(name);
  const { label, preview } = TABS[name].formats[format];
  const exactText = getInput(name).frame ? "One frame" : preview ? `${format.toUpperCase()} preview` : label;
  const status = getFailure(name) ? "No result" : !result ? "Drawing…" : hasExactResult(name) ? exactText : "Draft";
  return html`<div class="toolbar">
    <span class="badge" data-exact=${hasExactResult(name)}>${status}</span>
    <span class="caption" title=${result?.caption}>${result?.caption || getGesture(name)?.hint}</span>
    <div class="zoom" role="group" aria-label="Zoom">
      <button type="button" aria-label="Zoom out" onClick=${() => zoomBy(name, 1 / ZOOM_STEP)}>−</button>
      <button type="button" aria-label="Zoom in" onClick=${() => zoomBy(name, ZOOM_STEP)}>+</button>
      <button type="button" aria-pressed=${zoom === null} onClick=${() => setZoom(name, null)}>Fit</button>
      <button type="button" aria-pressed=${zoom === 1} onClick=${() => setZoom(name, 1)}>100%</button>
    </div>
  </div>`;
}

export function Viewer({ name }) {
  const [{ result, zoom, split }, input, gesture] = [state.tabs[name], getInput(name), getGesture(name)];
  const { width, height } = result ?? input.previewSize ?? { width: 1, height: 1 };
  const inputAspect = input.previewSize && input.previewSize.width / input.previewSize.height;
  const isAligned = result && !gesture && !getOptions(name).page && !getOptions(name).sticker && Math.abs(width / height / inputAspect - 1) < 0.01;
  const [blob, marker] = [result?.blob ?? input.preview, gesture?.getMarker?.(getOptions(name))];
  return html`<div class="viewer">
    <div class="viewport" tabindex="0" role=${gesture ? "application" : "group"} aria-label=${gesture?.label ?? "The result"}
      data-draggable=${Boolean(gesture || zoom)} onPointerDown=${(event) => handlePointerDown(name, event)}
      onPointerMove=${(event) => handlePointerMove(name, event)} onLostPointerCapture=${handlePointerEnd}
      onWheel=${(event) => handleWheel(name, event)} onKeyDown=${(event) => handleKeyDown(name, event)}>
      <div class="frame" data-dimmed=${!result || Boolean(getFailure(name))} style=${{ "--aspect": width / height, width: zoom ? `${zoom * width}px` : null }}>
        ${blob && html`<img class=${result ? "result" : ""} alt=${result ? "The result" : ""} draggable=${false} src=${getUrl(blob)} />`}
        ${marker && html`<i class="marker light" style=${{ left: `${100 * marker[0]}%`, top: `${100 * marker[1]}%` }} />`}
        ${isAligned && html`<${Comparison} name=${name} input=${input} split=${split} />`}
      </div>
    </div>
    <${Toolbar} name=${name} />
  </div>`;
}
