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
    """(B, 4, 4) as columns: each head and three points 3 cm from it, in homogeneous coordinates."""
    points = heads[:, None] + np.vstack([np.zeros(3), np.eye(3)]) * SHELL_MM * mm
    return np.concatenate([points, np.ones((len(heads), 4, 1))], axis=2).transpose(0, 2, 1)


def joint_gaps(source: Array, other: Array, heads: Array, mm: float) -> Array:
    """(F, B, 4) distances at the shell's points, between two sets of (F, B, 4, 4) skinning matrices."""
    return np.linalg.norm(((source - other) @ shell(heads, mm))[:, :, :3], axis=2)


def shape_key_gap(source: Mesh, other: Mesh) -> float:
    """The largest distance with any one key at 1."""
    rest, count = other.shaped() - source.shaped(), len(source.positions)
    worst = 0.0
    for a, b in zip(source.shape_keys, other.shape_keys, strict=True):
        if not a.muted:
            gaps = rest + (1 - a.value) * (b.dense(count) - a.dense(count))
            worst = max(worst, float(length(gaps).max(initial=0)))
    return worst


@dataclass(frozen=True)
class ClipGaps:
    """The largest distances over some clips."""

    by_vertex: list[Array]
    """(V,) for each mesh."""
    vertices_by_frame: Array
    joints_by_frame: Array


def clip_gaps(source: Avatar, other: Avatar) -> ClipGaps:
    """Compare on every frame of the source's clips, end to end."""
    by_vertex = [np.zeros(len(mesh.positions)) for mesh in source.meshes]
    by_frame, joints = np.zeros(source.frame_count), np.zeros(source.frame_count)
    sets = [list(patches(mesh.skin)) for mesh in source.meshes]
    done = 0
    for batch in _batches(source, other):
        a, b = (_Motion(avatar, [pair[side] for pair in batch]) for side, avatar in enumerate((source, other)))
        rows = slice(done, done := done + len(a.matrices))
        if source.skeleton.names == other.skeleton.names:
            gaps = joint_gaps(a.matrices, b.matrices, source.skeleton.heads, source.mm)
            joints[rows] = gaps.max(axis=(1, 2), initial=0)
        for mesh, twin, worst, vertex_sets in zip(source.meshes, other.meshes, by_vertex, sets, strict=True):
            for vertices in vertex_sets:
                gaps = a.play(mesh, vertices) - b.play(twin, vertices)
                squares = np.einsum("ncf,ncf->nf", gaps, gaps)
                worst[vertices] = np.maximum(worst[vertices], np.sqrt(squares.max(axis=1)))
                by_frame[rows] = np.maximum(by_frame[rows], np.sqrt(squares.max(axis=0)))
    return ClipGaps(by_vertex, by_frame, joints)


def measure(source: Avatar, other: Avatar, gaps: ClipGaps | None = None) -> Deviation:
    """Pass `gaps` if they are already known."""
    gaps = gaps or clip_gaps(source, other)
    pairs = list(zip(source.meshes, other.meshes, strict=True))
    rest = max((float(length(a.shaped() - b.shaped()).max(initial=0)) for a, b in pairs), default=0.0)
    keys = max((shape_key_gap(a, b) for a, b in pairs), default=0.0)
    figures = rest, keys, gaps.vertices_by_frame.max(initial=0), gaps.joints_by_frame.max(initial=0)
    return Deviation(*(float(figure) / source.mm for figure in figures))


def _batches(source: Avatar, other: Avatar) -> list[list[tuple[Clip, Clip]]]:
    """Short clips together and long ones in pieces, so that neither calls nor memory add up."""
    batches: list[list[tuple[Clip, Clip]]] = []
    filled = FRAMES_AT_ONCE
    for a, b in zip(source.clips, other.clips, strict=True):
        alike = len(a.frames) == len(b.frames) and np.allclose(a.frames, b.frames, rtol=0, atol=1e-2)
        b = b if alike else b.at(a.frames)
        for first in range(0, len(a.frames), FRAMES_AT_ONCE):
            if filled >= FRAMES_AT_ONCE:
                batches.append([])
                filled = 0
            rows = slice(first, first + FRAMES_AT_ONCE)
            batches[-1].append((a.take(rows), b.take(rows)))
            filled += len(a.frames[rows])
    return batches


class _Motion:
    """Several clips end to end."""

    def __init__(self, avatar: Avatar, clips: list[Clip]) -> None:
        self.matrices = np.concatenate([skinning_matrices(avatar.skeleton, clip) for clip in clips])
        resting = {(mesh.name, key.name): key.value for mesh in avatar.meshes for key in mesh.shape_keys}
        self.values: dict[str, dict[str, Array]] = {mesh.name: {} for mesh in avatar.meshes}
        done = 0
        for clip in clips:
            for track in clip.shapes:
                at_rest = np.full(len(self.matrices), resting[track.mesh, track.key])
                self.values[track.mesh].setdefault(track.key, at_rest)[done : done + len(clip.frames)] = track.values
            done += len(clip.frames)

    def play(self, mesh: Mesh, vertices: Array) -> Array:
        return play(mesh, vertices, self.matrices, self.values[mesh.name])
