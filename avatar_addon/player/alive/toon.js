// three-vrm's MToon in place of the loader's unlit materials, and a second draw of each face that has an outline.

import { MToonMaterial } from "@pixiv/three-vrm";
import { BackSide, Color, Matrix3, Vector2 } from "three";

import { withLookups } from "../loader/materials.js";
import { addSkinSets } from "../loader/skinning.js";

/** @import { MToonMaterialOutlineWidthMode } from "@pixiv/three-vrm" */
/** @import { Material, Mesh } from "three" */
/** @import { Toon as Factors } from "../decoder/version2/sceneGraph.js" */
/** @import { Avatar } from "../loader/assembly.js" */
/** @import { Recipe } from "../loader/materials.js" */

/** For each role: MToon's sampler, and the channel that it reads there. @type {Record<string, string[]>} */
const SAMPLERS = {
  colour: ["map", "rgb"],
  alpha: ["coverage", "a"],
  normal: ["normalMap", "rgb"],
  emission: ["emissiveMap", "rgb"],
  shade: ["shadeMultiplyTexture", "rgb"],
  shading_shift: ["shadingShiftTexture", "r"],
  rim: ["rimMultiplyTexture", "rgb"],
  matcap: ["matcapTexture", "rgb"],
  outline_width: ["outlineWidthMultiplyTexture", "g"],
  uv_mask: ["uvAnimationMaskTexture", "b"],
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
      const { toon, maps, alphaMode } = recipe.source;
      if (!toon) {
        this.recipes.set(plain, recipe);
        continue;
      }
      recipe.textures.matcap?.matrix.multiply(FLIP_V); // the shader finds its place in the matcap with V down
      const passes = [false, ...(toon.outline !== "none" && toon.outlineWidth > 0 ? [true] : [])];
      const made = passes.map((isOutline) => toonMaterial(plain, recipe, toon, isOutline));
      const queue = alphaMode === "blend" ? toon.queueOffset + (toon.writesDepth ? 0 : LATE_QUEUE) : undefined;
      replacements.set(plain, { made, queue });
      for (const material of made) this.recipes.set(material, recipe);
      this.#materials.push(...made);
      this.#moves ||= !!(toon.scrollU || toon.scrollV || toon.spin) && Object.keys(maps).length > 0;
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

/** @typedef {{made: Material[], queue?: number}} Replacement The surface, perhaps its outline, and their turn. */

/** @param {Mesh} mesh @param {Map<Material, Replacement>} replacements */
function replaceMaterials(mesh, replacements) {
  const [before, { geometry }] = [[mesh.material].flat(), mesh];
  if (!before.some((material) => replacements.has(material))) return;
  const groups = geometry.groups.length ? geometry.groups : [{ start: 0, count: geometry.index?.count ?? 0 }];
  // three.js orders whole meshes, and draws the see-through groups of each as they are listed.
  const draws = groups
    .flatMap(({ start, count }, n) => {
      const { made, queue } = replacements.get(before[n]) ?? { made: [before[n]] };
      return made.map((material) => ({ start, count, material, queue }));
    })
    .sort((a, b) => (a.queue ?? 0) - (b.queue ?? 0));
  geometry.clearGroups();
  draws.forEach(({ start, count }, n) => geometry.addGroup(start, count, n));
  mesh.material = draws.map(({ material }) => material);
  mesh.renderOrder = draws.flatMap(({ queue }) => queue ?? []).at(-1) ?? 0;
}

/** @param {Material} plain @param {Recipe} recipe @param {Factors} toon @param {boolean} isOutline */
function toonMaterial(plain, recipe, toon, isOutline) {
  const { source, textures } = recipe;
  const { name, side, opacity, alphaTest, transparent, depthWrite } = plain;
  const colour = (/** @type {number[]} */ parts) => new Color().fromArray(parts);
  const roles = Object.keys(textures).filter((role) => role in SAMPLERS && role !== "alpha");
  const material = new MToonMaterial({
    ...{ name, opacity, alphaTest, transparent, depthWrite, isOutline, side: isOutline ? BackSide : side },
    ...Object.fromEntries(roles.map((role) => [SAMPLERS[role][0], textures[role]])),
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
  if (textures.alpha && seeThrough) {
    const declarations = "uniform sampler2D coverage;\nuniform mat3 coverageUvTransform;\n";
    const lookup = `vec2 coverageUv = ( coverageUvTransform * vec3( uv, 1 ) ).xy;
      diffuseColor.a *= texture2D( coverage, coverageUv ).a;\n`;
    Object.assign(material.uniforms, {
      coverage: { value: textures.alpha },
      coverageUvTransform: { value: textures.alpha.matrix },
    });
    material.fragmentShader =
      declarations + material.fragmentShader.replace("#include <alphatest_fragment>", `${lookup}$&`);
    // MToon passes UVs on only for maps that it knows.
    const withUvs = "#undef MTOON_UVS_VERTEX_ONLY\n#undef MTOON_USE_UV\n#define MTOON_USE_UV\n";
    for (const stage of STAGES) material[stage] = withUvs + material[stage];
  }
  for (const map of Object.values(source.maps).filter(({ role }) => role in SAMPLERS)) {
    const [sampler, usual] = SAMPLERS[map.role];
    for (const stage of STAGES) material[stage] = withLookups(material[stage], sampler, usual, map, seeThrough);
  }
  if (skinSets.length) addSkinSets(material, skinSets);
}
