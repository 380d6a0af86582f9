"""Decode Draco with the library that comes with Blender's glTF add-on."""

import ctypes
import importlib
import importlib.util
from ctypes import c_bool, c_char_p, c_size_t, c_uint32, c_void_p
from functools import cache, partial

from ..core.errors import AvaportError, require
from ..formats.gltf.document import DracoDecoder
from .loading import need_addon

_UINT32 = 5125
_SIGNATURES = {
    "decoderCreate": (c_void_p,),
    "decoderRelease": (None, c_void_p),
    "decoderDecode": (c_bool, c_void_p, c_void_p, c_size_t),
    "decoderReadAttribute": (c_bool, c_void_p, c_uint32, c_size_t, c_char_p),
    "decoderGetAttributeByteLength": (c_size_t, c_void_p, c_uint32),
    "decoderCopyAttribute": (None, c_void_p, c_uint32, c_void_p),
    "decoderReadIndices": (c_bool, c_void_p, c_size_t),
    "decoderGetIndicesByteLength": (c_size_t, c_void_p),
    "decoderCopyIndices": (None, c_void_p, c_void_p),
}
_FINDERS = {"draco": (), "gltf2_io_draco_compression_extension": (), "library": ("bf_intern_draco_bridge", "Draco")}
"""The add-on's module that has `dll_path` in one version or another, and what that takes."""


@cache
def _library() -> ctypes.CDLL:
    need_addon("io_scene_gltf2")
    try:
        name = next(name for name in _FINDERS if importlib.util.find_spec(f"io_scene_gltf2.io.com.{name}"))
        library = ctypes.CDLL(str(importlib.import_module(f"io_scene_gltf2.io.com.{name}").dll_path(*_FINDERS[name])))
    except (StopIteration, AttributeError, OSError) as error:
        raise AvaportError(
            "The file is compressed with Draco, and this Blender was built without it; "
            "use one from blender.org, or export the file without compression."
        ) from error
    for name, (result, *arguments) in _SIGNATURES.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    return library


def decoder() -> DracoDecoder:
    """It touches no data of Blender's, so it may run on another thread."""
    return partial(_decode, _library())


def _decode(library: ctypes.CDLL, data: bytes, attributes: dict[str, tuple[int, int, str]]) -> dict[str, bytes]:
    decoder = library.decoderCreate()
    try:
        sound = library.decoderDecode(decoder, data, len(data)) and library.decoderReadIndices(decoder, _UINT32)
        require(sound, "its Draco data is damaged")
        buffers = {"": ctypes.create_string_buffer(library.decoderGetIndicesByteLength(decoder))}
        library.decoderCopyIndices(decoder, buffers[""])
        for name, (number, component, kind) in attributes.items():
            require(
                library.decoderReadAttribute(decoder, number, component, kind.encode()), f"its Draco {name} is damaged"
            )
            buffers[name] = ctypes.create_string_buffer(library.decoderGetAttributeByteLength(decoder, number))
            library.decoderCopyAttribute(decoder, number, buffers[name])
        return {name: buffer.raw for name, buffer in buffers.items()}
    finally:
        library.decoderRelease(decoder)
