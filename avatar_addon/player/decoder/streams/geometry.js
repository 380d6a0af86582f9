// The six streams of the geometry item, and the parting of their one mesh into the avatar's.

import { groupBy, startsOf } from "../arithmetic.js";
import { demand } from "../errors.js";
import { readSkeleton } from "./skeleton.js";

/** @import { Answer, Kernel } from "../kernel.js" */
/** @import { Grid, KeyOutline, MeshOutline, SceneGraph } from "../version1/sceneGraph.js" */
/** @typedef {{values: Float64Array, indices: Int32Array}} Layer Corner `c` has the vector number `indices[c]`. */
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
 * @param {Kernel} kernel
 * @param {SceneGraph} graph
 * @param {(stream: number) => Promise<Uint8Array>} bytesOf
 */
export async function readGeometry(kernel, graph, bytesOf) {
  const { rig, grid, meshes: outlines } = graph;
  const keyNames = [...new Set(outlines.flatMap((mesh) => mesh.shapeKeys.map((key) => key.name)))];
  const needed = [rig.bones, grid, grid, grid, grid && rig.bones, keyNames.length];
  demand(
    needed.every((need, stream) => need || !graph.streams[stream]),
    "it has a stream that nothing uses",
  );
  const stream = (/** @type {string} */ name) => bytesOf(STREAMS.indexOf(name));

  const bones = rig.bones ? readSkeleton(kernel, await stream("skeleton"), rig.bones, rig.step) : [];
  if (!grid) return { bones, meshes: [] };
  demand(grid.uvOnes.length === Math.max(...outlines.map((mesh) => mesh.uvMaps.length)), "the UV maps are miscounted");
  const slotMeshes = outlines.flatMap((mesh, index) => mesh.slots.map(() => index));
  const polygons = kernel.decode("topology", await stream("connectivity"), { axis: grid.mirrorAxis });
  const labels = kernel.call("labels", { slot_owners: slotMeshes, meshes: outlines.length });
  const { points, turns } = kernel.decode("positions", await stream("positions"));
  const faceMeshes = gather(new Int32Array(slotMeshes), labels.slots);
  const [vertexGroups, faceGroups] = [labels.owners, faceMeshes].map((owners) => groupBy(owners, outlines.length));
  kernel.decode("open_corners", await stream("corners"));
  const layers = readLayers(
    kernel,
    grid,
    outlines,
    outlines.filter((_, mesh) => faceGroups.starts[mesh + 1] > faceGroups.starts[mesh]),
  );
  const rows = rig.bones
    ? kernel.decode("skin", await stream("skin"), { bones: rig.bones, total: grid.weightTotal })
    : undefined;
  const keys = keyNames.length
    ? kernel.decode("shape_keys", await stream("shape_keys"), { keys: keyNames.length })
    : {};

  const [vertexMeshes, faceStarts, keyStarts] = [labels.owners, startsOf(polygons.sizes), startsOf(keys.counts ?? [])];
  const keyNumbers = new Map(keyNames.map((name, index) => [name, index]));
  const ownNumbers = new Int32Array(vertexMeshes.length);
  for (let v = 0, counts = new Int32Array(outlines.length); v < ownNumbers.length; v++) {
    ownNumbers[v] = counts[vertexMeshes[v]]++;
  }
  /** @type {Mesh[]} */
  const meshes = outlines.map((outline, mesh) => {
    const [vertices, faces] = [vertexGroups, faceGroups].map(({ order, starts }) =>
      order.subarray(starts[mesh], starts[mesh + 1]),
    );
    const { corners, sizes, slots } = turnedFaces({ ...polygons, ...labels, starts: faceStarts, turns }, faces);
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
      positions: metres(points, vertices, grid),
      sizes,
      corners: gather(ownNumbers, gather(polygons.corners, corners)),
      faceSlots: slots.map((slot) => slot - firstSlot),
      looseEdges: gather(ownNumbers, labels.loose_edges.filter(owned)),
      normals: own(layers.normals),
      uvMaps: outline.uvMaps.map((name, layer) => ({ name, ...own(layers.uvMaps[layer]) })),
      colours: outline.colours.map((name, layer) => ({ name, ...own(layers.colours[layer]) })),
      skin: skinOf(rows, vertices),
      shapeKeys: outline.shapeKeys.map((key) => {
        const number = keyNumbers.get(key.name) ?? 0;
        const { vertices: moved, offsets } = keyPart(
          keys,
          keyStarts[number],
          keyStarts[number + 1],
          owned,
          grid.step / 64,
        );
        return { ...key, vertices: gather(ownNumbers, moved), offsets };
      }),
    };
  });
  return { bones, meshes };
}

/** @param {Kernel} kernel @param {Grid} grid @param {MeshOutline[]} outlines @param {MeshOutline[]} withFaces */
function readLayers(kernel, grid, outlines, withFaces) {
  /** @param {"uvMaps" | "colours"} kind @param {number[]} ones steps to the unit square's side, or 0 for colours */
  function read(kind, ones) {
    /** @type {Layer[]} */
    const layers = [];
    for (const [number, one] of ones.entries()) {
      const slots = outlines.flatMap((mesh) => mesh.slots.map(() => +(mesh[kind].length > number)));
      const { repeats, indices, values } = kernel.call("layer", { one, number, slots });
      layers.push(layers[repeats[0]] ?? { indices, values: realValues(values, one) });
    }
    return layers;
  }
  return {
    uvMaps: read("uvMaps", grid.uvOnes),
    colours: read("colours", Array(Math.max(0, ...withFaces.map((mesh) => mesh.colours.length))).fill(0)),
    normals: /** @type {Layer} */ (kernel.call("normals")),
  };
}

/** @param {Int32Array} numbers @param {number} one */
function realValues(numbers, one) {
  const values = new Float64Array(numbers);
  for (let at = 0; at < values.length; at++) {
    const value = values[at] / (one || 255);
    values[at] = one || at % 4 === 3 ? value : value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4;
  }
  return values;
}

/** @param {Int32Array} values @param {Int32Array} indices */
function gather(values, indices) {
  const gathered = new Int32Array(indices.length);
  for (let place = 0; place < indices.length; place++) gathered[place] = values[indices[place]];
  return gathered;
}

/** @param {Float64Array} positions @param {Int32Array} vertices @param {Grid} grid */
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
 * @param {Answer} mesh
 * @param {Int32Array} faces
 */
function turnedFaces({ sizes: oldSizes, starts, paired, slots: faceSlots, turns }, faces) {
  let [cornerCount, faceCount] = [0, 0];
  for (let place = 0; place < faces.length; place++) {
    cornerCount += oldSizes[faces[place]] + 2 * paired[faces[place]];
    faceCount += 1 + paired[faces[place]];
  }
  const [corners, sizes, slots] = [cornerCount, faceCount, faceCount].map((count) => new Int32Array(count));
  for (let place = 0, corner = 0, piece = 0; place < faces.length; place++) {
    const face = faces[place];
    const size = oldSizes[face];
    const split = paired[face];
    for (let k = 0; k < size + 2 * split; k++) {
      corners[corner++] = starts[face] + (((split ? SPLIT_QUAD[k] : k) + turns[face]) % size);
    }
    for (let part = 0; part <= split; part++, piece++) {
      sizes[piece] = size - split;
      slots[piece] = faceSlots[face];
    }
  }
  return { corners, sizes, slots };
}

/** @param {Answer | undefined} rows none without bones @param {Int32Array} vertices */
function skinOf(rows, vertices) {
  const { used, weights: whole, width: [columns] = [0] } = rows ?? {};
  let width = 0;
  for (let place = 0; place < vertices.length; place++) {
    while (width < columns && whole[columns * vertices[place] + width]) width++;
  }
  const bones = new Int32Array(width * vertices.length);
  const weights = new Float64Array(width * vertices.length);
  for (let place = 0; place < vertices.length; place++) {
    const from = columns * vertices[place];
    let total = 0;
    for (let n = 0; n < width; n++) total += whole[from + n];
    for (let n = 0; total && n < width; n++) {
      bones[width * place + n] = used[from + n];
      weights[width * place + n] = whole[from + n] / total;
    }
  }
  return { width, bones, weights };
}

/**
 * @param {Answer} keys
 * @param {number} start
 * @param {number} end
 * @param {(v: number) => boolean} owned
 * @param {number} unit
 */
function keyPart(keys, start, end, owned, unit) {
  const vertices = keys.vertices.subarray(start, end).filter(owned);
  const offsets = new Float64Array(3 * vertices.length);
  for (let place = start, filled = 0; filled < offsets.length; place++) {
    if (!owned(keys.vertices[place])) continue;
    for (let axis = 0; axis < 3; axis++) offsets[filled++] = unit * keys.values[3 * place + axis];
  }
  return { vertices, offsets };
}
