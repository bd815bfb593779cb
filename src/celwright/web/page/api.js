// Requests to the HTTP API. They survive a lost connection, a busy server, and one that has forgotten their files.

import { state, updateState } from "./store.js";

const MAX_RETRY_DELAY = 1500; // milliseconds
const MAX_SERVER_ERRORS = 4;
const uploadIds = new Map(); // by the key of a file

export class HttpError extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
export const makeFile = (name, blob) => ({ key: crypto.randomUUID(), name, blob });
export const readJson = async ({ blob }) => JSON.parse(await blob.text());

export function checkUploadSize(name, byteCount) {
  const limit = state.capabilities.max_upload_bytes;
  if (byteCount > limit) throw new Error(`${name}: is over the limit of ${limit / 1e6} MB; the command has no such limit`);
}

// Removes the text of a decoder or parser, which the library appends in parentheses, and rewords advice for the CLI.
export function simplifyMessage(message) {
  return message
    .replace(/((?:truncated|damaged|invalid|cannot be \w+|unexpected|undecodable)[\w ,]*?) \(.*\)(; drawn without it)?$/s, "$1$2")
    .replace(/, which is not in its directory(; drawn without it)?/, "; add that file")
    .replace(/(has \d+ pages), but .*/, "$1; only the command converts a multi-page file");
}

function setOffline(isOffline) {
  if (state.isOffline !== isOffline) updateState({ isOffline });
}

async function readError(reply) {
  const { detail } = await readJson(reply).catch(() => ({ detail: `celwright answered with status ${reply.status}` }));
  const text = Array.isArray(detail) ? `${detail[0].loc[1]}: ${detail[0].msg.replace(/, unable to parse.*/, "")}` : simplifyMessage(detail);
  return new HttpError(text, reply.status);
}

// Returns null if the connection fails.
async function fetchReply(url, init) {
  try {
    const response = await fetch(url, init);
    const { status, headers } = response;
    const name = decodeURIComponent(headers.get("Content-Disposition")?.split("''")[1] ?? "");
    const warnings = JSON.parse(headers.get("Celwright-Warnings") ?? "[]").map(simplifyMessage);
    return { status, name, warnings, blob: await response.blob() };
  } catch {
    return null;
  }
}

async function sendWithRetries(url, { waitsIfBusy = true, ...init }) {
  for (let attempt = 0, serverErrorCount = 0; ; attempt++) {
    const reply = await fetchReply(url, init);
    setOffline(!reply && attempt > 0 && !init.signal?.aborted);
    init.signal?.throwIfAborted();
    if (reply?.status < 400) return reply;
    const isTransient = reply?.status === 429 ? waitsIfBusy : reply?.status >= 500 && ++serverErrorCount < MAX_SERVER_ERRORS;
    if (reply && !isTransient) throw await readError(reply);
    await sleep(Math.min(100 * 2 ** attempt, MAX_RETRY_DELAY));
  }
}

async function getUploadId({ key, name, blob }, signal) {
  if (!uploadIds.has(key)) {
    checkUploadSize(name, blob.size);
    const url = `api/uploads?${new URLSearchParams({ name: name.slice(-255) })}`;
    uploadIds.set(key, (await readJson(await sendWithRetries(url, { method: "POST", body: blob, signal }))).id);
  }
  return uploadIds.get(key);
}

// Returns { blob, name, warnings }. A value of `query` may be a file, which is uploaded as needed, or an array.
// `{id}` in `path` is replaced with the value of `query.id`.
export async function sendRequest(path, query = {}, init = {}) {
  const entries = Object.entries(query).flatMap(([name, values]) => [values].flat().map((value) => [name, value]));
  const files = entries.map(([, value]) => value).filter((value) => value.blob);
  for (let attempt = 0; ; attempt++) {
    const parameters = new URLSearchParams();
    for (const [name, value] of entries) parameters.append(name, value.blob ? await getUploadId(value, init.signal) : value);
    try {
      return await sendWithRetries(`api/${path.replace("{id}", parameters.get("id"))}?${parameters}`, init);
    } catch (error) {
      if (error.status !== 404 || !files.length || attempt === 2) throw error;
      for (const { key } of files) uploadIds.delete(key);
    }
  }
}
