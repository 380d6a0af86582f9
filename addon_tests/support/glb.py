"""Take a GLB file apart and put it together, with none of our code."""

import json
import struct

from avatar_addon.formats.gltf import fitting, writing
from avatar_addon.formats.gltf.reader_profiles import ReaderProfile


def parts_of(data):
    (size,) = struct.unpack_from("<I", data, 12)
    return json.loads(data[20 : 20 + size]), data[28 + size :]


def glb_of(root, binary):
    text = json.dumps(root).encode()
    text += b" " * (-len(text) % 4)
    body = struct.pack("<I4s", len(text), b"JSON") + text + struct.pack("<I4s", len(binary), b"BIN\0") + binary
    return struct.pack("<4sII", b"glTF", 2, 12 + len(body)) + body


def edited(data, change):
    root, binary = parts_of(data)
    change(root)
    return glb_of(root, binary)


def exact_glb(avatar):
    return writing.encode(avatar, fitting.fit(avatar, 0, ReaderProfile()))
