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
    for (const item of byName.values()) {
      this.#manager.registerExpression(this.#makeExpression(item, meshes, recipes));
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
      const strongest = Math.max(weights.get(name) || 0, looks.get(name) ?? 0);
      const weight = MathUtils.clamp(strongest, 0, 1);
      changed ||= weight !== expression.weight;
      expression.weight = weight;
    }
    this.#manager.update();
    this.#shown = true;
    return changed;
  }

  /** What expressions now add to a shape key. @param {Mesh} mesh @param {number} index */
  addedTo(mesh, index) {
    return this.#keys.get(mesh)?.get(index)?.added ?? 0;
  }

  clear() {
    for (const expression of this.#manager.expressions) expression.clearAppliedWeight();
    this.#shown = false;
  }

  /** @param {Stated} item @param {Mesh[]} meshes @param {Map<Material, Recipe>} recipes */
  #makeExpression(item, meshes, recipes) {
    const expression = new VRMExpression(item.name);
    const { binary: isBinary, overrideMouth, overrideBlink, overrideLookAt } = item;
    Object.assign(expression, { isBinary, overrideMouth, overrideBlink, overrideLookAt });
    // One of the file's materials may have become several: for other meshes, and for an outline.
    const madeFrom = (/** @type {string} */ name) => [...recipes].filter(([, { source }]) => source.name === name);
    for (const stated of item.keys) {
      const key = this.#sharedKey(stated, meshes);
      if (key) expression.addBind(keyBind(key, stated.weight));
    }
    for (const stated of item.colours) {
      for (const [material] of madeFrom(stated.material)) expression.addBind(colourBind(stated, material));
    }
    for (const stated of item.textures) {
      const ownRecipes = madeFrom(stated.material).map(([, recipe]) => recipe);
      for (const bind of textureBinds(stated, ownRecipes)) expression.addBind(bind);
    }
    return expression;
  }

  /** Nothing where the avatar lacks it. @param {Stated["keys"][number]} stated @param {Mesh[]} meshes */
  #sharedKey(stated, meshes) {
    const mesh = meshes.find(({ userData }) => userData.name === stated.mesh);
    const index = mesh?.userData.targetNames?.indexOf(stated.key) ?? -1;
    if (!mesh?.morphTargetInfluences || index < 0) return undefined;
    /** @type {Map<number, SharedKey>} */
    const keys = this.#keys.get(mesh) ?? new Map();
    const key = keys.get(index) ?? new SharedKey(mesh.morphTargetInfluences, index);
    keys.set(index, key);
    this.#keys.set(mesh, keys);
    return key;
  }
}

/** A shape key to which expressions add, on top of what a clip or a slider last gave it. */
class SharedKey {
  #influences;
  #index;
  /** Its value before the first expression added to it. */
  #base = 0;
  /** Its value after the last did. @type {number | undefined} */
  #written;

  /** @param {number[]} influences @param {number} index */
  constructor(influences, index) {
    this.#influences = influences;
    this.#index = index;
  }

  get added() {
    return this.#influences[this.#index] === this.#written ? this.#written - this.#base : 0;
  }

  /** @param {number} amount */
  add(amount) {
    if (this.#written === undefined) this.#base = this.#influences[this.#index];
    this.#influences[this.#index] += amount;
    this.#written = this.#influences[this.#index];
  }

  /** Takes back what was added, unless something else has set the key since. */
  release() {
    if (this.#influences[this.#index] === this.#written) this.#influences[this.#index] = this.#base;
    this.#written = undefined;
  }
}

/** @param {SharedKey} key @param {number} amount what the whole expression adds */
function keyBind(key, amount) {
  return {
    applyWeight: (/** @type {number} */ weight) => key.add(weight * amount),
    clearAppliedWeight: () => key.release(),
  };
}

/** @param {Stated["colours"][number]} stated @param {Material} material */
function colourBind({ kind, target }, material) {
  const targetValue = new Color().fromArray(target);
  const targetAlpha = kind === "color" ? target[3] : 1;
  return new VRMExpressionMaterialColorBind({ material, type: kind, targetValue, targetAlpha });
}

/**
 * One for each texture but the matcap.
 * @param {Stated["textures"][number]} stated
 * @param {Recipe[]} recipes
 */
function textureBinds(stated, recipes) {
  /** An outline has its surface's textures, which must be bound only once. @type {Map<Texture, MaterialMap>} */
  const maps = new Map();
  for (const { source, textures } of recipes) {
    for (const map of Object.values(source.maps)) {
      if (map.role !== "matcap") maps.set(textures[map.role], map);
    }
  }
  return [...maps].map(([texture, map]) => textureBind(stated, texture, map));
}

/**
 * A placement's matrix is linear in scale and offset, so the changes of several expressions add up.
 * @param {Stated["textures"][number]} stated in glTF's UVs, whose V goes down
 * @param {Texture} texture
 * @param {MaterialMap} map
 */
function textureBind({ scale, offset: [u, v] }, { matrix }, map) {
  const { rotation } = map;
  const offsetWithVUp = [u + scale[1] * Math.sin(rotation), 1 - v - scale[1] * Math.cos(rotation)];
  const from = placement(map);
  const to = placement({ scale, rotation, offset: offsetWithVUp });
  return {
    applyWeight(/** @type {number} */ weight) {
      for (const n of matrix.elements.keys()) matrix.elements[n] += weight * (to.elements[n] - from.elements[n]);
    },
    clearAppliedWeight() {
      matrix.copy(from);
    },
  };
}
