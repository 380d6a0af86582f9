"""Show and hide a mesh with what every format has: bones that shrink to nothing.

Each bone that moves the mesh gets a child, which takes over its weights on that mesh alone. While the mesh is hidden,
all those children shrink into one point, so that no face is left stretched between two of them.
"""

from dataclasses import replace

import numpy as np

from ..core.names import distinct
from ..geometry import rotations
from ..geometry.arrays import Array
from ..model import edits
from ..model.avatar import Avatar
from ..model.clip import SCALE, TRANSLATION, Clip
from ..model.mesh import Skin
from ..model.posing import world_matrices
from ..model.skeleton import Skeleton

_BONE_LENGTH_MM = 50
_NO_BONE = -1
_DECIMALS = 9
"""Rounding to these leaves a child that is already at the point with no translation at all."""


def with_vanishing_mesh(avatar: Avatar, index: int, hidden: list[Array]) -> Avatar:
    """The avatar whose mesh at `index` vanishes on the frames of `hidden`, which has an (F,) mask for each clip."""
    if not len(avatar.meshes[index].positions) or not any(mask.any() for mask in hidden):
        return avatar
    result, added = _with_own_bones(avatar, index)
    for clip, mask in zip(result.clips, hidden, strict=True):
        _collapse(result.skeleton, clip, added, np.flatnonzero(mask))
    return result


def _with_own_bones(avatar: Avatar, index: int) -> tuple[Avatar, Array]:
    """The avatar with one mesh skinned to new bones, and their (N,) indices. Unweighted vertices get a new root."""
    mesh = avatar.meshes[index]
    skeleton = avatar.skeleton
    vertices, bones, weights = mesh.skin.entries()
    unweighted = np.flatnonzero(mesh.skin.weights[:, 0] == 0)
    vertices = np.append(vertices, unweighted)
    bones = np.append(bones, np.full_like(unweighted, _NO_BONE))
    weights = np.append(weights, np.ones(len(unweighted)))
    parents, children = np.unique(bones, return_inverse=True)
    skin = Skin.from_entries(len(mesh.positions), vertices, len(skeleton) + children, weights)
    meshes = list(avatar.meshes)
    meshes[index] = replace(mesh, skin=skin)

    names = distinct([f"{mesh.name} shown"] * len(parents), skeleton.names)
    rest = np.tile(rotations.affine(skeleton.stretch, mesh.positions.mean(axis=0)), (len(parents), 1, 1))
    lengths = np.full(len(parents), _BONE_LENGTH_MM * avatar.mm)
    result = edits.add_bones(replace(avatar, meshes=tuple(meshes)), names, parents, rest, lengths)
    return result, np.array([result.skeleton.names.index(name) for name in names])


def _collapse(skeleton: Skeleton, clip: Clip, bones: Array, rows: Array) -> None:
    """On the frames of these indices, shrink the (N,) bones into the head of the first. Changes the clip in place."""
    world = world_matrices(skeleton, clip.take(rows).bases())[:, bones]
    point = world[:, :1, :3, 3]
    clip.translations[rows[:, None], bones] = rotations.transform(rotations.invert(world), point).round(_DECIMALS)
    clip.scales[rows[:, None], bones] = 0
    clip.stepped[bones, SCALE] = True
    clip.stepped[bones, TRANSLATION] = True
