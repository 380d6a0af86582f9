"""The viewer's own skeleton: 133 bones that rest unturned, and 26 collision volumes that rest turned and scaled.

A file can change only each joint's offset from its parent. Lengths are metres, with Z up and facing +X.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from ...geometry import rotations
from ...geometry.arrays import Array


@dataclass(frozen=True)
class Joint:
    parent: str
    offset: Array
    """(3,)"""
    turn: Array
    """(3, 3)"""
    scale: Array
    """(3,)"""


@cache
def joints() -> dict[str, Joint]:
    """By name, parents first."""
    table = json.loads(Path(__file__).with_name("joints.json").read_bytes())["joints"]
    found = {}
    for name, row in table.items():
        about_x, about_y, about_z = rotations.to_matrix(
            rotations.from_vector(np.diag(np.radians(row.get("degrees", [0] * 3))))
        )
        scale = np.array(row.get("scale", [1.0] * 3))
        found[name] = Joint(row["parent"], np.array(row["offset"]), about_z @ about_y @ about_x, scale)
    return found


def turn_of(name: str) -> Array:
    """(3, 3) at rest. A bone that the viewer does not know has none."""
    return joints()[name].turn if name in joints() else np.eye(3)


def scale_of(name: str) -> Array:
    """(3,) at rest."""
    return joints()[name].scale if name in joints() else np.ones(3)


def rest_matrices(offsets: Mapping[str, Array]) -> dict[str, Array]:
    """(4, 4) by joint, from its space to the avatar's, when a file gives some of them these (3,) offsets."""
    places = {"": np.zeros(3)}
    matrices = {}
    for name, joint in joints().items():
        places[name] = places[joint.parent] + offsets.get(name, joint.offset)
        matrices[name] = rotations.affine(joint.turn * joint.scale, places[name])
    return matrices
