"""Light a material's points: softly as in a studio, or with its own toon shading.

Light is reckoned at each point, in the camera's axes: X to the right, Y up, and Z towards the viewer. The rasteriser
blends it across triangles and multiplies it by the colour map. Under a normal map it needs the light in each pixel, and
looks that up on a ball that was lit here. Metal and gloss do not show.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from ..geometry.arrays import Array, unit
from ..geometry.signals import fade
from ..model.material import Material, to_bytes, to_srgb

_KEY_DIRECTION = unit(np.array([-0.45, 0.5, 0.75]))
_KEY_COLOUR = np.array([1.0, 0.96, 0.9])
_KEY_STRENGTH = 0.85
_KEY_WRAP = (-0.4, 1.15)
"""The cosines between which the key light fades in. It reaches round the edge, as a large soft lamp does."""
_SKY_COLOUR = np.array([0.93, 0.96, 1.04])
_SKY_STRENGTH = 0.3
_SKY_FROM_ABOVE = 0.1
_RIM_STRENGTH = 0.5
_RIM_POWER = 3
_RIM_REACH = 0.2
"""The rim light comes from the right, and reaches this far to the left of the middle."""
_BACK_FACE_COSINE = -0.3
"""A normal that points further away than this belongs to the back of a two-sided face."""
_LEAST_TOON_SOFTNESS = 0.02
_BALL_SIDE = 64


@dataclass(frozen=True)
class Shading:
    light: Array
    """(N,) how far each point is from dark to bright. The rasteriser clips it to 0 and 1 in each pixel."""
    dark: Array
    """(N, 4) sRGB and alpha."""
    bright: Array
    """(N, 4)"""

    @staticmethod
    def flat(colours: Array) -> "Shading":
        return Shading(np.zeros(len(colours)), colours, colours)


def shade(material: Material, tints: Array, normals: Array) -> Shading:
    """For (N, 4) linear tints, which include the material's factors, and (N, 3) unit normals."""
    normals = normals * np.where(normals[:, 2:] < _BACK_FACE_COSINE, -1, 1)
    towards_key = normals @ _KEY_DIRECTION
    colours = tints[:, :3]

    def shown(linear: Array) -> Array:
        return np.column_stack([to_srgb(linear.astype(np.float32)), tints[:, 3]])

    if toon := material.toon:
        softness = max(1 - toon.toony, _LEAST_TOON_SOFTNESS)
        light = (towards_key + toon.shading_shift) / (2 * softness) + 0.5
        return Shading(light, shown(np.broadcast_to(toon.shade, colours.shape)), shown(colours))
    if material.unlit or is_lit_by_pixel(material):
        return Shading.flat(shown(colours))
    return Shading.flat(shown(colours * _studio_light(normals, towards_key)))


def is_lit_by_pixel(material: Material) -> bool:
    texture = material.maps.get("normal")
    return texture is not None and texture.channel == "rgb" and not material.unlit


@cache
def light_ball() -> Array:
    """(H, W, 4) bytes: the studio's light on a white ball, in sRGB and at half its strength, since it exceeds 1."""
    steps = (np.arange(_BALL_SIDE) + 0.5) / _BALL_SIDE * 2 - 1
    rightwards, upwards = (each.ravel() for each in np.meshgrid(steps, steps))
    towards_viewer = np.sqrt((1 - rightwards**2 - upwards**2).clip(0))
    normals = unit(np.column_stack([rightwards, upwards, towards_viewer]))
    light = to_srgb(_studio_light(normals, normals @ _KEY_DIRECTION)) / 2
    return to_bytes(np.column_stack([light, np.ones(len(light))])).reshape(_BALL_SIDE, _BALL_SIDE, 4)


def _studio_light(normals: Array, towards_key: Array) -> Array:
    """(N, 3) linear."""
    rightwards, upwards, towards_viewer = normals.T[..., None]
    grazing = (1 - np.abs(towards_viewer)) ** _RIM_POWER
    rim = _RIM_STRENGTH * grazing * (rightwards + _RIM_REACH).clip(0)
    sky = (_SKY_STRENGTH + _SKY_FROM_ABOVE * upwards + rim) * _SKY_COLOUR
    key = _KEY_STRENGTH * fade(towards_key, *_KEY_WRAP)[:, None] * _KEY_COLOUR
    return np.asarray(sky + key)
