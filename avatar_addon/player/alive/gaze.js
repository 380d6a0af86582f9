// Eyes that follow a target: by their bones, or by the four look expressions.

import { Euler, MathUtils, Matrix4, Quaternion } from "three";

import { turnWatcher, upright } from "./rig.js";

/** @import { Object3D, Vector3 } from "three" */
/** @import { Components } from "../decoder/version2/components.js" */
/** @import { Rig } from "./rig.js" */
/** @typedef {NonNullable<Components["gaze"]>} Stated */
/** @typedef {number[] | null} Angles Degrees to the avatar's left, and down. */

/** @param {Stated["inner"]} range @param {number} angle */
const output = ({ degrees, output }, angle) => MathUtils.clamp(angle / Math.max(degrees, 1e-6), 0, 1) * output;

export class Gaze {
  #stated;
  #head;
  /** From the head's own space to the avatar's at rest, where it faces +Z. */
  #headToRest = new Matrix4();
  #eyes;
  #turned;

  /** @param {Stated | undefined} stated @param {Rig} rig at rest @param {Record<string, string>} roles */
  constructor(stated, rig, roles) {
    this.#head = rig.bone(stated?.head);
    this.#stated = this.#head && stated;
    if (this.#head) this.#headToRest.copy(rig.scene.matrixWorld).invert().multiply(this.#head.matrixWorld);
    const toAvatar = rig.scene.getWorldQuaternion(new Quaternion()).invert();
    this.#eyes = [roles.leftEye, roles.rightEye].flatMap((name, side) => {
      const bone = this.#stated?.kind === "bone" && rig.bone(name);
      return bone ? [new Eye(bone, side === 0, toAvatar)] : [];
    });
    this.#turned = turnWatcher(this.#eyes.map((eye) => eye.bone));
  }

  /** @param {Vector3} target in the world @returns {Angles} */
  anglesTo(target) {
    if (!this.#head || !this.#stated) return null;
    const atRest = this.#head.worldToLocal(target.clone()).applyMatrix4(this.#headToRest);
    const { x, y, z } = atRest.sub(upright(this.#stated.origin));
    return [Math.atan2(x, z), Math.atan2(-y, Math.hypot(x, z))].map(MathUtils.radToDeg);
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
    const [[left, down], ranges] = [angles, this.#stated];
    return new Map([
      ["lookLeft", output(ranges.outer, left)],
      ["lookRight", output(ranges.outer, -left)],
      ["lookDown", output(ranges.down, down)],
      ["lookUp", output(ranges.up, -down)],
    ]);
  }
}

class Eye {
  #isLeft;
  #rest;
  /** Its rotation in the avatar at rest. */
  #inAvatar;
  /** What the clip last gave it, and what the gaze did. @type {{found: Quaternion, left: Quaternion} | undefined} */
  #borrowed;

  /** @param {Object3D} bone at rest @param {boolean} isLeft @param {Quaternion} toAvatar from the world */
  constructor(bone, isLeft, toAvatar) {
    this.bone = bone;
    this.#isLeft = isLeft;
    this.#rest = bone.quaternion.clone();
    this.#inAvatar = bone.getWorldQuaternion(new Quaternion()).premultiply(toAvatar).normalize();
  }

  /** @param {number[]} angles @param {Stated} ranges */
  turn([left, down], ranges) {
    const [leftward, rightward] = this.#isLeft ? [ranges.outer, ranges.inner] : [ranges.inner, ranges.outer];
    const yaw = MathUtils.degToRad(output(leftward, left) - output(rightward, -left));
    const pitch = MathUtils.degToRad(output(ranges.down, down) - output(ranges.up, -down));
    const turn = new Quaternion().setFromEuler(new Euler(pitch, yaw, 0, "YXZ"));
    this.release();
    const found = this.bone.quaternion.clone();
    this.bone.quaternion.copy(this.#inAvatar).invert().premultiply(this.#rest).multiply(turn).multiply(this.#inAvatar);
    this.#borrowed = { found, left: this.bone.quaternion.clone() };
  }

  /** The mixer writes only what changes, so it would not put a still eye back. */
  release() {
    if (this.#borrowed?.left.equals(this.bone.quaternion)) this.bone.quaternion.copy(this.#borrowed.found);
    this.#borrowed = undefined;
  }
}
