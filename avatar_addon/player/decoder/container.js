// The MP4's boxes: where its items and samples lie. The layouts are those of the ISO base media file format.

import { bigEndian, sum } from "./arithmetic.js";
import { demand } from "./errors.js";

/** @import { Download } from "./download.js" */
/** @typedef {{start: number, size: number}} Extent A stretch of the file, in bytes. */
/** @typedef {{uri: string, configuration: Uint8Array, samples: Extent[]}} Track */

/** The boxes that an MP4 may start with. */
const FIRST_BOXES = ["ftyp", "moov", "mdat", "wide", "free"];
/** In one table, so that a damaged count cannot take all memory. */
const MOST_ENTRIES = 2 ** 20;

/** A box starts with a size and a type of four bytes each. A large one then has its true size in eight. */
const HEADER_BYTES = 8;
const LARGE_HEADER_BYTES = 16;
/** The stated sizes that stand for something else. */
const SIZE_TO_THE_END = 0;
const SIZE_IS_LARGE = 1;
/** A full box's body starts with a byte of version and three of flags. */
const FULL_BOX_BYTES = 4;
/** What precedes the boxes of a sample entry: six reserved bytes and a data reference. */
const SAMPLE_ENTRY_BYTES = 8;

/** Reads the body of a box from the front. Sizes are in bytes. */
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
    return bigEndian(this.take(size).bytes);
  }

  /** @param {number} size */
  text(size) {
    return this.take(size).bytes.reduce((text, byte) => text + String.fromCharCode(byte), "");
  }

  /**
   * A count, and then that many entries.
   * @template T
   * @param {number} size of the count
   * @param {() => T} readEntry
   */
  table(size, readEntry) {
    const length = this.number(size);
    demand(length <= MOST_ENTRIES, "a table is too long");
    return Array.from({ length }, readEntry);
  }

  /** The type of the box that starts here, and the size of its body: Infinity for all that is left. */
  header() {
    const stated = this.number(4);
    const type = this.text(4);
    if (stated === SIZE_TO_THE_END) return { type, size: Infinity };
    if (stated === SIZE_IS_LARGE) return { type, size: this.number(8) - LARGE_HEADER_BYTES };
    return { type, size: stated - HEADER_BYTES };
  }

  /** The boxes from here on. The reader stays where it is. */
  *children() {
    const rest = new Reader(this.bytes, this.start);
    while (rest.bytes.length) {
      const { type, size } = rest.header();
      const body = rest.take(size === Infinity ? rest.bytes.length : size);
      yield { type, body };
    }
  }

  /** @param {string} wanted */
  find(wanted) {
    for (const { type, body } of this.children()) {
      if (type === wanted) return body;
    }
    return undefined;
  }

  /** @param {string} wanted */
  child(wanted) {
    const body = this.find(wanted);
    demand(body, "a box is missing");
    return body;
  }
}

/** Waits until the stretch has arrived. @param {Download} file @param {number} start @param {number} size */
async function readerAt(file, start, size) {
  return new Reader(await file.bytes(start, size), start);
}

/**
 * The type of each top-level box and the extent of its body, as soon as its header is there.
 * @param {Download} file
 */
export async function* topBoxes(file) {
  let start = 0;
  while (await file.reaches(start + 1)) {
    const statedSize = (await readerAt(file, start, HEADER_BYTES)).number(4);
    const reader = await readerAt(file, start, statedSize === SIZE_IS_LARGE ? LARGE_HEADER_BYTES : HEADER_BYTES);
    let { type, size } = reader.header();
    demand(size >= 0, "it is cut short");
    if (size === Infinity) {
      await file.reaches(Infinity);
      size = file.length - reader.start;
    }
    yield { type, start: reader.start, size };
    start = reader.start + size;
    demand(await file.reaches(start), "it is cut short");
  }
}

/**
 * The extents of each item by its number, the clips' track, and the size of the preview video.
 * It waits only for the `meta` and `moov` boxes, which normally come first.
 * @param {Download} file
 */
export async function readContainer(file) {
  demand(await startsLikeMp4(file), "it is not an MP4 file");
  /** @type {Record<string, Reader>} */
  const headers = {};
  for await (const { type, start, size } of topBoxes(file)) {
    if (type === "meta" || type === "moov") headers[type] ??= await readerAt(file, start, size);
    if (headers.meta && headers.moov) break;
  }
  demand(headers.moov, "it is cut short");
  const { track, videoBytes } = readTracks(headers.moov);
  const items = itemExtents(headers.meta?.skip(FULL_BOX_BYTES));
  return { items, track, videoBytes };
}

/** @param {Download} file */
async function startsLikeMp4(file) {
  if (!(await file.reaches(HEADER_BYTES))) return false;
  const header = await readerAt(file, 0, HEADER_BYTES);
  const type = header.skip(4).text(4);
  return FIRST_BOXES.includes(type);
}

/**
 * The first track that names its format by a URI, and the bytes of all video samples.
 * @param {Reader} movie
 */
function readTracks(movie) {
  /** @type {Track | undefined} */
  let track;
  let videoBytes = 0;
  for (const { type, body } of movie.children()) {
    if (type !== "trak") continue;
    const media = body.child("mdia");
    const tables = media.child("minf").child("stbl");
    const entries = tables.child("stsd").skip(FULL_BOX_BYTES + 4); // and their count
    const uriEntry = entries.find("urim")?.skip(SAMPLE_ENTRY_BYTES);
    const handler = media.child("hdlr").skip(FULL_BOX_BYTES + 4); // and an unused field
    if (handler.text(4) === "vide") videoBytes += sum(sampleSizes(tables));
    else if (uriEntry && !track) track = readUriTrack(uriEntry, tables);
  }
  return { track, videoBytes };
}

/** @param {Reader} entry @param {Reader} tables @returns {Track} */
function readUriTrack(entry, tables) {
  const uriBox = entry.child("uri ").skip(FULL_BOX_BYTES);
  const uri = uriBox.text(uriBox.bytes.length).replace(/\0+$/, "");
  const configuration = entry.child("uriI").skip(FULL_BOX_BYTES).bytes;
  return { uri, configuration, samples: sampleExtents(tables) };
}

/** @param {Reader | undefined} meta @returns {Map<number, Extent[]>} */
function itemExtents(meta) {
  const locations = meta?.find("iloc");
  if (!meta || !locations) return new Map();
  const widths = readFieldWidths(locations);
  const items = locations.table(widths.number, () => readItem(locations, widths, meta));
  return new Map(items);
}

/**
 * The bytes that each field of an `iloc` box takes. A field that its version lacks takes none.
 * @param {Reader} locations
 */
function readFieldWidths(locations) {
  const version = locations.take(FULL_BOX_BYTES).number(1);
  const nibbles = locations.number(2);
  const widths = {
    number: version === 2 ? 4 : 2,
    method: version ? 2 : 0,
    offset: (nibbles >> 12) & 0xf,
    length: (nibbles >> 8) & 0xf,
    base: (nibbles >> 4) & 0xf,
    index: version ? nibbles & 0xf : 0,
  };
  demand(widths.length, "an item has no length");
  return widths;
}

/**
 * @param {Reader} locations
 * @param {ReturnType<typeof readFieldWidths>} widths
 * @param {Reader} meta
 * @returns {[number: number, extents: Extent[]]}
 */
function readItem(locations, widths, meta) {
  const number = locations.number(widths.number);
  // With method 0, offsets count from the start of the file.
  const constructionMethod = locations.number(widths.method) & 0xf;
  const dataBox = constructionMethod ? meta.child("idat") : undefined;
  locations.skip(2); // the data reference
  const base = locations.number(widths.base);
  const extents = locations.table(2, () => {
    locations.skip(widths.index);
    const start = base + locations.number(widths.offset);
    const size = locations.number(widths.length);
    if (!dataBox) return { start, size };
    demand(start + size <= dataBox.bytes.length, "it is cut short");
    return { start: dataBox.start + start, size };
  });
  return [number, extents];
}

/** @param {Reader} tables */
function sampleSizes(tables) {
  const reader = tables.child("stsz").skip(FULL_BOX_BYTES);
  const commonSize = reader.number(4);
  return reader.table(4, () => commonSize || reader.number(4));
}

/**
 * Samples lie end to end in chunks. The tables give each chunk's start, and its number of samples where that changes.
 * @param {Reader} tables
 */
function sampleExtents(tables) {
  const sizes = sampleSizes(tables);
  const largeChunks = tables.find("co64");
  const chunks = (largeChunks ?? tables.child("stco")).skip(FULL_BOX_BYTES);
  const countChanges = readCountChanges(tables);
  const chunkStarts = chunks.table(4, () => chunks.number(largeChunks ? 8 : 4));
  /** @type {Extent[]} */
  const samples = [];
  let count = 0;
  for (const [chunk, chunkStart] of chunkStarts.entries()) {
    count = countChanges.get(chunk) ?? count;
    let start = chunkStart;
    for (const size of sizes.slice(samples.length, samples.length + count)) {
      samples.push({ start, size });
      start += size;
    }
  }
  return samples;
}

/**
 * The number of samples in a chunk, by the index of the first chunk that has so many.
 * @param {Reader} tables
 * @returns {Map<number, number>}
 */
function readCountChanges(tables) {
  const reader = tables.child("stsc").skip(FULL_BOX_BYTES);
  return new Map(
    reader.table(4, () => {
      const firstChunk = reader.number(4) - 1; // the file counts from 1
      const count = reader.number(4);
      reader.skip(4); // the sample entry's index
      return [firstChunk, count];
    }),
  );
}

/** @param {Extent[]} extents */
export function sizeOf(extents) {
  return sum(extents.map((extent) => extent.size));
}

/**
 * `size` bytes of an item, starting at its byte `from`, in memory of their own. By default it is the whole item.
 * @param {Download} file
 * @param {Extent[]} extents
 */
export async function itemBytes(file, extents, from = 0, size = sizeOf(extents)) {
  demand(await file.reaches(size), "it is cut short");
  const bytes = new Uint8Array(size);
  let leftToSkip = from;
  let filled = 0;
  for (const extent of extents) {
    const skipped = Math.min(leftToSkip, extent.size);
    const taken = Math.min(extent.size - skipped, size - filled);
    if (taken) bytes.set(await file.bytes(extent.start + skipped, taken), filled);
    leftToSkip -= skipped;
    filled += taken;
  }
  return bytes;
}
