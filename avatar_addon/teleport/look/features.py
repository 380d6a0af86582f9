"""Measure face and body as MPEG-V's sliders, on which 0.5 is usual. They mean what they do to the generator.

Most come from fitting the template. Hands, feet and knees are plain lengths.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...geometry.arrays import dot, length
from ...humanoid import measuring
from ...humanoid.recognition.recognise import Humanoid
from ...humanoid.roles import LEG, SIDE_SIGNS
from ...humanoid.template import base, body_fit, face_fit, person
from ...humanoid.template.base import NEUTRAL
from ...humanoid.template.body_fit import BodyFit
from ...humanoid.template.face_fit import FaceFit
from ...humanoid.template.head_fit import SURE
from ...humanoid.template.person import Values

GROUPS = (
    dict.fromkeys(body_fit.SPREADS, "Body")
    | {name: group for group, names in base.SLIDERS.items() for name in names}
    | dict.fromkeys((*base.FEATURES, "HeadSize"), "Head")
)
"""Every slider, with its appearance group."""
SHAPING_THE_FACE = ("Masculinity", "BodyFat")
"""These are measured on the body."""
AGES = (18.0, 90.0)
"""In years: those that the template has a shape for."""


class Scale(NamedTuple):
    """A length on the generator's body with its slider at 0, 0.5 and 1, in body heights."""

    low: float
    usual: float
    high: float

    def slider_at(self, size: float) -> float:
        half_range = self.high - self.usual if size > self.usual else self.usual - self.low
        return NEUTRAL + NEUTRAL * (size - self.usual) / half_range

    def size_at(self, slider: float) -> float:
        half_range = self.high - self.usual if slider > NEUTRAL else self.usual - self.low
        return self.usual + half_range * (slider - NEUTRAL) / NEUTRAL


SCALES = {
    "HandSize": Scale(0.0856, 0.1076, 0.1406),
    "FootSize": Scale(0.1147, 0.1417, 0.1796),
    "KneeAngle": Scale(-0.030, -0.0015, 0.022),
}
HEAD_SCALE = Scale(0.46, 0.6, 0.74)
"""For "HeadSize": the scale of the fitted head, per body height in metres. No joint and no hair bears on that scale."""
_MOST_OVERSHOOT = 0.5
"""Beyond either end of a slider."""
_LEAST_RESOLUTION = 0.5


@dataclass(frozen=True)
class Features:
    body: BodyFit | None
    face: FaceFit | None
    guesses: dict[str, float]
    """For each slider of the regions that are like a person's, even if clothes or a coarse mesh hardly show it."""
    sliders: dict[str, float]
    """Those that count as measured, from 0 to 1."""


def features_of(humanoid: Humanoid, given: Values) -> Features:
    """`given` has the age, if that is known."""
    values = {name: SCALES[name].slider_at(size) for name, size in sizes_of(humanoid).items()}
    resolutions = dict.fromkeys(values, 1.0)
    body = body_fit.fit_body(humanoid, given)
    face = None
    if body:
        build = {name: _clipped(body.estimate.values[name]) for name in SHAPING_THE_FACE}
        face = face_fit.fit_face(humanoid, {**given, **build})
    else:
        values.pop("KneeAngle", None)
    for fit, regions in ((body, body_fit.SLIDER_REGIONS), (face, face_fit.SLIDER_REGIONS)):
        if fit:
            values |= {name: fit.estimate.values[name] for name in regions if fit.confidence[regions[name]] > SURE}
            resolutions |= fit.estimate.resolutions
    if face and "HeadWidth" in values:
        values["HeadSize"] = HEAD_SCALE.slider_at(face.scale / measuring.height_of(humanoid.avatar, humanoid))
        resolutions["HeadSize"] = resolutions["HeadWidth"]
    # What is far beyond a slider's ends, as on a cartoon, says nothing of a person.
    guesses = {name: value for name, value in values.items() if abs(value - _clipped(value)) < _MOST_OVERSHOOT}
    sliders = {name: _clipped(value) for name, value in guesses.items() if resolutions[name] > _LEAST_RESOLUTION}
    return Features(body, face, guesses, sliders)


def implied_head_size(values: Values) -> dict[str, float]:
    """Empty, or the "HeadSize" of the generator's person, if the values have every slider of the face."""
    if not all(name in values for name in face_fit.SLIDER_REGIONS if name not in base.FEATURES):
        return {}
    natural_height = person.points_of(values)[base.quads_of("body"), 2].max()
    return {"HeadSize": _clipped(HEAD_SCALE.slider_at(1 / natural_height))}


def _clipped(slider: float) -> float:
    return min(max(slider, 0), 1)


def sliders_of(humanoid: Humanoid) -> dict[str, float]:
    """From 0 to 1. What cannot be measured is left out."""
    return features_of(humanoid, stated_age(humanoid)).sliders


def stated_age(humanoid: Humanoid) -> dict[str, float]:
    """Empty, or its "Age". The shape says too little of it, so it is never measured."""
    for texts in humanoid.avatar.characteristics.appearance.values():
        try:
            years = float(texts.get("Age", "").replace(",", "."))
        except ValueError:
            continue
        if AGES[0] <= years <= AGES[1]:
            return {"Age": years}
    return {}


def sizes_of(humanoid: Humanoid) -> dict[str, float]:
    """For `SCALES`, in body heights. What cannot be found is left out."""
    sizes = {"KneeAngle": _knees_inwards(humanoid)}
    hand = measuring.body_points(humanoid, *(role for role in measuring.HANDS if role.startswith("left")))
    if len(hand):
        wrist = humanoid.at("leftHand") @ humanoid.axes
        sizes["HandSize"] = float(length(hand - wrist).max())
    feet = measuring.body_points(humanoid, *measuring.FEET)
    if len(feet):
        sizes["FootSize"] = float(np.ptp(feet[:, 1]))
    height = measuring.height_of(humanoid.avatar, humanoid)
    return {name: size / height for name, size in sizes.items()} if height else {}


def _knees_inwards(humanoid: Humanoid) -> float:
    """How far the knees lie inside the lines from hip to ankle, in the avatar's units."""
    distances = []
    for side, sign in SIDE_SIGNS.items():
        hip, knee, ankle = (humanoid.at(side + part) @ humanoid.axes for part in LEG)
        along = dot(knee - hip, ankle - hip) / (dot(ankle - hip, ankle - hip) or 1)
        distances.append(sign * (hip + along * (ankle - hip) - knee)[0])
    return float(np.mean(distances))
