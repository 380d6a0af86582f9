// Runs in the viewer's page: one avatar as three-vrm loads its .vrm, beside the same as the player loads its .mp4.

import { VRMLoaderPlugin, VRMUtils } from "@pixiv/three-vrm";
import { Object3D, Quaternion, Vector3 } from "three";
import { GLTFLoader } from "three/addons/loaders/GLTFLoader.js";

const STEP = 1 / 60;

/** Each has `scene`, `set(expression, weight)`, `look(point)`, `sway(radians)` and `update(seconds)`. */
export async function loadBoth(vrmText, { AvaportLoader, Alive }) {
  const bytes = Uint8Array.from(atob(vrmText), (byte) => byte.charCodeAt(0));
  const loader = new GLTFLoader().register((parser) => new VRMLoaderPlugin(parser));
  loader.register(() => ({ name: "VRMC_vrm" })); // or it warns where a file requires that
  const { vrm } = (await loader.parseAsync(bytes.buffer, "")).userData;
  VRMUtils.rotateVRM0(vrm);
  // Avaport migrates 0.x as UniVRM does, whose outlines in screen units are half as wide as three-vrm's.
  for (const material of vrm.meta.metaVersion === "0" ? vrm.materials : []) {
    if (material.outlineWidthMode === "screenCoordinates") material.outlineWidthFactor /= 2;
  }
  vrm.scene.updateMatrixWorld(true);
  vrm.springBoneManager?.reset();
  const theirs = {
    scene: vrm.scene,
    joints: [...(vrm.springBoneManager?.joints ?? [])],
    set: (name, weight) => vrm.expressionManager.setValue(name, weight),
    look: (point) => (vrm.lookAt.target = new Object3D()).position.set(...point),
    sway: (radians) => (vrm.humanoid.getNormalizedBoneNode("hips").rotation.y = radians),
    update: (seconds) => vrm.update(seconds),
  };
  const avatar = await new AvaportLoader().loadAsync("avatar.mp4");
  const alive = new Alive(avatar);
  const hips = named(avatar.scene, avatar.userData.roles.hips);
  const up = new Vector3(0, 1, 0).applyQuaternion(hips.getWorldQuaternion(new Quaternion()).invert());
  const rest = hips.quaternion.clone();
  const ours = {
    scene: avatar.scene,
    set: (name, weight) => alive.expressions.set(name, weight),
    look: (point) => (alive.target = new Vector3(...point)),
    sway: (radians) => hips.quaternion.setFromAxisAngle(up, radians).premultiply(rest),
    update: (seconds) => alive.update(seconds),
  };
  return [theirs, ours];
}

function named(scene, name) {
  return scene.getObjectsByProperty("isBone", true).find((bone) => bone.userData.name === name);
}

function run(avatar, steps, reach) {
  for (let step = 1; step <= steps; step++) {
    avatar.sway(reach * Math.sin(step / 10));
    avatar.update(STEP);
    avatar.scene.updateMatrixWorld(true);
  }
}

/** For each spring joint after the hips have swayed: how far its tail is from three-vrm's, and has swung, in metres. */
export function springGaps([theirs, ours], steps) {
  const tails = theirs.joints.map(({ bone, initialLocalChildPosition: tail }) => {
    const own = named(ours.scene, bone.userData.name);
    const atRest = tail.clone().applyMatrix4(bone.matrix);
    return { bone, tail, own, atRest, ownTail: own.worldToLocal(bone.localToWorld(tail.clone())) };
  });
  for (const avatar of [theirs, ours]) run(avatar, steps, 0.8);
  return tails.map(({ bone, tail, own, atRest, ownTail }) => [
    own.localToWorld(ownTail).distanceTo(bone.localToWorld(tail.clone())),
    tail.clone().applyMatrix4(bone.matrix).distanceTo(atRest),
  ]);
}

/** Both as PNG addresses, with the viewer's own renderer, lights and camera. */
export function pictures(both, stage, { expressions = {}, target, steps = 1, reach = 0 }) {
  stage.renderer.setAnimationLoop(null);
  const { camera } = stage.viewpoint;
  for (const child of stage.scene.children) child.visible = child === camera || !!child.isLight;
  return both.map((avatar) => {
    for (const [name, weight] of Object.entries(expressions)) avatar.set(name, weight);
    if (target) avatar.look(target);
    run(avatar, steps, reach);
    stage.renderer.render(stage.scene.add(avatar.scene), camera);
    avatar.scene.removeFromParent();
    return stage.canvas.toDataURL();
  });
}
