// Runs in the viewer's page, where the tests import it.

import * as THREE from "three";

const SIDE = 96;

/** Each mesh's triangles at one moment of a clip, as three.js poses them, with Z up again. */
export function posedTriangles({ scene, animations }, clip, seconds) {
  const mixer = new THREE.AnimationMixer(scene);
  if (clip !== null) mixer.clipAction(animations[clip]).play();
  mixer.setTime(seconds);
  scene.updateMatrixWorld();
  const meshes = scene.getObjectsByProperty("isMesh", true).map((mesh) => {
    const points = posedPoints(mesh).flatMap(({ x, y, z }) => [x, -z, y]);
    return { points, triangles: [...mesh.geometry.index.array] };
  });
  mixer.stopAllAction();
  return meshes;
}

function posedPoints(mesh) {
  const length = mesh.geometry.attributes.position.count;
  return Array.from({ length }, (_, vertex) => mesh.localToWorld(mesh.getVertexPosition(vertex, new THREE.Vector3())));
}

/** RGBA bytes of the square from -2 to 2, seen along -Z under even light, bottom row first. */
export function photograph(renderer, root) {
  const target = new THREE.WebGLRenderTarget(SIDE, SIDE);
  const pixels = new Uint8Array(4 * SIDE * SIDE);
  renderer.setRenderTarget(target);
  renderer.render(
    new THREE.Scene().add(root, new THREE.AmbientLight(0xffffff, Math.PI)),
    new THREE.OrthographicCamera(-2, 2, 2, -2, -9, 9),
  );
  renderer.readRenderTargetPixels(target, 0, 0, SIDE, SIDE, pixels);
  renderer.setRenderTarget(null);
  return [...pixels];
}

/** The first mesh in a pose: as the shader skins it, and with the vertices that `posedTriangles` gives. */
export function skinnedBothWays(renderer, { scene, animations }, seconds) {
  const mixer = new THREE.AnimationMixer(scene);
  const [mesh, ...others] = scene.getObjectsByProperty("isMesh", true);
  mixer.clipAction(animations[0]).play();
  mixer.setTime(seconds);
  scene.remove(...others).updateMatrixWorld();
  const baked = new THREE.BufferGeometry().setFromPoints(posedPoints(mesh)).setIndex(mesh.geometry.index);
  return [scene, new THREE.Mesh(baked, new THREE.MeshBasicMaterial({ side: THREE.DoubleSide }))].map((root) =>
    photograph(renderer, root),
  );
}
