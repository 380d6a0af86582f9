"""Something to see of an avatar that has only bones."""

from dataclasses import replace

import numpy as np

from ..geometry.arrays import length, unit
from ..geometry.polygons import Polygons
from ..model.avatar import Avatar
from ..model.mesh import Mesh, Skin

_THICKNESS = 0.022  # of the avatar's size
_FACES = np.array([(0, 2 + (n + 1) % 4, 2 + n) for n in range(4)] + [(1, 2 + n, 2 + (n + 1) % 4) for n in range(4)])


def visible(avatar: Avatar) -> Avatar:
    """If it has no faces, it gets an octahedron from each joint to each next one."""
    skeleton = avatar.skeleton
    if avatar.triangle_count or not len(skeleton):
        return avatar
    limbs = [
        (bone, end)
        for bone, children in enumerate(skeleton.children)
        for end in (skeleton.heads[children] if children else [skeleton.tails[bone]])
    ]
    bones = np.array([bone for bone, _ in limbs])
    starts = skeleton.heads[bones]
    along = np.array([end for _, end in limbs]) - starts
    radii = np.minimum(length(along) / 5, _THICKNESS * avatar.size)[:, None]
    across = unit(np.cross(along, np.eye(3)[np.abs(along).argmin(axis=1)]))
    spokes = [sign * radii * side for sign in (1, -1) for side in (across, np.cross(unit(along), across))]
    positions = np.stack([starts, starts + along, *(starts + along / 5 + spoke for spoke in spokes)], 1).reshape(-1, 3)
    corners = (_FACES + 6 * np.arange(len(bones))[:, None, None]).ravel()
    sizes = np.full(len(corners) // 3, 3)
    normals = unit(Polygons(sizes, corners).face_normals(positions)).repeat(3, axis=0)
    skin = Skin(bones.repeat(6)[:, None], np.ones((len(positions), 1)))
    return replace(
        avatar, meshes=(*avatar.meshes, Mesh("Avaport bones", positions, sizes, corners, normals, 0 * sizes, skin))
    )
