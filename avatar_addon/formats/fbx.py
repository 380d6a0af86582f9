"""Take folder names out of a binary FBX file of version 7400, as Blender's exporter writes them."""

import re
import struct

_HEADER, _NODE = 27, struct.Struct("<IIIB")
_PATH_NODES = {b"Filename", b"FileName", b"RelativeFilename"}
_PATH_PROPERTIES = {b"Path", b"RelPath", b"Original|ApplicationNativeFile"}
_TEXT = ord("S")
_FOOTER_ID, _FOOTER_END = 20, 140


def without_folders(data: bytes) -> bytes:
    """Its images are embedded, so only their names matter."""
    output = bytearray(data[:_HEADER])
    end = _copy_nodes(data, _HEADER, len(data), output)
    output += data[end : end + _FOOTER_ID]
    return bytes(output + bytes(16 - len(output) % 16) + data[-_FOOTER_END:])


def _copy_nodes(data: bytes, place: int, stop: int, output: bytearray) -> int:
    """Up to `stop`, or to the empty node that ends a list. Each node states where it ends in the file."""
    while place < stop:
        end, count, size, name_size = _NODE.unpack_from(data, place)
        start, values_at = len(output), place + _NODE.size + name_size
        output += data[place:values_at]
        if not end:
            return int(values_at)
        values = _scrubbed(data[place + _NODE.size : values_at], data[values_at : values_at + size])
        output += values
        _copy_nodes(data, values_at + size, end, output)
        _NODE.pack_into(output, start, len(output), count, len(values), name_size)
        place = end
    return place


def _scrubbed(name: bytes, values: bytes) -> bytes:
    texts, place = list[bytes](), 0
    while name in {b"P", *_PATH_NODES} and place < len(values) and values[place] == _TEXT:
        end = place + 5 + struct.unpack_from("<I", values, place + 1)[0]
        texts.append(values[place + 5 : (place := end)])
    if not texts or (name == b"P" and texts[0] not in _PATH_PROPERTIES):
        return values
    texts[-1] = re.split(rb"[/\\]", texts[-1])[-1]
    return b"".join(struct.pack("<BI", _TEXT, len(text)) + text for text in texts) + values[place:]
