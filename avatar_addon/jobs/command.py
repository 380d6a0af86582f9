"""What a command is: a frozen dataclass whose fields are its arguments, and whose docstring is its help.

Its parser, its function in the API, the message to a second Blender and the manual's tables all follow from that.
"""

import operator
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import MISSING, dataclass, field, fields, replace
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, ClassVar, Self, get_args, get_origin

from ..core import paths
from ..core.errors import SettingsError
from ..core.options import Settings
from ..core.report import Report
from ..core.steps import Steps


@dataclass(frozen=True)
class Argument:
    metavar: str
    help: str = ""
    flags: tuple[str, ...] = ()
    """Without any, it is given by its place."""
    may_be_left_out: bool = False
    """On the command line, though the API asks for it. It is None then."""
    choices: tuple[int, ...] = ()
    is_name_or_path: bool = False
    """It is text, for which a script may give a path."""
    # The others are taken from its field.
    name: str = ""
    is_required: bool = True
    default: Any = None
    kind: type = str
    is_list: bool = False
    may_be_none: bool = False

    def converted(self, value: Any) -> Any:
        """Scripts also give text for paths, NumPy's numbers, and one thing or any collection for a list."""
        if value is None and self.may_be_none:
            return None
        if value is None and not self.is_required:
            return self.default
        convert = _CONVERTERS[self.kind]
        try:
            if not self.is_list:
                return convert(value)
            is_many = isinstance(value, Iterable) and not isinstance(value, str)
            return tuple(map(convert, value)) if is_many else (convert(value),)
        except (TypeError, ValueError) as error:
            raise SettingsError(f"Give {self.name} as {_KIND_NAMES[self.kind]}, not {value!r}.") from error


_CONVERTERS: dict[type, Callable[[Any], Any]] = {
    Path: lambda value: paths.usable(Path(os.fspath(value))),  # given a path, Path takes a part like a:b for a drive
    str: os.fspath,
    int: operator.index,
    float: float,
    bool: bool,
}
_KIND_NAMES = {Path: "a path", str: "text", int: "a whole number", float: "a number", bool: "True or False"}


def positional(metavar: str, **more: Any) -> Any:
    return field(metadata={"argument": Argument(metavar, **more)})


def output(metavar: str = "OUT", default: Any = MISSING) -> Any:
    return field(default=default, metadata={"argument": Argument(metavar, flags=("-o", "--output"))})


def flag(name: str, metavar: str = "", help: str = "", *, default: Any = MISSING, **more: Any) -> Any:
    """A switch has no metavar, and giving it reverses its default."""
    return field(default=default, metadata={"argument": Argument(metavar, help, (name,), **more)})


@dataclass(frozen=True, kw_only=True)
class Command(ABC):
    """The API takes the fields that have no default by their place, in this order."""

    shows_bone_map_after: ClassVar[str] = ""
    """The argument after which its function has that option in its signature, and not only among the keywords."""
    manual: ClassVar[str] = ""
    """Its page in docs/."""
    options: ClassVar[frozenset[str]] = frozenset()
    """The names of those in `Settings` that it takes."""
    is_in_api: ClassVar[bool] = True

    @abstractmethod
    def run(self, settings: Settings, report: Report) -> Steps[None]: ...

    @property
    def discards_scene(self) -> bool:
        """Whether it may empty Blender's open scene. If so, the API runs it in a second Blender."""
        return True

    @classmethod
    def name(cls) -> str:
        return cls.__module__.rpartition(".")[2]

    @classmethod
    def purpose(cls) -> str:
        return (cls.__doc__ or "").strip().splitlines()[0].removesuffix(".")

    @classmethod
    def arguments(cls) -> list[Argument]:
        return [_described(each.metadata["argument"], each.name, each.default, each.type) for each in fields(cls)]

    @classmethod
    def from_values(cls, values: Mapping[str, Any]) -> Self:
        declared = {argument.name: argument for argument in cls.arguments()}
        return cls(**{name: declared[name].converted(value) for name, value in values.items()})


def _described(argument: Argument, name: str, default: Any, annotation: Any) -> Argument:
    """`annotation` is a kind, a tuple of one kind, or a kind or None."""
    alternatives = get_args(annotation) if isinstance(annotation, UnionType) else (annotation,)
    kind = alternatives[0]
    is_list = get_origin(kind) is tuple
    if is_list:
        kind = get_args(kind)[0]
    return replace(
        argument,
        name=name,
        is_required=default is MISSING,
        default=default,
        kind=kind,
        is_list=is_list,
        may_be_none=NoneType in alternatives,
    )
