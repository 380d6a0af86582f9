// The components' JSON. They name bones, meshes, keys and materials, which the avatar may lack.

import { Damage } from "../errors.js";
import { byName, flag, list, number, oneOf, orNull, record, text, tuple, usually, where } from "./shapes.js";

/** @typedef {{[Kind in keyof typeof KINDS]?: ReturnType<(typeof KINDS)[Kind]>}} Components */

/** @template T @param {import("./shapes.js").Shape<T>} shape */
const some = (shape) => usually(list(shape), []);
/** @param {number} absent */
const factor = (absent) => usually(number, absent);
const name = usually(text, "");
const off = usually(flag, false);
const vector = tuple(number, 3);
const index = where(number, (value) => Number.isInteger(value) && value >= 0);

const override = usually(oneOf("none", "block", "blend"), "none");
const expression = record({
  name: text,
  keys: some(record({ mesh: text, key: text, weight: factor(1) })),
  colours: some(
    record({
      material: text,
      kind: oneOf("color", "emissionColor", "shadeColor", "matcapColor", "rimColor", "outlineColor"),
      target: tuple(number, 4),
    }),
  ),
  textures: some(
    record({ material: text, scale: usually(tuple(number, 2), [1, 1]), offset: usually(tuple(number, 2), [0, 0]) }),
  ),
  binary: off,
  overrideMouth: override,
  overrideBlink: override,
  overrideLookAt: override,
  label: name,
});

const range = usually(record({ degrees: factor(90), output: factor(10), curve: some(number) }), {});

const joint = record({
  bone: text,
  stiffness: factor(1),
  drag: factor(0.5),
  gravity: factor(0),
  gravityDirection: usually(vector, [0, 0, -1]),
  radius: factor(0),
});
const springs = record({
  chains: some(
    record({ name: text, joints: list(joint), tail: name, tip: orNull(vector), centre: name, groups: some(index) }),
  ),
  colliders: some(
    record({
      bone: text,
      shape: oneOf("sphere", "capsule", "plane"),
      start: vector,
      end: vector,
      radius: factor(0),
      inside: off,
    }),
  ),
  groups: some(record({ name: text, colliders: list(index) })),
});

const curve = where(
  record({ seconds: usually(list(number), [0]), values: usually(list(number), [0]) }),
  ({ seconds, values }) => seconds.length > 0 && seconds.length === values.length,
);

const KINDS = {
  expressions: record({ items: some(expression) }),
  gaze: record({
    head: name,
    origin: usually(vector, [0, 0, 0]),
    kind: usually(oneOf("bone", "expression"), "bone"),
    inner: range,
    outer: range,
    down: range,
    up: range,
  }),
  first_person: record({ meshes: byName(oneOf("auto", "both", "thirdPersonOnly", "firstPersonOnly")) }),
  springs: where(
    springs,
    ({ chains, colliders, groups }) =>
      chains.every((chain) => chain.groups.every((group) => group < groups.length)) &&
      groups.every((group) => group.colliders.every((collider) => collider < colliders.length)),
  ),
  constraints: record({
    items: some(
      record({ bone: text, source: text, kind: oneOf("roll", "aim", "rotation"), axis: vector, weight: factor(1) }),
    ),
  }),
  vrm_origin: record({ version: orNull(oneOf(0, 1)) }),
  acting: record({ clips: byName(record({ expressions: byName(curve), gaze: orNull(tuple(curve, 2)) })) }),
};

/**
 * Kinds that are unknown are passed over.
 * @param {Map<string, string>} texts by kind
 * @returns {Components}
 */
export function readComponents(texts) {
  const known = Object.entries(KINDS).filter(([kind]) => texts.has(kind));
  const entries = known.map(([kind, shape]) => {
    try {
      return [kind, shape(JSON.parse(texts.get(kind) ?? ""))];
    } catch {
      throw new Damage(`its component "${kind}" is impossible`);
    }
  });
  return Object.fromEntries(entries);
}
