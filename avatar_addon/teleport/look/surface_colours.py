"""Sample the colours on a humanoid's faces, and compare colours.

Colours are linear RGB unless a name says otherwise. F counts the faces of all meshes end to end, and `faces` is an (F,)
mask over them. Points and normals are in the body's axes: left, back and up.
"""

import re
from typing import NamedTuple

import numpy as np

from ...geometry import raster
from ...geometry.arrays import Array, length, spread
from ...humanoid.measuring import share_in
from ...humanoid.recognition.recognise import Humanoid
from ...model import pictures
from ...model.material import Material, to_linear, to_srgb
from ...model.mesh import Mesh
from ...model.texture_use import uvs_for
from ...rendering.face_colours import by_face, face_colours

SAME_COLOUR = 0.12
"""Colours that are nearer than this, in sRGB or in `tone`, count as one."""
_GREY_WEIGHT = 0.4
_HUE_WEIGHT = 0.6
_DARK_OFFSET = 0.15
"""Added to the grey that a hue is divided by, so that the noise in near-black is not taken for a hue."""
_MOST_CLUSTERED_FACES = 20_000
_MOST_CLUSTER_CENTRES = 100
_MOST_TEXTURED_FACES = 2000
"""For each mesh and material."""
_ROWS = 6
_BARYCENTRIC_SAMPLES = (
    np.array([(a + 1 / 3, b + 1 / 3, _ROWS - 1 - a - b + 1 / 3) for a in range(_ROWS) for b in range(_ROWS - a)])
    / _ROWS
)
"""(21, 3) the centres of the upright small triangles, when a triangle is cut into `_ROWS` rows."""


class Texels(NamedTuple):
    """N samples of textures."""

    colours: Array
    """(N, 3)"""
    areas: Array
    """(N,) in proportion to that of each one's triangle."""
    sides: Array
    """(N,) how far that triangle is to the left of the head's joint."""


def tone(linear: Array) -> Array:
    """(..., 3) colours in a space in which light and shade count for less than hue."""
    srgb = to_srgb(linear)
    grey = srgb.mean(axis=-1, keepdims=True)
    return _GREY_WEIGHT * grey + _HUE_WEIGHT * (srgb - grey) / (grey + _DARK_OFFSET)


def tone_distance(a: Array, b: Array) -> Array:
    """(...) between (..., 3) colours."""
    return length(tone(a) - tone(b))


def srgb_distance(a: Array, b: Array) -> Array:
    """(...) between (..., 3) colours."""
    return length(to_srgb(a) - to_srgb(b))


def are_distinct(a: Array, b: Array) -> bool:
    """Whether two (3,) colours can be told apart."""
    return bool(srgb_distance(a, b) > SAME_COLOUR)


class Surface:
    """One sample on each face: (F, 3) `centres`, `normals` and `colours`, and (F,) `areas` weighted by opacity."""

    def __init__(self, humanoid: Humanoid) -> None:
        self.humanoid = humanoid
        self.avatar = humanoid.avatar
        by_mesh = [self._samples_of(mesh) for mesh in self.avatar.meshes]
        self.centres, self.normals, self.colours, self.areas = map(np.concatenate, zip(*by_mesh, strict=True))

    def _samples_of(self, mesh: Mesh) -> tuple[Array, Array, Array, Array]:
        axes = self.humanoid.axes
        centres = by_face(mesh, mesh.shaped()[mesh.corners])
        normals = mesh.polygons.face_normals(mesh.positions)
        rgba = face_colours(self.avatar, mesh)
        return centres @ axes, normals @ axes, rgba[:, :3], length(normals) * rgba[:, 3]

    def on(self, *roles: str) -> Array:
        """(F,) the faces that these roles' bones mostly move."""
        bones = self.humanoid.region(*roles)
        weights = [by_face(mesh, share_in(mesh, bones)[mesh.corners, None])[:, 0] for mesh in self.avatar.meshes]
        return np.concatenate(weights) > 0.5

    def called(self, pattern: re.Pattern[str]) -> Array:
        """(F,) the faces whose material or mesh has a name that matches."""
        by_material = [bool(pattern.search(material.name)) for material in self.avatar.materials]
        matches = np.array([*by_material, False])  # the last is for faces with no material
        by_mesh = [matches[mesh.face_materials] | bool(pattern.search(mesh.name)) for mesh in self.avatar.meshes]
        return np.concatenate(by_mesh)

    def dominant_colour(self, faces: Array) -> Array | None:
        """(3,) the mean of the largest cluster of colours, by area. None if the faces have no area."""
        rows = np.flatnonzero(faces & (self.areas > 0))
        if not len(rows):
            return None
        rows = rows[spread(len(rows), _MOST_CLUSTERED_FACES)]
        srgb = to_srgb(self.colours[rows])
        centres = srgb[spread(len(rows), _MOST_CLUSTER_CENTRES)]
        in_cluster = length(centres[:, None] - srgb) < SAME_COLOUR
        largest = (in_cluster @ self.areas[rows]).argmax()
        members = rows[in_cluster[largest]]
        return np.average(self.colours[members], axis=0, weights=self.areas[members])

    def share(self, faces: Array, colour: Array) -> float:
        """How much of these faces' area has about this (3,) colour."""
        is_alike = tone_distance(self.colours[faces], colour) < SAME_COLOUR
        return float(self.areas[faces] @ is_alike / max(self.areas[faces].sum(), 1e-30))

    def texels(self, faces: Array) -> Texels:
        """Many samples on each of these faces that has a texture, for detail that is smaller than a face."""
        found = [Texels(np.zeros((0, 3)), np.zeros(0), np.zeros(0))]
        for mesh, mesh_faces in zip(self.avatar.meshes, self.by_mesh(faces), strict=True):
            for index in set(mesh.face_materials[mesh_faces].tolist()) - {-1}:
                material = self.avatar.materials[index]
                if "colour" in material.maps:
                    rows = np.flatnonzero(mesh_faces & (mesh.face_materials == index))
                    triangles = mesh.with_faces(rows[:_MOST_TEXTURED_FACES]).triangulated()
                    found.append(self._texels_of(triangles, material))
        return Texels(*map(np.concatenate, zip(*found, strict=True)))

    def _texels_of(self, triangles: Mesh, material: Material) -> Texels:
        texture = material.maps["colour"]
        uvs = _BARYCENTRIC_SAMPLES @ uvs_for(triangles, texture).reshape(-1, 3, 2)
        pixels = raster.sample(pictures.shared_pixels(self.avatar.images[texture.image]), uvs.reshape(-1, 2))
        colours = to_linear(pixels[:, :3] / 255) * material.colour
        areas = length(triangles.polygons.face_normals(triangles.positions))
        first_corners = triangles.positions[triangles.corners[::3]]
        sides = (first_corners - self.humanoid.at("head")) @ self.humanoid.axes[:, 0]
        count = len(_BARYCENTRIC_SAMPLES)
        return Texels(colours, areas.repeat(count), sides.repeat(count))

    def by_mesh(self, faces: Array) -> list[Array]:
        """The mask cut into one for each mesh."""
        ends = np.cumsum([len(mesh.sizes) for mesh in self.avatar.meshes])
        return np.split(faces, ends[:-1])
