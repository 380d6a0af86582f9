// Splits faces into triangles: quads as Blender does, and larger faces by clipping ears.

/** @import { Mesh } from "../decoder/streams/geometry.js" */

/** @param {number[]} a @param {number[]} b */
const minus = (a, b) => [a[0] - b[0], a[1] - b[1], a[2] - b[2]];
/** @param {number[]} a @param {number[]} b */
const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
/** @param {number[]} a @param {number[]} b */
const cross = (a, b) => [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];

const TRIANGLE = [0, 1, 2];
const QUAD = [0, 1, 2, 0, 2, 3];
const FOLDED_QUAD = [0, 1, 3, 1, 2, 3];
/** Clipping ears takes up to cubic time. */
const MOST_EARS = 512;

/**
 * Three places in the face for each triangle.
 * @param {Mesh} mesh
 * @param {number} start its first corner
 * @param {number} size
 */
export function splitFace({ positions, corners }, start, size) {
  if (size === 3) return TRIANGLE;
  const points = [];
  for (let corner = start; corner < start + size; corner++) {
    const at = 3 * corners[corner];
    points.push([positions[at], positions[at + 1], positions[at + 2]]);
  }
  if (size > 4) return clipEars(points);
  const [a, b, c, d] = points;
  const diagonal = minus(c, a);
  return dot(cross(minus(b, a), diagonal), cross(minus(d, a), diagonal)) > 0 ? FOLDED_QUAD : QUAD;
}

/**
 * The shortest cut first.
 * @param {number[][]} points
 */
function clipEars(points) {
  const spokes = points.map((point) => minus(point, points[0]));
  const inward = spokes.reduce((sum, spoke, n) => minus(sum, cross(spoke, spokes[(n + 1) % spokes.length])), [0, 0, 0]);
  /** @param {number} a @param {number} b @param {number} c */
  const turnsLeft = (a, b, c) => dot(cross(minus(points[b], points[a]), minus(points[c], points[a])), inward) < 0;
  const left = [...points.keys()];
  const triangles = [];
  /** @param {number} place */
  const earAt = (place) => [left[(place || left.length) - 1], left[place], left[(place + 1) % left.length]];
  function bestPlace() {
    const ears = left.map((_, place) => {
      const [a, b, c] = earAt(place);
      const cut = minus(points[c], points[a]);
      return { place, a, b, c, cut: dot(cut, cut), convex: turnsLeft(a, b, c) };
    });
    const dents = ears.filter((ear) => !ear.convex);
    const tips = ears.filter((ear) => ear.convex).sort((p, q) => p.cut - q.cut);
    const empty = tips.find(
      ({ a, b, c }) => !dents.some(({ b: p }) => turnsLeft(a, b, p) && turnsLeft(b, c, p) && turnsLeft(c, a, p)),
    );
    return (empty ?? ears[0]).place;
  }
  while (left.length > 3) {
    const place = points.length > MOST_EARS ? left.length - 1 : bestPlace();
    triangles.push(...earAt(place));
    left.splice(place, 1);
  }
  return [...triangles, ...left];
}
