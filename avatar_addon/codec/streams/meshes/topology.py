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
    corners: Array
    """The source's number for each of the stream's."""


def walk(kernel: Kernel, source: Polygons, symmetry: Symmetry, sides: Array) -> Walk:
    """Opens the stream. `sides` says how far each face lies on the side that is walked."""
    other, itself = symmetry.faces, np.arange(len(sides))
    is_copy = (other >= 0) & ((sides < sides[other]) | ((sides == sides[other]) & (itself > other)))
    faces = np.flatnonzero(~is_copy)
    faces = faces[np.argsort(other[faces] < 0, kind="stable")]  # twins before those that they predict
    kept = ranges(source.starts[faces], source.sizes[faces])
    found = kernel.encode(
        "topology",
        axis=symmetry.axis,
        sizes=source.sizes[faces],
        corners=source.corners[kept],
        copied=(other[faces] >= 0) & (other[faces] != faces),
        twins=symmetry.vertices,
    )
    polygons, corners = Polygons(found["sizes"], found["corners"]), kept[found["taken"]]
    originals = corners[found["corner_twins"][len(corners) :]]
    images = pair_keys(other[source.faces[originals]], symmetry.vertices[source.corners[originals]])
    corners = np.concatenate([corners, find(pair_keys(source.faces, source.corners), images)])
    vertices = np.zeros(polygons.corners.max(initial=-1) + 1, np.int64)
    vertices[polygons.corners] = source.corners[corners]
    loose = np.flatnonzero(np.bincount(vertices, minlength=len(symmetry.vertices)) == 0)
    return Walk(polygons, found["twins"], np.concatenate([vertices, loose]), corners)
