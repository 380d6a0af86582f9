"""The encoder's choice of which earlier channels predict a channel."""

import numpy as np

from ...geometry.arrays import Array, spread
from ..streams.clips.channels import LINK_ONE, LINK_REACH, MOST_LINKS, Group
from ..streams.clips.tracks import follow
from ..streams.clips.wavelet import Runs

_BITS_PER_LINK = 48


def choose_links(group: Group, runs: Runs, values: Array, earlier: list[Array], steps: Array) -> Array:
    """Fill in the group's links for its (F, 3) values. Returns (R, 3) where they pay."""
    channels, linked = earlier[-LINK_REACH:], np.zeros((len(runs.lengths), 3), np.int64)
    for axis in range(3):
        links = group.links[axis] = _links(runs, values[:, axis], channels, steps[axis])
        if links:
            both = np.column_stack([values[:, axis], values[:, axis] - follow(links, channels)])
            sizes = np.log2(1 + (runs.forward(both) / (1.5 * steps[axis])) ** 2) * (runs.levels >= 0)[:, None]
            linked[:, axis] = runs.total(sizes).argmin(axis=1)
        channels.append(values[:, axis])
    group.links = [links if used else [] for links, used in zip(group.links, linked.any(axis=0), strict=True)]
    return linked


def _links(runs: Runs, values: Array, channels: list[Array], step: int) -> list[tuple[int, int]]:
    """By matching pursuit on the changes from frame to frame, so long as each link saves more than it costs."""
    rows = np.flatnonzero(runs.places > 0)
    if not channels or len(rows) < 8:
        return []
    share, rows = len(rows), rows[spread(len(rows), 1500)]
    columns = np.array([channel[rows] - channel[rows - 1] for channel in channels[: -LINK_REACH - 1 : -1]]) / step
    wanted = left = (values[rows] - values[rows - 1]) / step
    chosen: list[int] = []
    links: list[tuple[int, int]] = []
    cost = np.log2(1 + np.abs(left)).mean()
    for _ in range(min(MOST_LINKS, len(columns))):
        weights = 1 / (np.abs(left) + np.abs(left).mean() + 0.1)
        promise = (columns @ (weights * left)) ** 2 / (columns**2 @ weights + 1e-9)
        promise[chosen] = -1
        chosen.append(int(promise.argmax()))
        for _ in range(3):
            weighted = columns[chosen] * weights
            gains = np.linalg.solve(weighted @ columns[chosen].T + 1e-6 * np.eye(len(chosen)), weighted @ wanted)
            gains = np.clip((gains * LINK_ONE).round(), -4 * LINK_ONE, 4 * LINK_ONE)
            left = wanted - gains / LINK_ONE @ columns[chosen]
            weights = 1 / (np.abs(left) + 0.2)
        cheaper = np.log2(1 + np.abs(left)).mean()
        if (cost - cheaper) * share < _BITS_PER_LINK + 0.01 * cost * share:
            break
        cost, links = cheaper, [(index + 1, int(gain)) for index, gain in zip(chosen, gains, strict=True)]
    return links
