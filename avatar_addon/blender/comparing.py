"""Compare two avatars as Blender evaluates them, with no help from the exporter's own reading.

The file's avatar is built beside the source's objects. Both are put at rest, given each shape key in turn, and played
through each clip. In every pose the surfaces are compared by their Hausdorff distance: between vertices, or from
vertices to faces if the file has been simplified. Distances are in the scene's units until they are reported.
"""

from dataclasses import dataclass, replace
from typing import TypeAlias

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
"""A triangle no larger than this counts as shrunk to a point."""
_MOST_PAIRS_BY_NUMPY = 4_000_000
"""Below this many pairs of points, all distances are computed at once. Above it, a k-d tree saves the memory."""
_LEAST_SHARE_UNSIMPLIFIED = 0.98
"""Of the source's triangles. Importers differ in which degenerate ones they drop."""
_SOURCE = 0
_COPY = 1

_Match: TypeAlias = tuple[Take, Take]
"""A take of the source, and the copy's take of the same name."""


@dataclass(frozen=True)
class Expected:
    """What the file must have of its source. A format may not hold it, or the user may have left it out."""

    meshes: bool = True
    every_clip: bool = True
    every_key: bool = True


def compare(objects: AvatarObjects, avatar: Avatar, expected: Expected, report: Report) -> Steps[Deviation]:
    """Build `avatar` beside the objects for a while. What it lacks is reported as a failure."""
    keys, _ = yield from offload("Preparing", lambda _: choose_keys(avatar, 0))
    with editable_scene() as rollback:
        scene = bpy.context.scene
        hide_outlines(objects, rollback)
        objects = with_stand_ins(objects, rollback, Report())
        takes = find_takes(objects, scene, Report(), nla=any(clip.name == NLA_MIX for clip in avatar.clips))
        avatar = _with_names_of(takes, avatar)
        clip_names = [clip.name for clip in avatar.clips]
        source = Evaluator(objects, takes, rollback)

        root = edits.root_unit_of(avatar.with_components(source.root_unit))
        avatar = edits.under_root_unit(avatar, root)
        built = yield from build_avatar(_starting_with(avatar, takes, source.fps), keys, scene.collection)
        rollback.callback(built.remove)
        copy = Evaluator(built.objects, built.takes, rollback.enter_context(Rollback()))

        source.rest()
        copy.rest()
        _check_nothing_is_lost(objects, takes, avatar, expected, report)
        pair = _Pair(source, copy, avatar, dict(zip(avatar.skeleton.names, built.bones, strict=True)))
        if objects.rigs and not pair.shared_bones:
            report.fail("The file has none of the source's bones.")
        rest_gap = pair.surface_gap()
        key_gap = (yield from _compare_keys(pair, expected, report)) if expected.meshes else 0.0

        matches = [(take, built.takes[clip_names.index(take.name)]) for take in takes if take.name in clip_names]
        _check_lengths(matches, source.fps, report)
        surface_gap, joint_gap = yield from _compare_clips(pair, matches, every_frame=not pair.is_simplified)
        return Deviation(
            rest_mm=rest_gap / pair.mm,
            shape_keys_mm=key_gap / pair.mm,
            clips_mm=surface_gap / root.scale / pair.mm,
            joints_mm=joint_gap / root.scale / pair.mm,
        )


def _with_names_of(takes: list[Take], avatar: Avatar) -> Avatar:
    """FBX puts other names around a clip's, and BVH and COLLADA may give it none. Such clips get their take's."""
    own_names = [clip.name for clip in avatar.clips]
    unmatched = [take.name for take in takes if take.name not in own_names]
    names = {}
    for name in own_names:
        is_matched = any(take.name == name for take in takes)
        alike = [other for other in unmatched if f"|{other}|" in f"|{name}|" or f"|{name}|" in f"|{other}|"]
        if len(own_names) == 1:
            alike = alike or unmatched[:1]
        names[name] = name if is_matched or not alike else max(alike, key=len)
        if names[name] in unmatched:
            unmatched.remove(names[name])
    return edits.rename_clips(avatar, names)


def _starting_with(avatar: Avatar, takes: list[Take], fps: float) -> Avatar:
    """A clip that came through another format may count its frames from elsewhere."""
    starts = {take.name: take.start * avatar.fps / fps for take in takes}
    clips = []
    for clip in avatar.clips:
        shift = starts.get(clip.name, clip.frames[0]) - clip.frames[0]
        clips.append(clip.retimed(1, shift))
    return avatar.with_clips(*clips)


def _check_nothing_is_lost(
    objects: AvatarObjects, takes: list[Take], avatar: Avatar, expected: Expected, report: Report
) -> None:
    clip_names = {clip.name for clip in avatar.clips}
    lost = [take.name for take in takes if take.name not in clip_names]
    if lost and expected.every_clip:
        report.fail(f"The file lacks the clips {listed(lost)}.")
    if objects.meshes and expected.meshes and not avatar.meshes:
        report.fail("The file has none of the source's meshes.")


def _check_lengths(matches: list[_Match], fps: float, report: Report) -> None:
    differing = []
    for take, copied in matches:
        difference = take.end - take.start - copied.end + copied.start
        if abs(difference) > _SAME_LENGTH_SECONDS * fps:
            differing.append(take.name)
    if differing:
        report.fail(f"The clips {listed(differing)} have another length in the file.")


def _shape_keys(evaluator: Evaluator) -> list[types.ShapeKey]:
    """The relative ones, without each mesh's basis."""
    relative = [key for key in evaluator.objects.keys if key.use_relative]
    return [block for key in relative for block in key.key_blocks[1:]]


def _compare_keys(pair: "_Pair", expected: Expected, report: Report) -> Steps[float]:
    """The largest gap between the surfaces with any one shape key at 1."""
    source_blocks = _shape_keys(pair.source)
    copy_blocks = _shape_keys(pair.copy)
    names = list(dict.fromkeys(block.name for block in source_blocks))
    copy_names = {block.name for block in copy_blocks}
    lost = [name for name in names if name not in copy_names]
    if not expected.every_key:
        names = [name for name in names if name in copy_names]
    elif lost:
        report.fail(f"The file lacks the shape keys {listed(lost)}.")
    worst = 0.0
    with Rollback() as outer:
        outer.callback(pair.source.layer.update)
        pair.source.mute_key_drivers(outer)
        for index, name in enumerate(names):
            yield Status("Comparing the shape keys", index / len(names))
            with Rollback() as rollback:
                for block in (*source_blocks, *copy_blocks):
                    if block.name == name:
                        rollback.set(block, "value", 1.0)
                pair.source.layer.update()
                worst = max(worst, pair.surface_gap(worst))
    return worst


def _compare_clips(pair: "_Pair", matches: list[_Match], *, every_frame: bool) -> Steps[tuple[float, float]]:
    """The largest gaps between the surfaces and between the joints. Joints are always compared on every frame."""
    frames = [take.frames() for take, _ in matches]
    total = sum(map(len, frames))
    sampled = set(spread(total, MOMENTS).tolist())
    surface_gap = 0.0
    joint_gap = 0.0
    done = 0
    for (take, copied), take_frames in zip(matches, frames, strict=True):
        pair.source.start(take)
        pair.copy.start(copied)
        for frame in take_frames:
            yield Status("Comparing the clips", done / total)
            pair.source.go_to(frame)  # both are in one scene, so the copy follows
            hidden = pair.source.hidden(take, np.array([frame]))
            pair.hidden = [index for index, mask in hidden.items() if mask[0]]
            joint_gap = max(joint_gap, pair.joint_gap())
            if every_frame or done in sampled:
                surface_gap = max(surface_gap, pair.surface_gap(surface_gap))
            done += 1
    return surface_gap, joint_gap


class _Pair:
    """Measures between the source and its copy in their present pose. Both evaluators must be at rest at first."""

    def __init__(self, source: Evaluator, copy: Evaluator, avatar: Avatar, built_names: dict[str, str]) -> None:
        """`built_names` gives the copy's name for each of the avatar's bones."""
        self.source = source
        self.copy = copy
        self._sides = source, copy
        has_fewer_triangles = avatar.triangle_count < _LEAST_SHARE_UNSIMPLIFIED * len(_triangles(source))
        self.is_simplified = has_fewer_triangles or any(change.kind == "triangles" for change in avatar.changes)

        source_bones = _bone_names(source)
        copy_bones = _bone_names(copy)
        self.shared_bones = [
            (source_bones.index(name), copy_bones.index(built))
            for name, built in built_names.items()
            if name in source_bones
        ]
        """Each one's index among the pose bones of either side."""
        rests = [self._bone_matrices(_SOURCE), self._bone_matrices(_COPY)]
        self._heads = rests[_SOURCE][:, :3, 3]
        self._unbind = [rotations.invert(rest) for rest in rests]

        self._rest_points = [_points(source), _points(copy)]
        self.mm = avatar.mm / compat.metres_per_unit(source.scene)
        """The length that counts as one millimetre, in the scene's units."""
        if len(self._rest_points[_SOURCE]):
            source_size = float(np.ptp(self._rest_points[_SOURCE], axis=0).max())
            self.mm = replace(avatar, source_size=source_size).mm

        self.hidden: list[int] = []
        """The source's meshes that keys hide on the present frame."""
        self._partners: dict[int, Array] = {}
        """By side: (V,) a near vertex of the other side for each vertex."""
        self._measured_at_rest: set[int] = set()

    def _bone_matrices(self, side: int) -> Array:
        """(B, 4, 4) the shared bones in world space."""
        evaluator = self._sides[side]
        matrices = np.concatenate([np.zeros((0, 4, 4)), *map(evaluator.bone_matrices, evaluator.objects.rigs)])
        return matrices[[indices[side] for indices in self.shared_bones]]

    def joint_gap(self) -> float:
        source_skinning = self._bone_matrices(_SOURCE) @ self._unbind[_SOURCE]
        copy_skinning = self._bone_matrices(_COPY) @ self._unbind[_COPY]
        gaps = joint_gaps(source_skinning[None], copy_skinning[None], self._heads, self.mm)
        return float(gaps.max(initial=0))

    def surface_gap(self, known: float = 0.0) -> float:
        """From each vertex to the other's nearest, both ways. Gaps below `known` need not be exact."""
        source_points = _points(self.source)
        copy_points = _points(self.copy)
        if not len(source_points) or not len(copy_points):
            return 0.0
        if self.hidden:
            source_points = _without_unseen(source_points, self._hidden_vertices())
            copy_points = _without_unseen(copy_points, self._shrunk_vertices(copy_points))
        if self.is_simplified:
            forwards = self._gap_to_faces(_SOURCE, source_points, copy_points)
            backwards = self._gap_to_faces(_COPY, copy_points, source_points)
        else:
            forwards = self._gap_to_vertices(_SOURCE, source_points, copy_points, known)
            backwards = self._gap_to_vertices(_COPY, copy_points, source_points, known)
        return max(forwards, backwards)

    def _hidden_vertices(self) -> Array:
        """(V,) whether each of the source's vertices is in a hidden mesh."""
        counts = [len(self.source.evaluated(obj).data.vertices) for obj in self.source.objects.meshes]
        mesh_of_vertex = np.repeat(np.arange(len(counts)), counts)
        return np.isin(mesh_of_vertex, self.hidden)

    def _shrunk_vertices(self, points: Array) -> Array:
        """(V,) whether each of the copy's (V, 3) points has triangles, and all have shrunk. That is how it hides."""
        triangles = _triangles(self.copy)
        extents = length(np.ptp(points[triangles], axis=1))
        is_shrunk = np.zeros(len(points), bool)
        is_shrunk[triangles] = True
        is_shrunk[triangles[extents > _SHRUNK_MM * self.mm]] = False
        return is_shrunk

    def _gap_to_vertices(self, side: int, points: Array, others: Array, known: float) -> float:
        """The largest distance from one side's (V, 3) points to the nearest of the other's (W, 3), in world space.

        Each vertex keeps its partner from the last pose until that is farther away than `known`.
        """
        partners = self._partners.get(side)
        if partners is None or len(partners) != len(points) or partners.max() >= len(others):
            partners = nearest_points(others, points)
            self._partners[side] = partners
        stale = np.flatnonzero(length(points - others[partners]) > known)
        if len(stale) * len(others) < _MOST_PAIRS_BY_NUMPY:
            partners[stale] = length(points[stale, None] - others).argmin(axis=1)
        else:
            partners[stale] = nearest_points(others, points[stale])
        return float(length(points - others[partners]).max())

    def _gap_to_faces(self, side: int, points: Array, others: Array) -> float:
        """The largest distance from one side's (V, 3) points to the faces on the other's (W, 3), in world space.

        After the first call, only the vertices that have moved from rest are measured.
        """
        vertices = np.unique(_triangles(self._sides[side]))
        other_triangles = _triangles(self._sides[1 - side])
        tree = BVHTree.FromPolygons(others.tolist(), other_triangles.tolist())
        rest = self._rest_points[side]
        if len(points) == len(rest) and side in self._measured_at_rest:
            has_moved = (points[vertices] != rest[vertices]).any(axis=1)
            vertices = vertices[has_moved]
        self._measured_at_rest.add(side)
        hits = map(tree.find_nearest, points[vertices].tolist())  # type: ignore[attr-defined]
        return max((distance or 0.0 for _place, _normal, _face, distance in hits), default=0.0)


def _without_unseen(points: Array, is_unseen: Array) -> Array:
    """The (V, 3) points, with those of a (V,) mask moved onto one that shows, so that all keep their indices."""
    substitute = 0 if is_unseen.all() else points[is_unseen.argmin()]
    return np.where(is_unseen[:, None], substitute, points)


def _bone_names(evaluator: Evaluator) -> list[str]:
    return [bone.name for rig in evaluator.objects.rigs for bone in rig.pose.bones]


def _points(evaluator: Evaluator) -> Array:
    """(V, 3) the evaluated vertices of all meshes, end to end, in world space."""
    return np.concatenate([np.zeros((0, 3)), *map(evaluator.world_positions, evaluator.objects.meshes)])


def _triangles(evaluator: Evaluator) -> Array:
    """(T, 3) indices into `_points`."""
    parts = [np.zeros((0, 3), np.int64)]
    first_vertex = 0
    for obj in evaluator.objects.meshes:
        data = evaluator.evaluated(obj).data
        parts.append(first_vertex + integers(data.loop_triangles, "vertices", 3))
        first_vertex += len(data.vertices)
    return np.concatenate(parts)
