"""Find the arrays of numbers in XML text, cut them out, and put them back. No tree is built.

What is left of the text is its template. In that, byte 1 is a hole for a number, and bytes 2 and 3 enclose the index of
the run that fills the following holes. XML itself forbids all three.
"""

import re
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from io import BytesIO
from typing import Any, TypeAlias

from lxml import etree

from ...core.errors import DamagedFileError, require
from ...core.limits import Limit

DEPTH = Limit("levels of nested elements", 256)

_LONG_BYTES = 100
"""A longer list of numbers is a run of its own. Of any attribute, only so much is kept for telling what arrays are."""
_FEW_NUMBERS = 24
"""A run of records with no more than these is left as text, since each coded array also costs its description."""
_DESCRIBING_ELEMENTS = {"input", "accessor", "param", "technique_common"}

_MARKUP = re.compile(
    rb"""<(?:
        !--.*?(?:-->|\Z)
        | !\[CDATA\[.*?(?:]]>|\Z)
        | \?.*?(?:\?>|\Z)
        | ![^<>\[]*+[>\[]  # a declaration, up to its end or to the start of its inner part
        | (?P<closing>/?) (?P<name>[^\s/<>]++) (?P<attributes>(?:[^<>"']++|"[^"<]*+"|'[^'<]*+')*+) >
    )""",
    re.DOTALL | re.VERBOSE,
)
"""A tag, or else something that is passed over: a comment, CDATA, a processing instruction or a declaration."""
_ATTRIBUTE = re.compile(rb"""\s([^\s=]++)\s*+=\s*+(?:"([^"]*+)"|'([^']*+)')""")
"""Its name, and then its value in one of two groups, by the kind of quotes."""
_NUMBERS = re.compile(rb"[\s,]*+(?:[-+]?+(?:\d++\.?+\d*+|\.\d++)(?:[eE][-+]?+\d{1,3}+)?+(?:[\s,]++|\Z))++")
_TOKEN = re.compile(rb"[^\s,]+")
_HOLE = b"\x01"
_RUN_MARK = b"\x02%d\x03"
_ANY_RUN_MARK = re.compile(rb"\x02(\d{1,9})\x03")

_Lists: TypeAlias = dict[str, tuple[int, int]]
"""Where each of an element's lists of numbers starts and ends, by attribute; "" is for the element's text."""


@dataclass
class Element:
    """An element, as far as arrays need to know it."""

    name: str
    attributes: dict[str, str]
    parent: "Element | None"
    children: list["Element"] = field(default_factory=list)
    """Only those that describe COLLADA's arrays."""

    @property
    def path(self) -> str:
        return f"{self.parent.name}/{self.name}" if self.parent else self.name


@dataclass
class Run:
    """One long list of numbers, or the few in each of many elements that are alike, which are its records."""

    element: Element
    """The first that holds some of it."""
    fields: tuple[str, ...]
    """The attributes that hold it; "" for the element's text."""
    spans: array = field(default_factory=lambda: array("q"))
    """The start and the end of each list in the text, in turn."""
    records: int = 0
    """0 for one long list."""

    def bounds(self) -> Iterator[tuple[int, int]]:
        return zip(self.spans[::2], self.spans[1::2], strict=True)

    def tokens(self, text: bytes) -> list[bytes]:
        return tokens_in(text[start:end] for start, end in self.bounds())


def tokens_in(lists: Iterable[bytes]) -> list[bytes]:
    return b" ".join(lists).replace(b",", b" ").split()


class _EmptyTarget:
    """A parser target that asks for nothing, so that lxml builds no tree."""

    def close(self) -> None: ...


def require_well_formed(text: bytes, listener: Any = None) -> None:
    """`listener` is a parser target of lxml's. Entities are neither resolved nor fetched."""
    target: Any = listener or _EmptyTarget()
    parser = etree.XMLParser(target=target, resolve_entities=False, no_network=True, load_dtd=False, huge_tree=True)
    try:
        etree.parse(BytesIO(text), parser)
    except etree.XMLSyntaxError as error:
        raise DamagedFileError(f"it is not well-formed XML ({error.msg})") from error


def runs_in(text: bytes, owner: str) -> tuple[str, list[Run]]:
    """The root's name, and the runs in the order of their beginnings."""
    collector = _RunCollector()
    root_name = ""
    parent = Element("", {}, None)
    depth = 0
    for tag in _MARKUP.finditer(text):
        closing, qualified_name, attributes = tag.groups()
        if not qualified_name:
            continue
        if closing:
            parent = parent.parent or parent
            depth -= 1
            continue
        element = Element(qualified_name.rpartition(b":")[2].decode("latin-1"), {}, parent)
        root_name = root_name or element.name
        is_collada = root_name == "COLLADA"
        is_empty = attributes.endswith(b"/")
        lists = _read_element(text, tag, element, is_collada, is_empty)
        if lists:
            collector.add(parent, element, lists)
        if is_collada and element.name in _DESCRIBING_ELEMENTS:
            parent.children.append(element)
        if not is_empty:
            parent = element
            depth = DEPTH.check(depth + 1, owner)
    return root_name, [run for run in collector.runs if _is_worth_coding(run, text)]


def _read_element(text: bytes, tag: re.Match[bytes], element: Element, is_collada: bool, is_empty: bool) -> _Lists:
    """Fill in the attributes of the element that a tag opens, and find its lists. COLLADA has them only in text."""
    lists = {}
    for attribute in _ATTRIBUTE.finditer(text, *tag.span("attributes")):
        name = attribute[1].decode("latin-1")
        start, end = attribute.span(attribute.lastindex or 2)
        element.attributes[name] = text[start : min(end, start + _LONG_BYTES)].decode("latin-1")
        if not is_collada and _NUMBERS.fullmatch(text, start, end):
            lists[name] = (start, end)
    if not is_empty:
        start = tag.end()
        end = text.find(b"<", start)
        has_decimal_commas = is_collada and text.find(b",", start, end) >= 0
        if not has_decimal_commas and _NUMBERS.fullmatch(text, start, end):
            lists[""] = (start, end)
    return lists


class _RunCollector:
    def __init__(self) -> None:
        self.runs: list[Run] = []
        self._by_kind: dict[tuple[str, ...], Run] = {}
        """The runs of records, by the names of the parent, of the element, and of its fields."""

    def add(self, parent: Element, element: Element, lists: _Lists) -> None:
        """A long list becomes a run, and the short ones together a record. Matrices are records, however long."""
        short = {}
        for name, (start, end) in lists.items():
            if end - start > _LONG_BYTES and element.name != "matrix":
                self.runs.append(Run(element, (name,), array("q", (start, end))))
            else:
                short[name] = (start, end)
        if not short:
            return
        kind = (parent.name, element.name, *short)
        if kind not in self._by_kind:
            self._by_kind[kind] = Run(element, tuple(short))
            self.runs.append(self._by_kind[kind])
        run = self._by_kind[kind]
        for span in short.values():
            run.spans.extend(span)
        run.records += 1


def _is_worth_coding(run: Run, text: bytes) -> bool:
    if not run.records:
        return True
    list_count = len(run.spans) // 2  # each has a number, so a long run need not be split into tokens
    return list_count > _FEW_NUMBERS or len(run.tokens(text)) > _FEW_NUMBERS


def template_of(text: bytes, runs: Iterable[Run]) -> bytes:
    """The text with a hole for each number, and a mark wherever holes of another run begin."""
    sites = []
    for index, run in enumerate(runs):
        sites += [(start, end, index) for start, end in run.bounds()]
    template = BytesIO()
    position = 0
    current_run = -1
    for start, end, index in sorted(sites):
        template.write(text[position:start])
        if index != current_run:
            template.write(_RUN_MARK % index)
        template.write(_TOKEN.sub(_HOLE, text[start:end]))
        position = end
        current_run = index
    return template.getvalue() + text[position:]


def is_like(first: bytes, second: bytes) -> bool:
    """Whether two lists have as many numbers, with the same spaces between."""
    return bool(_NUMBERS.fullmatch(second)) and _TOKEN.sub(_HOLE, first) == _TOKEN.sub(_HOLE, second)


def filled(template: bytes, tokens: list[list[bytes]]) -> Iterator[bytes]:
    """The text in pieces, from its template and the tokens of each run."""
    beginning, *marked = _ANY_RUN_MARK.split(template)
    yield beginning
    used = [0] * len(tokens)
    for index, piece in zip(map(int, marked[::2]), marked[1::2], strict=True):
        require(index < len(tokens), "its arrays do not fit its text")
        start = used[index]
        end = start + piece.count(_HOLE)
        require(end <= len(tokens[index]), "its arrays do not fit its text")
        as_format = piece.replace(b"%", b"%%").replace(_HOLE, b"%s")
        yield as_format % tuple(tokens[index][start:end])
        used[index] = end
