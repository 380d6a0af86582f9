// Prints how far two GLBs get from each other in three.js.
// It measures from each vertex to the other's nearest, at 24 frames a second.

import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";

const { resolve } = createRequire(new URL("../../avatar_addon/player/package.json", import.meta.url));
const load = (name) => import(pathToFileURL(resolve(name)).href);
const { GLTFLoader } = await load("three/addons/loaders/GLTFLoader.js");
const three = await import("../../avatar_addon/player/node_modules/three/build/three.module.js");
const { MeshoptDecoder } = await load("three/addons/libs/meshopt_decoder.module.js");
const { NodeIO } = createRequire(resolve("gltfpack"))("@gltf-transform/core");
const { ALL_EXTENSIONS } = createRequire(resolve("gltfpack"))("@gltf-transform/extensions");
const draco = (await load("draco3dgltf")).default;

/** three.js decodes Draco only in a browser, so Google's decoder does that first. */
async function withoutDraco(bytes) {
  const decoders = { "draco3d.decoder": await draco.createDecoderModule(), "meshopt.decoder": MeshoptDecoder };
  const io = new NodeIO().registerExtensions(ALL_EXTENSIONS).registerDependencies(decoders);
  const document = await io.readBinary(bytes);
  for (const used of document.getRoot().listExtensionsUsed()) {
    if (/draco|meshopt/.test(used.extensionName)) used.dispose();
  }
  return io.writeBinary(document);
}

async function open(file) {
  await MeshoptDecoder.ready;
  const stored = readFileSync(file);
  const bytes = stored.includes("KHR_draco_mesh_compression") ? await withoutDraco(stored) : stored;
  const loader = new GLTFLoader().setMeshoptDecoder(MeshoptDecoder).register((parser) => {
    parser.loadImageSource = async () => new three.Texture();
    return { name: "withoutImages" };
  });
  const { scene, animations } = await loader.parseAsync(new Uint8Array(bytes).buffer, "");
  const mixer = new three.AnimationMixer(scene);
  mixer.clipAction(animations[0]).play();
  return { scene, mixer, seconds: animations[0].duration };
}

function verticesAt({ scene, mixer }, seconds) {
  mixer.setTime(seconds);
  scene.updateMatrixWorld(true);
  const vertices = [];
  scene.traverse((mesh) => {
    for (let index = 0; index < (mesh.isMesh ? mesh.geometry.attributes.position.count : 0); index++) {
      vertices.push(mesh.getVertexPosition(index, new three.Vector3()).applyMatrix4(mesh.matrixWorld));
    }
  });
  return vertices;
}

function furthest(vertices, others) {
  return Math.max(...vertices.map((vertex) => Math.min(...others.map((other) => vertex.distanceTo(other)))));
}

const files = await Promise.all(process.argv.slice(2).map(open));
let worst = 0;
for (let seconds = 0; seconds < files[0].seconds; seconds += 1 / 24) {
  const [first, second] = files.map((file) => verticesAt(file, seconds));
  worst = Math.max(worst, furthest(first, second), furthest(second, first));
}
console.log(worst);
