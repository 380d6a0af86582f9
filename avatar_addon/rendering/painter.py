"""Draw a posed avatar: for videos, previews, sprites, icons and the pictures of reports.

The avatar is cut into parts of one mesh and one material. For each picture their points are skinned, lit by the shader,
and filled by the kernel's rasteriser: solid parts first, and then those that are blended, from the back.
"""

from dataclasses import dataclass, field

import numpy as np

from ..geometry import rotations
from ..geometry.arrays import Array, number_rows, unit
from ..geometry.framing import View
from ..geometry.signals import fade
from ..geometry.surface import Spots
from ..kernel.host import Kernel
from ..model import pictures
from ..model.avatar import Avatar
from ..model.clip import Clip
from ..model.material import BYTES_TO_LINEAR, Map, Material, Toon, channel_columns, to_bytes, to_srgb
from ..model.mesh import Mesh
from ..model.posing import blended, skinning_matrices
from ..model.texture_use import uvs_for
from . import sampling
from .shader import Shading, is_lit_by_pixel, light_ball, shade

_NO_MATERIAL = Material("", (0.8, 0.8, 0.8))
_SHOWN_MAPS = ("colour", "alpha", "normal", "emission")
_BLENDED = -1.0
"""As a cutoff."""
_WIDEST_OUTLINE = 0.002
"""Of the picture's side."""
_SHADOW_SHRINK = 4
_FAINTEST_SHADOW = 0.4
_SHADOW_FADE_HEIGHT = 0.3
"""Of the avatar's height: what is higher above the floor casts the faintest shadow."""
_TEXELS_A_PIXEL = 4
"""In a portrait. An image is laid out over the whole avatar, so it needs more texels than the picture has pixels."""


@dataclass(frozen=True)
class _Paint:
    texels: Array = field(default_factory=lambda: np.full((1, 1, 4), 255, np.uint8))
    """(H, W, 4) colour and alpha."""
    glows: Array = field(default_factory=lambda: np.zeros((0, 0, 4), np.uint8))
    """(H, W, 4) emission; empty for none."""
    normals: Array = field(default_factory=lambda: np.zeros((0, 0, 4), np.uint8))
    """(H, W, 4) the normal map; empty for none."""
    repeats: bool = False
    cutoff: float = 0.0


@dataclass(frozen=True)
class _Part:
    """The triangles of one mesh and material, on P points that each have one normal, UV and tint."""

    mesh: int
    material: Material
    paint: _Paint
    vertices: Array
    """(P,) the mesh's vertex at each point."""
    triangles: Array
    """(T, 3) points."""
    normals: Array
    uvs: Array
    tints: Array
    frames: Array | None
    """(P, 3, 3) where the normal map's red, green and blue point at rest, if there is one."""


class Painter:
    def __init__(self, avatar: Avatar, texture_side: int) -> None:
        """Images are shrunk to `texture_side`, since the rasteriser has no mipmaps."""
        self.avatar = avatar
        self._kernel = Kernel()
        self._shadow_kernel = Kernel()
        self._parts = sorted(_parts_of(avatar, texture_side), key=_drawing_order)
        self._points: list[Array] = []
        self._turns: list[Array] = []
        self.pose(Clip.still("", np.zeros(1), len(avatar.skeleton)))

    def pose(self, clip: Clip) -> None:
        """As on its first frame."""
        matrices = skinning_matrices(self.avatar.skeleton, clip.take(slice(1)))[0]
        self._points = []
        self._turns = []
        for mesh in self.avatar.meshes:
            by_vertex = blended(mesh.skin, matrices)
            self._points.append(rotations.transform(by_vertex, mesh.shaped(clip.shape_values(mesh.name, 0))))
            self._turns.append(by_vertex[:, :3, :3])

    def picture(self, view: View, size: tuple[int, int]) -> Array:
        """(H, W, 4) bytes, from the bottom row."""
        width, height = size
        self._kernel("begin_picture", width=width, height=height)
        for part in self._parts:
            self._draw_part(part, view, size)
        return self._kernel("finish_picture")["pixels"].reshape(height, width, 4)

    def shadow(self, view: View, size: tuple[int, int], up: Array, floor: float, height: float) -> Array:
        """Small bytes: the avatar pressed flat on the floor, and the darker the nearer to that it is."""
        columns, rows = (max(1, side // _SHADOW_SHRINK) for side in size)
        self._shadow_kernel("begin_picture", width=columns, height=rows)
        for part in self._parts:
            points = self._points[part.mesh][part.vertices]
            levels = points @ up - floor
            screen = _on_screen(points - np.outer(levels, up), view, (columns, rows))
            screen[:, 2] = levels  # the lowest wins
            strengths = np.ones((len(levels), 4))
            nearness = fade(levels, _SHADOW_FADE_HEIGHT * height, 0)
            strengths[:, 0] = _FAINTEST_SHADOW + (1 - _FAINTEST_SHADOW) * nearness
            _fill(self._shadow_kernel, screen, part.uvs, Shading.flat(strengths), part.triangles, _Paint())
        pixels = self._shadow_kernel("finish_picture")["pixels"].reshape(rows, columns, 4)
        return (pixels[..., 0] * (pixels[..., 3] / 255)).astype(np.uint8)

    def _draw_part(self, part: _Part, view: View, size: tuple[int, int]) -> None:
        material = part.material
        points = self._points[part.mesh][part.vertices]
        turns = self._turns[part.mesh][part.vertices]
        normals = unit(np.einsum("vij,vj->vi", turns, part.normals))
        screen = _on_screen(points, view, size)
        is_front = _faces_viewer(screen, part.triangles)
        shown = part.triangles[is_front] if material.culled else part.triangles
        if material.alpha_mode == "blend":
            shown = shown[np.argsort(-screen[shown[:, 0], 2])]
        shading = shade(material, part.tints, normals @ view.axes)
        frames = None if part.frames is None else part.frames @ turns.swapaxes(1, 2) @ view.axes
        _fill(self._kernel, screen, part.uvs, shading, shown, part.paint, frames)
        toon = material.toon
        if toon and toon.outline != "none" and material.alpha_mode == "opaque":
            # The backs of a hull that is a little larger show only round the edges.
            hull = _on_screen(points + normals * _outline_width(toon, view), view, size)
            ink = np.broadcast_to(np.append(to_srgb(np.array(toon.outline_colour)), 1), part.tints.shape)
            _fill(self._kernel, hull, part.uvs, Shading.flat(ink), part.triangles[~is_front], _Paint())


def painter_for(avatar: Avatar, side: int) -> Painter:
    """For small pictures of the whole avatar, so many pixels across."""
    return Painter(avatar, _TEXELS_A_PIXEL * side)


def portrait(avatar: Avatar, view: View, side: int, moment: Clip | None = None) -> Array:
    """(side, side, 4) bytes: at rest, or as on the first frame of `moment`."""
    painter = painter_for(avatar, side)
    if moment:
        painter.pose(moment)
    return painter.picture(view, (side, side))


def _parts_of(avatar: Avatar, texture_side: int) -> list[_Part]:
    materials = (*avatar.materials, _NO_MATERIAL)
    paints: dict[int, _Paint] = {}
    parts = []
    for number, mesh in enumerate(avatar.meshes):
        for index in np.unique(mesh.face_materials).tolist():
            if index not in paints:
                paints[index] = _paint_of(avatar, materials[index], texture_side)
            faces = mesh.with_faces(np.flatnonzero(mesh.face_materials == index)).triangulated()
            parts.append(_part(number, faces, materials[index], paints[index]))
    return parts


def _drawing_order(part: _Part) -> tuple[bool, int]:
    toon = part.material.toon
    return part.material.alpha_mode == "blend", toon.queue_offset if toon else 0


def _part(number: int, mesh: Mesh, material: Material, paint: _Paint) -> _Part:
    """All of a material's maps are placed as its first is."""
    texture = next((material.maps[role] for role in _SHOWN_MAPS if role in material.maps), None)
    uvs = uvs_for(mesh, texture) if texture else np.zeros((len(mesh.corners), 2))
    tints = mesh.tints(material, np.arange(len(uvs))) * (*material.colour, material.alpha)
    looks = np.column_stack([mesh.corners, mesh.normals.round(2), uvs.round(5), tints.round(3)])
    frames = _frames_of(mesh, material) if is_lit_by_pixel(material) else None
    if frames is not None:  # the two sides of a mirrored seam differ only in these
        looks = np.column_stack([looks, frames[:, :2].reshape(-1, 6).round(1)])
    points, first_corners = number_rows(looks)
    return _Part(
        mesh=number,
        material=material,
        paint=paint,
        vertices=mesh.corners[first_corners],
        triangles=points.reshape(-1, 3),
        normals=mesh.normals[first_corners],
        uvs=uvs[first_corners],
        tints=tints[first_corners],
        frames=None if frames is None else frames[first_corners],
    )


def _frames_of(mesh: Mesh, material: Material) -> Array:
    """(C, 3, 3) for a mesh of triangles, with the normal map's strength."""
    corners = np.arange(len(mesh.corners))
    at_corners = Spots(corners // 3, np.eye(3)[corners % 3])
    unplaced = Map(0, uv_map=material.maps["normal"].uv_map)
    red, green, blue = sampling.tangent_axes(mesh, uvs_for(mesh, unplaced), at_corners)
    return np.stack([red * material.normal_strength, green * material.normal_strength, blue], axis=1)


def _paint_of(avatar: Avatar, material: Material, side: int) -> _Paint:
    def shrunk(texture: Map, like: Map) -> Array:
        """(H, W, 1 or 3) the channels that it reads."""
        width, height = (min(side, each) for each in avatar.images[like.image].size)
        pixels = pictures.resized(pictures.shared_pixels(avatar.images[texture.image]), width, height)
        return pixels[..., channel_columns(texture.channel)]

    def opaque(colours: Array) -> Array:
        texels = np.full((*colours.shape[:2], 4), 255, np.uint8)
        texels[..., :3] = colours
        return texels

    colour, alpha, emission = (material.maps.get(role) for role in ("colour", "alpha", "emission"))
    plain = _Paint()
    texels = opaque(shrunk(colour, colour)) if colour else plain.texels
    if alpha:
        opacities = shrunk(alpha, colour or alpha)[..., 0]
        texels = texels if colour else np.full((*opacities.shape, 4), 255, np.uint8)
        texels[..., 3] = opacities
    glows = plain.glows
    if any(material.emission):
        strengths = BYTES_TO_LINEAR[shrunk(emission, emission)] if emission else np.ones((1, 1, 3))
        glows = opaque(to_bytes(to_srgb(strengths * material.emission)))
    normals = plain.normals
    if is_lit_by_pixel(material):
        normals = opaque(shrunk(material.maps["normal"], material.maps["normal"]))
    repeats = any(texture.wrap == "repeat" for texture in material.maps.values())
    cutoff = {"opaque": 0.0, "mask": material.cutoff, "blend": _BLENDED}[material.alpha_mode]
    return _Paint(texels, glows, normals, repeats, cutoff)


def _on_screen(points: Array, view: View, size: tuple[int, int]) -> Array:
    """(N, 3) pixels and depth in the kernel's picture, which is twice as large as `size`."""
    to_pixels = view.axes * (1, 1, -1) * 2 * max(size) / view.side
    return np.asarray((points - view.centre) @ to_pixels + (*size, 0))


def _faces_viewer(screen: Array, triangles: Array) -> Array:
    first_side, second_side = (screen[triangles[:, corner], :2] - screen[triangles[:, 0], :2] for corner in (1, 2))
    return np.asarray(first_side[:, 0] * second_side[:, 1] > first_side[:, 1] * second_side[:, 0])


def _outline_width(toon: Toon, view: View) -> float:
    width = toon.outline_width * (view.side if toon.outline == "screenCoordinates" else 1)
    return min(width, _WIDEST_OUTLINE * view.side)


def _fill(
    kernel: Kernel,
    screen: Array,
    uvs: Array,
    shading: Shading,
    triangles: Array,
    paint: _Paint,
    frames: Array | None = None,
) -> None:
    """The columns are those of `ShadedPoint` and `TangentFrame` in kernel/pictures/drawing.h."""
    points = np.column_stack([screen, uvs, shading.light, shading.dark, shading.bright])
    kernel(
        "draw_triangles",
        points=points.astype(np.float32).tobytes(),
        corners=triangles.astype(np.int32).tobytes(),
        texels=paint.texels,
        width=paint.texels.shape[1],
        glows=paint.glows,
        glow_width=paint.glows.shape[1],
        frames=b"" if frames is None else np.pad(frames, ((0, 0), (0, 0), (0, 1))).astype(np.float32).tobytes(),
        normals=paint.normals,
        normal_width=paint.normals.shape[1],
        light_ball=light_ball(),
        light_ball_width=len(light_ball()),
        repeats=paint.repeats,
        cutoff=paint.cutoff,
    )
