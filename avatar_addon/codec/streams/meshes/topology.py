"""The faces of all meshes together. Of two faces that mirror each other, only one is walked."""

from dataclasses import dataclass

import numpy as np

from ....geometry.arrays import Array, find, pair_keys, ranges
from ....geometry.polygons import Polygons
from ....geometry.symmetry import Symmetry
from ....kernel.host import Kernel


@dataclass(frozen=True, eq=False)
class Walk:
    """Walked faces come first, then the mirror copies. Vertices in no face come last."""

    polygons: Polygons
    twins: Array
    """(V,) each vertex's mirror twin, itself on the plane, or -1."""
    vertices: Array
    """(V,) the source's vertex behind each of the stream's."""
    corners: Array
    """(C,) the source's corner behind each of the stream's."""


def has_earlier_twin(twins: Array) -> Array:
    """(V,) the vertices that their twins predict."""
    return (twins >= 0) & (twins < np.arange(len(twins)))


def walk_faces(kernel: Kernel, source: Polygons, symmetry: Symmetry, sides: Array) -> Walk:
    """Opens the stream. `sides` (F,) says how far each face lies on the side that is walked."""
    faces = _faces_to_walk(symmetry.faces, sides)
    face_twins = symmetry.faces[faces]
    given_corners = ranges(source.starts[faces], source.sizes[faces])
    found = kernel.encode(
        "topology",
        axis=symmetry.axis,
        sizes=source.sizes[faces],
        corners=source.corners[given_corners],
        copied=(face_twins >= 0) & (face_twins != faces),
        twins=symmetry.vertices,
    )
    polygons = Polygons(found["sizes"], found["corners"])
    walked = given_corners[found["taken"]]
    copied = walked[found["corner_twins"][len(walked) :]]
    corners = np.concatenate([walked, _mirrored_corners(source, symmetry, copied)])

    vertices = np.zeros(polygons.corners.max(initial=-1) + 1, np.int64)
    vertices[polygons.corners] = source.corners[corners]
    loose = np.flatnonzero(np.bincount(vertices, minlength=len(symmetry.vertices)) == 0)
    return Walk(polygons, found["twins"], np.concatenate([vertices, loose]), corners)


def _faces_to_walk(twins: Array, sides: Array) -> Array:
    """All but the copies. Those with twins come first, so that they can predict the others."""
    loses_tie = (sides == sides[twins]) & (np.arange(len(sides)) > twins)
    is_copy = (twins >= 0) & ((sides < sides[twins]) | loses_tie)
    faces = np.flatnonzero(~is_copy)
    return faces[np.argsort(twins[faces] < 0, kind="stable")]


def _mirrored_corners(polygons: Polygons, symmetry: Symmetry, corners: Array) -> Array:
    """For each of (N,) corners, the one in its face's twin and at its vertex's twin."""
    images = pair_keys(symmetry.faces[polygons.faces[corners]], symmetry.vertices[polygons.corners[corners]])
    return find(pair_keys(polygons.faces, polygons.corners), images)
