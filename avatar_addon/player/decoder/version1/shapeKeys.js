// The shape keys stream: each key is a mix of earlier keys, plus a remainder that spreads from seed vertices.

import { mirrorSigns, taxicab } from "../arithmetic.js";
import { isSecond } from "./connectivity.js";
import { Flags, Integers, series, signedSeries } from "./entropy.js";
import { demand } from "../errors.js";
import { MOVED_VERTICES } from "../limits.js";
import { Predictor } from "./stencils.js";

/** @import { Topology } from "./connectivity.js" */
/** @import { RangeDecoder } from "./entropy.js" */
/** @typedef {{vertices: Int32Array, vectors: Int32Array}} Sparse The vertices ascend. */

const { abs, floor, max, min } = Math;
const everywhere = () => true;

/** A vector for each vertex, mostly zero, that is added up piece by piece. */
class Sum {
  /** @param {Int32Array} twins @param {number} mirrorAxis */
  constructor(twins, mirrorAxis) {
    this.twins = twins;
    this.signs = mirrorSigns(mirrorAxis);
    this.values = new Float64Array(3 * twins.length);
    this.touched = new Uint8Array(twins.length);
  }

  /** @param {Sparse} field @param {number} gain @param {boolean} [image] @param {(v: number) => boolean} [allowed] */
  add({ vertices, vectors }, gain, image = false, allowed = everywhere) {
    for (let place = 0; place < vertices.length; place++) {
      const v = image ? this.twins[vertices[place]] : vertices[place];
      if (v < 0 || !allowed(v)) continue;
      this.touched[v] = 1;
      for (let axis = 0; axis < 3; axis++) {
        this.values[3 * v + axis] += (image ? this.signs[axis] : 1) * gain * vectors[3 * place + axis];
      }
    }
    return this;
  }

  /** Divides by 32, with halves rounded away from zero. */
  unscale() {
    const { values, touched } = this;
    for (let v = touched.indexOf(1); v >= 0; v = touched.indexOf(1, v + 1)) {
      for (let at = 3 * v; at < 3 * v + 3; at++) {
        values[at] = Math.sign(values[at]) * floor((abs(values[at]) + 16) / 32);
      }
    }
  }

  /**
   * Empties it, and returns the allowed vectors of at least half a step.
   * @param {number} step
   * @param {(v: number) => boolean} [allowed]
   */
  take(step, allowed = everywhere) {
    const { values, touched } = this;
    const vertices = [];
    const vectors = [];
    for (let v = touched.indexOf(1); v >= 0; v = touched.indexOf(1, v + 1)) {
      const x = values[3 * v];
      const y = values[3 * v + 1];
      const z = values[3 * v + 2];
      const largest = max(abs(x), abs(y), abs(z));
      touched[v] = values[3 * v] = values[3 * v + 1] = values[3 * v + 2] = 0;
      if (2 * largest < step || !allowed(v)) continue;
      demand(largest < 2 ** 30, "a shape key is impossible");
      vertices.push(v);
      vectors.push(x, y, z);
    }
    return { vertices: new Int32Array(vertices), vectors: new Int32Array(vectors) };
  }
}

/**
 * Offsets count in 64ths of the grid's step.
 * @param {RangeDecoder} coder
 * @param {Topology} topology
 * @param {number} count
 * @param {number} mirrorAxis
 */
export function readShapeKeys(coder, topology, count, mirrorAxis) {
  const readRemainder = remainders(coder, topology);
  const sum = new Sum(topology.twins, mirrorAxis);
  const steps = signedSeries(coder, 16);
  const counts = series(coder);
  const gains = signedSeries(coder, 16);
  const flags = new Flags(coder);
  const second = (/** @type {number} */ v) => isSecond(topology.twins, v);
  /** @type {Sparse[]} */
  const keys = [];
  for (let k = 0, step = 0, moved = 0; k < count; k++) {
    step += steps();
    const sources = counts();
    demand(step >= 1 && step <= 65535 && sources <= 4, "a shape key is impossible");
    for (let source = 0; source < sources; source++) {
      const code = coder.below(2 * k);
      const gain = 32 + gains();
      demand(abs(gain) <= 512, "a shape key is impossible");
      sum.add(keys[code >> 1], gain, code % 2 === 1);
    }
    sum.unscale();
    const halved = flags.read(0);
    const allowed = halved ? (/** @type {number} */ v) => !second(v) : everywhere;
    let key = sum.add(readRemainder(allowed, +(sources > 0)), step).take(step, allowed);
    if (halved) key = sum.add(key, 1).add(key, 1, true, second).add(readRemainder(second, 1), step).take(step);
    moved = MOVED_VERTICES.check(moved + key.vertices.length);
    keys.push(key);
  }
  return keys;
}

/**
 * A reader of remainders.
 * @param {RangeDecoder} coder
 * @param {Topology} topology
 */
function remainders(coder, { polygons, stencils }) {
  const { count, around, first, ringEnd } = polygons;
  const predictor = new Predictor(coder, stencils);
  const flags = new Flags(coder);
  const misses = new Integers(coder);
  const seeds = series(coder, 8);
  const gaps = series(coder, 64);
  const history = new Uint8Array(count);
  const queued = new Uint8Array(count);
  const seeded = new Uint8Array(count);
  const found = new Uint8Array(count);
  const field = new Int32Array(3 * count);
  const missed = new Float64Array(3 * count);
  const guess = new Float64Array(3);
  const sums = new Float64Array(3);

  /**
   * Says whether the vertex moves.
   * @param {number} v
   * @param {number} mixed
   */
  function visit(v, mixed) {
    let n = 0;
    sums[0] = sums[1] = sums[2] = 0;
    for (let place = first[v]; place < ringEnd[v]; place++) {
      if (!found[around[place]]) continue;
      for (let axis = 0; axis < 3; axis++) sums[axis] += missed[3 * around[place] + axis];
      n++;
    }
    for (let axis = 0; axis < 3; axis++) guess[axis] = predictor.guess(field, 3, axis, v);
    const size = taxicab(guess[0], guess[1], guess[2]);
    const context = ((3 * min(size, 3) + min(n - 1, 2)) * 3 + min(polygons.ringSize(v) - n, 2)) * 4 + history[v];
    found[v] = seeded[v] || flags.read(2 * context + mixed);
    history[v] = (2 * history[v] + found[v]) & 3;
    seeded[v] = queued[v] = 0;
    if (!found[v]) return false;
    let total = 0;
    for (let axis = 0; axis < 3; axis++) {
      const expected = n ? floor((4 * sums[axis] + sums[0] + sums[1] + sums[2]) / (7 * n)) : 12;
      const onlyHope = axis === 2 && !field[3 * v] && !field[3 * v + 1];
      const miss = misses.signed((2 * min(abs(guess[axis]), 2) + +onlyHope) * 3 + min(total, 2), expected + total);
      field[3 * v + axis] = guess[axis] + (guess[axis] < 0 ? -miss : miss);
      missed[3 * v + axis] = floor((expected + 16 * abs(miss)) / 2);
      total += abs(miss);
    }
    demand(size + total < 2 ** 30, "a shape key is impossible");
    return true;
  }

  /** @param {(v: number) => boolean} allowed @param {number} mixed @returns {Sparse} */
  return (allowed, mixed) => {
    for (let left = seeds(), v = -1; left > 0; left--) {
      v += 1 + gaps();
      demand(v < count && allowed(v), "a shape key moves a vertex that does not exist");
      queued[v] = seeded[v] = 1;
    }
    const vertices = [];
    for (let v = queued.indexOf(1); v >= 0; v = queued.indexOf(1, v + 1)) {
      if (!visit(v, mixed)) continue;
      vertices.push(v);
      for (let place = ringEnd[v]; place < first[v + 1]; place++) if (allowed(around[place])) queued[around[place]] = 1;
    }
    const vectors = new Int32Array(3 * vertices.length);
    vertices.forEach((v, place) => {
      for (let axis = 0; axis < 3; axis++) vectors[3 * place + axis] = field[3 * v + axis];
      found[v] = field[3 * v] = field[3 * v + 1] = field[3 * v + 2] = 0;
    });
    return { vertices: new Int32Array(vertices), vectors };
  };
}
