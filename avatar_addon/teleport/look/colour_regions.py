"""Tell skin, hair, eyes and clothes apart on the surface, and measure their colours."""

import re
from dataclasses import dataclass

import numpy as np

from ...geometry import raster
from ...geometry.arrays import Array, length, spread, unit
from ...humanoid.measuring import FEET, HANDS, HEAD, TORSO, share_in
from ...humanoid.recognition.recognise import Humanoid
from ...humanoid.roles import ARM, LEG, SIDES
from ...model import pictures
from ...model.material import to_linear, to_srgb
from ...model.texture_use import uvs_for
from ...rendering.face_colours import by_face, face_colours

_HAIR = re.compile(r"(?<!c)hair|wig|髪", re.IGNORECASE)
_EYE = re.compile(r"eye(?!.?(lid|brow|lash|line))|iris|瞳", re.IGNORECASE)
_HEADGEAR = re.compile(
    r"helm|(?<![a-z])(hat|cap)(?![a-z])|(?-i:Hat|Cap)(?![a-z])|hood|crown|mask|visor|glasses", re.IGNORECASE
)
_SKIN = re.compile(r"skin|flesh|肌", re.IGNORECASE)
_WHITE_AND_BLACK = np.array([[0.8, 0.8, 0.8], [0.0, 0.0, 0.0]])
_GARMENTS = {
    "UpperClothesColor": (*TORSO[1:], *(side + part for side in SIDES for part in ("Shoulder", *ARM[:2]))),
    "LowerClothesColor": (TORSO[0], *(side + part for side in SIDES for part in LEG[:2])),
}
_WAIST = (*TORSO[:2], *(side + "UpperLeg" for side in SIDES))
_MOST_FACES = 20_000
_APART = 0.12
_SPOTS = np.array([(a + 1 / 3, b + 1 / 3, 5 - a - b + 1 / 3) for a in range(6) for b in range(6 - a)]) / 6


@dataclass(frozen=True)
class Patch:
    """Where a colour was found."""

    colour: Array
    """Linear."""
    faces: list[Array]
    """For each mesh, (F,) whether the face may show it."""
    rivals: Array
    """(N, 3) other linear colours on those faces, which are not this one."""
    reach: float = 0.35
    """How far in `tone` a colour may be from it, and still be one of its shades."""
    hues: float = 0.5
    """How much of the differences in hue within it stays when it is recoloured."""
    core: "Patch | None" = None
    """Faces among its own on which it has fewer rivals."""


class _Surface:
    """One sample on each face of all meshes, end to end."""

    def __init__(self, humanoid: Humanoid) -> None:
        self.humanoid, self.avatar = humanoid, humanoid.avatar
        columns = []
        for mesh in self.avatar.meshes:
            points, normals = mesh.shaped(), mesh.polygons.face_normals(mesh.positions)
            rgba = face_colours(self.avatar, mesh)
            centres = by_face(mesh, points[mesh.corners]) @ humanoid.axes
            columns.append((centres, normals @ humanoid.axes, rgba[:, :3], length(normals) * rgba[:, 3]))
        self.centres, self.normals, self.colours, self.areas = map(np.concatenate, zip(*columns, strict=True))

    def on(self, *roles: str) -> Array:
        bones = self.humanoid.region(*roles)
        return np.concatenate([by_face(m, share_in(m, bones)[m.corners, None])[:, 0] > 0.5 for m in self.avatar.meshes])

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

    def share(self, faces: Array, colour: Array) -> float:
        """How much of these faces' area has about this colour."""
        alike = length(tone(self.colours[faces]) - tone(colour)) < _APART
        return float(self.areas[faces] @ alike / max(self.areas[faces].sum(), 1e-30))

    def texels(self, faces: Array) -> tuple[Array, Array, Array]:
        """Colours, areas and sides (the sign of x) from many points on each of these textured faces."""
        found = [(np.zeros((0, 3)), np.zeros(0), np.zeros(0))]
        for mesh, mesh_faces in zip(self.avatar.meshes, self.split(faces), strict=True):
            for index in set(mesh.face_materials[mesh_faces].tolist()) - {-1}:
                material = self.avatar.materials[index]
                if texture := material.maps.get("colour"):
                    part = mesh.with_faces(
                        np.flatnonzero(mesh_faces & (mesh.face_materials == index))[:2000]
                    ).triangulated()
                    uvs = _SPOTS @ uvs_for(part, texture).reshape(-1, 3, 2)
                    colours = to_linear(
                        raster.sample(pictures.shared_pixels(self.avatar.images[texture.image]), uvs.reshape(-1, 2))[
                            :, :3
                        ]
                        / 255
                    )
                    areas = length(part.polygons.face_normals(part.positions))
                    sides = (part.positions[part.corners[::3]] - self.humanoid.at("head")) @ self.humanoid.axes[:, 0]
                    found.append((colours * material.colour, areas.repeat(len(_SPOTS)), sides.repeat(len(_SPOTS))))
        colours, areas, sides = map(np.concatenate, zip(*found, strict=True))
        return colours, areas, sides

    def split(self, faces: Array) -> list[Array]:
        return np.split(faces, np.cumsum([len(mesh.sizes) for mesh in self.avatar.meshes])[:-1])


def tone(linear: Array) -> Array:
    """(..., 3) in which light and shade count for less than hue."""
    shades = to_srgb(linear)
    grey = shades.mean(axis=-1, keepdims=True)
    return 0.4 * grey + 0.6 * (shades - grey) / (grey + 0.15)


def apart(a: Array, b: Array) -> Array:
    return length(to_srgb(a) - to_srgb(b)) > _APART


def find_colours(humanoid: Humanoid) -> dict[str, Patch]:
    """By the sidecar's parameter. A colour that cannot be told from the skin's is left out."""
    if not any(len(mesh.sizes) for mesh in humanoid.avatar.meshes):
        return {}
    surface = _Surface(humanoid)
    head, hair, worn = surface.on(*HEAD), surface.called(_HAIR), surface.called(_HEADGEAR)
    eyes, bare = surface.on("leftEye", "rightEye") | (surface.called(_EYE) & head), head & ~worn
    if not bare.any():
        return {}
    low, high = np.percentile(surface.centres[bare], [2, 98], axis=0)
    place, facing = (surface.centres - low) / np.maximum(high - low, 1e-9), unit(surface.normals)
    face = bare & ~hair & ~eyes & (facing[:, 1] < -0.3) & (place[:, 1] < 0.5) & (place[:, 2] < 0.65)
    skin = surface.usual(face & surface.called(_SKIN) if (face & surface.called(_SKIN)).any() else face)
    trunk, thighs = surface.on(*TORSO[1:]) & ~hair, surface.on("leftUpperLeg", "rightUpperLeg")
    if skin is None or not _is_skin(surface, skin, face, trunk):
        return {}
    clothes = {"UpperClothesColor": trunk, "LowerClothesColor": thighs}
    worn_colours = {
        name: colour
        for name, faces in clothes.items()
        if (colour := surface.usual(faces)) is not None and apart(colour, skin)
        if surface.share(faces, colour) > 0.4 * (1 - surface.share(faces, skin))  # or it has no one colour
    }
    patches, is_cloth = {}, np.zeros(len(head), bool)
    for name, own in worn_colours.items():
        others = [skin, *(other for other in worn_colours.values() if apart(other, own))]
        faces = surface.on(*_GARMENTS[name], *(_WAIST if len(others) == len(worn_colours) else ())) & ~hair
        patches[name] = Patch(own, surface.split(faces), np.array(others))
        is_cloth |= faces & (length(tone(surface.colours) - tone(own)) < length(tone(surface.colours) - tone(skin)) / 2)
    crown = hair if hair.any() else bare & (place[:, 2] > 0.6) & ((facing[:, 2] > 0.5) | (facing[:, 1] > 0.5))
    colour = surface.usual(crown)
    if colour is not None and hair.any():
        patches["HairColor"] = Patch(colour, surface.split(hair), np.zeros((0, 3)), reach=2.0)
    elif colour is not None and apart(colour, skin) and surface.share(crown, colour) > 0.5:
        patches["HairColor"] = Patch(colour, surface.split(bare & ~eyes), skin[None])
    rivals = [patch.colour for name, patch in patches.items() if name in clothes or apart(patch.colour, skin)]
    shades = to_srgb(surface.colours)
    iris = surface.usual(eyes & (facing[:, 1] < -0.7) & (shades.max(axis=1) > 0.1) & (shades.min(axis=1) < 0.55))
    if iris is not None:
        lids = [skin] * (surface.share(eyes, skin) > 0.05)
        patches["EyeColor"] = Patch(
            iris, surface.split(eyes), np.vstack([_WHITE_AND_BLACK, *lids]), reach=2.0, hues=0.1
        )
    elif (iris := _painted_iris(surface, face & (place[:, 2] > 0.15), skin, patches.get("HairColor"))) is not None:
        patches["EyeColor"] = Patch(
            iris, surface.split(face), np.vstack([_WHITE_AND_BLACK, skin, *rivals[-1:]]), 0.6, 0.1
        )
    shoes = surface.usual(surface.on(*FEET))
    rivals += [shoes] if shoes is not None and apart(shoes, skin) else []
    # Dark skin's shadows are nearer to black or to dark cloth than to it, yet on the face they are skin.
    is_painted = "HairColor" in patches and not hair.any() and patches["HairColor"].colour.sum() > 0.1 * skin.sum()
    on_face = [np.full(3, 0.3 * skin.mean()), *_WHITE_AND_BLACK, *([patches["HairColor"].colour] if is_painted else [])]
    bare_parts = [part for part in (bare, surface.on(*HANDS)) if part is bare or surface.share(part, skin) > 0.6]
    sure = (
        np.any(bare_parts, axis=0) & ~hair & ~eyes & (face | (length(to_srgb(surface.colours) - to_srgb(skin)) < 0.2))
    )
    core = Patch(skin, surface.split(sure), np.array(on_face), 0.45)
    return {
        "SkinColor": Patch(
            skin, surface.split(~hair & ~eyes & ~is_cloth), np.vstack([*rivals, _WHITE_AND_BLACK]), core=core
        )
    } | patches


def colours_shown(before: Humanoid, after: Humanoid, patches: dict[str, Patch]) -> dict[str, tuple[Array, float]]:
    """For each patch: the usual colour that its faces have now, and the share of them that has kept the old one."""
    old, new, shown = _Surface(before), _Surface(after), {}
    for name, patch in patches.items():
        faces = np.concatenate((patch.core or patch).faces)
        was, now, areas = old.colours[faces], new.colours[faces], old.areas[faces]
        if name == "EyeColor" and len((fine := old.texels(faces))[0]) == len((later := new.texels(faces))[0]) > 0:
            was, now, areas = fine[0], later[0], fine[1]
        gaps = length(tone(was) - tone(patch.colour))
        if (weights := areas * (gaps <= max(_APART, gaps.min(initial=1)))).sum():
            stayed = length(to_srgb(now) - to_srgb(was)) < 0.25 * length(
                to_srgb(np.average(now, 0, weights)) - to_srgb(patch.colour)
            )
            shown[name] = (
                np.average(now, 0, weights * (gaps <= max(_APART / 2, gaps.min()))),
                float(np.average(stayed, weights=weights)),
            )
    return shown


def _is_skin(surface: _Surface, colour: Array, face: Array, trunk: Array) -> bool:
    """Not so for a figure that is grey all over, as when its textures are missing, or for a mask."""
    red, green, blue = to_srgb(colour)
    if (face & surface.called(_SKIN)).any() or (red > green - 0.01 > blue - 0.04 and red > blue + 0.03):
        return True
    if np.ptp([red, green, blue]) < 0.03 and surface.share(trunk, colour) > 0.5:
        return False
    elsewhere = (surface.on(*roles) for roles in (HANDS, ("neck",), ("leftLowerArm", "rightLowerArm")))
    return any(surface.share(faces, colour) > 0.5 for faces in elsewhere)


def _painted_iris(surface: _Surface, faces: Array, skin: Array, hair: Patch | None) -> Array | None:
    """A little of a strong colour on both sides of the face, with a hue that no skin, lip or hair has there."""
    colours, areas, sides = surface.texels(faces)
    tones = tone(colours)
    hues = tones - tones.mean(axis=1, keepdims=True)
    odd = (length(hues) > 0.08) & (to_srgb(colours).max(axis=1, initial=0) > 0.2)
    for known, most in ((skin, 0.2), *([(hair.colour, 0.9)] if hair else [])):
        odd &= unit(hues) @ unit(tone(known) - tone(known).mean()) < most
    shares = np.array([areas[odd & half].sum() for half in (sides > 0, sides < 0)]) / max(areas.sum(), 1e-30)
    if not 0.0005 < shares.min() <= shares.max() < min(0.08, 2.5 * shares.min()):
        return None
    return np.asarray(np.average(colours[odd], axis=0, weights=areas[odd]))
