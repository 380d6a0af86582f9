// Which of a mesh's layers its materials draw with.

const MOST_UV_MAPS = 4;

/**
 * @template {{name: string}} Layer
 * @param {{slots: number[], uvMaps: Layer[], colours: Layer[]}} mesh
 * @param {import("../decoder/version1/sceneGraph.js").Material[]} materials
 */
export function drawnLayers(mesh, materials) {
  /** @param {string | null | undefined} name */
  const colourLayer = (name) => (name === "" ? mesh.colours[0] : mesh.colours.find((layer) => layer.name === name));
  const tints = mesh.slots
    .map((slot) => materials[slot])
    .map((material) => ({
      colour: colourLayer(material?.vertexColour),
      alpha: material?.alphaMode === "opaque" ? undefined : colourLayer(material?.vertexAlpha),
    }));
  return {
    tints,
    tinted: tints.map((tint) => !!(tint.colour ?? tint.alpha)),
    uvMaps: mesh.uvMaps.slice(0, MOST_UV_MAPS),
  };
}
