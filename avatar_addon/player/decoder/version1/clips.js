// Clips, put together from the runs of frames in their samples.

import { ROTATION, SCALE, SHAPE, TRANSLATION, readConfiguration } from "./configuration.js";
import { readStream } from "./entropy.js";
import { demand } from "../errors.js";
import { aimY, inverse, multiply, turn } from "../rotations.js";
import { Sample } from "./sample.js";

/** @import { Group, Listing } from "./configuration.js" */
/** @import { SceneGraph } from "./sceneGraph.js" */
/**
 * @typedef {object} Clip
 * @property {string} name
 * @property {Float64Array} frames Ascending, at the avatar's `fps`
 * @property {{bone: number, part: string, stepped: boolean, values: Float64Array}[]} tracks Each bone's "translation",
 *   "rotation" (x, y, z, w) or "scale" from rest, in its own axes, frame by frame. What has no track is at rest
 * @property {{mesh: number, key: number, stepped: boolean, values: Float64Array}[]} shapes
 */
/** @typedef {(Float64Array[] | undefined)[]} Run */

const PARTS = ["translation", "rotation", "scale"];
const ONE = 2 ** 24;

/**
 * Yields each clip as soon as its last sample is there.
 * @param {SceneGraph} graph
 * @param {Uint8Array} configuration
 * @param {number} count of samples
 * @param {(sample: number) => Promise<Uint8Array>} bytesOf
 * @returns {AsyncGenerator<Clip>}
 */
export async function* readClips({ rig, meshes }, configuration, count, bytesOf) {
  const { shapes, listings, groups } = readStream(configuration, (coder) =>
    readConfiguration(coder, rig.bones, meshes),
  );
  /** The lengths of the runs in each sample. @type {number[][]} */
  const samples = [];
  for (const { length, opens } of listings.flatMap((listing) => listing.runs)) {
    if (opens) samples.push([]);
    samples[samples.length - 1].push(length);
  }
  demand(samples.length === count, "its clips are miscounted");
  /** @type {Run[]} */
  let waiting = [];
  let next = 0;
  for (const listing of listings) {
    while (waiting.length < listing.runs.length) {
      const runs = readStream(await bytesOf(next), (coder) => {
        const sample = new Sample(coder, groups);
        return samples[next++].map((length) => sample.readRun(length));
      });
      waiting = waiting.concat(runs);
    }
    const runs = waiting.splice(0, listing.runs.length);
    /** @type {Clip} */
    const clip = { name: listing.name, frames: listing.frames, tracks: [], shapes: [] };
    groups.forEach((group, index) => {
      const { part, owner } = group;
      if (part === SHAPE ? !listing.held[owner] : !runs.some((run) => run[index])) return;
      const values = realValues(group, joined(listing, runs, group, index), rig.step);
      if (part === SHAPE) {
        clip.shapes.push({ ...shapes[owner], stepped: !!listing.stepped[3 * rig.bones + owner], values });
      } else clip.tracks.push({ bone: owner, part: PARTS[part], stepped: !!listing.stepped[3 * owner + part], values });
    });
    yield clip;
  }
}

/**
 * The integers of each channel of a group, over a whole clip.
 * @param {Listing} listing
 * @param {Run[]} runs
 * @param {Group} group
 * @param {number} index
 */
function joined(listing, runs, group, index) {
  return group.channels.map((_, channel) => {
    const values = new Float64Array(listing.frames.length);
    for (let run = 0, start = 0; run < runs.length; start += listing.runs[run++].length) {
      values.set(runs[run][index]?.[channel] ?? [], start);
    }
    if (listing.loops) values[values.length - 1] = values[0];
    return values;
  });
}

/** @param {Group} group @param {Float64Array[]} channels @param {number} step of the rig */
function realValues({ part, axis }, channels, step) {
  const frames = channels[0].length;
  const width = part === ROTATION ? 4 : channels.length;
  const values = new Float64Array(width * frames);
  const aim = aimY(axis);
  const back = inverse(aim);
  const unit = part === TRANSLATION ? step / 256 : 1 / ONE;
  const rest = part === SCALE ? 1 : 0;
  for (let frame = 0; frame < frames; frame++) {
    if (part === ROTATION) {
      const swing = turn(channels[0][frame] * unit, 0, channels[2][frame] * unit);
      const twist = turn(0, channels[1][frame] * unit, 0);
      values.set(multiply(multiply(aim, multiply(swing, twist)), back), 4 * frame);
    } else {
      for (let i = 0; i < width; i++) values[width * frame + i] = rest + unit * channels[i][frame];
    }
  }
  return values;
}
