// Wrists that follow a finger, and the rows that are kept of them: each a second, and then both wrists.

import { HANGING } from "./actor.js";
import { now } from "./page.js";

const POSES_A_SECOND = 12;
const POSE_DECIMALS = 3;
/** The share of its way that a wrist goes in a second, at its present pace. Less is smoother, and lags more. */
const WRIST_RATE = 12;

export class Recording {
  /** @type {number[][]} */
  rows = [];
  /** (2, 3) where the wrists are, on their way to the goals that the finger has set. */
  wrists = [...HANGING, ...HANGING];
  #goals = [...this.wrists];
  #began = 0;
  #mostSeconds;

  /** @param {number} mostSeconds */
  constructor(mostSeconds) {
    this.#mostSeconds = mostSeconds;
  }

  get hasBegun() {
    return this.rows.length > 0;
  }

  get secondsLeft() {
    return Math.max(0, this.#mostSeconds - this.#seconds());
  }

  /** The first call starts the clock. @param {number} hand @param {number[]} wrist */
  moveTo(hand, wrist) {
    this.#goals.splice(3 * hand, 3, ...wrist);
    if (this.hasBegun) return;
    this.#began = now();
    this.rows.push([0, ...this.wrists]);
  }

  /** Eases the wrists, and adds a row when one is due. @param {number} passed seconds since the last frame */
  advance(passed) {
    const easing = Math.min(1, WRIST_RATE * passed);
    for (const [axis, goal] of this.#goals.entries()) this.wrists[axis] += (goal - this.wrists[axis]) * easing;
    const lastRow = this.rows.at(-1);
    const time = Math.min(this.#seconds(), this.#mostSeconds);
    if (lastRow && time > lastRow[0] + 1 / POSES_A_SECOND) {
      this.rows.push([time, ...this.wrists].map((value) => Number(value.toFixed(POSE_DECIMALS))));
    }
  }

  #seconds() {
    return this.hasBegun ? now() - this.#began : 0;
  }
}

/** Both wrists, between the rows. Outside them it is the last row's. @param {number[][]} rows @param {number} time */
export function wristsAt(rows, time) {
  const next = rows.findIndex(([second]) => second > time);
  if (next < 1) return rows.at(-1)?.slice(1);
  const [start, ...from] = rows[next - 1];
  const [end, ...to] = rows[next];
  return from.map((value, axis) => value + ((to[axis] - value) * (time - start)) / (end - start));
}
