// Each loader as a site would ship it: bundled and minified, with three.js left out.

import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

import { fromPlayer } from "./chromium.mjs";

const PLAYER = fileURLToPath(new URL("../../avatar_addon/player/", import.meta.url));
const DRACO = `${PLAYER}node_modules/three/examples/jsm/libs/draco/gltf/`;

export async function bundle(contents, external = true) {
  const withoutThree = {
    name: "three",
    setup: (build) => build.onResolve({ filter: /^three$/ }, () => ({ external })),
  };
  const options = { bundle: true, minify: true, format: "esm", write: false, plugins: [withoutThree] };
  return (await fromPlayer("esbuild").build({ stdin: { contents, resolveDir: PLAYER }, ...options })).outputFiles[0]
    .contents;
}

const gltfLoader = (imports, setUp) => `
  import { GLTFLoader } from "three/addons/loaders/GLTFLoader.js";
  ${imports}
  const loader = new GLTFLoader()${setUp};
  export async function* parts(response) {
    yield { kind: "end", avatar: await loader.parseAsync(await response.arrayBuffer(), "") };
  }`;

/** Each one's files by path. The first exports `parts(response)`. */
export async function contenders() {
  const avaport = `
    import { AvaportLoader } from "./loader/AvaportLoader.js";
    export const parts = (response) => new AvaportLoader().stream(response);`;
  const draco = gltfLoader(
    'import { DRACOLoader } from "three/addons/loaders/DRACOLoader.js";',
    '.setDRACOLoader(new DRACOLoader().setDecoderPath("/").preload())',
  );
  const gltfpack = gltfLoader(
    'import { MeshoptDecoder } from "three/addons/libs/meshopt_decoder.module.js";',
    ".setMeshoptDecoder(MeshoptDecoder)",
  );
  const dracoFiles = ["draco_wasm_wrapper.js", "draco_decoder.wasm"].map((name) => [
    `/${name}`,
    readFileSync(DRACO + name),
  ]);
  return {
    avaport: {
      "/avaport.js": await bundle(avaport),
      "/worker.js": await bundle('import "./loader/worker.js";'),
      "/kernel.wasm": readFileSync(`${PLAYER}decoder/kernel.wasm`),
    },
    draco: { "/draco.js": await bundle(draco), ...Object.fromEntries(dracoFiles) },
    gltfpack: { "/gltfpack.js": await bundle(gltfpack) },
  };
}
