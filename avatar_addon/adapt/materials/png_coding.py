"""Code one image as a small PNG: with a palette where that reaches the PSNR, and else without loss."""

from dataclasses import replace

import numpy as np

from ...geometry.arrays import Array
from ...model import pictures
from . import palettes
from .lossy_coding import Encoder
from .quality import error_metric, texels_at
from .quality_search import Encoding

_POINT_STEP = 10
_GRID_SIDE = 80
_SPARE_DB = 1.0
"""A palette fits its own samples better than the other texels."""


def smallest_png(encoder: Encoder, pixels: Array, *, lossless: bool) -> Encoding:
    """Of (H, W, 4) pixels, which may be smaller than the encoder's image."""
    height, width = pixels.shape[:2]
    image = replace(encoder.image, mime=pictures.PNG, size=(width, height))
    metric = error_metric(image.srgb)
    palette = None if lossless else _palette_at_goal(encoder, pixels, metric)
    if palette is not None:
        indices = palettes.indexed(pixels, palette, metric)
        db = encoder.db_of(palette[indices])
        if db >= encoder.goal_db:
            return Encoding(replace(image, data=pictures.encode_indexed_png(indices, palette)), db)
    return Encoding(replace(image, data=pictures.encode_packed_png(pixels)), encoder.db_of(pixels))


def _palette_at_goal(encoder: Encoder, pixels: Array, metric: Array) -> Array | None:
    """(P, 4) if it serves both the surface as a whole, and the used texels as a whole."""
    size = encoder.image.size
    step = 1 + max(size) // _GRID_SIDE
    rows, columns = np.nonzero(encoder.use.texels[::step, ::step])
    # The grid also sees what is small on the avatar and large in the image, such as an eye.
    groups = [encoder.use.points[::_POINT_STEP], np.column_stack([columns, rows]) * step]
    height, width = pixels.shape[:2]
    samples = [texels_at(pixels, points * (width, height) // size, (width, height)) for points in groups if len(points)]
    palette = palettes.palette_for(np.vstack(samples), metric)
    found = [palette[palettes.nearest_entries(texels, palette, metric)] for texels in samples]
    return palette if min(map(encoder.db_between, samples, found)) >= encoder.goal_db + _SPARE_DB else None
