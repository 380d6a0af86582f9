"""The skeleton that is made of some of a glTF's nodes, and where all nodes stand when it is at rest."""

import numpy as np

from ...core import limits
from ...core.names import distinct
from ...geometry import rotations
from ...geometry.arrays import Array
from ...model.components.component import Vector, vector
from ...model.skeleton import Skeleton, lengths_between
from .nodes import FROM_Y_UP, Nodes

ZERO_SCALE = 1e-6
"""A smaller scale counts as zero."""
_SAME_MATRIX_FRACTION = 1e-5
"""Two matrices that differ by less than this fraction of their largest element are only rounded otherwise."""
_LEAST_DETERMINANT = 1e-12
"""A bind matrix that is flatter cannot serve as a bone's rest."""
_MIRROR_X = [-1, 1, 1]


class Rig:
    """The skeleton, at rest in the pose in which the skin was bound, or else in the one that the nodes store.

    The `wanted` nodes become bones, and so do those that lie between two of them. `world` and `carriers` have a row
    for each of the file's N nodes and one more, so that the parent -1 of a root can be looked up like any other.
    """

    def __init__(self, nodes: Nodes, wanted: set[int], default_name: str, *, in_bind_pose: bool) -> None:
        self.nodes = nodes
        self.hidden = [node for node in sorted(wanted) if np.abs(nodes.transforms[node].scale).min() < ZERO_SCALE]
        """By a scale of zero, mostly until a clip plays. They rest at a scale of one."""
        self.local = _local_matrices(nodes, self.hidden)
        """(N, 4, 4) from each node to its parent."""
        if in_bind_pose:
            _move_to_bind_pose(self.local, nodes)
        self.world = _world_matrices(self.local, nodes)
        """(N + 1, 4, 4) from each node to the avatar's space."""
        self.bone_nodes, self.carriers = _number_bones(nodes, wanted)
        """The node of each bone; and (N + 1,) the bone that each node is, or hangs from, or -1."""
        limits.BONES.check(len(self.bone_nodes), nodes.document.quoted_path)
        self.skeleton = self._skeleton(default_name) if self.bone_nodes else Skeleton()
        self.names = dict(zip(self.bone_nodes, self.skeleton.names, strict=True))
        """Of the bones, by their node."""

    def root_shift(self) -> Array:
        """(3,) in the avatar's space, to where the last skin has bound the first bone. Blender lets it rest there."""
        nodes = self.nodes
        root = self.bone_nodes[0]
        skins = [skin for skin, joints in enumerate(nodes.joints) if root in joints]
        if not skins:
            return np.zeros(3)
        joint = nodes.joints[skins[-1]].index(root)
        bind = rotations.invert(nodes.inverse_binds(skins[-1])[joint])
        as_bound = self.world[nodes.parents[root]] @ bind
        return np.asarray((as_bound - self.world[root])[:3, 3])

    def point(self, node: int, local: tuple[float, ...]) -> Vector:
        """From a node's space to the avatar's, at rest."""
        return vector(rotations.transform(self.world[node], np.array(local)))

    def _skeleton(self, default_name: str) -> Skeleton:
        """Bones have no scale of their own. The node that holds the first one gives all their stretch, and a name."""
        nodes = self.nodes
        holder = int(nodes.parents[self.bone_nodes[0]])
        world = self.world[self.bone_nodes]
        stretch = rotations.uneven_part(self.world[holder, :3, :3])
        unstretched = rotations.affine(np.linalg.inv(stretch), np.zeros(3)) @ world
        axes = unstretched[:, :3, :3]
        is_mirrored = np.linalg.det(axes) < 0
        axes = axes * np.where(is_mirrored[:, None, None], _MIRROR_X, 1)
        rest = rotations.affine(stretch @ rotations.nearest_rotation(axes), world[:, :3, 3])

        parents = self.carriers[nodes.parents[self.bone_nodes]].astype(np.int64)
        lengths = lengths_between(rest[:, :3, 3], parents)
        names = distinct([nodes.name(node) for node in self.bone_nodes])
        holder_name = nodes.entries[holder].name() if holder >= 0 else ""
        return Skeleton(holder_name or default_name, tuple(names), parents, rest, lengths, stretch)


def _local_matrices(nodes: Nodes, unscaled: list[int]) -> Array:
    """(N, 4, 4) from each node to its parent, as the nodes state it, but for the scale of the `unscaled` ones."""
    local = np.array([rotations.compose(*transform) for transform in nodes.transforms]).reshape(-1, 4, 4)
    for node in unscaled:
        translation, rotation, _ = nodes.transforms[node]
        local[node] = rotations.compose(translation, rotation, np.ones(3))
    return local


def _move_to_bind_pose(local: Array, nodes: Nodes) -> None:
    """Change (N, 4, 4) `local` for each joint whose parent is in the same skin. Earlier skins overrule later ones."""
    for skin in reversed(range(len(nodes.skins))):
        inverse_binds = dict(zip(nodes.joints[skin], nodes.inverse_binds(skin), strict=True))
        for node, inverse_bind in inverse_binds.items():
            parent = int(nodes.parents[node])
            if parent not in inverse_binds:
                continue
            as_bound = inverse_binds[parent] @ rotations.invert(inverse_bind)
            tolerance = _SAME_MATRIX_FRACTION * max(1, np.abs(as_bound).max())
            differs = np.abs(as_bound - local[node]).max() > tolerance
            if differs and abs(np.linalg.det(as_bound)) > _LEAST_DETERMINANT:
                local[node] = as_bound


def _world_matrices(local: Array, nodes: Nodes) -> Array:
    """(N + 1, 4, 4) to the avatar's space, from (N, 4, 4) matrices to each node's parent."""
    world = np.tile(FROM_Y_UP, (len(local) + 1, 1, 1))
    for node in nodes.order:
        world[node] = world[nodes.parents[node]] @ local[node]
    return world


def _number_bones(nodes: Nodes, wanted: set[int]) -> tuple[list[int], Array]:
    """`Rig.bone_nodes` and `Rig.carriers`."""
    bone_nodes: list[int] = []
    carriers = np.full(len(nodes.entries) + 1, -1)
    above_wanted = nodes.above(wanted)
    for node in nodes.order:
        bone_above = carriers[nodes.parents[node]]
        is_between = node in above_wanted and bone_above >= 0
        if node in wanted or is_between:
            carriers[node] = len(bone_nodes)
            bone_nodes.append(node)
        else:
            carriers[node] = bone_above
    return bone_nodes, carriers
