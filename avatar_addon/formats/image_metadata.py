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

import PIL.Image

from ..core.errors import DamagedFileError
from ..core.paths import last_name
from ..model.avatar import Avatar
from ..model.components.thumbnail import Thumbnail
from ..model.material import Image
from .mp4 import boxes, container

_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_PNG_CHUNKS_KEPT = {
    *(b"IHDR", b"PLTE", b"IDAT", b"IEND", b"tRNS"),
    *(b"gAMA", b"cHRM", b"sRGB", b"iCCP", b"cICP", b"mDCV", b"cLLI", b"sBIT"),
    *(b"acTL", b"fcTL", b"fdAT"),
}
_JPEG_START = b"\xff\xd8"
_JPEG_END, _JPEG_SCAN, _JPEG_COMMENT = 0xD9, 0xDA, 0xFE
_JPEG_APPLICATIONS = range(0xE0, 0xF0)
_JPEG_APPLICATIONS_KEPT = (b"ICC_PROFILE\0", b"Adobe")  # the latter says how the channels are coded
_JFIF_BYTES_BEFORE_THUMBNAIL = 12
_JPEG_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd7\xff]")
"""Inside a scan, 0xFF is followed by a zero or a restart marker. Neither has a length."""
_WEBP_CHUNKS_KEPT = {b"VP8X", b"VP8 ", b"VP8L", b"ALPH", b"ICCP", b"ANIM", b"ANMF"}
_WEBP_EXIF_FLAG, _WEBP_XMP_FLAG = 0x08, 0x04
_AVIF_METADATA_ITEMS = {b"Exif", b"mime"}
_GIF_EXTENSION, _GIF_PICTURE = 0x21, 0x2C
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
_TGA_AUTHOR_TO_SOFTWARE = slice(2, 467)  # of the extension area
_EXR_SIGNATURE = b"\x76\x2f\x31\x01"
_EXR_ATTRIBUTE = re.compile(rb"([^\0]+)\0([^\0]+)\0(.{4})", re.DOTALL)
_EXR_TEXTS_KEPT = {b"type", b"name", b"view", b"wrapmodes", b"colorInteropID"}
_EXR_POSITION = {b"latitude", b"longitude", b"altitude"}
_ORIENTATION_TAG, _UPRIGHT = 274, 1
_EXIF_HEAD = b"Exif\0\0"


def without_private_data(avatar: Avatar) -> Avatar:
    """Its images lose their metadata, and their names any folder.

    EXIF's orientation goes too. Blender ignores it, so a browser that heeds it would differ from the viewport.
    """

    def cleaned(image: Image) -> Image:
        name = last_name(image.name)
        data = stripped(image.data)
        return image if (name, data) == (image.name, image.data) else replace(image, name=name, data=data)

    thumbnail = avatar.component(Thumbnail).image
    avatar = replace(avatar, images=tuple(map(cleaned, avatar.images)))
    return avatar.with_components(Thumbnail(cleaned(thumbnail))) if thumbnail else avatar


def stripped(data: bytes, *, keep_orientation: bool = False, ending: str = "") -> bytes:
    """Any image file. One of a kind that has no metadata, or one too damaged to follow, stays as it is.

    An old TGA has no signature, and is known only by its `ending`.
    """
    exif_for = _orientation_only if keep_orientation else lambda _exif: b""
    try:
        if data.startswith(_PNG_SIGNATURE):
            return _png(data, exif_for)
        if data.startswith(_JPEG_START):
            return _jpeg(data, exif_for)
        if data.startswith(b"RIFF") and data[8:12] == b"WEBP":
            return _webp(data, exif_for)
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


def _png(data: bytes, exif_for: Callable[[bytes], bytes]) -> bytes:
    parts = [_PNG_SIGNATURE]
    start = len(_PNG_SIGNATURE)
    name = b""
    while name != b"IEND" and start + 8 <= len(data):
        size, name = struct.unpack_from(">I4s", data, start)
        end = start + 8 + size + 4
        if name in _PNG_CHUNKS_KEPT:
            parts.append(data[start:end])
        elif name == b"eXIf" and (exif := exif_for(data[start + 8 : end - 4])):
            parts.append(struct.pack(">I", len(exif)) + name + exif + struct.pack(">I", zlib.crc32(name + exif)))
        start = end
    return b"".join(parts)


def _jpeg(data: bytes, exif_for: Callable[[bytes], bytes]) -> bytes:
    parts = [_JPEG_START]
    for marker, body, scan in _jpeg_segments(data):
        if marker in _JPEG_APPLICATIONS or marker == _JPEG_COMMENT:
            body = _jpeg_application(body, exif_for) if marker != _JPEG_COMMENT else b""
            if not body:
                continue
        parts.append(struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body + scan)
    return b"".join([*parts, bytes([0xFF, _JPEG_END])])


def _jpeg_segments(data: bytes) -> Iterator[tuple[int, bytes, bytes]]:
    """Each one's marker, its body, and the coded pixels that follow it, up to the end of the first image."""
    found = _JPEG_MARKER.search(data, len(_JPEG_START))
    while found and (marker := found[0][1]) != _JPEG_END:
        start = found.end()
        end = start + struct.unpack_from(">H", data, start)[0]
        found = _JPEG_MARKER.search(data, end)
        scan = data[end : found.start() if found else None] if marker == _JPEG_SCAN else b""
        yield marker, data[start + 2 : end], scan


def _jpeg_application(body: bytes, exif_for: Callable[[bytes], bytes]) -> bytes:
    """What stays of an application's segment."""
    if body.startswith(b"JFIF\0"):
        return body[:_JFIF_BYTES_BEFORE_THUMBNAIL] + b"\0\0"
    if body.startswith(_EXIF_HEAD) and (exif := exif_for(body)):
        return _EXIF_HEAD + exif
    return body if body.startswith(_JPEG_APPLICATIONS_KEPT) else b""


def _webp(data: bytes, exif_for: Callable[[bytes], bytes]) -> bytes:
    chunks: list[tuple[bytes, bytes]] = []
    file_end = min(len(data), 8 + int.from_bytes(data[4:8], "little"))
    start = 12
    while start + 8 <= file_end:
        name, size = struct.unpack_from("<4sI", data, start)
        body = data[start + 8 : start + 8 + size]
        if name in _WEBP_CHUNKS_KEPT or (name == b"EXIF" and (body := exif_for(body))):
            chunks.append((name, body))
        start += 8 + size + size % 2
    name, header = chunks[0]
    if name == b"VP8X":
        flags = header[0] & ~(_WEBP_EXIF_FLAG | _WEBP_XMP_FLAG)
        if b"EXIF" in dict(chunks):
            flags |= _WEBP_EXIF_FLAG
        chunks[0] = name, bytes([flags]) + header[1:]
    joined = b"".join(struct.pack("<4sI", name, len(body)) + body + bytes(len(body) % 2) for name, body in chunks)
    return b"RIFF" + struct.pack("<I", 4 + len(joined)) + b"WEBP" + joined


def _avif(data: bytes) -> bytes:
    """Items are found by their offsets, so those of metadata are blanked where they lie, and get an unknown type."""
    result = bytearray(data)
    whole = memoryview(result)
    meta = boxes.Reader(boxes.child(whole, "meta")).rest()[4:]
    extents = container.item_extents(whole, meta)
    entries = boxes.Reader(boxes.child(meta, "iinf"))
    entries.number(4 if entries.version() else 2)
    for _, body in boxes.children(entries.rest()):
        entry = boxes.Reader(body)
        number = entry.number(4 if entry.version() > 2 else 2)
        entry.number(2)  # its protection
        kind = entry.slice(4)
        if bytes(kind) in _AVIF_METADATA_ITEMS:
            kind[:] = b"skip"
            for extent in extents.get(number, []):
                extent[:] = bytes(len(extent))
    return bytes(result)


def _gif(data: bytes) -> bytes:
    def palette_bytes(flags: int) -> int:
        return 3 * 2 ** (1 + (flags & 7)) if flags & 0x80 else 0

    start = 13 + palette_bytes(data[10])
    parts = [data[:start]]
    while start < len(data) and data[start] in {_GIF_EXTENSION, _GIF_PICTURE}:
        is_picture = data[start] == _GIF_PICTURE
        end = start + (11 + palette_bytes(data[start + 9]) if is_picture else 2)
        while data[end]:  # blocks that each begin with their length
            end += 1 + data[end]
        if is_picture or data.startswith(_GIF_EXTENSIONS_KEPT, start + 1):
            parts.append(data[start : end + 1])
        start = end + 1
    return b"".join([*parts, b";"])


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
    (directory,) = offset.unpack(keep(0, 2 * offset.size)[offset.size :])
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
        values = keep(place, size) if size > offset.size else entries[-1][-offset.size :][:size]
        if code := _TIFF_WHOLE_NUMBERS.get(kind):
            numbers[tag] = struct.unpack(f"{order}{length}{code}", values)
    for offsets, sizes in _TIFF_OFFSETS_AND_SIZES.items():
        if offsets in numbers:
            for start, size in zip(numbers[offsets], numbers[sizes], strict=False):
                keep(start, size)
    table = entry_count.pack(len(entries)) + b"".join(entries) + offset.pack(0)
    result[directory : directory + len(table)] = table
    return bytes(result)


def _radiance(data: bytes) -> bytes:
    header, blank_line, pixels = data.partition(b"\n\n")
    signature, *lines = header.split(b"\n")
    kept = [line for line in lines if line.startswith(_RADIANCE_LINES_KEPT)]
    return b"\n".join([signature, *kept]) + blank_line + pixels if blank_line else data


def _exr(data: bytes) -> bytes:
    """Blender stamps the path of the .blend on what it renders and bakes. Offsets follow, so values are blanked."""
    result = bytearray(data)
    start = 8
    while found := _EXR_ATTRIBUTE.match(data, start):
        name, kind, size = found.groups()
        start = min(len(data), found.end() + int.from_bytes(size, "little"))
        if name in _EXR_POSITION or (kind == b"string" and name not in _EXR_TEXTS_KEPT):
            result[found.end() : start] = bytes(start - found.end())
    return bytes(result)


def _tga(data: bytes) -> bytes:
    (extension,) = struct.unpack_from("<I", data, len(data) - len(_TGA_FOOTER) - 8)
    extension *= data.endswith(_TGA_FOOTER)
    result = memoryview(bytearray(data))
    identifier = result[18 : 18 + data[0]]
    fields = result[extension:][_TGA_AUTHOR_TO_SOFTWARE] if extension else result[:0]
    for text in (identifier, fields):
        text[:] = bytes(len(text))
    return bytes(result)
