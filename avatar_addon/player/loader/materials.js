// Materials, and the textures that stand in for each image until it arrives.

import {
  ClampToEdgeWrapping,
  DoubleSide,
  FrontSide,
  Matrix3,
  MeshBasicMaterial,
  MeshPhysicalMaterial,
  MeshStandardMaterial,
  MirroredRepeatWrapping,
  NearestFilter,
  NearestMipmapLinearFilter,
  NoColorSpace,
  RepeatWrapping,
  SRGBColorSpace,
  ShaderChunk,
  Texture,
} from "three";

import { addSkinSets } from "./skinning.js";

/** @import { MaterialMap } from "../decoder/version1/sceneGraph.js" */
/** @import { Material } from "../decoder/version2/sceneGraph.js" */
/** @import { MeshBuffers } from "./buffers.js" */
/** @import { DrawableModel } from "./worker.js" */
/**
 * What a three.js material was made from. It has a texture for every role, also for those that it does not draw.
 * @typedef {{source: Material, textures: Record<string, Texture>, skinSets: number[]}} Recipe
 */

/** Placeholder pixels, as RGBA bytes. */
const GREY = [190, 190, 190, 255];
const WHITE = [255, 255, 255, 255];
const BLACK = [0, 0, 0, 255];
const ZERO = [0, 0, 0, 0];
const FLAT_NORMAL = [128, 128, 255, 255];

/**
 * For each role: three.js's property, the channel that it reads there, its shader chunk, and a harmless pixel.
 * @type {Record<string, {property: string, channel: string, chunk: keyof typeof ShaderChunk, pixel: number[]}>}
 */
const ROLES = {
  colour: { property: "map", channel: "rgb", chunk: "map_fragment", pixel: GREY },
  alpha: { property: "alphaMap", channel: "g", chunk: "alphamap_fragment", pixel: WHITE },
  normal: { property: "normalMap", channel: "rgb", chunk: "normal_fragment_maps", pixel: FLAT_NORMAL },
  metallic: { property: "metalnessMap", channel: "b", chunk: "metalnessmap_fragment", pixel: ZERO },
  roughness: { property: "roughnessMap", channel: "g", chunk: "roughnessmap_fragment", pixel: WHITE },
  emission: { property: "emissiveMap", channel: "rgb", chunk: "emissivemap_fragment", pixel: ZERO },
  specular: { property: "specularIntensityMap", channel: "a", chunk: "lights_physical_fragment", pixel: WHITE },
  occlusion: { property: "aoMap", channel: "r", chunk: "aomap_fragment", pixel: WHITE },
};
/** three.js cannot clip, so the shader does that. @type {Record<string, import("three").Wrapping>} */
const WRAPPINGS = {
  repeat: RepeatWrapping,
  mirror: MirroredRepeatWrapping,
  extend: ClampToEdgeWrapping,
  clip: ClampToEdgeWrapping,
};
/** For a slot that has no material. */
const DEFAULT_MATERIAL = { color: 0xe7e7e7, roughness: 0.5, side: DoubleSide };
/** The Principled BSDF's specular that three.js's standard material has built in. */
const STANDARD_SPECULAR = 0.5;

export class Materials {
  /** @type {Map<import("three").Material, Recipe>} */
  recipes = new Map();
  /** @type {Map<string, import("three").Material>} */
  #made = new Map();
  /** @type {{image: number, texture: Texture}[]} */
  #textures = [];

  /** @param {DrawableModel} model */
  constructor(model) {
    this.model = model;
  }

  /**
   * Meshes share a material unless their layers differ.
   * @param {MeshBuffers} mesh
   * @param {number} slot
   * @param {number[]} skinSets
   */
  of(mesh, slot, skinSets) {
    const index = mesh.slots[slot];
    const source = index < 0 ? undefined : this.model.materials[index];
    const maps = Object.values(source?.maps ?? {});
    // An unknown UV map means the first.
    const uvChannels = maps.map((map) => Math.max(0, mesh.uvMaps.indexOf(map.uvMap)));
    const key = JSON.stringify([index, uvChannels, mesh.tinted[slot], skinSets]);
    const made = this.#made.get(key);
    if (made) return made;

    const material = source ? plainMaterial(source) : new MeshStandardMaterial(DEFAULT_MATERIAL);
    material.vertexColors = mesh.tinted[slot];
    const textures = Object.fromEntries(maps.map((map, n) => [map.role, this.#makeTexture(map, uvChannels[n])]));
    const drawnMaps = maps.filter((map) => map.role in ROLES);
    const seeThrough = source?.alphaMode !== "opaque";
    for (const { role } of drawnMaps) {
      const { property } = ROLES[role];
      const isUnused = role === "alpha" && !seeThrough;
      if (property in material && !isUnused) Object.assign(material, { [property]: textures[role] });
    }
    editShaders(material, drawnMaps, seeThrough, skinSets);
    this.#made.set(key, material);
    if (source) this.recipes.set(material, { source, textures, skinSets });
    return material;
  }

  /**
   * The shaders stay as they are, so nothing is compiled again.
   * @param {number} image
   * @param {ImageBitmap} bitmap
   */
  setImage(image, bitmap) {
    const { source } = new Texture(bitmap);
    for (const { texture } of this.#textures.filter((user) => user.image === image)) {
      texture.dispose();
      texture.source = source;
      texture.needsUpdate = true;
    }
  }

  /** A placeholder, until `setImage`. @param {MaterialMap} map @param {number} uvChannel */
  #makeTexture(map, uvChannel) {
    const { role, image, wrap, nearest } = map;
    const { name, srgb } = this.model.images[image];
    const pixel = placeholderPixel(role, this.model.means?.[image]);
    const texture = new Texture(new ImageData(Uint8ClampedArray.from(pixel), 1, 1));
    texture.name = name;
    texture.channel = uvChannel;
    texture.flipY = false;
    texture.colorSpace = srgb ? SRGBColorSpace : NoColorSpace;
    texture.matrixAutoUpdate = false;
    texture.matrix.copy(placement(map));
    texture.wrapS = WRAPPINGS[wrap];
    texture.wrapT = WRAPPINGS[wrap];
    if (nearest) {
      texture.magFilter = NearestFilter;
      texture.minFilter = NearestMipmapLinearFilter;
    }
    texture.needsUpdate = true;
    this.#textures.push({ image, texture });
    return texture;
  }
}

/** @param {string} role @param {number[] | undefined} mean the image's mean colour, where the file states it */
function placeholderPixel(role, mean) {
  if (role === "colour" || role === "shade") return mean ? [...mean, 255] : GREY;
  return ROLES[role]?.pixel ?? BLACK; // for the toon roles, which only the alive module draws
}

/**
 * The matrix that scales, turns and then offsets UVs.
 * @param {Pick<MaterialMap, "scale" | "rotation" | "offset">} map
 */
export function placement({ scale: [width, height], rotation, offset: [u, v] }) {
  const cos = Math.cos(rotation);
  const sin = Math.sin(rotation);
  return new Matrix3(cos * width, -sin * height, u, sin * width, cos * height, v, 0, 0, 1);
}

/** The simplest of three.js's materials that can show it. @param {Material} source */
function emptyMaterial({ unlit, specular, maps }) {
  if (unlit) return new MeshBasicMaterial();
  if (specular === STANDARD_SPECULAR && !maps.specular) return new MeshStandardMaterial();
  return new MeshPhysicalMaterial();
}

/**
 * Without its maps.
 * @param {Material} source
 */
function plainMaterial(source) {
  const { alphaMode } = source;
  const material = emptyMaterial(source);
  material.name = source.name;
  material.color.fromArray(source.colour);
  material.side = source.culled ? FrontSide : DoubleSide;
  material.opacity = alphaMode === "opaque" ? 1 : source.alpha;
  material.alphaTest = alphaMode === "mask" ? source.cutoff : 0;
  material.transparent = alphaMode === "blend";
  material.depthWrite = !material.transparent || Boolean(source.toon?.writesDepth);
  if (material instanceof MeshStandardMaterial) {
    material.metalness = source.metallic;
    material.roughness = source.roughness;
    material.emissive.fromArray(source.emission);
    material.normalScale.setScalar(source.normalStrength);
    material.aoMapIntensity = source.occlusionStrength;
  }
  if (material instanceof MeshPhysicalMaterial) {
    // The intensity ends at 1, so the colour carries what lies beyond.
    const strength = source.specular / STANDARD_SPECULAR;
    material.specularIntensity = Math.min(1, strength);
    material.specularColor.setScalar(Math.max(1, strength));
  }
  return material;
}

/**
 * Leaves the shaders alone where three.js draws the material rightly by itself.
 * @param {import("three").Material} material
 * @param {MaterialMap[]} maps
 * @param {boolean} seeThrough
 * @param {number[]} skinSets
 */
function editShaders(material, maps, seeThrough, skinSets) {
  const edits = maps.flatMap((map) => shaderEdit(map, seeThrough));
  if (!edits.length && !skinSets.length) return;
  material.customProgramCacheKey = () => JSON.stringify([edits, skinSets]);
  material.onBeforeCompile = (shader) => {
    for (const [include, code] of edits) shader.fragmentShader = shader.fragmentShader.replace(include, code);
    if (skinSets.length) addSkinSets(shader, skinSets);
  };
}

/**
 * Where a map is not read as three.js reads it: the line of the shader to replace, and the code for it.
 * @param {MaterialMap} map
 * @param {boolean} seeThrough
 * @returns {[string, string][]}
 */
function shaderEdit(map, seeThrough) {
  const { property, channel, chunk } = ROLES[map.role];
  const code = withLookups(ShaderChunk[chunk], property, channel, map, seeThrough);
  return code === ShaderChunk[chunk] ? [] : [[`#include <${chunk}>`, code]];
}

/**
 * Shader code that reads a sampler as its map says.
 * @param {string} code
 * @param {string} sampler
 * @param {string} usualChannel the one that the code reads
 * @param {MaterialMap} map
 * @param {boolean} seeThrough
 */
export function withLookups(code, sampler, usualChannel, { role, channel, wrap }, seeThrough) {
  const lookups = new RegExp(String.raw`texture2D\( ${sampler}, (\w+) \)`, "g");
  return code.replace(lookups, (lookup, uv) => {
    let texel = lookup;
    if (wrap === "clip") texel = `(${texel} * float(${uv} == clamp(${uv}, 0.0, 1.0)))`;
    if (channel !== usualChannel) {
      texel = channel === "rgb" ? `vec4(luminance(${texel}.rgb))` : `vec4(${texel}.${channel})`;
    }
    // Alpha has a map of its own, so that of the colour's image must not count.
    if (role === "colour" && seeThrough) texel = `vec4(${texel}.rgb, 1.0)`;
    return texel;
  });
}
