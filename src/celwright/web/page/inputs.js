// Opening files. The server checks each one before it replaces anything, and the last choice wins.

import { checkUploadSize, makeFile, sendRequest } from "./api.js";
import { cancelDownload, makeZip } from "./downloads.js";
import { stopJob } from "./jobs.js";
import { fetchResult, measureImage } from "./rendering.js";
import { describeError, getDraftQuery, getInput, getOptions } from "./selectors.js";
import { addMessage, EMPTY_TAB, state, updateTab, updateTransient } from "./store.js";
import { TABS } from "./tabs.js";

const MAX_IMAGES = 200;
const MAX_REFERENCES = 3;
const MAX_LISTED_NAMES = 3;
const TABS_BY_KIND = { image: "cartoon", mesh: "mesh", clip: "video" };
const SIDECAR_PATTERN = /\.(mtl|bin|tga|dds)$/i;
const NEW_INPUT_VIEW = { inputIndex: 0, result: null, zoom: null, split: 0, incompleteFiles: [] };
const referenceControllers = {};

// An entry is { name, blob }, where the name may include directories.
export const toEntries = (files) => [...files].map((file) => ({ name: file.webkitRelativePath || file.name, blob: file }));
const hasKind = ({ name }, kind) => state.capabilities.suffixes[kind].some((suffix) => name.toLowerCase().endsWith(suffix));
const isHidden = ({ name }) => /\/\./.test(name);
const getBaseName = (name) => name.split("/").at(-1);
const listNames = (entries) =>
  entries.slice(0, MAX_LISTED_NAMES).map(({ name }) => getBaseName(name)).join(", ") + (entries.length > MAX_LISTED_NAMES ? ", …" : "");

export const needsFiles = (message) => /: needs .*; add that file$/s.test(message);

// A File is read from disk each time, which fails once the user has moved or edited it.
async function copyEntry({ name, blob }) {
  checkUploadSize(name, blob.size);
  const contents = await blob.arrayBuffer().catch(() => Promise.reject(new Error(`${name}: cannot be read`)));
  return { name, blob: new Blob([contents], { type: blob.type }) };
}

async function checkImage(entry, signal) {
  const file = makeFile(getBaseName(entry.name), (await copyEntry(entry)).blob);
  const { blob } = await sendRequest("uploads/{id}/preview", { id: file }, { signal });
  return { ...file, preview: blob, previewSize: await measureImage(blob) };
}

async function openImages(name, entries, signal) {
  const images = entries.length === 1 ? entries : entries.filter((entry) => hasKind(entry, "image"));
  const skipped = entries.filter((entry) => !images.includes(entry));
  if (images.length > MAX_IMAGES) throw new Error(`${images.length} images are over the limit of ${MAX_IMAGES}; the command has no such limit`);
  if (skipped.length) addMessage(name, `Skipped ${skipped.length} of ${entries.length} files, which are not images: ${listNames(skipped)}`);
  let inputs = [];
  for (const entry of images) {
    try {
      inputs = [...inputs, await checkImage(entry, signal)];
      signal.throwIfAborted();
      updateTab(name, { inputs, ...(inputs.length === 1 && NEW_INPUT_VIEW) });
    } catch (error) {
      signal.throwIfAborted();
      if (entries.length === 1 && error.message.includes(": is animated")) return openInTab("video", entries);
      addMessage(name, describeError(error, getBaseName(entry.name)));
    }
  }
}

async function openClip(name, entries, signal) {
  const entry = entries.find((entry) => !hasKind(entry, "image") && hasKind(entry, "clip")) ?? entries[0];
  const file = makeFile(getBaseName(entry.name), (await copyEntry(entry)).blob);
  const { blob, warnings } = await sendRequest("uploads/{id}/frame", { id: file }, { signal });
  const input = { ...file, warnings, frame: makeFile(file.name, blob), preview: blob, previewSize: await measureImage(blob) };
  signal.throwIfAborted();
  updateTab(name, { inputs: [input], ...NEW_INPUT_VIEW });
  if (entries.length > 1) addMessage(name, `Opened ${file.name} only: clips are converted one at a time`);
}

function getMeshFiles(name) {
  const { incompleteFiles } = state.tabs[name];
  return incompleteFiles.length ? incompleteFiles : (getInput(name)?.files ?? []);
}

// Files without a mesh are added to the current one. Several files are sent as a ZIP.
async function openMesh(name, entries, signal) {
  const isAddition = !entries.some((entry) => hasKind(entry, "mesh")) && entries.some((entry) => hasKind(entry, "image") || SIDECAR_PATTERN.test(entry.name));
  const kept = isAddition ? getMeshFiles(name).filter((file) => !entries.some((entry) => entry.name === file.name)) : [];
  const all = [...kept, ...entries];
  const meshName = getBaseName((all.find((entry) => hasKind(entry, "mesh")) ?? all[0]).name);
  checkUploadSize(`${meshName} with its files`, all.reduce((sum, { blob }) => sum + blob.size, 0));
  const files = [...kept, ...(await Promise.all(entries.map(copyEntry)))];
  const file = files.length === 1 ? makeFile(meshName, files[0].blob) : makeFile(meshName.replace(/(\.[^.]*)?$/, ".zip"), await makeZip(files));
  const input = { ...file, files, label: files.length === 1 ? meshName : `${meshName} + ${files.length - 1} more` };
  const getOtherMessages = () => state.tabs[name].messages.filter((message) => !needsFiles(message));
  try {
    // With default options, so that only the file can fail.
    const result = await fetchResult(name, input, getDraftQuery(name, input, getOptions(name, {})), signal);
    updateTab(name, { inputs: [input], ...NEW_INPUT_VIEW, result, messages: getOtherMessages() });
  } catch (error) {
    if (needsFiles(error.message)) updateTab(name, { incompleteFiles: files, messages: getOtherMessages() });
    throw error;
  }
}

const OPENERS = { image: openImages, clip: openClip, mesh: openMesh };

// `getEntries` is called inside the operation, so that a slow directory or sample loses to a later choice.
async function runOpening(name, label, getEntries) {
  state.tabs[name].transient.opening?.controller.abort();
  const controller = new AbortController();
  updateTransient(name, { opening: { label, controller } });
  try {
    const entries = await getEntries(controller.signal);
    await OPENERS[TABS[name].inputKind](name, entries, controller.signal);
  } catch (error) {
    if (!controller.signal.aborted) addMessage(name, error.message);
  }
  if (!controller.signal.aborted) updateTransient(name, { opening: null });
}

function openInTab(name, entries) {
  location.hash = name;
  return runOpening(name, entries.length === 1 ? getBaseName(entries[0].name) : `${entries.length} files`, () => entries);
}

// The tab that `entries` are meant for: the visible one, unless they are all of another kind.
function chooseTab(entries) {
  const { tabName } = state;
  const { inputKind } = TABS[tabName];
  const hasAny = (kind) => entries.some((entry) => hasKind(entry, kind));
  if (hasAny("mesh") && (inputKind === "mesh" || !hasAny(inputKind) || entries.some(({ name }) => SIDECAR_PATTERN.test(name)))) return "mesh";
  const { result, incompleteFiles } = state.tabs[tabName];
  const isTexture = inputKind === "mesh" && (incompleteFiles.length || result?.warnings.some(needsFiles));
  if (hasAny(inputKind) || (isTexture && hasAny("image"))) return tabName;
  return TABS_BY_KIND[["image", "clip"].find(hasAny)] ?? tabName;
}

export function openEntries(allEntries) {
  const entries = allEntries.filter((entry) => !isHidden(entry)).sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
  return entries.length ? openInTab(chooseTab(entries), entries) : addMessage(state.tabName, "That directory has no files");
}

export function openSample(name, { file }) {
  return runOpening(name, file, async (signal) => [{ name: file, blob: (await sendRequest(`../samples/${file}`, {}, { signal })).blob }]);
}

export async function addReference(name, entry) {
  referenceControllers[name]?.abort();
  const { signal } = (referenceControllers[name] = new AbortController());
  try {
    const reference = await checkImage(entry, signal);
    await sendRequest("cartoon", { photo: reference, reference, size: "thumbnail" }, { signal }); // fails if it has no style
    const { references, options } = state.tabs[name];
    const styles = [...(options.isBlending ? getOptions(name).styles : []), reference];
    const isKept = (file, index) => index >= references.length - (MAX_REFERENCES - 1) || styles.some(({ key }) => key === file.key);
    updateTab(name, { references: [...references.filter(isKept), reference], options: { ...options, styles } });
  } catch (error) {
    if (!signal.aborted) addMessage(name, describeError(error, entry.name));
  }
}

export const selectInput = (name, inputIndex) => updateTab(name, { ...NEW_INPUT_VIEW, inputIndex });

// Removes the tab's files, options and results from the page and from the browser's storage.
export function clearTab(name) {
  state.tabs[name].transient.opening?.controller.abort();
  referenceControllers[name]?.abort();
  cancelDownload(name);
  if (state.tabs[name].job) stopJob();
  updateTab(name, { ...EMPTY_TAB, job: state.tabs[name].job });
}

async function listEntries(item) {
  const call = (method, target) => new Promise((resolve, reject) => target[method](resolve, reject));
  if (item.isFile) return [{ name: item.fullPath.slice(1), blob: await call("file", item) }];
  const [reader, entries] = [item.createReader(), []];
  for (let children; (children = await call("readEntries", reader)).length; ) {
    for (const child of children) if (!child.name.startsWith(".")) entries.push(...(await listEntries(child)));
  }
  return entries;
}

// The files of a drop, with the contents of its directories. It must be called during the event.
export async function readDroppedEntries({ items, files }) {
  const roots = [...items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
  return roots.some((root) => root.isDirectory) ? (await Promise.all(roots.map(listEntries))).flat() : toEntries(files);
}
