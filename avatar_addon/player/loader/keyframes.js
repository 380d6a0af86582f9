// Turns bones and clips into what three.js animates: each bone's place in its parent. This runs in the worker.

import { IDENTITY, inverse, multiply, multiplyAll } from "../decoder/rotations.js";

/** @import { Clip } from "../decoder/streams/clips.js" */
/** @import { Bone } from "../decoder/streams/skeleton.js" */
/** @typedef {ReturnType<typeof localBones>[number]} LocalBone */
/** @typedef {ReturnType<typeof keyframes>} Keyframes */

const NO_PARENT = { head: [0, 0, 0], rotation: IDENTITY };

/** @param {number[]} rotation @param {number[]} vector */
function rotate(rotation, [x, y, z]) {
  return multiply(multiply(rotation, [x, y, z, 0]), inverse(rotation)).slice(0, 3);
}

/** Each bone at rest, in its parent's space. @param {Bone[]} bones */
export function localBones(bones) {
  return bones.map(({ name, parent, head, rotation, length }) => {
    const above = bones[parent] ?? NO_PARENT;
    const toParent = inverse(above.rotation);
    const offset = head.map((part, axis) => part - above.head[axis]);
    return { name, parent, length, position: rotate(toParent, offset), quaternion: multiply(toParent, rotation) };
  });
}

/** With `times` in seconds from its start. @param {Clip} clip @param {LocalBone[]} bones @param {number} fps */
export function keyframes({ name, frames, tracks, shapes }, bones, fps) {
  return {
    name,
    times: Float32Array.from(frames, (frame) => (frame - frames[0]) / fps),
    shapes: shapes.map((track) => ({ ...track, values: new Float32Array(track.values) })),
    tracks: tracks.map((track) => ({ ...track, values: valuesInParent(track, bones[track.bone]) })),
  };
}

/**
 * A track, which is from the bone's rest and in its own axes, as (frames, 3 or 4) in its parent's space.
 * @param {Clip["tracks"][number]} track
 * @param {LocalBone} rest
 */
function valuesInParent({ part, values }, { position, quaternion }) {
  const local = new Float32Array(values);
  if (part === "rotation") {
    multiplyAll(local, quaternion);
  } else if (part === "translation") {
    for (let at = 0; at < values.length; at += 3) {
      const offset = rotate(quaternion, [values[at], values[at + 1], values[at + 2]]);
      for (let axis = 0; axis < 3; axis++) local[at + axis] = offset[axis] + position[axis];
    }
  }
  return local;
}
