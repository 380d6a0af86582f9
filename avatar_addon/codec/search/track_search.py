"""The encoder's choices for one group of channels: for each run of frames, the cheapest track that keeps the error.

Candidates differ in mode, in step, and in aim: whether they follow the source or also correct the error that the
decoded parents have left. Each is judged by an estimate of its bits, with a charge for the frames that would need
corrections.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...geometry.arrays import Array, dot
from ..streams.clips.channels import LINK_ONE, LINK_REACH, Group, grade_of, step_of
from ..streams.clips.tracks import (
    FINEST_CORRECTION,
    MEAN_FINENESS,
    PREDICTED,
    REST,
    SLOPES,
    WAVELET,
    Track,
    correction_steps,
    expand,
    follow,
)
from ..streams.clips.wavelet import Runs
from .link_search import choose_links

_PREDICTED_TRIES = ((0, -3), (0, 0), (0.5, 0), (1, -3), (1, -1), (1, 1))  # (aim, shift)
_WAVELET_TRIES = ((0, 1), (0, 4), (0.5, 1), (0.5, 4), (1, -2), (1, 1), (1, 4))
_SECOND_TRIES = ((0, -1), (2, -1), (1.5, 0), (3, 0), (0, 1), (3, 1))  # (lean, change of shift)
_ROUND_UP_FROM = 0.67
_BITS_PER_CORRECTION = 12
_BITS_PER_BURDEN = 0.65  # for each frame, at a squared error of 1
_FLAT_SHIFTS = (-12, -8, -4, 0)
_FEW = 3  # a run this short is not worth a transform
_PAIRS = np.triu_indices(3)


@dataclass(frozen=True)
class Goal:
    """How the error at some probes depends on a group's values. An error of 1 is at the probe's limit."""

    values: Array
    """(F, 3) the source's, in the channels' units."""
    errors: Array
    """(F, P, 3) with those values."""
    slopes: Array
    """(F, P, 3, 3) the errors' derivatives; the last axis is the channel."""
    errors_at: Callable[[Array, Array], Array]
    """The true errors at some frames, given their values."""
    burdens: Array
    """(P,) how many bones further down must make up for an error at each probe."""
    stepped: Array
    """(R,) runs whose holds must not ripple."""

    def fits(self, rows: Array, values: Array) -> Array:
        errors = self.errors_at(rows, values)
        return dot(errors, errors).max(axis=1) <= 1


@dataclass(frozen=True)
class _Candidates:
    """C ways to code every run."""

    mode: int
    shifts: Array
    """(R, C)"""
    numbers: Array
    """(F, 3, C)"""
    values: Array
    bits: Array
    """(R, C)"""
    linked: Array
    """(R, 3)"""


def search(group: Group, runs: Runs, goal: Goal, earlier: list[Array]) -> tuple[list[Track], Array]:
    """Fills in the group's grades and links, and appends its channels to `earlier`. Returns (F, 3) decoded values."""
    reach = np.sqrt(np.einsum("fpck,fpck->fpk", goal.slopes, goal.slopes).max(axis=1))
    group.grades = grade_of(1 / np.maximum(np.percentile(reach, 70, axis=0), 1e-9)).tolist()
    group.links = [[], [], []]
    steps = step_of(np.array(group.grades))
    form = _Form(goal.values, goal.errors, goal.slopes, steps)
    low, high = runs.range(goal.values)
    aim = form.best(slice(None), rounds=1) * steps
    options = [_rest(runs), _flat(group, runs, (low + high) / 2, runs.total(aim) / runs.lengths[:, None])]
    costs = [form.charge(runs, goal.burdens, option)[0] for option in options]
    if (np.concatenate(costs, axis=1).min(axis=1) > 64).any() or (high - low > steps).any():
        _try_moving(group, runs, goal, form, aim, earlier, options, costs)
    tracks, values = _choose(group, runs, options, np.concatenate(costs, axis=1).argmin(axis=1), earlier)
    return tracks, _correct(group, runs, goal, form, tracks, values)


def _try_moving(
    group: Group,
    runs: Runs,
    goal: Goal,
    form: "_Form",
    aim: Array,
    earlier: list[Array],
    options: list[_Candidates],
    costs: list[Array],
) -> None:
    """Append predicted and wavelet candidates to `options`, and their (R, C) bits to `costs`."""
    linked = choose_links(group, runs, goal.values, earlier, form.steps)
    calm = 1 + 3 * goal.stepped[:, None]

    def attempt(mode: int, shifts: Array, targets: Array) -> tuple[Array, Array]:
        shifts = np.broadcast_to(shifts, (len(runs.lengths), targets.shape[2]))
        options.append(_moving(group, runs, mode, shifts, targets, linked, earlier))
        cost, worst = form.charge(runs, goal.burdens, options[-1])
        ripples = (
            (mode == WAVELET) | linked.any(axis=1)[:, None] | runs.total(targets != goal.values[..., None]).any(axis=1)
        )
        costs.append(cost * np.where(ripples, calm, 1))
        return costs[-1], worst

    def aimed(tries: tuple[tuple[float, int], ...]) -> tuple[Array, Array]:
        shares, shifts = np.transpose(tries)
        return shifts.astype(np.int64), goal.values[..., None] + aim[..., None] * shares

    attempt(PREDICTED, *aimed(_PREDICTED_TRIES))
    shifts, targets = aimed(_WAVELET_TRIES)
    frames = np.arange(len(aim))
    for _ in range(2 if runs.lengths.max() > _FEW else 0):
        cost, worst = attempt(WAVELET, shifts, targets)
        if runs.lengths @ (cost.min(axis=1) < 1.1 * np.concatenate(costs, axis=1).min(axis=1)) < len(aim) / 4:
            break
        # Next, lean the best targets against their own worst errors, and try the steps around theirs.
        best = cost.argmin(axis=1)
        column = best[runs.owners]
        excess = np.clip(1 - 0.8 / np.sqrt(np.maximum(worst[frames, column], 1e-9)), 0, 1)
        push = (goal.values + aim - options[-1].values[frames, :, column]) * excess[:, None]
        leans, changes = np.transpose(_SECOND_TRIES)
        shifts = options[-1].shifts[np.arange(len(best)), best, None] + changes.astype(np.int64)
        targets = targets[frames, :, column, None] + push[..., None] * leans


def plain_tracks(group: Group, runs: Runs, values: Array, earlier: list[Array]) -> list[Track]:
    """For values that already lie on the group's grid."""
    numbers = (values // step_of(np.array(group.grades)))[..., None]
    group.links = [[] for _ in group.grades]
    unlinked = np.zeros((len(runs.lengths), group.width), np.int64)
    option = _Candidates(PREDICTED, unlinked[:, :1], numbers, values[..., None], unlinked, unlinked)
    picks = runs.total(np.abs(values)).any(axis=1).astype(np.int64)
    return _choose(group, runs, [_rest(runs, group.width), option], picks, earlier)[0]


class _Form:
    """The squared errors as a quadratic in the distance from the source's values, counted in steps."""

    def __init__(self, source: Array, errors: Array, slopes: Array, steps: Array) -> None:
        self.source, self.steps = source, steps
        slopes, errors = (slopes * steps).astype(np.float32), errors.astype(np.float32)
        self.terms = np.empty((*errors.shape[:2], 10), np.float32)
        for column, (i, j) in enumerate(zip(*_PAIRS, strict=True)):
            self.terms[..., column] = dot(slopes[..., i], slopes[..., j])
        self.terms[..., 6:9] = np.einsum("fpck,fpc->fpk", slopes, errors)
        self.terms[..., 9] = dot(errors, errors)

    def squares(self, rows: Array | slice, away: Array) -> Array:
        """(N, P, C) for (N, 3, C) distances."""
        x, y, z = away.astype(np.float32).swapaxes(0, 1)
        u, v = 2 * x, 2 * y
        return self.terms[rows] @ np.stack([x * x, u * y, u * z, y * y, v * z, z * z, u, v, 2 * z, x * 0 + 1], axis=1)

    def charge(self, runs: Runs, burdens: Array, option: _Candidates) -> tuple[Array, Array]:
        """(R, C) bits with all charges, and (F, C) the largest squared errors."""
        away = (option.values - self.source[..., None]) / self.steps[:, None]
        squares = self.squares(slice(None), away)
        worst = squares.max(axis=1)
        charges = (
            (worst > 1)
            * (_BITS_PER_CORRECTION + 2 * np.log2(np.maximum(worst, 1)))
            * (1e6 if option.mode == REST else 1)
        )
        return option.bits + runs.total(charges + _BITS_PER_BURDEN * (burdens.astype(np.float32) @ squares)), worst

    def best(self, rows: Array | slice, rounds: int) -> Array:
        """(N, 3) least squares, and with more rounds ever closer to the least maximum (Lawson's algorithm)."""
        terms = self.terms[rows]
        weights = np.ones((len(terms), 1, terms.shape[1]), np.float32)
        for left in range(rounds - 1, -1, -1):
            sums = (weights @ terms)[:, 0].astype(np.float64)
            system = sums[:, [0, 1, 2, 1, 3, 4, 2, 4, 5]].reshape(-1, 3, 3) + 1e-3 * np.eye(3)
            away = -np.linalg.solve(system, sums[:, 6:9, None])
            if left:
                weights *= np.maximum(self.squares(rows, away).swapaxes(1, 2), 1e-4)
                weights /= weights.sum(axis=2, keepdims=True)
        return away[..., 0]


def _rest(runs: Runs, width: int = 3) -> _Candidates:
    zeros, none = np.zeros((len(runs.owners), width, 1)), np.zeros((len(runs.lengths), width), np.int64)
    return _Candidates(REST, none[:, :1], zeros, zeros, none[:, :1], none)


def _flat(group: Group, runs: Runs, middles: Array, aim: Array) -> _Candidates:
    shifts = np.tile(_FLAT_SHIFTS, 2)
    steps = step_of(np.array(group.grades)[:, None] + shifts)
    numbers = ((middles[..., None] + aim[..., None] * np.repeat([0, 1], len(_FLAT_SHIFTS))) / steps).round()
    bits = 6 + (2 + np.log2(1 + np.abs(numbers))).sum(axis=1)
    unlinked = np.zeros((len(middles), 3), np.int64)
    return _Candidates(
        PREDICTED,
        np.tile(shifts, (len(middles), 1)),
        numbers[runs.owners],
        (numbers * steps)[runs.owners],
        bits,
        unlinked,
    )


def _moving(
    group: Group, runs: Runs, mode: int, shifts: Array, targets: Array, linked: Array, earlier: list[Array]
) -> _Candidates:
    channels = [channel[:, None] for channel in earlier[-LINK_REACH:]]
    numbers, bits = [], np.full(shifts.shape, 8.0)
    for axis, grade in enumerate(group.grades):
        steps = step_of(grade + shifts)[runs.owners]
        led = sum(gain / LINK_ONE * channels[-back] for back, gain in group.links[axis])
        led = led * linked[runs.owners, axis, None]
        if mode == PREDICTED:
            remainder = ((targets[:, axis] - led) / steps).round()
            values, sizes = (
                remainder * steps,
                np.minimum(*(_bits(runs, _misses(runs, remainder, slope)) for slope in (0, 4))),
            )
        else:
            exact = runs.forward(targets[:, axis] - led)
            scales = np.where(runs.levels < 0, 1 / 2**MEAN_FINENESS, runs.gains / 256)[:, None] * steps
            remainder = np.trunc(
                exact / scales + np.sign(exact) * np.where(runs.levels < 0, 0.5, 1 - _ROUND_UP_FROM)[:, None]
            )
            waves = runs.inverse((remainder * scales * (runs.levels >= 0)[:, None]).astype(np.float32))
            values = waves + (remainder * scales)[runs.starts][runs.owners]
            sizes = _bits(runs, remainder[np.lexsort((-runs.levels, runs.levels >= 0, runs.owners))])
            sizes[runs.lengths <= _FEW] = 1e9
        bits += sizes + 4 + np.log2(1 + np.abs(remainder[runs.starts]))
        numbers.append(remainder)
        channels.append(values + led)
    return _Candidates(mode, shifts, np.stack(numbers, axis=1), np.stack(channels[-3:], axis=1), bits, linked)


def _misses(runs: Runs, numbers: Array, slope: int) -> Array:
    changes = np.diff(numbers, axis=0, prepend=numbers[:1])
    changes[runs.starts] = 0
    return changes - np.floor(slope / 4 * np.roll(changes, 1, axis=0) + 0.5) if slope else changes


def _bits(runs: Runs, numbers: Array) -> Array:
    """By run, without its first number: as if each were geometric about the size of its neighbours."""
    sizes = np.abs(numbers).astype(np.float32)
    sizes[runs.starts] = 0
    near = 0.3 * sizes + 0.03
    near[1:] += 0.4 * sizes[:-1]
    near[2:] += 0.3 * sizes[:-2]
    return runs.total(np.log2(1 + near) + sizes * np.log2(1 + 1 / near) + 1.3 * (sizes > 0))


def _choose(
    group: Group, runs: Runs, options: list[_Candidates], picks: Array, earlier: list[Array]
) -> tuple[list[Track], Array]:
    """The tracks of the picked candidates, and the values that they decode to."""
    sources = np.repeat(np.arange(len(options)), [option.shifts.shape[1] for option in options])[picks]
    shifts = np.hstack([option.shifts for option in options])[np.arange(len(picks)), picks]
    modes = np.array([option.mode for option in options])[sources]
    linked = np.array([option.linked for option in options])[sources, np.arange(len(picks))]
    everything = np.concatenate([option.numbers for option in options], axis=2)
    numbers = everything[np.arange(len(everything)), :, picks[runs.owners]].astype(np.int64)
    expanded = expand(runs, modes[:, None], step_of(np.array(group.grades) + shifts[:, None]), numbers)
    for axis, links in enumerate(group.links):
        earlier.append(expanded[:, axis] + follow(links, earlier) * linked[runs.owners, axis])
    slopes = 1 + np.argmin([_bits(runs, _misses(runs, numbers, slope)) for slope in SLOPES[1:]], axis=0)
    low, high = runs.range(numbers)
    top = np.frexp(runs.lengths - 1)[1][:, None]
    finest = runs.range(np.where((numbers != 0) & (runs.levels >= 0)[:, None], runs.levels[:, None], 99))[0]
    details = np.where(modes[:, None] == WAVELET, np.maximum(top - finest, 0), slopes * (high > low))
    parts = np.split(numbers, runs.starts[1:])
    rows = zip(modes.tolist(), shifts.tolist(), linked.tolist(), details.tolist(), parts, strict=True)
    tracks = [
        Track(mode, shift, links, bands, part.T.tolist()) if mode else Track()
        for mode, shift, links, bands, part in rows
    ]
    return tracks, np.column_stack(earlier[-group.width :])


def _correct(group: Group, runs: Runs, goal: Goal, form: _Form, tracks: list[Track], values: Array) -> Array:
    """Move each frame that is too far off towards the least error, on the coarsest grid that brings it within."""
    rows = np.flatnonzero(~goal.fits(np.arange(len(values)), values))
    centres = goal.values[rows]
    for _ in range(2):  # errors are not quite linear in the angles
        near = _Form(centres, goal.errors_at(rows, centres), goal.slopes[rows], form.steps)
        centres = centres + near.best(slice(None), rounds=16) * form.steps
    for halvings in range(FINEST_CORRECTION + 1):
        steps = correction_steps(group, halvings)
        for share in (0.6, 1.0):
            if not len(rows):
                break
            amounts = (share * (centres - values[rows]) / steps).round().astype(np.int64)
            last = share == 1 and (halvings == FINEST_CORRECTION or np.abs(amounts).max(axis=1) >= 1 << 14)
            good = goal.fits(rows, values[rows] + amounts * steps) | last
            values[rows[good]] += amounts[good] * steps
            for row, amount in zip(rows[good].tolist(), amounts[good].tolist(), strict=True):
                run = runs.owners[row]
                if tracks[run].mode == REST:
                    zeros = [[0] * runs.lengths[run] for _ in range(3)]
                    tracks[run] = Track(PREDICTED, 0, [0] * 3, [0] * 3, zeros)
                tracks[run].corrections.append((int(runs.places[row]), halvings, amount))
            rows, centres = rows[~good], centres[~good]
    for track in tracks:
        track.corrections.sort()
    return values
