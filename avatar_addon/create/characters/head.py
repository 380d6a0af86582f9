"""The eyes, the lashes and the ears.

A pair that ends in `_FADE` says where an effect is absent, and where it is full.
"""

from dataclasses import replace

import numpy as np

from ...geometry import raster
from ...geometry.arrays import Array, length
from ...geometry.signals import fade
from ...geometry.smoothing import blurred, neighbours_of
from ...humanoid.roles import SIDE_SIGNS, SIDES
from ...humanoid.template.base import Shape, mask, quads_of, uvs_of
from ...model.joining import concatenate
from ...model.material import Image
from ...model.mesh import Mesh, Skin
from ..sample.solids import ball
from .painting import opaque_image

UPPER_LASHES = ("helper-l-eyelashes-2", "helper-r-eyelashes-2")

_EYE_SWELLING = 1.02  # against the base's helper
_EYE_SIDES = 20
_EYE_UV_RADIUS = 0.49
_BACK_POLE = 0.7  # both its coordinates, which put it at the rim
_TINY = 1e-9
_AT_POLE = 1e-6

_EYE_PIXELS = 256
_EYE_RADIUS_PIXELS = 125
_FIBRE_COUNT = 31
_FIBRE_CONTRAST = 0.1
_FIBRE_BUNCHES = 7
_FIBRE_BUNCHING_RADIANS = 3
_FINE_FIBRE_COUNT = 53
_FINE_FIBRE_CONTRAST = 0.07
_WHITE = (0.93, 0.91, 0.89)
_RIM_REDDENING = (-0.07, -0.18, -0.18)
_PUPIL_SHADE = 0.03
_LID_SHADOW = 0.3

# In radii of the eyeball.
_IRIS_SHADES = (0.15, 0.24, 0.36, 0.44), (0.8, 1.15, 1, 0.35)  # distances from the middle, and factors
_OUTSIDE_PUPIL_FADE = (0.15, 0.18)
_OUTSIDE_IRIS_FADE = (0.425, 0.46)
_RIM_FADE = (0.65, 1)
_LID_SHADOW_FADE = (0.1, 0.45)

_LASH_ROOT_PERCENTILE = 30  # of the lashes' vertices, by their distance from the skin
_LASH_STRETCH = (2, 1, 1)  # a root to the side counts as further, so that lashes shorten along themselves

_EAR_SMOOTHING_ROUNDS = 120
_EAR_SWELLING_M = 0.011
_EAR_SWELLING_FADE = (0.075, 0.02)  # metres from the ear's middle


def eyes(shape: Shape) -> Mesh:
    """Two balls, each on its bone."""
    both = concatenate([_eyeball(shape, side) for side in SIDES])
    uv_maps = {"UVMap": both.uv_maps["0"]}
    return replace(both, name="Eyes", uv_maps=uv_maps, slots=(0,), face_slots=np.zeros_like(both.face_slots))


def _eyeball(shape: Shape, side: str) -> Mesh:
    centre = shape.joints[side + "Eye"]
    helper = shape.points[quads_of(f"helper-{side[0]}-eye")]
    radius = float(np.ptp(helper[..., 0])) / 2 * _EYE_SWELLING
    mesh = ball(tuple(centre), (radius, radius, radius), material=0, sides=_EYE_SIDES, axis=1)
    uvs = _eye_uvs((mesh.positions - centre)[mesh.corners] / radius)
    bones = np.full((len(mesh.positions), 1), shape.skeleton.names.index(side + "Eye"))
    return replace(mesh, uv_maps={"UVMap": uvs}, skin=Skin(bones, np.ones(bones.shape)))


def _eye_uvs(directions: Array) -> Array:
    """(C, 2) for (C, 3) points of a unit ball. Its front is projected flat, and its back goes to the rim."""
    is_front = directions[:, 1:2] < 0
    projected = directions[:, ::2]
    on_rim = projected / length(projected).clip(_TINY)[:, None] + _TINY
    disc = np.where(is_front, projected, on_rim)
    is_pole = length(disc) < _AT_POLE
    disc[is_pole] = np.where(is_front[is_pole], 0, _BACK_POLE)
    return 0.5 + _EYE_UV_RADIUS * disc


def eye_image(iris_colour: Array) -> Image:
    """The eye from the front, with an iris in a (3,) sRGB colour."""
    v, u = (np.mgrid[:_EYE_PIXELS, :_EYE_PIXELS] - (_EYE_PIXELS - 1) / 2) / _EYE_RADIUS_PIXELS
    radius = np.hypot(u, v)[..., None]
    angle = np.arctan2(v, u)[..., None]
    bunching = _FIBRE_BUNCHING_RADIANS * np.sin(_FIBRE_BUNCHES * angle)
    coarse = _FIBRE_CONTRAST * np.sin(_FIBRE_COUNT * angle + bunching)
    fine = _FINE_FIBRE_CONTRAST * np.sin(_FINE_FIBRE_COUNT * angle)
    iris = iris_colour * (1 + coarse + fine) * np.interp(radius, *_IRIS_SHADES)
    white = _WHITE + fade(radius, *_RIM_FADE) * _RIM_REDDENING

    colours = iris + fade(radius, *_OUTSIDE_IRIS_FADE) * (white - iris)
    colours *= _PUPIL_SHADE + (1 - _PUPIL_SHADE) * fade(radius, *_OUTSIDE_PUPIL_FADE)
    colours *= 1 - _LID_SHADOW * fade(v, *_LID_SHADOW_FADE)[..., None]
    return opaque_image("Eyes", colours)


def with_short_lashes(shape: Shape, share: float) -> Array:
    """(V, 3) its points, with the upper lashes at this share of their length."""
    lashes = np.unique(quads_of(*UPPER_LASHES))
    on_lashes = shape.points[lashes]
    from_skin = length(on_lashes - shape.body.at(shape.body.nearest(on_lashes)))
    roots = on_lashes[from_skin < np.percentile(from_skin, _LASH_ROOT_PERCENTILE)]
    own_roots = roots[length((on_lashes[:, None] - roots) * _LASH_STRETCH).argmin(axis=1)]
    points = shape.points.copy()
    points[lashes] = own_roots + share * (on_lashes - own_roots)
    return points


def without_ears(shape: Shape) -> Mesh:
    """The body with its ears smoothed into a swelling, for hair to fall over."""
    body = shape.mesh("", "body")
    quads = quads_of("body")
    on_ear = np.bincount(quads.ravel(), raster.sample(mask("ears"), uvs_of("body")), len(shape.points)) > 0
    points = blurred(shape.points, neighbours_of(body.polygons.edges, len(on_ear)), _EAR_SMOOTHING_ROUNDS, on_ear)
    first_corners = quads[:, 0]
    ears = shape.points[first_corners[on_ear[first_corners]]]
    for sign in SIDE_SIGNS.values():
        middle = ears[sign * ears[:, 0] > 0].mean(axis=0)
        points[:, 0] += sign * _EAR_SWELLING_M * fade(length(points - middle), *_EAR_SWELLING_FADE)
    return replace(body, positions=points)
