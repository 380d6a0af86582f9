"""Only Blender can read and write JPEG and WebP, so the jobs hand its codec to the algorithms."""

from ..model.errors import AvaportError
from ..model.material import ImageCodec
from .sources import need_blender


def image_codec() -> ImageCodec:
    need_blender()
    from ..scene.images import BlenderCodec

    return BlenderCodec()


def image_codec_if_any() -> ImageCodec | None:
    try:
        return image_codec()
    except AvaportError:
        return None
