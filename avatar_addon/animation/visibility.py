"""Show and hide a mesh with what every format has: bones that shrink to nothing."""

from dataclasses import replace

import numpy as np

from ..core.names import distinct
from ..geometry import rotations
from ..geometry.arrays import Array
from ..model import edits
from ..model.avatar import Avatar
from ..model.clip import SCALE, TRANSLATION
from ..model.mesh import Skin
from ..model.posing import world_matrices


def with_vanishing_mesh(avatar: Avatar, index: int, hidden: list[Array]) -> Avatar:
    """`hidden` is an (F,) mask for each clip. Each of the mesh's bones gets a twin; all shrink into one point."""
    mesh, skeleton = avatar.meshes[index], avatar.skeleton
    if not len(mesh.positions) or not any(mask.any() for mask in hidden):
        return avatar
    vertices, bones, weights = mesh.skin.entries()
    free = np.flatnonzero(mesh.skin.weights[:, 0] == 0)
    vertices, bones, weights = (
        np.append(vertices, free),
        np.append(bones, 0 * free - 1),
        np.append(weights, 1.0 + 0 * free),
    )
    parents, twins = np.unique(bones, return_inverse=True)
    names = distinct([f"{mesh.name} shown"] * len(parents), skeleton.names)
    meshes = list(avatar.meshes)
    meshes[index] = replace(mesh, skin=Skin.from_entries(len(mesh.positions), vertices, len(skeleton) + twins, weights))
    rest = np.tile(rotations.affine(skeleton.stretch, mesh.positions.mean(axis=0)), (len(parents), 1, 1))
    result = edits.add_bones(
        replace(avatar, meshes=tuple(meshes)), names, parents, rest, np.full(len(parents), 50 * avatar.mm)
    )
    added = np.array([result.skeleton.names.index(name) for name in names])
    for clip, mask in zip(result.clips, hidden, strict=True):
        rows = np.flatnonzero(mask)
        world = world_matrices(result.skeleton, clip.take(rows).bases())[:, added]
        clip.translations[rows[:, None], added] = rotations.transform(
            rotations.invert(world), world[:, :1, :3, 3]
        ).round(9)
        clip.scales[rows[:, None], added] = 0
        clip.stepped[added, SCALE] = clip.stepped[added, TRANSLATION] = True
    return result
