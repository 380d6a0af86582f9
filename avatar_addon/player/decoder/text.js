import { Damage } from "./errors.js";

/** @param {Uint8Array} bytes @param {string} fault */
export function utf8(bytes, fault) {
  try {
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch {
    throw new Damage(fault);
  }
}

/** The file's name for a property: `mirror_axis` for `mirrorAxis`. @param {string} name */
export function snakeCase(name) {
  return name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
}

/** @param {Uint8Array} bytes as the kernel gives them, with a NUL after each name */
export function namesIn(bytes) {
  return utf8(bytes, "a name is not UTF-8").split("\0").slice(0, -1);
}
