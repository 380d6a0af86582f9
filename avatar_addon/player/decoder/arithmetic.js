// Sums and index arithmetic on whole arrays.

/** @typedef {Int32Array | Float64Array | number[]} Numbers */

/** @param {number[]} values */
export function sum(values) {
  return values.reduce((total, value) => total + value, 0);
}

/** The unsigned number that these bytes spell, highest first. @param {Uint8Array} bytes */
export function bigEndian(bytes) {
  return bytes.reduce((value, byte) => 256 * value + byte, 0);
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
 * A stable counting sort of the indices of `keys`, which are below `count`.
 * Those with the key `k` are in `order`, from `starts[k]` up to `starts[k + 1]`.
 * @param {Int32Array} keys
 * @param {number} count
 */
export function groupBy(keys, count) {
  const sizes = new Int32Array(count);
  for (let index = 0; index < keys.length; index++) sizes[keys[index]]++;
  const starts = startsOf(sizes);
  const nextFree = starts.slice();
  const order = new Int32Array(keys.length);
  for (let index = 0; index < keys.length; index++) {
    const key = keys[index];
    order[nextFree[key]] = index;
    nextFree[key] += 1;
  }
  return { starts, order };
}
