"""The bones of an avatar at rest."""

import re
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..geometry.arrays import Array, length
from ..geometry.rotations import affine

_SOCKET = re.compile(r"socket|attach|slot|mount|grip|prop(?!ert)|weapon|holder", re.IGNORECASE)
_SHORTEST_BONE = 2e-3
_LONE_ROOT_LENGTH = 0.1
"""Both as shares of the skeleton's longest side."""


@dataclass(frozen=True, eq=False)
class Skeleton:
    """Bones, parents before children. It may be empty."""

    name: str = "Armature"
    names: tuple[str, ...] = ()
    parents: Array = field(default_factory=lambda: np.zeros(0, np.int64))
    """(B,) indices; -1 for a root."""
    rest: Array = field(default_factory=lambda: np.zeros((0, 4, 4)))
    """(B, 4, 4) from bone to world space. A bone runs along its Y axis. Rigid, apart from `stretch`."""
    lengths: Array = field(default_factory=lambda: np.zeros(0))
    stretch: Array = field(default_factory=lambda: np.eye(3))
    """The uneven part of the rig's scale. It is already in `rest` and in the meshes."""

    def __len__(self) -> int:
        return len(self.names)

    @property
    def heads(self) -> Array:
        """(B, 3) in world space."""
        return self.rest[:, :3, 3]

    @property
    def tails(self) -> Array:
        """(B, 3) in world space."""
        return self.heads + self.rest[:, :3, 1] * self.lengths[:, None]

    @cached_property
    def rigid_rest(self) -> Array:
        """`rest` without the stretch."""
        return affine(np.linalg.inv(self.stretch), np.zeros(3)) @ self.rest

    @cached_property
    def unbind(self) -> Array:
        """(B, 4, 4) from world to bone space."""
        return np.linalg.inv(self.rest)

    @cached_property
    def local_rest(self) -> Array:
        """(B, 4, 4) from each bone to its parent, or to the world for a root."""
        has_parent = (self.parents >= 0)[:, None, None]
        return np.where(has_parent, self.unbind[self.parents] @ self.rest, self.rest)

    @cached_property
    def children(self) -> list[list[int]]:
        children: list[list[int]] = [[] for _ in self.names]
        for bone, parent in enumerate(self.parents.tolist()):
            if parent >= 0:
                children[parent].append(bone)
        return children

    def ancestors(self, bone: int) -> list[int]:
        """Nearest first."""
        found = []
        while self.parents[bone] >= 0:
            bone = int(self.parents[bone])
            found.append(bone)
        return found

    def subtree(self, bone: int) -> list[int]:
        """The bone and all below it, parents first."""
        found = [bone]
        for member in found:
            found.extend(self.children[member])
        return found


def lengths_between(heads: Array, parents: Array) -> Array:
    """(B,) lengths for bones with (B, 3) heads: to the nearest child that stands apart, or else the parent's."""
    to_parent = length(heads - heads[parents])
    size = float(np.ptp(heads, axis=0).max()) or 1.0
    stands_apart = (parents >= 0) & (to_parent > _SHORTEST_BONE * size)
    lengths = np.full(len(heads), np.inf)
    np.minimum.at(lengths, parents[stands_apart], to_parent[stands_apart])
    for bone in np.flatnonzero(np.isinf(lengths)):
        lengths[bone] = lengths[parents[bone]] if parents[bone] >= 0 else _LONE_ROOT_LENGTH * size
    return lengths


def is_socket(name: str) -> bool:
    """Whether a bone is named as a place to attach things, and not as a control rig's machinery."""
    return bool(_SOCKET.search(name)) and not name.upper().startswith(("MCH", "ORG"))


def parents_first(parents: list[int]) -> list[int]:
    """A depth-first order of a forest, which keeps the given order among siblings."""
    children: list[list[int]] = [[] for _ in range(len(parents) + 1)]
    for node, parent in enumerate(parents):
        children[parent].append(node)
    roots = children[-1]
    order = []
    stack = roots[::-1]
    while stack:
        node = stack.pop()
        order.append(node)
        stack.extend(reversed(children[node]))
    return order
