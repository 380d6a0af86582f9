// Splits faces into triangles: quads as Blender does, and larger faces by clipping ears.

import { areaNormal, cross, dot, minus } from "./vectors.js";

/** @import { Mesh } from "../decoder/streams/geometry.js" */

const TRIANGLE = [0, 1, 2];
const QUAD = [0, 1, 2, 0, 2, 3];
const FOLDED_QUAD = [0, 1, 3, 1, 2, 3];
/** Clipping ears takes up to cubic time, so a face with more corners than this becomes a fan. */
const MOST_SEARCHED_CORNERS = 512;

/**
 * (triangles, 3) of places in the face, counted from its first corner.
 * @param {Mesh} mesh
 * @param {number} start its first corner
 * @param {number} size its number of corners
 */
export function triangulate({ positions, corners }, start, size) {
  if (size === 3) return TRIANGLE;
  const points = [];
  for (let corner = start; corner < start + size; corner++) {
    const at = 3 * corners[corner];
    points.push([positions[at], positions[at + 1], positions[at + 2]]);
  }
  if (size > 4) return clipEars(points);
  return foldsAtDiagonal(points) ? FOLDED_QUAD : QUAD;
}

/** Whether a cut from the first corner to the third has both others on one side. @param {number[][]} quad (4, 3) */
function foldsAtDiagonal([a, b, c, d]) {
  const diagonal = minus(c, a);
  const towardsB = cross(minus(b, a), diagonal);
  const towardsD = cross(minus(d, a), diagonal);
  return dot(towardsB, towardsD) > 0;
}

/**
 * An ear is a convex corner whose triangle holds no other corner. Ears are cut off until a triangle is left.
 * @param {number[][]} points (corners, 3)
 */
function clipEars(points) {
  const normal = areaNormal(points);
  const isSearched = points.length <= MOST_SEARCHED_CORNERS;
  const remaining = [...points.keys()];
  const triangles = [];
  while (remaining.length > 3) {
    const place = isSearched ? bestEar(points, normal, remaining) : remaining.length - 1;
    triangles.push(...triangleAt(remaining, place));
    remaining.splice(place, 1);
  }
  return [...triangles, ...remaining];
}

/** A corner between its two neighbours. @param {number[]} ring of corners @param {number} place in it */
function triangleAt(ring, place) {
  const before = (place + ring.length - 1) % ring.length;
  const after = (place + 1) % ring.length;
  return [ring[before], ring[place], ring[after]];
}

/**
 * The place in the ring of the ear with the shortest cut, or 0 if a twisted face has no ear.
 * @param {number[][]} points (corners, 3)
 * @param {number[]} normal
 * @param {number[]} ring the corners that remain
 */
function bestEar(points, normal, ring) {
  /** @param {number} a @param {number} b @param {number} c */
  const turnsLeft = (a, b, c) => dot(cross(minus(points[b], points[a]), minus(points[c], points[a])), normal) > 0;
  /** @param {number[]} triangle @param {number} corner */
  const holds = ([a, b, c], corner) => turnsLeft(a, b, corner) && turnsLeft(b, c, corner) && turnsLeft(c, a, corner);

  const convex = [];
  /** Only these can lie in a convex corner's triangle. @type {number[]} */
  const reflex = [];
  for (const place of ring.keys()) {
    const triangle = triangleAt(ring, place);
    const [before, corner, after] = triangle;
    const cut = minus(points[after], points[before]);
    if (turnsLeft(before, corner, after)) convex.push({ place, triangle, squaredCut: dot(cut, cut) });
    else reflex.push(corner);
  }
  convex.sort((one, other) => one.squaredCut - other.squaredCut);
  const ear = convex.find(({ triangle }) => !reflex.some((corner) => holds(triangle, corner)));
  return ear?.place ?? 0;
}
