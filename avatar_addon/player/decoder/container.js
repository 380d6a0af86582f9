// The MP4's boxes: where its items and samples lie.

import { demand } from "./errors.js";

/** @import { Download } from "./download.js" */
/** @typedef {{start: number, size: number}} Extent A stretch of the file. */

const FIRST_BOXES = ["ftyp", "moov", "mdat", "wide", "free"];
const MOST_ENTRIES = 2 ** 20;

/** Reads the body of a box from the front. */
class Reader {
  /** @param {Uint8Array} bytes @param {number} start where they are in the file */
  constructor(bytes, start) {
    this.bytes = bytes;
    this.start = start;
  }

  /** @param {number} size */
  take(size) {
    demand(size >= 0 && size <= this.bytes.length, "it is cut short");
    const taken = new Reader(this.bytes.subarray(0, size), this.start);
    this.bytes = this.bytes.subarray(size);
    this.start += size;
    return taken;
  }

  /** @param {number} size */
  skip(size) {
    this.take(size);
    return this;
  }

  /** @param {number} size */
  number(size) {
    return this.take(size).bytes.reduce((value, byte) => 256 * value + byte, 0);
  }

  /** @param {number} size */
  text(size) {
    return this.take(size).bytes.reduce((text, byte) => text + String.fromCharCode(byte), "");
  }

  /**
   * A count, and then that many entries.
   * @template T
   * @param {number} size of the count
   * @param {() => T} read
   */
  table(size, read) {
    const length = this.number(size);
    demand(length <= MOST_ENTRIES, "a table is too long");
    return Array.from({ length }, read);
  }

  /** The type of the box that starts here, and the size of its body: Infinity for all that is left. */
  header() {
    const size = this.number(4);
    const type = this.text(4);
    return { type, size: size === 1 ? this.number(8) - 16 : size ? size - 8 : Infinity };
  }

  *children() {
    for (const rest = new Reader(this.bytes, this.start); rest.bytes.length;) {
      const { type, size } = rest.header();
      yield { type, body: rest.take(size === Infinity ? rest.bytes.length : size) };
    }
  }

  /** @param {string} wanted */
  find(wanted) {
    for (const { type, body } of this.children()) if (type === wanted) return body;
    return undefined;
  }

  /** @param {string} wanted */
  child(wanted) {
    const body = this.find(wanted);
    demand(body, "a box is missing");
    return body;
  }
}

/**
 * The top-level boxes, each as soon as its header is there.
 * @param {Download} file
 */
export async function* topBoxes(file) {
  for (let start = 0; await file.reaches(start + 1);) {
    const wide = new Reader(await file.bytes(start, 8), start).number(4) === 1;
    const reader = new Reader(await file.bytes(start, wide ? 16 : 8), start);
    const header = reader.header();
    demand(header.size >= 0, "it is cut short");
    if (header.size === Infinity) await file.reaches(Infinity);
    const size = header.size === Infinity ? file.length - reader.start : header.size;
    yield { type: header.type, start: reader.start, size };
    start = reader.start + size;
    await file.bytes(start, 0);
  }
}

/**
 * Waits only for the two headers, which normally come first.
 * @param {Download} file
 */
export async function readContainer(file) {
  const known = (await file.reaches(8)) && FIRST_BOXES.includes(new Reader(await file.bytes(4, 4), 4).text(4));
  demand(known, "it is not an MP4 file");
  /** @type {Record<string, Reader>} */
  const headers = {};
  for await (const { type, start, size } of topBoxes(file)) {
    if (type === "meta" || type === "moov") headers[type] ??= new Reader(await file.bytes(start, size), start);
    if (headers.meta && headers.moov) break;
  }
  demand(headers.moov, "it is cut short");
  let track;
  let videoBytes = 0;
  for (const { type, body } of headers.moov.children()) {
    if (type !== "trak") continue;
    const media = body.child("mdia");
    const tables = media.child("minf").child("stbl");
    const entry = tables.child("stsd").skip(8).find("urim")?.skip(8);
    if (media.child("hdlr").skip(8).text(4) === "vide") {
      videoBytes += sampleSizes(tables).reduce((sum, size) => sum + size, 0);
    } else if (entry && !track) {
      const name = entry.child("uri ").skip(4);
      const uri = name.text(name.bytes.length).replace(/\0+$/, "");
      track = { uri, configuration: entry.child("uriI").skip(4).bytes, samples: sampleExtents(tables) };
    }
  }
  return { items: itemExtents(headers.meta?.skip(4)), track, videoBytes };
}

/** @param {Reader | undefined} meta @returns {Map<number, Extent[]>} */
function itemExtents(meta) {
  const reader = meta?.find("iloc");
  if (!meta || !reader) return new Map();
  const version = reader.number(4) >>> 24;
  const widths = reader.number(2);
  const numberSize = version === 2 ? 4 : 2;
  const [offsetSize, lengthSize, baseSize, indexSize] = [12, 8, 4, 0].map((shift) => (widths >> shift) & 15);
  demand(lengthSize, "an item has no length");
  return new Map(
    reader.table(numberSize, () => {
      const number = reader.number(numberSize);
      const store = reader.number(version ? 2 : 0) & 15 ? meta.child("idat") : null;
      const base = reader.skip(2).number(baseSize);
      const extents = reader.table(2, () => {
        const start = base + reader.skip(version ? indexSize : 0).number(offsetSize);
        const size = reader.number(lengthSize);
        demand(!store || start + size <= store.bytes.length, "it is cut short");
        return { start: (store?.start ?? 0) + start, size };
      });
      return [number, extents];
    }),
  );
}

/** @param {Reader} tables */
function sampleSizes(tables) {
  const reader = tables.child("stsz").skip(4);
  const same = reader.number(4);
  return reader.table(4, () => same || reader.number(4));
}

/** @param {Reader} tables */
function sampleExtents(tables) {
  const sizes = sampleSizes(tables);
  const wide = tables.find("co64");
  const chunks = (wide ?? tables.child("stco")).skip(4);
  const runs = tables.child("stsc").skip(4);
  const perChunk = new Map(runs.table(4, () => [runs.number(4), runs.take(8).number(4)]));
  /** @type {Extent[]} */
  const samples = [];
  let count = 0;
  chunks
    .table(4, () => chunks.number(wide ? 8 : 4))
    .forEach((start, chunk) => {
      count = perChunk.get(chunk + 1) ?? count;
      for (const size of sizes.slice(samples.length, samples.length + count)) {
        samples.push({ start, size });
        start += size;
      }
    });
  return samples;
}

/** @param {Extent[]} extents */
export function sizeOf(extents) {
  return extents.reduce((sum, extent) => sum + extent.size, 0);
}

/**
 * Part of an item, or all of it, in memory of its own.
 * @param {Download} file
 * @param {Extent[]} extents
 */
export async function itemBytes(file, extents, from = 0, size = sizeOf(extents)) {
  demand(await file.reaches(size), "it is cut short");
  const bytes = new Uint8Array(size);
  let filled = 0;
  for (const extent of extents) {
    const skipped = Math.min(from, extent.size);
    const taken = Math.min(extent.size - skipped, size - filled);
    if (taken) bytes.set(await file.bytes(extent.start + skipped, taken), filled);
    from -= skipped;
    filled += taken;
  }
  return bytes;
}
