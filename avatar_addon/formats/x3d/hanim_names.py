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
    old_name: str | None


@cache
def joints() -> dict[str, Joint]:
    """By version 2 name, parents first."""
    table = json.loads(Path(__file__).with_name("hanim_joints.json").read_text(encoding="utf-8"))["joints"]
    return {name: Joint(*row[:3]) for name, row in table.items()}


@cache
def _spellings() -> dict[str, str]:
    return {
        spelling.lower(): name for name, joint in joints().items() for spelling in (joint.old_name, name) if spelling
    }


def standard(name: str) -> str | None:
    """The version 2 name of a joint of either version, in any case."""
    return _spellings().get(name.strip().lower())


@dataclass(frozen=True)
class Articulation:
    present: dict[str, int]
    """Version 2 names, with their places among the given names."""
    level: int | None
    missing: list[str]
    """For the next level."""


def examine(names: tuple[str, ...]) -> Articulation:
    present = {joint_name: place for place, name in reversed(list(enumerate(names))) if (joint_name := standard(name))}
    for level in LEVELS:
        if missing := [name for name, joint in joints().items() if joint.level <= level and name not in present]:
            return Articulation(present, level - 1 if level else None, missing)
    return Articulation(present, LEVELS[-1], [])


def parent_among(name: str, present: dict[str, int]) -> str | None:
    """The nearest joint above that is present."""
    above = joints()[name].parent
    while above and above not in present:
        above = joints()[above].parent
    return above
