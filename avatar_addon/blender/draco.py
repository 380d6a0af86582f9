"""Decode Draco with the library that comes with Blender's glTF add-on. It serves where DracoPy has no wheel."""

import ctypes
import importlib
import importlib.util
from ctypes import c_bool, c_char_p, c_size_t, c_uint32, c_void_p
from functools import cache, partial

from ..core.errors import AvaportError, require
from ..formats.gltf.document import DracoDecoder
from .loading import need_addon

_UINT32 = 5125
"""glTF's code for that component type."""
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
"""Each function's result type, then its arguments' types."""
_PACKAGE = "io_scene_gltf2.io.com"
_FINDERS = {"draco": (), "gltf2_io_draco_compression_extension": (), "library": ("bf_intern_draco_bridge", "Draco")}
"""The add-on's module that has `dll_path` in one version or another, and what that takes."""


@cache
def _library() -> ctypes.CDLL:
    need_addon("io_scene_gltf2")
    try:
        finder = next(name for name in _FINDERS if importlib.util.find_spec(f"{_PACKAGE}.{name}"))
        path = importlib.import_module(f"{_PACKAGE}.{finder}").dll_path(*_FINDERS[finder])
        library = ctypes.CDLL(str(path))
    except (StopIteration, AttributeError, OSError) as error:
        raise AvaportError(
            "The file is compressed with Draco, and this Blender was built without it; "
            "use one from blender.org, or export the file without compression."
        ) from error
    for name, (result, *arguments) in _SIGNATURES.items():
        function = getattr(library, name)
        function.restype = result
        function.argtypes = arguments
    return library


def decoder() -> DracoDecoder:
    """It touches no data of Blender's, so it may run on another thread."""
    return partial(_decode, _library())


def _decode(library: ctypes.CDLL, data: bytes, attributes: dict[str, tuple[int, int, str]]) -> dict[str, bytes]:
    """The bytes of each attribute by its name, and the indices under the empty name.

    An attribute is given as its Draco id, and its accessor's component type and type.
    """
    handle = library.decoderCreate()
    try:
        is_intact = library.decoderDecode(handle, data, len(data)) and library.decoderReadIndices(handle, _UINT32)
        require(is_intact, "its Draco data is damaged")
        indices = ctypes.create_string_buffer(library.decoderGetIndicesByteLength(handle))
        library.decoderCopyIndices(handle, indices)
        buffers = {"": indices}
        for name, (draco_id, component_type, accessor_type) in attributes.items():
            is_intact = library.decoderReadAttribute(handle, draco_id, component_type, accessor_type.encode())
            require(is_intact, f"its Draco {name} is damaged")
            buffers[name] = ctypes.create_string_buffer(library.decoderGetAttributeByteLength(handle, draco_id))
            library.decoderCopyAttribute(handle, draco_id, buffers[name])
        return {name: buffer.raw for name, buffer in buffers.items()}
    finally:
        library.decoderRelease(handle)
