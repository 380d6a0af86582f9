"""Which faces can be seen, and which cannot be seen through. Anime clothes are cut to shape by their alpha."""

import numpy as np

from ...geometry.arrays import Array
from ...geometry.surface import Surface
from ...model.avatar import Avatar
from ...model.mesh import Mesh
from ...rendering.sampling import opacity_at

_SAMPLES_A_TRIANGLE = 12
_FAINTEST = 0.05
_SOLID = 0.95


def shown_and_solid(avatar: Avatar, mesh: Mesh) -> tuple[Array, Array]:
    """(F,) each: whether any of a face shows, and whether all of it is opaque."""
    least = np.ones(len(mesh.sizes))
    most = np.zeros(len(mesh.sizes))
    corners, faces = mesh.polygons.triangles(mesh.positions)
    triangulated = mesh.with_corners(corners.ravel(), np.full(len(faces), 3), faces)
    surface = Surface(mesh.positions, mesh.corners[corners])
    for index in np.unique(mesh.face_materials).tolist():
        if index < 0 or avatar.materials[index].alpha_mode == "opaque":
            most[mesh.face_materials == index] = 1
            continue
        material = avatar.materials[index]
        spots, _ = surface.scatter(_SAMPLES_A_TRIANGLE * (triangulated.face_materials == index))
        alphas = opacity_at(avatar, triangulated, material, spots)
        np.minimum.at(least, faces[spots.triangles], alphas)
        np.maximum.at(most, faces[spots.triangles], alphas)
    return most > _FAINTEST, least > _SOLID


def shown_part(avatar: Avatar, mesh: Mesh) -> Mesh:
    """All its vertices, with the faces that show."""
    is_shown, _ = shown_and_solid(avatar, mesh)
    return mesh.with_faces(np.flatnonzero(is_shown))
