// Runs avatars in the TalkingHead library, in Chromium, and prints as JSON what each did.
//   node talking_head.mjs CHROMIUM AVATAR.glb... [--pictures]
// With --pictures, a strip of five goes beside each avatar: it stands, gestures, looks, blinks and speaks.

import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { dirname, join } from "node:path";
import { parseArgs } from "node:util";

import { fromPlayer, launchChromium } from "../../blender_scripts/browser/chromium.mjs";

const { positionals, values } = parseArgs({ allowPositionals: true, options: { pictures: { type: "boolean" } } });
const [chromium, ...avatars] = positionals;
const FOLDERS = {
  library: dirname(fromPlayer.resolve("@met4citizen/talkinghead")),
  three: join(dirname(fromPlayer.resolve("three")), ".."),
};
const IMPORTS = { three: "/three/build/three.module.js", "three/addons/": "/three/examples/jsm/" };
const PAGE = `<script type="importmap">${JSON.stringify({ imports: IMPORTS })}</script>`;

function serve(request, response) {
  const [, folder, ...rest] = new URL(request.url, "http://127.0.0.1").pathname.split("/");
  if (folder === "avatar") {
    response.end(readFileSync(avatars[Number(rest[0])]));
  } else if (Object.hasOwn(FOLDERS, folder)) {
    response.setHeader("Content-Type", "text/javascript").end(readFileSync(join(FOLDERS[folder], ...rest)));
  } else {
    response.setHeader("Content-Type", "text/html").end(PAGE);
  }
}

/** Runs in the page. Time is stepped by hand, and places are in metres with Y up. */
async function perform(url, wantsPictures) {
  const THREE = await import("three");
  const { TalkingHead } = await import("/library/talkinghead.mjs");
  const { LipsyncEn } = await import("/library/lipsync-en.mjs");
  const FRAME_MS = 34;
  const WORD_MS = 320;
  const [WIDTH, HEIGHT] = [300, 260];

  let seed = 1;
  Math.random = () => (seed = (seed * 16807) % 2147483647) / 2147483647;
  window.requestAnimationFrame = () => 0;
  const stage = document.body.appendChild(document.createElement("div"));
  stage.style.cssText = `width: ${WIDTH}px; height: ${HEIGHT}px`;
  const head = new TalkingHead(stage, { lipsyncModules: [], lipsyncLang: "en" });
  head.lipsync.en = new LipsyncEn();
  const draw = head.render.bind(head);
  head.render = () => head.scene.updateMatrixWorld();
  await head.showAvatar({ url, body: "F" });

  let now = head.animTimeLast;
  function play(seconds, watch = () => {}) {
    for (let frame = 0; frame < (seconds * 1000) / FRAME_MS; frame++) {
      head.animate((now += FRAME_MS));
      watch();
    }
  }
  const strip = Object.assign(document.createElement("canvas"), { width: 5 * WIDTH, height: HEIGHT });
  let pictures = 0;
  function photograph() {
    if (!wantsPictures) return;
    draw();
    strip.getContext("2d").drawImage(head.renderer.domElement, WIDTH * pictures++, 0);
  }
  const place = (name) => head.armature.getObjectByName(name).getWorldPosition(new THREE.Vector3());
  const bones = head.posePropNames.map((path) => path.split(".")[0]);
  const joints = () => Object.fromEntries(bones.map((name) => [name, place(name).toArray()]));

  /** How far the shapes of such names now move any vertex, in millimetres. */
  const reaches = new Map();
  function movedMm(pattern) {
    let most = 0;
    for (const mesh of head.morphs) {
      for (const [name, index] of Object.entries(mesh.morphTargetDictionary)) {
        if (!pattern.test(name)) continue;
        const offsets = mesh.geometry.morphAttributes.position[index];
        if (!reaches.has(offsets)) {
          reaches.set(
            offsets,
            offsets.array.reduce((a, b) => Math.max(a, Math.abs(b)), 0),
          );
        }
        most = Math.max(most, 1000 * reaches.get(offsets) * mesh.morphTargetInfluences[index]);
      }
    }
    return most;
  }

  const found = { blinkMm: 0, mouthMm: 0 };
  play(0.5);
  found.standing = joints();
  found.floor = new THREE.Box3().setFromObject(head.armature, true).min.y;
  photograph();
  head.setView("upper");
  head.playGesture("handup", null);
  play(2);
  found.gesturing = joints();
  photograph();
  head.stopGesture();
  head.setView("head");
  head.lookAhead(2000);
  play(1.5);
  found.eyeInView = place("LeftEye").project(head.camera).toArray().slice(0, 2);
  photograph();
  play(8, () => {
    found.blinkMm = Math.max(found.blinkMm, movedMm(/^eyeBlink/));
    if (pictures === 3 && head.mtAvatar.eyeBlinkLeft.applied > 0.95) photograph();
  });
  const visemes = new Set();
  const words = "Father, how are you? Please move the blue box.".split(" ");
  const silence = head.audioCtx.createBuffer(1, 3 * head.audioCtx.sampleRate, head.audioCtx.sampleRate);
  const wtimes = words.map((_, index) => index * WORD_MS);
  head.speakAudio({ audio: silence, words, wtimes, wdurations: words.map(() => WORD_MS) });
  await head.audioCtx.resume();
  await new Promise((queued) => setTimeout(queued));
  play(3, () => {
    found.mouthMm = Math.max(found.mouthMm, movedMm(/^viseme_/));
    for (const name of head.visemeNames) if (movedMm(new RegExp(`^viseme_${name}$`)) > 0.5) visemes.add(name);
    if (pictures === 4 && head.mtAvatar.viseme_aa.applied > 0.5) photograph();
  });
  return { ...found, visemes: [...visemes], strip: wantsPictures ? strip.toDataURL() : undefined };
}

const server = createServer(serve);
await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
const browser = await launchChromium(chromium);
const results = [];
try {
  const page = await browser.newPage();
  for (const [index, path] of avatars.entries()) {
    await page.goto(`http://127.0.0.1:${server.address().port}/`);
    const performance = page.evaluate(perform, `/avatar/${index}`, values.pictures);
    const { strip, ...result } = await performance.catch((error) => ({ error: error.message }));
    if (strip) writeFileSync(`${path}.png`, Buffer.from(strip.split(",")[1], "base64"));
    results.push(result);
  }
} finally {
  await browser.close();
  server.close();
}
console.log(JSON.stringify(results));
