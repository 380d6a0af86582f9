// The parts of a file that follow its header, each as it arrives and passes its checksum.

import { bigEndian, sum } from "../arithmetic.js";
import { crc32 } from "../checksum.js";
import { readClips } from "./clips.js";
import { itemBytes, sizeOf, topBoxes } from "../container.js";
import { Kernel } from "../kernel.js";
import { demand } from "../errors.js";
import { STREAMS, readGeometry } from "./geometry.js";
import { SCENE_GRAPH_ITEM } from "../header.js";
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
/** The sketch's item follows the images'. */
const FIRST_IMAGE_ITEM = 3;
const CHECKSUM_BYTES = 4;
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
  const kernel = new Kernel(await WebAssembly.instantiate(module), header.version);
  if (track) demand(crc32(track.configuration) === configurationChecksum(graph), BAD_CHECKSUM);
  const model = await readModel(kernel, file, items.get(GEOMETRY_ITEM) ?? [], graph);
  yield { kind: "model", model };
  yield* readImagesAndClips(kernel, file, header);
  // The rest is read only so that damage to it is found.
  await sketchIn(file, header);
  for await (const { start, size } of topBoxes(file)) await file.bytes(start, size);
  yield { kind: "end", bytes: bytesPerPart(header, file.length) };
}

/**
 * A small avatar file of its own, if there is one.
 * @param {Download} file
 * @param {Header} header
 */
export async function sketchIn(file, header) {
  if (header.graph.sketch === undefined) return undefined;
  const data = await itemBytes(file, sketchExtents(header));
  demand(crc32(data) === header.graph.sketch, BAD_CHECKSUM);
  return data;
}

/** @param {Header} header */
function sketchExtents({ items, graph }) {
  if (graph.sketch === undefined) return [];
  return items.get(FIRST_IMAGE_ITEM + graph.images.length) ?? [];
}

/** It follows those of the geometry and of the images. @param {SceneGraph} graph */
function configurationChecksum({ checksums, images }) {
  return checksums[1 + images.length];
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
  const fillsItem = streams.length === STREAMS.length && Math.min(...streams) >= 0 && sum(streams) === sizeOf(item);
  /** @param {number} stream */
  const bytesOf = (stream) => itemBytes(file, item, sum(streams.slice(0, stream)), streams[stream]);
  const verify = async () => demand(crc32(await itemBytes(file, item)) === checksums[0], BAD_CHECKSUM);

  // Decoding goes ahead while the item arrives. Where the checksum then fails, that is the fault to name.
  const hasArrived = item.every(({ start, size }) => start + size <= file.length);
  if (hasArrived) await verify();
  try {
    demand(fillsItem, "its streams are miscounted");
    const geometry = await readGeometry(kernel, graph, bytesOf);
    return { ...outline, ...geometry };
  } finally {
    if (!hasArrived) await verify();
  }
}

/**
 * The first clip may lie before the images, and all clips before the thumbnail. Those do not wait for what follows.
 * @param {Kernel} kernel
 * @param {Download} file
 * @param {Header} header
 * @returns {AsyncGenerator<BodyPart>}
 */
async function* readImagesAndClips(kernel, file, { items, track, graph }) {
  const samples = track?.samples ?? [];
  /** @param {number} sample */
  const bytesOf = (sample) => readSample(file, samples[sample], configurationChecksum(graph) + sample);
  const clips = track && readClips(kernel, graph, track.configuration, samples.length, bytesOf);
  for (const index of graph.images.keys()) {
    const item = items.get(FIRST_IMAGE_ITEM + index) ?? [];
    const followsAllClips = samples[samples.length - 1]?.start < item[0]?.start;
    const followsFirstClip = index === 0 && samples[0]?.start < item[0]?.start;
    if (clips && followsAllClips) yield* takeClips(clips);
    else if (clips && followsFirstClip) yield* takeClips(clips, 1);
    const data = await readImage(file, item, graph, index);
    yield { kind: "image", index, data };
  }
  if (clips) yield* takeClips(clips);
}

/**
 * The next clips, up to `most`. Unlike a `for await` that is left early, it leaves the rest to be taken later.
 * @param {AsyncGenerator<Clip>} clips
 * @returns {AsyncGenerator<BodyPart>}
 */
async function* takeClips(clips, most = Infinity) {
  for (let taken = 0; taken < most; taken++) {
    const next = await clips.next();
    if (next.done) return;
    yield { kind: "clip", clip: next.value };
  }
}

/** @param {Download} file @param {Extent[]} item @param {SceneGraph} graph @param {number} index of the image */
async function readImage(file, item, { checksums, images }, index) {
  const data = await itemBytes(file, item);
  demand(crc32(data) === checksums[1 + index], BAD_CHECKSUM);
  const { mime, size } = images[index];
  const actual = describePicture(data);
  const isAsStated = actual?.mime === mime && actual.width === size[0] && actual.height === size[1];
  demand(isAsStated, "an image is not what it claims");
  return data;
}

/**
 * A sample's stream, without the checksum that ends it.
 * @param {Download} file
 * @param {Extent} sample
 * @param {number} seed of its checksum
 */
async function readSample(file, { start, size }, seed) {
  const bytes = await file.bytes(start, size);
  const stream = bytes.subarray(0, -CHECKSUM_BYTES);
  const stated = bigEndian(bytes.subarray(-CHECKSUM_BYTES));
  demand(size >= CHECKSUM_BYTES && crc32(stream, seed) === stated, "a clip fails its checksum");
  return stream;
}

/**
 * Parts that the file lacks are left out. What belongs to no part counts as the container.
 * @param {Header} header
 * @param {number} fileBytes
 */
function bytesPerPart(header, fileBytes) {
  const { items, track, videoBytes, graph } = header;
  const sketch = sizeOf(sketchExtents(header));
  const laterItems = [...items].filter(([number]) => number > GEOMETRY_ITEM);
  const imagesAndSketch = sum(laterItems.map(([, extents]) => sizeOf(extents)));
  const sizes = {
    ...Object.fromEntries(STREAMS.map((name, stream) => [name, graph.streams[stream]])),
    clips: track ? track.configuration.length + sizeOf(track.samples) : 0,
    textures: imagesAndSketch - sketch,
    sketch,
    preview: videoBytes,
    scene_graph: sizeOf(items.get(SCENE_GRAPH_ITEM) ?? []),
  };
  const container = fileBytes - sum(Object.values(sizes));
  const parts = Object.entries({ ...sizes, container });
  return Object.fromEntries(parts.filter(([, size]) => size));
}
