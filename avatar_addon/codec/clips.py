"""All clips as one configuration and a list of samples, each of which decodes by itself."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import TypeAlias

import numpy as np

from ..core.errors import require
from ..core.steps import Progress
from ..geometry import rotations
from ..geometry.arrays import Array, length, starts_of
from ..kernel.host import Kernel
from ..model.avatar import Avatar
from ..model.clip import ROTATION, SCALE, TRANSLATION, Clip, FaceAction, ShapeTrack
from ..model.mesh import Mesh
from ..model.skeleton import Skeleton
from .search.pose_search import PoseEncoder
from .search.probes import bone_skins
from .search.segmenting import list_clips
from .streams.clips import swing_twist
from .streams.clips.channels import ONE, SHAPE, UNITS_PER_STEP, Group, exact_grade_of, step_of
from .streams.clips.configuration import Configuration, decode_configuration, encode_configuration
from .streams.clips.schedule import FIRST_FACE_ACTION, NO_TRACK, OWN_TRACK, TICKS_PER_FRAME, Listing
from .streams.clips.tracks import decode_sample, encode_samples

KeyName: TypeAlias = tuple[str, str]
"""A mesh's name, and that of one of its shape keys."""

_COARSEST_SHAPE_STEP = 1 / 128
_OVERLAP_EXPONENT = 0.7
"""The errors of keys that overlap are taken to grow faster than independent ones (0.5), and slower than a sum (1)."""


@dataclass(frozen=True)
class ClipStreams:
    configuration: bytes
    samples: list[bytes]
    seconds: list[float]
    """How long each sample plays. Decoding does not need it."""
    first_clip_samples: int = 0


def quantise_shape_tracks(avatar: Avatar, budget: float) -> tuple[tuple[Clip, ...], dict[KeyName, int]]:
    """The clips with shape tracks on grids that together move a vertex by about `budget`, and those grids' grades."""
    grades = _shape_grades(avatar, budget)

    def quantised(track: ShapeTrack) -> ShapeTrack:
        step = step_of(np.array(grades[track.mesh, track.key])) / ONE
        return replace(track, values=(track.values / step).round() * step)

    return tuple(replace(clip, shapes=tuple(map(quantised, clip.shapes))) for clip in avatar.clips), grades


def _shape_grades(avatar: Avatar, budget: float) -> dict[KeyName, int]:
    """For the keys that some clip moves."""
    moved = {(track.mesh, track.key) for clip in avatar.clips for track in clip.shapes}
    grades = {}
    for mesh in avatar.meshes:
        keys = [key for key in mesh.shape_keys if (mesh.name, key.name) in moved]
        # How many keys move each vertex. Each counts as 1 where it moves most.
        overlaps = np.zeros(len(mesh.positions))
        for key in keys:
            distances = length(key.offsets)
            overlaps[key.vertices] += distances / (distances.max(initial=0) or 1)
        for key in keys:
            reach = length(key.offsets).max(initial=0) * overlaps[key.vertices].max(initial=1) ** _OVERLAP_EXPONENT
            step = min(_COARSEST_SHAPE_STEP, 2 * budget / max(reach, 1e-30))
            grades[mesh.name, key.name] = exact_grade_of(step * ONE)
    return grades


class ClipEncoder:
    """Searches for the tracks as it is made. They can then be corrected, and written.

    `skeleton` is the decoded one, on a grid of `step`. `limit` is the tolerance, and `vertex_errors` has for each mesh
    the (V,) errors that it already has. All three are in the avatar's units.
    """

    def __init__(
        self,
        avatar: Avatar,
        skeleton: Skeleton,
        *,
        step: float,
        limit: float,
        vertex_errors: list[Array],
        shape_grades: dict[KeyName, int],
        progress: Progress,
    ) -> None:
        self._avatar = avatar
        self._step = step
        keys = _all_keys(avatar.meshes)
        self._is_key_moved = [key in shape_grades for key in keys]
        self._moved_keys = list(compress(keys, self._is_key_moved))
        self._listings = list_clips(avatar.clips, avatar.fps, self._moved_keys)
        stored = [
            clip.take(slice(listing.stored_frames)) for clip, listing in zip(avatar.clips, self._listings, strict=True)
        ]
        skins = bone_skins(avatar, vertex_errors)
        self._poses = PoseEncoder(
            avatar, skeleton, stored, self._listings, skins, translation_unit=step / UNITS_PER_STEP, limit=limit
        )
        self._search = self._poses.search
        self._poses.encode(progress)
        self._add_shape_tracks(stored, shape_grades)
        frame_durations = [np.diff(clip.frames, append=clip.frames[-1] + 1) for clip in stored]
        self._run_durations = self._search.runs.total(np.concatenate(frame_durations))
        """(R,) in frames."""

    def _add_shape_tracks(self, clips: list[Clip], grades: dict[KeyName, int]) -> None:
        """Where a clip has no track for a key, its values are 0."""
        tracks_by_clip = [{(track.mesh, track.key): track.values for track in clip.shapes} for clip in clips]
        zeros_by_clip = [np.zeros_like(clip.frames) for clip in clips]
        for channel, key in enumerate(self._moved_keys):
            by_clip = [tracks.get(key, zeros) for tracks, zeros in zip(tracks_by_clip, zeros_by_clip, strict=True)]
            values = (np.concatenate(by_clip)[:, None] * ONE).round()
            self._search.add_exact(Group(SHAPE, channel, [grades[key]]), values)

    def decoded(self) -> tuple[Clip, ...]:
        bones = len(self._avatar.skeleton)
        return _assemble(self._listings, self._search.groups, self._search.values, bones, self._moved_keys, self._step)

    def correct(self, frames: Array, share: float) -> None:
        """Hold (N,) frames of all clips, end to end, to a share of the limit."""
        stored_rows = np.concatenate(_stored_rows(self._listings))
        self._poses.correct(np.unique(stored_rows[frames]), share)

    def write(self, kernel: Kernel) -> ClipStreams:
        samples = _runs_by_sample(self._listings)
        configuration = Configuration(self._is_key_moved, self._listings, self._search.groups)
        return ClipStreams(
            configuration=encode_configuration(kernel, len(self._avatar.skeleton), configuration),
            samples=encode_samples(kernel, self._search.tracks, self._search.runs, samples),
            seconds=[float(self._run_durations[runs].sum()) / self._avatar.fps for runs in samples],
            first_clip_samples=sum(self._listings[0].opens_sample),
        )


def decode_clips(
    kernel: Kernel, streams: ClipStreams, bones: int, meshes: Sequence[Mesh], step: float, progress: Progress
) -> tuple[Clip, ...]:
    """`step` is that of the skeleton's grid."""
    keys = _all_keys(meshes)
    configuration = decode_configuration(kernel, streams.configuration, bones, len(keys))
    listings = configuration.listings
    run_lengths = np.array([run for listing in listings for run in listing.runs])
    samples = _runs_by_sample(listings)
    require(len(samples) == len(streams.samples), "the clips' samples are miscounted")
    by_sample: list[Array] = []
    for runs, stream in zip(samples, streams.samples, strict=True):
        progress(len(by_sample) / len(samples))
        by_sample.append(decode_sample(kernel, stream, run_lengths[runs]))

    group_ends = np.cumsum([group.width for group in configuration.groups], dtype=np.int64)
    by_group = np.split(np.hstack(by_sample).T, group_ends, axis=1)[:-1]
    moved_keys = list(compress(keys, configuration.moved_keys))
    return _assemble(listings, configuration.groups, by_group, bones, moved_keys, step)


def _all_keys(meshes: Sequence[Mesh]) -> list[KeyName]:
    return [(mesh.name, key.name) for mesh in meshes for key in mesh.shape_keys]


def _runs_by_sample(listings: list[Listing]) -> list[Array]:
    opens_sample = np.array([opens for listing in listings for opens in listing.opens_sample], bool)
    return np.split(np.arange(len(opens_sample)), np.flatnonzero(opens_sample))[1:]


def _stored_rows(listings: list[Listing]) -> list[Array]:
    """For each clip, the rows of its frames among all that are stored. A loop's last frame has the row of its first."""
    counts = np.array([listing.stored_frames for listing in listings])
    return [
        first + np.arange(len(listing.ticks)) % count
        for listing, first, count in zip(listings, starts_of(counts), counts, strict=True)
    ]


def _assemble(
    listings: list[Listing], groups: list[Group], values: list[Array], bones: int, keys: list[KeyName], step: float
) -> tuple[Clip, ...]:
    """From each group's (F, width) values in the channels' integers. `keys` are those of the shape channels."""
    all_frames = Clip.still("", np.zeros(sum(listing.stored_frames for listing in listings)), bones)
    shapes = []
    for group, numbers in zip(groups, values, strict=True):
        if group.part == TRANSLATION:
            all_frames.translations[:, group.owner] = numbers * (step / UNITS_PER_STEP)
        elif group.part == ROTATION:
            all_frames.rotations[:, group.owner] = swing_twist.to_rotations(numbers / ONE, np.array(group.axis))
        elif group.part == SCALE:
            all_frames.scales[:, group.owner] = 1 + numbers / ONE
        else:
            shapes.append(numbers[:, 0] / ONE)

    clips = []
    for listing, rows in zip(listings, _stored_rows(listings), strict=True):
        poses = all_frames.take(rows)
        face_actions = tuple(
            FaceAction(name, start / TICKS_PER_FRAME, end / TICKS_PER_FRAME)
            for name, start, end in listing.face_actions
        )
        clip = replace(
            poses,
            name=listing.name,
            frames=listing.ticks / TICKS_PER_FRAME,
            rotations=rotations.without_flips(poses.rotations),
            stepped=np.array(listing.stepped[: 3 * bones], bool).reshape(bones, 3),
            shapes=_shape_tracks(listing, keys, shapes, rows, bones),
            face_actions=face_actions,
        )
        clips.append(clip)
    return tuple(clips)


def _shape_tracks(
    listing: Listing, keys: list[KeyName], shapes: list[Array], rows: Array, bones: int
) -> tuple[ShapeTrack, ...]:
    """One clip's, which has these rows of each shape channel's (F,) values."""
    stepped = listing.stepped[3 * bones :]
    tracks = []
    for (mesh, key), values, is_stepped, holder in zip(keys, shapes, stepped, listing.holders, strict=True):
        if holder == NO_TRACK:
            continue
        action = "" if holder == OWN_TRACK else listing.face_actions[holder - FIRST_FACE_ACTION][0]
        tracks.append(ShapeTrack(mesh, key, values[rows], bool(is_stepped), action))
    return tuple(tracks)
