// Prints where three.js has each joint of a BVH file, at rest and on the last frame. Run it in the player's folder.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";

const { resolve } = createRequire(`${process.cwd()}/`);
const loaderPath = resolve("three/examples/jsm/loaders/BVHLoader.js");
const { BVHLoader } = await import(pathToFileURL(loaderPath));
const three = await import(new URL("../../../build/three.module.js", pathToFileURL(loaderPath)));

const { skeleton, clip } = new BVHLoader().parse(readFileSync(process.argv[2], "utf8"));
const places = () =>
  Object.fromEntries(skeleton.bones.map((bone) => [bone.name, bone.getWorldPosition(new three.Vector3()).toArray()]));
const rest = places();
const mixer = new three.AnimationMixer(skeleton.bones[0]);
const action = mixer.clipAction(clip).setLoop(three.LoopOnce);
action.clampWhenFinished = true;
action.play();
mixer.setTime(clip.duration);
console.log(JSON.stringify({ rest, last: places() }));
