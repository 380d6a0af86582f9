// The picture: lights, the ground, and the avatar on show.

import {
  Group,
  InstancedMesh,
  Scene,
  ShaderMaterial,
  SkeletonHelper,
  SkinnedMesh,
  Texture,
  Vector3,
  WebGLRenderer,
} from "three";
import { addLights } from "../loader/lights.js";

import { Ground } from "./ground.js";
import { meshesOf, spread } from "./parts.js";
import { Pointer } from "./pointer.js";
import { StickFigure } from "./stickFigure.js";
import { Viewpoint } from "./viewpoint.js";

/** @import { Material, Mesh, Object3D } from "three" */

/** In an outline, which is skinned on the CPU in each frame of a clip that travels. */
const POINTS_PER_MESH = 240;
/** Denser screens are drawn at this ratio, which trades sharpness for speed. */
const HIGHEST_PIXEL_RATIO = 2;

export class Stage {
  /** Whether the picture is out of date. A still one is not drawn again, which spares a phone's battery. */
  stale = true;
  /** Called when the picture has taken another shape. */
  onresize = () => {};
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
    addLights(this.scene, this.viewpoint.camera);
    this.scene.add(this.ground);
    new ResizeObserver(() => this.#resize()).observe(canvas);
    this.#resize();
  }

  /**
   * Compiles the shaders of the avatar that is on its way.
   * @param {Object3D} standIn
   */
  compileShaders(standIn) {
    discard(this.#standIn);
    this.#standIn = standIn;
    this.scene.add(standIn);
    this.renderer.render(this.scene, this.viewpoint.camera);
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
    this.scene.add(avatar, this.#skeleton);
    if (this.#figure) this.scene.add(this.#figure);
    const size = this.viewpoint.measure(this.outline(), this.#figure !== undefined);
    this.ground.fit(size);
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
    const points = this.#figure ? this.#figure.outline() : meshesOf(this.avatar).flatMap(samplePoints);
    return points.length ? points : [new Vector3()];
  }

  draw() {
    if (!this.stale) return;
    this.avatar.updateMatrixWorld();
    this.#figure?.update();
    if (this.viewpoint.travels) this.viewpoint.follow(this.outline());
    this.ground.position.copy(this.viewpoint.anchor);
    // A capture may dip between the sampled poses, and its first frame is often a T-pose with the hips at 0.
    if (this.#figure) this.ground.position.y = Math.min(this.ground.position.y, ...this.outline().map(({ y }) => y));
    this.renderer.render(this.scene, this.viewpoint.camera);
    this.stale = false;
  }

  #resize() {
    const { clientWidth: width, clientHeight: height } = this.canvas;
    if (!width || !height) return;
    this.renderer.setDrawingBufferSize(width, height, Math.min(devicePixelRatio, HIGHEST_PIXEL_RATIO));
    this.viewpoint.camera.aspect = width / height;
    this.viewpoint.camera.updateProjectionMatrix();
    this.onresize();
    this.stale = true;
  }
}

/** Some of its vertices, as they are posed. @param {Mesh} mesh */
function samplePoints(mesh) {
  const vertices = spread(mesh.geometry.attributes.position.count, POINTS_PER_MESH);
  return vertices.map((vertex) => mesh.getVertexPosition(vertex, new Vector3()));
}

/** In its properties, or in its shader's uniforms. @param {Material} material */
function texturesOf(material) {
  const uniforms = material instanceof ShaderMaterial ? Object.values(material.uniforms) : [];
  const values = [material, ...uniforms].flatMap(Object.values);
  return values.filter((value) => value instanceof Texture);
}

/**
 * Frees what it holds on the graphics card.
 * @param {Object3D} [root]
 */
function discard(root) {
  if (!root) return;
  root.removeFromParent();
  for (const mesh of meshesOf(root)) {
    const materials = [mesh.material].flat();
    const textures = materials.flatMap(texturesOf);
    for (const held of [mesh.geometry, ...materials, ...textures]) held.dispose();
    if (mesh instanceof SkinnedMesh) mesh.skeleton.dispose();
    if (mesh instanceof InstancedMesh) mesh.dispose();
  }
}
