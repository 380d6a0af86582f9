"""Distances between avatars whose vertices are in any order, by plain loops that share nothing with the encoder."""

import numpy as np

from avatar_addon.model.posing import pose, skinning_matrices


def states(avatar, like=None, stride=1):
    """The vertices at rest, with each key at 1, and on the frames of `like`'s clips."""
    for name in (None, *avatar.shape_key_names):
        yield np.concatenate([mesh.shaped({name: 1.0}) for mesh in avatar.meshes])
    for clip, other in zip(avatar.clips, (like or avatar).clips, strict=True):
        played = clip.at(other.frames[::stride])
        for row, matrices in enumerate(skinning_matrices(avatar.skeleton, played)):
            yield np.concatenate([pose(mesh, matrices, played.shape_values(mesh.name, row)) for mesh in avatar.meshes])


def vertex_gap_mm(source, other, stride=1):
    worst = 0.0
    for a, b in zip(states(source, source, stride), states(other, source, stride), strict=True):
        distances = np.linalg.norm(a[:, None] - b, axis=2)
        worst = max(worst, distances.min(axis=0).max(), distances.min(axis=1).max())
    return worst / source.mm


def open_edges(avatar):
    """How many edges have a face on one side only, counting vertices in one place as one."""
    points = np.concatenate([mesh.positions[mesh.triangulated().corners] for mesh in avatar.meshes])
    triangles = np.unique(points.round(7) + 0.0, axis=0, return_inverse=True)[1].reshape(-1, 3)
    edges = np.sort(np.stack([triangles, np.roll(triangles, 1, axis=1)], axis=2).reshape(-1, 2), axis=1)
    return int((np.unique(edges, axis=0, return_counts=True)[1] == 1).sum())
