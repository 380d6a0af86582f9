// Index arithmetic on whole arrays.

/** @typedef {Int32Array | Float64Array | number[]} Numbers */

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
 * @param {Int32Array} keys
 * @param {number} count
 */
export function groupBy(keys, count) {
  const sizes = new Int32Array(count);
  for (let index = 0; index < keys.length; index++) sizes[keys[index]]++;
  const starts = startsOf(sizes);
  const free = starts.slice();
  const order = new Int32Array(keys.length);
  for (let index = 0; index < keys.length; index++) order[free[keys[index]]++] = index;
  return { starts, order };
}
