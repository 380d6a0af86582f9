// The picture: lights, the ground, and the avatar on show.

import {
  DirectionalLight,
  Group,
  HemisphereLight,
  InstancedMesh,
  Scene,
  ShaderMaterial,
  SkeletonHelper,
  SkinnedMesh,
  Texture,
  Vector3,
  WebGLRenderer,
} from "three";

import { Ground } from "./ground.js";
import { meshesOf, spread } from "./parts.js";
import { Pointer } from "./pointer.js";
import { StickFigure } from "./stickFigure.js";
import { Viewpoint } from "./viewpoint.js";

/** @import { Object3D } from "three" */

const POINTS_PER_MESH = 240;

export class Stage {
  /** Whether the picture is out of date. A still one is not drawn again, which spares a phone's battery. */
  stale = true;
  scene = new Scene();
  ground = new Ground();
  /** @type {Object3D} */
  avatar = new Group();
  /** @type {SkeletonHelper | undefined} */
  #skeleton;
  /** @type {StickFigure | undefined} */
  #figure;
  /** Kept until the next, since its shaders go with it. @type {Object3D | undefined} */
  #standIn;

  /** @param {HTMLCanvasElement} canvas */
  constructor(canvas) {
    this.canvas = canvas;
    this.renderer = new WebGLRenderer({ canvas, alpha: true, antialias: true });
    this.viewpoint = new Viewpoint(canvas);
    this.pointer = new Pointer(canvas);
    this.viewpoint.controls.addEventListener("change", () => (this.stale = true));
    const key = new DirectionalLight(0xffffff, 2);
    key.position.set(-1, 1.2, 2);
    this.scene.add(
      this.viewpoint.camera.add(key, key.target),
      new HemisphereLight(0xffffff, 0x70747c, 1.5),
      this.ground,
    );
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
    this.renderer.render(this.scene.add(standIn), this.viewpoint.camera);
    standIn.removeFromParent();
  }

  /**
   * In place of the avatar before.
   * @param {Object3D} avatar at rest
   */
  show(avatar) {
    discard(this.avatar);
    discard(this.#figure);
    this.#skeleton?.removeFromParent().dispose();
    this.avatar = avatar;
    this.#skeleton = new SkeletonHelper(avatar);
    this.#figure = meshesOf(avatar).length ? undefined : new StickFigure(avatar);
    this.scene.add(avatar, this.#skeleton, ...(this.#figure ? [this.#figure] : []));
    this.ground.fit(this.viewpoint.meet(this.outline()));
    this.stale = true;
  }

  /** @param {{skeleton: boolean, wireframe: boolean}} switches */
  style({ skeleton, wireframe }) {
    if (this.#skeleton) this.#skeleton.visible = skeleton;
    for (const material of meshesOf(this.#figure ?? this.avatar).flatMap((mesh) => mesh.material)) {
      Object.assign(material, { wireframe });
    }
    this.stale = true;
  }

  /** Some points of the avatar as it is posed now; at least one. */
  outline() {
    this.avatar.updateMatrixWorld();
    const points =
      this.#figure?.sticks().flat() ??
      meshesOf(this.avatar).flatMap((mesh) => {
        const vertices = spread(mesh.geometry.attributes.position.count, POINTS_PER_MESH);
        return vertices.map((vertex) => mesh.getVertexPosition(vertex, new Vector3()));
      });
    return points.length ? points : [new Vector3()];
  }

  draw() {
    if (!this.stale) return;
    this.avatar.updateMatrixWorld();
    this.#figure?.update();
    if (this.viewpoint.travels) this.viewpoint.follow(this.outline());
    this.ground.position.copy(this.viewpoint.anchor);
    this.renderer.render(this.scene, this.viewpoint.camera);
    this.stale = false;
  }

  #resize() {
    const { clientWidth: width, clientHeight: height } = this.canvas;
    if (!width || !height) return;
    this.renderer.setDrawingBufferSize(width, height, Math.min(devicePixelRatio, 2));
    Object.assign(this.viewpoint.camera, { aspect: width / height }).updateProjectionMatrix();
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
    const uniforms = materials.flatMap((each) => (each instanceof ShaderMaterial ? Object.values(each.uniforms) : []));
    const textures = [...materials, ...uniforms].flatMap(Object.values).filter((value) => value instanceof Texture);
    for (const held of [mesh.geometry, ...materials, ...textures]) held.dispose();
    if (mesh instanceof SkinnedMesh) mesh.skeleton.dispose();
    if (mesh instanceof InstancedMesh) mesh.dispose();
  }
}
