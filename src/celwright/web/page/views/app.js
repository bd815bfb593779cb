// The page: the tab list, and the visible tab's messages, stage and sidebar.

import { cancelDownload, downloadModel, downloadResults } from "../downloads.js";
import { clearTab, needsFiles, openEntries, openSample, selectInput, toEntries } from "../inputs.js";
import { getFailure, getFormats, getInput, getOptions, isRendering } from "../selectors.js";
import { setOptions, state, updateTab, updateTransient } from "../store.js";
import { TABS } from "../tabs.js";
import { Controls } from "./controls.js";
import { Button, FilePicker, getUrl, html } from "./html.js";
import { isVideoCurrent, JobProgress, VideoActions, VideoResult } from "./video.js";
import { Viewer } from "./viewer.js";

const openFiles = (files) => openEntries(toEntries(files));

function TabList() {
  const names = Object.keys(TABS);
  function moveSelection({ key, target, altKey }) {
    const index = names.indexOf(target.dataset.name);
    const next = { ArrowLeft: index - 1, ArrowRight: (index + 1) % names.length, Home: 0, End: -1 }[key];
    if (next === undefined || altKey) return;
    location.hash = names.at(next);
    document.getElementById(`${names.at(next)}-tab`).focus();
  }
  return html`<div role="tablist" aria-label="Jobs" onKeyDown=${moveSelection}>${names.map((name) => html`
    <button type="button" role="tab" id="${name}-tab" data-name=${name} aria-selected=${name === state.tabName}
      tabindex=${name === state.tabName ? 0 : -1} onClick=${() => (location.hash = name)}>${TABS[name].label}</button>`)}
  </div>`;
}

// A mesh's textures have any extension, so its picker has no filter.
function InputPicker({ name, children, ...attributes }) {
  const { inputKind } = TABS[name];
  const accept = inputKind === "mesh" ? undefined : state.capabilities.suffixes[inputKind].join();
  return html`<${FilePicker} accept=${accept} multiple=${inputKind !== "clip"} onFiles=${openFiles} ...${attributes}>${children}<//>`;
}

function Welcome({ name }) {
  const { title, noun, hint, samples, inputKind } = TABS[name];
  return html`<div class="welcome"><div class="card">
    <h2>${title}</h2>
    <p>Drop a ${noun} anywhere, or paste it. ${hint}</p>
    <div class="buttons">
      <${InputPicker} name=${name} class="button primary">Choose a ${noun}<//>
      ${inputKind !== "clip" && html`<${FilePicker} webkitdirectory onFiles=${openFiles}>Choose a directory<//>`}
    </div>
    <h3>Or try a sample</h3>
    <div class="samples">${samples.map((sample) => html`
      <button type="button" onClick=${() => openSample(name, sample)}>
        <img alt="" draggable=${false} src="samples/${sample.thumbnail}" /><b>${sample.file.split(".")[0]}</b> <small>${sample.credit}</small>
      </button>`)}
    </div>
  </div></div>`;
}

// One line for all the files that a mesh lacks.
function mergeWarnings(warnings) {
  const missing = warnings.filter(needsFiles).map((text) => text.match(/^(.*?: needs )(.*); add that file$/s));
  if (missing.length < 2) return warnings;
  const fileNames = missing.map((match) => match[2].split(/[\\/]/).at(-1));
  return [`${missing[0][1]}${fileNames.join(", ")}; add those files`, ...warnings.filter((text) => !needsFiles(text))];
}

function Failure({ name, failure: { message, needsModel } }) {
  const { isDownloadingModel } = state.tabs[name].transient;
  return html`<div class=${needsModel ? "warning" : "error"}><p>${message}</p>${needsModel
    ? html`<${Button} isInactive=${isDownloadingModel} onClick=${() => downloadModel(name)}>${isDownloadingModel ? "Downloading…" : "Download model"}<//>`
    : html`<${Button} onClick=${() => updateTransient(name, { failure: null })}>Retry<//>`}
  </div>`;
}

// A file's error stays until it is closed. A failure or a warning belongs to a result, and stays as long as that.
function Messages({ name }) {
  const { messages, result, video } = state.tabs[name];
  const failure = getFailure(name);
  const warnings = [...new Set([getInput(name), result, video].flatMap((source) => source?.warnings ?? []))];
  const closeMessage = (text) =>
    updateTab(name, { messages: messages.filter((other) => other !== text), ...(needsFiles(text) && { incompleteFiles: [] }) });
  const addButton = html`<${InputPicker} name=${name}>Add files<//>`;
  return html`<div class="messages" role="alert">
    ${messages.toReversed().map((text) => html`<div class="error" key=${text}>
      <p>${text}</p>${needsFiles(text) && addButton}<button type="button" onClick=${() => closeMessage(text)}>Close</button>
    </div>`)}
    ${failure && html`<${Failure} name=${name} failure=${failure} />`}
    ${warnings.length > 0 && html`<div class="warning"><p>${mergeWarnings(warnings).join("\n")}</p>${warnings.some(needsFiles) && addButton}</div>`}
  </div>`;
}

function Filmstrip({ name }) {
  const { inputs, inputIndex } = state.tabs[name];
  return html`<div class="filmstrip" role="group" aria-label="Files">${inputs.map((input, index) => html`
    <button type="button" key=${input.key} title=${input.name} aria-pressed=${index === inputIndex}
      onClick=${() => index === inputIndex || selectInput(name, index)}>
      <img alt=${input.name} loading="lazy" draggable=${false} src=${getUrl(input.preview)} />
    </button>`)}
  </div>`;
}

function DownloadProgress({ name, download: { index, count } }) {
  return html`<div class="progress">
    <p><b>${count > 1 ? `Converting ${index + 1} of ${count} files` : "Preparing the file…"}</b></p>
    <progress aria-label="Files converted" value=${index / count} />
    <${Button} onClick=${() => cancelDownload(name)}>Stop<//>
  </div>`;
}

function DownloadActions({ name }) {
  const { inputs, transient: { download } } = state.tabs[name];
  const renderButton = (label, files, className) => html`
    <${Button} class=${className} isInactive=${Boolean(download)} onClick=${() => downloadResults(name, files)}>${label}<//>`;
  if (inputs.length === 1) return renderButton("Download", inputs, "primary");
  return [renderButton("This one", [getInput(name)], ""), renderButton(`ZIP of ${inputs.length}`, inputs, "primary")];
}

function Sidebar({ name }) {
  const [input, options] = [getInput(name), getOptions(name)];
  return html`<div class="sidebar">
    <div class="controls">
      <div class="file">
        <span class="name" title=${input.name}>${input.label ?? input.name}</span>
        <${InputPicker} name=${name}>Change<//>
        <button type="button" title="Remove this tab's files, options and results from the browser" onClick=${() => clearTab(name)}>Clear</button>
      </div>
      <${Controls} name=${name} />
    </div>
    <div class="actions">
      <select aria-label="Format" value=${options.format} onChange=${({ target }) => setOptions(name, { format: target.value })}>
        ${getFormats(name, options).map(([format, { label }]) => html`<option key=${format} value=${format}>${label}</option>`)}
      </select>
      <${input.frame ? VideoActions : DownloadActions} name=${name} />
    </div>
  </div>`;
}

function Panel({ name }) {
  const tab = state.tabs[name];
  const [{ opening, download }, hasInput] = [tab.transient, Boolean(getInput(name))];
  return html`<section role="tabpanel" aria-labelledby="${name}-tab" data-busy=${Boolean(opening) || isRendering(name)}>
    <div class="stage">
      <${Messages} name=${name} />
      ${opening && html`<p class="opening" role="status">Opening ${opening.label}…</p>`}
      ${hasInput ? html`<div class="viewers">
        ${!(tab.video && isVideoCurrent(tab)) && html`<${Viewer} name=${name} />`}
        ${tab.video && html`<${VideoResult} video=${tab.video} />`}
      </div>` : html`<${Welcome} name=${name} />`}
      ${tab.inputs.length > 1 && html`<${Filmstrip} name=${name} />`}
      ${tab.job && html`<${JobProgress} name=${name} />`}
      ${download && html`<${DownloadProgress} name=${name} download=${download} />`}
    </div>
    ${hasInput && html`<${Sidebar} name=${name} />`}
  </section>`;
}

export const App = () => html`
  <header>
    <h1><img src="icon.svg" alt="" width="28" height="28" /><span>celwright</span></h1>
    <${TabList} />
    <p>Your files stay on this computer</p>
  </header>
  <main data-dragging=${state.isDragging} data-saved=${state.isSaved}>
    ${state.isOffline && html`<p class="offline" role="status">celwright is not answering. Run “celwright serve” again, and your work will continue.</p>`}
    ${state.capabilities && html`<${Panel} key=${state.tabName} name=${state.tabName} />`}
  </main>`;
