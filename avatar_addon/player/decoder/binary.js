// Where the kernel's code comes from.

import { AvaportError } from "./errors.js";

/** @type {Promise<ArrayBuffer> | undefined} */
let fetching;

/** It is fetched once, unless that fails. */
export function kernelBinary() {
  fetching ??= fetchBinary().catch((/** @type {Error} */ error) => {
    fetching = undefined;
    throw new AvaportError(
      `The decoder's kernel.wasm cannot be fetched (${error.message}); serve it beside binary.js.`,
    );
  });
  return fetching;
}

/** @returns {Promise<ArrayBuffer>} */
async function fetchBinary() {
  const address = new URL("./kernel.wasm", import.meta.url); // bundlers look for exactly this expression
  if (address.protocol === "file:") {
    const fileModule = "node:fs/promises"; // in a variable, so that bundlers do not look for it
    const { readFile } = await import(fileModule);
    return new Uint8Array(await readFile(address)).buffer;
  }
  const response = await fetch(address);
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
  return response.arrayBuffer();
}
