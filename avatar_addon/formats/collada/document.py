"""A COLLADA file's elements by their ids, its sources as arrays, and its scene as a list of nodes."""

from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from ...core import files, limits
from ...core.errors import DamagedFileError, require
from ...geometry import rotations
from ...geometry.arrays import Array, unit
from ..xml_text import Element, local_name, parse

_BYTES, _NODES = limits.Limit("bytes of COLLADA", 400_000_000), limits.Limit("nodes, counting each instance", 50_000)
_SIZES = {"matrix": 16, "translate": 3, "rotate": 4, "scale": 3}
_TO_Z_UP = {"X_UP": [[0, -1, 0], [0, 0, -1], [1, 0, 0]], "Y_UP": [[1, 0, 0], [0, 0, -1], [0, 1, 0]], "Z_UP": np.eye(3)}


def place_of(element: Element) -> str:
    return f"the {element.tag} on line {element.sourceline}"


def numbers(element: Element | None) -> Array:
    if element is None:
        return np.zeros(0)
    try:  # some exporters write the decimal comma of their machine
        values = np.array((element.text or "").replace(",", ".").split(), float)
    except ValueError as error:
        raise DamagedFileError(f"{place_of(element)} holds something that is no number") from error
    require((np.abs(values) < 1e12).all(), f"{place_of(element)} holds an impossible number")
    return values


def whole(element: Element, name: str, default: int = 0) -> int:
    text = element.get(name, str(default)).strip()
    require(text.isascii() and text.isdigit() and len(text) < 10, f"the {name} of {place_of(element)} is no count")
    return int(text)


@dataclass(frozen=True, eq=False)
class Node:
    element: Element
    parent: int

    @property
    def name(self) -> str:
        return (self.element.get("name") or self.element.get("id") or self.element.get("sid") or "Node")[:200]

    def local(self, played: dict[Element, Array], count: int = 1) -> Array:
        """(F, 4, 4) with (F, N) values for those of its transforms that are played."""
        matrix = np.tile(np.eye(4), (count, 1, 1))
        for step in (child for child in self.element if child.tag in _SIZES):
            values = played[step] if step in played else numbers(step)[None]
            require(values.shape[1] == _SIZES[step.tag], f"{place_of(step)} needs {_SIZES[step.tag]} numbers")
            if step.tag == "matrix":
                matrix = matrix @ values.reshape(-1, 4, 4)
            elif step.tag == "rotate":
                turns = rotations.from_vector(unit(values[:, :3]) * np.radians(values[:, 3:]))
                matrix = matrix @ rotations.affine(rotations.to_matrix(turns), np.zeros(3))
            else:
                scales = values if step.tag == "scale" else np.ones_like(values)
                matrix = matrix @ rotations.affine(scales[..., None] * np.eye(3), values * (step.tag == "translate"))
        return matrix


class Document:
    def __init__(self, path: Path) -> None:
        self.path, self.root = path, parse(files.read_bytes(path, _BYTES), f'"{path}"', _BYTES)
        for element in self.root.iter():
            element.tag = local_name(element.tag)
        require(self.root.tag == "COLLADA", f"its root element is {self.root.tag[:40]}, not COLLADA")
        self.by_id = {name: each for each in reversed(list(self.root.iter())) if (name := each.get("id"))}
        up, size = (self.root.findtext("asset/up_axis") or "Y_UP").strip().upper(), self.root.find("asset/unit")
        metre = float(("1" if size is None else size.get("meter", "1")).replace(",", "."))
        require(up in _TO_Z_UP and 1e-9 < metre < 1e9, "its up axis or its unit is impossible")
        self.metres_a_unit = metre
        self.to_world = rotations.affine(metre * np.array(_TO_Z_UP[up], float), np.zeros(3))

    def check_counts(self) -> None:
        """For Blender's importer, which allocates by the counts that arrays and faces state. We go by their text."""
        for element in self.root.iter():
            if "count" in element.attrib and element.tag != "accessor":
                count = whole(element, "count")
                letters = sum(map(len, element.itertext()))
                require(count <= letters, f"{place_of(element)} states a count of {count:,}, and holds fewer")
        self.nodes()

    def target(self, url: str | None) -> Element:
        name = (url or "").strip().removeprefix("#")
        found = self.by_id.get(name, self.by_id.get(unquote(name)))
        if found is None:
            raise DamagedFileError(f'it refers to "{name[:60]}", which is not in it')
        return found

    def inputs(self, element: Element | None) -> dict[str, Element]:
        """The first source for each semantic."""
        found = [] if element is None else element.findall("input")[::-1]
        return {each.get("semantic", ""): self.target(each.get("source")) for each in found}

    def rows(self, source: Element) -> Array:
        values, accessor = numbers(source.find("float_array")), source.find("technique_common/accessor")
        stride, first = (
            (1, 0) if accessor is None else (max(1, whole(accessor, "stride", 1)), whole(accessor, "offset"))
        )
        return values[first : first + (len(values) - first) // stride * stride].reshape(-1, stride)

    def names(self, source: Element) -> list[str]:
        return next(((child.text or "").split() for child in source if child.tag.endswith("_array")), [])

    def nodes(self) -> list[Node]:
        """Of the scene, parents first."""
        chosen = self.root.find("scene/instance_visual_scene")
        scene = (
            self.root.find("library_visual_scenes/visual_scene") if chosen is None else self.target(chosen.get("url"))
        )
        nodes, waiting = list[Node](), [(each, -1) for each in reversed([] if scene is None else scene.findall("node"))]
        while waiting:
            nodes.append(Node(*waiting.pop()))
            _NODES.check(len(nodes), f'"{self.path}"')
            below = [
                c if c.tag == "node" else self.target(c.get("url"))
                for c in nodes[-1].element
                if c.tag in {"node", "instance_node"}
            ]
            waiting += [(each, len(nodes) - 1) for each in reversed(below)]
        return nodes
