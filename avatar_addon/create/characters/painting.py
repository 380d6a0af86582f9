"""Paint a texture and its relief by where the texels lie on the mesh."""

from dataclasses import dataclass, replace
from functools import cache
from itertools import product

import numpy as np

from ...geometry import raster
from ...geometry.arrays import TINY, Array, length, unit
from ...model import pictures
from ...model.material import Image, to_bytes
from ...model.mesh import Mesh
from ...rendering import rasteriser

_LEAST_OPACITY = 0.004  # about one step of a byte
_BLEEDING_ROUNDS = 2
_PNG_EFFORT = 1  # of 9; it trades size for speed
_NOISE_CELLS = 32  # along each axis, before the noise repeats; a power of 2


@dataclass(frozen=True)
class Textures:
    colour: Image
    normal: Image | None = None
    outline: Image | None = None
    """Factors on the width of a toon's outline."""


class Canvas:
    """The N texels that a mesh's UVs cover. Colours are sRGB, from 0 to 1."""

    def __init__(self, mesh: Mesh, side: int, colour: Array) -> None:
        corners, faces = mesh.polygons.triangles(mesh.positions)
        triangles, pixels, barycentric = rasteriser.fragments(mesh.uv_maps["UVMap"][corners] * side, side, side)
        self._side = side
        self._pixels = pixels
        self._corners = corners
        self._vertices = mesh.corners[corners]
        self._triangles = triangles
        self._barycentric = barycentric.astype(np.float32)
        self.slots = mesh.face_slots[faces][triangles]
        self.points = self.interpolated(mesh.positions)
        """(N, 3) float32, where each texel lies."""
        self.colours = np.tile(np.float32(colour), (len(triangles), 1))
        self.heights = np.zeros(len(triangles), np.float32)
        """(N,) the relief, in metres."""

    def interpolated(self, values: Array) -> Array:
        """(N,) or (N, C) float32, from the (V,) or (V, C) values of vertices."""
        return self._blended(values[self._vertices])

    def from_corners(self, values: Array) -> Array:
        """`interpolated` for the values of corners."""
        return self._blended(values[self._corners])

    def _blended(self, by_triangle: Array) -> Array:
        by_texel = by_triangle.astype(np.float32).take(self._triangles, axis=0)
        return np.einsum("nk,nk...->n...", self._barycentric, by_texel)

    def paint(self, opacity: Array, colour: Array | tuple[float, ...], texels: Array | None = None) -> None:
        """`opacity` is (N,), or has a value for each of `texels`."""
        rows, opacities = _visible(opacity, texels)
        self.colours[rows] += opacities * (np.asarray(colour, np.float32) - self.colours[rows])

    def tint(self, opacity: Array, factor: Array | tuple[float, ...] | float, texels: Array | None = None) -> None:
        """As `paint`, but it multiplies what is there."""
        rows, opacities = _visible(opacity, texels)
        self.colours[rows] *= 1 + opacities * (np.asarray(factor, np.float32) - 1)

    def textures(self, *, has_relief: bool) -> Textures:
        colour = self._image(self.colours)
        if not has_relief:
            return Textures(colour)
        along_u = self._slopes(1)
        along_v = self._slopes(self._side)
        normals = unit(np.column_stack([-along_u, -along_v, np.ones_like(along_u)]))
        return Textures(colour, replace(self._image((normals + 1) / 2), srgb=False))

    def _slopes(self, stride: int) -> Array:
        """(N,) of the relief, between the pixels that are `stride` before and after. Unpainted ones do not count."""
        own = np.arange(len(self._pixels))
        texel_at = np.full(self._side**2, -1)
        texel_at[self._pixels] = own
        before, after = (texel_at.take(self._pixels + step, mode="clip") for step in (-stride, stride))
        before = np.where(before < 0, own, before)
        after = np.where(after < 0, own, after)
        distances = length(self.points.take(after, axis=0) - self.points.take(before, axis=0))
        return (self.heights[after] - self.heights[before]) / np.maximum(distances, TINY)

    def _image(self, colours: Array) -> Image:
        side = self._side
        pixels = np.full((side**2, 4), 255, np.uint8)
        pixels[self._pixels, :3] = to_bytes(colours)
        is_painted = np.bincount(self._pixels, minlength=len(pixels)).reshape(side, side) > 0
        return image_of("", raster.bled(pixels.reshape(side, side, 4), is_painted, _BLEEDING_ROUNDS))


def _visible(opacity: Array, texels: Array | None) -> tuple[Array, Array]:
    """(M,) the texels on which a layer shows, and its (M, 1) opacities there."""
    visible = np.flatnonzero(opacity > _LEAST_OPACITY)
    return visible if texels is None else texels[visible], opacity[visible, None].astype(np.float32)


def image_of(name: str, pixels: Array) -> Image:
    """A PNG of (H, W, 4) bytes."""
    height, width = pixels.shape[:2]
    data = pictures.encode(pixels, "image/png", compress_level=_PNG_EFFORT)
    return Image(name, data, "image/png", (width, height))


def picture(colours: Array, alpha: Array | None = None) -> Image:
    """A PNG of (H, W, 3) colours and (H, W) opacities."""
    return image_of("", to_bytes(np.dstack([colours, np.ones(colours.shape[:2]) if alpha is None else alpha])))


def noise(points: Array, cell: tuple[float, ...] | float) -> Array:
    """(N,) value noise from -1 to 1 at (N, 3) points. Each axis may have its own size of cell."""
    places = np.array(points.T, np.float32, order="C") / np.asarray(cell, np.float32).reshape(-1, 1)
    floors = np.floor(places)
    fractions = places - floors
    eased = fractions * fractions * (3 - 2 * fractions)
    strides = np.array([(_NOISE_CELLS + 1) ** 2, _NOISE_CELLS + 1, 1], np.int32)
    first = ((floors.astype(np.int32) & (_NOISE_CELLS - 1)) * strides[:, None]).sum(axis=0, dtype=np.intp)
    values = [_lattice()[strides @ corner :].take(first) for corner in product((0, 1), repeat=3)]
    for shares in eased[::-1]:
        values = [low + shares * (high - low) for low, high in zip(values[::2], values[1::2], strict=True)]
    return values[0]


@cache
def _lattice() -> Array:
    """Flat. Its last layer along each axis repeats the first."""
    values = np.random.default_rng(0).uniform(-1, 1, (_NOISE_CELLS,) * 3).astype(np.float32)
    return np.pad(values, (0, 1), mode="wrap").ravel()


def stroked(lines: Array, strengths: Array, shape: tuple[int, int]) -> Array:
    """(H, W) how much ink (L, K, 2) lines of columns and rows leave. Their points are about a pixel apart, or closer.

    `strengths` broadcast to (L, K). Ink is shared among the four nearest pixels, so a line is a pixel wide and smooth.
    """
    height, width = shape
    inks = (strengths * length(np.gradient(lines, axis=1))).ravel()
    points = lines.reshape(-1, 2)
    floors = np.floor(points).astype(np.int64)
    image = np.zeros(height * width)
    for corner in product((0, 1), repeat=2):
        columns, rows = (floors + corner).T
        shares = (1 - np.abs(points - floors - corner)).prod(axis=1)
        is_inside = (columns >= 0) & (columns < width) & (rows >= 0) & (rows < height)
        image += np.bincount((rows * width + columns)[is_inside], (inks * shares)[is_inside], len(image))
    return image.reshape(shape).astype(np.float32)


def bell(values: Array, width: Array | float) -> Array:
    """1 at 0, and 1/e at `width` on either side."""
    return np.exp(-np.square(values / width))
