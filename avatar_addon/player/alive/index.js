// Brings a loaded avatar to life, as VRM 1.0 describes: toon shading, gaze, expressions, constraints and springs.

import { Acting } from "./acting.js";
import { Constraints } from "./constraints.js";
import { Face } from "./face.js";
import { Gaze } from "./gaze.js";
import { Rig } from "./rig.js";
import { Springs } from "./springs.js";
import { Toon } from "./toon.js";

/** @import { AnimationAction, Mesh, Vector3 } from "three" */
/** @import { Avatar } from "../loader/assembly.js" */

export class Alive {
  /** The point in the world that the eyes follow. With none, they are left to the clip. @type {Vector3 | null} */
  target = null;
  #toon;
  #face;
  #acting;
  #gaze;
  #constraints;
  #springs;

  /**
   * Replaces the avatar's toon materials, so make only one for each avatar. Its images and clips may still be to come.
   * @param {Avatar} avatar in any pose
   */
  constructor(avatar) {
    const { components, roles } = avatar.userData;
    const rig = new Rig(avatar);
    this.#toon = new Toon(avatar);
    this.#face = new Face(components.expressions?.items ?? [], avatar.associations.meshes, this.#toon.recipes);
    /** Each expression's weight by its name. Set them from 0 to 1. */
    this.expressions = new Map(this.#face.names.map((name) => [name, 0]));
    this.#acting = new Acting(components.acting?.clips ?? {}, this.expressions);
    const restorePose = rig.putAtRest();
    this.#gaze = new Gaze(components.gaze, rig, roles);
    this.#constraints = new Constraints(components.constraints?.items ?? [], rig);
    this.#springs = new Springs(components.springs, rig);
    restorePose();
    this.reset();
  }

  /**
   * Call it for each frame, after the mixer. Says whether the picture has changed since it last said so.
   * @param {number} seconds since the last call
   * @param {AnimationAction} [action] the clip that plays, in case it acts with expressions or gaze
   */
  update(seconds, action) {
    let angles = this.#acting.update(action) ?? null;
    if (!angles && this.target) angles = this.#gaze.anglesTo(this.target);
    const changes = [
      this.#gaze.turnEyes(angles),
      this.#face.update(this.expressions, this.#gaze.weights(angles)),
      this.#constraints.update(),
      this.#springs.update(seconds),
      this.#toon.update(seconds),
    ];
    return changes.includes(true);
  }

  /** How much of a shape key's value comes from expressions. @param {Mesh} mesh @param {number} index */
  addedTo(mesh, index) {
    return this.#face.addedTo(mesh, index);
  }

  /** Sets the value to which expressions add. @param {Mesh} mesh @param {number} index @param {number} value */
  setKey(mesh, index, value) {
    this.#face.clear();
    if (mesh.morphTargetInfluences) mesh.morphTargetInfluences[index] = value;
  }

  /**
   * Gives the shape keys and eyes back until the next update, and lets the springs start afresh from that.
   * Call it before another clip starts, since the mixer remembers what it finds, and when the avatar jumps elsewhere.
   */
  reset() {
    this.#acting.release(); // now, or the next update would undo a weight that is set before it
    this.#gaze.turnEyes(null);
    this.#face.clear();
    this.#springs.reset();
  }
}
