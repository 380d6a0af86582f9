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
        const feed = async () => {
          const body = counted(
            await this.#open(isAddress(source) ? item : source, stop.signal),
            stop.signal,
            onProgress,
          );
          await body.pipeTo(new WritableStream({ write: (chunk) => worker.postMessage(chunk) }));
          worker.postMessage(null);
        };
        worker.postMessage({ name });
        Promise.all([kernelBinary().then((binary) => worker.postMessage(binary)), feed()]).catch((error) => {
          if (stop.signal.aborted) return;
          fail(
            error instanceof AvaportError
              ? error.message
              : `"${name}" cannot be fetched (${error.message}); check the address.`,
          );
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
  return source instanceof File ? source.name : isAddress(source) ? String(source).slice(0, 200) : "avatar";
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
function counted(response, signal, onProgress) {
  const total = Number(response.headers.get("Content-Length"));
  let loaded = 0;
  const counter = new TransformStream({
    transform(chunk, queue) {
      loaded += chunk.length;
      queue.enqueue(chunk);
      onProgress?.(new ProgressEvent("progress", { lengthComputable: total > 0, loaded, total }));
    },
  });
  return (response.body ?? new Blob().stream()).pipeThrough(counter, { signal });
}

/** @param {ReadableStreamDefaultReader<Message>} messages */
async function* assemble(messages) {
  let assembly;
  let graph;
  for (let part; part?.kind !== "end";) {
    part = /** @type {Message} */ ((await messages.read()).value);
    if (part.kind === "error") throw new AvaportError(part.message);
    if (part.kind === "graph") graph = part.graph;
    assembly = "model" in part ? new Assembly(part.model) : /** @type {Assembly} */ (assembly);
    if (part.kind === "image") assembly.materials.setImage(part.index, part.bitmap);
    if ("clip" in part && part.clip) assembly.addClip(part.clip);
    if (part.kind === "end") assembly.avatar.userData.bytes = part.bytes;
    if (part.kind !== "graph") yield { kind: part.kind, avatar: assembly.avatar };
    // Compiling its shaders would hold the sketch up.
    if (graph && part.kind === (graph.sketch === undefined ? "graph" : "sketch")) {
      yield { kind: "standIn", avatar: new Assembly(standIn(graph)).avatar };
    }
  }
}
