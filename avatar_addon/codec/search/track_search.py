"""The encoder's choices for one group of channels: for each run of frames, the cheapest track that keeps the error.

The kernel tries tracks against a linear model of the errors, with a charge for the frames that would need corrections.
The corrections are then made against the true errors.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from ...geometry.arrays import Array, dot
from ...kernel.host import Kernel
from ..streams.clips.channels import Group, grade_of, step_of
from ..streams.clips.runs import Runs
from ..streams.clips.tracks import MOST_HALVINGS, PREDICTED, REST, Tracks, correction_steps, no_corrections
from .link_search import choose_links, sampled_changes

_SENSITIVITY_PERCENTILE = 70
"""A channel's usual step moves a probe by its limit in a frame that is more sensitive than this share of all."""
_LINEARISATIONS = 2
"""Errors are not quite linear in the angles, so their minimum is sought again from where it was found."""
_CORRECTION_SHARES = (0.6, 1.0)
"""Of the way to the least error. The shorter is tried first, since smaller numbers cost less."""
_LARGE_AMOUNT = 1 << 14
"""A correction of so many steps is taken as it is, since on finer grids it would outgrow the format."""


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
    """The true (N, P, 3) errors at (N,) frames, given their (N, 3) values."""
    burdens: Array
    """(P,) how many bones further down must make up for an error at each probe."""
    stepped: Array
    """(R,) runs whose holds must not ripple."""

    def is_met(self, frames: Array, values: Array) -> Array:
        """(N,) for (N,) frames with these (N, 3) values."""
        errors = self.errors_at(frames, values)
        return dot(errors, errors).max(axis=1) <= 1


class TrackSearch:
    """`groups`, their `tracks` and their decoded (F, width) `values` are the result."""

    def __init__(self, runs: Runs) -> None:
        self.runs = runs
        self.groups: list[Group] = []
        self.tracks: list[Tracks] = []
        self.values: list[Array] = []
        self._kernel = Kernel()
        self._uncorrected: list[Array] = []
        self._channel_changes: list[Array] = []

    def add_exact(self, group: Group, values: Array) -> None:
        """For (F, width) values that already lie on the group's grid."""
        tracks, _ = self._quantise("plain_tracks", group, values)
        self._keep(group, tracks, values, values)

    def add(self, group: Group, goal: Goal) -> Array:
        """Fills in the group's grades and links, and keeps it unless it can rest. Returns (F, 3) decoded values."""
        group.grades = _usual_grades(goal.slopes)
        steps = step_of(np.array(group.grades))
        if (self.runs.extent(goal.values) > steps).any():
            choose_links(group, self.runs, goal.values, self._channel_changes, steps)
        error_model = {"errors": goal.errors, "slopes": goal.slopes, "burdens": goal.burdens, "stepped": goal.stepped}
        tracks, uncorrected = self._quantise("round_tracks", group, goal.values, **error_model)
        group.links[~tracks.linked.any(axis=0)] = 0

        values = uncorrected.copy()
        tracks = self._with_corrections(tracks, self._correct(group, goal, values))
        if (tracks.modes != REST).any():
            self._keep(group, tracks, uncorrected, values)
        return values

    def correct_again(self, index: int, frames: Array, goal: Goal) -> Array:
        """Correct (N,) frames of a group afresh, for a goal that has only them. Returns their (N, 3) values."""
        values = self._uncorrected[index][frames]
        new = self._correct(self.groups[index], goal, values)
        new[:, 0] = frames[new[:, 0]]
        old = self.tracks[index].corrections
        kept = old[~np.isin(old[:, 0], frames)]
        self.tracks[index] = self._with_corrections(self.tracks[index], np.vstack([kept, new]))
        self.values[index][frames] = values
        return values

    def _with_corrections(self, tracks: Tracks, corrections: Array) -> Tracks:
        """A track that rests can have none, so it becomes a constant."""
        corrected_runs = self.runs.owners[corrections[:, 0]]
        modes = tracks.modes.copy()
        modes[corrected_runs[modes[corrected_runs] == REST]] = PREDICTED
        return replace(tracks, modes=modes, corrections=corrections)

    def _keep(self, group: Group, tracks: Tracks, uncorrected: Array, values: Array) -> None:
        self.groups.append(group)
        self.tracks.append(tracks)
        self.values.append(values)
        self._uncorrected.append(uncorrected)
        self._channel_changes.extend(sampled_changes(self.runs, uncorrected.T))

    def _quantise(self, function: str, group: Group, source: Array, **error_model: Array) -> tuple[Tracks, Array]:
        """The kernel's tracks for (F, width) values, and the (F, width) values that they decode to."""
        found = self._kernel(
            function,
            grades=group.grades,
            links=group.links,
            source=source,
            lengths=self.runs.lengths,
            frames=len(source),
            first=len(self._channel_changes),
            **error_model,
        )
        tracks = Tracks(
            modes=found["modes"],
            shifts=found["shifts"],
            linked=found["linked"].reshape(-1, group.width),
            details=found["details"].reshape(-1, group.width),
            numbers=found["numbers"].reshape(group.width, -1),
            corrections=no_corrections(),
        )
        return tracks, found["values"].reshape(group.width, -1).T

    def _correct(self, group: Group, goal: Goal, values: Array) -> Array:
        """Move each frame that is too far off towards the least error, on the coarsest grid that brings it within.

        Changes the (F, 3) values in place, and returns the (N, 5) corrections.
        """
        frames = np.flatnonzero(~goal.is_met(np.arange(len(values)), values))
        if not len(frames):
            return no_corrections()
        targets = self._least_error_values(group, goal, frames)
        corrections = []
        for halvings, share in product(range(MOST_HALVINGS + 1), _CORRECTION_SHARES):
            steps = correction_steps(group, halvings)
            amounts = (share * (targets - values[frames]) / steps).round().astype(np.int64)
            is_done = goal.is_met(frames, values[frames] + amounts * steps)
            if share == 1:
                is_done |= (halvings == MOST_HALVINGS) | (np.abs(amounts).max(axis=1) >= _LARGE_AMOUNT)
            values[frames[is_done]] += amounts[is_done] * steps
            corrections.append(np.column_stack([frames, np.full_like(frames, halvings), amounts])[is_done])
            frames = frames[~is_done]
            targets = targets[~is_done]
            if not len(frames):
                break
        return np.concatenate(corrections)

    def _least_error_values(self, group: Group, goal: Goal, frames: Array) -> Array:
        """(N, 3) the values at which the largest error on each of (N,) frames is least."""
        values = goal.values[frames]
        steps = correction_steps(group, 0)
        for _ in range(_LINEARISATIONS):
            found = self._kernel(
                "least_errors",
                frames=len(frames),
                steps=steps,
                errors=goal.errors_at(frames, values),
                slopes=goal.slopes[frames],
                burdens=goal.burdens,
            )
            values += found["away"].reshape(-1, 3) * steps
        return values


def _usual_grades(slopes: Array) -> list[int]:
    """For each channel, from a goal's (F, P, 3, 3) slopes."""
    sensitivities = np.sqrt(np.einsum("fpck,fpck->fpk", slopes, slopes).max(axis=1))
    usual = np.percentile(sensitivities, _SENSITIVITY_PERCENTILE, axis=0)
    return grade_of(1 / np.maximum(usual, 1e-9)).tolist()
