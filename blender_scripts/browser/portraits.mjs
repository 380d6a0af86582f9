// Draws avatars in three.js, under the viewer's lights: node portraits.mjs CHROMIUM FOLDER
// FOLDER/shots.json lists {file, centre, span, yaw, size}. The pictures are written there as 0.png, 1.png and so on.

import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

import { launchChromium } from "./chromium.mjs";

const [chromium, folder] = process.argv.slice(2);
const PACKAGES = fileURLToPath(new URL("../../avatar_addon/player/node_modules/", import.meta.url));
const IMPORTS = {
  three: "/packages/three/build/three.module.js",
  "three/addons/": "/packages/three/examples/jsm/",
  "three-vrm": "/packages/@pixiv/three-vrm/lib/three-vrm.module.js",
};
const PAGE = `<link rel="icon" href="data:,"><script type="importmap">${JSON.stringify({ imports: IMPORTS })}</script>`;

function answer({ url }, response) {
  const path = new URL(url, "http://127.0.0.1").pathname;
  if (path === "/") {
    response.writeHead(200, { "content-type": "text/html" }).end(PAGE);
  } else if (path.startsWith("/packages/")) {
    const script = readFileSync(join(PACKAGES, path.slice("/packages/".length)));
    response.writeHead(200, { "content-type": "text/javascript" }).end(script);
  } else {
    response.end(readFileSync(join(folder, path)));
  }
}

/** Runs in the page, and leaves the function `draw` there. */
async function setUp() {
  const three = await import("three");
  const { GLTFLoader } = await import("three/addons/loaders/GLTFLoader.js");
  const { MToonMaterialLoaderPlugin } = await import("three-vrm");
  const FIELD_DEGREES = 18;
  const loader = new GLTFLoader().register((parser) => new MToonMaterialLoaderPlugin(parser));
  const renderer = new three.WebGLRenderer();
  const camera = new three.PerspectiveCamera(FIELD_DEGREES, 1, 0.2, 20);
  const keyLight = new three.DirectionalLight(0xffffff, 2);
  keyLight.position.set(-1, 1.2, 2);
  camera.add(keyLight, keyLight.target);
  const scene = new three.Scene().add(camera, new three.HemisphereLight(0xffffff, 0x70747c, 1.5));
  scene.background = new three.Color(0xd5dae0);
  let shown;

  globalThis.draw = async ({ file, centre, span, yaw, size: [width, height] }) => {
    if (shown?.name !== file) {
      shown?.removeFromParent();
      shown = Object.assign((await loader.loadAsync(file)).scene, { name: file });
      shown.traverse(({ material }) => [material ?? []].flat().forEach((each) => each.update?.(0)));
      scene.add(shown);
    }
    const target = new three.Vector3(...centre);
    const distance = span / 2 / Math.tan(three.MathUtils.degToRad(FIELD_DEGREES / 2));
    camera.position.setFromSphericalCoords(distance, Math.PI / 2, three.MathUtils.degToRad(yaw)).add(target);
    camera.lookAt(target);
    camera.aspect = width / height;
    camera.updateProjectionMatrix();
    renderer.setSize(width, height);
    renderer.render(scene, camera);
    return renderer.domElement.toDataURL().split(",")[1];
  };
}

const server = createServer(answer).listen(0, "127.0.0.1");
const browser = await launchChromium(chromium);
try {
  const page = await browser.newPage();
  await page.goto(`http://127.0.0.1:${server.address().port}/`);
  await page.evaluate(setUp);
  for (const [number, shot] of JSON.parse(readFileSync(join(folder, "shots.json"))).entries()) {
    const picture = await page.evaluate((each) => globalThis.draw(each), shot);
    writeFileSync(join(folder, `${number}.png`), Buffer.from(picture, "base64"));
  }
} finally {
  await browser.close();
  server.close();
}
