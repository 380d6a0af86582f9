// Find a clip by its MPEG-V label, and play one humanoid's clips on another.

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

const SIDES = ["left", "right"];
const LIMBS = [
  ["UpperArm", "LowerArm", "Hand"],
  ["UpperLeg", "LowerLeg", "Foot"],
];
/** For each role of a limb, the one that it points at. */
const AIMS = new Map(
  SIDES.flatMap((side) =>
    LIMBS.flatMap(([a, b, c]) => [
      [side + a, side + b],
      [side + b, side + c],
    ]),
  ),
);
const NEEDED = ["hips", ...AIMS.keys(), ...SIDES.map((side) => `${side}Foot`)];
const UP = new Vector3(0, 1, 0);

const placeOf = (/** @type {Object3D} */ bone) => bone.getWorldPosition(new Vector3());
const turnOf = (/** @type {Object3D} */ bone) => bone.getWorldQuaternion(new Quaternion());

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
    const rests = new Map([...avatar.associations.bones].map(([bone, rest]) => [bone.name, rest]));
    this.#rig = ([...avatar.associations.bones.keys()][0]?.parent ?? avatar.scene).clone(rests.size > 0);
    const roles = Object.entries({ ...avatar.userData.roles, ...this.#labels.roles });
    this.#rig.traverse((bone) => {
      const rest = rests.get(bone.name);
      if (!rest) return;
      bone.position.fromArray(rest.position);
      bone.quaternion.fromArray(rest.quaternion);
      bone.scale.setScalar(1);
      for (const [role, name] of roles) if (name === rest.name) this.#bones.set(role, bone);
    });
  }

  /**
   * The first with this name, or else with this label, in any case.
   * @param {string} wanted such as "Walk"
   */
  clip(wanted) {
    const { animations } = this.#avatar;
    const is = (/** @type {string | undefined} */ word) => word?.toLowerCase() === wanted.toLowerCase();
    return animations.find(({ name }) => is(name)) ?? animations.find(({ name }) => is(this.#labels.clips.get(name)));
  }

  /**
   * Another's clip for this avatar's mixer. Limbs point as the owner's do, and travel goes by the length of the legs.
   * @param {AnimationClip} clip
   * @param {Performer} owner
   */
  borrow(clip, owner) {
    const [theirs, ours] = [owner.#stance(), this.#stance()];
    const facing = ours.facing.clone().multiply(theirs.facing.clone().invert());
    const pairs = this.#pairsWith(owner, facing);
    const [source, target] = [owner.#rig.clone(), this.#rig.clone()];
    const inCopy = (/** @type {Object3D} */ copy, /** @type {Object3D} */ bone) =>
      /** @type {Object3D} */ (copy.getObjectByName(bone.name));
    const rows = pairs.map((pair) => ({
      ...pair,
      from: inCopy(source, pair.from),
      to: inCopy(target, pair.to),
      turns: /** @type {number[]} */ ([]),
      places: /** @type {number[]} */ ([]),
    }));
    const tracks = clip.tracks.filter((track) => !track.name.includes(".morphTargetInfluences"));
    const mixer = new AnimationMixer(source);
    const action = mixer.clipAction(new AnimationClip("", clip.duration, tracks)).play();
    const times = tracks[0]?.times ?? new Float32Array(1);
    for (const time of times) {
      action.time = time;
      mixer.update(0);
      for (const { role, from, to, offset, carrier, turns, places } of rows) {
        const parent = /** @type {Object3D} */ (to.parent);
        to.quaternion
          .copy(turnOf(parent).invert().multiply(facing).multiply(turnOf(from)).multiply(offset))
          .toArray(turns, turns.length);
        if (role === "hips") {
          const travel = placeOf(from)
            .sub(theirs.floor)
            .multiplyScalar(ours.height / theirs.height);
          to.position.copy(parent.worldToLocal(travel.applyQuaternion(facing).add(ours.floor)));
        } else if (carrier) {
          to.position.copy(parent.worldToLocal(inCopy(target, carrier.bone).localToWorld(carrier.place.clone())));
        } else continue;
        to.position.toArray(places, places.length);
      }
    }
    return new AnimationClip(
      clip.name,
      clip.duration,
      rows.flatMap(({ to, turns, places }) => [
        new QuaternionKeyframeTrack(`${to.name}.quaternion`, times.slice(), turns),
        ...(places.length ? [new VectorKeyframeTrack(`${to.name}.position`, times.slice(), places)] : []),
      ]),
    );
  }

  /** @param {string} role */
  #at(role) {
    return placeOf(/** @type {Object3D} */ (this.#bones.get(role)));
  }

  /** At rest: which way it faces, the point of the floor under its hips, and their height above that. */
  #stance() {
    const lacking = NEEDED.filter((role) => !this.#bones.has(role));
    if (lacking.length) {
      throw new AvaportError(
        `"${this.#avatar.userData.name}" has no bone for ${lacking[0]}; give a humanoid, with its sidecar.`,
      );
    }
    const left = this.#at("leftUpperLeg")
      .add(this.#at("leftUpperArm"))
      .sub(this.#at("rightUpperLeg"))
      .sub(this.#at("rightUpperArm"))
      .setY(0)
      .normalize();
    const facing = new Quaternion().setFromRotationMatrix(new Matrix4().makeBasis(left, UP, left.clone().cross(UP)));
    const [hips, ankle] = [this.#at("hips"), this.#at("leftFoot")];
    const height = 1.08 * (hips.y - ankle.y);
    // A capture's skeleton rests with its hips on the floor, and its clips lift them.
    const floor = hips
      .clone()
      .setY(Math.abs(hips.y) < height / 2 || Math.abs(ankle.y) < height / 3 ? 0 : hips.y - height);
    return { facing, floor, height: hips.y - floor.y > height / 2 ? hips.y - floor.y : height };
  }

  /**
   * Our bones that the owner has too, carriers first, each with the turn that leads from the owner's bone to it.
   * @param {Performer} owner
   * @param {Quaternion} facing
   */
  #pairsWith(owner, facing) {
    const aligned = (/** @type {string} */ role) => {
      const part = /Hand$|Thumb|Index|Middle|Ring|Little/.test(role) ? role.replace(/[A-Z].*/, "LowerArm") : role;
      const aim = AIMS.get(part);
      if (!aim || !this.#bones.has(aim) || !owner.#bones.has(aim)) return new Quaternion();
      const [ours, theirs] = [this, owner].map((each) => each.#at(aim).sub(each.#at(part)).normalize());
      return new Quaternion().setFromUnitVectors(ours, theirs.applyQuaternion(facing));
    };
    const pairs = [...this.#bones].flatMap(([role, to]) => {
      const from = owner.#bones.get(role);
      if (!from) return [];
      const offset = facing.clone().multiply(turnOf(from)).invert().multiply(aligned(role)).multiply(turnOf(to));
      // Rigs that were made for IK hang their feet from the root.
      const bone = role.endsWith("Foot") ? this.#bones.get(role.replace("Foot", "LowerLeg")) : undefined;
      const carrier = bone && !bone.getObjectById(to.id) ? { bone, place: bone.worldToLocal(placeOf(to)) } : undefined;
      return [{ role, from, to, offset, carrier }];
    });
    const lateness = (/** @type {string} */ role) => +role.endsWith("Foot") + 2 * +role.endsWith("Toes");
    return pairs.sort((a, b) => lateness(a.role) - lateness(b.role));
  }
}
