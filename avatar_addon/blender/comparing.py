"""Compare two avatars as Blender evaluates them, with no help from the exporter's own reading."""

from collections.abc import Iterator
from dataclasses import replace

import bpy
import numpy as np
from bpy import types
from mathutils.bvhtree import BVHTree

from ..animation.keys import choose_keys
from ..core.report import Report, listed
from ..core.steps import Status, Steps, offload
from ..geometry import rotations
from ..geometry.arrays import Array, length, spread
from ..model import edits
from ..model.avatar import Avatar
from ..model.deviation import MOMENTS, Deviation, joint_gaps
from . import compat
from .build.building import build_avatar
from .read.evaluator import Evaluator, editable_scene, integers
from .read.meshes import nearest_points
from .read.selection import AvatarObjects
from .read.stand_ins import with_stand_ins
from .read.takes import NLA_MIX, Take, find_takes
from .read.vrm_addon.outlines import hide_outlines
from .rollback import Rollback

_SAME_LENGTH_SECONDS = 0.002
_SHRUNK_MM = 1.0
_MOST_PAIRS_BY_NUMPY = 4_000_000


def compare(objects: AvatarObjects, avatar: Avatar, report: Report) -> Steps[Deviation]:
    """Build `avatar` beside the objects for a while. What it lacks is reported as a failure."""
    changed = {change.kind for change in avatar.changes}
    keys, _ = yield from offload("Preparing", lambda _: choose_keys(avatar, 0))
    with editable_scene() as rollback:
        scene, names = bpy.context.scene, [clip.name for clip in avatar.clips]
        hide_outlines(objects, rollback)
        objects = with_stand_ins(objects, rollback, Report())
        takes = find_takes(objects, scene, Report(), nla=NLA_MIX in names)
        source = Evaluator(objects, takes, rollback)
        root = edits.root_unit_of(avatar.with_components(source.root_unit))
        avatar = edits.under_root_unit(avatar, root)
        built = yield from build_avatar(_starting_with(avatar, takes, source.fps), keys, scene.collection)
        rollback.callback(built.remove)
        copy = Evaluator(built.objects, built.takes, rollback.enter_context(Rollback()))
        source.rest()
        copy.rest()
        if lost := [take.name for take in takes if take.name not in names and "clips" not in changed]:
            report.fail(f"The file lacks the clips {listed(lost)}.")
        if not avatar.meshes and objects.meshes:
            report.fail("The file has none of the source's meshes.")
        pair = _Pair(source, copy, avatar, dict(zip(avatar.skeleton.names, built.bones, strict=True)))
        if objects.rigs and not pair.bones:
            report.fail("The file has none of the source's bones.")
        rest, worst_key = pair.surface_gap(), (yield from _compare_keys(pair, report))
        matched = [(take, built.takes[names.index(take.name)]) for take in takes if take.name in names]
        if odd := [
            a.name for a, b in matched if abs(a.end - a.start - b.end + b.start) > _SAME_LENGTH_SECONDS * source.fps
        ]:
            report.fail(f"The clips {listed(odd)} have another length in the file.")
        surfaces, joints = yield from _compare_clips(pair, matched, everywhere=not pair.simplified)
        return Deviation(*(gap / pair.mm for gap in (rest, worst_key, surfaces / root.scale, joints / root.scale)))


def _starting_with(avatar: Avatar, takes: list[Take], fps: float) -> Avatar:
    """A clip that came through another format may count its frames from elsewhere."""
    starts = {take.name: take.start * avatar.fps / fps for take in takes}
    shifts = (starts.get(clip.name, clip.frames[0]) - clip.frames[0] for clip in avatar.clips)
    return avatar.with_clips(*(clip.retimed(1, shift) for clip, shift in zip(avatar.clips, shifts, strict=True)))


def _compare_keys(pair: "_Pair", report: Report) -> Steps[float]:
    def blocks(evaluator: Evaluator) -> list[types.ShapeKey]:
        return [block for key in evaluator.objects.keys if key.use_relative for block in key.key_blocks[1:]]

    names = list(dict.fromkeys(block.name for block in blocks(pair.source)))
    if lost := [name for name in names if name not in {block.name for block in blocks(pair.copy)}]:
        report.fail(f"The file lacks the shape keys {listed(lost)}.")
    worst = 0.0
    with Rollback() as outer:
        outer.callback(pair.source.layer.update)
        pair.source.free_keys(outer)
        for index, name in enumerate(names):
            yield Status("Comparing the shape keys", index / len(names))
            with Rollback() as rollback:
                for block in (b for evaluator in (pair.source, pair.copy) for b in blocks(evaluator) if b.name == name):
                    rollback.set(block, "value", 1.0)
                pair.source.layer.update()
                worst = max(worst, pair.surface_gap(worst))
    return worst


def _compare_clips(pair: "_Pair", matched: list[tuple[Take, Take]], *, everywhere: bool) -> Steps[tuple[float, float]]:
    frames = [take.frames() for take, _ in matched]
    total = sum(map(len, frames))
    moments, surfaces, joints, done = set(spread(total, MOMENTS).tolist()), 0.0, 0.0, 0
    for (take, twin), take_frames in zip(matched, frames, strict=True):
        pair.source.start(take)
        pair.copy.start(twin)
        for frame in take_frames:
            yield Status("Comparing the clips", done / total)
            pair.source.go(frame)
            pair.hidden = [index for index, mask in pair.source.hidden(take, np.array([frame])).items() if mask[0]]
            joints = max(joints, pair.joint_gap())
            if everywhere or done in moments:
                surfaces = max(surfaces, pair.surface_gap(surfaces))
            done += 1
    return surfaces, joints


class _Pair:
    """Both evaluators must be at rest at first."""

    def __init__(self, source: Evaluator, copy: Evaluator, avatar: Avatar, names: dict[str, str]) -> None:
        self.source, self.copy = source, copy
        self.simplified = any(change.kind == "triangles" for change in avatar.changes)
        ours, theirs = ([bone.name for rig in s.objects.rigs for bone in rig.pose.bones] for s in (source, copy))
        self.bones = [(ours.index(name), theirs.index(built)) for name, built in names.items() if name in ours]
        rests = list(self._matrices())
        self.heads, self.unbind = rests[0][:, :3, 3], [rotations.invert(rest) for rest in rests]
        self.at_rest = [_points(evaluator) for evaluator in (source, copy)]
        self.mm = avatar.mm / compat.metres_per_unit(source.scene)
        if len(self.at_rest[0]):
            self.mm = replace(avatar, source_size=float(np.ptp(self.at_rest[0], axis=0).max())).mm
        self.nearest: dict[int, Array] = {}
        self.hidden: list[int] = []
        """The source's meshes that keys hide just now."""

    def _matrices(self) -> Iterator[Array]:
        for side, evaluator in enumerate((self.source, self.copy)):
            matrices = np.concatenate([np.zeros((0, 4, 4)), *map(evaluator.bone_matrices, evaluator.objects.rigs)])
            yield matrices[[bone[side] for bone in self.bones]]

    def joint_gap(self) -> float:
        a, b = (matrices @ unbind for matrices, unbind in zip(self._matrices(), self.unbind, strict=True))
        return float(joint_gaps(a[None], b[None], self.heads, self.mm).max(initial=0))

    def surface_gap(self, known: float = 0.0) -> float:
        """From each vertex to the other's nearest, both ways. Gaps below `known` need not be exact."""
        points = [_points(evaluator) for evaluator in (self.source, self.copy)]
        if not all(map(len, points)):
            return 0.0
        if self.hidden:
            points = self._as_seen(*points)
        gap = self._to_faces if self.simplified else self._to_vertices
        return max(gap(side, points[side], points[1 - side], known) for side in (0, 1))

    def _as_seen(self, ours: Array, theirs: Array) -> list[Array]:
        """What is hidden in the source, or has shrunk to a point in the copy, is moved onto something that shows."""
        counts = [len(self.source.evaluated(obj).data.vertices) for obj in self.source.objects.meshes]
        unseen = [np.isin(np.repeat(np.arange(len(counts)), counts), self.hidden), np.zeros(len(theirs), bool)]
        triangles = _triangles(self.copy)
        unseen[1][triangles] = True
        unseen[1][triangles[length(np.ptp(theirs[triangles], axis=1)) > _SHRUNK_MM * self.mm]] = False
        pairs = zip((ours, theirs), unseen, strict=True)
        return [np.where(gone[:, None], 0 if gone.all() else points[gone.argmin()], points) for points, gone in pairs]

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
        ours, theirs = (
            _triangles(evaluator) for evaluator in ((self.source, self.copy), (self.copy, self.source))[side]
        )
        tree, used = BVHTree.FromPolygons(others.tolist(), theirs.tolist()), np.unique(ours)
        if len(points) == len(self.at_rest[side]) and side in self.nearest:  # only what has moved since rest
            used = used[(points[used] != self.at_rest[side][used]).any(axis=1)]
        self.nearest[side] = used
        return max((tree.find_nearest(point)[3] or 0.0 for point in points[used].tolist()), default=0.0)  # type: ignore[attr-defined]


def _points(evaluator: Evaluator) -> Array:
    return np.concatenate([np.zeros((0, 3)), *map(evaluator.world_positions, evaluator.objects.meshes)])


def _triangles(evaluator: Evaluator) -> Array:
    parts, count = [np.zeros((0, 3), np.int64)], 0
    for data in (evaluator.evaluated(obj).data for obj in evaluator.objects.meshes):
        parts.append(count + integers(data.loop_triangles, "vertices", 3))
        count += len(data.vertices)
    return np.concatenate(parts)
