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

/**
 * For each role: three.js's property, the channel that it reads there, its shader chunk, and a harmless pixel.
 * @type {Record<string, [string, string, keyof typeof ShaderChunk, number[]]>}
 */
const ROLES = {
  colour: ["map", "rgb", "map_fragment", [190, 190, 190, 255]],
  alpha: ["alphaMap", "g", "alphamap_fragment", [255, 255, 255, 255]],
  normal: ["normalMap", "rgb", "normal_fragment_maps", [128, 128, 255, 255]],
  metallic: ["metalnessMap", "b", "metalnessmap_fragment", [0, 0, 0, 0]],
  roughness: ["roughnessMap", "g", "roughnessmap_fragment", [255, 255, 255, 255]],
  emission: ["emissiveMap", "rgb", "emissivemap_fragment", [0, 0, 0, 0]],
  specular: ["specularIntensityMap", "a", "lights_physical_fragment", [255, 255, 255, 255]],
  occlusion: ["aoMap", "r", "aomap_fragment", [255, 255, 255, 255]],
};
/** For the toon roles, which only the alive module draws. */
const BLACK = [0, 0, 0, 255];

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
    const source = mesh.slots[slot] < 0 ? undefined : this.model.materials[mesh.slots[slot]];
    const maps = Object.values(source?.maps ?? {});
    const uvChannels = maps.map((map) => Math.max(0, mesh.uvMaps.indexOf(map.uvMap)));
    const key = JSON.stringify([mesh.slots[slot], uvChannels, mesh.tinted[slot], skinSets]);
    const made = this.#made.get(key);
    if (made) return made;
    const material = source
      ? plainMaterial(source)
      : new MeshStandardMaterial({ color: 0xe7e7e7, roughness: 0.5, side: DoubleSide });
    material.vertexColors = mesh.tinted[slot];
    const textures = Object.fromEntries(maps.map((map, n) => [map.role, this.#texture(map, uvChannels[n])]));
    const drawn = maps.filter((map) => map.role in ROLES);
    for (const map of drawn) {
      const [property] = ROLES[map.role];
      const unused = map.role === "alpha" && source?.alphaMode === "opaque";
      if (property in material && !unused) Object.assign(material, { [property]: textures[map.role] });
    }
    const edits = drawn.flatMap((map) => shaderEdit(map, source?.alphaMode !== "opaque"));
    if (edits.length || skinSets.length) {
      material.customProgramCacheKey = () => JSON.stringify([edits, skinSets]);
      material.onBeforeCompile = (shader) => {
        for (const [include, code] of edits) shader.fragmentShader = shader.fragmentShader.replace(include, code);
        if (skinSets.length) addSkinSets(shader, skinSets);
      };
    }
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
      Object.assign(texture, { source, needsUpdate: true });
    }
  }

  /** @param {MaterialMap} map @param {number} channel */
  #texture(map, channel) {
    const { role, image, wrap, nearest } = map;
    const mean = role === "colour" || role === "shade" ? this.model.means?.[image] : undefined;
    const pixel = mean ? [...mean, 255] : (ROLES[role === "shade" ? "colour" : role]?.[3] ?? BLACK);
    const texture = new Texture(new ImageData(Uint8ClampedArray.from(pixel), 1, 1));
    const { name, srgb } = this.model.images[image];
    Object.assign(texture, { name, channel, flipY: false, matrixAutoUpdate: false, needsUpdate: true });
    texture.colorSpace = srgb ? SRGBColorSpace : NoColorSpace;
    texture.matrix.copy(placement(map));
    texture.wrapS = texture.wrapT =
      wrap === "repeat" ? RepeatWrapping : wrap === "mirror" ? MirroredRepeatWrapping : ClampToEdgeWrapping;
    if (nearest) Object.assign(texture, { magFilter: NearestFilter, minFilter: NearestMipmapLinearFilter });
    this.#textures.push({ image, texture });
    return texture;
  }
}

/** @param {Pick<MaterialMap, "scale" | "rotation" | "offset">} map */
export function placement({ scale: [width, height], rotation, offset: [u, v] }) {
  const cos = Math.cos(rotation);
  const sin = Math.sin(rotation);
  return new Matrix3(cos * width, -sin * height, u, sin * width, cos * height, v, 0, 0, 1);
}

/**
 * Without its maps.
 * @param {Material} source
 */
function plainMaterial(source) {
  const { unlit, specular, alphaMode } = source;
  const usualSheen = specular === 0.5 && !source.maps.specular;
  const material = unlit
    ? new MeshBasicMaterial()
    : usualSheen
      ? new MeshStandardMaterial()
      : new MeshPhysicalMaterial();
  material.name = source.name;
  material.color.fromArray(source.colour);
  material.side = source.culled ? FrontSide : DoubleSide;
  material.opacity = alphaMode === "opaque" ? 1 : source.alpha;
  material.alphaTest = alphaMode === "mask" ? source.cutoff : 0;
  material.transparent = alphaMode === "blend";
  material.depthWrite = !material.transparent || !!source.toon?.writesDepth;
  if (material instanceof MeshStandardMaterial) {
    material.metalness = source.metallic;
    material.roughness = source.roughness;
    material.emissive.fromArray(source.emission);
    material.normalScale.setScalar(source.normalStrength);
  }
  if (material instanceof MeshPhysicalMaterial) {
    material.specularIntensity = Math.min(1, 2 * specular);
    material.specularColor.setScalar(Math.max(1, 2 * specular));
  }
  return material;
}

/**
 * Where a map is not read as three.js reads it: the line of the shader to replace, and the code for it.
 * @param {MaterialMap} map
 * @param {boolean} seeThrough
 * @returns {[string, string][]}
 */
function shaderEdit(map, seeThrough) {
  const [property, usual, chunk] = ROLES[map.role];
  const code = withLookups(ShaderChunk[chunk], property, usual, map, seeThrough);
  return code === ShaderChunk[chunk] ? [] : [[`#include <${chunk}>`, code]];
}

/**
 * Shader code that reads a sampler as its map says.
 * @param {string} code
 * @param {string} sampler
 * @param {string} usual the channel that the code reads
 * @param {MaterialMap} map
 * @param {boolean} seeThrough
 */
export function withLookups(code, sampler, usual, { role, channel, wrap }, seeThrough) {
  return code.replace(new RegExp(String.raw`texture2D\( ${sampler}, (\w+) \)`, "g"), (lookup, uv) => {
    let texel = wrap === "clip" ? `(${lookup} * float(${uv} == clamp(${uv}, 0.0, 1.0)))` : lookup;
    if (channel !== usual) texel = channel === "rgb" ? `vec4(luminance(${texel}.rgb))` : `vec4(${texel}.${channel})`;
    return role === "colour" && seeThrough ? `vec4(${texel}.rgb, 1.0)` : texel;
  });
}
