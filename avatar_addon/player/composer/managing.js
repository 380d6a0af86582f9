// The library's page: sign in and out, upload, rename and delete.

import { ask, byId, element, pause, tell } from "./page.js";
import { Shelf } from "./shelves.js";

/** @import { Item } from "./shelves.js" */
/** @typedef {{kind: string, file: File, key: string}} Upload */

const REFRESH_SECONDS = 1.5;
const UNAUTHORIZED = 401;
const STORAGE_KEY = "token";
const KEY_WORDS = 4;

/** Empty while nobody is signed in. */
let token = "";
let mostBytes = Infinity;
/** What the status line says while the service answers. */
let activity = "";
/** Settles when all uploads so far are over. They go one at a time, in the order in which they were chosen. */
let uploads = Promise.resolve();
/** Answers can overtake each other, and only that to the last question is shown. */
let refreshCount = 0;
/** By kind. @type {Map<string, Shelf>} */
const shelves = new Map();
/** The names of this page's uploads that are still to be converted, by id. @type {Map<string, string>} */
const converting = new Map();

/** @param {string} path @param {RequestInit} [options] */
const manage = (path, options) =>
  ask(`api/items${path}`, { ...options, headers: { ...options?.headers, Authorization: `Bearer ${token}` } });

/** It stays until it is dismissed. @param {string} what @param {unknown} reason @param {() => void} [retry] */
function refuse(what, reason, retry) {
  const text = `${what} ${reason instanceof Error ? reason.message : reason}`;
  const notice = element("div", { className: "row" }, element("span", {}, text));
  if (retry) notice.append(element("button", { className: "retry", onclick: retry }, "Try again"));
  notice.append(element("button", { ariaLabel: "Dismiss" }, "✕"));
  for (const button of notice.querySelectorAll("button")) button.addEventListener("click", () => notice.remove());
  byId("refusals").prepend(notice);
}

/** @param {string} kind @param {File[]} files */
function upload(kind, files) {
  for (const file of files) {
    const key = crypto.getRandomValues(new Uint32Array(KEY_WORDS)).join("-"); // randomUUID needs HTTPS
    enqueue({ kind, file, key });
  }
}

/** @param {Upload} waiting */
function enqueue(waiting) {
  uploads = uploads.then(() => send(waiting));
}

/** A second try has the first one's key, in case only the answer was lost. @param {Upload} waiting */
async function send(waiting) {
  const { kind, file, key } = waiting;
  const what = `"${file.name}" was not uploaded.`;
  if (!token) return;
  // The service would cut the connection, and its reason would be lost.
  if (file.size > mostBytes) return refuse(what, `It is larger than the limit of ${mostBytes / 1e6} MB.`);
  activity = `Uploading ${file.name}…`;
  tell(activity);
  try {
    const query = new URLSearchParams({ kind, file: file.name });
    const { id } = await manage(`?${query}`, { method: "POST", body: file, headers: { "Idempotency-Key": key } });
    converting.set(id, file.name);
  } catch (error) {
    refuse(what, error, isFinal(error) ? undefined : () => enqueue(waiting));
  }
  activity = "";
  await refresh();
}

/** Whether the request itself was at fault, so that repeating it cannot help. @param {any} error */
const isFinal = (error) => error.cause >= 400 && error.cause < 500;

/** @param {Item} item @param {string} name */
async function rename(item, name) {
  try {
    await manage(`/${item.id}`, { method: "PATCH", body: JSON.stringify({ name }) });
    item.name = name.trim();
  } catch (error) {
    refuse(`"${item.name}" was not renamed.`, error, isFinal(error) ? undefined : () => rename(item, name));
  }
  await refresh();
}

/** @param {Item} item */
async function remove(item) {
  if (!confirm(`Delete "${item.name}"?`)) return;
  await manage(`/${item.id}`, { method: "DELETE" }).catch((error) => refuse(`"${item.name}" was not deleted.`, error));
  await refresh();
}

/** @param {Item[]} items @param {Record<string, string[]>} endings by kind */
function show(items, endings) {
  for (const kind of Object.keys(endings)) {
    const shelf = shelves.get(kind) ?? new Shelf(kind, endings[kind], { upload, rename, remove });
    if (!shelves.has(kind)) byId("shelves").append(shelf.element);
    shelves.set(kind, shelf);
    shelf.show(items.filter((item) => item.kind === kind));
  }
  for (const { id, state, note } of items) {
    if (state === "failed" && converting.has(id)) refuse(`"${converting.get(id)}" was refused.`, note);
    if (state === "failed" || state === "ready") converting.delete(id);
  }
}

async function refresh() {
  if (!token) return;
  refreshCount += 1;
  const own = refreshCount;
  const answer = await manage("").catch((error) => error);
  if (own !== refreshCount || !token) return;
  if (answer.cause === UNAUTHORIZED) {
    signOut();
    tell("That is not this library's token.");
  } else if (answer instanceof Error) {
    tell(`${answer.message} This page keeps trying.`);
  } else {
    sessionStorage.setItem(STORAGE_KEY, token);
    byId("exit").hidden = false;
    mostBytes = answer.most_bytes;
    show(answer.items, answer.endings);
    tell(activity);
  }
}

/** @param {string} text the token, or the whole address that the service prints */
function signIn(text) {
  const given = text.slice(text.lastIndexOf("#") + 1).trim();
  token = given.replace(/[^ -~]/g, "?"); // a header can hold nothing else
  byId("entrance").hidden = token !== "";
  refresh();
}

function signOut() {
  token = "";
  sessionStorage.removeItem(STORAGE_KEY);
  shelves.clear();
  converting.clear();
  for (const id of ["shelves", "refusals"]) byId(id).replaceChildren();
  byId("exit").hidden = true;
  byId("entrance").hidden = false;
  tell("");
}

function signInFromAddress() {
  const given = location.hash.slice(1) || (sessionStorage.getItem(STORAGE_KEY) ?? "");
  history.replaceState(null, "", location.pathname); // the token should not stay in the address bar
  signIn(given);
}

byId("entrance").onsubmit = (/** @type {Event} */ event) => {
  event.preventDefault();
  signIn(byId("token").value);
  byId("token").value = "";
};
byId("exit").onclick = signOut;
addEventListener("hashchange", signInFromAddress);
// The browser would leave the page, to show the file.
for (const type of ["dragover", "drop"]) addEventListener(type, (event) => event.preventDefault());

signInFromAddress();
while (true) {
  await pause(REFRESH_SECONDS);
  await refresh();
}
