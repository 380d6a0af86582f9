// The six streams of the geometry item, and the parting of their one mesh into the avatar's.

import { groupBy } from "../arithmetic.js";
import { readConnectivity } from "./connectivity.js";
import { readCorners } from "./corners.js";
import { readStream } from "./entropy.js";
import { demand } from "../errors.js";
import { readPositions } from "./positions.js";
import { readShapeKeys } from "./shapeKeys.js";
import { readSkeleton } from "./skeleton.js";
import { readSkin } from "./skin.js";

/** @import { Topology } from "./connectivity.js" */
/** @import { Layer } from "./corners.js" */
/** @import { RangeDecoder } from "./entropy.js" */
/** @import { Grid, KeyOutline, SceneGraph } from "./sceneGraph.js" */
/** @import { Sparse } from "./shapeKeys.js" */
/** @import { Row } from "./skin.js" */
/**
 * @typedef {object} Mesh At rest, in metres with Z up.
 * @property {string} name
 * @property {number[]} slots The material in each slot, or -1
 * @property {Float64Array} positions Three numbers for each vertex
 * @property {Int32Array} sizes Corners per face
 * @property {Int32Array} corners The vertex of each corner, face by face, anticlockwise
 * @property {Int32Array} faceSlots
 * @property {Int32Array} looseEdges Two vertices for each
 * @property {Layer} normals
 * @property {(Layer & {name: string})[]} uvMaps
 * @property {(Layer & {name: string})[]} colours Linear RGBA
 * @property {{width: number, bones: Int32Array, weights: Float64Array}} skin `width` for each vertex, heaviest first
 * @property {(KeyOutline & {vertices: Int32Array, offsets: Float64Array})[]} shapeKeys
 */

export const STREAMS = ["skeleton", "connectivity", "positions", "corners", "skin", "shape_keys"];
const SPLIT_QUAD = [0, 1, 2, 0, 2, 3];

/**
 * Each stream is decoded as soon as it is there.
 * @param {SceneGraph} graph
 * @param {(stream: number) => Promise<Uint8Array>} bytesOf
 */
export async function readGeometry(graph, bytesOf) {
  const { rig, grid, meshes: outlines } = graph;
  const keyNames = [...new Set(outlines.flatMap((mesh) => mesh.shapeKeys.map((key) => key.name)))];
  const needed = [rig.bones, grid, grid, grid, grid && rig.bones, keyNames.length];
  demand(
    needed.every((need, stream) => need || !graph.streams[stream]),
    "it has a stream that nothing uses",
  );
  /** @template T @param {string} name @param {(coder: RangeDecoder) => T} decode */
  const read = async (name, decode) => readStream(await bytesOf(STREAMS.indexOf(name)), decode);

  const bones = rig.bones ? await read("skeleton", (coder) => readSkeleton(coder, rig.bones, rig.step)) : [];
  if (!grid) return { bones, meshes: [] };
  const slotMeshes = outlines.flatMap((mesh, index) => mesh.slots.map(() => index));
  const topology = await read("connectivity", (coder) => readConnectivity(coder, slotMeshes));
  const { positions, turns } = await read("positions", (coder) => readPositions(coder, topology, grid.mirrorAxis));
  const layers = await read("corners", (coder) => readCorners(coder, topology, positions, grid, outlines));
  const rows = rig.bones ? await read("skin", (coder) => readSkin(coder, topology, rig.bones, grid.weightTotal)) : [];
  const keys = keyNames.length
    ? await read("shape_keys", (coder) => readShapeKeys(coder, topology, keyNames.length, grid.mirrorAxis))
    : [];

  const { polygons, vertexMeshes, faceMeshes, looseEdges } = topology;
  const [vertexGroups, faceGroups] = [vertexMeshes, faceMeshes].map((owners) => groupBy(owners, outlines.length));
  const keysByName = new Map(keyNames.map((name, index) => [name, keys[index]]));
  const ownNumbers = new Int32Array(polygons.count);
  vertexGroups.order.forEach((v, place) => (ownNumbers[v] = place - vertexGroups.starts[vertexMeshes[v]]));
  /** @type {Mesh[]} */
  const meshes = outlines.map((outline, mesh) => {
    const [vertices, faces] = [vertexGroups, faceGroups].map(({ order, starts }) =>
      order.subarray(starts[mesh], starts[mesh + 1]),
    );
    const { corners, sizes, slots } = turnedFaces(topology, faces, turns);
    const firstSlot = slotMeshes.indexOf(mesh);
    const owned = (/** @type {number} */ v) => vertexMeshes[v] === mesh;
    /**
     * A colour layer is missing where no face has it.
     * @param {Layer} [layer]
     */
    const own = (layer) => ({
      values: layer?.values ?? new Float64Array(0),
      indices: gather(layer?.indices ?? corners, corners),
    });
    return {
      name: outline.name,
      slots: outline.slots,
      positions: metres(positions, vertices, grid),
      sizes,
      corners: gather(ownNumbers, gather(polygons.vertex, corners)),
      faceSlots: slots.map((slot) => slot - firstSlot),
      looseEdges: gather(ownNumbers, looseEdges.filter(owned)),
      normals: own(layers.normals),
      uvMaps: outline.uvMaps.map((name, layer) => ({ name, ...own(layers.uvMaps[layer]) })),
      colours: outline.colours.map((name, layer) => ({ name, ...own(layers.colours[layer]) })),
      skin: skinOf(rows, vertices, rig.bones),
      shapeKeys: outline.shapeKeys.map((key) => {
        const { vertices: moved, offsets } = keyPart(
          /** @type {Sparse} */ (keysByName.get(key.name)),
          owned,
          grid.step / 64,
        );
        return { ...key, vertices: gather(ownNumbers, moved), offsets };
      }),
    };
  });
  return { bones, meshes };
}

/** @param {Int32Array} values @param {Int32Array} indices */
function gather(values, indices) {
  const gathered = new Int32Array(indices.length);
  for (let place = 0; place < indices.length; place++) gathered[place] = values[indices[place]];
  return gathered;
}

/** @param {Int32Array} positions @param {Int32Array} vertices @param {Grid} grid */
function metres(positions, vertices, { origin, step }) {
  const own = new Float64Array(3 * vertices.length);
  for (let place = 0; place < vertices.length; place++) {
    for (let axis = 0; axis < 3; axis++) {
      own[3 * place + axis] = origin[axis] + step * positions[3 * vertices[place] + axis];
    }
  }
  return own;
}

/**
 * These faces as the artist had them: each from its own first corner, and paired triangles apart.
 * @param {Topology} topology
 * @param {Int32Array} faces
 * @param {Int32Array} turns
 */
function turnedFaces({ polygons, paired, slots: faceSlots }, faces, turns) {
  const corners = [];
  const sizes = [];
  const slots = [];
  for (let place = 0; place < faces.length; place++) {
    const face = faces[place];
    const size = polygons.sizes[face];
    const split = size === 4 && paired[face];
    for (let k = 0; k < (split ? 6 : size); k++) {
      corners.push(polygons.starts[face] + (((split ? SPLIT_QUAD[k] : k) + turns[face]) % size));
    }
    for (let part = split ? 2 : 1; part > 0; part--) {
      sizes.push(split ? 3 : size);
      slots.push(faceSlots[face]);
    }
  }
  return { corners: new Int32Array(corners), sizes: new Int32Array(sizes), slots: new Int32Array(slots) };
}

/** @param {Row[]} rows none without bones @param {Int32Array} vertices @param {number} noBone */
function skinOf(rows, vertices, noBone) {
  const counts = vertices.map((v) => (noBone ? rows[v].bones.length - +rows[v].bones.includes(noBone) : 0));
  const width = counts.reduce((most, count) => Math.max(most, count), 0);
  const bones = new Int32Array(width * vertices.length);
  const weights = new Float64Array(width * vertices.length);
  for (let place = 0; width && place < vertices.length; place++) {
    const row = rows[vertices[place]];
    const start = width * place;
    let end = start;
    let total = 0;
    for (let n = 0; n < row.bones.length; n++) {
      if (row.bones[n] === noBone) continue;
      let at = end++;
      for (; at > start && weights[at - 1] < row.weights[n]; at--) {
        bones[at] = bones[at - 1];
        weights[at] = weights[at - 1];
      }
      bones[at] = row.bones[n];
      total += weights[at] = row.weights[n];
    }
    for (let at = start; at < end; at++) weights[at] /= total;
  }
  return { width, bones, weights };
}

/** @param {Sparse} key @param {(v: number) => boolean} owned @param {number} unit */
function keyPart(key, owned, unit) {
  const vertices = key.vertices.filter(owned);
  const offsets = new Float64Array(3 * vertices.length);
  for (let place = 0, filled = 0; filled < offsets.length; place++) {
    if (owned(key.vertices[place])) {
      for (let axis = 0; axis < 3; axis++) offsets[filled++] = unit * key.vectors[3 * place + axis];
    }
  }
  return { vertices, offsets };
}
