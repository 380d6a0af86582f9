"""All of a humanoid's triangles with what is painted on them, and samples of that.

T counts the triangles of all meshes end to end, and `triangles` is a (T,) mask. Points and normals are in the body's
axes: left, back and up. Colours are CIELAB unless a name says otherwise.
"""

import re
from dataclasses import dataclass

import numpy as np

from ....geometry import raster
from ....geometry.arrays import Array, least_by, length, starts_of, unit
from ....geometry.surface import area_normals
from ....humanoid.recognition.recognise import Humanoid
from ....model import pictures
from ....model.material import BYTES_TO_LINEAR, Image
from ....model.mesh import Mesh
from ....model.texture_use import uvs_for
from . import lab

POINT = np.s_[..., :3]
UV = np.s_[..., 3:5]
TINT = np.s_[..., 5:]
"""The columns of a corner: its place, its place in the colour map, and its linear vertex colour."""
_COLUMNS = 8
LEAST_OPACITY = 0.5
_SAME_LAYER = 0.5
"""In squares of the grid, behind the foremost."""
_EVEN_STEPS = np.array([0.7548777, 0.5698403])
"""Multiples of these cover a square evenly, however many are taken. They are powers of the plastic number."""


@dataclass(frozen=True)
class Samples:
    """N spots that stand for equal areas."""

    triangles: Array
    """(N,) indices."""
    points: Array
    normals: Array
    colours: Array

    def __len__(self) -> int:
        return len(self.triangles)

    def take(self, rows: Array) -> "Samples":
        return Samples(self.triangles[rows], self.points[rows], self.normals[rows], self.colours[rows])

    def in_front(self, columns: int) -> "Samples":
        """Only the foremost in each square of a grid, which has so many along its longer side."""
        if not len(self):
            return self
        places = self.points[:, ::2] - self.points[:, ::2].min(axis=0)
        column, row = (places / (places.max() or 1) * (columns - 1)).round().astype(np.int64).T
        squares = row * columns + column
        depths = self.points[:, 1]
        foremost = least_by(squares, depths, columns**2)[squares]
        return self.take(depths <= depths[foremost] + _SAME_LAYER * places.max() / columns)


class Paintwork:
    def __init__(self, humanoid: Humanoid) -> None:
        self.humanoid = humanoid
        self.avatar = humanoid.avatar
        meshes = self.avatar.meshes
        by_mesh = [mesh.polygons.triangles(mesh.positions) for mesh in meshes]
        self.owners = np.repeat(np.arange(len(meshes)), [len(faces) for _, faces in by_mesh])
        """(T,) the mesh of each."""
        self.loops = np.concatenate([loops for loops, _ in by_mesh])
        """(T, 3) the corners of its own mesh."""
        self.faces = np.concatenate([faces for _, faces in by_mesh])
        """(T,) the face of its own mesh."""
        first_vertices = starts_of(np.array([len(mesh.positions) for mesh in meshes]))
        vertices = []
        materials = []
        corners = []
        for mesh, first, (loops, faces) in zip(meshes, first_vertices, by_mesh, strict=True):
            vertices.append(mesh.corners[loops] + first)
            materials.append(mesh.face_materials[faces])
            corners.append(self._corners_of(mesh)[loops])
        self.vertices = np.concatenate(vertices)
        """(T, 3) among those of all meshes end to end."""
        self.materials = np.concatenate(materials)
        """(T,) -1 for none."""
        self.corners = np.concatenate(corners)
        """(T, 3, 8)"""
        self.centres = self.corners[POINT].mean(axis=1)
        normals = area_normals(self.corners[POINT].astype(float))
        self.normals = unit(normals)
        self.areas = length(normals) * (self.materials >= 0)
        heaviest = [np.where(mesh.skin.weights[:, 0] > 0, mesh.skin.bones[:, 0], -1) for mesh in meshes]
        self._bones = np.concatenate(heaviest)[self.vertices]

    def _corners_of(self, mesh: Mesh) -> Array:
        """(C, 8)"""
        corners = np.zeros((len(mesh.corners), _COLUMNS), np.float32)
        corners[POINT] = (mesh.shaped() @ self.humanoid.axes)[mesh.corners]
        materials = np.repeat(mesh.face_materials, mesh.sizes)
        for index in set(mesh.slots) - {-1}:
            material = self.avatar.materials[index]
            rows = np.flatnonzero(materials == index)
            corners[TINT][rows] = mesh.tints(material, rows)[:, :3]
            if texture := material.maps.get("colour") or material.maps.get("alpha"):
                corners[UV][rows] = uvs_for(mesh, texture)[rows]
        return corners

    def on(self, *roles: str) -> Array:
        """(T,) those with at least two corners that these roles' bones move most."""
        is_meant = np.append(self.humanoid.region(*roles), False)  # the last is for vertices with no bone
        first, second, third = is_meant[self._bones.T]
        return (first & second) | (third & (first | second))

    def called(self, pattern: re.Pattern[str]) -> Array:
        """(T,) those whose material or mesh has a name that matches."""
        by_material = [bool(pattern.search(material.name)) for material in self.avatar.materials]
        by_mesh = [bool(pattern.search(mesh.name)) for mesh in self.avatar.meshes]
        return np.array([*by_material, False])[self.materials] | np.array(by_mesh)[self.owners]

    def touching(self, low: Array, high: Array) -> Array:
        """(T,) those whose boxes meet the box between two (3,) points."""
        first, second, third = self.corners[POINT].swapaxes(0, 1)
        reaches_low = np.maximum(np.maximum(first, second), third) >= low
        reaches_high = np.minimum(np.minimum(first, second), third) <= high
        return (reaches_low & reaches_high).all(axis=1)

    def paint_at(self, triangles: Array, spots: Array) -> tuple[Array, Array]:
        """The (N, 3) linear colours and the (N,) opacities at (N, 8) spots on the triangles with these (N,) indices."""
        colours = spots[TINT].astype(float)
        opacities = np.zeros(len(spots))
        materials = self.materials[triangles]
        for index in np.unique(materials[materials >= 0]):
            material = self.avatar.materials[index]
            rows = np.flatnonzero(materials == index)
            colours[rows] *= material.colour
            if texture := material.maps.get("colour"):
                image = self.avatar.images[texture.image]
                colours[rows] *= linear_texels(self._texels(image, spots[rows])[:, :3], image)
            opacities[rows] = 1 if material.alpha_mode == "opaque" else material.alpha
            if material.alpha_mode != "opaque" and (texture := material.maps.get("alpha")):
                column = 3 if texture.channel == "a" else 0
                opacities[rows] *= self._texels(self.avatar.images[texture.image], spots[rows])[:, column] / 255
        return colours, opacities

    @staticmethod
    def _texels(image: Image, spots: Array) -> Array:
        return raster.sample(pictures.shared_pixels(image), spots[UV])

    def samples(self, triangles: Array, count: int) -> Samples:
        """So many, spread evenly over the triangles, less those that fall where the paint is clear."""
        rows = np.flatnonzero(triangles & (self.areas > 0))
        steps = np.arange(count if len(rows) else 0) + 0.5
        ends = np.cumsum(self.areas[rows])
        rows = rows[np.searchsorted(ends, steps / count * self.areas[rows].sum())]
        in_square = np.outer(steps, _EVEN_STEPS) % 1
        is_beyond = in_square.sum(axis=1, keepdims=True) > 1
        in_triangle = np.where(is_beyond, 1 - in_square, in_square)
        shares = np.column_stack([in_triangle, 1 - in_triangle.sum(axis=1)])
        spots = np.einsum("nc,ncd->nd", shares, self.corners[rows])
        colours, opacities = self.paint_at(rows, spots)
        samples = Samples(rows, spots[POINT], self.normals[rows], lab.from_linear(colours))
        return samples.take(opacities > LEAST_OPACITY)


def linear_texels(values: Array, image: Image) -> Array:
    """From the image's bytes."""
    return BYTES_TO_LINEAR[values] if image.srgb else values / 255
