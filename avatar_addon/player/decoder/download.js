// A file that is still arriving.

import { demand } from "./errors.js";
import { FILE_BYTES } from "./limits.js";

/** @typedef {ArrayBuffer | Uint8Array | ReadableStream<Uint8Array>} Source */

export class Download {
  #buffer = /** @type {Uint8Array} */ (new Uint8Array(0));
  /** @type {ReadableStreamDefaultReader<Uint8Array> | undefined} */
  #reader;
  /** The bytes that have come so far. */
  length = 0;

  /** @param {Source} source */
  constructor(source) {
    if ("getReader" in source) {
      this.#reader = source.getReader();
    } else {
      this.#buffer = source instanceof Uint8Array ? source : new Uint8Array(source);
      this.length = this.#buffer.length;
    }
  }

  /**
   * Waits until the file reaches `end`, and says whether it does.
   * @param {number} end
   */
  async reaches(end) {
    while (this.#reader && this.length < end) {
      const { value } = await this.#reader.read();
      if (value) this.#append(value);
      else this.#reader = undefined;
    }
    return this.length >= end;
  }

  /** @param {number} start @param {number} size */
  async bytes(start, size) {
    demand(await this.reaches(start + size), "it is cut short");
    return this.#buffer.subarray(start, start + size);
  }

  /** Lets go of a source that is no longer wanted. */
  close() {
    this.#reader?.cancel().catch(() => {}); // a source that has failed has already said so
  }

  /** @param {Uint8Array} chunk */
  #append(chunk) {
    const length = FILE_BYTES.check(this.length + chunk.length, "The file");
    if (length > this.#buffer.length) {
      const longer = new Uint8Array(Math.min(2 * length, FILE_BYTES.most));
      longer.set(this.#buffer);
      this.#buffer = longer;
    }
    this.#buffer.set(chunk, this.length);
    this.length = length;
  }
}
