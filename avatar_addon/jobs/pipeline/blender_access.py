"""Start Blender when a step needs it. Only it reads and writes JPEG and WebP, so algorithms are handed its codec."""

import importlib.util
import sys

from ...core.errors import AvaportError
from ...geometry.arrays import Array
from ...model.material import Image, ImageCodec


def need_blender() -> None:
    if "bpy" in sys.modules:
        return
    if not importlib.util.find_spec("bpy"):
        raise AvaportError("This needs Blender: install Avaport with its [blender] extra, or run it inside Blender.")
    try:
        importlib.import_module("bpy")
    except ImportError as error:
        raise AvaportError(
            f"Blender's module cannot start ({error}); install the libraries that the README lists."
        ) from error


def image_codec() -> ImageCodec:
    need_blender()
    from ...blender.images import BlenderCodec

    return BlenderCodec()


def image_codec_if_any() -> ImageCodec | None:
    try:
        return image_codec()
    except AvaportError:
        return None


class LazyCodec:
    """It starts Blender only if an image has to be decoded or encoded after all."""

    def decode(self, image: Image) -> Array:
        return image_codec().decode(image)

    def encode(self, pixels: Array, mime: str, quality: int) -> bytes:
        return image_codec().encode(pixels, mime, quality)
