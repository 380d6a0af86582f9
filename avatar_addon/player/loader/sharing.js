// Find a clip by its MPEG-V label, and play one humanoid's clips on another.
//
// Retargeting plays the clip on a copy of its owner's bones. At each frame, every bone of ours takes the world rotation
// of the owner's bone with the same role, times a constant offset. That offset makes up for the bones' own axes, for
// the way that each avatar faces, and for limbs that rest in other directions, as in an A-pose and a T-pose.

import {
  AnimationClip,
  AnimationMixer,
  Matrix4,
  Quaternion,
  QuaternionKeyframeTrack,
  Vector3,
  VectorKeyframeTrack,
} from "three";

import { AvaportError } from "../decoder/errors.js";
import { NO_LABELS, readLabels } from "./labels.js";

/** @import { Object3D } from "three" */
/** @import { Avatar } from "./assembly.js" */
/**
 * @typedef {object} Stance How a humanoid stands at rest, in the world.
 * @property {Quaternion} facing From +Z to its front
 * @property {Vector3} floor The point under its hips
 * @property {number} height Of its hips above that
 */
/**
 * @typedef {object} Pair Two bones with one role.
 * @property {string} role
 * @property {Object3D} from The owner's
 * @property {Object3D} to Ours
 * @property {Quaternion} offset From the world rotation of `from` to that of `to`
 * @property {{bone: Object3D, place: Vector3}} [carrier] For a foot that does not hang from its shin: that shin, and
 *   the foot's place in it
 */

/** For each role of a limb, the one that it points at. */
const AIMS = new Map([
  ["leftUpperArm", "leftLowerArm"],
  ["leftLowerArm", "leftHand"],
  ["leftUpperLeg", "leftLowerLeg"],
  ["leftLowerLeg", "leftFoot"],
  ["rightUpperArm", "rightLowerArm"],
  ["rightLowerArm", "rightHand"],
  ["rightUpperLeg", "rightLowerLeg"],
  ["rightLowerLeg", "rightFoot"],
]);
const NEEDED_ROLES = ["hips", ...AIMS.keys(), "leftFoot", "rightFoot"];
const HAND_ROLES = /Hand$|Thumb|Index|Middle|Ring|Little/;
const UP = new Vector3(0, 1, 0);
/** The hips' height above the sole, for each unit of their height above the ankle. */
const HIP_HEIGHT_PER_LEG = 1.08;

const worldPosition = (/** @type {Object3D} */ bone) => bone.getWorldPosition(new Vector3());
const worldRotation = (/** @type {Object3D} */ bone) => bone.getWorldQuaternion(new Quaternion());

export class Performer {
  #avatar;
  #labels;
  /** A copy of the bones, so that the avatar can go on playing. */
  #rig;
  /** @type {Map<string, Object3D>} */
  #bones = new Map();

  /** @param {Avatar} avatar @param {string} [sidecar] the text of its .mpegv.xml */
  constructor(avatar, sidecar) {
    this.#avatar = avatar;
    this.#labels = sidecar ? readLabels(sidecar, `${avatar.userData.name}.mpegv.xml`) : NO_LABELS;
    const { bones } = avatar.associations;
    const rests = new Map([...bones].map(([bone, rest]) => [bone.name, rest]));
    const [firstBone] = bones.keys();
    const rig = firstBone?.parent ?? avatar.scene;
    this.#rig = rig.clone(bones.size > 0);
    const roles = Object.entries({ ...avatar.userData.roles, ...this.#labels.roles });
    this.#rig.traverse((bone) => {
      const rest = rests.get(bone.name);
      if (!rest) return;
      bone.position.fromArray(rest.position);
      bone.quaternion.fromArray(rest.quaternion);
      bone.scale.setScalar(1);
      for (const [role, name] of roles) {
        if (name === rest.name) this.#bones.set(role, bone);
      }
    });
  }

  /**
   * The first with this name, or else with this label, in any case.
   * @param {string} wanted such as "Walk"
   */
  clip(wanted) {
    const { animations } = this.#avatar;
    const isWanted = (/** @type {string | undefined} */ word) => word?.toLowerCase() === wanted.toLowerCase();
    const byName = animations.find(({ name }) => isWanted(name));
    return byName ?? animations.find(({ name }) => isWanted(this.#labels.clips.get(name)));
  }

  /**
   * Another's clip for this avatar's mixer. Limbs point as the owner's do, and travel goes by the length of the legs.
   * @param {AnimationClip} clip
   * @param {Performer} owner
   */
  borrow(clip, owner) {
    const theirs = owner.#stance();
    const ours = this.#stance();
    const facing = ours.facing.clone().multiply(theirs.facing.clone().invert());
    const source = owner.#rig.clone();
    const target = this.#rig.clone();
    const rows = this.#pairsWith(owner, facing).map((pair) => ({
      pair: pairInCopies(pair, source, target),
      rotations: /** @type {number[]} */ ([]),
      positions: /** @type {number[]} */ ([]),
    }));

    const boneTracks = clip.tracks.filter((track) => !track.name.includes(".morphTargetInfluences"));
    const mixer = new AnimationMixer(source);
    const action = mixer.clipAction(new AnimationClip("", clip.duration, boneTracks)).play();
    const times = boneTracks[0]?.times ?? new Float32Array(1);
    for (const time of times) {
      action.time = time;
      mixer.update(0);
      for (const { pair, rotations, positions } of rows) {
        copyRotation(pair, facing);
        rotations.push(...pair.to.quaternion.toArray());
        const position = goalOf(pair, facing, theirs, ours);
        if (!position) continue;
        pair.to.position.copy(parentOf(pair.to).worldToLocal(position));
        positions.push(...pair.to.position.toArray());
      }
    }

    const tracks = [];
    for (const { pair, rotations, positions } of rows) {
      const { name } = pair.to;
      tracks.push(new QuaternionKeyframeTrack(`${name}.quaternion`, times.slice(), rotations));
      if (positions.length) tracks.push(new VectorKeyframeTrack(`${name}.position`, times.slice(), positions));
    }
    return new AnimationClip(clip.name, clip.duration, tracks);
  }

  /** In the world, at rest. @param {string} role */
  #positionOf(role) {
    return worldPosition(/** @type {Object3D} */ (this.#bones.get(role)));
  }

  /** @returns {Stance} */
  #stance() {
    const lacking = NEEDED_ROLES.find((role) => !this.#bones.has(role));
    if (lacking) {
      const { name } = this.#avatar.userData;
      throw new AvaportError(`"${name}" has no bone for ${lacking}; give a humanoid, with its sidecar.`);
    }
    const left = this.#positionOf("leftUpperLeg")
      .add(this.#positionOf("leftUpperArm"))
      .sub(this.#positionOf("rightUpperLeg"))
      .sub(this.#positionOf("rightUpperArm"))
      .setY(0)
      .normalize();
    const front = left.clone().cross(UP);
    const facing = new Quaternion().setFromRotationMatrix(new Matrix4().makeBasis(left, UP, front));

    const hips = this.#positionOf("hips");
    const ankle = this.#positionOf("leftFoot");
    const estimatedHeight = HIP_HEIGHT_PER_LEG * (hips.y - ankle.y);
    // A capture's skeleton rests with its hips on the floor, and its clips lift them.
    const hipsAreNearZero = Math.abs(hips.y) < estimatedHeight / 2;
    const ankleIsNearZero = Math.abs(ankle.y) < estimatedHeight / 3;
    const floorLevel = hipsAreNearZero || ankleIsNearZero ? 0 : hips.y - estimatedHeight;
    const measuredHeight = hips.y - floorLevel;
    const height = measuredHeight > estimatedHeight / 2 ? measuredHeight : estimatedHeight;
    return { facing, floor: hips.clone().setY(floorLevel), height };
  }

  /**
   * Our bones that the owner has too, in the order in which they are posed.
   * @param {Performer} owner
   * @param {Quaternion} facing from the owner's front to ours
   */
  #pairsWith(owner, facing) {
    /** @type {Pair[]} */
    const pairs = [];
    for (const [role, to] of this.#bones) {
      const from = owner.#bones.get(role);
      if (!from) continue;
      const theirRest = facing.clone().multiply(worldRotation(from));
      const alignment = this.#alignment(role, owner, facing);
      const offset = theirRest.invert().multiply(alignment).multiply(worldRotation(to));
      pairs.push({ role, from, to, offset, carrier: this.#carrierOf(role, to) });
    }
    return pairs.sort((a, b) => posingRank(a.role) - posingRank(b.role));
  }

  /**
   * The rotation that points our limb as the owner's points at rest. Hands and fingers go with their forearm.
   * @param {string} role
   * @param {Performer} owner
   * @param {Quaternion} facing
   */
  #alignment(role, owner, facing) {
    const limb = HAND_ROLES.test(role) ? role.replace(/[A-Z].*/, "LowerArm") : role;
    const aim = AIMS.get(limb);
    if (!aim || !this.#bones.has(aim) || !owner.#bones.has(aim)) return new Quaternion();
    const ours = this.#positionOf(aim).sub(this.#positionOf(limb)).normalize();
    const theirs = owner.#positionOf(aim).sub(owner.#positionOf(limb)).normalize();
    return new Quaternion().setFromUnitVectors(ours, theirs.applyQuaternion(facing));
  }

  /**
   * Rigs that were made for IK hang their feet from the root, so those must be carried along with the shin.
   * @param {string} role
   * @param {Object3D} bone
   */
  #carrierOf(role, bone) {
    if (!role.endsWith("Foot")) return undefined;
    const shin = this.#bones.get(role.replace("Foot", "LowerLeg"));
    if (!shin || shin.getObjectById(bone.id)) return undefined;
    return { bone: shin, place: shin.worldToLocal(worldPosition(bone)) };
  }
}

/** A foot comes after the shin that may carry it, and toes after their foot. @param {string} role */
function posingRank(role) {
  if (role.endsWith("Toes")) return 2;
  if (role.endsWith("Foot")) return 1;
  return 0;
}

/** @param {Object3D} bone */
function parentOf(bone) {
  return /** @type {Object3D} */ (bone.parent);
}

/**
 * The same pair in copies of the two rigs, which may be posed.
 * @param {Pair} pair
 * @param {Object3D} source the owner's
 * @param {Object3D} target ours
 * @returns {Pair}
 */
function pairInCopies({ role, from, to, offset, carrier }, source, target) {
  /** @param {Object3D} rig @param {Object3D} bone */
  const copyIn = (rig, bone) => /** @type {Object3D} */ (rig.getObjectByName(bone.name));
  return {
    role,
    from: copyIn(source, from),
    to: copyIn(target, to),
    offset,
    carrier: carrier && { bone: copyIn(target, carrier.bone), place: carrier.place },
  };
}

/** @param {Pair} pair @param {Quaternion} facing */
function copyRotation({ from, to, offset }, facing) {
  const toParent = worldRotation(parentOf(to)).invert();
  to.quaternion.copy(toParent.multiply(facing).multiply(worldRotation(from)).multiply(offset));
}

/**
 * Where in the world our bone must go; nothing for one that stays where its parent has it.
 * @param {Pair} pair
 * @param {Quaternion} facing
 * @param {Stance} theirs
 * @param {Stance} ours
 */
function goalOf({ role, from, carrier }, facing, theirs, ours) {
  if (role === "hips") {
    const scale = ours.height / theirs.height;
    const travel = worldPosition(from).sub(theirs.floor).multiplyScalar(scale);
    return travel.applyQuaternion(facing).add(ours.floor);
  }
  return carrier?.bone.localToWorld(carrier.place.clone());
}
