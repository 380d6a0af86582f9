// One avatar on show: its clip, the view of it, and its rows in the panel.

import { Facing } from "./facing.js";
import { readCredits } from "./licence.js";
import { page } from "./page.js";
import { byteRows, choiceRow, expressionSliders, fill, keySliders, termRows } from "./panel.js";
import { meanOf, meshesOf } from "./parts.js";
import { Playback } from "./playback.js";
import { stemOf } from "./sidecars.js";

/** @import { AnimationClip } from "three" */
/** @import { Alive } from "../alive/index.js" */
/** @import { Avatar } from "../loader/assembly.js" */
/** @import { Labels } from "../loader/labels.js" */
/** @import { Stage } from "./stage.js" */

/** The moments at which a clip is measured. More would frame it better, and take longer. */
const SAMPLED_POSES = 16;
/** The front is the mean over this long, since a capture's first frame is often a T-pose that faces elsewhere. */
const FACING_SECONDS = 1;

export class Presentation {
  #stage;
  #avatar;
  #labels;
  #alive;
  #facing;
  #playback;
  /** @type {ReturnType<typeof keySliders>} */
  #sliders = [];
  #expressionSliders;
  #listedClips = 0;
  /** The shape keys' values as the file has them, for each mesh. */
  #keysAtRest;

  /**
   * @param {Stage} stage
   * @param {Avatar} avatar
   * @param {string} fileName
   * @param {Labels} labels
   * @param {Alive} [alive]
   */
  constructor(stage, avatar, fileName, labels, alive) {
    this.#alive = alive;
    this.#stage = stage;
    this.#avatar = avatar;
    this.#labels = labels;
    this.#keysAtRest = meshesOf(avatar.scene).map(({ morphTargetInfluences: influences = [] }) => ({
      influences,
      values: [...influences],
    }));
    this.#facing = new Facing(avatar.scene);
    this.#playback = new Playback(avatar.scene);
    showTitle(fileName, avatar.userData.credits);
    this.#expressionSliders = expressionSliders(alive?.expressions ?? new Map());
    const expressionRows = this.#expressionSliders.map((slider) => slider.row);
    fill(page.expressions, expressionRows);
    page.reset.disabled = false;
    stage.show(avatar.scene);
    this.#listKeys();
    fill(page.clips, []);
    this.resetView();
    this.catchUp();
  }

  /** Shows the parts that have arrived since. The first clip starts to play at once. */
  catchUp() {
    const { animations, userData } = this.#avatar;
    if (animations.length && !this.#listedClips) {
      this.#choose(animations[0]);
      fill(page.clips, [choiceRow("clip", "Rest pose", "", false, () => this.#choose())]);
    }
    page.clips.append(...animations.slice(this.#listedClips).map((clip) => this.#clipRow(clip)));
    this.#listedClips = animations.length;
    fill(page.bytes, Object.keys(userData.bytes).length ? byteRows(userData.bytes) : []);
    this.#showTime();
  }

  /** @param {Labels} labels */
  relabel(labels) {
    if (labels === this.#labels) return;
    this.#labels = labels;
    this.#listKeys();
    const [, ...clipRows] = page.clips.children; // the first is the rest pose
    for (const [index, row] of clipRows.entries()) row.replaceWith(this.#clipRow(this.#avatar.animations[index]));
    if (!this.#stage.viewpoint.moved) this.resetView();
  }

  /** Shows the whole clip, from the avatar's front as it is now. */
  resetView() {
    this.#stage.viewpoint.frame(this.#outlines(), this.#front());
    this.#stage.stale = true;
  }

  /** For another clip, or a picture of another shape. */
  reframe() {
    const { viewpoint } = this.#stage;
    if (viewpoint.moved) viewpoint.refit(this.#outlines());
    else this.resetView();
    this.#stage.stale = true;
  }

  /** Back to the file's values, or the clip's. */
  resetKeys() {
    const { clip, time } = this.#playback;
    this.#alive?.reset();
    this.#playback.choose(); // the mixer puts back what it found, so it must let go first
    for (const { influences, values } of this.#keysAtRest) influences.splice(0, values.length, ...values);
    this.#playback.choose(clip);
    this.#playback.seek(time);
    this.#showPose();
  }

  resetExpressions() {
    const alive = this.#alive;
    if (!alive) return;
    alive.reset();
    for (const name of alive.expressions.keys()) alive.expressions.set(name, 0);
    this.#showPose();
  }

  togglePlay() {
    this.#playback.playing = !this.#playback.playing;
    this.#showTime();
  }

  /** @param {number} time */
  pauseAt(time) {
    this.#playback.playing = false;
    this.#playback.seek(time);
    this.#alive?.reset();
    this.#showTime();
  }

  /** @param {number} seconds */
  advance(seconds) {
    const before = this.#playback.time;
    if (this.#playback.advance(seconds)) this.#showTime();
    if (!this.#alive) return;
    const { pointer, viewpoint } = this.#stage;
    if (viewpoint.travels && this.#playback.time < before) this.#alive.reset(); // it has jumped back to its start
    this.#alive.target = pointer.pointIn(viewpoint);
    const hasChanged = this.#alive.update(seconds, this.#playback.action);
    if (hasChanged) this.#showPose();
  }

  /** @param {AnimationClip} [clip] */
  #choose(clip) {
    this.#alive?.reset();
    this.#playback.choose(clip);
    this.reframe();
    this.#showTime();
  }

  #front() {
    const { time, duration } = this.#playback;
    const roles = { ...this.#avatar.userData.roles, ...this.#labels.roles };
    const end = Math.min(time + FACING_SECONDS, duration);
    return meanOf(this.#sample(time, end, () => this.#facing.front(roles)));
  }

  #outlines() {
    return this.#sample(0, this.#playback.duration, () => this.#stage.outline());
  }

  /**
   * Measures the avatar at several moments of its clip, and leaves it as it was.
   * @template T
   * @param {number} start
   * @param {number} end
   * @param {() => T} measure
   */
  #sample(start, end, measure) {
    const { time, duration } = this.#playback;
    const results = Array.from({ length: duration ? SAMPLED_POSES : 1 }, (_, pose) => {
      this.#playback.seek(start + ((end - start) * (pose + 0.5)) / SAMPLED_POSES);
      this.#avatar.scene.updateMatrixWorld();
      return measure();
    });
    this.#playback.seek(time);
    this.#avatar.scene.updateMatrixWorld();
    return results;
  }

  /** @param {AnimationClip} clip */
  #clipRow(clip) {
    const term = this.#labels.clips.get(clip.name) ?? "";
    return choiceRow("clip", clip.name, term, clip === this.#playback.clip, () => this.#choose(clip));
  }

  #listKeys() {
    const redraw = () => (this.#stage.stale = true);
    this.#sliders = keySliders(meshesOf(this.#avatar.scene), this.#labels.keys, this.#alive, redraw);
    const rows = this.#sliders.map((slider) => slider.row);
    fill(page.keys, rows);
  }

  #showTime() {
    const { time, duration, playing } = this.#playback;
    const text = duration ? `${time.toFixed(2)} / ${duration.toFixed(2)} s` : "";
    page.play.disabled = !duration;
    page.time.disabled = !duration;
    page.play.textContent = playing && duration ? "Pause" : "Play";
    Object.assign(page.time, { max: duration, value: time, ariaValueText: text });
    page.clock.textContent = text;
    this.#showPose();
  }

  #showPose() {
    for (const slider of [...this.#sliders, ...this.#expressionSliders]) slider.refresh();
    this.#stage.stale = true;
  }
}

/** @param {string} fileName @param {Record<string, string>} credits */
function showTitle(fileName, credits) {
  const title = stemOf(fileName);
  document.title = title;
  page.name.textContent = title;
  const { byline, terms } = readCredits(credits);
  page.credits.textContent = byline;
  fill(page.terms, termRows(terms));
}
