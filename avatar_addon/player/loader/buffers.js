// Turns decoded meshes into vertex buffers, with Y up. This runs in the worker.

import { groupBy, startsOf } from "../decoder/arithmetic.js";
import { drawnLayers } from "./layers.js";
import { splitFace } from "./triangles.js";

/** @import { Layer } from "../decoder/streams/geometry.js" */
/** @import { Mesh } from "../decoder/streams/geometry.js" */
/** @import { Model } from "../decoder/index.js" */
/** @typedef {ReturnType<typeof meshBuffers>} MeshBuffers */

/** With the other attributes, this fills the 16 that every WebGL 2 device has. */
const MOST_SKIN_SETS = 4;

/** @param {Mesh} mesh @param {Model} model */
export function meshBuffers(mesh, model) {
  const { tints, tinted, uvMaps } = drawnLayers(mesh, model.materials);
  const colours = tints.flatMap((tint) => [tint.colour ?? [], tint.alpha ?? []].flat());
  const { index, groups, corners, slots } = weld(mesh, [...new Set([mesh.normals, ...uvMaps, ...colours])]);
  const vertices = corners.map((corner) => mesh.corners[corner]);
  /** @type {Record<string, {array: Float32Array | Uint16Array, size: number}>} */
  const attributes = {
    position: { array: upright(mesh.positions, vertices), size: 3 },
    normal: {
      array: upright(
        mesh.normals.values,
        corners.map((corner) => mesh.normals.indices[corner]),
      ),
      size: 3,
    },
    ...(mesh.skin.width ? skinSets(mesh.skin, vertices, model.bones.length) : {}),
  };
  uvMaps.forEach((layer, number) => {
    const array = new Float32Array(2 * corners.length);
    for (let at = 0; at < array.length; at++) array[at] = layer.values[2 * layer.indices[corners[at >> 1]] + (at & 1)];
    attributes[`uv${number || ""}`] = { array, size: 2 };
  });
  if (colours.length) {
    const array = new Float32Array(4 * corners.length);
    for (let at = 0; at < array.length; at++) {
      const { colour, alpha } = tints[slots[at >> 2]];
      const layer = (at & 3) === 3 ? alpha : colour;
      array[at] = layer ? layer.values[4 * layer.indices[corners[at >> 2]] + (at & 3)] : 1;
    }
    attributes.color = { array, size: 4 };
  }
  return {
    name: mesh.name,
    slots: mesh.slots,
    uvMaps: uvMaps.map((layer) => layer.name),
    index,
    groups,
    attributes,
    tinted,
    keys: morphTargets(mesh, vertices),
  };
}

/**
 * One buffer vertex for each set of corners that agree in their vertex, their slot and these layers.
 * @param {Mesh} mesh
 * @param {Layer[]} layers
 */
function weld(mesh, layers) {
  const starts = startsOf(mesh.sizes);
  const faces = groupBy(mesh.faceSlots, mesh.slots.length);
  const total = mesh.corners.length;
  const index = new Uint32Array(3 * (total - 2 * mesh.sizes.length));
  const groups = [];
  const corners = new Int32Array(total);
  const slots = new Int32Array(total);
  // The buffer vertices of each vertex are a linked list, latest first.
  const latest = new Int32Array(mesh.positions.length / 3).fill(-1);
  const earlier = new Int32Array(total);
  let count = 0;
  let filled = 0;

  /** @param {number} corner @param {number} slot */
  function numberOf(corner, slot) {
    const vertex = mesh.corners[corner];
    for (let other = latest[vertex]; other >= 0 && slots[other] === slot; other = earlier[other]) {
      let same = true;
      for (let n = 0; same && n < layers.length; n++) {
        same = layers[n].indices[corner] === layers[n].indices[corners[other]];
      }
      if (same) return other;
    }
    corners[count] = corner;
    slots[count] = slot;
    earlier[count] = latest[vertex];
    return (latest[vertex] = count++);
  }

  for (let slot = 0; slot < mesh.slots.length; slot++) {
    const start = filled;
    for (let place = faces.starts[slot]; place < faces.starts[slot + 1]; place++) {
      const face = faces.order[place];
      const split = splitFace(mesh, starts[face], mesh.sizes[face]);
      for (let n = 0; n < split.length; n++) index[filled++] = numberOf(starts[face] + split[n], slot);
    }
    if (filled > start) groups.push({ start, count: filled - start, slot });
  }
  return { index: count < 65535 ? new Uint16Array(index) : index, groups, corners: corners.subarray(0, count), slots };
}

/** @param {Float64Array} vectors with Z up @param {Int32Array} chosen */
function upright(vectors, chosen) {
  const array = new Float32Array(3 * chosen.length);
  for (let place = 0; place < chosen.length; place++) setUpright(array, place, vectors, chosen[place]);
  return array;
}

/** @param {Float32Array} array @param {number} place @param {Float64Array} vectors @param {number} chosen */
function setUpright(array, place, vectors, chosen) {
  array[3 * place] = vectors[3 * chosen];
  array[3 * place + 1] = vectors[3 * chosen + 2];
  array[3 * place + 2] = -vectors[3 * chosen + 1];
}

/**
 * The first set of four is a skin in itself, whose weights add up to 1. Later sets keep their true weights.
 * @param {Mesh["skin"]} skin
 * @param {Int32Array} vertices
 * @param {number} stillBone for vertices that have no bones
 */
function skinSets({ width, bones, weights }, vertices, stillBone) {
  const sets = Array.from({ length: Math.min(Math.ceil(width / 4), MOST_SKIN_SETS) }, (_, set) => {
    const indices = new Uint16Array(4 * vertices.length);
    const shares = new Float32Array(4 * vertices.length);
    const columns = Math.min(4, width - 4 * set);
    for (let place = 0; place < vertices.length; place++) {
      const from = width * vertices[place] + 4 * set;
      let sum = 0;
      for (let n = 0; n < columns; n++) sum += weights[from + n];
      for (let n = 0; sum && n < columns; n++) {
        indices[4 * place + n] = bones[from + n];
        shares[4 * place + n] = weights[from + n] / (set ? 1 : sum);
      }
      if (set || sum) continue;
      indices[4 * place] = stillBone;
      shares[4 * place] = 1;
    }
    return [
      [`skinIndex${set || ""}`, { array: indices, size: 4 }],
      [`skinWeight${set || ""}`, { array: shares, size: 4 }],
    ];
  });
  return Object.fromEntries(sets.flat());
}

/** @param {Mesh} mesh @param {Int32Array} vertices */
function morphTargets(mesh, vertices) {
  if (!mesh.shapeKeys.length) return [];
  const { starts, order } = groupBy(vertices, mesh.positions.length / 3);
  return mesh.shapeKeys.map(({ vertices: moved, offsets, ...key }) => {
    const array = new Float32Array(3 * vertices.length);
    for (let n = 0; !key.muted && n < moved.length; n++) {
      for (let place = starts[moved[n]]; place < starts[moved[n] + 1]; place++) {
        setUpright(array, order[place], offsets, n);
      }
    }
    return { ...key, array };
  });
}
