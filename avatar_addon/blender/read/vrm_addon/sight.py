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


def new_gaze(extension: Group, head: str, targets: Targets) -> Gaze:
    """Its offset is along the head bone's own axes."""
    table = extension.group("vrm1", "look_at")
    x, y, z = table.numbers("offset_from_head_bone", 0, 0, 0)
    origin = targets.bone_matrix(head) @ ((x, z, -y, 1) if is_older(extension, 2, 20, 0) else (x, y, z, 1))
    maps = {name: table.group(snake_case("rangeMap" + field)) for name, field in RANGES.items()}
    ranges = {n: GazeRange(m.number("input_max_value", 90), m.number("output_scale", 10)) for n, m in maps.items()}
    return Gaze(head, vector(origin), "expression" if table.number("type") == 1 else "bone", **ranges)


def old_gaze(extension: Group, head: str, targets: Targets) -> Gaze:
    """Its offset is along the world's axes, for an avatar that faces the other way."""
    table = extension.group("vrm0", "first_person")
    start = targets.bone_matrix(targets.bone(table.group("first_person_bone")) or head)[:3, 3]
    origin = start + HALF_TURN @ np.array(table.numbers("first_person_bone_offset", 0, 0, 0))
    maps = {name: table.group(snake_case("lookAt" + field)) for name, field in RANGES.items()}
    ranges = {
        name: GazeRange(each.number("x_range", 90), each.number("y_range", 10), each.numbers("curve", *_STRAIGHT_CURVE))
        for name, each in maps.items()
    }
    return Gaze(head, vector(origin), "expression" if table.number("look_at_type_name") == 1 else "bone", **ranges)


def first_person(table: Group, version: int, targets: Targets) -> FirstPerson:
    field, flag, choices = ("node", "type", _NEW_SEEN) if version else ("mesh", "first_person_flag", _OLD_SEEN)
    rows = table.rows("mesh_annotations")
    return FirstPerson({m.name: row.choice(flag, choices) for row in rows if (m := targets.mesh(row.group(field)))})
