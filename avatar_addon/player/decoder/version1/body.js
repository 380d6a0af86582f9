// The parts of a file that follow its header, each as it arrives and passes its checksum.

import { crc32 } from "../checksum.js";
import { readClips } from "./clips.js";
import { itemBytes, sizeOf, topBoxes } from "../container.js";
import { demand } from "../errors.js";
import { STREAMS, readGeometry } from "./geometry.js";
import { describePicture } from "../pictures.js";

/** @import { Clip } from "./clips.js" */
/** @import { Extent } from "../container.js" */
/** @import { Download } from "../download.js" */
/** @import { Header } from "../header.js" */
/** @import { SceneGraph } from "./sceneGraph.js" */
/**
 * @typedef {Omit<SceneGraph, "meshes" | "grid" | "streams" | "checksums"> & Awaited<ReturnType<typeof readGeometry>>}
 *   Model
 */
/**
 * @typedef {{kind: "model", model: Model} | {kind: "image", index: number, data: Uint8Array<ArrayBuffer>}
 *   | {kind: "clip", clip: Clip} | {kind: "end", bytes: Record<string, number>}} BodyPart
 */

const GEOMETRY_ITEM = 2;
const BAD_CHECKSUM = "a part fails its checksum";

/** @param {Download} file @param {Header} header @returns {AsyncGenerator<BodyPart>} */
export async function* readBody(file, header) {
  const { items, track, graph } = header;
  const { checksums, images } = graph;
  demand(!track || crc32(track.configuration) === checksums[images.length + 1], BAD_CHECKSUM);
  yield { kind: "model", model: await readModel(file, items.get(GEOMETRY_ITEM) ?? [], graph) };
  for (const [index, { mime, size }] of images.entries()) {
    const data = await itemBytes(file, items.get(GEOMETRY_ITEM + 1 + index) ?? []);
    demand(crc32(data) === checksums[1 + index], BAD_CHECKSUM);
    demand(String(describePicture(data)) === String([mime, size]), "an image is not what it claims");
    yield { kind: "image", index, data };
  }
  if (track) {
    const sampleOf = (/** @type {number} */ n) => unsealed(file, track.samples[n], checksums[images.length + 1] + n);
    for await (const clip of readClips(graph, track.configuration, track.samples.length, sampleOf)) {
      yield { kind: "clip", clip };
    }
  }
  for await (const { start, size } of topBoxes(file)) await file.bytes(start, size);
  yield { kind: "end", bytes: bytesPerPart(header, file.length) };
}

/** @param {Download} file @param {Extent[]} item @param {SceneGraph} graph @returns {Promise<Model>} */
async function readModel(file, item, graph) {
  const { streams, checksums, grid: _grid, ...outline } = graph;
  const startOf = (/** @type {number} */ stream) => streams.slice(0, stream).reduce((sum, size) => sum + size, 0);
  const counted =
    streams.length === STREAMS.length && Math.min(...streams) >= 0 && startOf(STREAMS.length) === sizeOf(item);
  const check = async () => demand(crc32(await itemBytes(file, item)) === checksums[0], BAD_CHECKSUM);
  // Decoding goes ahead while the item arrives. Where the checksum then fails, that is the fault to name.
  const arrived = item.every(({ start, size }) => start + size <= file.length);
  if (arrived) await check();
  try {
    demand(counted, "its streams are miscounted");
    return {
      ...outline,
      ...(await readGeometry(graph, (stream) => itemBytes(file, item, startOf(stream), streams[stream]))),
    };
  } finally {
    if (!arrived) await check();
  }
}

/**
 * A sample's stream.
 * @param {Download} file
 * @param {Extent} sample
 * @param {number} seed of its checksum
 */
async function unsealed(file, { start, size }, seed) {
  const bytes = await file.bytes(start, size);
  const stream = bytes.subarray(0, -4);
  const stated = bytes.subarray(-4).reduce((value, byte) => 256 * value + byte, 0);
  demand(size >= 4 && crc32(stream, seed) === stated, "a clip fails its checksum");
  return stream;
}

/** @param {Header} header @param {number} total */
function bytesPerPart({ items, track, videoBytes, graph }, total) {
  const sizes = {
    ...Object.fromEntries(STREAMS.map((name, stream) => [name, graph.streams[stream]])),
    clips: track ? track.configuration.length + sizeOf(track.samples) : 0,
    textures: sizeOf([...items].flatMap(([number, extents]) => (number > GEOMETRY_ITEM ? extents : []))),
    preview: videoBytes,
    scene_graph: sizeOf(items.get(1) ?? []),
  };
  const container = Object.values(sizes).reduce((left, size) => left - size, total);
  return Object.fromEntries(Object.entries({ ...sizes, container }).filter(([, size]) => size));
}
