"""Which faces and vertices mirror one another."""

from dataclasses import dataclass

from .arrays import Array


@dataclass(frozen=True)
class Symmetry:
    axis: int
    plane: float
    """The mirror's coordinate along `axis`."""
    vertices: Array
    """(V,) each vertex's twin, itself on the plane, or -1."""
    faces: Array
    """(F,) likewise."""


def reflect(points: Array, axis: int, plane: float = 0.0) -> Array:
    """The mirror images of (..., C) points, in the plane where their coordinate along `axis` is `plane`."""
    images = points.copy()
    images[..., axis] = 2 * plane - points[..., axis]
    return images
