// Turns bones and clips into what three.js animates: each bone's place in its parent. This runs in the worker.

import { inverse, multiply, multiplyAll } from "../decoder/rotations.js";

/** @import { Clip } from "../decoder/streams/clips.js" */
/** @import { Bone } from "../decoder/streams/skeleton.js" */
/** @typedef {ReturnType<typeof localBones>[number]} LocalBone */
/** @typedef {ReturnType<typeof keyframes>} Keyframes */

/** @param {number[]} rotation @param {number[]} vector */
function rotate(rotation, [x, y, z]) {
  return multiply(multiply(rotation, [x, y, z, 0]), inverse(rotation)).slice(0, 3);
}

/** @param {Bone[]} bones */
export function localBones(bones) {
  return bones.map(({ name, parent, head, rotation, length }) => {
    const above = bones[parent] ?? { head: [0, 0, 0], rotation: [0, 0, 0, 1] };
    const back = inverse(above.rotation);
    const position = rotate(
      back,
      head.map((part, axis) => part - above.head[axis]),
    );
    return { name, parent, length, position, quaternion: multiply(back, rotation) };
  });
}

/** @param {Clip} clip @param {LocalBone[]} bones @param {number} fps */
export function keyframes({ name, frames, tracks, shapes }, bones, fps) {
  return {
    name,
    times: Float32Array.from(frames, (frame) => (frame - frames[0]) / fps),
    shapes: shapes.map((track) => ({ ...track, values: new Float32Array(track.values) })),
    tracks: tracks.map((track) => {
      const { position, quaternion } = bones[track.bone];
      const from = track.values;
      const values = new Float32Array(from);
      if (track.part === "rotation") multiplyAll(values, quaternion);
      for (let at = 0; track.part === "translation" && at < from.length; at += 3) {
        values.set(
          rotate(quaternion, [from[at], from[at + 1], from[at + 2]]).map((part, axis) => part + position[axis]),
          at,
        );
      }
      return { ...track, values };
    }),
  };
}
