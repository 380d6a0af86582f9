// The decoder of each format version. A released version's folder is frozen: a new version gets a row and a folder.

import { NewerFile, demand } from "./errors.js";
import { TRACK_URI, readBody } from "./version1/body.js";
import { readSceneGraph } from "./version1/sceneGraph.js";

export const VERSIONS = new Map([[1, { trackUri: TRACK_URI, readSceneGraph, readBody }]]);

/** @param {number} version as a file states it */
export function decoderOf(version) {
  if (version > Math.max(...VERSIONS.keys())) throw new NewerFile(String(version));
  const decoder = VERSIONS.get(version);
  demand(decoder, "its format version is missing");
  return decoder;
}
