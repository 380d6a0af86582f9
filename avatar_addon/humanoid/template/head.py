"""A stranger's head as one surface, and pictures of it from the front.

Places are in the body's axes: x is left, y back and z up. V counts the vertices of all meshes end to end.
"""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...geometry.arrays import TINY, Array, components, number_rows, starts_of
from ...geometry.surface import Spots, Surface
from ...model.joining import owners_of_vertices
from ...model.mesh import Mesh
from ...rendering import rasteriser, sampling
from ..measuring import HEAD, MOSTLY, share_in
from ..mixes import Mix, key_of
from ..recognition.recognise import Humanoid

_TOO_FEW_TRIANGLES = 40  # for a head to have a face
_WELDS_PER_MM = 100
_FRAME_MARGIN = 1.04
_UNPAINTED = 0.8  # the grey of faces that have no material


class Head:
    """The triangles that the head's and the neck's bones move."""

    def __init__(self, humanoid: Humanoid) -> None:
        self.humanoid = humanoid
        meshes = humanoid.avatar.meshes
        self.owners = owners_of_vertices(meshes)
        """(V,) the mesh of each vertex."""
        self.points = np.concatenate([mesh.shaped() for mesh in meshes]) @ humanoid.axes
        self.share = self.share_on(*HEAD)
        """(V,) the weight on the head's bones."""
        self.first_vertices = starts_of(np.array([len(mesh.positions) for mesh in meshes]))
        is_moved = self.by_mesh(self.share_on(*HEAD, "neck") > 0)
        self._meshes = [_triangles_at(mesh, moved) for mesh, moved in zip(meshes, is_moved, strict=True)]
        corners = [mesh.corners + first for mesh, first in zip(self._meshes, self.first_vertices, strict=True)]
        self.triangles = np.concatenate(corners).reshape(-1, 3)
        """(T, 3) vertices."""
        self.materials = np.concatenate([mesh.face_materials for mesh in self._meshes])
        """(T,) indices into the avatar's; -1 for none."""
        self.on_head = (self.share[self.triangles] > MOSTLY).any(axis=1)
        """(T,) whether a triangle is the head's, rather than the neck's."""

    @staticmethod
    def of(humanoid: Humanoid) -> "Head | None":
        """None for one that is too coarse to have a face."""
        if not humanoid.avatar.triangle_count:
            return None
        head = Head(humanoid)
        return head if head.on_head.sum() > _TOO_FEW_TRIANGLES else None

    def share_on(self, *roles: str) -> Array:
        """(V,) the weight on these roles' bones."""
        bones = self.humanoid.region(*roles)
        return np.concatenate([share_in(mesh, bones) for mesh in self.humanoid.avatar.meshes])

    def by_mesh(self, values: Array) -> list[Array]:
        """(V, ...) values cut into those of each mesh."""
        return np.split(values, self.first_vertices[1:])

    def offsets_of(self, mix: Mix) -> Array:
        """(V, 3) what a mix of shape keys does."""
        by_mesh = [key_of(mesh, mix, "").dense(len(mesh.positions)) for mesh in self.humanoid.avatar.meshes]
        return np.concatenate(by_mesh) @ self.humanoid.axes

    @cached_property
    def joint(self) -> Array:
        """(3,) the head's."""
        return self.humanoid.avatar.skeleton.heads[self.humanoid.roles["head"]] @ self.humanoid.axes

    @cached_property
    def welded(self) -> Array:
        """(V,) the first vertex at the same place, so that seams hold together."""
        used = np.unique(self.triangles)
        cells = (self.points[used] / self.humanoid.avatar.mm * _WELDS_PER_MM).round()
        numbers, firsts = number_rows(cells)
        welded = np.arange(len(self.points))
        welded[used] = used[firsts[numbers]]
        return welded

    @cached_property
    def pieces(self) -> Array:
        """(V,) a label for what hangs together, also across seams."""
        corners = self.welded[self.triangles]
        return components(len(self.points), corners[:, :2].ravel(), corners[:, 1:].ravel())[self.welded]

    @cached_property
    def triangle_pieces(self) -> Array:
        """(T,)"""
        return self.pieces[self.triangles[:, 0]]

    def called(self, pattern: re.Pattern[str]) -> Array:
        """(T,) the triangles whose mesh or material has a name that matches."""
        avatar = self.humanoid.avatar
        by_mesh = np.array([bool(pattern.search(mesh.name)) for mesh in avatar.meshes])
        by_material = [bool(pattern.search(material.name)) for material in avatar.materials]
        return by_mesh[self.owners[self.triangles[:, 0]]] | np.array([*by_material, False])[self.materials]

    @cached_property
    def is_blended(self) -> Array:
        """(T,) whether the material lets things show through."""
        by_material = [material.alpha_mode == "blend" for material in self.humanoid.avatar.materials]
        return np.array([*by_material, False])[self.materials]

    def vertices_of(self, triangles: Array) -> Array:
        """(V,) a mask, from a (T,) mask."""
        mask = np.zeros(len(self.points), bool)
        mask[self.triangles[triangles]] = True
        return mask

    def surface(self, triangles: Array) -> Surface:
        """Of the triangles of a (T,) mask, with its seams welded."""
        return Surface(self.points, self.welded[self.triangles[triangles]])

    def colours_at(self, spots: Spots) -> Array:
        """(S, 3) linear: the paint at spots on the triangles."""
        avatar = self.humanoid.avatar
        colours = np.full((len(spots.triangles), 3), _UNPAINTED)
        first_triangles = starts_of(np.array([len(mesh.sizes) for mesh in self._meshes]))
        owners = self.owners[self.triangles[spots.triangles, 0]]
        materials = self.materials[spots.triangles]
        for owner in np.unique(owners):
            mesh = self._meshes[owner]
            for index in np.unique(materials[(owners == owner) & (materials >= 0)]):
                material = avatar.materials[index]
                rows = (owners == owner) & (materials == index)
                own = Spots(spots.triangles[rows] - first_triangles[owner], spots.shares[rows])
                tints = sampling.at_spots(mesh.tints(material, np.arange(len(mesh.corners))), own)[:, :3]
                colours[rows] = sampling.role_at(avatar, mesh, material, "colour", own) * tints * material.colour
        return colours


def _triangles_at(mesh: Mesh, vertices: Array) -> Mesh:
    """The faces that touch the vertices of a (V,) mask, as triangles. All vertices stay."""
    faces = np.unique(mesh.polygons.faces[vertices[mesh.corners]])
    return mesh.with_faces(faces).triangulated()


@dataclass(frozen=True)
class Frame:
    """A square of pixels in the plane of x and z. Its rows go up."""

    corner: Array
    """(2,) its least x and z."""
    pixel: float
    side: int

    @staticmethod
    def around(points: Array, middle: float, side: int) -> "Frame":
        """It holds (N, 3) points, and has the x of `middle` between its two middle columns."""
        width = 2 * np.abs(points[:, 0] - middle).max()
        size = max(width, np.ptp(points[:, 2]), TINY) * _FRAME_MARGIN
        level = (points[:, 2].min() + points[:, 2].max()) / 2
        return Frame(np.array([middle, level]) - size / 2, size / side, side)

    def x_of(self, columns: Array | float) -> Array:
        """Of their centres."""
        return self.corner[0] + (np.asarray(columns) + 0.5) * self.pixel

    def z_of(self, rows: Array | float) -> Array:
        """Of their centres."""
        return self.corner[1] + (np.asarray(rows) + 0.5) * self.pixel

    def pixels_of(self, points: Array) -> tuple[Array, Array]:
        """The rows and the columns of (..., 3) points."""
        cells = np.floor((points[..., ::2] - self.corner) / self.pixel).astype(np.int64).clip(0, self.side - 1)
        return cells[..., 1], cells[..., 0]


class Picture:
    """What is in front at each pixel."""

    def __init__(self, head: Head, triangles: Array, frame: Frame, points: Array | None = None) -> None:
        """Of the triangles of a (T,) mask. (V, 3) `points` take the place of the head's own."""
        self.head = head
        self.frame = frame
        drawn = np.flatnonzero(triangles)
        corners = (head.points if points is None else points)[head.triangles[drawn]]
        in_pixels = np.dstack([(corners[..., ::2] - frame.corner) / frame.pixel, corners[..., 1]])
        nearest, self._pixels, shares = rasteriser.nearest_fragments(in_pixels, frame.side, frame.side)
        self._spots = Spots(drawn[nearest], shares)
        self.triangles = self._image(self._spots.triangles, -1)
        """(H, W) -1 where there is none."""
        far = float(head.points[:, 1].max()) + frame.side * frame.pixel
        self.depths = self._image((corners[nearest, :, 1] * shares).sum(axis=1), far)
        """(H, W) the y; far back where there is nothing."""

    def _image(self, values: Array, blank: float) -> Array:
        side = self.frame.side
        image = np.full((side * side, *values.shape[1:]), blank, values.dtype)
        image[self._pixels] = values
        return image.reshape(side, side, *values.shape[1:])

    def shows(self, triangles: Array) -> Array:
        """(H, W) where the triangles of a (T,) mask are seen."""
        return np.append(triangles, False)[self.triangles]

    def of_vertices(self, values: Array) -> Array:
        """(H, W) from (V,) values; 0 where there is nothing."""
        return self._image((values[self.head.triangles[self._spots.triangles]] * self._spots.shares).sum(axis=1), 0)

    @cached_property
    def colours(self) -> Array:
        """(H, W, 3) linear, with no light on them."""
        return self._image(self.head.colours_at(self._spots), 0)

    def depth_at(self, points: Array) -> Array:
        """(...) the y of what is seen at the x and z of (..., 3) points."""
        return self.depths[self.frame.pixels_of(points)]
