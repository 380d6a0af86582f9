"""Blender's images to and from the model's, and Blender's encoders."""

from contextlib import suppress
from dataclasses import replace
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

_FIRST_TILE = 1001
_TILES_IN_A_ROW = 10
"""UDIM tiles are numbered in rows of ten, from 1001."""
_LARGEST_STITCHED_PIXELS = 8192
"""The longest side of an image that is stitched from tiles."""
_UNNOTICED_CLIPPING = 0.01
"""How far a value may lie outside 0 to 1 without a warning."""
_PLACEHOLDER_PIXELS = 8
"""The side of a new image, until a file is packed into it."""
_DATA_COLOUR_SPACE = "Non-Color"


class ImageReader:
    """Reads each Blender image once."""

    def __init__(self, report: Report) -> None:
        self.images: list[Image] = []
        self.missing: list[str] = []
        self._indices: dict[types.Image, int | None] = {}
        self._report = report
        self.grids: dict[types.Image, tuple[int, int]] = {}
        """The columns and rows of UDIM tiles in an image that was stitched from them."""

    def index(self, source: types.Image) -> int | None:
        """Its index in `images`, or None if it has no pixels."""
        if source not in self._indices:
            image = self._read(source)
            self._indices[source] = None if image is None else self.add(image)
        return self._indices[source]

    def add(self, image: Image) -> int:
        """Returns its index in `images`, or that of an equal one."""
        for index, other in enumerate(self.images):
            if other.data == image.data and other.srgb == image.srgb:
                return index
        self.images.append(image)
        return len(self.images) - 1

    def _read(self, source: types.Image) -> Image | None:
        """Keep the image's own file where its format and colour space allow, and otherwise make a PNG."""
        space = source.colorspace_settings
        subject = f'The image "{source.name}"'
        if source.source == "TILED" and not source.is_dirty:
            tiles = _tile_files(source)
            if tiles:
                return self._stitch(source, tiles)
        if source.source not in {"FILE", "GENERATED"}:
            self._report.warn(f"{subject} moves, or has tiles that are not saved; only its first picture is carried.")
        data = _file_bytes(source)
        if header := pictures.describe(data):
            mime, size = header
            if mime != "image/avif" and (space.is_data or space.name == "sRGB"):
                limits.IMAGE_SIDE.check(max(size), subject)
                return Image(source.name, data, mime, size, srgb=not space.is_data)
        if not (source.size[0] and source.size[1] and source.channels):
            file_name = PureWindowsPath(source.filepath.removeprefix("//")).name
            self.missing.append(file_name or source.name)
            return None
        limits.IMAGE_SIDE.check(max(source.size), subject)
        return self._encode(source, subject)

    def _encode(self, source: types.Image, subject: str) -> Image:
        """Make an 8-bit PNG of the pixels that Blender holds. `subject` begins each warning."""
        space = source.colorspace_settings
        pixels = _pixels(source)
        if source.is_float and not space.is_data:  # float buffers are linear and premultiplied
            alpha = pixels[..., 3:]
            pixels[..., :3] = to_srgb(pixels[..., :3] / np.where(alpha > 0, alpha, 1))
        if pixels.max() > 1 + _UNNOTICED_CLIPPING or pixels.min() < -_UNNOTICED_CLIPPING:
            self._report.warn(f"{subject} has values outside 0 to 1, which were clipped to fit 8 bits.")
        srgb = not space.is_data and (source.is_float or not space.name.startswith("Linear"))
        if srgb and not source.is_float and space.name != "sRGB":
            self._report.warn(f'{subject} is in the colour space "{space.name}", and is read as sRGB. Convert it.')
        data = pictures.encode_png(to_bytes(pixels))
        return Image(source.name, data, "image/png", (source.size[0], source.size[1]), srgb)

    def _stitch(self, source: types.Image, tiles: dict[int, bytes]) -> Image:
        """Join UDIM tiles into one image. All get the size of the largest, and gaps are black."""
        rows, columns = np.divmod(np.array(list(tiles)) - _FIRST_TILE, _TILES_IN_A_ROW)
        grid = np.array([columns.max(), rows.max()]) + 1
        column_count, row_count = grid.tolist()
        largest = np.max([tile.size[:] for tile in source.tiles], axis=0).clip(1)
        width, height = np.minimum(largest, _LARGEST_STITCHED_PIXELS // grid).clip(1).tolist()
        if (largest > (width, height)).any():
            self._report.warn(
                f'The tiles of "{source.name}" were shrunk to {width} by {height} pixels, to fit one image.'
            )
        pixels = np.zeros((row_count, height, column_count, width, 4), np.uint8)
        pixels[..., 3] = 255
        srgb = True
        for (number, data), row, column in zip(tiles.items(), rows, columns, strict=True):
            if tile := self._read_tile(source, number, data, (width, height)):
                pixels[row, :, column] = pictures.decode(tile)
                srgb = tile.srgb
        self.missing += [f"{source.name} {tile.number}" for tile in source.tiles if tile.number not in tiles]
        self.grids[source] = column_count, row_count
        whole = pixels.reshape(row_count * height, -1, 4)
        return Image(source.name, pictures.encode_png(whole), "image/png", (whole.shape[1], whole.shape[0]), srgb)

    def _read_tile(self, source: types.Image, number: int, data: bytes, size: tuple[int, int]) -> Image | None:
        """Read a tile's file as a Blender image of its own, scaled to `size`."""
        with Rollback() as rollback:
            block = rollback.temporary(bpy.data.images, _new_image(f"{source.name} {number}"))
            _pack(block, data)
            block.alpha_mode = source.alpha_mode
            block.colorspace_settings.name = source.colorspace_settings.name
            if all(block.size) and tuple(block.size) != size:
                block.scale(*size)
            return self._read(block)


def _new_image(name: str) -> types.Image:
    return bpy.data.images.new(name, _PLACEHOLDER_PIXELS, _PLACEHOLDER_PIXELS)


def _pack(block: types.Image, data: bytes) -> None:
    """Make a new image show a file's bytes."""
    block.pack(data=data, data_len=len(data))
    block.source = "FILE"


def _tile_files(source: types.Image) -> dict[int, bytes]:
    """Those that are packed or on disk, by their number."""
    found = {packed.tile_number: bytes(packed.packed_file.data) for packed in source.packed_files}
    pattern = bpy.path.abspath(source.filepath, library=source.library)
    unpacked = {tile.number for tile in source.tiles} - set(found)
    for number in unpacked:
        row, column = divmod(number - _FIRST_TILE, _TILES_IN_A_ROW)
        path = pattern.replace("<UDIM>", str(number)).replace("<UVTILE>", f"u{column + 1}_v{row + 1}")
        with suppress(OSError):
            found[number] = Path(path).read_bytes()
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
    """(H, W, 4) RGBA floats as Blender holds them, from the bottom row."""
    width, height = source.size
    values = np.empty(width * height * source.channels, np.float32)
    compat.pixels(source).foreach_get(values)
    values = np.nan_to_num(values, copy=False).reshape(height, width, -1)
    if source.channels == 4:
        return values
    colours = np.broadcast_to(values[..., :3], (height, width, 3))
    return np.concatenate([colours, np.ones((height, width, 1))], axis=2)


def build_image(image: Image) -> types.Image:
    """A new packed image."""
    if image.mime == "image/avif":  # a .blend must also open in Blender 4
        image = replace(image, data=pictures.encode_png(pictures.decode(image)), mime="image/png")
    block = _new_image(image.name)
    _pack(block, image.data)
    block.filepath_raw = _unpacked_path(block.name, EXTENSIONS[image.mime])
    block.colorspace_settings.name = "sRGB" if image.srgb else _DATA_COLOUR_SPACE  # type: ignore[assignment]
    block.alpha_mode = "CHANNEL_PACKED"
    return block


def _unpacked_path(name: str, ending: str) -> str:
    """Where Blender would unpack an image. No other image has that path, on any system."""
    taken = {paths.folded(other.filepath_raw.replace("\\", "/")) for other in bpy.data.images}
    stem = paths.portable_stem(Path(name).stem)
    path = f"//textures/{stem}{ending}"
    number = 1
    while paths.folded(path) in taken:
        number += 1
        path = f"//textures/{stem}_{number}{ending}"
    return path
