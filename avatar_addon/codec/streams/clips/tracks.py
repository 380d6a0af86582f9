"""One sample of the clips. A track is one group of channels over one run of frames.

A track rests, is predicted from frame to frame, or is a wavelet transform. The few frames that this leaves too far
off get corrections, so that the step need not suit the worst frame. `track_search` is the encoder's half.
"""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from ....core.errors import require
from ....geometry.arrays import Array
from ..entropy import VALUE_LIMIT, Coder, Flags, Integers, Series
from .channels import LINK_ONE, Group, step_of
from .wavelet import Runs, level_count

REST, PREDICTED, WAVELET = range(3)
SLOPES = (0, 0, 2, 3, 4)
"""By a predicted channel's detail: the quarters of its last change that carry on. Detail 0 is a constant."""
MEAN_FINENESS = 2
FINEST_CORRECTION = 8
_LARGEST_HINT = 1 << 20


@dataclass
class Track:
    mode: int = REST
    shift: int = 0
    """Added to the grades of the group's channels."""
    linked: list[int] = field(default_factory=list)
    details: list[int] = field(default_factory=list)
    """For each channel: an index into `SLOPES`, or how many wavelet bands are stored."""
    numbers: list[list[int]] = field(default_factory=list)
    """For each channel: its values or its coefficients, in steps."""
    corrections: list[tuple[int, int, list[int]]] = field(default_factory=list)
    """(frame, halvings of the step, a number for each channel), by frame."""


def correction_steps(group: Group, halvings: int) -> Array:
    return step_of(np.array(group.grades) - 4 * halvings)


def expand(runs: Runs, modes: Array, steps: Array, numbers: Array) -> Array:
    """From (R, C) modes and steps, and (F, C) numbers, to (F, C) values without links and corrections."""
    steps, is_wavelet = steps[runs.owners], (modes == WAVELET)[runs.owners]
    require((np.abs(numbers) < VALUE_LIMIT * 4 // steps).all(), "a clip moves too far")
    if not is_wavelet.any():
        return numbers * steps
    waves = runs.inverse(numbers * (steps * runs.gains[:, None] >> 8))
    means = numbers[runs.starts][runs.owners] * (steps >> MEAN_FINENESS)
    return np.where(is_wavelet, waves + means, numbers * steps)


def follow(links: list[tuple[int, int]], channels: list[Array]) -> Array:
    """What the links predict for the channel that comes after `channels`."""
    return (sum(gain * channels[-back] for back, gain in links) + LINK_ONE // 2) // LINK_ONE  # type: ignore[return-value]


def rebuild(groups: list[Group], runs: Runs, tracks: list[list[Track]]) -> list[Array]:
    """Each group's (F, width) integers, from `tracks[run][group]`."""
    firsts = np.cumsum([0, *(group.width for group in groups)]).tolist()
    modes, grades, linked = np.zeros((3, len(tracks), firsts[-1]), np.int64)
    numbers = np.zeros((firsts[-1], len(runs.owners)), np.int64)
    fixes = np.zeros_like(numbers)
    for run, (start, row) in enumerate(zip(runs.starts.tolist(), tracks, strict=True)):
        for index, (group, track) in enumerate(zip(groups, row, strict=True)):
            if track.mode != REST:
                group_columns = slice(firsts[index], firsts[index + 1])
                modes[run, group_columns], linked[run, group_columns] = track.mode, track.linked
                grades[run, group_columns] = [grade + track.shift for grade in group.grades]
                numbers[group_columns, start : start + len(track.numbers[0])] = track.numbers
                steps = {halvings: correction_steps(group, halvings) for _, halvings, _ in track.corrections}
                for frame, halvings, amounts in track.corrections:
                    fixes[group_columns, start + frame] = steps[halvings] * amounts
    channels: list[Array] = []
    unlinked = expand(runs, modes, step_of(grades), numbers.T).T
    for links, values, used in zip((x for g in groups for x in g.links), unlinked, linked.T, strict=True):
        channels.append(values + follow(links, channels) * used[runs.owners] if used.any() else values)
        require(np.abs(channels[-1]).max() < VALUE_LIMIT * 16, "a clip moves too far")
    result = np.array(channels, np.int64).reshape(fixes.shape) + fixes
    return [result[first:last].T for first, last in pairwise(firsts)]


class SampleCoder:
    """Statistics carry from each track to the next within one sample."""

    def __init__(self, coder: Coder, groups: list[Group]) -> None:
        self.coder, self.groups = coder, groups
        self.flags, self.waves, self.changes, self.small = Flags(), Integers(), Integers(), Integers()
        self.shifts = {mode: Series(coder, 2, signed=True) for mode in (PREDICTED, WAVELET)}
        self.counts = Series(coder, 2)
        self.modes = [3] * len(groups)
        self.anchors = [[0] * group.width for group in groups]
        self.last_shifts = {PREDICTED: 0, WAVELET: 4}
        self.base_miss = 512

    def run(self, length: int, source: list[Track] | None = None) -> list[Track]:
        tracks = source or [Track() for _ in self.groups]
        self.sides = {PREDICTED: [1] * (length + 1), WAVELET: [1] * (length + 1)}
        self.last_detail = {PREDICTED: 1, WAVELET: level_count(length)}
        before = REST
        for index, track in enumerate(tracks):
            context = ((self.groups[index].part * 4 + self.modes[index]) * 3 + before) * 2
            if self.coder.flag(self.flags[context], track.mode):
                track.mode = 1 + (length > 1 and self.coder.flag(self.flags[context + 1], track.mode == WAVELET))
                self._track(index, length, track)
            before = self.modes[index] = track.mode
        return tracks

    def _track(self, index: int, length: int, track: Track) -> None:
        coder, group, mode = self.coder, self.groups[index], track.mode
        track.shift = self.last_shifts[mode] + self.shifts[mode](track.shift - self.last_shifts[mode])
        require(abs(track.shift) <= 64, "a track's step is impossible")
        self.last_shifts[mode] = track.shift
        if not coder.encoding:
            track.linked, track.details = [0] * group.width, [0] * group.width
            track.numbers = [[0] * length for _ in range(group.width)]
        steps = step_of(np.array(group.grades) + track.shift).tolist()
        for axis, numbers in enumerate(track.numbers):
            if group.links[axis]:
                track.linked[axis] = coder.flag(self.flags[100 + mode], track.linked[axis])
            step = steps[axis] >> MEAN_FINENESS if mode == WAVELET else steps[axis]
            guess = 0 if track.linked[axis] else (2 * self.anchors[index][axis] + step) // (2 * step)
            miss = coder.integer(self.small, axis > 0, self.base_miss, numbers[0] - guess)
            numbers[0], self.base_miss = guess + miss, (3 * self.base_miss + 16 * abs(miss)) >> 2
            require(abs(numbers[0] * step) < VALUE_LIMIT * 4, "a clip moves too far")
            if not track.linked[axis]:
                self.anchors[index][axis] = numbers[0] * step
            if length > 1:
                detail = track.details[axis] = self._detail(mode, length, axis, track.details[axis])
                (self._bands if mode == WAVELET else self._differences)(numbers, detail)
        self._corrections(length, group.width, track)

    def _detail(self, mode: int, length: int, axis: int, wanted: int) -> int:
        """In unary: upwards for a slope, and downwards for bands."""
        most = level_count(length) if mode == WAVELET else len(SLOPES) - 1
        wanted, last = (most - d if mode == WAVELET else d for d in (wanted, self.last_detail[mode]))
        count = 0
        while count < most:
            context = 128 + ((mode * 4 + min(count, 3)) * 2 + (count < last)) * 2 + (axis > 0)
            if not self.coder.flag(self.flags[context], count < wanted):
                break
            count += 1
        self.last_detail[mode] = most - count if mode == WAVELET else count
        return self.last_detail[mode]

    def _differences(self, numbers: list[int], detail: int) -> None:
        """A miss is expected to be like the last few, and larger where the channel before was unusually far off."""
        if not detail:
            numbers[:] = numbers[:1] * len(numbers)
            return
        integer, model, side, slope = self.coder.integer, self.changes, self.sides[PREDICTED], SLOPES[detail]
        sizes = [0] * len(side)
        value, change, recent, usual = numbers[0], 0, 40, 16 * side[1]
        for place in range(1, len(numbers)):
            guess, sign = value + ((slope * change + 2) >> 2), -1 if change < 0 else 1
            usual = (3 * usual + 16 * side[place]) >> 2
            here = 20 * side[place] + 4 * side[place + 1] + usual + 64
            expected = min(recent + (abs(change) >> 2), _LARGEST_HINT) * here // ((5 * usual >> 1) + 64) + 3
            miss = integer(model, change != 0 if place > 1 else 2, expected, sign * (numbers[place] - guess))
            change = guess + sign * miss - value
            value = numbers[place] = value + change
            size = sizes[place] = min(abs(miss), _LARGEST_HINT)
            recent = (recent + 16 * size + 1) >> 1 if place > 1 else 8 * size + 8
        require(max(map(abs, numbers)) < VALUE_LIMIT, "a clip moves too far")
        self.sides[PREDICTED] = sizes

    def _bands(self, numbers: list[int], bands: int) -> None:
        """Coarsest first. Each number is expected to be like the last few, the two above it, and the channel before."""
        integer, model, side, length = self.coder.integer, self.waves, self.sides[WAVELET], len(numbers)
        sizes, top = [0] * length, level_count(length)
        for level in range(top - 1, top - 1 - bands, -1):
            stride, context, recent = 1 << level, min(level, 3), -1
            for place in range(stride, length, 2 * stride):
                way = -stride if place & 2 * stride else stride
                parent = place + way if place + way < length else max(0, place - 3 * way)
                above = sizes[parent]
                further = sizes[parent - 4 * way] if 0 < parent - 4 * way < length else above
                if recent < 0:
                    recent = 6 * above + 10 if level < top - 1 else 16 * side[place] + 256
                cap = (3 * recent >> 4) + 2
                expected = (
                    10 * recent + 34 * min(above, 2 * cap) + 13 * min(further, 2 * cap) + 23 * min(side[place], cap)
                )
                value = numbers[place] = integer(model, context, (expected + 4) >> 4, numbers[place])
                size = sizes[place] = min(abs(value), _LARGEST_HINT)
                recent = (9 * recent + 112 * size) >> 4
        self.sides[WAVELET] = sizes

    def _corrections(self, length: int, width: int, track: Track) -> None:
        coder = self.coder
        count = self.counts(len(track.corrections))
        require(count <= length, "a track has more corrections than frames")
        wanted, track.corrections = track.corrections or [(0, 0, [0] * width)] * count, []
        frame, gap = -1, 1
        for left, (goal, halvings, amounts) in zip(range(count, 0, -1), wanted, strict=True):
            if frame < 0 or coder.flag(self.flags[110 + (gap > 0)], goal > frame + 1):
                skip = int(frame >= 0)
                gap = skip + coder.integer(
                    self.small, 2, 16 * (length - frame) // (left + 1), goal - frame - 1 - skip, False
                )
            else:
                gap = 0
            frame += 1 + gap
            halvings = coder.integer(self.small, 3, 8, halvings, False)
            require(frame < length and halvings <= FINEST_CORRECTION, "a correction is impossible")
            coded: list[int] = []
            for axis, amount in enumerate(amounts):
                coded.append(coder.integer(self.small, 4 + axis * 2 + any(coded), 16, amount))
            require(max(map(abs, coded)) < 1 << 16, "a correction is impossible")
            track.corrections.append((frame, halvings, coded))
