"""Add bones to a skeleton, from their two ends."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...geometry import rotations
from ...geometry.arrays import TINY, Array, length
from ...model.skeleton import Skeleton

_BONE_AXIS = np.array([0.0, 1, 0])


class Bone(NamedTuple):
    name: str
    parent: str | None
    head: Array
    tail: Array


def with_bones(skeleton: Skeleton, bones: Sequence[Bone]) -> Skeleton:
    """They come last, and each after its parent."""
    if not bones:
        return skeleton
    names = (*skeleton.names, *(bone.name for bone in bones))
    parents = [names.index(bone.parent) if bone.parent else -1 for bone in bones]
    heads = np.array([bone.head for bone in bones])
    spans = np.array([bone.tail for bone in bones]) - heads + TINY
    rest = rotations.affine(rotations.to_matrix(rotations.between(_BONE_AXIS, spans)), heads)
    return replace(
        skeleton,
        names=names,
        parents=np.append(skeleton.parents, parents),
        rest=np.vstack([skeleton.rest, rest]),
        lengths=np.append(skeleton.lengths, length(spans)),
    )
