"""Collapse edges, cheapest first, in passes over many edges that do not touch one another.

Every edge has a plan: its quadric cost, and the place and skin that its ends would get. A pass takes the cheapest few
per cent, picks an independent set of them, checks those for what quadrics cannot see, and collapses the ones that are
still cheap. Then only the edges round the vertices that moved are planned again. A whole small piece goes instead, when
that costs less for each triangle. Under a mirror, an edge and its twin are judged and collapsed together.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from ...core.steps import Progress
from ...geometry.arrays import Array, Groups, dot, length, pair_keys, pairs_of, sum_by, unit
from ...geometry.surface import Surface, area_normals, nearest_on_triangles
from ...geometry.symmetry import reflect
from ...model.mesh import Skin
from .edges import Edges
from .quadrics import Quadrics
from .wedges import final_survivors
from .welded_mesh import Mirror, WeldedMesh

# The columns of a plan.
_QUADRIC_COST = 0
_CHECKED_COST = 1
"""What `_checked_costs` last found; 0 until then, and again once the neighbourhood changes."""
_BLEND = 2
"""The weight of the second end in the new skin."""
_PLACE = slice(3, 6)

_FORBIDDEN = np.inf
_LAST_RESORT = 1e30
"""The costs of collapses that never happen, and of those that happen only when nothing else is left."""

_EDGES_AT_ONCE = 4096
_SHARE_A_PASS = 0.12
_SHARE_A_CAREFUL_PASS = 0.035
"""Of the edges. Smaller passes keep closer to the order of the costs, and take longer."""
_MOST_TRIANGLES_WITH_CARE = 30_000
_CANDIDATES_A_SURPLUS_TRIANGLE = 2
_LEAST_SHARE_A_PASS = 0.01
"""These two size the last passes, when few triangles are left to remove."""
_SELECTION_ROUNDS = 4

_LEAST_FATNESS = 0.01
_DEGENERATE_FATNESS = _LEAST_FATNESS / 10
"""A thinner triangle has no normal worth keeping."""
_LEAST_TURN_COSINE = 0.2
"""Between a triangle's normals before and after a collapse."""
_TIP_WEIGHT = 0.1
_UNREACHED_MM2 = 1e12
_VANISHING_WEIGHT = 16
"""On a piece's second moment about its centre."""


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


class Collapser:
    """It changes the quadrics that it is given. Vertices keep their numbers; those of edges hold until a collapse."""

    def __init__(self, welded: WeldedMesh, quadrics: Quadrics) -> None:
        count = len(welded.surface.points)
        self.welded = welded
        self.quadrics = quadrics
        self.points = welded.surface.points.copy()
        self.triangles = welded.surface.triangles
        self.skin = welded.skin.take(np.arange(count))  # a copy
        self.sources = np.arange(len(self.triangles))
        self.merged_into = np.arange(count)
        self.mirror = replace(welded.mirror, twins=welded.mirror.twins.copy()) if welded.mirror else None
        self.edges = Edges(self.triangles, count)
        self.plans = self._plans_for(np.arange(len(self.edges)))
        self.random = np.random.default_rng(0)
        self.vanishing_costs = _vanishing_costs(welded, quadrics.areas)

    def reduce_to(self, most: int, progress: Progress) -> Collapsed:
        """To at most `most` triangles."""
        at_first = len(self.triangles)
        while len(self.triangles) > most:
            progress((at_first - len(self.triangles)) / (at_first - most))
            self._run_pass(len(self.triangles) - most)
        return Collapsed(
            surface=Surface(self.points, self.triangles),
            skin=Skin.from_rows(self.skin.bones, self.skin.weights),
            sources=self.sources,
            merged_into=final_survivors(self.merged_into),
            mirror=self.mirror,
        )

    def _run_pass(self, surplus: int) -> None:
        """Remove some triangles, and not many more than `surplus`; or at least learn that some edges are dearer."""
        twins = self._twin_edges()
        costs = self._costs(twins)
        candidates = self._cheapest_edges(costs, twins, surplus)
        ceiling = costs[candidates[-1]] if len(candidates) else _FORBIDDEN
        if self._drop_pieces(ceiling, surplus):
            return
        if ceiling == _FORBIDDEN:  # no edge can collapse, but the budget holds
            self._keep_triangles(np.arange(len(self.triangles)) >= surplus)
            return

        chosen = self._independent_edges(candidates, costs[candidates])
        chosen = chosen[np.argsort(costs[chosen], kind="stable")]
        twins = np.where(twins < 0, np.arange(len(twins)), twins)
        if self.mirror:
            self._mirror_plans(self.mirror, chosen, twins[chosen])
        checked = np.union1d(chosen, twins[chosen])
        self.plans[checked, _CHECKED_COST] = self._checked_costs(checked)
        checked_costs = np.maximum(self.plans[chosen, _CHECKED_COST], self.plans[twins[chosen], _CHECKED_COST])
        chosen = chosen[checked_costs <= ceiling]

        triangles_saved = self.edges.sides.sizes[chosen] * np.where(twins[chosen] == chosen, 1, 2)
        chosen = chosen[_are_needed(triangles_saved, surplus)]
        if not len(chosen):
            return
        if self.mirror:
            self._collapse_with_twins(self.mirror, chosen, twins[chosen])
        else:
            self._collapse(chosen)

    def _costs(self, twins: Array) -> Array:
        """(E,) the highest cost that is known of each edge and of its (E,) twin."""
        costs = np.maximum(self.plans[:, _QUADRIC_COST], self.plans[:, _CHECKED_COST])
        twin_costs = np.where(twins < 0, _LAST_RESORT, costs[twins])
        return np.maximum(costs, twin_costs)

    def _cheapest_edges(self, costs: Array, twins: Array, surplus: int) -> Array:
        """The candidates for one pass, cheapest first. The lower of two twins stands for both."""
        allowed = np.flatnonzero((costs < _LAST_RESORT) & (np.arange(len(costs)) <= twins))
        if not len(allowed):
            allowed = np.flatnonzero(costs < _FORBIDDEN)
        share = _SHARE_A_PASS if len(self.triangles) > _MOST_TRIANGLES_WITH_CARE else _SHARE_A_CAREFUL_PASS
        enough = _CANDIDATES_A_SURPLUS_TRIANGLE * surplus + _LEAST_SHARE_A_PASS * len(allowed)
        count = max(1, int(min(share * len(allowed), enough)))
        return allowed[np.argsort(costs[allowed], kind="stable")[:count]]

    def _wedge_merges(self, edges: Array) -> tuple[Array, list[tuple[Array, Array]]]:
        """The (E, 4, 4) quadrics of merging these edges' wedges; and for each attribute, those kept and those lost."""
        owners, sides = self.edges.sides.gather(edges)
        total = np.zeros((len(edges), 4, 4))
        pairs = []
        for wedges in self.quadrics.wedges:
            rows, kept, lost = wedges.pairs(owners, self.edges.low_corners[sides], self.edges.high_corners[sides])
            total += sum_by(rows, wedges.quadrics(kept, lost), len(edges))
            pairs.append((kept, lost))
        return total, pairs

    def _plans_for(self, edges: Array) -> Array:
        """(E, 6) with each cost for two triangles, which is what most collapses remove."""
        plans = np.zeros((len(edges), _PLACE.stop))
        for first in range(0, len(edges), _EDGES_AT_ONCE):
            rows = slice(first, first + _EDGES_AT_ONCE)
            wedge_quadrics, _ = self._wedge_merges(edges[rows])
            costs, blends, places = self.quadrics.solve(self.points, self.edges.ends[edges[rows]], wedge_quadrics)
            plans[rows, _QUADRIC_COST] = costs
            plans[rows, _BLEND] = blends
            plans[rows, _PLACE] = places
        plans[:, _QUADRIC_COST] *= 2 / self.edges.sides.sizes[edges]
        return plans

    def _independent_edges(self, candidates: Array, costs: Array) -> Array:
        """Cheap ones of the candidates, no two of which move one triangle.

        In each round, those win that rank lowest among all that are near. Chance orders costs within a factor of two,
        since few would be the lowest where costs change smoothly. A vertex and its twin count as one.
        """
        count = len(self.points)
        folded = np.arange(count)
        if self.mirror:
            folded = np.where(self.mirror.twins < 0, folded, np.minimum(folded, self.mirror.twins))
        ranks = np.log2(costs + 1e-6) + self.random.random(len(costs))
        end_rows, neighbours = self.edges.neighbours(self.edges.ends[candidates].ravel())
        owners = end_rows // 2
        neighbours = folded[neighbours]
        ends = folded[self.edges.ends[candidates]]

        is_waiting = np.ones(len(candidates), bool)
        is_chosen = np.zeros(len(candidates), bool)
        for _ in range(_SELECTION_ROUNDS):
            competing = is_waiting[owners]
            lowest_ranks = np.full(count, np.inf)
            np.minimum.at(lowest_ranks, neighbours[competing], ranks[owners[competing]])
            is_chosen |= is_waiting & (lowest_ranks[ends].min(axis=1) == ranks)
            is_taken = np.zeros(count, bool)
            is_taken[neighbours[is_chosen[owners]]] = True
            is_waiting &= ~is_taken[ends].any(axis=1)
        return candidates[is_chosen]

    def _checked_costs(self, chosen: Array) -> Array:
        """(E,) for what quadrics cannot see: changes of topology, faces that flip, and tips that are cut off."""
        changes_topology, ends_piece = _topology_faults(self.edges, chosen)
        owners, rows, after = self._triangles_after(chosen)
        before = self.points[self.triangles[rows]]
        is_spoilt = _are_spoilt(before, after, self.welded.surface.normals[self.sources[rows]])
        spoils_triangles = np.bincount(owners, is_spoilt, len(chosen)) > 0

        costs = np.zeros(len(chosen))
        for vertices in self.edges.ends[chosen].T:
            _, squares = nearest_on_triangles(self.points[vertices[owners]], after)
            squares_to_surface = np.full(len(chosen), _UNREACHED_MM2)
            np.minimum.at(squares_to_surface, owners, squares)
            costs += _TIP_WEIGHT * squares_to_surface * self.quadrics.areas[vertices]

        last_resorts = _LAST_RESORT * (1 + self.plans[chosen, _QUADRIC_COST])
        costs = np.where(changes_topology | spoils_triangles, last_resorts, costs)
        return np.where(ends_piece, _FORBIDDEN, costs)

    def _triangles_after(self, chosen: Array) -> tuple[Array, Array, Array]:
        """The S triangles that each collapse would move and not remove.

        Returns the (S,) edge's place in `chosen`, the (S,) triangle, and its (S, 3, 3) corners afterwards.
        """
        ends = self.edges.ends[chosen]
        end_rows, corners = Groups(self.triangles.ravel(), len(self.points)).gather(ends.ravel())
        owners = end_rows // 2
        rows = corners // 3
        vertices = self.triangles[rows]
        is_moving = (vertices == ends[owners, :1]) | (vertices == ends[owners, 1:])
        survives = is_moving.sum(axis=1) == 1
        owners = owners[survives]
        places = self.plans[chosen[owners], None, _PLACE]
        after = np.where(is_moving[survives, :, None], places, self.points[vertices[survives]])
        return owners, rows[survives], after

    def _collapse(self, chosen: Array) -> None:
        """The higher vertex of each edge goes into the lower."""
        kept, lost = self.edges.ends[chosen].T
        blends = self.plans[chosen, _BLEND]
        wedge_quadrics, wedge_pairs = self._wedge_merges(chosen)
        self.quadrics.merge(kept, lost, blends, wedge_quadrics)
        for wedges, pair in zip(self.quadrics.wedges, wedge_pairs, strict=True):
            wedges.merge(*pair)
        _blend_skin(self.skin, kept, lost, blends)
        self.points[kept] = self.plans[chosen, _PLACE]
        self.merged_into[lost] = kept
        self.triangles = self.merged_into[self.triangles]
        self._keep_triangles((self.triangles != np.roll(self.triangles, 1, axis=1)).all(axis=1))
        self._plan_again(kept)

    def _keep_triangles(self, is_kept: Array) -> None:
        """Those of a (T,) mask. The edges are numbered anew, and keep their plans."""
        self.triangles = self.triangles[is_kept]
        self.sources = self.sources[is_kept]
        for wedges in self.quadrics.wedges:
            wedges.corners = wedges.corners[is_kept]
        old_edges = self.edges
        self.edges = Edges(self.triangles, len(self.points))
        self.plans = self.plans[old_edges.between(*self.edges.ends.T)]

    def _plan_again(self, moved: Array) -> None:
        """The edges of the vertices that moved need new plans, and those of their neighbours another check."""
        _, neighbours = self.edges.neighbours(moved)
        self.plans[self.edges.at(neighbours), _CHECKED_COST] = 0
        stale = np.unique(self.edges.at(moved))
        self.plans[stale] = self._plans_for(stale)

    def _drop_pieces(self, ceiling: float, surplus: int) -> bool:
        """Remove whole pieces, where that costs less than the next collapses would. Returns whether any went."""
        pieces = self.welded.pieces[self.triangles[:, 0]]
        sizes = np.bincount(pieces, minlength=len(self.points))
        present = np.flatnonzero(sizes)
        costs = 2 * self.vanishing_costs[present] / sizes[present]  # for two triangles, as an edge's are
        order = np.argsort(costs, kind="stable")[:-1]  # one always stays
        dropped = present[order[costs[order] <= ceiling]]
        dropped = dropped[_are_needed(sizes[dropped], surplus)]
        if len(dropped):
            self._keep_triangles(~np.isin(pieces, dropped))
        return len(dropped) > 0

    def _twin_edges(self) -> Array:
        """(E,) each edge's mirror image; itself if it has a vertex with no twin, and -1 if its image is no edge."""
        edges = np.arange(len(self.edges))
        if not self.mirror:
            return edges
        twin_ends = self.mirror.twins[self.edges.ends]
        lacks_twin = (twin_ends < 0).any(axis=1)
        return np.where(lacks_twin, edges, self.edges.between(*np.maximum(twin_ends, 0).T))

    def _mirror_plans(self, mirror: Mirror, chosen: Array, twins: Array) -> None:
        """Edges that touch or cross the plane collapse onto it. The twins of the others get their plans, reflected."""
        ends = self.edges.ends[chosen]
        touches_plane = (mirror.twins[ends] == ends).any(axis=1)
        crosses_plane = mirror.twins[ends[:, 0]] == ends[:, 1]
        self.plans[chosen[touches_plane | crosses_plane], _PLACE.start + mirror.axis] = mirror.plane

        has_other_twin = twins != chosen
        chosen = chosen[has_other_twin]
        twins = twins[has_other_twin]
        runs_same_way = mirror.twins[self.edges.ends[chosen, 0]] == self.edges.ends[twins, 0]
        blends = self.plans[chosen, _BLEND]
        self.plans[twins, _BLEND] = np.where(runs_same_way, blends, 1 - blends)
        self.plans[twins, _PLACE] = reflect(self.plans[chosen, _PLACE], mirror.axis, mirror.plane)

    def _collapse_with_twins(self, mirror: Mirror, chosen: Array, twins: Array) -> None:
        """The twins go in a second step, since near the plane they share triangles with the chosen edges."""
        twins = twins[twins != chosen]
        chosen_ends = self.edges.ends[chosen]
        twin_ends = self.edges.ends[twins]
        twin_plans = self.plans[twins]
        self._collapse(chosen)

        twins = self.edges.between(*self.merged_into[twin_ends].T)
        still_exists = twins >= 0
        if still_exists.any():
            self.plans[twins[still_exists]] = twin_plans[still_exists]
            self._collapse(twins[still_exists])
        self.merged_into = final_survivors(self.merged_into)
        self._pair_survivors(mirror, chosen_ends)

    def _pair_survivors(self, mirror: Mirror, ends: Array) -> None:
        """What is left of (E, 2) collapsed edges has a twin only where the twins of both ends became one vertex."""
        twin_ends = mirror.twins[ends]
        mirror.twins[twin_ends[twin_ends >= 0]] = -1
        mirror.twins[ends] = -1
        have_merged = self.merged_into[twin_ends[:, 0]] == self.merged_into[twin_ends[:, 1]]
        is_paired = (twin_ends >= 0).all(axis=1) & have_merged
        survivors = self.merged_into[ends[is_paired, 0]]
        twin_survivors = self.merged_into[twin_ends[is_paired, 0]]
        mirror.twins[survivors] = twin_survivors
        mirror.twins[twin_survivors] = survivors


def _are_needed(savings: Array, surplus: int) -> Array:
    """(S,) which of some steps, taken in order, begin before their (S,) savings have removed the surplus."""
    return np.cumsum(savings) - savings < surplus


def _topology_faults(edges: Edges, chosen: Array) -> tuple[Array, Array]:
    """(E,) each: whether a collapse would change the topology, and whether it would leave nothing of its piece."""
    low, high = edges.ends[chosen].T
    owners, neighbours = edges.neighbours(low)
    common_neighbours = np.bincount(owners, edges.between(high[owners], neighbours) >= 0, len(chosen))
    owners, sides = edges.sides.gather(chosen)
    apex_owners, _ = pairs_of(np.unique(pair_keys(owners, edges.apexes[sides])))
    apexes = np.bincount(apex_owners, minlength=len(chosen))
    breaks_link_condition = common_neighbours != apexes
    joins_borders = edges.is_on_border[low] & edges.is_on_border[high] & ~edges.is_border[chosen]
    other_edges = edges.valences[low] + edges.valences[high] - 2
    return breaks_link_condition | joins_borders, other_edges <= 2 * common_neighbours


def _are_spoilt(before: Array, after: Array, source_normals: Array) -> Array:
    """(S,) whether (S, 3, 3) triangles turn too far, face away from their (S, 3) first normals, or become slivers."""
    old_normals = area_normals(before)
    new_normals = area_normals(after)
    old_fatness = _fatness(before, old_normals)
    facing = unit(new_normals)
    turns_too_far = (dot(unit(old_normals), facing) < _LEAST_TURN_COSINE) & (old_fatness > _DEGENERATE_FATNESS)
    faces_away = dot(source_normals, facing) < 0
    becomes_sliver = _fatness(after, new_normals) < np.minimum(_LEAST_FATNESS, old_fatness / 2)
    return turns_too_far | faces_away | becomes_sliver


def _fatness(corners: Array, normals: Array) -> Array:
    """(T,) area over the squared sides, which is 0.14 at best. From (T, 3, 3) corners and their `area_normals`."""
    sides = corners - np.roll(corners, 1, axis=1)
    return length(normals) / (np.einsum("tcd,tcd->t", sides, sides) + 1e-30)


def _blend_skin(skin: Skin, kept: Array, lost: Array, blends: Array) -> None:
    """Mix (E,) `blends` of each lost vertex's weights into the kept one's, in place. The lightest may not fit."""
    bones = np.hstack([skin.bones[kept], skin.bones[lost]])
    weights = np.hstack([skin.weights[kept] * (1 - blends[:, None]), skin.weights[lost] * blends[:, None]])
    mixed = Skin.from_rows(bones, weights)
    width = skin.bones.shape[1]
    padding = ((0, 0), (0, width))
    skin.bones[kept] = np.pad(mixed.bones, padding)[:, :width]
    skin.weights[kept] = np.pad(mixed.weights, padding)[:, :width]
    skin.weights[kept] /= np.maximum(skin.weights[kept].sum(axis=1, keepdims=True), 1e-30)


def _vanishing_costs(welded: WeldedMesh, areas: Array) -> Array:
    """(N,) by a piece's label, from its vertices' (N,) areas: as if its surface had moved by twice its own size."""
    pieces = welded.pieces
    points = welded.surface.points
    count = len(areas)
    piece_areas = np.bincount(pieces, areas, count) + 1e-30
    centres = sum_by(pieces, points * areas[:, None], count) / piece_areas[:, None]
    return _VANISHING_WEIGHT * np.bincount(pieces, areas * length(points - centres[pieces]) ** 2, count)
