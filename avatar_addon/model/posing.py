"""Forward kinematics and linear blend skinning."""

from collections.abc import Iterator

import numpy as np

from ..geometry.arrays import Array, Groups, spread
from ..geometry.rotations import invert, transform
from .avatar import Avatar
from .clip import Clip
from .mesh import Mesh, Skin
from .skeleton import Skeleton

_OUTLINE_POINTS = 600
"""Shared among the meshes by their triangles."""
_LEAST_OUTLINE_POINTS_A_MESH = 20


def world_matrices(skeleton: Skeleton, bases: Array) -> Array:
    """From (F, B, 4, 4) changes from rest to (F, B, 4, 4) bone-to-world matrices."""
    world = skeleton.local_rest @ bases
    for bone, parent in enumerate(skeleton.parents.tolist()):
        if parent >= 0:
            world[:, bone] = world[:, parent] @ world[:, bone]
    return world


def bases_for(skeleton: Skeleton, world: Array) -> Array:
    """The inverse of `world_matrices`."""
    has_parent = (skeleton.parents >= 0)[:, None, None]
    parent_world = np.where(has_parent, world[:, skeleton.parents], np.eye(4))
    return invert(parent_world @ skeleton.local_rest) @ world


def skinning_matrices(skeleton: Skeleton, clip: Clip) -> Array:
    """(F, B, 4, 4) from rest to posed world space."""
    return world_matrices(skeleton, clip.bases()) @ skeleton.unbind


def blended(skin: Skin, matrices: Array) -> Array:
    """(V, 3, 4) each vertex's own matrix in one pose of (B, 4, 4) skinning matrices."""
    result = np.tile(np.eye(4)[:3], (len(skin.weights), 1, 1))
    if len(matrices):
        changes = (matrices - np.eye(4))[:, :3]  # so that a vertex with no weight stays at rest
        result += np.einsum("vk,vkij->vij", skin.weights, changes[skin.bones])
    return result


def pose(mesh: Mesh, matrices: Array, shape_values: dict[str, float] | None = None) -> Array:
    """(V, 3) the mesh in world space, in one pose of (B, 4, 4) skinning matrices."""
    return transform(blended(mesh.skin, matrices), mesh.shaped(shape_values))


def patches(skin: Skin, most: int = 1024) -> Iterator[Array]:
    """Vertices in sets that share their heaviest bone, so that each set needs few matrices."""
    groups = Groups(skin.bones[:, 0], 0)
    for start, size in zip(groups.starts, groups.sizes, strict=True):
        for first in range(start, start + size, most):
            yield groups.order[first : min(first + most, start + size)]


def play(mesh: Mesh, vertices: Array, matrices: Array, values: dict[str, Array]) -> Array:
    """(N, 3, F) world positions of (N,) vertices on many frames.

    `matrices` are (F, B, 4, 4) skinning matrices, and `values` are (F,) for each animated key. The skinning is arranged
    as products of large matrices, over only the bones that these vertices use.
    """
    frames = len(matrices)
    points, key_offsets, key_values = _apply_still_keys(mesh, vertices, values)
    rows, bones, entry_weights = mesh.skin.take(vertices).entries()
    used, columns = np.unique(bones, return_inverse=True)
    weights = np.zeros((len(vertices), len(used)))
    weights[rows, columns] = entry_weights
    changes = (matrices[:, used] - np.eye(4))[:, :, :3].transpose(1, 3, 2, 0)  # bone, column, row, frame

    if not key_offsets:
        homogeneous = np.column_stack([points, np.ones(len(points))])
        weighted_points = weights[:, :, None] * homogeneous[:, None]
        moves = weighted_points.reshape(len(points), -1) @ changes.reshape(len(used) * 4, 3 * frames)
        return points[:, :, None] + moves.reshape(-1, 3, frames)

    shaped = points[:, :, None] + np.stack(key_offsets, axis=2) @ np.stack(key_values)
    vertex_changes = (weights @ changes.reshape(len(used), 12 * frames)).reshape(-1, 4, 3, frames)
    return shaped + np.einsum("ncrf,ncf->nrf", vertex_changes[:, :3], shaped) + vertex_changes[:, 3]


def _apply_still_keys(mesh: Mesh, vertices: Array, values: dict[str, Array]) -> tuple[Array, list[Array], list[Array]]:
    """(N, 3) points with the keys that are not animated; then the (N, 3) offsets and (F,) values of those that are."""
    points = mesh.positions[vertices]
    key_offsets = []
    key_values = []
    for key in mesh.shape_keys:
        is_animated = key.name in values
        if key.muted or not len(key.vertices) or not (key.value or is_animated):
            continue
        rows = np.minimum(np.searchsorted(key.vertices, vertices), len(key.vertices) - 1)
        is_moved = key.vertices[rows] == vertices
        offsets = key.offsets[rows] * is_moved[:, None]
        if not is_animated:
            points = points + key.value * offsets
        elif offsets.any():
            key_offsets.append(offsets)
            key_values.append(values[key.name])
    return points, key_offsets, key_values


def outline(avatar: Avatar, clip: Clip | None = None) -> Array:
    """(F, N, 3) points spread over the avatar, on each frame of a clip, or at rest. With no mesh, its bones' ends."""
    clip = clip or Clip.still("", np.zeros(1), len(avatar.skeleton))
    matrices = skinning_matrices(avatar.skeleton, clip)
    parts = []
    for mesh in avatar.meshes:
        if not len(mesh.positions):
            continue
        allowance = _OUTLINE_POINTS * mesh.triangle_count // max(1, avatar.triangle_count)
        samples = spread(len(mesh.positions), max(_LEAST_OUTLINE_POINTS_A_MESH, allowance))
        vertices = np.unique(np.concatenate([samples, mesh.positions.argmin(axis=0), mesh.positions.argmax(axis=0)]))
        values = {track.key: track.values for track in clip.shapes if track.mesh == mesh.name}
        parts.append(play(mesh, vertices, matrices, values).transpose(2, 0, 1))
    if not parts:
        parts = [transform(matrices, avatar.skeleton.heads), transform(matrices, avatar.skeleton.tails)]
    return np.concatenate(parts, axis=1)
