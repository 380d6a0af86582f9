// The start of a file: where its parts lie, its format version, and its scene graph.

import { itemBytes, readContainer } from "./container.js";
import { Download } from "./download.js";
import { AvaportError, Damage, demand } from "./errors.js";
import { XML_BYTES } from "./limits.js";
import { utf8 } from "./text.js";
import { formatOf } from "./versions.js";
import { numbers, parseXml } from "./xml.js";

/** @typedef {Awaited<ReturnType<typeof readContainer>>} Container */
/** @typedef {Awaited<ReturnType<typeof readHeader>>} Header */

export const SCENE_GRAPH_ITEM = 1;
const GZIP_SIGNATURE = [0x1f, 0x8b];
const PACKED_SCENE_SIGNATURE = [0x41, 0x56, 0x53, 0x43];

/** @param {Download} file @param {string} name for messages */
export async function readHeader(file, name) {
  const container = await readContainer(file);
  const root = parseXml(await readGraphText(file, container, name));
  const version = versionOf(root);
  const { trackUri, readSceneGraph } = formatOf(version);
  const graph = readSceneGraph(root);
  const track = container.track?.uri === trackUri ? container.track : undefined;
  // The geometry, each image and the clips' configuration have a checksum each.
  const checkedParts = 1 + graph.images.length + (track ? 1 : 0);
  demand(checkedParts === graph.checksums.length, "its clips are missing");
  return { ...container, version, track, graph };
}

/**
 * All that the scene graphs of different versions must have in common.
 * @param {import("./xml.js").XmlElement} root
 */
function versionOf(root) {
  demand(root.tag === "Avaport", "its primary item is no avatar");
  const stated = root.attributes.has("version") ? numbers(root, "version") : [0];
  demand(stated.length === 1, "the scene graph's version is miscounted");
  return stated[0];
}

/** @param {Download} file @param {Container} container @param {string} name */
async function readGraphText(file, { items, videoBytes }, name) {
  const packed = await itemBytes(file, items.get(SCENE_GRAPH_ITEM) ?? []);
  const startsWith = (/** @type {number[]} */ signature) => signature.every((byte, place) => packed[place] === byte);
  if (startsWith(PACKED_SCENE_SIGNATURE)) {
    throw new AvaportError(`"${name}" is a packed scene, and no avatar; use unpack, and then open its document.`);
  }
  const isGzip = startsWith(GZIP_SIGNATURE);
  if (!items.has(SCENE_GRAPH_ITEM) || (videoBytes && !isGzip)) {
    const advice = "use the file that Avaport wrote, since video tools strip the avatar out";
    throw new AvaportError(`"${name}" ${videoBytes ? "is a video with" : "has"} no avatar in it; ${advice}.`);
  }
  const xml = new Download(streamOf(packed).pipeThrough(new DecompressionStream("gzip")));
  await xml.reaches(XML_BYTES.most + 1).catch(() => {
    throw new Damage("its scene graph fails its checksum");
  });
  xml.close();
  XML_BYTES.check(xml.length, `"${name}"`);
  const text = await xml.bytes(0, xml.length);
  return utf8(text, "its scene graph is not text");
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
