"""Lay surfaces out flat without overlap, and pack rectangles into a square."""

import numpy as np

from .arrays import Array, components, number_by_first_use
from .mesh import Mesh


def pack(sizes: Array) -> tuple[Array, float]:
    """Place (N, 2) rectangles, tallest first, each as low as it fits. Returns their origins and the square's side."""
    low = max(float(np.sqrt(sizes.prod(axis=1).sum())), float(sizes.max(initial=0)))
    order = np.lexsort((-sizes[:, 0], -sizes[:, 1]))
    for side in low * 1.03 ** np.arange(200):
        origins = _on_skyline(sizes[order], side)
        if origins is not None:
            return origins[np.argsort(order)], float(side)
    raise AssertionError("a square hundreds of times too large holds everything")


def _on_skyline(sizes: Array, side: float) -> Array | None:
    edges, heights = np.array([0.0]), np.array([0.0])
    origins = np.zeros((len(sizes), 2))
    for index, (width, height) in enumerate(sizes):
        ends = np.maximum(np.searchsorted(edges, edges + width - 1e-9), np.arange(len(edges)) + 1)
        spans = np.stack([np.arange(len(edges)), ends], axis=1).ravel()
        floors = np.maximum.reduceat(np.append(heights, 0), spans)[::2]
        floors[edges + width > side + 1e-9] = np.inf
        first = int(floors.argmin())
        if floors[first] + height > side + 1e-9:
            return None
        origins[index] = edges[first], floors[first]
        last = ends[first]
        edges = np.concatenate([edges[: first + 1], [edges[first] + width], edges[last:]])
        heights = np.concatenate([heights[:first], [floors[first] + height, heights[last - 1]], heights[last:]])
    return origins


def unwrap(meshes: list[Mesh], margin: float) -> list[Array]:
    """(C, 2) UVs for each mesh, all in one unit square: joined faces that look along one axis are projected on it."""
    flat, charts, count = [], [], 0
    for mesh in meshes:
        polygons = mesh.polygons
        normals = polygons.face_normals(mesh.positions)
        axes = np.abs(normals).argmax(axis=1)
        sides = np.sign(normals[np.arange(len(axes)), axes])
        kinds = (axes * 2 + (sides > 0))[polygons.faces]
        joined = np.flatnonzero((polygons.opposite >= 0) & (kinds == kinds[polygons.opposite]))
        labels = components(len(axes), polygons.faces[joined], polygons.faces[polygons.opposite[joined]])
        numbers, first = number_by_first_use(labels)
        across = (axes[polygons.faces, None] + [1, 2]) % 3
        points = np.take_along_axis(mesh.positions[mesh.corners], across, axis=1)
        points[:, 0] *= np.where(sides < 0, -1, 1)[polygons.faces]
        flat.append(points)
        charts.append(count + numbers[polygons.faces])
        count += len(first)
    points, chart = np.concatenate(flat), np.concatenate(charts)
    low, high = np.full((count, 2), np.inf), np.full((count, 2), -np.inf)
    np.minimum.at(low, chart, points)
    np.maximum.at(high, chart, points)
    gap = margin * 1.5 * np.sqrt((high - low).prod(axis=1).sum()) + 1e-12
    origins, side = pack(high - low + 2 * gap)
    uvs = (points - low[chart] + origins[chart] + gap) / (side or 1)
    return np.split(uvs, np.cumsum([len(part) for part in flat])[:-1])
