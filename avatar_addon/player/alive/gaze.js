// Eyes that follow a target: by their bones, or by the four look expressions.

import { Euler, MathUtils, Matrix4, Quaternion } from "three";

import { turnWatcher, upright } from "./rig.js";

/** @import { Object3D, Vector3 } from "three" */
/** @import { Components } from "../decoder/version2/components.js" */
/** @import { Rig } from "./rig.js" */
/** @typedef {NonNullable<Components["gaze"]>} Stated */
/** @typedef {number[] | null} Angles Degrees to the avatar's left, and down. */

/** A range of no degrees counts as this, so that nothing is divided by zero. */
const NARROWEST_DEGREES = 1e-6;

/**
 * VRM's range map: an angle from 0 to the range's `degrees` gives from 0 to its `output`.
 * @param {Stated["inner"]} range
 * @param {number} angle in degrees
 */
function mapRange({ degrees, output }, angle) {
  const fraction = MathUtils.clamp(angle / Math.max(degrees, NARROWEST_DEGREES), 0, 1);
  return fraction * output;
}

export class Gaze {
  #stated;
  #head;
  /** From the head's own space to the avatar's at rest, where it faces +Z. */
  #headToRest = new Matrix4();
  /** @type {Eye[]} */
  #eyes = [];
  #turned;

  /** @param {Stated | undefined} stated @param {Rig} rig at rest @param {Record<string, string>} roles */
  constructor(stated, rig, roles) {
    this.#head = rig.bone(stated?.head);
    this.#stated = this.#head ? stated : undefined;
    if (this.#head) this.#headToRest.copy(rig.scene.matrixWorld).invert().multiply(this.#head.matrixWorld);
    const toAvatar = rig.scene.getWorldQuaternion(new Quaternion()).invert();
    if (this.#stated?.kind === "bone") {
      for (const role of ["leftEye", "rightEye"]) {
        const bone = rig.bone(roles[role]);
        if (bone) this.#eyes.push(new Eye(bone, role === "leftEye", toAvatar));
      }
    }
    this.#turned = turnWatcher(this.#eyes.map((eye) => eye.bone));
  }

  /** @param {Vector3} target in the world @returns {Angles} */
  anglesTo(target) {
    if (!this.#head || !this.#stated) return null;
    const atRest = this.#head.worldToLocal(target.clone()).applyMatrix4(this.#headToRest);
    const { x, y, z } = atRest.sub(upright(this.#stated.origin));
    const left = Math.atan2(x, z);
    const down = Math.atan2(-y, Math.hypot(x, z));
    return [MathUtils.radToDeg(left), MathUtils.radToDeg(down)];
  }

  /** Says whether they have turned. @param {Angles} angles */
  turnEyes(angles) {
    for (const eye of this.#eyes) {
      if (angles && this.#stated) eye.turn(angles, this.#stated);
      else eye.release();
    }
    return this.#turned();
  }

  /** Of the look expressions. @param {Angles} angles @returns {Map<string, number>} */
  weights(angles) {
    if (!angles || this.#stated?.kind !== "expression") return new Map();
    const [left, down] = angles;
    const ranges = this.#stated;
    return new Map([
      ["lookLeft", mapRange(ranges.outer, left)],
      ["lookRight", mapRange(ranges.outer, -left)],
      ["lookDown", mapRange(ranges.down, down)],
      ["lookUp", mapRange(ranges.up, -down)],
    ]);
  }
}

class Eye {
  #isLeft;
  #rest;
  /** Its rotation in the avatar at rest. */
  #inAvatar;
  /** What the clip last gave it, and what the gaze did. @type {{base: Quaternion, written: Quaternion} | undefined} */
  #override;

  /** @param {Object3D} bone at rest @param {boolean} isLeft @param {Quaternion} toAvatar from the world */
  constructor(bone, isLeft, toAvatar) {
    this.bone = bone;
    this.#isLeft = isLeft;
    this.#rest = bone.quaternion.clone();
    this.#inAvatar = bone.getWorldQuaternion(new Quaternion()).premultiply(toAvatar).normalize();
  }

  /** @param {number[]} angles @param {Stated} ranges */
  turn([left, down], ranges) {
    const leftward = this.#isLeft ? ranges.outer : ranges.inner;
    const rightward = this.#isLeft ? ranges.inner : ranges.outer;
    const yaw = MathUtils.degToRad(mapRange(leftward, left) - mapRange(rightward, -left));
    const pitch = MathUtils.degToRad(mapRange(ranges.down, down) - mapRange(ranges.up, -down));
    const turn = new Quaternion().setFromEuler(new Euler(pitch, yaw, 0, "YXZ"));
    this.release();
    const base = this.bone.quaternion.clone();
    // The turn is about the avatar's axes, so it is taken into the bone's and applied to its rest.
    this.bone.quaternion.copy(this.#inAvatar).invert().premultiply(this.#rest).multiply(turn).multiply(this.#inAvatar);
    this.#override = { base, written: this.bone.quaternion.clone() };
  }

  /** The mixer writes only what changes, so it would not put a still eye back. */
  release() {
    if (this.#override?.written.equals(this.bone.quaternion)) this.bone.quaternion.copy(this.#override.base);
    this.#override = undefined;
  }
}
