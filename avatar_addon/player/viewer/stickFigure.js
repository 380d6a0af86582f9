// A solid figure for a file that has bones and no meshes.

import {
  Box3,
  CylinderGeometry,
  Group,
  InstancedMesh,
  Matrix4,
  MeshLambertMaterial,
  Quaternion,
  SphereGeometry,
  Vector3,
} from "three";

import { bonesOf, headOf, tailOf } from "./parts.js";

/** @import { Object3D } from "three" */

const COLOUR = 0xf0a43c;
/** A stick's radius, as shares of the figure's size and, at most, of its own length. */
const THICKNESS = 0.016;
const STUBBIEST = 0.3;
/** A joint's radius over its stick's. */
const JOINT_SWELL = 1.35;
/** A stick that has grown to more than this many times its length at rest is not drawn. */
const LONGEST_STRETCH = 1.5;
const SEGMENTS_AROUND = 10;
const JOINT_RINGS = 6;
/** The axis of three.js's cylinder. */
const ALONG = new Vector3(0, 1, 0);

export class StickFigure extends Group {
  #links;
  #radius;
  #sticks;
  #joints;

  /** @param {Object3D} root at rest */
  constructor(root) {
    super();
    this.#links = bonesOf(root).flatMap(linksFrom);
    const box = new Box3().setFromPoints(this.#links.flatMap((link) => link.ends()));
    this.#radius = THICKNESS * Math.max(...box.getSize(new Vector3()));
    const material = new MeshLambertMaterial({ color: COLOUR });
    const openTube = new CylinderGeometry(1, 1, 1, SEGMENTS_AROUND, 1, true);
    const ball = new SphereGeometry(JOINT_SWELL, SEGMENTS_AROUND, JOINT_RINGS);
    this.#sticks = new InstancedMesh(openTube, material, this.#links.length);
    this.#joints = new InstancedMesh(ball, material, 2 * this.#links.length);
    this.#sticks.frustumCulled = false;
    this.#joints.frustumCulled = false;
    this.add(this.#sticks, this.#joints);
  }

  /** The two ends of each stick. A root that stays behind while the hips travel has none. */
  sticks() {
    return this.#links.flatMap(({ ends, restLength }) => {
      const stick = ends();
      return lengthOf(stick) > LONGEST_STRETCH * restLength + this.#radius ? [] : [stick];
    });
  }

  /** The top and the bottom of each joint's ball. */
  outline() {
    const up = new Vector3(0, JOINT_SWELL * this.#radius, 0);
    const joints = this.sticks().flat();
    return joints.flatMap((joint) => [joint.clone().add(up), joint.clone().sub(up)]);
  }

  /** Takes the pose that the bones have now. */
  update() {
    const sticks = this.sticks();
    const matrix = new Matrix4();
    const turn = new Quaternion();
    const scale = new Vector3();
    for (const [index, [from, to]] of sticks.entries()) {
      const length = from.distanceTo(to);
      const radius = Math.min(this.#radius, STUBBIEST * length);
      const direction = length ? to.clone().sub(from).normalize() : ALONG;
      const middle = from.clone().lerp(to, 0.5);
      turn.setFromUnitVectors(ALONG, direction);
      matrix.compose(middle, turn, scale.set(radius, length, radius));
      this.#sticks.setMatrixAt(index, matrix);
      matrix.compose(from, turn, scale.setScalar(radius));
      this.#joints.setMatrixAt(2 * index, matrix);
      matrix.setPosition(to);
      this.#joints.setMatrixAt(2 * index + 1, matrix);
    }
    this.#sticks.count = sticks.length;
    this.#joints.count = 2 * sticks.length;
    this.#sticks.instanceMatrix.needsUpdate = true;
    this.#joints.instanceMatrix.needsUpdate = true;
  }
}

/** One to each child, or else one to its own tail. `ends` follows the pose. @param {Object3D} bone at rest */
function linksFrom(bone) {
  const link = (/** @type {() => Vector3[]} */ ends) => ({ ends, restLength: lengthOf(ends()) });
  if (!bone.children.length) return [link(() => [headOf(bone), tailOf(bone)])];
  return bone.children.map((child) => link(() => [headOf(bone), headOf(child)]));
}

/** @param {Vector3[]} ends */
function lengthOf([from, to]) {
  return from.distanceTo(to);
}
