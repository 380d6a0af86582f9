// Prints the KTX2 files on its input as three.js's own Basis transcoder sees them. Run it in the player's folder.

import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

const FOLDER = "node_modules/three/examples/jsm/libs/basis/";
const RGBA32 = 13;
const script = readFileSync(`${FOLDER}basis_transcoder.js`, "utf8");
const start = new Function("require", "__dirname", `${script}; return BASIS;`)(createRequire(import.meta.url), FOLDER);

start({ wasmBinary: readFileSync(`${FOLDER}basis_transcoder.wasm`) }).then((basis) => {
  basis.initializeBasis();
  const images = JSON.parse(readFileSync(0, "utf8")).map((hex) => {
    const file = new basis.KTX2File(new Uint8Array(Buffer.from(hex, "hex")));
    file.startTranscoding();
    const pixels = new Uint8Array(file.getWidth() * file.getHeight() * 4);
    file.transcodeImage(pixels, 0, 0, 0, RGBA32, 0, -1, -1);
    return {
      size: [file.getWidth(), file.getHeight()],
      levels: file.getLevels(),
      uastc: Boolean(file.isUASTC()),
      space: [file.getDFDColorPrimaries(), file.getDFDTransferFunc()],
      pixels: Buffer.from(pixels).toString("hex"),
    };
  });
  console.log(JSON.stringify(images));
});
