"""Let one material stand for one-sided and two-sided ones."""

from dataclasses import replace

import numpy as np

from ...geometry.arrays import Array, components, dot, length, sum_by
from ...model.avatar import Avatar
from ...model.joining import concatenate
from ...model.mesh import Mesh

_FLAT = 0.05  # of a sphere's volume for the same area


def has_inside_out_parts(avatar: Avatar, material: int) -> bool:
    """Such as an outline's shell, which hides what it surrounds unless it is culled."""
    parts = (mesh.with_faces(np.flatnonzero(mesh.face_materials == material)) for mesh in avatar.meshes)
    return any((_shapes(part)[1] < -_FLAT).any() for part in parts if len(part.sizes))


def with_backs(mesh: Mesh, two_sided: Array) -> Mesh:
    """The faces of a (F,) mask get copies that face the other way, unless they close round a solid."""
    faces = np.flatnonzero(two_sided)
    if len(faces):
        islands, fullness, is_open = _shapes(mesh.with_faces(faces))
        faces = faces[(is_open | (fullness <= 0))[islands]]
    if not len(faces):
        return mesh
    front = mesh.with_faces(faces)
    back = front.with_corners(front.polygons.backwards, front.sizes, np.arange(len(faces)))
    vertices, corners = np.unique(back.corners, return_inverse=True)
    both = concatenate(
        [mesh, replace(back, normals=-back.normals).with_vertices(vertices, corners, mesh.loose_edges[:0])]
    )
    return replace(
        both,
        slots=mesh.slots,
        face_slots=both.face_slots % len(mesh.slots),
        uv_maps=dict(zip(mesh.uv_maps, both.uv_maps.values(), strict=True)),
        colours=dict(zip(mesh.colours, both.colours.values(), strict=True)),
    )


def _shapes(mesh: Mesh) -> tuple[Array, Array, Array]:
    """Each face's island. For each island: its signed volume over a sphere's, and whether it has a border."""
    polygons = mesh.polygons
    islands = components(len(mesh.positions), mesh.corners, mesh.corners[polygons.following])[mesh.corners]
    count, of_faces, points = len(mesh.positions), islands[polygons.starts], mesh.positions[mesh.corners]
    centres = sum_by(islands, points, count) / np.bincount(islands, minlength=count).clip(1)[:, None]
    normals = polygons.face_normals(mesh.positions) / 2
    volumes = np.bincount(of_faces, dot(normals, points[polygons.starts] - centres[of_faces]) / 3, count)
    spheres = np.bincount(of_faces, length(normals), count) ** 1.5 / (6 * np.sqrt(np.pi))
    return of_faces, volumes / np.maximum(spheres, 1e-30), np.bincount(islands, polygons.opposite < 0, count) > 0
