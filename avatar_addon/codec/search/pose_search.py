"""The encoder's walk down the skeleton.

Each bone is coded against where its decoded parent has put it, so that errors do not add up along a limb.
"""

from typing import TypeAlias

import numpy as np

from ...core.steps import Progress, unwatched
from ...geometry import rotations
from ...geometry.arrays import Array, length, spread, starts_of
from ...model.avatar import Avatar
from ...model.clip import ROTATION, SCALE, TRANSLATION, Clip
from ...model.posing import skinning_matrices
from ...model.skeleton import Skeleton
from ..streams.clips import swing_twist
from ..streams.clips.channels import ONE, Group, grade_of, step_of
from ..streams.clips.runs import Runs
from ..streams.clips.schedule import Listing
from .probes import Probes, Watch
from .track_search import Goal, TrackSearch

_SCALE_SHARE = 0.1
_AXIS_RADIUS = 24
_ALL = slice(None)
Rows: TypeAlias = Array | slice


class PoseEncoder:
    """Its `search` holds the result."""

    def __init__(
        self, avatar: Avatar, skeleton: Skeleton, clips: list[Clip], listings: list[Listing], runs: Runs, unit: float
    ) -> None:
        self.skeleton, self.runs, self.unit, self.mm = skeleton, runs, unit, avatar.mm
        self.starts = starts_of(np.array([len(clip.frames) for clip in clips]))
        self.wanted = np.concatenate([skinning_matrices(avatar.skeleton, clip) for clip in clips]) @ skeleton.rest
        self.stepped = np.repeat([clip.stepped for clip in clips], [len(each.runs) for each in listings], axis=0)
        turns = (skeleton.unbind @ avatar.skeleton.rest)[:, :3, :3]  # rounding has turned each bone's axes a little
        clips = [clip.in_axes(turns) for clip in clips]
        self.translations, self.rotations, self.scales = (
            np.concatenate([getattr(clip, part) for clip in clips]) for part in ("translations", "rotations", "scales")
        )
        self.search = TrackSearch(runs)
        self._found: dict[tuple[int, int], tuple[int, Array]] = {}
        """For a part and a bone: its group's number, and the source's values."""

    def encode(self, skins: list[tuple[Array, float]], limit: float, progress: Progress) -> None:
        self.skins, self.limit = skins, limit
        self.locals = self.skeleton.local_rest @ rotations.compose(self.translations, self.rotations, self.scales)
        low, high = self.runs.range(self.locals[..., :3, :3])
        self.still = (((high - low).max(axis=(2, 3)) < 1e-3) & (self.runs.lengths > 1)[:, None])[self.runs.owners]
        self._walk(_ALL, np.ones(len(self.locals)), progress)

    def mend(self, rows: Array, room: Array) -> None:
        """Correct some frames until each uses only its share of the limit. All other frames stay as they are."""
        self._walk(rows, room, unwatched)

    def _walk(self, rows: Rows, room: Array, progress: Progress) -> None:
        skeleton = self.skeleton
        watch = Watch(skeleton, self.locals[rows], self.still[rows], self.skins, self.limit, room, self.mm)
        world: dict[int, Array] = {-1: np.broadcast_to(np.eye(4), (len(room), 4, 4))}
        for bone, parent in enumerate(skeleton.parents.tolist()):
            progress(bone / len(skeleton))
            probes, above = watch.all(bone), world[parent] @ skeleton.local_rest[bone]
            if rows is _ALL:
                self.scales[:, bone] = self._scales(bone, probes)
            if watch.slides[bone] if rows is _ALL else (TRANSLATION, bone) in self._found:
                above = above @ self._slide(bone, rows, above, watch.head(bone))
            turns = self._turn(bone, rows, above, probes)
            world[bone] = above @ rotations.affine(turns * self.scales[rows, bone, None], np.zeros(3))

    def _solve(self, group: Group, rows: Rows, goal: Goal) -> Array:
        if not isinstance(rows, slice):
            return self.search.mend(self._found[group.part, group.owner][0], rows, goal)
        index, values = len(self.search.groups), self.search.add(group, goal)
        if len(self.search.groups) > index:
            self._found[group.part, group.owner] = index, goal.values
        return values

    def _scales(self, bone: int, probes: Probes) -> Array:
        """Children cannot undo an error of scale, so its step suits everything that hangs from the bone."""
        changes = (self.scales[:, bone] - 1) * ONE
        if not changes.any():
            return self.scales[:, bone]
        below = self.wanted[:, self.skeleton.subtree(bone)][..., :3, 3] - self.wanted[:, bone, None, :3, 3]
        reach = length(below).max() + length(probes.points).max() * max(1, np.abs(self.wanted[:, bone, :3, :3]).max())
        grade = int(grade_of(np.array(min(1 / 64, 2 * _SCALE_SHARE * probes.limits.min() / reach) * ONE))) & ~3
        step = step_of(np.array(grade))
        values = (changes / step).round().astype(np.int64) * step
        if values.any():
            self.search.add_plain(Group(SCALE, bone, [grade] * 3), values)
        return 1 + values / ONE

    def _slide(self, bone: int, frames: Rows, above: Array, head: Probes) -> Array:
        slopes = (above[:, :3, :3] * self.unit / head.limits[..., None])[:, None]
        at_zero = ((above[:, :3, 3] - self.wanted[frames, bone, :3, 3]) / head.limits)[:, None]

        def errors(rows: Rows, values: Array) -> Array:
            return at_zero[rows] + np.einsum("fpij,fj->fpi", slopes[rows], values)

        source = self.translations[frames, bone] / self.unit
        goal = Goal(source, errors(_ALL, source), slopes, errors, head.burdens, self.stepped[:, bone, TRANSLATION])
        values = self._solve(Group(TRANSLATION, bone), frames, goal)
        return rotations.affine(np.broadcast_to(np.eye(3), (len(values), 3, 3)), values * self.unit)

    def _turn(self, bone: int, frames: Rows, above: Array, probes: Probes) -> Array:
        weights = 1 / probes.limits[..., None]
        levers, wanted = probes.points * weights, self.wanted[frames, bone]
        at_head = (above - wanted)[:, None, :3, 3] * weights - levers @ wanted[:, :3, :3].swapaxes(1, 2)
        levers = levers * self.scales[frames, bone, None]
        if found := self._found.get((ROTATION, bone)):
            axis, source = np.array(self.search.groups[found[0]].axis), found[1][frames]
        elif frames is not _ALL or length(at_head + levers @ above[:, :3, :3].swapaxes(1, 2)).max() <= 1:
            return np.broadcast_to(np.eye(3), (len(above), 3, 3))
        else:
            axis = _twist_axis(levers)
            source = swing_twist.to_angles(self.rotations[:, bone], axis, self.starts) * ONE

        def matrices(values: Array) -> Array:
            return rotations.to_matrix(swing_twist.to_rotations(values / ONE, axis))

        def errors(rows: Rows, values: Array) -> Array:
            return at_head[rows] + levers[rows] @ (above[rows, :3, :3] @ matrices(values)).swapaxes(1, 2)

        at_source, nudge = errors(_ALL, source), ONE * 1e-5
        slopes = np.stack([errors(_ALL, source + nudge * way) - at_source for way in np.eye(3)], axis=3) / nudge
        goal = Goal(source, at_source, slopes, errors, probes.burdens, self.stepped[:, bone, ROTATION])
        return matrices(self._solve(Group(ROTATION, bone, axis=tuple(axis.tolist())), frames, goal))


def _twist_axis(levers: Array) -> Array:
    """The bone's own Y, unless what it moves lies clearly along another line."""
    points = levers[spread(len(levers), 16)].reshape(-1, 3)
    axis = np.linalg.eigh((points * length(points)[:, None]).T @ points)[1][:, 2]
    widths = [length(np.cross(points, line)).max() for line in (axis, np.array([0.0, 1.0, 0.0]))]
    if widths[0] > 0.85 * widths[1]:
        return np.array([0, 1, 0])
    return (axis * (_AXIS_RADIUS if axis[1] >= 0 else -_AXIS_RADIUS)).round().astype(np.int64)
