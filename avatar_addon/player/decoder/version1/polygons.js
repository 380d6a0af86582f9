// Faces as half-edges. A corner stands for the half-edge from its vertex to that of the next corner.

import { groupBy, startsOf } from "../arithmetic.js";

export class Polygons {
  /**
   * @param {Int32Array} sizes corners per face
   * @param {Int32Array} vertex of each corner
   * @param {number} count of vertices
   */
  constructor(sizes, vertex, count) {
    this.sizes = sizes;
    this.vertex = vertex;
    this.count = count;
    this.starts = startsOf(sizes);
    this.face = new Int32Array(vertex.length);
    this.next = new Int32Array(vertex.length);
    this.previous = new Int32Array(vertex.length);
    const ends = new Int32Array(vertex.length);
    for (let face = 0; face < sizes.length; face++) {
      const end = this.starts[face + 1];
      for (let corner = this.starts[face], before = end - 1; corner < end; before = corner++) {
        this.face[corner] = face;
        this.next[before] = corner;
        this.previous[corner] = before;
        ends[before] = vertex[corner];
      }
    }
    /** -1 for none. */
    this.opposite = new Int32Array(vertex.length).fill(-1);
    /** The vertices that share an edge with `v`, ascending, from `first[v]` to `first[v + 1]`. */
    this.around = new Int32Array(2 * vertex.length);
    this.first = new Int32Array(count + 1);
    /** Those before this place are lower than `v`: its ring. */
    this.ringEnd = new Int32Array(count);
    this.#join(ends);
  }

  /**
   * Merges each vertex's leaving and arriving half-edges, both sorted by their other end.
   * @param {Int32Array} ends
   */
  #join(ends) {
    const { vertex, count, opposite, around, first, ringEnd } = this;
    const leaving = groupBy(vertex, count, groupBy(ends, count).order);
    const arriving = groupBy(ends, count, leaving.order);
    for (let v = 0, out = 0, into = 0, filled = 0; v < count; v++) {
      const outEnd = leaving.starts[v + 1];
      const intoEnd = arriving.starts[v + 1];
      ringEnd[v] = filled;
      while (out < outEnd || into < intoEnd) {
        const to = out < outEnd ? ends[leaving.order[out]] : count;
        const from = into < intoEnd ? vertex[arriving.order[into]] : count;
        const other = Math.min(to, from);
        if (to === from) opposite[leaving.order[out]] = arriving.order[into];
        around[filled++] = other;
        if (other < v) ringEnd[v] = filled;
        while (out < outEnd && ends[leaving.order[out]] === other) out++;
        while (into < intoEnd && vertex[arriving.order[into]] === other) into++;
      }
      first[v + 1] = filled;
    }
  }

  /** @param {number} v */
  ringSize(v) {
    return this.ringEnd[v] - this.first[v];
  }

  /**
   * The first of the ring of `v`, or `otherwise`.
   * @param {number} v
   * @param {number} otherwise
   */
  ringLead(v, otherwise) {
    return this.ringSize(v) ? this.around[this.first[v]] : otherwise;
  }

  /**
   * Over the ring of `v`, rounded down; `otherwise` if it is empty.
   * @param {Float64Array} values
   * @param {number} v
   * @param {number} otherwise
   */
  ringMean(values, v, otherwise) {
    let sum = 0;
    for (let place = this.first[v]; place < this.ringEnd[v]; place++) sum += values[this.around[place]];
    return this.ringSize(v) ? Math.floor(sum / this.ringSize(v)) : otherwise;
  }

  /** 1 for each vertex at which a corner has no opposite. */
  rims() {
    const rims = new Int32Array(this.count);
    for (let corner = 0; corner < this.vertex.length; corner++) {
      if (this.opposite[corner] < 0) rims[this.vertex[corner]] = 1;
    }
    return rims;
  }
}
