// The format versions that can be read. A released version's folder is frozen: a new one gets a folder and a row.

import { NewerFile, demand } from "./errors.js";
import * as version1 from "./version1/sceneGraph.js";
import * as version2 from "./version2/sceneGraph.js";

/** @import { SceneGraph } from "./index.js" */
/** @import { XmlElement } from "./xml.js" */

/**
 * What reads each version's header. The kernel reads the streams of all.
 * @type {Map<number, {trackUri: string, readSceneGraph: (root: XmlElement) => SceneGraph}>}
 */
export const VERSIONS = new Map([
  [1, { trackUri: version1.TRACK_URI, readSceneGraph: version1.readSceneGraph }],
  [2, { trackUri: version2.TRACK_URI, readSceneGraph: version2.readSceneGraph }],
]);

/** @param {number} version as a file states it */
export function formatOf(version) {
  if (version > Math.max(...VERSIONS.keys())) throw new NewerFile(String(version));
  const format = VERSIONS.get(version);
  demand(format, "its format version is missing");
  return format;
}
