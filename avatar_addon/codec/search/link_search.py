"""The encoder's choice of which earlier channels predict a channel."""

import numpy as np

from ...geometry.arrays import Array, spread
from ..streams.clips.channels import LINK_ONE, LINK_REACH, MOST_LINKS, Group
from ..streams.clips.runs import Runs

_BITS_PER_LINK = 48


def choose_links(group: Group, runs: Runs, values: Array, earlier: list[Array], steps: Array) -> None:
    """Fill in the group's links for its (F, 3) values. `earlier` holds `changes` for each channel so far."""
    own, share = changes(runs, values.T), int((runs.places > 0).sum())
    if share < 8:
        return
    columns = np.vstack([own[::-1], *earlier[: -LINK_REACH - 1 : -1]])
    for axis, step in enumerate(steps.astype(np.float32)):
        links = _links(own[axis] / step, columns[3 - axis :][:LINK_REACH] / step, share)
        group.links[axis, : len(links)] = np.reshape(links, (-1, 2))


def changes(runs: Runs, channels: Array) -> Array:
    """Of (C, F) channels from one frame to the next, on a sample of the frames."""
    rows = np.flatnonzero(runs.places > 0)
    rows = rows[spread(len(rows), 1500)]
    return np.asarray(channels[:, rows] - channels[:, rows - 1], np.float32)


def _links(wanted: Array, columns: Array, share: int) -> list[tuple[int, int]]:
    """By matching pursuit, so long as each link saves more than it costs over `share` frames."""
    left, squares = wanted, columns**2
    chosen: list[int] = []
    links: list[tuple[int, int]] = []
    cost = np.log2(1 + np.abs(left)).mean()
    for _ in range(min(MOST_LINKS, len(columns))):
        weights = 1 / (np.abs(left) + np.abs(left).mean() + 0.1)
        promise = (columns @ (weights * left)) ** 2 / (squares @ weights + 1e-9)
        promise[chosen] = -1
        chosen.append(int(promise.argmax()))
        for _ in range(3):
            weighted = columns[chosen].astype(np.float64) * weights
            gains = np.linalg.solve(weighted @ columns[chosen].T + 1e-6 * np.eye(len(chosen)), weighted @ wanted)
            gains = np.clip((gains * LINK_ONE).round(), -4 * LINK_ONE, 4 * LINK_ONE)
            left = wanted - (gains / LINK_ONE).astype(np.float32) @ columns[chosen]
            weights = 1 / (np.abs(left) + 0.2)
        cheaper = np.log2(1 + np.abs(left)).mean()
        if (cost - cheaper) * share < _BITS_PER_LINK + 0.01 * cost * share:
            break
        cost, links = cheaper, [(index + 1, int(gain)) for index, gain in zip(chosen, gains, strict=True)]
    return links
