// Quaternions, as [x, y, z, w].

/** @param {number[]} a @param {number[]} b */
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
 * The rotation about a vector by its length.
 * @param {number} x
 * @param {number} y
 * @param {number} z
 */
export function turn(x, y, z) {
  const angle = Math.sqrt(x * x + y * y + z * z);
  const share = angle ? Math.sin(angle / 2) / angle : 0;
  return [x * share, y * share, z * share, Math.cos(angle / 2)];
}

/**
 * The shortest rotation from +Y to a vector.
 * @param {number[]} vector
 */
export function aimY([x, y, z]) {
  const length = Math.hypot(x, y, z);
  if (1 + y / length < 1e-9) return [0, 0, 1, 0];
  const size = Math.hypot(z, x, length + y);
  return [z / size, 0, -x / size, (length + y) / size];
}
