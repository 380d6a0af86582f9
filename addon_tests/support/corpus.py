"""The real files beside the checkout, where they exist."""

import base64
from itertools import pairwise
from pathlib import Path

import bpy  # noqa: F401  # it brings mathutils
import numpy as np
from mathutils import Quaternion

from .glb import edited, glb_of, parts_of

SHARED = Path(__file__).parents[3] / "shared"
AVATAR_FOLDER, MOTION_FOLDER, HANIM_FOLDER = (SHARED / "corpus" / name for name in ("avatars", "motion", "hanim"))
AVATARS = sorted(p for p in AVATAR_FOLDER.glob("*") if p.suffix in {".glb", ".gltf", ".vrm", ".fbx", ".dae", ".blend"})
MOTIONS = sorted(MOTION_FOLDER.glob("*.bvh"))
SCENES = sorted((SHARED / "scenes").glob("*.blend"))
WITH_LONG_TURNS = {"Fox.glb", "RiggedFigure.glb"}


def stem(path):
    return path.stem


def with_keys_in_long_turns(source, folder):
    """glTF turns at constant speed between keys, and Blender does not. With a key on every frame they agree."""
    root, binary = parts_of(source.read_bytes())

    def floats(index, width):
        accessor = root["accessors"][index]
        start = root["bufferViews"][accessor["bufferView"]].get("byteOffset", 0) + accessor.get("byteOffset", 0)
        return np.frombuffer(binary, "<f4", accessor["count"] * width, start).reshape(-1, width)

    def added(values, kind):
        data = np.array(values, "<f4").tobytes()
        uri = "data:application/octet-stream;base64," + base64.b64encode(data).decode()
        root["buffers"].append({"uri": uri, "byteLength": len(data)})
        root["bufferViews"].append({"buffer": len(root["buffers"]) - 1, "byteLength": len(data)})
        view = len(root["bufferViews"]) - 1
        root["accessors"].append({"bufferView": view, "componentType": 5126, "count": len(values), "type": kind})
        return len(root["accessors"]) - 1

    for animation in root["animations"]:
        for channel in (each for each in animation["channels"] if each["target"]["path"] == "rotation"):
            sampler = animation["samplers"][channel["sampler"]]
            seconds = floats(sampler["input"], 1).ravel()
            turns = [Quaternion(np.roll(row, 1)) for row in floats(sampler["output"], 4)]
            keys = []
            for (start, first), (end, second) in pairwise(zip(seconds, turns, strict=True)):
                shares = np.linspace(0, 1, max(1, round((end - start) * 24)), endpoint=False)
                keys += [(start + share * (end - start), first.slerp(second, share)) for share in shares]
            keys.append((seconds[-1], turns[-1]))
            sampler["input"] = added([time for time, _ in keys], "SCALAR")
            sampler["output"] = added([np.roll(turn, -1) for _, turn in keys], "VEC4")
    (folder / "keyed.glb").write_bytes(glb_of(root, binary))
    return folder / "keyed.glb"


def as_blender_should_see(source, folder):
    """Blender's importer knows no VRM 0.x, which faces the other way and may name its keys on the primitives."""
    if source.name in WITH_LONG_TURNS:
        return with_keys_in_long_turns(source, folder)
    if source.suffix != ".vrm" or "VRM" not in parts_of(source.read_bytes())[0]["extensions"]:
        return source

    def change(root):
        root["nodes"].append({"rotation": [0, 1, 0, 0], "children": root["scenes"][0]["nodes"]})
        root["scenes"][0]["nodes"] = [len(root["nodes"]) - 1]
        for mesh in root["meshes"]:
            mesh["extras"] = mesh.get("extras") or mesh["primitives"][0].get("extras", {})

    (folder / "turned.glb").write_bytes(edited(source.read_bytes(), change))
    return folder / "turned.glb"
