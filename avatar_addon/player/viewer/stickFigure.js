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
const JOINT_SWELL = 1.35;
const ALONG = new Vector3(0, 1, 0);

export class StickFigure extends Group {
  #links;
  #radius;
  #sticks;
  #joints;

  /** @param {Object3D} root at rest */
  constructor(root) {
    super();
    this.#links = bonesOf(root).flatMap((bone) =>
      (bone.children.length ? bone.children : [undefined]).map((child) => {
        const ends = () => [headOf(bone), child ? headOf(child) : tailOf(bone)];
        return { ends, restLength: lengthOf(ends()) };
      }),
    );
    const box = new Box3().setFromPoints(this.#links.flatMap((link) => link.ends()));
    this.#radius = THICKNESS * Math.max(...box.getSize(new Vector3()));
    const material = new MeshLambertMaterial({ color: COLOUR });
    this.#sticks = new InstancedMesh(new CylinderGeometry(1, 1, 1, 10, 1, true), material, this.#links.length);
    this.#joints = new InstancedMesh(new SphereGeometry(JOINT_SWELL, 10, 6), material, 2 * this.#links.length);
    this.#sticks.frustumCulled = this.#joints.frustumCulled = false;
    this.add(this.#sticks, this.#joints);
  }

  /** The two ends of each stick. A root that stays behind while the hips travel has none. */
  sticks() {
    return this.#links.flatMap(({ ends, restLength }) => {
      const stick = ends();
      return lengthOf(stick) > 1.5 * restLength + this.#radius ? [] : [stick];
    });
  }

  /** Takes the pose that the bones have now. */
  update() {
    const sticks = this.sticks();
    const [matrix, turn, scale] = [new Matrix4(), new Quaternion(), new Vector3()];
    sticks.forEach(([from, to], index) => {
      const length = from.distanceTo(to);
      const radius = Math.min(this.#radius, STUBBIEST * length);
      turn.setFromUnitVectors(ALONG, length ? to.clone().sub(from).normalize() : ALONG);
      this.#sticks.setMatrixAt(
        index,
        matrix.compose(from.clone().lerp(to, 0.5), turn, scale.set(radius, length, radius)),
      );
      this.#joints.setMatrixAt(2 * index, matrix.compose(from, turn, scale.setScalar(radius)));
      this.#joints.setMatrixAt(2 * index + 1, matrix.setPosition(to));
    });
    this.#sticks.count = sticks.length;
    this.#joints.count = 2 * sticks.length;
    this.#sticks.instanceMatrix.needsUpdate = this.#joints.instanceMatrix.needsUpdate = true;
  }
}

/** @param {Vector3[]} ends */
function lengthOf([from, to]) {
  return from.distanceTo(to);
}
