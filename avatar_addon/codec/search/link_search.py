"""The encoder's choice of which earlier channels predict a channel.

Channels are compared by their changes from frame to frame. Matching pursuit adds the earlier channel that best explains
what is left, and refits all gains by reweighted least squares, for as long as a link saves more bits than it costs.
"""

import numpy as np

from ...geometry.arrays import Array, spread
from ..streams.clips.channels import LINK_ONE, LINK_REACH, MOST_LINKS, Group
from ..streams.clips.runs import Runs

_BITS_PER_LINK = 48
_LEAST_SAVED_SHARE = 0.01
"""Of the channel's bits. A link must save this beyond its own cost."""
_LEAST_CHANGES = 8
_MOST_SAMPLED_CHANGES = 1500
_REWEIGHTINGS = 3
_MOST_GAIN = 4 * LINK_ONE
_CHOOSING_SLACK_STEPS = 0.1
_FITTING_SLACK_STEPS = 0.2
"""These keep a frame with no residual from getting an infinite weight."""
_REGULARISATION = 1e-6


def choose_links(group: Group, runs: Runs, values: Array, earlier: list[Array], steps: Array) -> None:
    """Fill in the group's links, for its (F, 3) values and (3,) steps.

    `earlier` holds `sampled_changes` for each channel so far.
    """
    change_count = int((runs.places > 0).sum())
    if change_count < _LEAST_CHANGES:
        return
    own = sampled_changes(runs, values.T)
    latest_first = np.vstack([own[::-1], *earlier[::-1][:LINK_REACH]])
    for axis, step in enumerate(steps.astype(np.float32)):
        candidates = latest_first[3 - axis :][:LINK_REACH]
        links = _links(own[axis] / step, candidates / step, change_count)
        group.links[axis, : len(links)] = np.reshape(links, (-1, 2))


def sampled_changes(runs: Runs, channels: Array) -> Array:
    """(C, N) float32 changes of (C, F) channels from one frame to the next, on a sample of the frames."""
    frames = np.flatnonzero(runs.places > 0)
    frames = frames[spread(len(frames), _MOST_SAMPLED_CHANGES)]
    return np.asarray(channels[:, frames] - channels[:, frames - 1], np.float32)


def _links(wanted: Array, candidates: Array, change_count: int) -> list[tuple[int, int]]:
    """How many channels back, and the gain. `wanted` (N,) and `candidates` (C, N) are sampled changes in steps."""
    squares = candidates**2
    residuals = wanted
    bits = _mean_bits(residuals)
    chosen: list[int] = []
    links: list[tuple[int, int]] = []
    for _ in range(min(MOST_LINKS, len(candidates))):
        weights = 1 / (np.abs(residuals) + np.abs(residuals).mean() + _CHOOSING_SLACK_STEPS)
        explained = (candidates @ (weights * residuals)) ** 2 / (squares @ weights + 1e-9)
        explained[chosen] = -1
        chosen.append(int(explained.argmax()))
        gains, residuals = _fit_gains(wanted, candidates[chosen], weights)

        new_bits = _mean_bits(residuals)
        if (bits - new_bits) * change_count < _BITS_PER_LINK + _LEAST_SAVED_SHARE * bits * change_count:
            break
        bits = new_bits
        links = [(index + 1, int(gain)) for index, gain in zip(chosen, gains, strict=True)]
    return links


def _fit_gains(wanted: Array, sources: Array, weights: Array) -> tuple[Array, Array]:
    """(K,) whole gains for (K, N) sources, and the (N,) residuals. `weights` (N,) are those of the first round."""
    for _ in range(_REWEIGHTINGS):
        weighted = sources.astype(np.float64) * weights
        system = weighted @ sources.T + _REGULARISATION * np.eye(len(sources))
        exact = np.linalg.solve(system, weighted @ wanted)
        gains = np.clip((exact * LINK_ONE).round(), -_MOST_GAIN, _MOST_GAIN)
        residuals = wanted - (gains / LINK_ONE).astype(np.float32) @ sources
        weights = 1 / (np.abs(residuals) + _FITTING_SLACK_STEPS)
    return gains, residuals


def _mean_bits(residuals: Array) -> np.float32:
    return np.log2(1 + np.abs(residuals)).mean()
