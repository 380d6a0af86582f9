// The six streams of the geometry item. docs/format-meshes.md specifies those of the meshes.
//
// The file holds all of an avatar's meshes joined into one. The kernel decodes that, as integers. Here it is split by
// the mesh that owns each vertex and face, renumbered, and scaled to real units.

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
/**
 * @typedef {object} JoinedMesh All meshes as one, as the kernel gives it. Its vertices and faces count through all.
 * @property {Float64Array} points (vertices, 3) In steps of the grid
 * @property {Int32Array} vertexMeshes The mesh of each vertex
 * @property {Int32Array} ownNumbers Each vertex's number within its mesh
 * @property {Int32Array[]} meshVertices The vertices of each mesh
 * @property {Int32Array[]} meshFaces The faces of each mesh
 * @property {number[]} slotMeshes The mesh of each material slot
 * @property {Faces} faces
 * @property {Int32Array} corners The vertex of each corner
 * @property {Int32Array} looseEdges (edges, 2) Vertices
 * @property {{uvMaps: Layer[], colours: Layer[], normals: Layer}} layers
 * @property {Answer | undefined} skin None without bones
 * @property {Map<string, KeyField>} keys By name, since keys of one name in several meshes are joined too
 */
/**
 * @typedef {object} Faces One number of each kind for each face.
 * @property {Int32Array} sizes Its number of corners
 * @property {Int32Array} starts Its first corner
 * @property {Int32Array} turns Which of its corners was the first in the source
 * @property {Int32Array} paired 1 for a quad that stands for two triangles
 * @property {Int32Array} slots
 */
/** @typedef {{vertices: Int32Array, values: Float64Array}} KeyField The vertices that move, and (moved, 3) integers. */

export const STREAMS = ["skeleton", "connectivity", "positions", "corners", "skin", "shape_keys"];
/** The corners of the two triangles that a paired quad stands for. */
const PAIRED_CORNERS = [0, 1, 2, 0, 2, 3];
/** The offsets of shape keys are this much finer than the grid of positions. */
const KEY_SUBSTEPS = 64;
/** The integer that stands for 1 in a colour. */
const COLOUR_ONE = 255;
/** What the kernel takes in place of a UV map's `one`, to read a colour layer. */
const COLOUR_LAYER = 0;

/**
 * Each stream is decoded as soon as it is there.
 * @param {Kernel} kernel
 * @param {SceneGraph} graph
 * @param {(stream: number) => Promise<Uint8Array>} bytesOf
 */
export async function readGeometry(kernel, graph, bytesOf) {
  const { rig, grid, meshes: outlines } = graph;
  refuseUnusedStreams(graph);
  const stream = (/** @type {string} */ name) => bytesOf(STREAMS.indexOf(name));
  const bones = rig.bones ? readSkeleton(kernel, await stream("skeleton"), rig.bones, rig.step) : [];
  if (!grid) return { bones, meshes: [] };
  const mostUvMaps = Math.max(...outlines.map((mesh) => mesh.uvMaps.length));
  demand(grid.uvOnes.length === mostUvMaps, "the UV maps are miscounted");
  const joined = await readJoinedMesh(kernel, graph, grid, stream);
  const meshes = outlines.map((outline, mesh) => extractMesh(joined, mesh, outline, grid));
  return { bones, meshes };
}

/** @param {SceneGraph} graph */
function refuseUnusedStreams({ rig, grid, meshes, streams: sizes }) {
  const hasBones = rig.bones > 0;
  const hasMeshes = grid !== undefined;
  /** @type {Record<string, boolean>} */
  const isUsed = {
    skeleton: hasBones,
    connectivity: hasMeshes,
    positions: hasMeshes,
    corners: hasMeshes,
    skin: hasMeshes && hasBones,
    shape_keys: meshes.some((mesh) => mesh.shapeKeys.length > 0),
  };
  for (const [stream, name] of STREAMS.entries()) {
    demand(isUsed[name] || !sizes[stream], "it has a stream that nothing uses");
  }
}

/**
 * The kernel predicts each stream from those before it, so the order of the calls is fixed.
 * @param {Kernel} kernel
 * @param {SceneGraph} graph
 * @param {Grid} grid
 * @param {(name: string) => Promise<Uint8Array>} stream
 * @returns {Promise<JoinedMesh>}
 */
async function readJoinedMesh(kernel, { rig, meshes: outlines }, grid, stream) {
  const slotMeshes = outlines.flatMap((outline, mesh) => outline.slots.map(() => mesh));
  const { sizes, corners } = kernel.decode("topology", await stream("connectivity"), { axis: grid.mirrorAxis });
  const labels = kernel.call("labels", { slot_owners: slotMeshes, meshes: outlines.length });
  const { points, turns } = kernel.decode("positions", await stream("positions"));

  const faceMeshes = gather(new Int32Array(slotMeshes), labels.slots);
  const meshFaces = membersOf(faceMeshes, outlines.length);
  const meshVertices = membersOf(labels.owners, outlines.length);

  kernel.decode("open_corners", await stream("corners"));
  const outlinesWithFaces = outlines.filter((_, mesh) => meshFaces[mesh].length > 0);
  const layers = readLayers(kernel, grid, outlines, outlinesWithFaces);

  let skin;
  if (rig.bones) skin = kernel.decode("skin", await stream("skin"), { bones: rig.bones, total: grid.weightTotal });

  const allKeyNames = outlines.flatMap((outline) => outline.shapeKeys.map((key) => key.name));
  const keyNames = [...new Set(allKeyNames)];
  const keys = keyNames.length ? readKeys(kernel, await stream("shape_keys"), keyNames) : new Map();

  return {
    points,
    vertexMeshes: labels.owners,
    ownNumbers: ranksWithin(meshVertices, labels.owners.length),
    meshVertices,
    meshFaces,
    slotMeshes,
    faces: { sizes, starts: startsOf(sizes), turns, paired: labels.paired, slots: labels.slots },
    corners,
    looseEdges: labels.loose_edges,
    layers,
    skin,
    keys,
  };
}

/**
 * For each mesh, the vertices or faces that it owns, in ascending order.
 * @param {Int32Array} owners
 * @param {number} meshCount
 */
function membersOf(owners, meshCount) {
  const { order, starts } = groupBy(owners, meshCount);
  return Array.from({ length: meshCount }, (_, mesh) => order.subarray(starts[mesh], starts[mesh + 1]));
}

/**
 * For each of `count` indices, its place in the list that holds it.
 * @param {Int32Array[]} lists
 * @param {number} count
 */
function ranksWithin(lists, count) {
  const ranks = new Int32Array(count);
  for (const list of lists) {
    for (let place = 0; place < list.length; place++) ranks[list[place]] = place;
  }
  return ranks;
}

/** @param {Kernel} kernel @param {Grid} grid @param {MeshOutline[]} outlines @param {MeshOutline[]} withFaces */
function readLayers(kernel, grid, outlines, withFaces) {
  /** @param {"uvMaps" | "colours"} kind @param {number[]} ones for each layer, the integer that stands for 1 */
  function readKind(kind, ones) {
    /** @type {Layer[]} */
    const layers = [];
    for (const [number, one] of ones.entries()) {
      const slotsWithLayer = outlines.flatMap((mesh) => mesh.slots.map(() => Number(number < mesh[kind].length)));
      const { repeats, indices, values } = kernel.call("layer", { one, number, slots: slotsWithLayer });
      const repeated = layers[repeats[0]];
      if (repeated) layers.push(repeated);
      else layers.push({ indices, values: kind === "colours" ? linearColours(values) : realUvs(values, one) });
    }
    return layers;
  }

  const colourCount = Math.max(0, ...withFaces.map((mesh) => mesh.colours.length));
  return {
    uvMaps: readKind("uvMaps", grid.uvOnes),
    colours: readKind("colours", Array(colourCount).fill(COLOUR_LAYER)),
    normals: /** @type {Layer} */ (kernel.call("normals")),
  };
}

/** @param {Int32Array} integers (count, 2) @param {number} one the integer that stands for 1 */
function realUvs(integers, one) {
  const uvs = new Float64Array(integers.length);
  for (let at = 0; at < uvs.length; at++) uvs[at] = integers[at] / one;
  return uvs;
}

/** Linear RGBA from 0 to 1. @param {Int32Array} integers (count, 4) sRGB, and linear alpha */
function linearColours(integers) {
  const colours = new Float64Array(integers.length);
  for (let at = 0; at < colours.length; at++) {
    const value = integers[at] / COLOUR_ONE;
    const isAlpha = at % 4 === 3;
    colours[at] = isAlpha ? value : srgbToLinear(value);
  }
  return colours;
}

/** The sRGB standard's curve. @param {number} value from 0 to 1 */
function srgbToLinear(value) {
  return value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4;
}

/** @param {Kernel} kernel @param {Uint8Array} stream @param {string[]} names */
function readKeys(kernel, stream, names) {
  const { counts, vertices, values } = kernel.decode("shape_keys", stream, { keys: names.length });
  const starts = startsOf(counts);
  /** @type {Map<string, KeyField>} */
  const keys = new Map();
  for (const [key, name] of names.entries()) {
    const start = starts[key];
    const end = starts[key + 1];
    keys.set(name, { vertices: vertices.subarray(start, end), values: values.subarray(3 * start, 3 * end) });
  }
  return keys;
}

/**
 * @param {JoinedMesh} joined
 * @param {number} mesh
 * @param {MeshOutline} outline
 * @param {Grid} grid
 * @returns {Mesh}
 */
function extractMesh(joined, mesh, outline, grid) {
  const { layers, ownNumbers } = joined;
  const vertices = joined.meshVertices[mesh];
  const { corners, sizes, slots } = sourceFaces(joined.faces, joined.meshFaces[mesh]);
  const firstSlot = joined.slotMeshes.indexOf(mesh);
  const isOwn = (/** @type {number} */ vertex) => joined.vertexMeshes[vertex] === mesh;
  return {
    name: outline.name,
    slots: outline.slots,
    positions: positionsInMetres(joined.points, vertices, grid),
    sizes,
    corners: gather(ownNumbers, gather(joined.corners, corners)),
    faceSlots: slots.map((slot) => slot - firstSlot),
    looseEdges: gather(ownNumbers, joined.looseEdges.filter(isOwn)),
    normals: layerAt(layers.normals, corners),
    uvMaps: outline.uvMaps.map((name, layer) => ({ name, ...layerAt(layers.uvMaps[layer], corners) })),
    colours: outline.colours.map((name, layer) => ({ name, ...layerAt(layers.colours[layer], corners) })),
    skin: skinOf(joined.skin, vertices),
    shapeKeys: outline.shapeKeys.map((key) => {
      const field = /** @type {KeyField} */ (joined.keys.get(key.name));
      const { moved, offsets } = ownOffsets(field, isOwn, grid.step / KEY_SUBSTEPS);
      return { ...key, vertices: gather(ownNumbers, moved), offsets };
    }),
  };
}

/** `values[index]` for each of the indices. @param {Int32Array} values @param {Int32Array} indices */
function gather(values, indices) {
  const gathered = new Int32Array(indices.length);
  for (let place = 0; place < indices.length; place++) gathered[place] = values[indices[place]];
  return gathered;
}

/**
 * @param {Layer | undefined} layer none for a colour layer that only meshes without faces have
 * @param {Int32Array} corners of the joined mesh
 * @returns {Layer}
 */
function layerAt(layer, corners) {
  if (!layer) return { values: new Float64Array(0), indices: new Int32Array(0) };
  return { values: layer.values, indices: gather(layer.indices, corners) };
}

/**
 * (vertices, 3), with Z up.
 * @param {Float64Array} points (all vertices, 3) in steps of the grid
 * @param {Int32Array} vertices
 * @param {Grid} grid
 */
function positionsInMetres(points, vertices, { origin, step }) {
  const positions = new Float64Array(3 * vertices.length);
  for (let place = 0; place < vertices.length; place++) {
    for (let axis = 0; axis < 3; axis++) {
      positions[3 * place + axis] = origin[axis] + step * points[3 * vertices[place] + axis];
    }
  }
  return positions;
}

/**
 * The chosen faces as the source had them: each from its own first corner, and paired triangles apart.
 * The result's `corners` and `slots` are numbered as in the joined mesh.
 * @param {Faces} faces
 * @param {Int32Array} chosen
 */
function sourceFaces({ sizes: storedSizes, starts, turns, paired, slots: storedSlots }, chosen) {
  let cornerCount = 0;
  let faceCount = 0;
  for (let place = 0; place < chosen.length; place++) {
    const face = chosen[place];
    // Cutting a quad in two adds a face, and two corners.
    cornerCount += storedSizes[face] + 2 * paired[face];
    faceCount += 1 + paired[face];
  }

  const corners = new Int32Array(cornerCount);
  const sizes = new Int32Array(faceCount);
  const slots = new Int32Array(faceCount);
  let nextCorner = 0;
  let nextFace = 0;
  for (let place = 0; place < chosen.length; place++) {
    const face = chosen[place];
    const storedSize = storedSizes[face];
    const cuts = paired[face];
    for (let n = 0; n < storedSize + 2 * cuts; n++) {
      const fromFirst = cuts ? PAIRED_CORNERS[n] : n;
      corners[nextCorner] = starts[face] + ((fromFirst + turns[face]) % storedSize);
      nextCorner += 1;
    }
    for (let piece = 0; piece <= cuts; piece++) {
      sizes[nextFace] = storedSize - cuts;
      slots[nextFace] = storedSlots[face];
      nextFace += 1;
    }
  }
  return { corners, sizes, slots };
}

/**
 * The bones and weights of these vertices, (vertices, width), with no more columns than they use.
 * A vertex's weights add up to 1, or are all 0.
 * @param {Answer | undefined} skin the bones and integer weights of all vertices, heaviest first; none without bones
 * @param {Int32Array} vertices
 */
function skinOf(skin, vertices) {
  if (!skin) return { width: 0, bones: new Int32Array(0), weights: new Float64Array(0) };
  const { used: storedBones, weights: storedWeights } = skin;
  const storedWidth = skin.width[0];

  let width = 0;
  for (let place = 0; place < vertices.length; place++) {
    const row = storedWidth * vertices[place];
    while (width < storedWidth && storedWeights[row + width]) width++;
  }

  const bones = new Int32Array(width * vertices.length);
  const weights = new Float64Array(width * vertices.length);
  for (let place = 0; place < vertices.length; place++) {
    const row = storedWidth * vertices[place];
    let total = 0;
    for (let column = 0; column < width; column++) total += storedWeights[row + column];
    if (!total) continue;
    for (let column = 0; column < width; column++) {
      bones[width * place + column] = storedBones[row + column];
      weights[width * place + column] = storedWeights[row + column] / total;
    }
  }
  return { width, bones, weights };
}

/**
 * One mesh's part of a joined key: the vertices that move, and their offsets as (moved, 3) in metres.
 * @param {KeyField} field
 * @param {(vertex: number) => boolean} isOwn
 * @param {number} unit the metres that the integer 1 stands for
 */
function ownOffsets({ vertices, values }, isOwn, unit) {
  const moved = vertices.filter(isOwn);
  const offsets = new Float64Array(3 * moved.length);
  let filled = 0;
  for (let place = 0; filled < moved.length; place++) {
    if (!isOwn(vertices[place])) continue;
    for (let axis = 0; axis < 3; axis++) offsets[3 * filled + axis] = unit * values[3 * place + axis];
    filled += 1;
  }
  return { moved, offsets };
}
