// Vectors as arrays of three numbers.

/** @param {number[]} a @param {number[]} b */
export const plus = (a, b) => [a[0] + b[0], a[1] + b[1], a[2] + b[2]];
/** @param {number[]} a @param {number[]} b */
export const minus = (a, b) => [a[0] - b[0], a[1] - b[1], a[2] - b[2]];
/** @param {number[]} a @param {number[]} b */
export const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
/** @param {number[]} a @param {number[]} b */
export const cross = (a, b) => [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];
/** @param {number[]} a @param {number} factor */
export const times = (a, factor) => [a[0] * factor, a[1] * factor, a[2] * factor];
/** @param {number[]} a */
export const lengthOf = (a) => Math.sqrt(dot(a, a));

/** The polygon's normal, with twice its area as its length. @param {number[][]} points (corners, 3) */
export function areaNormal(points) {
  const spokes = points.map((point) => minus(point, points[0]));
  let normal = [0, 0, 0];
  for (const [place, spoke] of spokes.entries()) {
    const next = spokes[(place + 1) % spokes.length];
    normal = plus(normal, cross(spoke, next));
  }
  return normal;
}
