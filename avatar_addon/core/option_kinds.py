"""The kinds of value that an option can have. Each checks a value, and says how it is typed."""

import math
import re
from dataclasses import dataclass
from enum import Enum
from typing import Any, ClassVar

from .errors import SettingsError

_BYTE_UNITS = {"": 1, "b": 1, "k": 10**3, "kb": 10**3, "m": 10**6, "mb": 10**6, "kib": 2**10, "mib": 2**20}
_LARGEST_KEY_VALUE = 10
"""As far as Blender lets a shape key's slider go, either way."""
_ROUNDING_SLACK = 1e-9
"""So that a share which is a whole number is not rounded down for an error in its last bit."""


class Scope(Enum):
    """What a format must be or hold for an option to apply. Each format states its scopes."""

    SCENE_INPUT = "input that is opened as a Blender scene"
    MARKER_INPUT = "input that holds markers"
    MESH_OUTPUT = "output that holds meshes"
    AVATAR_FILE_OUTPUT = "output in Avaport's own format"
    GLTF_OUTPUT = "output that is a glTF with meshes"
    SIZED_OUTPUT = "output whose size can be searched for"
    VRM_OUTPUT = "output that is a VRM"

    @property
    def is_of_input(self) -> bool:
        return self in {Scope.SCENE_INPUT, Scope.MARKER_INPUT}


@dataclass(frozen=True)
class Kind:
    metavar: str = ""
    annotation: ClassVar[str] = "str"
    """The type of its keyword in the API."""

    def check(self, value: Any, label: str) -> None:
        if not isinstance(value, str):
            raise SettingsError(f"Give {label} as text, not {value!r}.")


class Text(Kind):
    pass


class NameOrPath(Kind):
    annotation = "str | os.PathLike[str]"


class Switch(Kind):
    annotation = "bool"

    def check(self, value: Any, label: str) -> None:
        if isinstance(value, str):
            raise SettingsError(f"Give {label} as True or False, not as text.")


@dataclass(frozen=True)
class Names(Kind):
    may_be_empty: bool = False
    annotation = "Iterable[str]"

    def check(self, value: Any, label: str) -> None:
        if not isinstance(value, tuple) or not all(isinstance(name, str) for name in value):
            raise SettingsError(f"Give {label} as a list of names, not as {value!r}.")


class KeyValues(Names):
    annotation = "Iterable[str] | Mapping[str, float]"

    def check(self, value: Any, label: str) -> None:
        if not isinstance(value, tuple) or not all(isinstance(entry, str) for entry in value):
            raise SettingsError(f'Give {label} as a list such as ["Slim=0.5"], or as a dict, not as {value!r}.')
        values_by_name(value)


class Span(Names):
    annotation = "Iterable[float] | str"

    def check(self, value: Any, label: str) -> None:
        span_of(value)


@dataclass(frozen=True)
class Choice(Kind):
    choices: tuple[tuple[str, str, str, int], ...] = ()
    """Each one's value, label, help and number. A .blend saves a choice as its number, so that never changes."""

    @property
    def values(self) -> list[str]:
        return [value for value, *_ in self.choices]

    def check(self, value: Any, label: str) -> None:
        if str(value) not in self.values:
            raise SettingsError(f'Give {label} as one of {", ".join(self.values)}, not "{value}".')


@dataclass(frozen=True)
class Number(Kind):
    low: float = 0.0
    high: float = math.inf
    annotation = "float"

    def check(self, value: Any, label: str) -> None:
        if not isinstance(value, int | float) or not self.low <= value <= self.high:
            raise SettingsError(f"Give {label} as a number from {self.low:g} to {self.high:g}, not {value!r}.")


@dataclass(frozen=True)
class Count(Kind):
    usual_most: int = 100
    """Where the panel's slider ends."""
    most: int | None = None
    annotation = "int"

    def check(self, value: Any, label: str) -> None:
        most = self.most or math.inf
        if not isinstance(value, int) or not 1 <= value <= most:
            span = f"from 1 to {self.most}" if self.most else "from 1"
            raise SettingsError(f"Give {label} as a whole number {span}, not {value!r}.")


class Amount(Kind):
    annotation = "int | str"

    def check(self, value: Any, label: str) -> None:
        amount(value, 100, label.capitalize())


class Size(Kind):
    annotation = "int | str"

    def check(self, value: Any, label: str) -> None:
        byte_count(value)


def amount(wanted: int | str | None, whole: int, what: str = "The amount") -> int:
    """Resolve a count such as 3000, or a share such as "25%", of `whole`. None is all of it."""
    if wanted is None:
        return whole
    text = str(wanted).strip()
    if re.fullmatch(r"[0-9]{1,12}", text) and int(text) > 0:
        return min(int(text), whole)
    share = re.fullmatch(r"([0-9]*\.?[0-9]+) *%", text)
    if share and 0 < float(share[1]) <= 100:
        count = math.floor(whole * float(share[1]) / 100 + _ROUNDING_SLACK)
        return min(whole, max(1, count))
    raise SettingsError(f'{what} must be a count such as 3000 or a share such as 25%, not "{wanted}".')


def byte_count(wanted: int | str | None) -> int | None:
    if wanted is None:
        return None
    match = re.fullmatch(r"([0-9]{0,15}\.?[0-9]{1,15}) *([a-z]*)", str(wanted).strip().lower())
    if match and match[2] in _BYTE_UNITS:
        count = float(match[1]) * _BYTE_UNITS[match[2]]
        if count >= 1:
            return int(count)
    raise SettingsError(f'The size must be in bytes, or like 200kB or 1.5MB, not "{wanted}".')


def values_by_name(entries: tuple[str, ...]) -> dict[str, float]:
    """From entries for shape keys, such as "Slim=0.5". A name may hold "=" too."""
    values: dict[str, float] = {}
    for entry in entries:
        name, _, number = entry.rpartition("=")
        name = name.strip()
        try:
            value = float(number)
        except ValueError:
            value = math.nan
        if not name or not abs(value) <= _LARGEST_KEY_VALUE:
            raise SettingsError(
                f"Give each key to freeze with a number from -{_LARGEST_KEY_VALUE} to {_LARGEST_KEY_VALUE}, "
                f'as in Slim=0.5, not "{entry}".'
            )
        if values.setdefault(name, value) != value:
            raise SettingsError(f'"{name}" cannot be frozen at both {values[name]:g} and {value:g}; give one value.')
    return values


def span_of(wanted: object) -> tuple[float, float]:
    """Seconds such as (1, 2.5), "1 2.5", "1-2.5" or "1:2.5". An end that is left out is infinite."""
    text = " ".join(map(str, wanted)) if isinstance(wanted, tuple) else str(wanted)
    if re.fullmatch(r" *\d+,\d+ *", text):
        raise SettingsError(
            f'"{text}" may be one number or two. Give seconds as a start and a later end, such as 0.5-2, '
            "with a point for decimals."
        )
    number = r"(\d{1,9}\.?\d{0,20}|\.\d{1,20})"
    separator = r"(?: ?[-:,] ?| )"
    match = re.fullmatch(rf"{number}?(?:{separator}{number}?)?", " ".join(text.split()))
    if match and any(match.groups()):
        start = float(match[1] or 0)
        end = float(match[2] or "inf")
        if start < end:
            return start, end
    raise SettingsError(f'Give seconds as a start and a later end, such as 0.5-2, not "{text}".')
