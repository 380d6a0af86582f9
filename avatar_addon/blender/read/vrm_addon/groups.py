"""The add-on's properties as a file stores them: an enum is a number, and what was never set is absent."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from bpy import types

EXTENSION = "vrm_addon_extension"
_LARGEST = 1e9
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
        return Group(self._get(path[0])).group(*path[1:]) if path else self

    def rows(self, name: str) -> list["Group"]:
        return [Group(row) for row in rows] if isinstance(rows := self._get(name), list) else []

    def text(self, name: str) -> str:
        try:
            return value if isinstance(value := self._get(name), str) else ""
        except UnicodeDecodeError:
            return ""

    def number(self, name: str, default: float = 0.0) -> float:
        return float(value) if _is_number(value := self._get(name)) else default

    def flag(self, name: str) -> bool:
        return bool(self.number(name))

    def numbers(self, name: str, *default: float) -> Any:
        """A tuple as long as the default."""
        value = self._get(name)
        found = list(value)[: len(default)] if hasattr(value, "__len__") else []
        return tuple(map(float, found if len(found) == len(default) and all(map(_is_number, found)) else default))

    def choice(self, name: str, choices: Sequence[_Choice]) -> _Choice:
        """`choices` are in the order of the add-on's numbers, and the first is the default."""
        number = self.number(name)
        return choices[int(number) if number in range(len(choices)) else 0]

    def block(self, name: str, kind: type[_Block]) -> _Block | None:
        return value if isinstance(value := self._get(name), kind) else None


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and abs(value) < _LARGEST


def extension_of(owner: Any) -> Group:
    """Blender 5 keeps add-ons' properties apart. An older file leaves a copy among the user's, which goes stale."""
    system = owner.bl_system_properties_get() if hasattr(owner, "bl_system_properties_get") else None
    return Group(system[EXTENSION] if system is not None and EXTENSION in system.keys() else owner.get(EXTENSION))  # noqa: SIM118


def is_older(extension: Group, *version: int) -> bool:
    """Whether a release before that one saved it. The add-on updates such data only when it next runs."""
    return bool((0, 0, 0) < extension.numbers("addon_version", 0, 0, 0) < version)


def snake_case(name: str) -> str:
    """A VRM field's name as the add-on spells it."""
    return re.sub(r"(?<=.)([A-Z])", r"_\1", name).lower()
