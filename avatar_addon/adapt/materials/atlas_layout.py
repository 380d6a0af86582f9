"""Where each tile lies in an atlas. All shrink together until they fit, and favoured ones less."""

from dataclasses import dataclass

import numpy as np

from ...geometry.arrays import Array
from ...geometry.packing import pack
from .tiles import Grid, Tile

_TEXELS_A_MARGIN_TEXEL = 256
_MARGIN_RANGE_TEXELS = (2, 8)
_LEAST_TILE_SIDE = 2
_BLOCK_SIDE = 4
"""Graphics cards compress textures in such blocks, so the atlas's sides are multiples of it."""
_MOST_SHRINKING_A_TRY = 0.96
_LEAST_SHRINKING_A_TRY = 0.999
"""As factors. Small steps waste less of the atlas, and take longer."""
_NEARLY_FULL = 0.9
"""A side of a shrunk atlas that comes this near to the limit is made as long as that."""


@dataclass(frozen=True)
class Layout:
    """In texels. A margin round each tile continues its picture, so that mipmaps do not bleed."""

    origins: Array
    """(N, 2) each tile's lower left corner, inside its margin."""
    sizes: Array
    """(N, 2) without the margins."""
    margin: int
    size: Array
    """(2,) the atlas's width and height."""

    def window(self, index: int) -> tuple[slice, slice]:
        """The rows and the columns of a tile with its margin."""
        left, bottom = self.origins[index] - self.margin
        right, top = self.origins[index] + self.sizes[index] + self.margin
        return slice(bottom, top), slice(left, right)

    def grid(self, index: int, tile: Tile) -> Grid:
        """The tile's own UVs at the centres of the texels in its window."""

        def centres(axis: int) -> Array:
            count = self.sizes[index, axis]
            texels = np.arange(-self.margin, count + self.margin) + 0.5
            return np.asarray(tile.low[axis] + texels * (tile.high[axis] - tile.low[axis]) / count)

        return centres(0), centres(1)

    def atlas_uvs(self, index: int, tile: Tile, uvs: Array) -> Array:
        """(C, 2) from the tile's own (C, 2) UVs."""
        within_tile = (uvs - tile.low) / (tile.high - tile.low)
        return np.asarray((self.origins[index] + within_tile * self.sizes[index]) / self.size)


def lay_out(tiles: list[Tile], side: int, favours: Array) -> Layout:
    """Within `side` texels, unless the tiles cannot shrink further. (N,) `favours` are factors on their scales."""
    texels = np.array([tile.texels for tile in tiles], float)
    least_side = max(np.sqrt(texels.prod(axis=1).sum()), texels.max())
    scale = min(1.0, side / least_side)
    margin = int(np.clip(min(side, texels.max()) // _TEXELS_A_MARGIN_TEXEL, *_MARGIN_RANGE_TEXELS))
    while True:
        scaled = np.floor(texels * np.minimum(1, scale * favours)[:, None])
        sizes = np.maximum(scaled, np.minimum(texels, _LEAST_TILE_SIDE)).astype(np.int64)
        corners, _ = pack(sizes + 2.0 * margin)
        origins = corners.round().astype(np.int64) + margin
        extent = (origins + sizes).max(axis=0) + margin
        size = (extent + _BLOCK_SIDE - 1) // _BLOCK_SIDE * _BLOCK_SIDE
        if size.max() <= side or sizes.max() <= _LEAST_TILE_SIDE:
            break
        scale *= max(_MOST_SHRINKING_A_TRY, side / size.max()) * _LEAST_SHRINKING_A_TRY
    if scale < 1:
        size = np.where(size > _NEARLY_FULL * side, np.maximum(size, side), size)
    return Layout(origins, sizes, margin, size)
