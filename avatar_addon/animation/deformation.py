"""Carry vertex motion that skinning cannot: as the principal components of the remainder.

The remainder is taken back to the rest pose through each vertex's skinning matrix. Each component becomes a shape
key, and its coefficients become that key's track in every clip (after Alexa and Mueller 2000).
"""

from dataclasses import replace

import numpy as np

from ..geometry.arrays import Array, length
from ..model.avatar import Avatar
from ..model.clip import ShapeTrack
from ..model.mesh import ShapeKey
from ..model.posing import blended, skinning_matrices

MOST_COMPONENTS = 256
KEY_NAME = "Deformation {:03}"


def carry(avatar: Avatar, index: int, remainders: Array, goal_mm: float) -> tuple[Avatar, float]:
    """Add keys to one mesh until its (F, V, 3) remainders are within the goal. Returns what is left, in mm."""
    mesh, goal = avatar.meshes[index], goal_mm * avatar.mm
    moved = np.flatnonzero(length(remainders).max(axis=0) > goal / 8)
    left_alone = float(np.delete(length(remainders).max(axis=0), moved).max(initial=0))
    skin = mesh.skin.take(moved)
    poses = [pose for clip in avatar.clips for pose in skinning_matrices(avatar.skeleton, clip)]
    linear = np.array([blended(skin, pose)[:, :, :3] for pose in poses], np.float32)
    wanted = remainders[:, moved].astype(np.float64)
    damped = linear.swapaxes(2, 3) @ linear + 1e-5 * np.eye(3)  # a blend of opposite turns has no inverse
    at_rest = np.linalg.solve(damped, linear.swapaxes(2, 3) @ wanted[..., None]).reshape(len(poses), -1)
    tracks, strengths, shapes = np.linalg.svd(at_rest, full_matrices=False)

    def error(count: int) -> float:
        rebuilt = ((tracks[:, :count] * strengths[:count]) @ shapes[:count]).reshape(wanted.shape)
        return float(length(np.einsum("fvij,fvj->fvi", linear, rebuilt) - wanted).max(initial=0))

    low, high = 0, min(len(strengths), MOST_COMPONENTS)
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if error(middle) <= goal else (middle + 1, high)
    peaks = tracks[np.abs(tracks).argmax(axis=0), np.arange(tracks.shape[1])][:high]
    taken = {key.name for key in mesh.shape_keys}
    names = [name for name in map(KEY_NAME.format, range(1, high + len(taken) + 1)) if name not in taken][:high]
    offsets = (shapes[:high] * (strengths[:high] * peaks)[:, None]).reshape(high, len(moved), 3)
    keys = [ShapeKey(name, moved, shape, slider=(-1.0, 1.0)) for name, shape in zip(names, offsets, strict=True)]
    values = np.split(tracks[:, :high] / peaks, np.cumsum([len(clip.frames) for clip in avatar.clips])[:-1])
    clips = [
        replace(clip, shapes=(*clip.shapes, *(ShapeTrack(mesh.name, n, v) for n, v in zip(names, rows.T, strict=True))))
        for clip, rows in zip(avatar.clips, values, strict=True)
    ]
    meshes = list(avatar.meshes)
    meshes[index] = replace(mesh, shape_keys=(*mesh.shape_keys, *keys))
    return replace(avatar, meshes=tuple(meshes), clips=tuple(clips)), max(error(high), left_alone) / avatar.mm
