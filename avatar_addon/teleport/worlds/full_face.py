"""For a world that calls all of ARKit's shapes and all visemes by name, and fails if one is missing.

The artist's keys get ARKit's names, and the other shapes are built. One that cannot be built is there, but empty.
"""

from dataclasses import replace

import numpy as np

from ...core.names import distinct
from ...core.report import Report, listed
from ...humanoid.face.eye_bones import with_eye_bones
from ...humanoid.face.making import with_full_face
from ...humanoid.key_movement import moves, overlap, travel
from ...humanoid.labels import RESTING, key_stem
from ...humanoid.measuring import belongs_to
from ...humanoid.recognition.recognise import require_humanoid
from ...humanoid.roles import SIDES
from ...humanoid.template import base
from ...humanoid.template.head_fit import fit_head
from ...model import edits
from ...model.avatar import Avatar
from ...model.components.component import ShapeKeyName
from ...model.mesh import Mesh, ShapeKey
from .definitions import World


def needed_keys(world: World) -> list[str]:
    """Those that an avatar must have, even if they move nothing."""
    return [*base.face_shape_names(), *world.face.values()] if world.full_face else []


def with_face_built(avatar: Avatar, world: World) -> tuple[Avatar, dict[str, str]]:
    """With the shapes and the eye bones that the world needs, and rows for the report."""
    if world.full_face:
        avatar = _with_arkit_names(edits.with_resting_keys_applied(avatar))
    humanoid = require_humanoid(avatar)
    lacks_eyes = any(side + "Eye" in world.required and side + "Eye" not in humanoid.roles for side in SIDES)
    fit = fit_head(humanoid) if lacks_eyes else None
    rows = {}
    if world.full_face:
        made = with_full_face(humanoid)
        avatar = made.avatar
        rows["Face keys made"] = str(len(made.sources)) if made.sources else ""
        rows["Made from"] = ", ".join(dict.fromkeys(made.sources.values()))
        rows["Added to the mesh"] = ", ".join(made.edits)
    if lacks_eyes:
        avatar = with_eye_bones(avatar, fit.on(avatar) if fit else None)
        rows["Eye bones"] = "created"
    return avatar, {label: text for label, text in rows.items() if text}


def with_every_key(avatar: Avatar, unnamed: Avatar, world: World, report: Report) -> Avatar:
    """`unnamed` is the avatar before its visemes got the world's names, which may have taken one of ARKit's keys."""
    lacking = [name for name in needed_keys(world) if name not in avatar.shape_key_names]
    if not lacking or not avatar.meshes:
        return avatar
    resting = {name for term, name in world.face.items() if term in RESTING}
    empty = [name for name in lacking if name not in unnamed.shape_key_names or name in world.face.values()]
    face = _face_mesh(avatar)
    meshes = []
    for mesh, earlier in zip(avatar.meshes, unnamed.meshes, strict=True):
        added = [key for key in earlier.shape_keys if key.name in lacking and key.name not in empty]
        if mesh is face:
            added += [ShapeKey.of(name, np.zeros((0, 3))) for name in empty]
        meshes.append(replace(mesh, shape_keys=(*mesh.shape_keys, *added)))
    if still := [name for name in empty if name not in resting]:
        report.warn(
            f"These face keys could not be built, and move nothing: {listed(still)}. "
            "Sculpt them, or place the face's markers by hand in the panel."
        )
    return replace(avatar, meshes=tuple(meshes))


def _face_mesh(avatar: Avatar) -> Mesh:
    head = require_humanoid(avatar).region("head")
    return max(avatar.meshes, key=lambda mesh: (len(mesh.shape_keys), int(belongs_to(mesh, head).sum())))


def _with_arkit_names(avatar: Avatar) -> Avatar:
    """Whatever their prefix and their capitals, and also where they end in "_L" and "_R"."""
    shape_of_stem = {}
    for shape in base.face_shape_names():
        shape_of_stem[key_stem(shape)] = shape
        shape_of_stem[key_stem(shape.replace("Left", "L").replace("Right", "R"))] = shape
    renaming: dict[ShapeKeyName, str | None] = {}
    meshes = []
    for mesh in avatar.meshes:
        namesakes: dict[str, list[ShapeKey]] = {}
        for key in mesh.shape_keys:
            if key_stem(key.name) in shape_of_stem and moves(avatar, key):
                namesakes.setdefault(shape_of_stem[key_stem(key.name)], []).append(key)
        wholes = {shape: _whole(keys, shape, len(mesh.positions)) for shape, keys in namesakes.items()}
        by_own_name = {key.name: key for key in wholes.values()}
        meshes.append(replace(mesh, shape_keys=tuple(by_own_name.get(key.name, key) for key in mesh.shape_keys)))
        # A key that has a shape's name and does not show it gives way.
        idle = [key.name for key in mesh.shape_keys if key.name in shape_of_stem.values() and not moves(avatar, key)]
        for name, free in zip(idle, distinct(idle, avatar.shape_key_names), strict=True):
            is_empty = not any(key.offsets.any() for key in mesh.shape_keys if key.name == name)
            renaming[mesh.name, name] = None if is_empty else free
        renaming |= {(mesh.name, key.name): shape for shape, key in wholes.items()}
    return edits.rename_shape_keys(replace(avatar, meshes=tuple(meshes)), renaming)


def _whole(namesakes: list[ShapeKey], shape: str, vertex_count: int) -> ShapeKey:
    """The best of a mesh's keys for a shape, with those added that move other parts, such as the teeth."""
    parts: list[ShapeKey] = []
    for key in sorted(namesakes, key=lambda each: (each.name != shape, -travel(each))):
        if not any(overlap(key, part) for part in parts):
            parts.append(key)
    if len(parts) == 1:
        return parts[0]
    return ShapeKey.of(parts[0].name, np.sum([part.dense(vertex_count) for part in parts], axis=0))
