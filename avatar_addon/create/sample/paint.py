"""The sample's materials and textures."""

import numpy as np

from ...geometry.arrays import Array
from ...model.material import Image, Map, Material, to_bytes
from ...model.pictures import encode_png

SKIN, HAIR, EYES, MOUTH, SHIRT, TROUSERS, SHOES = range(7)
_SIDE = 256

# Colours are sRGB. u goes round a solid, with its front at 0.5, and v from its one end to the other.
_SKIN_COLOUR = (0.9, 0.69, 0.55)
_BLUSH_COLOUR = (0.92, 0.55, 0.5)
_BLUSH_CENTRE = (0.1, 0.37)  # u from the front, and v
_BLUSH_RADII = (0.035, 0.06)
_PUPIL_COLOUR = (0.03, 0.03, 0.04)
_IRIS_COLOUR = (0.15, 0.5, 0.4)
_WHITE_COLOUR = (0.97, 0.97, 0.97)
_PUPIL_V = 0.05
_IRIS_V = 0.2
_EYE_SHARPNESS = 80
_FIBRES = 20
_FIBRE_CONTRAST = 0.12
_SHIRT_COLOUR = (0.95, 0.42, 0.2)
_STRIPE_COLOUR = (1.0, 0.93, 0.8)
_STRIPES = 7
_STRIPE_THRESHOLD = 0.6  # of a sine
_STRIPE_SHARPNESS = 8


def sample_materials() -> tuple[Material, ...]:
    return (
        Material("Skin", roughness=0.7, maps={"colour": Map(0)}),
        Material("Hair", (0.12, 0.04, 0.02), roughness=0.6),
        Material("Eyes", roughness=0.2, maps={"colour": Map(1)}),
        Material("Mouth", (0.25, 0.02, 0.03), roughness=0.8),
        Material("Shirt", roughness=0.9, maps={"colour": Map(2)}),
        Material("Trousers", (0.03, 0.06, 0.15), roughness=0.9),
        Material("Shoes", (0.85, 0.85, 0.8), roughness=0.6),
    )


def sample_images() -> tuple[Image, ...]:
    v, u = (np.mgrid[:_SIDE, :_SIDE][..., None] + 0.5) / _SIDE
    return _image("Skin", _skin(u, v)), _image("Eyes", _eyes(u, v)), _image("Shirt", _shirt(v))


def _image(name: str, colours: Array) -> Image:
    pixels = to_bytes(np.dstack([colours, np.ones((_SIDE, _SIDE))]))
    return Image(name, encode_png(pixels), "image/png", (_SIDE, _SIDE))


def _mix(under: Array | tuple[float, ...], over: tuple[float, ...], opacity: Array) -> Array:
    return np.array(under) + (np.array(over) - under) * opacity.clip(0, 1)


def _skin(u: Array, v: Array) -> Array:
    across = (np.abs(u - 0.5) - _BLUSH_CENTRE[0]) / _BLUSH_RADII[0]
    up = (v - _BLUSH_CENTRE[1]) / _BLUSH_RADII[1]
    return _mix(_SKIN_COLOUR, _BLUSH_COLOUR, np.exp(-(across**2) - up**2))


def _eyes(u: Array, v: Array) -> Array:
    fibres = 1 + _FIBRE_CONTRAST * np.sin(u * _FIBRES * 2 * np.pi)
    iris = _mix(_PUPIL_COLOUR, _IRIS_COLOUR, (v - _PUPIL_V) * _EYE_SHARPNESS) * fibres
    return _mix(iris, _WHITE_COLOUR, (v - _IRIS_V) * _EYE_SHARPNESS)


def _shirt(v: Array) -> Array:
    wave = np.sin(v * _STRIPES * 2 * np.pi)
    return _mix(_SHIRT_COLOUR, _STRIPE_COLOUR, (wave - _STRIPE_THRESHOLD) * _STRIPE_SHARPNESS)
