// An invisible model that needs the same shaders as the real one. Drawing it compiles them while that is decoded.

/** @param {import("../decoder/sceneGraph.js").SceneGraph} graph @returns {import("../decoder/index.js").Model} */
export function standIn(graph) {
  const bones = graph.rig.bones ? [{ name: "", parent: -1, head: [0, 0, 0], rotation: [0, 0, 0, 1], length: 0 }] : [];
  const meshes = graph.meshes.map(({ name, slots, uvMaps, colours, shapeKeys }) => {
    // One triangle with no area for each slot.
    const corners = new Int32Array(3 * slots.length);
    const layer = { values: new Float64Array(4), indices: corners };
    return {
      name,
      slots,
      corners,
      positions: new Float64Array(3),
      sizes: new Int32Array(slots.length).fill(3),
      faceSlots: Int32Array.from(slots.keys()),
      looseEdges: new Int32Array(0),
      normals: layer,
      uvMaps: uvMaps.map((name) => ({ name, ...layer })),
      colours: colours.map((name) => ({ name, ...layer })),
      skin: { width: bones.length, bones: Int32Array.of(0), weights: Float64Array.of(1) },
      shapeKeys: shapeKeys.map((key) => ({ ...key, vertices: new Int32Array(0), offsets: new Float64Array(0) })),
    };
  });
  return { ...graph, bones, meshes };
}
