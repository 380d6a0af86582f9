// Sends a draft once, and lists what this browser has sent.

import { ask, element, persistently, post } from "./page.js";
import { keep, recall } from "./storage.js";

/** @import { Draft } from "./draft.js" */
/** @typedef {{id: string, deleteToken: string, date: number, title: string, draft?: Draft}} Sent */

const KEY = "avaport-sent";
const SEND_TRIES = 4;
/** Older messages stay in the list without their drafts, whose poses would fill the browser's storage. */
const KEPT_DRAFTS = 20;
const TITLE_LETTERS = 60;
const NOT_FOUND = 404;
/** @type {Record<string, string>} */
const STATES = { queued: "Waiting.", working: "Being made.", ready: "Ready.", failed: "It could not be made." };

/** Newest first. @returns {Sent[]} */
const sentMessages = () => recall(KEY) ?? [];

/** Only the browser that sent a message has it. @param {string} id */
export const deleteTokenOf = (id) => sentMessages().find((sent) => sent.id === id)?.deleteToken;

/**
 * Returns the message's id, and whether the list has it. A try whose answer was lost is harmless, since the next one
 * has the same key.
 * @param {Draft} draft
 */
export async function send(draft) {
  const { background, parts, key } = draft;
  const { id, delete_token: deleteToken } = await persistently(
    () => post("api/messages", { background, parts }, { "Idempotency-Key": key }),
    (tries) => tries < SEND_TRIES,
  );
  const words = parts.map(({ text }) => text.trim()).filter(Boolean);
  const title = [...words.join(" / ")].slice(0, TITLE_LETTERS).join("");
  const all = [{ id, deleteToken, date: Date.now(), title, draft }, ...sentMessages().filter((sent) => sent.id !== id)];
  for (const sent of all.slice(KEPT_DRAFTS)) delete sent.draft;
  return { id, isListed: keep(KEY, all) };
}

/** The list's rows, which then ask how their messages are. @param {(draft: Draft) => void} reuse */
export function sentRows(reuse) {
  const rows = sentMessages().map((sent) => rowOf(sent, reuse));
  return rows.length ? rows : [element("li", {}, "Nothing has been sent from this browser.")];
}

/** @param {Sent} sent @param {(draft: Draft) => void} reuse */
function rowOf(sent, reuse) {
  const { id, date, title, draft } = sent;
  const when = new Date(date).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });
  const state = element("p", { className: "state" }, "…");
  const buttons = element("div", { className: "row" });
  const link = element("a", { href: `m/${id}`, dir: "auto" }, title || "Without words");
  const row = element("li", {}, link, element("p", {}, when), state, buttons);
  const showFailure = (/** @type {Error} */ error) => (state.textContent = error.message);
  const onDelete = async () => {
    if (!confirm("Delete this message? Its link will stop working for everyone.")) return;
    await remove(sent).then(() => row.remove(), showFailure);
  };
  if (draft) buttons.append(element("button", { className: "reuse", onclick: () => reuse(draft) }, "Edit a copy"));
  buttons.append(element("button", { className: "delete", onclick: onDelete }, "Delete"));
  ask(`api/messages/${id}`).then((message) => {
    state.textContent = `${STATES[message.state]} ${message.note}`.trim();
  }, showFailure);
  return row;
}

/** From the service, unless it has expired there, and from the list. @param {Sent} sent */
async function remove({ id, deleteToken }) {
  const request = { method: "DELETE", headers: { Authorization: `Bearer ${deleteToken}` } };
  await ask(`api/messages/${id}`, request).catch((error) => {
    if (error.cause !== NOT_FOUND) throw error;
  });
  const others = sentMessages().filter((sent) => sent.id !== id);
  keep(KEY, others);
}
