"""One material's share of an atlas: the patch of UV space that it uses, and its look there, with factors applied."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from ...geometry.arrays import Array, components, number_rows, unit
from ...model import pictures
from ...model.avatar import Avatar
from ...model.material import TOON_ROLES, Map, Material, Toon, channel_columns
from ...model.mesh import Mesh
from ...model.texture_use import uvs_for
from ..pieces import ranges_by_piece
from .textures import LUMA, linear, resample

_FLAT_TEXELS = 4
"""The side of a tile that has no map."""
_PLAIN_SHADE = 0.6
"""The share of its colour that a lit material shows in the shade of a toon atlas."""
_UV_DECIMALS = 5
_SAME_UV = 1e-4
_UV_SLACK = 1e-3
"""An island that begins this little before a repeat counts as beginning in it."""
_LEAST_TAP_WEIGHT = 1e-3
Grid: TypeAlias = tuple[Array, Array]
"""The U of each column and the V of each row."""
_Taps: TypeAlias = list[tuple[Array, Array]]
"""Along one axis, once or twice: the texel that each place reads, and its weight."""


@dataclass(frozen=True)
class Patch:
    """Where one mesh has the material."""

    mesh: int
    corners: Array
    """(C,)"""
    uvs: Array
    """(C, 2) before any map places them."""


@dataclass(frozen=True)
class Tile:
    material: Material
    patches: list[Patch]
    low: Array
    high: Array
    """(2,) each: the corners of the box round the patches' UVs."""
    texels: Array
    """(2,) the width and height that keep all its detail."""

    @property
    def main_map(self) -> Map | None:
        return _main_map(self.material)


def _main_map(material: Material) -> Map | None:
    """The map whose UVs the tile is laid out in."""
    return material.maps.get("colour", next(iter(material.surface_maps.values()), None))


def tile_for(avatar: Avatar, index: int, material: Material) -> Tile:
    """For the faces whose material has this index, which may be -1."""
    patches = []
    for number, mesh in enumerate(avatar.meshes):
        corners = np.flatnonzero((mesh.face_materials == index)[mesh.polygons.faces])
        if len(corners):
            patches.append(Patch(number, corners, _patch_uvs(mesh, corners, material)))
    if not _main_map(material):
        return Tile(material, patches, np.full(2, -0.5), np.full(2, 0.5), np.full(2, _FLAT_TEXELS))
    densities = [
        np.abs(avatar.images[texture.image].size * np.array(texture.scale))
        for texture in material.surface_maps.values()
    ]
    texels_per_uv = np.maximum(np.max(densities, axis=0), 1)
    uvs = np.concatenate([patch.uvs for patch in patches])
    low = np.floor(uvs.min(axis=0) * texels_per_uv)
    high = np.floor(uvs.max(axis=0) * texels_per_uv) + 1
    return Tile(material, patches, low / texels_per_uv, high / texels_per_uv, high - low)


def are_all_nearest(tiles: list[Tile]) -> bool:
    return all(texture.nearest for tile in tiles for texture in tile.material.maps.values())


def same_uvs(avatar: Avatar, tile: Tile, texture: Map) -> bool:
    """Whether a map uses the UVs that the tile is laid out in."""
    for patch in tile.patches:
        mesh = avatar.meshes[patch.mesh]
        own = _unplaced_uvs(mesh, texture)[patch.corners]
        main = _unplaced_uvs(mesh, tile.main_map or texture)[patch.corners]
        if not np.abs(own - main).max() < _SAME_UV:
            return False
    return True


def _unplaced_uvs(mesh: Mesh, texture: Map) -> Array:
    return uvs_for(mesh, Map(0, uv_map=texture.uv_map))


def _patch_uvs(mesh: Mesh, corners: Array, material: Material) -> Array:
    main_map = _main_map(material)
    if not main_map:
        return np.zeros((len(corners), 2))
    uvs = _unplaced_uvs(mesh, main_map)[corners]
    if all(map(_repeats_with_uvs, material.surface_maps.values())):
        return _near_unit_square(uvs, mesh.corners[corners], mesh.polygons.faces[corners])
    return uvs


def _repeats_with_uvs(texture: Map) -> bool:
    """Whether it looks the same when UVs are shifted by whole numbers."""
    return texture.wrap == "repeat" and not texture.rotation and np.allclose(texture.scale, np.round(texture.scale))


def _near_unit_square(uvs: Array, vertices: Array, faces: Array) -> Array:
    """Shift each island of (C, 2) UVs by whole repeats. (C,) `vertices` and `faces` are those of the corners."""
    wedges, firsts = number_rows(np.column_stack([vertices, uvs.round(_UV_DECIMALS)]))
    in_one_face = np.flatnonzero(faces[1:] == faces[:-1])
    islands = components(len(firsts), wedges[in_one_face], wedges[in_one_face + 1])[wedges]
    lows, highs = ranges_by_piece(islands, uvs, len(firsts))
    low = lows[islands]
    high = highs[islands]
    # A small island goes by its middle, and one that is wider than the image by its start.
    anchors = np.where(high - low > 1, low + _UV_SLACK, (low + high) / 2)
    return uvs - np.floor(anchors)


class TilePainter:
    """Gives a tile's look on a grid, in linear light. Results broadcast to (H, W, C)."""

    def __init__(self, avatar: Avatar, tile: Tile, grid: Grid) -> None:
        self.avatar = avatar
        self.tile = tile
        self.grid = grid
        self._last_lookup: tuple[tuple[object, ...], Array] | None = None
        """The roles of one sheet often read one image."""

    def paint(self, role: str, keep_unlit: bool) -> Array:
        """Unless `keep_unlit`, an unlit material becomes one that only glows."""
        material = self.tile.material
        only_glows = material.unlit and not keep_unlit
        if only_glows and role == "emission":
            return self.paint("colour", keep_unlit=True)
        if only_glows and role in {"colour", "specular", "metallic"}:
            return np.zeros((1, 1, 3 if role == "colour" else 1))
        if role in TOON_ROLES:
            return self._toon_role(role)
        if role == "emission" and material.unlit and not material.toon:
            return np.zeros((1, 1, 3))
        if role == "normal":
            return self._normals()
        if role == "alpha" and material.alpha_mode == "opaque":
            return np.ones((1, 1, 1))
        factor = np.array(getattr(material, role, 1.0), np.float32).reshape(1, 1, -1)
        if role not in material.maps:
            return factor
        values = self._map_values(role)
        if factor.shape[2] == 1 and values.shape[2] == 3:
            values = values @ LUMA[:, None]
        if role == "occlusion":
            return 1 + (values - 1) * np.float32(material.occlusion_strength)
        return factor * values

    def _normals(self) -> Array:
        """As a normal map holds them, from 0 to 1, with the material's strength applied."""
        material = self.tile.material
        if "normal" not in material.maps:
            return np.array([[[0.5, 0.5, 1.0]]])
        up = np.array([0, 0, 1], np.float32)
        tilts = 2 * self._map_values("normal") - 1 - up
        return unit(up + tilts * np.float32(material.normal_strength)) / 2 + 0.5

    def _toon_role(self, role: str) -> Array:
        """Among toon materials, an unlit one has no shade, and a lit one a plain one."""
        material = self.tile.material
        toon = material.toon or Toon()
        has_map = role in material.maps
        values = self._map_values(role) if has_map else np.ones((1, 1, 1), np.float32)
        if role in {"shading_shift", "outline_width"} and values.shape[2] == 3:
            values = values @ LUMA[:, None]
        if role == "shading_shift":
            added = values * toon.shading_shift_scale if has_map else np.zeros_like(values)
            return (toon.shading_shift + added).clip(-1, 1)
        if role == "shade" and not material.toon:
            return self.paint("colour", keep_unlit=True) * (1 if material.unlit else _PLAIN_SHADE)
        if role == "outline_width" and toon.outline == "none":
            return np.zeros_like(values)
        return values * np.array(getattr(toon, role), np.float32)

    def _map_values(self, role: str) -> Array:
        """(H, W, C) the channels that the role's map reads. One on other UVs than the tile's gives only its mean."""
        texture = self.tile.material.maps[role]
        key = (texture.image, texture.uv_map, texture.offset, texture.rotation, texture.scale, texture.wrap)
        if not self._last_lookup or self._last_lookup[0] != key:
            self._last_lookup = key, self._look_up(texture, is_normal=role == "normal")
        _, values = self._last_lookup
        main_map = self.tile.main_map
        if main_map and texture.uv_map != main_map.uv_map and not same_uvs(self.avatar, self.tile, texture):
            values = values.mean(axis=(0, 1), keepdims=True)
        return values[..., :3] if texture.channel == "rgb" else values[..., channel_columns(texture.channel)]

    def _look_up(self, texture: Map, *, is_normal: bool) -> Array:
        """(H, W, 4) the map on the grid. Its image is first shrunk to the grid's density, against aliasing."""
        image = self.avatar.images[texture.image]
        us, vs = self.grid
        uv_steps = np.abs(np.array([us[1] - us[0], vs[1] - vs[0]]) * texture.scale)
        size = np.minimum(image.size, np.ceil(1 / np.maximum(uv_steps, 1e-9) - 1e-6)).astype(int)
        pixels = pictures.decode(image)
        if (size < image.size).any():
            pixels = resample(pixels, np.ones(pixels.shape[:2], bool), *size, srgb=image.srgb, is_normal=is_normal)
        sample = _sample_turned if texture.rotation else _sample_upright
        return sample(linear(pixels, image.srgb), self.grid, texture)


def _sample_turned(values: Array, grid: Grid, texture: Map) -> Array:
    """(H, W, 4) from an image's linear values, for any placement."""
    height, width = values.shape[:2]
    places = texture.place(np.stack(np.meshgrid(*grid), axis=-1))
    column_taps = _taps(places[..., 0], width, texture)
    total = np.zeros(1, np.float32)
    for rows, row_weights in _taps(places[..., 1], height, texture):
        for columns, column_weights in column_taps:
            total = total + values[rows, columns] * (row_weights * column_weights)[..., None]
    return total


def _sample_upright(values: Array, grid: Grid, texture: Map) -> Array:
    """The same for a map that is not turned, which can be filtered along its rows and then along its columns."""
    height, width = values.shape[:2]
    us, vs = grid
    values = _filtered(values, _taps(us * texture.scale[0] + texture.offset[0], width, texture), axis=1)
    return _filtered(values, _taps(vs * texture.scale[1] + texture.offset[1], height, texture), axis=0)


def _filtered(values: Array, taps: _Taps, axis: int) -> Array:
    """Resample (H, W, 4) values along one axis."""
    total = np.zeros(1, np.float32)
    for texels, weights in taps:
        total = total + values.take(texels, axis) * np.expand_dims(weights, (1 - axis, 2))
    return total


def _taps(places: Array, count: int, texture: Map) -> _Taps:
    """For places from 0 to 1 along an axis of `count` texels. One tap is enough where all fall on texels' centres."""
    texels = places * count - 0.5
    if texture.nearest:
        return [_wrapped(np.floor(texels + 0.5), np.ones(texels.shape, np.float32), count, texture.wrap)]
    firsts = np.floor(texels + _LEAST_TAP_WEIGHT)
    fractions = (texels - firsts).clip(0, 1).astype(np.float32)
    taps = [_wrapped(firsts, 1 - fractions, count, texture.wrap)]
    if fractions.max() > _LEAST_TAP_WEIGHT:
        taps.append(_wrapped(firsts + 1, fractions, count, texture.wrap))
    return taps


def _wrapped(texels: Array, weights: Array, count: int, wrap: str) -> tuple[Array, Array]:
    """One tap, with the texels that lie outside the image brought into it."""
    if wrap == "repeat":
        texels = texels % count
    elif wrap == "mirror":
        in_period = texels % (2 * count)
        texels = np.minimum(in_period, 2 * count - 1 - in_period)
    elif wrap == "clip":
        weights = weights * ((texels >= 0) & (texels < count))
    return texels.clip(0, count - 1).astype(np.int64), weights
