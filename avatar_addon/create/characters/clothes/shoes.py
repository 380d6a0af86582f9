"""Shoes, as rings round the foot: each is the rounded outline of the foot above it. Lengths are metres."""

import numpy as np

from ....geometry.arrays import Array
from ....geometry.cutting import cut
from ....humanoid.template.base import Shape
from ...sample.solids import mirrored
from ..sheets import circle, sheet
from .trimming import Patch
from .wardrobe import Cut, coverage

_SIDES = 20
_ELONGATION = 2.0  # it spreads a ring's points along the sides of the foot
_ROUNDING = 0.004
_SOLE_PROFILE = ((-0.018, -0.03), (-0.018, 0.002), (-0.014, 0.005), (0.004, 0.005), (0.006, 0))  # level, and outwards
_THIN_SOLE_TOP = -0.005
_UPPER_RINGS = (0, 0.26, 0.42, 0.55, 0.7, 0.85, 1)  # from the sole to the ankle
_SHAFT_SPACING = 0.04
_SHAFT_EASE = 0.005
_TOE_BOX = 0.03
_RING_OVERLAP = 0.006
_PADDING = ((0.003, -0.003), (-0.006, -0.009))  # over the last ring: up, and outwards
_LACE_RINGS = (2.6, 5.8)
_LACES = 5
_LACE_HALF_LENGTH = 0.018
_LACE_HALF_WIDTH = 0.0028
_LACE_ARCH = ((-1, -0.005), (-0.55, 0.003), (0.55, 0.003), (1, -0.005))  # aside, and above


def shoes(shape: Shape, piece: Cut) -> list[Patch]:
    # The skin's own vertices are too far apart on a shin to give the top ring points on every side.
    points, triangles = cut(shape.points, shape.body.triangles, coverage(shape, piece))
    feet = points[np.unique(triangles)]
    foot = feet[feet[:, 0] > 0]
    top = foot[:, 2].max()
    ankle = min(top, shape.joints["leftFoot"][2] + _SHAFT_SPACING / 2)
    sole_profile = np.array(_SOLE_PROFILE)
    if piece.trim != "laces":
        sole_profile[-2:, 0] += _THIN_SOLE_TOP - sole_profile[-1, 0]
    levels = np.interp(_UPPER_RINGS, (0, 1), (sole_profile[-1, 0], ankle))
    levels = np.append(levels, np.linspace(ankle, top, round((top - ankle) / _SHAFT_SPACING) + 1)[1:])

    def ring(level: float, outwards: float) -> Array:
        is_above = foot[:, 2].clip(_TOE_BOX) > min(level, top - _TOE_BOX / 2) - _RING_OVERLAP
        is_near = foot[:, 2] < max(level + _SHAFT_SPACING, ankle)
        outwards += _SHAFT_EASE if level > ankle else 0
        return np.column_stack([_outline(foot[is_above & is_near, :2], piece.gap + outwards), np.full(_SIDES, level)])

    sole = np.array([ring(level, outwards) for level, outwards in sole_profile])
    sole[0, :, :2] = sole[0, :, :2].mean(axis=0)
    upper = np.array([*(ring(level, 0) for level in levels), *(ring(levels[-1] + up, out) for up, out in _PADDING)])
    upper[1 : len(levels) - 1] = (
        upper[: len(levels) - 2] + 6 * upper[1 : len(levels) - 1] + upper[2 : len(levels)]
    ) / 8
    left = [
        Patch("sole", sheet(sole, is_closed=True)),
        Patch("cloth", sheet(upper[: len(levels)], is_closed=True)),
        Patch("hem", sheet(upper[len(levels) - 1 :], is_closed=True)),  # as cloth, it would push trousers inwards
    ]
    if piece.trim == "laces" or top > ankle + _SHAFT_SPACING:
        left.append(Patch("lace", sheet(_laces(upper))))
    return [*left, *(Patch(kind, mirrored(mesh, np.zeros(1, int))) for kind, mesh in left)]


def _outline(points: Array, gap: float) -> Array:
    """(S, 2) anticlockwise round (N, 2) points: in each direction, a soft maximum of them."""
    directions = circle(_SIDES) * (_ELONGATION, 1)
    directions /= np.hypot(*directions.T)[:, None]
    reaches = directions @ points.T
    furthest = reaches.max(axis=1, keepdims=True)
    weights = np.exp((reaches - furthest) / _ROUNDING)
    outline = weights @ points / weights.sum(axis=1, keepdims=True)
    return outline + (furthest - (outline * directions).sum(axis=1, keepdims=True) + gap) * directions


def _laces(upper: Array) -> Array:
    """(L, 2, 4, 3) strips across the instep of (R, S, 3) rings."""
    front = 3 * _SIDES // 4
    instep = upper[:, front - 1 : front + 1].mean(axis=1)
    places = np.linspace(*_LACE_RINGS, _LACES)
    centres = np.column_stack([np.interp(places, np.arange(len(instep)), values) for values in instep.T])
    upwards = (centres[-1] - centres[0]) / np.linalg.norm(centres[-1] - centres[0])
    aside = np.array([1.0, 0, 0])
    arch = np.array(_LACE_ARCH) @ np.array([_LACE_HALF_LENGTH * aside, np.cross(aside, upwards)])
    return centres[:, None, None] + np.outer((-_LACE_HALF_WIDTH, _LACE_HALF_WIDTH), upwards)[:, None] + arch
