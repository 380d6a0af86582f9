"""Fill in an avatar's characteristics from the avatar itself. What someone has stated outranks what is measured."""

from dataclasses import replace

import numpy as np

from ...humanoid import measuring
from ...humanoid.labels import clip_labels, key_labels
from ...humanoid.recognition.recognise import Humanoid, recognise
from ...humanoid.roles import PARENTS
from ...model.avatar import Avatar
from ...model.components.characteristics import Characteristics, Label
from ...model.components.humanoid_map import HumanoidMap
from ...model.material import from_hex, to_hex, to_srgb
from . import colour_regions, features

GROUPS = {
    "HeadHeight": "Head",
    "SkinColor": "Skin",
    "HairColor": "Hair",
    "EyeColor": "Eyes",
    "UpperClothesColor": "Clothes",
    "LowerClothesColor": "Clothes",
} | {name: scale[0] for name, scale in features.SCALES.items()}
"""The appearance group of each parameter that is not in Body."""
_BUILD = ("BodyFat", "TorsoMuscles")
_SAME_SLIDER = 0.1
_SAME_LENGTH, _SAME_COLOUR = 0.002, 0.03  # what compression may change: a share of the height, and of sRGB's range


def describe(avatar: Avatar) -> Characteristics:
    stated, humanoid = avatar.characteristics, recognise(avatar)
    appearance = measure(avatar, humanoid)
    for group, values in stated.appearance.items():
        appearance[group] = appearance.get(group, {}) | values
    return replace(
        stated,
        name=stated.name or avatar.name,
        appearance=appearance,
        clips=clip_labels(avatar),
        bones=_bone_labels(avatar, humanoid),
        face=key_labels(avatar),
    )


def measure(avatar: Avatar, humanoid: Humanoid | None) -> dict[str, dict[str, str]]:
    lengths = {"BodyHeight": measuring.height_of(avatar, humanoid) or avatar.size}
    if humanoid:
        lengths |= measuring.proportions(humanoid) | measuring.girths(humanoid)
    values = {name: f"{value / avatar.metre:.4g}" for name, value in lengths.items()}
    if humanoid:
        values |= {name: to_hex(patch.colour) for name, patch in colour_regions.find_colours(humanoid).items()}
        values |= {name: f"{value:.2f}" for name, value in features.sliders_of(humanoid).items()}
    keys = (key for mesh in avatar.meshes for key in mesh.shape_keys)
    values |= {key.name: f"{key.value:.3g}" for key in keys if key.name in _BUILD and 0 < key.value <= 1}
    appearance: dict[str, dict[str, str]] = {}
    for name, text in values.items():
        appearance.setdefault(GROUPS.get(name, "Body"), {})[name] = text
    return appearance


def stated_only(avatar: Avatar) -> Characteristics:
    """Without the values that measuring would give again, so that they follow the avatar when it is edited."""
    stated, measured = avatar.characteristics, measure(avatar, recognise(avatar))

    height = float(measured["Body"]["BodyHeight"])

    def restates(name: str, text: str, measurement: str | None) -> bool:
        if measurement and (a := from_hex(text)) is not None and (b := from_hex(measurement)) is not None:
            return bool(np.abs(to_srgb(a) - to_srgb(b)).max() < _SAME_COLOUR)
        try:
            if name in features.SCALES:
                return abs(float(text) - float(measurement or "nan")) < _SAME_SLIDER
            return abs(float(text) - float(measurement or "nan")) < _SAME_LENGTH * height * (
                4 if "Girth" in name else 1
            )
        except ValueError:
            return False

    appearance = {
        group: {
            name: text for name, text in values.items() if not restates(name, text, measured.get(group, {}).get(name))
        }
        for group, values in stated.appearance.items()
    }
    return replace(stated, appearance={group: values for group, values in appearance.items() if values})


def stated_roles(avatar: Avatar) -> dict[str, str]:
    """The sidecar's bone map."""
    terms = {role.lower(): role for role in PARENTS}
    labels = [label for label in avatar.characteristics.bones if label.name in avatar.skeleton.names]
    return {terms[label.term.lower()]: label.name for label in labels if label.term.lower() in terms}


def with_stated_roles(avatar: Avatar) -> Avatar:
    """With the sidecar's bone map, if that says something other than recognition does."""
    stated, humanoid = stated_roles(avatar), recognise(avatar)
    if stated.items() <= (humanoid.names if humanoid else {}).items():
        return avatar
    return avatar.with_components(avatar.component(HumanoidMap).overruled(stated))


def _bone_labels(avatar: Avatar, humanoid: Humanoid | None) -> tuple[Label, ...]:
    names = humanoid.names if humanoid else {}
    labels = [Label(_bone_group(role), role[0].upper() + role[1:], name) for role, name in names.items()]
    return (*labels, *(Label("OtherBones", "Bone", n) for n in avatar.skeleton.names if n not in names.values()))


def _bone_group(role: str) -> str:
    if role in {*measuring.HEAD, "neck"}:
        return "HeadBones"
    if role in measuring.HANDS:
        return "HandBones"
    if "Leg" in role or role in measuring.FEET:
        return "DownBodyBones"
    return "MiddleBodyBones" if role in {"hips", "spine"} else "UpperBodyBones"
