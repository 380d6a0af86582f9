// Quaternions, as [x, y, z, w].

export const IDENTITY = [0, 0, 0, 1];
const HALF_TURN_ABOUT_Z = [0, 0, 1, 0];
/** The quaternions of which every other is a weighted sum. */
const BASIS = [
  [1, 0, 0, 0],
  [0, 1, 0, 0],
  [0, 0, 1, 0],
  [0, 0, 0, 1],
];
/** A vector whose cosine with +Y is this near to -1 counts as -Y, to which no one rotation is the shortest. */
const OPPOSITE_TOLERANCE = 1e-9;

/** The rotation `b`, and then `a`. @param {number[]} a @param {number[]} b */
export function multiply(a, b) {
  return [
    a[3] * b[0] + a[0] * b[3] + a[1] * b[2] - a[2] * b[1],
    a[3] * b[1] - a[0] * b[2] + a[1] * b[3] + a[2] * b[0],
    a[3] * b[2] + a[0] * b[1] - a[1] * b[0] + a[2] * b[3],
    a[3] * b[3] - a[0] * b[0] - a[1] * b[1] - a[2] * b[2],
  ];
}

/** @param {number[]} q */
export function inverse(q) {
  return [-q[0], -q[1], -q[2], q[3]];
}

/**
 * The rotation about a vector by its length in radians.
 * @param {number} x
 * @param {number} y
 * @param {number} z
 */
export function turn(x, y, z) {
  const angle = Math.sqrt(x * x + y * y + z * z);
  const scale = angle ? Math.sin(angle / 2) / angle : 0;
  return [x * scale, y * scale, z * scale, Math.cos(angle / 2)];
}

/**
 * The shortest rotation from +Y to a vector.
 * @param {number[]} vector
 */
export function aimY([x, y, z]) {
  const length = Math.hypot(x, y, z);
  if (1 + y / length < OPPOSITE_TOLERANCE) return HALF_TURN_ABOUT_Z;
  const size = Math.hypot(z, x, length + y);
  return [z / size, 0, -x / size, (length + y) / size];
}

/**
 * Replaces each quaternion q of an array by `before` q `after`.
 * That is linear in q, so it is worked out once for the basis, and applied as a matrix.
 * @param {Float32Array | Float64Array} values (count, 4)
 * @param {number[]} before
 * @param {number[]} after
 */
export function multiplyAll(values, before, after = IDENTITY) {
  const [fromX, fromY, fromZ, fromW] = BASIS.map((unit) => multiply(multiply(before, unit), after));
  for (let at = 0; at < values.length; at += 4) {
    const x = values[at];
    const y = values[at + 1];
    const z = values[at + 2];
    const w = values[at + 3];
    for (let part = 0; part < 4; part++) {
      values[at + part] = fromX[part] * x + fromY[part] * y + fromZ[part] * z + fromW[part] * w;
    }
  }
}
