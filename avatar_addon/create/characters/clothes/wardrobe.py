"""The starter wardrobe, and the part of the body that each piece covers. `sewing` and `fabrics` make them."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ....geometry.arrays import Array, length, unit
from ....humanoid.roles import ARM, FINGERS
from ....humanoid.template.base import Shape

PATTERNS = ("stripes", "checks", "dots")

_LEVEL_ROLES = ("leftFoot", "leftLowerLeg", "leftUpperLeg", "leftUpperArm")
_NO_EDGE = 9.0  # a level this far above or below is well clear of the body
_CLEAR_BELOW_M = -3
_CLEAR_ABOVE_M = 4
_INSIDE = 1  # metres, where an edge does not apply
_OUTSIDE = -1

# How much weight on the arm's bones makes a point part of the arm.
_ARM_WEIGHT = 0.5
_SLEEVE_WEIGHT = 0.3
_BARE_ARM_WEIGHT = 0.8
_CUFF_WEIGHT = 0.02

_ARMHOLE_CENTRE_M = (0.035, 0, -0.02)  # from the shoulder
_ARMHOLE_RADII_M = (0.1, 0.2, 0.125)
_ARMHOLE_M_PER_RADIUS = 0.07

# The neck's opening is an ellipsoid on a plane that dips towards the chest. A neckline enlarges it.
_COLLAR_AHEAD_M = 0.012
_COLLAR_AHEAD_PER_NECKLINE = 0.5
_COLLAR_SLOPE = 0.45
_COLLAR_BELOW_NECK_M = 0.004
_COLLAR_RADIUS_M = 0.069
_COLLAR_RADIUS_PER_NECKLINE = 0.25
_COLLAR_WIDTH_PER_LENGTH = 0.8
_COLLAR_DEPTH_M = 0.03
_COLLAR_DEPTH_PER_NECKLINE = 1.3
_COLLAR_M_PER_DEPTH = 0.075
_COLLAR_HEIGHT_M = 0.002
_OPENING_SLOPE = 0.36  # of its edges, sideways for each unit of height


@dataclass(frozen=True)
class Cut:
    """Levels are 0 at the ankles, 1 at the knees, 2 at the hips and 3 at the shoulders. Lengths are metres."""

    low: float = -_NO_EDGE
    high: float = _NO_EDGE
    sleeve: float = 0.0
    """1 reaches the elbow, and 2 the wrist."""
    neckline: float = 0.0
    """About how much lower than a close collar."""
    gap: float = 0.006
    """From the skin."""
    flare: float = 0.0
    """What the gap gains towards the hem."""
    is_skirt: bool = False
    trim: str = ""
    drape: float = 1.0
    """From 0 for cloth that clings to 1 for cloth that hangs and folds."""
    collar: Literal["", "band", "folded", "standing"] = ""
    opening: float = 0.0
    """How far it is open below the neck's joint."""
    cuff: float = 0.0
    """The width of the ribbed bands that are added at its ends."""

    @property
    def is_top(self) -> bool:
        return self.high == _NO_EDGE

    @property
    def is_shoe(self) -> bool:
        return self.low == -_NO_EDGE


PIECES = {
    "top": {
        "t-shirt": Cut(low=1.99, sleeve=0.55, neckline=0.012, gap=0.007, flare=0.004, collar="band"),
        "sweater": Cut(low=2.07, sleeve=1.8, neckline=0.004, gap=0.008, trim="ribs", collar="band", cuff=0.035),
        "shirt": Cut(low=1.97, sleeve=1.85, gap=0.007, flare=0.004, trim="buttons", collar="folded", opening=0.075),
        "jacket": Cut(low=2.06, sleeve=1.82, gap=0.011, trim="zip", collar="standing", opening=0.17, cuff=0.032),
        "tank-top": Cut(low=2.02, neckline=0.05, gap=0.004, flare=0.004, drape=0.4),
    },
    "legs": {
        "jeans": Cut(low=0.06, high=2.2, gap=0.006, flare=0.008, trim="denim"),
        "trousers": Cut(low=0.04, high=2.2, gap=0.008, flare=0.012, trim="crease"),
        "shorts": Cut(low=1.25, high=2.2, gap=0.007, flare=0.008, trim="pockets"),
        "leggings": Cut(low=0.12, high=2.2, gap=0.003, drape=0),
        "skirt": Cut(low=1.05, high=2.2, gap=0.008, flare=0.075, is_skirt=True, trim="pleats"),
        "long-skirt": Cut(low=0.25, high=2.2, gap=0.008, flare=0.09, is_skirt=True, trim="pleats"),
    },
    "shoes": {
        "trainers": Cut(high=0.07, gap=0.007, trim="laces"),
        "boots": Cut(high=0.3, gap=0.007, trim="sole"),
        "loafers": Cut(high=0.01, gap=0.005, trim="sole"),
    },
}
"""By slot and name. The order of the legs and the shoes decides what a seed gives."""
BASE_LAYERS = {
    "top": Cut(low=2.08, neckline=0.04, gap=0.003, drape=0),
    "legs": Cut(low=1.6, high=2.2, gap=0.003, drape=0),
}
"""What is worn where a recipe names nothing, and under a skirt."""
UNDERSHIRT = Cut(low=2.6, sleeve=0.1, neckline=0.012, gap=0.004, drape=0)
"""What shows of it in an open jacket is part of the jacket."""
INNERMOST_FIRST = ("shoes", "legs", "top")


def coverage(shape: Shape, piece: Cut) -> Array:
    """(V,) about how many metres inside the piece's edges each of the base's points is; negative outside."""
    points = np.column_stack([np.abs(shape.points[:, 0]), shape.points[:, 1:]])  # both sides as the left
    levels = (-_NO_EDGE, *range(len(_LEVEL_ROLES)), _NO_EDGE)
    heights = (_CLEAR_BELOW_M, *(shape.joints[role][2] for role in _LEVEL_ROLES), _CLEAR_ABOVE_M)
    low, high = np.interp([piece.low, piece.high], levels, heights)
    inside_hems = np.minimum(points[:, 2] - low, high - points[:, 2])
    on_arm = shape.weight_on("Arm", "Hand", *FINGERS)
    if not piece.is_top:
        return np.where(on_arm > _ARM_WEIGHT, _OUTSIDE, inside_hems)

    if piece.sleeve:
        inside_hems = np.where(on_arm > _SLEEVE_WEIGHT, _INSIDE, inside_hems)
        inside_arms = np.where(on_arm > _CUFF_WEIGHT, _inside_cuff(shape, points, piece.sleeve), _INSIDE)
    else:
        inside_hems = np.where(on_arm > _BARE_ARM_WEIGHT, _OUTSIDE, inside_hems)
        inside_arms = _outside_armhole(shape, points)
    inside = np.minimum.reduce([inside_hems, inside_arms, _below_collar(shape, points, piece.neckline)])
    return np.minimum(inside, beside_opening(shape, piece)) if piece.opening else inside


def beside_opening(shape: Shape, piece: Cut) -> Array:
    """(V,) about how many metres each of the base's points is outside the V in the front of a top."""
    x, y, z = (shape.points - shape.joints["neck"]).T
    return np.maximum(np.abs(x) - _OPENING_SLOPE * (z + piece.opening), y + _COLLAR_AHEAD_M)


def _inside_cuff(shape: Shape, points: Array, sleeve: float) -> Array:
    shoulder, elbow, wrist = (shape.joints["left" + part] for part in ARM)
    start, end = (shoulder, elbow) if sleeve < 1 else (elbow, wrist)
    cuff = start + sleeve % 1 * (end - start)
    return (cuff - points) @ unit(end - start)


def _outside_armhole(shape: Shape, points: Array) -> Array:
    from_centre = points - shape.joints["leftUpperArm"] - _ARMHOLE_CENTRE_M
    return _ARMHOLE_M_PER_RADIUS * (length(from_centre / _ARMHOLE_RADII_M) - 1)


def _below_collar(shape: Shape, points: Array, neckline: float) -> Array:
    ahead = _COLLAR_AHEAD_M + _COLLAR_AHEAD_PER_NECKLINE * neckline
    x, y, z = (points - shape.joints["neck"] - (0, -ahead, 0)).T
    under_plane = (z - _COLLAR_SLOPE * y + _COLLAR_BELOW_NECK_M).clip(max=0)
    depth = _COLLAR_DEPTH_M + _COLLAR_DEPTH_PER_NECKLINE * neckline
    scaled_y = _COLLAR_WIDTH_PER_LENGTH * y
    scaled_z = under_plane * _COLLAR_M_PER_DEPTH / depth
    from_centre = np.sqrt(x**2 + scaled_y**2 + scaled_z**2)
    outside_opening = from_centre - _COLLAR_RADIUS_M - _COLLAR_RADIUS_PER_NECKLINE * neckline
    below_head = _COLLAR_HEIGHT_M - z + _COLLAR_SLOPE * y
    return np.minimum(outside_opening, below_head)
