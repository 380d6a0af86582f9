"""From a recipe to a dressed, rigged character with a face."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any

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
from . import base, hair, head, wardrobe
from .base import Shape
from .library import Part, on_shape
from .recipe import CharacterRecipe

_HIDDEN_MARGIN = 0.03
_FRIENDLY = {"MouthCorner": 0.14, "EyeSize": 0.14}
_AT_EASE = {"mouthClose": 0.045, "mouthSmileLeft": 0.12, "mouthSmileRight": 0.12, "browInnerUp": 0.12}
"""Both are added, since the base's own face is glum."""
_HEAVY = {"WaistGirth": 1.1, "HipGirth": 0.6, "ChestGirth": 0.5, "BellySize": 0.3, "NeckThickness": 0.5, "Cheeks": 0.4}
_INNER_PARTS = {
    "Lashes": ("helper-l-eyelashes-2", "helper-r-eyelashes-2"),
    "Teeth": ("helper-upper-teeth", "helper-lower-teeth"),
    "Tongue": ("helper-tongue",),
}
_NONE = ("none", "")


def shape_of(recipe: CharacterRecipe, measures: Mapping[str, float]) -> Shape:
    """At its natural height."""
    sliders = recipe.sliders | {"BodyFat": recipe.build, "TorsoMuscles": recipe.muscle} | dict(measures)
    heavy = max(0, recipe.build - 0.5)  # the base's own heaviest is only plump
    sliders |= {name: sliders.get(name, 0.5) + more * heavy for name, more in _HEAVY.items()}
    sliders |= {name: min(1, sliders.get(name, 0.5) + more) for name, more in _FRIENDLY.items()}
    resting = sum(weight * base.face_shape(name) for name, weight in _AT_EASE.items())
    return Shape(base.shaped(recipe.gender, recipe.age, sliders) + resting)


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
    humanoid, hidden = bare(shape), np.zeros(len(shape.points), bool)
    wearer, avatar, worn = Wearer(humanoid), replace(humanoid.avatar, meshes=()), list[Surface]()
    for index, slot in enumerate(("shoes", "legs", "top")):
        progress(index / 5)
        for piece, pattern in _pieces(recipe, slot, slot in parts):
            is_lining = slot == "legs" and piece is wardrobe.BASE_LAYERS[slot]
            mesh = wardrobe.sewn(shape, piece, wearer.surface, [] if is_lining else worn[-1:])
            colour = _colour(getattr(recipe, slot + "_colour"))
            image = wardrobe.painted(mesh, piece, colour, pattern, side // 2) if side else None
            mesh = wearer.worn(mesh, trial_poses(humanoid) if piece.is_skirt else None)
            avatar = _with_part(avatar, mesh, slot.title(), image, roughness=0.55 if slot == "shoes" else 0.9)
            worn.append(Surface(mesh.positions, mesh.corners.reshape(-1, 3)))
            hidden |= (wardrobe.covers(shape, piece) > _HIDDEN_MARGIN) & (not piece.is_skirt)
    has_hair = "hair" not in parts and recipe.hair not in _NONE
    if has_hair:
        _require(recipe.hair, hair.STYLES, "hair")
        covered = Wearer(humanoid, concatenate([head.without_ears(shape), *avatar.meshes[-1:]])).surface
        locks = hair.hair(shape, recipe.hair, covered, 0)
        avatar = _with_part(
            avatar, locks, "Hair", hair.hair_image(_colour(recipe.hair_colour)), roughness=0.6, specular=0.2
        )
    for slot, part in parts.items():
        garment = on_shape(part, shape_of(CharacterRecipe(), {}), shape, _colour(getattr(recipe, slot + "_colour")))
        avatar = wearing(avatar, garment, [fitted(wearer, mesh) for mesh in garment.meshes])
    progress(0.7)
    avatar = _with_body(avatar, shape, recipe, hidden, side, has_hair)
    low, high = measuring.extent(replace(humanoid, avatar=avatar))
    scale = recipe.height / (high - low)
    gender = "Female" if recipe.gender < 0.35 else "Male" if recipe.gender > 0.65 else ""
    traits = Characteristics(name=recipe.name, gender=gender, appearance=recipe.appearance())
    avatar = edits.transform(replace(avatar, name=recipe.name), np.eye(3), scale, np.array([0, 0, -low * scale]))
    return avatar.with_components(traits, Credits({"author": "Made with Avaport", "source": base.CREDIT}))


@cache
def default_placement() -> tuple[float, float]:
    """The scale and the lift that take the generator's own size to the default character, on which parts are made."""
    made, own = character(CharacterRecipe(), {}, {}, 0).skeleton.heads, shape_of(CharacterRecipe(), {}).skeleton.heads
    scale, lift = np.polyfit(own[:, 2], made[:, 2], 1)
    return float(scale), float(lift)


def _colour(text: str) -> Array:
    colour = from_hex(text)
    assert colour is not None
    return to_srgb(colour)


def _require(name: str, known: Mapping[str, object], slot: str) -> None:
    if name not in known:
        raise SettingsError(
            f'There is no {slot} called "{name}"; use {listed([*known, "none"], 20)}, or one from a --library.'
        )


def _pieces(recipe: CharacterRecipe, slot: str, is_from_library: bool) -> list[tuple[wardrobe.Cut, str]]:
    """A character is always dressed."""
    (name, _, pattern), plain = getattr(recipe, slot).partition("."), wardrobe.BASE_LAYERS.get(slot)
    if is_from_library or name in _NONE:
        return [(plain, "")] if plain else []
    _require(name, wardrobe.PIECES[slot], slot)
    _require(pattern or wardrobe.PATTERNS[0], dict.fromkeys(wardrobe.PATTERNS), "pattern")
    piece = wardrobe.PIECES[slot][name]
    return [*([(plain, "")] if plain and piece.is_skirt else []), (piece, pattern)]


def _with_part(avatar: Avatar, mesh: Mesh, name: str, image: Image | None, **factors: Any) -> Avatar:
    material = Material(name, maps={"colour": Map(0)} if image else {}, **factors)
    part = Avatar("", materials=(material,), images=(replace(image, name=name),) if image else ())
    return wearing(avatar, part, [replace(mesh, name=name, slots=(0,))])


def _with_body(
    avatar: Avatar, shape: Shape, recipe: CharacterRecipe, hidden: Array, side: int, has_hair: bool
) -> Avatar:
    """One mesh has the skin, the lashes, the teeth and the tongue, with all keys."""
    feminine = 1 - recipe.gender
    looks = {
        "EyebrowSize": 0.75 - 0.45 * feminine,
        "LipPinkness": 0.2 + 0.5 * feminine,
        "RosyComplexion": 0.5,
        "Freckles": 0.0,
        "FacialHairThickness": 0.0,
    }
    looks |= recipe.sliders | {"Scalp": float(has_hair)}
    image = head.skin_image(shape, _colour(recipe.skin), _colour(recipe.hair_colour), looks, side) if side else None
    groups = [("body",), *_INNER_PARTS.values()]
    mesh = replace(
        shape.mesh("", *(name for group in groups for name in group)),
        positions=head.with_short_lashes(shape, 0.3 + 0.3 * feminine),
    )
    firsts = mesh.corners[mesh.polygons.starts]
    slots = sum(slot * np.isin(firsts, base.quads_of(*group)[0]) for slot, group in enumerate(groups))
    keys = (ShapeKey.of(name, offsets) for name, offsets in (base.face_shapes().items() if side else ()))
    mesh = replace(
        mesh, face_slots=np.asarray(slots), shape_keys=tuple(key for key in keys if not key.name.startswith("eyeLook"))
    )
    mesh = mesh.with_faces(np.flatnonzero(~hidden[mesh.corners].reshape(-1, 4).all(axis=1))).without_loose_vertices()
    mixes = mixes_of(Avatar("", meshes=(mesh,)))
    spoken = [
        key_of(mesh, mixes[term], "blink" if term == "blink" else f"viseme_{term}")
        for term in (*VISEMES, "blink")
        if term in mixes
    ]
    materials = (
        Material("Skin", maps={"colour": Map(0)} if image else {}, roughness=0.62, specular=0.3),
        Material("Lashes", (0.015, 0.01, 0.008), roughness=0.9, specular=0.1),
        Material("Teeth", (0.8, 0.77, 0.7), roughness=0.35),
        Material("Tongue", (0.45, 0.12, 0.13), roughness=0.4),
    )
    mesh = replace(mesh, name="Body", slots=(0, 1, 2, 3), shape_keys=(*spoken, *mesh.shape_keys))
    avatar = wearing(avatar, Avatar("", materials=materials, images=(image,) if image else ()), [mesh])
    return _with_part(avatar, head.eyes(shape, 0), "Eyes", head.eye_image(_colour(recipe.eyes)), roughness=0.15)
