// Decodes one file. The page sends its name, the kernel, its chunks and null. Each part goes back ready to draw.

import { readBody, sketchIn } from "../decoder/streams/body.js";
import { Download } from "../decoder/download.js";
import { AvaportError, explained } from "../decoder/errors.js";
import { readHeader } from "../decoder/header.js";
import { meshBuffers } from "./buffers.js";
import { keyframes, localBones } from "./keyframes.js";
import { morphNormals } from "./morphNormals.js";

/** @import { Header } from "../decoder/header.js" */
/** @import { Model } from "../decoder/index.js" */
/** @typedef {ReturnType<typeof drawable>} DrawableModel */
/**
 * @typedef {{kind: "model", model: DrawableModel} | {kind: "image", index: number, bitmap: ImageBitmap}
 *   | {kind: "clip", clip: import("./keyframes.js").Keyframes}
 *   | {kind: "end", bytes: Record<string, number>, morphNormals: Float32Array[][]}
 *   | {kind: "sketch", model: DrawableModel, clip?: import("./keyframes.js").Keyframes}
 *   | {kind: "graph", graph: Header["graph"]} | {kind: "error", message: string}} Message
 */

/** The pixels as they are stored, but bottom row first, as the format's UVs count them. @type {ImageBitmapOptions} */
const AS_STORED = { imageOrientation: "flipY", premultiplyAlpha: "none", colorSpaceConversion: "none" };

/** @param {Message} message @param {Transferable[]} transfer */
const send = (message, transfer = []) => self.postMessage(message, { transfer });

/** @param {Model} model */
function drawable(model) {
  return { ...model, bones: localBones(model.bones), meshes: model.meshes.map((mesh) => meshBuffers(mesh, model)) };
}

/** Its buffers are handed over, not copied. @param {DrawableModel} model */
function sendModel(model) {
  const arrays = [];
  for (const { index, attributes, keys } of model.meshes) {
    arrays.push(index);
    for (const { array } of [...Object.values(attributes), ...keys]) arrays.push(array);
  }
  const buffers = arrays.map((array) => array.buffer);
  send({ kind: "model", model }, buffers);
}

/** @param {Model} decoded @param {DrawableModel} model @param {Record<string, number>} bytes */
function sendEnd(decoded, model, bytes) {
  const normals = decoded.meshes.map((mesh, index) => morphNormals(mesh, model.meshes[index].corners));
  const buffers = normals.flat().map((array) => array.buffer);
  send({ kind: "end", bytes, morphNormals: normals }, buffers);
}

/** @param {Download} file @param {Header} header @param {WebAssembly.Module} kernel @param {string} name */
async function sendSketch(file, header, kernel, name) {
  const data = await sketchIn(file, header);
  if (!data) return;
  const sketch = new Download(data);
  const sketchHeader = await readHeader(sketch, name);
  let model;
  let clip;
  for await (const part of readBody(sketch, sketchHeader, kernel)) {
    if (part.kind === "model") model = drawable(part.model);
    if (part.kind === "clip" && model) clip ??= keyframes(part.clip, model.bones, model.fps);
  }
  if (model) send({ kind: "sketch", model, clip });
}

/** @param {number} index @param {Uint8Array<ArrayBuffer>} data @param {string} name @returns {Promise<Message>} */
async function decodeImage(index, data, name) {
  const bitmap = await createImageBitmap(new Blob([data]), AS_STORED).catch(() => {
    throw new AvaportError(`"${name}" holds an image that this browser cannot decode; export it with --textures jpeg.`);
  });
  return { kind: "image", index, bitmap };
}

/** Sends messages in the order in which they were added, though some are not ready then. */
class Outbox {
  /** Settles when all have gone, or when one has failed. */
  sent = Promise.resolve();

  /** @param {Message | Promise<Message>} coming */
  add(coming) {
    this.sent = Promise.all([coming, this.sent]).then(([message]) => {
      send(message, message.kind === "image" ? [message.bitmap] : []);
    });
    this.sent.catch(() => {}); // the failure is raised where `sent` is awaited
  }
}

/**
 * The browser decodes images on threads of its own, while the next parts are read.
 * @param {Download} file
 * @param {Header} header
 * @param {WebAssembly.Module} kernel
 * @param {string} name
 */
async function sendBody(file, header, kernel, name) {
  const { hasThumbnail, images } = header.graph;
  const outbox = new Outbox();
  let decoded;
  let model;
  try {
    for await (const part of readBody(file, header, kernel)) {
      if (part.kind === "model") {
        decoded = part.model;
        model = drawable(decoded);
        sendModel(model);
      } else if (part.kind === "image") {
        const isThumbnail = hasThumbnail && part.index === images.length - 1;
        if (!isThumbnail) outbox.add(decodeImage(part.index, part.data, name));
      } else if (part.kind === "end") {
        await outbox.sent; // so that no image or clip waits for the normals
        if (decoded && model) sendEnd(decoded, model, part.bytes);
      } else if (model) {
        outbox.add({ kind: "clip", clip: keyframes(part.clip, model.bones, model.fps) });
      }
    }
  } finally {
    await outbox.sent;
  }
}

/** Sorts the page's further messages: the kernel comes as a buffer, and the file as chunks and then null. */
function receiveInputs() {
  /** @type {(binary: ArrayBuffer) => void} */
  let takeBinary;
  /** @type {Promise<ArrayBuffer>} */
  const binary = new Promise((resolve) => {
    takeBinary = resolve;
  });
  const chunks = new ReadableStream({
    start(queue) {
      self.onmessage = ({ data }) => {
        if (data instanceof ArrayBuffer) takeBinary(data);
        else if (data) queue.enqueue(data);
        else queue.close();
      };
    },
  });
  return { binary, chunks };
}

/** @param {unknown} fault @param {string} name */
function sentenceFor(fault, name) {
  const error = explained(fault, name);
  if (error instanceof AvaportError) return error.message;
  return `"${name}" cannot be read (${error}); try a smaller file.`;
}

self.onmessage = async ({ data: { name } }) => {
  const { binary, chunks } = receiveInputs();
  try {
    const file = new Download(chunks);
    const compiling = binary.then(WebAssembly.compile);
    const header = await readHeader(file, name);
    send({ kind: "graph", graph: header.graph });
    const kernel = await compiling;
    await sendSketch(file, header, kernel, name);
    await sendBody(file, header, kernel, name);
  } catch (fault) {
    send({ kind: "error", message: sentenceFor(fault, name) });
  }
};
