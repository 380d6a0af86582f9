"""Second Life's viewer as arithmetic on the files themselves, followed from its source at commit d6d453be81.

See lldaeloader.cpp, gltf/llgltfloader.cpp, llbvhloader.cpp and LLVOAvatar::addAttachmentOverridesForObject. It shares
only the table of the viewer's joints with the product. Places are in metres, with Z up.
"""

import json
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from lxml import etree

from addon_tests.support.glb import parts_of

JOINTS = json.loads((Path(__file__).parents[2] / "avatar_addon/formats/second_life/joints.json").read_bytes())["joints"]
TO_Z_UP = np.array([[1, 0, 0, 0], [0, 0, -1, 0], [0, 1, 0, 0], [0, 0, 0, 1.0]])
FROM_BVH = np.array([[0, 0, 1], [1, 0, 0], [0, 1, 0.0]])
INCH = 0.0254


def turn(axis, degrees):
    first, second = (axis + 1) % 3, (axis + 2) % 3
    matrix = np.eye(3)
    matrix[first, first] = matrix[second, second] = np.cos(np.radians(degrees))
    matrix[second, first] = np.sin(np.radians(degrees))
    matrix[first, second] = -matrix[second, first]
    return matrix


def placed(linear, offset):
    return np.block([[linear, np.reshape(offset, (3, 1))], [np.eye(4)[3:]]])


@dataclass
class Worn:
    offsets: dict
    """The joints' overrides."""
    skins: list
    """Each has points, joint names, inverse binds, and the vertex, joint and weight of each influence."""

    @property
    def modelled(self):
        return np.vstack([skin[0] for skin in self.skins])

    def shown(self, turns=None, moves=None):
        """Its vertices, when joints have these turns, and these offsets in place of their own."""
        world = {"": np.eye(4)}
        for name, joint in JOINTS.items():
            x, y, z = joint.get("degrees", (0, 0, 0))
            rest = turn(2, z) @ turn(1, y) @ turn(0, x) * joint.get("scale", 1)
            offset = (self.offsets | (moves or {})).get(name, joint["offset"])
            world[name] = world[joint["parent"]] @ placed((turns or {}).get(name, rest), offset)
        parts = []
        for points, names, binds, vertices, joints, weights in self.skins:
            matrices = (np.array([world[name] for name in names]) @ binds)[joints]
            moved = np.einsum("nij,nj->ni", matrices[:, :3, :3], points[vertices]) + matrices[:, :3, 3]
            skinned = np.zeros_like(points)
            np.add.at(skinned, vertices, moved * weights[:, None])
            parts.append(skinned)
        return np.vstack(parts)

    def playing(self, path):
        """Its vertices on each frame of a BVH but the first, which is only what the pelvis is held against."""
        head, motion = path.read_text("utf-8").split("MOTION")
        channels = re.findall(r"(?:ROOT|JOINT) (\S+)\s+\{\s+OFFSET[^\n]*\s+CHANNELS \d ([^\n]*)", head)
        assert channels[0][0] == "mPelvis"
        frames = []
        for line in motion.strip().splitlines()[2:]:
            values = iter(map(float, line.split()))
            turns = {}
            moves = {}
            for name, kinds in channels:
                if "position" in kinds:
                    moves[name] = FROM_BVH @ [next(values) for _ in range(3)] * INCH
                first, second, third = (turn("XYZ".index(kind[0]), next(values)) for kind in kinds.split()[-3:])
                turns[name] = FROM_BVH @ first @ second @ third @ FROM_BVH.T
            frames.append((turns, moves))
        first_turns, first_moves = frames[0]
        for name in list(first_turns):  # a joint that never leaves its first frame is ignored
            is_still = all(np.allclose(turns[name], first_turns[name], atol=1e-4) for turns, _ in frames)
            if is_still and name not in first_moves:
                for turns, _ in frames:
                    del turns[name]
        start = frames[0][1]["mPelvis"]
        return [
            self.shown(turns, moves | {"mPelvis": self.offsets["mPelvis"] + moves["mPelvis"] - start})
            for turns, moves in frames[1:]
        ]


def wear_dae(path):
    root = etree.parse(path).getroot()
    by_id = {element.get("id"): element for element in root.iter("{*}*")}

    def words(parent, semantic):
        return by_id[parent.find(f"{{*}}input[@semantic='{semantic}']").get("source")[1:]][0].text.split()

    nodes = {
        node.get("sid"): np.array(node[0].text.split(), float) for node in root.iterfind(".//{*}node[@type='JOINT']")
    }
    worn = Worn({}, [])
    for skin in root.iter("{*}skin"):
        points = np.array(words(by_id[skin.get("source")[1:]].find("{*}mesh/{*}vertices"), "POSITION"), float)
        names = words(skin.find("{*}joints"), "JOINT")
        binds = np.array(words(skin.find("{*}joints"), "INV_BIND_MATRIX"), float).reshape(-1, 4, 4)
        influences = skin.find("{*}vertex_weights")
        counts = np.array(influences.findtext("{*}vcount").split(), int)
        joints, weights = np.array(influences.findtext("{*}v").split(), int).reshape(-1, 2).T
        weights = np.array(words(influences, "WEIGHT"), float)[weights]
        worn.skins.append((points.reshape(-1, 3), names, binds, np.arange(len(counts)).repeat(counts), joints, weights))
        worn.offsets |= {name: nodes[name][[3, 7, 11]] for name in names}
    return worn


def _node_matrix(node):
    if "matrix" in node:
        return np.reshape(node["matrix"], (4, 4)).T
    *axis, real = node.get("rotation", (0, 0, 0, 1))
    cross = np.cross(np.eye(3), axis)
    linear = np.eye(3) + 2 * real * cross + 2 * cross @ cross
    return placed(linear * node.get("scale", 1), node.get("translation", (0, 0, 0)))


def wear_glb(path):
    root, binary = parts_of(path.read_bytes())
    assert not root.get("extensionsRequired")
    nodes = root["nodes"]
    parents = {child: index for index, node in enumerate(nodes) for child in node.get("children", ())}

    def rows(index):
        accessor = root["accessors"][index]
        view = root["bufferViews"][accessor["bufferView"]]
        kind = np.dtype({5121: "u1", 5123: "u2", 5126: "f4"}[accessor["componentType"]])
        width = {"VEC3": 3, "VEC4": 4, "MAT4": 16}[accessor["type"]]
        start = view.get("byteOffset", 0) + accessor.get("byteOffset", 0)
        strides = view.get("byteStride", width * kind.itemsize), kind.itemsize
        return np.ndarray((accessor["count"], width), kind, binary, start, strides).astype(float)

    def rest_of(index, joints):
        above = rest_of(parents[index], joints) if index in parents and index in joints else np.eye(4)
        return above @ _node_matrix(nodes[index])

    worn = Worn({}, [])
    for node in (node for node in nodes if "mesh" in node):
        skin = root["skins"][node["skin"]]
        names = [nodes[joint]["name"] for joint in skin["joints"]]
        own = dict(zip(names, rows(skin["inverseBindMatrices"]).reshape(-1, 4, 4).swapaxes(1, 2), strict=True))
        rests = {nodes[joint]["name"]: rest_of(joint, skin["joints"]) for joint in skin["joints"]}
        # With both shoulders like this, the loader turns the whole avatar by a right angle.
        assert np.abs(np.diag(np.linalg.inv(rests["mShoulderLeft"]) @ own["mShoulderLeft"])[:3]).max() >= 0.5
        places = {"": np.zeros(3)}
        binds = {}
        for name, joint in JOINTS.items():
            places[name] = places[joint["parent"]] + joint["offset"]
            if name in rests:
                rest = TO_Z_UP @ rests[name]
                places[name] = rest[:3, 3]
                worn.offsets[name] = places[name] - places[joint["parent"]]
                override = placed(np.eye(3) * joint.get("scale", 1), places[name])
                binds[name] = np.linalg.inv(override @ np.linalg.inv(rest) @ TO_Z_UP @ np.linalg.inv(own[name]))
        for primitive in root["meshes"][node["mesh"]]["primitives"]:
            points, joints, weights = (
                rows(primitive["attributes"][each]) for each in ("POSITION", "JOINTS_0", "WEIGHTS_0")
            )
            weights /= weights.sum(axis=1, keepdims=True)
            influences = np.arange(len(points)).repeat(4), joints.astype(int).ravel(), weights.ravel()
            worn.skins.append(
                (points @ TO_Z_UP[:3, :3].T, names, np.array([binds[name] for name in names]), *influences)
            )
    return worn
