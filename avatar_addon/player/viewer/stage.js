// The picture: lights, the orbiting camera, and the avatar on show.

import {
  Box3,
  DirectionalLight,
  HemisphereLight,
  PerspectiveCamera,
  Scene,
  SkeletonHelper,
  SkinnedMesh,
  Spherical,
  Texture,
  Vector3,
  WebGLRenderer,
} from "three";
import { OrbitControls } from "three/addons/controls/OrbitControls.js";

/** @import { Mesh, Object3D } from "three" */

const FIELD_OF_VIEW = 30;
const MARGIN = 1.15;
const POINTS_PER_MESH = 240;

/** @param {Object3D} root */
export function meshesOf(root) {
  return /** @type {Mesh[]} */ (root.getObjectsByProperty("isMesh", true));
}

export class Stage {
  /** Whether the picture is out of date. A still one is not drawn again, which spares a phone's battery. */
  stale = true;
  scene = new Scene();
  camera = new PerspectiveCamera(FIELD_OF_VIEW);
  /** @type {SkeletonHelper | undefined} */
  #skeleton;
  /** Kept until the next, since its shaders go with it. @type {Object3D | undefined} */
  #standIn;
  /** Where the avatar last was, while the camera travels with it. @type {Vector3 | undefined} */
  #followed;

  /** @param {HTMLCanvasElement} canvas */
  constructor(canvas) {
    this.canvas = canvas;
    this.renderer = new WebGLRenderer({ canvas, alpha: true, antialias: true });
    this.controls = new OrbitControls(this.camera, canvas);
    this.controls.addEventListener("change", () => (this.stale = true));
    const key = new DirectionalLight(0xffffff, 2);
    key.position.set(-1, 1.2, 2);
    this.scene.add(this.camera.add(key, key.target), new HemisphereLight(0xffffff, 0x70747c, 1.5));
    new ResizeObserver(() => this.#resize()).observe(canvas);
    this.#resize();
  }

  /**
   * Compiles the shaders of the avatar that is on its way.
   * @param {Object3D} standIn
   */
  rehearse(standIn) {
    discard(this.#standIn);
    this.#standIn = standIn;
    this.renderer.render(this.scene.add(standIn), this.camera);
    standIn.removeFromParent();
  }

  /**
   * In place of the avatar before.
   * @param {Object3D} root
   */
  show(root) {
    discard(this.#skeleton?.root);
    this.#skeleton?.removeFromParent().dispose();
    this.#skeleton = new SkeletonHelper(root);
    this.scene.add(root, this.#skeleton);
    this.camera.position.set(0.3, 0.15, 1).add(this.controls.target);
    this.frame([this.bounds()]);
  }

  /** @param {{skeleton: boolean, wireframe: boolean}} switches */
  style({ skeleton, wireframe }) {
    if (this.#skeleton) this.#skeleton.visible = skeleton;
    for (const material of meshesOf(this.scene).flatMap((mesh) => mesh.material)) {
      Object.assign(material, { wireframe });
    }
    this.stale = true;
  }

  /** Roughly, of the avatar as it is posed now. */
  bounds() {
    const box = new Box3();
    const point = new Vector3();
    this.scene.updateMatrixWorld();
    for (const mesh of meshesOf(this.scene)) {
      const { count } = mesh.geometry.attributes.position;
      const stride = Math.ceil(count / POINTS_PER_MESH);
      for (let vertex = 0; vertex < count; vertex += stride) box.expandByPoint(mesh.getVertexPosition(vertex, point));
    }
    for (const bone of box.isEmpty() ? (this.#skeleton?.bones ?? []) : []) {
      box.expandByPoint(bone.getWorldPosition(point));
    }
    return box.isEmpty() ? box.expandByPoint(point) : box;
  }

  /**
   * Fits all these poses into the picture. The camera travels with an avatar that goes far.
   * @param {Box3[]} poses
   */
  frame(poses) {
    const joined = (/** @type {Box3[]} */ boxes) => boxes.reduce((all, box) => all.union(box), new Box3());
    const across = (/** @type {Box3} */ box) => box.getSize(new Vector3()).length();
    const onTheSpot = joined(poses.map((box) => box.clone().translate(footing(box).negate())));
    const travels = across(joined(poses)) > 1.5 * across(onTheSpot);
    const box = travels ? onTheSpot : joined(poses);
    const { camera, controls } = this;
    const size = box.getSize(new Vector3());
    const depth = Math.max(size.x, size.z);
    const height = Math.max(size.y, depth / camera.aspect) || 1;
    const distance = (MARGIN * height) / 2 / Math.tan((FIELD_OF_VIEW * Math.PI) / 360) + size.z / 2;
    camera.position.sub(controls.target).setLength(distance).add(box.getCenter(controls.target));
    Object.assign(camera, { near: distance / 100, far: distance * 50 }).updateProjectionMatrix();
    Object.assign(controls, { minDistance: distance / 30, maxDistance: distance * 20 }).update();
    this.#followed = travels ? new Vector3() : undefined;
    this.stale = true;
  }

  /** @param {number} right in radians @param {number} up @param {number} zoom a factor of the distance */
  orbit(right, up, zoom) {
    const offset = this.camera.position.sub(this.controls.target);
    const { radius, phi, theta } = new Spherical().setFromVector3(offset);
    offset.setFromSpherical(new Spherical(radius * zoom, phi - up, theta + right).makeSafe()).add(this.controls.target);
    this.controls.update();
  }

  draw() {
    if (!this.stale) return;
    if (this.#followed) {
      const step = footing(this.bounds()).sub(this.#followed);
      for (const point of [this.camera.position, this.controls.target, this.#followed]) point.add(step);
    }
    this.renderer.render(this.scene, this.camera);
    this.stale = false;
  }

  #resize() {
    const { clientWidth: width, clientHeight: height } = this.canvas;
    if (!width || !height) return;
    this.renderer.setDrawingBufferSize(width, height, Math.min(devicePixelRatio, 2));
    this.camera.aspect = width / height;
    this.camera.updateProjectionMatrix();
    this.stale = true;
  }
}

/**
 * Frees what it holds on the graphics card.
 * @param {Object3D} [root]
 */
function discard(root) {
  for (const mesh of root ? meshesOf(root.removeFromParent()) : []) {
    const materials = [mesh.material].flat();
    const textures = materials.flatMap(Object.values).filter((value) => value instanceof Texture);
    for (const held of [mesh.geometry, ...materials, ...textures]) held.dispose();
    if (mesh instanceof SkinnedMesh) mesh.skeleton.dispose();
  }
}

/**
 * The point on the ground below a box's middle.
 * @param {Box3} box
 */
function footing(box) {
  return box.getCenter(new Vector3()).setY(0);
}
