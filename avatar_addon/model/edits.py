"""Move an avatar's rest pose through its skin weights."""

from dataclasses import replace

import numpy as np

from ..geometry import rotations
from ..geometry.arrays import Array, length, unit
from .avatar import Avatar
from .mesh import Mesh


def moved_mesh(mesh: Mesh, matrices: Array) -> Mesh:
    """With its normals and shape keys. `matrices` are (V, 3, 4), one for each vertex."""
    linear = matrices[:, :, :3]
    cofactors = np.cross(np.roll(linear, -1, axis=1), np.roll(linear, -2, axis=1))
    normals = np.einsum("cij,cj->ci", cofactors[mesh.corners], mesh.normals)
    keys = (replace(key, offsets=np.einsum("vij,vj->vi", linear[key.vertices], key.offsets)) for key in mesh.shape_keys)
    return replace(
        mesh,
        positions=rotations.transform(matrices, mesh.positions),
        normals=np.where(length(normals)[:, None] > 0, unit(normals), mesh.normals),
        shape_keys=tuple(keys),
    )


def placed(avatar: Avatar, turn: Array, scale: float, shift: Array) -> Avatar:
    """The whole avatar with its clips: turned by a (3, 3) rotation, scaled, and then shifted."""
    matrix, skeleton = rotations.affine(scale * turn, shift), avatar.skeleton
    rest = rotations.affine(turn @ skeleton.rest[:, :3, :3], rotations.transform(matrix, skeleton.heads))
    even = np.allclose(skeleton.stretch, np.eye(3))
    stretch = skeleton.stretch if even else turn @ skeleton.stretch @ turn.T
    return replace(
        avatar,
        skeleton=replace(skeleton, rest=rest, lengths=skeleton.lengths * scale, stretch=stretch),
        meshes=tuple(moved_mesh(m, np.broadcast_to(matrix[:3], (len(m.positions), 3, 4))) for m in avatar.meshes),
        clips=tuple(replace(clip, translations=clip.translations * scale) for clip in avatar.clips),
        source_size=None,
    )
