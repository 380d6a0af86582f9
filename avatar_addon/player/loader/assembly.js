// Builds the three.js objects from the parts that the worker sends.

import {
  AnimationClip,
  Bone,
  Box3,
  BufferAttribute,
  BufferGeometry,
  Group,
  InterpolateDiscrete,
  InterpolateLinear,
  Matrix3,
  Matrix4,
  Mesh,
  NumberKeyframeTrack,
  PropertyBinding,
  QuaternionKeyframeTrack,
  Skeleton,
  SkinnedMesh,
  Sphere,
  VectorKeyframeTrack,
} from "three";

import { Materials } from "./materials.js";
import { WideSkinnedMesh, extraSkinSets } from "./skinning.js";

/** @import { Object3D } from "three" */
/** @import { MeshBuffers } from "./buffers.js" */
/** @import { Keyframes } from "./keyframes.js" */
/** @import { DrawableModel } from "./worker.js" */
/** @typedef {Assembly["avatar"]} Avatar */

const Y_UP = new Matrix4().set(1, 0, 0, 0, 0, 0, 1, 0, 0, -1, 0, 0, 0, 0, 0, 1);
/** @type {Record<string, string>} */
const PROPERTIES = { translation: "position", rotation: "quaternion", scale: "scale" };

export class Assembly {
  #names = new Set();

  /** @param {DrawableModel} model */
  constructor(model) {
    const { name, fps, size, tolerance, error, credits, changes, components = {} } = model;
    const { expressions, gaze, springs, constraints } = components;
    const alive = !!(expressions ?? gaze ?? springs ?? constraints) || model.materials.some(({ toon }) => toon);
    const scene = new Group();
    this.materials = new Materials(model);
    this.bones = model.bones.map((bone) => this.#named(new Bone(), bone.name));
    const skeleton = this.bones.length ? this.#skeleton(model, scene) : undefined;
    this.meshes = model.meshes.map((mesh) => this.#named(this.#mesh(mesh, skeleton), mesh.name));
    for (const mesh of this.meshes) scene.add(mesh);
    this.#named(scene, name).updateMatrixWorld(true);
    const bytes = /** @type {Record<string, number>} */ ({});
    this.avatar = {
      scene,
      scenes: [scene],
      cameras: [],
      animations: /** @type {AnimationClip[]} */ ([]),
      asset: {
        generator: "Avaport",
        copyright: Object.entries(credits)
          .map((credit) => credit.join(": "))
          .join("; "),
      },
      userData: {
        name,
        fps,
        size,
        tolerance,
        error,
        credits,
        changes,
        roles: model.rig.roles,
        components,
        alive,
        bytes,
      },
      /** What the objects were made from, for the alive module. */
      associations: {
        bones: new Map(this.bones.map((bone, index) => [bone, model.bones[index]])),
        meshes: this.meshes,
        materials: this.materials.recipes,
      },
    };
  }

  /** @param {Keyframes} clip */
  addClip({ name, times, tracks, shapes }) {
    const between = (/** @type {boolean} */ stepped) => (stepped ? InterpolateDiscrete : InterpolateLinear);
    const boneTracks = tracks.map(({ bone, part, stepped, values }) => {
      const Track = part === "rotation" ? QuaternionKeyframeTrack : VectorKeyframeTrack;
      return new Track(`${this.bones[bone].name}.${PROPERTIES[part]}`, times.slice(), values, between(stepped));
    });
    const keyTracks = shapes.map(({ mesh, key, stepped, values }) => {
      // three.js takes an index for a name wherever a key is called that.
      const { name: owner, morphTargetDictionary = {}, userData } = this.meshes[mesh];
      const target = key in morphTargetDictionary ? userData.targetNames[key] : key;
      return new NumberKeyframeTrack(
        `${owner}.morphTargetInfluences[${target}]`,
        times.slice(),
        values,
        between(stepped),
      );
    });
    // The mixer divides by the duration, so a single pose lasts one frame.
    const duration = times[times.length - 1] || 1 / this.avatar.userData.fps;
    this.avatar.animations.push(new AnimationClip(name, duration, [...boneTracks, ...keyTracks]));
  }

  /**
   * Tracks find objects by name, so each must be plain and unique.
   * @template {Object3D} T
   * @param {T} object
   * @param {string} name
   */
  #named(object, name) {
    const plain = PropertyBinding.sanitizeNodeName(name) || "_";
    object.name = plain;
    for (let number = 1; this.#names.has(object.name); number++) object.name = `${plain}_${number}`;
    this.#names.add(object.name);
    object.userData.name = name;
    return object;
  }

  /** @param {DrawableModel} model @param {Group} scene */
  #skeleton(model, scene) {
    const rig = this.#named(new Group(), model.rig.name);
    const bones = [...this.bones];
    rig.matrixAutoUpdate = false; // a stretch can shear, which position, quaternion and scale cannot hold
    rig.matrix.setFromMatrix3(new Matrix3().fromArray(model.rig.stretch).transpose()).premultiply(Y_UP);
    model.bones.forEach(({ parent, position, quaternion, length }, bone) => {
      bones[bone].position.fromArray(position);
      bones[bone].quaternion.fromArray(quaternion);
      bones[bone].userData.length = length;
      (bones[parent] ?? rig).add(bones[bone]);
    });
    if (model.meshes.some((mesh) => mesh.attributes.skinIndex?.array.includes(bones.length))) {
      bones.push(this.#named(new Bone(), "neutral_bone"));
      rig.add(bones[bones.length - 1]);
    }
    scene.add(rig).updateMatrixWorld(true);
    return new Skeleton(bones);
  }

  /** @param {MeshBuffers} buffers @param {Skeleton} [skeleton] @returns {Mesh} */
  #mesh(buffers, skeleton) {
    const geometry = new BufferGeometry().setIndex(new BufferAttribute(buffers.index, 1));
    const { keys, groups } = buffers;
    for (const [name, { array, size }] of Object.entries(buffers.attributes)) {
      geometry.setAttribute(name, new BufferAttribute(array, size));
    }
    // Of the rest shape, since three.js would otherwise visit every vertex of every key.
    geometry.boundingBox = new Box3().setFromArray(buffers.attributes.position.array);
    geometry.boundingSphere = geometry.boundingBox.getBoundingSphere(new Sphere());
    if (keys.length) {
      geometry.morphTargetsRelative = true;
      geometry.morphAttributes.position = keys.map(({ name, array }) =>
        Object.assign(new BufferAttribute(array, 3), { name }),
      );
    }
    const skinSets = extraSkinSets(geometry);
    const materials = groups.map(({ slot }) => this.materials.of(buffers, slot, skinSets));
    if (groups.length > 1) groups.forEach(({ start, count }, n) => geometry.addGroup(start, count, n));
    /** @type {new (geometry: BufferGeometry, material?: Mesh["material"]) => Mesh} */
    const Kind = skinSets.length ? WideSkinnedMesh : geometry.hasAttribute("skinIndex") ? SkinnedMesh : Mesh;
    const mesh = new Kind(geometry, groups.length > 1 ? materials : materials[0]);
    mesh.frustumCulled = false; // clips carry it out of its bounds
    if (mesh instanceof SkinnedMesh && skeleton) {
      mesh.bind(skeleton, new Matrix4());
      mesh.boundingSphere = geometry.boundingSphere.clone();
    }
    if (keys.length) {
      mesh.morphTargetInfluences = keys.map((key) => key.value);
      Object.assign(mesh.userData, {
        targetNames: keys.map((key) => key.name),
        targetRanges: keys.map((key) => key.slider),
      });
    }
    return mesh;
  }
}
