"""Check the counts that a glTF states against its bytes and our limits, before any array is read.

An accessor needs no bytes at all, and any number of targets, primitives and nodes may share one. So a file of a few
kilobytes can ask for hours of work.
"""

from collections import Counter

import numpy as np

from ...core import limits
from ...core.errors import require
from ...geometry.arrays import Array
from .document import Document, type_of
from .entries import Entry
from .terms import TRANSFORM_PATHS, WIDTHS

_KEYED_VERTICES = limits.Limit("vertices times morph targets", 250_000_000)
_KEYS = limits.Limit("animation keys", len(TRANSFORM_PATHS) * limits.POSES.most)


def check(document: Document) -> None:
    root = document.root
    owner = document.quoted_path
    for accessor in root.rows("accessors"):
        _check_accessor(accessor, owner)
    instances = Counter(node.index("mesh", "meshes") for node in root.rows("nodes"))
    totals = np.zeros(3)
    for index, mesh in enumerate(root.rows("meshes")):
        totals += instances[index] * _work_of(mesh)
    vertices, corners, keyed_vertices = map(int, totals)
    limits.VERTICES.check(vertices, owner)
    limits.CORNERS.check(corners, owner)
    _KEYED_VERTICES.check(keyed_vertices, owner)
    limits.CLIPS.check(root.count("animations"), owner)
    keys = 0
    for animation in root.rows("animations"):
        keys += sum(_count_of(sampler, "input") for sampler in animation.rows("samplers"))
    _KEYS.check(keys, owner)


def _check_accessor(accessor: Entry, owner: str) -> None:
    count = accessor.size("count")
    numbers = limits.NUMBERS.check(count * WIDTHS.get(accessor.text("type"), 1), owner)
    require(accessor.table("sparse").size("count") <= count, f"{accessor.place} changes more values than it has")
    if accessor.index("bufferView", "bufferViews") is not None:
        room = accessor.target("bufferView", "bufferViews").size("byteLength")
        require(
            numbers * type_of(accessor).itemsize <= room,
            f"{accessor.place} states a count of {count:,}, and ends past its buffer view",
        )


def _work_of(mesh: Entry) -> Array:
    """(3,) its vertices, its corners, and its vertices times its targets.

    Primitives may share one list of vertices, so both are counted for each accessor of positions.
    """
    primitives = mesh.rows("primitives")
    targets = limits.SHAPE_KEYS.check(max((primitive.count("targets") for primitive in primitives), default=0))
    corners = Counter[int | None]()
    stored_vertices: dict[int | None, int] = {}
    for primitive in primitives:
        attributes = primitive.table("attributes")
        positions = attributes.index("POSITION", "accessors")
        stored_vertices[positions] = _count_of(attributes, "POSITION")
        corners[positions] += _count_of(primitive, "indices") or stored_vertices[positions]
    used_vertices = sum(min(count, corners[positions]) for positions, count in stored_vertices.items())
    keyed_vertices = sum(stored_vertices.values()) * targets
    return np.array([used_vertices, corners.total(), keyed_vertices], float)


def _count_of(owner: Entry, name: str) -> int:
    """Of the accessor that an entry names, if it does."""
    return 0 if owner.index(name, "accessors") is None else owner.target(name, "accessors").size("count")
