"""KTX2 files with Basis Universal's two codecs, as KHR_texture_basisu has them. Binomial's own coder does the work.

Pixels are (H, W, 4) uint8 with the bottom row first, as in `pictures`. The file has the top row first.
"""

import struct

import numpy as np

from ..core.errors import AvaportError, DamagedFileError, require
from ..geometry.arrays import Array
from ..kernel.basis_host import Basis

MIME = "image/ktx2"
SIGNATURE = b"\xabKTX 20\xbb"
BLOCK_SIDE = 4
"""Each side of an image must be a multiple of it."""
MOST_TEXELS = 12 << 20
"""The encoder takes no more, since it has 32 bits of address space."""
_SIZE_OFFSET = 20
_DESCRIPTOR_PLACE_OFFSET = 48
_PRIMARIES_OFFSET = 13
"""In the data format descriptor."""
_UNSPECIFIED_PRIMARIES = 0
_HEADER_ROOM_BYTES = 1 << 16
_RAW_PIXELS = 0
"""As the type of a source image."""
_RGBA32 = 13
"""As the format to transcode to."""
_USUAL_CHANNEL = -1
_ETC1S_GREEN_SLICE = 4
_UASTC_GREEN_IN_ALPHA = 5
"""Channel ids of the data format descriptor, for images that hold only red and green."""
_BEST_ETC1S_QUALITY = 255
_ETC1S_EFFORT = 1
_UASTC_EFFORT = 1
_UASTC_RATE_WEIGHT = 1.0
"""How much error is traded for blocks that Zstandard packs better."""
_UASTC_RATE_WINDOW_BYTES = 1024


def size_of(data: bytes) -> tuple[int, int]:
    """The width and height that a file states."""
    require(len(data) >= _SIZE_OFFSET + 8, "it is cut short")
    width, height = struct.unpack_from("<II", data, _SIZE_OFFSET)
    return width, height


def decode(data: bytes) -> Array:
    """The largest level. The caller has checked its size against the limits."""
    width, height = size_of(data)
    file = Basis().new("KTX2File", data)
    require(file("isValid") and file("isLDR"), "it is damaged, or holds neither ETC1S nor UASTC")
    found = bytearray(width * height * 4)
    level = layer = face = flags = 0
    is_done = file("startTranscoding") and file(
        "transcodeImageWithFlags", found, level, layer, face, _RGBA32, flags, _USUAL_CHANNEL, _USUAL_CHANNEL
    )
    require(is_done, "it is damaged")
    pixels = np.frombuffer(found, np.uint8).reshape(height, width, 4)
    if file("isETC1S"):
        has_green_in_alpha = file("getDFDChannelID1") == _ETC1S_GREEN_SLICE
    else:
        has_green_in_alpha = file("getDFDChannelID0") == _UASTC_GREEN_IN_ALPHA
    if has_green_in_alpha:
        pixels[..., 1] = pixels[..., 3]
        pixels[..., 3] = 255
    return pixels[::-1]


def encode(pixels: Array, *, uastc: bool, srgb: bool, is_normal: bool = False, repeats: bool = False) -> bytes:
    """With all mipmaps, as UASTC or else as ETC1S. Those of an image that `repeats` are filtered across its edges."""
    height, width = pixels.shape[:2]
    encoder = Basis().new("BasisEncoder")
    settings: dict[str, float] = {
        "setCreateKTX2File": True,
        "setStatusOutput": False,
        "setUASTC": uastc,
        "setPerceptual": srgb,
        "setKTX2AndBasisSRGBTransferFunc": srgb,
        "setMipGen": True,
        "setMipSRGB": srgb,
        "setMipRenormalize": is_normal,
        "setMipWrapping": repeats,
    }
    if uastc:
        settings |= {
            "setPackUASTCFlags": _UASTC_EFFORT,
            "setKTX2UASTCSupercompression": True,
            "setRDOUASTC": True,
            "setRDOUASTCQualityScalar": _UASTC_RATE_WEIGHT,
            "setRDOUASTCDictSize": _UASTC_RATE_WINDOW_BYTES,
        }
    else:
        settings |= {"setQualityLevel": _BEST_ETC1S_QUALITY, "setETC1SCompressionLevel": _ETC1S_EFFORT}
    for method, value in settings.items():
        encoder(method, value)
    file = bytearray(pixels.size + _HEADER_ROOM_BYTES)
    try:
        encoder("setSliceSourceImage", 0, pixels[::-1].tobytes(), width, height, _RAW_PIXELS)
        size = encoder("encode", file)
        require(size, "it was refused")
    except DamagedFileError as error:
        raise AvaportError(
            f"An image of {width:,} by {height:,} pixels could not become KTX2; give a smaller --texture-size."
        ) from error
    if not srgb:  # glTF wants no colour primaries stated for numbers, and the encoder always states them
        (descriptor,) = struct.unpack_from("<I", file, _DESCRIPTOR_PLACE_OFFSET)
        file[descriptor + _PRIMARIES_OFFSET] = _UNSPECIFIED_PRIMARIES
    return bytes(file[:size])
