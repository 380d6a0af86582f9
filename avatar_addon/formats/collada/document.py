"""A COLLADA file's elements by their ids, its sources as arrays, and its scene as a list of nodes."""

from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from ...core import files, limits
from ...core.errors import DamagedFileError, require
from ...geometry import rotations
from ...geometry.arrays import Array, dot, unit
from ..xml_text import Element, local_name, parse

NAME_LETTERS = 200
"""A name is cut to this length, which is within `limits.NAME_BYTES` whatever its letters are."""
SHOWN_LETTERS = 60
"""Text from the file is cut to this length for a message or a layer's title."""
TRANSFORM_SIZES = {"matrix": 16, "translate": 3, "rotate": 4, "scale": 3, "lookat": 9, "skew": 7}
"""How many numbers each kind of transform has."""

_BYTES = limits.Limit("bytes of COLLADA", 400_000_000)
_NODES = limits.Limit("nodes, counting each instance", 50_000)
_LARGEST = 1e12
"""No real scene has a larger number, and the test also refuses infinity and NaN."""
_MOST_COUNT_DIGITS = 9
_LEAST_UNIT_METRES = 1e-9
_MOST_UNIT_METRES = 1e9
_TO_Z_UP = {
    "X_UP": [[0, -1, 0], [0, 0, -1], [1, 0, 0]],
    "Y_UP": [[1, 0, 0], [0, 0, -1], [0, 1, 0]],
    "Z_UP": [[1, 0, 0], [0, 1, 0], [0, 0, 1]],
}


def label(element: Element) -> str:
    """How a message names an element."""
    return f"the {element.tag} on line {element.sourceline}"


def numbers(element: Element | None) -> Array:
    """(N,) the reals in an element's text."""
    if element is None:
        return np.zeros(0)
    text = (element.text or "").replace(",", ".")  # some exporters write the decimal comma of their machine
    try:
        values = np.array(text.split(), float)
    except ValueError as error:
        raise DamagedFileError(f"{label(element)} holds something that is no number") from error
    require((np.abs(values) < _LARGEST).all(), f"{label(element)} holds an impossible number")
    return values


def count_in(element: Element, attribute: str, default: int = 0) -> int:
    """An attribute that is a count or an offset."""
    text = element.get(attribute, str(default)).strip()
    is_count = text.isascii() and text.isdigit() and len(text) <= _MOST_COUNT_DIGITS
    require(is_count, f"the {attribute} of {label(element)} is no count")
    return int(text)


@dataclass(frozen=True, eq=False)
class Node:
    element: Element
    parent: int
    """Its place in `Document.nodes`; -1 for a root."""

    @property
    def name(self) -> str:
        name = self.element.get("name") or self.element.get("id") or self.element.get("sid") or "Node"
        return name[:NAME_LETTERS]

    def local(self, animated: dict[Element, Array], frame_count: int = 1) -> Array:
        """(F, 4, 4) to its parent. `animated` has (F, N) values for those of its transforms that move."""
        matrices = np.tile(np.eye(4), (frame_count, 1, 1))
        for transform in self.element:
            if transform.tag in TRANSFORM_SIZES:
                values = animated[transform] if transform in animated else numbers(transform)[None]
                matrices = matrices @ _matrices_of(transform, values)
        return matrices


def _matrices_of(transform: Element, values: Array) -> Array:
    """(F, 4, 4) from a transform's (F, N) values. A rotation is an axis and an angle in degrees."""
    size = TRANSFORM_SIZES[transform.tag]
    require(values.shape[1] == size, f"{label(transform)} needs {size} numbers")
    if transform.tag == "matrix":
        return values.reshape(-1, 4, 4)
    if transform.tag == "rotate":
        quaternions = rotations.from_vector(unit(values[:, :3]) * np.radians(values[:, 3:]))
        return rotations.affine(rotations.to_matrix(quaternions), np.zeros(3))
    if transform.tag == "lookat":
        return _look_at(values[:, :3], values[:, 3:6], values[:, 6:])
    if transform.tag == "skew":
        return _skew(np.radians(values[:, 0]), values[:, 1:4], values[:, 4:])
    if transform.tag == "scale":
        return rotations.affine(values[..., None] * np.eye(3), np.zeros(3))
    return rotations.affine(np.tile(np.eye(3), (len(values), 1, 1)), values)


def _look_at(eyes: Array, interests: Array, ups: Array) -> Array:
    """(F, 4, 4) that stand at (F, 3) eyes, with -Z towards the (F, 3) interests and Y nearest to the (F, 3) ups."""
    backs = unit(eyes - interests)
    rights = unit(np.cross(ups, backs))
    axes = np.stack([rights, np.cross(backs, rights), backs], axis=-1)
    has_axes = rights.any(axis=1)
    return rotations.affine(np.where(has_axes[:, None, None], axes, np.eye(3)), eyes)


def _skew(angles: Array, turned: Array, along: Array) -> Array:
    """(F, 4, 4) that shift points parallel to (F, 3) `along`, so that (F, 3) `turned` leans to it by (F,) radians."""
    along = unit(along)
    across = unit(turned - along * dot(turned, along)[:, None])
    slopes = np.arctan2(dot(turned, along), dot(turned, across))
    shifts = np.tan(slopes + angles) - np.tan(slopes)
    shears = shifts[:, None, None] * along[:, :, None] * across[:, None, :]
    return rotations.affine(np.eye(3) + shears, np.zeros(3))


class Document:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.root = parse(files.read_bytes(path, _BYTES), f'"{path}"', _BYTES)
        self.by_id: dict[str, Element] = {}
        """The first element with each id."""
        for element in self.root.iter():
            element.tag = local_name(element.tag)
            name = element.get("id")
            if name:
                self.by_id.setdefault(name, element)
        require(self.root.tag == "COLLADA", f"its root element is {self.root.tag[:40]}, not COLLADA")

        up_axis = (self.root.findtext("asset/up_axis") or "Y_UP").strip().upper()
        stated_unit = self.root.find("asset/unit")
        metres = "1" if stated_unit is None else stated_unit.get("meter", "1")
        self.metres_per_unit = float(metres.replace(",", "."))
        is_possible = up_axis in _TO_Z_UP and _LEAST_UNIT_METRES < self.metres_per_unit < _MOST_UNIT_METRES
        require(is_possible, "its up axis or its unit is impossible")
        self.to_world = rotations.affine(self.metres_per_unit * np.array(_TO_Z_UP[up_axis], float), np.zeros(3))
        """(4, 4) from the scene to metres, with Z up."""

    def check_counts(self) -> None:
        """For Blender's importer, which allocates by the counts that arrays and faces state. We go by their text."""
        for element in self.root.iter():
            if "count" in element.attrib and element.tag != "accessor":
                count = count_in(element, "count")
                letters = sum(map(len, element.itertext()))
                require(count <= letters, f"{label(element)} states a count of {count:,}, and holds fewer")
        self.nodes()  # refuses a scene that instances itself without end

    def target(self, url: str | None) -> Element:
        """The element that a reference within the file leads to."""
        name = (url or "").strip().removeprefix("#")
        found = self.by_id.get(name, self.by_id.get(unquote(name)))
        if found is None:
            raise DamagedFileError(f'it refers to "{name[:SHOWN_LETTERS]}", which is not in it')
        return found

    def inputs(self, element: Element | None) -> dict[str, Element]:
        """The first source for each semantic."""
        if element is None:
            return {}
        last_first = reversed(element.findall("input"))
        return {each.get("semantic", ""): self.target(each.get("source")) for each in last_first}

    def rows(self, source: Element) -> Array:
        """(N, stride) a source's numbers, as its accessor lays them out."""
        values = numbers(source.find("float_array"))
        accessor = source.find("technique_common/accessor")
        if accessor is None:
            return values.reshape(-1, 1)
        stride = max(1, count_in(accessor, "stride", 1))
        first = count_in(accessor, "offset")
        row_count = (len(values) - first) // stride
        return values[first : first + row_count * stride].reshape(-1, stride)

    def names(self, source: Element) -> list[str]:
        """The words in a source's array, of whatever type that is."""
        for child in source:
            if child.tag.endswith("_array"):
                return (child.text or "").split()
        return []

    def nodes(self) -> list[Node]:
        """Of the scene, parents first. A node comes once for each time that it is instanced."""
        scene = self._visual_scene()
        roots = [] if scene is None else scene.findall("node")
        waiting = [Node(element, -1) for element in reversed(roots)]
        nodes: list[Node] = []
        while waiting:
            node = waiting.pop()
            index = len(nodes)
            nodes.append(node)
            _NODES.check(len(nodes), f'"{self.path}"')
            waiting += [Node(child, index) for child in reversed(self._child_nodes(node.element))]
        return nodes

    def _visual_scene(self) -> Element | None:
        chosen = self.root.find("scene/instance_visual_scene")
        if chosen is None:
            return self.root.find("library_visual_scenes/visual_scene")
        return self.target(chosen.get("url"))

    def _child_nodes(self, element: Element) -> list[Element]:
        children = []
        for child in element:
            if child.tag == "node":
                children.append(child)
            elif child.tag == "instance_node":
                children.append(self.target(child.get("url")))
        return children
