// Video conversion. The store holds the job's id and query before the server does, so a job can always be found,
// stopped or started again.

import { readJson, sendRequest, simplifyMessage, sleep } from "./api.js";
import { describeError, describeOptions, getInput, getOptions, getParameters, getQueryKey } from "./selectors.js";
import { addMessage, state, updateTab, updateTransient } from "./store.js";

const TAB_NAME = "video";
const POLL_INTERVAL = 400; // milliseconds
let isFollowing = false;

export function getJobQuery() {
  const { key, name, blob } = getInput(TAB_NAME);
  return { ...getParameters(TAB_NAME, getInput(TAB_NAME), getOptions(TAB_NAME)), clip: { key, name, blob } };
}

export function startJob() {
  if (state.tabs[TAB_NAME].job) return;
  const caption = [getInput(TAB_NAME).name, describeOptions(TAB_NAME)].join(" · ");
  updateTab(TAB_NAME, { job: { id: crypto.randomUUID(), query: getJobQuery(), caption } });
}

export function stopJob() {
  const { job } = state.tabs[TAB_NAME];
  if (job) updateTab(TAB_NAME, { job: { ...job, isStopping: true } });
}

// Returns the changes to the tab if the job has ended, and otherwise null.
async function pollJob({ id, query, caption, isStopping }) {
  try {
    if (isStopping) await sendRequest(`videos/${id}`, {}, { method: "DELETE" });
    const progress = await readJson(await sendRequest(`videos/${id}`));
    updateTransient(TAB_NAME, { progress });
    if (progress.state === "running") return null;
    if (isStopping || progress.error === "cancelled") return {};
    if (progress.error) throw new Error(simplifyMessage(progress.error));
    return { video: { ...(await sendRequest(`videos/${id}/result`)), caption, queryKey: getQueryKey(query) } };
  } catch (error) {
    if (error.status !== 404) throw error;
  }
  if (state.tabs[TAB_NAME].job.isStopping) return {};
  await sendRequest("videos", { ...query, id }, { method: "POST", waitsIfBusy: false }).catch((error) => {
    if (error.status !== 429) throw error;
    updateTransient(TAB_NAME, { progress: { state: "waiting" } });
  });
  return null;
}

export async function followJob() {
  if (isFollowing || !state.tabs[TAB_NAME].job) return;
  isFollowing = true;
  let changes;
  try {
    while (!(changes = await pollJob(state.tabs[TAB_NAME].job))) await sleep(POLL_INTERVAL);
  } catch (error) {
    addMessage(TAB_NAME, describeError(error, state.tabs[TAB_NAME].job.query.clip.name));
  }
  updateTransient(TAB_NAME, { progress: null });
  updateTab(TAB_NAME, { job: null, ...(!state.tabs[TAB_NAME].job.isStopping && changes) });
  isFollowing = false;
}
