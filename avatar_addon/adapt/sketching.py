"""A coarse, coloured likeness that a player can show and move while the avatar itself is still on its way.

Vertices are merged by the cells of a grid (Rossignac and Borrel 1993), which is quick at any size. Light is painted
into the colours, since an unlit material is the quickest for a browser to compile.
"""

import numpy as np

from ..geometry.arrays import Array, length, number_rows, sum_by, unit
from ..geometry.polygons import Polygons
from ..model.avatar import Avatar
from ..model.clip import Clip
from ..model.material import Material, to_linear, to_srgb
from ..model.mesh import Mesh, Skin
from ..model.posing import bases_for, skinning_matrices
from ..model.skeleton import Skeleton
from ..rendering.face_colours import face_colours

TOLERANCE_MM = 30.0
_LONGEST_SECONDS, _MOST_FRAMES, _MOST_BONES, _SHADES = 2.0, 24, 24, 12
_LIGHT = unit(np.array([-0.3, -0.6, 0.75]))


def sketch_of(avatar: Avatar, vertices: int) -> Avatar | None:
    """With about so many. None if nothing of the avatar is solid enough."""
    corners, colours, owners = _triangles(avatar)
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    if not length(normals).any():
        return None
    skeleton, kept, owners = _fewer_bones(avatar.skeleton, owners, length(normals))
    points, cell, weights = corners.reshape(-1, 3), avatar.size / 20, np.repeat(length(normals) + 1e-30, 3)
    for _ in range(4):
        cells = np.floor((points - points.min(axis=0)) / cell).astype(np.int64) @ (1 << 36, 1 << 24, 1 << 12)
        some = np.unique(cells[:: 1 + len(cells) // 20_000])
        cell = max(cell * (len(some) / vertices) ** 0.6, avatar.size / 1000)
    clusters = np.unique(cells, return_inverse=True)[1].ravel()
    faces = clusters.reshape(-1, 3)
    faces = faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]
    if not len(faces):
        return None
    used, faces = np.unique(faces[number_rows(np.sort(faces, axis=1))[1]], return_inverse=True)

    def means(values: Array) -> Array:
        return (
            sum_by(clusters, values * weights[:, None], clusters.max() + 1) / np.bincount(clusters, weights)[:, None]
        )[used]

    positions, polygons = means(points), Polygons(np.full(faces.size // 3, 3), faces.ravel())
    light = 0.55 + 0.45 * (unit(means(np.repeat(unit(normals), 3, axis=0))) @ _LIGHT).clip(-0.4)
    shades = to_linear((to_srgb(means(np.repeat(colours, 3, axis=0)) * light[:, None]) * _SHADES).round() / _SHADES)
    votes = np.bincount(
        clusters * (len(kept) + 1) + owners.ravel() + 1, weights, (clusters.max() + 1) * (len(kept) + 1)
    )
    bones = votes.reshape(-1, len(kept) + 1).argmax(axis=1)[used, None] - 1
    mesh = Mesh(
        name="",
        positions=positions,
        sizes=polygons.sizes,
        corners=polygons.corners,
        normals=polygons.smooth_normals(positions, polygons.corners),
        face_slots=np.zeros(len(polygons.sizes), np.int64),
        skin=Skin(bones.clip(0), (bones >= 0).astype(float)),
        slots=(0,),
        colours={"": np.column_stack([shades, np.ones(len(shades))])[polygons.corners]},
    )
    sketch = Avatar("", skeleton, (mesh,), (Material("", unlit=True, vertex_colour=""),), fps=avatar.fps)
    return sketch.with_clips(_opening(avatar, skeleton, kept)) if len(kept) else sketch


def _triangles(avatar: Avatar) -> tuple[Array, Array, Array]:
    """(T, 3, 3) corners, (T, 3) colours, and (T, 3) each corner's heaviest bone or -1, of what is not see-through."""
    parts = []
    for mesh in avatar.meshes:
        (corners, faces), colours = mesh.polygons.triangles(mesh.positions), face_colours(avatar, mesh)
        colours[mesh.face_materials < 0] = 0.8
        vertices = mesh.corners[corners[is_solid := colours[faces, 3] > 0.3]]
        owners = np.where(mesh.skin.weights[:, 0] > 0, mesh.skin.bones[:, 0], -1)
        parts.append(
            (
                mesh.shaped()[vertices],
                colours[faces[is_solid], :3],
                owners[vertices] if avatar.clips else 0 * vertices - 1,
            )
        )
    corners, colours, owners = map(np.concatenate, zip(*parts, strict=True))
    return corners, colours, owners


def _fewer_bones(skeleton: Skeleton, owners: Array, areas: Array) -> tuple[Skeleton, Array, Array]:
    """Those with most skin, which are the old bones `kept`; and the new `owners`."""
    skins = np.bincount(owners.ravel() + 1, np.repeat(areas, 3), len(skeleton) + 1)[1:]
    kept = np.sort(np.argsort(-skins, kind="stable")[: min(_MOST_BONES, np.count_nonzero(skins))])
    numbers = np.full(len(skeleton) + 1, -1)
    for bone, parent in enumerate(skeleton.parents.tolist()):
        numbers[bone] = np.searchsorted(kept, bone) if bone in kept else numbers[parent]
    names, parents = tuple(f"{number:x}" for number in range(len(kept))), numbers[skeleton.parents[kept]]
    rest = np.tile(np.eye(4), (len(kept), 1, 1))
    rest[:, :3, 3] = skeleton.heads[kept]
    fewer = Skeleton("", names, parents, rest, np.full(len(kept), np.median(skeleton.lengths) if len(kept) else 1))
    return fewer, kept, np.where((owners >= 0) & (numbers[owners] < 0), 0, numbers[owners])


def _opening(avatar: Avatar, skeleton: Skeleton, kept: Array) -> Clip:
    clip = avatar.clips[0]
    span = min(clip.span, _LONGEST_SECONDS * avatar.fps)
    frames = np.arange(0, span + 1e-6, max(1, np.ceil(span / _MOST_FRAMES)))
    skinning = skinning_matrices(avatar.skeleton, clip.at(clip.frames[0] + frames))[:, kept]
    return Clip.still("", frames, len(kept)).with_bases(bases_for(skeleton, skinning @ skeleton.rest))
