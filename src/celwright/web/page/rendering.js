// The effect that keeps the visible tab's draft, exact result and style thumbnails up to date with the store.

import { sendRequest, sleep } from "./api.js";
import {
  describeError, describeOptions, getDraftQuery, getInput, getOptions, getPrefetchQueries, getQueryKey, getResultKey, getResultQuery,
  hasExactResult, isRendering,
} from "./selectors.js";
import { state, updateTab, updateTransient } from "./store.js";

const DEBOUNCE_DELAY = 250; // milliseconds from a draft to the request for the exact result
const runningTasks = new Map(); // at most one of each kind for each tab: { inputKey, controller }
let prefetchedKeys = []; // only the latest, since the server evicts older layers

export const sendQuery = ({ route, ...query }, init) =>
  sendRequest(route, Object.fromEntries(Object.entries(query).filter(([, value]) => value !== undefined)), init);

export function measureImage(blob) {
  const image = Object.assign(new Image(), { src: URL.createObjectURL(blob) });
  return new Promise((resolve, reject) => {
    image.onload = () => resolve({ width: image.naturalWidth, height: image.naturalHeight });
    image.onerror = () => reject(new Error("the result is too large for this browser to show; download it instead"));
  }).finally(() => URL.revokeObjectURL(image.src));
}

// Sends `query`, and returns the `result` of the store.
export async function fetchResult(name, input, query, signal) {
  const [queryKey, caption] = [getQueryKey(query), describeOptions(name)];
  const reply = await sendQuery(query, { signal });
  const size = await measureImage(reply.blob);
  signal.throwIfAborted();
  return { ...reply, ...size, inputKey: input.key, queryKey, caption };
}

function startTask(name, kind, run) {
  const [taskKey, input, controller] = [`${name}/${kind}`, getInput(name), new AbortController()];
  if (runningTasks.has(taskKey)) return;
  const queryKey = getResultKey(name);
  runningTasks.set(taskKey, { name, inputKey: input.key, controller });
  run(name, input, controller.signal)
    .catch((error) => {
      const isCurrent = !controller.signal.aborted && queryKey === getResultKey(name);
      if (isCurrent) updateTransient(name, { failure: { queryKey, message: describeError(error, input.name), needsModel: error.status === 409 } });
    })
    .finally(() => {
      runningTasks.delete(taskKey);
      syncResults();
    });
}

// During a drag each draft is already outdated when it arrives. It is shown, unless the exact result came first.
async function renderDraft(name, input, signal) {
  const draft = await fetchResult(name, input, getDraftQuery(name), signal);
  if (!isRendering(name)) return;
  // It takes the size of the previous result, so that a zoomed view does not jump.
  const previous = state.tabs[name].result;
  const scale = previous?.inputKey === input.key && draft.queryKey !== getResultKey(name) ? previous.width / draft.width : 1;
  updateTab(name, { result: { ...draft, width: draft.width * scale, height: draft.height * scale } });
}

// An outdated request is not aborted, since the server would go on with it while it works on the next.
async function renderExact(name, input, signal) {
  const query = getResultQuery(name);
  const isCurrent = () => getQueryKey(query) === getResultKey(name);
  await sleep(DEBOUNCE_DELAY);
  if (!isCurrent()) return;
  const result = await fetchResult(name, input, query, signal);
  if (isCurrent()) updateTab(name, { result });
}

const findMissingPrefetch = (name) => getPrefetchQueries(name).find((query) => !prefetchedKeys.includes(getQueryKey(query)));

async function prefetchDraft(name, input, signal) {
  const [query, currentKeys] = [findMissingPrefetch(name), getPrefetchQueries(name).map(getQueryKey)];
  await sendQuery(query, { signal }).catch(() => {}); // the first draft is then slower
  prefetchedKeys = [...prefetchedKeys.filter((key) => currentKeys.includes(key)), getQueryKey(query)];
}

function findMissingThumbnail(name) {
  const { inputKey, blobs } = state.tabs[name].thumbnails;
  return Object.keys(state.styles).find((style) => inputKey !== getInput(name).key || !(style in blobs));
}

async function renderThumbnail(name, input, signal) {
  const style = findMissingThumbnail(name);
  const query = { photo: input.frame ?? input, style, size: "thumbnail", format: "jpg" };
  const { blob = null } = await sendRequest("cartoon", query, { signal }).catch(() => ({})); // the tile keeps its name
  signal.throwIfAborted();
  const { inputKey, blobs } = state.tabs[name].thumbnails;
  updateTab(name, { thumbnails: { inputKey: input.key, blobs: { ...(inputKey === input.key && blobs), [style]: blob } } });
}

export function syncResults() {
  for (const { name, inputKey, controller } of runningTasks.values()) {
    if (getInput(name)?.key !== inputKey) controller.abort();
  }
  const name = state.tabName;
  if (!getInput(name)) return;
  if (isRendering(name)) {
    const draftKey = getQueryKey(getDraftQuery(name));
    if (state.tabs[name].result?.queryKey !== draftKey) startTask(name, "draft", renderDraft);
    else startTask(name, "exact", renderExact); // only now, so that it does not delay the draft
  } else if (hasExactResult(name) && findMissingPrefetch(name)) {
    startTask(name, "prefetch", prefetchDraft);
  } else if (getOptions(name).styles && findMissingThumbnail(name)) {
    startTask(name, "thumbnail", renderThumbnail);
  }
}
