// Finds the parts of a loaded avatar, and where they are in the pose that it has now.

import { Vector3 } from "three";

/** @import { Mesh, Object3D } from "three" */

/** @param {Object3D} root */
export function meshesOf(root) {
  return /** @type {Mesh[]} */ (root.getObjectsByProperty("isMesh", true));
}

/**
 * Parents come before their children.
 * @param {Object3D} root
 */
export function bonesOf(root) {
  return root.getObjectsByProperty("isBone", true);
}

/** @param {Object3D} bone */
export function headOf(bone) {
  return new Vector3().setFromMatrixPosition(bone.matrixWorld);
}

/** @param {Object3D} bone */
export function tailOf(bone) {
  return new Vector3(0, bone.userData.length ?? 0, 0).applyMatrix4(bone.matrixWorld);
}

/** @param {Vector3[]} points */
export function meanOf(points) {
  return points.reduce((sum, point) => sum.add(point), new Vector3()).divideScalar(points.length || 1);
}

/**
 * At most `most` of the numbers below `count`, evenly spread.
 * @param {number} count
 * @param {number} most
 */
export function spread(count, most) {
  const stride = Math.ceil(count / most) || 1;
  return Array.from({ length: Math.ceil(count / stride) }, (_, step) => step * stride);
}
