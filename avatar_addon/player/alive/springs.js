// Chains of bones that swing, and the shapes that they bump into.

import {
  VRMSpringBoneCollider,
  VRMSpringBoneColliderShapeCapsule,
  VRMSpringBoneColliderShapePlane,
  VRMSpringBoneColliderShapeSphere,
  VRMSpringBoneJoint,
  VRMSpringBoneManager,
} from "@pixiv/three-vrm";
import { Object3D, Vector3 } from "three";

import { turnWatcher, upright } from "./rig.js";

/** @import { Components } from "../decoder/version2/components.js" */
/** @import { Rig } from "./rig.js" */
/** @typedef {NonNullable<Components["springs"]>} Stated */

/** VRM's drag takes no account of time, so a slow frame is cut into steps of about the length that makers tune for. */
const STEP_SECONDS = 1 / 60;
const MOST_STEPS = 6;
const USUAL_TAIL = 0.07;

export class Springs {
  #manager = new VRMSpringBoneManager();
  #scene;
  #turned;
  #afresh = false;

  /** @param {Stated | undefined} springs @param {Rig} rig at rest */
  constructor({ chains, colliders, groups } = { chains: [], colliders: [], groups: [] }, rig) {
    const shapes = colliders.map((collider) => colliderOf(collider, rig));
    const sets = groups.map((group) => ({ colliders: group.colliders.flatMap((index) => shapes[index] ?? []) }));
    /** @type {Set<Object3D>} */
    const swinging = new Set();
    for (const chain of chains) {
      const joints = chain.joints.flatMap((joint) => {
        const bone = rig.bone(joint.bone);
        return bone ? [{ ...joint, bone }] : [];
      });
      joints.forEach(({ bone, stiffness, drag, gravity, gravityDirection, radius }, place) => {
        if (swinging.has(bone)) return;
        const gravityDir = upright(gravityDirection);
        const settings = { stiffness, dragForce: drag, gravityPower: gravity, gravityDir, hitRadius: radius };
        const next = joints[place + 1]?.bone ?? rig.bone(chain.tail);
        const tail = new Object3D();
        tail.position.copy(tailOf(bone, next, chain.tip, rig));
        if (!tail.position.length()) return;
        const joint = new VRMSpringBoneJoint(
          bone,
          tail,
          settings,
          chain.groups.map((group) => sets[group]),
        );
        joint.center = rig.bone(chain.centre) ?? null;
        joint.setInitState();
        // three-vrm takes a tail only from a child, and keeps it where there is none.
        Object.assign(joint, { child: next?.parent === bone ? next : null });
        this.#manager.addJoint(joint);
        swinging.add(bone);
      });
    }
    this.#scene = rig.scene;
    this.#turned = turnWatcher([...swinging]);
  }

  /** At the next update, from the pose that the avatar has then. */
  reset() {
    this.#afresh = true;
  }

  /** Says whether any has moved. @param {number} seconds */
  update(seconds) {
    if (!this.#manager.joints.size) return false;
    if (this.#afresh) {
      this.#scene.updateWorldMatrix(true, true);
      this.#manager.reset();
      this.#scene.updateWorldMatrix(false, true);
      this.#afresh = false;
    }
    const span = Math.min(seconds, MOST_STEPS * STEP_SECONDS);
    const steps = Math.max(1, Math.round(span / STEP_SECONDS));
    for (let step = 0; step < steps; step++) this.#manager.update(span / steps);
    return this.#turned();
  }
}

/**
 * Where a joint points, in its own space.
 * @param {Object3D} bone
 * @param {Object3D | undefined} next
 * @param {number[] | null} tip
 * @param {Rig} rig
 */
function tailOf(bone, next, tip, rig) {
  if (next) return bone.worldToLocal(next.getWorldPosition(new Vector3()));
  if (tip) return rig.point(bone, tip);
  const above = bone.worldToLocal((bone.parent ?? bone).getWorldPosition(new Vector3()));
  return above.negate().setLength(USUAL_TAIL);
}

/** @param {Stated["colliders"][number]} stated @param {Rig} rig */
function colliderOf({ bone, shape, start, end, radius, inside }, rig) {
  const owner = bone ? rig.bone(bone) : rig.scene;
  if (!owner) return undefined;
  const [offset, tail] = [start, end].map((point) => rig.point(owner, point));
  const collider = new VRMSpringBoneCollider(
    shape === "plane"
      ? new VRMSpringBoneColliderShapePlane({ offset, normal: tail.sub(offset).normalize() })
      : shape === "capsule"
        ? new VRMSpringBoneColliderShapeCapsule({ offset, tail, radius, inside })
        : new VRMSpringBoneColliderShapeSphere({ offset, radius, inside }),
  );
  owner.add(/** @type {any} */ (collider)); // its types are those of an older three.js
  return collider;
}
