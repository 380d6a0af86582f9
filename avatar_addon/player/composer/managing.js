// The library's page: upload, rename and delete.

import { ask, byId, element, iconOf, tell } from "./page.js";

/** @typedef {{id: string, kind: string, name: string, state: string, note: string}} Item */

let token = location.hash.slice(1) || (sessionStorage.getItem("token") ?? "");
let shown = "";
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
function rowOf({ id, name, state, note }) {
  const field = element("input", { value: name, maxLength: 60, ariaLabel: "Name" });
  field.onchange = () => change(`/${id}`, "PATCH", JSON.stringify({ name: field.value }));
  const remove = () => confirm(`Delete "${name}"?`) && change(`/${id}`, "DELETE");
  return element(
    "div",
    { className: `item ${state}` },
    state === "ready" ? iconOf(id) : element("span", {}),
    field,
    element("button", { onclick: remove, ariaLabel: `Delete ${name}` }, "✕"),
    element("p", {}, { queued: "Waiting…", working: "Converting…", failed: `Refused: ${note}` }[state] ?? note),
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
  return element(
    "section",
    {},
    element("h2", {}, `${kind}s`),
    button,
    ...items
      .filter((item) => item.kind === kind)
      .reverse()
      .map(rowOf),
  );
}

async function refresh() {
  try {
    const { items, endings } = await manage("", "GET");
    sessionStorage.setItem("token", token);
    byId("entrance").hidden = true;
    if (shown === JSON.stringify(items) || document.activeElement?.matches(".item input")) return;
    shown = JSON.stringify(items);
    byId("shelves").replaceChildren(...Object.keys(endings).map((kind) => shelfOf(kind, endings[kind], items)));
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
setInterval(() => byId("entrance").hidden && refresh(), 1500);
refresh();
