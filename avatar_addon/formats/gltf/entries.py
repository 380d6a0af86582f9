"""A glTF's JSON, read with every type and index checked, so that a fault is named by its place."""

from collections.abc import Collection, Iterator
from typing import Any

from ...core.errors import DamagedFileError, require

LONGEST_NAME = 200
"""Characters. Longer names are cut."""
LONGEST_QUOTED_KEY = 60
"""Characters of a key that a message repeats."""
_LONGEST_QUOTED_VALUE = 40
_LARGEST_NUMBER = 1e15
"""Below it, a float holds every whole number exactly."""
_NO_INDEX = -1
"""As VRM 0.x writes it."""


class Entry:
    """One JSON object. What is absent or null reads as empty, or as the default.

    An index is checked `among` one of the file's lists, such as "nodes", or else against a count.
    """

    def __init__(self, values: Any, place: str = "", root: "Entry | None" = None) -> None:
        require(isinstance(values, dict), f"{place or 'its JSON'} is no object")
        self.values: dict[str, Any] = values
        self.place = place
        """For messages, such as "meshes[0].primitives[2]"."""
        self.root = root or self
        self._rows: dict[tuple[str, int], Entry] = {}
        self.asked: dict[int, set[str]] = root.asked if root else {}
        """The keys that have been read from each of the file's objects, by the `id` of its values."""
        self.ignored: set[int] = root.ignored if root else set()
        """The `id` of each object that makes no difference to what a viewer shows."""

    def __contains__(self, name: str) -> bool:
        return self.values.get(name) is not None

    def __iter__(self) -> Iterator[str]:
        return (name for name in self.values if name in self)

    def ignore(self, *names: str) -> None:
        """State that these keys, or else the whole object, make no difference to what a viewer shows."""
        if not names:
            self.ignored.add(id(self.values))
        for name in names:
            value = self._value(name)
            if isinstance(value, dict):
                self.ignored.add(id(value))

    def fault(self, name: str, words: str) -> DamagedFileError:
        return DamagedFileError(f"{self._place_of(name)} {words}")

    def table(self, *names: str) -> "Entry":
        """The object that these keys lead to, one inside the other."""
        entry = self
        for name in names:
            values = entry._get(name, dict, {}, "object")
            entry = Entry(values, entry._place_of(name), self.root)
        return entry

    def extension(self, name: str) -> "Entry | None":
        extensions = self.table("extensions")
        return extensions.table(name) if name in extensions else None

    def rows(self, name: str) -> "list[Entry]":
        """A list of objects."""
        return [self.row(name, index) for index in range(self.count(name))]

    def row(self, name: str, index: int) -> "Entry":
        if (name, index) not in self._rows:
            place = f"{self._place_of(name)}[{index}]"
            self._rows[name, index] = Entry(self._list(name)[index], place, self.root)
        return self._rows[name, index]

    def count(self, name: str) -> int:
        """The length of a list."""
        return len(self._list(name))

    def name(self) -> str:
        return self.text("name")[:LONGEST_NAME]

    def text(self, name: str, default: str = "") -> str:
        return valid_text(self._get(name, str, default, "text"))

    def texts(self, name: str) -> list[str]:
        return [valid_text(str(each)) for each in self._list(name)]

    def flag(self, name: str) -> bool:
        return bool(self._get(name, bool, False, "true or false"))

    def choice(self, name: str, options: Collection[str], default: str) -> Any:
        """One of the options, which the file may spell in any case of letters."""
        wanted = self.text(name).strip() or default
        for option in options:
            if option.lower() == wanted.lower():
                return option
        stated = self.text(name)[:_LONGEST_QUOTED_VALUE]
        raise self.fault(name, f'is "{stated}", where one of {", ".join(options)} is needed')

    def number(self, name: str, default: float) -> float:
        return default if self._value(name) is None else self._number(name, self.values[name])

    def numbers(self, name: str, *default: float) -> Any:
        """A tuple as long as the default, or of any length if there is none."""
        values = tuple(self._number(name, each) for each in self._list(name))
        if not values:
            return tuple(map(float, default))
        if len(values) < len(default):
            raise self.fault(name, f"needs {len(default)} numbers")
        return values[: len(default)] if default else values

    def size(self, name: str, default: int = 0) -> int:
        """A whole number that is not negative."""
        value = self._value(name)
        if type(value) is int and 0 <= value < _LARGEST_NUMBER:
            return value
        number = self.number(name, default)
        if number < 0 or number % 1:
            raise self.fault(name, "is no count")
        return int(number)

    def index(self, name: str, among: str | int) -> int | None:
        value = self._value(name)
        if value in (None, _NO_INDEX):
            return None
        return self._index(name, value, among)

    def required_index(self, name: str, among: str | int) -> int:
        index = self.index(name, among)
        if index is None:
            raise self.fault(name, "is missing")
        return index

    def indices(self, name: str, among: str | int) -> list[int]:
        return [self._index(name, each, among) for each in self._list(name) if each != _NO_INDEX]

    def target(self, name: str, among: str) -> "Entry":
        """The object that a required index points at."""
        return self.root.row(among, self.required_index(name, among))

    def _index(self, name: str, value: Any, among: str | int) -> int:
        count = self.root.count(among) if isinstance(among, str) else among
        if type(value) is int and 0 <= value < count:
            return value
        index = self._number(name, value)
        if not 0 <= index < count or index % 1:
            raise self.fault(name, f"is {index:g}, which is out of range: there are {count}")
        return int(index)

    def _number(self, name: str, value: Any) -> float:
        is_usable = isinstance(value, int | float) and abs(value) < _LARGEST_NUMBER  # false for NaN too
        if not is_usable:
            raise self.fault(name, "is not a number")
        return float(value)

    def _value(self, name: str) -> Any:
        self.asked.setdefault(id(self.values), set()).add(name)
        return self.values.get(name)

    def _list(self, name: str) -> list[Any]:
        values: list[Any] = self._get(name, list, [], "list")
        return values

    def _get(self, name: str, kind: type, default: Any, kind_in_words: str) -> Any:
        value = self._value(name)
        if value is None:
            return default
        if not isinstance(value, kind):
            raise self.fault(name, f"is no {kind_in_words}")
        return value

    def _place_of(self, name: str) -> str:
        place = f"{self.place}.{name[:LONGEST_QUOTED_KEY]}"
        return place.removeprefix(".").removeprefix("extensions.")


def valid_text(text: str) -> str:
    """JSON can spell a NUL and half a surrogate pair, which no name can hold."""
    return text.encode(errors="replace").decode().replace("\0", "")
