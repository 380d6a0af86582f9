"""Join all meshes into one that looks and moves the same."""

from dataclasses import replace

import numpy as np

from ..core.report import Report, listed
from ..geometry.arrays import Array, length, number_by_first_use
from ..model import edits
from ..model.avatar import Avatar
from ..model.components.expressions import Expressions
from ..model.components.first_person import FirstPerson
from ..model.joining import concatenate
from ..model.mesh import Mesh, ShapeKey
from ..model.texture_use import with_first_layers_unnamed

_BLANK = {"uv_maps": (0.0, 0.0), "colours": (1.0, 1.0, 1.0, 1.0)}


def join_meshes(avatar: Avatar, report: Report) -> tuple[Avatar, float]:
    """Also the reach of the shape keys that had to take another name, in millimetres."""
    if len(avatar.meshes) < 2:
        return avatar, 0.0
    avatar, reach = _with_unlike_keys_apart(with_first_layers_unnamed(avatar), report)
    names = {kind: _layer_names(avatar, kind) for kind in _BLANK}
    joined = concatenate(
        [
            replace(m, uv_maps=_layers(m, "uv_maps", names["uv_maps"]), colours=_layers(m, "colours", names["colours"]))
            for m in avatar.meshes
        ]
    )
    layers = {kind: dict(zip(names[kind], getattr(joined, kind).values(), strict=True)) for kind in names}
    name = max(avatar.meshes, key=lambda mesh: (mesh.name == "Body", len(mesh.shape_keys), mesh.triangle_count)).name
    mesh = with_distinct_slots(replace(joined, name=name, uv_maps=layers["uv_maps"], colours=layers["colours"]))
    if len({avatar.component(FirstPerson).meshes.get(old.name, "auto") for old in avatar.meshes}) > 1:
        report.warn(
            "The meshes had different first-person settings; now the wearer sees all but what the head carries."
        )
    result = edits.remap_meshes(avatar, [mesh], {old.name: name for old in avatar.meshes})
    return result, reach / avatar.mm


def with_distinct_slots(mesh: Mesh) -> Mesh:
    """One slot for each material in use."""
    face_slots, first = number_by_first_use(mesh.face_materials)
    return replace(mesh, face_slots=face_slots, slots=tuple(mesh.face_materials[first].tolist()) or (-1,))


def _layer_names(avatar: Avatar, kind: str) -> list[str]:
    layers = [layer_names for mesh in avatar.meshes if (layer_names := list(getattr(mesh, kind)))]
    others = list(dict.fromkeys(name for layer_names in layers for name in layer_names[1:]))
    first = layers[0][0] if layers else ""
    while first in others:
        first += "_"
    return [first, *others] if layers else []


def _layers(mesh: Mesh, kind: str, names: list[str]) -> dict[str, Array]:
    present = getattr(mesh, kind)
    first = next(iter(present.values()), np.tile(_BLANK[kind], (len(mesh.corners), 1)))
    return {name: present.get(name, first) if index else first for index, name in enumerate(names)}


def _with_unlike_keys_apart(avatar: Avatar, report: Report) -> tuple[Avatar, float]:
    """Keys of one name become one key, unless they rest or play differently. Also how far the renamed ones reach."""
    tracks = [{(track.mesh, track.key): track.values for track in clip.shapes} for clip in avatar.clips]

    expressions = avatar.component(Expressions).items

    def behaviour(mesh: Mesh, key: ShapeKey) -> Array:
        resting = [np.full(len(clip.frames), key.value) for clip in avatar.clips]
        played = (by_key.get((mesh.name, key.name), rest) for by_key, rest in zip(tracks, resting, strict=True))
        bound = [sum(b.weight for b in each.keys if (b.mesh, b.key) == (mesh.name, key.name)) for each in expressions]
        return np.concatenate([[key.value, key.muted], *played, bound])

    first: dict[str, Array] = {}
    renamed, reach = {}, 0.0
    for mesh in avatar.meshes:
        for key in (key for key in mesh.shape_keys if len(key.vertices)):
            played_values = behaviour(mesh, key)
            if not np.allclose(first.setdefault(key.name, played_values), played_values, atol=1e-4):
                renamed[mesh.name, key.name] = f"{key.name}.{mesh.name}"
                reach = max(reach, float(length(key.offsets).max()))
    if renamed:
        report.warn(f"Shape keys of one name play differently on two meshes, so {listed(renamed.values())} were added.")
    idle = {
        (m.name, key.name) for m in avatar.meshes for key in m.shape_keys if not len(key.vertices) and key.name in first
    }
    return edits.rename_shape_keys(avatar, {**renamed, **dict.fromkeys(idle)}), reach
