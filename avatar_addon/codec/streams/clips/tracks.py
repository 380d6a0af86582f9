"""The samples of the clips. A track is one group of channels over one run of frames."""

from dataclasses import dataclass

import numpy as np

from ....geometry.arrays import Array
from ....kernel.host import Kernel
from .channels import Group, step_of
from .runs import Runs

REST, PREDICTED = 0, 1
FINEST_CORRECTION = 8


@dataclass(frozen=True)
class Tracks:
    """One group's, for R runs of F frames in all."""

    modes: Array
    shifts: Array
    """(R,) added to the grades of the group's channels."""
    linked: Array
    details: Array
    """(R, width) a slope, or how many of the finest wavelet bands are left out."""
    numbers: Array
    """(width, F) values or coefficients, in steps."""
    corrections: Array
    """(N, 5) the frame, the halvings of the step, and a number for each channel."""


def correction_steps(group: Group, halvings: int) -> Array:
    return step_of(np.array(group.grades) - 4 * halvings)


def encode_samples(kernel: Kernel, tracks: list[Tracks], runs: Runs, samples: list[Array]) -> list[bytes]:
    """`samples` are the runs of each. The kernel has coded the configuration."""

    def beside(name: str) -> Array:
        return np.column_stack([np.zeros((len(runs.lengths), 0)), *(getattr(each, name) for each in tracks)])

    modes, shifts, linked, details = map(beside, ("modes", "shifts", "linked", "details"))
    numbers = np.vstack([np.zeros((0, len(runs.owners))), *(each.numbers for each in tracks)])
    corrections = np.vstack([np.zeros((0, 5), np.int64), *(each.corrections for each in tracks)])
    owners = np.repeat(np.arange(len(tracks)), [len(each.corrections) for each in tracks])
    keys = runs.owners[corrections[:, 0]] * len(tracks) + owners
    counts = np.bincount(keys, minlength=modes.size).reshape(modes.shape)
    corrections = corrections[np.lexsort((corrections[:, 0], keys))]
    frames, streams = corrections[:, 0].copy(), []
    corrections[:, 0] = runs.places[frames]
    for members in samples:
        first, count, moving = runs.starts[members[0]], runs.lengths[members].sum(), modes[members] != REST
        by_channel = np.repeat(moving, [len(each.numbers) for each in tracks], axis=1)
        answer = kernel.encode(
            "sample",
            lengths=runs.lengths[members],
            frames=count,
            modes=modes[members],
            shifts=shifts[members][moving],
            linked=linked[members][by_channel],
            details=details[members][by_channel],
            correction_counts=counts[members][moving],
            corrections=corrections[(frames >= first) & (frames < first + count)],
            values=numbers[:, first : first + count],
        )
        streams.append(answer["stream"].tobytes())
    return streams


def decode_sample(kernel: Kernel, stream: bytes, lengths: Array) -> Array:
    """(channels, F) integers."""
    return kernel.decode("sample", stream, lengths=lengths, frames=lengths.sum())["values"].reshape(-1, lengths.sum())
