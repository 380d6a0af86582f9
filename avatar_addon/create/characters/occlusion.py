"""How much of the sky each vertex sees. It is painted into the textures, since few viewers cast shadows.

The character is drawn from several directions. Each drawing gives the nearest and the furthest depth in every pixel,
and so serves as a shadow map for two opposite lights.
"""

from collections.abc import Sequence

import numpy as np

from ...geometry import rotations
from ...geometry.arrays import TINY, Array
from ...geometry.smoothing import blurred, neighbours_of
from ...geometry.surface import Surface
from ...model.mesh import Mesh
from ...rendering import rasteriser
from .sheets import even_directions

_DRAWINGS = 14
_PIXEL_M = 0.005
_OFFSET_M = 0.005  # along the normal, so that a surface does not shade itself
_SKY_GAIN = 0.6  # light from straight above is so much stronger than level light
_BLUR_ROUNDS = 3
_UP = np.array([0.0, 0, 1])


def shadows_on(receivers: Sequence[Mesh], occluders: Sequence[Mesh]) -> list[Array]:
    """(V,) for each receiver, from 0 in the open to 1 where no light comes. All are meshes of triangles."""
    surfaces = [Surface(mesh.positions, mesh.corners.reshape(-1, 3)) for mesh in receivers]
    normals = np.vstack([surface.vertex_normals for surface in surfaces])
    points = np.vstack([surface.points for surface in surfaces]) + _OFFSET_M * normals
    corners = np.vstack([mesh.positions[mesh.corners] for mesh in occluders])
    blocked = np.zeros(len(points))
    total = np.full(len(points), TINY)
    for direction in even_directions(2 * _DRAWINGS)[:_DRAWINGS]:
        to_pixels = rotations.to_matrix(rotations.between(_UP, direction)) / _PIXEL_M
        for sign, is_hidden in zip((1, -1), _hidden(points @ to_pixels, corners @ to_pixels), strict=True):
            light = (sign * normals @ direction).clip(0) * (1 + _SKY_GAIN * sign * direction[2])
            blocked += light * is_hidden
            total += light
    ends = np.cumsum([len(mesh.positions) for mesh in receivers])
    shadows = []
    for mesh, values in zip(receivers, np.split(blocked / total, ends[:-1]), strict=True):
        shadows.append(blurred(values[:, None], neighbours_of(mesh.polygons.edges, len(values)), _BLUR_ROUNDS)[:, 0])
    return shadows


def _hidden(points: Array, corners: Array) -> tuple[Array, Array]:
    """(N,) which points have a triangle above them, and which below. The (3 T, 3) corners are in pixels too."""
    low = points.min(axis=0)
    triangles = (corners - low).reshape(-1, 3, 3)
    columns, rows, heights = (points - low).T
    width = int(columns.max()) + 1
    height = int(rows.max()) + 1
    owners, pixels, weights = rasteriser.fragments(triangles[..., :2], width, height)
    levels = np.einsum("nk,nk->n", triangles[..., 2].take(owners, axis=0), weights)
    highest = np.full(width * height, -np.inf)
    lowest = np.full(width * height, np.inf)
    np.maximum.at(highest, pixels, levels)
    np.minimum.at(lowest, pixels, levels)
    own = rows.astype(np.int64) * width + columns.astype(np.int64)
    return highest[own] > heights + 1, lowest[own] < heights - 1
