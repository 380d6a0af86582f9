// Loads an Avaport avatar into three.js, in the manner of GLTFLoader.

import { Loader } from "three";

import { kernelBinary } from "../decoder/binary.js";
import { AvaportError } from "../decoder/errors.js";
import { Assembly } from "./assembly.js";
import { standIn } from "./standIn.js";

export { AvaportError };

/** @import { Avatar } from "./assembly.js" */
/** @import { Message } from "./worker.js" */
/**
 * @typedef {string | URL | Response | Blob | ArrayBuffer | Uint8Array<ArrayBuffer>} Source An address, or a file's
 *   contents.
 */
/** @typedef {{name?: string, signal?: AbortSignal, onProgress?: (event: ProgressEvent) => void}} Options */

/** An address serves as a name in messages, and a data: address holds a whole file. */
const LONGEST_NAME = 200;

/** @extends {Loader<Avatar, Source>} */
export class AvaportLoader extends Loader {
  /**
   * Takes GLTFLoader's callbacks, and also returns a promise.
   * @param {Source} source
   * @param {(avatar: Avatar) => void} [onLoad]
   * @param {Options["onProgress"]} [onProgress]
   * @param {(error: unknown) => void} [onError]
   */
  load(source, onLoad, onProgress, onError) {
    const loading = this.loadAsync(source, onProgress);
    if (onLoad || onError) loading.then(onLoad, onError);
    return loading;
  }

  /** @param {Source} source @param {Options["onProgress"]} [onProgress] */
  async loadAsync(source, onProgress) {
    let whole;
    for await (const { avatar } of this.stream(source, { onProgress })) whole = avatar;
    return /** @type {Avatar} */ (whole);
  }

  /**
   * Yields a coarse "sketch" if the file has one, and an invisible "standIn". Then it yields one avatar as it grows:
   * its "model", each "image" and "clip", and the "end".
   * Leaving the loop stops the download and the worker.
   * @param {Source} source
   * @param {Options} options
   */
  async *stream(source, { name = nameOf(source), signal, onProgress } = {}) {
    const stop = new AbortController();
    const worker = startWorker();
    const item = isAddress(source) ? this.manager.resolveURL(this.path + source) : name;
    /** @type {ReadableStream<Message>} */
    const messages = new ReadableStream({
      start: (queue) => {
        const fail = (/** @type {string} */ message) => queue.enqueue({ kind: "error", message });
        worker.onmessage = ({ data }) => queue.enqueue(data);
        worker.onerror = () =>
          fail(`"${name}" cannot be decoded, because worker.js did not start; serve it beside the loader.`);
        signal?.addEventListener("abort", () => queue.error(signal.reason), { signal: stop.signal });
        if (signal?.aborted) queue.error(signal.reason);

        worker.postMessage({ name });
        const sendingKernel = kernelBinary().then((binary) => worker.postMessage(binary));
        const sendingFile = this.#sendFile(isAddress(source) ? item : source, worker, stop.signal, onProgress);
        Promise.all([sendingKernel, sendingFile]).catch((error) => {
          if (stop.signal.aborted) return;
          if (error instanceof AvaportError) fail(error.message);
          else fail(`"${name}" cannot be fetched (${error.message}); check the address.`);
        });
      },
    });
    this.manager.itemStart(item);
    try {
      yield* assemble(messages.getReader());
    } catch (error) {
      this.manager.itemError(item);
      throw error;
    } finally {
      stop.abort();
      worker.terminate();
      this.manager.itemEnd(item);
    }
  }

  /**
   * Gives the worker each chunk as it arrives, and then null.
   * @param {Source} source
   * @param {Worker} worker
   * @param {AbortSignal} signal
   * @param {Options["onProgress"]} onProgress
   */
  async #sendFile(source, worker, signal, onProgress) {
    const response = await this.#open(source, signal);
    const body = bodyWithProgress(response, signal, onProgress);
    await body.pipeTo(new WritableStream({ write: (chunk) => worker.postMessage(chunk) }));
    worker.postMessage(null);
  }

  /** @param {Source} source @param {AbortSignal} signal */
  async #open(source, signal) {
    const credentials = this.withCredentials ? "include" : "same-origin";
    const given = isAddress(source)
      ? await fetch(source, { headers: this.requestHeader, credentials, signal })
      : source;
    const response = given instanceof Response ? given : new Response(given);
    if (!response.ok) throw new Error(`HTTP ${response.status}`);
    return response;
  }
}

/** @param {Source} source @returns {source is string | URL} */
function isAddress(source) {
  return typeof source === "string" || source instanceof URL;
}

/** @param {Source} source */
function nameOf(source) {
  if (source instanceof File) return source.name;
  if (isAddress(source)) return String(source).slice(0, LONGEST_NAME);
  return "avatar";
}

function startWorker() {
  // Bundlers look for exactly this expression.
  if (new URL(import.meta.url).origin === self.origin) {
    return new Worker(new URL("./worker.js", import.meta.url), { type: "module" });
  }
  // A worker must come from the page's own origin, but it may import from another.
  const script = `import ${JSON.stringify(import.meta.resolve("./worker.js"))};`;
  return new Worker(`data:text/javascript,${encodeURIComponent(script)}`, { type: "module" });
}

/**
 * The body, which reports its progress and stops with the signal.
 * @param {Response} response
 * @param {AbortSignal} signal
 * @param {Options["onProgress"]} onProgress
 * @returns {ReadableStream<Uint8Array>}
 */
function bodyWithProgress(response, signal, onProgress) {
  const total = Number(response.headers.get("Content-Length"));
  let loaded = 0;
  const counter = new TransformStream({
    transform(chunk, queue) {
      loaded += chunk.length;
      queue.enqueue(chunk);
      onProgress?.(new ProgressEvent("progress", { lengthComputable: total > 0, loaded, total }));
    },
  });
  const body = response.body ?? new Blob().stream();
  return body.pipeThrough(counter, { signal });
}

/**
 * Builds an avatar from the worker's messages, and yields it after each. A sketch is an avatar of its own.
 * @param {ReadableStreamDefaultReader<Message>} messages
 */
async function* assemble(messages) {
  let assembly;
  let graph;
  while (true) {
    const part = /** @type {Message} */ ((await messages.read()).value);
    if (part.kind === "error") throw new AvaportError(part.message);
    if (part.kind === "sketch" || part.kind === "model") assembly = new Assembly(part.model);
    if (part.kind === "graph") {
      graph = part.graph;
    } else if (assembly) {
      addPart(assembly, part);
      yield { kind: part.kind, avatar: assembly.avatar };
    }
    if (part.kind === "end") return;
    // The stand-in waits for a sketch, which compiling its shaders would hold up.
    const beforeStandIn = graph?.sketch === undefined ? "graph" : "sketch";
    if (graph && part.kind === beforeStandIn) yield { kind: "standIn", avatar: new Assembly(standIn(graph)).avatar };
  }
}

/** @param {Assembly} assembly @param {Message} part */
function addPart(assembly, part) {
  if (part.kind === "image") assembly.materials.setImage(part.index, part.bitmap);
  if ("clip" in part && part.clip) assembly.addClip(part.clip);
  if (part.kind === "end") {
    assembly.addMorphNormals(part.morphNormals);
    assembly.avatar.userData.bytes = part.bytes;
  }
}
