// Where the pointer is, as a point for the avatar to look at.

import { Vector2, Vector3 } from "three";

/** How far from the camera to the avatar the point lies. Nearer to the avatar, the eyes turn further. */
const DEPTH = 0.85;

export class Pointer {
  /** From -1 to 1 across the picture. @type {Vector2 | undefined} */
  #place;

  /** @param {HTMLCanvasElement} canvas */
  constructor(canvas) {
    for (const type of /** @type {const} */ (["pointerdown", "pointermove"])) {
      canvas.addEventListener(type, ({ offsetX, offsetY }) => {
        const right = (2 * offsetX) / canvas.clientWidth - 1;
        const up = 1 - (2 * offsetY) / canvas.clientHeight;
        this.#place = new Vector2(right, up);
      });
    }
    canvas.addEventListener("pointerleave", () => (this.#place = undefined));
  }

  /** Null while it is not over the picture. @param {import("./viewpoint.js").Viewpoint} viewpoint */
  pointIn({ camera, controls }) {
    if (!this.#place) return null;
    const along = new Vector3(this.#place.x, this.#place.y, 0).applyMatrix4(camera.projectionMatrixInverse);
    const depth = DEPTH * controls.getDistance();
    return camera.localToWorld(along.multiplyScalar(depth / -along.z));
  }
}
