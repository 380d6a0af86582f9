"""Our readers as functions of bytes, each with a sound input. Streams are reached behind their checksums."""

import json
import re
import struct
import tempfile
import zlib
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from addon_tests.support.alive import alive
from addon_tests.support.avatars import everything, worm
from addon_tests.support.builds import BUILDS, walking
from addon_tests.support.glb import exact_glb, parts_of
from addon_tests.support.markers import c3d_of, markers_on
from avatar_addon.codec.avatar import decode_avatar
from avatar_addon.core.errors import AvaportError
from avatar_addon.core.report import Report
from avatar_addon.core.steps import unwatched
from avatar_addon.formats import c3d, cues, message
from avatar_addon.formats.bvh import reading as bvh_reading
from avatar_addon.formats.bvh import writing as bvh_writing
from avatar_addon.formats.collada import reading as collada_reading
from avatar_addon.formats.collada import writing as collada_writing
from avatar_addon.formats.gltf import meshopt
from avatar_addon.formats.gltf.entries import Entry
from avatar_addon.formats.mp4 import avatar_file, container, kinds, scene_graph
from avatar_addon.formats.mpegv import sidecar
from avatar_addon.formats.scenes import packing
from avatar_addon.formats.vrm import new_writing, old_writing
from avatar_addon.formats.vrm import reading as vrm_reading
from avatar_addon.formats.x3d import hanim_reading, hanim_writing
from avatar_addon.model.material import Material
from avatar_addon.teleport.look.describing import describe


@cache
def _sound():
    avatar = everything(sides=3, rings=2)
    small = replace(avatar, meshes=avatar.meshes[:2], clips=(avatar.clips[0].take(slice(9)), avatar.clips[1]))
    result = avatar_file.pack(small, 5)
    return avatar, result, scene_graph.decode(scene_graph.encode(replace(result.graph, checksums=(0,)))).outline


def _decode(**changes):
    _, sound, outline = _sound()
    return decode_avatar(replace(sound.streams, **changes), outline, unwatched)


def _stream(name):
    geometry = _sound()[1].streams.geometry
    alone = {"grid": None} if name == "skeleton" else {}
    return lambda data: _decode(geometry=geometry | {name: data}, clips=None, **alone), geometry[name]


def _clips(in_configuration):
    clips = _sound()[1].streams.clips
    if in_configuration:
        return lambda data: _decode(grid=None, clips=replace(clips, configuration=data)), clips.configuration
    return lambda data: _decode(grid=None, clips=replace(clips, samples=[data, *clips.samples[1:]])), clips.samples[0]


def _graph():
    sound = _sound()[1]

    def read(data):
        graph = scene_graph.decode(data)
        streams = replace(sound.streams, bones=graph.bones, bone_step=graph.bone_step, grid=graph.grid)
        return decode_avatar(streams, graph.outline, unwatched)

    return read, scene_graph.encode(replace(sound.graph, checksums=(0,)))


def _from_file(name, read, seed):
    folder = tempfile.TemporaryDirectory()

    def saved_and_read(data):
        Path(folder.name, name).write_bytes(data)
        return read(Path(folder.name, name))

    return saved_and_read, seed


def _x3d():
    seed = hanim_writing.encode(worm(bones=2, frames=2, sides=3, rings=2), Report())
    return _from_file("a.x3d", lambda path: hanim_reading.read(path, Report()), re.sub(rb"(\.\d\d)\d+", rb"\1", seed))


def _collada():
    seed = collada_writing.encode(worm(bones=2, frames=2, sides=3, rings=2), {0: "a.png"}, Report())
    return _from_file("a.dae", lambda path: collada_reading.read(path, Report()), re.sub(rb"(\.\d\d)\d+", rb"\1", seed))


_VRML = b"""#VRML V2.0 utf8
PROTO Limb [ field SFVec3f at 0 0 0 field MFNode parts [] ] { HAnimJoint { center IS at children IS parts } }
HAnimHumanoid { name "a" skeleton DEF hips HAnimJoint { name "hips" center 0 1 0 children [
  DEF knee Limb { at 0 .5 0 parts Shape { appearance Appearance { material Material { diffuseColor 1 0 0 } }
    geometry IndexedFaceSet { coord Coordinate { point [0 0 0, 1 0 0, 0 1 0] } coordIndex [0 1 2 -1] } } }
  Transform { scale 1 2 1 children Shape { geometry Box { size 1 1 1 } } } ] } }
DEF clock TimeSensor { cycleInterval 1 }
DEF turn OrientationInterpolator { key [0 1] keyValue [1 0 0 0, 1 0 0 1] }
ROUTE clock.fraction_changed TO turn.set_fraction
ROUTE turn.value_changed TO hips.set_rotation
"""


def _packed_scene():
    """The input is all that follows the checksum."""
    text = hanim_writing.encode(replace(worm(), images=(), materials=(Material("Paint"),)), Report())
    (item,) = container.read(packing.pack(packing.Scene(text, tolerance_mm=1), "a")).items.values()
    head, seed = item[:5], item[9:]

    def read(body):
        sealed = head + zlib.crc32(body).to_bytes(4, "big") + body
        return packing.unpack(container.write([container.Item(kinds.SCENE_MIME, sealed)], None), "a")

    return read, seed


def _gltf(data):
    """Only the JSON is the input, so that changes of its length reach the reader."""
    root, binary = parts_of(data)

    def read(text):
        body = struct.pack("<I4s", len(text), b"JSON") + text + struct.pack("<I4s", len(binary), b"BIN\0") + binary
        return vrm_reading.decode(struct.pack("<4sII", b"glTF", 2, 12 + len(body)) + body, Path("a.glb"), Report())

    return read, json.dumps(root, separators=(",", ":")).encode()


def _meshopt(data):
    """The first byte chooses the mode."""
    mode, kind = divmod(int.from_bytes(data[:1], "big") % 15, 5)
    view = {"count": 15, "byteStride": 4, "mode": ("ATTRIBUTES", "TRIANGLES", "INDICES")[mode]}
    view["filter"] = ("NONE", "OCTAHEDRAL", "QUATERNION", "EXPONENTIAL", "COLOR")[kind]
    return meshopt.decode(data[1:], Entry(view))


_MESSAGE = b"""avatar = "a.toml"
background = "#123"
shot = "bust"
[mouth]
A = "Open"
[[clip]]
name = "Wave"
seconds = 2
subtitle = "Hello"
expression = { Smile = 0.5 }
"""
READERS = {
    "boxes": lambda: (container.read, _sound()[1].write()),
    "scene_graph": _graph,
    **{
        name: partial(_stream, name)
        for name in ("skeleton", "connectivity", "positions", "corners", "skin", "shape_keys")
    },
    "configuration": partial(_clips, True),
    "sample": partial(_clips, False),
    "cues": partial(_from_file, "a.tsv", cues.read, b"0.00\tX\n0.25\tA\n0,5\tB\n"),
    "message": partial(_from_file, "a.toml", message.read, _MESSAGE),
    "x3d": _x3d,
    "vrml": partial(_from_file, "a.wrl", lambda path: hanim_reading.read(path, Report()), _VRML),
    "collada": _collada,
    "packed_scene": _packed_scene,
    "gltf": lambda: _gltf(exact_glb(worm(bones=2, frames=2, sides=3, rings=2))),
    "vrm0": lambda: _gltf(old_writing.encode(alive())),
    "vrm1": lambda: _gltf(new_writing.encode(alive())),
    "meshopt": lambda: (_meshopt, bytes([0, 0xA0, 1, 0x5B, *[0] * 3, 9, 0, 0, 0, *[0] * 32])),
    "sidecar": lambda: (partial(sidecar.decode, source="a"), sidecar.encode(describe(_sound()[0]), "a.mp4")),
    "c3d": lambda: (
        partial(c3d.decode, path=Path("a"), report=Report(), stated={}),
        c3d_of({name: track[:12] for name, track in markers_on(walking(BUILDS["usual"][0])).items()}),
    ),
    "bvh": lambda: (
        partial(bvh_reading.decode, path=Path("a"), report=Report()),
        bvh_writing.encode(_sound()[0].skeleton, _sound()[0].clips[2].take(slice(2)), 30),
    ),
}


def attempt(read, data):
    """Any exception but ours goes through."""
    with suppress(AvaportError):
        read(data)
        return "read"
    return "refused"
