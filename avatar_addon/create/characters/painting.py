"""Paint a texture by where its texels lie on the mesh."""

import numpy as np

from ...geometry import raster
from ...geometry.arrays import Array
from ...model import pictures
from ...model.material import Image, to_bytes
from ...model.mesh import Mesh
from ...rendering import rasteriser


class Canvas:
    """Colours are sRGB, from 0 to 1."""

    def __init__(self, mesh: Mesh, side: int, colour: Array) -> None:
        corners = mesh.polygons.triangles(mesh.positions)[0]
        owners, self.pixels, shares = rasteriser.fragments(mesh.uv_maps["UVMap"][corners] * side, side, side)
        self.side, self._vertices, self._shares = side, mesh.corners[corners][owners], shares.astype(np.float32)
        self.points = self.at(mesh.positions)
        self.colours = np.tile(np.float32(colour), (len(owners), 1))

    def at(self, values: Array) -> Array:
        """For each texel, from the (V,) or (V, C) values of vertices."""
        return np.einsum("nk,nk...->n...", self._shares, values.astype(np.float32)[self._vertices])

    def under(self, image: Array) -> Array:
        """For each texel, from 0 to 1, from a square of bytes on the same UVs."""
        rows, columns = np.divmod(self.pixels, self.side)
        return image[rows * len(image) // self.side, columns * len(image) // self.side] / np.float32(255)

    def paint(self, cover: Array, colour: Array | tuple[float, ...], rows: Array | None = None) -> None:
        """`cover` is for each texel, or for each of `rows`."""
        chosen = np.flatnonzero(cover > 0.004)
        own = chosen if rows is None else rows[chosen]
        self.colours[own] += cover[chosen, None] * (np.asarray(colour, np.float32) - self.colours[own])

    def image(self, name: str) -> Image:
        pixels = np.full((self.side**2, 4), 255, np.uint8)
        pixels[self.pixels, :3] = to_bytes(self.colours)
        known = np.bincount(self.pixels, minlength=len(pixels)).reshape(self.side, -1) > 0
        return image_of(name, raster.bled(pixels.reshape(self.side, self.side, 4), known, 2))


def image_of(name: str, pixels: Array) -> Image:
    return Image(
        name, pictures.encode(pixels, "image/png", compress_level=2), "image/png", (pixels.shape[1], len(pixels))
    )


def ripples(points: Array, wavelengths: tuple[float, ...] | float, seed: int = 0) -> Array:
    """(N,) smooth noise of about -1 to 1 at (N, 3) points."""
    random = np.random.default_rng(seed)
    waves = (random.normal(size=(6, 3)) * 4 / np.array(wavelengths)).astype(np.float32)
    return np.sin(points.astype(np.float32) @ waves.T + random.uniform(0, 7, 6).astype(np.float32)).sum(axis=1) / 3
