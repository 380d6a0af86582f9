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


def world_matrices(skeleton: Skeleton, bases: Array) -> Array:
    """From (F, B, 4, 4) changes from rest to (F, B, 4, 4) bone-to-world matrices."""
    world = skeleton.local_rest @ bases
    for bone, parent in enumerate(skeleton.parents.tolist()):
        if parent >= 0:
            world[:, bone] = world[:, parent] @ world[:, bone]
    return world


def bases_for(skeleton: Skeleton, world: Array) -> Array:
    """The inverse of `world_matrices`."""
    above = np.where((skeleton.parents >= 0)[:, None, None], world[:, skeleton.parents], np.eye(4))
    return invert(above @ skeleton.local_rest) @ world


def skinning_matrices(skeleton: Skeleton, clip: Clip) -> Array:
    """(F, B, 4, 4) from rest to posed world space."""
    return world_matrices(skeleton, clip.bases()) @ skeleton.unbind


def blended(skin: Skin, matrices: Array) -> Array:
    """(V, 3, 4) each vertex's own matrix in one pose of (B, 4, 4) skinning matrices."""
    result = np.tile(np.eye(4)[:3], (len(skin.weights), 1, 1))
    if len(matrices):
        result += np.einsum("vk,vkij->vij", skin.weights, (matrices - np.eye(4))[:, :3][skin.bones])
    return result


def pose(mesh: Mesh, matrices: Array, shape_values: dict[str, float] | None = None) -> Array:
    """(V, 3) the mesh in one pose."""
    return transform(blended(mesh.skin, matrices), mesh.shaped(shape_values))


def patches(skin: Skin, most: int = 1024) -> Iterator[Array]:
    """Vertices in sets that share their heaviest bone, so that each set needs few matrices."""
    groups = Groups(skin.bones[:, 0], 0)
    for start, size in zip(groups.starts, groups.sizes, strict=True):
        for first in range(start, start + size, most):
            yield groups.order[first : min(first + most, start + size)]


def play(mesh: Mesh, vertices: Array, matrices: Array, values: dict[str, Array]) -> Array:
    """(N, 3, F) some vertices on many frames, given (F, B, 4, 4) matrices and (F,) values of animated keys."""
    frames, points = len(matrices), mesh.positions[vertices]
    moving = []
    for key in mesh.shape_keys:
        if not key.muted and len(key.vertices) and (key.value or key.name in values):
            places = np.minimum(np.searchsorted(key.vertices, vertices), len(key.vertices) - 1)
            offsets = key.offsets[places] * (key.vertices[places] == vertices)[:, None]
            if key.name not in values:
                points = points + key.value * offsets
            elif offsets.any():
                moving.append((offsets, values[key.name]))
    rows, bones, shares = mesh.skin.take(vertices).entries()
    used, columns = np.unique(bones, return_inverse=True)
    weights = np.zeros((len(vertices), len(used)))
    weights[rows, columns] = shares
    moves = (matrices[:, used] - np.eye(4))[:, :, :3].transpose(1, 3, 2, 0)  # bone, column, row, frame
    if not moving:
        levers = weights[:, :, None] * np.column_stack([points, np.ones(len(points))])[:, None]
        moved = levers.reshape(len(points), -1) @ moves.reshape(len(used) * 4, 3 * frames)
        return points[:, :, None] + moved.reshape(-1, 3, frames)
    shaped = points[:, :, None] + np.stack([o for o, _ in moving], axis=2) @ np.stack([v for _, v in moving])
    vertex_moves = (weights @ moves.reshape(len(used), 12 * frames)).reshape(-1, 4, 3, frames)
    return shaped + np.einsum("ncrf,ncf->nrf", vertex_moves[:, :3], shaped) + vertex_moves[:, 3]


def outline(avatar: Avatar, clip: Clip | None = None) -> Array:
    """(F, N, 3) points spread over the avatar, on each frame of a clip, or at rest."""
    clip = clip or Clip.still("", np.zeros(1), len(avatar.skeleton))
    matrices, parts = skinning_matrices(avatar.skeleton, clip), []
    for mesh in (mesh for mesh in avatar.meshes if len(mesh.positions)):
        most = max(20, _OUTLINE_POINTS * mesh.triangle_count // max(1, avatar.triangle_count))
        ends = mesh.positions.argmin(axis=0), mesh.positions.argmax(axis=0)
        vertices = np.unique(np.concatenate([spread(len(mesh.positions), most), *ends]))
        values = {track.key: track.values for track in clip.shapes if track.mesh == mesh.name}
        parts.append(play(mesh, vertices, matrices, values).transpose(2, 0, 1))
    bones = [transform(matrices, points) for points in (avatar.skeleton.heads, avatar.skeleton.tails)]
    return np.concatenate(parts or bones, axis=1)
