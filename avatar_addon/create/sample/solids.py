"""Smooth closed solids of quads, with UVs."""

from dataclasses import replace

import numpy as np

from ...geometry.arrays import Array
from ...geometry.polygons import Polygons
from ...model.mesh import Mesh, Skin


def loft(centres: Array, radii: Array, axis: int, sides: int, material: int) -> Mesh:
    """Ellipses around ascending centres on one axis. `radii` are (N, 2), on the next two axes; the ends are points."""
    rings, angles = len(centres) - 2, (np.arange(sides) / sides + 0.25) * 2 * np.pi
    offsets = np.zeros((rings, sides, 3))
    offsets[..., (axis + 1) % 3] = radii[1:-1, :1] * np.cos(angles)
    offsets[..., (axis + 2) % 3] = radii[1:-1, 1:] * np.sin(angles)
    positions = np.vstack([centres[0], (centres[1:-1, None] + offsets).reshape(-1, 3), centres[-1]])
    row, column = np.divmod(np.arange((rings + 1) * sides), sides)
    rows, columns = row[:, None] + [0, 0, 1, 1], column[:, None] + [0, 1, 1, 0]
    used = np.ones(rows.shape, bool)
    used[row == 0, 0] = used[row == rings, 3] = False
    corners = np.clip(1 + (rows - 1) * sides + columns % sides, 0, len(positions) - 1)[used]
    along = (centres[:, axis] - centres[0, axis]) / np.ptp(centres[:, axis])
    sizes = used.sum(axis=1)
    return Mesh(
        name="",
        positions=positions,
        sizes=sizes,
        corners=corners,
        normals=Polygons(sizes, corners).smooth_normals(positions, corners),
        face_slots=np.zeros(len(sizes), np.int64),
        skin=Skin.none(len(positions)),
        slots=(material,),
        uv_maps={"UVMap": np.column_stack([columns[used] / sides, along[rows[used]]])},
    )


def limb(axis: int, sections: list[tuple[float, ...]], material: int, sides: int = 16, rings: int = 20) -> Mesh:
    """Through sections of (x, y, z, radius, radius), smoothed, with rounded ends."""
    table = np.array(sections)
    places = np.linspace(table[0, axis], table[-1, axis], rings)
    rows = np.column_stack([np.interp(places, table[:, axis], column) for column in table.T])
    rows[1:-1] = (rows[:-2] + 2 * rows[1:-1] + rows[2:]) / 4

    def cap(end: Array, outwards: int) -> Array:
        turns, caps = np.array([0.5, 1.0, np.pi / 2]), np.tile(end, (3, 1))
        caps[:, axis] += outwards * 0.6 * end[3:].min() * np.sin(turns)
        caps[:, 3:] *= np.cos(turns)[:, None]
        return caps[::outwards]

    rows = np.vstack([cap(rows[0], -1), rows, cap(rows[-1], 1)])
    return loft(rows[:, :3], rows[:, 3:], axis, sides, material)


def ball(centre: tuple[float, ...], radii: tuple[float, ...], material: int, sides: int = 16, axis: int = 2) -> Mesh:
    turns = np.linspace(0, np.pi, 3 * sides // 4 + 1)[:, None]
    centres = np.array(centre) - np.eye(3)[axis] * radii[axis] * np.cos(turns)
    return loft(centres, np.sin(turns) * [radii[(axis + 1) % 3], radii[(axis + 2) % 3]], axis, sides, material)


def mirrored(mesh: Mesh, swaps: Array) -> Mesh:
    """Across x = 0, with each bone swapped for its twin."""
    flip = np.array([-1, 1, 1])
    turned = mesh.with_corners(mesh.polygons.backwards, mesh.sizes, np.arange(len(mesh.sizes)))
    return replace(
        turned,
        positions=mesh.positions * flip,
        normals=turned.normals * flip,
        skin=Skin(swaps[mesh.skin.bones], mesh.skin.weights),
        shape_keys=tuple(replace(key, offsets=key.offsets * flip) for key in mesh.shape_keys),
    )
