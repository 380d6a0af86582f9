"""Lay surfaces out flat without overlap."""

import numpy as np

from ..geometry.arrays import Array, components, number_by_first_use
from ..geometry.packing import pack
from .mesh import Mesh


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
