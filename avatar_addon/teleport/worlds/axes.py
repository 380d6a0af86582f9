"""Which way each bone's own axes point in a world. Clips that are applied by name depend on it.

A world has a rule for each part of the left side, such as "+Y along, +Z down". The first axis points exactly as it
says, the second as nearly as it can at a right angle, and the third follows. The right side is the mirror image.
"""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ...core.tables import Table
from ...geometry import rotations
from ...geometry.arrays import Array, length, unit
from ...humanoid.body import Body
from ...humanoid.role_axes import BACK, LEFT, UP, aim_of
from ...humanoid.roles import PARENTS, TRUNK, is_finger

ROOT = ""
"""Stands for the root bone among the roles."""
_DIRECTIONS = {"up": UP, "down": -UP, "back": BACK, "front": -BACK, "left": LEFT, "right": -LEFT}
_AIM = re.compile(rf"\s*(?P<sign>[-+]?)(?P<axis>[xyz])\s+(?P<direction>along|{'|'.join(_DIRECTIONS)})\s*")
_FALLBACKS = {
    "root": "",
    "trunk": "",
    "arm": "",
    "leg": "",
    "eye": "",
    "jaw": "",
    "shoulder": "arm",
    "lower_arm": "arm",
    "hand": "arm",
    "finger": "hand",
    "thumb": "finger",
    "lower_leg": "leg",
    "foot": "leg",
    "toes": "foot",
}
"""Every part, with the one whose rule it takes if it has none."""
_FOOT_SLOPE = unit(-0.82 * BACK - 0.57 * UP)
"""From the ankle to the toes: 35 degrees down."""
_USUAL_DIRECTIONS = {
    "root": UP,
    "trunk": UP,
    "leg": -UP,
    "lower_leg": -UP,
    "foot": _FOOT_SLOPE,
    "toes": -BACK,
    "eye": -BACK,
    "jaw": -BACK,
}
"""What "along" means in a T-pose. Parts of the arm are not listed."""
_MOST_LEAN_DEGREES = {"trunk": 25, "shoulder": 45, "foot": 12}
"""A bone points at the next joint, but no further than this from its usual direction: clips would unbend it."""
_LEAST_SINE = 0.1
"""Between a rule's two directions."""


class Aim(NamedTuple):
    """Half of a rule, such as "+Y along"."""

    axis: int
    sign: int
    direction: str
    """Where it points in a T-pose."""


@dataclass(frozen=True)
class Rules:
    parts: dict[str, tuple[Aim, Aim]] = field(default_factory=dict)
    """For the parts of the left side."""
    right_is_opposite: bool = False
    """The right side's two axes are reversed after mirroring."""
    tilts: dict[str, float] = field(default_factory=dict)
    """For a part or a role of the trunk: the degrees by which its first axis is then turned towards its second."""


def read_rules(table: Table) -> Rules:
    table.allow([*_FALLBACKS, "right_side", "tilt"])
    parts = {}
    for part in _FALLBACKS:
        if part not in table:
            continue
        rule = _parse_rule(table.get(part, str), part)
        if not rule:
            raise table.fault(part, 'must send two axes two ways, as in "+Y along, +Z down"')
        parts[part] = rule
    right_side = table.choice("right_side", ("mirrored", "opposite"), "mirrored")
    tilt = table.table("tilt")
    tilt.allow([*_FALLBACKS, *TRUNK])
    tilts = {name: tilt.number(name, -90, 90, 0.0) for name in (*_FALLBACKS, *TRUNK) if name in tilt}
    return Rules(parts, right_is_opposite=right_side == "opposite", tilts=tilts)


def _parse_rule(text: str, part: str) -> tuple[Aim, Aim] | None:
    """None unless it gives two different axes two directions that are not parallel."""
    aims = []
    for half in text.lower().split(","):
        match = _AIM.fullmatch(half)
        if not match:
            return None
        aims.append(Aim("xyz".index(match["axis"]), -1 if match["sign"] == "-" else 1, match["direction"]))
    if len(aims) != 2:
        return None
    first, second = aims
    vectors = [_usual_direction(part) if aim.direction == "along" else _DIRECTIONS[aim.direction] for aim in aims]
    if first.axis == second.axis or length(np.cross(vectors[0], vectors[1])) < _LEAST_SINE:
        return None
    return first, second


def wanted_axes(body: Body, rules: Rules) -> dict[str, Array]:
    """(3, 3) whose columns are a bone's axes in the world at rest, for `ROOT` and each role that the rules cover."""
    wanted = {}
    for role in (ROOT, *body.roles):
        rule = _rule_for(_part_of(role), rules)
        if not rule:
            continue
        first, second = rule
        side_sign = -1 if rules.right_is_opposite and role.startswith("right") else 1
        primary = side_sign * first.sign * _direction_for(body, role, first.direction)
        secondary = side_sign * second.sign * _direction_for(body, role, second.direction)
        axes = np.zeros((3, 3))
        secondary = unit(secondary - (secondary @ primary) * primary)
        tilt = np.radians(rules.tilts.get(role, rules.tilts.get(_part_of(role), 0.0)))
        axes[:, first.axis] = np.cos(tilt) * primary + np.sin(tilt) * secondary
        axes[:, second.axis] = np.cos(tilt) * secondary - np.sin(tilt) * primary
        third = 3 - first.axis - second.axis
        axes[:, third] = np.cross(axes[:, (third + 1) % 3], axes[:, (third + 2) % 3])
        wanted[role] = axes
    return wanted


def differ_by_more(first: Array, second: Array, degrees: float) -> bool:
    """Whether two (3, 3) rotations are further apart than this. A rotation's trace is 1 plus twice its cosine."""
    return bool(np.trace(first.T @ second) < 1 + 2 * np.cos(np.radians(degrees)))


def _rule_for(part: str, rules: Rules) -> tuple[Aim, Aim] | None:
    while part and part not in rules.parts:
        part = _FALLBACKS[part]
    return rules.parts.get(part)


def _part_of(role: str) -> str:
    """Its name in a world's file, such as "arm" for "leftUpperArm" and "lower_arm" for "leftLowerArm"."""
    if role == ROOT:
        return "root"
    if role in TRUNK:
        return "trunk"
    if is_finger(role):
        return "thumb" if "Thumb" in role else "finger"
    part = re.sub("^(left|right)(Upper)?", "", role)
    return re.sub("(?<=.)(?=[A-Z])", "_", part).lower()


def _usual_direction(part: str) -> Array:
    """(3,) along a part of the left side, in a T-pose."""
    return _USUAL_DIRECTIONS.get(part, aim_of("left"))


def _direction_for(body: Body, role: str, direction: str) -> Array:
    """(3,) what a rule's word means for this role: a unit vector in the world at rest."""
    frame = body.frames["hips" if role == ROOT else role]
    mirror = (-1, 1, 1) if role.startswith("right") else (1, 1, 1)
    if direction != "along":
        return frame @ (_DIRECTIONS[direction] * mirror)
    part = _part_of(role)
    usual = frame @ (_usual_direction(part) * mirror)
    following = _next_role(body, role)
    if part not in _MOST_LEAN_DEGREES or role == "hips" or not following:
        return usual
    to_next = body.skeleton.heads[body.roles[following]] - body.skeleton.heads[body.roles[role]]
    lean = rotations.to_vector(rotations.between(usual, to_next if to_next.any() else usual))
    lean *= min(1, np.radians(_MOST_LEAN_DEGREES[part]) / max(float(length(lean)), 1e-9))
    return rotations.to_matrix(rotations.from_vector(lean)) @ usual


def _next_role(body: Body, role: str) -> str | None:
    """The body's first role below this one. The trunk does not continue into a limb."""
    for other in PARENTS:
        if other in body.roles and (other in TRUNK) == (role in TRUNK) and _is_below(other, role):
            return other
    return None


def _is_below(role: str, top: str) -> bool:
    above = PARENTS[role]
    return above is not None and (above == top or _is_below(above, top))
