"""Which way a mesh of a person stands: its left and right mirror each other, its head is one and its feet are two."""

import numpy as np

from ...geometry.arrays import Array
from .volume import grown, scattered

_CELLS = 40


def stances(corners: Array) -> list[Array]:
    """(3, 3) its left, back and up, the likeliest first. Front and back are still to be told apart."""
    size = float(np.ptp(corners, axis=(0, 1)).max())
    points, ranked = scattered(corners, size / 100), []
    points = np.unique((points * 100 / size).round(), axis=0) * size / 100
    for number, up in enumerate(np.eye(3)):
        lefts, level = [axis for axis in np.eye(3) if axis @ up == 0], points - np.outer(points @ up, up)
        widest = np.linalg.eigh(np.cov(level.T))[1][:, -1]
        for left in lefts + [widest] * bool(np.abs(widest).max() < 0.996):
            for sign in (1, -1):
                axes = np.column_stack([left, np.cross(sign * up, left), sign * up])
                is_usual = sign > 0 and number > 0
                ranked.append((_likeness(points @ axes) + 0.03 * is_usual + 0.02 * (np.abs(left).max() == 1), axes))
    ranked.sort(key=lambda pair: -pair[0])
    return [axes for likeness, axes in ranked if likeness > ranked[0][0] - 0.2]


def _likeness(points: Array) -> float:
    (width, depth, height), low = np.ptp(points, axis=0), points.min(axis=0)
    level, aside = (points[:, 2] - low[2]) / max(height, 1e-30), points[:, 0] - middle_of(points)
    cells = np.column_stack([np.abs(aside), (points - low)[:, 1:]]) * _CELLS / max(width, depth, height)
    halves = np.zeros((2, *[_CELLS + 3] * 3), bool)
    halves[((aside > 0).astype(int), *cells.astype(int).T)] = True
    mirrored = ((halves[0] & grown(halves[1])).sum() + (halves[1] & grown(halves[0])).sum()) / halves.sum()
    top, bottom = (np.abs(aside[slab]) / max(height, 1e-30) for slab in (level > 0.93, level < 0.07))
    centred = [np.mean(each < 0.35 * max(np.percentile(each, 90), 0.02)) for each in (top, bottom)]
    upper, lower = (np.abs(aside[slab]).max(initial=0) for slab in (level > 0.5, level < 0.3))
    layers = np.bincount((level[np.abs(aside) < 0.008 * height] * 29.99).astype(int), minlength=30) > 0
    cues = (
        0.5 * (centred[0] - centred[1]),
        0.4 * (layers[18:].mean() - layers[:12].mean()),
        0.2 * (upper > lower),
        0.5 * min(1, height / max(2 * depth, 1e-30)),
        0.3 * min(1, width / max(1.3 * depth, 1e-30)),
    )
    return float(mirrored + sum(cues))


def middle_of(points: Array) -> float:
    """The x of the plane between left and right: by the feet and the crown, which hold no props."""
    level = (points[:, 2] - points[:, 2].min()) / max(np.ptp(points[:, 2]), 1e-30)
    slabs = (points[(level >= low) & (level <= low + 0.05), 0] for low in (0, 0.05, 0.1, 0.15, 0.85, 0.9, 0.95))
    return float(np.median([(slab.min() + slab.max()) / 2 for slab in slabs if len(slab)]))
