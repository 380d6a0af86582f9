// The orbiting camera. It keeps its angle, distance and panning, and moves only to stay with the avatar.

import { Box3, PerspectiveCamera, Spherical, Vector3 } from "three";
import { OrbitControls } from "three/addons/controls/OrbitControls.js";

import { meanOf } from "./parts.js";

const FIELD_OF_VIEW = 30;
const MARGIN = 1.2;
/** A little from the avatar's left and from above, in radians. */
const YAW = 0.3;
const PITCH = 0.18;
/** How far an avatar may stray, sideways and up or down, before the camera goes with it; as shares of its size. */
const STRAY = 0.3;
const RISE = 0.3;

export class Viewpoint {
  camera = new PerspectiveCamera(FIELD_OF_VIEW);
  /** The point on the ground that the camera goes with. */
  anchor = new Vector3();
  /** Whether the clip goes so far that the anchor must follow it. */
  travels = false;
  /** Whether the user has moved the camera since the avatar was framed. */
  moved = false;
  /** The anchor for all clips that stay near it, so that changing between those moves nothing. */
  #home = new Vector3();
  #size = 1;
  #height = 1;

  /** @param {HTMLCanvasElement} canvas */
  constructor(canvas) {
    this.controls = new OrbitControls(this.camera, canvas);
    this.controls.zoomToCursor = true;
    this.controls.addEventListener("start", () => (this.moved = true));
  }

  /**
   * Takes the measure of a new avatar, and gives its longest side.
   * @param {Vector3[]} rest its outline
   */
  meet(rest) {
    const box = new Box3().setFromPoints(rest);
    this.#size = Math.max(...box.getSize(new Vector3())) || 1;
    this.#height = box.max.y - box.min.y;
    this.#home = meanOf(rest).setY(this.#floorAt(box.min.y));
    return this.#size;
  }

  /**
   * Goes to where these poses take place.
   * @param {Vector3[][]} poses the outline at several moments of a clip
   */
  attend(poses) {
    const floor = this.#floorAt(new Box3().setFromPoints(poses.flat()).min.y);
    const footings = poses.map((pose) => meanOf(pose).setY(this.#home.y));
    const near = (/** @type {Vector3} */ spot) => footings.every((at) => at.distanceTo(spot) < STRAY * this.#size);
    const middle = near(this.#home) ? this.#home.clone() : meanOf(footings);
    this.travels = !near(middle);
    this.#moveAnchor(middle.setY(Math.abs(floor - this.#home.y) < RISE * this.#size ? this.#home.y : floor));
  }

  /** @param {Vector3[]} pose the outline now */
  follow(pose) {
    this.#moveAnchor(meanOf(pose).setY(this.anchor.y));
  }

  /**
   * Fits these poses into the picture, seen from the front.
   * @param {Vector3[][]} poses
   * @param {Vector3} front zero for glTF's front, +Z
   */
  frame(poses, front) {
    this.attend(poses);
    const { camera, controls, anchor } = this;
    const yaw = (front.length() > 1e-3 ? Math.atan2(front.x, front.z) : 0) + YAW;
    const toCamera = new Vector3().setFromSphericalCoords(1, Math.PI / 2 - PITCH, yaw);
    camera.position.copy(toCamera);
    camera.lookAt(0, 0, 0);
    const toView = camera.quaternion.clone().invert();
    const seen = poses.flatMap((pose) => {
      const origin = this.travels ? meanOf(pose).setY(anchor.y) : anchor;
      return pose.map((point) => point.clone().sub(origin).applyQuaternion(toView));
    });
    // The view is kept for other clips, so there must be room to stand even where this one crouches.
    seen.push(new Vector3(), new Vector3(0, this.#height, 0).applyQuaternion(toView));
    const centre = new Box3().setFromPoints(seen).getCenter(new Vector3());
    const slope = Math.tan((FIELD_OF_VIEW * Math.PI) / 360) / MARGIN;
    const distance = seen.reduce((needed, point) => {
      const { x, y, z } = point.sub(centre);
      return Math.max(needed, z + Math.max(Math.abs(x) / camera.aspect, Math.abs(y)) / slope);
    }, this.#size);
    controls.target.copy(centre.applyQuaternion(camera.quaternion)).add(anchor);
    camera.position.copy(controls.target).addScaledVector(toCamera, distance);
    Object.assign(camera, { near: distance / 100, far: distance * 50 }).updateProjectionMatrix();
    Object.assign(controls, { minDistance: distance / 30, maxDistance: distance * 20 }).update();
    this.moved = false;
  }

  /** @param {number} right in radians @param {number} up @param {number} zoom a factor of the distance */
  orbit(right, up, zoom) {
    const offset = this.camera.position.sub(this.controls.target);
    const { radius, phi, theta } = new Spherical().setFromVector3(offset);
    offset.setFromSpherical(new Spherical(radius * zoom, phi - up, theta + right).makeSafe()).add(this.controls.target);
    this.controls.update();
    this.moved = true;
  }

  /** @param {number} right in pixels @param {number} down */
  pan(right, down) {
    this.controls.pan(right, down);
    this.moved = true;
  }

  /** @param {Vector3} to */
  #moveAnchor(to) {
    const step = to.clone().sub(this.anchor);
    for (const point of [this.camera.position, this.controls.target, this.anchor]) point.add(step);
  }

  /**
   * An outline may miss the soles, which most avatars have at 0.
   * @param {number} lowest
   */
  #floorAt(lowest) {
    return Math.abs(lowest) < 0.06 * this.#size ? 0 : lowest;
  }
}
