"""X3D's field types in the XML encoding, and Avaport's own notes among a node's metadata."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
from lxml import etree

from ...core import limits
from ...core.errors import DamagedFileError, require
from ...geometry import rotations
from ...geometry.arrays import Array, length, unit
from ..xml_text import Element, escape, unescape

Y_UP = rotations.affine(rotations.Z_TO_Y_UP, np.zeros(3))
"""(4, 4) from an avatar's world to X3D's."""
SHOWN_LETTERS = 60
"""A name or a description from a file is cut to this length for a message or a title."""

_NOTES = "avaport"
_LARGEST = 1e12
"""No real scene has a larger number, and the test also refuses infinity and NaN."""
_MOST_DECIMALS = 12
"""What lies beyond is rounding noise, which would turn a zero into eight digits and an exponent."""
_LEAST_ANGLE_RADIANS = 1e-12
"""A smaller rotation has no axis to speak of, and is written with X3D's default one."""
_STRING = re.compile(r'"((?:[^"\\]|\\.)*)"', re.DOTALL)


def add(parent: Element, tag: str, /, **fields: Any) -> Element:
    """Add a node. A field that is None is left out, and a list of text is an MFString."""
    node = etree.SubElement(parent, tag)
    for name, value in fields.items():
        if value is not None:
            set_field(node, name, value)
    return node


def set_field(node: Element, name: str, value: Any) -> None:
    node.set(name, _text_of(value))


def _text_of(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return " ".join(_quoted(item) for item in value)
    values = np.asarray(value).ravel()
    if values.dtype.kind in "iu":
        return " ".join(map(str, values.tolist()))
    values = values.round(_MOST_DECIMALS) + 0.0  # adding zero turns -0.0 into 0.0
    return " ".join(map("{:.8g}".format, values.tolist()))


def _quoted(text: str) -> str:
    escaped = text.replace("\\", "\\\\").replace('"', '\\"')
    return f'"{escaped}"'


def without_backslashes(text: str) -> str:
    """The inside of a quoted string, with its escapes resolved."""
    return re.sub(r"\\(.)", r"\1", text)


def token(name: str) -> str:
    """As near to the name as an XML identifier can be."""
    plain = re.sub(r"[^A-Za-z0-9_]", "_", name)
    return plain if plain[:1].isalpha() else "n" + plain


def label(node: Element) -> str:
    """How a message names a node."""
    name = node.get("DEF") or node.get("name")
    return f'{node.tag} "{name[:SHOWN_LETTERS]}"' if name else f"{node.tag} on line {node.sourceline}"


def words(node: Element, name: str) -> list[str]:
    """A field's values as text. To X3D a comma is white space."""
    return node.get(name, "").replace(",", " ").split()


def numbers(node: Element, name: str, width: int = 1) -> Array:
    """A field as (N, width) reals, or (N,) for a width of 1. One that is absent has no rows."""
    try:
        values = np.array(words(node, name), np.float64)
    except ValueError as error:
        raise DamagedFileError(f"the {name} of {label(node)} holds something that is no number") from error
    require((np.abs(values) < _LARGEST).all(), f"the {name} of {label(node)} holds an impossible number")
    require(len(values) % width == 0, f"the {name} of {label(node)} does not come in sets of {width} numbers")
    return values.reshape(-1, width) if width > 1 else values


def integers(node: Element, name: str) -> Array:
    """A field as (N,) int64."""
    values = numbers(node, name)
    require((values == values.round()).all(), f"the {name} of {label(node)} holds a number that is not whole")
    return values.astype(np.int64)


def vector(node: Element, name: str, *default: float) -> Array:
    """A field that has as many numbers as its default."""
    values = numbers(node, name)
    require(len(values) in {0, len(default)}, f"the {name} of {label(node)} needs {len(default)} number(s)")
    return values if len(values) else np.array(default, float)


def number(node: Element, name: str, default: float) -> float:
    return float(vector(node, name, default)[0])


def flag(node: Element, name: str, default: bool) -> bool:
    text = node.get(name, "").strip().lower()
    return {"true": True, "false": False}.get(text, default)


def strings(node: Element, name: str) -> list[str]:
    """An MFString. One that was saved without its quotes is a single string."""
    text = node.get(name, "").strip()
    if not text:
        return []
    if not text.startswith('"'):
        return [text]
    return [without_backslashes(item) for item in _STRING.findall(text)]


def quaternions(axis_angles: Array) -> Array:
    """(..., 4) from (..., 4) SFRotations: an axis of any length, and an angle in radians."""
    return rotations.from_vector(unit(axis_angles[..., :3]) * axis_angles[..., 3:])


def axis_angles(turns: Array) -> Array:
    """(..., 4) SFRotations in radians, from (..., 4) quaternions."""
    vectors = rotations.to_vector(turns)
    angles = length(vectors)[..., None]
    axes = np.where(angles > _LEAST_ANGLE_RADIANS, unit(vectors), (0, 0, 1))
    return np.concatenate([axes, angles], axis=-1)


def add_notes(node: Element, **notes: Any) -> None:
    """Store what X3D has no field for, where other readers pass over it.

    A note is a text, a list of texts, or numbers in anything but a list. One that is None is left out.
    """
    metadata = add(node, "MetadataSet", containerField="metadata", name=_NOTES)
    for name, value in notes.items():
        if isinstance(value, str):
            value = [value]
        if isinstance(value, list):
            add(metadata, "MetadataString", containerField="value", name=name, value=[escape(text) for text in value])
        elif value is not None:
            add(metadata, "MetadataDouble", containerField="value", name=name, value=np.asarray(value, float))


def flattened(pairs: Iterable[tuple[str, str]]) -> list[str]:
    """What `Notes.pairs` reads."""
    return [text for pair in pairs for text in pair]


class Notes:
    """The reading side of `add_notes`. It is false for a node that has none."""

    def __init__(self, node: Element | None) -> None:
        self._entries: dict[str, Element] = {}
        if node is None:
            return
        for metadata in node.iterfind("MetadataSet"):
            if metadata.get("name") == _NOTES:
                self._entries |= {entry.get("name", ""): entry for entry in metadata}

    def __bool__(self) -> bool:
        return bool(self._entries)

    def __contains__(self, name: str) -> bool:
        return name in self._entries

    def texts(self, name: str) -> list[str]:
        if name not in self:
            return []
        texts = [unescape(text).replace("\0", "") for text in strings(self._entries[name], "value")]
        if name == "name":
            limits.NAME_BYTES.check(max(map(len, texts), default=0))
        return texts

    def text(self, name: str, default: Any = "") -> Any:
        texts = self.texts(name)
        return texts[0] if texts else default

    def pairs(self, name: str) -> dict[str, str]:
        texts = self.texts(name)
        return dict(zip(texts[::2], texts[1::2], strict=False))

    def numbers(self, name: str) -> Array:
        """(N,)"""
        return numbers(self._entries[name], "value") if name in self else np.zeros(0)

    def vector(self, name: str, *default: float) -> tuple[float, ...]:
        if name not in self:
            return default
        return tuple(vector(self._entries[name], "value", *default).tolist())

    def number(self, name: str, default: float) -> float:
        return self.vector(name, default)[0]
