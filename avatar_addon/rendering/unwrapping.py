"""Lay surfaces out flat without overlap.

A chart is a connected set of faces that is laid out in one piece. It is either a UV island that the mesh already has,
or faces that look along one axis and are projected along it. The charts' boxes are packed into the unit square.
"""

import numpy as np

from ..geometry.arrays import Array, components, dot, length, number_by_first_use, sum_by, unit
from ..geometry.packing import pack
from ..model.mesh import Mesh
from . import rasteriser

_SAME_UV = 1e-5
_MOST_SHRINKING = 3.0
"""How many times smaller across than its island's mean a triangle may be in UV space."""
_MOST_SIDE_STRETCH = 9.0
"""And how many times longer any one of its sides."""
_LEAST_SOUND_SHARE = 0.7
"""Of an island's area. With less, the whole island is projected instead."""
_LEAST_ISLAND_TRIANGLES = 4
_LEAST_PROJECTION_COSINE = 0.4
"""Between a face's normal and the axis of its neighbours. Below it, the face takes an axis of its own."""
_TRIED_ANGLES = 24
"""Over half a turn."""
_SIDE_PER_ROOT_AREA = 1.3
"""About how long the packed square comes out, for the root of its boxes' area."""
_TRIAL_SIDE = 768
_MOST_OVERLAP_PIXELS = 2
_MOST_OVERLAP_SHARE = 0.03
"""A chart may cover the sum of these two twice, in a picture of `_TRIAL_SIDE` pixels."""


def unwrap(meshes: list[Mesh], margin: float) -> list[Array]:
    """(C, 2) UVs for each mesh, all in one unit square, with about `margin` of it round each projected chart."""
    points = []
    charts = []
    first_face = 0
    for mesh in meshes:
        own_points, face_charts = _projected(mesh, np.ones(len(mesh.sizes), bool))
        points.append(own_points)
        charts.append(face_charts[mesh.polygons.faces] + first_face)
        first_face += len(mesh.sizes)
    uvs = _packed(np.concatenate(points), np.concatenate(charts), margin)
    return np.split(uvs, np.cumsum([len(mesh.corners) for mesh in meshes])[:-1])


def repack(mesh: Mesh, densities: Array, margin: float) -> Array:
    """(C, 2) for a mesh of triangles. Its own UV islands serve where they are sound, so few seams are new.

    A chart's scale goes by the mean of its triangles' (T,) densities.
    """
    areas = length(mesh.polygons.face_normals(mesh.positions)) / 2 + 1e-30
    own_uvs = next(iter(mesh.uv_maps.values()), np.zeros((len(mesh.corners), 2)))
    is_sound, islands = _sound_islands(mesh, own_uvs, areas)

    def lay_out(keeps_uvs: Array) -> tuple[Array, Array]:
        """The (C, 2) UVs and the (T,) charts, with the triangles outside a (T,) mask projected."""
        projected, projected_charts = _projected(mesh, ~keeps_uvs)
        charts = np.where(keeps_uvs, islands, projected_charts)
        points = np.where(keeps_uvs.repeat(3)[:, None], own_uvs, projected)
        is_mirrored = keeps_uvs & (signed_areas(own_uvs) < 0)
        points[is_mirrored.repeat(3), 0] *= -1
        wanted_areas = np.bincount(charts, areas * densities**2)
        flat_areas = np.bincount(charts, np.abs(signed_areas(points)))
        scales = np.sqrt(wanted_areas / np.maximum(flat_areas, 1e-30))
        corner_charts = charts.repeat(3)
        points *= scales[corner_charts, None]
        return _packed(_turned_to_fit(points, corner_charts), corner_charts, margin), charts

    uvs, charts = lay_out(is_sound)
    is_folded = _overlaps_itself(uvs, charts) & is_sound
    if is_folded.any():
        uvs, _ = lay_out(is_sound & ~is_folded)
    return uvs


def signed_areas(uvs: Array) -> Array:
    """(T,) of triangles with (3T, 2) corners; negative for those that run clockwise."""
    first_sides = uvs[1::3] - uvs[::3]
    second_sides = uvs[2::3] - uvs[::3]
    return (first_sides[:, 0] * second_sides[:, 1] - first_sides[:, 1] * second_sides[:, 0]) / 2


def _face_regions(mesh: Mesh, is_joined: Array) -> Array:
    """Label the connected regions of faces.

    (C,) `is_joined` says for each half-edge whether it joins its face to the one across it. Returns (F,) labels, each
    of which is its region's lowest face.
    """
    polygons = mesh.polygons
    edges = np.flatnonzero((polygons.opposite >= 0) & is_joined)
    return components(len(mesh.sizes), polygons.faces[edges], polygons.faces[polygons.opposite[edges]])


def _sound_islands(mesh: Mesh, uvs: Array, areas: Array) -> tuple[Array, Array]:
    """(T,) each: whether a triangle's (3T, 2) UVs are worth keeping, and its island. Mirrored halves are two."""
    polygons = mesh.polygons
    uv_areas = signed_areas(uvs)
    starts_alike = np.abs(uvs - uvs[polygons.following[polygons.opposite]]).max(axis=1) < _SAME_UV
    windings = np.sign(uv_areas).repeat(3)
    is_joined = starts_alike & starts_alike[polygons.opposite] & (windings == windings[polygons.opposite])
    islands = _face_regions(mesh, is_joined)

    island_areas = np.bincount(islands, areas)
    area_scales = (np.bincount(islands, np.abs(uv_areas)) / island_areas.clip(1e-30))[islands]
    sides = length(mesh.positions[mesh.corners] - mesh.positions[mesh.corners[polygons.following]]) + 1e-30
    side_scales = (length(uvs - uvs[polygons.following]) / sides).reshape(-1, 3)
    stretches = side_scales / np.sqrt(area_scales + 1e-30)[:, None]
    is_large_enough = np.abs(uv_areas) > areas * area_scales / _MOST_SHRINKING**2
    is_sound = is_large_enough & (stretches.max(axis=1) < _MOST_SIDE_STRETCH)

    is_mostly_sound = np.bincount(islands, areas * is_sound) > _LEAST_SOUND_SHARE * island_areas
    is_worth_keeping = is_mostly_sound & (np.bincount(islands) >= _LEAST_ISLAND_TRIANGLES)
    is_sound &= is_worth_keeping[islands]
    by_corner = is_sound.repeat(3)
    return is_sound, _face_regions(mesh, is_joined & by_corner & by_corner[polygons.opposite])


def _projected(mesh: Mesh, chosen: Array) -> tuple[Array, Array]:
    """(C, 2) points in the mesh's units, and (F,) charts that hold either faces of the (F,) mask or others."""
    polygons = mesh.polygons
    normals = unit(polygons.face_normals(mesh.positions))
    axes = _projection_axes(mesh, normals)
    signs = np.sign(normals[np.arange(len(normals)), axes])
    other_axes = (axes[polygons.faces, None] + [1, 2]) % 3
    points = np.take_along_axis(mesh.positions[mesh.corners], other_axes, axis=1)
    points[:, 0] *= np.where(signs < 0, -1, 1)[polygons.faces]  # so that no chart is mirrored
    directions = np.where(chosen, axes * 2 + (signs > 0), -1)[polygons.faces]
    return points, _face_regions(mesh, directions == directions[polygons.opposite])


def _projection_axes(mesh: Mesh, normals: Array) -> Array:
    """(F,) 0, 1 or 2, from (F, 3) unit normals. A face goes by its neighbours too, which makes fewer charts."""
    corner_faces = mesh.polygons.faces
    corner_normals = unit(sum_by(mesh.corners, normals[corner_faces], len(mesh.positions))[mesh.corners])
    smoothed = unit(sum_by(corner_faces, corner_normals, len(normals)))
    faces = np.arange(len(normals))
    smoothed_axes = np.abs(smoothed).argmax(axis=1)
    cosines = normals[faces, smoothed_axes] * np.sign(smoothed[faces, smoothed_axes])
    return np.where(cosines > _LEAST_PROJECTION_COSINE, smoothed_axes, np.abs(normals).argmax(axis=1))


def _boxes(points: Array, charts: Array) -> tuple[Array, Array]:
    """(N, D) each: the low corner and the size of each chart's box, from (C, D) points and their (C,) charts."""
    shape = (charts.max(initial=-1) + 1, points.shape[1])
    low = np.full(shape, np.inf)
    high = np.full(shape, -np.inf)
    np.minimum.at(low, charts, points)
    np.maximum.at(high, charts, points)
    return low, high - low


def _turned_to_fit(points: Array, charts: Array) -> Array:
    """(C, 2) with each of the (C,) charts turned until its box is smallest, and wider than it is tall."""
    charts, _ = number_by_first_use(charts)
    angles = np.arange(_TRIED_ANGLES) * np.pi / _TRIED_ANGLES
    directions = np.stack([np.cos(angles), np.sin(angles)])
    _, widths = _boxes(points @ directions, charts)
    heights = np.roll(widths, -_TRIED_ANGLES // 2, axis=1)
    costs = widths * heights * np.where(widths >= heights, 1, 2)  # each box is there twice: lying, and standing
    rightwards = directions.T[costs.argmin(axis=1)][charts]
    upwards = rightwards[:, ::-1] * (-1, 1)
    return np.column_stack([dot(points, rightwards), dot(points, upwards)])


def _packed(points: Array, charts: Array, margin: float) -> Array:
    """(C, 2) the points of (C,) charts in the unit square, with all charts scaled alike."""
    charts, _ = number_by_first_use(charts)
    low, sizes = _boxes(points, charts)
    gap = margin * _SIDE_PER_ROOT_AREA * np.sqrt(sizes.prod(axis=1).sum()) + 1e-12
    origins, side = pack(sizes + 2 * gap)
    return (points - low[charts] + origins[charts] + gap) / (side or 1)


def _overlaps_itself(uvs: Array, charts: Array) -> Array:
    """(T,) whether each triangle's chart lies on itself, for (3T, 2) packed UVs and (T,) charts."""
    triangles, pixels, _ = rasteriser.fragments(uvs.reshape(-1, 3, 2) * _TRIAL_SIDE, _TRIAL_SIDE, _TRIAL_SIDE)
    is_shared = np.bincount(pixels)[pixels] > 1
    shared_pixels = np.bincount(charts[triangles], is_shared, len(charts))
    all_pixels = np.bincount(charts[triangles], minlength=len(charts))
    return (shared_pixels > _MOST_OVERLAP_PIXELS + _MOST_OVERLAP_SHARE * all_pixels)[charts]
