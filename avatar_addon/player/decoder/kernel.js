// Runs the kernel, which decodes the streams. avatar_addon/kernel/base/host.h describes its messages.

import { Damage } from "./errors.js";
import * as limits from "./limits.js";

/** @typedef {Record<string, Uint8Array | Int32Array | Float64Array | number[] | number>} Message */
/** @typedef {Record<string, any>} Answer Typed arrays by name */

const HEADER = 32;
const TYPES = [Uint8Array, Int32Array, Float64Array, Float32Array];
const padded = (/** @type {number} */ bytes) => Math.ceil(bytes / 8) * 8;

/** One instance. It remembers the mesh or the clips that it has decoded, and is of no use after a fault. */
export class Kernel {
  /** @type {any} */
  #exports;
  #version;

  /** @param {WebAssembly.Instance} instance @param {number} version of the file's format */
  constructor(instance, version) {
    this.#exports = instance.exports;
    this.#version = version;
  }

  /** Opens a stream. @param {string} name @param {Uint8Array} stream @param {Message} given */
  decode(name, stream, given = {}) {
    return this.call(name, { ...given, stream, version: this.#version });
  }

  /** @param {string} name @param {Message} given */
  call(name, given = {}) {
    try {
      this.#write(given);
      return this.#read(this.#exports[name]());
    } catch (error) {
      if (!(error instanceof WebAssembly.RuntimeError)) throw error;
      const fault = this.#read(this.#exports.fault());
      const words = String.fromCharCode(...fault.words);
      for (const limit of Object.values(limits)) if (limit.things === words) limit.check(fault.count[0]);
      throw words === "memory" ? new RangeError("out of memory") : new Damage(words);
    }
  }

  /** @param {Message} given */
  #write(given) {
    const entries = Object.entries(given).map(([name, value]) => ({
      name,
      array: value instanceof Uint8Array ? value : new Float64Array(typeof value === "number" ? [value] : value),
    }));
    let at = this.#exports.inbox(entries.reduce((sum, { array }) => sum + HEADER + padded(array.byteLength), 0)) >>> 0;
    const bytes = new Uint8Array(this.#exports.memory.buffer);
    for (const { name, array } of entries) {
      for (let letter = 0; letter < name.length; letter++) bytes[at + letter] = name.charCodeAt(letter);
      new Uint32Array(bytes.buffer, at + HEADER - 4, 1)[0] = array.byteLength;
      bytes.set(new Uint8Array(array.buffer, array.byteOffset, array.byteLength), at + HEADER);
      at += HEADER + padded(array.byteLength);
    }
  }

  /** @param {number} address */
  #read(address) {
    const bytes = new Uint8Array(this.#exports.memory.buffer);
    /** @type {Answer} */
    const answer = {};
    for (let at = address >>> 0; bytes[at];) {
      const [type, size] = new Uint32Array(bytes.buffer, at + HEADER - 8, 2);
      const name = String.fromCharCode(...bytes.subarray(at, bytes.indexOf(0, at)));
      answer[name] = new TYPES[type](bytes.buffer.slice(at + HEADER, at + HEADER + size));
      at += HEADER + padded(size);
    }
    return answer;
  }
}
