// Runs in the page: one loader, one file, and the clock.

import * as THREE from "three";

const renderer = new THREE.WebGLRenderer();
const scene = new THREE.Scene().add(new THREE.HemisphereLight(), new THREE.DirectionalLight());
const camera = new THREE.PerspectiveCamera(30);
renderer.setSize(256, 256);

/** Returns once the pixels are there, and says whether any shows something. */
function draw() {
  const gl = renderer.getContext();
  const pixels = new Uint8Array(4 * 256 * 256);
  renderer.render(scene, camera);
  gl.readPixels(0, 0, 256, 256, gl.RGBA, gl.UNSIGNED_BYTE, pixels);
  return pixels.some((byte, place) => place % 4 < 3 && byte);
}

function show(avatar) {
  // Skinned bounds would cost GLTFLoader time.
  scene.add(avatar.scene).traverse((object) => (object.frustumCulled = false));
  if (avatar.animations.length) {
    new THREE.AnimationMixer(avatar.scene).clipAction(avatar.animations[0]).play().getMixer().update(0.1);
  }
  if (!draw()) throw new Error("The picture is empty");
  return performance.now();
}

/** All downloads start at once, as they would with preload links. */
function prefetch(paths) {
  return Promise.all(paths.map(async (path) => (await fetch(path)).arrayBuffer()));
}

/** Milliseconds to the first picture, which moves if the avatar can; and to the first that also has every texture. */
export async function race({ script, extras, file, images, animated, centre, size }) {
  camera.position.set(centre[0], centre[1], centre[2] + 3 * size);
  Object.assign(camera, { near: size / 10, far: size * 10 }).updateProjectionMatrix();
  draw();
  const start = performance.now();
  prefetch(extras);
  const responding = fetch(file);
  const { parts } = await import(script);
  let first = Infinity;
  let textured = 0;
  let drawing;
  for await (const { kind, avatar } of parts(await responding)) {
    textured += kind === "image";
    if (kind === "standIn") {
      renderer.render(scene.add(avatar.scene), camera);
      renderer.getContext().flush(); // as the end of a frame would
      scene.remove(avatar.scene);
      continue;
    }
    if (kind === "sketch") {
      first = show(avatar) - start;
      scene.remove(avatar.scene);
      continue;
    }
    cancelAnimationFrame(drawing);
    if (kind === "end" || (textured === images && (!animated || avatar.animations.length))) {
      const moving = show(avatar) - start;
      return { first: Math.min(first, moving), moving };
    }
    // As in any page, what has arrived is drawn on the next frame.
    if (animated && !avatar.animations.length) continue;
    drawing = requestAnimationFrame(() => (first = Math.min(first, show(avatar) - start)));
  }
}

/** Milliseconds from bytes in memory to the whole avatar, in a page that has decoded nothing yet; and where it is. */
export async function timeDecoding({ script, extras, file }) {
  const [bytes] = await prefetch([file, ...extras]);
  const { parts } = await import(script);
  const start = performance.now();
  const { avatar } = (await Array.fromAsync(parts(new Response(bytes)))).pop();
  const decoding = performance.now() - start;
  avatar.scene.updateMatrixWorld();
  const { center, radius } = new THREE.Box3().setFromObject(avatar.scene).getBoundingSphere(new THREE.Sphere());
  return { decoding, centre: center.toArray(), size: 2 * radius };
}
