import { Damage } from "./errors.js";

/** @param {Uint8Array} bytes @param {string} fault */
export function utf8(bytes, fault) {
  try {
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch {
    throw new Damage(fault);
  }
}
