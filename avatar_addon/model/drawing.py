"""Draw a posed avatar quickly, in soft light or with its toon shading. Normal maps and metal do not show."""

from dataclasses import dataclass

import numpy as np

from ..geometry import rotations
from ..geometry.arrays import Array, number_rows, unit
from ..geometry.framing import View
from ..geometry.signals import fade
from ..kernel.host import Kernel
from . import pictures
from .avatar import Avatar
from .clip import Clip
from .material import Material, to_srgb
from .mesh import Mesh
from .posing import blended, skinning_matrices
from .texture_use import uvs_for

_KEY, _WARM, _COOL = unit(np.array([-0.45, 0.5, 0.75])), np.array([1.0, 0.96, 0.9]), np.array([0.93, 0.96, 1.04])
_WHITE = np.full((1, 1, 4), 255, np.uint8)
_SHADOW_SHRINK = 4


@dataclass(frozen=True)
class _Part:
    """The triangles of one mesh and material, on points that each have one normal, UV and tint."""

    mesh: int
    material: Material
    texels: Array
    vertices: Array
    triangles: Array
    normals: Array
    uvs: Array
    tints: Array


class Painter:
    def __init__(self, avatar: Avatar, texture_side: int) -> None:
        self.avatar, self._kernel, self._shadows, self._parts = avatar, Kernel(), Kernel(), list[_Part]()
        materials = (*avatar.materials, Material("", (0.8, 0.8, 0.8)))
        for number, mesh in enumerate(avatar.meshes):
            for index in np.unique(mesh.face_materials).tolist():
                own = mesh.with_faces(np.flatnonzero(mesh.face_materials == index)).triangulated()
                self._parts.append(
                    _part(number, own, materials[index], _texels(avatar, materials[index], texture_side))
                )
        self._parts.sort(
            key=lambda part: (
                part.material.alpha_mode == "blend",
                part.material.toon.queue_offset if part.material.toon else 0,
            )
        )
        self._posed: list[tuple[Array, Array]] = []

    def pose(self, clip: Clip) -> None:
        """As on its first frame."""
        matrices, self._posed = skinning_matrices(self.avatar.skeleton, clip.take(slice(1)))[0], []
        for mesh in self.avatar.meshes:
            own = blended(mesh.skin, matrices)
            self._posed.append((rotations.transform(own, mesh.shaped(clip.shape_values(mesh.name, 0))), own[:, :3, :3]))

    def picture(self, view: View, size: tuple[int, int]) -> Array:
        """(H, W, 4) bytes, from the bottom row."""
        self._kernel("begin_picture", width=size[0], height=size[1])
        for part in self._parts:
            points, turns = (each[part.vertices] for each in self._posed[part.mesh])
            normals = unit(np.einsum("vij,vj->vi", turns, part.normals) @ view.axes)
            seen, material, triangles = _on_screen(points, view, size), part.material, part.triangles
            first, second = (seen[triangles[:, corner], :2] - seen[triangles[:, 0], :2] for corner in (1, 2))
            is_front = first[:, 0] * second[:, 1] > first[:, 1] * second[:, 0]
            shown = triangles[is_front] if material.culled else triangles
            if material.alpha_mode == "blend":
                shown = shown[np.argsort(-seen[shown[:, 0], 2])]
            cutoff = {"opaque": 0, "mask": material.cutoff, "blend": -1}[material.alpha_mode]
            _draw(self._kernel, [seen, part.uvs, *_lit(part, normals)], shown, part.texels, cutoff, part)
            if (toon := material.toon) and toon.outline != "none" and material.alpha_mode == "opaque":
                width = toon.outline_width * (view.side if toon.outline == "screenCoordinates" else 1)
                hull = _on_screen(points + normals @ view.axes.T * min(width, 0.002 * view.side), view, size)
                ink = np.append(to_srgb(np.array(toon.outline_colour)), 1) + 0 * part.tints
                _draw(self._kernel, [hull, part.uvs, hull[:, 0], ink, ink], triangles[~is_front], _WHITE, 0)
        return self._kernel("finish_picture")["pixels"].reshape(size[1], size[0], 4)

    def shadow(self, view: View, size: tuple[int, int], up: Array, floor: float, height: float) -> Array:
        """Small bytes: the avatar pressed flat on the floor, and the darker the nearer to that it is."""
        small = max(1, size[0] // _SHADOW_SHRINK), max(1, size[1] // _SHADOW_SHRINK)
        self._shadows("begin_picture", width=small[0], height=small[1])
        for part in self._parts:
            points = self._posed[part.mesh][0][part.vertices]
            levels = points @ up - floor
            seen = _on_screen(points - np.outer(levels, up), view, small)
            seen[:, 2], shade = levels, np.ones((len(levels), 4))
            shade[:, 0] = 0.4 + 0.6 * fade(levels, 0.3 * height, 0)
            _draw(self._shadows, [seen, part.uvs, levels, shade, shade], part.triangles, _WHITE, 0)
        pixels = self._shadows("finish_picture")["pixels"].reshape(small[1], small[0], 4)
        return (pixels[..., 0] * (pixels[..., 3] / 255)).astype(np.uint8)


def _part(number: int, mesh: Mesh, material: Material, texels: Array) -> _Part:
    texture = material.maps.get("colour") or material.maps.get("alpha")
    uvs = uvs_for(mesh, texture) if texture else np.zeros((len(mesh.corners), 2))
    tints = mesh.tints(material, np.arange(len(uvs))) * (*material.colour, material.alpha)
    points, first = number_rows(np.column_stack([mesh.corners, mesh.normals.round(2), uvs.round(5), tints.round(3)]))
    return _Part(
        number,
        material,
        texels,
        mesh.corners[first],
        points.reshape(-1, 3),
        mesh.normals[first],
        uvs[first],
        tints[first],
    )


def _texels(avatar: Avatar, material: Material, side: int) -> Array:
    maps = {role: material.maps[role] for role in ("colour", "alpha") if role in material.maps}
    if not maps:
        return _WHITE
    size = [min(side, each) for each in avatar.images[next(iter(maps.values())).image].size]
    texels = np.full((size[1], size[0], 4), 255, np.uint8)
    for role, texture in maps.items():
        channels = ["rgba".index(letter) for letter in texture.channel]
        pixels = pictures.resized(pictures.shared_pixels(avatar.images[texture.image]), *size)[..., channels]
        texels[..., slice(3) if role == "colour" else slice(3, 4)] = pixels if role == "colour" else pixels[..., :1]
    return texels


def _on_screen(points: Array, view: View, size: tuple[int, int]) -> Array:
    return (points - view.centre) @ (view.axes * (1, 1, -1) * 2 * max(size) / view.side) + (*size, 0)


def _lit(part: _Part, normals: Array) -> tuple[Array, Array, Array]:
    """How far each point is from dark to bright, and those two colours in sRGB."""
    material, normals = part.material, normals * np.where(normals[:, 2:] < -0.3, -1, 1)
    facing, colour = normals @ _KEY, part.tints[:, :3]
    if toon := material.toon:
        share = (facing + toon.shading_shift) / (2 * max(1 - toon.toony, 0.02)) + 0.5
        dark, bright = np.array(toon.shade) + 0 * colour, colour
    elif material.unlit:
        share, dark, bright = facing, colour, colour
    else:
        sky = (
            0.3 + 0.1 * normals[:, 1:2] + 0.5 * (1 - np.abs(normals[:, 2:])) ** 3 * (normals[:, :1] + 0.2).clip(0)
        ) * _COOL
        share, dark = facing, colour * (sky + 0.85 * fade(facing, -0.4, 1.15)[:, None] * _WARM)
        bright = dark
    glow = 0 if "emission" in material.maps else np.array(material.emission)
    dark, bright = (
        np.column_stack([to_srgb((each + glow).astype(np.float32)), part.tints[:, 3]]) for each in (dark, bright)
    )
    return share, dark, bright


def _draw(
    kernel: Kernel, columns: list[Array], triangles: Array, texels: Array, cutoff: float, part: _Part | None = None
) -> None:
    repeats = part is not None and any(texture.wrap == "repeat" for texture in part.material.maps.values())
    points, corners = np.column_stack(columns).astype(np.float32).tobytes(), triangles.astype(np.int32).tobytes()
    kernel(
        "draw_triangles",
        points=points,
        corners=corners,
        texels=texels,
        width=texels.shape[1],
        repeats=repeats,
        cutoff=cutoff,
    )
