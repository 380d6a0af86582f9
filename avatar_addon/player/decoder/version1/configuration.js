// The clips' configuration stream: which clips there are, and how their channels are quantised and linked.

import { Flags, series, signedSeries } from "./entropy.js";
import { demand } from "../errors.js";
import { CLIPS, FRAMES, MESHES, POSES } from "../limits.js";
import { names } from "./names.js";

/** @import { RangeDecoder } from "./entropy.js" */
/** @typedef {{index: number, grade: number, links: {channel: number, gain: number}[]}} Channel */
/**
 * @typedef {{part: number, owner: number, axis: number[], channels: Channel[]}} Group `owner` is a bone or a shape
 *   channel.
 */
/** @typedef {ReturnType<typeof readSchedule>[number]} Listing */

export const [TRANSLATION, ROTATION, SCALE, SHAPE] = [0, 1, 2, 3];
const TICKS = 48000;
const LONGEST_RUN = 4096;

/** @param {RangeDecoder} coder @param {number} bones @param {import("./sceneGraph.js").MeshOutline[]} meshes */
export function readConfiguration(coder, bones, meshes) {
  const flags = new Flags(coder);
  let moved = 0;
  const shapes = meshes
    .flatMap(({ shapeKeys }, mesh) => shapeKeys.map((_, key) => ({ mesh, key })))
    .filter(() => (moved = flags.read(moved)));
  return {
    shapes,
    listings: readSchedule(coder, bones, shapes.length),
    groups: readGroups(coder, bones, shapes.length),
  };
}

/** @param {RangeDecoder} coder @param {number} bones @param {number} shapes */
function readSchedule(coder, bones, shapes) {
  const readName = names(coder);
  const flags = new Flags(coder);
  const gaps = signedSeries(coder, 2);
  const whole = signedSeries(coder);
  const [counts, sizes, lengths, holders, rests] = [1, 32, 256, 1, 8192].map((typical) => series(coder, typical));
  /** @param {number} ticks */
  function checked(ticks) {
    demand(Math.abs(ticks) < 2 ** 40, "a clip's time is impossible");
    return ticks;
  }
  const readTime = (/** @type {number} */ guess) => checked(guess + TICKS * whole() + rests());
  const count = CLIPS.check(counts());
  POSES.check(count * (bones + shapes));
  let start = 0;
  let grain = TICKS;
  let total = 0;

  const listings = Array.from({ length: count }, () => {
    const name = readName();
    const size = 1 + sizes();
    POSES.check(FRAMES.check((total += size)) * (bones + shapes));
    start = readTime(start);
    grain = readTime(grain);
    demand(grain > 0, "a clip's time is impossible");
    const uneven = flags.read(0);
    const ticks = new Float64Array(size).fill(start);
    for (let frame = 1, gap = 1; frame < size; frame++) {
      if (uneven) demand((gap += gaps()) > 0, "a clip's time is impossible");
      ticks[frame] = checked(ticks[frame - 1] + gap * grain);
    }
    const loops = size > 1 && flags.read(1) === 1;
    const runs = [];
    for (let left = size - +loops; left > 0;) {
      const length = flags.read(5) ? 1 + lengths() : left;
      demand(length <= left && length <= LONGEST_RUN, "a clip's frames are miscounted");
      runs.push({ length, opens: flags.read(6) });
      left -= length;
    }
    const faceActions = MESHES.check(counts()); // they matter only to Blender
    for (let action = 0; action < faceActions; action++) {
      readName();
      readTime(start);
      readTime(ticks[size - 1]);
    }
    const held = Array.from({ length: shapes }, () => holders());
    demand(
      held.every((holder) => holder < 2 + faceActions),
      "a track's action does not exist",
    );
    const stepped = new Uint8Array(3 * bones + shapes);
    if (flags.read(2)) stepped.forEach((_, i) => (stepped[i] = flags.read(3 + (i >= 3 ? stepped[i - 3] : 0))));
    return { name, frames: ticks.map((tick) => tick / TICKS), loops, runs, held, stepped };
  });
  demand(listings[0]?.runs[0].opens, "its clips are miscounted");
  demand(new Set(listings.map((listing) => listing.name)).size === count, "two clips have one name");
  return listings;
}

/** @param {RangeDecoder} coder @param {number} bones @param {number} shapes */
function readGroups(coder, bones, shapes) {
  const flags = new Flags(coder);
  const counts = series(coder);
  const reaches = series(coder, 4);
  const [axes, gains, changes] = [8, 24, 4].map((typical) => signedSeries(coder, typical));
  const moved = [0, 0, 0];
  const lastGrades = Array.from({ length: 4 }, () => [40, 40, 40]);
  /** @type {Group[]} */
  const groups = [];
  let total = 0;

  /** @param {number} grade @returns {Channel} */
  function readChannel(grade) {
    const index = total++;
    const count = counts();
    demand(grade >= 0 && grade <= 100 && count <= 3, "a channel is impossible");
    const links = Array.from({ length: count }, () => {
      const back = flags.read(7) ? 1 + reaches() : 9 + coder.below(256);
      const gain = gains();
      demand(back <= index && Math.abs(gain) <= 512, "a channel's link is impossible");
      return { channel: index - back, gain };
    });
    return { index, grade, links };
  }

  /** @param {number} part @param {number} owner */
  function readGroup(part, owner) {
    if (part !== SHAPE && !(moved[part] = flags.read(2 * part + moved[part]))) return;
    const axis = part === ROTATION && flags.read(6) ? [axes(), axes(), axes()] : [0, 1, 0];
    const last = lastGrades[part];
    demand(axis.some(Boolean) && axis.every((value) => Math.abs(value) <= 64), "a bone's axis is impossible");
    /** @type {Channel[]} */
    const channels = [];
    for (let i = 0; i < (part === SHAPE ? 1 : 3); i++) {
      channels.push(readChannel(last[i] + (i ? channels[0].grade - last[0] : 0) + changes()));
    }
    lastGrades[part] = channels.map((channel) => channel.grade);
    groups.push({ part, owner, axis, channels });
  }

  for (let bone = 0; bone < bones; bone++) for (const part of [SCALE, TRANSLATION, ROTATION]) readGroup(part, bone);
  for (let shape = 0; shape < shapes; shape++) readGroup(SHAPE, shape);
  return groups;
}
