// Version 1's scene graph, with toon shading, components and a thumbnail.
// Files leave out the defaults below, so none may change.

import { demand } from "../errors.js";
import { MIMES, ROLES, all, attributes, readSceneGraph as readVersion1 } from "../version1/sceneGraph.js";
import { readComponents } from "./components.js";

/** @import { XmlElement } from "../xml.js" */
/** @typedef {ReturnType<typeof readToon>} Toon */
/** @typedef {import("../version1/sceneGraph.js").Material & {toon?: Toon}} Material */
/**
 * What a version 1 file lacks. With `hasThumbnail`, the last image is the thumbnail. `sketch` is a checksum, and
 * `means` has the mean colour of each image.
 * @typedef {{materials: Material[], components?: import("./components.js").Components, hasThumbnail?: boolean,
 *   sketch?: number, means?: number[][]}} Additions
 */

export const TRACK_URI = "urn:avaport:2";
const TOON_ROLES = ["shade", "shading_shift", "rim", "matcap", "outline_width", "uv_mask"];
const OUTLINES = ["none", "worldCoordinates", "screenCoordinates"];

/** @param {XmlElement} root */
export function readSceneGraph(root) {
  const graph = readVersion1(root, [...ROLES, ...TOON_ROLES], [...MIMES, "image/avif"]);
  const materials = all(root, "Material").map((element, index) => withAdditions(graph.materials[index], element));
  const texts = all(root, "Component").map((element) => attributes(element, { kind: "", value: "" }));
  const components = readComponents(new Map(texts.map(({ kind, value }) => [kind, value])));
  const lastImage = graph.images.length - 1;
  const hasThumbnail = lastImage >= 0 && attributes(root, { thumbnail: false }).thumbnail;
  const maps = materials.flatMap((material) => Object.values(material.maps));
  const drawsThumbnail = hasThumbnail && maps.some((map) => map.image === lastImage);
  demand(!drawsThumbnail, "a material is impossible");
  const means = all(root, "Image").map((element) => attributes(element, { mean: [190, 190, 190] }).mean);
  const sketch = root.attributes.has("sketch") ? attributes(root, { sketch: 0 }).sketch : undefined;
  return { ...graph, materials, components, hasThumbnail, means, sketch };
}

/** @param {Material} plain @param {XmlElement} element @returns {Material} */
function withAdditions(plain, element) {
  const material = { ...plain, ...attributes(element, { occlusionStrength: 1 }) };
  const [toon] = all(element, "Toon");
  return toon ? { ...material, toon: readToon(toon) } : material;
}

/** @param {XmlElement} element */
function readToon(element) {
  const toon = attributes(element, {
    shade: [1, 1, 1],
    shadingShift: 0,
    shadingShiftScale: 1,
    toony: 0.9,
    giEqualisation: 0.9,
    matcap: [1, 1, 1],
    rim: [0, 0, 0],
    rimPower: 5,
    rimLift: 0,
    rimLighting: 1,
    outline: "none",
    outlineWidth: 0,
    outlineColour: [0, 0, 0],
    outlineLighting: 1,
    scrollU: 0,
    scrollV: 0,
    spin: 0,
    writesDepth: false,
    queueOffset: 0,
  });
  demand(OUTLINES.includes(toon.outline), "a material is impossible");
  return { ...toon, queueOffset: Math.trunc(toon.queueOffset) };
}
