// What reads the streams of each format version. It is apart from `versions.js` because a page reads only headers:
// the streams' decoders, which are most of the code, are then downloaded once, by the worker.

import { readBody as readVersion1 } from "./version1/body.js";

/** @type {Record<number, typeof readVersion1>} */
const READERS = { 1: readVersion1, 2: readVersion1 };

/** @param {import("./download.js").Download} file @param {import("./header.js").Header} header */
export function readBody(file, header) {
  return READERS[header.version](file, header);
}
