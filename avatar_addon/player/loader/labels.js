// The shared terms that a sidecar gives an avatar's clips, shape keys and bones.

import { unescapeName } from "../decoder/xml.js";

/**
 * @typedef {object} Labels
 * @property {Map<string, string>} clips Terms by name
 * @property {Map<string, string>} keys Terms by name
 * @property {Record<string, string>} roles Bone names by their VRM roles
 * @property {string} link The name of the file that the sidecar was written for
 */

/** @type {Labels} */
export const NO_LABELS = { clips: new Map(), keys: new Map(), roles: {}, link: "" };

/**
 * @param {string} text
 * @param {string} name for messages
 * @returns {Labels}
 */
export function readLabels(text, name) {
  const sidecar = new DOMParser().parseFromString(text.trim(), "application/xml");
  if (sidecar.querySelector("parsererror")) {
    throw new Error(`"${name}" is not well-formed XML, so it labels nothing; correct it, or save it as UTF-8.`);
  }
  if (!sidecar.querySelector("Avatar")) {
    throw new Error(`"${name}" is no sidecar; give the .mpegv.xml that was written with the avatar.`);
  }
  /** @param {string} section @returns {[name: string, term: string][]} */
  function termsIn(section) {
    const leaves = [...sidecar.querySelectorAll(`${section} > * > *`)].filter((leaf) => leaf.localName !== "Clip");
    return leaves.map((leaf) => [unescapeName(leaf.textContent.trim()), leaf.localName]);
  }
  const roles = termsIn("BodyFeaturesControl").map(([bone, term]) => [term[0].toLowerCase() + term.slice(1), bone]);
  return {
    clips: new Map(termsIn("Animation")),
    keys: new Map(termsIn("FaceFeaturesControl")),
    roles: Object.fromEntries(roles),
    link: fileNameIn(sidecar.querySelector("AvatarURL")?.textContent.trim() ?? ""),
  };
}

/** @param {string} address */
function fileNameIn(address) {
  const name = address.slice(address.lastIndexOf("/") + 1);
  try {
    return decodeURIComponent(name);
  } catch {
    return name; // typed by hand, with a bare percent sign
  }
}
