"""Each viseme and expression as a weighted sum of whichever shape keys an avatar has."""

from collections.abc import Callable
from typing import TypeAlias

from ..model.avatar import Avatar
from ..model.components.expressions import Expressions, KeyBind
from ..model.mesh import Mesh, ShapeKey
from .key_movement import move_alike, moves, overlap, shows, travel
from .labels import EXPRESSIONS, VISEMES, VRM_NAMES, key_labels, key_stem, labels_by_name

Mix: TypeAlias = tuple[KeyBind, ...]
_Keys: TypeAlias = dict[tuple[str, str], ShapeKey]
"""By the names of the mesh and the key."""
_WEIGHT_DECIMALS = 4
_TERMS_BY_VRM_NAME = {name: term for term, name in VRM_NAMES.items()}
_ARKIT = {
    "PP": {"mouthpress": 0.6, "mouthrolllower": 0.3, "mouthrollupper": 0.3},
    "FF": {"jawopen": 0.08, "mouthrolllower": 0.8, "mouthupperup": 0.3, "mouthstretch": 0.15},
    "TH": {"jawopen": 0.2, "tongueout": 0.35, "mouthupperup": 0.2},
    "DD": {"jawopen": 0.18, "mouthstretch": 0.25, "mouthlowerdown": 0.25},
    "kk": {"jawopen": 0.25, "mouthstretch": 0.3, "mouthlowerdown": 0.2},
    "CH": {"jawopen": 0.12, "mouthfunnel": 0.6, "mouthpucker": 0.3, "mouthupperup": 0.2},
    "SS": {"jawopen": 0.07, "mouthstretch": 0.45, "mouthlowerdown": 0.4, "mouthupperup": 0.2},
    "nn": {"jawopen": 0.16, "mouthstretch": 0.15, "mouthlowerdown": 0.15},
    "RR": {"jawopen": 0.15, "mouthpucker": 0.45, "mouthfunnel": 0.3},
    "aa": {"jawopen": 0.7, "mouthlowerdown": 0.15},
    "E": {"jawopen": 0.35, "mouthstretch": 0.6, "mouthlowerdown": 0.2},
    "ih": {"jawopen": 0.18, "mouthstretch": 0.5, "mouthsmile": 0.2, "mouthlowerdown": 0.3},
    "oh": {"jawopen": 0.45, "mouthfunnel": 0.5, "mouthpucker": 0.45},
    "ou": {"jawopen": 0.15, "mouthpucker": 0.9, "mouthfunnel": 0.3},
    "happy": {"mouthsmile": 1.0, "cheeksquint": 0.4},
    "sad": {"mouthfrown": 1.0, "browinnerup": 0.8},
    "angry": {"browdown": 1.0, "nosesneer": 0.3},
    "surprised": {"eyewide": 1.0, "browinnerup": 1.0, "jawopen": 0.2},
    "lookUp": {"eyelookup": 1.0},
    "lookDown": {"eyelookdown": 1.0},
    "lookLeft": {"eyelookoutleft": 1.0, "eyelookinright": 1.0},
    "lookRight": {"eyelookinleft": 1.0, "eyelookoutright": 1.0},
}
"""ARKit's shapes; one with no side stands for both. The first is needed, and the others count where they exist."""
_FROM_OTHERS = {
    "aa": {"oh": 1.0},
    "E": {"aa": 0.4, "ih": 0.5},
    "ih": {"aa": 0.25},
    "oh": {"aa": 0.5, "ou": 0.6},
    "ou": {"oh": 0.5},
    "FF": {"ih": 0.3},
    "TH": {"aa": 0.25, "ih": 0.2},
    "DD": {"ih": 0.5, "aa": 0.2},
    "kk": {"aa": 0.35, "ih": 0.35},
    "CH": {"ih": 0.5, "ou": 0.4},
    "SS": {"ih": 0.7},
    "nn": {"ih": 0.4, "aa": 0.15},
    "RR": {"ou": 0.5, "ih": 0.25},
}
"""From other terms, in this order, so that a later one may use an earlier. The first is needed."""


def term_of(expression: str) -> str:
    """The shared term for the name of one of VRM's expressions."""
    return _TERMS_BY_VRM_NAME.get(expression, expression)


def arkit_shapes_of(term: str) -> list[str]:
    """The stems of those that it is mixed from, without their sides."""
    return list(_ARKIT.get(term, ()))


def mixes_of(avatar: Avatar, recipes: dict[str, dict[str, float]] | None = None) -> dict[str, Mix]:
    """By shared term. One that would move nothing, or only teeth and tongue, is left out.

    A term comes from the avatar's own expression, or from the keys with its name, or else is mixed from others.
    Further `recipes` mix terms and ARKit's shapes, and add their own names to the result.
    """
    keys = {(mesh.name, key.name): key for mesh in avatar.meshes for key in mesh.shape_keys if moves(avatar, key)}
    visible_keys = {
        (mesh.name, key.name) for mesh in avatar.meshes for key in mesh.shape_keys if shows(avatar, mesh, key)
    }
    by_stem: dict[str, Mix] = {}
    for mesh_name, name in keys:
        stem = key_stem(name)
        by_stem[stem] = (*by_stem.get(stem, ()), KeyBind(mesh_name, name))

    def visible(mixes: dict[str, Mix]) -> dict[str, Mix]:
        return {name: mix for name, mix in mixes.items() if _shows(mix, visible_keys)}

    mixes: dict[str, Mix] = {}
    for label in (*labels_by_name(avatar), *key_labels(avatar)):  # a stated key that shows nothing overrules none
        namesakes = by_stem.get(key_stem(label.name), ())
        mixes |= visible({label.term: _once(namesakes, keys, overlap, first=label.name)})
    stated = {term_of(expression.name): expression.keys for expression in avatar.component(Expressions).items}
    mixes |= visible({term: mix for term, mix in stated.items() if term in (*VISEMES, *EXPRESSIONS)})
    if "blink" not in mixes and {"blinkLeft", "blinkRight"} <= mixes.keys():
        both_eyes = _summed([(mixes["blinkLeft"], 1), (mixes["blinkRight"], 1)])
        mixes["blink"] = _once(both_eyes, keys, move_alike)

    shapes = visible({stem: _once(namesakes, keys, overlap) for stem, namesakes in by_stem.items()})
    if "jawOpen" in mixes:
        shapes["jawopen"] = mixes["jawOpen"]
    for stem in [stem.removesuffix("left") for stem in shapes if stem.endswith("left")]:
        both_sides = shapes[stem + "left"] + shapes.get(stem + "right", ())
        shapes.setdefault(stem, _once(both_sides, keys, move_alike))  # some makers give each side the whole shape

    has_only_vowels = "aa" in mixes and "mouthfunnel" not in shapes
    if has_only_vowels:
        _add_missing(mixes, _FROM_OTHERS, mixes)
        _add_missing(mixes, _ARKIT, shapes)
    else:
        _add_missing(mixes, _ARKIT, shapes)
        _add_missing(mixes, _FROM_OTHERS, mixes)
    _add_missing(mixes, recipes or {}, shapes | mixes)
    return mixes


def _once(mix: Mix, keys: _Keys, repeats: Callable[[ShapeKey, ShapeKey], bool], first: str = "") -> Mix:
    """Without the binds that repeat another on their mesh. The key named `first` stays, and then the larger ones.

    `keys` are those that move; binds of any other are left out too.
    """
    moving = {bind: keys[bind.mesh, bind.key] for bind in mix if (bind.mesh, bind.key) in keys}
    kept: list[KeyBind] = []
    for bind in sorted(moving, key=lambda each: (each.key != first, -travel(moving[each]))):
        if not any(other.mesh == bind.mesh and repeats(moving[other], moving[bind]) for other in kept):
            kept.append(bind)
    return tuple(bind for bind in moving if bind in kept)


def _shows(mix: Mix, visible_keys: set[tuple[str, str]]) -> bool:
    return any(bind.weight and (bind.mesh, bind.key) in visible_keys for bind in mix)


def _add_missing(mixes: dict[str, Mix], recipes: dict[str, dict[str, float]], parts: dict[str, Mix]) -> None:
    for term, recipe in recipes.items():
        needed = next(iter(recipe))
        if term not in mixes and needed in parts:
            mixes[term] = _summed([(parts.get(name, ()), weight) for name, weight in recipe.items()])


def _summed(parts: list[tuple[Mix, float]]) -> Mix:
    weights: dict[tuple[str, str], float] = {}
    for mix, share in parts:
        for bind in mix:
            weights[bind.mesh, bind.key] = weights.get((bind.mesh, bind.key), 0) + share * bind.weight
    return tuple(
        KeyBind(mesh, key, round(min(weight, 1.0), _WEIGHT_DECIMALS)) for (mesh, key), weight in weights.items()
    )


def key_of(mesh: Mesh, mix: Mix, name: str) -> ShapeKey:
    """What the mix does to this mesh, as one key."""
    weights = {bind.key: bind.weight for bind in mix if bind.mesh == mesh.name}
    values = {key.name: key.value + weights[key.name] for key in mesh.shape_keys if key.name in weights}
    return ShapeKey.of(name, mesh.shaped(values) - mesh.shaped())
