// Saving a result, or a ZIP with the result of each input; and the download of the stickers' model.

import { sendRequest } from "./api.js";
import { sendQuery } from "./rendering.js";
import { describeError, getDownloadQuery, getOptions, getQueryKey, getResultKey, isRendering } from "./selectors.js";
import { addMessage, state, updateTransient, waitUntil } from "./store.js";
import { downloadZip } from "./vendor/client-zip.js";

const URL_LIFETIME = 60_000; // milliseconds

export function saveFile({ name, blob }) {
  const link = Object.assign(document.createElement("a"), { download: name, href: URL.createObjectURL(blob) });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), URL_LIFETIME);
}

// `files` are { name, blob }. Directories in a name are kept.
export const makeZip = (files) => downloadZip(files.map(({ name, blob }) => ({ name, input: blob }))).blob();

function makeUniqueName(name, files) {
  const isUsed = (candidate) => files.some((file) => file.name.toLowerCase() === candidate.toLowerCase());
  let candidate = name;
  for (let number = 2; isUsed(candidate); number++) candidate = name.replace(/(?=(\.[^.]+){2}$)/, `-${number}`);
  return candidate;
}

// Returns the displayed file itself, if `query` is its request.
async function fetchDownload(name, query, signal) {
  const queryKey = getQueryKey(query);
  await waitUntil(() => signal.aborted || state.tabName !== name || getResultKey(name) !== queryKey || !isRendering(name));
  signal.throwIfAborted();
  const { result } = state.tabs[name];
  if (result?.queryKey === queryKey) return result;
  const reply = await sendQuery(query, { signal });
  for (const warning of reply.warnings) if (!result?.warnings.includes(warning)) addMessage(name, warning);
  return reply;
}

export async function downloadResults(name, inputs) {
  if (state.tabs[name].transient.download) return;
  const [options, controller, files] = [getOptions(name), new AbortController(), []];
  for (const [index, input] of inputs.entries()) {
    updateTransient(name, { download: { index, count: inputs.length, controller } });
    try {
      const file = await fetchDownload(name, getDownloadQuery(name, input, options), controller.signal);
      files.push({ name: makeUniqueName(file.name, files), blob: file.blob });
    } catch (error) {
      if (controller.signal.aborted) return;
      addMessage(name, describeError(error, input.name));
    }
  }
  if (files.length) saveFile(inputs.length === 1 ? files[0] : { name: `celwright-${name}.zip`, blob: await makeZip(files) });
  updateTransient(name, { download: null });
}

export function cancelDownload(name) {
  state.tabs[name].transient.download?.controller.abort();
  updateTransient(name, { download: null });
}

// Only the user's click calls this.
export async function downloadModel(name) {
  updateTransient(name, { isDownloadingModel: true });
  await sendRequest("segmenter", {}, { method: "POST" }).catch((error) => addMessage(name, error.message));
  updateTransient(name, { isDownloadingModel: false, failure: null });
}
