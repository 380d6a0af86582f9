// Decodes files for the tests. Typed arrays go back as the base 64 of doubles.

import { readFileSync } from "node:fs";

import { AvaportError, decode } from "../../avatar_addon/player/decoder/index.js";
import { answer } from "./answering.mjs";

function inChunks(bytes, size) {
  let start = 0;
  return new ReadableStream({
    pull: (queue) => (start < bytes.length ? queue.enqueue(bytes.subarray(start, (start += size))) : queue.close()),
  });
}

async function decodeFile(path, chunkSize) {
  const bytes = new Uint8Array(readFileSync(path));
  try {
    return await decode(chunkSize ? inChunks(bytes, chunkSize) : bytes, "test.mp4");
  } catch (error) {
    if (error instanceof AvaportError) return { refusal: error.message };
    throw error;
  }
}

await answer(decodeFile, (_, value) =>
  ArrayBuffer.isView(value) ? Buffer.from(new Float64Array(value).buffer).toString("base64") : value,
);
