// The skeleton stream: names, parents and heads, and then each bone's direction and roll.

import { demand } from "../errors.js";
import { aimY, multiply, turn } from "../rotations.js";
import { namesIn } from "../text.js";

/** @import { Answer, Kernel } from "../kernel.js" */
/**
 * @typedef {object} Bone At rest, in the rig's space before its `stretch`. It runs along its Y axis.
 * @property {string} name
 * @property {number} parent An earlier bone, or -1
 * @property {number[]} head In metres
 * @property {number[]} rotation A quaternion, as x, y, z, w
 * @property {number} length
 */

/** A length is stored as its logarithm, with this many steps from a length to its double. */
const LENGTH_STEPS_PER_DOUBLING = 512;
const ROLL_STEPS_PER_TURN = 16384;

/**
 * @param {Kernel} kernel
 * @param {Uint8Array} stream
 * @param {number} count of bones
 * @param {number} step of the heads' grid, in metres
 * @returns {Bone[]}
 */
export function readSkeleton(kernel, stream, count, step) {
  const skeleton = kernel.decode("skeleton", stream, { bones: count });
  const names = namesIn(skeleton.names);
  demand(new Set(names).size === count, "two bones have one name");
  return names.map((name, bone) => {
    const head = vectorAt(skeleton.heads, bone).map((part) => part * step);
    const toTail = headToTail(skeleton, bone);
    const length = step * Math.hypot(...toTail);
    demand(length > 0, "a bone has no direction");
    const roll = (2 * Math.PI * skeleton.rolls[bone]) / ROLL_STEPS_PER_TURN;
    const rotation = multiply(aimY(toTail), turn(0, roll, 0));
    return { name, parent: skeleton.parents[bone], head, rotation, length };
  });
}

/**
 * In steps of the grid. A bone either ends at a child's head, or has an axis and a length of its own.
 * @param {Answer} skeleton
 * @param {number} bone
 */
function headToTail({ heads, aims, axes, sizes }, bone) {
  const child = aims[bone];
  if (child >= 0) {
    const head = vectorAt(heads, bone);
    return vectorAt(heads, child).map((part, axis) => part - head[axis]);
  }
  const direction = vectorAt(axes, bone);
  const length = 2 ** (sizes[bone] / LENGTH_STEPS_PER_DOUBLING);
  const scale = length / Math.hypot(...direction);
  return direction.map((part) => part * scale);
}

/** @param {Float64Array} vectors (bones, 3) @param {number} bone */
function vectorAt(vectors, bone) {
  return [...vectors.subarray(3 * bone, 3 * bone + 3)];
}
