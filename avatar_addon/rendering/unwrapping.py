"""Lay surfaces out flat without overlap."""

import numpy as np

from ..geometry.arrays import Array, components, dot, length, number_by_first_use, sum_by, unit
from ..geometry.packing import pack
from ..model.mesh import Mesh
from . import rasteriser

_MOST_STRETCH, _MOST_SHEAR = 3.0, 3.0
_TRIAL_SIDE = 768


def unwrap(meshes: list[Mesh], margin: float) -> list[Array]:
    """(C, 2) UVs for each mesh, all in one unit square: joined faces that look along one axis are projected on it."""
    parts = [_projected(mesh, np.ones(len(mesh.sizes), bool)) for mesh in meshes]
    firsts = np.cumsum([0, *(len(mesh.sizes) for mesh in meshes)])
    charts = [own[m.polygons.faces] + first for (_, own), m, first in zip(parts, meshes, firsts, strict=False)]
    uvs = _packed(np.concatenate([points for points, _ in parts]), np.concatenate(charts), margin)
    return np.split(uvs, np.cumsum([len(mesh.corners) for mesh in meshes])[:-1])


def repack(mesh: Mesh, densities: Array, margin: float) -> Array:
    """(C, 2) for a mesh of triangles. Its own UV islands serve where they are sound, so few seams are new.

    A chart's scale goes by the mean of its triangles' (T,) densities.
    """
    areas, own = length(mesh.polygons.face_normals(mesh.positions)) / 2 + 1e-30, np.zeros((len(mesh.corners), 2))
    own = next(iter(mesh.uv_maps.values()), own)
    is_sound, islands = _islands(mesh, own, areas)
    for is_last in (False, True):
        flat, charts = _projected(mesh, ~is_sound)
        charts, covered = np.where(is_sound, islands, charts), _signed_areas(own)
        points = np.where(is_sound.repeat(3)[:, None], own, flat)
        points[:, 0] *= np.where(is_sound & (covered < 0), -1, 1).repeat(3)
        sums = [np.bincount(charts, each)[charts] for each in (areas * densities**2, np.abs(_signed_areas(points)))]
        points *= np.sqrt(sums[0] / np.maximum(sums[1], 1e-30)).repeat(3)[:, None]
        uvs = _packed(_lying(points, charts.repeat(3)), charts.repeat(3), margin)
        if is_last or not (folded := _overlapping(uvs, charts) & is_sound).any():
            break
        is_sound &= ~folded
    return uvs


def _signed_areas(uvs: Array) -> Array:
    first, second = uvs[1::3] - uvs[::3], uvs[2::3] - uvs[::3]
    return (first[:, 0] * second[:, 1] - first[:, 1] * second[:, 0]) / 2


def _joined(mesh: Mesh, alike: Array) -> Array:
    """(F,) each face's lowest fellow, across the half-edges of a (C,) mask."""
    polygons = mesh.polygons
    edges = np.flatnonzero((polygons.opposite >= 0) & alike)
    return components(len(mesh.sizes), polygons.faces[edges], polygons.faces[polygons.opposite[edges]])


def _islands(mesh: Mesh, uvs: Array, areas: Array) -> tuple[Array, Array]:
    """(T,) whether each triangle lies fairly in its island, and that island. Mirrored halves are two."""
    polygons, covered = mesh.polygons, _signed_areas(uvs)
    agrees = np.abs(uvs - uvs[polygons.following[polygons.opposite]]).max(axis=1) < 1e-5
    sides = np.sign(covered).repeat(3)
    alike = agrees & agrees[polygons.opposite] & (sides == sides[polygons.opposite])
    islands = _joined(mesh, alike)
    mean = (np.bincount(islands, np.abs(covered)) / np.bincount(islands, areas).clip(1e-30))[islands]
    edges = length(mesh.positions[mesh.corners] - mesh.positions[mesh.corners[polygons.following]]) + 1e-30
    scales = (length(uvs - uvs[polygons.following]) / edges).reshape(-1, 3) / np.sqrt(mean + 1e-30)[:, None]
    is_fair = (np.abs(covered) > areas * mean / _MOST_STRETCH**2) & (scales.max(axis=1) < _MOST_SHEAR * _MOST_STRETCH)
    is_fair &= (np.bincount(islands, areas * is_fair) > 0.7 * np.bincount(islands, areas))[islands]
    is_fair &= np.bincount(islands)[islands] > 3
    return is_fair, _joined(mesh, alike & is_fair.repeat(3) & is_fair.repeat(3)[polygons.opposite])


def _projected(mesh: Mesh, chosen: Array) -> tuple[Array, Array]:
    """(C, 2) points, and (F,) charts that hold either chosen faces or others."""
    polygons = mesh.polygons
    normals = unit(polygons.face_normals(mesh.positions))
    around = sum_by(mesh.corners, normals[polygons.faces], len(mesh.positions))[mesh.corners]
    calm = unit(sum_by(polygons.faces, unit(around), len(normals)))  # by its neighbours too, for fewer charts
    rows, axes = np.arange(len(normals)), np.abs(calm).argmax(axis=1)
    axes = np.where(normals[rows, axes] * np.sign(calm[rows, axes]) > 0.4, axes, np.abs(normals).argmax(axis=1))
    sides = np.sign(normals[rows, axes])
    kinds = np.where(chosen, axes * 2 + (sides > 0), -1)[polygons.faces]
    points = np.take_along_axis(mesh.positions[mesh.corners], (axes[polygons.faces, None] + [1, 2]) % 3, axis=1)
    points[:, 0] *= np.where(sides < 0, -1, 1)[polygons.faces]
    return points, _joined(mesh, kinds == kinds[polygons.opposite])


def _boxes(points: Array, charts: Array) -> tuple[Array, Array]:
    low, high = np.full((2, charts.max(initial=-1) + 1, points.shape[1]), np.inf)
    np.minimum.at(low, charts, points)
    np.minimum.at(high, charts, -points)
    return low, -high - low


def _lying(points: Array, charts: Array) -> Array:
    """Each chart turned until its box is smallest, and wider than it is tall."""
    charts, angles = number_by_first_use(charts)[0], np.arange(24) * np.pi / 24
    ways = np.stack([np.cos(angles), np.sin(angles)])
    widths = _boxes(points @ ways, charts)[1]
    heights = np.roll(widths, -12, axis=1)
    way = ways.T[(widths * heights * np.where(widths >= heights, 1, 2)).argmin(axis=1)][charts]
    return np.column_stack([dot(points, way), dot(points, way[:, ::-1] * (-1, 1))])


def _packed(points: Array, charts: Array, margin: float) -> Array:
    charts = number_by_first_use(charts)[0]
    low, sizes = _boxes(points, charts)
    gap = margin * 1.3 * np.sqrt(sizes.prod(axis=1).sum()) + 1e-12
    origins, side = pack(sizes + 2 * gap)
    return (points - low[charts] + origins[charts] + gap) / (side or 1)


def _overlapping(uvs: Array, charts: Array) -> Array:
    """(T,) the triangles of charts that lie on themselves."""
    owners, pixels, _ = rasteriser.fragments(uvs.reshape(-1, 3, 2) * _TRIAL_SIDE, _TRIAL_SIDE, _TRIAL_SIDE)
    twice, count = np.bincount(pixels)[pixels] > 1, len(charts)
    return (np.bincount(charts[owners], twice, count) > 2 + 0.03 * np.bincount(charts[owners], minlength=count))[charts]
