"""Parse a BVH file's HIERARCHY section into joints, and its text into numbers."""

import re
from dataclasses import dataclass, field

import numpy as np

from ...core import limits
from ...core.errors import DamagedFileError, require
from ...geometry.arrays import Array

_TOKEN = re.compile(
    r"""\s*(?:
        (?:ROOT|JOINT) \s+ (?P<name> [^\s{}] [^{}\n]{0,1024}? ) \s* \{
      | (?P<end> End\s+Site ) [^{}\n]{0,80} \s* \{
      | (?P<close> \} )
      | OFFSET (?P<offset> (?: [\s,;]+ [-+.\d] [^\s{}]* ){1,3} )
      | CHANNELS \s+ (?P<count> \d{1,2} ) (?P<channels> (?: [\s,;]+ [XYZ] (?:position|rotation|scale) )* )
    )""",
    re.IGNORECASE | re.VERBOSE,
)
_AT_MOST_ONE_INNER_COMMA = re.compile(r"[^,]+(,[^,]+)?")
_LARGEST_NUMBER = 1e12
_LONGEST_QUOTE = 40
"""Characters of the file that a message repeats."""
_QUOTE_WINDOW = 200
"""How far past a fault they are looked for."""
_OUTSIDE = -1
"""In place of a joint's index: no braces are open."""
ANCHOR_SUFFIX = "_Anchor"
"""Of a joint that only gives its one child a place of rest."""


@dataclass
class Joint:
    """Lengths are in the file's unit and axes."""

    name: str
    parent: int
    """An index; -1 for a root."""
    offset: Array = field(default_factory=lambda: np.zeros(3))
    """(3,) from its parent."""
    end: Array | None = None
    """(3,) from it to its End Site."""
    channels: dict[int, str] = field(default_factory=dict)
    """Such as "xrotation", by their column."""


def parse_joints(text: str, owner: str) -> list[Joint]:
    """From what follows the word HIERARCHY, parents first. `owner` names the file in messages."""
    joints: list[Joint] = []
    open_joints = [_OUTSIDE]
    in_end_site = False
    column_count = 0
    place = 0
    while place < len(text):
        token = _TOKEN.match(text, place)
        current = open_joints[-1]
        if not token or not _may_stand_here(token, current, in_end_site):
            quote = text[place : place + _QUOTE_WINDOW].strip()[:_LONGEST_QUOTE]
            raise DamagedFileError(f'"{quote.partition("{")[0]}" is out of place in its hierarchy')
        place = token.end()
        if token["name"]:
            limits.BONES.check(len(joints) + 1, owner)
            open_joints.append(len(joints))
            joints.append(Joint(token["name"].replace("\0", ""), current))
        elif token["end"]:
            in_end_site = True
        elif token["close"] and in_end_site:
            in_end_site = False
        elif token["close"]:
            open_joints.pop()
        elif token["offset"] and in_end_site:
            joints[current].end = _parse_offset(token["offset"])
        elif token["offset"]:
            joints[current].offset = _parse_offset(token["offset"])
        else:
            names = re.findall(r"\w+", token["channels"].lower())
            fault = f"a joint promises {token['count']} channels and names {len(names)}"
            require(len(names) == int(token["count"]), fault)
            joints[current].channels.update(enumerate(names, column_count))
            column_count += len(names)
    require(open_joints == [_OUTSIDE], "its braces do not pair up")
    return joints


def parse_numbers(text: str, width: int) -> Array:
    """(N,) all of them, from rows of `width`.

    Commas part the numbers, unless the first row has its `width` numbers with them as decimal marks.
    """
    text = text.replace(";", " ").lstrip(", \t\n")
    first_row = text.partition("\n")[0].split()
    has_decimal_commas = (
        "." not in text and len(first_row) % width == 0 and all(map(_AT_MOST_ONE_INNER_COMMA.fullmatch, first_row))
    )
    words = text.replace(",", "." if has_decimal_commas else " ").split()
    try:
        values = np.array(words, np.float64)
    except ValueError as error:
        _, _, quoted_word = str(error).rpartition(": ")
        raise DamagedFileError(f"{quoted_word[:_LONGEST_QUOTE]} is not a number") from error
    require(len(values), "a number is missing")
    require((np.abs(values) < _LARGEST_NUMBER).all(), "it holds a value that is not a number")
    return values


def _may_stand_here(token: re.Match[str], joint: int, in_end_site: bool) -> bool:
    if in_end_site:
        return bool(token["offset"] or token["close"])
    return joint != _OUTSIDE or bool(token["name"])


def _parse_offset(text: str) -> Array:
    """(3,)"""
    offset = parse_numbers(text.replace("\n", " "), 3)
    require(len(offset) == 3, f"an OFFSET has {len(offset)} numbers")
    return offset
