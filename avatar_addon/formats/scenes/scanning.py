"""Find the arrays of numbers in XML text, cut them out, and put them back. No tree is built."""

import re
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from io import BytesIO
from typing import Any

from lxml import etree

from ...core.errors import DamagedFileError, require
from ...core.limits import Limit

DEPTH = Limit("levels of nested elements", 256)
_LEAST_NUMBERS, _LONG_BYTES = 24, 100
_PIECE = re.compile(
    rb"<(?:!--.*?(?:-->|\Z)|!\[CDATA\[.*?(?:]]>|\Z)|\?.*?(?:\?>|\Z)|![^<>\[]*+[>\[]|"
    rb"""(/?)([^\s/<>]++)((?:[^<>"']++|"[^"<]*+"|'[^'<]*+')*+)>)""",
    re.DOTALL,
)
_ATTRIBUTE = re.compile(rb"""\s([^\s=]++)\s*+=\s*+(?:"([^"]*+)"|'([^']*+)')""")
_NUMBERS = re.compile(rb"[\s,]*+(?:[-+]?+(?:\d++\.?+\d*+|\.\d++)(?:[eE][-+]?+\d{1,3}+)?+(?:[\s,]++|\Z))++")
_TOKEN = re.compile(rb"[^\s,]+")
_SWITCH = re.compile(rb"\x02(\d{1,9})\x03")
_HOLE = b"\x01"


@dataclass
class Place:
    """An element, as far as arrays need to know it."""

    name: str
    attributes: dict[str, str]
    parent: "Place | None"
    children: list["Place"] = field(default_factory=list)
    """Only those that describe COLLADA's arrays."""

    @property
    def path(self) -> str:
        return f"{self.parent.name}/{self.name}" if self.parent else self.name


@dataclass
class Run:
    """One long list of numbers, or the few in each of many elements that are alike."""

    place: Place
    fields: tuple[str, ...]
    """The attributes that hold it; "" for the element's text."""
    spans: array = field(default_factory=lambda: array("q"))
    records: int = 0

    def tokens(self, text: bytes) -> list[bytes]:
        parts = (text[start:end] for start, end in zip(self.spans[::2], self.spans[1::2], strict=True))
        return b" ".join(parts).replace(b",", b" ").split()


class _Nothing:
    def close(self) -> None: ...


def require_well_formed(text: bytes, listener: Any = None) -> None:
    """`listener` is a parser target of lxml's. Entities are neither resolved nor fetched."""
    target: Any = listener or _Nothing()
    parser = etree.XMLParser(target=target, resolve_entities=False, no_network=True, load_dtd=False, huge_tree=True)
    try:
        etree.parse(BytesIO(text), parser)
    except etree.XMLSyntaxError as error:
        raise DamagedFileError(f"it is not well-formed XML ({error.msg})") from error


def runs_in(text: bytes, owner: str) -> tuple[str, list[Run]]:
    """The root's name, and the runs in the order of their beginnings."""
    runs, records, top, depth, root = list[Run](), dict[tuple[object, ...], Run](), Place("", {}, None), 0, ""
    for tag in _PIECE.finditer(text):
        if not tag[2]:
            continue
        if tag[1]:
            top, depth = top.parent or top, depth - 1
            continue
        is_empty, place, spans = tag[3].endswith(b"/"), Place(tag[2].rpartition(b":")[2].decode("latin-1"), {}, top), {}
        root = root or place.name
        for attribute in _ATTRIBUTE.finditer(text, *tag.span(3)):
            name, (start, end) = attribute[1].decode("latin-1"), attribute.span(attribute.lastindex or 2)
            place.attributes[name] = text[start : min(end, start + _LONG_BYTES)].decode("latin-1")
            if root != "COLLADA" and _NUMBERS.fullmatch(text, start, end):
                spans[name] = start, end
        inside = tag.end(), text.find(b"<", tag.end())
        has_decimal_commas = root == "COLLADA" and text.find(b",", *inside) >= 0
        if not is_empty and not has_decimal_commas and _NUMBERS.fullmatch(text, *inside):
            spans[""] = inside
        if root == "COLLADA" and place.name in {"input", "accessor", "param", "technique_common"}:
            top.children.append(place)
        for name in [
            name for name, (start, end) in spans.items() if end - start > _LONG_BYTES and place.name != "matrix"
        ]:
            runs.append(Run(place, (name,), array("q", spans.pop(name))))
        if spans:
            if (key := (top.name, place.name, *spans)) not in records:
                runs.append(records.setdefault(key, Run(place, tuple(spans))))
            records[key].spans.extend(end for span in spans.values() for end in span)
            records[key].records += 1
        if not is_empty:
            top, depth = place, DEPTH.check(depth + 1, owner)
    return root, [
        run
        for run in runs
        if len(run.spans) > 2 * _LEAST_NUMBERS or not run.records or len(run.tokens(text)) > _LEAST_NUMBERS
    ]


def frame_of(text: bytes, runs: Iterable[Run]) -> bytes:
    """The text with a hole for each number, and a mark wherever holes of another run begin."""
    sites = sorted(
        (start, end, n)
        for n, run in enumerate(runs)
        for start, end in zip(run.spans[::2], run.spans[1::2], strict=True)
    )
    frame, done, last = BytesIO(), 0, -1
    for start, end, number in sites:
        frame.write(
            text[done:start] + (b"\x02%d\x03" % number if number != last else b"") + _TOKEN.sub(_HOLE, text[start:end])
        )
        done, last = end, number
    return frame.getvalue() + text[done:]


def is_like(first: bytes, second: bytes) -> bool:
    """Whether two lists have as many numbers, with the same spaces between."""
    return bool(_NUMBERS.fullmatch(second)) and _TOKEN.sub(_HOLE, first) == _TOKEN.sub(_HOLE, second)


def filled(frame: bytes, tokens: list[list[bytes]]) -> Iterator[bytes]:
    first, *rest = _SWITCH.split(frame)
    used = [0] * len(tokens)
    yield first
    for number, part in zip(map(int, rest[::2]), rest[1::2], strict=True):
        count = part.count(_HOLE)
        require(number < len(tokens) and used[number] + count <= len(tokens[number]), "its arrays do not fit its text")
        yield part.replace(b"%", b"%%").replace(_HOLE, b"%s") % tuple(
            tokens[number][used[number] : used[number] + count]
        )
        used[number] += count
