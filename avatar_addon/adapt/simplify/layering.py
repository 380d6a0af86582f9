"""Keep skin under tight clothes: where one layer lay under another and now pokes through, part them again.

Spots of the simplified surface are matched with those straight above them on other pieces. Each match wants a part of
the gap that the source had there, and more where poses close it. The least steps that open those gaps are then taken.
"""

from dataclasses import dataclass

import numpy as np

from ...geometry.arrays import Array, dot, length, sum_by
from ...geometry.rotations import transform
from ...geometry.surface import Spots, Surface
from ...model.posing import blended
from .collapsing import Collapsed
from .refitting import LONG_WALK_STEPS, Pairs, moved
from .welded_mesh import WeldedMesh

_LEAST_GAP_MM = 0.15
"""Layers that are nearer than this in the source have no clear order."""
_KEPT_GAP_SHARE = 0.7
_MOST_KEPT_GAP_MM = 1.2
_MOST_CLOSING_MM = 8.0
_LEAST_REACH_MM = 3.0
_MOST_REACH_MM = 12.0
"""How far another layer is looked for. The search reaches further where the surface has moved further."""
_LEAST_PARALLEL_COSINE = 0.7
_LEAST_UPRIGHT_COSINE = 0.8
"""Between the normal and the way from one layer to the other."""
_ROUNDS = 40
_STIFFNESS = 60.0
"""How much more a missing gap counts than a step of the same length."""


@dataclass(frozen=True)
class _Layers:
    """S places where one layer covers another."""

    inner: Pairs
    outer: Pairs
    gaps: Array
    """(S,) in the source, in millimetres."""


def keep_layers_apart(welded: WeldedMesh, collapsed: Collapsed, pairs: Pairs, poses: Array) -> Collapsed:
    """`poses` are (K, B, 4, 4) skinning matrices, with the rest pose first."""
    new = collapsed.surface
    if len(np.unique(welded.pieces[new.triangles])) == 1:
        return collapsed
    layers = _find_layers(welded, new, pairs)
    if not len(layers.gaps):
        return collapsed
    inner = layers.inner.new
    outer = layers.outer.new
    normals = new.normals[inner.triangles]
    gaps_at_rest = dot(new.at(outer) - new.at(inner), normals)
    wanted = np.minimum(_KEPT_GAP_SHARE * layers.gaps, _MOST_KEPT_GAP_MM)
    closing = _closing_in_poses(welded, collapsed, layers, gaps_at_rest, poses[1:])
    shortfalls = np.maximum(wanted, closing + wanted / 2) - gaps_at_rest

    near = np.flatnonzero(shortfalls > -_LEAST_REACH_MM)
    vertices = np.hstack([new.triangles[inner.triangles], new.triangles[outer.triangles]])[near]
    weights = np.hstack([-inner.shares, outer.shares])[near]
    masses = np.bincount(new.triangles.ravel(), new.areas.repeat(3) / 3, len(new.points))
    steps = _parting_steps(vertices, weights, normals[near], shortfalls[near], layers.inner.areas[near], masses)
    return moved(collapsed, steps)


def _closing_in_poses(
    welded: WeldedMesh, collapsed: Collapsed, layers: _Layers, gaps_at_rest: Array, poses: Array
) -> Array:
    """(S,) the most that each gap shrinks, over the poses in which the source's layers stay apart."""
    closing = np.zeros_like(layers.gaps)
    for pose in poses:
        old = _posed(welded.surface, blended(welded.skin, pose))
        new = _posed(collapsed.surface, blended(collapsed.skin, pose))
        normals = old.normals[layers.inner.old.triangles]
        old_gaps = dot(old.at(layers.outer.old) - old.at(layers.inner.old), normals)
        new_gaps = dot(new.at(layers.outer.new) - new.at(layers.inner.new), normals)
        shrinking = np.minimum(gaps_at_rest - new_gaps, _MOST_CLOSING_MM)
        closing = np.maximum(closing, np.where(old_gaps > _LEAST_GAP_MM, shrinking, 0))
    return closing


def _posed(surface: Surface, matrices: Array) -> Surface:
    return Surface(transform(matrices, surface.points), surface.triangles)


def _parting_steps(
    vertices: Array, weights: Array, normals: Array, shortfalls: Array, areas: Array, masses: Array
) -> Array:
    """(N, 3) the least steps that open S gaps, by gradient descent with Nesterov's momentum.

    A gap grows by the steps of its (S, 6) vertices, times their (S, 6) weights, along its (S, 3) normal. What is left
    of its (S,) shortfall is penalised by its (S,) area, and each step by its vertex's (N,) mass. It is a penalty and
    not a rule, since pieces that cross ask for opposite things.
    """
    count = len(masses)
    stiffness = _STIFFNESS * areas[:, None] * weights
    # The weights of one gap add up to 2 in size, so this bounds the curvature, and no step overshoots.
    curvatures = (masses + 2 * np.bincount(vertices.ravel(), np.abs(stiffness).ravel(), count) + 1e-12)[:, None]
    steps = np.zeros((count, 3))
    previous = steps
    for index in range(_ROUNDS):
        momentum = index / (index + 3)
        ahead = steps + momentum * (steps - previous)
        opened = dot(np.einsum("nc,ncd->nd", weights, ahead.take(vertices, 0)), normals)
        missing = shortfalls - opened
        rows = np.flatnonzero(missing > 0)
        pushes = (stiffness[rows] * missing[rows, None])[..., None] * normals[rows, None]
        forces = sum_by(vertices[rows].ravel(), pushes.reshape(-1, 3), count) - masses[:, None] * ahead
        previous = steps
        steps = ahead + forces / curvatures
    return steps


def _find_layers(welded: WeldedMesh, new: Surface, pairs: Pairs) -> _Layers:
    """Spots that lie one straight above the other on different pieces, near enough to cross."""
    old = welded.surface
    probes = pairs.joined(_pairs_at_vertices(old, new, pairs))
    probe_rows, spots = _parallel_spots(welded, new, probes)
    here = probes.take(probe_rows)
    normals = new.normals[spots.triangles]
    nearest_corners = spots.triangles * 3 + spots.shares.argmax(axis=1)
    starts = _source_vertices_near(old, pairs, nearest_corners, new.vertices_near(spots))
    there = Pairs(old.walk(old.at(here.old), starts, normals, steps=LONG_WALK_STEPS), spots, here.areas)

    offsets = old.at(there.old) - old.at(here.old)
    heights = dot(offsets, old.normals[here.old.triangles])
    is_clear = np.abs(heights) > np.maximum(_LEAST_GAP_MM, _LEAST_UPRIGHT_COSINE * length(offsets))
    faces_same_way = dot(new.normals[here.new.triangles], normals) > 0

    # Only the outermost layer is seen, so the order of those under it is no matter.
    tops = np.zeros(len(probes.areas))
    np.maximum.at(tops, probe_rows, heights * is_clear)
    tops = tops[probe_rows]
    covered = np.flatnonzero(is_clear & (heights > 0) & (heights >= tops - 1e-6))
    covering = np.flatnonzero(is_clear & faces_same_way & (tops == 0))
    return _Layers(
        inner=here.take(covered).joined(there.take(covering)),
        outer=there.take(covered).joined(here.take(covering)),
        gaps=np.abs(heights[np.concatenate([covered, covering])]),
    )


def _pairs_at_vertices(old: Surface, new: Surface, pairs: Pairs) -> Pairs:
    """One for each vertex of the simplified surface, since those poke through first."""
    vertices, corners = np.unique(new.triangles, return_index=True)
    spots = Spots(corners // 3, np.eye(3)[corners % 3])
    starts = _source_vertices_near(old, pairs, corners, vertices)
    return Pairs(old.walk(new.points[vertices], starts), spots, new.areas[spots.triangles] / 2)


def _parallel_spots(welded: WeldedMesh, new: Surface, probes: Pairs) -> tuple[Array, Spots]:
    """Each spot near a probe that is inside a parallel triangle of another piece: the probe's row, and the spot."""
    points = new.at(probes.new)
    errors = length(points - welded.surface.at(probes.old))
    rows, spots, _ = new.within(points, np.minimum(2 * errors + _LEAST_REACH_MM, _MOST_REACH_MM))
    pieces = welded.pieces[new.triangles[:, 0]]
    own_triangles = probes.new.triangles[rows]
    is_other_piece = pieces[own_triangles] != pieces[spots.triangles]
    is_inside = spots.shares.min(axis=1) > 1e-6
    is_parallel = np.abs(dot(new.normals[own_triangles], new.normals[spots.triangles])) > _LEAST_PARALLEL_COSINE
    is_layer = is_other_piece & is_inside & is_parallel
    return rows[is_layer], spots.take(is_layer)


def _source_vertices_near(old: Surface, pairs: Pairs, corners: Array, fallbacks: Array) -> Array:
    """(S,) for (S,) corners of the simplified triangles: by the pair nearest to each, or else its (S,) fallback."""
    nearest_corners = 3 * pairs.new.triangles + pairs.new.shares.argmax(axis=1)
    nearest_last = np.argsort(pairs.new.shares.max(axis=1), kind="stable")
    corner_pairs = np.full(3 * (int(pairs.new.triangles.max()) + 1), -1)
    corner_pairs[nearest_corners[nearest_last]] = nearest_last
    rows = corner_pairs[corners]
    return np.where(rows >= 0, old.vertices_near(pairs.old)[rows], fallbacks)
