"""The samples of the clips. A track is one group of channels over one run of frames."""

from dataclasses import dataclass

import numpy as np

from ....geometry.arrays import Array
from ....kernel.host import Kernel
from .channels import GRADES_PER_OCTAVE, Group, step_of
from .runs import Runs

REST, PREDICTED, WAVELET = range(3)
MOST_HALVINGS = 8
"""Of a correction's step."""


@dataclass(frozen=True)
class Tracks:
    """One group's, for R runs of F frames in all."""

    modes: Array
    """(R,)"""
    shifts: Array
    """(R,) added to the grades of the group's channels."""
    linked: Array
    """(R, width) whether the channel's links are used."""
    details: Array
    """(R, width) a slope, or how many of the finest wavelet bands are left out."""
    numbers: Array
    """(width, F) values or coefficients, in steps."""
    corrections: Array
    """(N, 5) the frame, the halvings of the step, and a number for each channel."""


def no_corrections() -> Array:
    return np.zeros((0, 5), np.int64)


def correction_steps(group: Group, halvings: int) -> Array:
    """(width,) in the channels' integers."""
    return step_of(np.array(group.grades) - GRADES_PER_OCTAVE * halvings)


def encode_samples(kernel: Kernel, tracks: list[Tracks], runs: Runs, samples: list[Array]) -> list[bytes]:
    """`samples` are the runs of each. The kernel has coded the configuration."""
    no_columns = np.zeros((len(runs.lengths), 0))  # there may be no groups
    modes = np.column_stack([no_columns, *(group.modes for group in tracks)])
    shifts = np.column_stack([no_columns, *(group.shifts for group in tracks)])
    linked = np.column_stack([no_columns, *(group.linked for group in tracks)])
    details = np.column_stack([no_columns, *(group.details for group in tracks)])
    numbers = np.vstack([np.zeros((0, len(runs.owners))), *(group.numbers for group in tracks)])
    widths = [len(group.numbers) for group in tracks]
    corrections, correction_counts = _ordered_corrections(tracks, runs)
    corrected_frames = corrections[:, 0].copy()
    corrections[:, 0] = runs.places[corrected_frames]

    streams = []
    for members in samples:
        start = runs.starts[members[0]]
        end = start + runs.lengths[members].sum()
        group_moves = modes[members] != REST
        channel_moves = np.repeat(group_moves, widths, axis=1)
        answer = kernel.encode(
            "sample",
            lengths=runs.lengths[members],
            frames=end - start,
            modes=modes[members],
            shifts=shifts[members][group_moves],
            linked=linked[members][channel_moves],
            details=details[members][channel_moves],
            correction_counts=correction_counts[members][group_moves],
            corrections=corrections[(corrected_frames >= start) & (corrected_frames < end)],
            values=numbers[:, start:end],
        )
        streams.append(answer["stream"].tobytes())
    return streams


def _ordered_corrections(tracks: list[Tracks], runs: Runs) -> tuple[Array, Array]:
    """All (N, 5) corrections by run, group and frame; and (R, groups) how many each track has."""
    corrections = np.vstack([no_corrections(), *(group.corrections for group in tracks)])
    frames = corrections[:, 0]
    groups = np.repeat(np.arange(len(tracks)), [len(group.corrections) for group in tracks])
    track_numbers = runs.owners[frames] * len(tracks) + groups
    counts = np.bincount(track_numbers, minlength=len(runs.lengths) * len(tracks))
    return corrections[np.lexsort((frames, track_numbers))], counts.reshape(len(runs.lengths), len(tracks))


def decode_sample(kernel: Kernel, stream: bytes, lengths: Array) -> Array:
    """(channels, F) integers, for runs of these (R,) lengths."""
    frames = lengths.sum()
    return kernel.decode("sample", stream, lengths=lengths, frames=frames)["values"].reshape(-1, frames)
