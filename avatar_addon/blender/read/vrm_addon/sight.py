"""The add-on's look-at and first-person settings."""

import numpy as np

from ....formats.vrm.terms import HALF_TURN, RANGES
from ....model.components.component import vector
from ....model.components.first_person import FirstPerson, Seen
from ....model.components.gaze import Gaze, GazeRange
from .groups import Group, is_older, snake_case
from .targets import Targets

_NEW_SEEN: tuple[Seen, ...] = ("auto", "both", "thirdPersonOnly", "firstPersonOnly")
_OLD_SEEN: tuple[Seen, ...] = ("auto", "firstPersonOnly", "thirdPersonOnly", "both")
_STRAIGHT_CURVE = (0, 0, 0, 1, 1, 1, 1, 0)
"""Two keys, each a time, a value, and the tangents in and out."""
_DEFAULT_DEGREES = 90
_DEFAULT_OUTPUT = 10
_BY_EXPRESSION = 1
"""The add-on's number for a gaze that shape keys show, and not the eyes' bones."""
_FIRST_WITH_BONE_AXES = (2, 20, 0)
"""Earlier releases of the add-on store the offset's Y and Z a quarter turn about X from the head bone's."""


def new_gaze(extension: Group, head: str, targets: Targets) -> Gaze:
    """Its offset is along the head bone's own axes."""
    table = extension.group("vrm1", "look_at")
    x, y, z = table.numbers("offset_from_head_bone", 0, 0, 0)
    offset = (x, z, -y, 1) if is_older(extension, *_FIRST_WITH_BONE_AXES) else (x, y, z, 1)
    origin = targets.bone_matrix(head) @ offset
    ranges = {}
    for name, field in RANGES.items():
        entry = table.group(snake_case("rangeMap" + field))
        degrees = entry.number("input_max_value", _DEFAULT_DEGREES)
        output = entry.number("output_scale", _DEFAULT_OUTPUT)
        ranges[name] = GazeRange(degrees, output)
    by_expression = table.number("type") == _BY_EXPRESSION
    return Gaze(head, vector(origin), "expression" if by_expression else "bone", **ranges)


def old_gaze(extension: Group, head: str, targets: Targets) -> Gaze:
    """Its offset is along the world's axes, for an avatar that faces the other way."""
    table = extension.group("vrm0", "first_person")
    bone = targets.bone(table.group("first_person_bone")) or head
    offset = np.array(table.numbers("first_person_bone_offset", 0, 0, 0))
    origin = targets.bone_matrix(bone)[:3, 3] + HALF_TURN @ offset
    ranges = {}
    for name, field in RANGES.items():
        entry = table.group(snake_case("lookAt" + field))
        degrees = entry.number("x_range", _DEFAULT_DEGREES)
        output = entry.number("y_range", _DEFAULT_OUTPUT)
        ranges[name] = GazeRange(degrees, output, entry.numbers("curve", *_STRAIGHT_CURVE))
    by_expression = table.number("look_at_type_name") == _BY_EXPRESSION
    return Gaze(head, vector(origin), "expression" if by_expression else "bone", **ranges)


def first_person(table: Group, version: int, targets: Targets) -> FirstPerson:
    seen = {}
    for row in table.rows("mesh_annotations"):
        mesh = targets.mesh(row.group("node" if version else "mesh"))
        if mesh:
            seen[mesh.name] = row.choice("type", _NEW_SEEN) if version else row.choice("first_person_flag", _OLD_SEEN)
    return FirstPerson(seen)
