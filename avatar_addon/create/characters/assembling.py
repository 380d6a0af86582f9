"""From a recipe to a dressed, rigged character with a face.

Clothes come first, from the inside out, and then the hair, which falls over them. The body comes last, without the skin
that the clothes hide. All is made at the base's natural size, and then scaled to the recipe's height.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cache

import numpy as np

from ...core.errors import SettingsError
from ...core.report import listed
from ...core.steps import Progress, unwatched
from ...geometry.arrays import Array
from ...geometry.surface import Surface
from ...humanoid import measuring
from ...humanoid.face.mixes import key_of, mixes_of
from ...humanoid.labels import VISEMES
from ...humanoid.recognition.recognise import Humanoid, require_humanoid
from ...humanoid.template import base, person
from ...humanoid.template.base import Shape
from ...model import edits
from ...model.avatar import Avatar
from ...model.components.characteristics import Characteristics
from ...model.components.credits import Credits
from ...model.components.humanoid_map import HumanoidMap
from ...model.joining import concatenate
from ...model.material import Image, Map, Material, from_hex, to_srgb
from ...model.mesh import Mesh, ShapeKey
from ..dressing.dressing import fitted, trial_poses, wearing
from ..dressing.wearer import Wearer
from . import hair, head, wardrobe
from .complexion import skin_image
from .fabrics import fabric_image
from .library import Part, on_shape
from .recipe import CharacterRecipe
from .sewing import sewn

_HIDDEN_MARGIN_M = 0.03
"""Skin stays for so far inside a piece's edges, where one may look in."""
_BY_FEMININITY = {  # the value for a masculine character, and what it gains for a feminine one
    "EyebrowSize": (0.75, -0.45),
    "LipPinkness": (0.2, 0.5),
    "RosyComplexion": (0.5, 0.0),
    "Freckles": (0.0, 0.0),
    "FacialHairThickness": (0.0, 0.0),
}
_LASH_LENGTH = 0.3  # of the base's
_LASH_LENGTH_PER_FEMININITY = 0.3
_FEMALE_BELOW = 0.35  # between these, no gender is stated
_MALE_ABOVE = 0.65

_BODY_GROUPS = (  # the base's groups for each of the body's materials
    ("body",),
    head.UPPER_LASHES,
    ("helper-upper-teeth", "helper-lower-teeth"),
    ("helper-tongue",),
)
_SKIN = Material("Skin", roughness=0.62, specular=0.3)
_LASHES = Material("Lashes", (0.015, 0.01, 0.008), roughness=0.9, specular=0.1)
_TEETH = Material("Teeth", (0.8, 0.77, 0.7), roughness=0.35)
_TONGUE = Material("Tongue", (0.45, 0.12, 0.13), roughness=0.4)
_HAIR = Material("Hair", roughness=0.6, specular=0.2)
_EYES = Material("Eyes", roughness=0.15)
_CLOTHES = {
    "shoes": Material("Shoes", roughness=0.55),
    "legs": Material("Legs", roughness=0.9),
    "top": Material("Top", roughness=0.9),
}

_NONE = ("none", "")
_MOST_LISTED = 20
_STAGES = 5  # of progress; each slot of clothes is one
_DONE_BEFORE_BODY = 0.7


def shape_of(recipe: CharacterRecipe, measures: Mapping[str, float]) -> Shape:
    """At its natural height. `measures` are the values of the sliders that set lengths."""
    build = {"Masculinity": recipe.gender, "Age": recipe.age, "BodyFat": recipe.build, "TorsoMuscles": recipe.muscle}
    return Shape(person.points_of(recipe.sliders | build | dict(measures)))


def bare(shape: Shape) -> Humanoid:
    avatar = Avatar("", shape.skeleton, (shape.mesh("Body", "body"),))
    return require_humanoid(avatar.with_components(HumanoidMap({name: name for name in shape.skeleton.names})))


def character(
    recipe: CharacterRecipe,
    measures: Mapping[str, float],
    parts: Mapping[str, Part],
    side: int,
    progress: Progress = unwatched,
) -> Avatar:
    """`parts` are from a library, by slot. `side` is the skin's texture's; with 0 there are no textures or keys."""
    shape = shape_of(recipe, measures)
    humanoid = bare(shape)
    wearer = Wearer(humanoid)
    avatar, is_hidden = _clothes(recipe, shape, wearer, parts, side // 2 if side else None, progress)
    has_hair = "hair" not in parts and recipe.hair not in _NONE
    if has_hair:
        avatar = _with_hair(avatar, recipe, shape, humanoid)
    for slot, part in parts.items():
        garment = on_shape(part, shape_of(CharacterRecipe(), {}), shape, _srgb(recipe.colour_of(slot)))
        avatar = wearing(avatar, garment, [fitted(wearer, mesh) for mesh in garment.meshes])
    progress(_DONE_BEFORE_BODY)
    avatar = _with_body(avatar, recipe, shape, is_hidden, side, has_hair=has_hair)
    avatar = _with_part(avatar, head.eyes(shape), _EYES, head.eye_image(_srgb(recipe.eyes)))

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


def _srgb(text: str) -> Array:
    colour = from_hex(text)
    assert colour is not None
    return to_srgb(colour)


def _require(name: str, known: Collection[str], slot: str) -> None:
    if name not in known:
        choices = listed([*known, "none"], _MOST_LISTED)
        raise SettingsError(f'There is no {slot} called "{name}"; use {choices}, or one from a --library.')


def _clothes(
    recipe: CharacterRecipe,
    shape: Shape,
    wearer: Wearer,
    library_slots: Collection[str],
    texture_side: int | None,
    progress: Progress,
) -> tuple[Avatar, Array]:
    """The skeleton with the wardrobe's pieces on it, and (V,) which of the base's points they hide."""
    avatar = replace(wearer.humanoid.avatar, meshes=())
    is_hidden = np.zeros(len(shape.points), bool)
    outermost = None
    for index, slot in enumerate(wardrobe.INNERMOST_FIRST):
        progress(index / _STAGES)
        for piece, pattern in _pieces(recipe, slot, is_from_library=slot in library_slots):
            is_lining = piece is wardrobe.BASE_LAYERS["legs"]
            mesh = sewn(shape, piece, wearer.surface, None if is_lining else outermost)
            colour = _srgb(recipe.colour_of(slot))
            image = None if texture_side is None else fabric_image(mesh, piece, colour, pattern, texture_side)
            mesh = wearer.worn(mesh, trial_poses(wearer.humanoid) if piece.is_skirt else None)
            avatar = _with_part(avatar, mesh, _CLOTHES[slot], image)
            outermost = Surface(mesh.positions, mesh.corners.reshape(-1, 3))
            if not piece.is_skirt:
                is_hidden |= wardrobe.coverage(shape, piece) > _HIDDEN_MARGIN_M
    return avatar, is_hidden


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


def _with_hair(avatar: Avatar, recipe: CharacterRecipe, shape: Shape, humanoid: Humanoid) -> Avatar:
    _require(recipe.hair, hair.STYLES, "hair")
    body_and_top = concatenate([head.without_ears(shape), *avatar.meshes[-1:]])
    mesh = hair.hair(shape, recipe.hair, Wearer(humanoid, body_and_top).surface)
    return _with_part(avatar, mesh, _HAIR, hair.hair_image(_srgb(recipe.hair_colour)))


def _with_part(avatar: Avatar, mesh: Mesh, material: Material, image: Image | None) -> Avatar:
    """The mesh and the image are named after the material."""
    part = _materials_only([material], replace(image, name=material.name) if image else None)
    return wearing(avatar, part, [replace(mesh, name=material.name, slots=(0,))])


def _materials_only(materials: list[Material], image: Image | None) -> Avatar:
    """The image colours the first."""
    first, *others = materials
    if not image:
        return Avatar("", materials=tuple(materials))
    return Avatar("", materials=(replace(first, maps={"colour": Map(0)}), *others), images=(image,))


def _with_body(
    avatar: Avatar, recipe: CharacterRecipe, shape: Shape, is_hidden: Array, side: int, *, has_hair: bool
) -> Avatar:
    femininity = 1 - recipe.gender
    image = None
    if side:
        defaults = {name: masculine + gain * femininity for name, (masculine, gain) in _BY_FEMININITY.items()}
        sliders = defaults | recipe.sliders
        image = skin_image(shape, _srgb(recipe.skin), _srgb(recipe.hair_colour), sliders, side, has_hair=has_hair)

    mesh = _body_mesh(shape, lash_length=_LASH_LENGTH + _LASH_LENGTH_PER_FEMININITY * femininity)
    if side:
        mesh = replace(mesh, shape_keys=_face_keys())
    is_face_hidden = is_hidden[mesh.corners].reshape(-1, 4).all(axis=1)
    mesh = mesh.with_faces(np.flatnonzero(~is_face_hidden)).without_loose_vertices()
    keys = (*_speaking_keys(mesh), *mesh.shape_keys)

    materials = [_SKIN, _LASHES, _TEETH, _TONGUE]
    mesh = replace(mesh, name="Body", slots=tuple(range(len(materials))), shape_keys=keys)
    return wearing(avatar, _materials_only(materials, image), [mesh])


def _body_mesh(shape: Shape, lash_length: float) -> Mesh:
    """One mesh has the skin, the lashes, the teeth and the tongue, so that they share their keys."""
    mesh = shape.mesh("", *(name for groups in _BODY_GROUPS for name in groups))
    first_vertices = mesh.corners[mesh.polygons.starts]
    face_slots = np.zeros(len(first_vertices), int)
    for slot, groups in enumerate(_BODY_GROUPS):
        face_slots[np.isin(first_vertices, base.quads_of(*groups))] = slot
    return replace(mesh, positions=head.with_short_lashes(shape, lash_length), face_slots=face_slots)


def _face_keys() -> tuple[ShapeKey, ...]:
    """ARKit's, without those for the gaze, which the eyes' bones give."""
    shapes = base.face_shapes()
    return tuple(ShapeKey.of(name, offsets) for name, offsets in shapes.items() if not name.startswith("eyeLook"))


def _speaking_keys(mesh: Mesh) -> list[ShapeKey]:
    """The visemes and a blink, mixed from the keys that it has."""
    mixes = mixes_of(Avatar("", meshes=(mesh,)))
    names = {term: f"viseme_{term}" for term in VISEMES} | {"blink": "blink"}
    return [key_of(mesh, mixes[term], name) for term, name in names.items() if term in mixes]
