// A web server at the far end of a slow line. Workers' requests share the line too, unlike in DevTools' throttling.

import { createServer } from "node:http";
import { extname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { brotliCompressSync } from "node:zlib";

const PACKET = 1460;
const TYPES = { ".html": "text/html", ".js": "text/javascript", ".wasm": "application/wasm" };

export class SlowServer {
  /** Bytes per second, and milliseconds before each answer. */
  line = { rate: Infinity, latency: 0 };
  /** When the line has sent all that it was given. */
  #free = 0;
  #files = new Map();
  #server = createServer((request, response) => this.#answer(request, response));

  /** Offers a file, with Brotli where that is smaller. Returns the bytes that go over the line. */
  offer(path, data) {
    const packed = brotliCompressSync(data);
    const smaller = packed.length < data.length;
    this.#files.set(path, { body: smaller ? packed : Buffer.from(data), encoding: smaller ? "br" : "identity" });
    return this.#files.get(path).body.length;
  }

  async listen() {
    await new Promise((listening) => this.#server.listen(0, "127.0.0.1", listening));
    return `http://127.0.0.1:${this.#server.address().port}/`;
  }

  close() {
    this.#server.close().closeAllConnections();
  }

  async #answer(request, response) {
    if (!this.#files.has(request.url)) return response.writeHead(404).end();
    const { body, encoding } = this.#files.get(request.url);
    const { rate, latency } = this.line;
    const type = TYPES[extname(request.url)] ?? "application/octet-stream";
    const cache = { "Cache-Control": "max-age=600" };
    await sleep(latency);
    response.writeHead(200, {
      "Content-Type": type,
      "Content-Encoding": encoding,
      "Content-Length": body.length,
      ...cache,
    });
    this.#free = Math.max(this.#free, performance.now());
    for (let start = 0; start < body.length && !response.destroyed; start += PACKET) {
      const packet = body.subarray(start, start + PACKET);
      // The line keeps its own clock, so that a late timer does not slow it.
      const wait = (this.#free += (1000 * packet.length) / rate) - performance.now();
      if (wait > 0) await sleep(wait);
      response.write(packet);
    }
    response.end();
  }
}
