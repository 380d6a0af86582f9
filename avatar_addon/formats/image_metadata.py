"""Take out of image files what tells of people and places, and leave the coded pixels as they are.

A camera or an editor writes a position, an author, a serial number, a folder or a thumbnail beside the pixels. Each
format here keeps only what is on a list of what the look needs, such as a colour profile, so that a kind of metadata
that we have never met goes too. Whatever follows the image's end also goes.
"""

import re
import struct
import zlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TypeAlias

import PIL.Image

from ..core.errors import DamagedFileError
from ..core.paths import last_name
from ..model.avatar import Avatar
from ..model.components.thumbnail import Thumbnail
from ..model.material import Image
from .mp4 import boxes, container

_ExifFilter: TypeAlias = Callable[[bytes], bytes]
"""What stays of a block of EXIF; empty if nothing does."""

_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_PNG_CHUNK_HEADER = struct.Struct(">I4s")
_PNG_CHECKSUM = struct.Struct(">I")
_PNG_CHUNKS_KEPT = {
    *(b"IHDR", b"PLTE", b"IDAT", b"IEND", b"tRNS"),
    *(b"gAMA", b"cHRM", b"sRGB", b"iCCP", b"cICP", b"mDCV", b"cLLI", b"sBIT"),
    *(b"acTL", b"fcTL", b"fdAT"),
}
_JPEG_START = b"\xff\xd8"
_JPEG_END = 0xD9
_JPEG_SCAN = 0xDA
_JPEG_COMMENT = 0xFE
_JPEG_LENGTH = struct.Struct(">H")
"""Of a segment, with this field."""
_JPEG_APPLICATIONS = range(0xE0, 0xF0)
_JPEG_APPLICATIONS_KEPT = (b"ICC_PROFILE\0", b"Adobe")  # the latter says how the channels are coded
_JFIF_BYTES_BEFORE_THUMBNAIL = 12
_JPEG_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd7\xff]")
"""Inside a scan, 0xFF is followed by a zero or a restart marker. Neither has a length."""
_WEBP_CHUNKS_KEPT = {b"VP8X", b"VP8 ", b"VP8L", b"ALPH", b"ICCP", b"ANIM", b"ANMF"}
_WEBP_EXIF_FLAG = 0x08
_WEBP_XMP_FLAG = 0x04
_RIFF_CHUNK_HEADER = struct.Struct("<4sI")
_AVIF_METADATA_ITEMS = {b"Exif", b"mime"}
_GIF_EXTENSION = 0x21
_GIF_PICTURE = 0x2C
_GIF_HEADER_BYTES = 13
_GIF_HEADER_FLAGS_BYTE = 10
_GIF_PICTURE_HEADER_BYTES = 11
"""With the code size that follows its palette."""
_GIF_PICTURE_FLAGS_BYTE = 9
_GIF_EXTENSION_HEADER_BYTES = 2
_GIF_HAS_PALETTE = 0x80
_GIF_PALETTE_SIZE_BITS = 0x07
_GIF_EXTENSIONS_KEPT = (b"\xf9", b"\xff\x0bNETSCAPE", b"\xff\x0bICCRGBG1")  # transparency, looping, a profile
_TIFF_TAGS_KEPT = {
    *(254, 255, 256, 257, 258, 259, 262, 266, 273, 274, 277, 278, 279, 282, 283, 284, 292, 293, 296),  # layout
    *(301, 317, 318, 319, 320, 322, 323, 324, 325, 332, 338, 339, 347, 529, 530, 531, 532, 34675),  # coding, colour
}
_TIFF_OFFSETS_AND_SIZES = {273: 279, 324: 325}  # of strips, and of tiles
_TIFF_TYPE_BYTES = {1: 1, 2: 1, 3: 2, 4: 4, 5: 8, 6: 1, 7: 1, 8: 2, 9: 4, 10: 8, 11: 4, 12: 8, 16: 8, 17: 8}
_TIFF_WHOLE_NUMBERS = {3: "H", 4: "I", 16: "Q"}
_BIG_TIFF = 43
_RADIANCE_LINES_KEPT = (b"FORMAT=", b"EXPOSURE=", b"COLORCORR=", b"PRIMARIES=", b"PIXASPECT=", b"GAMMA=")
_TGA_FOOTER = b"TRUEVISION-XFILE.\0"
_TGA_FOOTER_BYTES = 8 + len(_TGA_FOOTER)
"""Two offsets stand before its text. The first is that of the extension area."""
_TGA_HEADER_BYTES = 18
_TGA_AUTHOR_TO_SOFTWARE = slice(2, 467)  # of the extension area
_EXR_SIGNATURE = b"\x76\x2f\x31\x01"
_EXR_HEADER_BYTES = 8
_EXR_ATTRIBUTE = re.compile(rb"([^\0]+)\0([^\0]+)\0(.{4})", re.DOTALL)
_EXR_TEXTS_KEPT = {b"type", b"name", b"view", b"wrapmodes", b"colorInteropID"}
_EXR_POSITION = {b"latitude", b"longitude", b"altitude"}
_ORIENTATION_TAG = 274
_UPRIGHT = 1
_EXIF_HEAD = b"Exif\0\0"


def without_private_data(avatar: Avatar) -> Avatar:
    """Its images lose their metadata, and their names any folder.

    EXIF's orientation goes too. Blender ignores it, so a browser that heeds it would differ from the viewport.
    """

    def cleaned(image: Image) -> Image:
        name = last_name(image.name)
        data = stripped(image.data)
        if name == image.name and data == image.data:
            return image
        return replace(image, name=name, data=data)

    thumbnail = avatar.component(Thumbnail).image
    avatar = replace(avatar, images=tuple(map(cleaned, avatar.images)))
    return avatar.with_components(Thumbnail(cleaned(thumbnail))) if thumbnail else avatar


def stripped(data: bytes, *, keep_orientation: bool = False, ending: str = "") -> bytes:
    """Any image file. One of a kind that has no metadata, or one too damaged to follow, stays as it is.

    An old TGA has no signature, and is known only by its `ending`.
    """
    filter_exif = _orientation_only if keep_orientation else lambda _exif: b""
    try:
        if data.startswith(_PNG_SIGNATURE):
            return _png(data, filter_exif)
        if data.startswith(_JPEG_START):
            return _jpeg(data, filter_exif)
        if data.startswith(b"RIFF") and data[8:12] == b"WEBP":
            return _webp(data, filter_exif)
        if data[4:11] == b"ftypavi":
            return _avif(data)
        if data.startswith(b"GIF8"):
            return _gif(data)
        if data.startswith((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")):
            return _tiff(data)
        if data.startswith(_EXR_SIGNATURE):
            return _exr(data)
        if data.startswith(b"#?"):
            return _radiance(data)
        if data.endswith(_TGA_FOOTER) or ending.lower() == ".tga":
            return _tga(data)
    except (struct.error, LookupError, OverflowError, DamagedFileError):
        pass
    return data


def _orientation_only(exif: bytes) -> bytes:
    """A TIFF structure with nothing else; empty for an upright picture."""
    whole = PIL.Image.Exif()
    try:
        whole.load(exif)
        orientation = whole.get(_ORIENTATION_TAG, _UPRIGHT)
    except (SyntaxError, OSError, ValueError):
        return b""
    if orientation == _UPRIGHT or not isinstance(orientation, int):
        return b""
    bare = PIL.Image.Exif()
    bare[_ORIENTATION_TAG] = orientation
    return bare.tobytes().removeprefix(_EXIF_HEAD)


def _png(data: bytes, filter_exif: _ExifFilter) -> bytes:
    parts = [_PNG_SIGNATURE]
    start = len(_PNG_SIGNATURE)
    name = b""
    while name != b"IEND" and start + _PNG_CHUNK_HEADER.size <= len(data):
        size, name = _PNG_CHUNK_HEADER.unpack_from(data, start)
        body_start = start + _PNG_CHUNK_HEADER.size
        end = body_start + size + _PNG_CHECKSUM.size
        if name in _PNG_CHUNKS_KEPT:
            parts.append(data[start:end])
        elif name == b"eXIf":
            exif = filter_exif(data[body_start : body_start + size])
            if exif:
                checksum = _PNG_CHECKSUM.pack(zlib.crc32(name + exif))
                parts.append(_PNG_CHUNK_HEADER.pack(len(exif), name) + exif + checksum)
        start = end
    return b"".join(parts)


def _jpeg(data: bytes, filter_exif: _ExifFilter) -> bytes:
    parts = [_JPEG_START]
    for marker, body, scan in _jpeg_segments(data):
        if marker == _JPEG_COMMENT:
            continue
        if marker in _JPEG_APPLICATIONS:
            body = _jpeg_application(body, filter_exif)
            if not body:
                continue
        length = _JPEG_LENGTH.pack(_JPEG_LENGTH.size + len(body))
        parts.append(bytes([0xFF, marker]) + length + body + scan)
    return b"".join([*parts, bytes([0xFF, _JPEG_END])])


def _jpeg_segments(data: bytes) -> Iterator[tuple[int, bytes, bytes]]:
    """Each one's marker, its body, and the coded pixels that follow it, up to the end of the first image."""
    found = _JPEG_MARKER.search(data, len(_JPEG_START))
    while found:
        _, marker = found[0]
        if marker == _JPEG_END:
            return
        start = found.end()
        (length,) = _JPEG_LENGTH.unpack_from(data, start)
        end = start + length
        found = _JPEG_MARKER.search(data, end)
        next_marker = found.start() if found else len(data)
        scan = data[end:next_marker] if marker == _JPEG_SCAN else b""
        yield marker, data[start + _JPEG_LENGTH.size : end], scan


def _jpeg_application(body: bytes, filter_exif: _ExifFilter) -> bytes:
    """What stays of an application's segment."""
    if body.startswith(b"JFIF\0"):
        return body[:_JFIF_BYTES_BEFORE_THUMBNAIL] + b"\0\0"  # a thumbnail of no width or height
    if body.startswith(_EXIF_HEAD):
        exif = filter_exif(body)
        return _EXIF_HEAD + exif if exif else b""
    return body if body.startswith(_JPEG_APPLICATIONS_KEPT) else b""


def _webp(data: bytes, filter_exif: _ExifFilter) -> bytes:
    chunks: list[tuple[bytes, bytes]] = []
    _, riff_bytes = _RIFF_CHUNK_HEADER.unpack_from(data)
    file_end = min(len(data), _RIFF_CHUNK_HEADER.size + riff_bytes)
    start = _RIFF_CHUNK_HEADER.size + len(b"WEBP")
    while start + _RIFF_CHUNK_HEADER.size <= file_end:
        name, size = _RIFF_CHUNK_HEADER.unpack_from(data, start)
        body_start = start + _RIFF_CHUNK_HEADER.size
        body = data[body_start : body_start + size]
        if name in _WEBP_CHUNKS_KEPT:
            chunks.append((name, body))
        elif name == b"EXIF":
            exif = filter_exif(body)
            if exif:
                chunks.append((name, exif))
        start = body_start + size + size % 2
    name, header = chunks[0]
    if name == b"VP8X":
        flags = header[0] & ~(_WEBP_EXIF_FLAG | _WEBP_XMP_FLAG)
        if b"EXIF" in dict(chunks):
            flags |= _WEBP_EXIF_FLAG
        chunks[0] = name, bytes([flags]) + header[1:]
    return _riff_chunk(b"RIFF", b"WEBP" + b"".join(_riff_chunk(name, body) for name, body in chunks))


def _riff_chunk(name: bytes, body: bytes) -> bytes:
    """Padded to an even length."""
    return _RIFF_CHUNK_HEADER.pack(name, len(body)) + body + bytes(len(body) % 2)


def _avif(data: bytes) -> bytes:
    """Items are found by their offsets, so those of metadata are blanked where they lie, and get an unknown type."""
    result = bytearray(data)
    whole = memoryview(result)
    meta = boxes.required(boxes.child(whole, "meta"))[boxes.FULL_HEADER_BYTES :]
    extents = container.item_extents(whole, meta)
    entries = boxes.Reader(boxes.child(meta, "iinf"))
    count_bytes = 4 if entries.version() else 2
    entries.skip(count_bytes)
    for _, body in boxes.children(entries.rest()):
        entry = boxes.Reader(body)
        number_bytes = 4 if entry.version() > 2 else 2
        number = entry.number(number_bytes)
        entry.skip(2)  # its protection
        kind = entry.slice(4)
        if bytes(kind) in _AVIF_METADATA_ITEMS:
            kind[:] = b"skip"
            for extent in extents.get(number, []):
                extent[:] = bytes(len(extent))
    return bytes(result)


def _gif(data: bytes) -> bytes:
    start = _GIF_HEADER_BYTES + _gif_palette_bytes(data[_GIF_HEADER_FLAGS_BYTE])
    parts = [data[:start]]
    while start < len(data) and data[start] in {_GIF_EXTENSION, _GIF_PICTURE}:
        is_picture = data[start] == _GIF_PICTURE
        if is_picture:
            end = start + _GIF_PICTURE_HEADER_BYTES + _gif_palette_bytes(data[start + _GIF_PICTURE_FLAGS_BYTE])
        else:
            end = start + _GIF_EXTENSION_HEADER_BYTES
        while data[end]:  # blocks that each begin with their length
            end += 1 + data[end]
        if is_picture or data.startswith(_GIF_EXTENSIONS_KEPT, start + 1):
            parts.append(data[start : end + 1])
        start = end + 1
    return b"".join([*parts, b";"])


def _gif_palette_bytes(flags: int) -> int:
    if not flags & _GIF_HAS_PALETTE:
        return 0
    colours = 2 << (flags & _GIF_PALETTE_SIZE_BITS)
    return 3 * colours


def _tiff(data: bytes) -> bytes:
    """The first picture. All is found by offsets, so what it needs is copied to the same place in a blank file."""
    order = "<" if data.startswith(b"II") else ">"
    result = bytearray(len(data))

    def keep(start: int, size: int) -> bytes:
        result[start : start + size] = data[start : start + size]
        return data[start : start + size]

    is_big = struct.unpack_from(f"{order}2xH", data)[0] == _BIG_TIFF
    offset = struct.Struct(order + ("Q" if is_big else "I"))
    entry_count = struct.Struct(order + ("Q" if is_big else "H"))
    entry = struct.Struct(order + ("HHQQ" if is_big else "HHII"))
    header = keep(0, 2 * offset.size)  # its second half is the offset of the first directory
    (directory,) = offset.unpack(header[offset.size :])
    first_entry = directory + entry_count.size
    entries = []
    numbers: dict[int, tuple[int, ...]] = {}
    for number in range(entry_count.unpack_from(data, directory)[0]):
        start = first_entry + number * entry.size
        tag, kind, length, place = entry.unpack_from(data, start)
        if tag not in _TIFF_TAGS_KEPT:
            continue
        entries.append(data[start : start + entry.size])
        size = length * _TIFF_TYPE_BYTES[kind]
        in_entry = entries[-1][-offset.size :]  # values that fit stand in place of their offset
        values = keep(place, size) if size > offset.size else in_entry[:size]
        if kind in _TIFF_WHOLE_NUMBERS:
            numbers[tag] = struct.unpack(f"{order}{length}{_TIFF_WHOLE_NUMBERS[kind]}", values)
    for offsets, sizes in _TIFF_OFFSETS_AND_SIZES.items():
        if offsets in numbers:
            for start, size in zip(numbers[offsets], numbers[sizes], strict=False):
                keep(start, size)
    table = entry_count.pack(len(entries)) + b"".join(entries) + offset.pack(0)
    result[directory : directory + len(table)] = table
    return bytes(result)


def _radiance(data: bytes) -> bytes:
    header, blank_line, pixels = data.partition(b"\n\n")
    if not blank_line:
        return data
    signature, *lines = header.split(b"\n")
    kept = [line for line in lines if line.startswith(_RADIANCE_LINES_KEPT)]
    return b"\n".join([signature, *kept]) + blank_line + pixels


def _exr(data: bytes) -> bytes:
    """Blender stamps the path of the .blend on what it renders and bakes. Offsets follow, so values are blanked."""
    result = bytearray(data)
    found = _EXR_ATTRIBUTE.match(data, _EXR_HEADER_BYTES)
    while found:
        name, kind, size = found.groups()
        start = found.end()
        end = min(len(data), start + int.from_bytes(size, "little"))
        if name in _EXR_POSITION or (kind == b"string" and name not in _EXR_TEXTS_KEPT):
            result[start:end] = bytes(end - start)
        found = _EXR_ATTRIBUTE.match(data, end)
    return bytes(result)


def _tga(data: bytes) -> bytes:
    """The texts are blanked: the identifier after the header, and those of the extension area if there is one."""
    (extension_start,) = struct.unpack_from("<I", data, len(data) - _TGA_FOOTER_BYTES)
    result = memoryview(bytearray(data))
    identifier_bytes = data[0]
    texts = [result[_TGA_HEADER_BYTES : _TGA_HEADER_BYTES + identifier_bytes]]
    if extension_start and data.endswith(_TGA_FOOTER):
        texts.append(result[extension_start:][_TGA_AUTHOR_TO_SOFTWARE])
    for text in texts:
        text[:] = bytes(len(text))
    return bytes(result)
