"""A glTF's JSON, read with every type and index checked, so that a fault is named by its place."""

from collections.abc import Collection, Iterator
from typing import Any

from ...core.errors import DamagedFileError, require

_LARGEST = 1e15


class Entry:
    """One JSON object. What is absent or null reads as empty, or as the default."""

    def __init__(self, values: Any, place: str = "", root: "Entry | None" = None) -> None:
        require(isinstance(values, dict), f"{place or 'its JSON'} is no object")
        self.values: dict[str, Any] = values
        self.place, self.root = place, root or self
        self._rows: dict[tuple[str, int], Entry] = {}

    def __contains__(self, name: str) -> bool:
        return self.values.get(name) is not None

    def __iter__(self) -> Iterator[str]:
        return (name for name in self.values if name in self)

    def fault(self, name: str, words: str) -> DamagedFileError:
        return DamagedFileError(f"{self._place_of(name)} {words}")

    def table(self, *names: str) -> "Entry":
        entry = self
        for name in names:
            entry = Entry(entry._get(name, dict, {}, "object"), entry._place_of(name), self.root)
        return entry

    def extension(self, name: str) -> "Entry | None":
        return self.table("extensions", name) if name in self.table("extensions") else None

    def rows(self, name: str) -> "list[Entry]":
        return [self.row(name, index) for index in range(self.count(name))]

    def row(self, name: str, index: int) -> "Entry":
        if (name, index) not in self._rows:
            self._rows[name, index] = Entry(self._list(name)[index], f"{self._place_of(name)}[{index}]", self.root)
        return self._rows[name, index]

    def count(self, name: str) -> int:
        return len(self._list(name))

    def text(self, name: str, default: str = "") -> str:
        return _plain(self._get(name, str, default, "text"))

    def texts(self, name: str) -> list[str]:
        return [_plain(str(each)) for each in self._list(name)]

    def flag(self, name: str) -> bool:
        return bool(self._get(name, bool, False, "true or false"))

    def choice(self, name: str, options: Collection[str], default: str) -> Any:
        """In any case of letters."""
        wanted = self.text(name).strip().lower() or default.lower()
        if not (found := next((option for option in options if option.lower() == wanted), None)):
            raise self.fault(name, f'is "{self.text(name)[:40]}", where one of {", ".join(options)} is needed')
        return found

    def number(self, name: str, default: float) -> float:
        return self._number(name, self.values[name]) if name in self else default

    def numbers(self, name: str, *default: float) -> Any:
        """A tuple as long as the default, or of any length if there is none."""
        values = tuple(self._number(name, each) for each in self._list(name))
        if values and len(values) < len(default):
            raise self.fault(name, f"needs {len(default)} numbers")
        return (values[: len(default)] if default else values) or tuple(map(float, default))

    def size(self, name: str, default: int = 0) -> int:
        if type(value := self.values.get(name, default)) is int and 0 <= value < _LARGEST:
            return value
        if (value := self.number(name, default)) < 0 or value % 1:
            raise self.fault(name, "is no count")
        return int(value)

    def index(self, name: str, among: str | int) -> int | None:
        """Into one of the file's lists, or below a count. VRM 0.x writes -1 for none."""
        return None if (value := self.values.get(name)) in (None, -1) else self._index(name, value, among)

    def need(self, name: str, among: str | int) -> int:
        if (index := self.index(name, among)) is None:
            raise self.fault(name, "is missing")
        return index

    def indices(self, name: str, among: str | int) -> list[int]:
        return [self._index(name, each, among) for each in self._list(name) if each != -1]

    def target(self, name: str, among: str) -> "Entry":
        return self.root.row(among, self.need(name, among))

    def _index(self, name: str, value: Any, among: str | int) -> int:
        count = self.root.count(among) if isinstance(among, str) else among
        if type(value) is int and 0 <= value < count:
            return value
        if not 0 <= (index := self._number(name, value)) < count or index % 1:
            raise self.fault(name, f"is {index:g}, which is out of range: there are {count}")
        return int(index)

    def _number(self, name: str, value: Any) -> float:
        if not isinstance(value, int | float) or not abs(value) < _LARGEST:
            raise self.fault(name, "is not a number")
        return float(value)

    def _list(self, name: str) -> list[Any]:
        values: list[Any] = self._get(name, list, [], "list")
        return values

    def _get(self, name: str, kind: type, default: Any, word: str) -> Any:
        if (value := self.values.get(name)) is not None and not isinstance(value, kind):
            raise self.fault(name, f"is no {word}")
        return default if value is None else value

    def _place_of(self, name: str) -> str:
        return f"{self.place}.{name[:60]}".removeprefix(".").removeprefix("extensions.")


def _plain(text: str) -> str:
    """JSON can spell a NUL and half a surrogate pair, which no name can hold."""
    return text.encode(errors="replace").decode().replace("\0", "")
