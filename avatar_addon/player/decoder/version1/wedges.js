// Wedges: the sets of corners around a vertex that share one UV, colour or normal.

import { Flags } from "./entropy.js";
import { Polygons } from "./polygons.js";

/** @import { Topology } from "./connectivity.js" */
/** @import { RangeDecoder } from "./entropy.js" */
/**
 * @typedef {object} Wedges
 * @property {Int32Array} indices The wedge of each corner of the meshes; the number of wedges where it is not covered
 * @property {Polygons} polygons The covered faces, with wedges for vertices
 * @property {Int32Array} vertices The vertex of each wedge
 * @property {Int32Array} twins A lower wedge, or -1
 */

const { max, min } = Math;
const CUT_BEFORE = 4;

/**
 * Marks the cut half-edges in `hints`, for the layers that follow.
 * @param {RangeDecoder} coder
 * @param {Topology} topology
 * @param {Int32Array} covered for each face
 * @param {Uint8Array} hints for each corner
 * @returns {Wedges}
 */
export function readWedges(coder, topology, covered, hints) {
  const { sizes, vertex, face, next, previous, opposite } = topology.polygons;
  const cuts = coder.raw(1) ? readCuts(coder, topology, covered, hints) : new Uint8Array(vertex.length);
  const indices = new Int32Array(vertex.length).fill(-1);
  const vertices = new Int32Array(vertex.length);
  let count = 0;
  for (let corner = 0; corner < vertex.length; corner++) {
    if (cuts[corner]) hints[corner] |= CUT_BEFORE;
    if (indices[corner] >= 0 || !covered[face[corner]]) continue;
    // A wedge is a fan around its vertex: turn one way to its end, and then the other way.
    indices[corner] = count;
    for (let c = corner; opposite[c] >= 0 && !cuts[c] && indices[(c = next[opposite[c]])] < 0;) indices[c] = count;
    for (
      let c = previous[corner];
      opposite[c] >= 0 && !cuts[c] && indices[opposite[c]] < 0;
      c = previous[opposite[c]]
    ) {
      indices[opposite[c]] = count;
    }
    vertices[count++] = vertex[corner];
  }
  const whole = !covered.includes(0);
  const corners = whole ? indices : indices.filter((wedge) => wedge >= 0);
  const polygons = new Polygons(whole ? sizes : sizes.filter((_, each) => covered[each]), corners, count);
  const twins = twinsOf(indices, topology.originals, count);
  return { indices: whole ? indices : indices.map((wedge) => (wedge < 0 ? count : wedge)), polygons, vertices, twins };
}

/** @param {Int32Array} indices @param {Int32Array} originals @param {number} count */
function twinsOf(indices, originals, count) {
  const twins = new Int32Array(count).fill(-1);
  for (let corner = 0; corner < indices.length; corner++) {
    if (originals[corner] < 0) continue;
    const low = min(indices[corner], indices[originals[corner]]);
    const high = max(indices[corner], indices[originals[corner]]);
    if (low >= 0 && low < high && (twins[high] < 0 || low < twins[high])) twins[high] = low;
  }
  return twins;
}

/** @param {RangeDecoder} coder @param {Topology} topology @param {Int32Array} covered @param {Uint8Array} hints */
function readCuts(coder, { polygons, originals }, covered, hints) {
  const { vertex, face, next, opposite } = polygons;
  const flags = new Flags(coder);
  const left = new Int32Array(polygons.count);
  const seams = polygons.rims().map((rim) => 3 * rim);
  const cuts = new Uint8Array(vertex.length);
  const edges = new Int32Array(vertex.length).fill(-1);
  for (let corner = 0; corner < vertex.length; corner++) {
    if (opposite[corner] < 0 || !covered[face[corner]]) continue;
    edges[corner] = min(corner, opposite[corner]);
    left[vertex[corner]]++;
  }
  /** @param {number} corner */
  const imageOf = (corner) => (originals[next[corner]] < 0 ? -1 : edges[originals[next[corner]]]);
  for (let corner = 0; corner < vertex.length; corner++) {
    if (edges[corner] !== corner) continue;
    const a = vertex[corner];
    const b = vertex[next[corner]];
    const image = max(imageOf(corner), imageOf(opposite[corner]));
    const p = 3 * seams[a] + min(--left[a], 2);
    const q = 3 * seams[b] + min(--left[b], 2);
    const context =
      image >= 0 && image < corner
        ? -1 - ((4 * seams[a] + seams[b]) * 2 + cuts[image])
        : (12 * min(p, q) + max(p, q)) * 16 + hints[corner];
    if (!flags.read(context)) continue;
    cuts[corner] = cuts[opposite[corner]] = 1;
    if (seams[a] < 2) seams[a]++;
    if (seams[b] < 2) seams[b]++;
  }
  return cuts;
}
