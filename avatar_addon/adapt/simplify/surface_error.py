"""How far two avatars with different triangles are from each other: from each one's vertices to the other's faces."""

import numpy as np

from ...geometry.arrays import Array, length
from ...geometry.surface import Surface
from ...model.avatar import Avatar
from ...model.separation import surface_of


def _distances(points: Array, surface: Surface) -> Array:
    """(N,) from (N, 3) points to the nearest spot of the surface."""
    return length(surface.at(surface.nearest(points)) - points)


def typical_gap_mm(avatar: Avatar, other: Avatar) -> float:
    """The RMS distance at rest, from spots spread over `avatar`."""
    surface = surface_of(avatar)
    spots, areas = surface.scatter(np.ones(len(surface.triangles), np.int64))
    gaps_mm = _distances(surface.at(spots), surface_of(other)) / avatar.mm
    return float(np.sqrt(np.average(gaps_mm**2, weights=areas + 1e-30)))


def heat_mm(source: Avatar, other: Avatar) -> list[Array]:
    """(V,) for each mesh of `other`: at each vertex, how far the source's vertices around it are from the surface."""
    if not source.triangle_count or not other.triangle_count:
        return []
    old = surface_of(source)
    new = surface_of(other)
    points = old.points[np.unique(old.triangles)]
    spots = new.nearest(points)
    heat = np.zeros(len(new.points))
    np.maximum.at(heat, new.vertices_near(spots), length(new.at(spots) - points) / source.mm)
    return np.split(heat, np.cumsum([len(mesh.positions) for mesh in other.meshes])[:-1])
