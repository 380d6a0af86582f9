"""Fill in an avatar's characteristics from the avatar itself. What someone has stated outranks what is measured."""

from dataclasses import replace

import numpy as np

from ...humanoid import measuring
from ...humanoid.labels import clip_labels, key_labels
from ...humanoid.plans import EVERY_ROLE, TAIL
from ...humanoid.recognition.any_plan import recognise_figure
from ...humanoid.recognition.figure import Figure
from ...humanoid.recognition.four_legs import recognise_quadruped
from ...humanoid.recognition.recognise import Humanoid, recognise
from ...model.avatar import Avatar
from ...model.components.characteristics import Characteristics, Label
from ...model.components.humanoid_map import HumanoidMap
from ...model.material import from_hex, to_srgb
from . import features
from .colours.finding import colours_of
from .colours.parameters import COLOURS

GROUPS = {"HeadHeight": "Head"} | COLOURS | features.GROUPS
"""The appearance group of each parameter that is not in Body."""
_BUILD = ("BodyFat", "TorsoMuscles")
"""Parameters that are read from the shape key of their name."""
_SAME_SLIDER = 0.1
_SAME_LENGTH = 0.002
_SAME_GIRTH = 4 * _SAME_LENGTH
_SAME_COLOUR = 0.03
"""What compression may change: as shares of a slider's range, of the height, and of sRGB's range."""


def describe(avatar: Avatar) -> Characteristics:
    stated = avatar.characteristics
    humanoid = recognise(avatar)
    appearance = measure(avatar, humanoid)
    for group, values in stated.appearance.items():
        appearance[group] = appearance.get(group, {}) | values
    return replace(
        stated,
        name=stated.name or avatar.name,
        appearance=appearance,
        clips=clip_labels(avatar),
        bones=_bone_labels(avatar, humanoid or recognise_quadruped(avatar)),
        face=key_labels(avatar),
    )


def measure(avatar: Avatar, humanoid: Humanoid | None) -> dict[str, dict[str, str]]:
    """The appearance by group and parameter, as the sidecar's texts. Lengths are in metres."""
    lengths = {"BodyHeight": measuring.height_of(avatar, humanoid) or avatar.size}
    if humanoid:
        lengths |= measuring.proportions(humanoid) | measuring.girths(humanoid)
    values = {name: f"{value / avatar.metre:.4g}" for name, value in lengths.items()}
    if humanoid:
        values |= colours_of(humanoid)
        values |= {name: f"{value:.2f}" for name, value in features.sliders_of(humanoid).items()}
    keys = (key for mesh in avatar.meshes for key in mesh.shape_keys)
    values |= {key.name: f"{key.value:.3g}" for key in keys if key.name in _BUILD and 0 < key.value <= 1}
    appearance: dict[str, dict[str, str]] = {}
    for name, text in values.items():
        appearance.setdefault(GROUPS.get(name, "Body"), {})[name] = text
    return appearance


def stated_only(avatar: Avatar) -> Characteristics:
    """Without the values that measuring would give again, so that they follow the avatar when it is edited."""
    measured = measure(avatar, recognise(avatar))
    height = float(measured["Body"]["BodyHeight"])
    appearance: dict[str, dict[str, str]] = {}
    for group, values in avatar.characteristics.appearance.items():
        for name, text in values.items():
            measurement = measured.get(group, {}).get(name)
            if not measurement or not _agree(name, text, measurement, height):
                appearance.setdefault(group, {})[name] = text
    return replace(avatar.characteristics, appearance=appearance)


def _agree(name: str, stated: str, measured: str, height: float) -> bool:
    """Whether two texts for one parameter mean about the same colour or number. `height` is the body's, in metres."""
    stated_colour = from_hex(stated)
    measured_colour = from_hex(measured)
    if stated_colour is not None and measured_colour is not None:
        return bool(np.abs(to_srgb(stated_colour) - to_srgb(measured_colour)).max() < _SAME_COLOUR)
    try:
        difference = abs(float(stated) - float(measured))
    except ValueError:
        return False
    if name in features.GROUPS:
        return difference < _SAME_SLIDER
    return difference < (_SAME_GIRTH if "Girth" in name else _SAME_LENGTH) * height


def stated_roles(avatar: Avatar) -> dict[str, str]:
    """The sidecar's bone map."""
    terms = {role.lower(): role for role in EVERY_ROLE}
    labels = [label for label in avatar.characteristics.bones if label.name in avatar.skeleton.names]
    return {terms[label.term.lower()]: label.name for label in labels if label.term.lower() in terms}


def with_stated_roles(avatar: Avatar) -> Avatar:
    """With the sidecar's bone map, if that says something other than recognition does."""
    stated = stated_roles(avatar)
    figure = recognise_figure(avatar)
    recognised = figure.names if figure else {}
    if stated.items() <= recognised.items():
        return avatar
    return avatar.with_components(avatar.component(HumanoidMap).overruled(stated))


def _bone_labels(avatar: Avatar, figure: Figure | None) -> tuple[Label, ...]:
    names = figure.names if figure else {}
    labels = [Label(_bone_group(role), role[0].upper() + role[1:], name) for role, name in names.items()]
    others = [Label("OtherBones", "Bone", name) for name in avatar.skeleton.names if name not in names.values()]
    return (*labels, *others)


def _bone_group(role: str) -> str:
    if role in {*measuring.HEAD, "neck"}:
        return "HeadBones"
    if role in measuring.HANDS:
        return "HandBones"
    if role.endswith(("Leg", "Foot", "Toes")):
        return "UpperBodyBones" if "Front" in role else "DownBodyBones"
    return "MiddleBodyBones" if role in {"hips", "spine", *TAIL} else "UpperBodyBones"
