// Fills vendor/ with the viewer's copies of three.js and three-vrm, so that the page needs no network.
// The kernel's vendor/ gets meshoptimizer's encoder.

import { copyFileSync, mkdirSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

import { build } from "esbuild";

const player = new URL("..", import.meta.url);
const LIBRARIES = [
  {
    name: "three",
    file: "three.js",
    licence: "LICENSE.txt",
    more: 'export { OrbitControls } from "three/addons/controls/OrbitControls.js";',
  },
  { name: "@pixiv/three-vrm", file: "three-vrm.js", licence: "LICENSE-three-vrm.txt", external: ["three"] },
];

for (const { name, file, licence, more = "", external = [] } of LIBRARIES) {
  await build({
    stdin: { contents: `export * from "${name}"; ${more}`, resolveDir: fileURLToPath(new URL("tools", player)) },
    outfile: fileURLToPath(new URL(`vendor/${file}`, player)),
    bundle: true,
    format: "esm",
    external,
  });
  copyFileSync(new URL("../LICENSE", import.meta.resolve(name)), new URL(`vendor/${licence}`, player));
}

// meshoptimizer packs its encoder into its script. The add-on runs it without JavaScript, so it is caught as it starts.
const addon = new URL("../kernel/vendor/", player);
const { instantiate } = WebAssembly;
mkdirSync(addon, { recursive: true });
WebAssembly.instantiate = (binary, imports) => {
  writeFileSync(new URL("meshopt_encoder.wasm", addon), new Uint8Array(binary));
  return instantiate(binary, imports);
};
await import("meshoptimizer/encoder");
copyFileSync(new URL("LICENSE.md", import.meta.resolve("meshoptimizer")), new URL("LICENSE-meshoptimizer.md", addon));
