// Normals: a step on a hexagonal grid around a prediction from the surface itself.

import { divide, isqrt, mirrorSigns, setDirection, squared } from "../arithmetic.js";
import { Flags, Integers, signedSeries } from "./entropy.js";
import { demand } from "../errors.js";
import { checkedWeight } from "./stencils.js";

/** @import { RangeDecoder } from "./entropy.js" */
/** @import { Polygons } from "./polygons.js" */
/** @import { Wedges } from "./wedges.js" */

const { abs, floor } = Math;
const SIZES = [2, 4, 6, 10, 16, 28, 56].map((size) => size * size);

/**
 * Vectors of about 4096, one for each wedge.
 * @param {RangeDecoder} coder
 * @param {Wedges} wedges
 * @param {Int32Array} positions
 * @param {Int32Array} facings
 * @param {number} mirrorAxis
 */
export function readNormals(coder, wedges, positions, facings, mirrorAxis) {
  const { polygons, twins } = wedges;
  const { count, around, first, ringEnd } = polygons;
  const signs = mirrorSigns(mirrorAxis);
  const { plain, sizes } = surfaceNormals(wedges, positions, facings);
  const smooth = readAxes(coder, plain);
  const { wide, near } = neighbourhoods(polygons, smooth);
  const kinds = sizes.map((size, w) => (2 * size + +(polygons.ringSize(w) > 1)) * 2 + +(twins[w] >= 0));
  const weights = new Int32Array(4 * 32);
  const readWeight = signedSeries(coder, 16);
  for (let kind = 0; kind < 32; kind++) {
    if (kinds.includes(kind)) for (let n = 0; n < 4; n++) weights[4 * kind + n] = checkedWeight(readWeight());
  }
  const flags = new Flags(coder);
  const misses = new Integers(coder);
  const guess = new Float64Array(3);
  const normals = new Int32Array(3 * count);
  const missed = new Float64Array(count);
  const mirrored = new Uint8Array(count).fill(1);
  let expected = 16;
  let alike = 1;
  let over = 0;

  /** @param {number} w */
  function predict(w) {
    const k = 4 * kinds[w];
    const ring = polygons.ringSize(w);
    for (let axis = 0, at = 3 * w, twin = 3 * twins[w]; axis < 3; axis++, at++, twin++) {
      let sum = 0;
      for (let place = first[w]; place < ringEnd[w]; place++) sum += normals[3 * around[place] + axis];
      guess[axis] = 64 * smooth[at] + weights[k] * (wide[at] - smooth[at]) + weights[k + 1] * (near[at] - smooth[at]);
      if (twin >= 0) guess[axis] += weights[k + 3] * signs[axis] * (normals[twin] - smooth[twin]);
      if (ring) guess[axis] += floor((weights[k + 2] * sum) / ring) - weights[k + 2] * near[at];
    }
    const length = isqrt(squared(guess[0], guess[1], guess[2]));
    over = flags.read(4 + over);
    for (let axis = 0; axis < 3; axis++) {
      guess[axis] = (1 - 2 * over) * (length >= 4096 ? floor((4096 * guess[axis]) / length) : axis === 2 ? 4096 : 0);
    }
  }

  /** @param {number} w */
  function correct(w) {
    const at = 3 * w;
    const rough =
      isqrt(squared(wide[at] - smooth[at], wide[at + 1] - smooth[at + 1], wide[at + 2] - smooth[at + 2])) >> 4;
    const context = 3 * sizes[w] + +(rough > 12) + +(rough > 40);
    expected = polygons.ringMean(missed, w, expected);
    const row = misses.signed(context, expected);
    const column = misses.signed(24 + 2 * context + (row & 1), floor((3 * expected + 16 * abs(row)) / 4));
    demand(abs(row) + abs(column) < 512, "a normal is impossible");
    expected = missed[w] = (expected + 8 * (abs(row) + abs(column))) >> 1;
    stepAside(normals, at, guess, 30 * (2 * column - (row & 1) * (column > 0 ? 1 : -1)), 52 * row);
  }

  for (let w = 0; w < count; w++) {
    const twin = twins[w];
    if (twin >= 0 && (alike = mirrored[w] = flags.read(2 * alike + mirrored[polygons.ringLead(w, w)]))) {
      for (let axis = 0; axis < 3; axis++) normals[3 * w + axis] = signs[axis] * normals[3 * twin + axis];
      missed[w] = missed[twin];
    } else {
      predict(w);
      correct(w);
    }
  }
  return normals;
}

/**
 * Writes the point at (u, v) of the stereographic plane around `pole`.
 * @param {Int32Array} normals
 * @param {number} at
 * @param {Float64Array} pole
 * @param {number} u
 * @param {number} v
 */
function stepAside(normals, at, pole, u, v) {
  const x = pole[0];
  const y = pole[1];
  const z = pole[2];
  const aboutX = abs(x) < 2048;
  const length = isqrt(aboutX ? y * y + z * z : x * x + y * y);
  const ax = aboutX ? 0 : floor((4096 * y) / length);
  const az = aboutX ? floor((-4096 * y) / length) : 0;
  const ay = floor((4096 * (aboutX ? z : -x)) / length);
  const keep = 16e6 - u * u - v * v;
  const whole = 16e6 + u * u + v * v;
  normals[at] = floor((keep * x + 8000 * (u * ax + v * ((y * az - z * ay) >> 12))) / whole);
  normals[at + 1] = floor((keep * y + 8000 * (u * ay + v * ((z * ax - x * az) >> 12))) / whole);
  normals[at + 2] = floor((keep * z + 8000 * (u * az + v * ((x * ay - y * ax) >> 12))) / whole);
}

/**
 * Each wedge's angle-weighted normal, and a grade for its shortest edge.
 * @param {Wedges} wedges
 * @param {Int32Array} positions
 * @param {Int32Array} facings
 */
function surfaceNormals({ polygons, vertices }, positions, facings) {
  const { vertex: wedge, next, previous, face, count } = polygons;
  const edges = new Int32Array(3 * wedge.length);
  const sizes = new Uint8Array(count).fill(SIZES.length);
  for (let corner = 0; corner < wedge.length; corner++) {
    const a = wedge[corner];
    const b = wedge[next[corner]];
    const from = 3 * vertices[a];
    const to = 3 * vertices[b];
    const x = positions[to] - positions[from];
    const y = positions[to + 1] - positions[from + 1];
    const z = positions[to + 2] - positions[from + 2];
    const length = squared(x, y, z);
    setDirection(edges, corner, x, y, z);
    while (sizes[a] && length < SIZES[sizes[a] - 1]) sizes[a]--;
    while (sizes[b] && length < SIZES[sizes[b] - 1]) sizes[b]--;
  }
  const sums = new Float64Array(3 * count);
  const plain = new Int32Array(3 * count);
  for (let corner = 0; corner < wedge.length; corner++) {
    const a = 3 * corner;
    const b = 3 * previous[corner];
    const chord = isqrt(squared(edges[a] + edges[b], edges[a + 1] + edges[b + 1], edges[a + 2] + edges[b + 2]));
    const angle = (chord + floor((chord * chord * chord) / 2 ** 28) + 16) >> 5;
    for (let axis = 0; axis < 3; axis++) sums[3 * wedge[corner] + axis] += facings[3 * face[corner] + axis] * angle;
  }
  for (let w = 0; w < count; w++) setDirection(plain, w, sums[3 * w], sums[3 * w + 1], sums[3 * w + 2]);
  return { plain, sizes };
}

/**
 * Some files hold their normals in other axes than their positions.
 * @param {RangeDecoder} coder
 * @param {Int32Array} plain
 */
function readAxes(coder, plain) {
  const picks = [0, 1, 2].map(() => coder.below(3));
  const signs = [0, 1, 2].map(() => 1 - 2 * coder.raw(1));
  const turned = new Int32Array(plain.length);
  for (let at = 0; at < plain.length; at += 3) {
    for (let axis = 0; axis < 3; axis++) turned[at + axis] = signs[axis] * plain[at + picks[axis]];
  }
  return turned;
}

/**
 * The means of all neighbours, and of the lower ones.
 * @param {Polygons} polygons
 * @param {Int32Array} smooth
 */
function neighbourhoods({ count, around, first, ringEnd }, smooth) {
  const wide = new Int32Array(3 * count);
  const near = new Int32Array(3 * count);
  const sums = new Float64Array(3);
  for (let w = 0; w < count; w++) {
    for (let axis = 0; axis < 3; axis++) {
      let sum = 0;
      let place = first[w];
      for (; place < ringEnd[w]; place++) sum += smooth[3 * around[place] + axis];
      near[3 * w + axis] = place > first[w] ? divide(sum, place - first[w]) : smooth[3 * w + axis];
      for (; place < first[w + 1]; place++) sum += smooth[3 * around[place] + axis];
      sums[axis] = sum + smooth[3 * w + axis];
    }
    setDirection(wide, w, sums[0], sums[1], sums[2]);
  }
  return { wide, near };
}
