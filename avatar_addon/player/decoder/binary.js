// Where the kernel's code comes from.

import { AvaportError } from "./errors.js";

/** @type {Promise<ArrayBuffer> | undefined} */
let fetching;

/** It is fetched once. */
export function kernelBinary() {
  return (fetching ??= fetchBinary().catch((/** @type {Error} */ error) => {
    fetching = undefined;
    throw new AvaportError(
      `The decoder's kernel.wasm cannot be fetched (${error.message}); serve it beside binary.js.`,
    );
  }));
}

/** @returns {Promise<ArrayBuffer>} */
async function fetchBinary() {
  const address = new URL("./kernel.wasm", import.meta.url); // bundlers look for exactly this expression
  const files = "node:fs/promises"; // and must not look for this one
  if (address.protocol === "file:") return new Uint8Array(await (await import(files)).readFile(address)).buffer;
  const response = await fetch(address);
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
  return response.arrayBuffer();
}
