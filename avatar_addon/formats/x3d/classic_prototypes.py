"""Expand the prototypes of VRML97 and of X3D's classic encoding, as macros are expanded.

An instance gives way to a copy of its prototype's body, whose names get a suffix of their own. In the body, a field
`inner IS outer` is held as the attribute `IS-inner="outer"`. It takes its value from the instance, or else from the
prototype's defaults, and routes to or from `outer` are led on to it.
"""

import re
from copy import deepcopy
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from lxml import etree

from ...core import limits
from ..xml_text import Element

IS_PREFIX = "IS-"
PLAIN_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]*")
"""One that can be the name of an element or of an attribute."""
RENAMED_FIELDS = {"humanoidBody": "skeleton", "choice": "children", "level": "children"}
"""From the names in VRML97 and early H-Anim to those in X3D."""

_NODES = limits.Limit("nodes, counting each prototype's", 500_000)
_NAMING_ATTRIBUTES = ("DEF", "USE", "fromNode", "toNode")


class Port(NamedTuple):
    """One end of a route."""

    node: str
    field: str


@dataclass
class Prototype:
    defaults: Element
    """Holds the default values, as an instance holds its own."""
    body: list[Element]
    """Its nodes, and then its routes. An EXTERNPROTO has none."""


class NodeCount:
    """Prototypes that use one another multiply, so a short text could otherwise fill the memory."""

    def __init__(self) -> None:
        self.total = 0

    def add(self, count: int) -> None:
        self.total = _NODES.check(self.total + count, "The scene")


def add_route(parent: Element, start: Port, end: Port) -> None:
    etree.SubElement(parent, "ROUTE", fromNode=start.node, fromField=start.field, toNode=end.node, toField=end.field)


class Expander:
    def __init__(self, nodes: NodeCount) -> None:
        self._nodes = nodes
        self._inner_ports: dict[Port, list[Port]] = {}
        """For each event of an instance, the nodes and fields inside that it is."""

    def expand(self, parent: Element, instance: Element, prototype: Prototype) -> None:
        """The first node of the body takes the instance's place, and the others are kept where nothing shows them."""
        first, *others = (deepcopy(node) for node in prototype.body)
        etree.SubElement(first, "Unshown").extend(others)
        nodes = list(first.iter())
        suffix = f"#{self._nodes.total}"
        self._nodes.add(len(nodes))
        instance_name = instance.get("DEF", "")
        renamed = {first.get("DEF", ""): instance_name} if instance_name else {}
        for number, node in enumerate(nodes):
            links = _remove_links(node)
            _rename(node, renamed, suffix)
            if node is first and instance_name:
                node.set("DEF", instance_name)
            elif (links or node is first) and not node.get("DEF"):  # a route can only reach a node that has a name
                node.set("DEF", f"{suffix}-{number}")
            for inner, outer in links.items():
                outer_port = Port(instance_name, _event_name(outer))
                self._inner_ports.setdefault(outer_port, []).append(Port(node.get("DEF", ""), inner))
                self._fill_field(node, inner, RENAMED_FIELDS.get(outer, outer), (instance, prototype.defaults))
        first.set("containerField", instance.get("containerField", "children"))
        parent.replace(instance, first)

    def lead_inside(self, route: Element, scene: Element) -> None:
        """If a route starts or ends at an instance, add the routes that it means for the nodes inside."""
        start = Port(route.get("fromNode", ""), route.get("fromField", ""))
        end = Port(route.get("toNode", ""), route.get("toField", ""))
        for ends in product(self._ports_behind(start), self._ports_behind(end)):
            if ends != (start, end):
                add_route(scene, *ends)

    def _ports_behind(self, port: Port) -> list[Port]:
        return self._inner_ports.get(Port(port.node, _event_name(port.field)), [port])

    def _fill_field(self, node: Element, inner: str, outer: str, sources: tuple[Element, ...]) -> None:
        """Give a node's `inner` field what the `outer` field holds in the first source that has it.

        That may be nodes, text, or a further IS, where the instance is itself in a prototype's body.
        """
        if not PLAIN_NAME.fullmatch(outer):
            return
        for source in sources:
            children = [deepcopy(child) for child in source if child.get("containerField") == outer]
            self._nodes.add(sum(len(list(child.iter())) for child in children))
            for child in children:
                child.set("containerField", inner)
            node.extend(children)
            is_filled = bool(children)
            for prefix in ("", IS_PREFIX):
                value = source.get(prefix + outer)
                if value is not None:
                    node.set(prefix + inner, value)
                    is_filled = True
            if is_filled:
                return


def _remove_links(node: Element) -> dict[str, str]:
    """Take a node's IS attributes off it. Returns the outer field for each inner one."""
    links = {}
    for key in map(str, list(node.attrib)):
        if key.startswith(IS_PREFIX):
            links[key.removeprefix(IS_PREFIX)] = str(node.attrib.pop(key, ""))
    return links


def _rename(node: Element, renamed: dict[str, str], suffix: str) -> None:
    for attribute in _NAMING_ATTRIBUTES:
        name = node.get(attribute)
        if name:
            node.set(attribute, renamed.get(name, name + suffix))


def _event_name(field: str) -> str:
    """set_rotation and rotation_changed are both events of rotation."""
    return field.removeprefix("set_").removesuffix("_changed")
