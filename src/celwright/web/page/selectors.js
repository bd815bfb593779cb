// Values that are derived from the store.

import { state } from "./store.js";
import { TABS } from "./tabs.js";

const isOffered = (entry, options) => !entry.when || entry.when(options);
const getDefaults = (controls) => Object.fromEntries(controls.map((control) => [control.name, control.default]));

export const getInput = (name) => state.tabs[name].inputs[state.tabs[name].inputIndex];
export const getControls = (name, options) => TABS[name].controls.filter((control) => isOffered(control, options));
export const getFormats = (name, options) => Object.entries(TABS[name].formats).filter(([, format]) => isOffered(format, options));

// The tab's options, with defaults. `styles` holds built-in names and reference files, and is never empty.
export function getOptions(name, chosen = state.tabs[name].options) {
  const options = { ...getDefaults(TABS[name].controls), ...chosen };
  const formats = getFormats(name, options).map(([format]) => format);
  if (!formats.includes(options.format)) options.format = formats[0];
  if (options.styles?.length === 0) options.styles = Object.keys(state.styles).slice(0, 1);
  return options;
}

export function getParameters(name, input, options) {
  const parts = getControls(name, options).map(({ name, toQuery }) => (toQuery ? toQuery(options, input) : { [name]: options[name] }));
  return Object.assign({ format: options.format }, ...parts);
}

// The request for the file that Download saves, as { route, ...parameters }.
export function getDownloadQuery(name, input = getInput(name), options = getOptions(name)) {
  return { ...getParameters(name, input, options), ...TABS[name].makeQuery(input, options) };
}

// The request for the exact result, which is the download unless browsers cannot show its format.
export function getResultQuery(name, input = getInput(name), options = getOptions(name)) {
  const preview = TABS[name].formats[options.format].preview;
  return { ...getDownloadQuery(name, input, options), ...(preview && { format: preview }) };
}

export const getDraftQuery = (name, input = getInput(name), options = getOptions(name)) => ({
  ...getResultQuery(name, input, options),
  ...TABS[name].getDraft(options),
});

// The drafts that fill the server's cache for the sliders. They are the same wherever the sliders are.
export function getPrefetchQueries(name) {
  const sliders = getControls(name, getOptions(name)).filter(({ type }) => type === "slider");
  const options = { ...getOptions(name), ...getDefaults(sliders) };
  return sliders.flatMap(({ name: option, prefetch = [] }) =>
    prefetch.map((value) => getDraftQuery(name, getInput(name), { ...options, [option]: value })));
}

// Equal for requests that have the same reply. A file contributes its key.
export const getQueryKey = (query) => JSON.stringify([state.capabilities.version, query]);

export const getResultKey = (name) => (getInput(name) ? getQueryKey(getResultQuery(name)) : null);
export const hasExactResult = (name) => state.tabs[name].result?.queryKey === getResultKey(name);

export function getFailure(name) {
  const { failure } = state.tabs[name].transient;
  return failure?.queryKey === getResultKey(name) && !hasExactResult(name) ? failure : null;
}

export const isRendering = (name) => Boolean(getInput(name)) && !hasExactResult(name) && !getFailure(name);

// One line with the style and each option that is not at its default.
export function describeOptions(name, options = getOptions(name)) {
  const describeControl = ({ name: option, label, type, choices, default: defaultValue }) => {
    const value = options[option];
    if (type === "styles") return value.map((style) => style.name ?? style).join(" + ");
    if (String(value) === String(defaultValue)) return null;
    if (type === "point") return value.inputKey === getInput(name)?.key && `${label}: chosen`;
    if (type === "toggle") return label;
    return `${label}: ${[value].flat().map((item) => choices?.[item] ?? item).join(", ")}`;
  };
  return getControls(name, options).map(describeControl).filter(Boolean).join(" · ");
}

export const describeError = (error, fileName) => (error.message.includes(fileName) ? error.message : `${fileName}: ${error.message}`);
