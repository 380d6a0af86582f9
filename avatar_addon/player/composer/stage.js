// The preview. It decides nothing: places, camera, times and captions are the plan's, which the video follows too.

import { MathUtils, OrthographicCamera, Raycaster, Scene, Vector2, WebGLRenderer } from "three";
import { addLights } from "../loader/lights.js";

import { Actor, fetchItem } from "./actor.js";
import { showCaption } from "./captions.js";
import { now } from "./page.js";
import { wristsAt } from "./recording.js";

/** @import { Item } from "./actor.js" */
/** @import { Listed, Part } from "./draft.js" */
/** @import { Recording } from "./recording.js" */
/**
 * formats/plan.py explains these. Their Z is up, and their Y runs away from the viewer.
 * @typedef {{centre: number[], side: number, pitch: number}} Shot
 * @typedef {object} PartPlan
 * @property {number} actor
 * @property {number} seconds
 * @property {{words: string, language: string, start: number, seconds: number} | null} speech
 * @property {{start: number, end: number, text: string}[]} captions
 * @property {[number, string][]} gestures
 * @property {[number, number][]} looks
 * @property {Shot} posing_shot
 * @typedef {{places: [number, number][], shot: Shot, parts: PartPlan[], notices: string[]}} Plan
 */
/** @typedef {{start: number, end: number, clip: Item}} Move */
/** @typedef {{cast: Item[], idle: Item | undefined, moves: Move[]}} Props What one part needs, fetched */

/** The mouth follows no words: it opens and shuts as a sine does. */
const MOUTH = { widest: 0.55, radiansASecond: 11 };
/** A finger that moves less than this has only tapped. */
const LEAST_DRAG_PIXELS = 8;
/** In metres. The view is orthographic, so this need only clear the avatars. */
const CAMERA_DISTANCE = 50;
/** Unless a finger is to be followed, it draws about as often as the video, which spares a phone's battery. */
const LEAST_FRAME_SECONDS = 1 / 32;
/** Denser screens are drawn at this ratio, which trades sharpness for speed. */
const HIGHEST_PIXEL_RATIO = 2;

export class Stage {
  /** @type {Map<string, Promise<Item>>} */
  #items = new Map();
  /** @type {Map<Item, Actor>} */
  #actors = new Map();
  /** @type {Actor[]} */
  #cast = [];
  /** @type {{plan: PartPlan, shot: Shot, poses: number[][], props: Props, began: number} | undefined} */
  #turn;
  /** While there is one, a finger moves the hands of the one who acts. @type {Recording | undefined} */
  recording;
  /** Where each finger came down, and the hand that it holds. @type {Map<number, {from: Vector2, hand: number}>} */
  #fingers = new Map();
  #scene = new Scene();
  #camera = new OrthographicCamera();
  #lastDrawn = now();

  /** @param {HTMLCanvasElement} canvas a square one */
  constructor(canvas) {
    this.renderer = new WebGLRenderer({ canvas, alpha: true, antialias: true });
    addLights(this.#scene, this.#camera);
    this.renderer.setAnimationLoop(() => this.#draw());
    canvas.onpointerdown = (event) => this.#touch(event);
    canvas.onpointermove = (event) => this.#drag(event);
    canvas.onlostpointercapture = ({ pointerId }) => this.#fingers.delete(pointerId);
  }

  /** Each is fetched once, unless that fails. @param {string} id */
  item(id) {
    const item = this.#items.get(id) ?? fetchItem(id);
    this.#items.set(id, item);
    item.catch(() => this.#items.delete(id));
    return item;
  }

  /**
   * @param {Part[]} parts @param {Plan} plan theirs @param {number} place of the one to play @param {Listed[]} items
   * @returns {Promise<Props>}
   */
  async fetchProps(parts, plan, place, items) {
    const { clip, poses } = parts[place];
    const { gestures, seconds } = plan.parts[place];
    const starter = (/** @type {string} */ name) => items.find(({ gesture }) => gesture === name)?.id;
    const playsUpload = !poses.length && items.some(({ id, gesture }) => id === clip && !gesture);
    /** An upload is repeated to fill the part. @param {number} start @param {string | undefined} id */
    const moveOf = async (start, id) => {
      if (!id) return [];
      const item = await this.item(id);
      return [{ start, end: playsUpload ? seconds : start + item.avatar.animations[0].duration, clip: item }];
    };
    const avatars = [...new Set(parts.map(({ avatar }) => avatar))];
    const idleId = starter("Idle");
    const [cast, idle, moves] = await Promise.all([
      Promise.all(avatars.map((id) => this.item(id))),
      idleId ? this.item(idleId) : undefined,
      Promise.all(playsUpload ? [moveOf(0, clip)] : gestures.map(([start, name]) => moveOf(start, starter(name)))),
    ]);
    return { cast, idle, moves: moves.flat() };
  }

  /**
   * Plays one part once, and stays at its end.
   * @param {Plan} plan @param {number} place @param {number[][]} poses @param {Props} props
   * @param {number} from the second of the part at which to start
   */
  act(plan, place, poses, props, from) {
    this.clear();
    this.#cast = props.cast.map((item) => this.#actors.get(item) ?? new Actor(item));
    for (const [number, actor] of this.#cast.entries()) {
      const [x, yaw] = plan.places[number];
      this.#actors.set(props.cast[number], actor);
      this.#scene.add(actor.scene);
      actor.scene.position.x = x;
      actor.scene.rotation.y = MathUtils.degToRad(yaw);
    }
    this.#turn = { plan: plan.parts[place], shot: plan.shot, poses, props, began: now() - from };
  }

  clear() {
    for (const { scene } of this.#cast) scene.removeFromParent();
    this.#cast = [];
    this.#turn = undefined;
  }

  /** @param {PointerEvent} event */
  #touch(event) {
    if (!this.recording || !this.#turn) return;
    const hand = this.#cast[this.#turn.plan.actor].handNear(this.#rayThrough(event));
    this.renderer.domElement.setPointerCapture(event.pointerId);
    this.#fingers.set(event.pointerId, { from: new Vector2(event.offsetX, event.offsetY), hand });
    this.#drag(event);
  }

  /** A stray tap begins no recording, and so replaces none. @param {PointerEvent} event */
  #drag(event) {
    const finger = this.#fingers.get(event.pointerId);
    if (!finger || !this.recording || !this.#turn) return;
    const pixels = finger.from.distanceTo(new Vector2(event.offsetX, event.offsetY));
    if (!this.recording.hasBegun && pixels < LEAST_DRAG_PIXELS) return;
    const actor = this.#cast[this.#turn.plan.actor];
    this.recording.moveTo(finger.hand, actor.wristOn(finger.hand, this.#rayThrough(event)));
  }

  /** @param {PointerEvent} event */
  #rayThrough({ offsetX, offsetY }) {
    const { clientWidth, clientHeight } = this.renderer.domElement;
    const caster = new Raycaster();
    caster.setFromCamera(new Vector2((2 * offsetX) / clientWidth - 1, 1 - (2 * offsetY) / clientHeight), this.#camera);
    return caster.ray;
  }

  #draw() {
    const passed = now() - this.#lastDrawn;
    if (passed < LEAST_FRAME_SECONDS && !this.recording) return;
    this.#lastDrawn += passed;
    this.recording?.advance(passed);
    if (this.#turn) {
      const { plan, shot, poses, props, began } = this.#turn;
      // While the hands are being posed the part is as good as over, but for its caption.
      const time = this.recording ? Infinity : now() - began;
      const move = props.moves.filter(({ start, end }) => start <= time && time < end).at(-1);
      for (const [number, actor] of this.#cast.entries()) {
        const isActing = number === plan.actor;
        if (isActing && move) actor.play(move.clip, move, time - move.start);
        else if (props.idle) actor.play(props.idle, props.idle, 0);
        actor.advance(passed, isActing && this.recording ? [0, 0] : plan.looks[number]);
        actor.openMouth(isActing ? mouthAt(plan, time) : 0);
      }
      const wrists = this.recording?.wrists ?? wristsAt(poses, time);
      if (wrists) this.#cast[plan.actor].reach(wrists);
      this.#aimCamera(this.recording ? plan.posing_shot : shot);
      showCaption(this.recording ? "" : captionAt(plan, time));
    } else {
      showCaption("");
    }
    this.#resize();
    this.renderer.render(this.#scene, this.#camera);
  }

  /** Keeps the canvas's pixels in step with its size on the page. */
  #resize() {
    const canvas = this.renderer.domElement;
    const side = Math.round(canvas.clientWidth * Math.min(HIGHEST_PIXEL_RATIO, devicePixelRatio));
    if (side !== canvas.width || side !== canvas.height) this.renderer.setSize(side, side, false);
  }

  /** @param {Shot} shot */
  #aimCamera({ centre: [right, away, up], side, pitch }) {
    const camera = this.#camera;
    Object.assign(camera, { left: -side / 2, right: side / 2, top: side / 2, bottom: -side / 2 });
    camera.position.set(right, up, -away);
    camera.rotation.x = -MathUtils.degToRad(pitch);
    camera.translateZ(CAMERA_DISTANCE);
    camera.updateProjectionMatrix();
  }
}

/** How far it is open. @param {PartPlan} plan @param {number} time */
function mouthAt({ speech }, time) {
  if (!speech || time < speech.start || time > speech.start + speech.seconds) return 0;
  return MOUTH.widest * Math.abs(Math.sin(MOUTH.radiansASecond * time));
}

/** The last one stays when the part is over. @param {PartPlan} plan @param {number} time */
function captionAt({ captions }, time) {
  return captions.filter(({ start }) => start <= time).at(-1)?.text ?? "";
}
