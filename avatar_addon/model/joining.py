"""Several meshes as one, and back."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..geometry.arrays import Array, starts_of
from .mesh import Mesh, ShapeKey, Skin

BLANK_UV = (0.0, 0.0)
BLANK_COLOUR = (1.0, 1.0, 1.0, 1.0)
"""What corners get in a layer that their mesh lacks."""


def concatenate(meshes: Sequence[Mesh]) -> Mesh:
    """Vertices, faces and slots lie end to end. Layers are matched by their order, and shape keys by name."""
    first_vertices = starts_of(np.array([len(mesh.positions) for mesh in meshes]))
    first_slots = starts_of(np.array([len(mesh.slots) for mesh in meshes]))
    return Mesh(
        name=meshes[0].name,
        positions=np.concatenate([mesh.positions for mesh in meshes]),
        sizes=np.concatenate([mesh.sizes for mesh in meshes]),
        corners=_joined_indices([mesh.corners for mesh in meshes], first_vertices),
        normals=np.concatenate([mesh.normals for mesh in meshes]),
        face_slots=_joined_indices([mesh.face_slots for mesh in meshes], first_slots),
        skin=_joined_skin([mesh.skin for mesh in meshes]),
        slots=tuple(slot for mesh in meshes for slot in mesh.slots),
        uv_maps=_joined_layers(meshes, [mesh.uv_maps for mesh in meshes], BLANK_UV),
        colours=_joined_layers(meshes, [mesh.colours for mesh in meshes], BLANK_COLOUR),
        shape_keys=_joined_keys(meshes, first_vertices),
        loose_edges=_joined_indices([mesh.loose_edges for mesh in meshes], first_vertices),
        protection=_joined_protection(meshes),
    )


def owners_of_vertices(meshes: Sequence[Mesh]) -> Array:
    """(V,) for each vertex of `concatenate(meshes)`, the index of its mesh."""
    return np.repeat(np.arange(len(meshes)), [len(mesh.positions) for mesh in meshes])


def separate(joined: Mesh, owners: Array, outlines: Sequence[Mesh]) -> tuple[Mesh, ...]:
    """Undo `concatenate`. (V,) `owners` give each vertex's mesh; `outlines` give names, slots, layers and keys."""
    joined_keys = {key.name: key for key in joined.shape_keys}
    face_owners = owners[joined.corners[joined.polygons.starts]]
    edge_owners = owners[joined.loose_edges[:, 0]]
    own_numbers = np.zeros(len(owners), np.int64)
    meshes = []
    first_slot = 0
    for index, outline in enumerate(outlines):
        vertices = np.flatnonzero(owners == index)
        own_numbers[vertices] = np.arange(len(vertices))
        part = joined.with_faces(np.flatnonzero(face_owners == index))
        keys = []
        for key in outline.shape_keys:
            whole = joined_keys[key.name]
            is_own = owners[whole.vertices] == index
            keys.append(replace(key, vertices=own_numbers[whole.vertices[is_own]], offsets=whole.offsets[is_own]))
        skin = joined.skin.take(vertices)
        width = max(1, skin.most_influences)
        mesh = replace(
            outline,
            positions=joined.positions[vertices],
            sizes=part.sizes,
            corners=own_numbers[part.corners],
            normals=part.normals,
            face_slots=part.face_slots - first_slot,
            skin=Skin(skin.bones[:, :width], skin.weights[:, :width]),
            uv_maps=dict(zip(outline.uv_maps, part.uv_maps.values(), strict=False)),
            colours=dict(zip(outline.colours, part.colours.values(), strict=False)),
            shape_keys=tuple(keys),
            loose_edges=own_numbers[joined.loose_edges[edge_owners == index]],
            protection=None if joined.protection is None else joined.protection[vertices],
        )
        meshes.append(mesh)
        first_slot += len(outline.slots)
    return tuple(meshes)


def _joined_indices(by_mesh: list[Array], firsts: Array) -> Array:
    return np.concatenate([indices + first for indices, first in zip(by_mesh, firsts, strict=True)])


def _joined_skin(skins: list[Skin]) -> Skin:
    width = max(skin.bones.shape[1] for skin in skins)

    def padded(rows: Array) -> Array:
        return np.pad(rows, ((0, 0), (0, width - rows.shape[1])))

    bones = np.concatenate([padded(skin.bones) for skin in skins])
    weights = np.concatenate([padded(skin.weights) for skin in skins])
    return Skin(bones, weights)


def _joined_layers(
    meshes: Sequence[Mesh], by_mesh: list[dict[str, Array]], blank: tuple[float, ...]
) -> dict[str, Array]:
    """The results are named by their number."""
    joined = {}
    for index in range(max(map(len, by_mesh))):
        parts = []
        for mesh, layers in zip(meshes, by_mesh, strict=True):
            if index < len(layers):
                parts.append(list(layers.values())[index])
            else:
                parts.append(np.tile(blank, (len(mesh.corners), 1)))
        joined[str(index)] = np.concatenate(parts)
    return joined


def _joined_keys(meshes: Sequence[Mesh], first_vertices: Array) -> tuple[ShapeKey, ...]:
    """The first key of each name gives its value and settings."""
    by_name: dict[str, list[ShapeKey]] = {}
    for mesh, first in zip(meshes, first_vertices, strict=True):
        for key in mesh.shape_keys:
            by_name.setdefault(key.name, []).append(replace(key, vertices=key.vertices + first))
    joined = []
    for keys in by_name.values():
        vertices = np.concatenate([key.vertices for key in keys])
        offsets = np.concatenate([key.offsets for key in keys])
        joined.append(replace(keys[0], vertices=vertices, offsets=offsets))
    return tuple(joined)


def _joined_protection(meshes: Sequence[Mesh]) -> Array | None:
    if all(mesh.protection is None for mesh in meshes):
        return None
    parts = [np.zeros(len(mesh.positions)) if mesh.protection is None else mesh.protection for mesh in meshes]
    return np.concatenate(parts)
