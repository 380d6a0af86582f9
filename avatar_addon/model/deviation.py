"""The one error measure: how far vertices and joints are from where the source has them.

Both avatars must number their vertices alike. Distances are in the avatars' own units.
"""

from dataclasses import dataclass

import numpy as np

from ..geometry.arrays import Array, length
from .avatar import Avatar
from .clip import Clip
from .mesh import Mesh
from .posing import patches, play, skinning_matrices

SHELL_MM = 30.0
"""A joint's error is also measured this far from it, so that a turn counts even where no skin shows it."""
_SAME_FRAME = 1e-2
FRAMES_AT_ONCE = 256
MOMENTS = 24
"""On how many frames, spread over all clips, surfaces with different triangles are compared."""


@dataclass(frozen=True)
class Deviation:
    """The largest distances, in millimetres."""

    rest_mm: float = 0.0
    shape_keys_mm: float = 0.0
    clips_mm: float = 0.0
    joints_mm: float = 0.0

    @property
    def worst_mm(self) -> float:
        return max(self.rest_mm, self.shape_keys_mm, self.clips_mm, self.joints_mm)


def shell(heads: Array, mm: float) -> Array:
    """(B, 4, 4) as homogeneous columns: each of (B, 3) heads, and a point `SHELL_MM` from it along each axis."""
    offsets = np.vstack([np.zeros(3), np.eye(3)]) * SHELL_MM * mm
    points = heads[:, None] + offsets
    return np.concatenate([points, np.ones((len(heads), 4, 1))], axis=2).transpose(0, 2, 1)


def joint_gaps(source: Array, other: Array, heads: Array, mm: float) -> Array:
    """(F, B, 4) distances at the shell's points, between two sets of (F, B, 4, 4) skinning matrices."""
    return np.linalg.norm(((source - other) @ shell(heads, mm))[:, :, :3], axis=2)


def shape_key_gap(source: Mesh, other: Mesh) -> float:
    """The largest distance with any one key at 1."""
    gaps_at_rest = other.shaped() - source.shaped()
    count = len(source.positions)
    worst = 0.0
    for source_key, other_key in zip(source.shape_keys, other.shape_keys, strict=True):
        if not source_key.muted:
            gaps = gaps_at_rest + (1 - source_key.value) * (other_key.dense(count) - source_key.dense(count))
            worst = max(worst, float(length(gaps).max(initial=0)))
    return worst


@dataclass(frozen=True)
class ClipGaps:
    """The largest distances over some clips."""

    by_vertex: list[Array]
    """(V,) for each mesh."""
    vertices_by_frame: Array
    """(F,) for the frames of all clips, end to end."""
    joints_by_frame: Array
    """(F,) zero if the two have different bones."""


def clip_gaps(source: Avatar, other: Avatar) -> ClipGaps:
    """Compare on every frame of the source's clips, end to end."""
    by_vertex = [np.zeros(len(mesh.positions)) for mesh in source.meshes]
    vertices_by_frame = np.zeros(source.frame_count)
    joints_by_frame = np.zeros(source.frame_count)
    patches_by_mesh = [list(patches(mesh.skin)) for mesh in source.meshes]
    first_row = 0
    for batch in _batches(source, other):
        source_motion = _Motion(source, [clip for clip, _ in batch])
        other_motion = _Motion(other, [clip for _, clip in batch])
        rows = slice(first_row, first_row + len(source_motion.matrices))
        first_row = rows.stop
        if source.skeleton.names == other.skeleton.names:
            gaps = joint_gaps(source_motion.matrices, other_motion.matrices, source.skeleton.heads, source.mm)
            joints_by_frame[rows] = gaps.max(axis=(1, 2), initial=0)
        for index, (source_mesh, other_mesh) in enumerate(zip(source.meshes, other.meshes, strict=True)):
            worst = by_vertex[index]
            for vertices in patches_by_mesh[index]:
                gaps = source_motion.play(source_mesh, vertices) - other_motion.play(other_mesh, vertices)
                squares = np.einsum("ncf,ncf->nf", gaps, gaps)
                worst[vertices] = np.maximum(worst[vertices], np.sqrt(squares.max(axis=1)))
                vertices_by_frame[rows] = np.maximum(vertices_by_frame[rows], np.sqrt(squares.max(axis=0)))
    return ClipGaps(by_vertex, vertices_by_frame, joints_by_frame)


def measure(source: Avatar, other: Avatar, gaps: ClipGaps | None = None) -> Deviation:
    """Pass `gaps` if they are already known."""
    gaps = gaps or clip_gaps(source, other)
    pairs = list(zip(source.meshes, other.meshes, strict=True))
    at_rest = max((_rest_gap(*pair) for pair in pairs), default=0.0)
    with_keys = max((shape_key_gap(*pair) for pair in pairs), default=0.0)
    return Deviation(
        rest_mm=at_rest / source.mm,
        shape_keys_mm=with_keys / source.mm,
        clips_mm=float(gaps.vertices_by_frame.max(initial=0)) / source.mm,
        joints_mm=float(gaps.joints_by_frame.max(initial=0)) / source.mm,
    )


def _rest_gap(source: Mesh, other: Mesh) -> float:
    return float(length(source.shaped() - other.shaped()).max(initial=0))


def _batches(source: Avatar, other: Avatar) -> list[list[tuple[Clip, Clip]]]:
    """Short clips together and long ones in pieces, so that neither calls nor memory add up."""
    batches: list[list[tuple[Clip, Clip]]] = []
    filled = FRAMES_AT_ONCE
    for source_clip, other_clip in zip(source.clips, other.clips, strict=True):
        frames = source_clip.frames
        is_as_long = len(frames) == len(other_clip.frames)
        if not (is_as_long and np.allclose(frames, other_clip.frames, rtol=0, atol=_SAME_FRAME)):
            other_clip = other_clip.at(frames)
        for first in range(0, len(frames), FRAMES_AT_ONCE):
            if filled >= FRAMES_AT_ONCE:
                batches.append([])
                filled = 0
            rows = slice(first, first + FRAMES_AT_ONCE)
            batches[-1].append((source_clip.take(rows), other_clip.take(rows)))
            filled += len(frames[rows])
    return batches


class _Motion:
    """Several clips end to end."""

    def __init__(self, avatar: Avatar, clips: list[Clip]) -> None:
        self.matrices = np.concatenate([skinning_matrices(avatar.skeleton, clip) for clip in clips])
        resting = {(mesh.name, key.name): key.value for mesh in avatar.meshes for key in mesh.shape_keys}
        self.values: dict[str, dict[str, Array]] = {mesh.name: {} for mesh in avatar.meshes}
        """(F,) by mesh and key, for the keys that any of the clips moves."""
        first_row = 0
        for clip in clips:
            rows = slice(first_row, first_row + len(clip.frames))
            first_row = rows.stop
            for track in clip.shapes:
                by_key = self.values[track.mesh]
                if track.key not in by_key:
                    by_key[track.key] = np.full(len(self.matrices), resting[track.mesh, track.key])
                by_key[track.key][rows] = track.values

    def play(self, mesh: Mesh, vertices: Array) -> Array:
        return play(mesh, vertices, self.matrices, self.values[mesh.name])
