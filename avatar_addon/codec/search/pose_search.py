"""The encoder's walk down the skeleton.

Each bone is coded against where its decoded parent has put it, so that errors do not add up along a limb.
"""

from dataclasses import dataclass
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
from ..streams.clips.channels import ONE, Group, exact_grade_of, step_of
from ..streams.clips.runs import Runs
from ..streams.clips.schedule import Listing
from .probes import BoneSkin, Probes, SkeletonProbes
from .track_search import Goal, TrackSearch

_STILL_EXTENT = 1e-3
"""A bone is still over a run if no entry of its local rotation and scale varies by as much."""
_SCALE_SHARE = 0.1
"""Of the tolerance, for the error of each bone's scale."""
_COARSEST_SCALE_STEP = 1 / 64
_NUDGE_RADIANS = 1e-5
"""For derivatives by finite differences."""
_TWIST_AXIS_RADIUS = 24
"""The length of a twist's axis in integers."""
_TWIST_SAMPLED_FRAMES = 16
_NARROWER_THAN_Y = 0.85
"""Another twist axis costs bits, so the probes must lie this much closer to it than to Y."""

Frames: TypeAlias = Array | slice
_ALL_FRAMES = slice(None)


@dataclass(frozen=True)
class _Coded:
    group_number: int
    source: Array
    """(F, 3) in the channels' units."""


class PoseEncoder:
    """Its `search` holds the result.

    `skeleton` is the decoded one, and `clips` have only their stored frames, F in all. `translation_unit` is a
    translation channel's 1. `limit` is the tolerance, in the avatar's units.
    """

    def __init__(
        self,
        avatar: Avatar,
        skeleton: Skeleton,
        clips: list[Clip],
        listings: list[Listing],
        skins: list[BoneSkin],
        *,
        translation_unit: float,
        limit: float,
    ) -> None:
        self._skeleton = skeleton
        self._skins = skins
        self._translation_unit = translation_unit
        self._limit = limit
        self._mm = avatar.mm
        runs = Runs(np.array([run for listing in listings for run in listing.runs]))
        self.search = TrackSearch(runs)
        self._coded: dict[tuple[int, int], _Coded] = {}
        """By part and bone."""

        self._clip_starts = starts_of(np.array([len(clip.frames) for clip in clips]))
        run_counts = [len(listing.runs) for listing in listings]
        self._stepped = np.repeat([clip.stepped for clip in clips], run_counts, axis=0)
        """(R, B, 3) by run, bone and part."""
        self._wanted = np.concatenate([skinning_matrices(avatar.skeleton, clip) for clip in clips]) @ skeleton.rest
        """(F, B, 4, 4) from each decoded bone's space to the world, as the source moves it."""

        # Rounding has turned each bone's axes a little.
        axis_changes = (skeleton.unbind @ avatar.skeleton.rest)[:, :3, :3]
        clips = [clip.in_axes(axis_changes) for clip in clips]
        self._translations = np.concatenate([clip.translations for clip in clips])
        self._rotations = np.concatenate([clip.rotations for clip in clips])
        self._scales = np.concatenate([clip.scales for clip in clips])
        self._local_poses = skeleton.local_rest @ rotations.compose(self._translations, self._rotations, self._scales)
        extents = runs.extent(self._local_poses[..., :3, :3]).max(axis=(2, 3))
        is_still_in_run = (extents < _STILL_EXTENT) & (runs.lengths > 1)[:, None]
        self._is_still = is_still_in_run[runs.owners]

    def encode(self, progress: Progress) -> None:
        self._walk(_ALL_FRAMES, np.ones(len(self._local_poses)), progress)

    def correct(self, frames: Array, share: float) -> None:
        """Correct (N,) frames until they use only a share of the limit. All other frames stay as they are."""
        self._walk(frames, np.full(len(frames), share), unwatched)

    def _walk(self, frames: Frames, shares: Array, progress: Progress) -> None:
        """With `_ALL_FRAMES` it makes the tracks. With an array of frames it only corrects those that there are."""
        skeleton = self._skeleton
        all_probes = SkeletonProbes(
            skeleton,
            self._local_poses[frames],
            self._is_still[frames],
            self._skins,
            limit=self._limit,
            shares=shares,
            mm=self._mm,
        )
        decoded_poses: dict[int, Array] = {-1: _identities(len(shares), 4)}
        for bone, parent in enumerate(skeleton.parents.tolist()):
            progress(bone / len(skeleton))
            probes = all_probes.of_bone(bone)
            if frames is _ALL_FRAMES:
                self._scales[:, bone] = self._code_scales(bone, probes)
                slides = all_probes.slides[bone]
            else:
                slides = (TRANSLATION, bone) in self._coded
            to_world = decoded_poses[parent] @ skeleton.local_rest[bone]
            if slides:
                to_world = to_world @ self._code_translations(bone, frames, to_world, all_probes.at_head(bone))
            turns = self._code_rotations(bone, frames, to_world, probes)
            decoded_poses[bone] = to_world @ rotations.affine(turns * self._scales[frames, bone, None], np.zeros(3))

    def _code(self, group: Group, frames: Frames, goal: Goal) -> Array:
        """Returns the (N, 3) decoded values of the frames."""
        if not isinstance(frames, slice):
            return self.search.correct_again(self._coded[group.part, group.owner].group_number, frames, goal)
        number = len(self.search.groups)
        values = self.search.add(group, goal)
        was_kept = len(self.search.groups) > number
        if was_kept:
            self._coded[group.part, group.owner] = _Coded(number, goal.values)
        return values

    def _code_scales(self, bone: int, probes: Probes) -> Array:
        """Returns the (F, 3) decoded scales.

        Children cannot undo an error of scale, so its step suits everything that hangs from the bone.
        """
        source = (self._scales[:, bone] - 1) * ONE
        if not source.any():
            return self._scales[:, bone]
        to_heads = self._wanted[:, self._skeleton.subtree(bone)][..., :3, 3] - self._wanted[:, bone, None, :3, 3]
        stretch = max(1, np.abs(self._wanted[:, bone, :3, :3]).max())
        reach = length(to_heads).max() + length(probes.points).max() * stretch
        grade = exact_grade_of(min(_COARSEST_SCALE_STEP, 2 * _SCALE_SHARE * probes.limits.min() / reach) * ONE)
        step = step_of(np.array(grade))
        values = (source / step).round().astype(np.int64) * step
        if values.any():
            self.search.add_exact(Group(SCALE, bone, [grade] * 3), values)
        return 1 + values / ONE

    def _code_translations(self, bone: int, frames: Frames, to_world: Array, head: Probes) -> Array:
        """Returns (N, 4, 4) decoded translations. `to_world` (N, 4, 4) is the bone's pose without them."""
        slopes = (to_world[:, :3, :3] * self._translation_unit / head.limits[..., None])[:, None]
        errors_at_zero = ((to_world[:, :3, 3] - self._wanted[frames, bone, :3, 3]) / head.limits)[:, None]

        def errors(rows: Frames, values: Array) -> Array:
            return errors_at_zero[rows] + np.einsum("fpij,fj->fpi", slopes[rows], values)

        source = self._translations[frames, bone] / self._translation_unit
        stepped = self._stepped[:, bone, TRANSLATION]
        goal = Goal(source, errors(_ALL_FRAMES, source), slopes, errors, head.burdens, stepped)
        values = self._code(Group(TRANSLATION, bone), frames, goal)
        return rotations.affine(_identities(len(values), 3), values * self._translation_unit)

    def _code_rotations(self, bone: int, frames: Frames, to_world: Array, probes: Probes) -> Array:
        """Returns (N, 3, 3) decoded rotations. `to_world` (N, 4, 4) is the bone's pose without them or its scale."""
        # Every length is divided by its probe's limit.
        weights = 1 / probes.limits[..., None]
        wanted = self._wanted[frames, bone]
        levers = probes.points * weights
        head_errors = (to_world - wanted)[:, None, :3, 3] * weights
        from_goals_to_head = head_errors - levers @ wanted[:, :3, :3].swapaxes(1, 2)
        scaled_levers = levers * self._scales[frames, bone, None]

        def errors_with(rows: Frames, orientations: Array) -> Array:
            return from_goals_to_head[rows] + scaled_levers[rows] @ orientations.swapaxes(1, 2)

        coded = self._coded.get((ROTATION, bone))
        if coded:
            axis = np.array(self.search.groups[coded.group_number].axis)
            source = coded.source[frames]
        elif frames is not _ALL_FRAMES or length(errors_with(_ALL_FRAMES, to_world[:, :3, :3])).max() <= 1:
            return _identities(len(to_world), 3)
        else:
            axis = _twist_axis(scaled_levers)
            source = swing_twist.to_angles(self._rotations[:, bone], axis, self._clip_starts) * ONE

        def matrices(values: Array) -> Array:
            return rotations.to_matrix(swing_twist.to_rotations(values / ONE, axis))

        def errors(rows: Frames, values: Array) -> Array:
            return errors_with(rows, to_world[rows, :3, :3] @ matrices(values))

        at_source = errors(_ALL_FRAMES, source)
        nudge = ONE * _NUDGE_RADIANS
        differences = [errors(_ALL_FRAMES, source + nudge * channel) - at_source for channel in np.eye(3)]
        slopes = np.stack(differences, axis=3) / nudge
        goal = Goal(source, at_source, slopes, errors, probes.burdens, self._stepped[:, bone, ROTATION])
        return matrices(self._code(Group(ROTATION, bone, axis=tuple(axis.tolist())), frames, goal))


def _identities(count: int, size: int) -> Array:
    return np.broadcast_to(np.eye(size), (count, size, size))


def _twist_axis(levers: Array) -> Array:
    """(3,) integers: the bone's own Y, unless the (F, P, 3) points that it moves lie clearly along another line."""
    y_axis = np.array([0, 1, 0])
    points = levers[spread(len(levers), _TWIST_SAMPLED_FRAMES)].reshape(-1, 3)
    _, eigenvectors = np.linalg.eigh((points * length(points)[:, None]).T @ points)
    principal_axis = eigenvectors[:, 2]
    width = length(np.cross(points, principal_axis)).max()
    width_about_y = length(np.cross(points, y_axis)).max()
    if width > _NARROWER_THAN_Y * width_about_y:
        return y_axis
    radius = _TWIST_AXIS_RADIUS if principal_axis[1] >= 0 else -_TWIST_AXIS_RADIUS
    return (principal_axis * radius).round().astype(np.int64)
