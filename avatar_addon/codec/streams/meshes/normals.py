"""Normals, one per wedge, to within a degree.

The decoded surface gives a normal, but a noisy one where faces are only a few grid steps wide. So the prediction
blends it with its neighbours' and with their decoded normals, by weights fitted for each size of face. The miss
is coded on a hexagonal grid in the plane that touches the prediction.
"""

from math import isqrt

import numpy as np

from ....core.errors import require
from ....geometry.arrays import Array, dot, sum_by
from ..entropy import Coder, Flags, Integers, Series, below
from .connectivity import Topology, earlier_neighbours
from .fixed_point import ONE, direction, divide, root
from .seams import Wedges
from .stencils import fit

_RADIUS, _COLUMN, _ROW = 2000, 30, 52  # a hexagonal grid whose cells reach one degree from their centres
_CLOSE_ENOUGH = float(np.cos(np.radians(1.0)))
_KINDS = 32
_TERMS = 4


def face_directions(topology: Topology, points: Array) -> Array:
    polygons = topology.polygons
    spokes = points[polygons.corners] - points[polygons.corners[polygons.starts]][polygons.faces]
    spokes = np.clip(spokes, -(1 << 15), 1 << 15)
    return direction(sum_by(polygons.faces, np.cross(spokes, spokes[polygons.following]), len(polygons.sizes)))


def crease_hints(topology: Topology, facing: Array) -> Array:
    """(C,) from 0 to 3: how sharply the faces meet at each half-edge."""
    faces = topology.polygons.faces
    cosines = dot(facing[faces], facing[faces[topology.polygons.opposite]]) >> 12
    return (cosines < 4050).astype(np.int64) + (cosines < 3400) + (cosines < 1400)


def code_normals(
    coder: Coder, topology: Topology, wedges: Wedges, points: Array, axis: int, source: Array | None = None
) -> Array:
    """(W, 3) integer vectors about `ONE` long. The encoder passes unit vectors."""
    count = len(wedges.firsts)
    surface, sizes = _surface_normals(topology, wedges, points)
    surface = _code_axes(coder, surface, source)
    edges = wedges.polygons.edges
    ring = direction(sum_by(edges.ravel(), surface[edges[:, ::-1].ravel()], count) + surface)
    known = np.bincount(edges[:, 1], minlength=count)
    around = divide(sum_by(edges[:, 1], surface[edges[:, 0]], count), np.maximum(known, 1)[:, None])
    around[known == 0] = surface[known == 0]
    kinds = (sizes * 2 + (known > 1)) * 2 + (wedges.twins >= 0)
    signs = np.where(np.arange(3) == axis, -1, 1)
    image = surface[wedges.twins] * signs
    weights = np.zeros((_KINDS, _TERMS), np.int64)
    if source is not None:
        exact = source * ONE
        decoded = sum_by(edges[:, 1], exact[edges[:, 0]], count) / np.maximum(known, 1)[:, None]
        twin = (exact[wedges.twins] * signs - image) * (wedges.twins >= 0)[:, None]
        terms = np.stack([ring - surface, around - surface, (decoded - around) * (known > 0)[:, None], twin], axis=1)
        terms = terms - dot(terms, source[:, None])[..., None] * source[:, None]
        targets = exact - surface - dot(exact - surface, source)[:, None] * source
        fresh = (wedges.twins < 0) | (dot(source, source[wedges.twins] * signs) < _CLOSE_ENOUGH)
        for kind in np.unique(kinds):
            rows = np.flatnonzero((kinds == kind) & fresh)
            every = 1 + len(rows) // 4000
            weights[kind] = fit(terms[rows[::every]] / 100, targets[rows[::every]] / 100, weights[kind], every)
    series = Series(coder, 16, signed=True)
    for kind in np.unique(kinds):
        weights[kind] = [series(weight) for weight in weights[kind].tolist()]
    require(np.abs(weights).max() <= 256, "a prediction weight is too large")
    kind_weights = weights[kinds]
    fixed = 64 * surface + kind_weights[:, :1] * (ring - surface) + kind_weights[:, 1:2] * (around - surface)
    fixed -= (
        kind_weights[:, 2:3] * around * (known > 0)[:, None]
        + kind_weights[:, 3:] * image * (wedges.twins >= 0)[:, None]
    )
    rough = root(dot(ring - surface, ring - surface)) >> 4
    columns = zip(
        fixed.tolist(), kind_weights[:, 2:].tolist(), wedges.twins.tolist(), sizes.tolist(), rough.tolist(), strict=True
    )
    return _code_each(coder, list(columns), earlier_neighbours(wedges.polygons, count), signs.tolist(), source)


def _code_each(coder: Coder, rows: list, rings: list[list[int]], signs: list[int], source: Array | None) -> Array:
    targets = None if source is None else source.tolist()
    normals: list[tuple[int, int, int]] = []
    missed, mirrored = [16] * len(rows), [1] * len(rows)
    flags, model, flag, integer = Flags(), Integers(), coder.flag, coder.integer
    expected, alike, turned_over = 16, 1, 0
    for wedge, ((x, y, z), (ring_weight, twin_weight), twin, size, rough) in enumerate(rows):
        ring = rings[wedge]
        tx, ty, tz = targets[wedge] if targets else (0.0, 0.0, 0.0)
        if twin >= 0:
            mx, my, mz = normals[twin]
            mx, my, mz = mx * signs[0], my * signs[1], mz * signs[2]
            context = alike * 2 + (mirrored[ring[0]] if ring else 1)
            close = (
                bool(targets) and tx * mx + ty * my + tz * mz >= _CLOSE_ENOUGH * (mx * mx + my * my + mz * mz) ** 0.5
            )
            alike = mirrored[wedge] = flag(flags[context], close)
            if alike:
                normals.append((mx, my, mz))
                missed[wedge] = missed[twin]
                continue
            x, y, z = x + twin_weight * mx, y + twin_weight * my, z + twin_weight * mz
        if ring:
            sx = sy = sz = expected = 0
            for other in ring:
                nx, ny, nz = normals[other]
                sx, sy, sz, expected = sx + nx, sy + ny, sz + nz, expected + missed[other]
            known = len(ring)
            x, y, z = x + ring_weight * sx // known, y + ring_weight * sy // known, z + ring_weight * sz // known
            expected //= known
        norm = isqrt(x * x + y * y + z * z)
        x, y, z = (x * ONE // norm, y * ONE // norm, z * ONE // norm) if norm >= ONE else (0, 0, ONE)
        turned_over = flag(flags[4 + turned_over], tx * x + ty * y + tz * z < 0)
        if turned_over:
            x, y, z = -x, -y, -z
        ux, uy, uz = (0, z, -y) if abs(x) < 2048 else (y, -x, 0)
        norm = isqrt(ux * ux + uy * uy + uz * uz)
        ux, uy, uz = ux * ONE // norm, uy * ONE // norm, uz * ONE // norm
        vx, vy, vz = (y * uz - z * uy) >> 12, (z * ux - x * uz) >> 12, (x * uy - y * ux) >> 12
        row = column = 0
        if targets:
            scale = 2 * _RADIUS / (ONE + tx * x + ty * y + tz * z)
            row, column = _nearest_cell((tx * ux + ty * uy + tz * uz) * scale, (tx * vx + ty * vy + tz * vz) * scale)
        context = size * 3 + (rough > 12) + (rough > 40)
        row = integer(model, context, expected, row)
        column = integer(model, 24 + context * 2 + (row & 1), (3 * expected + 16 * abs(row)) >> 2, column)
        require(abs(row) + abs(column) < 512, "a normal is out of range")
        expected = missed[wedge] = (expected + 8 * (abs(row) + abs(column))) >> 1
        u, v = (2 * column - (row & 1) * (1 if column > 0 else -1)) * _COLUMN, row * _ROW
        ahead, total = 4 * _RADIUS * _RADIUS - u * u - v * v, 4 * _RADIUS * _RADIUS + u * u + v * v
        u, v = 4 * _RADIUS * u, 4 * _RADIUS * v
        normals.append(
            (
                (ahead * x + u * ux + v * vx) // total,
                (ahead * y + u * uy + v * vy) // total,
                (ahead * z + u * uz + v * vz) // total,
            )
        )
    return np.array(normals, np.int64).reshape(-1, 3)


def _nearest_cell(u: float, v: float) -> tuple[int, int]:
    """Odd rows are shifted by half a cell, and have no column 0."""
    even_row, even_column = 2 * round(v / (2 * _ROW)), round(u / (2 * _COLUMN))
    odd_row, odd_column = 2 * int(v // (2 * _ROW)) + 1, int(u // (2 * _COLUMN))
    even = (v - even_row * _ROW) ** 2 + (u - 2 * even_column * _COLUMN) ** 2
    odd = (v - odd_row * _ROW) ** 2 + (u - (2 * odd_column + 1) * _COLUMN) ** 2
    return (even_row, even_column) if even <= odd else (odd_row, odd_column + (odd_column >= 0))


def _surface_normals(topology: Topology, wedges: Wedges, points: Array) -> tuple[Array, Array]:
    """Each wedge's angle-weighted normal, and from 0 to 7 how long its shortest edge is."""
    polygons, count = topology.polygons, len(wedges.firsts)
    edges = points[polygons.corners[polygons.following]] - points[polygons.corners]
    along = direction(edges)
    chord = along + along[polygons.preceding]
    chord = root(dot(chord, chord))
    angle = (chord + (chord * chord * chord >> 28) + 16) >> 5  # close to the angle between the corner's edges
    weighted = face_directions(topology, points)[polygons.faces] * angle[:, None]
    shortest = np.full(count, 1 << 50)
    np.minimum.at(
        shortest, wedges.polygons.corners, np.minimum(dot(edges, edges), dot(edges, edges)[polygons.preceding])
    )
    sizes = np.searchsorted(np.array([2, 4, 6, 10, 16, 28, 56]) ** 2, shortest, "right")
    return direction(sum_by(wedges.polygons.corners, weighted, count)), sizes


def _code_axes(coder: Coder, surface: Array, source: Array | None) -> Array:
    """Some exporters turn the positions to another up axis and forget the normals."""
    likeness = np.eye(3) if source is None else source.T @ surface + np.eye(3)
    picks = [below(coder, 3, int(np.abs(row).argmax())) for row in likeness]
    signs = [1 - 2 * coder.raw(1, int(row[pick] < 0)) for row, pick in zip(likeness, picks, strict=True)]
    return surface[:, picks] * signs
