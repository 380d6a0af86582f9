// The start of a file: where its parts lie, and its scene graph.

import { itemBytes, readContainer } from "./container.js";
import { Download } from "./download.js";
import { AvaportError, Damage, demand } from "./errors.js";
import { XML_BYTES } from "./limits.js";
import { VERSION, readSceneGraph } from "./sceneGraph.js";
import { utf8 } from "./text.js";

/** @typedef {Awaited<ReturnType<typeof readContainer>>} Container */
/** @typedef {Awaited<ReturnType<typeof readHeader>>} Header */

/** @param {Download} file @param {string} name for messages */
export async function readHeader(file, name) {
  const container = await readContainer(file);
  const graph = await readGraph(file, container, name);
  const track = container.track?.uri === `urn:avaport:${VERSION}` ? container.track : undefined;
  demand(1 + graph.images.length + +!!track === graph.checksums.length, "its clips are missing");
  return { ...container, track, graph };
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
