"""Leave out vertices of a closed mesh, and move none, so that every slider, weight and face shape still fits it.

These are half-edge collapses by quadric error (Garland and Heckbert, 1997). In each pass every vertex proposes its
cheapest edge, and the proposals that do not touch one another are carried out together.
"""

import numpy as np

from ...geometry.arrays import Array, dot, find, least_by, length, pair_keys, ranges, starts_of, sum_by, unit
from ...geometry.surface import Surface

_PASSES = 20
_COST_JITTER = (1, 3)  # so that a vertex whose proposal was refused makes another
_LENGTH_COST = 0.03  # of an edge's length, counted as an error
_LEAST_FACING = 0.55  # the cosine between a new triangle and the surface
_LEAST_FATNESS = 0.14  # twice a new triangle's area, over the square of its longest edge


def thinned(surface: Surface, wedges: Array, tolerances: Array) -> tuple[Array, Array]:
    """(T', 3) the vertices and the wedges of the triangles that are left.

    `wedges` (T, 3) number the corners' UVs. `tolerances` (V,) are lengths; a vertex with 0 stays.
    """
    random = np.random.default_rng(0)
    count = len(surface.points)
    planes = np.column_stack([surface.normals, -dot(surface.normals, surface.corners[:, 0])])
    quadrics = sum_by(surface.triangles.ravel(), (planes[:, :, None] * planes[:, None]).repeat(3, axis=0), count)
    homogeneous = np.column_stack([surface.points, np.ones(count)])
    triangles = surface.triangles
    for _ in range(_PASSES):
        starts = triangles.ravel()
        ends = np.roll(triangles, -1, axis=1).ravel()
        free = np.flatnonzero(tolerances[starts] > 0)
        targets = homogeneous[ends[free]]
        plane_counts = np.einsum("nii->n", quadrics[:, :3, :3])
        errors = dot(np.einsum("nij,nj->ni", quadrics[starts[free]], targets), targets) / plane_counts[starts[free]]
        errors += (_LENGTH_COST * length(targets - homogeneous[starts[free]])) ** 2
        costs = errors / tolerances[starts[free]] ** 2
        cheap = free[costs < 1]
        best = least_by(starts[cheap], costs[costs < 1] * random.uniform(*_COST_JITTER, len(cheap)), count)
        edges = cheap[best[best >= 0]]
        opposite = find(pair_keys(starts, ends), pair_keys(ends[edges], starts[edges]))
        across = opposite - opposite % 3 + (opposite + 1) % 3  # the start's corner in the other triangle
        is_sound = _keeps_shape(surface, triangles, edges) & _keeps_seams(starts, wedges.ravel(), edges, across)
        chosen = np.flatnonzero(is_sound)
        chosen = chosen[_are_apart(starts, ends, edges[chosen], random.permutation(len(chosen)))]
        edges = edges[chosen]

        new_wedges = np.arange(wedges.max() + 1)
        new_wedges[wedges.ravel()[edges]] = np.roll(wedges, -1, axis=1).ravel()[edges]
        new_wedges[wedges.ravel()[across[chosen]]] = wedges.ravel()[opposite[chosen]]
        new_vertices = np.arange(count)
        new_vertices[starts[edges]] = ends[edges]
        quadrics[ends[edges]] += quadrics[starts[edges]]
        triangles = new_vertices[triangles]
        is_left = (triangles != np.roll(triangles, 1, axis=1)).all(axis=1)
        triangles = triangles[is_left]
        wedges = new_wedges[wedges[is_left]]
    return triangles, wedges


def _keeps_shape(surface: Surface, triangles: Array, edges: Array) -> Array:
    """(E,) whether collapsing each of these half-edges leaves a manifold of sound triangles."""
    starts = triangles.ravel()
    ends = np.roll(triangles, -1, axis=1).ravel()
    thirds = np.roll(triangles, 1, axis=1).ravel()
    fan_sizes = np.bincount(starts)
    sizes = fan_sizes[starts[edges]]
    corners = np.argsort(starts, kind="stable")[ranges(starts_of(fan_sizes)[starts[edges]], sizes)]
    owners = np.arange(len(edges)).repeat(sizes)
    targets = ends[edges][owners]

    new = surface.points[np.column_stack([targets, ends[corners], thirds[corners]])]
    normals = np.cross(new[:, 1] - new[:, 0], new[:, 2] - new[:, 0])
    is_facing = dot(unit(normals), surface.vertex_normals[starts[corners]]) > _LEAST_FACING
    is_fat = length(normals) > _LEAST_FATNESS * length(new - np.roll(new, 1, axis=1)).max(axis=1) ** 2
    vanishes = (ends[corners] == targets) | (thirds[corners] == targets)
    is_shared = find(pair_keys(starts, ends), pair_keys(targets, ends[corners])) >= 0
    faults = np.bincount(owners, ~vanishes & ~(is_facing & is_fat), len(edges))
    return (faults == 0) & (np.bincount(owners, is_shared, len(edges)) == 2)


def _keeps_seams(starts: Array, wedges: Array, edges: Array, across: Array) -> Array:
    """(E,) whether every wedge of each half-edge's start lies in one of the two triangles that vanish."""
    _, firsts = np.unique(wedges, return_index=True)
    wedge_counts = np.bincount(starts[firsts])
    return wedge_counts[starts[edges]] == 1 + (wedges[edges] != wedges[across])


def _are_apart(starts: Array, ends: Array, edges: Array, ranks: Array) -> Array:
    """(E,) whether each of these half-edges outranks all others that start next to either of its ends."""
    by_vertex = np.full(starts.max() + 1, len(ranks))
    by_vertex[starts[edges]] = ranks
    least_around = by_vertex.copy()
    np.minimum.at(least_around, starts, by_vertex[ends])
    return (least_around[starts[edges]] == ranks) & (least_around[ends[edges]] == ranks)
