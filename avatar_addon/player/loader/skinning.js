// More than four bones for a vertex. three.js skins with the first four, whose weights add up to 1. Its result is
// scaled by the weight that the other bones leave, and theirs is added.

import { Matrix4, SkinnedMesh, Vector4 } from "three";

/** @import { BufferGeometry, Vector3 } from "three" */

// Reused for every vertex, so that a raycast allocates nothing for them.
const bound = new Vector4();
const moved = new Vector4();
const others = new Vector4();
const boneMatrix = new Matrix4();

/**
 * The numbers of a geometry's further skinIndex and skinWeight attributes.
 * @param {BufferGeometry} geometry
 */
export function extraSkinSets(geometry) {
  return [1, 2, 3].filter((set) => geometry.hasAttribute(`skinIndex${set}`));
}

/** Raycasts and bounds see what the shader draws. */
export class WideSkinnedMesh extends SkinnedMesh {
  /** @template {Vector3 | Vector4} T @param {number} index @param {T} target @returns {T} */
  applyBoneTransform(index, target) {
    const { geometry, skeleton } = this;
    const w = "w" in target ? target.w : 1;
    bound.set(target.x, target.y, target.z, w).applyMatrix4(this.bindMatrix);
    others.set(0, 0, 0, 0);
    let kept = 1;
    for (const set of extraSkinSets(geometry)) {
      for (let n = 0; n < 4; n++) {
        const weight = geometry.attributes[`skinWeight${set}`].getComponent(index, n);
        if (!weight) continue;
        const bone = geometry.attributes[`skinIndex${set}`].getComponent(index, n);
        boneMatrix.multiplyMatrices(skeleton.bones[bone].matrixWorld, skeleton.boneInverses[bone]);
        moved.copy(bound).applyMatrix4(boneMatrix);
        others.addScaledVector(moved, weight);
        kept -= weight;
      }
    }
    others.applyMatrix4(this.bindMatrixInverse);
    super.applyBoneTransform(index, /** @type {Vector3} */ (target));
    target.x = kept * target.x + others.x;
    target.y = kept * target.y + others.y;
    target.z = kept * target.z + others.z;
    return target;
  }
}

/**
 * Mixes these sets into three.js's four bone matrices.
 * @param {{vertexShader: string}} shader
 * @param {number[]} sets
 */
export function addSkinSets(shader, sets) {
  const declarations = sets.map((set) => `attribute vec4 skinIndex${set};\nattribute vec4 skinWeight${set};\n`);
  const terms = sets.map(
    (set) => `
    for (int n = 0; n < 4; n++) {
      others += skinWeight${set}[n] * getBoneMatrix(skinIndex${set}[n]);
      kept -= skinWeight${set}[n];
    }`,
  );
  const mixes = [..."XYZW"].map((place) => `boneMat${place} = kept * boneMat${place} + others;`);
  const mixing = [
    "",
    "#ifdef USE_SKINNING",
    "mat4 others = mat4(0.0);",
    "float kept = 1.0;",
    ...terms,
    ...mixes,
    "#endif",
  ];
  const mixed = shader.vertexShader.replace("#include <skinbase_vertex>", `$&${mixing.join("\n")}`);
  shader.vertexShader = declarations.join("") + mixed;
}
