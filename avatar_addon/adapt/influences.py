"""Limit how many bones move a vertex."""

from dataclasses import replace

import numpy as np

from ..core.report import Change
from ..model.avatar import Avatar
from ..model.reweighting import with_fewer_weights
from .poses import judging_poses, reweighting_error_mm

_POSES = 24


def limit_influences(avatar: Avatar, most: int) -> Avatar:
    before = max((mesh.skin.most_influences for mesh in avatar.meshes), default=0)
    if before <= most:
        return avatar
    poses = judging_poses(avatar, _POSES)
    limited = replace(avatar, meshes=tuple(with_fewer_weights(mesh, poses, most) for mesh in avatar.meshes))
    error = reweighting_error_mm(avatar, limited, np.ones(len(avatar.skeleton), bool))
    return replace(limited, changes=(*avatar.changes, Change("influences", before, most, round(error, 4))))
