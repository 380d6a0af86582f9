"""Give a world's own avatar the look that a sidecar describes."""

import math
from dataclasses import dataclass, field, replace

from ...geometry.arrays import Array, length
from ...humanoid import measuring
from ...humanoid.recognition.by_name import plain
from ...humanoid.recognition.recognise import require_humanoid
from ...model.avatar import Avatar
from ...model.clip import ShapeTrack
from ...model.components.characteristics import Characteristics
from ...model.components.humanoid_map import HumanoidMap
from ...model.material import from_hex, to_hex, to_srgb
from . import colour_regions, proportioning
from .recolouring import recoloured

_COLOURS = ("SkinColor", "HairColor", "EyeColor", "UpperClothesColor", "LowerClothesColor")
_LEVELS = {"low": 0.0, "medium": 0.5, "high": 1.0}
_BUILD = ("BodyFat", "TorsoMuscles", "BodyThickness")
_HEIGHTS = (0.01, 100.0)
_LONGEST_SHARE = {"NeckLength": 0.3, "Shoulders": 0.6, "HipWidth": 0.5} | dict.fromkeys(measuring.GIRTHS, 3.0)
_NEAR, _NEAR_COLOUR, _MOST_UNCHANGED = 0.05, 0.15, 0.1
_OTHER_STYLE = 1.45
"""Heads whose shares of the height differ by this factor are those of a cartoon and a person."""


@dataclass
class Fitting:
    """A look on its way onto a template. Each step takes the parameters that it can."""

    avatar: Avatar
    look: Characteristics
    waiting: dict[str, str]
    taken: dict[str, str] = field(default_factory=dict)
    refused: dict[str, str] = field(default_factory=dict)
    """With the reason."""

    @staticmethod
    def begin(template: Avatar, look: Characteristics) -> "Fitting":
        names = require_humanoid(template).names  # stated, so that new proportions cannot change the map
        waiting = {name: text for values in look.appearance.values() for name, text in values.items()}
        return Fitting(template.with_components(HumanoidMap(names)), look, waiting)


def take_keys(fitting: Fitting) -> None:
    """A parameter sets the shape key of its own name, or the one that the template's sidecar lists under it."""
    avatar, values = fitting.avatar, {}
    keys = {plain(key): key for key in avatar.shape_key_names}
    keys |= {plain(label.term): label.name for label in avatar.characteristics.face if label.name in keys.values()}
    measured = {"BodyHeight", *proportioning.LENGTHS, *measuring.GIRTHS, *_COLOURS}
    for name in [name for name in fitting.waiting if plain(name) in keys and name not in measured]:
        text = fitting.waiting.pop(name)
        value = _LEVELS.get(text.lower(), _number(text))
        if 0 <= value <= 1:
            values[keys[plain(name)]], fitting.taken[name] = value, f'{text}, as the shape key "{keys[plain(name)]}"'
        else:
            fitting.refused[name] = f'"{text[:40]}" is not low, medium, high or a number from 0 to 1'
    meshes = (
        replace(mesh, shape_keys=tuple(replace(key, value=values.get(key.name, key.value)) for key in mesh.shape_keys))
        for mesh in avatar.meshes
    )

    def followed(track: ShapeTrack) -> ShapeTrack:
        """Clips from glTF hold even the keys that they do not move."""
        holds = track.key in values and avatar.only_rests(track)
        return replace(track, values=0 * track.values + values[track.key]) if holds else track

    clips = (replace(clip, shapes=tuple(map(followed, clip.shapes))) for clip in avatar.clips)
    fitting.avatar = replace(avatar, meshes=tuple(meshes), clips=tuple(clips))


def take_colours(fitting: Fitting) -> None:
    wanted = {name: fitting.waiting.pop(name) for name in _COLOURS if name in fitting.waiting}
    patches = colour_regions.find_colours(require_humanoid(fitting.avatar)) if wanted else {}
    changes: dict[str, tuple[colour_regions.Patch, Array]] = {}
    for name, text in wanted.items():
        if (colour := from_hex(text)) is None:
            fitting.refused[name] = f'"{text[:40]}" is no colour such as #C68642'
        elif name not in patches:
            fitting.refused[name] = "the template has none that can be told apart"
        else:
            changes[name] = (patches[name], colour)
    template = require_humanoid(fitting.avatar)
    while changes:  # until all that is left shows on the result
        result = replace(template, avatar=recoloured(template.avatar, list(changes.values())))
        shown = colour_regions.colours_shown(template, result, {name: patches[name] for name in changes})
        faults = {name: fault for name in changes if (fault := _colour_fault(*changes[name], shown.get(name)))}
        if not faults:
            fitting.avatar = result.avatar
            fitting.taken |= {name: to_hex(colour) for name, (_, colour) in changes.items()}
            return
        fitting.refused |= faults
        changes = {name: change for name, change in changes.items() if name not in faults}


def _colour_fault(patch: colour_regions.Patch, wanted: Array, shown: tuple[Array, float] | None) -> str:
    if not shown:
        return "it cannot be measured on the template"
    if length(to_srgb(shown[0]) - to_srgb(wanted)) > _NEAR_COLOUR:
        return f"{to_hex(wanted)} was asked for, and {to_hex(shown[0])} reached"
    is_patchy = shown[1] > _MOST_UNCHANGED and colour_regions.apart(patch.colour, wanted)
    return f"{shown[1]:.0%} of it would keep its colour, in blotches" if is_patchy else ""


def take_proportions(fitting: Fitting, *, keeps_style: bool = True) -> None:
    humanoid, metre = require_humanoid(fitting.avatar), fitting.avatar.metre
    present_height = measuring.height_of(fitting.avatar, humanoid) / metre
    wanted = _lengths(fitting, ["BodyHeight"], *_HEIGHTS)
    height = wanted.get("BodyHeight", present_height)
    for name in (*proportioning.LENGTHS, *measuring.GIRTHS):
        wanted |= _lengths(fitting, [name], 0.005 * height, _LONGEST_SHARE.get(name, 0.8) * height)
    if (
        keeps_style
        and present_height
        and _is_of_other_style(measuring.proportions(humanoid), present_height * metre, wanted, height)
    ):
        for name in [name for name in wanted if name != "BodyHeight"]:
            del wanted[name]
            fitting.refused[name] = "the template keeps its own style; --proportions overrules that"
    if build := [name for name in _BUILD if name in fitting.taken]:
        for name in [name for name in measuring.GIRTHS if wanted.pop(name, None)]:
            fitting.refused[name] = f"left to {' and '.join(build)}"
    if not wanted or not present_height:
        return
    lengths = {name: value for name, value in wanted.items() if name in proportioning.LENGTHS}
    if not humanoid.avatar.meshes:
        lengths = {}  # a bare skeleton's rest pose may be a heap, with no directions to stretch along
    humanoid = replace(humanoid, avatar=proportioning.resized(humanoid, height, lengths))
    if girths := {name: value for name, value in wanted.items() if name in measuring.GIRTHS}:
        humanoid = replace(humanoid, avatar=proportioning.with_girths(humanoid, girths))
    fitting.avatar = humanoid.avatar
    reached = measuring.proportions(humanoid) | measuring.girths(humanoid)
    reached["BodyHeight"] = measuring.height_of(humanoid.avatar, humanoid)
    for name, value in wanted.items():
        if name not in reached:
            fitting.refused[name] = "it cannot be measured on the template"
        elif abs(reached[name] / value - 1) > _NEAR:
            fitting.refused[name] = f"{value:.3f} m was asked for, and {reached[name]:.3f} m reached"
        else:
            fitting.taken[name] = f"{reached[name]:.3f} m"


def _is_of_other_style(own: dict[str, float], own_height: float, wanted: dict[str, float], height: float) -> bool:
    ratios = (
        own[name] / own_height * height / wanted[name]
        for name in ("HeadHeight", "LegLength")
        if name in own and name in wanted
    )
    return any(max(ratio, 1 / ratio) > _OTHER_STYLE for ratio in ratios)


def finish(fitting: Fitting) -> Avatar:
    """With the look's name and character. What can be measured is measured afresh on export."""
    fitting.refused |= dict.fromkeys(fitting.waiting, "the template has no shape key or part for it")
    avatar, look = fitting.avatar, fitting.look
    template, sizes = avatar.characteristics, {"BodyHeight", *proportioning.LENGTHS, *measuring.GIRTHS}
    appearance = {
        group: {name: text for name, text in values.items() if name not in sizes and name not in fitting.taken}
        for group, values in template.appearance.items()
    }
    for group, values in look.appearance.items():
        taken = {
            name: text for name, text in values.items() if name in fitting.taken and name not in {*sizes, *_COLOURS}
        }
        appearance[group] = appearance.get(group, {}) | taken
    characteristics = replace(
        template,
        identifier=look.identifier,
        name=look.name or template.name,
        gender=look.gender or template.gender,
        family=template.family if look.family is None else look.family,
        appearance={group: values for group, values in appearance.items() if values},
        kept=look.kept or template.kept,
    )
    return replace(avatar.with_components(characteristics), source_size=None)


def _lengths(fitting: Fitting, names: list[str], low: float, high: float) -> dict[str, float]:
    found = {}
    for name in (name for name in names if name in fitting.waiting):
        text = fitting.waiting.pop(name)
        if low <= _number(text) <= high:
            found[name] = _number(text)
        else:
            fitting.refused[name] = f'"{text[:40]}" is no length from {low:.2g} to {high:.3g} m'
    return found


def _number(text: str) -> float:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return math.nan
