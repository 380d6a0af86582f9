// Which bones are an avatar's left and right: by their roles, their names, or the skeleton's shape.

import { bonesOf, headOf } from "./parts.js";

/** @import { Object3D } from "three" */
/**
 * @typedef {object} Sides
 * @property {Object3D[][]} pairs Each a left bone and its right twin. They are near the trunk, where limbs do not cross
 * @property {Object3D[]} ankles Where given, the feet may show that left and right are the other way round
 */

/** Each finds a name's side in its first group: LeftArm, Arm.L, lShldr, 左腕. */
const SIDE_MARKS = [/(left|right)/di, /(?:^|[^a-z])([lr])(?![a-z])/di, /^([lrLR])[A-Z][a-z]/d, /([左右])/d];
/** The share of their length by which two legs may differ. */
const UNLIKE_LEGS = 0.1;
/** A bone that drops less than this share of the leg's height is part of the foot. */
const FOOT_SHARE = 0.2;

/**
 * @param {Object3D} root
 * @param {Record<string, string>} roles bone names by their VRM roles
 * @returns {Sides | undefined}
 */
export function sidesByRole(root, roles) {
  const byName = new Map(bonesOf(root).map((bone) => [bone.userData.name, bone]));
  const pairs = ["UpperLeg", "UpperArm"]
    .map((part) => ["left", "right"].flatMap((side) => byName.get(roles[side + part]) ?? []))
    .filter((pair) => pair.length === 2);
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
  const pairs = complete.filter(([left]) => !sided.has(left.parent?.parent));
  const feet = complete.find(([left]) => /foot|ankle/i.test(left.name) && sided.has(left.parent?.parent));
  return pairs.length ? { pairs, ankles: feet ?? [] } : undefined;
}

/**
 * The legs are the two like branches that reach furthest down. Which is the left is for the feet to show.
 * @param {Object3D} root at rest
 * @returns {Sides | undefined}
 */
export function sidesByShape(root) {
  const [legs] = bonesOf(root)
    .filter((bone) => bone.children.length > 1)
    .flatMap((fork) => likeBranches(fork.children.map(branchFrom)))
    .sort(([a], [b]) => b.top - 2 * b.bottom - (a.top - 2 * a.bottom));
  if (!legs) return undefined;
  const ankles = legs.map(({ bones, top, bottom }) => {
    const drop = (/** @type {Object3D} */ bone) => headOf(bone.parent ?? bone).y - headOf(bone).y;
    return bones.filter((bone) => drop(bone) > FOOT_SHARE * (top - bottom)).at(-1) ?? bones[1];
  });
  // Knees swing past each other, so they serve only where both legs start at one point.
  const [hips, knees] = [0, 1].map((joint) => legs.map((leg) => leg.bones[joint]));
  const apart = headOf(hips[0]).distanceTo(headOf(hips[1])) > legs[0].length / 50;
  return { pairs: [apart ? hips : knees], ankles };
}

/**
 * Side 0 is the left. Some rigs number every bone, so twins need not agree in a last number.
 * @param {string} name
 */
function splitName(name) {
  const span = SIDE_MARKS.map((mark) => mark.exec(name)).find(Boolean)?.indices?.[1];
  if (!span) return undefined;
  const rest = (name.slice(0, span[0]) + name.slice(span[1])).replace(/_\d+$/, "");
  return { side: /[lL左]/.test(name[span[0]]) ? 0 : 1, rest };
}

/** @param {Object3D} first */
function branchFrom(first) {
  const bones = bonesOf(first);
  const heights = bones.map((bone) => headOf(bone).y);
  const length = bones.slice(1).reduce((sum, bone) => sum + bone.position.length(), 0);
  return { bones, length, top: heights[0], bottom: Math.min(...heights) };
}

/** @param {ReturnType<typeof branchFrom>[]} branches */
function likeBranches(branches) {
  return branches.flatMap((branch, index) => {
    const twin = branches.slice(index + 1).find(({ bones, length, bottom }) => {
      const gap = Math.max(Math.abs(length - branch.length), Math.abs(bottom - branch.bottom));
      return bones.length === branch.bones.length && gap < UNLIKE_LEGS * length;
    });
    return twin ? [[branch, twin]] : [];
  });
}
