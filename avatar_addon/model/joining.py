"""Several meshes as one, and back."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..geometry.arrays import Array, starts_of
from .mesh import Mesh, ShapeKey, Skin


def concatenate(meshes: Sequence[Mesh]) -> Mesh:
    """Vertices, faces and slots lie end to end. Layers are matched by their order, and shape keys by name."""
    counts = np.array([len(mesh.positions) for mesh in meshes])
    firsts, first_slots = starts_of(counts), starts_of(np.array([len(mesh.slots) for mesh in meshes]))
    width = max(mesh.skin.bones.shape[1] for mesh in meshes)

    def padded(rows: Array) -> Array:
        return np.pad(rows, ((0, 0), (0, width - rows.shape[1])))

    def layers(kind: str, blank: tuple[float, ...]) -> dict[str, Array]:
        by_mesh = [list(getattr(mesh, kind).values()) for mesh in meshes]
        return {
            str(index): np.concatenate(
                [
                    values[index] if index < len(values) else np.tile(blank, (len(mesh.corners), 1))
                    for mesh, values in zip(meshes, by_mesh, strict=True)
                ]
            )
            for index in range(max(map(len, by_mesh)))
        }

    by_name: dict[str, list[tuple[ShapeKey, int]]] = {}
    for mesh, first in zip(meshes, firsts, strict=True):
        for key in mesh.shape_keys:
            by_name.setdefault(key.name, []).append((key, first))
    keys = [
        replace(
            parts[0][0],
            vertices=np.concatenate([key.vertices + first for key, first in parts]),
            offsets=np.concatenate([key.offsets for key, _ in parts]),
        )
        for parts in by_name.values()
    ]
    protections = [np.zeros(len(m.positions)) if m.protection is None else m.protection for m in meshes]
    return Mesh(
        name=meshes[0].name,
        positions=np.concatenate([mesh.positions for mesh in meshes]),
        sizes=np.concatenate([mesh.sizes for mesh in meshes]),
        corners=np.concatenate([mesh.corners + first for mesh, first in zip(meshes, firsts, strict=True)]),
        normals=np.concatenate([mesh.normals for mesh in meshes]),
        face_slots=np.concatenate([mesh.face_slots + first for mesh, first in zip(meshes, first_slots, strict=True)]),
        skin=Skin(*(np.concatenate([padded(getattr(m.skin, part)) for m in meshes]) for part in ("bones", "weights"))),
        slots=tuple(slot for mesh in meshes for slot in mesh.slots),
        uv_maps=layers("uv_maps", (0.0, 0.0)),
        colours=layers("colours", (1.0, 1.0, 1.0, 1.0)),
        shape_keys=tuple(keys),
        loose_edges=np.concatenate([mesh.loose_edges + first for mesh, first in zip(meshes, firsts, strict=True)]),
        protection=np.concatenate(protections) if any(mesh.protection is not None for mesh in meshes) else None,
    )


def owners_of_vertices(meshes: Sequence[Mesh]) -> Array:
    """For each vertex of `concatenate(meshes)`, the index of its mesh."""
    return np.repeat(np.arange(len(meshes)), [len(mesh.positions) for mesh in meshes])


def separate(joined: Mesh, owners: Array, outlines: Sequence[Mesh]) -> tuple[Mesh, ...]:
    """Undo `concatenate`. `owners` gives each vertex's mesh; `outlines` give names, slots, layers and keys."""
    keys = {key.name: key for key in joined.shape_keys}
    face_owners = owners[joined.corners[joined.polygons.starts]]
    numbers, meshes, first_slot = np.zeros(len(owners), np.int64), [], 0
    for index, outline in enumerate(outlines):
        vertices = np.flatnonzero(owners == index)
        numbers[vertices] = np.arange(len(vertices))
        part, skin = joined.with_faces(np.flatnonzero(face_owners == index)), joined.skin.take(vertices)
        mesh_keys = []
        for key in outline.shape_keys:
            whole = keys[key.name]
            ours = owners[whole.vertices] == index
            mesh_keys.append(replace(key, vertices=numbers[whole.vertices[ours]], offsets=whole.offsets[ours]))
        width = max(1, skin.most_influences)
        meshes.append(
            replace(
                outline,
                positions=joined.positions[vertices],
                sizes=part.sizes,
                corners=numbers[part.corners],
                normals=part.normals,
                face_slots=part.face_slots - first_slot,
                skin=Skin(skin.bones[:, :width], skin.weights[:, :width]),
                uv_maps=dict(zip(outline.uv_maps, part.uv_maps.values(), strict=False)),
                colours=dict(zip(outline.colours, part.colours.values(), strict=False)),
                shape_keys=tuple(mesh_keys),
                loose_edges=numbers[joined.loose_edges[owners[joined.loose_edges[:, 0]] == index]],
                protection=None if joined.protection is None else joined.protection[vertices],
            )
        )
        first_slot += len(outline.slots)
    return tuple(meshes)
