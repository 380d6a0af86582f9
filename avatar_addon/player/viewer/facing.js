// Which way an avatar faces in the pose that it has now. The file does not say, and a clip may turn it.
//
// Pairs of left and right bones give a direction to the left, and the front is square to that and to up. Where the
// sides were only guessed, they may be the wrong way round, so the feet are asked which way they point.

import { SkinnedMesh, Vector3 } from "three";

import { bonesOf, headOf, meanOf, meshesOf, spread, tailOf } from "./parts.js";
import { sidesByName, sidesByRole, sidesByShape } from "./sides.js";

/** @import { Object3D } from "three" */

const UP = new Vector3(0, 1, 0);
/** How many vertices of a mesh are searched for a foot's, and how many of those are kept. More cost time. */
const SEARCHED_VERTICES = 5000;
const POINTS_PER_FOOT = 32;
/** Twins that start at one point, as hip joints often do, differ only by rounding: by far less than the widest pair. */
const WIDEST_TO_NARROWEST = 50;
/** How clearly feet must point backwards, as a cosine, to overrule the names of a mirrored rig. */
const AGAINST_NAMES = 0.3;
/** Feet that point no more clearly than this say nothing. */
const SLIGHTEST = 0.05;

export class Facing {
  #root;
  #guessed;
  #isNamed;
  #feet;

  /** @param {Object3D} root at rest */
  constructor(root) {
    const named = sidesByName(root);
    this.#root = root;
    this.#guessed = named ?? sidesByShape(root);
    this.#isNamed = named !== undefined;
    const ankles = this.#guessed?.ankles ?? [];
    this.#feet = ankles.map((ankle) => ({ ankle, middle: footFinder(root, ankle) }));
  }

  /**
   * A level vector, which is zero where nothing tells.
   * @param {Record<string, string>} roles bone names by their VRM roles, as far as they are known
   */
  front(roles) {
    const stated = sidesByRole(this.#root, roles);
    const sides = stated ?? this.#guessed;
    const left = leftOf(sides?.pairs ?? []);
    const front = left.clone().cross(UP);
    if (!stated && this.#isMirrored(left, front)) front.negate();
    return front;
  }

  /** Whether the guessed sides are the wrong way round. @param {Vector3} left @param {Vector3} front for that left */
  #isMirrored(left, front) {
    const ahead = this.#feetAhead(left);
    if (this.#isNamed) return ahead < -AGAINST_NAMES;
    if (Math.abs(ahead) > SLIGHTEST) return ahead < 0;
    // Where the feet do not tell either, the front is the side that is nearer to glTF's.
    return front.z < 0;
  }

  /**
   * From 1 where the feet point forwards for this left, to -1. It is measured from the shins, so any pose will do.
   * @param {Vector3} left
   */
  #feetAhead(left) {
    const cosines = this.#feet.map(({ ankle, middle }) => {
      const shin = headOf(ankle.parent ?? ankle).sub(headOf(ankle));
      const forwards = left.clone().cross(shin).normalize();
      const alongFoot = middle().sub(headOf(ankle)).normalize();
      return forwards.dot(alongFoot);
    });
    return cosines.reduce((sum, cosine) => sum + cosine / cosines.length, 0);
  }
}

/** The mean direction from right bones to their left twins; zero for no pairs. @param {Object3D[][]} pairs */
function leftOf(pairs) {
  const gaps = pairs.map(([left, right]) => headOf(left).sub(headOf(right)));
  const widest = Math.max(0, ...gaps.map((gap) => gap.length()));
  const clearGaps = gaps.filter((gap) => gap.length() > widest / WIDEST_TO_NARROWEST);
  return meanOf(clearGaps.map((gap) => gap.normalize())).normalize();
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
    const searched = spread(skinIndex.count, SEARCHED_VERTICES);
    const vertices = searched.filter((vertex) => inFoot[skinIndex.getX(vertex)]); // by their heaviest bone
    return spread(vertices.length, POINTS_PER_FOOT).map((index) => ({ mesh, vertex: vertices[index] }));
  });
  if (skin.length) return () => meanOf(skin.map(({ mesh, vertex }) => mesh.getVertexPosition(vertex, new Vector3())));
  const toes = bones.slice(1);
  if (toes.length) return () => meanOf(toes.map(headOf));
  return () => tailOf(ankle);
}
