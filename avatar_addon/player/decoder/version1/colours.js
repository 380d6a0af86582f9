// Vertex colours, as four bytes for each wedge.

import { clip } from "../arithmetic.js";
import { Flags, Integers } from "./entropy.js";
import { demand } from "../errors.js";
import { Predictor, Stencils } from "./stencils.js";

/** @param {import("./entropy.js").RangeDecoder} coder @param {import("./wedges.js").Wedges} wedges */
export function readColours(coder, { polygons, twins }) {
  const { count, around, first, ringEnd } = polygons;
  const stencils = new Stencils(polygons);
  const predictor = new Predictor(coder, stencils);
  const flags = new Flags(coder);
  const misses = new Integers(coder);
  const colours = new Int32Array(4 * count + 4);
  const missed = new Float64Array(count).fill(32);
  const mirrored = new Uint8Array(count).fill(1);
  const copied = new Uint8Array(count).fill(1);

  /** @param {number} a @param {number} b */
  function alike(a, b) {
    for (let part = 0; part < 4; part++) if (colours[4 * a + part] !== colours[4 * b + part]) return false;
    return true;
  }

  /**
   * The wedge whose colour this one takes, or -1.
   * @param {number} w
   */
  function readSource(w) {
    const base = stencils.bases[w];
    if (base < 0) return -1;
    if (twins[w] >= 0 && (mirrored[w] = flags.read(-1 - mirrored[base]))) return twins[w];
    let even = true;
    for (let place = first[w]; even && place < ringEnd[w]; place++) even = alike(around[place], base);
    copied[w] = flags.read((2 * Math.min(polygons.ringSize(w), 2) + +even) * 2 + copied[base]);
    return copied[w] ? base : -1;
  }

  for (let w = 0; w < count; w++) {
    const source = readSource(w);
    if (source >= 0) {
      colours.copyWithin(4 * w, 4 * source, 4 * source + 4);
      continue;
    }
    const expected = polygons.ringMean(missed, w, 512);
    for (let part = 0, lead = 0; part < 4; part++) {
      const guess = predictor.guess(colours, 4, part, w);
      const value = clip(guess + (part < 3 ? lead : 0), 0, 255) + misses.signed(part, expected);
      demand(value >= 0 && value <= 255, "a colour is impossible");
      colours[4 * w + part] = value;
      lead = value - clip(guess, 0, 255);
      if (!part) missed[w] = (expected + 16 * Math.abs(lead)) >> 1;
    }
  }
  return colours;
}
