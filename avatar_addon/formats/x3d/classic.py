"""Read VRML97 and X3D's classic encoding into the tree that X3D's XML would give.

The parser descends recursively, and knows no node's fields: a value's first letter tells whether it is text, which
becomes an attribute, or a node, which becomes a child with a `containerField`.
"""

import re

from lxml import etree

from ...core.errors import DamagedFileError
from ..xml_text import Element
from .classic_prototypes import IS_PREFIX, PLAIN_NAME, RENAMED_FIELDS, Expander, NodeCount, Port, Prototype, add_route
from .classic_tokens import Tokens, unquoted

_MOST_DEPTH = 200
"""Each level takes a few calls, and Python's stack must hold them all."""
_LAST_SOURCE_LINE = 65535
"""libxml2 keeps an element's line in 16 bits."""
_NOT_IN_XML = re.compile(r"[\0-\x08\x0b-\x1f\ufffe\uffff]")
_ACCESS_WITH_VALUE = ("field", "exposedField", "initializeOnly", "inputOutput")
_ACCESS_TYPES = (*_ACCESS_WITH_VALUE, "eventIn", "eventOut", "inputOnly", "outputOnly")
_HANIM_KINDS = ("Humanoid", "Joint", "Segment", "Site", "Displacer")
_SINGLE_STRINGS = {"name", "version", "description", "title", "mapping", "alphaMode"}
"""The fields that XML writes without quotes."""


def parse(text: str) -> Element:
    root = _Parser(_NOT_IN_XML.sub(" ", text)).read_document()
    # XML states the type of a node that it uses again, and the classic encoding does not.
    tags = {node.get("DEF"): node.tag for node in root.iter() if node.get("DEF")}
    for node in list(root.iter("USE")):
        node.tag = tags.get(node.get("USE"), "Group")
    return root


def hanim_tag(kind: str) -> str | None:
    """HAnimJoint for Joint or HAnimJoint, and so on. None for a kind of node that is not H-Anim's."""
    bare = kind.removeprefix("HAnim")
    return "HAnim" + bare if bare in _HANIM_KINDS else None


class _Parser:
    def __init__(self, text: str) -> None:
        self._tokens = Tokens(text)
        self._nodes = NodeCount()
        self._expander = Expander(self._nodes)
        self._prototypes: dict[str, Prototype] = {}
        self._names: dict[str, str] = {}
        """What each name means at this point. One that is defined again gets another in the tree."""

    def read_document(self) -> Element:
        root = etree.Element("X3D")
        head = etree.SubElement(root, "head")
        scene = etree.SubElement(root, "Scene")
        tokens = self._tokens
        while tokens.peek():
            if tokens.accept_word("PROFILE") or tokens.accept_word("COMPONENT"):
                tokens.take_component()
            elif tokens.accept_word("META"):
                name = unquoted(tokens.take_string("a string"))
                content = unquoted(tokens.take_string("a string"))
                etree.SubElement(head, "meta", name=name, content=content)
            elif tokens.accept_word("UNIT"):
                category = tokens.take_word()
                name = tokens.take_word()
                factor = tokens.take_numbers("a number")
                etree.SubElement(head, "unit", category=category, name=name, conversionFactor=factor)
            else:
                self._read_statement(scene, "", 0)
        for route in list(root.iter("ROUTE")):
            self._expander.lead_inside(route, scene)
        return root

    def _read_statement(self, parent: Element, container: str, depth: int) -> None:
        """`container` is the parent's field that a node goes into, or empty."""
        tokens = self._tokens
        if depth > _MOST_DEPTH:
            raise DamagedFileError(f"its nodes nest more than {_MOST_DEPTH} deep on line {tokens.line}")
        word = tokens.take_word("a node")
        if word == "ROUTE":
            start = self._read_port()
            tokens.take_word('"TO"')
            add_route(parent, start, self._read_port())
        elif word in {"PROTO", "EXTERNPROTO"}:
            self._read_prototype(depth, has_body=word == "PROTO")
        elif word in {"IMPORT", "EXPORT"}:
            tokens.take_word()
            while tokens.accept(".") or tokens.accept_word("AS"):
                tokens.take_word()
        elif word == "USE":
            node = self._add_node(parent, "USE", container)
            node.set("USE", self._name_in_tree(tokens.take_name()))
        elif word == "DEF":
            name = self._define(tokens.take_name())
            self._read_node(parent, container, name, tokens.take_word("a node"), depth)
        elif word != "NULL":
            self._read_node(parent, container, "", word, depth)

    def _read_port(self) -> Port:
        """Node.field, with spaces allowed round the dot. The node's own name may hold dots too."""
        text = self._tokens.take_name("a node and its field")
        while "." not in text[:-1] and (text.endswith(".") or self._tokens.peek() == "."):
            text += self._tokens.take_name("a field")
        node, _, field = text.rpartition(".")
        return Port(self._name_in_tree(node), field)

    def _define(self, name: str) -> str:
        """Returns the name for the tree."""
        self._names[name] = f"{name}_{self._nodes.total}" if name in self._names else name
        return self._names[name]

    def _name_in_tree(self, name: str) -> str:
        return self._names.get(name, name)

    def _add_node(self, parent: Element, kind: str, container: str) -> Element:
        self._nodes.add(1)
        node = etree.SubElement(parent, kind if PLAIN_NAME.fullmatch(kind) else "ProtoInstance")
        node.sourceline = min(self._tokens.line, _LAST_SOURCE_LINE)  # type: ignore[assignment]
        if container:
            node.set("containerField", container)
        return node

    def _read_node(self, parent: Element, container: str, name: str, kind: str, depth: int) -> None:
        tokens = self._tokens
        hanim_kind = hanim_tag(kind)
        node = self._add_node(parent, hanim_kind or kind, container)
        tokens.expect("{")
        while not tokens.accept("}"):
            word = tokens.peek_word()
            if word in {"ROUTE", "PROTO", "EXTERNPROTO"}:
                self._read_statement(node, "", depth + 1)
            elif word in _ACCESS_TYPES:
                self._read_declaration(node, depth, has_values=True)
            else:
                self._read_value(node, tokens.take_word('a field or "}"'), depth)
        if name:
            node.set("DEF", name)

        prototype = self._prototypes.get(kind)
        if prototype is None or hanim_kind:  # H-Anim's nodes are read as such, whatever prototype stands in for them
            return
        if prototype.body:
            self._expander.expand(parent, node, prototype)
        else:
            node.tag = "ProtoInstance"

    def _read_declaration(self, node: Element, depth: int, *, has_values: bool) -> None:
        """One field or event of a prototype or a Script."""
        access = self._tokens.take_word()
        self._tokens.take_word("a type")
        field = self._tokens.take_word()
        if (has_values and access in _ACCESS_WITH_VALUE) or self._tokens.peek_word() == "IS":
            self._read_value(node, field, depth)

    def _read_value(self, node: Element, field: str, depth: int) -> None:
        tokens = self._tokens
        field = RENAMED_FIELDS.get(field, field) if PLAIN_NAME.fullmatch(field) else "other"
        if tokens.accept_word("IS"):
            node.set(IS_PREFIX + field, tokens.take_word())
            return
        is_list = tokens.accept("[")
        texts = []
        while not (is_list and tokens.accept("]")):
            word = tokens.peek_word()
            if tokens.peek() == '"':
                string = tokens.take_string("a string that ends")
                is_single = field in _SINGLE_STRINGS and not is_list
                texts.append(unquoted(string) if is_single else string)
            elif word in {"TRUE", "FALSE"}:
                texts.append(tokens.take_word().lower())
            elif word:
                self._read_statement(node, field, depth + 1)
            else:
                texts.append(tokens.take_numbers("a value"))
            if not is_list:
                break
        if texts:
            node.set(field, " ".join(texts))

    def _read_prototype(self, depth: int, *, has_body: bool) -> None:
        tokens = self._tokens
        name = tokens.take_word()
        defaults = etree.Element("defaults")
        tokens.expect("[")
        while not tokens.accept("]"):
            if tokens.peek_word() not in _ACCESS_TYPES:
                raise tokens.fault('a declaration or "]"')
            self._read_declaration(defaults, depth, has_values=has_body)
        body = []
        if has_body:
            body = self._read_body(depth)
        else:  # its URLs are passed over, since nothing is fetched
            self._read_value(etree.Element("urls"), "url", depth)
        self._prototypes[name] = Prototype(defaults, body)

    def _read_body(self, depth: int) -> list[Element]:
        """A prototype's nodes, and then its routes. Its names are apart from those outside it."""
        body = etree.Element("body")
        self._tokens.expect("{")
        outer_names = self._names
        self._names = {}
        while not self._tokens.accept("}"):
            self._read_statement(body, "", depth + 1)
        self._names = outer_names
        return sorted(body, key=lambda node: node.tag == "ROUTE")
