"""Blender's images to and from the model's, and Blender's encoders."""

from contextlib import suppress
from dataclasses import replace
from itertools import chain, count
from pathlib import Path, PureWindowsPath

import bpy
import numpy as np
from bpy import types

from ..core import limits, paths
from ..core.report import Report
from ..geometry.arrays import Array
from ..model import pictures
from ..model.material import EXTENSIONS, Image, to_bytes, to_srgb
from . import compat
from .rollback import Rollback

_FIRST_TILE, _TILES_IN_A_ROW, _LARGEST_STITCHED = 1001, 10, 8192
_NUMBERS = "Non-Color"


class ImageReader:
    """Reads each Blender image once."""

    def __init__(self, report: Report) -> None:
        self.images: list[Image] = []
        self.missing: list[str] = []
        self._places: dict[types.Image, int | None] = {}
        self._report = report
        self.grids: dict[types.Image, tuple[int, int]] = {}
        """The columns and rows of UDIM tiles in an image that was stitched from them."""

    def index(self, source: types.Image) -> int | None:
        """None if the image has no pixels."""
        if source not in self._places:
            image = self._read(source)
            self._places[source] = None if image is None else self.add(image)
        return self._places[source]

    def add(self, image: Image) -> int:
        for index, other in enumerate(self.images):
            if (other.data, other.srgb) == (image.data, image.srgb):
                return index
        self.images.append(image)
        return len(self.images) - 1

    def _read(self, source: types.Image) -> Image | None:
        space, owner = source.colorspace_settings, f'The image "{source.name}"'
        if source.source == "TILED" and not source.is_dirty and (tiles := _tile_files(source)):
            return self._stitched(source, tiles)
        if source.source not in {"FILE", "GENERATED"}:
            self._report.warn(f"{owner} moves, or has tiles that are not saved; only its first picture is carried.")
        data = _file_bytes(source)
        header = pictures.describe(data)
        if header and header[0] != "image/avif" and (space.is_data or space.name == "sRGB"):
            limits.IMAGE_SIDE.check(max(header[1]), owner)
            return Image(source.name, data, *header, srgb=not space.is_data)
        if not (source.size[0] and source.size[1] and source.channels):
            self.missing.append(PureWindowsPath(source.filepath.removeprefix("//")).name or source.name)
            return None
        limits.IMAGE_SIDE.check(max(source.size), owner)
        pixels = _pixels(source)
        if source.is_float and not space.is_data:  # float buffers are linear and premultiplied
            pixels[..., :3] = to_srgb(pixels[..., :3] / np.where(pixels[..., 3:] > 0, pixels[..., 3:], 1))
        if pixels.max() > 1.01 or pixels.min() < -0.01:
            self._report.warn(f"{owner} has values outside 0 to 1, which were clipped to fit 8 bits.")
        srgb = not space.is_data and (source.is_float or not space.name.startswith("Linear"))
        if srgb and not source.is_float and space.name != "sRGB":
            self._report.warn(f'{owner} is in the colour space "{space.name}", and is read as sRGB. Convert it.')
        return Image(
            source.name, pictures.encode_png(to_bytes(pixels)), "image/png", (source.size[0], source.size[1]), srgb
        )

    def _stitched(self, source: types.Image, tiles: dict[int, bytes]) -> Image:
        """All tiles get the size of the largest."""
        rows, columns = np.divmod(np.array(list(tiles)) - _FIRST_TILE, _TILES_IN_A_ROW)
        grid, largest = (
            np.array([columns.max(), rows.max()]) + 1,
            np.max([t.size[:] for t in source.tiles], axis=0).clip(1),
        )
        width, height = np.minimum(largest, _LARGEST_STITCHED // grid).clip(1).tolist()
        if (largest > (width, height)).any():
            self._report.warn(
                f'The tiles of "{source.name}" were shrunk to {width} by {height} pixels, to fit one image.'
            )
        pixels, srgb = np.zeros((grid[1], height, grid[0], width, 4), np.uint8), True
        pixels[..., 3] = 255
        for (number, data), row, column in zip(tiles.items(), rows, columns, strict=True):
            with Rollback() as rollback:
                block = rollback.temporary(bpy.data.images, bpy.data.images.new(f"{source.name} {number}", 8, 8))
                block.pack(data=data, data_len=len(data))
                block.source, block.alpha_mode = "FILE", source.alpha_mode
                block.colorspace_settings.name = source.colorspace_settings.name
                if all(block.size) and tuple(block.size) != (width, height):
                    block.scale(width, height)
                if tile := self._read(block):
                    pixels[row, :, column], srgb = pictures.decode(tile), tile.srgb
        self.missing += [f"{source.name} {tile.number}" for tile in source.tiles if tile.number not in tiles]
        self.grids[source], whole = (int(grid[0]), int(grid[1])), pixels.reshape(grid[1] * height, -1, 4)
        return Image(source.name, pictures.encode_png(whole), "image/png", (whole.shape[1], whole.shape[0]), srgb)


def _tile_files(source: types.Image) -> dict[int, bytes]:
    """Those that are packed or on disk, by their number."""
    found = {packed.tile_number: bytes(packed.packed_file.data) for packed in source.packed_files}
    pattern = bpy.path.abspath(source.filepath, library=source.library)
    for number in {tile.number for tile in source.tiles} - set(found):
        row, column = divmod(number - _FIRST_TILE, _TILES_IN_A_ROW)
        with suppress(OSError):
            found[number] = Path(
                pattern.replace("<UDIM>", str(number)).replace("<UVTILE>", f"u{column + 1}_v{row + 1}")
            ).read_bytes()
    return {number: data for number, data in sorted(found.items()) if data}


def _file_bytes(source: types.Image) -> bytes:
    """The image's file, unless it has been painted on since."""
    if source.is_dirty or source.source != "FILE":
        return b""
    if source.packed_file:
        return bytes(source.packed_file.data)
    path = Path(bpy.path.abspath(source.filepath, library=source.library))
    try:
        return path.read_bytes() if path.is_file() else b""
    except OSError:
        return b""


def _pixels(source: types.Image) -> Array:
    width, height = source.size
    values = np.empty(width * height * source.channels, np.float32)
    compat.pixels(source).foreach_get(values)
    values = np.nan_to_num(values, copy=False).reshape(height, width, -1)
    if source.channels == 4:
        return values
    return np.concatenate([np.broadcast_to(values[..., :3], (height, width, 3)), np.ones((height, width, 1))], axis=2)


def build_image(image: Image) -> types.Image:
    """A new packed image."""
    if image.mime == "image/avif":  # a .blend must also open in Blender 4
        image = replace(image, data=pictures.encode_png(pictures.decode(image)), mime="image/png")
    block = bpy.data.images.new(image.name, 8, 8)
    block.pack(data=image.data, data_len=len(image.data))
    block.source = "FILE"
    block.filepath_raw = _unpacked_path(block.name, EXTENSIONS[image.mime])
    block.colorspace_settings.name = "sRGB" if image.srgb else _NUMBERS  # type: ignore[assignment]
    block.alpha_mode = "CHANNEL_PACKED"
    return block


def _unpacked_path(name: str, ending: str) -> str:
    """Where Blender would unpack an image. No other image has that path, on any system."""
    taken = {paths.folded(other.filepath_raw.replace("\\", "/")) for other in bpy.data.images}
    stem = paths.portable_stem(Path(name).stem)
    numbers = chain([""], (f"_{number}" for number in count(2)))
    candidates = (f"//textures/{stem}{number}{ending}" for number in numbers)
    return next(path for path in candidates if paths.folded(path) not in taken)
