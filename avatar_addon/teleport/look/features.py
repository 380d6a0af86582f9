"""Measure hands, feet and face as MPEG-V's sliders, on which 0.5 is usual."""

from typing import NamedTuple

import numpy as np

from ...geometry.arrays import length
from ...humanoid import measuring
from ...humanoid.face.features import Head
from ...humanoid.recognition.recognise import Humanoid


class Scale(NamedTuple):
    """A slider's appearance group, and the size on the generator's body at 0, 0.5 and 1, in body heights."""

    group: str
    low: float
    usual: float
    high: float


SCALES = {
    "HandSize": Scale("Body", 0.0856, 0.1076, 0.1406),
    "FootSize": Scale("Body", 0.1147, 0.1417, 0.1796),
    "NeckThickness": Scale("Body", 0.0541, 0.0622, 0.0797),
    "EyeSpacing": Scale("Eyes", 0.0302, 0.0343, 0.0397),
    "EyeSize": Scale("Eyes", 0.0105, 0.0131, 0.0149),
    "EyeOpening": Scale("Eyes", 0.0029, 0.0047, 0.0073),
    "MouthPosition": Scale("MouthLip", -0.0441, -0.0391, -0.0351),
    "NoseSize": Scale("Nose", 0.0015, 0.0039, 0.0109),
}
_MOST_OVERSHOOT = 0.5
"""Beyond either end of a slider."""
_NECK_PERCENTILES = (5, 95)
_PROFILE_SAMPLES = 24


def sizes_of(humanoid: Humanoid) -> dict[str, float]:
    """By slider, in body heights. What cannot be found is left out."""
    sizes = _body_sizes(humanoid) | _face_sizes(humanoid)
    height = measuring.height_of(humanoid.avatar, humanoid)
    return {name: size / height for name, size in sizes.items()} if height else {}


def _body_sizes(humanoid: Humanoid) -> dict[str, float]:
    """In the avatar's units."""
    sizes = {}
    hand = measuring.body_points(humanoid, *(role for role in measuring.HANDS if role.startswith("left")))
    if len(hand):
        wrist = humanoid.at("leftHand") @ humanoid.axes
        sizes["HandSize"] = float(length(hand - wrist).max())
    feet = measuring.body_points(humanoid, *measuring.FEET)
    if len(feet):
        sizes["FootSize"] = float(np.ptp(feet[:, 1]))
    neck = measuring.body_points(humanoid, "neck")
    if len(neck):
        sizes["NeckThickness"] = float(np.ptp(np.percentile(neck[:, 0], _NECK_PERCENTILES)))
    return sizes


def _face_sizes(humanoid: Humanoid) -> dict[str, float]:
    """In the avatar's units. The nose is how far the profile between eyes and mouth stands out beyond the lips."""
    head = Head.of(humanoid)
    if not head or not head.eyes:
        return {}
    left, right = head.eyes
    columns, lower_lid, upper_lid = left.opening.T
    sizes = {
        "EyeSpacing": float(length(left.centre - right.centre)),
        "EyeSize": float(np.ptp(columns)),
        "EyeOpening": float((upper_lid - lower_lid).max()),
    }
    if lips := head.lips:
        _, lips_depth, lips_height = lips.middle
        eye_height = left.centre[2]
        midline = np.zeros((_PROFILE_SAMPLES, 3))
        midline[:, 0] = head.middle
        midline[:, 2] = np.linspace(eye_height, lips_height, _PROFILE_SAMPLES)
        sizes["MouthPosition"] = float(lips_height - eye_height)
        sizes["NoseSize"] = float(lips_depth - head.front_at(midline).min())
    return sizes


def sliders_of(humanoid: Humanoid) -> dict[str, float]:
    """From 0 to 1. What is far beyond a slider's ends, as on a cartoon, says nothing of a person, and is left out."""
    sliders = {}
    for name, size in sizes_of(humanoid).items():
        scale = SCALES[name]
        half_range = scale.high - scale.usual if size > scale.usual else scale.usual - scale.low
        value = 0.5 + 0.5 * (size - scale.usual) / half_range
        if -_MOST_OVERSHOOT < value < 1 + _MOST_OVERSHOOT:
            sliders[name] = float(np.clip(value, 0, 1))
    return sliders
