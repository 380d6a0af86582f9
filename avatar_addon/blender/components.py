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
    """The components must use Blender's present names."""
    lead[COMPONENTS_PROPERTY] = storage.texts_of(tuple(components))
    for thing in (*_bones(lead), *meshes, *_materials(meshes)):
        thing[_NAME_PROPERTY] = thing.name  # type: ignore[attr-defined]


def stored(lead: types.Object, meshes: Sequence[types.Object], report: Report) -> list[Component]:
    """Under Blender's present names, and without what names something that is gone."""
    components = _parsed(lead)
    bone_names = _present_names(_bones(lead))
    mesh_names = _present_names(meshes)
    material_names = _present_names(_materials(meshes))
    key_names = _present_key_names(meshes, mesh_names)

    # Renaming each thing to itself drops what is gone and changes nothing else, so any difference is a loss.
    remaining = renamed(
        components,
        bones={name: name for name in bone_names},
        meshes={name: name for name in mesh_names},
        materials={name: name for name in material_names},
        keys=key_names,
    )
    lost = [before.title for before, after in zip(components, remaining, strict=True) if before != after]
    if lost:
        report.warn(
            f"Some of the avatar's {' and '.join(lost)} are left out, since they name bones, meshes or materials that "
            "are gone or hidden, or shape keys that were renamed. See the panel Expressions and Springs."
        )
    return renamed(components, bones=bone_names, meshes=mesh_names, materials=material_names, keys=key_names)


def _parsed(lead: types.Object) -> list[Component]:
    texts = {kind: str(text) for kind, text in dict(lead.get(COMPONENTS_PROPERTY, {})).items()}
    try:
        return storage.from_texts(texts)
    except DamagedFileError as error:
        raise AvaportError(
            f'"{lead.name}" cannot be read: {error}. Remove its property {COMPONENTS_PROPERTY}.'
        ) from error


def renamed(
    components: Iterable[Component],
    *,
    bones: Mapping[str, str],
    meshes: Mapping[str, str],
    materials: Mapping[str, str],
    keys: Mapping[ShapeKeyName, str],
) -> list[Component]:
    """Each mapping gives new names by old ones. What it does not list is dropped."""
    bone_edit = BoneEdit(bones)
    mesh_edit = MeshEdit(meshes, {(mesh, old): (meshes[mesh], new) for (mesh, old), new in keys.items()})
    material_edit = MaterialEdit({old: (new,) for old, new in materials.items()})
    return [
        each.follow_bones(bone_edit).follow_meshes(mesh_edit).follow_materials(material_edit) for each in components
    ]


def moved(components: Iterable[Component], names: Sequence[str], matrices: Array) -> list[Component]:
    """Into their bones' space, or out of it, by (B, 4, 4) matrices for the bones of those names."""
    move = Move(np.eye(4), dict(zip(names, matrices, strict=True)))
    return [each.follow_move(move) for each in components]


def _bones(lead: types.Object) -> list[types.Bone]:
    return list(lead.data.bones) if lead.type == "ARMATURE" else []


def _materials(meshes: Sequence[types.Object]) -> list[types.Material]:
    slots = [slot for obj in meshes for slot in obj.material_slots]
    return list(dict.fromkeys(slot.material for slot in slots if slot.material))


def _present_names(things: Sequence[Any]) -> dict[str, str]:
    """By the name that each had. A duplicate has its original's property, so one that is still called so wins."""
    pairs = [(str(thing.get(_NAME_PROPERTY, thing.name)), thing.name) for thing in things]
    first_of_each = dict(reversed(pairs))
    unchanged = {old: new for old, new in pairs if old == new}
    return first_of_each | unchanged


def _present_key_names(meshes: Sequence[types.Object], mesh_names: Mapping[str, str]) -> dict[ShapeKeyName, str]:
    """By their meshes' stored names. Shape keys carry no stored name, so one that is renamed is lost."""
    keys_by_mesh = {}
    for obj in meshes:
        if obj.data.shape_keys:
            keys_by_mesh[obj.name] = [block.name for block in obj.data.shape_keys.key_blocks]
    names = {}
    for old_mesh, new_mesh in mesh_names.items():
        for key in keys_by_mesh.get(new_mesh, ()):
            names[old_mesh, key] = key
    return names
