// The preview: the draft's avatars in a row, acting one part at a time.

import { DirectionalLight, HemisphereLight, OrthographicCamera, Scene, Vector3, WebGLRenderer } from "three";

import { Actor, HANGING, fetchItem } from "./actor.js";

/** @import { Part } from "./draft.js" */
/** @import { Item } from "./actor.js" */

const LETTERS_A_SECOND = 15;
const POSES_A_SECOND = 12;
const now = () => performance.now() / 1000;

export class Stage {
  /** @type {Map<string, Promise<Item>>} */
  #items = new Map();
  /** @type {Map<Item, Actor>} */
  #actors = new Map();
  /** @type {Actor[]} */
  #cast = [];
  /** @type {{actor: Actor, part: Part, began: number, talks: number} | undefined} */
  #turn;
  /** @type {{rows: number[][], goals: number[], wrists: number[]} | undefined} */
  #recording;
  #scene = new Scene();
  #camera = new OrthographicCamera();
  #latest = {};
  #drawn = now();

  /** @param {HTMLCanvasElement} canvas */
  constructor(canvas) {
    this.renderer = new WebGLRenderer({ canvas, alpha: true, antialias: true });
    const sun = new DirectionalLight(0xfff4e5, 2.2);
    sun.position.set(-1, 1.2, 1.8);
    this.#scene.add(sun, new HemisphereLight(0xf0f4ff, 0x8a8078, 1.5));
    this.renderer.setAnimationLoop(() => this.#draw());
    canvas.onpointerdown = canvas.onpointermove = (event) => event.buttons && this.#drag(event);
  }

  /** @param {string} id */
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
    const call = (this.#latest = {});
    const ids = [...new Set(parts.map(({ avatar }) => avatar))];
    const [waiting, clip, ...avatars] = await Promise.all(
      [idle, (!part.poses.length && part.clip) || idle, ...ids].map((id) => this.#item(id)),
    );
    if (call !== this.#latest) return 0;
    for (const { scene } of this.#cast) scene.removeFromParent();
    this.#cast = avatars.map((item) => this.#actors.get(item) ?? new Actor(item));
    const step = 0.55 * Math.max(...this.#cast.map(({ height }) => height));
    const actor = this.#cast[ids.indexOf(part.avatar)];
    this.#cast.forEach((each, place) => {
      this.#actors.set(avatars[place], each);
      this.#scene.add(each.scene);
      each.scene.position.x = (place - (ids.length - 1) / 2) * step;
      each.scene.rotation.y = -0.35 * Math.sign(each.scene.position.x);
      if (each !== actor) each.play(waiting, true);
    });
    const moves = actor.play(clip, clip === waiting);
    const talks = part.speak ? part.text.length / LETTERS_A_SECOND : 0;
    this.#turn = { actor, part, began: now(), talks };
    return Math.max(part.poses.at(-1)?.[0] ?? moves, talks + 0.4);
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
    const point = new Vector3((2 * offsetX) / clientWidth - 1, 1 - (2 * offsetY) / clientHeight, 0).unproject(
      this.#camera,
    );
    const { hand, wrist } = this.#turn.actor.wristFor(point.setZ(0));
    this.#recording.goals.splice(3 * hand, 3, ...wrist);
    if (this.#recording.rows.length) return;
    this.#recording.rows.push([0, ...this.#recording.wrists]);
    this.#turn.began = now();
  }

  /** @param {number} time @param {number} passed @param {number[][]} poses */
  #wrists(time, passed, poses) {
    if (this.#recording) {
      const { rows, goals, wrists } = this.#recording;
      goals.forEach((goal, axis) => (wrists[axis] += (goal - wrists[axis]) * Math.min(1, 12 * passed)));
      if (time > (rows.at(-1)?.[0] ?? Infinity) + 1 / POSES_A_SECOND) {
        rows.push([time, ...wrists].map((value) => +value.toFixed(3)));
      }
      return wrists;
    }
    const next = poses.findIndex(([at]) => at > time);
    if (next < 1) return poses.at(-1)?.slice(1);
    const [[start, ...from], [end, ...to]] = poses.slice(next - 1);
    return from.map((value, axis) => value + ((to[axis] - value) * (time - start)) / (end - start));
  }

  #draw() {
    const passed = now() - this.#drawn;
    this.#drawn += passed;
    if (!this.#turn) return;
    const { actor, part, began, talks } = this.#turn;
    const time = now() - began;
    for (const each of this.#cast) {
      each.mixer.update(passed);
      each.openMouth(each === actor && time < talks ? 0.55 * Math.abs(Math.sin(11 * time)) : 0);
    }
    const wrists = this.#wrists(time, passed, part.poses);
    if (wrists) actor.reach(wrists);
    this.#frame(actor);
    this.renderer.render(this.#scene, this.#camera);
  }

  /** @param {Actor} actor */
  #frame(actor) {
    const { clientWidth, clientHeight, width, height } = this.renderer.domElement;
    const [across, down] = [clientWidth, clientHeight].map((side) => Math.round(side * Math.min(2, devicePixelRatio)));
    if (across !== width || down !== height) this.renderer.setSize(across, down, false);
    const tallest = Math.max(...this.#cast.map((each) => each.height));
    const half = tallest * Math.max(0.44, (0.28 * (this.#cast.length + 1) * down) / across);
    const shoulders = actor.arms.map(([bone]) => bone.getWorldPosition(new Vector3()).x);
    const drift = (shoulders[0] + shoulders[1]) / 2 - actor.scene.position.x;
    Object.assign(this.#camera, {
      left: (-half * across) / down,
      right: (half * across) / down,
      top: half,
      bottom: -half,
    });
    this.#camera.position.set(this.#camera.position.x + 0.05 * (drift - this.#camera.position.x), 0.7 * tallest, 50);
    this.#camera.updateProjectionMatrix();
  }
}
