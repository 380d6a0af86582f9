// The library's page: upload, rename and delete.

import { ask, byId, element, iconOf, tell } from "./page.js";

/** @typedef {{id: string, kind: string, name: string, state: string, note: string}} Item */

/** As in the server's routes. */
const NAME_LETTERS = 60;
const REFRESH_MS = 1500;

let token = location.hash.slice(1) || (sessionStorage.getItem("token") ?? "");
/** The items on show, as JSON. */
let shown = "";
// The token should not stay in the address bar.
history.replaceState(null, "", location.pathname);

/** @param {string} path @param {string} method @param {BodyInit} [body] */
const manage = (path, method, body) =>
  ask(`/api/items${path}`, { method, body, headers: { Authorization: `Bearer ${token}` } });

/** @param {string} path @param {string} method @param {BodyInit} [body] */
const change = (path, method, body) =>
  manage(path, method, body)
    .then(() => tell(""), tell)
    .then(refresh);

/** @param {Item} item */
function statusOf({ state, note }) {
  if (state === "queued") return "Waiting…";
  if (state === "working") return "Converting…";
  if (state === "failed") return `Refused: ${note}`;
  return note;
}

/** @param {Item} item */
function rowOf(item) {
  const { id, name, state } = item;
  const field = element("input", { value: name, maxLength: NAME_LETTERS, ariaLabel: "Name" });
  field.onchange = () => change(`/${id}`, "PATCH", JSON.stringify({ name: field.value }));
  const remove = () => {
    if (confirm(`Delete "${name}"?`)) change(`/${id}`, "DELETE");
  };
  return element(
    "div",
    { className: `item ${state}` },
    state === "ready" ? iconOf(id) : element("span", {}),
    field,
    element("button", { onclick: remove, ariaLabel: `Delete ${name}` }, "✕"),
    element("p", {}, statusOf(item)),
  );
}

/** @param {string} kind @param {string[]} endings @param {Item[]} items */
function shelfOf(kind, endings, items) {
  const chooser = element("input", { type: "file", multiple: true, className: "unseen", name: kind });
  chooser.onchange = async () => {
    for (const file of [...chooser.files]) {
      tell(`Uploading ${file.name}…`);
      await change(`?${new URLSearchParams({ kind, file: file.name })}`, "POST", file);
    }
  };
  const button = element("label", { className: "button" }, `Upload ${endings.join(" ")}`, chooser);
  const newestFirst = items.filter((item) => item.kind === kind).reverse();
  return element("section", {}, element("h2", {}, `${kind}s`), button, ...newestFirst.map(rowOf));
}

async function refresh() {
  try {
    const { items, endings } = await manage("", "GET");
    sessionStorage.setItem("token", token);
    byId("entrance").hidden = true;
    const listing = JSON.stringify(items);
    const isRenaming = document.activeElement?.matches(".item input");
    if (listing === shown || isRenaming) return;
    shown = listing;
    const shelves = Object.keys(endings).map((kind) => shelfOf(kind, endings[kind], items));
    byId("shelves").replaceChildren(...shelves);
  } catch (error) {
    byId("entrance").hidden = false;
    tell(error);
  }
}

byId("entrance").onsubmit = (/** @type {Event} */ event) => {
  event.preventDefault();
  token = byId("token").value.trim();
  tell("");
  refresh();
};
setInterval(() => {
  if (byId("entrance").hidden) refresh();
}, REFRESH_MS);
refresh();
