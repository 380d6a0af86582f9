// Says what becomes of each file once the decoder's table has one more version: node furtherVersion.mjs NUMBER FILE...

import { readFileSync } from "node:fs";

import { decode } from "../../avatar_addon/player/decoder/index.js";
import { VERSIONS } from "../../avatar_addon/player/decoder/versions.js";

const [version, ...paths] = process.argv.slice(2);
VERSIONS.set(Number(version), {
  readSceneGraph() {
    throw new Error("read by the further version");
  },
});
for (const path of paths) {
  await decode(new Uint8Array(readFileSync(path)), "test.mp4").then(
    ({ name, meshes, clips }) => console.log(`${name}, with ${meshes.length} meshes and ${clips.length} clips`),
    (error) => console.log(error.message),
  );
}
