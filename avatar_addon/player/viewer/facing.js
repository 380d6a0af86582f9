// Which way an avatar faces in the pose that it has now. The file does not say, and a clip may turn it.

import { SkinnedMesh, Vector3 } from "three";

import { bonesOf, headOf, meanOf, meshesOf, spread, tailOf } from "./parts.js";
import { sidesByName, sidesByRole, sidesByShape } from "./sides.js";

/** @import { Object3D } from "three" */

const UP = new Vector3(0, 1, 0);
const POINTS_PER_FOOT = 32;
/** How clearly feet must point backwards, as a cosine, to overrule the names of a mirrored rig. */
const AGAINST_NAMES = 0.3;
/** Feet that point no more clearly than this say nothing. */
const SLIGHTEST = 0.05;

export class Facing {
  #root;
  #guessed;
  #named;
  #feet;

  /** @param {Object3D} root at rest */
  constructor(root) {
    const named = sidesByName(root);
    this.#root = root;
    this.#guessed = named ?? sidesByShape(root);
    this.#named = !!named;
    this.#feet = (this.#guessed?.ankles ?? []).map((ankle) => ({ ankle, middle: footFinder(root, ankle) }));
  }

  /**
   * A level vector, which is zero where nothing tells.
   * @param {Record<string, string>} roles bone names by their VRM roles, as far as they are known
   */
  front(roles) {
    const stated = sidesByRole(this.#root, roles);
    const gaps = (stated ?? this.#guessed)?.pairs.map(([left, right]) => headOf(left).sub(headOf(right))) ?? [];
    const widest = Math.max(0, ...gaps.map((gap) => gap.length()));
    // Twins that start at one point, as hip joints often do, differ only by rounding.
    const left = meanOf(gaps.filter((gap) => gap.length() > widest / 50).map((gap) => gap.normalize())).normalize();
    const front = left.clone().cross(UP);
    if (stated) return front;
    const ahead = this.#feetAhead(left);
    if (this.#named) return ahead < -AGAINST_NAMES ? front.negate() : front;
    // Where the feet do not tell either, it is the side that is nearer to glTF's front.
    return (Math.abs(ahead) > SLIGHTEST ? ahead : front.z) < 0 ? front.negate() : front;
  }

  /**
   * From 1 where the feet point forwards for this left, to -1. It is measured from the shins, so any pose will do.
   * @param {Vector3} left
   */
  #feetAhead(left) {
    const cosines = this.#feet.map(({ ankle, middle }) => {
      const shin = headOf(ankle.parent ?? ankle).sub(headOf(ankle));
      return left
        .clone()
        .cross(shin)
        .normalize()
        .dot(middle().sub(headOf(ankle)).normalize());
    });
    return cosines.reduce((sum, cosine) => sum + cosine / cosines.length, 0);
  }
}

/**
 * A function that gives the middle of a foot: of its skin, or else of its bones.
 * @param {Object3D} root
 * @param {Object3D} ankle
 */
function footFinder(root, ankle) {
  const bones = bonesOf(ankle);
  const skin = meshesOf(root).flatMap((mesh) => {
    if (!(mesh instanceof SkinnedMesh)) return [];
    const inFoot = mesh.skeleton.bones.map((bone) => bones.includes(bone));
    const { skinIndex } = mesh.geometry.attributes;
    const vertices = spread(skinIndex.count, 5000).filter((vertex) => inFoot[skinIndex.getX(vertex)]);
    return spread(vertices.length, POINTS_PER_FOOT).map((index) => ({ mesh, vertex: vertices[index] }));
  });
  if (skin.length) return () => meanOf(skin.map(({ mesh, vertex }) => mesh.getVertexPosition(vertex, new Vector3())));
  return () => (bones.length > 1 ? meanOf(bones.slice(1).map(headOf)) : tailOf(ankle));
}
