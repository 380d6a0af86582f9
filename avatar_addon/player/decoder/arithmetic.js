// The format's notation. Its integers reach 2⁵³, so `>>` serves only where they are known to fit 32 bits.

/** @typedef {Int32Array | Float64Array | number[]} Numbers */

const { abs, floor, max, min, sqrt } = Math;

export const POWERS_OF_TWO = Float64Array.from({ length: 64 }, (_, exponent) => 2 ** exponent);

/**
 * The number of binary digits.
 * @param {number} n
 */
export function bits(n) {
  return n < 2 ** 32 ? 32 - Math.clz32(n) : 64 - Math.clz32(n / 2 ** 32);
}

/** @param {number} n */
export function isqrt(n) {
  const root = floor(sqrt(n));
  return root * root > n ? root - 1 : root;
}

/**
 * To the nearest integer; halves go up.
 * @param {number} a
 * @param {number} b
 */
export function divide(a, b) {
  return floor((2 * a + b) / (2 * b));
}

/** @param {number} x @param {number} low @param {number} high */
export function clip(x, low, high) {
  return min(max(x, low), high);
}

/** @param {number} x @param {number} y @param {number} z */
export function taxicab(x, y, z) {
  return abs(x) + abs(y) + abs(z);
}

/** @param {number} x @param {number} y @param {number} z */
export function squared(x, y, z) {
  return x * x + y * y + z * z;
}

/**
 * Writes the vector, scaled to a length of 4096, as number `index` of `vectors`.
 * @param {Numbers} vectors
 * @param {number} index
 * @param {number} x
 * @param {number} y
 * @param {number} z
 */
export function setDirection(vectors, index, x, y, z) {
  const scale = 2 ** 20 / POWERS_OF_TWO[bits(max(abs(x), abs(y), abs(z)))];
  const a = floor(x * scale);
  const b = floor(y * scale);
  const c = floor(z * scale);
  const length = max(1, isqrt(squared(a, b, c)));
  vectors[3 * index] = divide(4096 * a, length);
  vectors[3 * index + 1] = divide(4096 * b, length);
  vectors[3 * index + 2] = divide(4096 * c, length);
}

/**
 * What mirroring multiplies each axis by.
 * @param {number} mirrorAxis
 */
export function mirrorSigns(mirrorAxis) {
  return Int32Array.of(0, 1, 2).map((axis) => (axis === mirrorAxis ? -1 : 1));
}

/**
 * Where each of these sizes starts when they lie end to end, and last their sum.
 * @param {Numbers} sizes
 */
export function startsOf(sizes) {
  const starts = new Int32Array(sizes.length + 1);
  for (let index = 0; index < sizes.length; index++) starts[index + 1] = starts[index] + sizes[index];
  return starts;
}

/**
 * A stable counting sort of the indices of `keys`, which are below `count`. They are taken in the order `given`.
 * @param {Int32Array} keys
 * @param {number} count
 * @param {Int32Array} [given]
 */
export function groupBy(keys, count, given) {
  const sizes = new Int32Array(count);
  for (let index = 0; index < keys.length; index++) sizes[keys[index]]++;
  const starts = startsOf(sizes);
  const free = starts.slice();
  const order = new Int32Array(keys.length);
  for (let place = 0; place < keys.length; place++) {
    const index = given ? given[place] : place;
    order[free[keys[index]]++] = index;
  }
  return { starts, order };
}
