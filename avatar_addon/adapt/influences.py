"""Limit how many bones move a vertex."""

from dataclasses import replace

from ..model.avatar import Avatar
from ..model.reweighting import with_fewer_weights
from .poses import judging_poses

_POSES = 24


def most_influences(avatar: Avatar) -> int:
    return max((mesh.skin.most_influences for mesh in avatar.meshes), default=0)


def limit_influences(avatar: Avatar, most: int) -> Avatar:
    if most_influences(avatar) <= most:
        return avatar
    poses = judging_poses(avatar, _POSES)
    return replace(avatar, meshes=tuple(with_fewer_weights(mesh, poses, most) for mesh in avatar.meshes))
