"""An upper bound on how far two avatars ever are from each other, where they do not number their vertices alike.

Each point of one avatar is tied once to a place on the other. The distance between the two bounds the point's
distance from that avatar, in any pose, and costs no search. So all poses can be covered: the rest pose, each shape key
at 1, and every frame of the source's clips. Only in the poses with the largest bounds is the nearest place then sought.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..geometry.arrays import Array, length
from ..geometry.surface import Spots, Surface
from .avatar import Avatar
from .clip import Clip
from .deviation import joint_gaps
from .joining import concatenate
from .posing import patches, play, skinning_matrices

_POINTS_AT_ONCE = 1_000_000
"""Points times poses, which bounds the memory."""
_MOST_SEARCHES = 64
"""Poses that are searched. The largest bound among the others stands as it is."""
_INNER_SPOTS = np.array([(0.5, 0.5, 0), (0, 0.5, 0.5), (0.5, 0, 0.5), (1 / 3, 1 / 3, 1 / 3)])
"""Barycentric weights. A large triangle is furthest from a curved surface between its corners."""
_SAMPLING_MARGIN = 1.1
"""For the places on a triangle that lie between its spots."""
_POSES_THAT_TELL_APART = 4


@dataclass(frozen=True)
class _Poses:
    """Some poses of two avatars: each either a shape key at 1, or a frame."""

    key_names: tuple[str, ...] = ()
    """One that neither avatar has stands for the rest pose."""
    clips: tuple[Clip, Clip] | None = None

    def take(self, pose: int) -> "_Poses":
        rows = slice(pose, pose + 1)
        if not self.clips:
            return _Poses(self.key_names[rows])
        return _Poses(clips=(self.clips[0].take(rows), self.clips[1].take(rows)))


class _Pair:
    """The source is side 0, and the other avatar side 1."""

    def __init__(self, source: Avatar, other: Avatar) -> None:
        self.avatars = source, other
        self.clips = list(_at_equal_times(source, other))
        self._patches = [[list(patches(mesh.skin)) for mesh in avatar.meshes] for avatar in self.avatars]

    def poses(self, most: int) -> Iterator[_Poses]:
        """All of them, in batches of at most that many."""
        names = ("", *self.avatars[0].shape_key_names)
        for first in range(0, len(names), most):
            yield _Poses(names[first : first + most])
        for source_clip, other_clip in self.clips:
            for first in range(0, len(source_clip.frames), most):
                rows = slice(first, first + most)
                yield _Poses(clips=(source_clip.take(rows), other_clip.take(rows)))

    def vertices(self, side: int, poses: _Poses) -> Array:
        """(V, 3, P) those of all meshes, end to end, in world space."""
        avatar = self.avatars[side]
        if not poses.clips:
            shaped = [np.concatenate([mesh.shaped({name: 1.0}) for mesh in avatar.meshes]) for name in poses.key_names]
            return np.stack(shaped, axis=2)
        clip = poses.clips[side]
        matrices = skinning_matrices(avatar.skeleton, clip)
        parts = []
        for mesh, vertex_sets in zip(avatar.meshes, self._patches[side], strict=True):
            values = {track.key: track.values for track in clip.shapes if track.mesh == mesh.name}
            played = np.empty((len(mesh.positions), 3, len(clip.frames)))
            for vertices in vertex_sets:
                played[vertices] = play(mesh, vertices, matrices, values)
            parts.append(played)
        return np.concatenate(parts)


def separation_mm(source: Avatar, other: Avatar) -> float:
    """For avatars with the same vertices in any order: from each vertex to its twin, and between joints of one name.

    Clips are compared where both have them, at equal times from their starts.
    """
    pair = _Pair(source, other)
    worst = _joint_gap(pair)
    if all(any(len(mesh.positions) for mesh in avatar.meshes) for avatar in pair.avatars):
        worst = max(worst, _vertex_gap(pair))
    return worst / source.mm


def surface_separation_mm(source: Avatar, other: Avatar) -> float:
    """For avatars with different triangles: from any place on either's surface to the nearest on the other's."""
    pair = _Pair(source, other)
    resting = surface_of(source), surface_of(other)
    directions = [_Direction(resting[side], resting[1 - side], side) for side in (0, 1)]
    point_count = sum(direction.point_count for direction in directions)

    bounded = []
    for poses in pair.poses(max(1, _POINTS_AT_ONCE // point_count)):
        vertices = [pair.vertices(side, poses) for side in (0, 1)]
        bounds = np.maximum(*(direction.bounds(vertices).max(axis=0) for direction in directions))
        bounded += [(bound, poses, pose) for pose, bound in enumerate(bounds.tolist())]

    worst = 0.0
    for searches, (bound, poses, pose) in enumerate(sorted(bounded, key=lambda entry: -entry[0])):
        if bound <= worst or searches == _MOST_SEARCHES:
            worst = max(worst, bound)
            break
        vertices = [pair.vertices(side, poses.take(pose)) for side in (0, 1)]
        for direction in directions:
            worst = direction.searched(vertices, worst)
    return _SAMPLING_MARGIN * worst / source.mm


def surface_of(avatar: Avatar) -> Surface:
    """At rest, in the avatar's own units, with the vertices of all meshes end to end."""
    joined = concatenate(avatar.meshes)
    corners, _ = joined.polygons.triangles(joined.positions)
    return Surface(joined.shaped(), joined.corners[corners])


class _Direction:
    """From the points of one side to the surface of the other."""

    def __init__(self, own: Surface, other: Surface, side: int) -> None:
        self._side = side
        self._other = other
        self._vertices = np.unique(own.triangles)
        is_coarser = len(own.triangles) <= len(other.triangles)
        self._triangles = own.triangles if is_coarser else own.triangles[:0]
        ties = other.nearest(self._points(own.points[..., None])[..., 0])
        self._tied_corners = other.triangles[ties.triangles]
        self._tied_weights = ties.shares
        self.point_count = len(ties.triangles)

    def _points(self, vertices: Array) -> Array:
        """(N, 3, P) from all (V, 3, P) vertices of its own side."""
        corners = vertices[self._triangles].reshape(len(self._triangles), 3, vertices[0].size)
        inner = (_INNER_SPOTS @ corners).reshape(-1, *vertices.shape[1:])
        return np.concatenate([vertices[self._vertices], inner])

    def bounds(self, vertices: list[Array]) -> Array:
        """(N, P) the distance from each point to its tied place. `vertices` has (V, 3, P) for each side."""
        gaps = self._points(vertices[self._side])
        others = vertices[1 - self._side]
        for corners, weights in zip(self._tied_corners.T, self._tied_weights.T, strict=True):
            gaps -= others[corners] * weights[:, None, None]
        return np.sqrt(np.einsum("ncp,ncp->np", gaps, gaps))

    def searched(self, vertices: list[Array], known: float) -> float:
        """The largest true distance in one pose, or `known` if that is larger."""
        far = self._points(vertices[self._side])[self.bounds(vertices)[:, 0] > known, :, 0]
        if not len(far):
            return known
        surface = Surface(vertices[1 - self._side][..., 0], self._other.triangles, self._other)
        return max(known, float(length(surface.at(surface.nearest(far)) - far).max()))


def _vertex_gap(pair: _Pair) -> float:
    signatures = [_signatures(pair, side) for side in (0, 1)]
    twins = [_nearest_points(signatures[side], signatures[1 - side]) for side in (0, 1)]
    worst_square = 0.0
    for poses in pair.poses(max(1, _POINTS_AT_ONCE // sum(map(len, twins)))):
        vertices = [pair.vertices(side, poses) for side in (0, 1)]
        for side in (0, 1):
            gaps = vertices[side] - vertices[1 - side][twins[side]]
            worst_square = max(worst_square, float(np.einsum("ncp,ncp->np", gaps, gaps).max()))
    return worst_square**0.5


def _signatures(pair: _Pair, side: int) -> Array:
    """(V, 3) a blend of each vertex's places in many poses. Vertices that only coincide at rest differ in it."""
    random = np.random.default_rng(0)
    avatar = pair.avatars[side]
    key_values = {name: random.uniform(0.1, 1) for name in pair.avatars[0].shape_key_names}
    blend = np.concatenate([mesh.shaped(key_values) for mesh in avatar.meshes])
    for source_clip, other_clip in pair.clips:
        rows = random.integers(len(source_clip.frames), size=_POSES_THAT_TELL_APART)
        played = pair.vertices(side, _Poses(clips=(source_clip.take(rows), other_clip.take(rows))))
        blend += played.mean(axis=2) / (2 * len(pair.clips))  # less than the rest pose, so that turns cannot cancel it
    return blend


def _nearest_points(queries: Array, points: Array) -> Array:
    """(N,) for (N, 3) queries, an index into (M, 3) points."""
    as_triangles = np.arange(len(points)).repeat(3).reshape(-1, 3)
    found: Spots = Surface(points, as_triangles).nearest(queries)
    return found.triangles


def _joint_gap(pair: _Pair) -> float:
    source, other = pair.avatars
    other_bones = {_as_any_format_has_it(name): bone for bone, name in enumerate(other.skeleton.names)}
    other_bones |= {name: bone for bone, name in enumerate(other.skeleton.names)}
    twins = np.array(
        [other_bones.get(name, other_bones.get(_as_any_format_has_it(name), -1)) for name in source.skeleton.names],
        np.int64,
    )
    shared = np.flatnonzero(twins >= 0)
    heads = source.skeleton.heads[shared]
    at_rest = float(length(heads - other.skeleton.heads[twins[shared]]).max(initial=0))
    in_clips = 0.0
    for source_clip, other_clip in pair.clips:
        source_matrices = skinning_matrices(source.skeleton, source_clip)[:, shared]
        other_matrices = skinning_matrices(other.skeleton, other_clip)[:, twins[shared]]
        in_clips = max(in_clips, float(joint_gaps(source_matrices, other_matrices, heads, source.mm).max(initial=0)))
    return at_rest + in_clips


def _as_any_format_has_it(name: str) -> str:
    return re.sub(r"\W+", "_", name)


def _at_equal_times(source: Avatar, other: Avatar) -> Iterator[tuple[Clip, Clip]]:
    """Each clip of the source, with the other's sampled on its frames. They are paired by name, or else in order."""
    by_name = {clip.name: clip for clip in other.clips}
    for place, clip in enumerate(source.clips):
        in_order = other.clips[place] if len(other.clips) == len(source.clips) else None
        twin = by_name.get(clip.name, in_order)
        if twin is None:
            continue
        frames = twin.frames[0] + (clip.frames - clip.frames[0]) * other.fps / source.fps
        is_alike = len(frames) == len(twin.frames) and np.allclose(frames, twin.frames, rtol=0, atol=1e-2)
        yield clip, twin if is_alike else replace(twin.at(frames), frames=clip.frames)
