// The skin stream: each vertex's bones and weights, copied, mirrored or blended from its neighbours'.

import { bits, clip } from "../arithmetic.js";
import { isSecond } from "./connectivity.js";
import { Flags, Integers, series, signedSeries } from "./entropy.js";
import { demand } from "../errors.js";
import { WEIGHTS } from "../limits.js";
import { Predictor } from "./stencils.js";

/** @import { Topology } from "./connectivity.js" */
/** @import { RangeDecoder } from "./entropy.js" */
/** @typedef {{bones: number[], weights: number[]}} Row Vertices with the same weights may share one. */

const { abs, floor, max, min } = Math;

/**
 * The bone numbered `bones` stands for none.
 * @param {RangeDecoder} coder
 * @param {Topology} topology
 * @param {number} bones
 * @param {number} total of a row's weights
 */
export function readSkin(coder, topology, bones, total) {
  const { polygons, stencils, twins } = topology;
  const { count, around, first, ringEnd } = polygons;
  const swap = readSwaps(coder, twins, bones);
  const blender = new Blender(coder, topology, bones, total);
  const flags = new Flags(coder);
  const { rows, missed } = blender;
  const mirrored = new Uint8Array(count).fill(1);
  const copied = new Uint8Array(count).fill(1);

  /** @param {number} v @returns {Row} */
  function readRow(v) {
    const base = stencils.bases[v];
    if (isSecond(twins, v)) {
      const { bones: others, weights } = rows[twins[v]];
      const swapped = others.map((bone) => swap[bone]);
      const context = mirrored[base] + 2 * mirrored[polygons.ringLead(v, base)] + 4 * +(weights.length === 1);
      if (swapped.every((bone, place) => swapped.indexOf(bone) === place) && (mirrored[v] = flags.read(-1 - context))) {
        missed[v] = missed[twins[v]];
        return { bones: swapped, weights };
      }
    }
    if (base >= 0) {
      let even = true;
      for (let place = first[v]; even && place < ringEnd[v]; place++) even = alike(rows[around[place]], rows[base]);
      const context = ((2 * min(polygons.ringSize(v), 3) + +even) * 2 + copied[base]) * 2;
      if ((copied[v] = flags.read(context + +(rows[base].bones.length === 1)))) {
        missed[v] = floor(missed[base] / 2);
        return rows[base];
      }
    }
    return blender.read(v);
  }

  for (let v = 0; v < count; v++) WEIGHTS.check(count * (rows[v] = readRow(v)).bones.length);
  return rows;
}

/** @param {Row} a @param {Row} b */
function alike(a, b) {
  if (a === b) return true;
  return (
    a.bones.length === b.bones.length && a.bones.every((bone, n) => b.weights[b.bones.indexOf(bone)] === a.weights[n])
  );
}

/**
 * The bone on the other side of each.
 * @param {RangeDecoder} coder
 * @param {Int32Array} twins
 * @param {number} bones
 */
function readSwaps(coder, twins, bones) {
  const steps = signedSeries(coder, 4);
  const mirrors = twins.some((twin) => twin >= 0);
  let shift = 0;
  return Array.from({ length: bones + 1 }, (_, bone) => {
    const other = mirrors && bone < bones ? bone + (shift += steps()) : bone;
    demand(other >= 0 && other <= bones, "a weight's bone does not exist");
    return other;
  });
}

/** Reads the rows that are no copies. */
class Blender {
  /** @param {RangeDecoder} coder @param {Topology} topology @param {number} bones @param {number} total */
  constructor(coder, { polygons, stencils }, bones, total) {
    this.polygons = polygons;
    this.bases = stencils.bases;
    this.total = total;
    this.predictor = new Predictor(coder, stencils);
    this.flags = new Flags(coder);
    this.misses = new Integers(coder);
    this.jumps = signedSeries(coder, 4);
    this.rank = series(coder, 2);
    /** @type {Row[]} */
    this.rows = [];
    this.missed = new Float64Array(polygons.count);
    /** For each leading bone, those that last joined it. @type {number[][]} */
    this.recent = Array.from({ length: bones + 1 }, () => []);
    /** For each candidate: how many neighbours have it, and its predicted weight in 64ths. */
    this.holders = new Int32Array(bones + 1);
    this.guesses = new Int32Array(bones + 1);
  }

  /**
   * The bones of these neighbours, likeliest first.
   * @param {number} v
   * @param {number[]} neighbours
   */
  #candidates(v, neighbours) {
    const { rows, holders, guesses, predictor } = this;
    const candidates = [];
    for (const neighbour of neighbours) {
      for (const bone of rows[neighbour].bones) {
        if (holders[bone]++) continue;
        candidates.push(bone);
        guesses[bone] = 32;
      }
    }
    for (let term = predictor.starts[v]; term < predictor.starts[v + 1]; term++) {
      const { bones, weights } = rows[predictor.vertices[term]];
      for (let n = 0; n < bones.length; n++) guesses[bones[n]] += predictor.weights[term] * weights[n];
    }
    return candidates.sort((a, b) => (-guesses[a] >> 6) - (-guesses[b] >> 6) || a - b);
  }

  /** @param {number} v @returns {Row} */
  read(v) {
    const { polygons, flags, misses, total, holders } = this;
    const neighbours = [];
    for (let place = polygons.first[v]; place < polygons.ringEnd[v]; place++) neighbours.push(polygons.around[place]);
    if (!neighbours.length && v) neighbours.push(this.bases[v]);
    const expected = polygons.ringMean(this.missed, v, v ? this.missed[this.bases[v]] : 0);
    const widest = neighbours.reduce((most, neighbour) => max(most, this.rows[neighbour].bones.length), 0);
    const candidates = this.#candidates(v, neighbours);
    const lead = v ? candidates[0] : 0;
    /** @type {Row} */
    const row = { bones: [], weights: [] };
    const { bones, weights } = row;
    let missed = 0;
    for (let place = 1; place < candidates.length; place++) {
      const bone = candidates[place];
      const n = bones.length;
      const guess = clip(this.guesses[bone] >> 6, 1, total);
      const size = bits(floor((255 * guess) / total));
      if (
        !flags.read(((2 * size + +(holders[bone] === neighbours.length)) * 2 + +(n + 1 >= widest)) * 2 + +(n === 3))
      ) {
        continue;
      }
      const miss = misses.signed(size, floor((expected * (size + 2)) / 8) + floor(n ? (4 * missed) / n : expected / 4));
      bones.push(bone);
      weights.push(guess + miss);
      missed += abs(miss);
    }
    this.missed[v] = floor((expected + floor((16 * missed) / max(1, bones.length))) / 2);
    while (flags.read(-1 - 5 * min(bones.length, 4) - min(widest, 4))) {
      const alone = bones.push(this.#readNewcomer(lead, bones)) === 1;
      weights.push(alone && flags.read(-65) ? total : 1 + misses.unsigned(9, expected + (total >> 3)));
    }
    for (const bone of candidates) holders[bone] = 0;
    const left = weights.reduce((rest, weight) => rest - weight, total);
    demand(left >= 0 && weights.every((weight) => weight > 0), "a vertex's weights are impossible");
    if (left) {
      bones.push(lead);
      weights.push(left);
    }
    return row;
  }

  /**
   * A bone that was not predicted.
   * @param {number} lead
   * @param {number[]} taken
   */
  #readNewcomer(lead, taken) {
    const recent = this.recent[lead];
    const options = recent.filter((bone) => !this.holders[bone] && !taken.includes(bone));
    const bone = options.length && this.flags.read(-64) ? options[this.rank()] : lead + this.jumps();
    demand(
      bone >= 0 && bone < this.recent.length && bone !== lead && !taken.includes(bone),
      "a weight's bone is impossible",
    );
    this.recent[lead] = [bone, ...recent.slice(0, 15).filter((other) => other !== bone)];
    return bone;
  }
}
