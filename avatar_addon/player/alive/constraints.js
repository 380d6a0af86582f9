// Bones that turn as others do.

import { VRMAimConstraint, VRMNodeConstraintManager, VRMRollConstraint, VRMRotationConstraint } from "@pixiv/three-vrm";
import { Bone, Quaternion } from "three";

import { turnWatcher } from "./rig.js";

/** @import { Object3D } from "three" */
/** @import { Components } from "../decoder/version2/components.js" */
/** @import { Rig } from "./rig.js" */
/** @typedef {NonNullable<Components["constraints"]>["items"][number]} Stated */

const KINDS = { roll: VRMRollConstraint, aim: VRMAimConstraint, rotation: VRMRotationConstraint };
const AXES = /** @type {const} */ (["X", "Y", "Z"]);
/** A quarter turn about X, from Z up to Y up. */
const Y_UP = new Quaternion(-Math.SQRT1_2, 0, 0, Math.SQRT1_2);

export class Constraints {
  #manager = new VRMNodeConstraintManager();
  #turned;

  /** @param {Stated[]} items @param {Rig} rig at rest */
  constructor(items, rig) {
    const lastForEachBone = new Map(items.map((item) => [item.bone, item]));
    for (const item of lastForEachBone.values()) {
      const constraint = makeConstraint(item, rig);
      if (!constraint) continue;
      this.#manager.addConstraint(constraint);
      try {
        this.#manager.setInitState();
      } catch {
        this.#manager.deleteConstraint(constraint); // it closes a cycle
      }
    }
    const bones = [...this.#manager.constraints].map((constraint) => constraint.destination);
    this.#turned = turnWatcher(bones);
  }

  /** Says whether any has turned. */
  update() {
    this.#manager.update();
    return this.#turned();
  }
}

/** Nothing where the avatar lacks one of its bones. @param {Stated} item @param {Rig} rig at rest */
function makeConstraint(item, rig) {
  const bone = rig.bone(item.bone);
  const source = rig.bone(item.source);
  if (!bone || !source) return undefined;
  const constraint = new KINDS[item.kind](bone, item.kind === "roll" ? withYUp(source) : source);
  const { axis, sign } = nearestAxis(rig.direction(bone, item.axis).toArray());
  if (constraint instanceof VRMRollConstraint) constraint.rollAxis = axis;
  if (constraint instanceof VRMAimConstraint) constraint.aimAxis = `${sign}${axis}`;
  constraint.weight = item.weight;
  return constraint;
}

/**
 * In three-vrm's words.
 * @param {number[]} direction
 * @returns {{axis: "X" | "Y" | "Z", sign: "Positive" | "Negative"}}
 */
function nearestAxis(direction) {
  const sizes = direction.map(Math.abs);
  const nearest = sizes.indexOf(Math.max(...sizes));
  return { axis: AXES[nearest], sign: direction[nearest] < 0 ? "Negative" : "Positive" };
}

/**
 * A roll reads its source's turn in the parent's axes. Above a root bone, those have Z up here, and Y up in a VRM.
 * @param {Object3D} bone
 * @returns {Object3D}
 */
function withYUp(bone) {
  if (bone.parent instanceof Bone) return bone;
  return Object.create(bone, { quaternion: { get: () => Y_UP.clone().multiply(bone.quaternion) } });
}
