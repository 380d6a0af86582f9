"""The texture of hair: a column for each kind of card, with its roots at the bottom.

Colours are sRGB. Places are from 0 to 1, across a column and along it. The values are matters of taste.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ....geometry import raster
from ....geometry.arrays import Array, unit
from ....geometry.signals import fade
from ..painting import Textures, picture, stroked
from .cards import COLUMN_COUNT, UNDER_COLUMN, WISP_COLUMN


class Lock(NamedTuple):
    strands_per_pixel: float
    strand_pixels: int
    """Their width before the image is shrunk."""
    roots: tuple[float, float]
    tips: tuple[float, float]
    """The ranges in which strands begin and end."""


LONG = Lock(2, 2, (0, 0.04), (0.72, 1))
SHORT = Lock(0.7, 3, (0, 0.3), (0.55, 1))

_COLUMN_SHADES = (0.7, 0.86, 0.92, 0.98, 1.03, 1.08, 1.14, 1.06)
_SHADE_PROFILE = (0, 0.12, 0.27, 0.42, 0.7, 1), (0.84, 0.97, 1.18, 0.96, 0.98, 1.08)
_SHEEN = 0.22  # added for each unit of shade, so that strands show in black hair too
_GREY_SHARE = 0.3  # of the strands, when half of the hair has turned
_GREY_CONTRAST = 0.2

_LEAST_SIDE = 32
_OVERSAMPLING = 2
_DENSITIES = {UNDER_COLUMN: 2.5, WISP_COLUMN: 0.2}  # against a lock's
_BUNDLES = 4  # in a lock
_BUNDLING = 0.7  # how far the tips gather
_UNDER_BUNDLING = 0.15
_BUNDLE_CONTRAST = 0.03
_STRAND_CONTRAST = 0.1
_DEPTH_SHADES = (0.88, 1.05)  # of the first strand, which lies under the others, and the last
_WAVE_AMPLITUDE = 0.014
_WAVE_TURNS = (0.4, 1.8)
_EDGE_MARGIN = 0.04
_STRAND_TILT = 0.2  # of its normal, sideways. It draws the highlight out into a band across the strands.

_CURLS = 26  # on a card
_CURL_SAMPLES = 48
_CURL_RADIUS_RANGE = (0.07, 0.14)
_CURL_SCATTER = 0.34
_CURL_TURNS = 0.8
_CURL_INK = 2.0
_CURL_CORE_FADE = (0.3, 0.12)
_CURL_SHADES = (0.7, 1.3)

_TOON_PROFILE = (0, 0.08, 0.5, 0.8, 1), (0.7, 1, 1, 0.6, 0)  # places, and widths
_TOON_EDGE_FADE = (0.72, 0.9)
_TOON_EDGE_SHADE = 0.36
_TOON_EDGE_ALONG_FADE = (0.15, 0.7)  # locks part only towards their tips, so that the roots are one mass
_TOON_SHADES = (0, 0.2, 0.4, 0.6, 1), (0.95, 1.02, 1.2, 1.02, 0.88)  # places, and factors
_TOON_ALPHA_FADE = (1, 0.9)
_TOON_CONTRAST = 0.25  # of the columns' shades


def strand_textures(colour: Array, greying: float, lock: Lock, side: int) -> Textures:
    """In a mean (3,) colour. `greying` goes from 0 to 1, and mixes light strands among dark ones."""
    random = np.random.default_rng(0)
    side = max(side, _LEAST_SIDE)
    width = side // COLUMN_COUNT
    columns = [_column(index, lock, _OVERSAMPLING * width, side, random) for index in range(COLUMN_COUNT)]
    layers = raster.resized(np.hstack(columns), COLUMN_COUNT * width, side)
    alpha = layers[..., 0]
    shades, tilts, greys = np.moveaxis(layers[..., 1:], -1, 0)
    shades = shades * np.repeat(_COLUMN_SHADES, width) * np.interp(np.linspace(0, 1, side), *_SHADE_PROFILE)[:, None]
    shades *= 1 + _GREY_CONTRAST * np.sin(np.pi * greying) * (greys - _GREY_SHARE)
    normals = unit(np.dstack([tilts, np.zeros_like(tilts), np.ones_like(tilts)]))
    return Textures(picture(_shaded(colour, shades), alpha), replace(picture((normals + 1) / 2), srgb=False))


def _shaded(colour: Array, shades: Array) -> Array:
    """(H, W, 3) for (H, W) shades. Light hair has less room above it, and so gets less contrast."""
    changes = (shades[..., None] - 1) * (1 - colour.mean() / 2)
    return colour * (1 + changes) + _SHEEN * (1 - colour.max()) ** 2 * changes.clip(-colour.min())


def _column(index: int, lock: Lock, width: int, height: int, random: np.random.Generator) -> Array:
    """(H, W, 4) the opacity, the shade, the normal's tilt, and whether a strand is grey."""
    count = max(1, round(_DENSITIES.get(index, 1) * lock.strands_per_pixel * width / _OVERSAMPLING))
    along = np.linspace(0, 1, height)
    roots = random.uniform(_EDGE_MARGIN, 1 - _EDGE_MARGIN, (count, 1))
    bundles = (roots * _BUNDLES).astype(int)
    gathering = (_UNDER_BUNDLING if index == UNDER_COLUMN else _BUNDLING) * along**3
    waves = np.sin(2 * np.pi * (random.uniform(*_WAVE_TURNS, (count, 1)) * along + random.random((count, 1))))
    across = roots + gathering * ((bundles + 0.5) / _BUNDLES - roots) + _WAVE_AMPLITUDE * waves
    from_middle = np.abs(2 * roots - 1)
    first = random.uniform(*lock.roots, (count, 1)) * (1 + from_middle**2)
    last = random.uniform(*lock.tips, (count, 1)) * (1 - (1 - lock.tips[0]) * from_middle**2 / 2)

    shades = np.linspace(*_DEPTH_SHADES, count) + random.normal(0, _STRAND_CONTRAST, count)
    shades += random.normal(0, _BUNDLE_CONTRAST, _BUNDLES)[bundles[:, 0]]
    tilts = random.normal(0, _STRAND_TILT, count)
    values = np.column_stack([np.ones(count), shades, tilts, random.random(count) < _GREY_SHARE])
    strands, rows = np.nonzero((along > first) & (along < last))
    uppermost = np.full((height, width), -1)
    for offset in range(lock.strand_pixels):
        pixels = (across[strands, rows] * width).astype(int) + offset - lock.strand_pixels // 2
        np.maximum.at(uppermost, (rows, pixels.clip(0, width - 1)), strands)
    return np.vstack([values, (0, _DEPTH_SHADES[0], 0, _GREY_SHARE)])[uppermost].astype(np.float32)


def curl_textures(colour: Array, side: int, *, is_toon: bool) -> Textures:
    """Each column is a square with a round tuft."""
    random = np.random.default_rng(0)
    width = max(side, _LEAST_SIDE) // COLUMN_COUNT
    radii = np.hypot(*np.mgrid[-0.5 : 0.5 : width * 1j, -0.5 : 0.5 : width * 1j])
    if is_toon:
        return _toon_textures(colour, np.tile(2 * radii, COLUMN_COUNT), 1, 1)
    inks = []
    for _ in range(COLUMN_COUNT):
        bearings = 2 * np.pi * random.random((_CURLS, 1))
        centres = _CURL_SCATTER * np.sqrt(random.random((_CURLS, 1))) * np.exp(1j * bearings)
        turns = random.random((_CURLS, 1)) + np.linspace(0, _CURL_TURNS, _CURL_SAMPLES)
        points = centres + random.uniform(*_CURL_RADIUS_RANGE, (_CURLS, 1)) * np.exp(2j * np.pi * turns)
        lines = width * (0.5 + np.stack([points.real, points.imag], axis=-1))
        inks.append(1 - np.exp(-stroked(lines, np.array(_CURL_INK), (width, width))))
    ink = np.hstack(inks)
    shades = np.interp(ink, (0, 1), _CURL_SHADES) * np.repeat(_COLUMN_SHADES, width)
    alpha = np.maximum(ink, np.tile(fade(radii, *_CURL_CORE_FADE), COLUMN_COUNT))
    return Textures(picture(_shaded(colour, shades), alpha))


def toon_textures(colour: Array, side: int) -> Textures:
    """Each column is one pointed lock, with a drawn edge."""
    width = max(side, _LEAST_SIDE) // COLUMN_COUNT
    along = np.linspace(0, 1, side)[:, None]
    aside = np.abs(np.linspace(-1, 1, width))
    from_middle = np.tile(aside, COLUMN_COUNT) / np.interp(along, *_TOON_PROFILE).clip(1 / width)
    return _toon_textures(colour, from_middle, fade(along, *_TOON_EDGE_ALONG_FADE), np.interp(along, *_TOON_SHADES))


def _toon_textures(colour: Array, from_middle: Array, edge_opacity: Array | float, shade: Array | float) -> Textures:
    """`from_middle` (H, W) is 1 at the edge of a lock."""
    by_column = np.repeat(_COLUMN_SHADES, from_middle.shape[1] // COLUMN_COUNT)
    edges = edge_opacity * fade(from_middle, *_TOON_EDGE_FADE)
    shades = shade + _TOON_CONTRAST * (by_column - 1) - _TOON_EDGE_SHADE * edges
    return Textures(picture(_shaded(colour, shades), fade(from_middle, *_TOON_ALPHA_FADE)))
