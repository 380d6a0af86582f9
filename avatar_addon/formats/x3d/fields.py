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
_NOTES = "avaport"
_LARGEST = 1e12
_STRING = re.compile(r'"((?:[^"\\]|\\.)*)"', re.DOTALL)


def add(parent: Element, tag: str, /, **fields: Any) -> Element:
    """A field that is None is left out. A list of text is an MFString."""
    node = etree.SubElement(parent, tag)
    for name, value in fields.items():
        if value is not None:
            node.set(name, _text_of(value))
    return node


def _text_of(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return " ".join('"' + item.replace("\\", "\\\\").replace('"', '\\"') + '"' for item in value)
    values = np.asarray(value).ravel()
    if values.dtype.kind in "iu":
        return " ".join(map(str, values.tolist()))
    return " ".join(map("{:.8g}".format, (values.round(12) + 0.0).tolist()))


def token(name: str) -> str:
    """As near to the name as an XML identifier can be."""
    plain = re.sub(r"[^A-Za-z0-9_]", "_", name)
    return plain if plain[:1].isalpha() else "n" + plain


def label(node: Element) -> str:
    """For messages."""
    name = node.get("DEF") or node.get("name")
    return f'{node.tag} "{name[:60]}"' if name else f"{node.tag} on line {node.sourceline}"


def numbers(node: Element, name: str, width: int = 1) -> Array:
    """(N, width), or (N,) for a width of 1."""
    try:
        values = np.array(node.get(name, "").replace(",", " ").split(), np.float64)
    except ValueError as error:
        raise DamagedFileError(f"the {name} of {label(node)} holds something that is no number") from error
    require((np.abs(values) < _LARGEST).all(), f"the {name} of {label(node)} holds an impossible number")
    require(len(values) % width == 0, f"the {name} of {label(node)} does not come in sets of {width} numbers")
    return values.reshape(-1, width) if width > 1 else values


def integers(node: Element, name: str) -> Array:
    values = numbers(node, name)
    require((values == values.round()).all(), f"the {name} of {label(node)} holds a number that is not whole")
    return values.astype(np.int64)


def vector(node: Element, name: str, *default: float) -> Array:
    values = numbers(node, name)
    require(len(values) in {0, len(default)}, f"the {name} of {label(node)} needs {len(default)} number(s)")
    return values if len(values) else np.array(default, float)


def number(node: Element, name: str, default: float) -> float:
    return float(vector(node, name, default)[0])


def flag(node: Element, name: str, default: bool) -> bool:
    return {"true": True, "false": False}.get(node.get(name, "").strip().lower(), default)


def strings(node: Element, name: str) -> list[str]:
    """An MFString. One that was saved without its quotes is a single string."""
    text = node.get(name, "").strip()
    if not text.startswith('"'):
        return [text] if text else []
    return [re.sub(r"\\(.)", r"\1", item) for item in _STRING.findall(text)]


def quaternions(axis_angles: Array) -> Array:
    return rotations.from_vector(unit(axis_angles[..., :3]) * axis_angles[..., 3:])


def axis_angles(turns: Array) -> Array:
    vectors = rotations.to_vector(turns)
    angles = length(vectors)[..., None]
    return np.concatenate([np.where(angles > 1e-12, unit(vectors), (0, 0, 1)), angles], axis=-1)


def add_notes(node: Element, **notes: Any) -> None:
    """What X3D has no field for. Other readers pass over it."""
    metadata = add(node, "MetadataSet", containerField="metadata", name=_NOTES)
    for name, value in notes.items():
        texts = [value] if isinstance(value, str) else value
        if isinstance(texts, list):
            add(metadata, "MetadataString", containerField="value", name=name, value=[escape(text) for text in texts])
        elif value is not None:
            add(metadata, "MetadataDouble", containerField="value", name=name, value=np.asarray(value, float))


def flattened(pairs: Iterable[tuple[str, str]]) -> list[str]:
    return [text for pair in pairs for text in pair]


class Notes:
    """The reading side of `add_notes`. It is false for a node that has none."""

    def __init__(self, node: Element | None) -> None:
        sets = [
            metadata
            for metadata in ([] if node is None else node.iterfind("MetadataSet"))
            if metadata.get("name") == _NOTES
        ]
        self._entries = {entry.get("name", ""): entry for metadata in sets for entry in metadata}

    def __bool__(self) -> bool:
        return bool(self._entries)

    def __contains__(self, name: str) -> bool:
        return name in self._entries

    def texts(self, name: str) -> list[str]:
        texts = (
            [unescape(text).replace("\0", "") for text in strings(self._entries[name], "value")] if name in self else []
        )
        limits.NAME_BYTES.check(max((len(text) for text in texts), default=0) if name == "name" else 0)
        return texts

    def text(self, name: str, default: Any = "") -> Any:
        return next(iter(self.texts(name)), default)

    def pairs(self, name: str) -> dict[str, str]:
        texts = self.texts(name)
        return dict(zip(texts[::2], texts[1::2], strict=False))

    def numbers(self, name: str) -> Array:
        return numbers(self._entries[name], "value") if name in self else np.zeros(0)

    def vector(self, name: str, *default: float) -> tuple[float, ...]:
        return tuple(vector(self._entries[name], "value", *default).tolist()) if name in self else default

    def number(self, name: str, default: float) -> float:
        return self.vector(name, default)[0]
