"""Smooth closed solids of quads, with UVs. An axis is 0, 1 or 2, and a pair of radii lies on the next two axes."""

from dataclasses import replace

import numpy as np

from ...geometry.arrays import Array
from ...geometry.polygons import Polygons
from ...model.mesh import Mesh, Skin

_SEAM_TURNS = 0.25  # round an upright solid, this puts the seam of the UVs at the back
_CAP_RADIANS = np.array([0.5, 1.0, np.pi / 2])  # the latitudes of a rounded end's two rings and its pole
_CAP_LENGTH = 0.6  # of the end's smaller radius
_BALL_ROWS_PER_SIDE = 0.75


def loft(centres: Array, radii: Array, axis: int, sides: int, material: int) -> Mesh:
    """Ellipses of (N, 2) radii round (N, 3) centres, which ascend on the axis. The first and the last are points."""
    rings = len(centres) - 2
    angles = (np.arange(sides) / sides + _SEAM_TURNS) * 2 * np.pi
    offsets = np.zeros((rings, sides, 3))
    offsets[..., (axis + 1) % 3] = radii[1:-1, :1] * np.cos(angles)
    offsets[..., (axis + 2) % 3] = radii[1:-1, 1:] * np.sin(angles)
    positions = np.vstack([centres[0], (centres[1:-1, None] + offsets).reshape(-1, 3), centres[-1]])

    face_rows, face_columns = np.divmod(np.arange((rings + 1) * sides), sides)
    rows = face_rows[:, None] + [0, 0, 1, 1]
    columns = face_columns[:, None] + [0, 1, 1, 0]
    is_used = np.ones(rows.shape, bool)  # the faces at the poles are triangles
    is_used[face_rows == 0, 0] = False
    is_used[face_rows == rings, 3] = False
    sizes = is_used.sum(axis=1)
    on_rings = 1 + (rows - 1) * sides + columns % sides
    corners = np.clip(on_rings, 0, len(positions) - 1)[is_used]  # the first and the last row become the poles

    along = (centres[:, axis] - centres[0, axis]) / np.ptp(centres[:, axis])
    return Mesh(
        name="",
        positions=positions,
        sizes=sizes,
        corners=corners,
        normals=Polygons(sizes, corners).smooth_normals(positions, corners),
        face_slots=np.zeros(len(sizes), np.int64),
        skin=Skin.none(len(positions)),
        slots=(material,),
        uv_maps={"UVMap": np.column_stack([columns[is_used] / sides, along[rows[is_used]]])},
    )


def limb(axis: int, sections: list[tuple[float, ...]], material: int, sides: int = 16, rings: int = 20) -> Mesh:
    """Through sections of (x, y, z, radius, radius), smoothed, with rounded ends."""
    table = np.array(sections)
    places = np.linspace(table[0, axis], table[-1, axis], rings)
    rows = np.column_stack([np.interp(places, table[:, axis], column) for column in table.T])
    rows[1:-1] = (rows[:-2] + 2 * rows[1:-1] + rows[2:]) / 4
    rows = np.vstack([_cap(rows[0], axis, -1)[::-1], rows, _cap(rows[-1], axis, 1)])
    return loft(rows[:, :3], rows[:, 3:], axis, sides, material)


def _cap(end: Array, axis: int, sign: int) -> Array:
    """The sections that round off the one at an end, towards the pole."""
    sections = np.tile(end, (len(_CAP_RADIANS), 1))
    sections[:, axis] += sign * _CAP_LENGTH * end[3:].min() * np.sin(_CAP_RADIANS)
    sections[:, 3:] *= np.cos(_CAP_RADIANS)[:, None]
    return sections


def ball(centre: tuple[float, ...], radii: tuple[float, ...], material: int, sides: int = 16, axis: int = 2) -> Mesh:
    """An ellipsoid with radii along x, y and z, and its poles on the axis."""
    from_pole = np.linspace(0, np.pi, int(_BALL_ROWS_PER_SIDE * sides) + 1)[:, None]
    centres = np.array(centre) - np.eye(3)[axis] * radii[axis] * np.cos(from_pole)
    ring_radii = np.sin(from_pole) * [radii[(axis + 1) % 3], radii[(axis + 2) % 3]]
    return loft(centres, ring_radii, axis, sides, material)


def mirrored(mesh: Mesh, opposite_bones: Array) -> Mesh:
    """Across x = 0, with each bone swapped for its (B,) opposite."""
    flip = np.array([-1, 1, 1])
    turned = mesh.with_corners(mesh.polygons.backwards, mesh.sizes, np.arange(len(mesh.sizes)))
    return replace(
        turned,
        positions=mesh.positions * flip,
        normals=turned.normals * flip,
        skin=Skin(opposite_bones[mesh.skin.bones], mesh.skin.weights),
        shape_keys=tuple(replace(key, offsets=key.offsets * flip) for key in mesh.shape_keys),
    )
