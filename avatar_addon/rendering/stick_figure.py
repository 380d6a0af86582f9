"""Something to see of an avatar that has only bones."""

from dataclasses import replace

import numpy as np

from ..geometry.arrays import Array, length, unit
from ..geometry.polygons import Polygons
from ..model.avatar import Avatar
from ..model.mesh import Mesh, Skin

_MOST_RADIUS = 0.022
"""Of the avatar's size."""
_LENGTH_PER_RADIUS = 5
"""An octahedron is also widest at one such radius from its start."""
_VERTICES = 6
"""The start, the end, and four round the widest place."""
_FACES = np.array([(0, 3, 2), (0, 4, 3), (0, 5, 4), (0, 2, 5), (1, 2, 3), (1, 3, 4), (1, 4, 5), (1, 5, 2)])


def visible(avatar: Avatar) -> Avatar:
    """If it has no faces, it gets an octahedron from each joint to each next one."""
    skeleton = avatar.skeleton
    if avatar.triangle_count or not len(skeleton):
        return avatar
    limb_bones = []
    limb_ends = []
    for bone, children in enumerate(skeleton.children):
        for end in skeleton.heads[children] if children else [skeleton.tails[bone]]:
            limb_bones.append(bone)
            limb_ends.append(end)
    bones = np.array(limb_bones)
    positions = _octahedra(skeleton.heads[bones], np.array(limb_ends), _MOST_RADIUS * avatar.size).reshape(-1, 3)
    corners = (_FACES + _VERTICES * np.arange(len(bones))[:, None, None]).ravel()
    sizes = np.full(len(corners) // 3, 3)
    normals = unit(Polygons(sizes, corners).face_normals(positions)).repeat(3, axis=0)
    skin = Skin(bones.repeat(_VERTICES)[:, None], np.ones((len(positions), 1)))
    sticks = Mesh("Avaport bones", positions, sizes, corners, normals, np.zeros_like(sizes), skin)
    return replace(avatar, meshes=(*avatar.meshes, sticks))


def _octahedra(starts: Array, ends: Array, most_radius: float) -> Array:
    """(N, 6, 3) their vertices, from (N, 3) starts and ends."""
    along = ends - starts
    radii = np.minimum(length(along) / _LENGTH_PER_RADIUS, most_radius)[:, None]
    least_parallel_axes = np.eye(3)[np.abs(along).argmin(axis=1)]
    across = unit(np.cross(along, least_parallel_axes))
    upwards = np.cross(unit(along), across)
    widest = starts + along / _LENGTH_PER_RADIUS
    ring = [widest + radii * direction for direction in (across, upwards, -across, -upwards)]
    return np.stack([starts, starts + along, *ring], axis=1)
