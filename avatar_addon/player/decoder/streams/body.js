// The parts of a file that follow its header, each as it arrives and passes its checksum.

import { crc32 } from "../checksum.js";
import { readClips } from "./clips.js";
import { itemBytes, sizeOf, topBoxes } from "../container.js";
import { Kernel } from "../kernel.js";
import { demand } from "../errors.js";
import { STREAMS, readGeometry } from "./geometry.js";
import { describePicture } from "../pictures.js";

/** @import { Clip } from "./clips.js" */
/** @import { Extent } from "../container.js" */
/** @import { Download } from "../download.js" */
/** @import { Header } from "../header.js" */
/** @import { SceneGraph } from "../version1/sceneGraph.js" */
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

/**
 * In the order in which they lie in the file.
 * @param {Download} file
 * @param {Header} header
 * @param {WebAssembly.Module} module the kernel
 * @returns {AsyncGenerator<BodyPart>}
 */
export async function* readBody(file, header, module) {
  const { items, track, graph } = header;
  const { checksums, images } = graph;
  const kernel = new Kernel(await WebAssembly.instantiate(module), header.version);
  demand(!track || crc32(track.configuration) === checksums[images.length + 1], BAD_CHECKSUM);
  yield { kind: "model", model: await readModel(kernel, file, items.get(GEOMETRY_ITEM) ?? [], graph) };
  const samples = track?.samples ?? [];
  const sampleOf = (/** @type {number} */ n) => unsealed(file, samples[n], checksums[images.length + 1] + n);
  const clips = track ? readClips(kernel, graph, track.configuration, samples.length, sampleOf) : undefined;
  for (const [index, { mime, size }] of images.entries()) {
    const item = items.get(GEOMETRY_ITEM + 1 + index) ?? [];
    if (clips && samples[samples.length - 1]?.start < item[0]?.start) yield* asParts(clips);
    else if (clips && !index && samples[0]?.start < item[0]?.start) yield* asParts(clips, 1);
    const data = await itemBytes(file, item);
    demand(crc32(data) === checksums[1 + index], BAD_CHECKSUM);
    demand(String(describePicture(data)) === String([mime, size]), "an image is not what it claims");
    yield { kind: "image", index, data };
  }
  if (clips) yield* asParts(clips);
  await sketchIn(file, header);
  for await (const { start, size } of topBoxes(file)) await file.bytes(start, size);
  yield { kind: "end", bytes: bytesPerPart(header, file.length) };
}

/**
 * A small avatar file of its own, if there is one.
 * @param {Download} file
 * @param {Header} header
 */
export async function sketchIn(file, { items, graph }) {
  if (graph.sketch === undefined) return undefined;
  const data = await itemBytes(file, items.get(GEOMETRY_ITEM + 1 + graph.images.length) ?? []);
  demand(crc32(data) === graph.sketch, BAD_CHECKSUM);
  return data;
}

/** @param {AsyncGenerator<Clip>} clips @returns {AsyncGenerator<BodyPart>} */
async function* asParts(clips, most = Infinity) {
  for (let next; most-- > 0 && !(next = await clips.next()).done;) yield { kind: "clip", clip: next.value };
}

/**
 * @param {Kernel} kernel
 * @param {Download} file
 * @param {Extent[]} item
 * @param {SceneGraph} graph
 * @returns {Promise<Model>}
 */
async function readModel(kernel, file, item, graph) {
  const { streams, checksums, grid: _grid, sketch: _sketch, ...outline } = /** @type {Header["graph"]} */ (graph);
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
      ...(await readGeometry(kernel, graph, (stream) => itemBytes(file, item, startOf(stream), streams[stream]))),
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
  const sketch = graph.sketch === undefined ? 0 : sizeOf(items.get(GEOMETRY_ITEM + 1 + graph.images.length) ?? []);
  const sizes = {
    ...Object.fromEntries(STREAMS.map((name, stream) => [name, graph.streams[stream]])),
    clips: track ? track.configuration.length + sizeOf(track.samples) : 0,
    textures: sizeOf([...items].flatMap(([number, extents]) => (number > GEOMETRY_ITEM ? extents : []))) - sketch,
    sketch,
    preview: videoBytes,
    scene_graph: sizeOf(items.get(1) ?? []),
  };
  const container = Object.values(sizes).reduce((left, size) => left - size, total);
  return Object.fromEntries(Object.entries({ ...sizes, container }).filter(([, size]) => size));
}
