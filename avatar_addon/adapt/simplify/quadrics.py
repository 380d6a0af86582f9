"""What it costs to collapse an edge of a moving surface.

Each vertex keeps one plane quadric (Garland and Heckbert, 1997) for each pose, as in Mohr and Gleicher's
"Deformation sensitive decimation" (2003). An edge pulls them back to rest through its ends' blended skinning
matrices, adds what its wedges would lose, and solves for the best place. Costs are in mm^2 times mm^2 of area.

The `spacing` is the length in millimetres that edges will have in the end.
"""

from dataclasses import dataclass

import numpy as np

from ...geometry.arrays import Array, dot, edge_keys, length, sum_by, unit
from ...kernel.host import Kernel
from ..poses import for_kernel
from .wedges import Wedges
from .welded_mesh import WeldedMesh

_NORMAL_ERROR = 0.045
_COLOUR_ERROR = 0.2
"""The distance that a change of 1 in a normal or a colour counts as, in spacings."""
_UV_ERROR = 0.14
_KEY_ERROR = 0.5
"""The distance that it counts as when the texture slides by 1, or a shape key is off by 1."""
_UNPAINTED_WEIGHT = 0.2
"""On UVs and seams that no map shows."""
_NORMAL_BLUR = 0.15
"""In spacings."""
_LEAST_UV_AREA = 0.05
"""Of the image. UVs that cover less, such as those in a swatch, count as if they covered this much."""

_BORDER_WIDTH = 0.3
_FOLD_WIDTH = 0.1
_SEAM_WIDTH = 0.02
"""An outline is held as firmly as a strip of surface that is so many spacings wide."""
_FOLD_ONSET = 1.4
"""An edge is a fold once the mean of its faces' normals is shorter than 1 over this, at about a right angle."""
_PIN_WEIGHT = 1000.0
_LEAST_AREA_MM2 = 1e-6

_KEY_CHANNELS = 12
_USUAL_KEY_REACH_MM = 10
_KEY_REACH_RANGE_MM = (1, 100)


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
    def of(welded: WeldedMesh, poses: Array, importance: Array, spacing: float, look_weight: float) -> "Quadrics":
        """For (K, B, 4, 4) skinning matrices and (N,) importance. `look_weight` is on UVs, colours and normals."""
        surface = welded.surface
        triangles = surface.triangles
        areas = (surface.areas + _LEAST_AREA_MM2) * importance[triangles].mean(axis=1)
        kernel = Kernel()
        kernel(
            "start_quadrics",
            points=surface.points,
            triangles=triangles,
            areas=areas,
            bones=welded.skin.bones,
            weights=welded.skin.weights,
            **for_kernel(poses),
        )

        paint = look_weight * _scaled_paint(welded, spacing)
        normals = welded.joined.normals.reshape(-1, 3, 3) * _NORMAL_ERROR * spacing * look_weight
        attributes = [(welded.paint_wedges, paint, 0.0), (welded.normal_wedges, normals, _NORMAL_BLUR * spacing)]
        if welded.keys:
            attributes.append((triangles, _projected_keys(welded)[triangles], 0.0))
        resting = _outline_quadrics(welded, importance, spacing)
        all_wedges = []
        for labels, values, blur in attributes:
            wedges, variances = Wedges.of(surface, labels, values, areas, blur)
            resting += variances
            all_wedges.append(wedges)

        vertex_areas = np.bincount(triangles.ravel(), areas.repeat(3) / 3, len(surface.points))
        return Quadrics(kernel, resting, vertex_areas, all_wedges)

    def pin(self, vertices: Array, points: Array) -> None:
        """Whatever these (P,) vertices merge with comes to their (P, 3) points."""
        for axis in np.eye(3):
            normals = np.tile(axis, (len(points), 1))
            self.resting[vertices] += _plane_quadrics(normals, points, _PIN_WEIGHT * self.areas[vertices])

    def solve(self, points: Array, ends: Array, wedge_quadrics: Array) -> tuple[Array, Array, Array]:
        """Find the best collapse of (E, 2) edges among (N, 3) points, given their wedges' (E, 4, 4) quadrics.

        Returns the (E,) cost, the (E,) weight of the second end in the new skin, and the (E, 3) place.
        """
        resting = self.resting.take(ends[:, 0], 0) + self.resting.take(ends[:, 1], 0) + wedge_quadrics
        plans = self.kernel("solve_edges", ends=ends, points=points[ends], resting=resting)["plans"].reshape(-1, 5)
        return plans[:, 0], plans[:, 1], plans[:, 2:]

    def merge(self, kept: Array, lost: Array, blends: Array, wedge_quadrics: Array) -> None:
        """Collapse (E,) lost vertices into kept ones. The other arguments are as in `solve`."""
        self.kernel("merge_quadrics", kept=kept, lost=lost, shares=blends)
        self.resting[kept] += self.resting[lost] + wedge_quadrics
        self.areas[kept] += self.areas[lost]


def _plane_quadrics(normals: Array, points: Array, weights: Array) -> Array:
    """(P, 4, 4) the squared distance from planes with (P, 3) normals through (P, 3) points, times (P,) weights."""
    planes = np.column_stack([normals, -dot(normals, points)])
    return planes[:, :, None] * (planes * weights[:, None])[:, None]


def _outline_quadrics(welded: WeldedMesh, importance: Array, spacing: float) -> Array:
    """(N, 4, 4) planes that stand upright on open borders, folds and seams, and hold them in place."""
    surface = welded.surface
    widths = _outline_widths(welded)
    sides = np.flatnonzero(widths)
    starts, ends = _side_ends(surface.triangles)
    starts = starts[sides]
    ends = ends[sides]
    along = surface.points[ends] - surface.points[starts]
    weights = widths[sides] * length(along) * spacing * (importance[starts] + importance[ends]) / 4
    across = unit(np.cross(along, surface.normals[sides // 3]))
    planes = _plane_quadrics(across, surface.points[starts], weights)
    return sum_by(starts, planes, len(surface.points)) + sum_by(ends, planes, len(surface.points))


def _side_ends(labels: Array) -> tuple[Array, Array]:
    """From (T, 3) labels of corners to the (3T,) labels at the start and at the end of each side."""
    return labels.ravel(), np.roll(labels, -1, axis=1).ravel()


def _outline_widths(welded: WeldedMesh) -> Array:
    """(3T,) in spacings, for each side of each triangle; 0 where it is no outline."""
    surface = welded.surface
    vertex_pairs = edge_keys(*_side_ends(surface.triangles))
    _, edges, face_counts = np.unique(vertex_pairs, return_inverse=True, return_counts=True)
    is_border = face_counts[edges] == 1

    normal_sums = sum_by(edges, surface.normals.repeat(3, axis=0), len(face_counts))
    sharpness = (1 - _FOLD_ONSET * length(normal_sums) / face_counts).clip(0, 1)[edges]
    shape_widths = np.where(is_border, _BORDER_WIDTH, _FOLD_WIDTH * sharpness)

    wedge_pairs = edge_keys(*_side_ends(welded.paint_wedges))
    _, wedge_edges, agreeing_counts = np.unique(wedge_pairs, return_inverse=True, return_counts=True)
    is_seam = agreeing_counts[wedge_edges] < face_counts[edges]
    seam_widths = np.where(_shows_seams(welded), _SEAM_WIDTH, _SEAM_WIDTH * _UNPAINTED_WEIGHT).repeat(3)
    return np.maximum(shape_widths, np.where(is_seam, seam_widths, 0))


def _shows_seams(welded: WeldedMesh) -> Array:
    """(T,) where a seam would show: under a map, or next to another colour."""
    triangles = welded.surface.triangles
    materials = welded.joined.face_materials
    is_painted = [bool(material.maps) or material.vertex_colour is not None for material in welded.avatar.materials]
    any_material = np.zeros(len(welded.surface.points), np.int64)
    any_material[triangles] = materials[:, None]
    has_two_materials = np.zeros(len(any_material), bool)
    has_two_materials[triangles[any_material[triangles] != materials[:, None]]] = True
    return np.array([*is_painted, False])[materials] | has_two_materials[triangles].any(axis=1)


def _scaled_paint(welded: WeldedMesh, spacing: float) -> Array:
    """(T, 3, C) UVs and colours, scaled so that a difference is in millimetres of equal error."""
    joined = welded.joined
    areas = welded.surface.areas
    has_maps = np.array([*(bool(material.maps) for material in welded.avatar.materials), False])
    visibility = np.where(has_maps[joined.face_materials], 1, _UNPAINTED_WEIGHT)
    layers = [np.zeros((len(areas), 3, 1))]  # there may be no other
    for corner_uvs in joined.uv_maps.values():
        uvs = corner_uvs.reshape(-1, 3, 2)
        u, v = (uvs[:, 1:] - uvs[:, :1]).T
        uv_areas = np.abs(u[0] * v[1] - u[1] * v[0]) / 2
        slot_uv_areas = np.maximum(np.bincount(joined.face_slots, uv_areas), _LEAST_UV_AREA)
        mm_per_uv = np.sqrt(np.bincount(joined.face_slots, areas) / slot_uv_areas)[joined.face_slots]
        layers.append(uvs * (mm_per_uv * _UV_ERROR * visibility)[:, None, None])
    for colours in joined.colours.values():
        layers.append(colours.reshape(-1, 3, 4) * _COLOUR_ERROR * spacing)
    return np.concatenate(layers, axis=2)


def _projected_keys(welded: WeldedMesh) -> Array:
    """(N, C) a random projection of all keys' offsets, whose squared error stands for the sum over the keys.

    Small keys, such as a blink, count for more than their size.
    """
    random = np.random.default_rng(0)
    projected = np.zeros((len(welded.surface.points), _KEY_CHANNELS))
    for key in welded.keys:
        if not len(key.vertices):
            continue
        reach_mm = np.clip(length(key.offsets).max(), *_KEY_REACH_RANGE_MM)
        axes, _ = np.linalg.qr(random.normal(size=(_KEY_CHANNELS, 3)))
        projected[key.vertices] += key.offsets @ axes.T * np.sqrt(_USUAL_KEY_REACH_MM / reach_mm)
    return projected * _KEY_ERROR / len(welded.keys) ** 0.25
