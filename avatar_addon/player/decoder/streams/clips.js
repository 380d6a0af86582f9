// Clips, put together from the runs of frames in their samples.

import { demand } from "../errors.js";
import { aimY, inverse, multiplyAll } from "../rotations.js";
import { namesIn } from "../text.js";

/** @import { Answer, Kernel } from "../kernel.js" */
/** @import { SceneGraph } from "../version1/sceneGraph.js" */
/**
 * @typedef {object} Clip
 * @property {string} name
 * @property {Float64Array} frames Ascending, at the avatar's `fps`
 * @property {{bone: number, part: string, stepped: boolean, values: Float64Array}[]} tracks Each bone's "translation",
 *   "rotation" (x, y, z, w) or "scale" from rest, in its own axes, frame by frame. What has no track is at rest
 * @property {{mesh: number, key: number, stepped: boolean, values: Float64Array}[]} shapes
 */
/** @typedef {{length: number, modes: Int32Array, values: Float64Array, start: number, frames: number}} Run */

const PARTS = ["translation", "rotation", "scale"];
const [TRANSLATION, ROTATION, SCALE, SHAPE] = [0, 1, 2, 3];
const [ONE, TICKS] = [2 ** 24, 48000];

/**
 * Yields each clip as soon as its last sample is there.
 * @param {Kernel} kernel
 * @param {Pick<SceneGraph, "rig" | "meshes">} graph
 * @param {Uint8Array} configuration
 * @param {number} count of samples
 * @param {(sample: number) => Promise<Uint8Array>} bytesOf
 * @returns {AsyncGenerator<Clip>}
 */
export async function* readClips(kernel, { rig, meshes }, configuration, count, bytesOf) {
  const keys = meshes.flatMap(({ shapeKeys }, mesh) => shapeKeys.map((_, key) => ({ mesh, key })));
  const table = kernel.decode("configuration", configuration, { bones: rig.bones, keys: keys.length });
  const shapes = keys.filter((_, key) => table.moved_keys[key]);
  const listings = listingsIn(table, rig.bones, shapes.length);
  const samples = runsOf(kernel, table, count, bytesOf);
  for (const { name, frames, runCount, holders, stepped } of listings) {
    /** @type {Run[]} */
    const runs = [];
    while (runs.length < runCount) runs.push(/** @type {Run} */ ((await samples.next()).value));
    /** @type {Clip} */
    const clip = { name, frames, tracks: [], shapes: [] };
    for (let group = 0, channel = 0; group < table.parts.length; channel += table.parts[group++] === SHAPE ? 1 : 3) {
      const [part, owner] = [table.parts[group], table.owners[group]];
      if (part === SHAPE ? !holders[owner] : !runs.some((run) => run.modes[group])) continue;
      const values = valuesOf(runs, channel, part, frames.length, part === TRANSLATION ? rig.step / 256 : 1 / ONE);
      if (part === ROTATION) toRotations(values, [...table.axes.subarray(3 * group, 3 * group + 3)]);
      if (part === SHAPE) clip.shapes.push({ ...shapes[owner], stepped: !!stepped[3 * rig.bones + owner], values });
      else clip.tracks.push({ bone: owner, part: PARTS[part], stepped: !!stepped[3 * owner + part], values });
    }
    yield clip;
  }
}

/** @param {Answer} table @param {number} bones @param {number} shapes */
function listingsIn(table, bones, shapes) {
  const [names, tracks] = [namesIn(table.names), 3 * bones + shapes];
  let [name, frame] = [0, 0];
  const listings = [...table.frame_counts].map((size, clip) => {
    const listing = {
      name: names[name],
      frames: table.ticks.slice(frame, (frame += size)).map((/** @type {number} */ tick) => tick / TICKS),
      runCount: table.run_counts[clip],
      holders: table.holders.subarray(clip * shapes),
      stepped: table.stepped.subarray(clip * tracks),
    };
    name += 1 + table.action_counts[clip]; // face actions matter only to Blender
    return listing;
  });
  demand(new Set(listings.map((listing) => listing.name)).size === listings.length, "two clips have one name");
  return listings;
}

/**
 * @param {Kernel} kernel
 * @param {Answer} table
 * @param {number} count
 * @param {(sample: number) => Promise<Uint8Array>} bytesOf
 * @returns {AsyncGenerator<Run>}
 */
async function* runsOf(kernel, { runs, opens, parts }, count, bytesOf) {
  /** @type {number[][]} */
  const samples = [];
  for (let run = 0; run < runs.length; run++) {
    if (opens[run]) samples.push([]);
    samples[samples.length - 1].push(runs[run]);
  }
  demand(samples.length === count, "the clips' samples are miscounted");
  for (const [sample, lengths] of samples.entries()) {
    const frames = lengths.reduce((sum, length) => sum + length);
    const { modes, values } = kernel.decode("sample", await bytesOf(sample), { lengths, frames });
    for (let run = 0, start = 0; run < lengths.length; start += lengths[run++]) {
      yield { length: lengths[run], modes: modes.subarray(run * parts.length), values, start, frames };
    }
  }
}

/**
 * Of a group's channels, frame by frame. A rotation has room for a fourth.
 * @param {Run[]} runs
 * @param {number} channel its first
 * @param {number} part
 * @param {number} count of frames; a loop's last is not stored
 * @param {number} unit
 */
function valuesOf(runs, channel, part, count, unit) {
  const width = part === ROTATION ? 4 : part === SHAPE ? 1 : 3;
  const [result, rest] = [new Float64Array(width * count), +(part === SCALE)];
  let first = 0;
  for (const { length, values, start, frames } of runs) {
    for (let axis = 0; axis < Math.min(width, 3); axis++) {
      const from = (channel + axis) * frames + start;
      for (let frame = 0; frame < length; frame++) {
        result[width * (first + frame) + axis] = rest + unit * values[from + frame];
      }
    }
    first += length;
  }
  return result.copyWithin(width * first, 0, width);
}

/**
 * From a swing about X and Z after a twist about Y, in the frame whose Y is the axis.
 * @param {Float64Array} values
 * @param {number[]} axis
 */
function toRotations(values, axis) {
  for (let at = 0; at < values.length; at += 4) {
    const x = values[at] / 2;
    const z = values[at + 2] / 2;
    const swing = Math.sqrt(x * x + z * z);
    const cos = Math.cos(values[at + 1] / 2);
    const sin = Math.sin(values[at + 1] / 2);
    const w = Math.cos(swing);
    const share = swing ? Math.sin(swing) / swing : 1;
    values[at] = share * (x * cos - z * sin);
    values[at + 1] = w * sin;
    values[at + 2] = share * (z * cos + x * sin);
    values[at + 3] = w * cos;
  }
  if (axis[0] || axis[2] || axis[1] < 0) multiplyAll(values, aimY(axis), inverse(aimY(axis)));
}
