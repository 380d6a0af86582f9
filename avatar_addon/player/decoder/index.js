// Decodes an Avaport avatar file, as docs/format.md specifies it. It needs neither three.js nor a browser.

import { crc32 } from "./checksum.js";
import { readClips } from "./clips.js";
import { itemBytes, readContainer, sizeOf, topBoxes } from "./container.js";
import { Download } from "./download.js";
import { AvaportError, Damage, demand, explained } from "./errors.js";
import { STREAMS, readGeometry } from "./geometry.js";
import { XML_BYTES } from "./limits.js";
import { utf8 } from "./names.js";
import { describePicture } from "./pictures.js";
import { VERSION, readSceneGraph } from "./sceneGraph.js";

export { AvaportError };

/** @import { Clip } from "./clips.js" */
/** @import { Extent } from "./container.js" */
/** @import { Source } from "./download.js" */
/** @import { SceneGraph } from "./sceneGraph.js" */
/** @typedef {Awaited<ReturnType<typeof readContainer>>} Container */
/**
 * @typedef {Omit<SceneGraph, "meshes" | "grid" | "streams" | "checksums"> & Awaited<ReturnType<typeof readGeometry>>}
 *   Model
 */
/**
 * @typedef {{kind: "graph", graph: SceneGraph} | {kind: "model", model: Model}
 *   | {kind: "image", index: number, data: Uint8Array<ArrayBuffer>}
 *   | {kind: "clip", clip: Clip} | {kind: "end", bytes: Record<string, number>}} Part
 */

const GEOMETRY_ITEM = 2;
const BAD_CHECKSUM = "a part fails its checksum";

/**
 * The whole avatar. A file that cannot be read rejects with an `AvaportError`.
 * @param {Source} source
 * @param {string} name for messages
 */
export async function decode(source, name = "avatar") {
  const parts = [];
  for await (const part of decodeParts(source, name)) parts.push(part);
  const [{ model }] = parts.filter((part) => part.kind === "model");
  const [{ bytes }] = parts.filter((part) => part.kind === "end");
  const images = parts
    .filter((part) => part.kind === "image")
    .map(({ index, data }) => ({ ...model.images[index], data }));
  return { ...model, images, clips: parts.filter((part) => part.kind === "clip").map((part) => part.clip), bytes };
}

/**
 * The scene graph, the model, each image, each clip and the end, as they arrive and pass their checksums.
 * @param {Source} source
 * @param {string} name for messages
 * @returns {AsyncGenerator<Part>}
 */
export async function* decodeParts(source, name = "avatar") {
  const file = new Download(source);
  try {
    const container = await readContainer(file);
    const graph = await readGraph(file, container, name);
    const { checksums, images } = graph;
    const track = container.track?.uri === `urn:avaport:${VERSION}` ? container.track : null;
    demand(1 + images.length + +!!track === checksums.length, "its clips are missing");
    demand(!track || crc32(track.configuration) === checksums[images.length + 1], BAD_CHECKSUM);
    yield { kind: "graph", graph };
    yield { kind: "model", model: await readModel(file, container.items.get(GEOMETRY_ITEM) ?? [], graph) };
    for (const [index, { mime, size }] of images.entries()) {
      const data = await itemBytes(file, container.items.get(GEOMETRY_ITEM + 1 + index) ?? []);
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
    yield { kind: "end", bytes: bytesPerPart(container, graph, file.length) };
  } catch (error) {
    throw explained(error, name);
  } finally {
    file.close();
  }
}

/** @param {Download} file @param {Container} container @param {string} name */
async function readGraph(file, { items, videoBytes }, name) {
  const packed = await itemBytes(file, items.get(1) ?? []);
  if (!items.has(1) || (videoBytes && (packed[0] !== 0x1f || packed[1] !== 0x8b))) {
    const advice = "use the file that Avaport wrote, since video tools strip the avatar out";
    throw new AvaportError(`"${name}" ${videoBytes ? "is a video with" : "has"} no avatar in it; ${advice}.`);
  }
  const xml = new Download(streamOf(packed).pipeThrough(new DecompressionStream("gzip")));
  await xml.reaches(XML_BYTES.most + 1).catch(() => {
    throw new Damage("its scene graph fails its checksum");
  });
  xml.close();
  const text = await xml.bytes(0, XML_BYTES.check(xml.length, `"${name}"`));
  return readSceneGraph(utf8(text, "its scene graph is not text"));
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

/** @param {Container} container @param {SceneGraph} graph @param {number} total */
function bytesPerPart({ items, track, videoBytes }, graph, total) {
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

/**
 * A Blob would do this too, but by way of another process.
 * @param {BufferSource} bytes
 */
function streamOf(bytes) {
  return new ReadableStream({
    start(queue) {
      queue.enqueue(bytes);
      queue.close();
    },
  });
}
