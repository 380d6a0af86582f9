"""Expressions, springs and the like, as JSON on an avatar's leading object.

There, points are in their bones' own space, and what is named carries that name as a property. So they survive
moving, scaling and renaming. The names of the properties are saved in people's files.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from bpy import types

from ..core.errors import AvaportError, DamagedFileError
from ..core.report import Report
from ..geometry.arrays import Array
from ..model.components import storage
from ..model.components.component import BoneEdit, Component, MaterialEdit, MeshEdit, Move, ShapeKeyName

COMPONENTS_PROPERTY = "avaport_components"
_NAME_PROPERTY = "avaport_name"


def store(lead: types.Object, meshes: Sequence[types.Object], components: Iterable[Component]) -> None:
    """They name things as Blender does now."""
    lead[COMPONENTS_PROPERTY] = storage.texts_of(tuple(components))
    for thing in (*_bones(lead), *meshes, *_materials(meshes)):
        thing[_NAME_PROPERTY] = thing.name  # type: ignore[attr-defined]


def stored(lead: types.Object, meshes: Sequence[types.Object], report: Report) -> list[Component]:
    """Under the names that Blender has now, and without what names something that is gone."""
    try:
        components = storage.from_texts(
            {kind: str(text) for kind, text in dict(lead.get(COMPONENTS_PROPERTY, {})).items()}
        )
    except DamagedFileError as error:
        raise AvaportError(
            f'"{lead.name}" cannot be read: {error}. Remove its property {COMPONENTS_PROPERTY}.'
        ) from error
    names = [_present_names(things) for things in (_bones(lead), meshes, _materials(meshes))]
    keys = {obj.name: [block.name for block in obj.data.shape_keys.key_blocks] for obj in meshes if obj.data.shape_keys}
    keys_by_old = {(old, key): key for old, new in names[1].items() for key in keys.get(new, ())}
    left = renamed(components, *({old: old for old in each} for each in names), keys=keys_by_old)
    if lost := [before.title for before, after in zip(components, left, strict=True) if before != after]:
        report.warn(
            f"Some of the avatar's {' and '.join(lost)} are left out, since they name bones, meshes or materials that "
            "are gone or hidden, or shape keys that were renamed. See the panel Expressions and Springs."
        )
    return renamed(components, *names, keys=keys_by_old)


def renamed(
    components: Iterable[Component], *names: Mapping[str, str], keys: Mapping[ShapeKeyName, str]
) -> list[Component]:
    """`names` are the new ones of the bones, the meshes and the materials."""
    bones, meshes, materials = names
    mesh_edit = MeshEdit(meshes, {(mesh, old): (meshes[mesh], new) for (mesh, old), new in keys.items()})
    material_edit = MaterialEdit({old: (new,) for old, new in materials.items()})
    return [
        each.follow_bones(BoneEdit(bones)).follow_meshes(mesh_edit).follow_materials(material_edit)
        for each in components
    ]


def moved(components: Iterable[Component], names: Sequence[str], matrices: Array) -> list[Component]:
    """Into their bones' space, or out of it."""
    return [each.follow_move(Move(np.eye(4), dict(zip(names, matrices, strict=True)))) for each in components]


def _bones(lead: types.Object) -> list[types.Bone]:
    return list(lead.data.bones) if lead.type == "ARMATURE" else []


def _materials(meshes: Sequence[types.Object]) -> list[types.Material]:
    return list(dict.fromkeys(slot.material for obj in meshes for slot in obj.material_slots if slot.material))


def _present_names(things: Sequence[Any]) -> dict[str, str]:
    """By the name that each had. A duplicate has its original's property, so one that is still called so wins."""
    pairs = [(str(thing.get(_NAME_PROPERTY, thing.name)), thing.name) for thing in things]
    return dict(reversed(pairs)) | {old: new for old, new in pairs if old == new}
