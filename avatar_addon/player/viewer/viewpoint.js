// The orbiting camera. It frames the clip, stays with the avatar, and keeps what it can of the user's own view.

import { Box3, PerspectiveCamera, Spherical, Vector3 } from "three";
import { OrbitControls } from "three/addons/controls/OrbitControls.js";

import { meanOf } from "./parts.js";

const FIELD_OF_VIEW_DEGREES = 30;
/** The picture is this many times as large as what it frames. */
const MARGIN = 1.2;
/** A little from the avatar's left and from above, in radians. */
const YAW = 0.3;
const PITCH = 0.18;
/** How far an avatar may stray, sideways and up or down, before the camera goes with it; as shares of its size. */
const STRAY = 0.3;
const RISE = 0.3;
/** A lowest point that is within this share of the avatar's size from 0 counts as standing at 0. */
const SOLE_TOLERANCE = 0.06;
/** A figure's clips whose lowest points differ by less than this share of its size have one floor. */
const SAME_FLOOR = 0.005;
/** A front that is shorter than this tells no direction. */
const SHORTEST_FRONT = 1e-3;
/** A zoom or a pan by less than this share of the distance is only rounding. */
const LEAST_ADJUSTMENT = 0.01;
/** The clipping planes and the zoom's ends: so many times nearer or further than the framing distance. */
const CLIPPING = { nearer: 100, further: 50 };
const ZOOM_RANGE = { nearer: 30, further: 20 };

export class Viewpoint {
  camera = new PerspectiveCamera(FIELD_OF_VIEW_DEGREES);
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
  #isFigure = false;
  /** Where the last fitting put the target, from the anchor, and how far the camera from that. */
  #fitted = { target: new Vector3(), distance: 0 };

  /** @param {HTMLCanvasElement} canvas */
  constructor(canvas) {
    this.controls = new OrbitControls(this.camera, canvas);
    this.controls.zoomToCursor = true;
    this.controls.addEventListener("start", () => (this.moved = true));
  }

  /**
   * Takes the measure of a new avatar, and gives its longest side.
   * @param {Vector3[]} rest its outline
   * @param {boolean} isFigure whether it is motion alone. Its outline is then exact, and its rest pose may lie anywhere
   */
  measure(rest, isFigure) {
    this.#isFigure = isFigure;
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
  #anchorAt(poses) {
    const levels = poses.map((pose) => new Box3().setFromPoints(pose).min.y).sort((a, b) => a - b);
    // A capture's T-pose may lie far below the rest of it. The stage lowers the ground for that moment alone.
    const floor = this.#isFigure ? (levels[1] ?? levels[0]) : this.#floorAt(levels[0]);
    const footings = poses.map((pose) => meanOf(pose).setY(this.#home.y));
    const allAreNear = (/** @type {Vector3} */ spot) =>
      footings.every((at) => at.distanceTo(spot) < STRAY * this.#size);
    const middle = allAreNear(this.#home) ? this.#home.clone() : meanOf(footings);
    this.travels = !allAreNear(middle);
    const rise = (floor - this.#home.y) / this.#size;
    const isOnHomeFloor = this.#isFigure ? Math.abs(rise) < SAME_FLOOR : -SOLE_TOLERANCE < rise && rise < RISE;
    this.#moveAnchor(middle.setY(isOnHomeFloor ? this.#home.y : floor));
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
    this.#anchorAt(poses);
    const frontYaw = front.length() > SHORTEST_FRONT ? Math.atan2(front.x, front.z) : 0;
    const toCamera = new Vector3().setFromSphericalCoords(1, Math.PI / 2 - PITCH, frontYaw + YAW);
    this.#fit(poses, toCamera);
    this.moved = false;
  }

  /**
   * Fits them from the angle that the user chose. A view that was zoomed or panned stays, unless it loses the avatar.
   * @param {Vector3[][]} poses
   */
  refit(poses) {
    this.#anchorAt(poses);
    const { camera, controls } = this;
    const panned = controls.target.clone().sub(this.anchor).distanceTo(this.#fitted.target);
    const zoomed = Math.abs(controls.getDistance() - this.#fitted.distance);
    const isAdjusted = Math.max(panned, zoomed) > LEAST_ADJUSTMENT * this.#fitted.distance;
    if (isAdjusted && poses.every((pose) => this.#showsSomeOf(pose))) return;
    this.#fit(poses, camera.position.clone().sub(controls.target).normalize());
  }

  /** @param {Vector3[]} pose */
  #showsSomeOf(pose) {
    const toAnchor = this.anchor.clone().sub(this.#anchorDuring(pose));
    this.camera.updateMatrixWorld();
    return pose.some((point) => {
      const onScreen = point.clone().add(toAnchor).project(this.camera);
      return [...onScreen].every((coordinate) => Math.abs(coordinate) < 1);
    });
  }

  /** @param {Vector3[]} pose */
  #anchorDuring(pose) {
    return this.travels ? meanOf(pose).setY(this.anchor.y) : this.anchor;
  }

  /** @param {Vector3[][]} poses @param {Vector3} toCamera a direction */
  #fit(poses, toCamera) {
    const { camera, controls } = this;
    camera.position.copy(toCamera);
    camera.lookAt(0, 0, 0);

    const seen = this.#pointsInView(poses);
    const centre = new Box3().setFromPoints(seen).getCenter(new Vector3());
    const distance = this.#distanceToFit(seen, centre);
    controls.target.copy(centre).applyQuaternion(camera.quaternion).add(this.anchor);
    camera.position.copy(controls.target).addScaledVector(toCamera, distance);

    camera.near = distance / CLIPPING.nearer;
    camera.far = distance * CLIPPING.further;
    camera.updateProjectionMatrix();
    controls.minDistance = distance / ZOOM_RANGE.nearer;
    controls.maxDistance = distance * ZOOM_RANGE.further;
    controls.update();
    this.#fitted = { target: controls.target.clone().sub(this.anchor), distance };
  }

  /**
   * All that must be seen, in the camera's axes, and from where the anchor is during each pose.
   * @param {Vector3[][]} poses
   */
  #pointsInView(poses) {
    const toView = this.camera.quaternion.clone().invert();
    const seen = poses.flatMap((pose) => {
      const origin = this.#anchorDuring(pose);
      return pose.map((point) => point.clone().sub(origin).applyQuaternion(toView));
    });
    // With room to stand even where this clip crouches, the avatar keeps its size from clip to clip.
    seen.push(new Vector3(), new Vector3(0, this.#height, 0).applyQuaternion(toView));
    return seen;
  }

  /**
   * How far from the centre the camera must be to see all points. It is never less than the avatar's size.
   * @param {Vector3[]} points in the camera's axes
   * @param {Vector3} centre
   */
  #distanceToFit(points, centre) {
    const halfAngle = (FIELD_OF_VIEW_DEGREES * Math.PI) / 360;
    const slope = Math.tan(halfAngle) / MARGIN;
    let distance = this.#size;
    for (const point of points) {
      const { x, y, z } = point.clone().sub(centre);
      const halfHeight = Math.max(Math.abs(x) / this.camera.aspect, Math.abs(y));
      distance = Math.max(distance, z + halfHeight / slope);
    }
    return distance;
  }

  /** @param {number} right in radians @param {number} up @param {number} zoom a factor of the distance */
  orbit(right, up, zoom) {
    const offset = this.camera.position.clone().sub(this.controls.target);
    const { radius, phi, theta } = new Spherical().setFromVector3(offset);
    const turned = new Spherical(radius * zoom, phi - up, theta + right).makeSafe();
    this.camera.position.setFromSpherical(turned).add(this.controls.target);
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
    return !this.#isFigure && Math.abs(lowest) < SOLE_TOLERANCE * this.#size ? 0 : lowest;
  }
}
