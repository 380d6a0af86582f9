"""Bring upright views of one person together, in any order and with no poses given.

Every pair of views is registered by point-to-plane ICP from several turns, and scored. The best matches then join the
views into groups, as in a spanning tree. Last, a pose graph of all overlapping pairs spreads the error round the loop.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from open3d.pipelines import registration

from ...core.steps import Progress
from ...geometry import rotations
from ...geometry.arrays import Array, dot, length, spread, unit
from .views import Index, View, one_thread

_UP = np.array([0, 0, 1.0])
_PIVOT_M = (0, 0, 1)  # about the body's middle, so that turns and shifts are told apart well
_SAMPLES = 350
_START_RADIANS = np.radians([0, 30, -30, 60, -60])
_SEARCH_REACHES_M = (0.2, 0.12, 0.08, 0.05, 0.04, 0.03, 0.025)  # how far apart points may pair, in each step
_PAIRING_COSINE = 0.5
_DAMPING = 0.02

_DEPTH_TOLERANCE_M = 0.012
_COLOUR_TOLERANCE = 0.3
_AGREEING_REACH_M = 0.03
_AGREEING_COSINE = 0.7
_OFF_SILHOUETTE_M = 0.045  # from the nearest ray, at the person's distance
_ON_RAY_M = 0.012
_IN_FRONT_M = 0.03
_OFF_SURFACE_M = 0.025
_FREE_SPACE_COST = 2

_LEAST_MATCH_SCORE = 0.25
_LEAST_GROUP_SCORE = -0.15
_CHECKED_PAIRS = 24  # at most, when two groups are joined

_LOOP_ROUNDS = 2
_LOOP_SAMPLES = 1750
_LOOP_REACHES_M = (0.05, 0.03, 0.02, 0.02)
_OVERLAP_COSINE = 0.3  # between the directions of two views
_LEAST_OVERLAP_SCORE = 0.1
_GRAPH_REACH_M = 0.02
_WEAK_INFORMATION = 1e-3


@dataclass(frozen=True)
class _Match:
    first: int
    second: int
    matrix: Array
    """(4, 4) from the first view to the second."""
    score: float


class _IndexedView:
    """A view against which others are registered and scored."""

    def __init__(self, view: View) -> None:
        self.view = view
        self.samples = view.take(spread(len(view.points), _SAMPLES))
        self._points = Index(view.points)
        self._to_person = view.points.mean(axis=0) - view.eye
        self._rays = Index(self._on_sphere(view.points))

    def _on_sphere(self, points: Array) -> Array:
        """(N, 3) along their rays from the camera, at the person's distance."""
        return unit(points - self.view.eye) * length(self._to_person)

    def register(self, moving: View, matrices: Array, reaches: tuple[float, ...]) -> Array:
        """Refine (K, 4, 4) matrices that take another view to this one, by a point-to-plane step for each reach."""
        for reach in reaches:
            points = rotations.transform(matrices[:, None], moving.points)
            moved_normals = moving.normals @ matrices[:, :3, :3].swapaxes(1, 2)
            rows, gaps = (each.reshape(len(matrices), -1) for each in self._points.nearest(points.reshape(-1, 3)))
            normals = self.view.normals[rows]
            is_paired = (gaps < reach) & (dot(moved_normals, normals) > _PAIRING_COSINE)

            residuals = dot(self.view.points[rows] - points, normals)[..., None]
            jacobians = np.concatenate([np.cross(points - _PIVOT_M, normals), normals], axis=2) * is_paired[..., None]
            transposed = jacobians.swapaxes(1, 2)
            steps = np.linalg.solve(transposed @ jacobians + _DAMPING * np.eye(6), transposed @ residuals)[..., 0]
            turns = rotations.to_matrix(rotations.from_vector(steps[:, :3]))
            matrices = rotations.affine(turns, steps[:, 3:] + _PIVOT_M - turns @ _PIVOT_M) @ matrices
        return matrices

    def agreement(self, other: View) -> float:
        """The share of its points that lie on this surface in its colour, less much for those in free space."""
        rows, gaps = self._points.nearest(other.points)
        depth_errors = dot(other.points - self.view.points[rows], self.view.normals[rows]) / _DEPTH_TOLERANCE_M
        colour_errors = length(other.colours - self.view.colours[rows]) / _COLOUR_TOLERANCE
        likeness = np.exp(-(depth_errors**2) - colour_errors**2)
        is_paired = (gaps < _AGREEING_REACH_M) & (dot(other.normals, self.view.normals[rows]) > _AGREEING_COSINE)

        rays, from_ray = self._rays.nearest(self._on_sphere(other.points))
        in_front = (self.view.points[rays] - other.points) @ unit(self._to_person)
        would_hide = (from_ray < _ON_RAY_M) & (in_front > _IN_FRONT_M) & (gaps > _OFF_SURFACE_M)
        in_free_space = (from_ray > _OFF_SILHOUETTE_M) | would_hide
        return float((likeness * is_paired).mean() - _FREE_SPACE_COST * in_free_space.mean())


def poses_of(views: list[View], progress: Progress) -> dict[int, Array]:
    """(4, 4) for each view of the largest group that fits together, by its index."""
    indexed = [_IndexedView(view) for view in views]
    start_turns = rotations.to_matrix(rotations.from_vector(np.outer(_START_RADIANS, _UP)))
    starts = rotations.affine(start_turns, np.zeros(3))
    pairs = list(combinations(range(len(views)), 2))
    matches = []
    for number, (first, second) in enumerate(pairs):
        progress(number / len(pairs))
        matrices = indexed[second].register(indexed[first].samples, starts, _SEARCH_REACHES_M)
        tried = [_Match(first, second, matrix, _score(indexed[first], indexed[second], matrix)) for matrix in matrices]
        best = max(tried, key=lambda match: match.score)
        if best.score > _LEAST_MATCH_SCORE:
            matches.append(best)
    matches.sort(key=lambda match: -match.score)
    poses = _largest_group(indexed, matches)
    for _ in range(_LOOP_ROUNDS):
        poses = _with_loops_closed(indexed, poses)
    return poses


def _score(first: _IndexedView, second: _IndexedView, matrix: Array) -> float:
    """Their mean agreement under a (4, 4) matrix from the first to the second."""
    forwards = second.agreement(first.samples.moved(matrix))
    backwards = first.agreement(second.samples.moved(rotations.invert(matrix)))
    return (forwards + backwards) / 2


def _largest_group(views: list[_IndexedView], matches: list[_Match]) -> dict[int, Array]:
    """Joined by the matches in their order. A front fits a back fairly well, so the rest of both groups must agree."""
    groups = [{index: np.eye(4)} for index in range(len(views))]
    for match in matches:
        source = groups[match.first]
        target = groups[match.second]
        if source is target:
            continue
        move = target[match.second] @ match.matrix @ rotations.invert(source[match.first])
        pairs = [(a, b) for a in source for b in target]
        checked = pairs[:: 1 + len(pairs) // _CHECKED_PAIRS]
        scores = [_score(views[a], views[b], rotations.invert(target[b]) @ move @ source[a]) for a, b in checked]
        if np.mean(scores) > _LEAST_GROUP_SCORE:
            target |= {index: move @ pose for index, pose in source.items()}
            groups = [target if group is source else group for group in groups]
    return dict(sorted(max(groups, key=len).items()))


def _with_loops_closed(views: list[_IndexedView], poses: dict[int, Array]) -> dict[int, Array]:
    """Every pair that overlaps has a say, so the errors of a chain do not pile up at its end."""
    graph = registration.PoseGraph()
    graph.nodes.extend(registration.PoseGraphNode(pose) for pose in poses.values())
    for (first_node, first), (second_node, second) in combinations(enumerate(poses), 2):
        current = rotations.invert(poses[second]) @ poses[first]
        matrix, information = _graph_edge(views[first], views[second], current)
        graph.edges.append(registration.PoseGraphEdge(first_node, second_node, matrix, information))
    registration.global_optimization(
        graph,
        registration.GlobalOptimizationLevenbergMarquardt(),
        registration.GlobalOptimizationConvergenceCriteria(),
        registration.GlobalOptimizationOption(_GRAPH_REACH_M, reference_node=0),
    )
    return dict(zip(poses, _levelled(np.array([node.pose for node in graph.nodes])), strict=True))


def _graph_edge(first: _IndexedView, second: _IndexedView, current: Array) -> tuple[Array, Array]:
    """A (4, 4) matrix and its (6, 6) information. Views that do not overlap hold the current one, weakly."""
    if current[1, 1] > _OVERLAP_COSINE:
        samples = first.view.take(spread(len(first.view.points), _LOOP_SAMPLES))
        (refined,) = second.register(samples, current[None], _LOOP_REACHES_M)
        if _score(first, second, refined) > _LEAST_OVERLAP_SCORE:
            with one_thread():
                information = registration.get_information_matrix_from_point_clouds(
                    samples.cloud(), second.view.cloud(), _GRAPH_REACH_M, refined
                )
            return refined, information
    return current, _WEAK_INFORMATION * np.eye(6)


def _levelled(poses: Array) -> Array:
    """(N, 4, 4) upright and on the floor on average, since the person leans a little in each view."""
    up = unit(poses[:, :3, 2].mean(axis=0))
    levelling = rotations.affine(rotations.to_matrix(rotations.between(up, _UP)), np.zeros(3))
    levelling[2, 3] = -(levelling @ poses)[:, 2, 3].mean()
    return levelling @ poses


def widest_gap(views: list[View]) -> float:
    """The degrees round the person from which no camera looked."""
    angles = np.sort(np.degrees([np.arctan2(*view.eye[:2]) for view in views]))
    return float(np.diff(angles, append=angles[0] + 360).max())
