"""A glTF's tree of nodes, and its skins."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ...core import limits
from ...core.errors import DamagedFileError, require
from ...geometry import rotations
from ...geometry.arrays import Array, unit
from ...model.skeleton import parents_first
from .document import Document
from .entries import Entry
from .terms import WIDTHS

FROM_Y_UP = rotations.affine(rotations.Z_TO_Y_UP.T, np.zeros(3))
"""(4, 4) from the file's space to the avatar's, in which Z is up."""
_NODES = limits.Limit("nodes", 50_000)
_LAST_ROW = (0, 0, 0, 1)
_LAST_ROW_TOLERANCE = 0.01


class Transform(NamedTuple):
    """Of a node, in its parent's space."""

    translation: Array
    """(3,)"""
    rotation: Array
    """(4,) a unit quaternion that begins with W."""
    scale: Array
    """(3,)"""


class Nodes:
    """Lists and arrays have a row for each node of the file, unless they say otherwise."""

    def __init__(self, document: Document) -> None:
        self.document = document
        _NODES.check(document.root.count("nodes"), document.quoted_path)
        self.entries = document.root.rows("nodes")
        self.children = [entry.indices("children", "nodes") for entry in self.entries]
        self.parents = self._checked_parents()
        """(N,) indices; -1 for a root."""
        self.transforms = [_transform_of(entry) for entry in self.entries]
        self.skins = document.root.rows("skins")
        self.joints = [skin.indices("joints", "nodes") for skin in self.skins]
        """The nodes of each skin."""
        self.invisible = {node for node, entry in enumerate(self.entries) if not _is_visible(entry)}
        """Those that say so themselves. They hide all below them too."""
        scene_nodes = self._scene_nodes()
        self.in_scene = set(scene_nodes)
        self.order = self.whole_trees(self._with_joints(scene_nodes))
        """The nodes that are read, parents first."""

    def name(self, node: int) -> str:
        return self.entries[node].name() or f"Node_{node}"

    def skin_of(self, node: int) -> int | None:
        return self.entries[node].index("skin", "skins")

    def below(self, tops: Iterable[int]) -> list[int]:
        """These and all under them, depth first."""
        found: dict[int, None] = {}  # a set that keeps its order
        stack = list(tops)[::-1]
        while stack:
            node = stack.pop()
            if node not in found:
                found[node] = None
                stack += self.children[node][::-1]
        return list(found)

    def above(self, nodes: Iterable[int]) -> set[int]:
        """These and all over them."""
        found: set[int] = set()
        for node in nodes:
            while node >= 0 and node not in found:
                found.add(node)
                node = int(self.parents[node])
        return found

    def whole_trees(self, nodes: list[int]) -> list[int]:
        """Every tree that holds one of these, depth first. The trees whose roots are among them come first."""
        roots = {node for node in self.above(nodes) if self.parents[node] < 0}
        named_roots = [node for node in nodes if node in roots]
        return self.below([*named_roots, *sorted(roots)])

    def inverse_binds(self, skin: int) -> Array:
        """(J, 4, 4) from the space of a skin's vertices to that of each of its joints."""
        entry = self.skins[skin]
        count = len(self.joints[skin])
        if entry.index("inverseBindMatrices", "accessors") is None:
            return np.tile(np.eye(4), (count, 1, 1))
        by_columns = self.document.floats(entry, "inverseBindMatrices", WIDTHS["MAT4"])
        matrices = by_columns.reshape(-1, 4, 4).swapaxes(1, 2)
        require(len(matrices) >= count, f"skins[{skin}] has fewer matrices than joints")
        if not _are_transforms(matrices[:count]):
            raise entry.fault("inverseBindMatrices", "holds no transforms, so its offset or its data are wrong")
        return rotations.affine(matrices[:count, :3, :3], matrices[:count, :3, 3])

    def _checked_parents(self) -> Array:
        parents = np.full(len(self.entries), -1)
        for parent, children in enumerate(self.children):
            for child in children:
                fault = f'the node "{self.name(child)}" has two parents, or is in a cycle'
                require(parents[child] in {-1, parent}, fault)
                parents[child] = parent
        below_a_root = set(parents_first(parents.tolist()))
        for node in range(len(self.entries)):
            if node not in below_a_root:
                raise DamagedFileError(f'the node "{self.name(node)}" is in a cycle, or below one')
        return parents

    def _scene_nodes(self) -> list[int]:
        """Of the scene that a viewer opens, depth first."""
        root = self.document.root
        if not root.count("scenes"):
            return list(range(len(self.entries)))
        scene = root.row("scenes", root.index("scene", "scenes") or 0)
        return self.below(scene.indices("nodes", "nodes"))

    def _with_joints(self, scene_nodes: list[int]) -> list[int]:
        """Some files leave them out of the scene."""
        nodes = list(scene_nodes)
        used_skins = {self.skin_of(node) for node in nodes}
        for skin, joints in enumerate(self.joints):
            if skin in used_skins:
                nodes += joints
        return nodes


def _are_transforms(matrices: Array) -> bool:
    """Whether (J, 4, 4) matrices are affine, and not all flat. Some exporters leave those of unused joints blank."""
    stated = matrices[matrices.any(axis=(1, 2))]
    are_affine = (np.abs(stated[:, 3] - _LAST_ROW) < _LAST_ROW_TOLERANCE).all()
    return bool(are_affine and (not len(matrices) or np.linalg.det(stated).any()))


def _is_visible(node: Entry) -> bool:
    visibility = node.extension("KHR_node_visibility")
    return not visibility or "visible" not in visibility or visibility.flag("visible")


def _transform_of(node: Entry) -> Transform:
    if "matrix" in node:
        node.ignore("translation", "rotation", "scale")
        by_columns = node.numbers("matrix", *np.eye(4).ravel())
        return Transform(*rotations.decompose(np.reshape(by_columns, (4, 4)).T))
    w_last = node.numbers("rotation", 0, 0, 0, 1)
    turn = unit(np.roll(w_last, 1))
    return Transform(
        translation=np.array(node.numbers("translation", 0, 0, 0)),
        rotation=turn if turn.any() else rotations.NO_TURN,
        scale=np.array(node.numbers("scale", 1, 1, 1)),
    )
