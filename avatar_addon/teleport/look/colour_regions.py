"""Tell skin, hair, eyes and clothes apart on the surface, and measure their colours.

Each is first looked for where it must be: skin on the front of the head, hair on its crown, clothes on the trunk and
the thighs. Names of materials and meshes help where there are any. The dominant colour there makes a `Patch`, which
also says where else that colour may show, and which other colours it must not be confused with.

Colours are (3,) linear RGB. Masks are (F,), over the faces of a `Surface`.
"""

import re
from dataclasses import dataclass

import numpy as np

from ...geometry.arrays import Array, length, unit
from ...humanoid.measuring import FEET, HANDS, HEAD
from ...humanoid.recognition.recognise import Humanoid
from ...humanoid.roles import SIDES
from ...model.material import to_srgb
from .surface_colours import SAME_COLOUR, Surface, are_distinct, srgb_distance, tone, tone_distance

_HAIR = re.compile(r"(?<!c)hair|wig|髪", re.IGNORECASE)
_EYE = re.compile(r"eye(?!.?(lid|brow|lash|line))|iris|瞳", re.IGNORECASE)
_HEADGEAR = re.compile(
    r"helm|(?<![a-z])(hat|cap)(?![a-z])|(?-i:Hat|Cap)(?![a-z])|hood|crown|mask|visor|glasses", re.IGNORECASE
)
_SKIN = re.compile(r"skin|flesh|肌", re.IGNORECASE)


def _both(*parts: str) -> tuple[str, ...]:
    return tuple(side + part for side in SIDES for part in parts)


_UPPER_TRUNK = ("spine", "chest", "upperChest")
_GARMENTS = {
    "UpperClothesColor": (*_UPPER_TRUNK, *_both("Shoulder", "UpperArm", "LowerArm")),
    "LowerClothesColor": ("hips", *_both("UpperLeg", "LowerLeg")),
}
"""The roles on which each may show."""
_WAIST = ("hips", "spine", *_both("UpperLeg"))
"""Either garment may reach over these."""
_WHITE_AND_BLACK = np.array([[0.8, 0.8, 0.8], [0.0, 0.0, 0.0]])
"""Such as the whites of the eyes, teeth, pupils and outlines."""

# Places are shares of the head's box: depths from its front, and heights from its bottom. A direction is the least
# cosine between a face's normal and that way.
_BOX_PERCENTILES = [2, 98]
_FACE_FORWARDS = 0.3
_FACE_DEPTH = 0.5
_FACE_TOP = 0.65
_CHIN_TOP = 0.15
_CROWN_BOTTOM = 0.6
_CROWN_UP_OR_BACK = 0.5
_IRIS_FORWARDS = 0.7

# These colour limits are in sRGB, from 0 to 1.
_PUPIL_BRIGHTEST = 0.1
_SCLERA_DARKEST = 0.55
_GREEN_SLACK = 0.01
_BLUE_SLACK = 0.04
_LEAST_WARMTH = 0.03
"""Skin has more red than green, and more green than blue, give or take the slack; and this much more red than blue."""
_GREY_RANGE = 0.03
_NEAR_SKIN = 0.2

# These are shares of a region's area.
_MAJORITY = 0.5
_PLAIN_GARMENT_SHARE = 0.4
"""Of what is not skin. A garment with less of its dominant colour has no one colour."""
_BARE_HANDS_SHARE = 0.6
_EYELID_SHARE = 0.05
_LEAST_IRIS_SHARE = 0.0005
_MOST_IRIS_SHARE = 0.08
_MOST_IRIS_IMBALANCE = 2.5
"""Between the two sides of the face."""

_LEAST_IRIS_HUE = 0.08
_LEAST_IRIS_BRIGHTNESS = 0.2
_SKIN_LIKENESS = 0.2
_HAIR_LIKENESS = 0.9
"""The cosines between hues above which a texel is no iris. The skin's is wide, to rule out lips as well."""
_SKIN_SHADOW = 0.3
_DARKEST_RIVAL_HAIR = 0.1
"""Shares of the skin's brightness."""

_ANY_SHADE = 2.0
_PAINTED_IRIS_REACH = 0.6
_SKIN_CORE_REACH = 0.45
"""Values of `Patch.reach`."""
_IRIS_HUES = 0.1
_UNCHANGED_SHARE = 0.25
"""A sample has kept its colour if it has moved by less than this share of the patch's mean change."""


@dataclass(frozen=True)
class Patch:
    """Where a colour was found."""

    colour: Array
    """(3,) linear."""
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


@dataclass(frozen=True)
class Shown:
    """What a patch looks like after recolouring."""

    colour: Array
    """(3,) linear: the usual one."""
    unchanged: float
    """The share of its area that has kept the old colour."""


@dataclass(frozen=True)
class _Regions:
    """Masks by place and by name, before any colour is known."""

    bare_head: Array
    """Without headgear."""
    named_hair: Array
    eyes: Array
    eye_fronts: Array
    face: Array
    face_above_chin: Array
    crown: Array
    trunk: Array
    thighs: Array


def find_colours(humanoid: Humanoid) -> dict[str, Patch]:
    """By the sidecar's parameter. A colour that cannot be told from the skin's is left out."""
    if not any(len(mesh.sizes) for mesh in humanoid.avatar.meshes):
        return {}
    surface = Surface(humanoid)
    regions = _regions_of(surface)
    skin = _skin_colour(surface, regions) if regions else None
    if regions is None or skin is None:
        return {}
    patches = _clothes_patches(surface, regions, skin)
    cloth = _cloth_faces(surface, patches, skin)
    skin_rivals = [patch.colour for patch in patches.values()]
    hair = _hair_patch(surface, regions, skin)
    if hair:
        patches["HairColor"] = hair
        if are_distinct(hair.colour, skin):
            skin_rivals.append(hair.colour)
    eyes = _eyeball_patch(surface, regions, skin) or _painted_eye_patch(surface, regions, skin, hair, skin_rivals[-1:])
    if eyes:
        patches["EyeColor"] = eyes

    shoes = surface.dominant_colour(surface.on(*FEET))
    if shoes is not None and are_distinct(shoes, skin):
        skin_rivals.append(shoes)
    skin_patch = Patch(
        skin,
        surface.by_mesh(~regions.named_hair & ~regions.eyes & ~cloth),
        np.vstack([*skin_rivals, _WHITE_AND_BLACK]),
        core=_skin_core(surface, regions, skin, hair),
    )
    return {"SkinColor": skin_patch} | patches


def _regions_of(surface: Surface) -> _Regions | None:
    """None if nothing of the head is bare."""
    head = surface.on(*HEAD)
    bare_head = head & ~surface.called(_HEADGEAR)
    if not bare_head.any():
        return None
    hair = surface.called(_HAIR)
    eyes = surface.on(*_both("Eye")) | (surface.called(_EYE) & head)
    low, high = np.percentile(surface.centres[bare_head], _BOX_PERCENTILES, axis=0)
    _, depth, height = ((surface.centres - low) / np.maximum(high - low, 1e-9)).T
    _, backwards, upwards = unit(surface.normals).T
    is_in_front = (-backwards > _FACE_FORWARDS) & (depth < _FACE_DEPTH) & (height < _FACE_TOP)
    is_on_top = (height > _CROWN_BOTTOM) & ((upwards > _CROWN_UP_OR_BACK) | (backwards > _CROWN_UP_OR_BACK))
    face = bare_head & ~hair & ~eyes & is_in_front
    return _Regions(
        bare_head=bare_head,
        named_hair=hair,
        eyes=eyes,
        eye_fronts=eyes & (-backwards > _IRIS_FORWARDS),
        face=face,
        face_above_chin=face & (height > _CHIN_TOP),
        crown=bare_head & is_on_top,
        trunk=surface.on(*_UPPER_TRUNK) & ~hair,
        thighs=surface.on(*_both("UpperLeg")),
    )


def _skin_colour(surface: Surface, regions: _Regions) -> Array | None:
    """The face's colour, if that is skin: by its name, by its hue, or because the hands, neck or forearms share it.

    It is not for a mask, or for a figure that is grey all over, as when its textures are missing.
    """
    named = regions.face & surface.called(_SKIN)
    if named.any():
        return surface.dominant_colour(named)
    colour = surface.dominant_colour(regions.face)
    if colour is None:
        return None
    red, green, blue = to_srgb(colour)
    if red > green - _GREEN_SLACK > blue - _BLUE_SLACK and red > blue + _LEAST_WARMTH:
        return colour
    is_grey = np.ptp([red, green, blue]) < _GREY_RANGE
    if is_grey and surface.share(regions.trunk, colour) > _MAJORITY:
        return None
    for roles in (HANDS, ("neck",), _both("LowerArm")):
        if surface.share(surface.on(*roles), colour) > _MAJORITY:
            return colour
    return None


def _clothes_patches(surface: Surface, regions: _Regions, skin: Array) -> dict[str, Patch]:
    colours = {}
    for name, faces in (("UpperClothesColor", regions.trunk), ("LowerClothesColor", regions.thighs)):
        colour = surface.dominant_colour(faces)
        if colour is None or not are_distinct(colour, skin):
            continue
        clothed_share = 1 - surface.share(faces, skin)
        if surface.share(faces, colour) > _PLAIN_GARMENT_SHARE * clothed_share:
            colours[name] = colour

    patches = {}
    for name, colour in colours.items():
        others = [other for other in colours.values() if are_distinct(other, colour)]
        # Two garments of one colour can be parted only by the bones.
        is_unique = len(others) == len(colours) - 1
        roles = (*_GARMENTS[name], *_WAIST) if is_unique else _GARMENTS[name]
        faces = surface.on(*roles) & ~regions.named_hair
        patches[name] = Patch(colour, surface.by_mesh(faces), np.array([skin, *others]))
    return patches


def _cloth_faces(surface: Surface, clothes: dict[str, Patch], skin: Array) -> Array:
    """The faces that are less than half as far from a garment's colour as from the skin's."""
    is_cloth = np.zeros(len(surface.areas), bool)
    for patch in clothes.values():
        is_nearer = tone_distance(surface.colours, patch.colour) < tone_distance(surface.colours, skin) / 2
        is_cloth |= np.concatenate(patch.faces) & is_nearer
    return is_cloth


def _hair_patch(surface: Surface, regions: _Regions, skin: Array) -> Patch | None:
    """All that is called hair; or else a colour that covers most of the crown, and is not the skin's."""
    if regions.named_hair.any():
        colour = surface.dominant_colour(regions.named_hair)
        if colour is None:
            return None
        return Patch(colour, surface.by_mesh(regions.named_hair), np.zeros((0, 3)), reach=_ANY_SHADE)
    colour = surface.dominant_colour(regions.crown)
    if colour is None or not are_distinct(colour, skin) or surface.share(regions.crown, colour) <= _MAJORITY:
        return None
    return Patch(colour, surface.by_mesh(regions.bare_head & ~regions.eyes), skin[None])


def _eyeball_patch(surface: Surface, regions: _Regions, skin: Array) -> Patch | None:
    """The iris of eyes that have faces of their own: what looks ahead, and is neither pupil nor white."""
    srgb = to_srgb(surface.colours)
    is_coloured = (srgb.max(axis=1) > _PUPIL_BRIGHTEST) & (srgb.min(axis=1) < _SCLERA_DARKEST)
    iris = surface.dominant_colour(regions.eye_fronts & is_coloured)
    if iris is None:
        return None
    has_lids = surface.share(regions.eyes, skin) > _EYELID_SHARE
    rivals = np.vstack([_WHITE_AND_BLACK, skin] if has_lids else [_WHITE_AND_BLACK])
    return Patch(iris, surface.by_mesh(regions.eyes), rivals, reach=_ANY_SHADE, hues=_IRIS_HUES)


def _painted_eye_patch(
    surface: Surface, regions: _Regions, skin: Array, hair: Patch | None, other_rivals: list[Array]
) -> Patch | None:
    """A little of a strong colour on both sides of the face, with a hue that no skin, lip or hair has there."""
    texels = surface.texels(regions.face_above_chin)
    hues = _hue(texels.colours)
    is_bright = to_srgb(texels.colours).max(axis=1, initial=0) > _LEAST_IRIS_BRIGHTNESS
    is_iris = is_bright & (length(hues) > _LEAST_IRIS_HUE)
    is_iris &= unit(hues) @ unit(_hue(skin)) < _SKIN_LIKENESS
    if hair:
        is_iris &= unit(hues) @ unit(_hue(hair.colour)) < _HAIR_LIKENESS

    areas = [texels.areas[is_iris & half].sum() for half in (texels.sides > 0, texels.sides < 0)]
    smaller, larger = np.sort(areas) / max(texels.areas.sum(), 1e-30)
    if smaller <= _LEAST_IRIS_SHARE or larger >= min(_MOST_IRIS_SHARE, _MOST_IRIS_IMBALANCE * smaller):
        return None
    iris = np.asarray(np.average(texels.colours[is_iris], axis=0, weights=texels.areas[is_iris]))
    rivals = np.vstack([_WHITE_AND_BLACK, skin, *other_rivals])
    return Patch(iris, surface.by_mesh(regions.face), rivals, reach=_PAINTED_IRIS_REACH, hues=_IRIS_HUES)


def _hue(colours: Array) -> Array:
    """(..., 3) the `tone` of (..., 3) colours, without its grey."""
    tones = tone(colours)
    return tones - tones.mean(axis=-1, keepdims=True)


def _skin_core(surface: Surface, regions: _Regions, skin: Array, hair: Patch | None) -> Patch:
    """The head, and the hands if they are bare, where no garment is a rival.

    Dark skin's shadows are nearer to black or to dark cloth than to it, yet on the face they are skin.
    """
    rivals = [np.full(3, _SKIN_SHADOW * skin.mean()), *_WHITE_AND_BLACK]
    if hair and not regions.named_hair.any() and hair.colour.sum() > _DARKEST_RIVAL_HAIR * skin.sum():
        rivals.append(hair.colour)
    bare = regions.bare_head
    hands = surface.on(*HANDS)
    if surface.share(hands, skin) > _BARE_HANDS_SHARE:
        bare = bare | hands
    looks_like_skin = regions.face | (srgb_distance(surface.colours, skin) < _NEAR_SKIN)
    faces = bare & ~regions.named_hair & ~regions.eyes & looks_like_skin
    return Patch(skin, surface.by_mesh(faces), np.array(rivals), reach=_SKIN_CORE_REACH)


def colours_shown(before: Humanoid, after: Humanoid, patches: dict[str, Patch]) -> dict[str, Shown]:
    """What became of each patch of `before`. One that cannot be measured is left out."""
    old_surface = Surface(before)
    new_surface = Surface(after)
    shown = {}
    for name, patch in patches.items():
        faces = np.concatenate((patch.core or patch).faces)
        old, new, areas = _paired_samples(old_surface, new_surface, faces, is_small=name == "EyeColor")
        gaps = tone_distance(old, patch.colour)
        weights = areas * (gaps <= max(SAME_COLOUR, gaps.min(initial=1)))
        if not weights.sum():
            continue
        mean_change = srgb_distance(np.average(new, axis=0, weights=weights), patch.colour)
        is_unchanged = srgb_distance(new, old) < _UNCHANGED_SHARE * mean_change
        is_typical = gaps <= max(SAME_COLOUR / 2, gaps.min())
        shown[name] = Shown(
            colour=np.average(new, axis=0, weights=weights * is_typical),
            unchanged=float(np.average(is_unchanged, weights=weights)),
        )
    return shown


def _paired_samples(old: Surface, new: Surface, faces: Array, *, is_small: bool) -> tuple[Array, Array, Array]:
    """(N, 3) old colours, (N, 3) new ones and (N,) areas: of the faces, or of texels for what is smaller than those."""
    if is_small:
        old_texels = old.texels(faces)
        new_texels = new.texels(faces)
        if len(old_texels.areas) == len(new_texels.areas) > 0:
            return old_texels.colours, new_texels.colours, old_texels.areas
    return old.colours[faces], new.colours[faces], old.areas[faces]
