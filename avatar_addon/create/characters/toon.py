"""The toon style: a large head with large eyes and small features, and MToon's shading.

The head is changed by a warp of space, which carries the teeth, the lashes and the face shapes along. Places are from
between the eyes, in metres of an average face. A pair that ends in `_FADE` says where an effect is absent, and where it
is full.
"""

from dataclasses import replace

import numpy as np

from ...geometry.arrays import Array, length, unit
from ...geometry.signals import fade
from ...humanoid.template.base import Shape
from ...model.material import Material, Toon
from ...model.mesh import Mesh
from .face import chart
from .painting import bell

TOON_SLIDERS = {
    "EyeOpening": 0.75,
    "LipFullness": -0.5,
    "LipThickness": -0.3,
    "MouthCorner": 0.6,
    "EyeBags": -0.4,
    "NostrilWidth": -0.3,
    "Cheeks": 0.35,
    "CheekBones": -0.4,
    "ChinHeight": -0.2,
    "NeckThickness": -0.5,
    "NeckLength": -0.5,
}
"""What each gains."""

_HEAD_SCALE = 1.52
_EYE_SCALE = 1.45
_EYE_FADE = (0.06, 0.019)  # from its centre
_EYE_SHIFT = (0.004, 0.008, -0.003)  # it must not bulge, or meet the other
_NOSE_BRIDGE_FADE = (0, 0.014)
_NOSE_CENTRE = (0, -0.032, -0.036)
_NOSE_ROOT = (0, -0.02, -0.038)
_NOSE_RADIUS = 0.026
_NOSE_SHRINKING = 0.36
_JAW_FADE = (-0.015, -0.115)
_JAW_NARROWING = 0.12
_JAW_SHORTENING = 0.022

_FACE_ROUNDNESS = 0.75  # how far its normals are those of a ball, so that the edge of the shade is a clean curve
_BALL_BEHIND_EYES = 0.075
_BALL_SQUASH = (1, 1, 0.35)
_SKIN_SHADE = (0.8, 0.6, 0.58)
_SHADE = (0.58, 0.56, 0.68)
_SHADING_SHIFT = -0.1
_TOONY = 0.88
_OUTLINE_M = 0.0013
_OUTLINE_COLOUR = (0.06, 0.03, 0.03)
_OUTLINED = ("Skin", "Top", "Legs", "Shoes")
_LIGHT = (0.9, 0.9, 0.9)  # MToon gives all that is lit the full light, which would wash out pale colours


class Caricature:
    def __init__(self, natural: Shape) -> None:
        self._natural = natural
        self._origin = natural.joints["leftEye"] * (0, 1, 1)
        self._scale = natural.joints["leftEye"][0] / chart.average().joints["leftEye"][0]
        self._on_head = natural.weight_on("head")[:, None]

    def of(self, points: Array, rows: Array | slice = slice(None)) -> Array:
        """(N, 3) for those rows of the base's points, which may have been moved."""
        features = self._origin + self._scale * _exaggerated((points - self._origin) / self._scale)
        pivot = self._natural.joints["head"] * (0, 1, 1)
        return points + self._on_head[rows] * (pivot + _HEAD_SCALE * (features - pivot) - points)

    def of_offsets(self, offsets: Array) -> Array:
        """(V, 3) for a face shape's."""
        rows = np.flatnonzero(offsets.any(axis=1))
        resting = self._natural.points[rows]
        warped = np.zeros_like(offsets)
        warped[rows] = self.of(resting + offsets[rows], rows) - self.of(resting, rows)
        return warped


def _exaggerated(places: Array) -> Array:
    signs = np.where(places[:, :1] < 0, (-1, 1, 1), 1)
    folded = places * signs
    from_eye = folded - chart.average().joints["leftEye"] * (1, 0, 0)
    moves = fade(length(from_eye), *_EYE_FADE)[:, None] * ((_EYE_SCALE - 1) * from_eye + _EYE_SHIFT)
    moves[:, 0] *= fade(folded[:, 0], *_NOSE_BRIDGE_FADE)
    on_nose = bell(length(folded - _NOSE_CENTRE), _NOSE_RADIUS) * fade(length(from_eye), *_EYE_FADE[::-1])
    moves += _NOSE_SHRINKING * on_nose[:, None] * (_NOSE_ROOT - folded)
    on_jaw = fade(folded[:, 2], *_JAW_FADE)
    moves[:, 0] -= _JAW_NARROWING * on_jaw * folded[:, 0]
    moves[:, 2] += _JAW_SHORTENING * on_jaw
    return places + moves * signs


def with_round_face(skin: Mesh, shape: Shape) -> Mesh:
    """For a mesh that has all of the base's points."""
    middle = shape.joints["leftEye"] * (0, 1, 1) + (0, _HEAD_SCALE * _BALL_BEHIND_EYES, 0)
    is_lining = chart.vertices_in("inside-mouth") | chart.vertices_in("ears")
    shares = (_FACE_ROUNDNESS * shape.weight_on("head") * ~is_lining)[skin.corners, None]
    round_normals = unit((skin.positions - middle) * _BALL_SQUASH)[skin.corners]
    return replace(skin, normals=unit(skin.normals + shares * (round_normals - skin.normals)))


def as_toon(material: Material) -> Material:
    """Its shade is a tint of its colour."""
    colour = np.multiply(material.colour, _LIGHT)
    shade = colour * (_SKIN_SHADE if material.name == "Skin" else _SHADE)
    toon = Toon(shade=tuple(shade.tolist()), shading_shift=_SHADING_SHIFT, toony=_TOONY)
    if material.name in _OUTLINED:
        toon = replace(toon, outline="worldCoordinates", outline_width=_OUTLINE_M, outline_colour=_OUTLINE_COLOUR)
    maps = material.maps | ({"shade": material.maps["colour"]} if "colour" in material.maps else {})
    return replace(material, colour=tuple(colour.tolist()), unlit=True, toon=toon, maps=maps)
