"""Read TOML as people save it, and report mistakes by key."""

import os
import re
import tomllib
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from .errors import AvaportError, DamagedFileError, SettingsError
from .text import utf8_text

_MOST_BYTES = 1_000_000
_MOST_KEYS_LISTED = 20
_KINDS = {
    str: "text in quotes",
    float: "a number",
    int: "a whole number",
    bool: "true or false",
    list: "a list",
    dict: "a table",
}
_NEEDED: Any = object()
"""As a default: the key must be there."""


class Table:
    """Keys match whatever their case, and with hyphens for underscores."""

    def __init__(self, values: dict[str, Any], file: Path, path: str = "") -> None:
        """`path` leads to this table within the file, as in "clip[2]."."""
        self.values = values
        self.file = file
        self.path = path
        self._plain = {_plain(key): value for key, value in values.items()}

    @staticmethod
    def read(file: Path) -> "Table":
        try:
            with file.open("rb") as stream:
                data = stream.read(_MOST_BYTES + 1)
            if len(data) > _MOST_BYTES:
                raise AvaportError(f'"{file}" is over {_MOST_BYTES:,} bytes, too long for its kind; check the path.')
            return Table(tomllib.loads(utf8_text(data)), file)
        except OSError as error:
            raise AvaportError(f'"{file}" cannot be read ({error.strerror}); check the path.') from error
        except DamagedFileError as error:
            raise AvaportError(f'"{file}" is not valid TOML: {error}.') from error
        except (RecursionError, ValueError) as error:
            raise AvaportError(
                f"\"{file}\" is not valid TOML ({error}); correct it, and write any paths with / or in 'single quotes'."
            ) from error

    def fault(self, key: str, problem: str) -> AvaportError:
        stop = "" if problem.endswith("?") else "."
        return AvaportError(f'In "{self.file}", {self.path}{key} {problem}{stop}')

    def allow(self, keys: Iterable[str]) -> None:
        known = {_plain(key): key for key in keys}
        spellings: dict[str, str] = {}
        for key in self.values:
            first = spellings.setdefault(_plain(key), key)
            if first != key:
                raise self.fault(key, f"repeats {first}; remove one of them")
            if _plain(key) in known:
                continue
            near = get_close_matches(_plain(key), known, n=1)
            if near:
                raise self.fault(key, f"is unknown; did you mean {known[near[0]]}?")
            choices = list(known.values())[:_MOST_KEYS_LISTED]
            raise self.fault(key, f"is unknown; use {', '.join(choices)}")

    def get(self, key: str, kind: type, default: Any = _NEEDED) -> Any:
        if _plain(key) not in self._plain:
            if default is _NEEDED:
                raise self.fault(key, f"is missing; give it {_KINDS[kind]}")
            return default
        value = self._plain[_plain(key)]
        is_whole_for_float = kind is float and type(value) is int
        if type(value) is not kind and not is_whole_for_float:
            raise self.fault(key, f"must be {_KINDS[kind]}")
        return value

    def raw(self, key: str) -> Any:
        """Of any kind."""
        return self._plain[_plain(key)]

    def number(self, key: str, low: float, high: float, default: Any = _NEEDED, kind: type = float) -> Any:
        value = self.get(key, kind, default)
        if value is not default and not low <= value <= high:
            raise self.fault(key, f"must be from {low:g} to {high:g}")
        return value

    def choice(self, key: str, options: Iterable[str], default: Any = _NEEDED) -> Any:
        value = self.get(key, str, default)
        if value is default:
            return value
        match = next((option for option in options if option.lower() == value.strip().lower()), None)
        if match is None:
            raise self.fault(key, f"must be one of {', '.join(options)}")
        return match

    def table(self, key: str) -> "Table":
        return Table(self.get(key, dict, {}), self.file, f"{self.path}{key}.")

    def tables(self, key: str) -> list["Table"]:
        rows = self.get(key, list, [])
        if not all(isinstance(row, dict) for row in rows):
            raise self.fault(key, f"must be written as [[{key}]] sections")
        return [Table(row, self.file, f"{self.path}{key}[{number}].") for number, row in enumerate(rows, 1)]

    def __contains__(self, key: str) -> bool:
        return _plain(key) in self._plain


def _plain(key: str) -> str:
    return key.lower().replace("-", "_")


def _run_together(name: str) -> str:
    """So that "Second Life" finds second-life."""
    return re.sub(r"[\s_-]", "", name.lower())


def users_folder(name: str) -> Path:
    return Path(os.environ.get("AVAPORT_HOME") or os.path.expanduser("~/.config/avaport"), name)  # noqa: PTH111


def files_by_name(kind: str, built_in: Path) -> dict[str, Path]:
    """The data files of one kind by name: ours, and the user's from the folder that is named after the kind."""
    files = {}
    for folder in (built_in, users_folder(f"{kind}s")):
        for path in sorted(folder.glob("*.[tT][oO][mM][lL]")):
            files[path.stem.lower()] = path
    return files


def find(kind: str, name: str, built_in: Path) -> Table:
    """By name, or by path."""
    files = files_by_name(kind, built_in)
    loosely = {_run_together(each): path for each, path in files.items()}
    path = files.get(name.lower()) or loosely.get(_run_together(name))
    if path:
        return Table.read(path)
    if name.lower().endswith(".toml"):
        return Table.read(Path(name))
    raise SettingsError(f'There is no {kind} named "{name}"; give a .toml file, or one of {", ".join(files)}.')
