"""Draw a posed avatar as the player does: for videos, previews, sprites, icons and the pictures of reports.

The kernel keeps the avatar's parts and images. For each picture their points are skinned and placed here, and the
kernel rasterises and shades them (kernel/pictures/drawing.h). Unlike the player, it lets the key light cast shadows.
"""

import numpy as np

from ..geometry import rotations
from ..geometry.arrays import Array, unit
from ..geometry.framing import View
from ..geometry.signals import fade
from ..kernel.host import Kernel
from ..model.avatar import Avatar
from ..model.clip import Clip
from ..model.posing import blended, skinning_matrices
from .lighting import lights_for
from .parts import hand_over, parts_of

_TEXELS_A_PIXEL = 4
"""In a portrait. An image is laid out over the whole avatar, so it needs more texels than the picture has pixels."""
_SHADOW_STRENGTH = 0.45
"""The share of the key light that a cast shadow takes. The rest stands for light that bounces."""
_SHADOW_TEXEL = 1 / 240
"""Of the avatar's size. A cast shadow's edge is three such texels wide."""

_FLOOR_SHADOW_SHRINK = 4
_FAINTEST_FLOOR_SHADOW = 0.4
_FLOOR_SHADOW_FADE_HEIGHT = 0.3
"""Of the avatar's height: what is higher above the floor casts the faintest shadow."""
_UNCOVERED = -1e29
"""The kernel leaves a lesser depth where it has drawn nothing."""


class Painter:
    """It has the N points of all parts, end to end."""

    def __init__(self, avatar: Avatar, texture_side: int, *, casts_shadows: bool = True) -> None:
        """Images keep at least `texture_side` texels along their longer side, if they have so many."""
        self.avatar = avatar
        self._shadow_strength = _SHADOW_STRENGTH if casts_shadows else 0
        self._shadow_texel = _SHADOW_TEXEL * avatar.size
        self._kernel = Kernel()
        self._parts = parts_of(avatar)
        hand_over(self._kernel, avatar, self._parts, texture_side)
        self._first_points = np.cumsum([0, *(len(part.vertices) for part in self._parts)])
        self._vertices = np.concatenate([np.zeros(0, np.int64), *(part.vertices for part in self._parts)])
        self._points = np.zeros((0, 3))
        self._normals = np.zeros((0, 3))
        self.pose(Clip.still("", np.zeros(1), len(avatar.skeleton)))

    def pose(self, clip: Clip) -> None:
        """As on its first frame."""
        if not self._parts:
            return
        meshes = self.avatar.meshes
        matrices = skinning_matrices(self.avatar.skeleton, clip.take(slice(1)))[0]
        by_vertex = np.concatenate([blended(mesh.skin, matrices) for mesh in meshes])
        shaped = np.concatenate([mesh.shaped(clip.shape_values(mesh.name, 0)) for mesh in meshes])
        self._points = rotations.transform(by_vertex, shaped)[self._vertices]
        normals = np.concatenate([part.normals(clip) for part in self._parts])
        self._normals = unit(np.einsum("vij,vj->vi", by_vertex[self._vertices, :, :3], normals))

    def picture(self, view: View, size: tuple[int, int]) -> Array:
        """(H, W, 4) bytes, from the bottom row."""
        width, height = size
        pixels_a_unit = max(size) / view.side
        places = _on_screen(self._with_outlines(view_height=height / pixels_a_unit), view, size)
        answer = self._kernel(
            "draw_picture",
            width=width,
            height=height,
            points=_posed_points(places, self._normals @ view.axes),
            blended=self._blending_order(places[:, 2]).astype(np.int32).tobytes(),
            shadow_strength=self._shadow_strength,
            shadow_texel=max(1, self._shadow_texel * pixels_a_unit),
            **lights_for(view),
        )
        return answer["pixels"].reshape(height, width, 4)

    def shadow(self, view: View, size: tuple[int, int], up: Array, floor: float, height: float) -> Array:
        """Small bytes: the avatar pressed flat on the floor, and the darker the nearer to that it is."""
        columns, rows = (max(1, side // _FLOOR_SHADOW_SHRINK) for side in size)
        levels = self._points @ up - floor
        places = _on_screen(self._points - np.outer(levels, up), view, (columns, rows))
        places[:, 2] = -levels  # the lowest wins
        answer = self._kernel("draw_depths", width=columns, height=rows, points=_posed_points(places, self._normals))
        depths = answer["depths"].reshape(rows, columns, -1)
        nearness = fade(-depths, _FLOOR_SHADOW_FADE_HEIGHT * height, 0)
        strengths = np.where(depths > _UNCOVERED, _FAINTEST_FLOOR_SHADOW + (1 - _FAINTEST_FLOOR_SHADOW) * nearness, 0)
        return np.asarray(255 * strengths.mean(axis=2), np.uint8)

    def _with_outlines(self, view_height: float) -> Array:
        """(N, 3) the posed points, with those of toon outlines pushed outwards."""
        points = self._points.copy()
        for part, first in zip(self._parts, self._first_points, strict=False):
            toon = part.material.toon
            if toon and part.outline_widths is not None:
                scale = view_height / 2 if toon.outline == "screenCoordinates" else self.avatar.metre
                rows = slice(first, first + len(part.vertices))
                points[rows] += self._normals[rows] * (scale * part.outline_widths[:, None])
        return points

    def _blending_order(self, depths: Array) -> Array:
        """(T, 2) a part and its triangle for all that are blended: by queue, and then from the back by (N,) depths."""
        rows = [np.zeros((0, 4))]
        for number, part in enumerate(self._parts):
            if part.is_blended:
                middles = depths[self._first_points[number] + part.triangles].mean(axis=1)
                rows.append(np.column_stack(np.broadcast_arrays(number, np.arange(len(middles)), middles, part.queue)))
        table = np.concatenate(rows)
        *_, middles, queues = table.T
        return table[np.lexsort((middles, queues)), :2]


def painter_for(avatar: Avatar, side: int) -> Painter:
    """For small pictures of the whole avatar, so many pixels across."""
    return Painter(avatar, _TEXELS_A_PIXEL * side)


def portrait(avatar: Avatar, view: View, side: int, moment: Clip | None = None) -> Array:
    """(side, side, 4) bytes: at rest, or as on the first frame of `moment`."""
    painter = painter_for(avatar, side)
    if moment:
        painter.pose(moment)
    return painter.picture(view, (side, side))


def _on_screen(points: Array, view: View, size: tuple[int, int]) -> Array:
    """(N, 3) pixels from the lower left corner, and towards the viewer, for (N, 3) points in the world."""
    middle = (size[0] / 2, size[1] / 2, 0)
    return np.asarray((points - view.centre) @ (view.axes * max(size) / view.side) + middle)


def _posed_points(places: Array, normals: Array) -> bytes:
    """Each `PosedPoint` of kernel/pictures/surfaces.h, from (N, 3) places and normals."""
    lanes = np.zeros((len(places), 2, 4), np.float32)
    lanes[:, 0, :3] = places
    lanes[:, 1, :3] = normals
    return lanes.tobytes()
