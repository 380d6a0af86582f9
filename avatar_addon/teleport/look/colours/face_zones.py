"""Where lips, brows, cheeks and scalp lie on a head, by where its fit puts each point on the template.

A fit is never exact to the texel. So a feature has a core, which is surely it, and a zone, in which its paint draws
its edge. Each is (N,), from 0 to 1. A pair that ends in `_FADE` says where one is absent, and where it is full.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from ....geometry import raster
from ....geometry.arrays import Array, length
from ....geometry.signals import fade
from ....humanoid.template import base
from ....humanoid.template.head_fit import SURE, HeadFit
from ....humanoid.template.reference import reference
from ....humanoid.template.skull import Skull
from .paintwork import Paintwork

# In metres on the template, from the middle of its left eye; the right half is mirrored onto the left.
_MOUTH = np.array([-0.029, -0.028, -0.0685])
_LIP_RADII = np.array([0.03, 0.04, 0.0135])
_LIP_ZONE_FADE = (1.3, 1.05)  # in those radii
_LIP_CORE_FADE = (0.65, 0.45)
_FACE_BACK_FADE = (0.05, 0.035)
_FACE_BOTTOM_FADE = (-0.112, -0.102)
_CHEEK_LEVELS = (-0.05, -0.014)
_FOREHEAD_BOTTOM = 0.025
_CHEEK_BACK = 0.015
_BEARD_TOP_FADE = (-0.025, -0.04)
_BEARD_BOTTOM_FADE = (-0.15, -0.13)
_BEARD_BACK_FADE = (0.085, 0.07)
_INNER_FACE_RADII = np.array([0.066, 0.06, 0.06])
_INNER_FACE = np.array([-0.029, -0.015, -0.015])
_INNER_FACE_FADE = (1.05, 0.9)

# In distances between the avatar's own eyes.
_BROW_BOTTOM_FADE = (0.04, 0.1)  # above the upper lid
_BROW_TOP_FADE = (0.58, 0.48)
_BROW_INNER_FADE = (0.03, 0.1)  # from the middle of the face
_BROW_OUTER_FADE = (1.08, 0.98)
_FEATURE_DEPTH_FADE = (0.9, 0.6)  # behind the eyes
_BROW_PIECE_LEAST_WIDTH = 0.25
_EYE_MARGIN = 0.06
_MOUTH_REACH = np.array([0.75, 0.75, 0.4])

_LASH_LEVEL = 0.3
"""In heights of an eye, above its middle. A line that reaches lower is a lash, and no brow."""


@cache
def _skull() -> Skull:
    return Skull.of(reference().shape)


@cache
def _template_uvs() -> Array:
    """(T, 3, 2) for the triangles of a fit's template."""
    body = reference().shape.mesh("", "body").triangulated()
    return body.uv_maps["UVMap"].reshape(-1, 3, 2)[reference().body_triangles]


class Face:
    """A fit, as it bears on the T triangles of a `Paintwork`."""

    def __init__(self, fit: HeadFit, paintwork: Paintwork) -> None:
        self.fit = fit
        self.landmarks = fit.landmarks
        self.spacing = fit.landmarks.spacing
        self._paintwork = paintwork
        self.skin = fit.is_skin[paintwork.vertices].all(axis=1)
        """(T,) the head's own surface, with any hair that is painted or carved on it."""
        left, right = self.landmarks.eyes
        self.eyeballs = (left.vertices | right.vertices)[paintwork.vertices].all(axis=1)
        """(T,)"""
        self.pieces = fit.head.pieces[paintwork.vertices[:, 0]]
        """(T,) a label for what hangs together."""
        self.has_eyes = bool(left.source)
        self.has_lips = fit.confidence["mouth"] >= SURE

    @cached_property
    def near_eyes(self) -> Array:
        """(T,)"""
        lids = np.vstack([edge for eye in self.landmarks.eyes for edge in (eye.upper, eye.lower)])
        margin = _EYE_MARGIN * self.spacing
        return self._paintwork.touching(lids.min(axis=0) - margin, lids.max(axis=0) + margin)

    @cached_property
    def near_lips(self) -> Array:
        """(T,)"""
        middle = self.landmarks.lips.middle
        reach = _MOUTH_REACH * self.spacing
        return self._paintwork.touching(middle - reach, middle + reach)

    @cached_property
    def _brow_box(self) -> tuple[Array, Array]:
        x, y, z = self.landmarks.between_eyes
        top = max(eye.upper[:, 2].max() for eye in self.landmarks.eyes) + _BROW_TOP_FADE[0] * self.spacing
        half_width = _BROW_OUTER_FADE[0] * self.spacing
        depth = _FEATURE_DEPTH_FADE[0] * self.spacing
        return np.array([x - half_width, y - depth, z]), np.array([x + half_width, y + depth, top])

    @cached_property
    def near_brows(self) -> Array:
        """(T,)"""
        return self._paintwork.touching(*self._brow_box)

    @cached_property
    def brow_pieces(self) -> Array:
        """(T,) loose pieces that lie above the eyes and nowhere else, and are wider than they are tall."""
        paintwork = self._paintwork
        pieces = self.pieces
        is_inside = self.near_brows & ~self.skin & ~self.eyeballs
        found = np.zeros(len(pieces), bool)
        for piece in np.setdiff1d(pieces[is_inside], pieces[~is_inside]):
            triangles = pieces == piece
            points = self.fit.head.points[paintwork.vertices[triangles]].reshape(-1, 3)
            width, _, height = np.ptp(points, axis=0)
            is_shaped = width > max(height, _BROW_PIECE_LEAST_WIDTH * self.spacing)
            is_lash = points[:, 2].min() < self.landmarks.between_eyes[2] + _LASH_LEVEL * self.landmarks.eyes[0].height
            if is_shaped and not is_lash and np.median(self.brow_zone(points)) == 1:
                found |= triangles
        return found

    def brow_zone(self, points: Array) -> Array:
        """Of (N, 3) points. It goes by the eyes alone, since artists put brows at any height."""
        aside, behind, _ = ((points - self.landmarks.between_eyes) / self.spacing).T
        left, right = (eye.edges_at(points[:, 0])[1] for eye in self.landmarks.eyes)
        above_lid = (points[:, 2] - np.where(aside > 0, left, right)) / self.spacing
        tallest = max(eye.upper[:, 2].max() for eye in self.landmarks.eyes)
        above_eyes = (points[:, 2] - tallest) / self.spacing
        along = fade(np.abs(aside), *_BROW_INNER_FADE) * fade(np.abs(aside), *_BROW_OUTER_FADE)
        across = fade(above_lid, *_BROW_BOTTOM_FADE) * fade(above_eyes, *_BROW_TOP_FADE)
        return along * across * fade(behind, *_FEATURE_DEPTH_FADE)

    def in_eyes(self, points: Array) -> Array:
        """(N,) which of (N, 3) points lie between the lids."""
        left, right = self.landmarks.eyes
        behind = (points[:, 1] - self.landmarks.between_eyes[1]) / self.spacing
        return (left.encloses(points) | right.encloses(points)) & (behind < _FEATURE_DEPTH_FADE[1])

    def zones(self, points: Array) -> "Zones":
        """Of (N, 3) points on the head."""
        spots = self.fit.locate(points)
        places = reference().skin.at(spots)
        uvs = np.einsum("nc,ncd->nd", spots.shares, _template_uvs()[spots.triangles])
        folded = np.column_stack([np.abs(places[:, 0]), places[:, 1:]])
        return Zones(folded - reference().shape.joints["leftEye"], uvs, _skull().inside_hairline(places))


@dataclass(frozen=True)
class Zones:
    """Of N points."""

    from_eye: Array
    """(N, 3) metres on the template."""
    uvs: Array
    """(N, 2) the template's."""
    inside_hairline: Array
    """(N,) metres on the template; negative outside."""

    def _mask(self, name: str) -> Array:
        return raster.sample(base.mask(name), self.uvs) / 255

    @cached_property
    def _from_mouth(self) -> Array:
        return length((self.from_eye - _MOUTH) / _LIP_RADII)

    @property
    def lips(self) -> Array:
        """With the template's own outline."""
        return self._mask("lips")

    @property
    def lip_core(self) -> Array:
        return self.lips * fade(self._from_mouth, *_LIP_CORE_FADE)

    @property
    def lip_zone(self) -> Array:
        return fade(self._from_mouth, *_LIP_ZONE_FADE)

    @property
    def inside_mouth(self) -> Array:
        return self._mask("inside-mouth")

    @property
    def ears(self) -> Array:
        return self._mask("ears")

    @property
    def face(self) -> Array:
        """From the chin to the hairline."""
        _, y, z = self.from_eye.T
        return fade(y, *_FACE_BACK_FADE) * fade(z, *_FACE_BOTTOM_FADE) * (self.inside_hairline < 0)

    @property
    def inner_face(self) -> Array:
        """Round the eyes and the nose, where neither hair nor beard grows."""
        return fade(length((self.from_eye - _INNER_FACE) / _INNER_FACE_RADII), *_INNER_FACE_FADE)

    @property
    def cheeks(self) -> Array:
        """With the nose. No hair, beard or lid is there."""
        _, y, z = self.from_eye.T
        return (y < _CHEEK_BACK) & (z > _CHEEK_LEVELS[0]) & (z < _CHEEK_LEVELS[1])

    @property
    def forehead(self) -> Array:
        return (self.from_eye[:, 2] > _FOREHEAD_BOTTOM) & (self.face > 0)

    @property
    def beard(self) -> Array:
        _, y, z = self.from_eye.T
        on_jaw = fade(z, *_BEARD_TOP_FADE) * fade(z, *_BEARD_BOTTOM_FADE) * fade(y, *_BEARD_BACK_FADE)
        return on_jaw * (1 - self.lips) * (1 - self.inside_mouth) * (1 - self.cheeks)
