"""One material's share of an atlas: the patch of UV space that it uses, and its look there, with factors applied."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from ...geometry.arrays import Array, components, number_rows, unit
from ...model import pictures
from ...model.avatar import Avatar
from ...model.material import TOON_ROLES, Map, Material, Toon
from ...model.texture_use import uvs_for
from .textures import linear, resample

LUMA = np.array([0.2126, 0.7152, 0.0722], np.float32)
_FLAT_TEXELS = 4
_PLAIN_SHADE = 0.6
_NOTHING = np.zeros(1, np.float32)
Grid: TypeAlias = tuple[Array, Array]
"""The U of each column and the V of each row."""


@dataclass(frozen=True)
class Tile:
    material: Material
    uvs: dict[int, tuple[Array, Array]]
    """For each mesh that uses it: the corners, and their UVs."""
    low: Array
    high: Array
    texels: Array
    """The width and height that keep all its detail."""

    @property
    def lead(self) -> Map | None:
        return _lead(self.material)


def _lead(material: Material) -> Map | None:
    """The map whose UVs the tile is laid out in."""
    return material.maps.get("colour", next(iter(material.surface_maps.values()), None))


def tile_for(avatar: Avatar, index: int, material: Material) -> Tile:
    lead, uvs = _lead(material), {}
    repeats = all(
        texture.wrap == "repeat" and not texture.rotation and np.allclose(texture.scale, np.round(texture.scale))
        for texture in material.surface_maps.values()
    )
    for number, mesh in enumerate(avatar.meshes):
        corners = np.flatnonzero((mesh.face_materials == index)[mesh.polygons.faces])
        if len(corners):
            patch = uvs_for(mesh, Map(0, uv_map=lead.uv_map))[corners] if lead else np.zeros((len(corners), 2))
            patch = (
                _brought_home(patch, mesh.corners[corners], mesh.polygons.faces[corners]) if lead and repeats else patch
            )
            uvs[number] = corners, patch
    if not lead:
        return Tile(material, uvs, np.full(2, -0.5), np.full(2, 0.5), np.full(2, _FLAT_TEXELS))
    together = np.concatenate([patch for _, patch in uvs.values()])
    densities = [np.abs(avatar.images[t.image].size * np.array(t.scale)) for t in material.surface_maps.values()]
    density = np.maximum(np.max(densities, axis=0), 1)
    low, high = np.floor(together.min(axis=0) * density), np.floor(together.max(axis=0) * density) + 1
    return Tile(material, uvs, low / density, high / density, high - low)


def _brought_home(uvs: Array, vertices: Array, faces: Array) -> Array:
    """Shift each island by whole repeats, so that all lie as near the unit square as they can."""
    wedges, first = number_rows(np.column_stack([vertices, uvs.round(5)]))
    joined = np.flatnonzero(faces[1:] == faces[:-1])
    islands = components(len(first), wedges[joined], wedges[joined + 1])[wedges]
    low, high = np.full((2, len(first), 2), np.inf)
    np.minimum.at(low, islands, uvs)
    np.minimum.at(high, islands, -uvs)
    wide = -high[islands] - low[islands] > 1
    return uvs - np.floor(np.where(wide, low[islands] + 1e-3, (low[islands] - high[islands]) / 2))


class Painter:
    """Gives a tile's look on a grid, in linear light. Results broadcast to (H, W, C)."""

    def __init__(self, avatar: Avatar, tile: Tile, grid: Grid) -> None:
        self.avatar, self.tile, self.grid = avatar, tile, grid
        self._last: tuple[tuple[object, ...], Array] | None = None

    def paint(self, role: str, keep_unlit: bool) -> Array:
        """Unless `keep_unlit`, an unlit material becomes one that only glows."""
        material, glows = self.tile.material, self.tile.material.unlit and not keep_unlit
        if glows and role == "emission":
            return self.paint("colour", True)
        if glows and role in {"colour", "specular", "metallic"}:
            return np.zeros((1, 1, 3 if role == "colour" else 1))
        if role in TOON_ROLES:
            return self._toon(role)
        if role == "emission" and material.unlit and not material.toon:
            return np.zeros((1, 1, 3))
        if role == "normal":
            if role not in material.maps:
                return np.array([[[0.5, 0.5, 1.0]]])
            up = np.array([0, 0, 1], np.float32)
            return unit(up + (2 * self._map(role) - 1 - up) * np.float32(material.normal_strength)) / 2 + 0.5
        if role == "alpha" and material.alpha_mode == "opaque":
            return np.ones((1, 1, 1))
        values = np.array(getattr(material, role, 1.0), np.float32).reshape(1, 1, -1)
        if role in material.maps:
            mapped = self._map(role)
            values = values * (mapped if values.shape[2] == 3 or mapped.shape[2] == 1 else mapped @ LUMA[:, None])
        return values

    def _toon(self, role: str) -> Array:
        """Among toon materials, an unlit one has no shade, and a lit one a plain one."""
        material, toon = self.tile.material, self.tile.material.toon or Toon()
        mapped = self._map(role) if role in material.maps else np.ones((1, 1, 1), np.float32)
        if role == "shading_shift":
            return (toon.shading_shift + mapped * toon.shading_shift_scale * (role in material.maps)).clip(-1, 1)
        if role == "shade" and not material.toon:
            return self.paint("colour", True) * (1 if material.unlit else _PLAIN_SHADE)
        return mapped * np.array(getattr(toon, role), np.float32) * (role != "outline_width" or toon.outline != "none")

    def _map(self, role: str) -> Array:
        texture, lead = self.tile.material.maps[role], self.tile.lead
        key = (texture.image, texture.uv_map, texture.offset, texture.rotation, texture.scale, texture.wrap)
        if not self._last or self._last[0] != key:
            self._last = key, self._look_up(texture, is_normal=role == "normal")
        values = self._last[1]
        if lead and texture.uv_map != lead.uv_map and not same_uvs(self.avatar, self.tile, texture):
            values = values.mean(axis=(0, 1), keepdims=True)
        return values[..., :3] if texture.channel == "rgb" else values[..., ["rgba".index(texture.channel)]]

    def _look_up(self, texture: Map, *, is_normal: bool) -> Array:
        image, (us, vs) = self.avatar.images[texture.image], self.grid
        pixels, steps = pictures.decode(image), np.abs(np.array([us[1] - us[0], vs[1] - vs[0]]) * texture.scale)
        size = np.minimum(image.size, np.ceil(1 / np.maximum(steps, 1e-9) - 1e-6)).astype(int)
        if (size < image.size).any():
            pixels = resample(pixels, np.ones(pixels.shape[:2], bool), *size, srgb=image.srgb, is_normal=is_normal)
        values = linear(pixels, image.srgb)
        if texture.rotation:
            places = texture.place(np.stack(np.meshgrid(us, vs), axis=-1))
            columns, rows = (_taps(places[..., axis], size[axis], texture) for axis in (0, 1))
            return sum((values[row, column] * (a * b)[..., None] for row, a in rows for column, b in columns), _NOTHING)
        for axis, places in enumerate((us, vs)):
            taps = _taps(places * texture.scale[axis] + texture.offset[axis], size[axis], texture)
            values = sum(
                (
                    values.take(texels, 1 - axis) * (share[:, None, None] if axis else share[:, None])
                    for texels, share in taps
                ),
                _NOTHING,
            )
        return values


def same_uvs(avatar: Avatar, tile: Tile, texture: Map) -> bool:
    """Whether a map uses the UVs that the tile is laid out in."""
    maps = [Map(0, uv_map=compared.uv_map) for compared in (texture, tile.lead or texture)]
    return all(
        np.ptp([uvs_for(avatar.meshes[number], compared)[corners] for compared in maps], axis=0).max() < 1e-4
        for number, (corners, _) in tile.uvs.items()
    )


def _taps(places: Array, count: int, texture: Map) -> list[tuple[Array, Array]]:
    """Along one axis: the texels that each place reads, and their shares."""
    texels = places * count - 0.5
    first = np.floor(texels + (0.5 if texture.nearest else 1e-3))
    share = ((texels - first).clip(0, 1) * (not texture.nearest)).astype(np.float32)
    taps = []
    for index, weight in [(first, 1 - share), *([(first + 1, share)] if share.max() > 1e-3 else [])]:
        if texture.wrap == "mirror":
            index = np.minimum(index % (2 * count), -1 - index % (-2 * count))
        inside = (index >= 0) & (index < count) if texture.wrap == "clip" else True
        index = index % count if texture.wrap == "repeat" else index.clip(0, count - 1)
        taps.append((index.astype(np.int64), weight * inside))
    return taps
