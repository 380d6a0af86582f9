// Loads an Avaport avatar into three.js, in the manner of GLTFLoader.

import { Loader } from "three";

import { Download } from "../decoder/download.js";
import { AvaportError, explained } from "../decoder/errors.js";
import { readHeader } from "../decoder/header.js";
import { Assembly } from "./assembly.js";
import { standIn } from "./standIn.js";

export { AvaportError };

/** @import { Avatar } from "./assembly.js" */
/** @typedef {import("./worker.js").Message | {kind: "standIn", model: import("./worker.js").DrawableModel}} Message */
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
   * Yields an invisible "standIn", and then one avatar as it grows: its "model", each "image", each "clip", the "end".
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
        this.#open(isAddress(source) ? item : source, stop.signal)
          .then(async (response) => {
            // The header is read here, so that shaders can compile while the worker is still on its way.
            const [start, whole] = counted(response, stop.signal, onProgress).tee();
            const file = new Download(start);
            const header = await readHeader(file, name).finally(() => file.close());
            worker.postMessage({ header, name });
            queue.enqueue({ kind: "standIn", model: standIn(header.graph) });
            await whole.pipeTo(new WritableStream({ write: (chunk) => worker.postMessage(chunk) }));
            worker.postMessage(null);
          })
          .catch((fault) => {
            const error = /** @type {Error} */ (explained(fault, name));
            const known = error instanceof AvaportError;
            if (stop.signal.aborted) return;
            fail(known ? error.message : `"${name}" cannot be fetched (${error.message}); check the address.`);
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
  for (let part; part?.kind !== "end";) {
    part = /** @type {Message} */ ((await messages.read()).value);
    if (part.kind === "error") throw new AvaportError(part.message);
    assembly = "model" in part ? new Assembly(part.model) : /** @type {Assembly} */ (assembly);
    if (part.kind === "image") assembly.materials.setImage(part.index, part.bitmap);
    if (part.kind === "clip") assembly.addClip(part.clip);
    if (part.kind === "end") assembly.avatar.userData.bytes = part.bytes;
    yield { kind: part.kind, avatar: assembly.avatar };
  }
}
