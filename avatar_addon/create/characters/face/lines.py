"""The lines that are drawn on a face: the hairs of the brows, and wrinkles. Places are `chart`'s x and z."""

from typing import NamedTuple

import numpy as np

from ....geometry.arrays import Array
from ....geometry.signals import fade, hann_filtered
from . import chart

_BROW_X = (10.5, 56)
_BROW_PLACES = (0, 0.15, 0.4, 0.65, 0.85, 1)  # from the inner end
_MASCULINE_BROW_Z = (16, 16.8, 17.9, 18, 16, 12.5)
_FEMININE_BROW_Z = (16.8, 17.9, 19.6, 20.2, 18, 14.2)
_BROW_THICKNESSES = (0.85, 1, 0.95, 0.8, 0.5, 0.12)
_BROW_HAIR_DEGREES = (80, 42, 18, 2, -20, -32)
_BROW_HALF_THICKNESS = (2.2, 4.0)  # at the ends of the slider
_BROW_HAIRS = (380, 900)
_BROW_HAIR_MM = 5
_BROW_HAIR_SAMPLES = 24
_BROW_HAIR_SCATTER_DEGREES = 8
_BROW_COMBING_DEGREES = 16  # hairs at both edges lean towards the middle
_BROW_HAIR_INK = 0.75
_BROW_INNER_FADE = (-0.12, 0.2)
_BROW_EDGE_FADE = (1.45, 0.5)  # in half thicknesses
_SHARP_EDGE_FADE = (0.85, 0.7)
_BROW_END_SOFTNESS = 0.03


class _Wrinkle(NamedTuple):
    """On the left half."""

    points: tuple[tuple[float, float], ...]
    onset: float
    """The oldness at which it begins to show."""
    depth: float = 1
    is_fold: bool = False
    """A fold is broad and soft."""


_WRINKLES = (
    _Wrinkle(((-14, 35), (8, 34.5), (26, 37.5), (46, 34)), 0.1, 0.8),  # forehead
    _Wrinkle(((-16, 44), (6, 43), (26, 46), (48, 42)), 0.05),
    _Wrinkle(((-12, 52), (8, 52), (24, 54), (43, 51)), 0.25, 0.8),
    _Wrinkle(((16, 28), (32, 31), (49, 27)), 0.45, 0.6),
    _Wrinkle(((4, 9), (4.5, 18), (6.5, 29)), 0.2),  # between the brows
    _Wrinkle(((-6, 4), (0, 4.5), (7, 3.5)), 0.5, 0.7),
    _Wrinkle(((44, 0), (51, 1.5), (58, 5)), 0.15, 0.8),  # crow's feet
    _Wrinkle(((44, -2), (52, -3), (60, -3.5)), 0.05),
    _Wrinkle(((43, -5), (51, -8), (58, -13)), 0.15, 0.9),
    _Wrinkle(((40, -9), (48, -14), (54, -22)), 0.4, 0.7),
    _Wrinkle(((18, -6), (28, -9.5), (37, -9), (45, -5)), -0.1, 0.6),  # under the eye
    _Wrinkle(((16, -8), (26, -14), (36, -15), (47, -10)), 0.2, 0.8),
    _Wrinkle(((14, -7), (23, -17), (35, -21), (48, -16)), 0.1, 0.7, is_fold=True),
    _Wrinkle(((15, -31), (23, -43), (31, -57), (34, -72)), -0.05, 1.1, is_fold=True),  # from the nose to the mouth
    _Wrinkle(((17, -35), (24, -45), (31, -57), (33, -69)), 0.25),
    _Wrinkle(((24, -64), (28, -75), (29, -94)), 0.3, 0.9, is_fold=True),  # from the mouth to the chin
    _Wrinkle(((40, -46), (43, -62), (39, -84)), 0.45, 0.6),
    _Wrinkle(((46, -38), (49, -54), (46, -72)), 0.6, 0.5),
    _Wrinkle(((-12, -86), (0, -83), (14, -87)), 0.2, 0.5),
    _Wrinkle(((7, -50), (7.5, -54), (7.5, -58)), 0.55, 0.5),  # over the lip
    _Wrinkle(((13, -51), (13, -56), (12.5, -60)), 0.5, 0.5),
    _Wrinkle(((19, -54), (18, -58), (17, -62)), 0.6, 0.5),
    _Wrinkle(((-25, -126), (10, -128), (50, -113)), 0.2, 0.8),  # neck
    _Wrinkle(((-25, -140), (10, -142), (52, -127)), 0.35, 0.8),
)
_WRINKLE_SAMPLES = 300
_WRINKLE_ROUNDING = 50  # samples
_WRINKLE_WANDER_MM = 4  # before it is smoothed
_WRINKLE_WANDER_SAMPLES = 30
_WRINKLE_GROWTH = 0.6  # of oldness, until it is full
_WRINKLE_BLUR_MM = 1.2
_FOLD_BLUR_MM = 4


def brow_outline(points: Array, size: float, femininity: float, *, is_sharp: bool) -> Array:
    """(N,) from 0 to 1, at (N, 3) places."""
    along = (np.abs(points[:, 0]) - _BROW_X[0]) / np.ptp(_BROW_X)
    levels, half_thicknesses = _brow_band(along, size, femininity)
    across = fade(np.abs(points[:, 2] - levels) / half_thicknesses, *_SHARP_EDGE_FADE if is_sharp else _BROW_EDGE_FADE)
    inner = fade(along, 0, _BROW_END_SOFTNESS) if is_sharp else fade(along, *_BROW_INNER_FADE)
    return across * inner * fade(along, 1, 1 - _BROW_END_SOFTNESS)


def _brow_band(along: Array, size: float, femininity: float) -> tuple[Array, Array]:
    """(N,) the level of its middle and half its thickness, at (N,) places from the inner end."""
    levels = np.add(_MASCULINE_BROW_Z, femininity * np.subtract(_FEMININE_BROW_Z, _MASCULINE_BROW_Z))
    curve = np.polynomial.Polynomial.fit(_BROW_PLACES, levels, deg=4)
    thickest = np.interp(size, (0, 1), _BROW_HALF_THICKNESS)
    return curve(along.clip(0, 1)), thickest * np.interp(along, _BROW_PLACES, _BROW_THICKNESSES)


def brow_hairs(size: float, femininity: float) -> Array:
    """A decal of opacities."""
    random = np.random.default_rng(0)
    count = int(np.interp(size, (0, 1), _BROW_HAIRS))
    along = random.triangular(0, 0.25, 1, count)
    across = random.uniform(-1, 1, count)
    levels, half_thicknesses = _brow_band(along, size, femininity)
    middles = np.column_stack([np.interp(along, (0, 1), _BROW_X), levels + across * half_thicknesses])
    degrees = np.interp(along, _BROW_PLACES, _BROW_HAIR_DEGREES) - _BROW_COMBING_DEGREES * across
    angles = np.radians(random.normal(degrees, _BROW_HAIR_SCATTER_DEGREES))
    steps = np.linspace(-0.5, 0.5, _BROW_HAIR_SAMPLES)
    lines = (
        middles[:, None] + _BROW_HAIR_MM * steps[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])[:, None]
    )
    lines[::2, :, 0] *= -1
    return 1 - np.exp(-chart.decal(lines, 2 * _BROW_HAIR_INK * np.cos(np.pi * steps)))


def wrinkles(oldness: float, *, are_folds: bool) -> Array:
    """A decal of depths from 0 to about 1. The two halves differ a little."""
    random = np.random.default_rng(0)
    along = np.linspace(0, 1, _WRINKLE_SAMPLES)
    lines = []
    strengths = []
    for wrinkle in (each for each in _WRINKLES if each.is_fold == are_folds):
        knots = np.linspace(0, 1, len(wrinkle.points))
        corners = np.column_stack([np.interp(along, knots, values) for values in zip(*wrinkle.points, strict=True)])
        depth = wrinkle.depth * fade(oldness, wrinkle.onset, wrinkle.onset + _WRINKLE_GROWTH)
        for sign in (1, -1):
            wander = hann_filtered(random.normal(0, _WRINKLE_WANDER_MM / 2, corners.shape), _WRINKLE_WANDER_SAMPLES)
            lines.append(hann_filtered(corners, _WRINKLE_ROUNDING) * (sign, 1) + wander)
            strengths.append(depth * np.sin(np.pi * along))
    return chart.decal(np.array(lines), np.array(strengths), _FOLD_BLUR_MM if are_folds else _WRINKLE_BLUR_MM)
