"""Where the viewer puts the vertices of an uploaded file, against where they were modelled.

From a COLLADA file it takes the translation of each joint that a skin lists, and the inverse bind matrices as they
are. From a glTF file it takes each joint's place, and makes bind matrices of its own.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...geometry import rotations
from ...geometry.arrays import Array, length, sum_by
from ...model.avatar import Avatar
from ..collada.document import Document, numbers
from . import skeleton

MOST_JOINTS = 110


@dataclass(frozen=True)
class Upload:
    gap_m: float
    """The furthest that a vertex lands from its place."""
    most_joints: int
    """That one skin lists."""


def collada_upload(path: Path) -> Upload:
    document = Document(path)
    translations = {}
    for node in document.nodes():
        for name in (node.element.get("sid"), node.name):
            translations[name] = node.local({})[0, :3, 3]
    skins = list(document.root.iter("skin"))
    listed = [document.names(document.inputs(skin.find("joints"))["JOINT"]) for skin in skins]
    rests = skeleton.rest_matrices(
        {name: translations[name] for names in listed for name in names if name in translations}
    )

    gaps = [0.0]
    for skin, names in zip(skins, listed, strict=True):
        geometry = document.target(skin.get("source"))
        points = document.rows(document.inputs(geometry.find("mesh/vertices"))["POSITION"])[:, :3]
        if len(shape := numbers(skin.find("bind_shape_matrix"))):
            points = rotations.transform(shape.reshape(4, 4), points)
        binds = document.rows(document.inputs(skin.find("joints"))["INV_BIND_MATRIX"]).reshape(-1, 4, 4)
        matrices = np.array([rests.get(name, np.eye(4)) for name in names]) @ binds
        counts = numbers(skin.find("vertex_weights/vcount")).astype(np.int64)
        joint, weight = numbers(skin.find("vertex_weights/v")).astype(np.int64).reshape(-1, 2).T
        weights = document.rows(document.inputs(skin.find("vertex_weights"))["WEIGHT"])[weight]
        gaps.append(_largest_gap(points, np.arange(len(counts)).repeat(counts), matrices[joint], weights.ravel()))
    return Upload(max(gaps), max(map(len, listed), default=0))


def gltf_upload(avatar: Avatar) -> Upload:
    """Its loader forgets that collision volumes are turned, so what they carry turns with them."""
    bones = avatar.skeleton
    turns = np.array([skeleton.turn_of(name) for name in bones.names])
    matrices = rotations.affine(turns, bones.heads - np.einsum("bij,bj->bi", turns, bones.heads))
    gaps = [0.0]
    for mesh in avatar.meshes:
        vertices, joint, weights = mesh.skin.entries()
        gaps.append(_largest_gap(mesh.positions, vertices, matrices[joint], weights))
    return Upload(max(gaps), len(bones))


def _largest_gap(points: Array, vertices: Array, matrices: Array, weights: Array) -> float:
    """Of (V, 3) points, from (N,) entries that each have a vertex, a (4, 4) matrix and a weight."""
    moves = (rotations.transform(matrices, points[vertices]) - points[vertices]) * weights[:, None]
    return float(length(sum_by(vertices, moves, len(points))).max(initial=0))
