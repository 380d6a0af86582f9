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

/** From the file's space, with Z up, to three.js's. */
const Y_UP = new Matrix4().set(1, 0, 0, 0, 0, 0, 1, 0, 0, -1, 0, 0, 0, 0, 0, 1);
/** three.js's property for each part of a pose. @type {Record<string, string>} */
const PROPERTIES = { translation: "position", rotation: "quaternion", scale: "scale" };

export class Assembly {
  #names = new Set();

  /** Bones are named first, then the rig, meshes and scene, so a bone keeps its name. @param {DrawableModel} model */
  constructor(model) {
    const scene = new Group();
    this.materials = new Materials(model);
    this.bones = model.bones.map((bone) => this.#giveName(new Bone(), bone.name));
    const skeleton = this.bones.length ? this.#addSkeleton(model, scene) : undefined;
    this.meshes = model.meshes.map((mesh) => this.#giveName(this.#makeMesh(mesh, skeleton), mesh.name));
    for (const mesh of this.meshes) scene.add(mesh);
    this.#giveName(scene, model.name);
    scene.updateMatrixWorld(true);
    this.avatar = {
      scene,
      scenes: [scene],
      cameras: [],
      animations: /** @type {AnimationClip[]} */ ([]),
      asset: { generator: "Avaport", copyright: copyrightLine(model.credits) },
      userData: userDataOf(model),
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
    const boneTracks = tracks.map(({ bone, part, stepped, values }) => {
      const Track = part === "rotation" ? QuaternionKeyframeTrack : VectorKeyframeTrack;
      const path = `${this.bones[bone].name}.${PROPERTIES[part]}`;
      return new Track(path, times.slice(), values, interpolation(stepped));
    });
    const keyTracks = shapes.map(({ mesh, key, stepped, values }) => {
      const path = influencePath(this.meshes[mesh], key);
      return new NumberKeyframeTrack(path, times.slice(), values, interpolation(stepped));
    });
    // The mixer divides by the duration, so a single pose lasts one frame.
    const duration = times[times.length - 1] || 1 / this.avatar.userData.fps;
    this.avatar.animations.push(new AnimationClip(name, duration, [...boneTracks, ...keyTracks]));
  }

  /** @param {Float32Array[][]} normals by mesh and shape key: what it adds to each vertex's normal */
  addMorphNormals(normals) {
    for (const [index, { geometry }] of this.meshes.entries()) {
      if (!normals[index].length) continue;
      geometry.morphAttributes.normal = normals[index].map((array) => new BufferAttribute(array, 3));
      geometry.dispose(); // a renderer that has drawn it would keep its texture of morph targets, with the old ones
    }
  }

  /**
   * Tracks find objects by name, so each must be plain and unique.
   * @template {Object3D} T
   * @param {T} object
   * @param {string} name
   */
  #giveName(object, name) {
    const plain = PropertyBinding.sanitizeNodeName(name) || "_";
    object.name = plain;
    for (let number = 1; this.#names.has(object.name); number++) object.name = `${plain}_${number}`;
    this.#names.add(object.name);
    object.userData.name = name;
    return object;
  }

  /** @param {DrawableModel} model @param {Group} scene */
  #addSkeleton(model, scene) {
    const rig = this.#giveName(new Group(), model.rig.name);
    const stretch = new Matrix3().fromArray(model.rig.stretch).transpose(); // the file has it by rows
    rig.matrixAutoUpdate = false; // a stretch can shear, which position, quaternion and scale cannot hold
    rig.matrix.setFromMatrix3(stretch).premultiply(Y_UP);

    const bones = [...this.bones];
    for (const [index, rest] of model.bones.entries()) {
      const bone = bones[index];
      bone.position.fromArray(rest.position);
      bone.quaternion.fromArray(rest.quaternion);
      bone.userData.length = rest.length;
      const parent = bones[rest.parent] ?? rig;
      parent.add(bone);
    }

    // The buffers give vertices that have no bones to one more bone, which never moves.
    const needsStillBone = model.meshes.some((mesh) => mesh.attributes.skinIndex?.array.includes(bones.length));
    if (needsStillBone) {
      const stillBone = this.#giveName(new Bone(), "neutral_bone");
      bones.push(stillBone);
      rig.add(stillBone);
    }
    scene.add(rig).updateMatrixWorld(true);
    return new Skeleton(bones);
  }

  /** @param {MeshBuffers} buffers @param {Skeleton} [skeleton] @returns {Mesh} */
  #makeMesh(buffers, skeleton) {
    const { keys, groups } = buffers;
    const geometry = geometryOf(buffers);
    const skinSets = extraSkinSets(geometry);
    const materials = groups.map(({ slot }) => this.materials.of(buffers, slot, skinSets));
    const MeshClass = meshClassFor(geometry);
    const mesh = new MeshClass(geometry, groups.length > 1 ? materials : materials[0]);
    mesh.frustumCulled = false; // clips carry it out of its bounds
    if (mesh instanceof SkinnedMesh && skeleton) {
      mesh.bind(skeleton, new Matrix4());
      mesh.boundingSphere = /** @type {Sphere} */ (geometry.boundingSphere).clone();
    }
    if (keys.length) {
      mesh.morphTargetInfluences = keys.map((key) => key.value);
      mesh.userData.targetNames = keys.map((key) => key.name);
      mesh.userData.targetRanges = keys.map((key) => key.slider);
    }
    return mesh;
  }
}

/** @param {Record<string, string>} credits */
function copyrightLine(credits) {
  const terms = Object.entries(credits).map(([term, value]) => `${term}: ${value}`);
  return terms.join("; ");
}

/** Its `bytes` are filled in when the file has ended. @param {DrawableModel} model */
function userDataOf(model) {
  const { name, fps, size, tolerance, error, credits, changes, components = {} } = model;
  const { expressions, gaze, springs, constraints } = components;
  const hasToon = model.materials.some(({ toon }) => toon);
  const alive = Boolean(expressions || gaze || springs || constraints || hasToon);
  const bytes = /** @type {Record<string, number>} */ ({});
  return { name, fps, size, tolerance, error, credits, changes, roles: model.rig.roles, components, alive, bytes };
}

/** @param {MeshBuffers} buffers */
function geometryOf({ index, attributes, keys, groups }) {
  const geometry = new BufferGeometry().setIndex(new BufferAttribute(index, 1));
  for (const [name, { array, size }] of Object.entries(attributes)) {
    geometry.setAttribute(name, new BufferAttribute(array, size));
  }
  // Of the rest shape, since three.js would otherwise visit every vertex of every key.
  geometry.boundingBox = new Box3().setFromArray(attributes.position.array);
  geometry.boundingSphere = geometry.boundingBox.getBoundingSphere(new Sphere());
  if (keys.length) {
    geometry.morphTargetsRelative = true;
    geometry.morphAttributes.position = keys.map(({ name, array }) =>
      Object.assign(new BufferAttribute(array, 3), { name }),
    );
    // The true ones come last. With these in their place, the shaders need not be compiled again then.
    const unturned = new BufferAttribute(new Float32Array(attributes.normal.array.length), 3);
    geometry.morphAttributes.normal = keys.map(() => unturned);
  }
  if (groups.length > 1) {
    for (const [material, { start, count }] of groups.entries()) geometry.addGroup(start, count, material);
  }
  return geometry;
}

/**
 * @param {BufferGeometry} geometry
 * @returns {new (geometry: BufferGeometry, material?: Mesh["material"]) => Mesh}
 */
function meshClassFor(geometry) {
  if (extraSkinSets(geometry).length) return WideSkinnedMesh;
  if (geometry.hasAttribute("skinIndex")) return SkinnedMesh;
  return Mesh;
}

/** @param {boolean} stepped */
function interpolation(stepped) {
  return stepped ? InterpolateDiscrete : InterpolateLinear;
}

/** How a track names a shape key. @param {Mesh} mesh @param {number} key its index */
function influencePath({ name, morphTargetDictionary = {}, userData }, key) {
  // three.js takes an index for a name wherever a key is called that.
  const target = key in morphTargetDictionary ? userData.targetNames[key] : key;
  return `${name}.morphTargetInfluences[${target}]`;
}
