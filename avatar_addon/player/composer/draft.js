// The message that is being composed. The browser keeps it across reloads.

/** @typedef {{avatar: string, clip: string, text: string, speak: boolean, poses: number[][]}} Part */
/** @typedef {{background: string, parts: Part[]}} Draft */
/** @typedef {{id: string, kind: string, name: string, gesture: string}} Listed */

const KEY = "avaport-draft";

/** @param {string} avatar @param {string} clip @returns {Part} */
export const newPart = (avatar, clip) => ({ avatar, clip, text: "", speak: true, poses: [] });

/** @param {Draft} draft */
export const save = (draft) => localStorage.setItem(KEY, JSON.stringify(draft));

/** What has left the library since is replaced. @param {Listed[]} items @returns {Draft} */
export function restore(items) {
  /** @type {Draft | null} */
  const saved = JSON.parse(localStorage.getItem(KEY) ?? "null");
  const draft = saved ?? firstDraft(items);
  const parts = draft.parts.map((part) => ({
    ...part,
    avatar: availableId(items, "avatar", part.avatar),
    clip: availableId(items, "clip", part.clip),
  }));
  return { background: availableId(items, "background", draft.background), parts };
}

/** One part that waves. @param {Listed[]} items @returns {Draft} */
function firstDraft(items) {
  const wave = items.find(({ gesture }) => gesture === "Wave");
  return { background: "", parts: [newPart("", wave?.id ?? "")] };
}

/**
 * The wanted id if the library has it, or else the first of its kind; empty if there is none.
 * @param {Listed[]} items
 * @param {string} kind
 * @param {string} wanted
 */
function availableId(items, kind, wanted) {
  const item = items.find(({ id }) => id === wanted) ?? items.find((each) => each.kind === kind);
  return item?.id ?? "";
}
