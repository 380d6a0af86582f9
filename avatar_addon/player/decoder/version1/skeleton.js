// The skeleton stream: names, parents and heads, and then each bone's direction and roll.

import { Flags, series, signedSeries } from "./entropy.js";
import { demand } from "../errors.js";
import { names } from "./names.js";
import { aimY, multiply, turn } from "../rotations.js";

/** @import { RangeDecoder } from "./entropy.js" */
/**
 * @typedef {object} Bone At rest, in the rig's space before its `stretch`. It runs along its Y axis.
 * @property {string} name
 * @property {number} parent An earlier bone, or -1
 * @property {number[]} head In metres
 * @property {number[]} rotation A quaternion, as x, y, z, w
 * @property {number} length
 */

/** @param {RangeDecoder} coder @param {number} typical */
const plainAndMirrored = (coder, typical) => [signedSeries(coder, typical), signedSeries(coder, 16)];

/** @param {() => number} read @param {number[]} [twin] the vector of the bone on the other side */
const readVector = (read, [x, y, z] = [0, 0, 0]) => [read() - x, read() + y, read() + z];

/** @param {RangeDecoder} coder @param {number} count @param {number} step @returns {Bone[]} */
export function readSkeleton(coder, count, step) {
  const flags = new Flags(coder);
  const joints = readJoints(coder, flags, count);
  const [axes, sizes, rolls] = [4096, 256, 2048].map((typical) => plainAndMirrored(coder, typical));
  /** @type {{axis?: number[], size: number, roll: number}[]} */
  const shapes = [];
  let size = 0;
  return joints.map(({ name, parent, twin, head, children }) => {
    const other = twin < 0 ? undefined : shapes[twin];
    let axis;
    let tail;
    if (children.length && flags.read(2 + +(children.length > 1))) {
      tail = joints[children[coder.below(children.length)]].head.map((part, i) => part - head[i]);
    } else {
      const mirrored = +!!other?.axis;
      axis = readVector(axes[mirrored], other?.axis);
      size = (other?.axis ? other.size : size) + sizes[mirrored]();
      demand(size >= 0 && size < 20480, "a bone is impossible");
      const scale = 2 ** (size / 512) / Math.hypot(...axis);
      tail = axis.map((part) => part * scale);
    }
    const length = step * Math.hypot(...tail);
    const roll = rolls[+!!other]() - (other?.roll ?? 0);
    demand(length > 0, "a bone has no length");
    shapes.push({ axis, size, roll });
    const rotation = multiply(aimY(tail), turn(0, (2 * Math.PI * roll) / 16384, 0));
    return { name, parent, head: head.map((part) => part * step), rotation, length };
  });
}

/** @param {RangeDecoder} coder @param {Flags} flags @param {number} count */
function readJoints(coder, flags, count) {
  const readName = names(coder);
  const climbs = series(coder);
  const jumps = signedSeries(coder, 4);
  const offsets = plainAndMirrored(coder, 2048);
  /** @type {{name: string, parent: number, twin: number, offset: number[], head: number[], children: number[]}[]} */
  const joints = [];
  for (let bone = 0, twin = -1, gap = 0; bone < count; bone++) {
    const name = readName();
    const parent = bone - 1 - climbs();
    demand(parent >= -1, "a bone's parent does not exist");
    if (flags.read(+(twin >= 0))) {
      gap += jumps();
      demand(gap > 0 && gap <= bone, "a bone's twin does not exist");
      twin = bone - gap;
    } else {
      twin = -1;
    }
    const offset = readVector(offsets[+(twin >= 0)], joints[twin]?.offset);
    const head = offset.map((part, axis) => part + (joints[parent]?.head[axis] ?? 0));
    demand(
      head.every((part) => Math.abs(part) < 2 ** 36),
      "a bone is impossible",
    );
    joints[parent]?.children.push(bone);
    joints.push({ name, parent, twin, offset, head, children: [] });
  }
  demand(new Set(joints.map((joint) => joint.name)).size === count, "two bones have one name");
  return joints;
}
