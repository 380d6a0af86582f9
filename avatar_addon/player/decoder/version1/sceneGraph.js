// The XML scene graph: everything about an avatar but its arrays.
// Files leave out the defaults below, so none may change.

import { demand } from "../errors.js";
import { BONES, IMAGE_SIDE, LAYERS, MESHES, SHAPE_KEYS } from "../limits.js";
import { snakeCase } from "../text.js";
import { numbers, unescapeName } from "../xml.js";

/** @import { XmlElement } from "../xml.js" */
/** @typedef {ReturnType<typeof readSceneGraph>} SceneGraph */
/** @typedef {ReturnType<typeof readGrid>} Grid */
/** @typedef {ReturnType<typeof readMesh>} MeshOutline */
/** @typedef {MeshOutline["shapeKeys"][number]} KeyOutline */
/** @typedef {ReturnType<typeof readMaterial>} Material */
/** @typedef {Material["maps"][string]} MaterialMap */

export const TRACK_URI = "urn:avaport:1";
export const ROLES = ["colour", "alpha", "normal", "metallic", "roughness", "emission", "specular", "occlusion"];
const CHANNELS = ["rgb", "r", "g", "b", "a"];
const WRAPS = ["repeat", "extend", "clip", "mirror"];
const ALPHA_MODES = ["opaque", "blend", "mask"];
export const MIMES = ["image/png", "image/jpeg", "image/webp"];

// The bounds within which the format keeps a file's numbers.
const LOWEST_FPS = 0.01;
const HIGHEST_FPS = 30_000;
const FINEST_RIG_STEP = 1e-15;
const LEAST_STRETCH_DETERMINANT = 1e-6;
const STRETCH_BOUND = 1e4;
const WEIGHT_TOTAL_BOUND = 2 ** 16;
const LARGEST_UV_ONE = 2 ** 18;

/** @param {XmlElement} element @param {string} tag */
export const all = (element, tag) => element.children.filter((child) => child.tag === tag);

/** @param {XmlElement} element @param {string} name */
const integers = (element, name) => numbers(element, name).map(Math.trunc);

/**
 * The attributes that `defaults` names, each of its default's type. `mirrorAxis` reads `mirror_axis`.
 * @template {Record<string, unknown>} T
 * @param {XmlElement} element
 * @param {T} defaults
 * @returns {T}
 */
export function attributes(element, defaults) {
  const entries = Object.entries(defaults).map(([key, absent]) => [
    key,
    readAttribute(element, snakeCase(key), absent),
  ]);
  return Object.fromEntries(entries);
}

/** @param {XmlElement} element @param {string} name @param {unknown} absent its default; null for optional text */
function readAttribute(element, name, absent) {
  const text = element.attributes.get(name);
  if (text === undefined) return absent;
  if (typeof absent === "string" || absent === null) return unescapeName(text);
  const values = numbers(element, name);
  const expectedCount = Array.isArray(absent) ? absent.length : 1;
  demand(values.length === expectedCount, `the scene graph's ${name} is miscounted`);
  if (Array.isArray(absent)) return values;
  if (typeof absent === "boolean") return values[0] !== 0;
  return values[0];
}

/** @param {XmlElement[]} elements @param {string} attribute */
function textsByName(elements, attribute) {
  const rows = elements.map((element) => attributes(element, { name: "", [attribute]: "" }));
  return Object.fromEntries(rows.map((row) => [row.name, row[attribute]]));
}

/** Refuses a name that occurs twice. @param {XmlElement[]} elements */
function distinctNames(elements) {
  const names = elements.map((element) => attributes(element, { name: "" }).name);
  demand(new Set(names).size === names.length, "two things in the scene graph have one name");
  return names;
}

/**
 * @param {XmlElement} root
 * @param {string[]} roles of maps
 * @param {string[]} mimes of images; a later version has more
 */
export function readSceneGraph(root, roles = ROLES, mimes = MIMES) {
  const summary = attributes(root, { name: "", fps: 0, size: 0, tolerance: 0, error: 0 });
  const rig = readRig(all(root, "Rig")[0], summary.name);
  const images = all(root, "Image").map((element) => readImage(element, mimes));
  const materials = all(root, "Material").map((element) => readMaterial(element, images.length, roles));
  const meshElements = all(root, "Mesh");
  MESHES.check(distinctNames(meshElements).length);
  SHAPE_KEYS.check(meshElements.flatMap((element) => all(element, "Key")).length);
  const meshes = meshElements.map((element) => readMesh(element, materials.length));
  const hasSoundRate = summary.fps >= LOWEST_FPS && summary.fps <= HIGHEST_FPS;
  demand(hasSoundRate && summary.size > 0, "its frame rate or size is impossible");
  const hasContent = rig.bones > 0 || meshes.length > 0;
  demand(rig.bones >= 0 && rig.step > FINEST_RIG_STEP && hasContent, "its rig is impossible");
  return {
    ...summary,
    rig,
    meshes,
    materials,
    images,
    grid: meshes.length ? readGrid(all(root, "Grid")[0]) : undefined,
    streams: integers(root, "streams"),
    checksums: integers(root, "crc"),
    credits: textsByName(all(root, "Credit"), "value"),
    changes: all(root, "Change").map((change) => attributes(change, { kind: "", before: 0, after: 0, errorMm: 0 })),
  };
}

/** @param {XmlElement | undefined} element @param {string} name */
function readRig(element, name) {
  demand(element, "its scene graph has no rig");
  const rig = attributes(element, { name, bones: 0, step: 0, stretch: [1, 0, 0, 0, 1, 0, 0, 0, 1] });
  const isBounded = rig.stretch.every((part) => Math.abs(part) < STRETCH_BOUND);
  demand(determinant(rig.stretch) > LEAST_STRETCH_DETERMINANT && isBounded, "the rig's scale is impossible");
  const bones = BONES.check(Math.trunc(rig.bones));
  const roles = textsByName(all(element, "Role"), "bone");
  return { ...rig, bones, roles };
}

/** @param {number[]} matrix 3 by 3, by rows */
function determinant([a, b, c, d, e, f, g, h, i]) {
  return a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g);
}

/** @param {XmlElement | undefined} element */
function readGrid(element) {
  demand(element, "its meshes have no grid");
  const grid = attributes(element, { step: 0, origin: [0, 0, 0], mirrorAxis: 0, weightTotal: 0 });
  const mirrorAxis = Math.trunc(grid.mirrorAxis);
  const weightTotal = Math.trunc(grid.weightTotal);
  const uvOnes = integers(element, "uv_ones");
  const axisFits = mirrorAxis >= 0 && mirrorAxis < 3;
  const weightsFit = weightTotal > 0 && weightTotal < WEIGHT_TOTAL_BOUND;
  const uvsFit = uvOnes.every((one) => one > 0 && one <= LARGEST_UV_ONE);
  demand(grid.step > 0 && axisFits && weightsFit && uvsFit, "its meshes' grid is impossible");
  return { ...grid, mirrorAxis, weightTotal, uvOnes };
}

/** @param {XmlElement} element @param {number} materialCount */
function readMesh(element, materialCount) {
  const slots = integers(element, "slots");
  const slotsFit = slots.length > 0 && slots.every((slot) => slot >= -1 && slot < materialCount);
  demand(slotsFit, "a mesh names a material that does not exist");
  const uvMaps = distinctNames(all(element, "UV"));
  const colours = distinctNames(all(element, "Colour"));
  distinctNames(all(element, "Key"));
  LAYERS.check(Math.max(uvMaps.length, colours.length));
  const shapeKeys = all(element, "Key").map((key) =>
    attributes(key, { name: "", value: 0, slider: [0, 1], muted: false }),
  );
  return { ...attributes(element, { name: "" }), slots, uvMaps, colours, shapeKeys };
}

/** @param {XmlElement} element @param {number} imageCount @param {string[]} roles */
function readMaterial(element, imageCount, roles) {
  const noLayer = /** @type {string | null} */ (null);
  const material = attributes(element, {
    name: "",
    colour: [1, 1, 1],
    alpha: 1,
    metallic: 0,
    roughness: 0.5,
    specular: 0.5,
    emission: [0, 0, 0],
    normalStrength: 1,
    alphaMode: "opaque",
    cutoff: 0.5,
    unlit: false,
    culled: false,
    vertexColour: noLayer,
    vertexAlpha: noLayer,
  });
  const maps = all(element, "Map").map((child) => readMap(child, imageCount, roles));
  demand(ALPHA_MODES.includes(material.alphaMode), "a material is impossible");
  const inputs = all(element, "Input").map((input) => [attributes(input, { name: "" }).name, numbers(input, "value")]);
  return {
    ...material,
    occlusionStrength: 1, // only later versions state it
    maps: Object.fromEntries(maps.map((map) => [map.role, map])),
    inputs: Object.fromEntries(inputs),
  };
}

/** @param {XmlElement} element @param {number} imageCount @param {string[]} roles */
function readMap(element, imageCount, roles) {
  const map = attributes(element, {
    role: "",
    image: -1,
    channel: "rgb",
    uvMap: "",
    scale: [1, 1],
    rotation: 0,
    offset: [0, 0],
    wrap: "repeat",
    nearest: false,
  });
  const wordsAreKnown = roles.includes(map.role) && CHANNELS.includes(map.channel) && WRAPS.includes(map.wrap);
  const imageExists = map.image >= 0 && map.image < imageCount;
  demand(wordsAreKnown && imageExists, "a material is impossible");
  return { ...map, image: Math.trunc(map.image) };
}

/** @param {XmlElement} element @param {string[]} mimes */
function readImage(element, mimes) {
  const image = attributes(element, { name: "", mime: "", size: [0, 0], srgb: true });
  demand(mimes.includes(image.mime) && Math.min(...image.size) > 0, "an image is impossible");
  IMAGE_SIDE.check(Math.max(...image.size), `The image "${image.name}"`);
  return image;
}
