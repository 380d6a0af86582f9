"""The add-on's properties as a file stores them: an enum is a number, and what was never set is absent."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from bpy import types

EXTENSION = "vrm_addon_extension"
_LARGEST = 1e9
"""A number beyond this is taken for damage."""
_Choice = TypeVar("_Choice")
_Block = TypeVar("_Block", bound=types.ID)


@dataclass(frozen=True)
class Group:
    """A value that is absent, or of the wrong kind, reads as the default."""

    values: Any = None

    def _get(self, name: str) -> Any:
        return self.values.get(name) if hasattr(self.values, "keys") else None

    def __contains__(self, name: str) -> bool:
        return self._get(name) is not None

    def group(self, *path: str) -> "Group":
        group = self
        for name in path:
            group = Group(group._get(name))
        return group

    def rows(self, name: str) -> list["Group"]:
        rows = self._get(name)
        return [Group(row) for row in rows] if isinstance(rows, list) else []

    def text(self, name: str) -> str:
        try:
            value = self._get(name)
        except UnicodeDecodeError:
            return ""
        return value if isinstance(value, str) else ""

    def number(self, name: str, default: float = 0.0) -> float:
        value = self._get(name)
        return float(value) if _is_number(value) else default

    def flag(self, name: str) -> bool:
        return bool(self.number(name))

    def numbers(self, name: str, *default: float) -> Any:
        """A tuple as long as the default."""
        value = self._get(name)
        stated = list(value)[: len(default)] if hasattr(value, "__len__") else []
        is_valid = len(stated) == len(default) and all(map(_is_number, stated))
        return tuple(map(float, stated if is_valid else default))

    def choice(self, name: str, choices: Sequence[_Choice]) -> _Choice:
        """`choices` are in the order of the add-on's numbers, and the first is the default."""
        number = self.number(name)
        return choices[int(number)] if number in range(len(choices)) else choices[0]

    def block(self, name: str, kind: type[_Block]) -> _Block | None:
        value = self._get(name)
        return value if isinstance(value, kind) else None


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and abs(value) < _LARGEST


def extension_of(owner: Any) -> Group:
    """Blender 5 keeps add-ons' properties apart. An older file leaves a copy among the user's, which goes stale."""
    system = owner.bl_system_properties_get() if hasattr(owner, "bl_system_properties_get") else None
    if system is not None and EXTENSION in system.keys():  # noqa: SIM118
        return Group(system[EXTENSION])
    return Group(owner.get(EXTENSION))


def is_older(extension: Group, *version: int) -> bool:
    """Whether a release before that one saved it. The add-on updates such data only when it next runs."""
    unknown = (0, 0, 0)
    return bool(unknown < extension.numbers("addon_version", *unknown) < version)


def snake_case(name: str) -> str:
    """A VRM field's name as the add-on spells it."""
    return re.sub(r"(?<=.)([A-Z])", r"_\1", name).lower()
