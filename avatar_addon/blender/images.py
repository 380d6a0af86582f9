"""Blender's images to and from the model's, and Blender's encoders."""

import tempfile
from pathlib import Path, PureWindowsPath

import bpy
import numpy as np
from bpy import types

from ..core import limits
from ..core.errors import AvaportError
from ..core.report import Report
from ..geometry.arrays import Array
from ..model import pictures
from ..model.material import EXTENSIONS, Image, to_bytes, to_srgb
from . import compat

_FILE_FORMATS = {"image/png": "PNG", "image/jpeg": "JPEG", "image/webp": "WEBP"}
_NUMBERS = "Non-Color"


class ImageReader:
    """Reads each Blender image once."""

    def __init__(self, report: Report) -> None:
        self.images: list[Image] = []
        self.missing: list[str] = []
        self._places: dict[types.Image, int | None] = {}
        self._report = report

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
        if source.source not in {"FILE", "GENERATED"}:
            self._report.warn(f"{owner} is tiled or moving, and only its first picture is carried.")
        data = _file_bytes(source)
        header = pictures.describe(data)
        if header and (space.is_data or space.name == "sRGB"):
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
    block = bpy.data.images.new(image.name, 8, 8)
    block.pack(data=image.data, data_len=len(image.data))
    block.source = "FILE"
    block.filepath_raw = "//textures/" + bpy.path.clean_name(Path(block.name).stem) + EXTENSIONS[image.mime]
    block.colorspace_settings.name = "sRGB" if image.srgb else _NUMBERS  # type: ignore[assignment]
    block.alpha_mode = "CHANNEL_PACKED"
    return block


class BlenderCodec:
    """The `ImageCodec` that Blender provides."""

    def decode(self, image: Image) -> Array:
        block = build_image(Image("Avaport", image.data, image.mime, image.size, srgb=False))
        try:
            if tuple(block.size) != image.size:
                raise AvaportError(f'The image "{image.name}" is damaged; replace it.')
            return to_bytes(_pixels(block))
        finally:
            bpy.data.images.remove(block)

    def encode(self, pixels: Array, mime: str, quality: int) -> bytes:
        if mime == "image/png":
            return pictures.encode_png(pixels)
        height, width, _ = pixels.shape
        block = bpy.data.images.new("Avaport", width, height, alpha=bool(pixels[..., 3].min() < 255))
        try:
            compat.pixels(block).foreach_set(pixels.ravel() / np.float32(255))
            block.file_format = _FILE_FORMATS[mime]  # type: ignore[assignment]
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, "image" + EXTENSIONS[mime])
                block.save(filepath=str(path), quality=quality)
                return path.read_bytes()
        finally:
            bpy.data.images.remove(block)
