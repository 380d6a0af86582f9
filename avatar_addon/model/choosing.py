"""What `--object` and `--protect` mean for a file that is read without Blender."""

from dataclasses import replace

import numpy as np

from ..core.errors import AvaportError
from ..core.report import listed
from ..geometry.arrays import Array, components
from . import edits
from .avatar import Avatar
from .mesh import Mesh


def character_called(avatar: Avatar, name: str) -> Avatar:
    """Only the bones and meshes that hang together with the bone or mesh of that name."""
    skeleton = avatar.skeleton
    if name in {avatar.name, skeleton.name}:
        return avatar
    mesh_names = [mesh.name for mesh in avatar.meshes]
    names = [*skeleton.names, *mesh_names]
    if name not in names:
        rig_names = [skeleton.name] if len(skeleton) else []
        raise AvaportError(f'No object is named "{name}"; choose from {listed([*rig_names, *mesh_names])}.')

    labels = _character_labels(avatar)
    last_of_that_name = len(names) - 1 - names[::-1].index(name)  # a mesh before a bone
    is_chosen = labels == labels[last_of_that_name]
    if is_chosen.all():
        return avatar
    meshes = [mesh for mesh, chosen in zip(avatar.meshes, is_chosen[len(skeleton) :], strict=True) if chosen]
    avatar = edits.remap_meshes(avatar, meshes, {mesh.name: mesh.name for mesh in meshes})
    arrangement = edits.arrange_bones(skeleton, is_chosen[: len(skeleton)])
    clips = [clip.of_bones(arrangement.sources) for clip in avatar.clips]
    return replace(edits.remap_bones(avatar, arrangement, clips), source_size=None)


def with_protected_bone(avatar: Avatar, name: str) -> Avatar:
    """Such files have a vertex group for each bone, and no others."""
    if name not in avatar.skeleton.names:
        raise AvaportError(f'No mesh has a vertex group named "{name}"; check the name to protect.')
    bone = avatar.skeleton.names.index(name)
    return replace(
        avatar, meshes=tuple(replace(mesh, protection=mesh.skin.share_on((bone,))) for mesh in avatar.meshes)
    )


def _character_labels(avatar: Avatar) -> Array:
    """(B + M,) for the bones and then the meshes: equal where parents or weights join them."""
    bone_count = len(avatar.skeleton)
    links = [(bone, parent) for bone, parent in enumerate(avatar.skeleton.parents.tolist()) if parent >= 0]
    for index, mesh in enumerate(avatar.meshes):
        links += [(bone_count + index, bone) for bone in _bones_of(mesh)]
    first, second = np.array(links, np.int64).reshape(-1, 2).T
    return components(bone_count + len(avatar.meshes), first, second)


def _bones_of(mesh: Mesh) -> list[int]:
    _, bones, _ = mesh.skin.entries()
    return [int(bone) for bone in np.unique(bones)]
