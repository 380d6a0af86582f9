"""A coarse, coloured likeness that a player can show and move while the avatar itself is still on its way.

Vertices are merged by the cells of a grid (Rossignac and Borrel 1993), which is quick at any size. Light is painted
into the colours, since an unlit material is the quickest for a browser to compile.
"""

from dataclasses import dataclass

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
_LONGEST_SECONDS = 2.0
_MOST_FRAMES = 24
_MOST_BONES = 24
_LEAST_ALPHA = 0.3
_GREY_WITHOUT_MATERIAL = 0.8

_FIRST_CELLS_A_SIDE = 20
_MOST_CELLS_A_SIDE = 1000
_CELL_KEY_STRIDES = (1 << 36, 1 << 24, 1 << 12)
"""They pack a cell's three coordinates into one number."""
_GRID_TRIALS = 4
_MOST_CORNERS_COUNTED = 20_000
_CELL_SIZE_EXPONENT = 0.6
"""The cells that a surface meets grow as their size to the power of -2 or a little less, and this inverts that."""

_LIGHT_DIRECTION = unit(np.array([-0.3, -0.6, 0.75]))
_AMBIENT_LIGHT = 0.55
_DIRECT_LIGHT = 0.45
_DARKEST_COSINE = -0.4
_SHADES = 12
"""For each of red, green and blue. Fewer take fewer bytes."""


@dataclass(frozen=True)
class _Triangles:
    corners: Array
    """(T, 3, 3) positions at rest."""
    colours: Array
    """(T, 3) linear."""
    bones: Array
    """(T, 3) each corner's heaviest bone, or -1."""


def sketch_of(avatar: Avatar, vertices: int) -> Avatar | None:
    """With about so many. None if nothing of the avatar is solid enough."""
    triangles = _solid_triangles(avatar)
    corners = triangles.corners
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    double_areas = length(normals)
    if not double_areas.any():
        return None
    skeleton, kept, corner_bones = _fewer_bones(avatar.skeleton, triangles.bones, double_areas)
    points = corners.reshape(-1, 3)
    clusters = _grid_clusters(points, avatar.size, vertices)
    faces = _distinct_faces(clusters.reshape(-1, 3))
    if not len(faces):
        return None
    used, faces = np.unique(faces, return_inverse=True)
    weights = np.repeat(double_areas + 1e-30, 3)

    def by_vertex(corner_values: Array) -> Array:
        sums = sum_by(clusters, corner_values * weights[:, None], clusters.max() + 1)
        means = sums / np.bincount(clusters, weights)[:, None]
        return means[used]

    mean_normals = unit(by_vertex(np.repeat(unit(normals), 3, axis=0)))
    colours = _lit(by_vertex(np.repeat(triangles.colours, 3, axis=0)), mean_normals)
    bones = _winning_bones(clusters, corner_bones.ravel(), weights, len(kept))[used]
    mesh = _mesh(by_vertex(points), faces.ravel(), colours, bones)
    sketch = Avatar("", skeleton, (mesh,), (Material("", unlit=True, vertex_colour=""),), fps=avatar.fps)
    return sketch.with_clips(_opening(avatar, skeleton, kept)) if len(kept) else sketch


def _solid_triangles(avatar: Avatar) -> _Triangles:
    """Of all meshes, without what is see-through. An avatar with no clips needs no bones."""
    positions = []
    colours = []
    bones = []
    for mesh in avatar.meshes:
        corners, faces = mesh.polygons.triangles(mesh.positions)
        by_face = face_colours(avatar, mesh)
        by_face[mesh.face_materials < 0] = _GREY_WITHOUT_MATERIAL
        is_solid = by_face[faces, 3] > _LEAST_ALPHA
        vertices = mesh.corners[corners[is_solid]]
        heaviest = np.where(mesh.skin.weights[:, 0] > 0, mesh.skin.bones[:, 0], -1)
        positions.append(mesh.shaped()[vertices])
        colours.append(by_face[faces[is_solid], :3])
        bones.append(heaviest[vertices] if avatar.clips else np.full_like(vertices, -1))
    return _Triangles(np.concatenate(positions), np.concatenate(colours), np.concatenate(bones))


def _grid_clusters(points: Array, size: float, wanted: int) -> Array:
    """(N,) number (N, 3) points by their cell, in a grid of which they fill about `wanted` cells."""
    cell_size = size / _FIRST_CELLS_A_SIDE
    for _ in range(_GRID_TRIALS):
        cells = np.floor((points - points.min(axis=0)) / cell_size).astype(np.int64) @ _CELL_KEY_STRIDES
        filled = len(np.unique(cells[:: 1 + len(cells) // _MOST_CORNERS_COUNTED]))
        cell_size = max(cell_size * (filled / wanted) ** _CELL_SIZE_EXPONENT, size / _MOST_CELLS_A_SIDE)
    _, clusters = np.unique(cells, return_inverse=True)
    return clusters.ravel()


def _distinct_faces(faces: Array) -> Array:
    """Of (T, 3) triangles, those with three different vertices, each once whichever way it faces."""
    faces = faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]
    if not len(faces):
        return faces
    _, firsts = number_rows(np.sort(faces, axis=1))
    return faces[firsts]


def _lit(colours: Array, normals: Array) -> Array:
    """(V, 3) linear colours under the light, quantised in sRGB."""
    light = _AMBIENT_LIGHT + _DIRECT_LIGHT * (normals @ _LIGHT_DIRECTION).clip(_DARKEST_COSINE)
    srgb = to_srgb(colours * light[:, None])
    return to_linear((srgb * _SHADES).round() / _SHADES)


def _winning_bones(clusters: Array, bones: Array, weights: Array, bone_count: int) -> Array:
    """For each cluster, the bone or -1 that its corners give the most weight. The arrays are (3T,), by corner."""
    choices = bone_count + 1
    votes = np.bincount(clusters * choices + bones + 1, weights, (clusters.max() + 1) * choices)
    return np.asarray(votes.reshape(-1, choices).argmax(axis=1) - 1)


def _mesh(positions: Array, corners: Array, colours: Array, bones: Array) -> Mesh:
    """From (V, 3) positions, (3T,) corners, (V, 3) colours and each vertex's (V,) one bone."""
    polygons = Polygons(np.full(len(corners) // 3, 3), corners)
    return Mesh(
        name="",
        positions=positions,
        sizes=polygons.sizes,
        corners=corners,
        normals=polygons.smooth_normals(positions, corners),
        face_slots=np.zeros(len(polygons.sizes), np.int64),
        skin=Skin(bones[:, None].clip(0), (bones[:, None] >= 0).astype(float)),
        slots=(0,),
        colours={"": np.column_stack([colours, np.ones(len(colours))])[corners]},
    )


def _fewer_bones(skeleton: Skeleton, corner_bones: Array, areas: Array) -> tuple[Skeleton, Array, Array]:
    """Keep the bones with most skin, by (T, 3) corners' bones and (T,) areas.

    Returns the new skeleton, the (K,) old bones that it has, and the (T, 3) corners' new bones.
    """
    skin_areas = np.bincount(corner_bones.ravel() + 1, np.repeat(areas, 3), len(skeleton) + 1)[1:]
    count = min(_MOST_BONES, np.count_nonzero(skin_areas))
    kept = np.sort(np.argsort(-skin_areas, kind="stable")[:count])
    nearest_kept = np.full(len(skeleton) + 1, -1)  # the last entry answers for -1
    for bone, parent in enumerate(skeleton.parents.tolist()):
        nearest_kept[bone] = np.searchsorted(kept, bone) if bone in kept else nearest_kept[parent]

    names = tuple(f"{number:x}" for number in range(count))
    rest = np.tile(np.eye(4), (count, 1, 1))
    rest[:, :3, 3] = skeleton.heads[kept]
    lengths = np.full(count, np.median(skeleton.lengths) if count else 1)
    fewer = Skeleton("", names, nearest_kept[skeleton.parents[kept]], rest, lengths)

    new_bones = nearest_kept[corner_bones]
    has_lost_all_bones = (corner_bones >= 0) & (new_bones < 0)
    return fewer, kept, np.where(has_lost_all_bones, 0, new_bones)


def _opening(avatar: Avatar, skeleton: Skeleton, kept: Array) -> Clip:
    """The start of the first clip, for a skeleton of the (K,) old bones `kept`."""
    clip = avatar.clips[0]
    span = min(clip.span, _LONGEST_SECONDS * avatar.fps)
    step = max(1, np.ceil(span / _MOST_FRAMES))
    frames = np.arange(0, span + 1e-6, step)
    skinning = skinning_matrices(avatar.skeleton, clip.at(clip.frames[0] + frames))[:, kept]
    return Clip.still("", frames, len(kept)).with_bases(bases_for(skeleton, skinning @ skeleton.rest))
