// The library's items, by kind. Rows are changed in place, so that typing and choosing files are not disturbed.

import { element, iconOf } from "./page.js";

/** @typedef {{id: string, kind: string, name: string, state: string, note: string}} Item */
/**
 * @typedef {object} Actions
 * @property {(kind: string, files: File[]) => void} upload
 * @property {(item: Item, name: string) => Promise<void>} rename It settles when the rows are up to date again
 * @property {(item: Item) => void} remove
 */

/** As in the server's routes. */
const NAME_LETTERS = 60;

export class Shelf {
  #actions;
  #list = element("div", {});
  /** By the item's id. @type {Map<string, Row>} */
  #rows = new Map();

  /** @param {string} kind @param {string[]} endings @param {Actions} actions */
  constructor(kind, endings, actions) {
    this.#actions = actions;
    const chooser = element("input", { type: "file", multiple: true, className: "unseen", name: kind });
    chooser.onchange = () => {
      actions.upload(kind, [...chooser.files]);
      chooser.value = ""; // or choosing the same file again would do nothing
    };
    const button = element("label", { className: "button" }, `Upload ${endings.join(" ")}`, chooser);
    this.element = element("section", {}, element("h2", {}, `${kind}s`), button, this.#list);
    this.element.ondrop = (/** @type {DragEvent} */ event) => {
      actions.upload(kind, [...(event.dataTransfer?.files ?? [])]);
    };
  }

  /** @param {Item[]} items oldest first; they are shown newest first */
  show(items) {
    for (const [id, row] of this.#rows) {
      if (items.some((item) => item.id === id)) continue;
      row.element.remove();
      this.#rows.delete(id);
    }
    for (const item of items) {
      const row = this.#rows.get(item.id) ?? new Row(item, this.#actions);
      if (!this.#rows.has(item.id)) this.#list.prepend(row.element);
      this.#rows.set(item.id, row);
      row.show(item);
    }
  }
}

class Row {
  /** As the service last told of it. */
  #item;
  #isSaving = false;
  #icon = element("span", {});
  #field = element("input", { maxLength: NAME_LETTERS, ariaLabel: "Name" });
  #button = element("button", {}, "✕");
  #status = element("p", {});

  /** @param {Item} item @param {Actions} actions */
  constructor(item, actions) {
    this.#item = item;
    this.element = element("div", {}, this.#icon, this.#field, this.#button, this.#status);
    this.#button.onclick = () => actions.remove(this.#item);
    this.#field.onchange = async () => {
      this.#isSaving = true;
      this.show(this.#item);
      await actions.rename(this.#item, this.#field.value);
      this.#isSaving = false;
      this.#field.value = this.#item.name;
      this.show(this.#item);
    };
  }

  /** @param {Item} item */
  show(item) {
    this.#item = item;
    this.element.className = `item ${item.state}`;
    if (item.state === "ready" && this.#icon.isConnected) this.#icon.replaceWith(iconOf(item.id));
    if (!this.#isSaving && document.activeElement !== this.#field) this.#field.value = item.name;
    this.#button.ariaLabel = `Delete ${item.name}`;
    const status = this.#isSaving ? "Saving…" : statusOf(item);
    if (this.#status.textContent !== status) this.#status.textContent = status; // so that it can be selected
  }
}

/** @param {Item} item */
function statusOf({ state, note }) {
  if (state === "queued") return "Waiting…";
  if (state === "working") return "Converting…";
  if (state === "failed") return `Refused: ${note}`;
  return note;
}
