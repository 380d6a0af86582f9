"""Tell skin, hair, eyes and clothes apart on the surface, and measure their colours."""

import re
from dataclasses import dataclass

import numpy as np

from ..model import raster
from ..model.arrays import Array, length, spread, unit
from ..model.avatar import Avatar
from ..model.material import ImageCodec, to_bytes, to_linear, to_srgb
from ..model.mesh import Mesh
from .humanoid import Humanoid
from .measuring import HEAD, TORSO, share_in

_HAIR = re.compile(r"(?<!c)hair|wig|髪", re.IGNORECASE)
_EYE = re.compile(r"eye(?!.?(lid|brow|lash|line))|iris|瞳", re.IGNORECASE)
_MOST_FACES = 20_000
_APART = 0.12


@dataclass(frozen=True)
class Patch:
    """Where a colour was found."""

    colour: Array
    """Linear."""
    faces: list[Array]
    """For each mesh, (F,) whether the face may show it."""
    rivals: Array
    """(N, 3) other linear colours on those faces, which are not this one."""


class _Surface:
    """One sample on each face of all meshes, end to end."""

    def __init__(self, humanoid: Humanoid, codec: ImageCodec | None) -> None:
        self.humanoid, self.avatar = humanoid, humanoid.avatar
        pixels: dict[int, Array] = {}
        columns = []
        for mesh in self.avatar.meshes:
            points, normals = mesh.shaped(), mesh.polygons.face_normals(mesh.positions)
            rgba = _face_colours(self.avatar, mesh, pixels, codec)
            centres = _by_face(mesh, points[mesh.corners]) @ humanoid.axes
            columns.append((centres, normals @ humanoid.axes, rgba[:, :3], length(normals) * rgba[:, 3]))
        self.centres, self.normals, self.colours, self.areas = map(np.concatenate, zip(*columns, strict=True))

    def on(self, *roles: str) -> Array:
        bones = self.humanoid.region(*roles)
        return np.concatenate(
            [_by_face(m, share_in(m, bones)[m.corners, None])[:, 0] > 0.5 for m in self.avatar.meshes]
        )

    def called(self, pattern: re.Pattern[str]) -> Array:
        materials = np.array([*(bool(pattern.search(m.name)) for m in self.avatar.materials), False])
        return np.concatenate([materials[m.face_materials] | bool(pattern.search(m.name)) for m in self.avatar.meshes])

    def usual(self, faces: Array) -> Array | None:
        """The mean of the largest cluster of colours, by area."""
        rows = np.flatnonzero(faces & (self.areas > 0))
        if not len(rows):
            return None
        rows = rows[spread(len(rows), _MOST_FACES)]
        shades = to_srgb(self.colours[rows])
        near = length(shades[spread(len(rows), 100), None] - shades) < _APART
        members = rows[near[(near @ self.areas[rows]).argmax()]]
        return np.average(self.colours[members], axis=0, weights=self.areas[members])

    def split(self, faces: Array) -> list[Array]:
        return np.split(faces, np.cumsum([len(mesh.sizes) for mesh in self.avatar.meshes])[:-1])


def _by_face(mesh: Mesh, values: Array) -> Array:
    return np.add.reduceat(values, mesh.polygons.starts) / mesh.sizes[:, None] if len(values) else values


def _face_colours(avatar: Avatar, mesh: Mesh, pixels: dict[int, Array], codec: ImageCodec | None) -> Array:
    colours = np.zeros((len(mesh.sizes), 4))
    for index in set(mesh.slots) - {-1}:
        material, faces = avatar.materials[index], mesh.face_materials == index
        colours[faces] = (*material.colour, 1)
        if material.vertex_colour is not None and mesh.colours:
            layer = mesh.colours.get(material.vertex_colour, next(iter(mesh.colours.values())))
            colours[faces, :3] *= _by_face(mesh, layer)[faces, :3]
        for role, texture in ((role, material.maps[role]) for role in ("colour", "alpha") if role in material.maps):
            if codec and texture.image not in pixels:
                pixels[texture.image] = codec.decode(avatar.images[texture.image])
            texels = raster.sample(pixels[texture.image], _by_face(mesh, raster.uvs_for(mesh, texture))[faces]) / 255
            if role == "alpha":
                colours[faces, 3] *= texels[:, 3 if texture.channel == "a" else 0]
            else:
                colours[faces, :3] *= to_linear(texels[:, :3]) if avatar.images[texture.image].srgb else texels[:, :3]
    return colours


def apart(a: Array, b: Array) -> Array:
    return length(to_srgb(a) - to_srgb(b)) > _APART


def find_colours(humanoid: Humanoid, codec: ImageCodec | None) -> dict[str, Patch]:
    """By the sidecar's parameter. A colour that cannot be told from the skin's is left out."""
    if not any(len(mesh.sizes) for mesh in humanoid.avatar.meshes):
        return {}
    surface = _Surface(humanoid, codec)
    head, hair = surface.on(*HEAD), surface.called(_HAIR)
    eyes = surface.on("leftEye", "rightEye") | (surface.called(_EYE) & head)
    if not head.any():
        return {}
    low, high = np.percentile(surface.centres[head], [2, 98], axis=0)
    place, facing = (surface.centres - low) / np.maximum(high - low, 1e-9), unit(surface.normals)
    face = head & ~hair & ~eyes & (facing[:, 1] < -0.3) & (place[:, 1] < 0.5) & (place[:, 2] < 0.65)
    skin = surface.usual(face)
    if skin is None:
        return {}
    crown = hair if hair.any() else head & (place[:, 2] > 0.6) & ((facing[:, 2] > 0.5) | (facing[:, 1] > 0.5))
    shades = to_srgb(surface.colours)
    iris = eyes & (facing[:, 1] < -0.7) & (shades.max(axis=1) > 0.1) & (shades.min(axis=1) < 0.55)
    seen = {
        "HairColor": (crown, hair | (head & ~eyes) if not hair.any() else hair | (head & ~eyes & (place[:, 2] > 0.4))),
        "EyeColor": (iris, eyes),
        "UpperClothesColor": (surface.on(*TORSO[1:]) & ~hair, surface.on(*TORSO)),
        "LowerClothesColor": (surface.on("leftUpperLeg", "rightUpperLeg"), surface.on("leftUpperLeg", "rightUpperLeg")),
    }
    colours = {name: surface.usual(faces) for name, (faces, _) in seen.items()}
    found = {name: c for name, c in colours.items() if c is not None and (apart(c, skin) or name == "EyeColor")}
    whites = np.array([[0.8, 0.8, 0.8], [0.0, 0.0, 0.0]])
    patches = {
        "SkinColor": Patch(
            skin, surface.split(~hair & ~eyes), np.vstack([*(c for n, c in found.items() if n != "EyeColor"), whites])
        )
    }
    for name, colour in found.items():
        rivals = np.vstack([whites, skin]) if name == "EyeColor" else skin[None]
        patches[name] = Patch(colour, surface.split(seen[name][1]), rivals)
    return patches


def to_hex(linear: Array) -> str:
    return "#" + bytes(to_bytes(to_srgb(linear))).hex().upper()


def from_hex(text: str) -> Array | None:
    """Linear; None for text that is no #RRGGBB."""
    match = re.fullmatch(r"#?([0-9a-fA-F]{6})", text.strip())
    return to_linear(np.array(list(bytes.fromhex(match[1]))) / 255) if match else None
