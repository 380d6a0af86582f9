// Turns decoded meshes into vertex buffers, with Y up. This runs in the worker.
//
// A decoded mesh has polygons, and gives normals, UVs and colours by corner. A GPU wants triangles, and everything by
// vertex. So each face is triangulated, and the corners that agree in all that is drawn are welded into one buffer
// vertex. Every attribute is then gathered from one corner of each.

import { groupBy, startsOf } from "../decoder/arithmetic.js";
import { attributeName, drawnLayers } from "./layers.js";
import { triangulate } from "./triangles.js";

/** @import { Layer, Mesh } from "../decoder/streams/geometry.js" */
/** @import { Model } from "../decoder/index.js" */
/** @typedef {ReturnType<typeof meshBuffers>} MeshBuffers */
/** @typedef {{array: Float32Array | Uint16Array, size: number}} Attribute It has `size` numbers for each vertex. */

/** With the other attributes, this fills the 16 that every WebGL 2 device has. */
const MOST_SKIN_SETS = 4;
const BONES_PER_SET = 4;
/** In 16-bit indices, WebGL 2 keeps this one for restarting a primitive. */
const RESTART_INDEX = 0xffff;

/** @param {Mesh} mesh @param {Model} model */
export function meshBuffers(mesh, model) {
  const { tints, tinted, uvMaps } = drawnLayers(mesh, model.materials);
  const colourLayers = tints.flatMap(({ colour, alpha }) => [colour, alpha]).filter((layer) => layer !== undefined);
  const layers = new Set([mesh.normals, ...uvMaps, ...colourLayers]);
  const { index, groups, corners, slots } = weld(mesh, [...layers]);
  const vertices = corners.map((corner) => mesh.corners[corner]);
  const normalIndices = corners.map((corner) => mesh.normals.indices[corner]);

  /** @type {Record<string, Attribute>} */
  const attributes = {
    position: { array: gatherWithYUp(mesh.positions, vertices), size: 3 },
    normal: { array: gatherWithYUp(mesh.normals.values, normalIndices), size: 3 },
    ...skinAttributes(mesh.skin, vertices, model.bones.length),
  };
  for (const [number, layer] of uvMaps.entries()) {
    attributes[attributeName("uv", number)] = { array: gatherUvs(layer, corners), size: 2 };
  }
  if (colourLayers.length) attributes.color = { array: gatherColours(tints, corners, slots), size: 4 };

  return {
    name: mesh.name,
    slots: mesh.slots,
    uvMaps: uvMaps.map((layer) => layer.name),
    index,
    groups,
    attributes,
    tinted,
    keys: morphTargets(mesh, vertices),
    /** One for each buffer vertex, if there are shape keys to turn its normal. */
    corners: mesh.shapeKeys.length ? corners.slice() : new Int32Array(),
  };
}

/** Hands out one buffer vertex for each set of corners that agree in their vertex, their slot and some layers. */
class Welder {
  count = 0;
  #cornerVertices;
  #layers;
  /** The buffer vertices of each mesh vertex are a linked list, latest first. -1 ends it. */
  #latest;
  #earlier;

  /** @param {Mesh} mesh @param {Layer[]} layers */
  constructor(mesh, layers) {
    this.#cornerVertices = mesh.corners;
    this.#layers = layers;
    this.#latest = new Int32Array(mesh.positions.length / 3).fill(-1);
    this.#earlier = new Int32Array(mesh.corners.length);
    /** For each buffer vertex, the first corner that had it. */
    this.corners = new Int32Array(mesh.corners.length);
    /** For each buffer vertex, its material slot. */
    this.slots = new Int32Array(mesh.corners.length);
  }

  /**
   * A corner's buffer vertex. Corners must come slot by slot, since the search ends at the first of another slot.
   * @param {number} corner
   * @param {number} slot
   */
  add(corner, slot) {
    const vertex = this.#cornerVertices[corner];
    for (let other = this.#latest[vertex]; other >= 0 && this.slots[other] === slot; other = this.#earlier[other]) {
      if (this.#agree(corner, this.corners[other])) return other;
    }
    const added = this.count;
    this.count += 1;
    this.corners[added] = corner;
    this.slots[added] = slot;
    this.#earlier[added] = this.#latest[vertex];
    this.#latest[vertex] = added;
    return added;
  }

  /** @param {number} corner @param {number} other */
  #agree(corner, other) {
    for (let layer = 0; layer < this.#layers.length; layer++) {
      const { indices } = this.#layers[layer];
      if (indices[corner] !== indices[other]) return false;
    }
    return true;
  }
}

/**
 * The triangles' `index`, (triangles, 3), with one of `groups` for each slot that has faces. For each buffer vertex,
 * `corners` has one of its corners and `slots` its slot.
 * @param {Mesh} mesh
 * @param {Layer[]} layers in which welded corners must agree
 */
function weld(mesh, layers) {
  const faceStarts = startsOf(mesh.sizes);
  const bySlot = groupBy(mesh.faceSlots, mesh.slots.length);
  const triangleCount = mesh.corners.length - 2 * mesh.sizes.length;
  const index = new Uint32Array(3 * triangleCount);
  const welder = new Welder(mesh, layers);
  const groups = [];
  let filled = 0;
  for (let slot = 0; slot < mesh.slots.length; slot++) {
    const start = filled;
    for (let place = bySlot.starts[slot]; place < bySlot.starts[slot + 1]; place++) {
      const face = bySlot.order[place];
      const triangles = triangulate(mesh, faceStarts[face], mesh.sizes[face]);
      for (let n = 0; n < triangles.length; n++) index[filled + n] = welder.add(faceStarts[face] + triangles[n], slot);
      filled += triangles.length;
    }
    if (filled > start) groups.push({ start, count: filled - start, slot });
  }
  return {
    index: welder.count < RESTART_INDEX ? new Uint16Array(index) : index,
    groups,
    corners: welder.corners.subarray(0, welder.count),
    slots: welder.slots,
  };
}

/** (chosen, 3), with Y up. @param {Float64Array} vectors (count, 3) with Z up @param {Int32Array} chosen */
function gatherWithYUp(vectors, chosen) {
  const array = new Float32Array(3 * chosen.length);
  for (let place = 0; place < chosen.length; place++) copyWithYUp(vectors, chosen[place], array, place);
  return array;
}

/** @param {Float64Array} source with Z up @param {number} from @param {Float32Array} target @param {number} to */
function copyWithYUp(source, from, target, to) {
  target[3 * to] = source[3 * from];
  target[3 * to + 1] = source[3 * from + 2];
  target[3 * to + 2] = -source[3 * from + 1];
}

/** (corners, 2). @param {Layer} layer @param {Int32Array} corners */
function gatherUvs({ values, indices }, corners) {
  const uvs = new Float32Array(2 * corners.length);
  for (let place = 0; place < corners.length; place++) {
    const from = 2 * indices[corners[place]];
    uvs[2 * place] = values[from];
    uvs[2 * place + 1] = values[from + 1];
  }
  return uvs;
}

/**
 * (corners, 4) of linear RGBA. A channel is 1 where the slot's material takes it from no layer.
 * @param {{colour?: Layer, alpha?: Layer}[]} tints by slot
 * @param {Int32Array} corners
 * @param {Int32Array} slots of those corners
 */
function gatherColours(tints, corners, slots) {
  const colours = new Float32Array(4 * corners.length).fill(1);
  for (let place = 0; place < corners.length; place++) {
    const { colour, alpha } = tints[slots[place]];
    const corner = corners[place];
    if (colour) {
      const from = 4 * colour.indices[corner];
      for (let channel = 0; channel < 3; channel++) colours[4 * place + channel] = colour.values[from + channel];
    }
    if (alpha) colours[4 * place + 3] = alpha.values[4 * alpha.indices[corner] + 3];
  }
  return colours;
}

/**
 * A skinIndex and a skinWeight for each set of four bones; none for a mesh without a skin.
 * @param {Mesh["skin"]} skin
 * @param {Int32Array} vertices
 * @param {number} stillBone for vertices that have no bones
 */
function skinAttributes(skin, vertices, stillBone) {
  /** @type {Record<string, Attribute>} */
  const attributes = {};
  const setCount = Math.min(Math.ceil(skin.width / BONES_PER_SET), MOST_SKIN_SETS);
  for (let set = 0; set < setCount; set++) {
    const { bones, weights } = skinSet(skin, vertices, set, stillBone);
    attributes[attributeName("skinIndex", set)] = { array: bones, size: BONES_PER_SET };
    attributes[attributeName("skinWeight", set)] = { array: weights, size: BONES_PER_SET };
  }
  return attributes;
}

/**
 * Bones and weights, (vertices, 4) each.
 * The first set is a skin in itself, whose weights add up to 1. Later sets keep their true weights.
 * @param {Mesh["skin"]} skin
 * @param {Int32Array} vertices
 * @param {number} set
 * @param {number} stillBone
 */
function skinSet({ width, bones: allBones, weights: allWeights }, vertices, set, stillBone) {
  const bones = new Uint16Array(BONES_PER_SET * vertices.length);
  const weights = new Float32Array(BONES_PER_SET * vertices.length);
  const firstColumn = BONES_PER_SET * set;
  const columns = Math.min(BONES_PER_SET, width - firstColumn);
  for (let place = 0; place < vertices.length; place++) {
    const from = width * vertices[place] + firstColumn;
    const to = BONES_PER_SET * place;
    let total = 0;
    for (let column = 0; column < columns; column++) total += allWeights[from + column];
    if (total) {
      const divisor = set === 0 ? total : 1;
      for (let column = 0; column < columns; column++) {
        bones[to + column] = allBones[from + column];
        weights[to + column] = allWeights[from + column] / divisor;
      }
    } else if (set === 0) {
      bones[to] = stillBone;
      weights[to] = 1;
    }
  }
  return { bones, weights };
}

/**
 * Each shape key with an `array` of offsets, (buffer vertices, 3) in metres with Y up. A muted key's are all 0.
 * @param {Mesh} mesh
 * @param {Int32Array} vertices the mesh's vertex for each buffer vertex
 */
function morphTargets(mesh, vertices) {
  if (!mesh.shapeKeys.length) return [];
  const copies = groupBy(vertices, mesh.positions.length / 3);
  return mesh.shapeKeys.map(({ vertices: moved, offsets, ...key }) => {
    const array = new Float32Array(3 * vertices.length);
    if (key.muted) return { ...key, array };
    for (let n = 0; n < moved.length; n++) {
      const vertex = moved[n];
      for (let place = copies.starts[vertex]; place < copies.starts[vertex + 1]; place++) {
        copyWithYUp(offsets, n, array, copies.order[place]);
      }
    }
    return { ...key, array };
  });
}
