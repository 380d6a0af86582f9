// Clips, put together from the runs of frames in their samples. docs/format-clips.md specifies the streams.
//
// A channel is one number over time. A group is the three channels of a bone's translation, rotation or scale, or the
// one channel of a shape key. The configuration lists the groups and the clips; each clip is cut into runs of frames,
// and each sample holds one or more runs. The kernel gives a sample's channels as integers, which are scaled here.

import { sum } from "../arithmetic.js";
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
/**
 * @typedef {object} Group
 * @property {number} part An index into `PARTS`
 * @property {number} owner The bone, or for a shape the index among the animated keys
 * @property {number} firstChannel
 * @property {number} unit What the integer 1 stands for
 * @property {number[]} twistAxis Of a rotation, in the bone's axes
 */
/**
 * @typedef {object} Listing What the configuration says of a clip.
 * @property {string} name
 * @property {Float64Array} frames
 * @property {number} runCount
 * @property {Int32Array} holders For each animated key: 0 where the clip has no track for it
 * @property {Int32Array} stepped Three flags for each bone, and then one for each animated key
 */
/**
 * @typedef {object} Run
 * @property {number} length In frames
 * @property {Int32Array} modes For each group: 0 where it is at rest
 * @property {Float64Array} values (channels, sampleFrames) The integers of its whole sample
 * @property {number} start Its first frame in the sample
 * @property {number} sampleFrames
 */

/** In the format's order. `width` is the numbers per frame in a track, and `rest` the value that 0 stands for. */
const PARTS = [
  { name: "translation", channels: 3, width: 3, rest: 0 },
  { name: "rotation", channels: 3, width: 4, rest: 0 },
  { name: "scale", channels: 3, width: 3, rest: 1 },
  { name: "shape", channels: 1, width: 1, rest: 0 },
];
const TRANSLATION = 0;
const ROTATION = 1;
const SHAPE = 3;
const TRACKS_PER_BONE = 3;

/** The integer that stands for 1 in a scale, a shape key, or radians. */
const ONE = 2 ** 24;
/** Translations are this much finer than the grid of the bones' heads. */
const TRANSLATION_SUBSTEPS = 256;
const TICKS_PER_FRAME = 48000;

/**
 * Yields each clip as soon as its last sample is there.
 * @param {Kernel} kernel
 * @param {Pick<SceneGraph, "rig" | "meshes">} graph
 * @param {Uint8Array} configuration
 * @param {number} sampleCount
 * @param {(sample: number) => Promise<Uint8Array>} bytesOf
 * @returns {AsyncGenerator<Clip>}
 */
export async function* readClips(kernel, { rig, meshes }, configuration, sampleCount, bytesOf) {
  const keys = meshes.flatMap(({ shapeKeys }, mesh) => shapeKeys.map((_, key) => ({ mesh, key })));
  const table = kernel.decode("configuration", configuration, { bones: rig.bones, keys: keys.length });
  const animatedKeys = keys.filter((_, key) => table.moved_keys[key]);
  const groups = groupsIn(table, rig.step);
  const listings = listingsIn(table, rig.bones, animatedKeys.length);
  const allRuns = readRuns(kernel, table, sampleCount, bytesOf);
  for (const listing of listings) {
    /** @type {Run[]} */
    const runs = [];
    while (runs.length < listing.runCount) {
      const { value } = await allRuns.next();
      runs.push(/** @type {Run} */ (value));
    }
    yield clipOf(listing, runs, groups, rig.bones, animatedKeys);
  }
}

/** @param {Answer} table @param {number} gridStep of the bones' heads, in metres */
function groupsIn({ parts, owners, axes }, gridStep) {
  /** @type {Group[]} */
  const groups = [];
  let firstChannel = 0;
  for (const [group, part] of parts.entries()) {
    const unit = part === TRANSLATION ? gridStep / TRANSLATION_SUBSTEPS : 1 / ONE;
    const twistAxis = [...axes.subarray(3 * group, 3 * group + 3)];
    groups.push({ part, owner: owners[group], firstChannel, unit, twistAxis });
    firstChannel += PARTS[part].channels;
  }
  return groups;
}

/** @param {Answer} table @param {number} boneCount @param {number} keyCount of animated keys */
function listingsIn(table, boneCount, keyCount) {
  const names = namesIn(table.names);
  const trackCount = TRACKS_PER_BONE * boneCount + keyCount;
  /** @type {Listing[]} */
  const listings = [];
  let nextName = 0;
  let nextFrame = 0;
  for (const [clip, frameCount] of table.frame_counts.entries()) {
    /** @type {Float64Array} */
    const ticks = table.ticks.subarray(nextFrame, nextFrame + frameCount);
    listings.push({
      name: names[nextName],
      frames: ticks.map((tick) => tick / TICKS_PER_FRAME),
      runCount: table.run_counts[clip],
      holders: table.holders.subarray(clip * keyCount),
      stepped: table.stepped.subarray(clip * trackCount),
    });
    nextFrame += frameCount;
    nextName += 1 + table.action_counts[clip]; // face actions matter only to Blender
  }
  const distinctNames = new Set(listings.map((listing) => listing.name));
  demand(distinctNames.size === listings.length, "two clips have one name");
  return listings;
}

/**
 * The runs of all clips in order. A sample is decoded when its first run is asked for.
 * @param {Kernel} kernel
 * @param {Answer} table
 * @param {number} sampleCount
 * @param {(sample: number) => Promise<Uint8Array>} bytesOf
 * @returns {AsyncGenerator<Run>}
 */
async function* readRuns(kernel, table, sampleCount, bytesOf) {
  const groupCount = table.parts.length;
  const samples = runLengthsBySample(table);
  demand(samples.length === sampleCount, "the clips' samples are miscounted");
  for (const [sample, lengths] of samples.entries()) {
    const sampleFrames = sum(lengths);
    const { modes, values } = kernel.decode("sample", await bytesOf(sample), { lengths, frames: sampleFrames });
    let start = 0;
    for (const [run, length] of lengths.entries()) {
      yield { length, modes: modes.subarray(run * groupCount), values, start, sampleFrames };
      start += length;
    }
  }
}

/** @param {Answer} table */
function runLengthsBySample({ runs: lengths, opens: opensSample }) {
  /** @type {number[][]} */
  const samples = [];
  for (let run = 0; run < lengths.length; run++) {
    if (opensSample[run]) samples.push([]);
    samples[samples.length - 1].push(lengths[run]);
  }
  return samples;
}

/**
 * @param {Listing} listing
 * @param {Run[]} runs
 * @param {Group[]} groups
 * @param {number} boneCount
 * @param {{mesh: number, key: number}[]} animatedKeys
 */
function clipOf(listing, runs, groups, boneCount, animatedKeys) {
  const { name, frames } = listing;
  /** @type {Clip} */
  const clip = { name, frames, tracks: [], shapes: [] };
  for (const [index, group] of groups.entries()) {
    const { part, owner } = group;
    const hasTrack = part === SHAPE ? listing.holders[owner] : runs.some((run) => run.modes[index]);
    if (!hasTrack) continue;
    const values = trackValues(runs, group, frames.length);
    if (part === ROTATION) convertToQuaternions(values, group.twistAxis);
    if (part === SHAPE) {
      const stepped = Boolean(listing.stepped[TRACKS_PER_BONE * boneCount + owner]);
      clip.shapes.push({ ...animatedKeys[owner], stepped, values });
    } else {
      const stepped = Boolean(listing.stepped[TRACKS_PER_BONE * owner + part]);
      clip.tracks.push({ bone: owner, part: PARTS[part].name, stepped, values });
    }
  }
  return clip;
}

/**
 * A group's channels as real numbers, (frames, width). A rotation's fourth column is left empty.
 * @param {Run[]} runs
 * @param {Group} group
 * @param {number} frameCount
 */
function trackValues(runs, { part, firstChannel, unit }, frameCount) {
  const { channels, width, rest } = PARTS[part];
  const track = new Float64Array(width * frameCount);
  let filledFrames = 0;
  for (const { length, values, start, sampleFrames } of runs) {
    for (let channel = 0; channel < channels; channel++) {
      const from = (firstChannel + channel) * sampleFrames + start;
      for (let frame = 0; frame < length; frame++) {
        track[width * (filledFrames + frame) + channel] = rest + unit * values[from + frame];
      }
    }
    filledFrames += length;
  }
  // A loop's last frame is not stored, and repeats the first.
  if (filledFrames < frameCount) track.copyWithin(width * filledFrames, 0, width);
  return track;
}

/**
 * In place, from a swing about X and Z after a twist about Y, in the frame whose Y is the twist axis.
 * @param {Float64Array} values (frames, 4) Radians of swing X, twist and swing Z; then x, y, z, w in the bone's axes
 * @param {number[]} twistAxis
 */
function convertToQuaternions(values, twistAxis) {
  for (let at = 0; at < values.length; at += 4) {
    const halfX = values[at] / 2;
    const halfTwist = values[at + 1] / 2;
    const halfZ = values[at + 2] / 2;
    const halfSwing = Math.sqrt(halfX * halfX + halfZ * halfZ);
    const twistCos = Math.cos(halfTwist);
    const twistSin = Math.sin(halfTwist);
    const swingCos = Math.cos(halfSwing);
    const swingSinc = halfSwing ? Math.sin(halfSwing) / halfSwing : 1;
    values[at] = swingSinc * (halfX * twistCos - halfZ * twistSin);
    values[at + 1] = swingCos * twistSin;
    values[at + 2] = swingSinc * (halfZ * twistCos + halfX * twistSin);
    values[at + 3] = swingCos * twistCos;
  }
  const [x, y, z] = twistAxis;
  const isAlongY = x === 0 && z === 0 && y >= 0;
  if (isAlongY) return;
  const toBone = aimY(twistAxis);
  multiplyAll(values, toBone, inverse(toBone));
}
