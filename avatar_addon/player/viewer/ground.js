// A chequered floor. It is drawn around the avatar, but its squares stay where they are, so that travel is seen.

import { CircleGeometry, Mesh, ShaderMaterial } from "three";

/** The floor's radius, and roughly a square's side, as shares of the avatar's size. */
const REACH = 1.4;
const SQUARE = 0.2;
/** Few are enough, since the floor has faded away at its rim. */
const RIM_SEGMENTS = 24;

const vertexShader = `
  uniform float square;
  varying vec2 squares, fromMiddle;
  void main() {
    vec4 world = modelMatrix * vec4(position, 1.0);
    squares = world.xz / square;
    fromMiddle = position.xz;
    gl_Position = projectionMatrix * viewMatrix * world;
  }`;

const fragmentShader = `
  varying vec2 squares, fromMiddle;
  const vec3 COLOUR = vec3(0.85, 0.88, 0.95);
  const float MEAN_ALPHA = 0.17;
  const float CONTRAST = 0.1;
  const float FADE_START = 0.3; // of the radius
  void main() {
    // From -1 to 1 and back over two squares, crossing 0 at their edges.
    vec2 triangleWave = (abs(fract(squares / 2.0 + 0.25) - 0.5) - 0.25) * 4.0;
    // Edges are blurred over one pixel, or distant squares would flicker.
    vec2 squareWave = clamp(triangleWave / fwidth(squares), -1.0, 1.0);
    float fade = 1.0 - smoothstep(FADE_START, 1.0, length(fromMiddle));
    gl_FragColor = vec4(COLOUR, (MEAN_ALPHA + CONTRAST * squareWave.x * squareWave.y) * fade);
  }`;

export class Ground extends Mesh {
  #square;

  constructor() {
    const square = { value: 1 };
    const shaders = { vertexShader, fragmentShader, uniforms: { square } };
    const material = new ShaderMaterial({ ...shaders, transparent: true, depthWrite: false });
    super(new CircleGeometry(1, RIM_SEGMENTS).rotateX(-Math.PI / 2), material);
    this.#square = square;
    this.renderOrder = -1; // behind an avatar's see-through parts
    this.visible = false;
  }

  /** @param {number} size the avatar's longest side */
  fit(size) {
    const doublings = Math.round(Math.log2(SQUARE * size));
    this.#square.value = 2 ** doublings;
    this.scale.setScalar(REACH * size);
    this.visible = true;
  }
}
