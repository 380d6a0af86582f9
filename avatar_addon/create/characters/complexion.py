"""The skin's texture, painted in layers: creases, ears, nails and lips, and then the features of the face.

Colours are sRGB, and a `_TINT` multiplies the skin's. Lengths are metres, and the values are matters of taste. A pair
that ends in `_FADE` says where an effect is absent, and where it is full.
"""

from collections.abc import Mapping

import numpy as np

from ...geometry.arrays import Array, dot, length
from ...geometry.signals import fade
from ...geometry.smoothing import blurred, neighbours_of
from ...humanoid.template.base import Shape, mask
from ...humanoid.template.skull import Skull
from ...model.material import Image
from ...model.mesh import Mesh
from .painting import Canvas, noise

_CREASE_BLUR_ROUNDS = 6
_CREASE_DEPTH_FADE = (0.0002, 0.0025)
_CREASE_OPACITY = 0.3
_CREASE_TINT = (0.72, 0.55, 0.5)
_FLUSH_TINT = (1.0, 0.76, 0.76)
_EAR_OPACITY = 0.4
_NAIL_OPACITY = 0.55
_NAIL_COLOUR = (0.93, 0.76, 0.72)
_LIP_OPACITY = 0.35
_LIP_OPACITY_PER_SLIDER = 0.6
_LIP_TINT = (0.9, 0.6, 0.63)
_LIP_LIGHTENING = 0.02
_MOUTH_COLOUR = (0.42, 0.16, 0.17)

_FACE_BELOW_NECK_M = 0.02
_USUAL_EYE_X_M = 0.03
"""The places that follow are from the middle of the left eye, in a face whose eye is so far from its middle."""

_CHEEK_CENTRE = (0.012, -0.008, -0.035)
_CHEEK_RADIUS = 0.024
_NOSE_CENTRE = (-0.03, -0.038, -0.036)
_NOSE_RADIUS = 0.014
_NOSE_FLUSH = 0.7  # of the cheeks'
_FLUSH_OPACITY = 0.15
_FLUSH_OPACITY_PER_SLIDER = 0.55

_SOCKET_SQUASH = (0.8, 0.6, 1.1)
_SOCKET_CENTRE = (0, -0.006, 0.004)
_SOCKET_RADIUS_FADE = (0.019, 0.006)
_SOCKET_OPACITY = 0.28
_SOCKET_TINT = (0.7, 0.58, 0.58)

_FRECKLE_WAVELENGTH_M = 0.006
_FRECKLE_NOISE_FADE = (0.75, 1.05)
_FRECKLE_REGION_FADE = (0.1, 0.5)  # by the strength of the cheeks and the nose
_FRECKLE_OPACITY = 0.6
_FRECKLE_TINT = (0.72, 0.55, 0.42)

_BROW_INNER_X = -0.019
_BROW_LENGTH = 0.048
_BROW_Z = 0.0165
_BROW_ARCH = 0.0065
_BROW_ARCH_POWER = 1.35  # it puts the peak outside the middle
_BROW_DROOP = 0.002
_BROW_HALF_THICKNESS = 0.0018
_BROW_HALF_THICKNESS_PER_SLIDER = 0.003
_BROW_THICKNESS_PROFILE = (0, 0.15, 0.6, 1), (0.8, 1, 0.8, 0.15)  # places from the inner end, and factors
_BROW_EDGE_FADE = (1.25, 0.6)  # in half thicknesses
_BROW_INNER_FADE = (-0.06, 0.14)  # in lengths
_BROW_OUTER_FADE = (1.04, 0.9)
_BROW_Y_FADE = (0.05, 0.02)  # it keeps them off the back of the head
_BROW_HAIR_RADIANS_PER_M = 4200
_BROW_HAIR_CONTRAST = 0.14
_BROW_HAIR_SLANT = 0.5  # at the inner end; they lie flatter towards the outer
_BROW_HAIR_SLANT_GAIN = 2.5
_BROW_HAIR_SHADE = 0.72  # a brow is the darker of these shades of the hair and of the skin
_BROW_SKIN_SHADE = 0.55

_BEARD_TOP = (-0.03, -0.008, 0.02, 0.04), (0.049, 0.053, 0.047, 0.02)  # x, and how far below the eye it begins
_BEARD_TOP_FADE = (0.003, -0.008)
_BEARD_JAW_SLOPE = 0.75
_BEARD_BOTTOM_FADE = (-0.142, -0.12)
_BEARD_BACK_FADE = (0.075, 0.055)
_BEARD_GRAIN_MEAN = 0.85
_BEARD_GRAIN_CONTRAST = 0.2
_BEARD_GRAIN_WAVELENGTH_M = 0.003
_BEARD_MOST_OPACITY = 0.92
_BEARD_SHADE = 0.8

_HAIRLINE_UNEVENNESS_M = 0.002
_HAIRLINE_WAVELENGTH_M = 0.004
_HAIRLINE_FADE = (-0.007, 0.004)
_SCALP_SHADE = 0.75


def skin_image(
    shape: Shape, skin: Array, hair: Array, sliders: Mapping[str, float], side: int, *, has_hair: bool
) -> Image:
    """From the (3,) colours of skin and hair, and all the painted sliders. `side` is in pixels."""
    body = shape.mesh("", "body")
    canvas = Canvas(body, side, skin)
    canvas.paint(canvas.interpolated(_CREASE_OPACITY * _creases(shape, body)), skin * _CREASE_TINT)
    canvas.paint(_EAR_OPACITY * canvas.sampled(mask("ears")), skin * _FLUSH_TINT)
    canvas.paint(_NAIL_OPACITY * canvas.sampled(mask("fingernails")), _NAIL_COLOUR)
    on_lips = canvas.sampled(mask("lips"))
    lip_opacity = _LIP_OPACITY + _LIP_OPACITY_PER_SLIDER * sliders["LipPinkness"]
    canvas.paint(on_lips * lip_opacity, skin * _LIP_TINT + _LIP_LIGHTENING)
    in_mouth = canvas.sampled(mask("inside-mouth"))
    canvas.paint(in_mouth, _MOUTH_COLOUR)

    face = _Face(canvas, shape)
    face.paint_flush_and_freckles(skin, sliders["RosyComplexion"], sliders["Freckles"])
    face.paint_brows(np.minimum(_BROW_HAIR_SHADE * hair, _BROW_SKIN_SHADE * skin), sliders["EyebrowSize"])
    face.paint_beard(_BEARD_SHADE * hair, sliders["FacialHairThickness"], on_lips[face.texels] + in_mouth[face.texels])
    if has_hair:
        face.paint_scalp(_SCALP_SHADE * hair, Skull.of(shape))
    return canvas.image("Skin")


def _creases(shape: Shape, body: Mesh) -> Array:
    """(V,) from 0 to 1, by how far smoothing lifts each vertex."""
    normals = shape.body.vertex_normals
    smoothed = blurred(body.positions, neighbours_of(body.polygons.edges, len(normals)), _CREASE_BLUR_ROUNDS)
    return fade(dot(smoothed - body.positions, normals), *_CREASE_DEPTH_FADE)


class _Face:
    """The N texels of the head. The right half is painted as the mirror image of the left."""

    def __init__(self, canvas: Canvas, shape: Shape) -> None:
        self.canvas = canvas
        self.texels = np.flatnonzero(canvas.points[:, 2] > shape.joints["neck"][2] - _FACE_BELOW_NECK_M)
        self.points = canvas.points[self.texels]
        eye = shape.joints["leftEye"]
        folded = np.column_stack([np.abs(self.points[:, 0]), self.points[:, 1:]])
        self.from_eye = (folded - eye).astype(np.float32) * (_USUAL_EYE_X_M / eye[0])

    def _paint(self, opacity: Array, colour: Array) -> None:
        self.canvas.paint(opacity, colour, self.texels)

    def _blob(self, centre: tuple[float, ...], radius: float) -> Array:
        return np.exp(-((length(self.from_eye - centre) / radius) ** 2))

    def paint_flush_and_freckles(self, skin: Array, rosiness: float, freckliness: float) -> None:
        cheeks = self._blob(_CHEEK_CENTRE, _CHEEK_RADIUS)
        nose = self._blob(_NOSE_CENTRE, _NOSE_RADIUS)
        flush = _FLUSH_OPACITY + _FLUSH_OPACITY_PER_SLIDER * rosiness
        self._paint(flush * np.maximum(cheeks, _NOSE_FLUSH * nose), skin * _FLUSH_TINT)

        sockets = fade(length(self.from_eye * _SOCKET_SQUASH - _SOCKET_CENTRE), *_SOCKET_RADIUS_FADE)
        self._paint(_SOCKET_OPACITY * sockets, skin * _SOCKET_TINT)

        spots = fade(noise(self.points, _FRECKLE_WAVELENGTH_M, seed=3), *_FRECKLE_NOISE_FADE)
        freckles = spots * fade(np.maximum(cheeks, nose), *_FRECKLE_REGION_FADE)
        self._paint(_FRECKLE_OPACITY * freckliness * freckles, skin * _FRECKLE_TINT)

    def paint_brows(self, colour: Array, size: float) -> None:
        x, y, z = self.from_eye.T
        along = (x - _BROW_INNER_X) / _BROW_LENGTH
        arch = _BROW_ARCH * np.sin(np.pi * along.clip(0, 1) ** _BROW_ARCH_POWER)
        above_middle = z - (_BROW_Z + arch - _BROW_DROOP * along)
        thickest = _BROW_HALF_THICKNESS + _BROW_HALF_THICKNESS_PER_SLIDER * size
        half_thickness = thickest * np.interp(along, *_BROW_THICKNESS_PROFILE)
        across = fade(np.abs(above_middle) / half_thickness, *_BROW_EDGE_FADE)
        outline = across * fade(along, *_BROW_INNER_FADE) * fade(along, *_BROW_OUTER_FADE)

        slant = _BROW_HAIR_SLANT + _BROW_HAIR_SLANT_GAIN * along
        stripes = np.sin((x - above_middle * slant) * _BROW_HAIR_RADIANS_PER_M)
        hairs = 1 - _BROW_HAIR_CONTRAST + _BROW_HAIR_CONTRAST * stripes
        self._paint(outline * hairs * fade(y, *_BROW_Y_FADE), colour)

    def paint_beard(self, colour: Array, thickness: float, on_mouth: Array) -> None:
        x, y, z = self.from_eye.T
        beard = fade(z + np.interp(x, *_BEARD_TOP), *_BEARD_TOP_FADE)
        above_throat = fade(z - _BEARD_JAW_SLOPE * y.clip(0), *_BEARD_BOTTOM_FADE)
        beard *= above_throat * fade(y, *_BEARD_BACK_FADE) * (1 - on_mouth).clip(0)
        grain = _BEARD_GRAIN_MEAN + _BEARD_GRAIN_CONTRAST * noise(self.points, _BEARD_GRAIN_WAVELENGTH_M, seed=5)
        self._paint((beard * grain * thickness).clip(0, _BEARD_MOST_OPACITY), colour)

    def paint_scalp(self, colour: Array, skull: Skull) -> None:
        unevenness = _HAIRLINE_UNEVENNESS_M * noise(self.points, _HAIRLINE_WAVELENGTH_M)
        self._paint(fade(skull.inside_hairline(self.points) + unevenness, *_HAIRLINE_FADE), colour)
