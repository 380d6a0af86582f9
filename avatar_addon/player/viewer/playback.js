// Which clip plays, and where it is.

import { AnimationMixer } from "three";

export class Playback {
  playing = true;
  /** In seconds. */
  time = 0;
  duration = 0;
  /** @type {import("three").AnimationClip | undefined} */
  clip;
  /** @type {import("three").AnimationAction | undefined} */
  action;

  /** @param {import("three").Object3D} root */
  constructor(root) {
    this.mixer = new AnimationMixer(root);
  }

  /** @param {import("three").AnimationClip} [clip] none for the rest pose */
  choose(clip) {
    this.mixer.stopAllAction();
    this.clip = clip;
    this.action = clip && this.mixer.clipAction(clip).play();
    this.duration = clip?.duration ?? 0;
    this.seek(0);
  }

  /** @param {number} time */
  seek(time) {
    this.time = Math.min(Math.max(time, 0), this.duration);
    if (this.action) this.action.time = this.time;
    this.mixer.update(0);
  }

  /**
   * Says whether anything moved.
   * @param {number} seconds
   */
  advance(seconds) {
    const moves = this.playing && this.duration > 0;
    if (moves) this.seek((this.time + seconds) % this.duration);
    return moves;
  }
}
