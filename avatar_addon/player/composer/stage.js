// The preview: the draft's avatars in a row, acting one part at a time.

import { DirectionalLight, HemisphereLight, OrthographicCamera, Scene, Vector3, WebGLRenderer } from "three";

import { Actor, HANGING, fetchItem } from "./actor.js";

/** @import { Part } from "./draft.js" */
/** @import { Item } from "./actor.js" */
/**
 * @typedef {object} Recording
 * @property {number[][]} rows Each a second, and then both wrists
 * @property {number[]} goals (2, 3) Where the finger has put the wrists
 * @property {number[]} wrists (2, 3) Where they are, on their way there
 */

const LETTERS_A_SECOND = 15;
const PAUSE_AFTER_WORDS_SECONDS = 0.4;
/** The mouth follows no words: it opens and shuts as a sine does. */
const MOUTH = { widest: 0.55, radiansASecond: 11 };

const POSES_A_SECOND = 12;
const POSE_DECIMALS = 3;
/** The share of its way that a wrist goes in a second, at its present pace. Less is smoother, and lags more. */
const WRIST_RATE = 12;

/** Between neighbours in the row, as a share of the tallest one's height. */
const SPACING = 0.55;
/** Those who are not in the middle turn towards it. */
const TURN_IN_RADIANS = 0.35;

/** The camera's height and the picture's least half height, as shares of the tallest one's height. */
const CAMERA_LEVEL = 0.7;
const LEAST_HALF_HEIGHT = 0.44;
/** Likewise, what each avatar adds to the picture's half width. The margins count as one more. */
const HALF_WIDTH_EACH = 0.28;
/** The view is orthographic, so this need only clear the avatars. */
const CAMERA_DISTANCE = 50;
/** The share of its way that the camera goes in each frame, after an actor who strays. */
const CAMERA_EASING = 0.05;
/** Denser screens are drawn at this ratio, which trades sharpness for speed. */
const HIGHEST_PIXEL_RATIO = 2;
const SUN = { colour: 0xfff4e5, intensity: 2.2, position: new Vector3(-1, 1.2, 1.8) };
const FILL_LIGHT = { sky: 0xf0f4ff, ground: 0x8a8078, intensity: 1.5 };

/** In seconds. */
const now = () => performance.now() / 1000;

export class Stage {
  /** @type {Map<string, Promise<Item>>} */
  #items = new Map();
  /** @type {Map<Item, Actor>} */
  #actors = new Map();
  /** @type {Actor[]} */
  #cast = [];
  /** @type {{actor: Actor, part: Part, began: number, talkSeconds: number} | undefined} */
  #turn;
  /** @type {Recording | undefined} */
  #recording;
  #scene = new Scene();
  #camera = new OrthographicCamera();
  #latestCall = 0;
  #lastDrawn = now();

  /** @param {HTMLCanvasElement} canvas */
  constructor(canvas) {
    this.renderer = new WebGLRenderer({ canvas, alpha: true, antialias: true });
    const sun = new DirectionalLight(SUN.colour, SUN.intensity);
    sun.position.copy(SUN.position);
    this.#scene.add(sun, new HemisphereLight(FILL_LIGHT.sky, FILL_LIGHT.ground, FILL_LIGHT.intensity));
    this.renderer.setAnimationLoop(() => this.#draw());
    const onPointer = (/** @type {PointerEvent} */ event) => {
      if (event.buttons) this.#drag(event);
    };
    canvas.onpointerdown = onPointer;
    canvas.onpointermove = onPointer;
  }

  /** Each is fetched once, unless that fails. @param {string} id */
  #item(id) {
    const item = this.#items.get(id) ?? fetchItem(id);
    this.#items.set(id, item);
    item.catch(() => this.#items.delete(id));
    return item;
  }

  /**
   * Plays one part among the avatars of all, and returns its seconds. A later call overtakes it.
   * @param {Part[]} parts @param {Part} part @param {string} idle the clip of those who wait
   */
  async act(parts, part, idle) {
    this.#latestCall += 1;
    const call = this.#latestCall;
    const avatarIds = [...new Set(parts.map(({ avatar }) => avatar))];
    const playsClip = part.clip && !part.poses.length;
    const ids = [idle, playsClip ? part.clip : idle, ...avatarIds];
    const [idleClip, clip, ...avatars] = await Promise.all(ids.map((id) => this.#item(id)));
    if (call !== this.#latestCall) return 0;

    this.#lineUp(avatars);
    const actor = this.#cast[avatarIds.indexOf(part.avatar)];
    for (const each of this.#cast) {
      if (each !== actor) each.play(idleClip, true);
    }
    const clipSeconds = actor.play(clip, clip === idleClip);
    const moveSeconds = part.poses.at(-1)?.[0] ?? clipSeconds;
    const talkSeconds = part.speak ? part.text.length / LETTERS_A_SECOND : 0;
    this.#turn = { actor, part, began: now(), talkSeconds };
    return Math.max(moveSeconds, talkSeconds + PAUSE_AFTER_WORDS_SECONDS);
  }

  /** Puts these in a row about the middle, in place of the cast before. @param {Item[]} avatars */
  #lineUp(avatars) {
    for (const { scene } of this.#cast) scene.removeFromParent();
    this.#cast = avatars.map((item) => this.#actors.get(item) ?? new Actor(item));
    const step = SPACING * this.#tallest();
    const middle = (avatars.length - 1) / 2;
    for (const [place, actor] of this.#cast.entries()) {
      this.#actors.set(avatars[place], actor);
      this.#scene.add(actor.scene);
      actor.scene.position.x = (place - middle) * step;
      actor.scene.rotation.y = -TURN_IN_RADIANS * Math.sign(actor.scene.position.x);
    }
  }

  #tallest() {
    return Math.max(...this.#cast.map(({ height }) => height));
  }

  /** From now on a finger moves the hands of the one who acts. */
  record() {
    this.#recording = { rows: [], goals: [...HANGING, ...HANGING], wrists: [...HANGING, ...HANGING] };
  }

  /** Rows of a second and both wrists. @param {number} seconds the most to keep */
  stopRecording(seconds) {
    const rows = this.#recording?.rows.filter(([time]) => time <= seconds) ?? [];
    this.#recording = undefined;
    return rows.length > 1 ? rows : [];
  }

  /** @param {PointerEvent} event */
  #drag({ offsetX, offsetY }) {
    if (!this.#recording || !this.#turn) return;
    const { clientWidth, clientHeight } = this.renderer.domElement;
    const right = (2 * offsetX) / clientWidth - 1;
    const up = 1 - (2 * offsetY) / clientHeight;
    const point = new Vector3(right, up, 0).unproject(this.#camera).setZ(0);
    const { hand, wrist } = this.#turn.actor.wristFor(point);
    this.#recording.goals.splice(3 * hand, 3, ...wrist);
    if (this.#recording.rows.length) return;
    // The first touch starts the clock.
    this.#recording.rows.push([0, ...this.#recording.wrists]);
    this.#turn.began = now();
  }

  #draw() {
    const passed = now() - this.#lastDrawn;
    this.#lastDrawn += passed;
    if (!this.#turn) return;
    const { actor, part, began, talkSeconds } = this.#turn;
    const time = now() - began;
    const mouth = time < talkSeconds ? MOUTH.widest * Math.abs(Math.sin(MOUTH.radiansASecond * time)) : 0;
    for (const each of this.#cast) {
      each.mixer.update(passed);
      each.openMouth(each === actor ? mouth : 0);
    }
    if (this.#recording) advanceRecording(this.#recording, time, passed);
    const wrists = this.#recording?.wrists ?? wristsAt(part.poses, time);
    if (wrists) actor.reach(wrists);
    this.#frame(actor);
    this.renderer.render(this.#scene, this.#camera);
  }

  /** Keeps the canvas's pixels in step with its size on the page, and gives their numbers. */
  #resize() {
    const canvas = this.renderer.domElement;
    const ratio = Math.min(HIGHEST_PIXEL_RATIO, devicePixelRatio);
    const width = Math.round(canvas.clientWidth * ratio);
    const height = Math.round(canvas.clientHeight * ratio);
    if (width !== canvas.width || height !== canvas.height) this.renderer.setSize(width, height, false);
    return { width, height };
  }

  /** Shows the whole row, and goes sideways with an actor whose clip travels. @param {Actor} actor */
  #frame(actor) {
    const camera = this.#camera;
    const { width, height } = this.#resize();
    const tallest = this.#tallest();
    const halfHeightForRow = (HALF_WIDTH_EACH * (this.#cast.length + 1) * height) / width;
    const halfHeight = tallest * Math.max(LEAST_HALF_HEIGHT, halfHeightForRow);
    const halfWidth = (halfHeight * width) / height;
    Object.assign(camera, { left: -halfWidth, right: halfWidth, top: halfHeight, bottom: -halfHeight });

    const [leftShoulder, rightShoulder] = actor.arms.map(([bone]) => bone.getWorldPosition(new Vector3()));
    const drift = (leftShoulder.x + rightShoulder.x) / 2 - actor.scene.position.x;
    const x = camera.position.x + CAMERA_EASING * (drift - camera.position.x);
    camera.position.set(x, CAMERA_LEVEL * tallest, CAMERA_DISTANCE);
    camera.updateProjectionMatrix();
  }
}

/**
 * Eases the wrists towards their goals, and adds a row when one is due.
 * @param {Recording} recording
 * @param {number} time seconds since the first touch
 * @param {number} passed seconds since the last frame
 */
function advanceRecording({ rows, goals, wrists }, time, passed) {
  const easing = Math.min(1, WRIST_RATE * passed);
  for (const [axis, goal] of goals.entries()) wrists[axis] += (goal - wrists[axis]) * easing;
  const lastRow = rows.at(-1);
  if (lastRow && time > lastRow[0] + 1 / POSES_A_SECOND) {
    rows.push([time, ...wrists].map((value) => Number(value.toFixed(POSE_DECIMALS))));
  }
}

/**
 * Both wrists, between the recorded rows. Outside them it is the last row's, and with no rows nothing.
 * @param {number[][]} poses each a second, and then both wrists
 * @param {number} time
 */
function wristsAt(poses, time) {
  const next = poses.findIndex(([second]) => second > time);
  if (next < 1) return poses.at(-1)?.slice(1);
  const [start, ...from] = poses[next - 1];
  const [end, ...to] = poses[next];
  return from.map((value, axis) => value + ((to[axis] - value) * (time - start)) / (end - start));
}
