"""Small meshes from grids of points: sheets and tubes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...geometry.arrays import Array, unit
from ...model.joining import concatenate
from ...model.mesh import Mesh, Skin


def grid_triangles(numbers: Array) -> Array:
    """(T, 3) between (..., R, C) vertices. They face the side from which columns go right, and rows up."""
    below = numbers[..., :-1, :]
    above = numbers[..., 1:, :]
    quads = np.stack([below[..., :-1], below[..., 1:], above[..., 1:], above[..., :-1]], axis=-1).reshape(-1, 4)
    return quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)


def sheet(points: Array, *, is_closed: bool = False) -> Mesh:
    """Through (..., R, C, 3) points. If it is closed, each row is a ring."""
    numbers = np.arange(points[..., 0].size).reshape(points.shape[:-1])
    if is_closed:
        numbers = np.concatenate([numbers, numbers[..., :1]], axis=-1)
    return Mesh.smooth("", points.reshape(-1, 3), grid_triangles(numbers))


def circle(sides: int) -> Array:
    """(sides, 2) anticlockwise, with a radius of 1."""
    angles = 2 * np.pi * (np.arange(sides) + 0.5) / sides
    return np.column_stack([np.cos(angles), np.sin(angles)])


def tube(line: Array, section: Array, beside: Array) -> Mesh:
    """A (K, 2) section along an (N, 3) line. Its first axis is as near to the (3,) direction `beside` as can be."""
    forwards = unit(np.gradient(line, axis=0))
    second = unit(np.cross(forwards, beside))
    first = np.cross(second, forwards)
    rings = line[:, None] + section[:, :1] * first[:, None] + section[:, 1:] * second[:, None]
    return sheet(rings, is_closed=True)


def joined(meshes: Sequence[Mesh]) -> Mesh:
    """Each keeps its own slots, and their UVs are one map."""
    whole = concatenate(meshes)
    return replace(whole, uv_maps=dict(zip(["UVMap"], whole.uv_maps.values(), strict=False)))


def on_bone(mesh: Mesh, bone: int) -> Mesh:
    bones = np.full((len(mesh.positions), 1), bone)
    return replace(mesh, skin=Skin(bones, np.ones(bones.shape)))


def even_directions(count: int) -> Array:
    """(count, 3) on a Fibonacci sphere, from the top down."""
    heights = 1 - (2 * np.arange(count) + 1) / count
    azimuths = np.arange(count) * np.pi * (3 - np.sqrt(5))  # the golden angle
    radii = np.sqrt(1 - heights**2)
    return np.column_stack([radii * np.cos(azimuths), radii * np.sin(azimuths), heights])
