// Stencils: which lower vertices predict the value at a vertex, and with what weights.

import { Flags, signedSeries } from "./entropy.js";
import { demand } from "../errors.js";

/** @import { Polygons } from "./polygons.js" */

export const PLACES = 9;
const NO_BASE = 4;
const NO_OFFER = 127;
/** By class. The last of each row is the extra weight. */
const USUAL_WEIGHTS = [[64, -64], [56, 0, -24, -24], [0, 0, -48], [32], []];

/** @param {Int32Array} values @param {number} last */
function extended(values, last) {
  const longer = new Int32Array(values.length + 1);
  longer.set(values);
  longer[values.length] = last;
  return longer;
}

/** The offers that corners make in one direction. The number of corners stands for no corner. */
class Offers {
  /** @param {Polygons} polygons @param {Offers} [forwards] the other direction, for offers that go backwards */
  constructor({ vertex, next, previous, opposite, sizes, face, count }, forwards) {
    const none = vertex.length;
    const forward = !forwards;
    this.sizes = sizes;
    this.face = face;
    /** @type {Int32Array} */
    this.vertex = forwards?.vertex ?? extended(vertex, count);
    /** @type {Int32Array} */
    this.step = forwards?.back ?? extended(next, none);
    /** @type {Int32Array} */
    this.back = forwards?.step ?? extended(previous, none);
    this.over = new Int32Array(none + 1).fill(none);
    for (let corner = 0; corner < none; corner++) {
      const across = opposite[forward ? corner : previous[corner]];
      if (across >= 0) this.over[corner] = forward ? across : next[across];
    }
    /** Places 0 to 5 of the last offer made, and then its base; -1 where unknown. */
    this.found = new Int32Array(7);
  }

  /**
   * Returns the offer's cost.
   * @param {number} corner
   */
  make(corner) {
    const { vertex, step, back, over, found } = this;
    const own = vertex[corner];
    const base = step[corner];
    if (vertex[base] >= own) return 8 * NO_BASE;
    const size = this.sizes[this.face[corner]];
    const side = back[corner];
    const beyond = over[base];
    const aside = over[back[side]];
    found[0] = vertex[side];
    found[1] = size === 3 ? own : vertex[step[base]];
    found[2] = vertex[step[step[beyond]]];
    found[3] = vertex[back[beyond]];
    found[4] = vertex[size === 3 ? step[step[over[step[beyond]]]] : back[aside]];
    found[5] = vertex[size === 3 ? back[over[back[beyond]]] : step[step[aside]]];
    found[6] = vertex[base];
    let known = 0;
    for (let place = 0; place < 6; place++) {
      if (found[place] < own) known++;
      else found[place] = -1;
    }
    const hasSide = found[0] >= 0;
    const hasFar = found[1] >= 0;
    const hasPair = found[2] >= 0 && found[3] >= 0;
    const grade =
      size === 4 && hasSide && hasFar ? 0 : size === 3 && hasSide && hasPair ? 1 : hasFar && hasPair ? 2 : 3;
    return 8 * grade - known;
  }
}

/** @param {number} cost */
const classOf = (cost) => (cost + 7) >> 3;

export class Stencils {
  /** @param {Polygons} polygons */
  constructor(polygons) {
    const { vertex, count } = polygons;
    const total = vertex.length;
    const forwards = new Offers(polygons);
    const ways = [forwards, new Offers(polygons, forwards)];
    /** -1 for none. */
    this.bases = new Int32Array(count);
    /** `PLACES` for each vertex; -1 where unknown. */
    this.places = new Int32Array(PLACES * count).fill(-1);
    /** The class is the lowest three bits. */
    this.kinds = new Int32Array(count);
    const [best, second] = [0, 1].map(() => ({
      offers: new Int32Array(count),
      costs: new Int8Array(count).fill(NO_OFFER),
    }));
    for (let way = 0; way < 2; way++) {
      for (let corner = 0; corner < total; corner++) {
        const v = vertex[corner];
        const cost = ways[way].make(corner);
        const elsewhere = corner !== best.offers[v] >> 1;
        if (cost < best.costs[v]) {
          if (elsewhere) {
            second.offers[v] = best.offers[v];
            second.costs[v] = best.costs[v];
          }
          best.offers[v] = 2 * corner + way;
          best.costs[v] = cost;
        } else if (elsewhere && cost < second.costs[v]) {
          second.offers[v] = 2 * corner + way;
          second.costs[v] = cost;
        }
      }
    }
    for (let v = 0; v < count; v++) {
      this.bases[v] = v - 1;
      this.kinds[v] = NO_BASE;
      if (classOf(best.costs[v]) >= NO_BASE) continue;
      this.#take(v, ways, best.offers[v], classOf(second.costs[v]) < 2 ? second.offers[v] : -1);
    }
  }

  /**
   * An offer is twice its corner, plus its way.
   * @param {number} v
   * @param {Offers[]} ways
   * @param {number} best
   * @param {number} second
   */
  #take(v, ways, best, second) {
    const { places } = this;
    const at = PLACES * v;
    const { sizes, face } = ways[0];
    const grade = classOf(ways[best & 1].make(best >> 1));
    let { found } = ways[best & 1];
    let mask = +(sizes[face[best >> 1]] === 3) << 9;
    this.bases[v] = found[6];
    for (let place = 0; place < 6; place++) {
      if (place < 2 || (grade < 3 && found[place ^ 1] >= 0)) places[at + place] = found[place];
    }
    if (second >= 0) {
      const inTriangle = sizes[face[second >> 1]] === 3;
      ways[second & 1].make(second >> 1);
      found = ways[second & 1].found;
      places[at + 6] = found[6];
      places[at + 7] = found[0];
      places[at + 8] = found[inTriangle ? 2 : 1];
      mask |= +inTriangle << 10;
    }
    for (let place = 0; place < PLACES; place++) mask |= +(places[at + place] >= 0) << place;
    this.kinds[v] = 8 * mask + grade;
  }
}

/** Stencils with the weights that a stream gives them. The terms of `v` run from `starts[v]` to `starts[v + 1]`. */
export class Predictor {
  /**
   * @param {import("./entropy.js").RangeDecoder} coder
   * @param {Stencils} stencils
   * @param {{kinds: Int32Array, weights: Int32Array}} [unfolding] for UVs, whose predictions count in 4096ths
   */
  constructor(coder, { bases, places, kinds: plainKinds }, unfolding) {
    const kinds = unfolding?.kinds ?? plainKinds;
    const rows = readWeights(coder, kinds, !!unfolding);
    this.starts = new Int32Array(bases.length + 1);
    this.vertices = new Int32Array((PLACES + 1) * bases.length);
    this.weights = new Int32Array((PLACES + 1) * bases.length);
    for (let v = 1, filled = 0; v < bases.length; v++) {
      const row = /** @type {Int32Array} */ (rows.get(kinds[v]));
      let left = unfolding ? 4096 : 64;
      for (let place = 0, at = PLACES * v; place < PLACES; place++, at++) {
        if (places[at] < 0) continue;
        this.vertices[filled] = places[at];
        left -= this.weights[filled++] = unfolding
          ? 64 * row[place] + ((row[PLACES] * unfolding.weights[at]) >> 6)
          : row[place];
      }
      this.vertices[filled] = bases[v];
      this.weights[filled++] = left;
      this.starts[v + 1] = filled;
    }
  }

  /**
   * One part of vectors of `width` numbers.
   * @param {Int32Array} values
   * @param {number} width
   * @param {number} part
   * @param {number} v
   */
  predict(values, width, part, v) {
    let sum = 0;
    for (let term = this.starts[v]; term < this.starts[v + 1]; term++) {
      sum += this.weights[term] * values[width * this.vertices[term] + part];
    }
    return sum;
  }

  /**
   * The same, from 64ths to the nearest integer.
   * @param {Int32Array} values
   * @param {number} width
   * @param {number} part
   * @param {number} v
   */
  guess(values, width, part, v) {
    return Math.floor((this.predict(values, width, part, v) + 32) / 64);
  }
}

/** @param {import("./entropy.js").RangeDecoder} coder @param {Int32Array} kinds @param {boolean} withExtra */
function readWeights(coder, kinds, withExtra) {
  const flags = new Flags(coder);
  const changes = signedSeries(coder, 12);
  /** @type {Map<number, Int32Array>} */
  const rows = new Map();
  for (const kind of Int32Array.from(new Set(kinds)).sort()) {
    const row = new Int32Array(PLACES + 1);
    const changed = (kind & 7) !== NO_BASE && flags.read(0);
    row.set(USUAL_WEIGHTS[kind & 7]);
    for (let place = 0; changed && place <= PLACES; place++) {
      if (place < PLACES ? (kind >> (3 + place)) & 1 : withExtra) row[place] = checkedWeight(row[place] + changes());
    }
    rows.set(kind, row);
  }
  return rows;
}

/** @param {number} weight */
export function checkedWeight(weight) {
  demand(Math.abs(weight) <= 256, "a prediction's weight is impossible");
  return weight;
}
