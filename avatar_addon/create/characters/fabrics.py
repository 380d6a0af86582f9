"""The texture of a piece of the wardrobe: its pattern, its trim and its hems, by where each texel lies on the body.

Colours are sRGB, and a `_SHADE` multiplies the piece's own. Lengths are metres, and the values are matters of taste. A
pair that ends in `_FADE` says where an effect is absent, and where it is full.
"""

import numpy as np

from ...geometry.arrays import Array, length
from ...geometry.cutting import rim_of
from ...geometry.signals import fade
from ...geometry.surface import Surface
from ...model.material import Image
from ...model.mesh import Mesh
from .painting import Canvas, noise
from .wardrobe import Cut

_CREAM = np.array([0.93, 0.91, 0.86])
_LIGHT_CLOTH = 0.62  # from this mean colour on, cream would not show
_CONTRAST_SHADE = 0.45
_FRONT_NORMAL_Y = -0.2
_SIDE_NORMAL_X = 0.8
_BAND_SOFTNESS = 0.06  # of a period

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

_WEAR_OPACITY = 0.16
_WEAR_NORMAL_Y_FADE = (-0.5, -1)
_WEAR_UNEVENNESS = 0.15
_WEAR_WAVELENGTHS_M = (0.2, 0.2, 0.1)
_SEAM_OPACITY = 0.45
_SEAM_NORMAL_Y_FADE = (0.05, 0.02)
_SEAM_SHADE = 0.55

_PLEATS_PER_RADIAN = 4.5
_PLEAT_OPACITY = 0.22
_PLEAT_SHADE = 0.2
_PLEAT_FADE = (0.05, 0.2)  # below the waist

_PLACKET_HALF_WIDTH_M = 0.011
_PLACKET_LINE_FADE = (0.0025, 0.001)
_PLACKET_OPACITY = 0.5
_PLACKET_SHADE = 0.5
_BUTTON_PERIOD_M = 0.085
_BUTTON_OFFSET_M = 0.04
_BUTTON_RADIUS_FADE = (0.0062, 0.0048)
_ZIP_NARROWING_M = 0.003  # against a button's radius

_SOLE_FADE = (0.008, 0.005)
_SOLE_SHADE = 0.3
_SHAFT_PERCENTILE = 70  # of a shoe's texels by height; those above tell its middle
_INSTEP_NORMAL_Z = 0.3
_INSTEP_HEIGHT_M = 0.04
_LACE_HALF_LENGTH_FADE = (0.022, 0.018)
_LACE_PERIOD_M = 0.016
_LACE_WIDTH = 0.4

_MOTTLING = 0.025
_MOTTLING_WAVELENGTHS_M = (0.16, 0.16, 0.05)

_HEM_WIDTH_M = 0.016
_WIDE_HEM_WIDTH_M = 0.03
_HEM_SOFTNESS_M = 0.002
_HEM_OPACITY = 0.22
_HEM_SHADE = 0.35
_STITCH_FADE = (0.003, 0.001)
_STITCH_OPACITY = 0.15
_NEAR_RIM_M = 0.05  # only texels that are about so near get their exact distance


def fabric_image(mesh: Mesh, piece: Cut, colour: Array, pattern: str, side: int) -> Image:
    """For a mesh of triangles, in a (3,) colour. `side` is in pixels."""
    fabric = _Fabric(mesh, colour, side)
    if pattern == "stripes":
        fabric.paint_stripes()
    elif pattern == "checks":
        fabric.paint_checks()
    elif pattern == "dots":
        fabric.paint_dots()

    if piece.trim == "denim":
        fabric.paint_denim()
    elif piece.trim == "pleats":
        fabric.paint_pleats()
    elif piece.trim in {"buttons", "zip"}:
        fabric.paint_fastening(has_buttons=piece.trim == "buttons")

    if piece.trim == "laces":
        fabric.paint_sole(_CREAM)
        fabric.paint_laces()
    elif piece.is_shoe:
        fabric.paint_sole(_SOLE_SHADE * colour)
    else:
        fabric.mottle()
    fabric.paint_hems(_WIDE_HEM_WIDTH_M if piece.trim in {"ribs", "zip"} else _HEM_WIDTH_M)
    return fabric.image("")


def _bands(values: Array, period: float, width: float) -> Array:
    """(N,) 1 in the middle of each period, over `width` of it."""
    from_middle = np.abs(values / period % 1 - 0.5) * 2
    return fade(from_middle, width + _BAND_SOFTNESS, width - _BAND_SOFTNESS)


class _Fabric(Canvas):
    def __init__(self, mesh: Mesh, colour: Array, side: int) -> None:
        super().__init__(mesh, side, colour)
        self.surface = Surface(mesh.positions, mesh.corners.reshape(-1, 3))
        self.colour = colour
        self.contrast = _CREAM if colour.mean() < _LIGHT_CLOTH else _CONTRAST_SHADE * colour
        self.x, self.y, self.z = self.points.T
        self.normals = self.interpolated(self.surface.vertex_normals)
        self.is_front = self.normals[:, 1] < _FRONT_NORMAL_Y
        self.across = np.where(np.abs(self.normals[:, 0]) > _SIDE_NORMAL_X, self.y, self.x)
        """(N,) the level coordinate that runs along the cloth."""

    def paint_stripes(self) -> None:
        self.paint(_STRIPE_OPACITY * _bands(self.z, _STRIPE_PERIOD_M, _STRIPE_WIDTH), self.contrast)

    def paint_checks(self) -> None:
        for values in (self.z, self.across):
            self.paint(_CHECK_OPACITY * _bands(values, _CHECK_PERIOD_M, _CHECK_WIDTH), _CHECK_SHADE * self.colour)
            lines = _bands(values + _CHECK_PERIOD_M / 2, _CHECK_PERIOD_M, _CHECK_LINE_WIDTH)
            self.paint(_CHECK_LINE_OPACITY * lines, self.contrast)

    def paint_dots(self) -> None:
        rows = self.z / _DOT_PERIOD_M
        columns = self.across / _DOT_PERIOD_M + np.floor(rows) / 2  # every other row is shifted
        from_dot = np.hypot(rows % 1 - 0.5, columns % 1 - 0.5)
        self.paint(fade(from_dot, *_DOT_RADIUS_FADE), self.contrast)

    def paint_denim(self) -> None:
        """Worn in front, with a seam down each side."""
        unevenness = 1 + _WEAR_UNEVENNESS * noise(self.points, _WEAR_WAVELENGTHS_M)
        self.paint(_WEAR_OPACITY * fade(self.normals[:, 1], *_WEAR_NORMAL_Y_FADE) * unevenness, _CREAM)
        seams = fade(np.abs(self.normals[:, 1]), *_SEAM_NORMAL_Y_FADE)
        self.paint(_SEAM_OPACITY * seams, _SEAM_SHADE * self.colour)

    def paint_pleats(self) -> None:
        across_pleat = np.arctan2(self.x, self.y) * _PLEATS_PER_RADIAN % 1
        none, full = (self.z.max() - depth for depth in _PLEAT_FADE)
        self.paint(_PLEAT_OPACITY * across_pleat**2 * fade(self.z, none, full), _PLEAT_SHADE * self.colour)

    def paint_fastening(self, *, has_buttons: bool) -> None:
        """Buttons or a zip, between two lines down the front."""
        lines = fade(np.abs(np.abs(self.x) - _PLACKET_HALF_WIDTH_M), *_PLACKET_LINE_FADE)
        self.paint(_PLACKET_OPACITY * self.is_front * lines, _PLACKET_SHADE * self.colour)
        if has_buttons:
            distances = np.hypot(self.x, self.z % _BUTTON_PERIOD_M - _BUTTON_OFFSET_M)
        else:
            distances = np.abs(self.x) + _ZIP_NARROWING_M
        self.paint(self.is_front * fade(distances, *_BUTTON_RADIUS_FADE), _CREAM)

    def paint_sole(self, colour: Array) -> None:
        self.paint(fade(self.z, *_SOLE_FADE), colour)

    def paint_laces(self) -> None:
        aside = np.abs(self.x)
        middle = aside[self.z > np.percentile(self.z, _SHAFT_PERCENTILE)].mean()
        on_instep = (self.normals[:, 2] > _INSTEP_NORMAL_Z) & self.is_front & (self.z > _INSTEP_HEIGHT_M)
        laced = on_instep * fade(np.abs(aside - middle), *_LACE_HALF_LENGTH_FADE)
        self.paint(laced * _bands(self.y, _LACE_PERIOD_M, _LACE_WIDTH), self.contrast)

    def mottle(self) -> None:
        self.colours *= 1 + _MOTTLING * noise(self.points, _MOTTLING_WAVELENGTHS_M, seed=1)[:, None]

    def paint_hems(self, width: float) -> None:
        from_rim = self._distances_from_rim()
        hems = _HEM_OPACITY * fade(from_rim, width + _HEM_SOFTNESS_M, width)
        stitches = _STITCH_OPACITY * fade(np.abs(from_rim - width), *_STITCH_FADE)
        self.paint(hems + stitches, _HEM_SHADE * self.colour)

    def _distances_from_rim(self) -> Array:
        """(N,) or 1 for texels that are far from it."""
        vertices = self.surface.points
        rim = Surface(vertices, rim_of(self.surface.triangles)[:, [0, 1, 1]])  # each edge as a flat triangle

        def from_rim(points: Array) -> Array:
            return length(rim.at(rim.nearest(points)) - points)

        near = np.flatnonzero(self.interpolated(from_rim(vertices)) < _NEAR_RIM_M)
        distances = np.ones(len(self.points))
        distances[near] = from_rim(self.points[near])
        return distances
