"""What it costs to collapse an edge of a moving surface.

Each vertex keeps one plane quadric (Garland and Heckbert, 1997) for each pose, as in Mohr and Gleicher's
"Deformation sensitive decimation" (2003). An edge pulls them back to rest through its ends' blended skinning
matrices, adds what its wedges would lose, and solves for the best place. Costs are in mm^2 times mm^2 of area.
"""

from dataclasses import dataclass

import numpy as np

from ...geometry.arrays import Array, dot, edge_keys, length, sum_by, unit
from ...kernel.host import Kernel
from ..poses import for_kernel
from .wedges import Wedges
from .welded_mesh import WeldedMesh

_KEY_CHANNELS = 12
_NORMAL_HARM, _COLOUR_HARM = 0.045, 0.2
"""In lengths of an edge of the result, for a change of 1."""
_UV_HARM, _KEY_HARM = 0.14, 0.5
"""Of a millimetre that the texture slides, or that a shape key is off."""
_BORDER_WIDTH, _FOLD_WIDTH, _SEAM_WIDTH = 0.3, 0.1, 0.02
"""An outline is held as firmly as a strip of surface that is so many edges wide."""
_UNPAINTED = 0.2
_NORMAL_BLUR, _PIN = 0.15, 1000.0


@dataclass
class Quadrics:
    kernel: Kernel
    """It holds each vertex's skinning matrix and plane quadric in each pose."""
    resting: Array
    """(N, 4, 4) what does not depend on the pose: borders, seams and attributes."""
    areas: Array
    """(N,) the source's area that each vertex stands for, times its importance."""
    wedges: list[Wedges]
    """Of paint, normals and perhaps shape keys."""

    @staticmethod
    def of(welded: WeldedMesh, poses: Array, importance: Array, spacing: float, looks: float) -> "Quadrics":
        """`spacing` is the length that edges will have in the end. `looks` weighs UVs, colours and normals."""
        surface, count = welded.surface, len(welded.surface.points)
        triangles = surface.triangles
        areas = (surface.areas + 1e-6) * importance[triangles].mean(axis=1)
        kernel, skin = Kernel(), {"bones": welded.skin.bones, "weights": welded.skin.weights}
        kernel("start_quadrics", points=surface.points, triangles=triangles, areas=areas, **skin, **for_kernel(poses))
        resting, wedges = _outlines(welded, importance, spacing), []
        layers = [
            (welded.paint_wedges, looks * _weighted_paint(welded, spacing), 0.0),
            (
                welded.normal_wedges,
                welded.joined.normals.reshape(-1, 3, 3) * _NORMAL_HARM * spacing * looks,
                _NORMAL_BLUR * spacing,
            ),
            *([(triangles, _sketched_keys(welded)[triangles], 0.0)] if welded.keys else []),
        ]
        for labels, values, blur in layers:
            attribute_wedges, spreads = Wedges.of(surface, labels, values, areas, blur)
            resting += spreads
            wedges.append(attribute_wedges)
        return Quadrics(kernel, resting, np.bincount(triangles.ravel(), areas.repeat(3) / 3, count), wedges)

    def pin(self, vertices: Array, points: Array) -> None:
        """Whatever they merge with comes to them."""
        for axis in np.eye(3):
            self.resting[vertices] += _planes(np.tile(axis, (len(points), 1)), points, _PIN * self.areas[vertices])

    def solve(self, points: Array, ends: Array, merging: Array) -> Array:
        """For (E, 2) edges and their wedges' (E, 4, 4) quadrics: the cost, the second end's share, and the place."""
        resting = self.resting.take(ends[:, 0], 0) + self.resting.take(ends[:, 1], 0) + merging
        return self.kernel("solve_edges", ends=ends, points=points[ends], resting=resting)["plans"].reshape(-1, 5)

    def merge(self, kept: Array, lost: Array, share: Array, merging: Array) -> None:
        self.kernel("merge_quadrics", kept=kept, lost=lost, shares=share)
        self.resting[kept] += self.resting[lost] + merging
        self.areas[kept] += self.areas[lost]


def _planes(normals: Array, points: Array, weights: Array) -> Array:
    planes = np.column_stack([normals, -dot(normals, points)])
    return planes[:, :, None] * (planes * weights[:, None])[:, None]


def _outlines(welded: WeldedMesh, importance: Array, spacing: float) -> Array:
    """Planes that stand upright on open borders, folds and seams, and hold them in place."""
    surface, count = welded.surface, len(welded.surface.points)
    start, end = surface.triangles.ravel(), np.roll(surface.triangles, -1, axis=1).ravel()
    here, there = welded.paint_wedges.ravel(), np.roll(welded.paint_wedges, -1, axis=1).ravel()
    normals = surface.normals.repeat(3, axis=0)
    _, edges, sharing = np.unique(edge_keys(start, end), return_inverse=True, return_counts=True)
    _, sides, agreeing = np.unique(edge_keys(here, there), return_inverse=True, return_counts=True)
    folded = (1 - 1.4 * length(sum_by(edges, normals, len(sharing))) / sharing).clip(0, 1)[edges]
    seams = (agreeing[sides] < sharing[edges]) * np.where(
        _is_painted(welded), _SEAM_WIDTH, _SEAM_WIDTH * _UNPAINTED
    ).repeat(3)
    weights = np.maximum(np.where(sharing[edges] == 1, _BORDER_WIDTH, _FOLD_WIDTH * folded), seams)
    rows = np.flatnonzero(weights)
    start, end, along = start[rows], end[rows], surface.points[end[rows]] - surface.points[start[rows]]
    weights = weights[rows] * length(along) * spacing * (importance[start] + importance[end]) / 4
    planes = _planes(unit(np.cross(along, normals[rows])), surface.points[start], weights)
    return sum_by(start, planes, count) + sum_by(end, planes, count)


def _is_painted(welded: WeldedMesh) -> Array:
    """(T,) where a seam would show: under a map, or next to another colour."""
    materials, count = welded.joined.face_materials, len(welded.surface.points)
    mapped = np.array([bool(m.maps) or m.vertex_colour is not None for m in welded.avatar.materials] + [False])
    other = np.zeros(count, np.int64)
    other[welded.surface.triangles] = materials[:, None]
    mixed = np.zeros(count, bool)
    mixed[welded.surface.triangles[other[welded.surface.triangles] != materials[:, None]]] = True
    return mapped[materials] | mixed[welded.surface.triangles].any(axis=1)


def _weighted_paint(welded: WeldedMesh, spacing: float) -> Array:
    """(T, 3, C) UVs as the distance that the texture slides, and colours as a comparable harm."""
    joined, areas = welded.joined, welded.surface.areas
    mapped = np.array([bool(material.maps) for material in welded.avatar.materials] + [False])[joined.face_materials]
    layers = [np.zeros((len(areas), 3, 1))]
    for uvs in (uvs.reshape(-1, 3, 2) for uvs in joined.uv_maps.values()):
        u, v = (uvs[:, 1:] - uvs[:, :1]).T
        covered = np.bincount(joined.face_slots, np.abs(u[0] * v[1] - u[1] * v[0]) / 2)
        scales = np.sqrt(np.bincount(joined.face_slots, areas) / np.maximum(covered, 0.05))[joined.face_slots]
        layers.append(uvs * (scales * _UV_HARM * np.where(mapped, 1, _UNPAINTED))[:, None, None])
    layers += [colours.reshape(-1, 3, 4) * _COLOUR_HARM * spacing for colours in joined.colours.values()]
    return np.concatenate(layers, axis=2)


def _sketched_keys(welded: WeldedMesh) -> Array:
    """(N, C) random mixtures of all keys' offsets, whose squared error stands for the sum over the keys.

    Small keys, such as a blink, count for more than their size.
    """
    random, sketch = np.random.default_rng(0), np.zeros((len(welded.surface.points), _KEY_CHANNELS))
    for key in (key for key in welded.keys if len(key.vertices)):
        weight = np.sqrt(10 / np.clip(length(key.offsets).max(), 1, 100))
        sketch[key.vertices] += key.offsets @ np.linalg.qr(random.normal(size=(_KEY_CHANNELS, 3)))[0].T * weight
    return sketch * _KEY_HARM / len(welded.keys) ** 0.25
