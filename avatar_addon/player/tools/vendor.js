// Fills vendor/ with the viewer's copy of three.js, so that the page needs no network.

import { copyFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

import { build } from "esbuild";

const player = new URL("..", import.meta.url);
const contents = `
  export * from "three";
  export { OrbitControls } from "three/addons/controls/OrbitControls.js";
`;

await build({
  stdin: { contents, resolveDir: fileURLToPath(new URL("tools", player)) },
  outfile: fileURLToPath(new URL("vendor/three.js", player)),
  bundle: true,
  format: "esm",
});
copyFileSync(new URL("../LICENSE", import.meta.resolve("three")), new URL("vendor/LICENSE.txt", player));
