"""The colour and the relief of a garment: its pattern, its seams and its folds, by where each texel lies on the body.

Colours are sRGB, and a `_SHADE` multiplies the piece's own. Lengths are metres, and the values are matters of taste. A
pair that ends in `_FADE` says where an effect is absent, and where it is full.
"""

import numpy as np

from ....geometry.arrays import Array, length, unit
from ....geometry.cutting import rim_of
from ....geometry.signals import fade
from ....geometry.surface import Surface
from ....humanoid.roles import LEG
from ....humanoid.template.base import Shape
from ..painting import Canvas, Textures, bell, noise
from .folds import fold_heights
from .sewing import Garment
from .trimming import Kind

_CREAM = np.array([0.92, 0.9, 0.86])
_METAL = np.array([0.62, 0.6, 0.56])
_THREAD = np.array([0.72, 0.56, 0.34])
_LIGHT_CLOTH = 0.62  # from this mean colour on, cream would not show
_CONTRAST_SHADE = 0.45
_SIDE_NORMAL_X = 0.8
_BAND_SOFTNESS = 0.06  # of a period
_SHADOW_FADE = (0.08, 0.9)
_SHADOW_SHADE = 0.58

_STRIPE_PERIOD_M = 0.042
_STRIPE_WIDTH = 0.36  # of a period
_STRIPE_OPACITY = 0.9
_CHECK_PERIOD_M = 0.06
_CHECK_WIDTH = 0.42
_CHECK_OPACITY = 0.38
_CHECK_SHADE = 0.25
_CHECK_LINE_WIDTH = 0.08
_CHECK_LINE_OPACITY = 0.3
_DOT_PERIOD_M = 0.032
_DOT_RADIUS_FADE = (0.2, 0.14)  # in periods

_MOTTLING = ((0.05, 0.018), ((0.005, 0.005, 0.0022), 0.035))  # the size of a cell, and the contrast
_DENIM_GRAIN = ((0.002, 0.002, 0.012), 0.11)
_FOLD_LIGHTENING_PER_M = 38
_WEAR_OPACITY = 0.15
_WEAR_NORMAL_Y_FADE = (0.55, 1)
_WEAR_HALF_LENGTH_M = 0.3
_WEAR_ON_FOLDS_PER_M = 30

_SEAM_WIDTH_M = 0.0019
_SEAM_DEPTH_M = 0.0009
_SEAM_SHADE = 0.82
_STITCH_OFFSET_M = 0.005
_STITCH_WIDTH_M = 0.001
_STITCH_OPACITY = 0.5
_HEM_WIDTH_M = 0.019
_ARMHOLE_NORMAL = unit(np.array([1, 0, -0.2]))
_ARMHOLE_BEYOND_JOINT_M = -0.004
_ARMPIT_DEPTH_M = 0.15
_SLEEVE_RADIUS_M = 0.045
_CREASE_WIDTH_M = 0.005
_CREASE_HEIGHT_M = 0.0016

# A pocket's centre is aside, and up from a joint; and then come its half sizes.
_BREAST_POCKET = (0.085, -0.085), (0.045, 0.052)
_JACKET_POCKET = (0.11, -0.3), (0.008, 0.06)
_BACK_POCKET = (0.08, -0.01), (0.055, 0.06)
_FRONT_POCKET = (0.165, 0.06), (0.08, 0.085)
_FLY = (0.017, 0.04), (0.017, 0.1)
_POCKET_ROUNDING_M = 0.008

_RIB_PERIOD_M = 0.007
_RIB_HEIGHT_M = 0.0005
_RIB_SHADE = 0.84
_KNIT_PERIOD_M = 0.011
_KNIT_SHADE = 0.93
_PLEATS = 27
_PLEAT_HEIGHT_M = 0.003
_PLEAT_SHADE = 0.85
_PLEAT_FADE = (0.05, 0.22)  # below the waist
_ZIP_PERIOD_M = 0.005
_COLLAR_SHADE = 1.1
_ZIP_SHADE = 0.5

_SOLE_SHADE = 0.42
_TREAD_FADE = (-0.011, -0.013)
_TREAD_SHADE = 0.6
_TOE_CAP_M = 0.05
_HEEL_CAP_M = 0.055
_PANEL_SHADE = 0.88


def fabric_textures(
    garment: Garment, shape: Shape, colour: Array, pattern: str, shadows: Array, side: int, *, is_toon: bool
) -> Textures:
    """In a (3,) colour, with the (V,) shadows on its vertices. `side` is in pixels."""
    piece = garment.piece
    fabric = _Fabric(garment, shape, colour, side)
    if pattern == "stripes":
        fabric.paint_stripes()
    elif pattern == "checks":
        fabric.paint_checks()
    elif pattern == "dots":
        fabric.paint_dots()

    if piece.is_shoe:
        fabric.paint_shoe()
    elif piece.is_skirt:
        fabric.paint_pleats()
    else:
        fabric.paint_folds()
        if piece.is_top:
            fabric.paint_top()
        else:
            fabric.paint_legs()
    fabric.paint_trimmings()
    if not is_toon:
        fabric.paint_grain()
    fabric.tint(fade(fabric.interpolated(shadows), *_SHADOW_FADE), _SHADOW_SHADE)
    return fabric.textures(has_relief=not is_toon and not piece.is_shoe and piece.drape > 0)


def _bands(values: Array, period: float, width: float) -> Array:
    """(N,) 1 in the middle of each period, over `width` of it."""
    from_middle = np.abs(values / period % 1 - 0.5) * 2
    return fade(from_middle, width + _BAND_SOFTNESS, width - _BAND_SOFTNESS)


class _Fabric(Canvas):
    def __init__(self, garment: Garment, shape: Shape, colour: Array, side: int) -> None:
        mesh = garment.mesh
        super().__init__(mesh, side, colour)
        self.garment = garment
        self.piece = garment.piece
        self.shape = shape
        self.colour = colour
        self.contrast = _CREAM if colour.mean() < _LIGHT_CLOTH else _CONTRAST_SHADE * colour
        self.x, self.y, self.z = np.ascontiguousarray(self.points.T)
        self.aside = np.abs(self.x)
        self.normals = self.from_corners(mesh.normals)
        self.is_cloth = self._is("cloth")
        self.is_front = self.normals[:, 1] < 0
        self.level = self.z
        self.across = np.where(np.abs(self.normals[:, 0]) > _SIDE_NORMAL_X, self.y, self.x)
        """(N,) each: the coordinates of the weave."""
        self.past_armhole = np.full(len(self.z), -1.0)
        if self.piece.sleeve:
            self._weave_sleeves()

    def _is(self, kind: Kind) -> Array:
        return (np.array(self.garment.kinds) == kind)[self.slots]

    def _weave_sleeves(self) -> None:
        shoulder, elbow, wrist = (self.shape.joints["left" + part] for part in ("UpperArm", "LowerArm", "Hand"))
        from_shoulder = np.column_stack([self.aside, self.y, self.z]) - np.float32(shoulder)
        axis = unit(elbow - shoulder)
        upper_side = np.cross(axis, (0, 1, 0))
        past_seam = from_shoulder @ _ARMHOLE_NORMAL - _ARMHOLE_BEYOND_JOINT_M
        self.past_armhole = np.minimum(past_seam, from_shoulder @ upper_side + _ARMPIT_DEPTH_M / 2)
        is_sleeve = self.past_armhole > 0
        around = np.arctan2(
            self.normals[:, 1],
            np.sign(self.x) * self.normals[:, 0] * upper_side[0] + self.normals[:, 2] * upper_side[2],
        )
        self.level = np.where(is_sleeve, from_shoulder @ unit(wrist - shoulder), self.level)
        self.across = np.where(is_sleeve, _SLEEVE_RADIUS_M * around, self.across)

    def paint_stripes(self) -> None:
        stripes = _bands(self.level, _STRIPE_PERIOD_M, _STRIPE_WIDTH)
        self.paint(_STRIPE_OPACITY * stripes * self.is_cloth, self.contrast)

    def paint_checks(self) -> None:
        is_woven = ~self._is("ribs")
        for values in (self.level, self.across):
            checks = _bands(values, _CHECK_PERIOD_M, _CHECK_WIDTH)
            self.paint(_CHECK_OPACITY * checks * is_woven, _CHECK_SHADE * self.colour)
            lines = _bands(values + _CHECK_PERIOD_M / 2, _CHECK_PERIOD_M, _CHECK_LINE_WIDTH)
            self.paint(_CHECK_LINE_OPACITY * lines * is_woven, self.contrast)

    def paint_dots(self) -> None:
        rows = self.level / _DOT_PERIOD_M
        columns = self.across / _DOT_PERIOD_M + np.floor(rows) / 2  # every other row is shifted
        from_dot = np.hypot(rows % 1 - 0.5, columns % 1 - 0.5)
        self.paint(fade(from_dot, *_DOT_RADIUS_FADE) * self.is_cloth, self.contrast)

    def _seam(self, distances: Array, where: Array) -> None:
        """Along the zero of (N,) signed distances, within an (N,) mask. Denim gets stitches beside it."""
        texels = np.flatnonzero(where & self.is_cloth & (np.abs(distances) < 2 * _STITCH_OFFSET_M))
        groove = bell(distances[texels], _SEAM_WIDTH_M)
        self.tint(groove, _SEAM_SHADE, texels)
        self.heights[texels] -= _SEAM_DEPTH_M * groove
        if self.piece.trim == "denim":
            self.paint(_STITCH_OPACITY * bell(distances[texels] + _STITCH_OFFSET_M, _STITCH_WIDTH_M), _THREAD, texels)

    def _pocket(self, pocket: tuple[tuple[float, float], ...], role: str, where: Array) -> None:
        (aside, up), (half_width, half_height) = pocket
        beside = np.abs(self.aside - aside) - half_width + _POCKET_ROUNDING_M
        above = np.abs(self.z - float(self.shape.joints[role][2]) - up) - half_height + _POCKET_ROUNDING_M
        outside = np.hypot(beside.clip(0), above.clip(0)) + np.maximum(beside, above).clip(max=0)
        self._seam(outside - _POCKET_ROUNDING_M, where)

    def paint_folds(self) -> None:
        if self.piece.drape:
            heights = fold_heights(self.shape, self.garment.cloth, self.points, is_top=self.piece.is_top)
            self.heights += self.piece.drape * heights * self.is_cloth
            self.colours *= 1 + _FOLD_LIGHTENING_PER_M * (1 - self.colour.mean()) * self.heights[:, None]

    def paint_top(self) -> None:
        shoulder = self.shape.joints["leftUpperArm"]
        self._seam(self.past_armhole, self.z > shoulder[2] - _ARMPIT_DEPTH_M)
        self._seam(self.y - shoulder[1], self.past_armhole < 0 if self.piece.sleeve else self.z < shoulder[2])
        if self.piece.trim == "buttons":
            self._pocket(_BREAST_POCKET, "leftUpperArm", self.is_front & (self.x > 0))
        elif self.piece.trim == "zip":
            self._pocket(_JACKET_POCKET, "leftUpperArm", self.is_front)
        elif self.piece.trim == "ribs":
            self._rib(self.is_cloth, _KNIT_PERIOD_M, _KNIT_SHADE)

    def paint_legs(self) -> None:
        joints = np.array([self.shape.joints["left" + part] for part in LEG[::-1]])
        axis_x, axis_y = (np.interp(self.z, joints[:, 2], values) for values in joints.T[:2])
        _, knee, hip = joints[:, 2]
        self._seam(self.y - axis_y, self.is_cloth)
        self._seam(self.x, self.is_cloth)
        if self.piece.trim == "denim":
            facing = fade(np.abs(self.normals[:, 1]), *_WEAR_NORMAL_Y_FADE)
            wear = _WEAR_OPACITY * facing * bell(self.z - (knee + hip) / 2, _WEAR_HALF_LENGTH_M)
            self.paint(wear + _WEAR_ON_FOLDS_PER_M * self.heights.clip(0), _CREAM)
        elif self.piece.trim == "crease":
            self.heights += _CREASE_HEIGHT_M * np.exp(-np.abs(self.aside - axis_x) / _CREASE_WIDTH_M)
        if self.piece.trim:
            self._pocket(_BACK_POCKET, "leftUpperLeg", ~self.is_front)
            self._pocket(_FRONT_POCKET, "leftUpperLeg", self.is_front)
            self._pocket(_FLY, "leftUpperLeg", self.is_front & (self.x > 0))

    def paint_pleats(self) -> None:
        pleats = np.abs(np.sin(_PLEATS / 2 * np.arctan2(self.x, self.y)))
        depths = (1 - pleats) * fade(self.z.max() - self.z, *_PLEAT_FADE)
        self.heights -= _PLEAT_HEIGHT_M * depths
        self.tint(depths, _PLEAT_SHADE)

    def paint_shoe(self) -> None:
        is_trainer = self.piece.trim == "laces"
        for inside_cap in (self.y.min() + _TOE_CAP_M - self.y, self.y - self.y.max() + _HEEL_CAP_M - self.z / 2):
            self.tint(self.is_cloth * (inside_cap > 0), _PANEL_SHADE)
            self._seam(inside_cap, self.is_cloth)
        self.paint(self._is("sole"), _CREAM if is_trainer else _SOLE_SHADE * self.colour)
        self.tint(fade(self.z, *_TREAD_FADE), _TREAD_SHADE)
        self.paint(self._is("lace"), self.contrast if is_trainer else _SOLE_SHADE * self.colour)

    def _rib(self, where: Array, period: float, shade: float) -> None:
        grooves = where * np.sin(np.pi * self.across / period) ** 2
        self.heights -= _RIB_HEIGHT_M * grooves
        self.tint(grooves, shade)

    def paint_trimmings(self) -> None:
        if not self.piece.cuff and not self.piece.is_shoe:
            cloth = self.garment.cloth
            rim = Surface(cloth.points, rim_of(cloth.triangles)[:, [0, 1, 1]])  # each edge as a flat triangle
            from_rim = self.interpolated(length(rim.at(rim.nearest(cloth.points)) - cloth.points))
            below_neck = self.z < self.shape.joints["leftUpperArm" if self.piece.sleeve else "chest"][2]
            self._seam(from_rim - _HEM_WIDTH_M, below_neck if self.piece.is_top else self.is_cloth)
        self._rib(self._is("ribs"), _RIB_PERIOD_M, _RIB_SHADE)
        self.tint(self._is("collar"), _COLLAR_SHADE)
        self.paint(self._is("undershirt"), self.contrast)
        self.paint(self._is("button"), _METAL if self.piece.trim == "zip" else _CREAM)
        self.paint(self._is("zip"), _METAL)
        self.tint(self._is("zip") * _bands(self.z, _ZIP_PERIOD_M, 0.5), _ZIP_SHADE)

    def paint_grain(self) -> None:
        for cell, contrast in (_MOTTLING[0], _DENIM_GRAIN) if self.piece.trim == "denim" else _MOTTLING:
            self.colours *= 1 + contrast * (1 - self.colour.mean() / 2) * noise(self.points, cell)[:, None]
