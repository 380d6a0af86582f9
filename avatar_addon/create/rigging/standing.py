"""Which way a mesh of a person stands: its left and right mirror each other, its head is one and its feet are two.

Each way to stand it along an axis gets a score: how symmetric it is, from 0 to 1, plus weighted cues. Levels are
shares of the height.
"""

from typing import NamedTuple

import numpy as np

from ...geometry.arrays import TINY, Array, number_rows
from .volume import dilated, sample_triangles

_SAMPLES_ALONG = 100  # the longest side
_SYMMETRY_CELLS = 40  # along the longest side; coarse, so that small differences between the sides pass
_ALIGNED_COSINE = 0.996  # 5 degrees
_ALIGNED_LEFT_BONUS = 0.05
_USUAL_LEFT_BONUS = 0.1  # for X, which nearly all files have to the side
SAME = 0.15
"""Symmetries that differ by less are as good as each other."""

_CROWN_LEVEL = 0.93
_SOLES_LEVEL = 0.07
_CENTRAL_SHARE = 0.35  # of a slab's half width
_HALF_WIDTH_PERCENTILE = 90
_LEAST_HALF_WIDTH = 0.02  # of the height
_ARMS_LEVEL = 0.5
_SHINS_LEVEL = 0.3
_MIDLINE_HALF_WIDTH = 0.008  # of the height
_LAYERS = 30
_LEG_LAYERS = slice(0, 12)
_TRUNK_LAYERS = slice(18, _LAYERS)
_HEIGHT_PER_DEPTH = 2  # a person has at least these proportions
_WIDTH_PER_DEPTH = 1.3

_ONE_HEAD_WEIGHT = 0.5
_LEGS_APART_WEIGHT = 0.4
_WIDER_ABOVE_WEIGHT = 0.2
_TALL_WEIGHT = 0.5
_FLAT_WEIGHT = 0.3

_PROPLESS_LEVELS = (0, 0.05, 0.1, 0.15, 0.85, 0.9, 0.95)  # where slabs of the feet and of the crown begin
_SLAB_THICKNESS = 0.05


class Stance(NamedTuple):
    axes: Array
    """(3, 3) columns of left, back and up. Front and back are still to be told apart."""
    score: float
    """As a person's."""
    symmetry: float


def stances(corners: Array) -> list[Stance]:
    """For (T, 3, 3) triangles, the likeliest first."""
    size = float(np.ptp(corners, axis=(0, 1)).max())
    samples = sample_triangles(corners, size / _SAMPLES_ALONG)
    cells = (samples * _SAMPLES_ALONG / size).round()
    points = cells[number_rows(cells)[1]] * size / _SAMPLES_ALONG
    found = []
    for up in np.eye(3):
        for left in _possible_lefts(points, up):
            for sign in (1, -1):
                axes = np.column_stack([left, np.cross(sign * up, left), sign * up])
                upright = points @ axes
                symmetry = _symmetry(upright, upright[:, 0] - middle_of(upright))
                symmetry += _ALIGNED_LEFT_BONUS * (np.abs(left).max() == 1) + _USUAL_LEFT_BONUS * (left[0] == 1)
                found.append(Stance(axes, symmetry + _likeness(upright), symmetry))
    return sorted(found, key=lambda stance: -stance.score)


def _possible_lefts(points: Array, up: Array) -> list[Array]:
    """The two other axes, and the direction in which (N, 3) points are widest, if that is neither."""
    lefts = [axis for axis in np.eye(3) if axis @ up == 0]
    flattened: Array = points - np.outer(points @ up, up)
    _, principal_axes = np.linalg.eigh(np.cov(flattened.T))
    widest = principal_axes[:, -1]
    if np.abs(widest).max() < _ALIGNED_COSINE:
        lefts.append(widest)
    return lefts


def _likeness(points: Array) -> float:
    """How much (N, 3) points look like a person who stands with z up and x to the side."""
    width, depth, height = np.ptp(points, axis=0)
    level = _levels(points)
    aside = points[:, 0] - middle_of(points)
    from_middle = np.abs(aside)

    crown = from_middle[level > _CROWN_LEVEL] / max(height, TINY)
    soles = from_middle[level < _SOLES_LEVEL] / max(height, TINY)
    upper_width = from_middle[level > _ARMS_LEVEL].max(initial=0)
    lower_width = from_middle[level < _SHINS_LEVEL].max(initial=0)
    on_midline = from_middle < _MIDLINE_HALF_WIDTH * height
    layers = (level[on_midline] * (_LAYERS - 0.01)).astype(int)  # the very top belongs to the last layer
    is_filled = np.bincount(layers, minlength=_LAYERS) > 0

    cues = (
        _ONE_HEAD_WEIGHT * (_central_share(crown) - _central_share(soles)),
        _LEGS_APART_WEIGHT * (is_filled[_TRUNK_LAYERS].mean() - is_filled[_LEG_LAYERS].mean()),
        _WIDER_ABOVE_WEIGHT * (upper_width > lower_width),
        _TALL_WEIGHT * min(1, height / max(_HEIGHT_PER_DEPTH * depth, TINY)),
        _FLAT_WEIGHT * min(1, width / max(_WIDTH_PER_DEPTH * depth, TINY)),
    )
    return float(sum(cues))


def _symmetry(points: Array, aside: Array) -> float:
    """The share of the filled cells that have their like, give or take a cell, on the other side."""
    folded = np.column_stack([np.abs(aside), (points - points.min(axis=0))[:, 1:]])
    x, y, z = (folded * _SYMMETRY_CELLS / np.ptp(points, axis=0).max()).astype(int).T
    side = _SYMMETRY_CELLS + 3  # with a margin, since dilation wraps around
    halves = np.zeros((2, side, side, side), bool)
    halves[(aside > 0).astype(int), x, y, z] = True
    right, left = halves
    matched = (right & dilated(left)).sum() + (left & dilated(right)).sum()
    return matched / halves.sum()


def _central_share(from_middle: Array) -> float:
    """Of a slab's points: many for a head, and few for two feet. Their (N,) distances are shares of the height."""
    half_width = max(float(np.percentile(from_middle, _HALF_WIDTH_PERCENTILE)), _LEAST_HALF_WIDTH)
    return float(np.mean(from_middle < _CENTRAL_SHARE * half_width))


def _levels(points: Array) -> Array:
    heights = points[:, 2]
    return (heights - heights.min()) / max(np.ptp(heights), TINY)


def middle_of(points: Array) -> float:
    """The x of the plane between left and right, for upright (N, 3) points. The feet and the crown hold no props."""
    level = _levels(points)
    slabs = (points[(level >= low) & (level <= low + _SLAB_THICKNESS), 0] for low in _PROPLESS_LEVELS)
    return float(np.median([(slab.min() + slab.max()) / 2 for slab in slabs if len(slab)]))
