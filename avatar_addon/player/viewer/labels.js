// The shared terms that a sidecar gives an avatar's clips and shape keys.

import { unescapeName } from "../decoder/xml.js";

/** @typedef {{clips: Map<string, string>, keys: Map<string, string>}} Labels Terms by name. */

/**
 * No text gives no labels.
 * @param {string} text
 * @returns {Labels}
 */
export function readLabels(text = "<Avatar/>") {
  const sidecar = new DOMParser().parseFromString(text.trim(), "application/xml");
  if (sidecar.querySelector("parsererror")) {
    throw new Error("The sidecar is not well-formed XML, so nothing is labelled; correct it, or save it as UTF-8.");
  }
  /** @param {string} section */
  function termsIn(section) {
    const leaves = [...sidecar.querySelectorAll(`${section} > * > *`)].filter((leaf) => leaf.localName !== "Clip");
    return new Map(leaves.map((leaf) => [unescapeName(leaf.textContent.trim()), leaf.localName]));
  }
  return { clips: termsIn("Animation"), keys: termsIn("FaceFeaturesControl") };
}
