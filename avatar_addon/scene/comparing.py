"""Compare two avatars as Blender evaluates them, with no help from the exporter's own reading."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import bpy
import numpy as np
from mathutils.bvhtree import BVHTree

from ..model import rotations
from ..model.arrays import Array, length, spread
from ..model.avatar import Avatar
from ..model.curves import choose_keys
from ..model.deviation import MOMENTS, Deviation, joint_gaps
from ..model.report import Report, listed
from ..model.steps import Status, Steps, offload
from .borrowing import Loan
from .building import build_avatar
from .cast import Cast
from .read_mesh import nearest_points
from .stage import Stage, editable_scene, integers
from .takes import NLA_MIX, Take, find_takes

_SAME_LENGTH_SECONDS = 0.002
_MOST_PAIRS_BY_NUMPY = 4_000_000


def compare(cast: Cast, avatar: Avatar, report: Report) -> Steps[Deviation]:
    """Build `avatar` beside the cast for a while. What it lacks is reported as a failure."""
    changed = {change.kind for change in avatar.changes}
    keys, _ = yield from offload("Preparing", lambda _: choose_keys(avatar, 0))
    with editable_scene() as loan:
        scene, names = bpy.context.scene, [clip.name for clip in avatar.clips]
        takes = find_takes(cast, scene, Report(), nla=NLA_MIX in names)
        source = Stage(cast, takes, loan)
        built = yield from build_avatar(_starting_with(avatar, takes, source.fps), keys, scene.collection)
        loan.callback(built.remove)
        copy = Stage(built.cast, built.takes, loan.enter_context(Loan()))
        source.rest()
        copy.rest()
        if lost := [take.name for take in takes if take.name not in names and "clips" not in changed]:
            report.fail(f"The file lacks the clips {listed(lost)}.")
        if not avatar.meshes and cast.meshes:
            report.fail("The file has none of the source's meshes.")
        pair = _Pair(source, copy, avatar, dict(zip(avatar.skeleton.names, built.bones, strict=True)))
        if cast.rigs and not pair.bones:
            report.fail("The file has none of the source's bones.")
        rest, worst_key = pair.surface_gap(), (yield from _compare_keys(pair, report))
        matched = [(take, built.takes[names.index(take.name)]) for take in takes if take.name in names]
        if odd := [
            a.name for a, b in matched if abs(a.end - a.start - b.end + b.start) > _SAME_LENGTH_SECONDS * source.fps
        ]:
            report.fail(f"The clips {listed(odd)} have another length in the file.")
        surfaces, joints = yield from _compare_clips(pair, matched, everywhere=not pair.simplified)
        return Deviation(*(gap / pair.mm for gap in (rest, worst_key, surfaces, joints)))


def _starting_with(avatar: Avatar, takes: list[Take], fps: float) -> Avatar:
    """A clip that came through another format may count its frames from elsewhere."""
    starts = {take.name: take.start * avatar.fps / fps for take in takes}
    shifts = (starts.get(clip.name, clip.frames[0]) - clip.frames[0] for clip in avatar.clips)
    return avatar.with_clips(*(clip.retimed(1, shift) for clip, shift in zip(avatar.clips, shifts, strict=True)))


def _compare_keys(pair: "_Pair", report: Report) -> Steps[float]:
    def blocks(stage: Stage) -> list[Any]:
        return [block for key in stage.cast.keys if key.use_relative for block in key.key_blocks[1:]]

    names = list(dict.fromkeys(block.name for block in blocks(pair.source)))
    if lost := [name for name in names if name not in {block.name for block in blocks(pair.copy)}]:
        report.fail(f"The file lacks the shape keys {listed(lost)}.")
    worst = 0.0
    with Loan() as outer:
        outer.callback(pair.source.layer.update)
        pair.source.free_keys(outer)
        for index, name in enumerate(names):
            yield Status("Comparing the shape keys", index / len(names))
            with Loan() as loan:
                for block in (b for stage in (pair.source, pair.copy) for b in blocks(stage) if b.name == name):
                    loan.set(block, "value", 1.0)
                pair.source.layer.update()
                worst = max(worst, pair.surface_gap(worst))
    return worst


def _compare_clips(pair: "_Pair", matched: list[tuple[Take, Take]], *, everywhere: bool) -> Steps[tuple[float, float]]:
    frames = [take.frames() for take, _ in matched]
    total = sum(map(len, frames))
    moments, surfaces, joints, done = set(spread(total, MOMENTS).tolist()), 0.0, 0.0, 0
    for (take, twin), own in zip(matched, frames, strict=True):
        pair.source.start(take)
        pair.copy.start(twin)
        for frame in own:
            yield Status("Comparing the clips", done / total)
            pair.source.go(frame)
            joints = max(joints, pair.joint_gap())
            if everywhere or done in moments:
                surfaces = max(surfaces, pair.surface_gap(surfaces))
            done += 1
    return surfaces, joints


class _Pair:
    """Both stages must be at rest at first."""

    def __init__(self, source: Stage, copy: Stage, avatar: Avatar, names: dict[str, str]) -> None:
        self.source, self.copy = source, copy
        self.simplified = any(change.kind == "triangles" for change in avatar.changes)
        own, theirs = ([bone.name for rig in s.cast.rigs for bone in rig.pose.bones] for s in (source, copy))
        self.bones = [(own.index(name), theirs.index(built)) for name, built in names.items() if name in own]
        rests = list(self._matrices())
        self.heads, self.unbind = rests[0][:, :3, 3], [rotations.invert(rest) for rest in rests]
        self.at_rest = [_points(stage) for stage in (source, copy)]
        self.mm = avatar.mm
        if len(self.at_rest[0]):
            self.mm = replace(avatar, source_size=float(np.ptp(self.at_rest[0], axis=0).max())).mm
        self.nearest: dict[int, Array] = {}

    def _matrices(self) -> Iterator[Array]:
        for side, stage in enumerate((self.source, self.copy)):
            matrices = np.concatenate([np.zeros((0, 4, 4)), *map(stage.bone_matrices, stage.cast.rigs)])
            yield matrices[[bone[side] for bone in self.bones]]

    def joint_gap(self) -> float:
        a, b = (matrices @ unbind for matrices, unbind in zip(self._matrices(), self.unbind, strict=True))
        return float(joint_gaps(a[None], b[None], self.heads, self.mm).max(initial=0))

    def surface_gap(self, known: float = 0.0) -> float:
        """From each vertex to the other's nearest, both ways. Gaps below `known` need not be exact."""
        points = [_points(stage) for stage in (self.source, self.copy)]
        if not all(map(len, points)):
            return 0.0
        gap = self._to_faces if self.simplified else self._to_vertices
        return max(gap(side, points[side], points[1 - side], known) for side in (0, 1))

    def _to_vertices(self, side: int, points: Array, others: Array, known: float) -> float:
        """Each vertex keeps its partner from the last pose until that is too far away."""
        nearest = self.nearest.get(side)
        if nearest is None or len(nearest) != len(points) or nearest.max() >= len(others):
            nearest = self.nearest[side] = nearest_points(others, points)
        rows = np.flatnonzero(length(points - others[nearest]) > known)
        if len(rows) * len(others) < _MOST_PAIRS_BY_NUMPY:
            nearest[rows] = length(points[rows, None] - others).argmin(axis=1)
        else:
            nearest[rows] = nearest_points(others, points[rows])
        return float(length(points - others[nearest]).max())

    def _to_faces(self, side: int, points: Array, others: Array, _known: float) -> float:
        own, theirs = (_triangles(stage) for stage in ((self.source, self.copy), (self.copy, self.source))[side])
        tree, used = BVHTree.FromPolygons(others.tolist(), theirs.tolist()), np.unique(own)
        if len(points) == len(self.at_rest[side]) and side in self.nearest:  # only what has moved since rest
            used = used[(points[used] != self.at_rest[side][used]).any(axis=1)]
        self.nearest[side] = used
        return max((tree.find_nearest(point)[3] or 0.0 for point in points[used].tolist()), default=0.0)


def _points(stage: Stage) -> Array:
    return np.concatenate([np.zeros((0, 3)), *map(stage.world_positions, stage.cast.meshes)])


def _triangles(stage: Stage) -> Array:
    parts, count = [np.zeros((0, 3), np.int64)], 0
    for data in (stage.evaluated(thing).data for thing in stage.cast.meshes):
        parts.append(count + integers(data.loop_triangles, "vertices", 3))
        count += len(data.vertices)
    return np.concatenate(parts)
