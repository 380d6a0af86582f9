"""Collapse edges, cheapest first, in passes over many edges that do not touch one another."""

from dataclasses import dataclass, field, replace

import numpy as np

from ...core.steps import Progress
from ...geometry.arrays import Array, Groups, dot, edge_keys, length, pair_keys, pairs_of, sum_by, unit
from ...geometry.surface import Surface, area_normals, nearest_on_triangles
from ...geometry.symmetry import reflect
from ...model.mesh import Skin
from .quadrics import Quadrics
from .wedges import final_survivors
from .welded_mesh import Mirror, WeldedMesh

_EDGES_AT_ONCE = 4096
_LEAST_FATNESS = 0.01
_SHARE_A_PASS, _SHARE_A_CAREFUL_PASS, _MOST_WITH_CARE = 0.12, 0.035, 30_000
_LEAST_COSINE = 0.2
_TIP_SHARE = 0.1
_FORBIDDEN, _SPOILING = np.inf, 1e30
"""The costs of collapses that never happen, and of those that happen only when nothing else is left."""


@dataclass(frozen=True)
class Collapsed:
    surface: Surface
    """It keeps the welded mesh's numbering, so most of its points are unused."""
    skin: Skin
    sources: Array
    """(T,) the welded mesh's triangle that each one was."""
    merged_into: Array
    """(N,) the vertex that each of the welded mesh's went into."""
    mirror: Mirror | None
    pinned: Array = field(default_factory=lambda: np.zeros(0, np.int64))
    """The vertices that refitting leaves in place."""


class _Edges:
    """Each edge once, with the corners at its lower and higher vertex in every triangle along it."""

    def __init__(self, triangles: Array, count: int) -> None:
        corners = np.arange(triangles.size).reshape(-1, 3)
        here, there, vertices = corners.ravel(), np.roll(corners, -1, axis=1).ravel(), triangles.ravel()
        rising = vertices < vertices[there]
        self.lows, self.highs = np.where(rising, here, there), np.where(rising, there, here)
        self.keys, numbers = np.unique(pair_keys(vertices[self.lows], vertices[self.highs]), return_inverse=True)
        self.ends = np.stack(pairs_of(self.keys), axis=1)
        self.sides = Groups(numbers, len(self.keys))
        self.apexes = np.roll(triangles, 1, axis=1).ravel()
        one = np.zeros(len(self.keys), np.int64)
        one[numbers] = self.apexes
        self.is_border = np.bincount(numbers, self.apexes != one[numbers], len(one)) == 0
        self.on_border = np.bincount(self.ends[self.is_border].ravel(), minlength=count) > 0
        self.spokes = Groups(self.ends.ravel(), count)

    def between(self, a: Array, b: Array) -> Array:
        """The edges that join these vertices, or -1."""
        keys = edge_keys(a, b)
        places = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        return np.where(self.keys[places] == keys, places, -1)

    def around(self, vertices: Array) -> tuple[Array, Array]:
        """Each neighbour: the place in `vertices` of whom it adjoins, and itself."""
        owners, members = self.spokes.gather(vertices)
        return owners, self.ends.ravel()[members ^ 1]


class Collapser:
    def __init__(self, welded: WeldedMesh, quadrics: Quadrics) -> None:
        self.welded, self.quadrics, count = welded, quadrics, len(welded.surface.points)
        self.points, self.triangles = welded.surface.points.copy(), welded.surface.triangles
        self.skin = welded.skin.take(np.arange(count))
        self.sources, self.merged_into = np.arange(len(self.triangles)), np.arange(count)
        self.mirror = welded.mirror and replace(welded.mirror, twins=welded.mirror.twins.copy())
        self.edges = _Edges(self.triangles, count)
        self.plans = self._plan(np.arange(len(self.edges.keys)))
        """(E, 6) each edge's cost, its cost after a closer look, the second end's share, and the place."""
        self.random = np.random.default_rng(0)
        self.vanishing = _cost_of_vanishing(welded, quadrics.areas)

    def reduce_to(self, most: int, progress: Progress) -> Collapsed:
        first = len(self.triangles)
        while len(self.triangles) > most:
            progress((first - len(self.triangles)) / (first - most))
            self._pass(len(self.triangles) - most)
        skin = Skin.from_rows(self.skin.bones, self.skin.weights)
        return Collapsed(
            Surface(self.points, self.triangles), skin, self.sources, final_survivors(self.merged_into), self.mirror
        )

    def _pass(self, surplus: int) -> None:
        costs, twins = self.plans[:, :2].max(axis=1), self._twin_edges()
        costs = np.where(twins < 0, np.maximum(costs, _SPOILING), np.maximum(costs, costs[twins]))
        options = np.flatnonzero((costs < _SPOILING) & (np.arange(len(costs)) <= twins))
        if not len(options):
            options = np.flatnonzero(costs < _FORBIDDEN)
        share = _SHARE_A_PASS if len(self.triangles) > _MOST_WITH_CARE else _SHARE_A_CAREFUL_PASS
        wanted = min(len(options), max(1, int(min(share * len(options), 2 * surplus + 0.01 * len(options)))))
        options = options[np.argsort(costs[options], kind="stable")[:wanted]]
        ceiling = costs[options[-1]] if len(options) else _FORBIDDEN
        if self._drop_parts(ceiling, surplus):
            return
        chosen = self._apart(options, costs[options])
        chosen, twins = (
            chosen[np.argsort(costs[chosen], kind="stable")],
            np.where(twins < 0, np.arange(len(twins)), twins),
        )
        self._mirror_plans(chosen, twins[chosen])
        both = np.union1d(chosen, twins[chosen])
        self.plans[both, 1] = self._look_closer(both)
        chosen = chosen[np.maximum(self.plans[chosen, 1], self.plans[twins[chosen], 1]) <= ceiling]
        saved = self.edges.sides.sizes[chosen] * np.where(twins[chosen] == chosen, 1, 2)
        chosen = chosen[np.cumsum(saved) - saved < surplus]
        if len(chosen):
            paired = twins[chosen][twins[chosen] != chosen]
            ends, plans, leaders = self.edges.ends[paired], self.plans[paired], self.edges.ends[chosen]
            self._collapse(chosen)
            if self.mirror:
                self._follow(leaders, ends, plans)

    def _merging(self, edges: Array) -> tuple[Array, list[tuple[Array, Array]]]:
        owners, sides = self.edges.sides.gather(edges)
        total, pairs = np.zeros((len(edges), 4, 4)), []
        for wedges in self.quadrics.wedges:
            rows, kept, lost = wedges.pairs(owners, self.edges.lows[sides], self.edges.highs[sides])
            total += sum_by(rows, wedges.quadrics(kept, lost), len(edges))
            pairs.append((kept, lost))
        return total, pairs

    def _plan(self, edges: Array) -> Array:
        plans = np.zeros((len(edges), 6))
        for first in range(0, len(edges), _EDGES_AT_ONCE):
            rows = slice(first, first + _EDGES_AT_ONCE)
            solved = self.quadrics.solve(self.points, self.edges.ends[edges[rows]], self._merging(edges[rows])[0])
            plans[rows, 0], plans[rows, 2:] = solved[:, 0], solved[:, 1:]
        plans[:, 0] *= 2 / self.edges.sides.sizes[edges]
        return plans

    def _apart(self, options: Array, costs: Array) -> Array:
        """Cheap edges, no two of which move one triangle. Chance orders similar costs, or few would be the least."""
        count, folded = len(self.points), np.arange(len(self.points))
        if self.mirror:
            folded = np.where(self.mirror.twins < 0, folded, np.minimum(folded, self.mirror.twins))
        ranks = np.log2(costs + 1e-6) + self.random.random(len(costs))
        owners, reached = self.edges.around(self.edges.ends[options].ravel())
        owners, reached, ends = owners // 2, folded[reached], folded[self.edges.ends[options]]
        waiting, chosen = np.ones(len(options), bool), np.zeros(len(options), bool)
        for _ in range(4):
            least, live = np.full(count, np.inf), waiting[owners]
            np.minimum.at(least, reached[live], ranks[owners[live]])
            chosen |= waiting & (least[ends].min(axis=1) == ranks)
            taken = np.zeros(count, bool)
            taken[reached[chosen[owners]]] = True
            waiting &= ~taken[ends].any(axis=1)
        return options[chosen]

    def _look_closer(self, chosen: Array) -> Array:
        """What quadrics cannot see: changes of topology, faces that flip, and tips that are cut off."""
        edges, (a, b), count = self.edges, self.edges.ends[chosen].T, len(chosen)
        owners, neighbours = edges.around(a)
        common = np.bincount(owners, edges.between(b[owners], neighbours) >= 0, count)
        owners, sides = edges.sides.gather(chosen)
        apex_owners, _ = pairs_of(np.unique(pair_keys(owners, edges.apexes[sides])))
        apexes = np.bincount(apex_owners, minlength=count)
        spoilt = (common != apexes) | (edges.on_border[a] & edges.on_border[b] & ~edges.is_border[chosen])
        last = edges.spokes.sizes[a] + edges.spokes.sizes[b] - 2 <= 2 * common

        owners, corners = Groups(self.triangles.ravel(), len(self.points)).gather(edges.ends[chosen].ravel())
        owners, rows = owners // 2, corners // 3
        moving = (self.triangles[rows] == a[owners, None]) | (self.triangles[rows] == b[owners, None])
        staying = moving.sum(axis=1) == 1
        owners, rows, before = owners[staying], rows[staying], self.points[self.triangles[rows[staying]]]
        after = np.where(moving[staying, :, None], self.plans[chosen[owners], None, 3:], before)
        old, new = area_normals(before), area_normals(after)
        was_sound, facing = _fatness(before, old) > _LEAST_FATNESS / 10, unit(new)
        turned = (dot(unit(old), facing) < _LEAST_COSINE) & was_sound
        turned |= dot(self.welded.surface.normals[self.sources[rows]], facing) < 0
        thinned = _fatness(after, new) < np.minimum(_LEAST_FATNESS, _fatness(before, old) / 2)
        spoilt |= np.bincount(owners, turned | thinned, count) > 0
        lost = np.zeros(count)
        for end in (a, b):
            squares = np.full(count, 1e12)
            np.minimum.at(squares, owners, nearest_on_triangles(self.points[end[owners]], after)[1])
            lost += _TIP_SHARE * squares * self.quadrics.areas[end]
        return np.where(last, _FORBIDDEN, np.where(spoilt, _SPOILING * (1 + self.plans[chosen, 0]), lost))

    def _collapse(self, chosen: Array) -> None:
        (kept, lost), share = self.edges.ends[chosen].T, self.plans[chosen, 2]
        merging, pairs = self._merging(chosen)
        self.quadrics.merge(kept, lost, share, merging)
        for wedges, pair in zip(self.quadrics.wedges, pairs, strict=True):
            wedges.merge(*pair)
        bones, weights, width = self.skin.bones, self.skin.weights, self.skin.bones.shape[1]
        shares = [weights[kept] * (1 - share[:, None]), weights[lost] * share[:, None]]
        mixed = Skin.from_rows(np.hstack([bones[kept], bones[lost]]), np.hstack(shares))
        for target, values in ((bones, mixed.bones), (weights, mixed.weights)):
            target[kept] = np.pad(values, ((0, 0), (0, width)))[:, :width]
        weights[kept] /= np.maximum(weights[kept].sum(axis=1, keepdims=True), 1e-30)
        self.points[kept], self.merged_into[lost] = self.plans[chosen, 3:], kept
        self.triangles = self.merged_into[self.triangles]
        self._keep((self.triangles != np.roll(self.triangles, 1, axis=1)).all(axis=1), kept)

    def _keep(self, rows: Array, moved: Array) -> None:
        self.triangles, self.sources = self.triangles[rows], self.sources[rows]
        for wedges in self.quadrics.wedges:
            wedges.corners = wedges.corners[rows]
        old, self.edges = self.edges, _Edges(self.triangles, len(self.points))
        self.plans = self.plans[old.between(*self.edges.ends.T)]
        self.plans[self.edges.spokes.gather(self.edges.around(moved)[1])[1] // 2, 1] = 0
        stale = np.unique(self.edges.spokes.gather(moved)[1] // 2)
        self.plans[stale] = self._plan(stale)

    def _drop_parts(self, ceiling: float, surplus: int) -> bool:
        """Remove whole pieces, where that harms less than the next collapses would."""
        parts = self.welded.parts[self.triangles[:, 0]]
        sizes = np.bincount(parts, minlength=len(self.points))
        present = np.flatnonzero(sizes)
        costs = 2 * self.vanishing[present] / sizes[present]
        order = np.argsort(costs, kind="stable")[:-1]
        going = present[order[costs[order] <= ceiling]]
        going = going[np.cumsum(sizes[going]) - sizes[going] < surplus]
        if len(going):
            self._keep(~np.isin(parts, going), going[:0])
        elif ceiling == _FORBIDDEN:
            self._keep(np.arange(len(parts)) >= surplus, going)
        return len(going) > 0 or ceiling == _FORBIDDEN

    def _twin_edges(self) -> Array:
        """Each edge's mirror image; itself if it has a vertex with no twin, and -1 if its image is no edge."""
        edges = np.arange(len(self.edges.keys))
        if not self.mirror:
            return edges
        images = self.mirror.twins[self.edges.ends]
        return np.where((images < 0).any(axis=1), edges, self.edges.between(*np.maximum(images, 0).T))

    def _mirror_plans(self, chosen: Array, twins: Array) -> None:
        if mirror := self.mirror:
            ends = self.edges.ends[chosen]
            central = (mirror.twins[ends] == ends).any(axis=1) | (mirror.twins[ends[:, 0]] == ends[:, 1])
            self.plans[chosen[central], 3 + mirror.axis] = mirror.plane
            chosen, twins = chosen[twins != chosen], twins[twins != chosen]
            alike = mirror.twins[self.edges.ends[chosen, 0]] == self.edges.ends[twins, 0]
            self.plans[twins, 2] = np.where(alike, self.plans[chosen, 2], 1 - self.plans[chosen, 2])
            self.plans[twins, 3:] = reflect(self.plans[chosen, 3:], mirror.axis, mirror.plane)

    def _follow(self, leaders: Array, ends: Array, plans: Array) -> None:
        """Collapse the mirror images of the edges that have just gone, and pair the vertices that are left."""
        assert self.mirror
        twins, edges = self.mirror.twins, self.edges.between(*self.merged_into[ends].T)
        if (edges >= 0).any():
            self.plans[edges[edges >= 0]] = plans[edges >= 0]
            self._collapse(edges[edges >= 0])
        images, self.merged_into = twins[leaders], final_survivors(self.merged_into)
        twins[images[images >= 0]] = twins[leaders] = -1
        whole = (images >= 0).all(axis=1) & (self.merged_into[images[:, 0]] == self.merged_into[images[:, 1]])
        here, there = self.merged_into[leaders[whole, 0]], self.merged_into[images[whole, 0]]
        twins[here], twins[there] = there, here


def _fatness(corners: Array, normals: Array) -> Array:
    """Area over the squared sides: 0.14 at best."""
    sides = corners - np.roll(corners, 1, axis=1)
    return length(normals) / (np.einsum("tcd,tcd->t", sides, sides) + 1e-30)


def _cost_of_vanishing(welded: WeldedMesh, areas: Array) -> Array:
    """For each piece: as if its surface had moved by twice its own size."""
    parts, points, count = welded.parts, welded.surface.points, len(areas)
    centres = sum_by(parts, points * areas[:, None], count) / (np.bincount(parts, areas, count) + 1e-30)[:, None]
    return 16 * np.bincount(parts, areas * length(points - centres[parts]) ** 2, count)
