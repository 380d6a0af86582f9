"""Move the vertices that are left, and change their weights, until the surface lies closest to its source.

Spots on each surface are paired with the nearest on the other at rest. Their gaps in every pose, turned back to
rest, give one least-squares problem for the positions and a small one for each vertex's weights.
"""

from dataclasses import dataclass, replace

import numpy as np

from ...geometry.arrays import Array, dot, least_by, length, unit
from ...geometry.surface import Spots, Surface, area_normals
from ...geometry.symmetry import reflect
from ...kernel.host import Kernel
from ...model.mesh import Skin
from ...model.reweighting import fit_weights
from ..poses import for_kernel
from .collapsing import Collapsed
from .welded_mesh import WeldedMesh

LONG_WALK_STEPS = 8
"""For a search on the source that may start some triangles off."""
_LEAST_SPOTS = 20_000
_NORMAL_BIAS_MM = 0.01
"""A gap much shorter than this has no direction of its own, and is measured along the normal."""
_STEP_SCALES = (0.5, 0.5, 0.5, 0, 0, 0)
"""Steps that spoil a face are halved, and at last undone. That may spoil a neighbour, so it is repeated."""
_LEAST_TURN_COSINE = 0.4


@dataclass(frozen=True)
class Pairs:
    """Spots of the source and of the simplified surface that stand for each other."""

    old: Spots
    new: Spots
    areas: Array
    """(S,) how much each pair counts, in square millimetres."""

    def take(self, rows: Array) -> "Pairs":
        return Pairs(self.old.take(rows), self.new.take(rows), self.areas[rows])

    def joined(self, other: "Pairs") -> "Pairs":
        return Pairs(self.old.joined(other.old), self.new.joined(other.new), np.concatenate([self.areas, other.areas]))


def pair_up(welded: WeldedMesh, collapsed: Collapsed) -> Pairs:
    """Both ways. Pieces that were removed have no pairs."""
    forwards = _pairs_from_source(welded.surface, collapsed)
    both = forwards.joined(_pairs_from_result(welded.surface, collapsed, forwards))
    return replace(both, areas=both.areas + 1e-9)


def _pairs_from_source(old: Surface, collapsed: Collapsed) -> Pairs:
    """Each search starts at the vertex that the spot's nearest corner went into."""
    new = collapsed.surface
    total = max(_LEAST_SPOTS, len(new.triangles))
    counts = 3 * np.round(old.areas / old.areas.sum().clip(1e-9) * total / 3)  # `scatter` spreads them in threes
    is_dense = len(old.triangles) >= max(_LEAST_SPOTS, 2 * len(new.triangles))
    counts = np.maximum(counts, 1 if is_dense else 3).astype(np.int64)
    is_left = new.fans.sizes[collapsed.merged_into[old.triangles]].min(axis=1) > 0
    spots, areas = old.scatter(counts * is_left)
    starts = collapsed.merged_into[old.vertices_near(spots)]
    return Pairs(spots, new.walk(old.at(spots), starts, old.normals[spots.triangles]), areas)


def _pairs_from_result(old: Surface, collapsed: Collapsed, forwards: Pairs) -> Pairs:
    """Three on each triangle. Each search starts from the nearest forward pair, or else on the triangle's source."""
    new = collapsed.surface
    spots, areas = new.scatter(np.full(len(new.triangles), 3))
    landed = forwards.new
    nearest_spots = landed.triangles * 3 + 2 - landed.shares.argmin(axis=1)  # as `scatter` orders its three
    distances = np.abs(landed.shares - spots.shares[nearest_spots]).sum(axis=1)
    nearest_pairs = least_by(nearest_spots, distances, len(areas))
    on_sources = old.triangles[collapsed.sources[spots.triangles], 0]
    starts = np.where(nearest_pairs >= 0, old.vertices_near(forwards.old)[nearest_pairs], on_sources)
    return Pairs(old.walk(new.at(spots), starts, new.normals[spots.triangles], steps=LONG_WALK_STEPS), spots, areas)


def refit(welded: WeldedMesh, collapsed: Collapsed, pairs: Pairs, poses: Array) -> Collapsed:
    """One step for the positions and one for the weights, under (K, B, 4, 4) skinning matrices."""
    old = welded.surface
    new = collapsed.surface
    used, triangles = np.unique(new.triangles, return_inverse=True)
    points = new.points[used]
    skin = collapsed.skin.take(used)
    found = Kernel()(
        "refit",
        **_surface_for_kernel("old_", old.points, old.triangles, welded.skin, pairs.old),
        **_surface_for_kernel("", points, triangles.reshape(-1, 3), skin, pairs.new),
        **for_kernel(poses),
        areas=pairs.areas,
        directions=_gap_directions(old, new, pairs),
    )
    if len(poses) > 1:
        masses = found["masses"][:, None, None]
        pulls = found["pulls"].reshape(len(used), -1, 3) / masses
        metrics = found["stiffness"].reshape(len(used), -1, 3) / masses
        turns = found["turns"].reshape(len(used), -1, 3, 3)
        skin = fit_weights(skin, points, poses, pulls, metrics, turns)

    count = len(old.points)
    steps = np.zeros((count, 3))
    steps[used] = found["steps"].reshape(-1, 3)
    rows, bones, weights = skin.entries()
    return replace(moved(collapsed, steps), skin=Skin.from_entries(count, used[rows], bones, weights))


def _gap_directions(old: Surface, new: Surface, pairs: Pairs) -> Array:
    """(S, 3) unit vectors. A pair's error counts only along its own, so that spots may slide over the surface."""
    gaps = old.at(pairs.old) - new.at(pairs.new)
    normals = new.normals[pairs.new.triangles]
    sides = np.where(dot(gaps, normals) < 0, -1, 1)
    return unit(gaps + _NORMAL_BIAS_MM * normals * sides[:, None])


def _surface_for_kernel(prefix: str, points: Array, triangles: Array, skin: Skin, spots: Spots) -> dict[str, Array]:
    """As `Side` in kernel/simplify/refitting.h takes it."""
    arrays = {
        "points": points,
        "triangles": triangles,
        "spots": spots.triangles,
        "shares": spots.shares,
        "bones": skin.bones,
        "weights": skin.weights,
    }
    return {prefix + name: array for name, array in arrays.items()}


def moved(collapsed: Collapsed, steps: Array) -> Collapsed:
    """Take (N, 3) steps, but shorter ones where a face would flip, and the same on both sides of a mirror."""
    surface = collapsed.surface
    mirror = collapsed.mirror
    steps = steps.copy()
    steps[collapsed.pinned] = 0
    twins = np.arange(len(steps))
    if mirror:
        has_twin = mirror.twins >= 0
        twins = np.where(has_twin, mirror.twins, twins)
        symmetric_steps = (steps + reflect(steps[twins], mirror.axis)) / 2
        steps = np.where(has_twin[:, None], symmetric_steps, steps)
    for scale in _STEP_SCALES:
        normals = area_normals((surface.points + steps)[surface.triangles])
        # A face that shrinks to under half its area is held to the bound for half, so that it cannot vanish.
        least_areas = _LEAST_TURN_COSINE * np.maximum(length(normals), surface.areas / 2) - 1e-9
        spoilt = surface.triangles[dot(normals, surface.normals) < least_areas]
        steps[np.union1d(spoilt, twins[spoilt])] *= scale
    return replace(collapsed, surface=Surface(surface.points + steps, surface.triangles))
