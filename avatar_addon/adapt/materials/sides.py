"""Let one material stand for one-sided and two-sided ones."""

from dataclasses import dataclass, replace

import numpy as np

from ...geometry.arrays import Array, components, dot, length, sum_by
from ...model.avatar import Avatar
from ...model.joining import concatenate
from ...model.mesh import Mesh

_FLAT_FULLNESS = 0.05
"""A piece with less, whatever the sign, is a sheet and has no inside."""


@dataclass(frozen=True)
class _Pieces:
    """A mesh's connected pieces. Each is labelled by its lowest vertex."""

    of_faces: Array
    """(F,) labels."""
    fullness: Array
    """(V,) by label: its volume over that of a sphere with its area; negative if it is inside out."""
    is_open: Array
    """(V,) by label: whether it has a border."""


def has_inside_out_parts(avatar: Avatar, material: int) -> bool:
    """Such as an outline's shell, which hides what it surrounds unless it is culled."""
    for mesh in avatar.meshes:
        part = mesh.with_faces(np.flatnonzero(mesh.face_materials == material))
        if len(part.sizes) and (_pieces_of(part).fullness < -_FLAT_FULLNESS).any():
            return True
    return False


def with_backs(mesh: Mesh, two_sided: Array) -> Mesh:
    """The faces of a (F,) mask get copies that face the other way, unless they close round a solid."""
    faces = np.flatnonzero(two_sided)
    if len(faces):
        pieces = _pieces_of(mesh.with_faces(faces))
        shows_back = pieces.is_open | (pieces.fullness <= 0)
        faces = faces[shows_back[pieces.of_faces]]
    if not len(faces):
        return mesh
    both = concatenate([mesh, _turned_over(mesh.with_faces(faces))])
    return replace(
        both,
        slots=mesh.slots,
        face_slots=both.face_slots % len(mesh.slots),
        uv_maps=dict(zip(mesh.uv_maps, both.uv_maps.values(), strict=True)),
        colours=dict(zip(mesh.colours, both.colours.values(), strict=True)),
    )


def _turned_over(mesh: Mesh) -> Mesh:
    """Its faces the other way round, with only the vertices that they use."""
    back = mesh.with_corners(mesh.polygons.backwards, mesh.sizes, np.arange(len(mesh.sizes)))
    vertices, corners = np.unique(back.corners, return_inverse=True)
    return replace(back, normals=-back.normals).with_vertices(vertices, corners, mesh.loose_edges[:0])


def _pieces_of(mesh: Mesh) -> _Pieces:
    polygons = mesh.polygons
    count = len(mesh.positions)
    of_corners = components(count, mesh.corners, mesh.corners[polygons.following])[mesh.corners]
    of_faces = of_corners[polygons.starts]
    points = mesh.positions[mesh.corners]
    centres = sum_by(of_corners, points, count) / np.bincount(of_corners, minlength=count).clip(1)[:, None]

    area_normals = polygons.face_normals(mesh.positions) / 2
    pyramid_volumes = dot(area_normals, points[polygons.starts] - centres[of_faces]) / 3
    volumes = np.bincount(of_faces, pyramid_volumes, count)
    areas = np.bincount(of_faces, length(area_normals), count)
    sphere_volumes = areas**1.5 / (6 * np.sqrt(np.pi))
    is_open = np.bincount(of_corners, polygons.opposite < 0, count) > 0
    return _Pieces(of_faces, volumes / np.maximum(sphere_volumes, 1e-30), is_open)
