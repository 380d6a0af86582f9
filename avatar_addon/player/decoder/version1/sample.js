// A sample stream: the integer values of every channel, over one or more runs of frames.

import { bits, clip, divide } from "../arithmetic.js";
import { Flags, Integers, series, signedSeries } from "./entropy.js";
import { demand } from "../errors.js";

/** @import { Channel, Group } from "./configuration.js" */

const { abs, floor, max, min } = Math;
const [AT_REST, PREDICTED, WAVELET] = [0, 1, 2];
const SLOPES = [0, 0, 2, 3, 4];
const BAND_GAINS = [294, 256, 223, 194, 168, 147, 127, 111, 96, 84, 73, 63];
const LIFTS = [1817, 3616, -217, -6497];
const LARGEST_SIZE = 2 ** 20;
const IMPOSSIBLE = "a track is impossible";

/** @param {number} grade */
function stepOf(grade) {
  const limited = clip(grade, 0, 100);
  return [16, 19, 23, 27][limited & 3] << (limited >> 2);
}

export class Sample {
  /** @param {import("./entropy.js").RangeDecoder} coder @param {Group[]} groups */
  constructor(coder, groups) {
    this.groups = groups;
    this.flags = new Flags(coder);
    this.waves = new Integers(coder);
    this.changes = new Integers(coder);
    this.small = new Integers(coder);
    this.counts = series(coder, 2);
    this.modes = groups.map(() => 3);
    this.anchors = new Float64Array(3 * groups.length);
    this.baseMiss = 512;
    /** What the predicted and the wavelet tracks each carry over from one to the next. */
    this.ways = [0, 4].map((shift) => ({ shift, shifts: signedSeries(coder, 2), detail: 0, side: new Int32Array(0) }));
  }

  /**
   * For each group, the values of each of its channels; nothing for a group at rest.
   * @param {number} length
   */
  readRun(length) {
    const { flags, modes, ways } = this;
    ways.forEach((way, wavelet) =>
      Object.assign(way, { detail: 1 - wavelet, side: new Int32Array(length + 1).fill(1) }),
    );
    /** Without corrections, as links see them. @type {Map<number, Float64Array>} */
    const uncorrected = new Map();
    let before = 0;
    return this.groups.map(({ part, channels }, group) => {
      const context = ((4 * part + modes[group]) * 3 + before) * 2;
      const mode = !flags.read(context) ? AT_REST : length > 1 && flags.read(context + 1) ? WAVELET : PREDICTED;
      before = modes[group] = mode;
      if (mode === AT_REST) return undefined;
      demand(abs((ways[mode - 1].shift += ways[mode - 1].shifts())) <= 64, IMPOSSIBLE);
      const track = channels.map((channel, i) => {
        const linked = channel.links.length > 0 && flags.read(100 + mode) === 1;
        const values = this.#readChannel(channel, +(i > 0), mode, linked, length);
        if (linked) addLinks(values, channel, uncorrected);
        demand(largest(values) < 2 ** 40, IMPOSSIBLE);
        uncorrected.set(channel.index, values);
        return values;
      });
      return this.#corrected(track, channels, length);
    });
  }

  /**
   * @param {Channel} channel
   * @param {number} later
   * @param {number} mode
   * @param {boolean} linked
   * @param {number} length
   */
  #readChannel({ index, grade }, later, mode, linked, length) {
    const way = this.ways[mode - 1];
    const step = stepOf(grade + way.shift);
    const unit = mode === WAVELET ? step >> 2 : step;
    const values = new Float64Array(length);
    const top = bits(length - 1);
    const miss = this.small.signed(later, this.baseMiss);
    this.baseMiss = floor((3 * this.baseMiss + 16 * abs(miss)) / 4);
    const start = (values[0] = (linked ? 0 : divide(this.anchors[index], unit)) + miss) * unit;
    demand(abs(start) < 2 ** 38, IMPOSSIBLE);
    if (!linked) this.anchors[index] = start;
    if (length > 1) {
      // For a wavelet this counts the finest bands, which are left out.
      const most = mode === WAVELET ? top : 4;
      let n = 0;
      while (n < most && this.flags.read(128 + ((4 * mode + min(n, 3)) * 2 + +(n < way.detail)) * 2 + later)) n++;
      way.detail = n;
      if (mode === WAVELET) way.side = this.#readBands(values, top, n, way.side);
      else if (n) way.side = this.#readDifferences(values, SLOPES[n], way.side);
      else values.fill(values[0]);
    }
    demand(largest(values) < floor(2 ** 38 / step), IMPOSSIBLE);
    if (mode === WAVELET) undoWavelet(values, top, step, start);
    else for (let p = 0; p < length; p++) values[p] *= step;
    return values;
  }

  /** @param {Float64Array} x @param {number} slope @param {Int32Array} side the sizes in the channel before */
  #readDifferences(x, slope, side) {
    const sizes = new Int32Array(x.length + 1);
    for (let p = 1, change = 0, recent = 40, usual = 16 * side[1]; p < x.length; p++) {
      usual = (3 * usual + 16 * side[p]) >> 2;
      const here = 20 * side[p] + 4 * side[p + 1] + usual + 64;
      const expected =
        floor((min(recent + floor(abs(change) / 4), LARGEST_SIZE) * here) / (((5 * usual) >> 1) + 64)) + 3;
      const miss = this.changes.signed(p === 1 ? 2 : +(change !== 0), expected);
      change = floor((slope * change + 2) / 4) + (change < 0 ? -miss : miss);
      x[p] = x[p - 1] + change;
      sizes[p] = min(abs(miss), LARGEST_SIZE);
      recent = p === 1 ? 8 * sizes[p] + 8 : (recent + 16 * sizes[p] + 1) >> 1;
    }
    return sizes;
  }

  /** @param {Float64Array} x @param {number} top @param {number} finest @param {Int32Array} side */
  #readBands(x, top, finest, side) {
    const { length } = x;
    const sizes = new Int32Array(length);
    for (let level = top - 1; level >= finest; level--) {
      for (let t = 1 << level, p = t, recent = 0; p < length; p += 2 * t) {
        const way = p & (2 * t) ? -t : t;
        const parent = p + way < length ? p + way : max(0, p - 3 * way);
        const above = sizes[parent];
        const uncle = parent - 4 * way;
        const further = uncle > 0 && uncle < length ? sizes[uncle] : above;
        if (p === t) recent = level < top - 1 ? 6 * above + 10 : 16 * side[p] + 256;
        const cap = ((3 * recent) >> 4) + 2;
        const expected = 10 * recent + 34 * min(above, 2 * cap) + 13 * min(further, 2 * cap) + 23 * min(side[p], cap);
        x[p] = this.waves.signed(min(level, 3), (expected + 4) >> 4);
        sizes[p] = min(abs(x[p]), LARGEST_SIZE);
        recent = (9 * recent + 112 * sizes[p]) >> 4;
      }
    }
    return sizes;
  }

  /** @param {Float64Array[]} track @param {Channel[]} channels @param {number} length */
  #corrected(track, channels, length) {
    const { small } = this;
    const count = this.counts();
    demand(count <= length, IMPOSSIBLE);
    const corrected = count ? track.map((values) => values.slice()) : track;
    for (let left = count, frame = -1, gap = 1; left > 0; left--) {
      const apart = frame < 0 || this.flags.read(110 + +(gap > 0));
      gap = apart ? +(frame >= 0) + small.unsigned(2, floor((16 * (length - frame)) / (left + 1))) : 0;
      frame += 1 + gap;
      const halvings = small.unsigned(3, 8);
      demand(frame < length && halvings <= 8, IMPOSSIBLE);
      for (let i = 0, moved = 0; i < channels.length; i++) {
        const amount = small.signed(4 + 2 * i + moved, 16);
        demand(abs(amount) < 2 ** 16, IMPOSSIBLE);
        corrected[i][frame] += amount * stepOf(channels[i].grade - 4 * halvings);
        if (amount) moved = 1;
      }
    }
    return corrected;
  }
}

/** @param {Float64Array} values */
function largest(values) {
  let most = 0;
  for (let p = 0; p < values.length; p++) most = max(most, abs(values[p]));
  return most;
}

/**
 * The inverse CDF 9/7 transform, in place.
 * @param {Float64Array} y
 * @param {number} top
 * @param {number} step
 * @param {number} base
 */
function undoWavelet(y, top, step, base) {
  const { length } = y;
  y[0] = 0;
  for (let level = top - 1; level >= 0; level--) {
    const t = 1 << level;
    const bandStep = floor((step * BAND_GAINS[level]) / 256);
    for (let p = t; p < length; p += 2 * t) y[p] *= bandStep;
    for (let lift = 0; lift < LIFTS.length; lift++) {
      for (let p = (lift & 1) * t; p < length; p += 2 * t) {
        const a = p > 0 ? p - t : t;
        const b = p + t < length ? p + t : a;
        y[p] -= floor(((y[a] + y[b]) * LIFTS[lift] + 2048) / 4096);
      }
    }
  }
  for (let p = 0; p < length; p++) y[p] += base;
}

/** @param {Float64Array} values @param {Channel} channel @param {Map<number, Float64Array>} earlier */
function addLinks(values, { links }, earlier) {
  const sums = new Float64Array(values.length);
  for (const { channel, gain } of links) {
    const source = earlier.get(channel);
    for (let p = 0; source && p < sums.length; p++) sums[p] += gain * source[p];
  }
  for (let p = 0; p < sums.length; p++) values[p] += floor((sums[p] + 32) / 64);
}
