// Makes the two GLBs that Avaport's file is compared with.

import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";

import { fromPlayer } from "./chromium.mjs";

const { Logger, NodeIO } = fromPlayer("@gltf-transform/core");
const { ALL_EXTENSIONS, EXTTextureWebP } = fromPlayer("@gltf-transform/extensions");
const { dedup, dequantize, draco, prune, resample, sparse, weld } = fromPlayer("@gltf-transform/functions");
const draco3d = fromPlayer("draco3dgltf");

/** An avatar file has no tangents and no normals for shape keys, so the peers need not send them either. */
function dropUncarried(document) {
  for (const primitive of document
    .getRoot()
    .listMeshes()
    .flatMap((mesh) => mesh.listPrimitives())) {
    primitive.setAttribute("TANGENT", null);
    for (const target of primitive.listTargets()) target.setAttribute("NORMAL", null).setAttribute("TANGENT", null);
  }
}

/** Lossy at the usual quality of 80, or lossless where that is smaller. */
async function smallestWebp(document) {
  document.createExtension(EXTTextureWebP).setRequired(true);
  for (const texture of document.getRoot().listTextures()) {
    const encode = (options) => fromPlayer("sharp")(texture.getImage()).webp(options).toBuffer();
    const images = await Promise.all([{ quality: 80 }, { lossless: true }].map(encode));
    if (texture.getMimeType() === "image/webp") images.push(texture.getImage());
    texture.setImage(images.sort((a, b) => a.length - b.length)[0]).setMimeType("image/webp");
  }
}

/** From a glTF file, with each tool's default precision. `scratch` is a folder. */
export async function peerFiles(source, scratch) {
  const io = new NodeIO().setLogger(new Logger(Logger.Verbosity.ERROR)).registerExtensions(ALL_EXTENSIONS);
  io.registerDependencies({ "draco3d.encoder": await draco3d.createEncoderModule() });
  const document = await io.read(source);
  const plain = join(scratch, "plain.glb");
  const packed = join(scratch, "packed.glb");
  await document.transform(dropUncarried, dedup(), prune(), weld(), smallestWebp);
  await io.write(plain, document);
  const gltfpack = join(fromPlayer.resolve("gltfpack"), "..", "cli.js");
  execFileSync(process.execPath, [gltfpack, "-i", plain, "-o", packed, "-cz"], { stdio: "pipe" });
  await document.transform(dequantize(), resample(), sparse(), draco({ encodeSpeed: 0, decodeSpeed: 0 }));
  return { draco: Buffer.from(await io.writeBinary(document)), gltfpack: readFileSync(packed) };
}
