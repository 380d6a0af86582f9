// The most that an avatar may hold. Each limit is checked before memory is taken.

import { AvaportError } from "./errors.js";

/** @param {string} things @param {number} most */
function limit(things, most) {
  /** @param {number} count */
  function check(count, owner = "The avatar") {
    if (count <= most) return count;
    const has = count.toLocaleString("en");
    const allowed = most.toLocaleString("en");
    throw new AvaportError(`${owner} has ${has} ${things}, and the limit is ${allowed}. Reduce or split it.`);
  }
  return { things, most, check };
}

export const VERTICES = limit("vertices", 2_000_000);
export const CORNERS = limit("face corners", 12_000_000);
export const MESHES = limit("meshes", 4_096);
export const LAYERS = limit("UV maps or colour layers on one mesh", 16);
export const BONES = limit("bones", 4_096);
export const WEIGHTS = limit("vertices times weights per vertex", 64_000_000);
export const SHAPE_KEYS = limit("shape keys", 16_384);
export const MOVED_VERTICES = limit("vertices moved by shape keys, summed over the keys", 50_000_000);
export const CLIPS = limit("clips", 10_000);
export const FRAMES = limit("frames", 500_000);
export const POSES = limit("frames times bones and shape key tracks", 30_000_000);
export const IMAGE_SIDE = limit("pixels on one side", 16_384);
export const XML_BYTES = limit("bytes of XML", 8_000_000);
export const NAME_BYTES = limit("bytes in one name", 1_024);
export const FILE_BYTES = limit("bytes", 2_000_000_000);
