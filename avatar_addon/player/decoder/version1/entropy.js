// The adaptive binary range decoder, and the models that turn its bits into integers.

import { POWERS_OF_TWO, bits, clip, isqrt } from "../arithmetic.js";
import { demand } from "../errors.js";

const { floor, max, min } = Math;
const PADDING = 3;
const LEVELS = 50;
const STATES = 10;

/**
 * A bit's chance and count, in one integer.
 * @param {number} chance
 * @param {number} count
 */
const state = (chance, count) => (chance << 8) | count;

export class RangeDecoder {
  /** @param {Uint8Array} stream */
  constructor(stream) {
    demand(stream.length, "a stream is empty");
    this.bytes = new Uint8Array(stream.length + PADDING);
    this.bytes.set(stream);
    this.place = 4;
    // Both are unsigned 32-bit numbers. As fields, engines would box them.
    this.registers = Uint32Array.of(2 ** 32 - 1, new DataView(this.bytes.buffer).getUint32(0));
  }

  /** @param {number} range @param {number} code */
  #normalise(range, code) {
    while (range < 2 ** 24) {
      demand(this.place < this.bytes.length, "a stream is cut short");
      code = ((code << 8) | this.bytes[this.place++]) >>> 0;
      range = (range << 8) >>> 0;
    }
    this.registers[0] = range;
    this.registers[1] = code;
  }

  /** @param {Int32Array} states @param {number} index */
  bit(states, index) {
    const range = this.registers[0];
    const code = this.registers[1];
    const chance = states[index] >> 8;
    const count = states[index] & 255;
    const bound = Math.imul(range >>> 16, chance) >>> 0;
    const later = count < 255 ? count + 1 : count;
    if (code >= bound) {
      states[index] = state(chance - ((chance / count) | 0), later);
      this.#normalise((range - bound) >>> 0, (code - bound) >>> 0);
      return 1;
    }
    states[index] = state(chance + (((65536 - chance) / count) | 0), later);
    this.#normalise(bound, code);
    return 0;
  }

  /** @param {number} count of bits */
  raw(count) {
    let value = 0;
    for (let left = count; left > 0; left -= 8) {
      const chunk = min(left, 8);
      const range = this.registers[0] >>> chunk;
      const code = this.registers[1];
      const digit = (code / range) >>> 0;
      demand(digit < 1 << chunk, "a stream holds an impossible number");
      this.#normalise(range, (code - digit * range) >>> 0);
      value = value * (1 << chunk) + digit;
    }
    return value;
  }

  /** @param {number} count */
  below(count) {
    const value = this.raw(bits(max(0, count - 1)));
    demand(value < count, "a stream names something that does not exist");
    return value;
  }
}

/**
 * Runs `read` on a stream, which it must use up.
 * @template T
 * @param {Uint8Array} stream
 * @param {(coder: RangeDecoder) => T} read
 */
export function readStream(stream, read) {
  const coder = new RangeDecoder(stream);
  const result = read(coder);
  demand(coder.place === coder.bytes.length, "a stream has bytes left over");
  return result;
}

/** @param {Int32Array} states @param {number} length @param {number} fresh */
function grown(states, length, fresh) {
  const longer = new Int32Array(length).fill(fresh);
  longer.set(states);
  return longer;
}

export class Flags {
  /** @param {RangeDecoder} coder */
  constructor(coder) {
    this.coder = coder;
    this.states = new Int32Array(0);
  }

  /** @param {number} context */
  read(context) {
    const index = (context << 1) ^ (context >> 31);
    if (index >= this.states.length) this.states = grown(this.states, 2 * index + 64, state(32768, 3));
    return this.coder.bit(this.states, index);
  }
}

/** The states with which every context of an `Integers` starts. */
const FRESH_CONTEXT = Int32Array.from({ length: LEVELS * STATES }, (_, index) => {
  const level = floor(index / STATES);
  const typical = isqrt(floor((3 * 2 ** level) / 4));
  const width = 20 * 2 ** max(0, (level - 10) >> 1);
  const zero = clip(floor((32 * 65536) / (32 + 3 * typical)), 256, 61440);
  return state(index % STATES ? min(57344, floor((width * 65536) / (width + typical))) : zero, 10);
});

export class Integers {
  /** @param {RangeDecoder} coder */
  constructor(coder) {
    this.coder = coder;
    /** @type {Int32Array[]} */
    this.contexts = [];
  }

  /** @param {number} context @param {number} expected */
  signed(context, expected) {
    return this.#read(context, expected, 1);
  }

  /** @param {number} context @param {number} expected */
  unsigned(context, expected) {
    return this.#read(context, expected, 0);
  }

  /** @param {number} context @param {number} expected @param {number} signBits */
  #read(context, expected, signBits) {
    while (context >= this.contexts.length) this.contexts.push(FRESH_CONTEXT.slice());
    const { coder } = this;
    const states = this.contexts[context];
    const level = expected < 2 ** 24 ? bits(expected * expected) : LEVELS - 1;
    const first = level * STATES;
    if (!coder.bit(states, first)) return 0;
    let value = 1;
    let width = max(0, (level - 10) >> 1);
    for (let bucket = 1; coder.bit(states, first + min(bucket, 9)); bucket++) {
      value += POWERS_OF_TWO[width];
      if (bucket >= 6) width++;
      demand(value <= 2 ** 36, "a stream holds an impossible number");
    }
    const rest = coder.raw(width + signBits);
    if (!signBits) return value + rest;
    value += floor(rest / 2);
    return rest & 1 ? -value : value;
  }
}

/**
 * A reader of integers that are each about as large as the last.
 * @param {RangeDecoder} coder
 */
export function series(coder, typical = 1) {
  const flags = new Flags(coder);
  const sizes = new Integers(coder);
  let expected = 16 * typical;
  let wasZero = 0;
  return () => {
    wasZero = 1 - flags.read(wasZero);
    if (wasZero) return 0;
    const size = sizes.unsigned(0, expected);
    expected = floor((2 * expected + 16 * size + 2) / 3);
    return size + 1;
  };
}

/** @param {RangeDecoder} coder */
export function signedSeries(coder, typical = 1) {
  const sizes = series(coder, typical);
  return () => {
    const size = sizes();
    return size && coder.raw(1) ? -size : size;
  };
}
