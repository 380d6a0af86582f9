// More than four bones for a vertex. three.js skins with the first four, and the others are mixed into its result.

import { Matrix4, SkinnedMesh, Vector4 } from "three";

/** @import { BufferGeometry, Vector3 } from "three" */

const [start, moved, sum] = [new Vector4(), new Vector4(), new Vector4()];
const matrix = new Matrix4();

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
    start.set(target.x, target.y, target.z, "w" in target ? target.w : 1).applyMatrix4(this.bindMatrix);
    sum.set(0, 0, 0, 0);
    let kept = 1;
    for (const set of extraSkinSets(geometry)) {
      for (let n = 0; n < 4; n++) {
        const weight = geometry.attributes[`skinWeight${set}`].getComponent(index, n);
        if (!weight) continue;
        const bone = geometry.attributes[`skinIndex${set}`].getComponent(index, n);
        matrix.multiplyMatrices(skeleton.bones[bone].matrixWorld, skeleton.boneInverses[bone]);
        sum.addScaledVector(moved.copy(start).applyMatrix4(matrix), weight);
        kept -= weight;
      }
    }
    sum.applyMatrix4(this.bindMatrixInverse);
    super.applyBoneTransform(index, /** @type {Vector3} */ (target));
    for (const axis of /** @type {const} */ (["x", "y", "z"])) target[axis] = kept * target[axis] + sum[axis];
    return target;
  }
}

/** @param {{vertexShader: string}} shader @param {number[]} sets */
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
  shader.vertexShader =
    declarations.join("") + shader.vertexShader.replace("#include <skinbase_vertex>", `$&${mixing.join("\n")}`);
}
