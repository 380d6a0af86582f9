"""Bring upright views of one person together, in any order and with no poses given."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from open3d.pipelines import registration

from ...core.steps import Progress
from ...geometry import rotations
from ...geometry.arrays import Array, dot, length, spread, unit
from .views import Index, View, joined

_TURNS = np.radians([0, 30, -30, 60, -60])
_SAMPLES, _NEAR_M, _LEAST_SCORE = 350, 0.012, 0.25
_LATTICE, _STIFFNESS = (5, 3, 6), 1.2
_RAY_CELL_M = 0.03


@dataclass(frozen=True)
class _Match:
    first: int
    second: int
    matrix: Array
    """From the first view to the second."""
    score: float


class _Witness:
    """What a view says of other points: that they are on its surface, or where it saw nothing."""

    def __init__(self, view: View) -> None:
        self.view, self.index, self.samples = view, Index(view.points), view.take(spread(len(view.points), _SAMPLES))
        self._way = unit(view.points.mean(axis=0) - view.eye)
        self._rays = Index(self._directions(view.points))

    def _directions(self, points: Array) -> Array:
        return unit(points - self.view.eye) * length(self.view.points.mean(axis=0) - self.view.eye)

    def pull(self, moving: View, starts: Array, reaches: tuple[float, ...]) -> Array:
        """(K, 4, 4) point-to-plane steps from several starts at once. Surfaces pair only if they face the same way."""
        for reach in reaches:
            points = rotations.transform(starts[:, None], moving.points)
            rows, gaps = (each.reshape(len(starts), -1) for each in self.index.nearest(points.reshape(-1, 3)))
            normals = self.view.normals[rows]
            weights = (gaps < reach) * (dot(moving.normals @ starts[:, :3, :3].swapaxes(1, 2), normals) > 0.5)
            slopes = np.concatenate([np.cross(points - (0, 0, 1), normals), normals], axis=2) * weights[..., None]
            errors = dot(self.view.points[rows] - points, normals)[..., None]
            steps = np.linalg.solve(slopes.swapaxes(1, 2) @ slopes + 0.02 * np.eye(6), slopes.swapaxes(1, 2) @ errors)[
                ..., 0
            ]
            turns = rotations.to_matrix(rotations.from_vector(steps[:, :3]))
            starts = rotations.affine(turns, steps[:, 3:] + (0, 0, 1) - turns[:, :, 2]) @ starts
        return starts

    def agreement(self, other: View) -> float:
        """The share that lies on this surface in its colour, less much for what floats before it."""
        rows, gaps = (each[:, 0] for each in self.index.nearest(other.points))
        off = dot(other.points - self.view.points[rows], self.view.normals[rows])
        alike = np.exp(-((off / _NEAR_M) ** 2) - (length(other.colours - self.view.colours[rows]) / 0.3) ** 2)
        alike *= (gaps < 2.5 * _NEAR_M) & (dot(other.normals, self.view.normals[rows]) > 0.7)
        rays, aside = (each[:, 0] for each in self._rays.nearest(self._directions(other.points)))
        ahead = (self.view.points[rays] - other.points) @ self._way
        floats = (aside > 1.5 * _RAY_CELL_M) | ((aside < 0.4 * _RAY_CELL_M) & (ahead > 0.03) & (gaps > 0.025))
        return float(alike.mean() - 2 * floats.mean())


def poses_of(views: list[View], progress: Progress) -> dict[int, Array]:
    """(4, 4) for each view of the largest group that fits together."""
    witnesses, matches = [_Witness(view) for view in views], []
    starts = rotations.affine(rotations.to_matrix(rotations.from_vector(np.outer(_TURNS, (0, 0, 1)))), np.zeros(3))
    for number, (first, second) in enumerate(pairs := list(combinations(range(len(views)), 2))):
        progress(number / len(pairs))
        found = witnesses[second].pull(witnesses[first].samples, starts, (0.2, 0.12, 0.08, 0.05, 0.04, 0.03, 0.025))
        matches.append(max((_judged(witnesses, first, second, matrix) for matrix in found), key=lambda m: m.score))
    poses = _grown_together(witnesses, sorted((m for m in matches if m.score > _LEAST_SCORE), key=lambda m: -m.score))
    return _with_loops_closed(witnesses, _with_loops_closed(witnesses, poses))


def _judged(witnesses: list[_Witness], first: int, second: int, matrix: Array) -> _Match:
    a, b = witnesses[first], witnesses[second]
    score = (b.agreement(a.samples.moved(matrix)) + a.agreement(b.samples.moved(rotations.invert(matrix)))) / 2
    return _Match(first, second, matrix, score)


def _grown_together(witnesses: list[_Witness], matches: list[_Match]) -> dict[int, Array]:
    """The surest matches first. A front fits a back fairly well, so the rest of both groups must not object."""
    groups = [{index: np.eye(4)} for index in range(len(witnesses))]
    for match in matches:
        own, other = groups[match.first], groups[match.second]
        if own is other:
            continue
        move = other[match.second] @ match.matrix @ rotations.invert(own[match.first])
        pairs = [(a, b) for a in own for b in other]
        scores = [
            _judged(witnesses, a, b, rotations.invert(other[b]) @ move @ own[a]).score
            for a, b in pairs[:: 1 + len(pairs) // 24]
        ]
        if np.mean(scores) > -0.15:
            other |= {index: move @ pose for index, pose in own.items()}
            groups = [other if group is own else group for group in groups]
    return dict(sorted(max(groups, key=len).items()))


def _with_loops_closed(witnesses: list[_Witness], poses: dict[int, Array]) -> dict[int, Array]:
    """Every pair that overlaps has a say, so the errors of a chain do not pile up at its end."""
    graph, members = registration.PoseGraph(), list(poses)
    graph.nodes.extend(registration.PoseGraphNode(pose) for pose in poses.values())
    for (i, first), (j, second) in combinations(enumerate(members), 2):
        matrix = rotations.invert(poses[second]) @ poses[first]
        view, is_neighbour = witnesses[first].view, matrix[1, 1] > 0.3
        if is_neighbour:
            view = view.take(spread(len(view.points), 5 * _SAMPLES))
            found = witnesses[second].pull(view, matrix[None], (0.05, 0.03, 0.02, 0.02))[0]
            is_neighbour = _judged(witnesses, first, second, found).score > 0.1
        weight = (
            registration.get_information_matrix_from_point_clouds(
                view.cloud(), witnesses[second].view.cloud(), 0.02, found
            )
            if is_neighbour
            else 1e-3 * np.eye(6)
        )
        graph.edges.append(registration.PoseGraphEdge(i, j, found if is_neighbour else matrix, weight))
    criteria, options = (
        registration.GlobalOptimizationConvergenceCriteria(),
        registration.GlobalOptimizationOption(0.02, reference_node=0),
    )
    registration.global_optimization(graph, registration.GlobalOptimizationLevenbergMarquardt(), criteria, options)
    found = np.array([node.pose for node in graph.nodes])
    up = unit(found[:, :3, 2].mean(axis=0))  # of all views, since the person leans a little in each
    level = rotations.affine(rotations.to_matrix(rotations.between(up, np.array([0, 0, 1.0]))), np.zeros(3))
    level[2, 3] = -(level @ found)[:, 2, 3].mean()
    return dict(zip(members, level @ found, strict=True))


def without_sway(views: list[View], followers: list[View], progress: Progress) -> tuple[list[View], list[View]]:
    """Each view is bent smoothly towards what the others saw. Its follower is bent in the same way."""
    box = np.percentile(joined(views).points, (0, 100), axis=0)
    nodes = np.array(list(np.ndindex(*_LATTICE)))
    links = np.abs(nodes[:, None] - nodes).sum(axis=2) == 1
    stiffness = np.kron(_STIFFNESS * (np.diag(links.sum(axis=1) + 0.1) - links), np.eye(3))

    def shares(points: Array) -> Array:
        places = ((points - box[0]) / np.ptp(box, axis=0)).clip(0, 1).astype(np.float32)
        x, y, z = (
            (1 - np.abs(places[:, [axis]] * (count - 1) - np.arange(count, dtype=np.float32))).clip(0)
            for axis, count in enumerate(_LATTICE)
        )
        return (x[:, :, None, None] * y[:, None, :, None] * z[:, None, None, :]).reshape(len(points), -1)

    bends, now = np.zeros((len(views), len(nodes), 3)), list(views)
    for turn, reach in enumerate(reaches := (0.04, 0.03, 0.02)):
        progress(turn / len(reaches))
        everything, owners = joined(now), np.repeat(np.arange(len(now)), [len(view.points) for view in now])
        index = Index(everything.points)
        for number, view in enumerate(now):
            view = view.take(spread(len(view.points), 1500))
            rows, gaps = index.nearest(view.points, 40)
            weights = (
                (owners[rows] != number) * (gaps < reach) * (dot(everything.normals[rows], view.normals[:, None]) > 0.7)
            )
            errors = (
                dot(
                    everything.points[rows] - view.points[:, None],
                    unit(everything.normals[rows] + view.normals[:, None]),
                )
                * weights
            ).sum(axis=1)
            slopes = (
                shares(view.points)[..., None] * view.normals[:, None] * weights.any(axis=1)[:, None, None]
            ).reshape(len(rows), -1)
            pull = slopes.T @ (errors / weights.sum(axis=1).clip(1)) - stiffness @ bends[number].ravel()
            bends[number] += 0.8 * np.linalg.solve(slopes.T @ slopes + stiffness, pull).reshape(-1, 3)
        bends -= bends.mean(axis=0)
        now = [
            replace(view, points=view.points + shares(view.points) @ bend)
            for view, bend in zip(views, bends, strict=True)
        ]
    return now, [
        replace(view, points=view.points + shares(view.points) @ bend)
        for view, bend in zip(followers, bends, strict=True)
    ]


def widest_gap(views: list[View]) -> float:
    """The degrees round the person from which no camera looked."""
    angles = np.sort(np.degrees([np.arctan2(*view.eye[:2]) for view in views]))
    return float(np.diff(angles, append=angles[0] + 360).max())
