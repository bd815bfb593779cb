// The running and the finished video conversion.

import { saveFile } from "../downloads.js";
import { getJobQuery, startJob, stopJob } from "../jobs.js";
import { getQueryKey } from "../selectors.js";
import { state } from "../store.js";
import { Button, getUrl, html } from "./html.js";

export const isVideoCurrent = ({ video }) => video?.queryKey === getQueryKey(getJobQuery());

function describeProgress({ isStopping }, { state, frames, frames_done: done, frames_a_second: rate }) {
  if (isStopping) return "Stopping…";
  if (state === "waiting") return "Waiting for another window's conversion…";
  return done ? `${done} of ${frames} frames, ${Math.ceil((frames - done) / rate)} s left` : "Starting…";
}

export function JobProgress({ name }) {
  const { job, transient } = state.tabs[name];
  const progress = transient.progress ?? {};
  return html`<div class="progress">
    <p><b>${describeProgress(job, progress)}</b> <span class="caption">${job.caption}</span></p>
    <progress aria-label="Frames converted" value=${progress.frames_done / progress.frames || 0} />
    <${Button} onClick=${stopJob} isInactive=${job.isStopping}>Stop<//>
  </div>`;
}

export const VideoResult = ({ video: { name, blob, caption } }) => html`<div class="viewer finished">
  <div class="player">${blob.type.startsWith("image/")
    ? html`<img alt="The converted clip" src=${getUrl(blob)} />`
    : html`<video aria-label="The converted clip" controls loop playsinline src=${getUrl(blob)} />`}
  </div>
  <div class="toolbar">
    <span class="badge" data-exact="true">${name.split(".").at(-1).toUpperCase()}</span>
    <span class="caption" title=${caption}>${caption}</span>
  </div>
</div>`;

export function VideoActions({ name }) {
  const tab = state.tabs[name];
  const isCurrent = isVideoCurrent(tab);
  return html`
    <${Button} class=${isCurrent ? "" : "primary"} onClick=${startJob} isInactive=${Boolean(tab.job)}>Start<//>
    ${tab.video && html`<${Button} class=${isCurrent ? "primary" : ""} onClick=${() => saveFile(tab.video)}>Download<//>`}`;
}
