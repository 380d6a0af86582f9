// The message that is being composed. The browser keeps it across reloads, and nothing in it is replaced unasked.

import { keep, recall } from "./storage.js";

/** @typedef {{avatar: string, clip: string, text: string, speak: boolean, poses: number[][]}} Part */
/**
 * @typedef {object} Draft
 * @property {string} background Empty for none
 * @property {Part[]} parts
 * @property {string} key The service makes one message of all sends with the same key and content
 * @property {Record<string, string>} names Of its items by id, for when one has left the library
 */
/** @typedef {{id: string, kind: string, name: string, gesture: string}} Listed */

export const DRAFT_KEY = "avaport-draft";
const RANDOM_WORDS = 4;

/** `randomUUID` is only there over HTTPS. */
export const newKey = () => crypto.getRandomValues(new Uint32Array(RANDOM_WORDS)).join("-");

/** @param {string} avatar @param {string} clip @returns {Part} */
export const newPart = (avatar, clip) => ({ avatar, clip, text: "", speak: true, poses: [] });

/** One part that waves. @param {Listed[]} items @returns {Draft} */
export function newDraft(items) {
  const first = (/** @type {string} */ kind) => items.find((item) => item.kind === kind)?.id ?? "";
  const wave = items.find(({ gesture }) => gesture === "Wave")?.id ?? first("clip");
  return { background: first("background"), parts: [newPart(first("avatar"), wave)], key: newKey(), names: {} };
}

/** @param {Listed[]} items @returns {Draft} */
export function restore(items) {
  const saved = recall(DRAFT_KEY);
  return saved?.parts?.length ? { key: newKey(), names: {}, ...saved } : newDraft(items);
}

/** Returns whether the browser keeps it. @param {Draft} draft @param {Listed[]} items */
export function save(draft, items) {
  const ids = [draft.background, ...draft.parts.flatMap(({ avatar, clip }) => [avatar, clip])];
  const nameOf = (/** @type {string} */ id) => items.find((item) => item.id === id)?.name ?? draft.names[id];
  draft.names = Object.fromEntries(ids.map((id) => [id, nameOf(id)]));
  return keep(DRAFT_KEY, draft);
}

export const discard = () => keep(DRAFT_KEY, null);

/** @param {string} id @param {Listed[]} items */
export const isGone = (id, items) => id !== "" && !items.some((item) => item.id === id);

/** What it needs that has left the library. Poses need no clip. @param {Part} part @param {Listed[]} items */
export function goneKinds(part, items) {
  /** @type {("avatar" | "clip")[]} */
  const needed = part.poses.length ? ["avatar"] : ["avatar", "clip"];
  return needed.filter((kind) => isGone(part[kind], items));
}

/** A sentence for each item that has left the library. @param {Draft} draft @param {Listed[]} items */
export function losses(draft, items) {
  /** @param {string} kind @param {string} id */
  const loss = (kind, id) =>
    `The ${kind} ${draft.names[id] ? `“${draft.names[id]}” ` : ""}is no longer in the library; choose another.`;
  const ofParts = draft.parts.flatMap((part, place) =>
    goneKinds(part, items).map((kind) => `Part ${place + 1}: ${loss(kind, part[kind])}`),
  );
  return isGone(draft.background, items) ? [...ofParts, loss("background", draft.background)] : ofParts;
}
