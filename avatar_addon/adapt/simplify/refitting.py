"""Move the vertices that are left, and change their weights, until the surface lies closest to its source.

Spots on each surface are paired with the nearest on the other at rest. Their gaps in every pose, turned back to
rest, give one least-squares problem for the positions and a small one for each vertex's weights.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ...geometry.arrays import Array, dot, least_by, length, sum_by, unit
from ...geometry.proximity import Spots, Surface, area_normals
from ...geometry.rotations import transform
from ...geometry.symmetry import reflect
from ...model.mesh import Skin
from ...model.posing import blended
from ..influences import fit_weights
from .collapsing import Collapsed
from .welded_mesh import WeldedMesh

_LEAST_SPOTS = 20_000
_DAMPING = 0.02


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
    corners, gaps = triangles[pairs.new.triangles], old.at(pairs.old) - new.at(pairs.new)
    normals, hubs = new.normals[pairs.new.triangles], corners[np.arange(len(corners)), pairs.new.shares.argmax(axis=1)]
    directions = unit(gaps + 0.01 * normals * np.where(dot(gaps, normals) < 0, -1, 1)[:, None])
    misses = np.zeros((len(poses), len(gaps)))
    turns = np.zeros((len(poses), len(used), 3, 3))
    for index, pose in enumerate(poses):
        matrices = blended(skin, pose)
        wanted = pairs.old.blend(old.triangles, transform(blended(welded.skin, pose), old.points))
        gaps = wanted - pairs.new.blend(triangles, transform(matrices, points))
        turns[index] = (
            matrices[..., :3] / np.maximum(np.linalg.norm(matrices[..., :3], axis=(1, 2)) ** 2 / 3, 0.5)[:, None, None]
        )
        misses[index] = np.einsum("si,sij,sj->s", gaps, turns[index].take(hubs, 0), directions)

    def gathered(values: Array) -> Array:
        """(N, ...) each vertex's part of the spots' values."""
        weights = (pairs.new.shares * pairs.areas[:, None]).T.reshape(3, -1, *[1] * (values.ndim - 1))
        return np.sum(
            [sum_by(column, values * weight, len(used)) for column, weight in zip(corners.T, weights, strict=True)],
            axis=0,
        )

    def along(steps: Array) -> Array:
        return dot(pairs.new.blend(triangles, steps), directions)

    masses = gathered(np.ones(len(gaps)))[:, None, None]
    stiffness = gathered(directions[:, :, None] * directions[:, None])
    inverse = np.linalg.inv(stiffness / 2 + _DAMPING * masses * np.eye(3))
    steps = conjugate_gradients(
        lambda x: gathered(along(x)[:, None] * directions) + _DAMPING * masses[:, 0] * x,
        gathered(misses.mean(axis=0)[:, None] * directions),
        lambda x: np.einsum("nij,nj->ni", inverse, x),
        8,
    )
    if len(poses) > 1:
        pulls = gathered(directions[:, None] * (misses - along(steps)).T[:, :, None]) / masses
        skin = fit_weights(skin, points, poses, pulls, stiffness / masses, turns.swapaxes(0, 1))
    whole = np.zeros((count, 3))
    whole[used] = steps
    rows, bones, weights = skin.entries()
    return replace(moved(collapsed, whole), skin=Skin.from_entries(count, used[rows], bones, weights))


def moved(collapsed: Collapsed, steps: Array) -> Collapsed:
    """Take (N, 3) steps, but shorter ones where a face would flip, and the same on both sides of a mirror."""
    surface, mirror = collapsed.surface, collapsed.mirror
    twins = np.arange(len(steps))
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
