// Restores the store, and connects it to the views, the effects and the window's events.

import { readJson, sendRequest } from "./api.js";
import { addReference, openEntries, readDroppedEntries, toEntries } from "./inputs.js";
import { followJob } from "./jobs.js";
import { syncResults } from "./rendering.js";
import { addMessage, restoreTabs, state, subscribe, updateState } from "./store.js";
import { TABS } from "./tabs.js";
import { render } from "./vendor/preact.js";
import { App } from "./views/app.js";
import { html, releaseUnusedUrls } from "./views/html.js";

function renderPage() {
  render(html`<${App} />`, document.body);
  releaseUnusedUrls();
}

function readLocation() {
  const name = location.hash.slice(1);
  updateState({ tabName: Object.hasOwn(TABS, name) ? name : Object.keys(TABS)[0] });
  document.title = `${TABS[state.tabName].label} · celwright`;
}

async function handleDrop(event) {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  updateState({ isDragging: false });
  try {
    const entries = await readDroppedEntries(event.dataTransfer);
    if (event.target.closest?.(".add-reference") && entries.length === 1) addReference(state.tabName, entries[0]);
    else openEntries(entries);
  } catch {
    addMessage(state.tabName, "The dropped directory cannot be read");
  }
}

await restoreTabs(Object.keys(TABS));
readLocation();
subscribe(renderPage);
renderPage();

const [capabilities, styles] = await Promise.all(["capabilities", "styles"].map(async (path) => readJson(await sendRequest(path))));
// Effects run after the update that triggers them, since they update the store themselves.
subscribe(() => queueMicrotask(() => (syncResults(), followJob())));
addEventListener("hashchange", readLocation);
addEventListener("drop", handleDrop);
addEventListener("paste", ({ clipboardData: { files } }) => files.length && openEntries(toEntries(files)));
addEventListener("dragleave", ({ relatedTarget }) => relatedTarget || updateState({ isDragging: false }));
addEventListener("dragover", (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  if (!state.isDragging) updateState({ isDragging: true });
});
Object.assign(state, { capabilities, styles });
readLocation();
