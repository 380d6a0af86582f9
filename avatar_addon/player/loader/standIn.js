// An invisible model that needs the same shaders as the real one. Drawing it compiles them while that is decoded.

import { drawnLayers } from "./layers.js";

/** @param {import("../decoder/index.js").SceneGraph} graph @returns {import("./worker.js").DrawableModel} */
export function standIn(graph) {
  const bone = { name: "", parent: -1, position: [0, 0, 0], quaternion: [0, 0, 0, 1], length: 0 };
  const meshes = graph.meshes.map(({ name, slots, shapeKeys, ...layers }) => {
    const [allUvMaps, colours] = [layers.uvMaps, layers.colours].map((names) => names.map((name) => ({ name })));
    const { tinted, uvMaps } = drawnLayers({ slots, uvMaps: allUvMaps, colours }, graph.materials);
    /** @param {number} size */
    const zeros = (size) => ({ array: new Float32Array(size), size });
    const skin = { skinIndex: { array: new Uint16Array(4), size: 4 }, skinWeight: zeros(4) };
    return {
      name,
      slots,
      tinted,
      uvMaps: uvMaps.map((layer) => layer.name),
      // One vertex, and for each slot a triangle with no area.
      index: new Uint16Array(3),
      groups: slots.map((_, slot) => ({ start: 0, count: 3, slot })),
      attributes: {
        position: zeros(3),
        normal: zeros(3),
        ...(graph.rig.bones ? skin : {}),
        ...Object.fromEntries(uvMaps.map((_, number) => [`uv${number || ""}`, zeros(2)])),
        ...(tinted.includes(true) ? { color: zeros(4) } : {}),
      },
      keys: shapeKeys.map((key) => ({ ...key, array: new Float32Array(3) })),
    };
  });
  return { ...graph, bones: graph.rig.bones ? [bone] : [], meshes };
}
