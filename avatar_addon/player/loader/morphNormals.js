// Works out how shape keys turn normals. This runs in the worker, after all else has been sent.
//
// A mesh's own normals may be any, so each is turned as far as the key turns the smooth normal of its fan: the corners
// of one vertex that share a normal. Only the faces that a key moves are worked on.

import { groupBy, startsOf } from "../decoder/arithmetic.js";
import { cross, dot, lengthOf, minus, plus, times } from "./vectors.js";

/** @import { Mesh } from "../decoder/streams/geometry.js" */

/** Normals that differ by less, in radians, are one. */
const SAME_NORMAL = 0.02;
/** A corner is compared with this many of its vertex's fans, so that the tip of a large cone stays quick. */
const MOST_SEARCHED_FANS = 16;
/** A fan whose sum is shorter has collapsed, and has no direction. */
const LEAST_SUM = 1e-5;
/** Below this cosine a normal has flipped, about an axis that cannot be told. */
const FLIPPED = -0.999999;

/**
 * For each shape key, what it adds to the normals: (buffer vertices, 3) with Y up.
 * @param {Mesh} mesh
 * @param {Int32Array} corners one for each buffer vertex
 */
export function morphNormals(mesh, corners) {
  if (!mesh.shapeKeys.length) return [];
  const surface = new Surface(mesh);
  const { values, indices } = mesh.normals;
  return mesh.shapeKeys.map((key) => {
    const changes = new Float32Array(3 * corners.length);
    if (key.muted) return changes;
    const { sums, isMoved } = surface.shapedBy(key);
    for (let place = 0; place < corners.length; place++) {
      const corner = corners[place];
      const fan = surface.fans[corner];
      if (!isMoved[fan]) continue;
      const change = turnOf(vectorAt(values, indices[corner]), vectorAt(surface.sums, fan), vectorAt(sums, fan));
      changes[3 * place] = change[0];
      changes[3 * place + 1] = change[2];
      changes[3 * place + 2] = -change[1];
    }
    return changes;
  });
}

class Surface {
  #mesh;
  #faceStarts;
  #cornerFaces;
  #cornersByVertex;
  /** (corners, 3) what each adds to its fan: at rest, and with the latest key that moved its face. */
  #restParts;
  #shapedParts;

  /** @param {Mesh} mesh */
  constructor(mesh) {
    this.#mesh = mesh;
    this.#faceStarts = startsOf(mesh.sizes);
    this.#cornerFaces = new Int32Array(mesh.corners.length);
    this.#cornersByVertex = groupBy(mesh.corners, mesh.positions.length / 3);
    const { fans, count } = fansOf(mesh, this.#cornersByVertex);
    /** For each corner, its fan. */
    this.fans = fans;
    /** (fans, 3) at rest: the unit normals of each one's faces, weighted by their angles there. */
    this.sums = new Float64Array(3 * count);
    this.#restParts = new Float64Array(3 * mesh.corners.length);
    this.#shapedParts = new Float64Array(3 * mesh.corners.length);
    for (let face = 0; face < mesh.sizes.length; face++) {
      this.#cornerFaces.fill(face, this.#faceStarts[face], this.#faceStarts[face] + mesh.sizes[face]);
      this.#weighFace(face, mesh.positions, this.#restParts);
    }
    for (let corner = 0; corner < fans.length; corner++) {
      for (let axis = 0; axis < 3; axis++) this.sums[3 * fans[corner] + axis] += this.#restParts[3 * corner + axis];
    }
  }

  /** The fans' `sums` with a key at 1, and for each fan whether it `isMoved`. @param {Mesh["shapeKeys"][number]} key */
  shapedBy({ vertices, offsets }) {
    const { starts, order } = this.#cornersByVertex;
    const positions = this.#mesh.positions.slice();
    const faces = new Set();
    for (let n = 0; n < vertices.length; n++) {
      const vertex = vertices[n];
      for (let axis = 0; axis < 3; axis++) positions[3 * vertex + axis] += offsets[3 * n + axis];
      for (let place = starts[vertex]; place < starts[vertex + 1]; place++) faces.add(this.#cornerFaces[order[place]]);
    }
    const sums = this.sums.slice();
    const isMoved = new Uint8Array(sums.length / 3);
    for (const face of faces) {
      this.#weighFace(face, positions, this.#shapedParts);
      const start = this.#faceStarts[face];
      for (let corner = start; corner < start + this.#mesh.sizes[face]; corner++) {
        const fan = this.fans[corner];
        isMoved[fan] = 1;
        for (let axis = 0; axis < 3; axis++) {
          sums[3 * fan + axis] += this.#shapedParts[3 * corner + axis] - this.#restParts[3 * corner + axis];
        }
      }
    }
    return { sums, isMoved };
  }

  /**
   * Sets each corner of a face to the face's unit normal times the angle there. For speed it makes no arrays.
   * @param {number} face
   * @param {Float64Array} positions (vertices, 3)
   * @param {Float64Array} parts (corners, 3)
   */
  #weighFace(face, positions, parts) {
    const { corners, sizes } = this.#mesh;
    const start = this.#faceStarts[face];
    const end = start + sizes[face];
    // Newell's normal, with twice the area as its length.
    let x = 0;
    let y = 0;
    let z = 0;
    for (let corner = start; corner < end; corner++) {
      const here = 3 * corners[corner];
      const next = 3 * corners[corner + 1 < end ? corner + 1 : start];
      x += (positions[here + 1] - positions[next + 1]) * (positions[here + 2] + positions[next + 2]);
      y += (positions[here + 2] - positions[next + 2]) * (positions[here] + positions[next]);
      z += (positions[here] - positions[next]) * (positions[here + 1] + positions[next + 1]);
    }
    const area = Math.sqrt(x * x + y * y + z * z);
    for (let corner = start; corner < end; corner++) {
      const before = corners[corner > start ? corner - 1 : end - 1];
      const after = corners[corner + 1 < end ? corner + 1 : start];
      const weight = area ? angleAt(positions, before, corners[corner], after) / area : 0;
      parts[3 * corner] = weight * x;
      parts[3 * corner + 1] = weight * y;
      parts[3 * corner + 2] = weight * z;
    }
  }
}

/**
 * In radians, between the edges from a vertex to two others.
 * @param {Float64Array} positions (vertices, 3)
 * @param {number} before
 * @param {number} vertex
 * @param {number} after
 */
function angleAt(positions, before, vertex, after) {
  let product = 0;
  let backSquared = 0;
  let onSquared = 0;
  for (let axis = 0; axis < 3; axis++) {
    const back = positions[3 * before + axis] - positions[3 * vertex + axis];
    const on = positions[3 * after + axis] - positions[3 * vertex + axis];
    product += back * on;
    backSquared += back * back;
    onSquared += on * on;
  }
  const cosine = product / Math.sqrt(backSquared * onSquared) || 0;
  return Math.acos(Math.max(-1, Math.min(cosine, 1)));
}

/** For each corner, one of `count` fans. @param {Mesh} mesh @param {ReturnType<typeof groupBy>} cornersByVertex */
function fansOf({ positions, corners, normals }, { starts, order }) {
  const fans = new Int32Array(corners.length);
  let count = 0;
  for (let vertex = 0; vertex < positions.length / 3; vertex++) {
    /** @type {{fan: number, normal: number[]}[]} */
    const found = [];
    for (let place = starts[vertex]; place < starts[vertex + 1]; place++) {
      const normal = vectorAt(normals.values, normals.indices[order[place]]);
      let alike = found.find((other) => lengthOf(minus(normal, other.normal)) <= SAME_NORMAL);
      if (!alike) {
        alike = { fan: count, normal };
        count += 1;
        found.push(alike);
        if (found.length > MOST_SEARCHED_FANS) found.shift();
      }
      fans[order[place]] = alike.fan;
    }
  }
  return { fans, count };
}

/**
 * What the shortest turn from one direction to another adds to a normal, by Rodrigues's formula.
 * @param {number[]} normal
 * @param {number[]} from of any length
 * @param {number[]} to
 */
function turnOf(normal, from, to) {
  if (Math.min(lengthOf(from), lengthOf(to)) < LEAST_SUM) return [0, 0, 0];
  const lengths = lengthOf(from) * lengthOf(to);
  const cosine = dot(from, to) / lengths;
  if (cosine < FLIPPED) return times(normal, -2);
  const axis = times(cross(from, to), 1 / lengths); // as long as the sine
  const aside = cross(axis, normal);
  return plus(aside, times(cross(axis, aside), 1 / (1 + cosine)));
}

/** @param {Float64Array} vectors (count, 3) @param {number} index */
function vectorAt(vectors, index) {
  return [vectors[3 * index], vectors[3 * index + 1], vectors[3 * index + 2]];
}
