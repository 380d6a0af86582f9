"""What shape keys move, which their names do not tell: a key may be empty, a copy of another, or a part of one."""

import re

import numpy as np

from ..geometry.arrays import Array, dot, length
from ..model.avatar import Avatar
from ..model.mesh import Mesh, ShapeKey

_LEAST_MM = 0.2
_INSIDE_THE_MOUTH = re.compile("teeth|tooth|tongue|gums", re.IGNORECASE)
_KEY_FOR_TEETH = re.compile(r"teeth|(^|\.)t_.+_h$", re.IGNORECASE)
"""For teeth that were joined to the face. VALID names theirs as in "t_AE_AA_h"."""
_MOST_SHARED = 0.5
"""Of the smaller key's movement. A VRoid's parts share all with their whole, and a left and a right up to a third."""


def moves(avatar: Avatar, key: ShapeKey) -> bool:
    return not key.muted and float(length(key.offsets).max(initial=0)) > _LEAST_MM * avatar.mm


def shows(avatar: Avatar, mesh: Mesh, key: ShapeKey) -> bool:
    """Whether it moves more than teeth and tongue."""
    is_inside = _INSIDE_THE_MOUTH.search(mesh.name) or _KEY_FOR_TEETH.search(key.name)
    return not is_inside and moves(avatar, key)


def travel(key: ShapeKey) -> float:
    """The distances that its vertices move, added up."""
    return float(length(key.offsets).sum())


def travels_of(avatar: Avatar) -> dict[str, float]:
    """By the name of each key that shows: its `travel` on all the meshes where it does."""
    travels: dict[str, float] = {}
    for mesh in avatar.meshes:
        for key in mesh.shape_keys:
            if shows(avatar, mesh, key):
                travels[key.name] = travels.get(key.name, 0) + travel(key)
    return travels


def overlap(one: ShapeKey, other: ShapeKey) -> bool:
    """Whether two keys of a mesh move the same region, in whatever directions."""
    own, others = _common_offsets(one, other)
    shared = np.minimum(length(own), length(others)).sum()
    return bool(shared > _MOST_SHARED * min(travel(one), travel(other)))


def move_alike(one: ShapeKey, other: ShapeKey) -> bool:
    """Whether one of two keys of a mesh does most of what the other does."""
    own, others = _common_offsets(one, other)
    smaller = min(dot(key.offsets, key.offsets).sum() for key in (one, other))
    return bool(dot(own, others).sum() > _MOST_SHARED * smaller)


def _common_offsets(one: ShapeKey, other: ShapeKey) -> tuple[Array, Array]:
    """(N, 3) of each, at the vertices that both move."""
    _, own_rows, other_rows = np.intersect1d(one.vertices, other.vertices, assume_unique=True, return_indices=True)
    return one.offsets[own_rows], other.offsets[other_rows]
