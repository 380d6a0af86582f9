// Bones that turn as others do.

import { VRMAimConstraint, VRMNodeConstraintManager, VRMRollConstraint, VRMRotationConstraint } from "@pixiv/three-vrm";
import { Bone, Quaternion } from "three";

import { turnWatcher } from "./rig.js";

/** @import { Object3D } from "three" */
/** @import { Components } from "../decoder/version2/components.js" */
/** @import { Rig } from "./rig.js" */

const KINDS = { roll: VRMRollConstraint, aim: VRMAimConstraint, rotation: VRMRotationConstraint };
const Y_UP = new Quaternion(-Math.SQRT1_2, 0, 0, Math.SQRT1_2);

export class Constraints {
  #manager = new VRMNodeConstraintManager();
  #turned;

  /** @param {NonNullable<Components["constraints"]>["items"]} items @param {Rig} rig at rest */
  constructor(items, rig) {
    for (const item of new Map(items.map((item) => [item.bone, item])).values()) {
      const [bone, source] = [rig.bone(item.bone), rig.bone(item.source)];
      if (!bone || !source) continue;
      const constraint = new KINDS[item.kind](bone, item.kind === "roll" ? withYUp(source) : source);
      const parts = rig.direction(bone, item.axis).toArray();
      const nearest = parts.map(Math.abs).indexOf(Math.max(...parts.map(Math.abs)));
      const axis = /** @type {const} */ (["X", "Y", "Z"])[nearest];
      if (constraint instanceof VRMRollConstraint) constraint.rollAxis = axis;
      if (constraint instanceof VRMAimConstraint) {
        constraint.aimAxis = `${parts[nearest] < 0 ? "Negative" : "Positive"}${axis}`;
      }
      constraint.weight = item.weight;
      this.#manager.addConstraint(constraint);
      try {
        this.#manager.setInitState();
      } catch {
        this.#manager.deleteConstraint(constraint); // it closes a cycle
      }
    }
    this.#turned = turnWatcher([...this.#manager.constraints].map((constraint) => constraint.destination));
  }

  /** Says whether any has turned. */
  update() {
    this.#manager.update();
    return this.#turned();
  }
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
