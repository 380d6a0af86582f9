"""Move the vertices that are left, and change their weights, until the surface lies closest to its source.

Spots on each surface are paired with the nearest on the other at rest. Their gaps in every pose, turned back to
rest, give one least-squares problem for the positions and a small one for each vertex's weights.
"""

from collections.abc import Callable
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

_LEAST_SPOTS = 20_000


@dataclass(frozen=True)
class Pairs:
    """Spots of the source and of the simplified surface that stand for each other."""

    old: Spots
    new: Spots
    areas: Array

    def take(self, rows: Array) -> "Pairs":
        return Pairs(self.old.take(rows), self.new.take(rows), self.areas[rows])

    def joined(self, other: "Pairs") -> "Pairs":
        return Pairs(self.old.joined(other.old), self.new.joined(other.new), np.concatenate([self.areas, other.areas]))


def pair_up(welded: WeldedMesh, collapsed: Collapsed) -> Pairs:
    """Both ways. Pieces that were removed have no pairs."""
    old, new = welded.surface, collapsed.surface
    counts = 3 * np.round(old.areas / old.areas.sum().clip(1e-9) * max(_LEAST_SPOTS, len(new.triangles)) / 3)
    least = 3 if len(old.triangles) < max(_LEAST_SPOTS, 2 * len(new.triangles)) else 1
    left = new.fans.sizes[collapsed.merged_into[old.triangles]].min(axis=1) > 0
    spots, areas = old.scatter(np.maximum(counts, least).astype(np.int64) * left)
    found = new.walk(old.at(spots), collapsed.merged_into[old.vertices_near(spots)], old.normals[spots.triangles])
    new_spots, new_areas = new.scatter(np.full(len(new.triangles), 3))
    starts = welded.surface.triangles[collapsed.sources[new_spots.triangles], 0]
    thirds = found.triangles * 3 + 2 - found.shares.argmin(axis=1)  # as `scatter` orders its three spots
    best = least_by(thirds, np.abs(found.shares - new_spots.shares[thirds]).sum(axis=1), len(new_areas))
    starts = np.where(best >= 0, old.vertices_near(spots)[best], starts)
    back = old.walk(new.at(new_spots), starts, new.normals[new_spots.triangles], steps=8)
    return Pairs(spots.joined(back), found.joined(new_spots), np.concatenate([areas, new_areas]) + 1e-9)


def refit(welded: WeldedMesh, collapsed: Collapsed, pairs: Pairs, poses: Array) -> Collapsed:
    old, new, count = welded.surface, collapsed.surface, len(welded.surface.points)
    used, triangles = np.unique(new.triangles, return_inverse=True)
    triangles, points, skin = triangles.reshape(-1, 3), new.points[used], collapsed.skin.take(used)
    gaps, normals = old.at(pairs.old) - new.at(pairs.new), new.normals[pairs.new.triangles]
    found = Kernel()(
        "refit",
        **_side("old_", old.points, old.triangles, welded.skin, pairs.old),
        **_side("", points, triangles, skin, pairs.new),
        **for_kernel(poses),
        areas=pairs.areas,
        directions=unit(gaps + 0.01 * normals * np.where(dot(gaps, normals) < 0, -1, 1)[:, None]),
    )
    if len(poses) > 1:
        pulls, stiffness = (
            found[name].reshape(len(used), -1, 3) / found["masses"][:, None, None] for name in ("pulls", "stiffness")
        )
        skin = fit_weights(skin, points, poses, pulls, stiffness, found["turns"].reshape(len(used), -1, 3, 3))
    whole = np.zeros((count, 3))
    whole[used] = found["steps"].reshape(-1, 3)
    rows, bones, weights = skin.entries()
    return replace(moved(collapsed, whole), skin=Skin.from_entries(count, used[rows], bones, weights))


def _side(prefix: str, points: Array, triangles: Array, skin: Skin, spots: Spots) -> dict[str, Array]:
    arrays = {
        "points": points,
        "triangles": triangles,
        "spots": spots.triangles,
        "shares": spots.shares,
    }
    return {prefix + name: array for name, array in (arrays | {"bones": skin.bones, "weights": skin.weights}).items()}


def moved(collapsed: Collapsed, steps: Array) -> Collapsed:
    """Take (N, 3) steps, but shorter ones where a face would flip, and the same on both sides of a mirror."""
    surface, mirror = collapsed.surface, collapsed.mirror
    twins, steps[collapsed.pinned] = np.arange(len(steps)), 0
    if mirror:
        twins = np.where(mirror.twins < 0, twins, mirror.twins)
        steps = np.where(mirror.twins[:, None] < 0, steps, (steps + reflect(steps[twins], mirror.axis)) / 2)
    for scale in (0.5, 0.5, 0.5, 0, 0, 0):
        normals = area_normals((surface.points + steps)[surface.triangles])
        spoilt = surface.triangles[
            dot(normals, surface.normals) < 0.4 * np.maximum(length(normals), surface.areas / 2) - 1e-9
        ]
        steps[np.union1d(spoilt, twins[spoilt])] *= scale
    return replace(collapsed, surface=Surface(surface.points + steps, surface.triangles))


def conjugate_gradients(
    apply: Callable[[Array], Array], target: Array, precondition: Callable[[Array], Array], rounds: int
) -> Array:
    """Approach the x for which `apply(x)` is `target`."""
    solution, left = np.zeros_like(target), target.copy()
    heading = precondition(left)
    size = np.vdot(left, heading)
    for _ in range(rounds):
        pushed = apply(heading)
        if (curvature := np.vdot(heading, pushed)) < 1e-30:
            break
        solution += size / curvature * heading
        left -= size / curvature * pushed
        eased, before = precondition(left), size
        size = np.vdot(left, eased)
        heading = eased + size / before * heading
    return solution
