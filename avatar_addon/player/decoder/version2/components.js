// The components' JSON. They name bones, meshes, keys and materials, which the avatar may lack.

import { Damage } from "../errors.js";
import { byName, flag, list, number, oneOf, orNull, record, text, tuple, where, withDefault } from "./shapes.js";

/** @typedef {{[Kind in keyof typeof KINDS]?: ReturnType<(typeof KINDS)[Kind]>}} Components */

/** @template T @param {import("./shapes.js").Shape<T>} shape */
const optionalList = (shape) => withDefault(list(shape), []);
/** @param {number} absent */
const numberOr = (absent) => withDefault(number, absent);
const optionalText = withDefault(text, "");
const optionalFlag = withDefault(flag, false);
const vector = tuple(number, 3);
const index = where(number, (value) => Number.isInteger(value) && value >= 0);

const override = withDefault(oneOf("none", "block", "blend"), "none");
const expression = record({
  name: text,
  keys: optionalList(record({ mesh: text, key: text, weight: numberOr(1) })),
  colours: optionalList(
    record({
      material: text,
      kind: oneOf("color", "emissionColor", "shadeColor", "matcapColor", "rimColor", "outlineColor"),
      target: tuple(number, 4),
    }),
  ),
  textures: optionalList(
    record({
      material: text,
      scale: withDefault(tuple(number, 2), [1, 1]),
      offset: withDefault(tuple(number, 2), [0, 0]),
    }),
  ),
  binary: optionalFlag,
  overrideMouth: override,
  overrideBlink: override,
  overrideLookAt: override,
  label: optionalText,
});

const range = withDefault(record({ degrees: numberOr(90), output: numberOr(10), curve: optionalList(number) }), {});

const joint = record({
  bone: text,
  stiffness: numberOr(1),
  drag: numberOr(0.5),
  gravity: numberOr(0),
  gravityDirection: withDefault(vector, [0, 0, -1]),
  radius: numberOr(0),
});
const springs = record({
  chains: optionalList(
    record({
      name: text,
      joints: list(joint),
      tail: optionalText,
      tip: orNull(vector),
      centre: optionalText,
      groups: optionalList(index),
    }),
  ),
  colliders: optionalList(
    record({
      bone: text,
      shape: oneOf("sphere", "capsule", "plane"),
      start: vector,
      end: vector,
      radius: numberOr(0),
      inside: optionalFlag,
    }),
  ),
  groups: optionalList(record({ name: text, colliders: list(index) })),
});

/** Whether every group and collider that is named exists. @param {ReturnType<typeof springs>} stated */
function hasSoundIndices({ chains, colliders, groups }) {
  const groupsExist = chains.every((chain) => chain.groups.every((group) => group < groups.length));
  const collidersExist = groups.every((group) => group.colliders.every((collider) => collider < colliders.length));
  return groupsExist && collidersExist;
}

const curve = where(
  record({ seconds: withDefault(list(number), [0]), values: withDefault(list(number), [0]) }),
  ({ seconds, values }) => seconds.length > 0 && seconds.length === values.length,
);

const KINDS = {
  expressions: record({ items: optionalList(expression) }),
  gaze: record({
    head: optionalText,
    origin: withDefault(vector, [0, 0, 0]),
    kind: withDefault(oneOf("bone", "expression"), "bone"),
    inner: range,
    outer: range,
    down: range,
    up: range,
  }),
  first_person: record({ meshes: byName(oneOf("auto", "both", "thirdPersonOnly", "firstPersonOnly")) }),
  springs: where(springs, hasSoundIndices),
  constraints: record({
    items: optionalList(
      record({ bone: text, source: text, kind: oneOf("roll", "aim", "rotation"), axis: vector, weight: numberOr(1) }),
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
