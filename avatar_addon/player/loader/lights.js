// The lights of the viewer and of the composer's preview. Videos have the same, from rendering/lighting.py.
import { DirectionalLight, HemisphereLight, Vector3 } from "three";

const KEY_LIGHT = { colour: 0xffffff, intensity: 2, position: new Vector3(-1, 1.2, 2) };
const FILL_LIGHT = { sky: 0xffffff, ground: 0x70747c, intensity: 1.5 };

/**
 * The key light goes with the camera, and shines from its upper left.
 * @param {import("three").Scene} scene
 * @param {import("three").Camera} camera which is added to the scene
 */
export function addLights(scene, camera) {
  const keyLight = new DirectionalLight(KEY_LIGHT.colour, KEY_LIGHT.intensity);
  keyLight.position.copy(KEY_LIGHT.position);
  camera.add(keyLight, keyLight.target);
  scene.add(camera, new HemisphereLight(FILL_LIGHT.sky, FILL_LIGHT.ground, FILL_LIGHT.intensity));
}
