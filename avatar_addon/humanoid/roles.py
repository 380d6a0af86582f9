"""The humanoid's roles, named as VRM 1.0 names them."""

from collections.abc import Container, Mapping
from itertools import pairwise

SIDES = ("left", "right")
SIDE_SIGNS = {"left": 1, "right": -1}
"""Where each side lies on the x axis."""
ARM = ("UpperArm", "LowerArm", "Hand")
LEG = ("UpperLeg", "LowerLeg", "Foot")
TRUNK = ("hips", "spine", "chest", "upperChest", "neck", "head")
FINGERS = {
    "Thumb": ("Metacarpal", "Proximal", "Distal"),
    "Index": ("Proximal", "Intermediate", "Distal"),
    "Middle": ("Proximal", "Intermediate", "Distal"),
    "Ring": ("Proximal", "Intermediate", "Distal"),
    "Little": ("Proximal", "Intermediate", "Distal"),
}


def _parents() -> dict[str, str | None]:
    chains: list[tuple[str | None, ...]] = [(None, *TRUNK, "jaw")]
    for side in SIDES:
        chains.append(("head", side + "Eye"))
        chains.append(("upperChest", *(side + part for part in ("Shoulder", *ARM))))
        chains.append(("hips", *(side + part for part in (*LEG, "Toes"))))
        for finger, parts in FINGERS.items():
            chains.append((side + "Hand", *(side + finger + part for part in parts)))
    return {role: parent for chain in chains for parent, role in pairwise(chain) if role}


PARENTS = _parents()
"""Every role, parents first."""
LIMBS = tuple(side + part for side in SIDES for part in (*ARM, *LEG))
ESSENTIAL = frozenset({*LIMBS, "hips", "head"})
"""Without these, a rig is no humanoid."""
VRM_BONES = {1: ("hips", "spine", "head", *LIMBS), 0: ("hips", "spine", "chest", "neck", "head", *LIMBS)}
"""Those that each version of VRM requires."""
CREATABLE = (*TRUNK[1:-1], *(side + part for side in SIDES for part in ("Shoulder", "Toes")))
"""Roles for which a bone can be added."""


def parent_among(role: str, present: Container[str], parents: Mapping[str, str | None] = PARENTS) -> str | None:
    """The nearest role above that is present."""
    above = parents[role]
    while above and above not in present:
        above = parents[above]
    return above


def opposite(role: str) -> str:
    """The same role on the other side. One in the middle stays."""
    if role.startswith("left"):
        return "right" + role.removeprefix("left")
    if role.startswith("right"):
        return "left" + role.removeprefix("right")
    return role


def is_finger(role: str) -> bool:
    return any(finger in role for finger in FINGERS)


def has_tip(role: str) -> bool:
    """Whether its bone ends in a point of its own, which is named as in "headEnd"."""
    return role.endswith(("head", "Hand", "Toes", "Distal"))


def spoken(role: str) -> str:
    """As in "left upper arm"."""
    return "".join(f" {letter.lower()}" if letter.isupper() else letter for letter in role)
