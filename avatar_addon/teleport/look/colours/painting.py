"""Write new colours into whatever holds the old ones: a texture, a layer of vertex colours, or a material.

Where two regions show the same texels or the same material, as on a palette, one of them first gets its own. `index` is
that of a material, and masks are (N,), over the cells.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from ....core.names import free_name
from ....geometry import raster
from ....geometry.arrays import Array, sum_by
from ....geometry.surface import Spots
from ....model import edits, pictures
from ....model.avatar import Avatar
from ....model.material import Image, Material, to_bytes, to_linear, to_srgb
from ....rendering import rasteriser
from .mixing import Mixer
from .paintwork import TINT, UV, Paintwork, linear_texels
from .parameters import Region

_MOST_SHARED = 0.1
"""Of a region's area. With more on texels that another shows, it gets an image of its own."""
_RIM_SHARE = 1 / 128
"""Of an image's side: the unused texels around a region that smaller mipmaps draw in."""
_LEAST_RIM = 2
_CELLS_AT_ONCE = 4096
_MOST_OVERDRAW = 4
"""Mixed cells that would cover their image more often than this repeat it, and are painted as if they were plain."""
_PALEST_PAINTING_TINT = 0.5
"""Vertex colours that are on the whole lighter than this only shade a texture."""
_BLACK_OFFSET = 0.002
"""Added to linear colours before dividing."""
_MOSTLY = 0.8


def painted(paintwork: Paintwork, mixer: Mixer) -> Avatar:
    return _Painter(paintwork, mixer).painted()


class _Painter:
    def __init__(self, paintwork: Paintwork, mixer: Mixer) -> None:
        self.paintwork = paintwork
        self.mixer = mixer
        self.cells = mixer.cells
        self.avatar = paintwork.avatar
        self.materials = self.cells.materials.copy()
        """(N,) each cell's, as they are split."""
        shifted = [paint for paint in np.unique(mixer.paints).tolist() if mixer.shift_of(paint)]
        self.paints = np.where(np.isin(mixer.paints, shifted), mixer.paints, Region.OTHER)
        """(N,) those of the mixer, with all that stay as they are as one."""

    def painted(self) -> Avatar:
        for index in np.unique(self.materials).tolist():
            self._part(index)
        indices = np.unique(self.materials[self.paints != Region.OTHER]).tolist()
        textured = [index for index in indices if self._is_in_texture(index)]
        for index in indices:
            self._follow_with_factors(index)
            if index in textured:
                self._prepare_texture(index)
            elif self._has_layer(index):
                self._paint_corners(index)
            else:
                self._paint_material(index)
        for image in sorted({self.avatar.materials[index].maps["colour"].image for index in textured}):
            self._paint_image(image, textured)
        return self.avatar.without_unused_images()

    def _has_layer(self, index: int) -> bool:
        meshes = (mesh for mesh in self.avatar.meshes if index in mesh.slots)
        return self.avatar.materials[index].vertex_colour is not None and any(mesh.colours for mesh in meshes)

    def _is_in_texture(self, index: int) -> bool:
        tints = self.cells.corners[TINT][self.materials == index]
        return "colour" in self.avatar.materials[index].maps and bool(tints.mean() > _PALEST_PAINTING_TINT)

    def _users(self, image: int) -> Array:
        """The cells that show an image as their colour."""
        maps = [material.maps.get("colour") for material in self.avatar.materials]
        return np.array([texture is not None and texture.image == image for texture in maps])[self.materials]

    def _set_material(self, index: int, **changes: Any) -> None:
        materials = list(self.avatar.materials)
        materials[index] = replace(materials[index], **changes)
        self.avatar = replace(self.avatar, materials=tuple(materials))

    def _part(self, index: int) -> None:
        """Each paint that cannot change without another gets a copy of the material. The smallest go first."""
        is_in_texture = self._is_in_texture(index)
        if not is_in_texture and self._has_layer(index):
            return
        in_material = self.materials == index
        areas = np.bincount(self.paints[in_material], self.cells.areas[in_material])
        for paint in np.argsort(areas).tolist():
            own = (self.materials == index) & (self.paints == paint)
            if paint == Region.OTHER or not areas[paint]:
                continue
            others = (self.materials == index) & ~own
            if is_in_texture:
                image = self.avatar.materials[index].maps["colour"].image
                if not self._share_texels(own, self._users(image) & (self.paints != paint), image):
                    continue
            elif not others.any():
                continue
            own_index = self._split(index, own) if others.any() else index
            if is_in_texture and own_index is not None:
                self._unshare_image(own_index)

    def _share_texels(self, own: Array, others: Array, image: int) -> bool:
        """Whether much of one set of cells lies on the texels of another that it does not touch."""
        cells = self.cells
        others = others & ~cells.grown(cells.grown(own))
        limit = _MOST_SHARED * cells.areas[own].sum()
        size = self.avatar.images[image].size
        for first, second in ((own, others), (others, own)):
            is_shared = raster.sample(self._coverage(first, size), cells.corners[UV][second].mean(axis=1))
            if cells.areas[second] @ is_shared > limit:
                return True
        return False

    def _split(self, index: int, own: Array) -> int | None:
        """The faces that are mostly these cells get a copy of the material. Returns its index, if there are any."""
        cells = self.cells
        owners = self.paintwork.owners[cells.triangles]
        faces = self.paintwork.faces[cells.triangles]
        votes = np.where(own, cells.areas, -cells.areas) * (self.materials == index)
        chosen = []
        for number, mesh in enumerate(self.avatar.meshes):
            rows = np.flatnonzero(owners == number)
            chosen.append(np.bincount(faces[rows], votes[rows], len(mesh.sizes)) > 0)
            self.materials[rows[chosen[-1][faces[rows]]]] = len(self.avatar.materials)
        if not any(mask.any() for mask in chosen):
            return None
        self.avatar = edits.split_material(self.avatar, index, chosen)
        return len(self.avatar.materials) - 1

    def _unshare_image(self, index: int, role: str = "colour") -> None:
        """The material gets a copy of a map's image if another uses that, so that painting it changes no other."""
        avatar = self.avatar
        material = avatar.materials[index]
        shared = material.maps[role].image
        others = avatar.materials[:index] + avatar.materials[index + 1 :]
        if not any(texture.image == shared for other in others for texture in other.maps.values()):
            return
        image = avatar.images[shared]
        copy = replace(image, name=free_name(image.name, {other.name for other in avatar.images}))
        self.avatar = replace(avatar, images=(*avatar.images, copy))
        maps = {
            name: replace(texture, image=len(avatar.images)) if texture.image == shared else texture
            for name, texture in material.maps.items()
        }
        self._set_material(index, maps=maps)

    def _mean_change(self, index: int) -> tuple[Array, Array]:
        """The (3,) mean linear colour of a material's cells, before and after."""
        rows = np.flatnonzero(self.materials == index)
        old = self.cells.srgb[rows]
        new = old.copy()
        for paint in np.unique(self.paints[rows]).tolist():
            new[self.paints[rows] == paint] = self.mixer.plainly(paint, old[self.paints[rows] == paint])
        weights = self.cells.areas[rows] + np.finfo(float).tiny
        return np.average(to_linear(old), 0, weights), np.average(to_linear(new), 0, weights)

    def _follow_with_factors(self, index: int) -> None:
        """A toon's shade and outline, and any glow, were chosen for the old colour."""
        material = self.avatar.materials[index]
        in_material = self.materials == index
        areas = np.bincount(self.paints[in_material], self.cells.areas[in_material])
        if areas[Region.OTHER] > (1 - _MOSTLY) * areas.sum():
            return
        old, new = self._mean_change(index)
        ratio = (new + _BLACK_OFFSET) / (old + _BLACK_OFFSET)

        def scaled(colour: tuple[float, ...], factors: Array) -> Any:
            return tuple((factors * colour).clip(0, max(1, *colour)).tolist())

        if not _shows_colour_image(material, "emission"):
            self._set_material(index, emission=scaled(material.emission, np.minimum(ratio, 1)))
        if toon := material.toon:
            shade = scaled(toon.shade, ratio)
            shift = self.mixer.shift_of(int(areas.argmax()))
            if shift and "shade" in material.maps and self._is_in_texture(index):  # its image changes already
                shade = tuple(shift.for_shade(np.array(toon.shade)).tolist())
            outline = scaled(toon.outline_colour, np.minimum(ratio, 1))
            self._set_material(index, toon=replace(toon, shade=shade, outline_colour=outline))

    def _paint_material(self, index: int) -> None:
        _, new = self._mean_change(index)
        self._set_material(index, colour=tuple(new.tolist()))

    def _paint_corners(self, index: int) -> None:
        """The material's colour is folded into the layers, which could otherwise never become lighter than it."""
        paintwork = self.paintwork
        material = self.avatar.materials[index]
        rows = np.flatnonzero(self.materials == index)
        triangles = self.cells.triangles[rows]
        corners = self.cells.corners[rows].reshape(3 * len(rows), -1)
        shown, _ = paintwork.paint_at(triangles.repeat(3), corners)
        new = to_linear(self.mixer.at(Spots(rows.repeat(3), np.tile(np.eye(3), (len(rows), 1))), to_srgb(shown)))
        if "colour" in material.maps:  # its cells are smaller than its triangles, so each of those changes as a whole
            sums = sum_by(triangles.repeat(3), np.hstack([new, shown]) + _BLACK_OFFSET, len(paintwork.corners))
            triangles = np.unique(triangles)
            ratios = sums[triangles, None, :3] / sums[triangles, None, 3:]
            new = paintwork.corners[TINT][triangles] * material.colour * ratios
        new = new.reshape(-1, 3, 3).clip(0, 1)

        meshes = list(self.avatar.meshes)
        for number in np.unique(paintwork.owners[triangles]):
            mesh = meshes[number]
            layers = mesh.colours or {"Color": np.ones((len(mesh.corners), 4))}
            name = material.vertex_colour if material.vertex_colour in layers else next(iter(layers))
            layer = layers[name].copy()
            is_own = paintwork.owners[triangles] == number
            layer[paintwork.loops[triangles[is_own]], :3] = new[is_own]
            meshes[number] = replace(mesh, colours=layers | {name: layer})
        self.avatar = replace(self.avatar, meshes=tuple(meshes))
        self._set_material(index, colour=(1.0, 1.0, 1.0))

    def _prepare_texture(self, index: int) -> None:
        """The material's colour is folded into an image of its own, which could otherwise never become lighter."""
        material = self.avatar.materials[index]
        has_shade_image = "shade" in material.maps and not _shows_colour_image(material, "shade")
        if has_shade_image:
            self._unshare_image(index, "shade")
        if np.allclose(material.colour, 1):
            return
        self._unshare_image(index)
        number = self.avatar.materials[index].maps["colour"].image
        image = self.avatar.images[number]
        pixels = pictures.decode(image).copy()
        tinted_bytes = _bytes(linear_texels(np.arange(256), image)[:, None] * material.colour, image)
        pixels[..., :3] = tinted_bytes[pixels[..., :3], np.arange(3)]
        self._set_pixels(number, pixels)
        self._set_material(index, colour=(1.0, 1.0, 1.0))
        toon = self.avatar.materials[index].toon
        if toon and _shows_colour_image(material, "shade"):
            shade = (np.array(toon.shade) / np.maximum(material.colour, _BLACK_OFFSET)).clip(0, 1)
            self._set_material(index, toon=replace(toon, shade=tuple(shade.tolist())))

    def _set_pixels(self, number: int, pixels: Array) -> None:
        images = list(self.avatar.images)
        images[number] = replace(images[number], data=pictures.encode_png(pixels), mime=pictures.PNG)
        self.avatar = replace(self.avatar, images=tuple(images))

    def _coverage(self, cells: Array, size: tuple[int, int]) -> Array:
        """(H, W) the texels that they touch."""
        return rasteriser.coverage(self.cells.corners[UV][cells].astype(float), *size)

    def _paint_image(self, number: int, indices: list[int]) -> None:
        """For the cells of these materials. Plain cells come last, since a palette's texel must suit most of them."""
        image = self.avatar.images[number]
        old = np.ascontiguousarray(pictures.shared_pixels(image))
        new = old.copy()
        users = self._users(number)
        own = users & np.isin(self.materials, indices)
        mixed = own & self.mixer.is_mixed
        self._paint_plainly(old, new, image, mixed)
        self._paint_mixed(old, new, image, mixed)
        self._paint_plainly(old, new, image, own & ~mixed)

        is_used = self._coverage(users, image.size)
        is_changed = pictures.as_words(new) != pictures.as_words(old)
        width = max(_LEAST_RIM, round(_RIM_SHARE * max(image.size)))
        rim = raster.grown(is_changed, width) & ~is_used
        new[rim, :3] = raster.bled(new, is_used)[rim, :3]
        self._set_pixels(number, new)

        materials = [self.avatar.materials[index] for index in np.unique(self.materials[own])]
        for shade in {material.maps["shade"].image for material in materials if "shade" in material.maps} - {number}:
            self._paint_shade(shade, old, new, image)

    def _paint_plainly(self, old: Array, new: Array, image: Image, cells: Array) -> None:
        """Into `new`: all that the cells touch of `old` takes the shift of their paint. Both are (H, W, 4) bytes."""
        for paint in np.unique(self.paints[cells]).tolist():
            own = cells & (self.paints == paint)
            mask = self._coverage(own, image.size)
            if paint == Region.OTHER:
                np.copyto(pictures.as_words(new), pictures.as_words(old), where=mask)
                continue
            tint = self.cells.corners[TINT][own].mean(axis=(0, 1)) + _BLACK_OFFSET
            words, inverse = np.unique(pictures.as_words(old)[mask], return_inverse=True)
            texels = words.view(np.uint8).reshape(-1, 4)
            shifted = self.mixer.plainly(paint, to_srgb(linear_texels(texels[:, :3], image) * tint))
            texels[:, :3] = _bytes(to_linear(shifted) / tint, image)
            pictures.as_words(new)[mask] = words[inverse]

    def _paint_mixed(self, old: Array, new: Array, image: Image, cells: Array) -> None:
        """As `_paint_plainly`, for the texels whose centres lie in the cells, each by what it shows."""
        width, height = image.size
        rows = np.flatnonzero(cells)
        uvs = self.cells.corners[UV][rows].astype(float)
        uvs -= np.floor(uvs.mean(axis=1, keepdims=True))
        if np.ptp(uvs, axis=1).prod(axis=1).sum() / 2 > _MOST_OVERDRAW:
            return
        for first in range(0, len(rows), _CELLS_AT_ONCE):
            batch = slice(first, first + _CELLS_AT_ONCE)
            owners, texels, shares = rasteriser.fragments(uvs[batch] * image.size, width, height)
            spots = Spots(rows[batch][owners], shares)
            tints = np.einsum("nc,ncd->nd", shares, self.cells.corners[TINT][spots.triangles]) + _BLACK_OFFSET
            colours = to_srgb(linear_texels(old.reshape(-1, 4)[texels, :3], image) * tints)
            new.reshape(-1, 4)[texels, :3] = _bytes(to_linear(self.mixer.at(spots, colours)) / tints, image)

    def _paint_shade(self, number: int, old: Array, new: Array, colour_image: Image) -> None:
        """A toon's own image for its shade changes by the same factors as its colour image, from `old` to `new`."""
        image = self.avatar.images[number]
        pixels = pictures.decode(image).copy()
        before, after = (pictures.resized(each, *image.size) for each in (old, new))
        mask = pictures.as_words(before) != pictures.as_words(after)
        ratios = linear_texels(after[mask, :3], colour_image) + _BLACK_OFFSET
        ratios /= linear_texels(before[mask, :3], colour_image) + _BLACK_OFFSET
        shades = (linear_texels(pixels[mask, :3], image) + _BLACK_OFFSET) * ratios - _BLACK_OFFSET
        pixels[mask, :3] = _bytes(shades, image)
        self._set_pixels(number, pixels)


def _shows_colour_image(material: Material, role: str) -> bool:
    maps = material.maps
    return role in maps and "colour" in maps and maps[role].image == maps["colour"].image


def _bytes(linear: Array, image: Image) -> Array:
    """The inverse of `linear_texels`."""
    return to_bytes(to_srgb(linear) if image.srgb else linear)
