// One avatar on the stage. It plays borrowed clips, moves its mouth, and lets its wrists be placed.

import { AnimationMixer, Box3, LoopOnce, Quaternion, Vector3 } from "three";

import { AvaportLoader } from "../loader/AvaportLoader.js";
import { readLabels } from "../loader/labels.js";
import { Performer } from "../loader/sharing.js";

/** @import { AnimationAction, AnimationClip, Mesh, Object3D } from "three" */

/** A wrist's place is given outwards, forwards and up from its shoulder, in arm lengths. */
export const HANGING = [0.13, 0.1, -0.95];
/** In the same axes: the way that an elbow bends. */
const ELBOW_DIRECTION = [0.55, -0.5, -0.7];
/** A finger gives no depth, so a dragged wrist is this far forwards. In arm lengths, as are the ranges. */
const DRAG_FORWARDS = 0.4;
/** How far from its shoulder a wrist may be dragged, and placed: an arm neither folds flat nor locks straight. */
const DRAG_RANGE = { least: 0.3, most: 0.98 };
const REACH_RANGE = { least: 0.2, most: 0.995 };
const CROSSFADE_SECONDS = 0.25;
/** `outwards` is the sign of X on that side of an avatar that faces +Z. */
const SIDES = [
  { name: "left", outwards: 1 },
  { name: "right", outwards: -1 },
];
const LEFT = 0;
const RIGHT = 1;

const worldPosition = (/** @type {Object3D} */ bone) => bone.getWorldPosition(new Vector3());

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
    const boneOf = (/** @type {string} */ role) => /** @type {Object3D} */ (bones.get(roles[role]));
    /** The left and the right, each as its upper arm, lower arm and hand. */
    this.arms = SIDES.map(({ name }) => [`${name}UpperArm`, `${name}LowerArm`, `${name}Hand`].map(boneOf));
    this.scene.traverse((part) => (part.frustumCulled = false));
  }

  /** Returns its seconds. @param {Item} item @param {boolean} loops */
  play(item, loops) {
    const clip = this.#borrowed.get(item) ?? this.performer.borrow(item.avatar.animations[0], item.performer);
    this.#borrowed.set(item, clip);
    const action = this.mixer.clipAction(clip).reset().play();
    if (!loops) {
      action.setLoop(LoopOnce, 1);
      action.clampWhenFinished = true;
    }
    if (this.#playing && this.#playing !== action) action.crossFadeFrom(this.#playing, CROSSFADE_SECONDS, false);
    this.#playing = action;
    return clip.duration;
  }

  /** @param {number} amount */
  openMouth(amount) {
    this.scene.traverse((part) => /** @type {Mesh} */ (part).morphTargetInfluences?.fill(amount));
  }

  /** The hand on that side of the body, and where it must be to reach a point of the world. @param {Vector3} point */
  wristFor(point) {
    const hand = this.scene.worldToLocal(point.clone()).x < 0 ? RIGHT : LEFT;
    const [shoulder, elbow, wrist] = this.arms[hand].map(worldPosition);
    const armLength = shoulder.distanceTo(elbow) + elbow.distanceTo(wrist);
    const { x, y } = point.clone().sub(shoulder).divideScalar(armLength);
    const goal = new Vector3(x * SIDES[hand].outwards, DRAG_FORWARDS, y);
    goal.clampLength(DRAG_RANGE.least, DRAG_RANGE.most);
    return { hand, wrist: goal.toArray() };
  }

  /** @param {number[]} wrists (2, 3) the left and the right, as `HANGING` is */
  reach(wrists) {
    for (const hand of [LEFT, RIGHT]) this.#placeWrist(hand, wrists.slice(3 * hand, 3 * hand + 3));
  }

  /**
   * Two-bone inverse kinematics. The law of cosines gives how far along the line to the goal the elbow lies, and it
   * leaves that line towards `ELBOW_DIRECTION`.
   * @param {number} hand
   * @param {number[]} place as `HANGING` is
   */
  #placeWrist(hand, place) {
    const [upperArm, lowerArm, handBone] = this.arms[hand];
    const [shoulder, elbow, wrist] = this.arms[hand].map(worldPosition);
    const upper = shoulder.distanceTo(elbow);
    const lower = elbow.distanceTo(wrist);
    const toGoal = this.#inWorldAxes(hand, place);
    toGoal.clampLength(REACH_RANGE.least, REACH_RANGE.most).multiplyScalar(upper + lower);

    const along = (toGoal.lengthSq() + upper ** 2 - lower ** 2) / (2 * toGoal.length());
    const aside = Math.sqrt(Math.max(0, upper ** 2 - along ** 2));
    const bend = this.#inWorldAxes(hand, ELBOW_DIRECTION).projectOnPlane(toGoal).setLength(aside);
    const elbowGoal = toGoal.clone().setLength(along).add(bend).add(shoulder);
    aim(upperArm, lowerArm, elbowGoal);
    aim(lowerArm, handBone, toGoal.clone().add(shoulder));
  }

  /** @param {number} hand @param {number[]} vector outwards, forwards and up */
  #inWorldAxes(hand, [outwards, forwards, up]) {
    return new Vector3(outwards * SIDES[hand].outwards, up, forwards).applyQuaternion(this.scene.quaternion);
  }
}

/**
 * Turns a bone until its child lies towards a point.
 * @param {Object3D} bone @param {Object3D} child @param {Vector3} point
 */
function aim(bone, child, point) {
  const parent = /** @type {Object3D} */ (bone.parent);
  const directionTo = (/** @type {Vector3} */ spot) => parent.worldToLocal(spot).sub(bone.position).normalize();
  const from = directionTo(worldPosition(child));
  const to = directionTo(point.clone());
  bone.quaternion.premultiply(new Quaternion().setFromUnitVectors(from, to));
}
