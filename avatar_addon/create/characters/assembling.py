"""From a recipe to a dressed, rigged character with a face.

Clothes come first, from the inside out, and then the hair, which falls over them. The body follows, without the skin
that the clothes hide. Textures are painted last, with the shadows that all of these cast. All is made at the base's
natural size, and then scaled to the recipe's height.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import TypeAlias

import numpy as np

from ...core.errors import SettingsError
from ...core.report import listed
from ...core.steps import Progress, beside, unwatched
from ...geometry.arrays import Array
from ...geometry.surface import Surface
from ...humanoid import measuring
from ...humanoid.labels import VISEMES
from ...humanoid.mixes import key_of, mixes_of
from ...humanoid.recognition.recognise import Humanoid, require_humanoid
from ...humanoid.template import base
from ...humanoid.template.base import Shape
from ...humanoid.template.skull import Skull
from ...model import edits
from ...model.avatar import Avatar
from ...model.components.characteristics import Characteristics
from ...model.components.credits import Credits
from ...model.components.humanoid_map import HumanoidMap
from ...model.material import Image, Map, Material
from ...model.mesh import Mesh, ShapeKey
from ..dressing.dressing import fitted, trial_poses, wearing
from ..dressing.wearer import Wearer
from . import body, toon
from .clothes import wardrobe
from .clothes.fabrics import fabric_textures
from .clothes.sewing import Garment, sewn
from .face import beard, eyes, glasses, mouth
from .face.complexion import skin_textures
from .figure import Figure
from .hair import styles
from .hair.combing import Loose, Tied
from .library import Part, on_shape
from .occlusion import shadows_on
from .painting import Textures
from .recipe import CharacterRecipe
from .sheets import joined

_Piece: TypeAlias = tuple[Mesh, Material, Textures | None]

_MOST_TRIANGLES = 24_900
"""The hair makes do with what the rest leaves of these."""
_HIDDEN_MARGIN_M = 0.03
"""Skin stays for so far inside a piece's edges, where one may look in."""
_FEMALE_BELOW = 0.35  # between these, no gender is stated
_MALE_ABOVE = 0.65

_SKIN = Material("Skin", roughness=0.52, specular=0.2)
_LASHES = Material("Lashes", roughness=0.9, specular=0, alpha_mode="blend")
_TEETH = Material("Teeth", roughness=0.4, specular=0.15)
_TONGUE = Material("Tongue", roughness=0.6, specular=0.03)
_HAIR = Material("Hair", roughness=0.4, specular=0.17, alpha_mode="mask", cutoff=0.45)
_BEARD = replace(_HAIR, name="Beard", roughness=0.7, specular=0.1, culled=True)  # their backs would be black
_CURLS = replace(_HAIR, roughness=0.7, specular=0.04)
_EYES = Material("Eyes", roughness=0.12)
_CLOTHES = {
    "shoes": Material("Shoes", roughness=0.55),
    "legs": Material("Legs", roughness=0.85, specular=0.25),
    "top": Material("Top", roughness=0.85, specular=0.25),
}
_SMALL_TEXTURE = 2  # times less along each side, for hair, legs and shoes
_BEARD_TEXTURE = 4
_LINING_TEXTURE = 4

_NONE = ("none", "")
_MOST_LISTED = 20
_STAGES = 8  # of progress; each slot of clothes is one
_DONE_BEFORE_PAINTING = 0.5


@dataclass(frozen=True, eq=False)
class _Worn:
    slot: str
    pattern: str
    garment: Garment
    mesh: Mesh
    """The garment's, with weights."""


def shape_of(recipe: CharacterRecipe, measures: Mapping[str, float]) -> Shape:
    """At its natural height. `measures` are the values of the sliders that set lengths."""
    return Figure.of(recipe, measures).shape


def bare(shape: Shape) -> Humanoid:
    avatar = Avatar("", shape.skeleton, (shape.mesh("Body", "body"),))
    return require_humanoid(avatar.with_components(HumanoidMap({name: name for name in shape.skeleton.names})))


def has_hanging_parts(recipe: CharacterRecipe) -> bool:
    """Whether its hair or its skirt is long enough to swing."""
    style = styles.STYLES.get(recipe.hair)
    legs = wardrobe.PIECES["legs"].get(recipe.legs.partition(".")[0])
    has_tail = isinstance(style, Tied) and style.tail > 0
    return isinstance(style, Loose) or has_tail or bool(legs and legs.is_skirt)


def character(
    recipe: CharacterRecipe,
    measures: Mapping[str, float],
    parts: Mapping[str, Part],
    side: int,
    progress: Progress = unwatched,
) -> Avatar:
    """`parts` are from a library, by slot. `side` is the skin's texture's; with 0 there are no textures or keys."""
    figure = Figure.of(recipe, measures)
    shape = figure.shape
    humanoid = bare(shape)
    wearer = Wearer(humanoid)
    clothes = _clothes(recipe, shape, wearer, parts, progress)
    (skin, _, _), *features = _body_parts(recipe, figure, _visible_skin(figure, clothes), side)
    rigid_parts = _eyes_and_glasses(recipe, shape)
    meshes = [worn.mesh for worn in clothes]
    hair = None
    if "hair" not in parts and recipe.hair not in _NONE:
        spent = sum(mesh.triangle_count for mesh in (*meshes, skin, *(part[0] for part in features + rigid_parts)))
        hair = _hair(recipe, shape, meshes[-1], _MOST_TRIANGLES - spent)
    progress(_DONE_BEFORE_PAINTING)

    dense_skin, mask_uvs = body.dense_skin(shape)
    shadows = shadows_on([*meshes, dense_skin], [*meshes, skin, *([hair] if hair else [])]) if side else []
    avatar = replace(humanoid.avatar, meshes=())

    def paint_skin(_progress: Progress) -> Textures | None:
        if not side:
            return None
        return skin_textures(recipe, shape, dense_skin, mask_uvs, shadows[-1], side, has_hair=bool(hair))

    with beside(paint_skin) as painting:
        for index, worn in enumerate(clothes):
            textures = _clothes_textures(recipe, shape, worn, shadows[index], side) if side else None
            avatar = _with_part(avatar, recipe, [(worn.mesh, _CLOTHES[worn.slot], textures)])
        complexion = painting.result()
    if hair:
        material = _CURLS if recipe.hair == "curls" else _HAIR
        avatar = _with_part(avatar, recipe, [(hair, material, _strands(recipe, recipe.hair, side // _SMALL_TEXTURE))])
    for slot, part in parts.items():
        garment = on_shape(part, shape_of(CharacterRecipe(), {}), shape, recipe.srgb(slot + "_colour"))
        avatar = wearing(avatar, garment, [fitted(wearer, mesh) for mesh in garment.meshes])
    avatar = _with_part(avatar, recipe, [(skin, _SKIN, complexion), *features], "Body")
    for rigid_part in rigid_parts:
        avatar = _with_part(avatar, recipe, [rigid_part])

    low, high = measuring.extent(replace(humanoid, avatar=avatar))
    scale = recipe.height / (high - low)
    avatar = edits.transform(replace(avatar, name=recipe.name), np.eye(3), scale, np.array([0, 0, -low * scale]))
    traits = Characteristics(name=recipe.name, gender=_gender_word(recipe.gender), appearance=recipe.appearance())
    return avatar.with_components(traits, Credits({"author": "Made with Avaport", "source": base.CREDIT}))


@cache
def default_placement() -> tuple[float, float]:
    """The scale and the lift that take the generator's own size to the default character, on which parts are made."""
    natural = shape_of(CharacterRecipe(), {}).skeleton.heads
    placed = character(CharacterRecipe(), {}, {}, side=0).skeleton.heads
    scale, lift = np.polyfit(natural[:, 2], placed[:, 2], deg=1)
    return float(scale), float(lift)


def _gender_word(gender: float) -> str:
    if gender < _FEMALE_BELOW:
        return "Female"
    return "Male" if gender > _MALE_ABOVE else ""


def _require(name: str, known: Collection[str], slot: str) -> None:
    if name not in known:
        choices = listed([*known, "none"], _MOST_LISTED)
        raise SettingsError(f'There is no {slot} called "{name}"; use {choices}, or one from a --library.')


def _clothes(
    recipe: CharacterRecipe, shape: Shape, wearer: Wearer, library_slots: Collection[str], progress: Progress
) -> list[_Worn]:
    """The wardrobe's pieces, the innermost first."""
    clothes = []
    outermost = None
    for index, slot in enumerate(wardrobe.INNERMOST_FIRST):
        progress(index / _STAGES)
        for piece, pattern in _pieces(recipe, slot, is_from_library=slot in library_slots):
            is_tucked_in = slot == "legs" and not piece.drape  # leggings go inside boots
            garment = sewn(shape, piece, wearer.surface, None if is_tucked_in else outermost)
            mesh = wearer.worn(garment.mesh, trial_poses(wearer.humanoid) if piece.is_skirt else None)
            clothes.append(_Worn(slot, pattern, garment, mesh))
            outermost = Surface(mesh.positions, garment.cloth.triangles)
    return clothes


def _pieces(recipe: CharacterRecipe, slot: str, *, is_from_library: bool) -> list[tuple[wardrobe.Cut, str]]:
    """Each with its pattern, the inner first. A character is always dressed."""
    name, _, pattern = getattr(recipe, slot).partition(".")
    base_layers = [(wardrobe.BASE_LAYERS[slot], "")] if slot in wardrobe.BASE_LAYERS else []
    if is_from_library or name in _NONE:
        return base_layers
    _require(name, wardrobe.PIECES[slot], slot)
    if pattern:
        _require(pattern, wardrobe.PATTERNS, "pattern")
    piece = wardrobe.PIECES[slot][name]
    return [*base_layers, (piece, pattern)] if piece.is_skirt else [(piece, pattern)]


def _clothes_textures(recipe: CharacterRecipe, shape: Shape, worn: _Worn, shadows: Array, side: int) -> Textures:
    if worn.garment.piece is wardrobe.BASE_LAYERS["legs"]:
        side //= _LINING_TEXTURE
    elif worn.slot != "top":
        side //= _SMALL_TEXTURE
    colour = recipe.srgb(worn.slot + "_colour")
    return fabric_textures(worn.garment, shape, colour, worn.pattern, shadows, side, is_toon=recipe.is_toon)


def _hair(recipe: CharacterRecipe, shape: Shape, top: Mesh, most_triangles: int) -> Mesh:
    """It falls over the top."""
    _require(recipe.hair, styles.STYLES, "hair")
    below_head = shape.body.triangles[shape.weight_on("head")[shape.body.triangles].max(axis=1) == 0]
    triangles = np.vstack([below_head, top.corners.reshape(-1, 3) + len(shape.points)])
    obstacle = Surface(np.vstack([shape.points, top.positions]), triangles)
    return styles.hair(shape, recipe.hair, obstacle, most_triangles, is_toon=recipe.is_toon)


def _strands(recipe: CharacterRecipe, style: str, side: int) -> Textures | None:
    if not side:
        return None
    return styles.hair_textures(style, recipe.srgb("hair_colour"), recipe.greying, side, is_toon=recipe.is_toon)


def _visible_skin(figure: Figure, clothes: list[_Worn]) -> Mesh:
    """It has all vertices of the base."""
    shape = figure.shape
    pieces = [worn.garment.piece for worn in clothes if not worn.garment.piece.is_skirt]
    is_hidden = np.any([wardrobe.coverage(shape, piece) > _HIDDEN_MARGIN_M for piece in pieces], axis=0)
    skin = body.light_skin(shape)
    skin = skin.with_faces(np.flatnonzero(~is_hidden[skin.corners].reshape(-1, 3).all(axis=1)))
    return toon.with_round_face(skin, shape) if figure.is_toon else skin


def _eyes_and_glasses(recipe: CharacterRecipe, shape: Shape) -> list[_Piece]:
    iris = Textures(eyes.eye_image(recipe.srgb("eyes"), is_toon=recipe.is_toon))
    pieces: list[_Piece] = [(eyes.eyeballs(shape), _EYES, iris)]
    if frame := glasses.FRAMES.get(recipe.glasses):
        pieces.append((glasses.glasses(shape, frame), frame.material, None))
    return pieces


def _body_parts(recipe: CharacterRecipe, figure: Figure, skin: Mesh, side: int) -> list[_Piece]:
    """All that the face's shapes move, with the unpainted skin first. They become one mesh, to share their keys."""
    shape = figure.shape
    keys = tuple(ShapeKey.of(name, offsets) for name, offsets in figure.face_shapes().items()) if side else ()
    images = (
        eyes.lash_image(1 - recipe.gender, is_toon=recipe.is_toon),
        mouth.teeth_image(is_toon=recipe.is_toon),
        mouth.tongue_image(),
    )
    meshes = [skin, eyes.lashes(shape), mouth.teeth(shape), mouth.tongue(shape)]
    meshes = [replace(mesh, shape_keys=keys) for mesh in meshes]
    textures = [None, *map(Textures, images)]
    light = [mesh.without_loose_vertices() for mesh in meshes]
    parts = list(zip(light, (_SKIN, _LASHES, _TEETH, _TONGUE), textures, strict=True))
    if recipe.beard in beard.WITH_CARDS:
        cards = beard.beard_cards(meshes[0], recipe.beard, Skull.of(shape).size)
        parts.append((cards, _BEARD, _strands(recipe, "", side // _BEARD_TEXTURE)))
    return parts


def _with_part(avatar: Avatar, recipe: CharacterRecipe, pieces: list[_Piece], name: str = "") -> Avatar:
    """With one more mesh, which by default is named after its first material. Images are named after theirs."""
    meshes = []
    materials: list[Material] = []
    images: list[Image] = []
    for mesh, material, textures in pieces:
        maps = {}
        if textures:
            maps["colour"] = Map(len(images))
            if material.alpha_mode != "opaque":
                maps["alpha"] = Map(len(images), "a")
            images.append(replace(textures.colour, name=material.name))
        if textures and textures.normal:
            maps["normal"] = Map(len(images))
            images.append(replace(textures.normal, name=f"{material.name} Normal"))
        if textures and textures.outline:
            maps["outline_width"] = Map(len(images), "g")
            images.append(replace(textures.outline, name=f"{material.name} Outline"))
        meshes.append(replace(mesh, slots=(len(materials),), face_slots=np.zeros_like(mesh.face_slots)))
        textured = replace(material, maps=maps)
        materials.append(toon.as_toon(textured) if recipe.is_toon else textured)
    whole = replace(joined(meshes), name=name or materials[0].name)
    if whole.shape_keys:
        whole = replace(whole, shape_keys=(*_speaking_keys(whole), *whole.shape_keys))
    return wearing(avatar, Avatar("", materials=tuple(materials), images=tuple(images)), [whole])


def _speaking_keys(mesh: Mesh) -> list[ShapeKey]:
    """The visemes and a blink, mixed from the keys that it has."""
    mixes = mixes_of(Avatar("", meshes=(mesh,)))
    names = {term: f"viseme_{term}" for term in VISEMES} | {"blink": "blink"}
    return [key_of(mesh, mixes[term], name) for term, name in names.items() if term in mixes]
