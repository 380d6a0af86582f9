// Prints, as JSON, every field of VRM's extensions, from the typed schemas that three-vrm publishes.
// A field is its path, with "[]" for each row of a list and "*" for any name, and then its type or its choices.

import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

import { fromPlayer } from "../../blender_scripts/browser/chromium.mjs";

const ts = fromPlayer("typescript");
const PACKAGES = join(dirname(fileURLToPath(import.meta.url)), "../../avatar_addon/player/node_modules/@pixiv");
const SCHEMAS = {
  VRM: ["vrm-0.0", "VRM"],
  VRMC_vrm: ["vrmc-vrm-1.0", "VRMCVRM"],
  VRMC_springBone: ["vrmc-springbone-1.0", "VRMCSpringBone"],
  VRMC_springBone_extended_collider: ["vrmc-springbone-extended-collider-1.0", "VRMCSpringBoneExtendedCollider"],
  VRMC_materials_mtoon: ["vrmc-materials-mtoon-1.0", "VRMCMaterialsMToon"],
  VRMC_node_constraint: ["vrmc-node-constraint-1.0", "VRMCNodeConstraint"],
};

const indexOf = (name) => join(PACKAGES, `types-${name}`, "types", "index.d.ts");
const indexes = Object.values(SCHEMAS).map(([name]) => indexOf(name));
const program = ts.createProgram(indexes, { lib: ["lib.es5.d.ts"], types: [] });
const checker = program.getTypeChecker();

function* fieldsOf(type, path) {
  const name = checker.typeToString(type);
  if (["string", "number", "boolean", "any"].includes(name)) {
    yield [path, name];
  } else if (type.isStringLiteral() || type.isUnion()) {
    yield [path, (type.types ?? [type]).map((choice) => choice.value)];
  } else if (checker.isArrayType(type) || checker.isTupleType(type)) {
    yield* fieldsOf(checker.getTypeArguments(type)[0], [...path, "[]"]);
  } else {
    for (const property of type.getProperties()) {
      if (["extras", "extensions"].includes(property.name)) continue;
      yield* fieldsOf(checker.getTypeOfSymbol(property), [...path, property.name]);
    }
    if (type.getStringIndexType()) yield* fieldsOf(type.getStringIndexType(), [...path, "*"]);
  }
}

const fields = {};
for (const [extension, [name, root]] of Object.entries(SCHEMAS)) {
  const exported = checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(indexOf(name))));
  const symbol = checker.getAliasedSymbol(exported.find((each) => each.name === root));
  fields[extension] = [...fieldsOf(checker.getDeclaredTypeOfSymbol(symbol), [])];
}
console.log(JSON.stringify(fields));
