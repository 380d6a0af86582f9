// The format versions that can be read. A released version's folder is frozen: a new one gets a folder and a row.

import { NewerFile, demand } from "./errors.js";
import { TRACK_URI, readSceneGraph } from "./version1/sceneGraph.js";

/** What reads each version's header. `bodies.js` has the readers of the rest. */
export const VERSIONS = new Map([[1, { trackUri: TRACK_URI, readSceneGraph }]]);

/** @param {number} version as a file states it */
export function formatOf(version) {
  if (version > Math.max(...VERSIONS.keys())) throw new NewerFile(String(version));
  const format = VERSIONS.get(version);
  demand(format, "its format version is missing");
  return format;
}
