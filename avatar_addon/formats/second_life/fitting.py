"""Restate an avatar so that the viewer's own way of skinning leaves it as it is."""

from dataclasses import replace

import numpy as np

from ...model import edits
from ...model.avatar import Avatar
from ...model.mesh import Mesh, Skin
from . import skeleton


def as_viewer_has_it(avatar: Avatar) -> Avatar:
    """Its bones rest as the viewer's do, its faces are triangles, and no vertex is without a weight."""
    bones = avatar.skeleton
    avatar = edits.with_bone_axes(avatar, np.array([skeleton.turn_of(name) for name in bones.names]))
    pelvis = bones.names.index(avatar.roles["hips"])
    return replace(avatar, meshes=tuple(_wholly_skinned(mesh.triangulated(), pelvis) for mesh in avatar.meshes))


def _wholly_skinned(mesh: Mesh, bone: int) -> Mesh:
    bare = np.flatnonzero(~mesh.skin.weights.any(axis=1))
    vertices, bones, weights = mesh.skin.entries()
    entries = (
        np.append(vertices, bare),
        np.append(bones, np.full(len(bare), bone)),
        np.append(weights, np.ones(len(bare))),
    )
    return replace(mesh, skin=Skin.from_entries(len(mesh.positions), *entries))


def without_turned_volumes(avatar: Avatar) -> tuple[Avatar, list[str]]:
    """Their weights go to their bones, since the viewer's glTF loader would turn what they carry. Also their names."""
    bones = avatar.skeleton
    is_turned = np.array([not np.allclose(skeleton.turn_of(name), np.eye(3)) for name in bones.names], bool)
    carriers = np.where(is_turned, bones.parents, np.arange(len(bones)))
    used = {bone for mesh in avatar.meshes for bone in mesh.skin.entries()[1].tolist() if is_turned[bone]}
    if not used:
        return avatar, []
    meshes = (
        replace(mesh, skin=Skin.from_rows(carriers[mesh.skin.bones], mesh.skin.weights)) for mesh in avatar.meshes
    )
    return replace(avatar, meshes=tuple(meshes)), [bones.names[bone] for bone in sorted(used)]
