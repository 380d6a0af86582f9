"""Measure hands, feet and face as MPEG-V's sliders, on which 0.5 is usual."""

import numpy as np

from ...geometry.arrays import length
from ...humanoid import measuring
from ...humanoid.face.features import Head
from ...humanoid.recognition.recognise import Humanoid

SCALES = {
    "HandSize": ("Body", 0.0856, 0.1076, 0.1406),
    "FootSize": ("Body", 0.1147, 0.1417, 0.1796),
    "NeckThickness": ("Body", 0.0541, 0.0622, 0.0797),
    "EyeSpacing": ("Eyes", 0.0302, 0.0343, 0.0397),
    "EyeSize": ("Eyes", 0.0105, 0.0131, 0.0149),
    "EyeOpening": ("Eyes", 0.0029, 0.0047, 0.0073),
    "MouthPosition": ("MouthLip", -0.0441, -0.0391, -0.0351),
    "NoseSize": ("Nose", 0.0015, 0.0039, 0.0109),
}
"""For each slider its group, and the generator's body at 0, 0.5 and 1, in heights."""


def sizes_of(humanoid: Humanoid) -> dict[str, float]:
    """In heights."""
    found: dict[str, float] = {}
    hand = measuring.body_points(humanoid, *(role for role in measuring.HANDS if role.startswith("left")))
    if len(hand):
        found["HandSize"] = float(length(hand - humanoid.at("leftHand") @ humanoid.axes).max())
    if len(feet := measuring.body_points(humanoid, *measuring.FEET)):
        found["FootSize"] = float(np.ptp(feet[:, 1]))
    if len(neck := measuring.body_points(humanoid, "neck")):
        found["NeckThickness"] = float(np.ptp(np.percentile(neck[:, 0], (5, 95))))
    if (head := Head.of(humanoid)) and head.eyes:
        left, right = head.eyes
        found |= {"EyeSpacing": float(length(left.centre - right.centre)), "EyeSize": float(np.ptp(left.opening[:, 0]))}
        found["EyeOpening"] = float((left.opening[:, 2] - left.opening[:, 1]).max())
        if lips := head.lips:
            levels = np.linspace(left.centre[2], lips.middle[2], 24)
            profile = head.front_at(np.column_stack([np.full(24, head.middle), 0 * levels, levels]))
            found |= {
                "MouthPosition": float(lips.middle[2] - left.centre[2]),
                "NoseSize": float(lips.middle[1] - profile.min()),
            }
    height = measuring.height_of(humanoid.avatar, humanoid)
    return {name: size / height for name, size in found.items()} if height else {}


def sliders_of(humanoid: Humanoid) -> dict[str, float]:
    """What is far beyond a slider's ends, as on a cartoon, says nothing of a person, and is left out."""
    found = {}
    for name, size in sizes_of(humanoid).items():
        low, usual, high = SCALES[name][1:]
        value = 0.5 + 0.5 * (size - usual) / (high - usual if size > usual else usual - low)
        if -0.5 < value < 1.5:
            found[name] = float(np.clip(value, 0, 1))
    return found
