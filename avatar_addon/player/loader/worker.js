// Decodes one file. The page sends its header and chunks, then null; each part goes back when it is ready to draw.

import { readBody } from "../decoder/bodies.js";
import { Download } from "../decoder/download.js";
import { AvaportError, explained } from "../decoder/errors.js";
import { meshBuffers } from "./buffers.js";
import { keyframes, localBones } from "./keyframes.js";

/** @import { Model } from "../decoder/index.js" */
/** @typedef {ReturnType<typeof drawable>} DrawableModel */
/**
 * @typedef {{kind: "model", model: DrawableModel} | {kind: "image", index: number, bitmap: ImageBitmap}
 *   | {kind: "clip", clip: import("./keyframes.js").Keyframes} | {kind: "end", bytes: Record<string, number>}
 *   | {kind: "error", message: string}} Message
 */

/** @type {ImageBitmapOptions} */
const AS_STORED = { imageOrientation: "flipY", premultiplyAlpha: "none", colorSpaceConversion: "none" };

/** @param {Message} message @param {Transferable[]} transfer */
const send = (message, transfer = []) => self.postMessage(message, { transfer });

/** @param {Model} model */
function drawable(model) {
  return { ...model, bones: localBones(model.bones), meshes: model.meshes.map((mesh) => meshBuffers(mesh, model)) };
}

/** @param {Download} file @param {import("../decoder/header.js").Header} header @param {string} name */
async function work(file, header, name) {
  let model;
  for await (const part of readBody(file, header)) {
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
      if (header.graph.hasThumbnail && part.index === header.graph.images.length - 1) continue;
      const bitmap = await createImageBitmap(new Blob([part.data]), AS_STORED).catch(() => {
        throw new AvaportError(
          `"${name}" holds an image that this browser cannot decode; export it with --textures jpeg.`,
        );
      });
      send({ kind: "image", index: part.index, bitmap }, [bitmap]);
    } else if (part.kind === "end") {
      send(part);
    } else if (model) {
      send({ kind: "clip", clip: keyframes(part.clip, model.bones, model.fps) });
    }
  }
}

self.onmessage = ({ data: { header, name } }) => {
  const chunks = new ReadableStream({
    start(controller) {
      self.onmessage = ({ data }) => (data ? controller.enqueue(data) : controller.close());
    },
  });
  work(new Download(chunks), header, name).catch((fault) => {
    const error = explained(fault, name);
    const known = error instanceof AvaportError;
    send({
      kind: "error",
      message: known ? error.message : `"${name}" cannot be read (${error}); try a smaller file.`,
    });
  });
};
