"""H-Anim's joints, their two generations of names, and its levels of articulation."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

LEVELS = range(5)


@dataclass(frozen=True)
class Joint:
    parent: str | None
    level: int
    """The lowest level of articulation that has it."""
    old_name: str | None
    """In version 1."""


@cache
def joints() -> dict[str, Joint]:
    """By version 2 name, parents first."""
    table = json.loads(Path(__file__).with_name("hanim_joints.json").read_text(encoding="utf-8"))["joints"]
    return {name: Joint(parent, level, old_name) for name, (parent, level, old_name, _segment) in table.items()}


@cache
def _spellings() -> dict[str, str]:
    """From each name of either version, in lower case, to the version 2 name."""
    spellings = {}
    for name, joint in joints().items():
        if joint.old_name:
            spellings[joint.old_name.lower()] = name
        spellings[name.lower()] = name
    return spellings


def standard(name: str) -> str | None:
    """The version 2 name of a joint of either version, in any case."""
    return _spellings().get(name.strip().lower())


@dataclass(frozen=True)
class Articulation:
    present: dict[str, int]
    """Version 2 names, with their places among the given names."""
    level: int | None
    """The highest whose joints are all present."""
    missing: list[str]
    """For the next level."""


def examine(names: tuple[str, ...]) -> Articulation:
    present = {}
    for place in reversed(range(len(names))):  # so that the first of several names for one joint counts
        joint_name = standard(names[place])
        if joint_name:
            present[joint_name] = place
    reached = None
    for level in LEVELS:
        missing = [name for name, joint in joints().items() if joint.level <= level and name not in present]
        if missing:
            return Articulation(present, reached, missing)
        reached = level
    return Articulation(present, reached, [])


def parent_among(name: str, present: dict[str, int]) -> str | None:
    """The nearest joint above that is present."""
    above = joints()[name].parent
    while above and above not in present:
        above = joints()[above].parent
    return above
