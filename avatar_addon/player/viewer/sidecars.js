// The sidecars that the page has been given, and which avatar file each belongs to.

import { NO_LABELS, readLabels } from "../loader/labels.js";

/** @import { Labels } from "../loader/labels.js" */
/** @typedef {{name: string, labels: Labels}} Sidecar */

/**
 * A file's name without its ending.
 * @param {string} name
 */
export function stemOf(name) {
  return name.replace(/(?<=.)(\.mp4|(\.mpegv)?\.xml)$/i, "");
}

/** Disks differ in case and in how they spell accents. @param {string} name */
const comparable = (name) => stemOf(name).normalize().toLowerCase();

export class Sidecars {
  /** The newest first. @type {Sidecar[]} */
  #given = [];

  /**
   * Throws what to tell the user where the text is no sidecar.
   * @param {string} name
   * @param {string} text
   */
  add(name, text) {
    const sidecar = { name, labels: readLabels(text, name) };
    this.#given.unshift(sidecar);
    return sidecar;
  }

  /**
   * The one that is named after an avatar file, or else one that links to it.
   * @param {string} fileName
   */
  of(fileName) {
    const wanted = comparable(fileName);
    return (
      this.#given.find(({ name }) => comparable(name) === wanted) ??
      this.#given.find(({ labels }) => comparable(labels.link) === wanted)
    );
  }

  /** @param {string} fileName */
  labelsOf(fileName) {
    return this.of(fileName)?.labels ?? NO_LABELS;
  }
}
