"""The person that a sidecar's parameters describe. The generator builds it, and the fits look for it.

`Values` are by MPEG-V's names. Age is in years, and all others are sliders from 0 to 1, which may be extrapolated.
"""

from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np

from ...geometry.arrays import Array
from . import base
from .base import NEUTRAL

Values = Mapping[str, float]

USUAL_YEARS = 27.0
_FRIENDLY_SLIDERS = {"MouthCorner": 0.14, "EyeSize": 0.14}
_AT_EASE_SHAPES = {"mouthClose": 0.045, "mouthSmileLeft": 0.12, "mouthSmileRight": 0.12, "browInnerUp": 0.12}
"""Both are added, since the base's own face is glum."""
_HEAVY_SLIDERS = {
    "WaistGirth": 1.1,
    "HipGirth": 0.6,
    "ChestGirth": 0.5,
    "BellySize": 0.3,
    "NeckThickness": 0.5,
    "Cheeks": 0.4,
}
"""What each gains per unit of build above the average, since the base's own heaviest is only plump."""
_BUILD = ("Masculinity", "Age", "BodyFat", "TorsoMuscles", *base.FEATURES)
"""These mix the targets of whole bodies."""
_SLIDER_STEP = 0.1
"""Of the central differences. It is wide, so as to round off the corner that each slider has at its middle."""


def usual(name: str) -> float:
    """The value of a parameter that is not stated."""
    if name in base.FEATURES:
        return 1 / len(base.FEATURES)
    return USUAL_YEARS if name == "Age" else NEUTRAL


def points_of(values: Values) -> Array:
    """(V, 3) in metres, at its natural height and standing on the origin."""
    return base.shaped(*_base_arguments(values)) + _at_ease()


def _base_arguments(values: Values) -> tuple[float, float, dict[str, float]]:
    sliders = dict(values)
    heaviness = max(0, sliders.get("BodyFat", NEUTRAL) - NEUTRAL)
    for name, gain in _HEAVY_SLIDERS.items():
        sliders[name] = sliders.get(name, NEUTRAL) + gain * heaviness
    for name, gain in _FRIENDLY_SLIDERS.items():
        value = sliders.get(name, NEUTRAL)
        sliders[name] = max(value, min(1, value + gain))
    return sliders.get("Masculinity", NEUTRAL), sliders.get("Age", USUAL_YEARS), sliders


@cache
def _at_ease() -> Array:
    """(V, 3) offsets."""
    return np.sum([weight * base.face_shape(name) for name, weight in _AT_EASE_SHAPES.items()], axis=0)


class Sample:
    """Some of the person's points, for the many evaluations of a fit. They are in metres, and stand on no floor."""

    def __init__(self, vertices: Array) -> None:
        """`vertices` are (S,) numbers of the base's points."""
        self.vertices = vertices
        self._unshaped = (base.unshaped() + _at_ease())[vertices]
        self._targets: dict[str, Array] = {}

    def points(self, values: Values) -> Array:
        """(S, 3)"""
        return self._unshaped + self._sum(_weights(values))

    def slopes(self, values: Values, names: Sequence[str]) -> Array:
        """(K, S, 3) the points' movement per unit of each of K sliders."""
        slopes = []
        for name in names:
            value = values.get(name, usual(name))
            above, below = (
                _weights_that_vary(values, name, each) for each in (value + _SLIDER_STEP, value - _SLIDER_STEP)
            )
            changes = {target: above.get(target, 0) - below.get(target, 0) for target in above | below}
            slopes.append(self._sum(changes) / (2 * _SLIDER_STEP))
        return np.array(slopes)

    def _sum(self, weights: dict[str, float]) -> Array:
        """(S, 3) of the targets with these weights."""
        total = np.zeros(self._unshaped.shape, np.float32)
        for name, weight in weights.items():
            if weight:
                if name not in self._targets:
                    self._targets[name] = base.stored_target(name)[self.vertices].astype(np.float32)
                total += np.float32(weight) * self._targets[name]
        return total


def _weights(values: Values) -> dict[str, float]:
    return base.target_weights(*_base_arguments(values))


def _weights_that_vary(values: Values, name: str, value: float) -> dict[str, float]:
    """With one parameter at a new value. Targets that it has no bearing on may be left out, which is quicker."""
    gender, age, sliders = _base_arguments({**values, name: value})
    if name in _BUILD:
        return base.target_weights(gender, age, sliders)
    return base.slider_weights(gender, {name: sliders[name]})
