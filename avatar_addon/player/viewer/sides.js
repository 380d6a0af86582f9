// Which bones are an avatar's left and right: by their roles, their names, or the skeleton's shape.

import { bonesOf, headOf } from "./parts.js";

/** @import { Object3D } from "three" */
/**
 * @typedef {object} Sides
 * @property {Object3D[][]} pairs Each a left bone and its right twin. They are near the trunk, where limbs do not cross
 * @property {Object3D[]} ankles Where given, the feet may show that left and right are the other way round
 */
/** @typedef {ReturnType<typeof branchFrom>} Branch */

/** Each finds a name's side in its first group: LeftArm, Arm.L, lShldr, 左腕. */
const SIDE_MARKS = [/(left|right)/di, /(?:^|[^a-z])([lr])(?![a-z])/di, /^([lrLR])[A-Z][a-z]/d, /([左右])/d];
/** The share of their length by which two legs may differ. */
const UNLIKE_LEGS = 0.1;
/** A bone that drops less than this share of the leg's height is part of the foot. */
const FOOT_SHARE = 0.2;
/** Hip joints count as one point where a leg is more than this many times as long as their gap. */
const LEG_TO_NARROWEST_HIPS = 50;
const LEFT = 0;
const RIGHT = 1;

/**
 * @param {Object3D} root
 * @param {Record<string, string>} roles bone names by their VRM roles
 * @returns {Sides | undefined}
 */
export function sidesByRole(root, roles) {
  const byName = new Map(bonesOf(root).map((bone) => [bone.userData.name, bone]));
  const pairs = [];
  for (const limb of ["UpperLeg", "UpperArm"]) {
    const left = byName.get(roles[`left${limb}`]);
    const right = byName.get(roles[`right${limb}`]);
    if (left && right) pairs.push([left, right]);
  }
  return pairs.length ? { pairs, ankles: [] } : undefined;
}

/** @param {Object3D} root @returns {Sides | undefined} */
export function sidesByName(root) {
  /** @type {Map<string, Object3D[]>} */
  const twins = new Map();
  for (const bone of bonesOf(root)) {
    const split = splitName(bone.userData.name);
    if (!split) continue;
    const pair = twins.get(split.rest) ?? [];
    pair[split.side] ??= bone;
    twins.set(split.rest, pair);
  }
  const complete = [...twins.values()].filter(([left, right]) => left && right);
  const sided = new Set(/** @type {(Object3D | null | undefined)[]} */ (complete.flat()));
  // The first two bones of a limb are near the trunk. Beyond them, a bone's grandparent has a side too.
  const isFarOut = (/** @type {Object3D} */ bone) => sided.has(bone.parent?.parent);
  const pairs = complete.filter(([left]) => !isFarOut(left));
  const feet = complete.find(([left]) => /foot|ankle/i.test(left.name) && isFarOut(left));
  return pairs.length ? { pairs, ankles: feet ?? [] } : undefined;
}

/**
 * The legs are the two like branches that reach furthest down. Which is the left is for the feet to show.
 * @param {Object3D} root at rest
 * @returns {Sides | undefined}
 */
export function sidesByShape(root) {
  const forks = bonesOf(root).filter((bone) => bone.children.length > 1);
  const candidates = forks.flatMap((fork) => likeBranches(fork.children.map(branchFrom)));
  const [legs] = candidates.sort(([a], [b]) => legScore(b) - legScore(a));
  if (!legs) return undefined;
  const hips = legs.map((leg) => leg.bones[0]);
  const knees = legs.map((leg) => leg.bones[1]);
  // Knees swing past each other, so they serve only where both legs start at one point.
  const hipGap = headOf(hips[0]).distanceTo(headOf(hips[1]));
  const hipsAreApart = hipGap > legs[0].length / LEG_TO_NARROWEST_HIPS;
  return { pairs: [hipsAreApart ? hips : knees], ankles: legs.map(ankleOf) };
}

/** Its height less the level of its lowest point: a leg is tall, and reaches low. @param {Branch} branch */
function legScore({ top, bottom }) {
  return top - 2 * bottom;
}

/** The last joint that lies well below its parent. @param {Branch} leg */
function ankleOf({ bones, top, bottom }) {
  const drop = (/** @type {Object3D} */ bone) => headOf(bone.parent ?? bone).y - headOf(bone).y;
  const steepBones = bones.filter((bone) => drop(bone) > FOOT_SHARE * (top - bottom));
  return steepBones.at(-1) ?? bones[1];
}

/**
 * A name's side, and the rest, which twins share. Some rigs number every bone, so a last number is left out.
 * @param {string} name
 */
function splitName(name) {
  const match = SIDE_MARKS.map((mark) => mark.exec(name)).find(Boolean);
  if (!match?.indices) return undefined;
  const [start, end] = match.indices[1];
  const side = /[lL左]/.test(name[start]) ? LEFT : RIGHT;
  const unmarked = name.slice(0, start) + name.slice(end);
  return { side, rest: unmarked.replace(/_\d+$/, "") };
}

/**
 * A bone and its descendants, with their summed length, and the heights of the first and of the lowest.
 * @param {Object3D} first
 */
function branchFrom(first) {
  const bones = bonesOf(first);
  const heights = bones.map((bone) => headOf(bone).y);
  const length = bones.slice(1).reduce((sum, bone) => sum + bone.position.length(), 0);
  return { bones, length, top: heights[0], bottom: Math.min(...heights) };
}

/** Each branch that has a like one after it, with that twin. @param {Branch[]} branches */
function likeBranches(branches) {
  return branches.flatMap((branch, index) => {
    const twin = branches.slice(index + 1).find((other) => areAlike(branch, other));
    return twin ? [[branch, twin]] : [];
  });
}

/** @param {Branch} branch @param {Branch} other */
function areAlike(branch, other) {
  const lengthGap = Math.abs(other.length - branch.length);
  const bottomGap = Math.abs(other.bottom - branch.bottom);
  return other.bones.length === branch.bones.length && Math.max(lengthGap, bottomGap) < UNLIKE_LEGS * other.length;
}
