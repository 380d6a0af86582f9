"""A rig that was built in another unit, and brought to metres by the scale of its root bone."""

from dataclasses import dataclass

import numpy as np

from ...geometry.arrays import Array
from .component import Component, Vector, vector

_POSSIBLE_SCALES = (1e-6, 1e6)
_RECOGNISED_SCALES = (1e-5, 1e5)
_POSE_SCALES = (0.11, 9)
"""A root whose scale lies between these is only posed. A tenth and ten are already units."""
_MOST_UNEVENNESS = 1.001
"""The largest of a root's three scales over the least."""


@dataclass(frozen=True)
class RootUnit(Component):
    """The avatar itself is in metres. glTF and .blend get the rig as it came, so that clips made for it still fit."""

    scale: float = 1.0
    shift: Vector = (0.0, 0.0, 0.0)
    """From where the root stands to where it rests in the source's own unit."""

    def inverted(self) -> "RootUnit":
        return RootUnit(1 / self.scale, vector(-np.array(self.shift)))

    def __post_init__(self) -> None:
        if not _is_between(self.scale, _POSSIBLE_SCALES):
            raise ValueError("a unit must be a positive length")

    @staticmethod
    def of(scales: Array, shift: Array) -> "RootUnit":
        """From a root's (3,) scales and (3,) shift. A scale near 1 is a pose, and no unit."""
        is_recognised = all(_is_between(scale, _RECOGNISED_SCALES) for scale in scales)
        is_even = scales.max() < _MOST_UNEVENNESS * scales.min()
        if not is_recognised or not is_even or _is_between(scales.mean(), _POSE_SCALES):
            return RootUnit()
        return RootUnit(float(f"{scales.mean():.5g}"), vector(shift))


def _is_between(value: float, bounds: tuple[float, float]) -> bool:
    low, high = bounds
    return low < value < high
