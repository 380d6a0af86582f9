// Decodes one file. The page sends its name, the kernel, its chunks and null. Each part goes back ready to draw.

import { readBody, sketchIn } from "../decoder/streams/body.js";
import { Download } from "../decoder/download.js";
import { AvaportError, explained } from "../decoder/errors.js";
import { readHeader } from "../decoder/header.js";
import { meshBuffers } from "./buffers.js";
import { keyframes, localBones } from "./keyframes.js";

/** @import { Header } from "../decoder/header.js" */
/** @import { Model } from "../decoder/index.js" */
/** @typedef {ReturnType<typeof drawable>} DrawableModel */
/**
 * @typedef {{kind: "model", model: DrawableModel} | {kind: "image", index: number, bitmap: ImageBitmap}
 *   | {kind: "clip", clip: import("./keyframes.js").Keyframes} | {kind: "end", bytes: Record<string, number>}
 *   | {kind: "sketch", model: DrawableModel, clip?: import("./keyframes.js").Keyframes}
 *   | {kind: "graph", graph: Header["graph"]} | {kind: "error", message: string}} Message
 */

/** @type {ImageBitmapOptions} */
const AS_STORED = { imageOrientation: "flipY", premultiplyAlpha: "none", colorSpaceConversion: "none" };

/** @param {Message} message @param {Transferable[]} transfer */
const send = (message, transfer = []) => self.postMessage(message, { transfer });

/** @param {Model} model */
function drawable(model) {
  return { ...model, bones: localBones(model.bones), meshes: model.meshes.map((mesh) => meshBuffers(mesh, model)) };
}

/** @param {Download} file @param {Header} header @param {WebAssembly.Module} kernel @param {string} name */
async function sendSketch(file, header, kernel, name) {
  const data = await sketchIn(file, header);
  if (!data) return;
  const sketch = new Download(data);
  let model;
  let clip;
  for await (const part of readBody(sketch, await readHeader(sketch, name), kernel)) {
    if (part.kind === "model") model = drawable(part.model);
    if (part.kind === "clip" && model) clip ??= keyframes(part.clip, model.bones, model.fps);
  }
  if (model) send({ kind: "sketch", model, clip });
}

/** @param {number} index @param {Uint8Array<ArrayBuffer>} data @param {string} name */
async function decodeImage(index, data, name) {
  const bitmap = await createImageBitmap(new Blob([data]), AS_STORED).catch(() => {
    throw new AvaportError(`"${name}" holds an image that this browser cannot decode; export it with --textures jpeg.`);
  });
  return () => send({ kind: "image", index, bitmap }, [bitmap]);
}

/** @param {Download} file @param {Header} header @param {WebAssembly.Module} kernel @param {string} name */
async function work(file, header, kernel, name) {
  await sendSketch(file, header, kernel, name);
  let model;
  // The browser decodes images on threads of its own, while the next parts are read. They are sent in their order.
  let sending = Promise.resolve();
  const inTurn = (/** @type {Promise<() => void> | (() => void)} */ ready) => {
    sending = Promise.all([ready, sending]).then(([sendIt]) => sendIt());
    sending.catch(() => {}); // it is awaited below
  };
  try {
    for await (const part of readBody(file, header, kernel)) {
      if (part.kind === "model") {
        model = drawable(part.model);
        const arrays = model.meshes.flatMap((mesh) => [
          { array: mesh.index },
          ...Object.values(mesh.attributes),
          ...mesh.keys,
        ]);
        send(
          { kind: "model", model },
          arrays.map(({ array }) => array.buffer),
        );
      } else if (part.kind === "image") {
        const isThumbnail = header.graph.hasThumbnail && part.index === header.graph.images.length - 1;
        if (!isThumbnail) inTurn(decodeImage(part.index, part.data, name));
      } else if (part.kind === "end") {
        inTurn(() => send(part));
      } else if (model) {
        const clip = keyframes(part.clip, model.bones, model.fps);
        inTurn(() => send({ kind: "clip", clip }));
      }
    }
  } finally {
    await sending;
  }
}

self.onmessage = async ({ data: { name } }) => {
  /** The kernel comes as a buffer, and the file in chunks. @type {(binary: ArrayBuffer) => void} */
  let takeBinary;
  const binary = new Promise((resolve) => (takeBinary = resolve));
  const chunks = new ReadableStream({
    start(controller) {
      self.onmessage = ({ data }) =>
        data instanceof ArrayBuffer ? takeBinary(data) : data ? controller.enqueue(data) : controller.close();
    },
  });
  try {
    const file = new Download(chunks);
    const [kernel, header] = [binary.then(WebAssembly.compile), await readHeader(file, name)];
    send({ kind: "graph", graph: header.graph });
    await work(file, header, await kernel, name);
  } catch (fault) {
    const error = explained(fault, name);
    const known = error instanceof AvaportError;
    send({
      kind: "error",
      message: known ? error.message : `"${name}" cannot be read (${error}); try a smaller file.`,
    });
  }
};
