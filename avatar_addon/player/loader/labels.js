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
  const roles = termsIn(sidecar, "BodyFeaturesControl").map(([bone, term]) => [roleOf(term), bone]);
  const address = sidecar.querySelector("AvatarURL")?.textContent.trim() ?? "";
  return {
    clips: new Map(termsIn(sidecar, "Animation")),
    keys: new Map(termsIn(sidecar, "FaceFeaturesControl")),
    roles: Object.fromEntries(roles),
    link: fileNameIn(address),
  };
}

/**
 * A section's grandchildren each have a term as their tag, and the name of what it labels as their text.
 * @param {Document} sidecar
 * @param {string} section
 * @returns {[name: string, term: string][]}
 */
function termsIn(sidecar, section) {
  const leaves = [...sidecar.querySelectorAll(`${section} > * > *`)].filter((leaf) => leaf.localName !== "Clip");
  return leaves.map((leaf) => [unescapeName(leaf.textContent.trim()), leaf.localName]);
}

/** "leftHand" for "LeftHand". @param {string} term */
function roleOf(term) {
  return term[0].toLowerCase() + term.slice(1);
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
