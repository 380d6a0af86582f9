"""How far two avatars with different triangles are from each other: from each one's vertices to the other's faces."""

from collections.abc import Iterator

import numpy as np

from ...geometry.arrays import Array, length
from ...geometry.surface import Spots, Surface
from ...model.avatar import Avatar
from ...model.deviation import MOMENTS
from ...model.joining import concatenate
from ...model.posing import pose, skinning_matrices
from ..poses import moments


def surface_of(avatar: Avatar) -> Surface:
    """At rest, in the avatar's own units, with the vertices of all meshes end to end."""
    joined = concatenate(avatar.meshes)
    return Surface(joined.shaped(), joined.corners[joined.polygons.triangles(joined.positions)[0]])


def distances_mm(avatar: Avatar, other: Avatar, points: Array | None = None) -> Array:
    """At rest, from each vertex of `avatar`, or from `points`, to `other`."""
    points, surface = surface_of(avatar).points if points is None else points, surface_of(other)
    return length(surface.at(surface.nearest(points)) - points) / avatar.mm


def typical_gap_mm(avatar: Avatar, other: Avatar) -> float:
    """The RMS distance at rest, from spots spread over `avatar`."""
    surface = surface_of(avatar)
    spots, areas = surface.scatter(np.ones(len(surface.triangles), np.int64))
    return float(np.sqrt(np.average(distances_mm(avatar, other, surface.at(spots)) ** 2, weights=areas + 1e-30)))


def heat_mm(source: Avatar, other: Avatar) -> list[Array]:
    """For each mesh of `other`: at each vertex, how far the source's vertices around it are from the surface."""
    if not source.triangle_count or not other.triangle_count:
        return []
    old, new = surface_of(source), surface_of(other)
    points, heat = old.points[np.unique(old.triangles)], np.zeros(len(new.points))
    spots = new.nearest(points)
    np.maximum.at(heat, new.vertices_near(spots), length(new.at(spots) - points) / source.mm)
    return np.split(heat, np.cumsum([len(mesh.positions) for mesh in other.meshes])[:-1])


def worst_gap_mm(source: Avatar, other: Avatar) -> float:
    """At rest, with each shape key at 1, and at moments of the clips; as `verify` measures it."""
    resting = surface_of(source), surface_of(other)
    used = [np.unique(surface.triangles) for surface in resting]
    matches = [resting[1 - side].nearest(resting[side].points[used[side]]) for side in (0, 1)]
    worst = 0.0
    for points in zip(_states(source, source), _states(other, source), strict=True):
        for side in (0, 1):
            surface = Surface(points[1 - side], resting[1 - side].triangles, resting[1 - side])
            worst = _raised(worst, points[side][used[side]], surface, matches[side])
    return worst / source.mm


def _raised(worst: float, points: Array, surface: Surface, matches: Spots) -> float:
    """The spots that were nearest at rest bound the distances, so only a few vertices need a search."""
    far = points[length(surface.at(matches) - points) > worst * 1.0001]
    return max(worst, float(length(surface.at(surface.nearest(far)) - far).max())) if len(far) else worst


def _states(avatar: Avatar, source: Avatar) -> Iterator[Array]:
    yield np.concatenate([mesh.shaped() for mesh in avatar.meshes])
    for name in source.shape_key_names:
        yield np.concatenate([mesh.shaped({name: 1.0}) for mesh in avatar.meshes])
    for moment in moments(source, MOMENTS):
        matrices = skinning_matrices(source.skeleton, moment)[0]
        yield np.concatenate([pose(mesh, matrices, moment.shape_values(mesh.name, 0)) for mesh in avatar.meshes])
