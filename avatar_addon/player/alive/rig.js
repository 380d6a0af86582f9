// The bones as components speak of them: by their own names, and in the world at rest with Z up.

import { Vector3 } from "three";

/** @import { Object3D } from "three" */
/** @import { Avatar } from "../loader/assembly.js" */

/** In radians: a millimetre at the end of a metre. */
const SLIGHTEST_TURN = 1e-3;

/** With Y up. @param {number[]} vector with Z up */
export const upright = ([x, y, z]) => new Vector3(x, z, -y);

export class Rig {
  #bones;
  #byName;

  /** @param {Avatar} avatar */
  constructor({ scene, associations: { bones } }) {
    this.scene = scene;
    this.#bones = bones;
    this.#byName = new Map([...bones].map(([bone, { name }]) => [name, bone]));
  }

  /** @param {string | undefined} name @returns {Object3D | undefined} */
  bone(name) {
    return name ? this.#byName.get(name) : undefined;
  }

  /** Puts the bones at rest, and gives a function that poses them as they were. */
  putAtRest() {
    const poses = [...this.#bones.keys()].map((bone) => ({
      bone,
      position: bone.position.clone(),
      quaternion: bone.quaternion.clone(),
      scale: bone.scale.clone(),
    }));
    for (const [bone, rest] of this.#bones) {
      bone.position.fromArray(rest.position);
      bone.quaternion.fromArray(rest.quaternion);
      bone.scale.setScalar(1);
    }
    this.scene.updateWorldMatrix(true, true);
    return () => {
      for (const { bone, position, quaternion, scale } of poses) {
        bone.position.copy(position);
        bone.quaternion.copy(quaternion);
        bone.scale.copy(scale);
      }
    };
  }

  /**
   * In an object's own space, while the rig is at rest.
   * @param {Object3D} owner
   * @param {number[]} point
   */
  point(owner, point) {
    return owner.worldToLocal(this.scene.localToWorld(upright(point)));
  }

  /** Likewise, and of length 1. @param {Object3D} owner @param {number[]} direction */
  direction(owner, direction) {
    const origin = this.point(owner, [0, 0, 0]);
    return this.point(owner, direction).sub(origin).normalize();
  }
}

/**
 * A function that says whether any of the bones has visibly turned since it last said so.
 * @param {Object3D[]} bones
 */
export function turnWatcher(bones) {
  const seen = bones.map((bone) => bone.quaternion.clone());
  return () => {
    const turned = bones.some((bone, n) => bone.quaternion.clone().normalize().angleTo(seen[n]) > SLIGHTEST_TURN);
    if (turned) bones.forEach((bone, n) => seen[n].copy(bone.quaternion).normalize());
    return turned;
  };
}
