"""A surface cut into cells so small that each shows about one colour, and patches of cells that belong together.

N counts the cells, and P their corners, which are welded across seams and materials.
"""

import numpy as np

from ....geometry.arrays import Array, components, length, number_rows, spread_along, sum_by
from ....geometry.surface import area_normals
from . import lab
from .paintwork import LEAST_OPACITY, POINT, UV, Paintwork

_WELDS_PER_MM = 20
_LEAST_EDGE_TEXELS = 2
_MOST_CELLS = 400_000
_SMOOTH_STEP = 7.0
"""Neighbours whose delta E is below this are of one patch."""
_DARK_STEP_SHARE = 0.1
"""Of the level; between dark colours, less makes an edge."""


class Cells:
    def __init__(self, paintwork: Paintwork, longest_edges: Array) -> None:
        """Textured triangles are halved until their edges are within their (T,) limits."""
        self.triangles, self.corners = _halved(paintwork, longest_edges)
        """(N,) the triangle of each, and its (N, 3, 8) corners."""
        self.materials = paintwork.materials[self.triangles]
        middles = self.corners.mean(axis=1)
        self.centres = middles[POINT].astype(float)
        linear, opacities = paintwork.paint_at(self.triangles, middles)
        self.colours = lab.from_linear(linear)
        self.srgb = lab.as_srgb(self.colours)
        self.is_clear = opacities <= LEAST_OPACITY
        self.normals = paintwork.normals[self.triangles]
        self.areas = length(area_normals(self.corners[POINT].astype(float))) * ~self.is_clear

        places = self.corners[POINT].reshape(-1, 3).astype(float)
        numbers, firsts = number_rows((places / paintwork.avatar.mm * _WELDS_PER_MM).round())
        self.nodes = numbers.reshape(-1, 3)
        """(N, 3)"""
        self.points = places[firsts]
        """(P, 3)"""
        by_node = np.argsort(numbers, kind="stable")
        is_shared = np.diff(numbers[by_node]) == 0
        self.links = np.column_stack([by_node[:-1], by_node[1:]])[is_shared] // 3
        """(L, 2) cells that share a corner. Those round each corner form a chain."""

    def __len__(self) -> int:
        return len(self.triangles)

    def nodes_of(self, cells: Array) -> Array:
        """(P,) a mask, from an (N,) mask."""
        mask = np.zeros(len(self.points), bool)
        mask[self.nodes[cells]] = True
        return mask

    def grown(self, cells: Array) -> Array:
        """(N,) a mask, with the cells that touch it."""
        return self.nodes_of(cells)[self.nodes].any(axis=1)

    def summed_around(self, values: Array) -> Array:
        """(N, C) for each cell, the sum of (N, C) values over the cells at each of its corners."""
        by_node = sum_by(self.nodes.ravel(), values.repeat(3, axis=0), len(self.points))
        return by_node[self.nodes].sum(axis=1)

    def islands(self, cells: Array) -> Array:
        """(N,) a label for each group of the cells of an (N,) mask that hang together. Each other has its own."""
        members = np.flatnonzero(cells)
        labels = components(len(self) + len(self.points), members.repeat(3), len(self) + self.nodes[members].ravel())
        return labels[: len(self)]

    def patches(self, cells: Array) -> Array:
        """As `islands`, but parted wherever the paint has an edge."""
        first, second = self.links[cells[self.links].all(axis=1)].T
        level = np.maximum(lab.levels(self.colours[first]), lab.levels(self.colours[second]))
        step = np.minimum(_SMOOTH_STEP, _DARK_STEP_SHARE * level)
        is_smooth = lab.delta_e(self.colours[first], self.colours[second]) < step
        return components(len(self), first[is_smooth], second[is_smooth])

    def mean_over(self, labels: Array, values: Array) -> Array:
        """(N,) for each cell, the mean by area of (N,) values over the cells of its label."""
        weights = self.areas + np.finfo(np.float32).tiny
        return np.bincount(labels, values * weights)[labels] / np.bincount(labels, weights)[labels]

    def distances(self, sources: Array, within: Array) -> Array:
        """(P,) from the nodes of a (P,) mask, along the cells of an (N,) mask; infinite where no path leads."""
        corners = self.nodes[within]
        edges = np.column_stack([corners.ravel(), np.roll(corners, 1, axis=1).ravel()])
        lengths = length(self.points[edges[:, 0]] - self.points[edges[:, 1]])
        return spread_along(edges, lengths, np.where(sources, 0, np.inf))[0]


def _halved(paintwork: Paintwork, longest_edges: Array) -> tuple[Array, Array]:
    """Each is cut across its longest edge, so that neighbours are mostly cut at the same points."""
    avatar = paintwork.avatar
    textures = [material.maps.get("colour") for material in avatar.materials]
    sizes = np.array([avatar.images[texture.image].size if texture else (0, 0) for texture in textures])
    triangles = np.flatnonzero(paintwork.materials >= 0)
    corners = paintwork.corners[triangles]
    done_triangles: list[Array] = []
    done_corners = []
    while len(triangles):
        edges = np.roll(corners, -1, axis=1) - corners
        lengths = length(edges[POINT])
        texels = length(edges[UV] * sizes[paintwork.materials[triangles], None]).max(axis=1)
        has_room = sum(map(len, done_triangles)) + 2 * len(triangles) <= _MOST_CELLS
        is_cut = (lengths.max(axis=1) > longest_edges[triangles]) & (texels > _LEAST_EDGE_TEXELS) & has_room
        done_triangles.append(triangles[~is_cut])
        done_corners.append(corners[~is_cut])

        order = (lengths[is_cut].argmax(axis=1)[:, None] + np.arange(3)) % 3
        start, end, apex = np.take_along_axis(corners[is_cut], order[..., None], axis=1).swapaxes(0, 1)
        middle = (start + end) / 2
        corners = np.concatenate([np.stack([start, middle, apex], axis=1), np.stack([middle, end, apex], axis=1)])
        triangles = np.tile(triangles[is_cut], 2)
    order = np.argsort(np.concatenate(done_triangles), kind="stable")
    return np.concatenate(done_triangles)[order], np.concatenate(done_corners)[order]
