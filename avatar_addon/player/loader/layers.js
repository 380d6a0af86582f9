// Which of a mesh's layers its materials draw with.

/** three.js has the attributes uv, uv1, uv2 and uv3. */
const MOST_UV_MAPS = 4;

/** In three.js's manner, the first of a kind has no number. @param {string} kind @param {number} number */
export function attributeName(kind, number) {
  return number ? `${kind}${number}` : kind;
}

/**
 * For each slot, `tints` has the colour layers that multiply its colour and its alpha, and `tinted` whether any does.
 * @template {{name: string}} Layer
 * @param {{slots: number[], uvMaps: Layer[], colours: Layer[]}} mesh
 * @param {import("../decoder/version1/sceneGraph.js").Material[]} materials
 */
export function drawnLayers(mesh, materials) {
  /** An empty name means the first. @param {string | null | undefined} name */
  const colourLayer = (name) => (name === "" ? mesh.colours[0] : mesh.colours.find((layer) => layer.name === name));
  const tints = mesh.slots.map((index) => {
    const material = materials[index]; // none for an empty slot
    const colour = colourLayer(material?.vertexColour);
    const alpha = material?.alphaMode === "opaque" ? undefined : colourLayer(material?.vertexAlpha);
    return { colour, alpha };
  });
  return {
    tints,
    tinted: tints.map(({ colour, alpha }) => Boolean(colour || alpha)),
    uvMaps: mesh.uvMaps.slice(0, MOST_UV_MAPS),
  };
}
