// The one state store. Views render it, actions update it, and effects send the requests that it implies.

import { readRecord, writeRecord } from "./storage.js";

// The state of one tab. A file is { key, name, blob }; an input is a file that the server has accepted.
export const EMPTY_TAB = {
  inputs: [],
  inputIndex: 0,
  options: {}, // those that the user has set
  references: [], // the user's own styles
  incompleteFiles: [], // of a mesh that cannot be read until others are added
  result: null, // { inputKey, queryKey, name, blob, width, height, caption, warnings }
  thumbnails: {}, // { inputKey, blobs: { style: Blob } }
  job: null, // the running video conversion: { id, query, caption, isStopping }
  video: null, // the last finished one: { name, blob, caption, queryKey, warnings }
  messages: [],
  zoom: null, // CSS pixels per pixel of the result; null fits it to the window
  split: 0, // the percentage of the input that the comparison shows
  transient: {}, // not stored: { opening, failure, download, progress, isDownloadingModel }
};

export const state = {
  tabName: null, capabilities: null, styles: {}, isOffline: false, isDragging: false, isSaved: true, tabs: {},
};

const listeners = new Set();
const unsavedNames = new Set();
let hasReportedStorageError = false;

export function subscribe(listener) {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export function updateState(changes) {
  Object.assign(state, changes);
  for (const listener of [...listeners]) listener();
}

const mergeTab = (name, changes) => ({ tabs: { ...state.tabs, [name]: { ...state.tabs[name], ...changes } } });

export function updateTab(name, changes) {
  const isSaving = !state.isSaved;
  unsavedNames.add(name);
  updateState({ ...mergeTab(name, changes), isSaved: false });
  if (!isSaving) saveTabs();
}

export function updateTransient(name, changes) {
  updateState(mergeTab(name, { transient: { ...state.tabs[name].transient, ...changes } }));
}

export const setOptions = (name, changes) => updateTab(name, { options: { ...state.tabs[name].options, ...changes } });

export function addMessage(name, text) {
  updateTab(name, { messages: [...new Set([...state.tabs[name].messages, text])] });
}

export function waitUntil(predicate) {
  return new Promise((resolve) => {
    const check = () => predicate() && (unsubscribe(), resolve());
    const unsubscribe = subscribe(check);
    check();
  });
}

async function saveTabs() {
  for (const name of unsavedNames) { // a Set also yields the names that are added meanwhile
    unsavedNames.delete(name);
    await writeRecord(name, { ...state.tabs[name], transient: undefined }).catch(() => {
      if (hasReportedStorageError) return;
      hasReportedStorageError = true;
      addMessage(name, "The browser's storage is full or disabled, so a reload will lose this work.");
    });
  }
  updateState({ isSaved: true });
}

export async function restoreTabs(names) {
  for (const name of names) state.tabs[name] = { ...EMPTY_TAB, ...(await readRecord(name).catch(() => ({}))) };
}
