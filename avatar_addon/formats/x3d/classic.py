"""Read VRML97 and X3D's classic encoding into the tree that X3D's XML would give."""

import re
from copy import deepcopy
from dataclasses import dataclass, field

from lxml import etree

from ...core import limits
from ...core.errors import DamagedFileError
from ..xml_text import Element

_NODES = limits.Limit("nodes, counting each prototype's", 500_000)
_DEEPEST = 200
_GAP = re.compile(r"(?:[\s,]++|#[^\n]*+)*+")
_NUMBER = r"[-+]?+(?:0[xX][0-9a-fA-F]++|(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?:[eE][-+]?+[0-9]++)?+)"
_NUMBERS = re.compile(rf"(?:{_NUMBER}{_GAP.pattern})++")
_WORD = re.compile(r"""[^\s,#"'\[\]{}.\\0-9+-][^\s,#"'\[\]{}.\\]*+""")
_NAME = re.compile(r"""[^\s,#"'\[\]{}]++""")
"""Exporters also write names that the standard forbids, such as 01_Default and Cube.001."""
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"', re.DOTALL)
_COMPONENT = re.compile(r"[\w-]+(\s*:\s*\d+)?")
_PLAIN_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]*")
_WITH_VALUE = ("field", "exposedField", "initializeOnly", "inputOutput")
_ACCESS = (*_WITH_VALUE, "eventIn", "eventOut", "inputOnly", "outputOnly")
_H_ANIM = ("Humanoid", "Joint", "Segment", "Site", "Displacer")
_TEXTS = {"name", "version", "description", "title", "mapping", "alphaMode"}
"""Single strings, which XML writes without quotes."""
_RENAMED = {"humanoidBody": "skeleton", "choice": "children", "level": "children"}
_LINK = "IS-"


@dataclass
class _Prototype:
    defaults: Element
    body: list[Element] = field(default_factory=list)


def parse(text: str) -> Element:
    root = _Parser(re.sub(r"[\0-\x08\x0b-\x1f\ufffe\uffff]", " ", text)).document()
    kinds = {node.get("DEF"): node.tag for node in root.iter() if node.get("DEF")}
    for node in list(root.iter("USE")):
        node.tag = kinds.get(node.get("USE"), "Group")
    return root


class _Parser:
    def __init__(self, text: str) -> None:
        self.text, self.at, self.count, self._counted = text, 0, 0, (0, 1)
        self.names: dict[str, str] = {}
        """What each name means by now. One that is defined again gets another in the tree."""
        self.prototypes: dict[str, _Prototype] = {}
        self.ports: dict[tuple[str, str], list[tuple[str, str]]] = {}
        """For each event of a prototype's instance, the nodes and fields inside that it is."""

    @property
    def line(self) -> int:
        self._counted = self.at, self._counted[1] + self.text.count("\n", self._counted[0], self.at)
        return self._counted[1]

    def fault(self, expected: str) -> DamagedFileError:
        seen = f'"{self.text[self.at : self.at + 20].split()[0]}"' if self.peek() else "the end"
        return DamagedFileError(f"line {self.line} has {seen} where {expected} should be")

    def peek(self) -> str:
        gap = _GAP.match(self.text, self.at)
        self.at = gap.end() if gap else self.at
        return self.text[self.at : self.at + 1]

    def take(self, pattern: re.Pattern[str], expected: str) -> str:
        self.peek()
        if not (found := pattern.match(self.text, self.at)):
            raise self.fault(expected)
        self.at = found.end()
        return found[0]

    def word(self, expected: str = "a name") -> str:
        return self.take(_WORD, expected)

    def next_word(self) -> str:
        found = _WORD.match(self.text, self.at) if self.peek() else None
        return found[0] if found else ""

    def passes(self, sign: str) -> bool:
        is_there = self.peek() == sign
        self.at += is_there
        return is_there

    def passes_word(self, word: str) -> bool:
        return self.next_word() == word and bool(self.word())

    def expect(self, sign: str) -> None:
        if not self.passes(sign):
            raise self.fault(f'"{sign}"')

    def document(self) -> Element:
        root = etree.Element("X3D")
        head, scene = etree.SubElement(root, "head"), etree.SubElement(root, "Scene")
        while self.peek():
            if self.passes_word("PROFILE") or self.passes_word("COMPONENT"):
                self.take(_COMPONENT, "a name")
            elif self.passes_word("META"):
                name, content = (_unquoted(self.take(_STRING, "a string")) for _ in range(2))
                etree.SubElement(head, "meta", name=name, content=content)
            elif self.passes_word("UNIT"):
                etree.SubElement(
                    head,
                    "unit",
                    category=self.word(),
                    name=self.word(),
                    conversionFactor=_bare(self.take(_NUMBERS, "a number")),
                )
            else:
                self.statement(scene, "", 0)
        for route in list(root.iter("ROUTE")):
            self._rewire(route, scene)
        return root

    def _rewire(self, route: Element, scene: Element) -> None:
        ends = [(route.get(end + "Node", ""), route.get(end + "Field", "")) for end in ("from", "to")]
        starts, stops = (self.ports.get((node, _port(name)), [(node, name)]) for node, name in ends)
        for start, stop in ((a, b) for a in starts for b in stops if [a, b] != ends):
            etree.SubElement(scene, "ROUTE", fromNode=start[0], fromField=start[1], toNode=stop[0], toField=stop[1])

    def statement(self, parent: Element, container: str, depth: int) -> None:
        if depth > _DEEPEST:
            raise DamagedFileError(f"its nodes nest more than {_DEEPEST} deep on line {self.line}")
        word = self.word("a node")
        if word == "ROUTE":
            start, _, stop = self._end(), self.word('"TO"'), self._end()
            etree.SubElement(parent, "ROUTE", fromNode=start[0], fromField=start[1], toNode=stop[0], toField=stop[1])
        elif word in {"PROTO", "EXTERNPROTO"}:
            self._declare(word == "PROTO", depth)
        elif word in {"IMPORT", "EXPORT"}:
            self.word()
            while self.passes(".") or self.passes_word("AS"):
                self.word()
        elif word == "USE":
            self._add(parent, "USE", container).set("USE", self._meant(self.take(_NAME, "a name")))
        elif word != "NULL":
            name, kind = (self._defined(), self.word("a node")) if word == "DEF" else ("", word)
            self._node(parent, container, name, kind, depth)

    def _end(self) -> tuple[str, str]:
        end = self.take(_NAME, "a node and its field")
        while "." not in end[:-1] and (end.endswith(".") or self.peek() == "."):
            end += self.take(_NAME, "a field")
        node, _, name = end.rpartition(".")
        return self._meant(node), name

    def _defined(self) -> str:
        name = self.take(_NAME, "a name")
        self.names[name] = f"{name}_{self.count}" if name in self.names else name
        return self.names[name]

    def _meant(self, name: str) -> str:
        return self.names.get(name, name)

    def _add(self, parent: Element, kind: str, container: str) -> Element:
        self.count = _NODES.check(self.count + 1, "The scene")
        node = etree.SubElement(parent, kind if _PLAIN_NAME.fullmatch(kind) else "ProtoInstance")
        node.sourceline = min(self.line, 65535)  # type: ignore[assignment]
        if container:
            node.set("containerField", container)
        return node

    def _node(self, parent: Element, container: str, name: str, kind: str, depth: int) -> None:
        is_h_anim = kind.removeprefix("HAnim") in _H_ANIM  # whatever prototype stands in for it
        node = self._add(parent, "HAnim" + kind.removeprefix("HAnim") if is_h_anim else kind, container)
        self.expect("{")
        while not self.passes("}"):
            if (word := self.next_word()) in {"ROUTE", "PROTO", "EXTERNPROTO"}:
                self.statement(node, "", depth + 1)
            elif word in _ACCESS:
                self._interface(node, depth, has_values=True)
            else:
                self._value(node, self.word('a field or "}"'), depth)
        if name:
            node.set("DEF", name)
        if (prototype := self.prototypes.get(kind)) and not is_h_anim:
            if prototype.body:
                self._expand(parent, node, prototype)
            else:
                node.tag = "ProtoInstance"

    def _interface(self, node: Element, depth: int, *, has_values: bool) -> None:
        access, _, name = self.word(), self.word("a type"), self.word()
        if (access in _WITH_VALUE and has_values) or self.next_word() == "IS":
            self._value(node, name, depth)

    def _value(self, node: Element, name: str, depth: int) -> None:
        name, texts = _RENAMED.get(name, name) if _PLAIN_NAME.fullmatch(name) else "other", list[str]()
        if self.passes_word("IS"):
            node.set(_LINK + name, self.word())
            return
        is_list = self.passes("[")
        while not (is_list and self.passes("]")):
            if self.peek() == '"':
                text = self.take(_STRING, "a string that ends")
                texts.append(_unquoted(text) if name in _TEXTS and not is_list else text)
            elif (word := self.next_word()) in {"TRUE", "FALSE"}:
                texts.append(self.word().lower())
            elif word:
                self.statement(node, name, depth + 1)
            else:
                texts.append(_bare(self.take(_NUMBERS, "a value")))
            if not is_list:
                break
        if texts:
            node.set(name, " ".join(texts))

    def _declare(self, has_body: bool, depth: int) -> None:
        name, prototype, body = self.word(), _Prototype(etree.Element("defaults")), etree.Element("body")
        self.expect("[")
        while not self.passes("]"):
            if self.next_word() not in _ACCESS:
                raise self.fault('a declaration or "]"')
            self._interface(prototype.defaults, depth, has_values=has_body)
        if has_body:
            self.expect("{")
            outside, self.names = self.names, {}
            while not self.passes("}"):
                self.statement(body, "", depth + 1)
            self.names = outside
        else:
            self._value(etree.Element("urls"), "url", depth)
        prototype.body, self.prototypes[name] = sorted(body, key=lambda node: node.tag == "ROUTE"), prototype

    def _expand(self, parent: Element, instance: Element, prototype: _Prototype) -> None:
        """The first node of the body takes its place, and the others are kept where nothing shows them."""
        first, *others = (deepcopy(node) for node in prototype.body)
        etree.SubElement(first, "Unshown").extend(others)
        nodes, scope, own = list(first.iter()), f"#{self.count}", instance.get("DEF", "")
        self.count = _NODES.check(self.count + len(nodes), "The scene")
        renamed = {first.get("DEF", ""): own} if own else {}
        for number, node in enumerate(nodes):
            links = {
                key.removeprefix(_LINK): str(node.attrib.pop(key, ""))
                for key in map(str, list(node.attrib))
                if key.startswith(_LINK)
            }
            for key in ("DEF", "USE", "fromNode", "toNode"):
                if name := node.get(key):
                    node.set(key, renamed.get(name, name + scope))
            if links or node is first:
                node.set("DEF", (own if node is first else "") or node.get("DEF") or f"{scope}-{number}")
            for inner, outer in links.items():
                self.ports.setdefault((own, _port(outer)), []).append((node.get("DEF", ""), inner))
                self._fill(node, inner, _RENAMED.get(outer, outer), instance, prototype.defaults)
        first.set("containerField", instance.get("containerField", "children"))
        parent.replace(instance, first)

    def _fill(self, node: Element, inner: str, outer: str, *holders: Element) -> None:
        for holder in holders if _PLAIN_NAME.fullmatch(outer) else ():
            children = [deepcopy(child) for child in holder if child.get("containerField") == outer]
            self.count = _NODES.check(self.count + sum(1 for child in children for _ in child.iter()), "The scene")
            for child in children:
                child.set("containerField", inner)
            node.extend(children)
            given = {
                prefix + inner: value for prefix in ("", _LINK) if (value := holder.get(prefix + outer)) is not None
            }
            node.attrib.update(list(given.items()))
            if children or given:
                return


def _port(name: str) -> str:
    return name.removeprefix("set_").removesuffix("_changed")


def _bare(numbers: str) -> str:
    return re.sub(r"#[^\n]*", "", numbers).strip()


def _unquoted(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text[1:-1])
