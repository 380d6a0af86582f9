"""Carry vertex motion that skinning cannot: as the principal components of the residual.

The residual is taken back to the rest pose through each vertex's skinning matrix. Each component becomes a shape
key, and its coefficients become that key's track in every clip (after Alexa and Mueller 2000).
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..geometry.arrays import Array, length
from ..model.avatar import Avatar
from ..model.clip import ShapeTrack
from ..model.mesh import Mesh, ShapeKey, Skin
from ..model.posing import blended, skinning_matrices

MOST_COMPONENTS = 256
KEY_NAME = "Deformation {:03}"
_IGNORED_SHARE = 1 / 8
"""A vertex whose residual stays within this share of the goal is left out of the keys."""
_DAMPING = 1e-5
"""Added to the normal equations, since a blend of opposite rotations has no inverse."""


def carry(avatar: Avatar, index: int, remainders: Array, goal_mm: float) -> tuple[Avatar, float]:
    """Add keys to the mesh at `index` until its residual is within the goal. Also returns the error left, in mm.

    `remainders` (F, V, 3) lead from the skinned vertices to the wanted ones, in the world, for all clips end to end.
    """
    mesh = avatar.meshes[index]
    goal = goal_mm * avatar.mm
    vertex_errors = length(remainders).max(axis=0)
    moved = np.flatnonzero(vertex_errors > goal * _IGNORED_SHARE)
    ignored_error = float(np.delete(vertex_errors, moved).max(initial=0))

    linear = _linear_parts(avatar, mesh.skin.take(moved))
    residuals = remainders[:, moved].astype(np.float64)
    at_rest = _in_rest_pose(linear, residuals).reshape(len(linear), -1)
    coefficients, singular_values, components = np.linalg.svd(at_rest, full_matrices=False)

    def error_with(count: int) -> float:
        rebuilt = (coefficients[:, :count] * singular_values[:count]) @ components[:count]
        posed = np.einsum("fvij,fvj->fvi", linear, rebuilt.reshape(residuals.shape))
        return float(length(posed - residuals).max(initial=0))

    count = _fewest_components(error_with, goal, min(len(singular_values), MOST_COMPONENTS))
    # Each key is scaled so that its track peaks at 1.
    peaks = coefficients[np.abs(coefficients).argmax(axis=0), np.arange(coefficients.shape[1])][:count]
    offsets = components[:count] * (singular_values[:count] * peaks)[:, None]
    keys = [
        ShapeKey(name, moved, key_offsets, slider=(-1.0, 1.0))
        for name, key_offsets in zip(_free_names(mesh, count), offsets.reshape(count, len(moved), 3), strict=True)
    ]
    result = _with_animated_keys(avatar, index, keys, coefficients[:, :count] / peaks)
    return result, max(error_with(count), ignored_error) / avatar.mm


def _linear_parts(avatar: Avatar, skin: Skin) -> Array:
    """(F, V, 3, 3) float32: each vertex's skinning matrix without its translation, for all clips end to end."""
    poses = [pose for clip in avatar.clips for pose in skinning_matrices(avatar.skeleton, clip)]
    return np.array([blended(skin, pose)[:, :, :3] for pose in poses], np.float32)


def _in_rest_pose(linear: Array, offsets: Array) -> Array:
    """(F, V, 3) the offsets at rest that (F, V, 3, 3) matrices take to these (F, V, 3) ones, by least squares."""
    transposed = linear.swapaxes(2, 3)
    damped = transposed @ linear + _DAMPING * np.eye(3)
    return np.linalg.solve(damped, transposed @ offsets[..., None])[..., 0]


def _fewest_components(error_with: Callable[[int], float], goal: float, most: int) -> int:
    """The count whose error is within the goal, by bisection; or `most` if none is."""
    low = 0
    high = most
    while low < high:
        middle = (low + high) // 2
        if error_with(middle) <= goal:
            high = middle
        else:
            low = middle + 1
    return high


def _free_names(mesh: Mesh, count: int) -> list[str]:
    taken = {key.name for key in mesh.shape_keys}
    candidates = map(KEY_NAME.format, range(1, count + len(taken) + 1))
    return [name for name in candidates if name not in taken][:count]


def _with_animated_keys(avatar: Avatar, index: int, keys: list[ShapeKey], values: Array) -> Avatar:
    """With K more keys on one mesh. `values` (F, K) are their tracks, for all clips end to end."""
    mesh = avatar.meshes[index]
    clip_ends = np.cumsum([len(clip.frames) for clip in avatar.clips])
    clips = []
    for clip, clip_values in zip(avatar.clips, np.split(values, clip_ends[:-1]), strict=True):
        tracks = [ShapeTrack(mesh.name, key.name, column) for key, column in zip(keys, clip_values.T, strict=True)]
        clips.append(replace(clip, shapes=(*clip.shapes, *tracks)))
    meshes = list(avatar.meshes)
    meshes[index] = replace(mesh, shape_keys=(*mesh.shape_keys, *keys))
    return replace(avatar, meshes=tuple(meshes), clips=tuple(clips))
