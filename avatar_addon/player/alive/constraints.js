// Bones that turn as others do.

import { VRMAimConstraint, VRMNodeConstraintManager, VRMRollConstraint, VRMRotationConstraint } from "@pixiv/three-vrm";

import { turnWatcher } from "./rig.js";

/** @import { Components } from "../decoder/version2/components.js" */
/** @import { Rig } from "./rig.js" */

const KINDS = { roll: VRMRollConstraint, aim: VRMAimConstraint, rotation: VRMRotationConstraint };

export class Constraints {
  #manager = new VRMNodeConstraintManager();
  #turned;

  /** @param {NonNullable<Components["constraints"]>["items"]} items @param {Rig} rig at rest */
  constructor(items, rig) {
    for (const item of new Map(items.map((item) => [item.bone, item])).values()) {
      const [bone, source] = [rig.bone(item.bone), rig.bone(item.source)];
      if (!bone || !source) continue;
      const constraint = new KINDS[item.kind](bone, source);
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
