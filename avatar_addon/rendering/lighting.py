"""The lights, which are those of the viewer (player/loader/lights.js), and the tables that the kernel shades with.

A key light goes with the camera, and a white sky stands over a grey ground. Colours are linear, and are what a white,
matt surface that faces the light sends back: three.js's colour times its intensity, over pi.
"""

from functools import cache

import numpy as np

from ..geometry.arrays import Array, unit
from ..geometry.framing import View
from ..model.material import BYTES_TO_LINEAR, to_bytes, to_srgb

_TO_KEY = unit(np.array([-1, 1.2, 2]))
"""In the camera's axes: X to the right, Y up, and Z towards the viewer."""
_KEY = np.full(3, 2 / np.pi)
_TO_SKY = np.array([0.0, 0.0, 1.0])
"""In the world."""
_SKY = np.full(3, 1.5 / np.pi)
_GROUND = _SKY * BYTES_TO_LINEAR[[0x70, 0x74, 0x7C]]

_GLOSS_SIDE = 16
_GLOSS_FACETS_A_SIDE = 24
_SRGB_OF_ROOT = to_bytes(to_srgb(np.linspace(0, 1, 2048) ** 2))
"""By the square root of linear light, which spaces the entries about as the eye does."""


def lights_for(view: View) -> dict[str, Array | bytes]:
    """The entries that `Lights` and `Picture` read in kernel/pictures."""
    return {
        "to_key": _TO_KEY,
        "key": _KEY,
        "to_sky": _TO_SKY @ view.axes,
        "sky": _SKY,
        "ground": _GROUND,
        "gloss_table": gloss_table().tobytes(),
        "srgb_of_root": _SRGB_OF_ROOT,
    }


@cache
def gloss_table() -> Array:
    """(N, N, 4) floats, by roughness and by the cosine to the viewer: how much of an even light GGX reflects.

    The first entry is for each unit of the reflectance head on, and the second of that at a grazing angle. The others
    are unused. This is the split sum of Karis, "Real Shading in Unreal Engine 4", 2013.
    """
    cells = (np.arange(_GLOSS_SIDE) + 0.5) / _GLOSS_SIDE
    steps = (np.arange(_GLOSS_FACETS_A_SIDE) + 0.5) / _GLOSS_FACETS_A_SIDE
    roughness, to_viewer, rank, turn = np.meshgrid(cells, cells, steps, np.pi * steps, indexing="ij", sparse=True)
    alpha_squared = roughness**4

    # Facets are drawn as often as GGX has them. Each of these is a cosine with the normal, but for the last.
    to_facet = np.sqrt((1 - rank) / (1 + (alpha_squared - 1) * rank))
    across = np.sqrt((1 - to_facet**2) * (1 - to_viewer**2)) * np.cos(turn)
    viewer_to_facet = (across + to_facet * to_viewer).clip(0, 1)
    to_light = (2 * viewer_to_facet * to_facet - to_viewer).clip(0)

    def masking(cosine: Array, other: Array) -> Array:
        return np.asarray(other * np.sqrt(alpha_squared + (1 - alpha_squared) * cosine**2))

    visibility = 0.5 / (masking(to_viewer, to_light) + masking(to_light, to_viewer))
    reflected = 4 * visibility * to_light * viewer_to_facet / to_facet
    grazing = (1 - viewer_to_facet) ** 5
    table = np.zeros((_GLOSS_SIDE, _GLOSS_SIDE, 4), np.float32)
    table[..., 0] = (reflected * (1 - grazing)).mean(axis=(2, 3))
    table[..., 1] = (reflected * grazing).mean(axis=(2, 3))
    return table
