// The skeleton stream: names, parents and heads, and then each bone's direction and roll.

import { demand } from "../errors.js";
import { aimY, multiply, turn } from "../rotations.js";
import { namesIn } from "../text.js";

/** @import { Kernel } from "../kernel.js" */
/**
 * @typedef {object} Bone At rest, in the rig's space before its `stretch`. It runs along its Y axis.
 * @property {string} name
 * @property {number} parent An earlier bone, or -1
 * @property {number[]} head In metres
 * @property {number[]} rotation A quaternion, as x, y, z, w
 * @property {number} length
 */

/** @param {Kernel} kernel @param {Uint8Array} stream @param {number} count @param {number} step @returns {Bone[]} */
export function readSkeleton(kernel, stream, count, step) {
  const found = kernel.decode("skeleton", stream, { bones: count });
  const names = namesIn(found.names);
  demand(new Set(names).size === count, "two bones have one name");
  /** @param {Float64Array} vectors @param {number} bone */
  const of = (vectors, bone) => [...vectors.subarray(3 * bone, 3 * bone + 3)];
  return names.map((name, bone) => {
    const [head, axis, aim] = [of(found.heads, bone), of(found.axes, bone), found.aims[bone]];
    const scale = 2 ** (found.sizes[bone] / 512) / Math.hypot(...axis);
    const tail = aim < 0 ? axis.map((part) => part * scale) : of(found.heads, aim).map((part, i) => part - head[i]);
    const length = step * Math.hypot(...tail);
    demand(length > 0, "a bone has no direction");
    const rotation = multiply(aimY(tail), turn(0, (2 * Math.PI * found.rolls[bone]) / 16384, 0));
    return { name, parent: found.parents[bone], head: head.map((part) => part * step), rotation, length };
  });
}
