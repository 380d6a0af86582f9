// An invisible model that needs the same shaders as the real one. Drawing it compiles them while that is decoded.

import { attributeName, drawnLayers } from "./layers.js";

/** @import { SceneGraph } from "../decoder/index.js" */
/** @import { Attribute, MeshBuffers } from "./buffers.js" */

/** @param {SceneGraph} graph @returns {import("./worker.js").DrawableModel} */
export function standIn(graph) {
  const bone = { name: "", parent: -1, position: [0, 0, 0], quaternion: [0, 0, 0, 1], length: 0 };
  const bones = graph.rig.bones ? [bone] : [];
  const meshes = graph.meshes.map((outline) => standInMesh(outline, graph));
  return { ...graph, bones, meshes };
}

/**
 * One vertex, and for each slot a triangle with no area.
 * @param {SceneGraph["meshes"][number]} outline
 * @param {SceneGraph} graph
 * @returns {MeshBuffers}
 */
function standInMesh(outline, { rig, materials }) {
  const { name, slots, shapeKeys } = outline;
  const asLayers = (/** @type {string[]} */ names) => names.map((name) => ({ name }));
  const layers = { slots, uvMaps: asLayers(outline.uvMaps), colours: asLayers(outline.colours) };
  const { tinted, uvMaps } = drawnLayers(layers, materials);

  /** @type {Record<string, Attribute>} */
  const attributes = { position: zeros(3), normal: zeros(3) };
  if (rig.bones) {
    attributes.skinIndex = { array: new Uint16Array(4), size: 4 };
    attributes.skinWeight = zeros(4);
  }
  for (const number of uvMaps.keys()) attributes[attributeName("uv", number)] = zeros(2);
  if (tinted.includes(true)) attributes.color = zeros(4);

  return {
    name,
    slots,
    tinted,
    uvMaps: uvMaps.map((layer) => layer.name),
    index: new Uint16Array(3),
    groups: slots.map((_, slot) => ({ start: 0, count: 3, slot })),
    attributes,
    keys: shapeKeys.map((key) => ({ ...key, array: new Float32Array(3) })),
    corners: new Int32Array(),
  };
}

/** @param {number} size @returns {Attribute} */
function zeros(size) {
  return { array: new Float32Array(size), size };
}
