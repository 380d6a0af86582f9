"""A glTF's tree of nodes, and which of them become bones."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from ...core import limits
from ...core.errors import DamagedFileError, require
from ...core.names import distinct
from ...geometry import rotations
from ...geometry.arrays import Array, unit
from ...model.components.component import Vector, vector
from ...model.skeleton import Skeleton, lengths_between, parents_first
from .document import Document
from .entries import Entry

FROM_Y_UP = rotations.affine(rotations.Z_TO_Y_UP.T, np.zeros(3))
_NODES = limits.Limit("nodes", 50_000)
_LONGEST_NAME = 200


class Nodes:
    """Arrays have a row for each node, and `order` lists those of the scene."""

    def __init__(self, document: Document) -> None:
        root, self.document = document.root, document
        _NODES.check(root.count("nodes"), f'"{document.path}"')
        self.entries = root.rows("nodes")
        self.children = [entry.indices("children", "nodes") for entry in self.entries]
        self.parents = np.full(len(self.entries), -1)
        for parent, children in enumerate(self.children):
            for child in children:
                require(
                    self.parents[child] in {-1, parent},
                    f'the node "{self.name(child)}" has two parents, or is in a cycle',
                )
                self.parents[child] = parent
        reached = set(parents_first(self.parents.tolist()))
        for node in (node for node in range(len(self.entries)) if node not in reached):
            raise DamagedFileError(f'the node "{self.name(node)}" is in a cycle, or below one')
        self.stored = [_transform_of(entry) for entry in self.entries]
        """The translation, rotation and scale of each."""
        self.skins = root.rows("skins")
        self.joints = [skin.indices("joints", "nodes") for skin in self.skins]
        self.order = self.below(self.tops_of(self._shown()))

    def name(self, node: int) -> str:
        return self.entries[node].text("name")[:_LONGEST_NAME] or f"Node_{node}"

    def _shown(self) -> list[int]:
        """With their joints, which some files leave out of the scene."""
        root = self.document.root
        if not root.count("scenes"):
            return list(range(len(self.entries)))
        nodes = self.below(root.row("scenes", root.index("scene", "scenes") or 0).indices("nodes", "nodes"))
        skins = {self.entries[node].index("skin", "skins") for node in nodes}
        return nodes + [joint for skin, joints in enumerate(self.joints) if skin in skins for joint in joints]

    def below(self, tops: Iterable[int]) -> list[int]:
        """These and all under them, depth first."""
        order, waiting = dict[int, None](), list(tops)[::-1]
        while waiting:
            if (node := waiting.pop()) not in order:
                order[node] = None
                waiting += self.children[node][::-1]
        return list(order)

    def above(self, nodes: Iterable[int]) -> set[int]:
        """These and all over them."""
        found = set[int]()
        for node in nodes:
            while node >= 0 and node not in found:
                found.add(node)
                node = int(self.parents[node])
        return found

    def tops_of(self, nodes: list[int]) -> list[int]:
        tops = {node for node in self.above(nodes) if self.parents[node] < 0}
        return list(dict.fromkeys([*(node for node in nodes if node in tops), *sorted(tops)]))

    def unbind(self, skin: int) -> Array:
        """(J, 4, 4) its inverse bind matrices."""
        count = len(self.joints[skin])
        if self.skins[skin].index("inverseBindMatrices", "accessors") is None:
            return np.tile(np.eye(4), (count, 1, 1))
        matrices = self.document.floats(self.skins[skin], "inverseBindMatrices", 16).reshape(-1, 4, 4).swapaxes(1, 2)
        require(len(matrices) >= count, f"skins[{skin}] has fewer matrices than joints")
        return rotations.affine(matrices[:count, :3, :3], matrices[:count, :3, 3])

    @cached_property
    def stored_matrices(self) -> Array:
        return np.array([rotations.compose(*parts) for parts in self.stored]).reshape(-1, 4, 4)


class Rig:
    """The skeleton, at rest in the pose in which the skin was bound, or else in the one that the nodes store."""

    def __init__(self, nodes: Nodes, wanted: set[int], name: str, *, in_bind_pose: bool) -> None:
        self.nodes = nodes
        self.local = nodes.stored_matrices.copy()
        self.hidden = [node for node in sorted(wanted) if np.abs(nodes.stored[node][2]).min() < 1e-6]
        """By a scale of zero, mostly until a clip plays."""
        for node in self.hidden:
            self.local[node] = rotations.compose(*nodes.stored[node][:2], np.ones(3))
        for skin in reversed(range(len(nodes.skins))) if in_bind_pose else ():
            unbind = dict(zip(nodes.joints[skin], nodes.unbind(skin), strict=True))
            for node in (n for n in unbind if nodes.parents[n] in unbind):
                bound = unbind[int(nodes.parents[node])] @ rotations.invert(unbind[node])
                differs = np.abs(bound - self.local[node]).max() > 1e-5 * max(1, np.abs(bound).max())
                self.local[node] = bound if differs and abs(np.linalg.det(bound)) > 1e-12 else self.local[node]
        self.world = np.tile(FROM_Y_UP, (len(self.local) + 1, 1, 1))  # the last row stands for "no parent"
        self.carriers = np.full(len(self.local) + 1, -1)
        """The bone that each node is, or hangs from; or -1."""
        self.bone_nodes: list[int] = []
        parents, leading = [], nodes.above(wanted)
        for node in nodes.order:
            parent = nodes.parents[node]
            self.world[node], self.carriers[node] = self.world[parent] @ self.local[node], self.carriers[parent]
            if node in wanted or (node in leading and self.carriers[parent] >= 0):
                parents.append(self.carriers[parent])
                self.carriers[node] = len(self.bone_nodes)
                self.bone_nodes.append(node)
        limits.BONES.check(len(parents), f'"{nodes.document.path}"')
        self.skeleton = self._skeleton(np.array(parents, np.int64), name) if parents else Skeleton()
        self.names = dict(zip(self.bone_nodes, self.skeleton.names, strict=True))
        """Of the bones, by their node."""

    def _skeleton(self, parents: Array, name: str) -> Skeleton:
        world, holder = self.world[self.bone_nodes], int(self.nodes.parents[self.bone_nodes[0]])
        stretch = rotations.uneven_part(self.world[holder, :3, :3])
        even = rotations.affine(np.linalg.inv(stretch), np.zeros(3)) @ world
        axes = even[:, :3, :3] * np.where(np.linalg.det(even[:, :3, :3])[:, None, None] < 0, [-1, 1, 1], 1)
        rest = rotations.affine(stretch @ rotations.nearest_rotation(axes), world[:, :3, 3])
        names = distinct([self.nodes.name(node) for node in self.bone_nodes])
        name = self.nodes.entries[holder].text("name")[:_LONGEST_NAME] or name if holder >= 0 else name
        return Skeleton(name, tuple(names), parents, rest, lengths_between(rest[:, :3, 3], parents), stretch)

    def root_shift(self) -> Array:
        """To where the last skin has bound the first bone, which is where Blender lets it rest."""
        nodes, root = self.nodes, self.bone_nodes[0]
        skin = max((skin for skin, joints in enumerate(nodes.joints) if root in joints), default=None)
        if skin is None:
            return np.zeros(3)
        bound = rotations.invert(nodes.unbind(skin)[nodes.joints[skin].index(root)])
        return np.asarray((self.world[nodes.parents[root]] @ bound - self.world[root])[:3, 3])

    def point(self, node: int, local: tuple[float, ...]) -> Vector:
        """In the world, at rest."""
        return vector(rotations.transform(self.world[node], np.array(local)))


def _transform_of(node: Entry) -> tuple[Array, Array, Array]:
    if "matrix" in node:
        return rotations.decompose(np.reshape(node.numbers("matrix", *np.eye(4).ravel()), (4, 4)).T)
    turn = unit(np.roll(node.numbers("rotation", 0, 0, 0, 1), 1))
    return (
        np.array(node.numbers("translation", 0, 0, 0)),
        turn if turn.any() else rotations.NO_TURN,
        np.array(node.numbers("scale", 1, 1, 1)),
    )
