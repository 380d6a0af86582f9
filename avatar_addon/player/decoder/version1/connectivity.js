// The connectivity stream: the walked faces, their mirror images, and what belongs to which mesh.

import { groupBy } from "../arithmetic.js";
import { Flags, series, signedSeries } from "./entropy.js";
import { demand } from "../errors.js";
import { CORNERS, VERTICES } from "../limits.js";
import { Polygons } from "./polygons.js";
import { Stencils } from "./stencils.js";
import { readWalk } from "./walk.js";

/** @import { RangeDecoder } from "./entropy.js" */
/** @typedef {ReturnType<typeof readConnectivity>} Topology Of all meshes as one. -1 stands for none throughout. */

/** @param {RangeDecoder} coder @param {number[]} slotMeshes the mesh of each slot, of all meshes end to end */
export function readConnectivity(coder, slotMeshes) {
  const counts = series(coder, 1024);
  const walked = readWalk(coder, CORNERS.check(counts()));
  const copied = readLabels(coder, walked, 2);
  const pairs = readTwins(coder, walked, copied);
  const twins = new Int32Array(VERTICES.check(pairs.length + counts())).fill(-1);
  twins.set(pairs);
  const { polygons, twinFaces, originals } = withCopies(walked, copied, twins);
  const slots = readLabels(coder, polygons, slotMeshes.length, twinFaces);
  const mode = coder.below(3);
  const paired = mode === 2 ? readLabels(coder, polygons, 2, twinFaces) : new Int32Array(slots.length).fill(mode);
  const faceMeshes = slots.map((slot) => slotMeshes[slot]);
  const vertexMeshes = new Int32Array(twins.length).fill(-1);
  assignVertices(polygons, faceMeshes, vertexMeshes);
  const looseEdges = readLoose(coder, vertexMeshes, pairs.length, slotMeshes[slotMeshes.length - 1]);
  const stencils = new Stencils(polygons);
  return { polygons, stencils, twins, twinFaces, originals, slots, paired, faceMeshes, vertexMeshes, looseEdges };
}

/** @param {Polygons} polygons @param {Int32Array} faceMeshes @param {Int32Array} vertexMeshes */
function assignVertices({ vertex, face }, faceMeshes, vertexMeshes) {
  for (let corner = 0; corner < vertex.length; corner++) {
    const v = vertex[corner];
    const mesh = faceMeshes[face[corner]];
    demand(vertexMeshes[v] < 0 || vertexMeshes[v] === mesh, "two meshes share a vertex");
    vertexMeshes[v] = mesh;
  }
}

/**
 * Whether a vertex has a lower twin.
 * @param {Int32Array} twins
 * @param {number} v
 */
export function isSecond(twins, v) {
  return twins[v] >= 0 && twins[v] < v;
}

/** @param {RangeDecoder} coder @param {Polygons} polygons @param {number} kinds @param {Int32Array} [twinFaces] */
function readLabels(coder, { sizes, starts, opposite, face: faceOf }, kinds, twinFaces) {
  const labels = new Int32Array(sizes.length);
  const flags = new Flags(coder);
  const table = new Int32Array(kinds).fill(-1);
  /**
   * The label across a corner's edge, or -1.
   * @param {number} corner
   */
  const across = (corner) =>
    opposite[corner] >= 0 && faceOf[opposite[corner]] < faceOf[corner] ? labels[faceOf[opposite[corner]]] : -1;
  for (let face = 0, last = 0; kinds > 1 && face < sizes.length; face++) {
    const twin = twinFaces ? twinFaces[face] : -1;
    let guess;
    let context = 0;
    if (twin >= 0) {
      guess = table[labels[twin]] >= 0 ? table[labels[twin]] : labels[twin];
    } else {
      const a = across(starts[face]);
      const b = across(starts[face + 1] - 1);
      guess = a >= 0 ? a : last;
      context = 1 + +(a >= 0) + 2 * +(b >= 0 && b !== guess) + 4 * +(sizes[face] === 3) + 8 * +(guess > 0);
    }
    last = labels[face] = !flags.read(context) ? guess : kinds > 2 ? coder.below(kinds) : 1 - guess;
    if (twin >= 0 && kinds > 2) table[labels[twin]] = last;
  }
  return labels;
}

/** @param {RangeDecoder} coder @param {Polygons} walked @param {Int32Array} copied */
function readTwins(coder, walked, copied) {
  const { count, around, first, vertex, face } = walked;
  const flags = new Flags(coder);
  const jumps = signedSeries(coder, 64);
  const twins = new Int32Array(2 * count).fill(-1);
  const kinds = new Uint8Array(count);
  const needed = new Uint8Array(count);
  const rims = walked.rims();
  for (let corner = 0; corner < vertex.length; corner++) needed[vertex[corner]] |= copied[face[corner]];
  let total = count;
  let last = 0;
  for (let v = 0; v < count; v++) {
    if (!needed[v] || twins[v] >= 0) continue;
    let largest = 0;
    for (let place = first[v]; place < first[v + 1]; place++) largest = Math.max(largest, kinds[around[place]]);
    const context = (2 * largest + rims[v]) * 3;
    let twin = v;
    if (!flags.read(context)) {
      twin = total++;
    } else if (flags.read(context + 1)) {
      kinds[v] = 1;
    } else {
      const options = twinOptions(walked, twins, v);
      twin = last = options.length && flags.read(context + 2) ? options[coder.below(options.length)] : last + jumps();
      demand(twin >= 0 && twin < count && twins[twin] < 0, "a vertex's twin is impossible");
      kinds[v] = kinds[twin] = 2;
    }
    twins[v] = twin;
    twins[twin] = v;
  }
  return twins.subarray(0, total);
}

/**
 * The free vertices next to the twins of its neighbours, and then next to itself.
 * @param {Polygons} walked
 * @param {Int32Array} twins
 * @param {number} v
 */
function twinOptions({ count, around, first }, twins, v) {
  /** @type {Set<number>} */
  const options = new Set();
  for (let place = first[v]; place <= first[v + 1]; place++) {
    const centre = place < first[v + 1] ? twins[around[place]] : v;
    if (centre < 0 || centre >= count) continue;
    for (let near = first[centre]; near < first[centre + 1]; near++) {
      if (twins[around[near]] < 0) options.add(around[near]);
    }
  }
  return [...options];
}

/**
 * `originals` has the corner that each corner copies.
 * @param {Polygons} walked
 * @param {Int32Array} copied
 * @param {Int32Array} twins
 */
function withCopies(walked, copied, twins) {
  const byLabel = groupBy(copied, 2);
  const faces = byLabel.order.subarray(byLabel.starts[1]);
  const total = CORNERS.check(faces.reduce((sum, face) => sum + walked.sizes[face], walked.vertex.length));
  const sizes = new Int32Array(copied.length + faces.length);
  const twinFaces = new Int32Array(sizes.length).fill(-1);
  const vertex = new Int32Array(total);
  const originals = new Int32Array(total).fill(-1);
  sizes.set(walked.sizes);
  vertex.set(walked.vertex);
  twinFaces.set(faces, copied.length);
  let corner = walked.vertex.length;
  faces.forEach((face, index) => {
    const size = (sizes[copied.length + index] = walked.sizes[face]);
    for (let k = 0; k < size; k++, corner++) {
      originals[corner] = walked.starts[face] + ((size - k) % size);
      vertex[corner] = twins[walked.vertex[originals[corner]]];
    }
  });
  const same = !faces.length && twins.length === walked.count;
  return { polygons: same ? walked : new Polygons(sizes, vertex, twins.length), twinFaces, originals };
}

/**
 * Fills in the meshes of the vertices from `first` on, and returns the ends of the loose edges.
 * @param {RangeDecoder} coder
 * @param {Int32Array} vertexMeshes
 * @param {number} first
 * @param {number} lastMesh
 */
function readLoose(coder, vertexMeshes, first, lastMesh) {
  const counts = series(coder);
  const steps = signedSeries(coder, 4);
  for (let v = first, mesh = 0; v < vertexMeshes.length; v++) {
    vertexMeshes[v] = mesh += counts();
    demand(mesh <= lastMesh, "a vertex belongs to no mesh");
  }
  const ends = new Int32Array(2 * CORNERS.check(counts()));
  for (let place = 0, b = 0; place < ends.length; place += 2) {
    const a = b + steps();
    b = a + steps();
    demand(a !== b && vertexMeshes[a] >= 0 && vertexMeshes[a] === vertexMeshes[b], "a loose edge is impossible");
    ends.set([a, b], place);
  }
  return ends;
}
