// three-vrm's MToon in place of the loader's unlit materials, and a second draw of each face that has an outline.

import { MToonMaterial } from "@pixiv/three-vrm";
import { BackSide, Color, Matrix3, Vector2 } from "three";

import { withLookups } from "../loader/materials.js";
import { addSkinSets } from "../loader/skinning.js";

/** @import { MToonMaterialOutlineWidthMode } from "@pixiv/three-vrm" */
/** @import { Material, Mesh, Texture } from "three" */
/** @import { Toon as Factors } from "../decoder/version2/sceneGraph.js" */
/** @import { Avatar } from "../loader/assembly.js" */
/** @import { Recipe } from "../loader/materials.js" */

/**
 * For each role: MToon's sampler, and the channel that it reads there.
 * @type {Record<string, {sampler: string, channel: string}>}
 */
const SAMPLERS = {
  colour: { sampler: "map", channel: "rgb" },
  alpha: { sampler: "coverage", channel: "a" },
  normal: { sampler: "normalMap", channel: "rgb" },
  emission: { sampler: "emissiveMap", channel: "rgb" },
  shade: { sampler: "shadeMultiplyTexture", channel: "rgb" },
  shading_shift: { sampler: "shadingShiftTexture", channel: "r" },
  rim: { sampler: "rimMultiplyTexture", channel: "rgb" },
  matcap: { sampler: "matcapTexture", channel: "rgb" },
  outline_width: { sampler: "outlineWidthMultiplyTexture", channel: "g" },
  uv_mask: { sampler: "uvAnimationMaskTexture", channel: "b" },
};
const STAGES = /** @type {const} */ (["vertexShader", "fragmentShader"]);
const FLIP_V = new Matrix3(1, 0, 0, 0, -1, 1, 0, 0, 1);
/** MToon draws what hides nothing behind it this much later. Offsets go from -9 to 9. */
const LATE_QUEUE = 19;

export class Toon {
  /** Of every material that the avatar now draws with. @type {Map<Material, Recipe>} */
  recipes = new Map();
  /** @type {MToonMaterial[]} */
  #materials = [];
  #moves = false;

  /** @param {Avatar} avatar */
  constructor({ associations: { meshes, materials } }) {
    /** @type {Map<Material, Replacement>} */
    const replacements = new Map();
    for (const [plain, recipe] of materials) {
      const { toon, maps } = recipe.source;
      if (!toon) {
        this.recipes.set(plain, recipe);
        continue;
      }
      recipe.textures.matcap?.matrix.multiply(FLIP_V); // the shader finds its place in the matcap with V down
      const replacement = makeReplacement(plain, recipe, toon);
      replacements.set(plain, replacement);
      for (const material of replacement.passes) {
        this.recipes.set(material, recipe);
        this.#materials.push(material);
      }
      const animatesUvs = Boolean(toon.scrollU || toon.scrollV || toon.spin);
      if (animatesUvs && Object.keys(maps).length > 0) this.#moves = true;
      plain.dispose();
    }
    for (const mesh of meshes) replaceMaterials(mesh, replacements);
  }

  /** Says whether a texture has scrolled or spun. @param {number} seconds */
  update(seconds) {
    for (const material of this.#materials) material.update(seconds);
    return this.#moves && seconds > 0;
  }
}

/**
 * @typedef {object} Replacement
 * @property {MToonMaterial[]} passes The surface, and perhaps its outline
 * @property {number} [queue] Of a blended material; a higher one is drawn later
 */

/** @param {Material} plain @param {Recipe} recipe @param {Factors} toon @returns {Replacement} */
function makeReplacement(plain, recipe, toon) {
  const passes = [toonMaterial(plain, recipe, toon, false)];
  const hasOutline = toon.outline !== "none" && toon.outlineWidth > 0;
  if (hasOutline) passes.push(toonMaterial(plain, recipe, toon, true));
  if (recipe.source.alphaMode !== "blend") return { passes };
  const baseQueue = toon.writesDepth ? 0 : LATE_QUEUE;
  return { passes, queue: toon.queueOffset + baseQueue };
}

/** Gives the mesh one group for each pass. @param {Mesh} mesh @param {Map<Material, Replacement>} replacements */
function replaceMaterials(mesh, replacements) {
  const { geometry } = mesh;
  const before = [mesh.material].flat();
  if (!before.some((material) => replacements.has(material))) return;
  const groups = geometry.groups.length ? geometry.groups : [{ start: 0, count: geometry.index?.count ?? 0 }];
  const draws = groups.flatMap(({ start, count }, group) => {
    const replacement = replacements.get(before[group]);
    const passes = replacement?.passes ?? [before[group]];
    return passes.map((material) => ({ start, count, material, queue: replacement?.queue }));
  });
  // three.js orders whole meshes, and draws the see-through groups of each as they are listed.
  draws.sort((a, b) => (a.queue ?? 0) - (b.queue ?? 0));
  geometry.clearGroups();
  for (const [index, { start, count }] of draws.entries()) geometry.addGroup(start, count, index);
  mesh.material = draws.map(({ material }) => material);
  const queues = draws.map(({ queue }) => queue).filter((queue) => queue !== undefined);
  mesh.renderOrder = queues.at(-1) ?? 0;
}

/** @param {Material} plain @param {Recipe} recipe @param {Factors} toon @param {boolean} isOutline */
function toonMaterial(plain, recipe, toon, isOutline) {
  const { source, textures } = recipe;
  const { name, side, opacity, alphaTest, transparent, depthWrite } = plain;
  const colour = (/** @type {number[]} */ parts) => new Color().fromArray(parts);
  const roles = Object.keys(textures).filter((role) => role in SAMPLERS && role !== "alpha");
  const material = new MToonMaterial({
    name,
    opacity,
    alphaTest,
    transparent,
    depthWrite,
    isOutline,
    side: isOutline ? BackSide : side,
    ...Object.fromEntries(roles.map((role) => [SAMPLERS[role].sampler, textures[role]])),
    color: colour(source.colour),
    emissive: colour(source.emission),
    normalScale: new Vector2().setScalar(source.normalStrength),
    shadeColorFactor: colour(toon.shade),
    shadingShiftFactor: toon.shadingShift,
    shadingShiftTextureScale: toon.shadingShiftScale,
    shadingToonyFactor: toon.toony,
    giEqualizationFactor: toon.giEqualisation,
    matcapFactor: colour(toon.matcap),
    parametricRimColorFactor: colour(toon.rim),
    parametricRimFresnelPowerFactor: toon.rimPower,
    parametricRimLiftFactor: toon.rimLift,
    rimLightingMixFactor: toon.rimLighting,
    outlineWidthMode: /** @type {MToonMaterialOutlineWidthMode} */ (toon.outline),
    outlineWidthFactor: toon.outlineWidth,
    outlineColorFactor: colour(toon.outlineColour),
    outlineLightingMixFactor: toon.outlineLighting,
    // These speeds are along UVs whose V goes down.
    uvAnimationScrollXSpeedFactor: toon.scrollU,
    uvAnimationScrollYSpeedFactor: -toon.scrollV,
    uvAnimationRotationSpeedFactor: -toon.spin,
  });
  editShaders(material, recipe);
  material.update(0);
  return material;
}

/**
 * For what glTF lacks: alpha in a map of its own, maps on other channels, and more than four bones for a vertex.
 * @param {MToonMaterial} material
 * @param {Recipe} recipe
 */
function editShaders(material, { source, textures, skinSets }) {
  const seeThrough = source.alphaMode !== "opaque";
  if (textures.colour?.channel) material.vertexShader = material.vertexShader.replace("vUv = uv;", "vUv = MAP_UV;");
  if (textures.alpha && seeThrough) addAlphaMap(material, textures.alpha);
  const maps = Object.values(source.maps).filter(({ role }) => role in SAMPLERS);
  for (const map of maps) {
    const { sampler, channel } = SAMPLERS[map.role];
    for (const stage of STAGES) material[stage] = withLookups(material[stage], sampler, channel, map, seeThrough);
  }
  if (skinSets.length) addSkinSets(material, skinSets);
}

/** As the sampler `coverage`. @param {MToonMaterial} material @param {Texture} texture */
function addAlphaMap(material, texture) {
  Object.assign(material.uniforms, {
    coverage: { value: texture },
    coverageUvTransform: { value: texture.matrix },
  });
  const declarations = "uniform sampler2D coverage;\nuniform mat3 coverageUvTransform;\n";
  const lookup = `vec2 coverageUv = ( coverageUvTransform * vec3( uv, 1 ) ).xy;
      diffuseColor.a *= texture2D( coverage, coverageUv ).a;\n`;
  const withLookup = material.fragmentShader.replace("#include <alphatest_fragment>", `${lookup}$&`);
  material.fragmentShader = declarations + withLookup;
  // MToon passes UVs on only for maps that it knows.
  const withUvs = "#undef MTOON_UVS_VERTEX_ONLY\n#undef MTOON_USE_UV\n#define MTOON_USE_UV\n";
  for (const stage of STAGES) material[stage] = withUvs + material[stage];
}
