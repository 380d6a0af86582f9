"""Give a world's own avatar the look that a sidecar describes.

The look's parameters wait in a `Fitting`. Shape keys, colours and proportions each take those that they can. Colours
and proportions are measured again on the result, and count as taken only if they show there.
"""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from ...core.steps import Progress, unwatched
from ...humanoid import measuring
from ...humanoid.recognition.by_name import plain
from ...humanoid.recognition.recognise import Humanoid, require_humanoid
from ...humanoid.template.base import FEATURES
from ...model.avatar import Avatar
from ...model.clip import ShapeTrack
from ...model.components.characteristics import Characteristics
from ...model.components.humanoid_map import HumanoidMap
from ...model.mesh import Mesh
from . import features, proportioning, sculpting
from .colours.parameters import COLOURS

_SIZES = ("BodyHeight", *proportioning.LENGTHS, *measuring.GIRTHS)
_LEVELS = {"low": 0.0, "medium": 0.5, "high": 1.0}
_BUILD = ("BodyFat", "TorsoMuscles", "BodyThickness")
_QUOTED_LETTERS = 40

_HEIGHTS_M = (0.01, 100.0)
_SHORTEST_SHARE = 0.005
_USUAL_LONGEST_SHARE = 0.8
_LONGEST_SHARES = {"NeckLength": 0.3, "Shoulders": 0.6, "HipWidth": 0.5} | dict.fromkeys(measuring.GIRTHS, 3.0)
"""The lengths that are accepted, as shares of the height."""
_OTHER_STYLE = 1.45
"""Heads whose shares of the height differ by this factor are those of a cartoon and a person."""

_FROM_HEAD_JOINT = ("HeadHeight", "NeckLength")
LEFT_TO_HEAD_SIZE = "left to the size of the face, since rigs differ in where the head's joint lies"
_SHORTEST_NECK = 0.85
_LONGEST_NECK = 1.15
"""How far the neck may change to bring the crown to its height, where the face gives the head's size."""

_LENGTH_TOLERANCE = 0.05
"""As a share of the wanted length."""


@dataclass
class Fitting:
    """A look on its way onto a template. Each step takes the parameters that it can."""

    avatar: Avatar
    look: Characteristics
    waiting: dict[str, str]
    """By parameter, as the look states them."""
    taken: dict[str, str] = field(default_factory=dict)
    """With what was reached."""
    refused: dict[str, str] = field(default_factory=dict)
    """With the reason."""
    unconfirmed: dict[str, str] = field(default_factory=dict)
    """Those that changed the template, though measuring does not give them back; with what it gives."""
    sculpted: set[str] = field(default_factory=set)
    """The sliders that changed the template's mesh."""

    @staticmethod
    def begin(template: Avatar, look: Characteristics) -> "Fitting":
        names = require_humanoid(template).names  # stated, so that new proportions cannot change the map
        waiting = {name: text for values in look.appearance.values() for name, text in values.items()}
        return Fitting(template.with_components(HumanoidMap(names)), look, waiting)


def take_keys(fitting: Fitting) -> None:
    """A parameter sets the shape key of its own name, or the one that the template's sidecar lists under it."""
    avatar = fitting.avatar
    keys = {plain(key): key for key in avatar.shape_key_names}
    keys |= {plain(label.term): label.name for label in avatar.characteristics.face if label.name in keys.values()}
    values = {}
    for name in list(fitting.waiting):
        if plain(name) not in keys or name in _SIZES or name in COLOURS:
            continue
        key = keys[plain(name)]
        text = fitting.waiting.pop(name)
        value = _LEVELS.get(text.lower(), _number(text))
        if 0 <= value <= 1:
            values[key] = value
            fitting.taken[name] = f'{text}, as the shape key "{key}"'
        else:
            fitting.refused[name] = f"{quoted(text)} is not low, medium, high or a number from 0 to 1"
    fitting.avatar = _with_key_values(avatar, values)


def _with_key_values(avatar: Avatar, values: dict[str, float]) -> Avatar:
    """With these shape keys at new resting values. Clips from glTF hold even keys that they do not move, and follow."""

    def new_mesh(mesh: Mesh) -> Mesh:
        keys = tuple(replace(key, value=values.get(key.name, key.value)) for key in mesh.shape_keys)
        return replace(mesh, shape_keys=keys)

    def new_track(track: ShapeTrack) -> ShapeTrack:
        if track.key in values and avatar.only_rests(track):
            return replace(track, values=np.zeros_like(track.values) + values[track.key])
        return track

    clips = tuple(replace(clip, shapes=tuple(map(new_track, clip.shapes))) for clip in avatar.clips)
    return replace(avatar, meshes=tuple(map(new_mesh, avatar.meshes)), clips=clips)


def take_proportions(fitting: Fitting, *, keeps_style: bool = True, progress: Progress = unwatched) -> None:
    """Lengths, girths and sliders. With `keeps_style`, a template of quite another build takes only the height."""
    humanoid = require_humanoid(fitting.avatar)
    metre = fitting.avatar.metre
    present_height = measuring.height_of(fitting.avatar, humanoid) / metre
    wanted = _take_sizes(fitting, present_height)
    sliders = _take_sliders(fitting)
    height = wanted.get("BodyHeight", present_height)

    def refuse(names: list[str], reason: str) -> None:
        for name in names:
            del (wanted if name in wanted else sliders)[name]
            fitting.refused[name] = reason

    if keeps_style and present_height and _is_of_other_style(humanoid, present_height * metre, wanted, height):
        others = [name for name in wanted | sliders if name != "BodyHeight"]
        refuse(others, "the template keeps its own style; --proportions overrules that")
    if build := [name for name in _BUILD if name in fitting.taken]:
        refuse([name for name in measuring.GIRTHS if name in wanted], f"left to {' and '.join(build)}")
    if not present_height:
        refuse(list(wanted | sliders), "it cannot be measured on the template")
    if not wanted and not sliders:
        return
    result = (
        _with_sliders(fitting, humanoid, height, wanted, sliders, progress)
        if sliders
        else _with_sizes(humanoid, height, wanted)
    )
    fitting.avatar = result.avatar
    _record_sizes(fitting, result, wanted)


def _with_sliders(
    fitting: Fitting,
    humanoid: Humanoid,
    height: float,
    sizes: dict[str, float],
    sliders: dict[str, float],
    progress: Progress,
) -> Humanoid:
    """With the sizes too. The sliders are entered in the fitting, and sizes that they overrule leave `sizes`."""
    aims = features.implied_head_size(sliders) | sliders
    # Riggers put the head's joint anywhere from the jaw to the ears, so the lengths from it would misjudge a face.
    is_by_face = "HeadSize" in aims and "HeadSize" in features.features_of(humanoid, {}).guesses
    from_joint = {name: sizes.pop(name) for name in _FROM_HEAD_JOINT if is_by_face and name in sizes}
    fitting.refused |= dict.fromkeys(from_joint, LEFT_TO_HEAD_SIZE)
    own_scale = height / measuring.height_of(humanoid.avatar, humanoid)
    own_neck = measuring.proportions(humanoid).get("NeckLength", 0) * own_scale

    def settled(draft: Humanoid, sizes: dict[str, float]) -> Humanoid:
        if not is_by_face:
            return _with_sizes(draft, height, sizes)
        scale = own_scale if draft is humanoid else 1  # the later drafts are in metres
        head = measuring.proportions(draft)["HeadHeight"] * scale
        neck = sum(from_joint.values()) - head if len(from_joint) == len(_FROM_HEAD_JOINT) else own_neck
        neck = float(np.clip(neck, _SHORTEST_NECK * own_neck, _LONGEST_NECK * own_neck))
        return _with_sizes(draft, height, sizes | {"HeadHeight": head, "NeckLength": neck})

    stretched = settled(humanoid, {name: value for name, value in sizes.items() if name not in measuring.GIRTHS})
    sculpted = sculpting.sculpted(stretched, aims, lambda draft: settled(draft, sizes), progress)
    _record_sliders(fitting, sculpted, sliders)
    return sculpted.humanoid


def _take_sizes(fitting: Fitting, present_height: float) -> dict[str, float]:
    """The waiting height, lengths and girths that are plausible, in metres. The others are refused."""
    sizes = {}

    def take(name: str, low: float, high: float) -> None:
        if name not in fitting.waiting:
            return
        text = fitting.waiting.pop(name)
        if low <= _number(text) <= high:
            sizes[name] = _number(text)
        else:
            fitting.refused[name] = f"{quoted(text)} is no length from {low:.2g} to {high:.3g} m"

    take("BodyHeight", *_HEIGHTS_M)
    height = sizes.get("BodyHeight", present_height)
    for name in (*proportioning.LENGTHS, *measuring.GIRTHS):
        take(name, _SHORTEST_SHARE * height, _LONGEST_SHARES.get(name, _USUAL_LONGEST_SHARE) * height)
    return sizes


def _take_sliders(fitting: Fitting) -> dict[str, float]:
    """The waiting sliders and the age, if they are in range. The others are refused."""
    sliders = {}
    for name in [name for name in fitting.waiting if name in features.GROUPS or name == "Age"]:
        text = fitting.waiting.pop(name)
        low, high = features.AGES if name == "Age" else (0, 1)
        value = _number(text) if name == "Age" else _LEVELS.get(text.lower(), _number(text))
        if low <= value <= high:
            sliders[name] = value
        else:
            fitting.refused[name] = f"{quoted(text)} is no number from {low:g} to {high:g}"
    if sliders.keys() >= FEATURES.keys() and (total := sum(sliders[name] for name in FEATURES)):
        sliders |= {name: sliders[name] / total for name in FEATURES}  # only their ratios count
    return sliders


def _record_sliders(fitting: Fitting, result: sculpting.Sculpted, wanted: dict[str, float]) -> None:
    fitting.sculpted = result.moved - {"Age"}
    for name, value in wanted.items():
        reached = result.measured.get(name)
        if name not in result.moved:
            fitting.refused[name] = "left alone, since that part of the template is hidden or unlike a person's"
        elif reached is None:
            fitting.unconfirmed[name] = f"{value:.3g} was applied, and cannot be measured on the template"
        elif abs(reached - value) > sculpting.TOLERANCE:
            fitting.unconfirmed[name] = f"{value:.2f} was asked for, and {reached:.2f} reached"
        else:
            fitting.taken[name] = f"{reached:.2f}"


def _is_of_other_style(template: Humanoid, own_height: float, wanted: dict[str, float], height: float) -> bool:
    """By the head's and the legs' shares of the height. `own_height` is in the template's units, the rest in metres."""
    own = measuring.proportions(template)
    for name in ("HeadHeight", "LegLength"):
        if name in own and name in wanted:
            ratio = own[name] / own_height * height / wanted[name]
            if max(ratio, 1 / ratio) > _OTHER_STYLE:
                return True
    return False


def _with_sizes(humanoid: Humanoid, height: float, sizes: dict[str, float]) -> Humanoid:
    lengths = {name: value for name, value in sizes.items() if name in proportioning.LENGTHS}
    girths = {name: value for name, value in sizes.items() if name in measuring.GIRTHS}
    if not humanoid.avatar.meshes:
        lengths = {}  # a bare skeleton's rest pose may be a heap, with no directions to stretch along
    humanoid = replace(humanoid, avatar=proportioning.resized(humanoid, height, lengths))
    if girths:
        humanoid = replace(humanoid, avatar=proportioning.with_girths(humanoid, girths))
    return humanoid


def _record_sizes(fitting: Fitting, result: Humanoid, wanted: dict[str, float]) -> None:
    """Enter each wanted size as taken or refused, by measuring the result."""
    reached = measuring.proportions(result) | measuring.girths(result)
    reached["BodyHeight"] = measuring.height_of(result.avatar, result)
    for name, value in wanted.items():
        if name not in reached:
            fitting.refused[name] = "it cannot be measured on the template"
        elif abs(reached[name] / value - 1) > _LENGTH_TOLERANCE:
            fitting.refused[name] = f"{value:.3f} m was asked for, and {reached[name]:.3f} m reached"
        else:
            fitting.taken[name] = f"{reached[name]:.3f} m"


def finish(fitting: Fitting) -> Avatar:
    """The avatar with the look's name and character. Whatever still waits is refused."""
    fitting.refused |= dict.fromkeys(fitting.waiting, "the template has no shape key or part for it")
    look = fitting.look
    template = fitting.avatar.characteristics
    characteristics = replace(
        template,
        identifier=look.identifier,
        name=look.name or template.name,
        gender=look.gender or template.gender,
        family=template.family if look.family is None else look.family,
        appearance=_stated_appearance(fitting),
        kept=look.kept or template.kept,
    )
    return replace(fitting.avatar.with_components(characteristics), source_size=None)


def _stated_appearance(fitting: Fitting) -> dict[str, dict[str, str]]:
    """The template's values that still hold, and the look's that were taken. What export measures is left to it."""
    outdated = {*_SIZES, *fitting.taken, *fitting.unconfirmed}
    adopted = fitting.taken.keys() - {*_SIZES, *COLOURS}
    adopted = (adopted | fitting.unconfirmed.keys()) - fitting.sculpted
    appearance = {}
    for group, values in fitting.avatar.characteristics.appearance.items():
        appearance[group] = {name: text for name, text in values.items() if name not in outdated}
    for group, values in fitting.look.appearance.items():
        appearance.setdefault(group, {}).update({name: text for name, text in values.items() if name in adopted})
    return {group: values for group, values in appearance.items() if values}


def _number(text: str) -> float:
    """NaN, which is in no range, for a text that is no number."""
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return math.nan


def quoted(text: str) -> str:
    return f'"{text[:_QUOTED_LETTERS]}"'
