"""Which way each bone's own axes point in a world. Clips that are applied by name depend on it."""

import re
from dataclasses import dataclass, field

import numpy as np

from ...core.tables import Table
from ...geometry import rotations
from ...geometry.arrays import Array, length, unit
from ...humanoid.body import Body
from ...humanoid.role_axes import BACK, LEFT, UP, aim_of
from ...humanoid.roles import PARENTS, TRUNK, is_finger

_DIRECTIONS = {"up": UP, "down": -UP, "back": BACK, "front": -BACK, "left": LEFT, "right": -LEFT}
_RULE = re.compile(rf"\s*([-+]?)([xyz])\s+(along|{'|'.join(_DIRECTIONS)})\s*")
_FALLBACKS = {
    **dict.fromkeys(("root", "trunk", "arm", "leg", "eye", "jaw"), ""),
    **dict.fromkeys(("shoulder", "lower_arm", "hand"), "arm"),
    "finger": "hand",
    "thumb": "finger",
    "lower_leg": "leg",
    "foot": "leg",
    "toes": "foot",
}
_USUAL_FOOT = unit(-0.82 * BACK - 0.57 * UP)
_MOST_LEAN_DEGREES = {"trunk": 25, "shoulder": 45, "foot": 12}
"""A bone points at the next joint, but no further than this from its usual way: clips would unbend it."""


@dataclass(frozen=True)
class Rules:
    parts: dict[str, tuple[tuple[int, int, str], ...]] = field(default_factory=dict)
    """For a part of the left side, two of (the axis, its sign, where it points in a T-pose)."""
    right_is_opposite: bool = False


def read_rules(table: Table) -> Rules:
    table.allow([*_FALLBACKS, "right_side"])
    parts = {}
    for part in (part for part in _FALLBACKS if part in table):
        words = [_RULE.fullmatch(word) for word in table.get(part, str).lower().split(",")]
        rule = tuple(("xyz".index(word[2]), -1 if word[1] == "-" else 1, word[3]) for word in words if word)
        ways = [_usual_way(part) if way == "along" else _DIRECTIONS[way] for _, _, way in rule]
        if len(words) != 2 or len({axis for axis, _, _ in rule}) != 2 or length(np.cross(ways[0], ways[1])) < 0.1:
            raise table.fault(part, 'must send two axes two ways, as in "+Y along, +Z down"')
        parts[part] = rule
    return Rules(parts, table.choice("right_side", ("mirrored", "opposite"), "mirrored") == "opposite")


def wanted_axes(body: Body, rules: Rules) -> dict[str, Array]:
    """(3, 3) for each role that the rules cover, and for "" the root's; in the avatar's rest pose."""
    wanted = {}
    for role in ("", *body.roles):
        part = covering = _part_of(role)
        while covering and covering not in rules.parts:
            covering = _FALLBACKS[covering]
        if not covering:
            continue
        mirror = np.array([-1 if role.startswith("right") else 1, 1, 1])
        frame = body.frames[role] if role else body.frames["hips"]
        sign = -1 if rules.right_is_opposite and role.startswith("right") else 1
        (first, a), (second, b) = (
            (axis, sign * own * (_along(body, role, part) if way == "along" else frame @ (_DIRECTIONS[way] * mirror)))
            for axis, own, way in rules.parts[covering]
        )
        axes = np.zeros((3, 3))
        axes[:, first], axes[:, second] = a, unit(b - (b @ a) * a)
        third = 3 - first - second
        axes[:, third] = np.cross(axes[:, (third + 1) % 3], axes[:, (third + 2) % 3])
        wanted[role] = axes
    return wanted


def _part_of(role: str) -> str:
    if not role or role in TRUNK:
        return "trunk" if role else "root"
    if is_finger(role):
        return "thumb" if "Thumb" in role else "finger"
    part = re.sub("^(left|right)(Upper)?", "", role)
    return re.sub("(?<=.)(?=[A-Z])", "_", part).lower()


def _usual_way(part: str) -> Array:
    """On the left."""
    ways = {"root": UP, "trunk": UP, "leg": -UP, "lower_leg": -UP, "foot": _USUAL_FOOT}
    return ways.get(part, -BACK if part in {"toes", "eye", "jaw"} else aim_of("left"))


def _along(body: Body, role: str, part: str) -> Array:
    usual = body.frames[role or "hips"] @ (_usual_way(part) * (-1 if role.startswith("right") else 1, 1, 1))
    below = [r for r in PARENTS if r in body.roles and (r in TRUNK) == (role in TRUNK) and _is_below(r, role)]
    if part not in _MOST_LEAN_DEGREES or role == "hips" or not below:
        return usual
    way = np.subtract(*body.skeleton.heads[[body.roles[below[0]], body.roles[role]]])
    turn = rotations.to_vector(rotations.between(usual, way if way.any() else usual))
    turn *= min(1, np.radians(_MOST_LEAN_DEGREES[part]) / max(float(length(turn)), 1e-9))
    return rotations.to_matrix(rotations.from_vector(turn)) @ usual


def _is_below(role: str, top: str) -> bool:
    above = PARENTS[role]
    return above is not None and (above == top or _is_below(above, top))
