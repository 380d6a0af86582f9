// Runs the kernel, which decodes the streams. avatar_addon/kernel/base/host.h describes its messages.

import { sum } from "./arithmetic.js";
import { Damage } from "./errors.js";
import * as limits from "./limits.js";

/** @typedef {Record<string, Uint8Array | Int32Array | Float64Array | number[] | number>} Message */
/** @typedef {Record<string, any>} Answer Typed arrays by name */

/** An entry's header is a name padded with zeros, and then a type and a size in bytes, of 32 bits each. */
const TYPE_OFFSET = 24;
const SIZE_OFFSET = 28;
const HEADER_BYTES = 32;
const ALIGNMENT_BYTES = 8;
/** By the type's number. */
const ARRAY_TYPES = [Uint8Array, Int32Array, Float64Array, Float32Array];

/** With its header and padding. @param {number} dataBytes */
function entryBytes(dataBytes) {
  return HEADER_BYTES + Math.ceil(dataBytes / ALIGNMENT_BYTES) * ALIGNMENT_BYTES;
}

/** The kernel takes only bytes and doubles. @param {Message[string]} value */
function asInput(value) {
  if (value instanceof Uint8Array) return value;
  return new Float64Array(typeof value === "number" ? [value] : value);
}

/** WebAssembly returns signed integers, so an address beyond 2 GB comes out negative. @param {number} address */
function unsigned(address) {
  return address >>> 0;
}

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
      return this.#throwFault();
    }
  }

  /** After a trap, the kernel names a limit that was passed, or "memory", or the damage. @returns {never} */
  #throwFault() {
    const fault = this.#read(this.#exports.fault());
    const words = String.fromCharCode(...fault.words);
    const limit = Object.values(limits).find(({ things }) => things === words);
    limit?.check(fault.count[0]);
    if (words === "memory") throw new RangeError("out of memory");
    throw new Damage(words);
  }

  /** @param {Message} given */
  #write(given) {
    const entries = Object.entries(given).map(([name, value]) => ({ name, array: asInput(value) }));
    const messageBytes = sum(entries.map(({ array }) => entryBytes(array.byteLength)));
    let at = unsigned(this.#exports.inbox(messageBytes));
    // Making the inbox may grow the memory, which voids earlier views of it.
    const memory = new Uint8Array(this.#exports.memory.buffer);
    for (const { name, array } of entries) {
      for (let letter = 0; letter < name.length; letter++) memory[at + letter] = name.charCodeAt(letter);
      new Uint32Array(memory.buffer, at + SIZE_OFFSET, 1)[0] = array.byteLength;
      memory.set(new Uint8Array(array.buffer, array.byteOffset, array.byteLength), at + HEADER_BYTES);
      at += entryBytes(array.byteLength);
    }
  }

  /** Copies the arrays out, up to the entry that has no name. @param {number} address */
  #read(address) {
    const memory = new Uint8Array(this.#exports.memory.buffer);
    /** @type {Answer} */
    const answer = {};
    let at = unsigned(address);
    while (memory[at]) {
      const name = String.fromCharCode(...memory.subarray(at, memory.indexOf(0, at)));
      const [type, size] = new Uint32Array(memory.buffer, at + TYPE_OFFSET, 2);
      const data = memory.buffer.slice(at + HEADER_BYTES, at + HEADER_BYTES + size);
      answer[name] = new ARRAY_TYPES[type](data);
      at += entryBytes(size);
    }
    return answer;
  }
}
