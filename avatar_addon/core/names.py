"""Keep names apart, as Blender does."""

from collections import Counter
from collections.abc import Iterable, Sequence

_LONGEST_STEM_BYTES = 59
"""Blender holds 63, and the number takes 4."""


def distinct(names: Sequence[str], taken: Iterable[str] = (), separator: str = ".") -> list[str]:
    """A name that is taken or repeated becomes the first of name.001, name.002 and so on that nothing else has."""
    given = set(taken)
    avoided = given.union(names)  # a number must not take the name of one that comes later
    numbers = Counter[str]()
    result = []
    for name in names:
        if name in given:
            stem = name.encode()[:_LONGEST_STEM_BYTES].decode(errors="ignore")
            while name in avoided:
                numbers[stem] += 1
                name = f"{stem}{separator}{numbers[stem]:03}"
        result.append(name)
        given.add(name)
        avoided.add(name)
    return result


def free_name(name: str, taken: Iterable[str]) -> str:
    return distinct([name], taken)[0]
