"""How far two avatars with different triangles are from each other: from each one's vertices to the other's faces."""

from collections.abc import Iterator

import numpy as np

from ...geometry.arrays import Array, length
from ...geometry.surface import Surface
from ...model.avatar import Avatar
from ...model.deviation import MOMENTS
from ...model.joining import concatenate
from ...model.posing import pose, skinning_matrices
from ..poses import moments

_ROUNDING_MARGIN = 1.0001
"""So that the vertex that set the worst gap is not searched for again in every state that leaves it in place."""


def surface_of(avatar: Avatar) -> Surface:
    """At rest, in the avatar's own units, with the vertices of all meshes end to end."""
    joined = concatenate(avatar.meshes)
    corners, _ = joined.polygons.triangles(joined.positions)
    return Surface(joined.shaped(), joined.corners[corners])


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


def worst_gap_mm(source: Avatar, other: Avatar) -> float:
    """At rest, with each shape key at 1, and at moments of the clips; as `verify` measures it."""
    old = surface_of(source)
    new = surface_of(other)
    old_to_new = _OneWayGap(old, new)
    new_to_old = _OneWayGap(new, old)
    worst = 0.0
    for old_points, new_points in zip(_states(source, source), _states(other, source), strict=True):
        worst = old_to_new.at_least(worst, old_points, new_points)
        worst = new_to_old.at_least(worst, new_points, old_points)
    return worst / source.mm


class _OneWayGap:
    """The largest distance from one surface's vertices to another, as both move.

    The spots that were nearest at rest bound the distances, so only a few vertices need a search.
    """

    def __init__(self, surface: Surface, target: Surface) -> None:
        self._target = target
        self._vertices = np.unique(surface.triangles)
        self._nearest_at_rest = target.nearest(surface.points[self._vertices])

    def at_least(self, known: float, points: Array, target_points: Array) -> float:
        """The larger of `known` and the gap with the two surfaces' vertices at these (V, 3) points."""
        target = Surface(target_points, self._target.triangles, self._target)
        points = points[self._vertices]
        upper_bounds = length(target.at(self._nearest_at_rest) - points)
        suspects = points[upper_bounds > known * _ROUNDING_MARGIN]
        if not len(suspects):
            return known
        return max(known, float(_distances(suspects, target).max()))


def _states(avatar: Avatar, source: Avatar) -> Iterator[Array]:
    """(V, 3) the avatar's vertices at rest, with each of the source's keys, and in the source's poses."""
    yield np.concatenate([mesh.shaped() for mesh in avatar.meshes])
    for name in source.shape_key_names:
        yield np.concatenate([mesh.shaped({name: 1.0}) for mesh in avatar.meshes])
    for moment in moments(source, MOMENTS):
        matrices = skinning_matrices(source.skeleton, moment)[0]
        yield np.concatenate([pose(mesh, matrices, moment.shape_values(mesh.name, 0)) for mesh in avatar.meshes])
