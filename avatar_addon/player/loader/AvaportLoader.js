// Loads an Avaport avatar into three.js, in the manner of GLTFLoader.

import { Loader } from "three";

import { AvaportError } from "../decoder/errors.js";
import { Assembly } from "./assembly.js";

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
        worker.postMessage(name);
        this.#open(isAddress(source) ? item : source, stop.signal)
          .then((response) => forward(response, worker, stop.signal, onProgress))
          .catch(
            (error) =>
              stop.signal.aborted || fail(`"${name}" cannot be fetched (${error.message}); check the address.`),
          );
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
 * @param {Response} response
 * @param {Worker} worker
 * @param {AbortSignal} signal
 * @param {Options["onProgress"]} onProgress
 */
async function forward(response, worker, signal, onProgress) {
  const total = Number(response.headers.get("Content-Length"));
  const reader = response.body?.getReader();
  for (let loaded = 0, chunk; (chunk = (await reader?.read())?.value);) {
    if (signal.aborted) return reader?.cancel();
    worker.postMessage(chunk);
    loaded += chunk.length;
    onProgress?.(new ProgressEvent("progress", { lengthComputable: total > 0, loaded, total }));
  }
  worker.postMessage(null);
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
