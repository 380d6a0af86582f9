"""How shape keys turn a mesh's normals.

A mesh's own normals may be any, so each is turned as far as the key turns the smooth normal of its fan: the corners of
one vertex that share a normal. Only the triangles near a key's vertices are worked on.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..geometry import rotations
from ..geometry.arrays import Array, length
from ..geometry.polygons import Polygons
from .mesh import SAME_NORMAL_RADIANS, Mesh, ShapeKey


class NormalChange(NamedTuple):
    """What one shape key does to a mesh's normals."""

    corners: Array
    """(N,) those that it turns noticeably, ascending."""
    offsets: Array
    """(N, 3) what it adds to them."""


class KeyNormals:
    def __init__(self, triangles: Mesh, least_radians: float) -> None:
        """A key that turns a normal by less than `least_radians` leaves it alone."""
        self.triangles = triangles
        self._least_radians = least_radians
        self._changes: dict[str, NormalChange] = {}

    @cached_property
    def _fans(self) -> Array:
        """(C,) labels."""
        return self.triangles.normal_fans(SAME_NORMAL_RADIANS)

    def change(self, key: ShapeKey) -> NormalChange:
        triangles = self.triangles
        fans = self._fans
        in_moved_triangle = _whole_triangles(np.isin(triangles.corners, key.vertices))
        in_moved_fan = np.isin(fans, fans[in_moved_triangle])
        near = np.flatnonzero(_whole_triangles(in_moved_fan))
        patch = Polygons(np.full(len(near) // 3, 3), triangles.corners[near])
        moved_positions = triangles.positions + key.dense(len(triangles.positions))
        before = patch.smooth_normals(triangles.positions, fans[near])
        after = patch.smooth_normals(moved_positions, fans[near])

        has_normals = before.any(axis=1) & after.any(axis=1)
        is_turned = in_moved_fan[near] & has_normals & (length(after - before) > self._least_radians)
        turns = rotations.to_matrix(rotations.between(before[is_turned], after[is_turned]))
        corners = near[is_turned]
        normals = triangles.normals[corners]
        return NormalChange(corners, np.einsum("cij,cj->ci", turns, normals) - normals)

    def shaped(self, values: dict[str, float]) -> Array:
        """(C, 3) the normals with the named keys at these values and the others at rest, not quite of length 1.

        Each key's change is worked out when it is first needed, and kept.
        """
        normals = self.triangles.normals.copy()
        for key in self.triangles.shape_keys:
            value = values.get(key.name, key.value)
            if not value or key.muted:
                continue
            if key.name not in self._changes:
                self._changes[key.name] = self.change(key)
            corners, offsets = self._changes[key.name]
            normals[corners] += value * offsets
        return normals


def _whole_triangles(mask: Array) -> Array:
    """(C,) widen a mask of corners to all three of each triangle."""
    return mask.reshape(-1, 3).any(axis=1).repeat(3)
