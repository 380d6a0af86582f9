"""All clips as one configuration and a list of samples, each of which decodes by itself."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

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
from .search.probes import skin_extremes
from .search.segmenting import list_clips
from .streams.clips import swing_twist
from .streams.clips.channels import ONE, SHAPE, UNITS_PER_STEP, Group, grade_of, step_of
from .streams.clips.configuration import Configuration, decode_configuration, encode_configuration
from .streams.clips.runs import Runs
from .streams.clips.schedule import TICKS, Listing
from .streams.clips.tracks import decode_sample, encode_samples


@dataclass(frozen=True)
class ClipStreams:
    configuration: bytes
    samples: list[bytes]
    seconds: list[float]
    """How long each sample plays. Decoding does not need it."""
    first_clip_samples: int = 0


def round_shapes(avatar: Avatar, budget: float) -> tuple[tuple[Clip, ...], dict[tuple[str, str], int]]:
    """The clips with shape tracks on grids that together move a vertex by about `budget`, and those grids' grades."""
    moved = {(track.mesh, track.key) for clip in avatar.clips for track in clip.shapes}
    grades = {}
    for mesh in avatar.meshes:
        keys = [key for key in mesh.shape_keys if (mesh.name, key.name) in moved]
        crowding = np.zeros(len(mesh.positions))
        for key in keys:
            crowding[key.vertices] += length(key.offsets) / (length(key.offsets).max(initial=0) or 1)
        for key in keys:
            reach = length(key.offsets).max(initial=0) * crowding[key.vertices].max(initial=1) ** 0.7
            step = min(1 / 128, 2 * budget / max(reach, 1e-30))
            grades[mesh.name, key.name] = int(grade_of(np.array(step * ONE))) & ~3

    def rounded(track: ShapeTrack) -> ShapeTrack:
        step = step_of(np.array(grades[track.mesh, track.key])) / ONE
        return replace(track, values=(track.values / step).round() * step)

    return tuple(replace(clip, shapes=tuple(map(rounded, clip.shapes))) for clip in avatar.clips), grades


class ClipEncoder:
    """`skeleton` is the decoded one, on a grid of `step`. `spent` is the error that each vertex already has."""

    def __init__(
        self,
        avatar: Avatar,
        skeleton: Skeleton,
        *,
        step: float,
        limit: float,
        spent: list[Array],
        shape_grades: dict[tuple[str, str], int],
        progress: Progress,
    ) -> None:
        self._avatar, self._step, keys = avatar, step, _all_keys(avatar.meshes)
        self._moved_keys = [key in shape_grades for key in keys]
        self._channels = list(compress(keys, self._moved_keys))
        listings = self._listings = list_clips(avatar.clips, avatar.fps, self._channels)
        stored = [c.take(slice(len(c.frames) - each.loops)) for c, each in zip(avatar.clips, listings, strict=True)]
        runs = Runs(np.array([run for listing in listings for run in listing.runs]))
        self._poses = PoseEncoder(avatar, skeleton, stored, listings, runs, step / UNITS_PER_STEP)
        self._poses.encode(skin_extremes(avatar, spent), limit, progress)
        self._frames = runs.total(np.concatenate([np.diff(c.frames, append=c.frames[-1] + 1) for c in stored]))
        by_clip = [{(track.mesh, track.key): track.values for track in clip.shapes} for clip in stored]
        for index, channel in enumerate(self._channels):
            values = np.concatenate([own.get(channel, 0 * c.frames) for own, c in zip(by_clip, stored, strict=True)])
            self._poses.search.add_plain(Group(SHAPE, index, [shape_grades[channel]]), (values[:, None] * ONE).round())

    def decoded(self) -> tuple[Clip, ...]:
        found, bones = self._poses.search, len(self._avatar.skeleton)
        return _assemble(self._listings, found.groups, found.values, bones, self._channels, self._step)

    def mend(self, frames: Array, room: float) -> None:
        """Hold some frames of all clips, end to end, to a share of the limit."""
        rows = np.unique(np.concatenate(_stored_rows(self._listings))[frames])
        self._poses.mend(rows, np.full(len(rows), room))

    def write(self, kernel: Kernel) -> ClipStreams:
        found, samples = self._poses.search, _samples(self._listings)
        configuration = Configuration(self._moved_keys, self._listings, found.groups)
        return ClipStreams(
            encode_configuration(kernel, len(self._avatar.skeleton), configuration),
            encode_samples(kernel, found.tracks, found.runs, samples),
            [float(self._frames[members].sum()) / self._avatar.fps for members in samples],
            sum(self._listings[0].opens_sample),
        )


def _stored_rows(listings: list[Listing]) -> list[Array]:
    """For each frame of each clip."""
    counts = np.array([sum(listing.runs) for listing in listings])
    return [
        first + np.arange(len(each.ticks)) % count
        for each, first, count in zip(listings, starts_of(counts), counts, strict=True)
    ]


def decode_clips(
    kernel: Kernel, streams: ClipStreams, bones: int, meshes: Sequence[Mesh], step: float, progress: Progress
) -> tuple[Clip, ...]:
    keys = _all_keys(meshes)
    configuration = decode_configuration(kernel, streams.configuration, bones, len(keys))
    listings, groups = configuration.listings, configuration.groups
    lengths, samples = np.array([run for listing in listings for run in listing.runs]), _samples(listings)
    require(len(samples) == len(streams.samples), "the clips' samples are miscounted")
    parts: list[Array] = []
    for members, data in zip(samples, streams.samples, strict=True):
        progress(len(parts) / len(samples))
        parts.append(decode_sample(kernel, data, lengths[members]))
    values = np.split(np.hstack(parts).T, np.cumsum([group.width for group in groups], dtype=np.int64), axis=1)[:-1]
    return _assemble(listings, groups, values, bones, list(compress(keys, configuration.moved_keys)), step)


def _all_keys(meshes: Sequence[Mesh]) -> list[tuple[str, str]]:
    return [(mesh.name, key.name) for mesh in meshes for key in mesh.shape_keys]


def _samples(listings: list[Listing]) -> list[Array]:
    """The runs of each sample."""
    opens = np.array([opens for listing in listings for opens in listing.opens_sample], bool)
    return np.split(np.arange(len(opens)), np.flatnonzero(opens))[1:]


def _assemble(
    listings: list[Listing],
    groups: list[Group],
    values: list[Array],
    bones: int,
    keys: list[tuple[str, str]],
    step: float,
) -> tuple[Clip, ...]:
    whole, shapes = Clip.still("", np.zeros(sum(sum(listing.runs) for listing in listings)), bones), []
    for group, numbers in zip(groups, values, strict=True):
        if group.part == TRANSLATION:
            whole.translations[:, group.owner] = numbers * (step / UNITS_PER_STEP)
        elif group.part == ROTATION:
            whole.rotations[:, group.owner] = swing_twist.to_rotations(numbers / ONE, np.array(group.axis))
        elif group.part == SCALE:
            whole.scales[:, group.owner] = 1 + numbers / ONE
        else:
            shapes.append(numbers[:, 0] / ONE)
    clips = []
    for listing, rows in zip(listings, _stored_rows(listings), strict=True):
        clip, holders = whole.take(rows), ["", "", *(name for name, _, _ in listing.face_actions)]
        tracks = zip(keys, shapes, listing.stepped[3 * bones :], listing.holders, strict=True)
        clips.append(
            replace(
                clip,
                name=listing.name,
                frames=listing.ticks / TICKS,
                rotations=rotations.without_flips(clip.rotations),
                stepped=np.array(listing.stepped[: 3 * bones], bool).reshape(bones, 3),
                shapes=tuple(ShapeTrack(*key, v[rows], bool(held), holders[by]) for key, v, held, by in tracks if by),
                face_actions=tuple(
                    FaceAction(name, start / TICKS, end / TICKS) for name, start, end in listing.face_actions
                ),
            )
        )
    return tuple(clips)
