"""Every field of both versions is given a value of its own, and must come back."""

import json
import subprocess
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np
import pytest

from addon_tests.support.alive import alive
from addon_tests.support.glb import glb_of, parts_of
from addon_tests.support.outside import differences, needs_node
from avatar_addon.core.report import Report
from avatar_addon.formats.vrm import new_writing, old_writing, reading
from avatar_addon.humanoid.roles import PARENTS
from avatar_addon.model import edits
from avatar_addon.model.components.constraints import Constraint, Constraints
from avatar_addon.model.components.expressions import PRESETS, Expressions
from avatar_addon.model.components.humanoid_map import HumanoidMap
from avatar_addon.model.components.springs import Springs
from avatar_addon.model.material import TOON_ROLES, Map

pytestmark = [pytest.mark.slow, needs_node]
ENCODERS = {0: old_writing.encode, 1: new_writing.encode}
REFERENCES = {
    *("node", "mesh", "material", "index", "texture", "thumbnailImage", "source", "center", "bones", "bone"),
    *("colliders", "colliderGroups", "firstPersonBone", "materialName", "presetName", "textureProperties"),
}
"""They name other parts, so they keep the values that they have."""
FIXED = {"specVersion", "exporterVersion", "licenseUrl", "shader", "tagMap", "keywordMap"}
VALUES = {
    "firstPersonFlag": ["Auto", "Both", "ThirdPersonOnly", "FirstPersonOnly"],
    "propertyName": ["_Color", "_MainTex_ST", "_Cutoff", "_RimColor"],
    "useDefaultValues": [False],
    "normal": [[0.6, 0.0, 0.8]],
    "renderQueue": [-1, 2010],
    "renderQueueOffsetNumber": [-3, 4],
    "texCoord": [1],
    "inside": [True],
}
"""Where the type says less than the specification's prose, or other fields count only with this value."""
ROUNDS = 9
"""As many as the longest list of choices has."""


def with_everything():
    avatar = alive()
    for role, parent in PARENTS.items():
        if role not in avatar.skeleton.names:
            above = avatar.skeleton.names.index(parent)
            rest = avatar.skeleton.rest[[above]] + np.pad([[0.01], [0.01], [0.01]], ((0, 1), (3, 0)))
            avatar = edits.add_bones(avatar, [role], np.array([above]), rest, np.array([0.01]))
    speaking, blinking, blushing = avatar.component(Expressions).items
    full = replace(speaking, textures=blinking.textures, colours=blushing.colours)
    springs = avatar.component(Springs)
    inside = [replace(each, inside=True) for each in springs.colliders[:2]]
    toon = avatar.materials[0]
    toon = replace(toon, maps=toon.maps | dict.fromkeys(TOON_ROLES, Map(0)))
    rules = (("roller", "roll"), ("leftEye", "aim"), ("rightEye", "rotation"))
    return replace(avatar, materials=(toon, avatar.materials[1])).with_components(
        HumanoidMap({role: role for role in PARENTS}),
        Expressions(tuple(replace(full, name=name) for name in (*PRESETS, "Own"))),
        replace(springs, colliders=(*springs.colliders, *inside)),
        Constraints(tuple(Constraint(bone, "leftHand", kind, (1.0, 0.0, 0.0), 0.5) for bone, kind in rules)),
    )


def extensions_called(name, tree):
    if isinstance(tree, dict) and name in tree:
        return [tree[name]]
    children = tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else ()
    return [found for child in children for found in extensions_called(name, child)]


def owners(objects, path):
    """The objects that a path leads to. One that is nowhere yet is made."""
    for step in path:
        if step == "[]":
            objects = [row for rows in objects for row in rows]
        elif step == "*":
            objects = [value for each in objects for value in each.values()]
        else:
            objects = [each[step] for each in objects if step in each] or [
                each.setdefault(step, {}) for each in objects
            ]
    return objects


def fill(objects, path, kind, turn, numbers):
    is_list = path[-1] == "[]"
    *above, name = path[:-1] if is_list else path
    if name == "*":
        return  # a test of its own has the shader's properties
    if above[:1] == ["expressions"] and name in {"name", "preset"}:
        return  # the types keep them from a beta, and the schema has neither
    found = owners(objects, above)
    if above[-2:] == ["joints", "[]"]:
        found = found[:-1]  # the last is only a tail, and its settings have no meaning
    if above[:1] == ["materialProperties"]:
        found = [each for each in found if each["shader"] == "VRM/MToon"]
    assert found, path
    if name in REFERENCES | FIXED or path == ["materialProperties", "[]", "name"]:
        assert any(name in each for each in found), path
        return
    choices = VALUES.get(name, [False, True] if kind == "boolean" else kind)
    for each in found:
        if name in VALUES or isinstance(choices, list):
            each[name] = choices[turn % len(choices)]
        elif kind == "string":
            each[name] = [f"Text {next(numbers)}"] if is_list else f"Text {next(numbers)}"
        else:
            values = [0.1 + next(numbers) % 80 / 100 for _ in each.get(name, [0])] if is_list else None
            each[name] = values or 0.1 + next(numbers) % 80 / 100


def again(data, version):
    return ENCODERS[version](reading.decode(data, Path("a.vrm"), Report()))


@pytest.fixture(scope="module")
def schemas():
    return json.loads(subprocess.check_output(["node", Path(__file__).parents[1] / "support" / "vrm_fields.mjs"]))


@pytest.mark.parametrize("version", [0, 1])
def test_every_field_of_the_schema_comes_back(schemas, version):
    own = {name: fields for name, fields in schemas.items() if (name == "VRM") == (version == 0)}
    assert sum(map(len, own.values())) > 80
    start = again(ENCODERS[version](with_everything()), version)
    numbers = count()
    for turn in range(ROUNDS):
        root, binary = parts_of(start)
        for name, fields in own.items():
            for path, kind in fields:
                objects = extensions_called(name, root)
                fill(objects, path, kind, turn, numbers)
        for collider in root["extensions"].get("VRMC_springBone", {}).get("colliders", ()):
            if "extensions" in collider:  # what stands in for an extended shape is always written afresh
                collider["shape"] = {"sphere": {"offset": [0, -1000, 0], "radius": 0}}
        back = parts_of(again(glb_of(root, binary), version))[0]
        for name in own:
            assert not differences(extensions_called(name, root), extensions_called(name, back), 1e-4), (name, turn)
