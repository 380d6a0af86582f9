"""The humanoid's roles, named as VRM 1.0 names them."""

from itertools import pairwise

SIDES = ("left", "right")
ARM = ("UpperArm", "LowerArm", "Hand")
LEG = ("UpperLeg", "LowerLeg", "Foot")
TRUNK = ("hips", "spine", "chest", "upperChest", "neck", "head")
FINGERS = {"Thumb": ("Metacarpal", "Proximal", "Distal")} | dict.fromkeys(
    ("Index", "Middle", "Ring", "Little"), ("Proximal", "Intermediate", "Distal")
)


def _parents() -> dict[str, str | None]:
    chains: list[tuple[str | None, ...]] = [(None, *TRUNK, "jaw")]
    for side in SIDES:
        chains += [("head", side + "Eye"), ("upperChest", *(side + part for part in ("Shoulder", *ARM)))]
        chains += [("hips", *(side + part for part in (*LEG, "Toes")))]
        chains += [(side + "Hand", *(side + finger + part for part in parts)) for finger, parts in FINGERS.items()]
    return {role: parent for chain in chains for parent, role in pairwise(chain) if role}


PARENTS = _parents()
"""Every role, parents first."""
LIMBS = tuple(side + part for side in SIDES for part in (*ARM, *LEG))
VRM_BONES = {1: ("hips", "spine", "head", *LIMBS), 0: ("hips", "spine", "chest", "neck", "head", *LIMBS)}
"""Those that each version of VRM requires."""
CREATABLE = (*TRUNK[1:-1], *(side + part for side in SIDES for part in ("Shoulder", "Toes")))
"""Roles for which a bone can be added."""


def parent_among(role: str, present: "dict[str, int] | dict[str, str] | set[str]") -> str | None:
    """The nearest role above that is present."""
    above = PARENTS[role]
    while above and above not in present:
        above = PARENTS[above]
    return above


def is_finger(role: str) -> bool:
    return any(finger in role for finger in FINGERS)


def spoken(role: str) -> str:
    """As in "left upper arm"."""
    return "".join(f" {letter.lower()}" if letter.isupper() else letter for letter in role)
