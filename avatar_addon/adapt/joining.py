"""Join all meshes into one that looks and moves the same."""

from dataclasses import replace

import numpy as np

from ..core.report import Report, listed
from ..geometry.arrays import Array, length, number_by_first_use
from ..model import edits
from ..model.avatar import Avatar
from ..model.components.component import ShapeKeyName
from ..model.components.expressions import Expressions
from ..model.components.first_person import FirstPerson
from ..model.joining import BLANK_COLOUR, BLANK_UV, concatenate
from ..model.mesh import Mesh, ShapeKey
from ..model.texture_use import with_first_layers_unnamed

_SAME_KEY_VALUE = 1e-4


def join_meshes(avatar: Avatar, report: Report) -> tuple[Avatar, float]:
    """Also the reach of the shape keys that had to take another name, in millimetres."""
    if len(avatar.meshes) < 2:
        return avatar, 0.0
    avatar, reach = _with_unlike_keys_apart(with_first_layers_unnamed(avatar), report)
    main = max(avatar.meshes, key=lambda mesh: (mesh.name == "Body", len(mesh.shape_keys), mesh.triangle_count))
    joined = with_distinct_slots(replace(_joined_by_layer_names(avatar.meshes), name=main.name))
    first_person = avatar.component(FirstPerson).meshes
    if len({first_person.get(mesh.name, "auto") for mesh in avatar.meshes}) > 1:
        report.warn(
            "The meshes had different first-person settings; now the wearer sees all but what the head carries."
        )
    result = edits.remap_meshes(avatar, [joined], {mesh.name: main.name for mesh in avatar.meshes})
    return result, reach / avatar.mm


def with_distinct_slots(mesh: Mesh) -> Mesh:
    """One slot for each material in use."""
    face_slots, first_faces = number_by_first_use(mesh.face_materials)
    slots = tuple(mesh.face_materials[first_faces].tolist())
    return replace(mesh, face_slots=face_slots, slots=slots or (-1,))


def _joined_by_layer_names(meshes: tuple[Mesh, ...]) -> Mesh:
    """The meshes' first layers become one, and their other layers are matched by name."""
    uv_names = _layer_names([mesh.uv_maps for mesh in meshes])
    colour_names = _layer_names([mesh.colours for mesh in meshes])
    aligned = []
    for mesh in meshes:
        uv_maps = _aligned_layers(mesh.uv_maps, uv_names, BLANK_UV, len(mesh.corners))
        colours = _aligned_layers(mesh.colours, colour_names, BLANK_COLOUR, len(mesh.corners))
        aligned.append(replace(mesh, uv_maps=uv_maps, colours=colours))
    joined = concatenate(aligned)
    return replace(
        joined,
        uv_maps=dict(zip(uv_names, joined.uv_maps.values(), strict=True)),
        colours=dict(zip(colour_names, joined.colours.values(), strict=True)),
    )


def _layer_names(by_mesh: list[dict[str, Array]]) -> list[str]:
    names_by_mesh = [list(layers) for layers in by_mesh if layers]
    if not names_by_mesh:
        return []
    later = list(dict.fromkeys(name for names in names_by_mesh for name in names[1:]))
    first = names_by_mesh[0][0]
    while first in later:
        first += "_"
    return [first, *later]


def _aligned_layers(
    layers: dict[str, Array], names: list[str], blank: tuple[float, ...], corners: int
) -> dict[str, Array]:
    """A layer that the mesh lacks copies its first, which is what a material that names it would have shown."""
    if not names:
        return {}
    first = next(iter(layers.values())) if layers else np.tile(blank, (corners, 1))
    return {names[0]: first} | {name: layers.get(name, first) for name in names[1:]}


def _with_unlike_keys_apart(avatar: Avatar, report: Report) -> tuple[Avatar, float]:
    """Keys of one name become one key, unless they rest or play differently. Also how far the renamed ones reach."""
    tracks = [{(track.mesh, track.key): track.values for track in clip.shapes} for clip in avatar.clips]
    first_behaviours: dict[str, Array] = {}
    renamed: dict[ShapeKeyName, str] = {}
    empty: list[ShapeKeyName] = []
    reach = 0.0
    for mesh in avatar.meshes:
        for key in mesh.shape_keys:
            if not len(key.vertices):
                empty.append((mesh.name, key.name))
                continue
            behaviour = _behaviour(avatar, tracks, mesh, key)
            first_behaviours.setdefault(key.name, behaviour)
            if not np.allclose(first_behaviours[key.name], behaviour, atol=_SAME_KEY_VALUE):
                renamed[mesh.name, key.name] = f"{key.name}.{mesh.name}"
                reach = max(reach, float(length(key.offsets).max()))
    if renamed:
        report.warn(f"Shape keys of one name play differently on two meshes, so {listed(renamed.values())} were added.")
    # An empty key must not lend its value or its tracks to a real one of its name.
    dropped = {(mesh_name, key_name): None for mesh_name, key_name in empty if key_name in first_behaviours}
    return edits.rename_shape_keys(avatar, {**renamed, **dropped}), reach


def _behaviour(avatar: Avatar, tracks: list[dict[ShapeKeyName, Array]], mesh: Mesh, key: ShapeKey) -> Array:
    """(N,) all that sets a key's value: its rest, each frame of each clip, and each expression."""
    name = (mesh.name, key.name)
    in_clips = [
        by_key.get(name, np.full(len(clip.frames), key.value))
        for clip, by_key in zip(avatar.clips, tracks, strict=True)
    ]
    in_expressions = [
        sum(bind.weight for bind in expression.keys if (bind.mesh, bind.key) == name)
        for expression in avatar.component(Expressions).items
    ]
    return np.concatenate([[key.value, key.muted], *in_clips, in_expressions])
