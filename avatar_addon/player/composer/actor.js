// One avatar on the stage. It plays borrowed clips, moves its mouth, and lets its wrists be placed.

import { AnimationMixer, Box3, LoopOnce, Quaternion, Vector3 } from "three";

import { AvaportLoader } from "../loader/AvaportLoader.js";
import { readLabels } from "../loader/labels.js";
import { Performer } from "../loader/sharing.js";

/** @import { AnimationAction, AnimationClip, Mesh, Object3D } from "three" */

/** Outwards, forwards and up from the shoulder, in arm lengths. */
export const HANGING = [0.13, 0.1, -0.95];
const SIDES = /** @type {const} */ ([
  ["left", 1],
  ["right", -1],
]);
const placeOf = (/** @type {Object3D} */ bone) => bone.getWorldPosition(new Vector3());

/** @param {string} id */
export async function fetchItem(id) {
  const [avatar, sidecar] = await Promise.all([
    new AvaportLoader().loadAsync(`/items/${id}/light.mp4`),
    fetch(`/items/${id}/light.mpegv.xml`).then((response) => response.text()),
  ]);
  return { avatar, sidecar, performer: new Performer(avatar, sidecar) };
}

/** @typedef {Awaited<ReturnType<typeof fetchItem>>} Item */

export class Actor {
  /** @type {Map<Item, AnimationClip>} */
  #borrowed = new Map();
  /** @type {AnimationAction | undefined} */
  #playing;

  /** @param {Item} item */
  constructor({ avatar, sidecar, performer }) {
    this.performer = performer;
    this.scene = avatar.scene;
    this.mixer = new AnimationMixer(this.scene);
    this.height = new Box3().setFromObject(this.scene).max.y;
    const { roles } = readLabels(sidecar, "avatar");
    const bones = new Map([...avatar.associations.bones].map(([bone, rest]) => [rest.name, bone]));
    this.arms = SIDES.map(([side]) =>
      ["UpperArm", "LowerArm", "Hand"].map((part) => /** @type {Object3D} */ (bones.get(roles[side + part]))),
    );
    this.scene.traverse((part) => (part.frustumCulled = false));
  }

  /** Returns its seconds. @param {Item} item @param {boolean} loops */
  play(item, loops) {
    const clip = this.#borrowed.get(item) ?? this.performer.borrow(item.avatar.animations[0], item.performer);
    this.#borrowed.set(item, clip);
    const action = this.mixer.clipAction(clip).reset().play();
    if (!loops) action.setLoop(LoopOnce, 1).clampWhenFinished = true;
    if (this.#playing && this.#playing !== action) action.crossFadeFrom(this.#playing, 0.25, false);
    this.#playing = action;
    return clip.duration;
  }

  /** @param {number} amount */
  openMouth(amount) {
    this.scene.traverse((part) => /** @type {Mesh} */ (part).morphTargetInfluences?.fill(amount));
  }

  /** The hand on that side of the body, and where it must be to reach a point of the world. @param {Vector3} point */
  wristFor(point) {
    const hand = +(this.scene.worldToLocal(point.clone()).x < 0);
    const [shoulder, elbow, wrist] = this.arms[hand].map(placeOf);
    const { x, y } = point
      .clone()
      .sub(shoulder)
      .divideScalar(shoulder.distanceTo(elbow) + elbow.distanceTo(wrist));
    const goal = new Vector3(x * SIDES[hand][1], 0.4, y).clampLength(0.3, 0.98);
    return { hand, wrist: goal.toArray() };
  }

  /** @param {number[]} wrists the left and the right, as `HANGING` is */
  reach(wrists) {
    this.arms.forEach((arm, hand) => {
      const inWorld = (/** @type {number[]} */ [out, ahead, up]) =>
        new Vector3(out * SIDES[hand][1], up, ahead).applyQuaternion(this.scene.quaternion);
      const [shoulder, elbow, wrist] = arm.map(placeOf);
      const [upper, lower] = [shoulder.distanceTo(elbow), elbow.distanceTo(wrist)];
      const goal = inWorld(wrists.slice(3 * hand))
        .clampLength(0.2, 0.995)
        .multiplyScalar(upper + lower);
      const along = (goal.lengthSq() + upper ** 2 - lower ** 2) / (2 * goal.length());
      const aside = inWorld([0.55, -0.5, -0.7])
        .projectOnPlane(goal)
        .setLength(Math.sqrt(Math.max(0, upper ** 2 - along ** 2)));
      aim(arm[0], arm[1], goal.clone().setLength(along).add(aside).add(shoulder));
      aim(arm[1], arm[2], goal.add(shoulder));
    });
  }
}

/**
 * Turns a bone until its child lies towards a point.
 * @param {Object3D} bone @param {Object3D} child @param {Vector3} point
 */
function aim(bone, child, point) {
  const parent = /** @type {Object3D} */ (bone.parent);
  const [from, to] = [placeOf(child), point.clone()].map((each) =>
    parent.worldToLocal(each).sub(bone.position).normalize(),
  );
  bone.quaternion.premultiply(new Quaternion().setFromUnitVectors(from, to));
}
