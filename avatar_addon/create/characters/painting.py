"""Paint a texture by where its texels lie on the mesh."""

import numpy as np

from ...geometry import raster
from ...geometry.arrays import Array
from ...model import pictures
from ...model.material import Image, to_bytes
from ...model.mesh import Mesh
from ...rendering import rasteriser

_LEAST_OPACITY = 0.004  # about one step of a byte
_BLEEDING_ROUNDS = 2
_PNG_EFFORT = 2  # of 9; it trades size for speed
_NOISE_WAVES = 6
_NOISE_RADIANS_PER_WAVELENGTH = 4  # along each axis, as a standard deviation
PHASE_RANGE = (0, 7)
"""Radians for a random phase: a full turn, rounded up."""


class Canvas:
    """The N texels that a mesh's UVs cover. Colours are sRGB, from 0 to 1."""

    def __init__(self, mesh: Mesh, side: int, colour: Array) -> None:
        corners, _ = mesh.polygons.triangles(mesh.positions)
        triangles, pixels, barycentric = rasteriser.fragments(mesh.uv_maps["UVMap"][corners] * side, side, side)
        self._side = side
        self._pixels = pixels
        self._vertices = mesh.corners[corners][triangles]
        self._barycentric = barycentric.astype(np.float32)
        self.points = self.interpolated(mesh.positions)
        """(N, 3) float32, where each texel lies."""
        self.colours = np.tile(np.float32(colour), (len(triangles), 1))

    def interpolated(self, values: Array) -> Array:
        """(N,) or (N, C) float32, from the (V,) or (V, C) values of vertices."""
        return np.einsum("nk,nk...->n...", self._barycentric, values.astype(np.float32)[self._vertices])

    def sampled(self, mask: Array) -> Array:
        """(N,) from 0 to 1, from a square of bytes on the same UVs."""
        rows, columns = np.divmod(self._pixels, self._side)
        return mask[rows * len(mask) // self._side, columns * len(mask) // self._side] / np.float32(255)

    def paint(self, opacity: Array, colour: Array | tuple[float, ...], texels: Array | None = None) -> None:
        """`opacity` is (N,), or has a value for each of `texels`."""
        visible = np.flatnonzero(opacity > _LEAST_OPACITY)
        rows = visible if texels is None else texels[visible]
        self.colours[rows] += opacity[visible, None] * (np.asarray(colour, np.float32) - self.colours[rows])

    def image(self, name: str) -> Image:
        side = self._side
        pixels = np.full((side**2, 4), 255, np.uint8)
        pixels[self._pixels, :3] = to_bytes(self.colours)
        is_painted = np.bincount(self._pixels, minlength=len(pixels)).reshape(side, side) > 0
        return image_of(name, raster.bled(pixels.reshape(side, side, 4), is_painted, _BLEEDING_ROUNDS))


def image_of(name: str, pixels: Array) -> Image:
    """A PNG of (H, W, 4) bytes."""
    height, width = pixels.shape[:2]
    data = pictures.encode(pixels, "image/png", compress_level=_PNG_EFFORT)
    return Image(name, data, "image/png", (width, height))


def opaque_image(name: str, colours: Array) -> Image:
    """A PNG of (H, W, 3) colours."""
    return image_of(name, to_bytes(np.dstack([colours, np.ones(colours.shape[:2])])))


def noise(points: Array, wavelengths: tuple[float, ...] | float, *, seed: int = 0) -> Array:
    """(N,) of about -1 to 1 at (N, 3) points: a sum of random plane waves. Each axis may have its own wavelength."""
    random = np.random.default_rng(seed)
    waves = random.normal(size=(_NOISE_WAVES, 3)) * _NOISE_RADIANS_PER_WAVELENGTH / np.array(wavelengths)
    phases = random.uniform(*PHASE_RANGE, _NOISE_WAVES)
    angles = points.astype(np.float32) @ waves.astype(np.float32).T + phases.astype(np.float32)
    return np.sin(angles).sum(axis=1) / (_NOISE_WAVES / 2)
