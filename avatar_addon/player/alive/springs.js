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
/** @typedef {Stated["chains"][number]} Chain */

/** VRM's drag takes no account of time, so a slow frame is cut into steps of about the length that makers tune for. */
const STEP_SECONDS = 1 / 60;
const MOST_STEPS = 6;
/** VRM's length for a last joint that has nothing to point at. */
const DEFAULT_TAIL_METRES = 0.07;

export class Springs {
  #manager = new VRMSpringBoneManager();
  #scene;
  #turned;
  #afresh = false;

  /** @param {Stated | undefined} springs @param {Rig} rig at rest */
  constructor({ chains, colliders, groups } = { chains: [], colliders: [], groups: [] }, rig) {
    const shapes = colliders.map((collider) => addCollider(collider, rig));
    const colliderGroups = groups.map((group) => ({
      colliders: group.colliders.map((index) => shapes[index]).filter((shape) => shape !== undefined),
    }));
    /** A bone that is in several chains swings with the first. @type {Set<Object3D>} */
    const swinging = new Set();
    for (const chain of chains) {
      const obstacles = chain.groups.map((group) => colliderGroups[group]);
      const links = linksOf(chain, rig);
      for (const link of links) {
        if (swinging.has(link.bone)) continue;
        const joint = makeJoint(link, chain, obstacles, rig);
        if (!joint) continue;
        this.#manager.addJoint(joint);
        swinging.add(link.bone);
      }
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
 * The joints whose bones the avatar has, each with its bone and the one that it points at.
 * @param {Chain} chain
 * @param {Rig} rig
 */
function linksOf(chain, rig) {
  const present = chain.joints.flatMap((stated) => {
    const bone = rig.bone(stated.bone);
    return bone ? [{ stated, bone }] : [];
  });
  return present.map((link, place) => ({ ...link, next: present[place + 1]?.bone ?? rig.bone(chain.tail) }));
}

/**
 * Nothing for a joint that has no length.
 * @param {ReturnType<typeof linksOf>[number]} link
 * @param {Chain} chain
 * @param {{colliders: VRMSpringBoneCollider[]}[]} obstacles
 * @param {Rig} rig at rest
 */
function makeJoint({ stated, bone, next }, chain, obstacles, rig) {
  const tail = new Object3D();
  tail.position.copy(tailOf(bone, next, chain.tip, rig));
  if (!tail.position.length()) return undefined;
  const settings = {
    stiffness: stated.stiffness,
    dragForce: stated.drag,
    gravityPower: stated.gravity,
    gravityDir: upright(stated.gravityDirection),
    hitRadius: stated.radius,
  };
  const joint = new VRMSpringBoneJoint(bone, tail, settings, obstacles);
  joint.center = rig.bone(chain.centre) ?? null;
  joint.setInitState();
  // three-vrm takes a tail only from a child, and keeps it where there is none.
  Object.assign(joint, { child: next?.parent === bone ? next : null });
  return joint;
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
  return above.negate().setLength(DEFAULT_TAIL_METRES);
}

/**
 * Hangs it from its bone, or from the avatar if it names none. Nothing where the avatar lacks that bone.
 * @param {Stated["colliders"][number]} stated
 * @param {Rig} rig at rest
 */
function addCollider(stated, rig) {
  const owner = stated.bone ? rig.bone(stated.bone) : rig.scene;
  if (!owner) return undefined;
  const start = rig.point(owner, stated.start);
  const end = rig.point(owner, stated.end);
  const collider = new VRMSpringBoneCollider(colliderShape(stated, start, end));
  owner.add(/** @type {any} */ (collider)); // its types are those of an older three.js
  return collider;
}

/**
 * @param {Stated["colliders"][number]} stated
 * @param {Vector3} start in its owner's space
 * @param {Vector3} end a capsule's other end, or a point that a plane faces
 */
function colliderShape({ shape, radius, inside }, start, end) {
  if (shape === "plane") {
    const normal = end.clone().sub(start).normalize();
    return new VRMSpringBoneColliderShapePlane({ offset: start, normal });
  }
  if (shape === "capsule") return new VRMSpringBoneColliderShapeCapsule({ offset: start, tail: end, radius, inside });
  return new VRMSpringBoneColliderShapeSphere({ offset: start, radius, inside });
}
