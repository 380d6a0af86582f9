// The walk: faces are added one by one along the open edges of those before.

import { Flags, series } from "./entropy.js";
import { demand } from "../errors.js";
import { VERTICES } from "../limits.js";
import { Polygons } from "./polygons.js";

const { min } = Math;

/** @param {number[]} list */
const last = (list) => list[list.length - 1];

/**
 * Removes the first occurrence, and says whether there was one.
 * @param {number[]} list
 * @param {number} value
 */
function remove(list, value) {
  let place = list.indexOf(value);
  if (place < 0) return false;
  while (++place < list.length) list[place - 1] = list[place];
  list.pop();
  return true;
}

/** @param {import("./entropy.js").RangeDecoder} coder @param {number} total corners */
export function readWalk(coder, total) {
  const present = new Flags(coder);
  const shape = new Flags(coder);
  const follows = new Flags(coder);
  const fresh = new Flags(coder);
  const extra = series(coder);
  const rank = series(coder, 3);
  const degree = new Int32Array(total);
  const border = new Uint8Array(total);
  const corners = new Int32Array(total);
  /** @type {number[][]} */ const outs = [];
  /** @type {number[][]} */ const ins = [];
  /** @type {number[]} */ const sizes = [];
  let filled = 0;
  let size = 0;

  /** @param {number} a @param {number} b @param {number} side */
  function gate(a, b, side) {
    const borders = 2 * border[a] + border[b];
    if (present.read((2 * borders + side) * 16 + (borders ? min(degree[side ? b : a], 15) : 0))) {
      readFace([a, b]);
    } else {
      remove(outs[a], b);
      remove(ins[b], a);
      border[a] = border[b] = 1;
    }
  }

  /** @param {number[]} front */
  function readFace(front) {
    const context = front.length ? 1 + (3 * min(degree[front[0]], 13) + (degree[front[1]] % 3)) * 2 + +(size === 3) : 0;
    size = !shape.read(context) ? 4 : !shape.read(-1) ? 3 : 5 + extra();
    demand(filled + size <= total, "its faces are miscounted");
    /** @type {number[]} */
    const back = [];
    let left = size - front.length;
    for (; front.length && left > 0; left--) {
      const v = follow(back.length ? last(back) : front[0], ins, last(front), 0, left);
      if (v < 0) break;
      back.push(v);
    }
    for (; left > 0; left--) {
      if (!front.length) {
        front.push(fresh.read(0) ? coder.below(outs.length) : newVertex());
        continue;
      }
      const far = back.length ? last(back) : front[0];
      const v = follow(last(front), outs, far, back.length ? 2 : 1, left);
      front.push(v >= 0 ? v : fresh.read(min(left, 3)) ? oldVertex(last(front), far) : newVertex());
    }
    while (back.length) front.push(/** @type {number} */ (back.pop()));
    addFace(front);
  }

  const lastFace = new Int32Array(total);

  /** @param {number[]} face */
  function addFace(face) {
    const number = sizes.push(size);
    for (let corner = 0, a = last(face); corner < size; a = face[corner++]) {
      const b = face[corner];
      demand(lastFace[b] !== number, "a face uses a vertex twice");
      lastFace[b] = number;
      if (remove(outs[a], b)) {
        remove(ins[b], a);
      } else {
        outs[b].push(a);
        ins[a].push(b);
      }
      degree[b] += size === 3 ? 2 : 3;
      corners[filled++] = b;
    }
  }

  /** @param {number} v @param {number[][]} lists @param {number} far @param {number} turn @param {number} left */
  function follow(v, lists, far, turn, left) {
    if (!lists[v].length) return -1;
    const option = last(lists[v]);
    const closes = +lists[option].includes(far);
    const beside = size === 3 ? min((degree[option] / 3) | 0, 3) : min(left, 2);
    const context = (((2 * turn + +(size === 3)) * 4 + beside) * 2 + closes) * 16 + min(degree[v], 15);
    return follows.read(context) ? option : -1;
  }

  function newVertex() {
    ins.push([]);
    return VERTICES.check(outs.push([])) - 1;
  }

  /** @param {number} near @param {number} far */
  function oldVertex(near, far) {
    if (!fresh.read(4)) return coder.below(outs.length);
    const wanted = rank();
    demand(wanted < 48, "a face names a vertex that does not exist");
    const lists = wanted % 2 ? ins : outs;
    let v = wanted % 2 ? far : near;
    for (let step = 0; step <= wanted >> 1 && lists[v].length; step++) v = last(lists[v]);
    return v;
  }

  for (let focus = 0; filled < total;) {
    if (focus === outs.length) readFace([]);
    else if (outs[focus].length) gate(focus, last(outs[focus]), 0);
    else if (ins[focus].length) gate(last(ins[focus]), focus, 1);
    else focus++;
  }
  return new Polygons(Int32Array.from(sizes), corners, outs.length);
}
