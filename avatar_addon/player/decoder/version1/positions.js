// The positions stream: each vertex on the grid, and then the corner at which each face begins.

import { divide, mirrorSigns, squared, taxicab } from "../arithmetic.js";
import { isSecond } from "./connectivity.js";
import { Flags, Integers } from "./entropy.js";
import { demand } from "../errors.js";
import { PLACES, Predictor } from "./stencils.js";

/** @import { Topology } from "./connectivity.js" */
/** @import { RangeDecoder } from "./entropy.js" */

const { abs, floor, min } = Math;
const FLAT = 64;
const STEEP = 32;

/** @param {RangeDecoder} coder @param {Topology} topology @param {number} mirrorAxis */
export function readPositions(coder, topology, mirrorAxis) {
  const { polygons, stencils, twins } = topology;
  const { count, around, first, ringEnd } = polygons;
  const predictor = new Predictor(coder, stencils);
  const signs = mirrorSigns(mirrorAxis);
  const flags = new Flags(coder);
  const misses = new Integers(coder);
  const skewMisses = new Integers(coder);
  const positions = new Int32Array(3 * count);
  const skews = new Int32Array(3 * count);
  const missed = new Float64Array(count);
  const flat = new Float64Array(count).fill(FLAT);
  const steep = new Float64Array(count).fill(STEEP);
  const point = new Float64Array(3);
  const normal = new Float64Array(3);
  let onPlane = 1;
  let lastSecond = 0; // vertex 0 is never second, so its skew and miss are zero

  /** @param {number} v */
  function mirror(v) {
    let seconds = 0;
    let uneven = 0;
    let expected = 0;
    point[0] = point[1] = point[2] = 0;
    /** @param {number} other */
    const include = (other) => {
      for (let axis = 0; axis < 3; axis++) point[axis] += skews[3 * other + axis];
      if (skews[3 * other] || skews[3 * other + 1] || skews[3 * other + 2]) uneven++;
      expected += missed[other];
    };
    for (let place = first[v]; place < ringEnd[v]; place++) {
      if (!isSecond(twins, around[place])) continue;
      include(around[place]);
      seconds++;
    }
    if (seconds) {
      for (let axis = 0; axis < 3; axis++) point[axis] = divide(point[axis], seconds);
      expected = floor(expected / seconds);
    } else {
      include(lastSecond);
    }
    const near = min(seconds, 2);
    const twin = twins[v];
    const skewed = flags.read((3 * near + min(uneven, 2)) * 3 + min(taxicab(point[0], point[1], point[2]), 2));
    let total = 0;
    for (let axis = 0; axis < 3; axis++) {
      const miss = skewed ? skewMisses.signed(near, expected + 2 * total + 2) : 0;
      const skew = skewed ? point[axis] + miss : 0;
      total += abs(miss);
      skews[3 * v + axis] = skew;
      point[axis] = signs[axis] * positions[3 * twin + axis] + skew;
    }
    missed[v] = floor((3 * expected + 16 * total) / 6);
    flat[v] = flat[twin];
    steep[v] = steep[twin];
    lastSecond = v;
  }

  /**
   * Sets `normal` from the guess in `point`, and returns the reach.
   * @param {number} v
   */
  function spanPlane(v) {
    const far = stencils.places[PLACES * v + 1];
    const partner = 3 * (far >= 0 ? far : stencils.places[PLACES * v]);
    normal[0] = normal[1] = normal[2] = 0;
    if (partner < 0) return 0;
    const base = 3 * stencils.bases[v];
    const x = positions[base];
    const y = positions[base + 1];
    const z = positions[base + 2];
    const ax = point[0] - x;
    const ay = point[1] - y;
    const az = point[2] - z;
    const bx = positions[partner] - x;
    const by = positions[partner + 1] - y;
    const bz = positions[partner + 2] - z;
    const reach = taxicab(ax, ay, az) + taxicab(bx, by, bz);
    if (reach < 16384) {
      normal[0] = ay * bz - az * by;
      normal[1] = az * bx - ax * bz;
      normal[2] = ax * by - ay * bx;
    }
    return reach;
  }

  /** @param {number} v */
  function predict(v) {
    const grade = stencils.kinds[v] & 7;
    const base = stencils.bases[v];
    for (let axis = 0; axis < 3; axis++) point[axis] = predictor.guess(positions, 3, axis, v);
    const reach = spanPlane(v);
    const nx = abs(normal[0]);
    const ny = abs(normal[1]);
    const nz = abs(normal[2]);
    const l = nx > ny && nx > nz ? 0 : ny > nz ? 1 : 2;
    const i = l === 0 ? 1 : 0;
    const j = l === 2 ? 1 : 2;
    let f = floor((3 * polygons.ringMean(flat, v, base < 0 ? FLAT : flat[base]) + reach + 2) / 4);
    let s = floor((6 * polygons.ringMean(steep, v, base < 0 ? STEEP : steep[base]) + reach + 4) / 8);
    if (grade >= 3) f = s = grade === 3 ? 4 * f : 1024;
    const pinned = twins[v] === v && (onPlane = flags.read(-1 - onPlane)) ? mirrorAxis : -1;
    const d1 = pinned === i ? -point[i] : misses.signed(grade, f);
    f = floor((3 * f + 16 * abs(d1)) / 4);
    const d2 = pinned === j ? -point[j] : misses.signed(5 + grade, f);
    if (normal[l]) point[l] += floor((normal[l] - 2 * (normal[i] * d1 + normal[j] * d2)) / (2 * normal[l]));
    const m = 8 * (abs(d1) + abs(d2));
    s = floor((6 * s + m) / 8);
    const d3 = pinned === l ? -point[l] : misses.signed(10 + grade, s);
    point[i] += d1;
    point[j] += d2;
    point[l] += d3;
    if (grade < 3) {
      flat[v] = floor((f + m) / 2);
      steep[v] = floor((s + 16 * abs(d3)) / 2);
    } else if (grade === 3) {
      flat[v] = steep[v] = floor((m + 16 * abs(d3)) / 8);
    }
  }

  for (let v = 0; v < count; v++) {
    if (isSecond(twins, v)) mirror(v);
    else predict(v);
    demand(taxicab(point[0], point[1], point[2]) < 2 ** 22, "a vertex is off the grid");
    for (let axis = 0; axis < 3; axis++) positions[3 * v + axis] = point[axis];
  }
  return { positions, turns: readTurns(coder, topology, positions) };
}

/** @param {Int32Array} positions @param {number} a @param {number} b */
export function squaredDistance(positions, a, b) {
  const p = 3 * a;
  const q = 3 * b;
  return squared(positions[p] - positions[q], positions[p + 1] - positions[q + 1], positions[p + 2] - positions[q + 2]);
}

/** @param {RangeDecoder} coder @param {Topology} topology @param {Int32Array} positions */
function readTurns(coder, { polygons, twinFaces }, positions) {
  const { sizes, starts, vertex, opposite } = polygons;
  const flags = new Flags(coder);
  const turns = new Int32Array(sizes.length);
  const agreed = new Uint8Array(sizes.length).fill(1);
  for (let face = 0; face < sizes.length; face++) {
    if (sizes[face] !== 4) continue;
    const start = starts[face];
    const twin = twinFaces[face];
    const p = squaredDistance(positions, vertex[start], vertex[start + 2]);
    const q = squaredDistance(positions, vertex[start + 1], vertex[start + 3]);
    let context = +(8 * p > 7 * q) + +(p > q) + +(7 * p > 8 * q);
    let votes = 0;
    let firstAgreed = 1;
    for (let k = 0; k < 4 && votes < 2; k++) {
      const across = opposite[start + k];
      const other = across < 0 ? face : polygons.face[across];
      if (other >= face || sizes[other] !== 4) continue;
      context = 3 * context + 1 + (turns[other] ^ ((across - starts[other] + k) & 1));
      if (!votes++) firstAgreed = agreed[other];
    }
    context = 3 * context + votes;
    if (twin >= 0) context = (2 * context + turns[twin]) * 2 + firstAgreed;
    turns[face] = flags.read(2 * context + +(twin >= 0));
    agreed[face] = +(twin < 0 || turns[face] === turns[twin]);
  }
  for (let face = 0; face < sizes.length; face++) if (sizes[face] > 4) turns[face] = coder.below(sizes[face]);
  return turns;
}
