"""The encoder's choices for one group of channels: for each run of frames, the cheapest track that keeps the error.

The kernel tries tracks against a linear model of the errors, with a charge for the frames that would need corrections.
The corrections are then made against the true errors.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...geometry.arrays import Array, dot
from ...kernel.host import Kernel
from ..streams.clips.channels import Group, grade_of, step_of
from ..streams.clips.runs import Runs
from ..streams.clips.tracks import FINEST_CORRECTION, PREDICTED, REST, Tracks, correction_steps
from .link_search import changes, choose_links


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


class TrackSearch:
    """`groups`, their `tracks` and their decoded (F, width) `values` are the result."""

    def __init__(self, runs: Runs) -> None:
        self.runs, self._kernel = runs, Kernel()
        self.groups: list[Group] = []
        self.tracks: list[Tracks] = []
        self.values: list[Array] = []
        self._uncorrected: list[Array] = []
        self._changes: list[Array] = []

    def add_plain(self, group: Group, values: Array) -> None:
        """For values that already lie on the group's grid."""
        self._keep(group, self._rounded("plain_tracks", group, values)[0], values, values)

    def add(self, group: Group, goal: Goal) -> Array:
        """Fills in the group's grades and links, and keeps it unless it can rest. Returns (F, 3) decoded values."""
        reach = np.sqrt(np.einsum("fpck,fpck->fpk", goal.slopes, goal.slopes).max(axis=1))
        group.grades = grade_of(1 / np.maximum(np.percentile(reach, 70, axis=0), 1e-9)).tolist()
        steps = step_of(np.array(group.grades))
        if (np.subtract(*self.runs.range(goal.values)[::-1]) > steps).any():
            choose_links(group, self.runs, goal.values, self._changes, steps)
        model = {"errors": goal.errors, "slopes": goal.slopes, "burdens": goal.burdens, "stepped": goal.stepped}
        tracks, uncorrected = self._rounded("round_tracks", group, goal.values, **model)
        group.links[~tracks.linked.any(axis=0)] = 0
        values = uncorrected.copy()
        tracks = self._with(tracks, self._corrections(group, goal, values))
        if (tracks.modes != REST).any():
            self._keep(group, tracks, uncorrected, values)
        return values

    def mend(self, index: int, rows: Array, goal: Goal) -> Array:
        """Correct these frames of a group afresh, for a goal that has only them. Returns their values."""
        old, values = self.tracks[index].corrections, self._uncorrected[index][rows]
        new = self._corrections(self.groups[index], goal, values)
        new[:, 0] = rows[new[:, 0]]
        self.tracks[index] = self._with(self.tracks[index], np.vstack([old[~np.isin(old[:, 0], rows)], new]))
        self.values[index][rows] = values
        return values

    def _with(self, tracks: Tracks, corrections: Array) -> Tracks:
        is_corrected = np.bincount(self.runs.owners[corrections[:, 0]], minlength=len(tracks.modes)) > 0
        return replace(tracks, modes=np.maximum(tracks.modes, PREDICTED * is_corrected), corrections=corrections)

    def _keep(self, group: Group, tracks: Tracks, uncorrected: Array, values: Array) -> None:
        self.groups.append(group)
        self.tracks.append(tracks)
        self.values.append(values)
        self._uncorrected.append(uncorrected)
        self._changes += list(changes(self.runs, uncorrected.T))

    def _rounded(self, function: str, group: Group, source: Array, **more: Any) -> tuple[Tracks, Array]:
        place = {"lengths": self.runs.lengths, "frames": len(source), "first": len(self._changes)}
        found = self._kernel(function, grades=group.grades, links=group.links, source=source, **place, **more)
        linked, details = (found[name].reshape(-1, group.width) for name in ("linked", "details"))
        numbers, values = (found[name].reshape(group.width, -1) for name in ("numbers", "values"))
        return Tracks(found["modes"], found["shifts"], linked, details, numbers, np.zeros((0, 5), np.int64)), values.T

    def _corrections(self, group: Group, goal: Goal, values: Array) -> Array:
        """Move each frame that is too far off towards the least error, on the coarsest grid that brings it within."""
        rows, found = np.flatnonzero(~goal.fits(np.arange(len(values)), values)), [np.zeros((0, 5), np.int64)]
        centres, steps = goal.values[rows], correction_steps(group, 0)
        for _ in range(2 if len(rows) else 0):  # errors are not quite linear in the angles
            model = {"errors": goal.errors_at(rows, centres), "slopes": goal.slopes[rows], "burdens": goal.burdens}
            centres += (
                self._kernel("least_errors", frames=len(rows), steps=steps, **model)["away"].reshape(-1, 3) * steps
            )
        for halvings in range(FINEST_CORRECTION + 1):
            steps = correction_steps(group, halvings)
            for share in (0.6, 1.0):
                if not len(rows):
                    break
                amounts = (share * (centres - values[rows]) / steps).round().astype(np.int64)
                last = share == 1 and (halvings == FINEST_CORRECTION or np.abs(amounts).max(axis=1) >= 1 << 14)
                good = goal.fits(rows, values[rows] + amounts * steps) | last
                values[rows[good]] += amounts[good] * steps
                found.append(np.column_stack([rows, 0 * rows + halvings, amounts])[good])
                rows, centres = rows[~good], centres[~good]
        return np.concatenate(found)
