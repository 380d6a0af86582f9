// UVs: predicted by unfolding the surface, or from the wedge on the other side of the mirror.

import { clip, divide, isqrt, setDirection, squared } from "../arithmetic.js";
import { Integers } from "./entropy.js";
import { demand } from "../errors.js";
import { PLACES, Predictor, Stencils } from "./stencils.js";

/** @import { Wedges } from "./wedges.js" */

const { abs, floor, max, min } = Math;
const MISS = 64;

/**
 * @param {import("./entropy.js").RangeDecoder} coder
 * @param {Wedges} wedges
 * @param {Int32Array} positions
 * @param {number} one the integer that stands for 1.0
 */
export function readUvs(coder, wedges, positions, one) {
  const { polygons, twins } = wedges;
  const { count, around, first, ringEnd } = polygons;
  const stencils = new Stencils(polygons);
  const predictor = new Predictor(coder, stencils, unfold(stencils, wedges.vertices, positions));
  const misses = new Integers(coder);
  const uvs = new Int32Array(2 * count + 2);
  const missed = new Float64Array(count);
  const guesses = new Float64Array(8);
  const scores = new Int32Array(4 * count);
  let scored = 0; // the wedge whose scores are the latest; those of wedge 0 stay zero

  /**
   * Sets guesses 1 to 3, and returns the number of guides.
   * @param {number} w
   */
  function guessFromTwin(w) {
    let guides = 0;
    let earliest = 0;
    for (let place = first[w]; place < ringEnd[w]; place++) {
      if (twins[around[place]] < 0) continue;
      scored = around[place];
      if (!guides++) earliest = scored;
    }
    const twin = 2 * twins[w];
    const from = 2 * twins[scored];
    const au = guides ? uvs[2 * scored] : 0;
    const av = guides ? uvs[2 * scored + 1] : 0;
    const du = uvs[twin] - (guides ? uvs[from] : 0);
    const dv = uvs[twin + 1] - (guides ? uvs[from + 1] : 0);
    guesses[2] = guesses[6] = au + du;
    guesses[3] = guesses[5] = av + dv;
    guesses[4] = (guides ? au : one) - du;
    guesses[7] = guides ? av - dv : dv;
    if (guides < 2) return guides;
    const bu = uvs[2 * earliest] - au;
    const bv = uvs[2 * earliest + 1] - av;
    const ru = uvs[2 * twins[earliest]] - uvs[from];
    const rv = uvs[2 * twins[earliest] + 1] - uvs[from + 1];
    if ((ru || rv) && abs(bu) + abs(bv) + abs(ru) + abs(rv) + abs(du) + abs(dv) < 65536) {
      const cos = bu * ru - bv * rv;
      const sin = bu * rv + bv * ru;
      guesses[6] = au + divide(cos * du + sin * dv, ru * ru + rv * rv);
      guesses[7] = av + divide(sin * du - cos * dv, ru * ru + rv * rv);
    }
    return guides;
  }

  /** @param {number} w */
  function readWedge(w) {
    const inherited = w ? missed[stencils.bases[w]] : MISS;
    let context = stencils.kinds[w] & 7;
    let expected = polygons.ringMean(missed, w, inherited);
    let best = 0;
    for (let part = 0; part < 2; part++) guesses[part] = floor((predictor.predict(uvs, 2, part, w) + 2048) / 4096);
    if (twins[w] >= 0) {
      const guides = guessFromTwin(w);
      best = 1;
      for (let n = 2; n <= 4; n++) if (scores[4 * scored + (n & 3)] < scores[4 * scored + best]) best = n & 3;
      if (best) {
        context = 5 + min(guides, 2);
        expected = scores[4 * scored + best] >> 1;
      }
    }
    expected = context === 4 ? 2 * one : context === 3 ? 4 * expected : expected;
    const du = misses.signed(context, expected);
    const dv = misses.signed(8 + context, floor((2 * expected + 16 * abs(du)) / 3));
    const u = guesses[2 * best] + du;
    const v = guesses[2 * best + 1] + dv;
    const m = 8 * (abs(du) + abs(dv));
    demand(abs(u) + abs(v) < 2 ** 28, "a UV is impossible");
    uvs[2 * w] = u;
    uvs[2 * w + 1] = v;
    missed[w] = context === 4 || context === 5 ? inherited : context === 3 ? m / 4 : floor((expected + m) / 2);
    if (twins[w] < 0) return;
    for (let n = 0; n < 4; n++) {
      const before = scores[4 * scored + n];
      const error = 8 * (abs(u - guesses[2 * n]) + abs(v - guesses[2 * n + 1]));
      scores[4 * w + n] = context === 5 ? before : (before >> 1) + min(2 ** 20, error);
    }
    scored = w;
  }

  for (let w = 0; w < count; w++) readWedge(w);
  return uvs;
}

/**
 * The weights that lay each wedge's triangle flat beside its neighbour's.
 * @param {Stencils} stencils
 * @param {Int32Array} vertices
 * @param {Int32Array} positions
 */
function unfold({ bases, places, kinds: plainKinds }, vertices, positions) {
  const kinds = plainKinds.slice();
  const weights = new Int32Array(places.length);
  const along = new Int32Array(3);
  let base = 0;
  /** @param {number} w @param {number} axis */
  const offset = (w, axis) => positions[3 * vertices[w] + axis] - positions[base + axis];
  /** @param {number} w */
  const ahead = (w) => offset(w, 0) * along[0] + offset(w, 1) * along[1] + offset(w, 2) * along[2];
  /** @param {number} part */
  const coarse = (part) => clip(floor(part / 256), -(2 ** 24), 2 ** 24);
  /** @param {number} w */
  function height(w) {
    const x = offset(w, 0);
    const y = offset(w, 1);
    const z = offset(w, 2);
    const a = along[0];
    const b = along[1];
    const c = along[2];
    return isqrt(squared(coarse(y * c - z * b), coarse(z * a - x * c), coarse(x * b - y * a)));
  }
  for (let w = 0; w < kinds.length; w++) {
    const grade = kinds[w] & 7;
    if (grade > 2) continue;
    const hinge = PLACES * w + +(grade === 2);
    const beyond = PLACES * w + (grade ? 2 : 1);
    base = 3 * vertices[bases[w]];
    setDirection(along, 0, offset(places[hinge], 0), offset(places[hinge], 1), offset(places[hinge], 2));
    const span = max(1, ahead(places[hinge]));
    const ratio = min(32768, divide(4096 * height(w), max(1, height(places[beyond]))));
    weights[hinge] = clip(divide(4096 * ahead(w) + ratio * ahead(places[beyond]), span), -32768, 32768);
    weights[beyond] = -ratio;
    if (span >= 49152) kinds[w] += 65536;
  }
  return { kinds, weights };
}
