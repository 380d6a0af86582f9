"""The loose pieces of a mesh: props that hide the body's shape, and armour that must not bend."""

import re

import numpy as np

from ...geometry.arrays import TINY, Array, components, edge_keys, length, number_rows, sum_by, unit
from ...geometry.surface import area_normals
from ...model.avatar import Avatar
from ...model.joining import concatenate, owners_of_vertices

_WELDS_PER_MM = 50
_ARMOUR = re.compile("armou?r|plate|helm|pauldron|bracer|greave|shield|sword|weapon|buckle|metal", re.IGNORECASE)
_METAL = 0.5

# In sizes of the whole.
_OFF_CENTRE = 0.12  # a piece that comes no nearer to the middle may be a prop
_MIRROR_GAP = 0.03
_LEAST_STICK = 0.18  # its length forwards; what is so long beside the body is held
_MOST_COMPARED_PIECES = 400
_MOST_PROP_SHARE = 0.6  # of the area

# The mean weight of a piece on its main bone, above which it is rigid.
_PUPPET_WEIGHT = 0.55
_ARMOUR_WEIGHT = 0.45
_SOLID_WEIGHT = 0.65
_ANY_WEIGHT = 0.9
_SOME_WEIGHT = 0.003
_MOST_ARMOUR_BONES = 8
_LEAST_PUPPET_BONES = 12
_LEAST_PUPPET_SHARE = 0.75  # of the vertices


class Pieces:
    """All meshes as one surface of P points, in which vertices that lie on one another are one."""

    def __init__(self, avatar: Avatar) -> None:
        whole = concatenate(avatar.meshes)
        positions = whole.shaped()
        self.welded, first = number_rows((positions / avatar.mm * _WELDS_PER_MM).round())
        """(V,) each vertex's point."""
        self.points = positions[first]
        self.normals = unit(sum_by(self.welded[whole.corners], whole.normals, len(first)))
        corners, faces = whole.polygons.triangles(whole.positions)
        self.triangles = self.welded[whole.corners[corners]]
        edges = self.welded[whole.polygons.edges]
        self.edges = np.unique(np.sort(edges[edges[:, 0] != edges[:, 1]]), axis=0)
        _, self.labels = np.unique(components(len(first), *self.edges.T), return_inverse=True)
        """(P,) each point's piece."""
        self.count = int(self.labels.max(initial=-1)) + 1

        # A metallic factor with a map says nothing, since the map scales it.
        is_hard = [
            _ARMOUR.search(m.name) or (m.metallic > _METAL and "metallic" not in m.maps) for m in avatar.materials
        ]
        by_material = np.array([*map(bool, is_hard), False])[whole.face_materials[faces]]
        by_mesh = np.array([bool(_ARMOUR.search(mesh.name)) for mesh in avatar.meshes])
        self._is_armour = by_material | by_mesh[owners_of_vertices(avatar.meshes)[whole.corners[corners[:, 0]]]]

    def _share_of_area(self, triangles: Array) -> Array:
        """(C,) how much of each piece the triangles of a (T,) mask are."""
        areas = length(area_normals(self.points[self.triangles]))
        pieces = self.labels[self.triangles[:, 0]]
        return np.bincount(pieces, areas * triangles, self.count) / np.bincount(pieces, areas, self.count).clip(TINY)

    def props(self, axes: Array, middle: float) -> Array:
        """(P,) what lies to one side of a body with these (3, 3) axes, and has no twin or sticks far forwards."""
        points = self.points @ axes - (middle, 0, 0)
        size = np.ptp(points[:, 2])
        low = np.full((self.count, 3), np.inf)
        high = -low
        np.minimum.at(low, self.labels, points)
        np.maximum.at(high, self.labels, points)
        is_aside = (low[:, 0] > _OFF_CENTRE * size) | (high[:, 0] < -_OFF_CENTRE * size)
        is_long = (high - low)[:, 1] > np.maximum(_LEAST_STICK * size, (high - low)[:, 0])
        is_stick = is_aside & is_long  # these are held in pairs too, while wings begin at the middle
        is_aside |= is_long & (np.abs(low + high)[:, 0] / 2 > _OFF_CENTRE * size) & (low[:, 0] * high[:, 0] > 0)
        aside = np.flatnonzero(is_aside)
        if len(aside) > _MOST_COMPARED_PIECES:  # cards of hair or fur
            return np.zeros(len(points), bool)
        boxes = np.hstack([(low + high) / 2, high - low])[aside]
        gaps = np.abs(boxes[:, None] * (-1, 1, 1, 1, 1, 1) - boxes).max(axis=2)
        is_prop = np.zeros(self.count, bool)
        is_prop[aside] = (gaps.min(axis=1, initial=np.inf) > _MIRROR_GAP * size) | is_stick[aside]
        on_props = is_prop[self.labels]
        areas = length(area_normals(self.points[self.triangles]))
        return on_props & (areas[on_props[self.triangles[:, 0]]].sum() < _MOST_PROP_SHARE * areas.sum())

    def stiffened(self, weights: Array) -> Array:
        """(P, B) with each piece that should not bend wholly on its main bone.

        That is armour, a closed solid that lies mostly on one bone, and every piece of a robot or a puppet.
        """
        means = sum_by(self.labels, weights, self.count) / np.bincount(self.labels)[:, None]
        main_bones = means.argmax(axis=1)
        main_weights = means.max(axis=1)
        is_stiff = main_weights > _PUPPET_WEIGHT
        is_puppet = len(np.unique(main_bones[is_stiff])) >= _LEAST_PUPPET_BONES
        if not is_puppet or is_stiff[self.labels].mean() < _LEAST_PUPPET_SHARE:
            is_stiff = (self._share_of_area(self._is_armour) > _METAL) & (main_weights > _ARMOUR_WEIGHT)
            is_stiff |= self._are_closed() & (main_weights > _SOLID_WEIGHT)
            is_stiff |= main_weights > _ANY_WEIGHT
            is_stiff &= (means > _SOME_WEIGHT).sum(axis=1) < _MOST_ARMOUR_BONES  # more, and it is the body itself
        rigid = np.eye(weights.shape[1], dtype=weights.dtype)[main_bones[self.labels]]
        return np.where(is_stiff[self.labels, None], rigid, weights)

    def _are_closed(self) -> Array:
        """(C,) whether each piece has no open edge."""
        starts = self.triangles.ravel()
        keys = edge_keys(starts, np.roll(self.triangles, 1, axis=1).ravel())
        _, firsts, uses = np.unique(keys, return_index=True, return_counts=True)
        return np.bincount(self.labels[starts[firsts[uses == 1]]], minlength=self.count) == 0
