// JSON records that contain Blobs, in IndexedDB. A Blob is written once, and deleted with its last reference.

const STORE = "records";
const blobKeys = new WeakMap();

const waitForResult = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = request.oncomplete = () => resolve(request.result);
    request.onerror = request.onabort = () => reject(request.error);
  });

let database;

async function openStore(mode) {
  if (!database) {
    const request = indexedDB.open("celwright");
    request.onupgradeneeded = () => request.result.createObjectStore(STORE);
    database = waitForResult(request);
  }
  return (await database).transaction(STORE, mode).objectStore(STORE);
}

const getBlobRange = (name) => IDBKeyRange.bound(`${name}/`, `${name}/\uffff`);

export async function readRecord(name) {
  const [store, range] = [await openStore("readonly"), getBlobRange(name)];
  const requests = [store.get(name), store.getAllKeys(range), store.getAll(range)];
  const [json = "{}", keys, blobs] = await Promise.all(requests.map(waitForResult));
  blobs.forEach((blob, index) => blobKeys.set(blob, keys[index]));
  return JSON.parse(json, (_, value) => (value?.blobKey ? blobs[keys.indexOf(value.blobKey)] : value));
}

// One transaction, so that a record is complete whichever window wrote last.
export async function writeRecord(name, record) {
  const unwritten = new Map();
  const json = JSON.stringify(record, (_, value) => {
    if (!(value instanceof Blob)) return value;
    if (!blobKeys.has(value)) blobKeys.set(value, `${name}/${crypto.randomUUID()}`);
    unwritten.set(blobKeys.get(value), value);
    return { blobKey: blobKeys.get(value) };
  });
  const store = await openStore("readwrite");
  for (const key of await waitForResult(store.getAllKeys(getBlobRange(name)))) {
    if (!unwritten.delete(key)) store.delete(key);
  }
  for (const [key, blob] of unwritten) store.put(blob, key);
  store.put(json, name);
  await waitForResult(store.transaction);
}
