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
  const known = (/** @type {string} */ kind, /** @type {string | undefined} */ id) =>
    (items.find((item) => item.id === id) ?? items.find((item) => item.kind === kind))?.id ?? "";
  /** @type {Draft} */
  const draft = JSON.parse(localStorage.getItem(KEY) ?? "null") ?? {
    parts: [newPart("", items.find(({ gesture }) => gesture === "Wave")?.id ?? "")],
  };
  const parts = draft.parts.map((part) => ({
    ...part,
    avatar: known("avatar", part.avatar),
    clip: known("clip", part.clip),
  }));
  return { background: known("background", draft.background), parts };
}
