"""The spaces in which a written glTF holds bones and meshes."""

import numpy as np

from ...geometry import rotations
from ...geometry.arrays import Array
from ...model.avatar import Avatar
from ...model.components.conventions import Conventions
from ...model.mesh import Mesh
from ...model.skeleton import Skeleton
from .nodes import FROM_Y_UP

TO_Y_UP = FROM_Y_UP.T
"""(4, 4) from the avatar's space to the file's."""


def holder_matrix(skeleton: Skeleton) -> Array:
    """(4, 4) of the node that holds the skeleton: its stretch, as a turn and a scale along that turn's axes."""
    if np.array_equal(skeleton.stretch, np.eye(3)):
        return np.eye(4)
    axes, scales, _ = np.linalg.svd(TO_Y_UP[:3, :3] @ skeleton.stretch)
    unmirroring = [np.linalg.det(axes), 1, 1]
    return rotations.affine(axes * scales * unmirroring, np.zeros(3))


def bone_nodes_at_rest(skeleton: Skeleton) -> Array:
    """(B, 4, 4) from each bone's node to its parent."""
    in_holder = np.linalg.inv(holder_matrix(skeleton)) @ (TO_Y_UP @ skeleton.rest)
    has_parent = skeleton.parents >= 0
    return np.where(has_parent[:, None, None], skeleton.local_rest, in_holder)


def carrier_of(mesh: Mesh, avatar: Avatar) -> int | None:
    """The one bone that moves all of a mesh, or -1 if none moves it. None for a mesh that needs a skin."""
    if avatar.component(Conventions).second_life_skin:  # it moves only what is skinned
        return None
    bones = np.where(mesh.skin.weights[:, 0] > 0, mesh.skin.bones[:, 0], -1)
    if mesh.skin.most_influences > 1 or np.ptp(bones):
        return None
    return int(bones[0])


def space_of(mesh: Mesh, avatar: Avatar) -> tuple[int | None, Array]:
    """The bone whose child the mesh's node is, if any; and (4, 4) from the avatar's space to that node's."""
    carrier = carrier_of(mesh, avatar)
    if carrier is None or carrier < 0:
        return None, TO_Y_UP
    return carrier, avatar.skeleton.unbind[carrier]
