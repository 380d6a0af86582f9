"""Beards: where they grow, and their cards. `complexion` paints the skin under them.

Places and lengths are `chart`'s millimetres. A pair that ends in `_FADE` says where an effect is absent, and where it
is full.
"""

from dataclasses import replace

import numpy as np

from ....geometry.arrays import Array, dot, unit
from ....geometry.signals import fade
from ....geometry.surface import Spots, Surface
from ....model.mesh import Mesh
from ..hair.cards import LOCK_COLUMNS, Cards
from . import chart

BEARDS = ("none", "stubble", "moustache", "full")
WITH_CARDS = ("moustache", "full")
PAINTED_DENSITY = {"stubble": 0.36, "moustache": 0.85, "full": 0.9}

_MOUSTACHE_TOP = (0, 10, 20, 29), (-48.5, -47.5, -52, -62)  # x, and z
_MOUSTACHE_BOTTOM = (0, 12, 23, 29), (-58, -59, -64, -69)
_MOUSTACHE_END_FADE = (31, 26)
_MOUSTACHE_SOFTNESS = 2
_CHEEK_LINE = (0, 7, 14, 22, 29, 42, 56, 64, 70), (-78, -79, -85, -80, -62, -58, -44, -22, -8)
_CHEEK_FADE = (8, -13)
_THROAT_SLOPE = 0.6
_THROAT_FADE = (-146, -128)
_BACK_FADE = (62, 50)
_LOWEST_FADE = (-128, -116)

_MOUSTACHE_CARDS = 120
_BEARD_CARDS = 520
_LEAST_DENSITY = 0.93
_LEAST_MOUSTACHE_DENSITY = 0.85
_MOUSTACHE_LENGTH = 7.5
_LENGTHS = (-110, -85, -45), (15, 13, 9)  # z, and lengths
_HALF_WIDTH = 0.22  # of the length
_RISE = np.array([0.05, 0.1])  # of the length, at the root and the tip
_MOUSTACHE_SPREAD = 0.035  # sideways, for each millimetre from the middle
_FORWARDS = 0.35
_UNTIDINESS = 0.08


def region(places: Array, beard: str) -> Array:
    """(N,) from 0 to 1, at (N, 3) places."""
    x, y, z = places.T
    aside = np.abs(x)
    inside = np.minimum(np.interp(aside, *_MOUSTACHE_TOP) - z, z - np.interp(aside, *_MOUSTACHE_BOTTOM))
    moustache = fade(inside, -_MOUSTACHE_SOFTNESS, _MOUSTACHE_SOFTNESS) * fade(aside, *_MOUSTACHE_END_FADE) * (y < 0)
    if beard == "moustache":
        return moustache
    jaw = fade(z - np.interp(aside, *_CHEEK_LINE), *_CHEEK_FADE) * fade(y, *_BACK_FADE)
    jaw *= fade(z - _THROAT_SLOPE * y.clip(0), *_THROAT_FADE) * fade(z, *_LOWEST_FADE)
    return np.maximum(moustache, jaw)


def beard_cards(skin: Mesh, beard: str, scale: float) -> Mesh:
    """Each follows the skin at its root. `skin` has the base's points. `scale` is 1 for a usual head."""
    random = np.random.default_rng(0)
    surface = Surface(skin.positions, skin.corners.reshape(-1, 3))
    centres = chart.places()[surface.triangles].mean(axis=1)
    is_bare = (chart.vertices_in("inside-mouth") | chart.vertices_in("lips"))[surface.triangles].any(axis=1)
    on_lip = region(centres, "moustache") > _LEAST_MOUSTACHE_DENSITY
    patches = [(on_lip, _MOUSTACHE_CARDS)]
    if beard == "full":
        patches.append(((region(centres, beard) > _LEAST_DENSITY) & ~on_lip, _BEARD_CARDS))
    chosen = []
    for is_inside, count in patches:
        areas = np.cumsum(surface.areas * (is_inside & ~is_bare))
        chosen.append(np.searchsorted(areas, (np.arange(count) + 0.5) / count * areas[-1]))
    triangles = np.concatenate(chosen)
    spots = Spots(triangles, random.dirichlet(np.ones(3), len(triangles)))

    x, _, z = centres[triangles].T
    normals = unit(spots.blend(surface.triangles, surface.vertex_normals))
    spread = np.where(on_lip[triangles], _MOUSTACHE_SPREAD * x, 0)
    flow = np.column_stack([spread, np.full_like(x, -_FORWARDS), np.full_like(x, -1)])
    flow += _UNTIDINESS * random.normal(size=flow.shape)
    flow = unit(flow - dot(flow, normals)[:, None] * normals)
    lengths = scale * np.where(on_lip[triangles], _MOUSTACHE_LENGTH, np.interp(z, *_LENGTHS))[:, None] / chart.MM_PER_M
    steps = np.array([-0.25, 0.75])[:, None] * flow[:, None] + _RISE[:, None] * normals[:, None]
    lines = surface.at(spots)[:, None] + lengths[..., None] * steps
    columns = random.choice(LOCK_COLUMNS[2:], len(lines))
    mesh = Cards(lines, normals[:, None].repeat(2, axis=1), _HALF_WIDTH * lengths, columns).mesh()

    roots = spots.take(np.arange(len(lines)).repeat(len(mesh.positions) // len(lines)))
    keys = [key.with_dense(roots.blend(surface.triangles, key.dense(len(skin.positions)))) for key in skin.shape_keys]
    weights = skin.skin.take(surface.vertices_near(roots))
    return replace(mesh, skin=weights, shape_keys=tuple(keys))
