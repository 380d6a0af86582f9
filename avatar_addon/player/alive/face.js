// Expressions. three-vrm weighs them, and binds colours. Its other binds would undo clips, and assume glTF's UVs.

import { VRMExpression, VRMExpressionManager, VRMExpressionMaterialColorBind } from "@pixiv/three-vrm";
import { Color, MathUtils } from "three";

import { placement } from "../loader/materials.js";

/** @import { Material, Mesh, Texture } from "three" */
/** @import { MaterialMap } from "../decoder/version1/sceneGraph.js" */
/** @import { Components } from "../decoder/version2/components.js" */
/** @import { Recipe } from "../loader/materials.js" */
/** @typedef {NonNullable<Components["expressions"]>["items"][number]} Stated */

export class Face {
  #manager = new VRMExpressionManager();
  /** Whether its binds are applied. */
  #shown = false;
  /** @type {Map<Mesh, Map<number, SharedKey>>} */
  #keys = new Map();

  /** @param {Stated[]} items @param {Mesh[]} meshes @param {Map<Material, Recipe>} recipes */
  constructor(items, meshes, recipes) {
    const byName = new Map(items.map((item) => [item.name, item]));
    const using = (/** @type {string} */ name) => [...recipes].filter(([, { source }]) => source.name === name);
    for (const {
      name,
      keys,
      colours,
      textures,
      binary,
      overrideMouth,
      overrideBlink,
      overrideLookAt,
    } of byName.values()) {
      const expression = new VRMExpression(name);
      Object.assign(expression, { isBinary: binary, overrideMouth, overrideBlink, overrideLookAt });
      const binds = [
        ...keys.flatMap((bind) => this.#keyBinds(bind, meshes)),
        ...colours.flatMap((bind) => using(bind.material).map(([material]) => colourBind(bind, material))),
        ...textures.flatMap((bind) =>
          textureBinds(
            bind,
            using(bind.material).map(([, recipe]) => recipe),
          ),
        ),
      ];
      for (const bind of binds) expression.addBind(bind);
      this.#manager.registerExpression(expression);
    }
    this.names = [...byName.keys()];
  }

  /**
   * Says whether a weight has changed.
   * @param {Map<string, number>} weights
   * @param {Map<string, number>} looks the gaze's weights; the greater of the two counts
   */
  update(weights, looks) {
    let changed = !this.#shown && this.names.length > 0;
    for (const expression of this.#manager.expressions) {
      const name = expression.expressionName;
      const weight = MathUtils.clamp(Math.max(weights.get(name) || 0, looks.get(name) ?? 0), 0, 1);
      changed ||= weight !== expression.weight;
      expression.weight = weight;
    }
    this.#manager.update();
    this.#shown = true;
    return changed;
  }

  clear() {
    for (const expression of this.#manager.expressions) expression.clearAppliedWeight();
    this.#shown = false;
  }

  /** @param {Stated["keys"][number]} bind @param {Mesh[]} meshes */
  #keyBinds(bind, meshes) {
    const mesh = meshes.find(({ userData }) => userData.name === bind.mesh);
    const index = mesh?.userData.targetNames?.indexOf(bind.key) ?? -1;
    if (!mesh?.morphTargetInfluences || index < 0) return [];
    const keys = this.#keys.get(mesh) ?? new Map();
    const key = keys.get(index) ?? new SharedKey(mesh.morphTargetInfluences, index);
    this.#keys.set(mesh, keys.set(index, key));
    return [
      {
        applyWeight: (/** @type {number} */ weight) => key.add(weight * bind.weight),
        clearAppliedWeight: () => key.release(),
      },
    ];
  }
}

/** A shape key to which expressions add, on top of what a clip or a slider last gave it. */
class SharedKey {
  #influences;
  #index;
  #found = 0;
  /** @type {number | undefined} */
  #left;

  /** @param {number[]} influences @param {number} index */
  constructor(influences, index) {
    this.#influences = influences;
    this.#index = index;
  }

  /** @param {number} amount */
  add(amount) {
    if (this.#left === undefined) this.#found = this.#influences[this.#index];
    this.#left = this.#influences[this.#index] += amount;
  }

  release() {
    if (this.#influences[this.#index] === this.#left) this.#influences[this.#index] = this.#found;
    this.#left = undefined;
  }
}

/** @param {Stated["colours"][number]} bind @param {Material} material */
function colourBind({ kind, target }, material) {
  const [targetValue, targetAlpha] = [new Color().fromArray(target), kind === "color" ? target[3] : 1];
  return new VRMExpressionMaterialColorBind({ material, type: kind, targetValue, targetAlpha });
}

/**
 * One for each texture but the matcap. A placement's matrix is linear in scale and offset, so the changes add up.
 * @param {Stated["textures"][number]} bind
 * @param {Recipe[]} recipes
 */
function textureBinds({ scale, offset: [u, v] }, recipes) {
  /** An outline has its surface's textures. @type {Map<Texture, MaterialMap>} */
  const maps = new Map(
    recipes.flatMap(({ source, textures }) => Object.values(source.maps).map((map) => [textures[map.role], map])),
  );
  return [...maps]
    .filter(([, { role }]) => role !== "matcap")
    .map(([{ matrix }, map]) => {
      const { rotation } = map;
      const offset = [u + scale[1] * Math.sin(rotation), 1 - v - scale[1] * Math.cos(rotation)]; // with V up
      const [from, to] = [placement(map), placement({ scale, rotation, offset })];
      return {
        applyWeight(/** @type {number} */ weight) {
          for (let n = 0; n < 9; n++) matrix.elements[n] += weight * (to.elements[n] - from.elements[n]);
        },
        clearAppliedWeight: () => void matrix.copy(from),
      };
    });
}
