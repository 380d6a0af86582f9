"""Give bones their Inherit Rotation and Inherit Scale, and restate the clips so that they play as before."""

from dataclasses import replace

import numpy as np
from bpy import types
from mathutils import Matrix

from ...animation.keys import Keys
from ...core.options import DEFAULT_TOLERANCE_MM
from ...geometry import rotations
from ...geometry.arrays import Array, length
from ...model.avatar import Avatar
from ...model.clip import Clip, without_noise
from ...model.components.inheritance import Inheritance, Inherits
from ...model.posing import world_matrices
from ...model.skeleton import Skeleton


def set_inheritance(
    rig: types.Object, names: list[str], avatar: Avatar, clips: list[Clip], keys: list[Keys]
) -> tuple[list[Clip], list[Keys]]:
    """`names` and `clips` are for the bones as Blender has stored them.

    A bone goes on inheriting everything where a clip needs shear from its parent, since no pose of its own has that.
    """
    wanted = avatar.component(Inheritance).bones
    bones = [rig.data.bones[name] for name in names]
    stored = replace(avatar.skeleton, rest=np.array([bone.matrix_local for bone in bones]), stretch=np.eye(3))
    poses = [world_matrices(stored, clip.bases()) for clip in clips]
    bases = [clip.bases() for clip in clips]
    allowed = (avatar.tolerance_mm or DEFAULT_TOLERANCE_MM) * avatar.mm
    is_dense = np.zeros(len(bones), bool)
    for index, parent in enumerate(stored.parents.tolist()):
        if parent < 0 or stored.names[index] not in wanted:
            continue
        _set(bones[index], wanted[stored.names[index]])
        restated = [_bases_of(bones[index], pose[:, index], pose[:, parent]) for pose in poses]
        if max(map(_shear, restated), default=0) * _reach(stored, index) > allowed:
            _set(bones[index], Inherits())
            continue
        for clip_bases, own in zip(bases, restated, strict=True):
            clip_bases[:, index] = own
        is_dense[_line_to_root(stored, index)] = True

    extent = float(np.abs(stored.heads).max())
    clips = [without_noise(clip.with_bases(each), extent) for clip, each in zip(clips, bases, strict=True)]
    # The keys were chosen for bones that follow their parents, and bound no error where one does not.
    return clips, [replace(each, bones=each.bones | is_dense[:, None]) for each in keys]


def _set(bone: types.Bone, inherits: Inherits) -> None:
    bone.use_inherit_rotation = inherits.rotation
    bone.inherit_scale = inherits.scale


def _bases_of(bone: types.Bone, poses: Array, parent_poses: Array) -> Array:
    """(F, 4, 4) the changes from rest that give a bone its (F, 4, 4) poses under its parent's, in armature space."""
    bases = []
    for pose, parent_pose in zip(poses.tolist(), parent_poses.tolist(), strict=True):
        basis = bone.convert_local_to_pose(
            Matrix(pose),
            bone.matrix_local,
            parent_matrix=Matrix(parent_pose),
            parent_matrix_local=bone.parent.matrix_local,
            invert=True,
        )
        bases.append(basis)
    return np.array(bases)


def _shear(bases: Array) -> float:
    """The most that an entry of (F, 4, 4) matrices changes when they are split into their three parts."""
    return float(np.abs(rotations.compose(*rotations.decompose(bases)) - bases).max())


def _line_to_root(skeleton: Skeleton, bone: int) -> list[int]:
    line = [bone]
    while skeleton.parents[line[-1]] >= 0:
        line.append(int(skeleton.parents[line[-1]]))
    return line


def _reach(skeleton: Skeleton, bone: int) -> float:
    """From a bone's head to the farthest tail that it carries."""
    is_carried = np.arange(len(skeleton)) == bone
    for other, parent in enumerate(skeleton.parents.tolist()):
        if parent >= 0 and is_carried[parent]:
            is_carried[other] = True
    return float(length(skeleton.tails[is_carried] - skeleton.heads[bone]).max())
