"""What a player must know of the clips before any sample: names, times, and how they are cut into samples."""

from dataclasses import dataclass, field

import numpy as np

from ....core import limits
from ....core.errors import require
from ....geometry.arrays import Array
from ..entropy import Coder, Flags, Series
from ..names import Names
from .wavelet import LONGEST_RUN

TICKS = 48_000
"""Per frame."""
_ROUND_TICKS = 200
_LATEST_TICK = 1 << 40


@dataclass
class Listing:
    """One clip."""

    name: str = ""
    ticks: Array = field(default_factory=lambda: np.zeros(0, np.int64))
    loops: bool = False
    """Its last frame is not stored, and repeats the first."""
    runs: list[int] = field(default_factory=list)
    """The lengths of the runs into which its stored frames are cut."""
    opens_sample: list[bool] = field(default_factory=list)
    """For each run."""
    stepped: list[int] = field(default_factory=list)
    """For each bone's translation, rotation and scale, and then for each shape channel."""
    holders: list[int] = field(default_factory=list)
    """For each shape channel: 0 if the clip has no track, 1 for a track of its own, 2 + n for face action n's."""
    face_actions: list[tuple[str, int, int]] = field(default_factory=list)


def to_ticks(frames: Array) -> Array:
    """Blender keeps times in single precision; one that is within that noise of a round value takes it."""
    exact = frames * TICKS
    rounded = (exact / _ROUND_TICKS).round() * _ROUND_TICKS
    ticks = np.where(np.abs(rounded - exact) < 4 + np.abs(exact) * 2e-7, rounded, exact.round()).astype(np.int64)
    return np.maximum.accumulate(ticks - np.arange(len(ticks))) + np.arange(len(ticks))


def code_schedule(coder: Coder, bones: int, shapes: int, listings: list[Listing] | None = None) -> list[Listing]:
    names, flags = Names(coder), Flags()
    counts, sizes, lengths = Series(coder), Series(coder, 32), Series(coder, 256)
    times, gaps, holders = _Times(coder), Series(coder, 2, signed=True), Series(coder)
    count = limits.CLIPS.check(counts(len(listings or ())))
    listings = listings or [Listing() for _ in range(count)]
    start, grain, frames = 0, TICKS, 0
    limits.POSES.check(count * (bones + shapes))
    for clip in listings:
        clip.name = names(clip.name)
        size = 1 + sizes(len(clip.ticks) - 1)
        frames = limits.FRAMES.check(frames + size)
        limits.POSES.check(frames * (bones + shapes))
        source_gaps = np.diff(clip.ticks)
        start = times(int(clip.ticks[0]) if coder.encoding else 0, start)
        grain = times(int(np.gcd.reduce(source_gaps)) if len(source_gaps) else grain, grain)
        require(grain > 0, "a clip's frames do not advance")
        multiples = (source_gaps // grain).tolist() if coder.encoding else [1] * (size - 1)
        if coder.flag(flags[0], any(multiple != 1 for multiple in multiples)):
            gap = 1
            for index, multiple in enumerate(multiples):
                gap = multiples[index] = gap + gaps(multiple - gap)
        require(min(multiples, default=1) > 0, "a clip's frames do not advance")
        require(abs(start) + grain * sum(multiples) < _LATEST_TICK, "a clip is too long")
        clip.ticks = start + grain * np.cumsum([0, *multiples], dtype=np.int64)
        clip.loops = size > 1 and bool(coder.flag(flags[1], clip.loops))
        _code_runs(coder, clip, flags, lengths)
        clip.face_actions = [
            (names(name), times(first, start), times(last, int(clip.ticks[-1])))
            for name, first, last in _sized(clip.face_actions, limits.MESHES.check(counts(len(clip.face_actions))))
        ]
        clip.holders = [holders(holder) for holder in clip.holders or [0] * shapes]
        require(max(clip.holders, default=0) < 2 + len(clip.face_actions), "a track belongs to no action")
        clip.stepped = clip.stepped or [0] * (3 * bones + shapes)
        if coder.flag(flags[2], any(clip.stepped)):
            for index, stepped in enumerate(clip.stepped):
                clip.stepped[index] = coder.flag(flags[3 + (index >= 3 and clip.stepped[index - 3])], stepped)
    require(len({clip.name for clip in listings}) == count, "two clips have one name")
    require(not listings or listings[0].opens_sample[0], "a clip lies in no sample")
    return listings


def _sized(face_actions: list[tuple[str, int, int]], count: int) -> list[tuple[str, int, int]]:
    return face_actions or [("", 0, 0)] * count


def _code_runs(coder: Coder, clip: Listing, flags: Flags, lengths: Series) -> None:
    wanted = iter(list(zip(clip.runs, clip.opens_sample, strict=True)))
    left, clip.runs, clip.opens_sample = len(clip.ticks) - clip.loops, [], []
    while left:
        run, opens = next(wanted, (0, False))
        run = 1 + lengths(run - 1) if coder.flag(flags[5], run != left) else left
        require(run <= min(left, LONGEST_RUN), "a run of frames is too long")
        clip.runs.append(run)
        clip.opens_sample.append(bool(coder.flag(flags[6], opens)))
        left -= run


class _Times:
    """Ticks, as whole frames and a rest, each against a guess."""

    def __init__(self, coder: Coder) -> None:
        self._frames, self._rests = Series(coder, signed=True), Series(coder, 8192)

    def __call__(self, ticks: int, guess: int) -> int:
        frames, rest = divmod(ticks - guess, TICKS)
        ticks = guess + self._frames(frames) * TICKS + self._rests(rest)
        require(abs(ticks) < _LATEST_TICK, "a clip is too long")
        return ticks
