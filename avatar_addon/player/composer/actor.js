// One avatar on the stage. It plays borrowed clips, looks, moves its mouth, and lets its wrists be placed.

import { AnimationMixer, Euler, MathUtils, Plane, Quaternion, Vector2, Vector3 } from "three";

import { AvaportLoader } from "../loader/AvaportLoader.js";
import { readLabels } from "../loader/labels.js";
import { Performer } from "../loader/sharing.js";
import { ConnectionError, download } from "./page.js";

/** @import { AnimationAction, AnimationClip, Mesh, Object3D, Ray } from "three" */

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
/** What the hips do more slowly than this is travel. */
const SWAY_SECONDS = 0.6;
/** The head's share of a look, and the share of its way that it turns in a second. */
const HEAD_SHARE = 0.75;
const LOOK_RATE = 6;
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
  const [file, labels] = await Promise.all([
    download(`items/${id}/light.mp4`),
    download(`items/${id}/light.mpegv.xml`),
  ]);
  // The service made the file, so what can fail here is fetching the decoder.
  const avatar = await new AvaportLoader().loadAsync(file).catch((error) => {
    throw new ConnectionError("The preview could not be loaded; check the connection.", { cause: error });
  });
  const sidecar = await labels.text();
  return { avatar, sidecar, performer: new Performer(avatar, sidecar) };
}

/** @typedef {Awaited<ReturnType<typeof fetchItem>>} Item */

export class Actor {
  /** @type {Map<Item, AnimationClip>} */
  #borrowed = new Map();
  /** @type {{action: AnimationAction, occasion: object} | undefined} */
  #playing;
  /** As the clips have them, before a look or a reach. The mixer writes only what has changed. */
  #played;
  /** Degrees to its left, and down. */
  #look = new Vector2();

  /** @param {Item} item */
  constructor({ avatar, sidecar, performer }) {
    this.performer = performer;
    this.scene = avatar.scene;
    this.mixer = new AnimationMixer(this.scene);
    const { roles } = readLabels(sidecar, "avatar");
    const bones = new Map([...avatar.associations.bones].map(([bone, rest]) => [rest.name, bone]));
    const boneOf = (/** @type {string} */ role) => /** @type {Object3D} */ (bones.get(roles[role]));
    this.hips = boneOf("hips");
    this.head = bones.get(roles.head);
    /** The left and the right, each as its upper arm, lower arm and hand. */
    this.arms = SIDES.map(({ name }) => [`${name}UpperArm`, `${name}LowerArm`, `${name}Hand`].map(boneOf));
    this.#played = new Map([...bones.values()].map((bone) => [bone, bone.quaternion.clone()]));
    this.scene.traverse((part) => (part.frustumCulled = false));
  }

  /**
   * Starts a clip, which repeats, unless it is already playing for this occasion.
   * @param {Item} item @param {object} occasion @param {number} from seconds into it
   */
  play(item, occasion, from) {
    if (this.#playing?.occasion === occasion) return;
    const clip = this.#borrowed.get(item) ?? this.#borrow(item);
    this.#borrowed.set(item, clip);
    const action = this.mixer.clipAction(clip).reset().play();
    action.time = from;
    const before = this.#playing?.action;
    if (before && before !== action) action.crossFadeFrom(before, CROSSFADE_SECONDS, false);
    this.#playing = { action, occasion };
  }

  /** On the spot, as in the video: the hips keep their sway and their height. @param {Item} item */
  #borrow(item) {
    const clip = this.performer.borrow(item.avatar.animations[0], item.performer);
    const track = clip.tracks.find(({ name }) => name === `${this.hips.name}.position`);
    if (!track) return clip;
    const parent = /** @type {Object3D} */ (this.hips.parent);
    const times = [...track.times];
    const places = times.map((_, row) => parent.localToWorld(new Vector3().fromArray(track.values, 3 * row)));
    for (const [row, time] of times.entries()) {
      // The window narrows at both ends, or a steady walk would lurch there.
      const reach = Math.min(SWAY_SECONDS, time - times[0], clip.duration - time);
      const near = places.filter((_, other) => other === row || Math.abs(times[other] - time) <= reach);
      const mean = near.reduce((sum, place) => sum.add(place), new Vector3()).divideScalar(near.length);
      const travel = mean.sub(this.scene.position).setY(0);
      parent.worldToLocal(places[row].clone().sub(travel)).toArray(track.values, 3 * row);
    }
    return clip;
  }

  /** @param {number} passed seconds @param {[number, number]} look degrees to its left, and down */
  advance(passed, look) {
    for (const [bone, rotation] of this.#played) bone.quaternion.copy(rotation);
    this.mixer.update(passed);
    for (const [bone, rotation] of this.#played) rotation.copy(bone.quaternion);
    this.#look.lerp(new Vector2(...look), Math.min(1, LOOK_RATE * passed));
    if (!this.head?.parent) return;
    const [yaw, pitch] = this.#look.toArray().map((degrees) => HEAD_SHARE * MathUtils.degToRad(degrees));
    const turn = new Quaternion().setFromEuler(new Euler(pitch, yaw, 0, "YXZ"));
    const toActor = this.scene.quaternion
      .clone()
      .invert()
      .multiply(this.head.parent.getWorldQuaternion(new Quaternion()));
    this.head.quaternion.premultiply(toActor.clone().invert().multiply(turn).multiply(toActor));
  }

  /** @param {number} amount */
  openMouth(amount) {
    this.scene.traverse((part) => /** @type {Mesh} */ (part).morphTargetInfluences?.fill(amount));
  }

  /** The one whose shoulder is nearer to it. @param {Ray} ray */
  handNear(ray) {
    const [left, right] = this.arms.map(([shoulder]) => ray.distanceToPoint(worldPosition(shoulder)));
    return left < right ? LEFT : RIGHT;
  }

  /** The place, as `HANGING` is, that brings a wrist nearest to a ray. @param {number} hand @param {Ray} ray */
  wristOn(hand, ray) {
    const [shoulder, elbow, wrist] = this.arms[hand].map(worldPosition);
    const armLength = shoulder.distanceTo(elbow) + elbow.distanceTo(wrist);
    const forwards = this.#inWorldAxes(hand, [0, 1, 0]);
    const before = shoulder.clone().addScaledVector(forwards, DRAG_FORWARDS * armLength);
    const point = ray.intersectPlane(new Plane().setFromNormalAndCoplanarPoint(forwards, before), new Vector3());
    const { x, y } = (point ?? before).sub(shoulder).applyQuaternion(this.scene.quaternion.clone().invert());
    const goal = new Vector3((x * SIDES[hand].outwards) / armLength, DRAG_FORWARDS, y / armLength);
    return goal.clampLength(DRAG_RANGE.least, DRAG_RANGE.most).toArray();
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
