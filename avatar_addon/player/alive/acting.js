// What a clip does with expressions and with the gaze.

/** @import { AnimationAction } from "three" */
/** @import { Components } from "../decoder/version2/components.js" */
/** @typedef {NonNullable<Components["acting"]>["clips"]} Acts */

export class Acting {
  #acts;
  #weights;
  /** @type {Acts[string] | undefined} */
  #act;
  #time = 0;

  /** @param {Acts} acts by the clip's name @param {Map<string, number>} weights which it sets */
  constructor(acts, weights) {
    this.#acts = new Map(Object.entries(acts));
    this.#weights = weights;
  }

  /**
   * Gives the gaze's angles, if the clip has any. While the clip stands still, its expressions may be set by hand.
   * @param {AnimationAction} [action]
   */
  update(action) {
    const act = action && this.#acts.get(action.getClip().name);
    const time = action?.time ?? 0;
    if (act !== this.#act || time !== this.#time) {
      this.release();
      for (const [name, curve] of Object.entries(act?.expressions ?? {})) this.#set(name, valueAt(curve, time));
    }
    this.#act = act;
    this.#time = time;
    return act?.gaze?.map((curve) => valueAt(curve, time));
  }

  /** Takes the clip's expressions back. */
  release() {
    for (const name of Object.keys(this.#act?.expressions ?? {})) this.#set(name, 0);
    this.#act = undefined;
  }

  /** @param {string} name @param {number} weight */
  #set(name, weight) {
    if (this.#weights.has(name)) this.#weights.set(name, weight);
  }
}

/**
 * Linear between the curve's points, and level beyond its ends.
 * @param {{seconds: number[], values: number[]}} curve
 * @param {number} time
 */
function valueAt({ seconds, values }, time) {
  const next = seconds.findIndex((moment) => moment > time);
  if (next === 0) return values[0];
  if (next < 0) return values[values.length - 1];
  const previous = next - 1;
  const fraction = (time - seconds[previous]) / (seconds[next] - seconds[previous]);
  return values[previous] + fraction * (values[next] - values[previous]);
}
