// Decodes an Avaport avatar file, as docs/format.md specifies it. It needs neither three.js nor a browser.

import { readBody } from "./streams/body.js";
import { kernelBinary } from "./binary.js";
import { Download } from "./download.js";
import { AvaportError, explained } from "./errors.js";
import { readHeader } from "./header.js";

export { AvaportError };

/** @type {Promise<WebAssembly.Module> | undefined} */
let compiling;

/** @import { Source } from "./download.js" */
/** @import { Additions } from "./version2/sceneGraph.js" */
/** @typedef {Omit<import("./streams/body.js").Model, "materials"> & Additions} Model */
/** @typedef {Omit<import("./version1/sceneGraph.js").SceneGraph, "materials"> & Additions} SceneGraph */
/** @typedef {{kind: "graph", graph: SceneGraph} | import("./streams/body.js").BodyPart} Part */

/**
 * The whole avatar. A file that cannot be read rejects with an `AvaportError`.
 * @param {Source} source
 * @param {string} name for messages
 */
export async function decode(source, name = "avatar") {
  const parts = [];
  for await (const part of decodeParts(source, name)) parts.push(part);
  /** @type {Model} */
  const { hasThumbnail, ...model } = parts.filter((part) => part.kind === "model")[0].model;
  const [{ bytes }] = parts.filter((part) => part.kind === "end");
  const images = parts
    .filter((part) => part.kind === "image")
    .map(({ index, data }) => ({ ...model.images[index], data }));
  const thumbnail = hasThumbnail ? images.pop() : undefined;
  const clips = parts.filter((part) => part.kind === "clip").map((part) => part.clip);
  return { ...model, images, ...(thumbnail && { thumbnail }), clips, bytes };
}

/**
 * The scene graph, the model, each image and clip, and the end, as they arrive and pass their checksums.
 * @param {Source} source
 * @param {string} name for messages
 * @returns {AsyncGenerator<Part>}
 */
export async function* decodeParts(source, name = "avatar") {
  const file = new Download(source);
  try {
    const header = await readHeader(file, name);
    yield { kind: "graph", graph: header.graph };
    compiling ??= kernelBinary().then(WebAssembly.compile);
    yield* readBody(file, header, await compiling);
  } catch (error) {
    throw explained(error, name);
  } finally {
    file.close();
  }
}
