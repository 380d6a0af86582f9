"""A rig that was built in another unit, and brought to metres by the scale of its root bone."""

from dataclasses import dataclass

import numpy as np

from ...geometry.arrays import Array
from .component import Component, Vector, vector


@dataclass(frozen=True)
class RootUnit(Component):
    """The avatar itself is in metres. glTF and .blend get the rig as it came, so that clips made for it still fit."""

    scale: float = 1.0
    shift: Vector = (0.0, 0.0, 0.0)
    """From where the root stands to where it rests in the source's own unit."""

    def inverted(self) -> "RootUnit":
        return RootUnit(1 / self.scale, vector(-np.array(self.shift)))

    def __post_init__(self) -> None:
        if not 1e-6 < self.scale < 1e6:
            raise ValueError("a unit must be a positive length")

    @staticmethod
    def of(scales: Array, shift: Array) -> "RootUnit":
        """From a root's three scales. One near 1 is a pose, and no unit."""
        is_even = 1e-5 < scales.min() and scales.max() < min(1e5, 1.001 * scales.min())  # noqa: SIM300
        return (
            RootUnit(float(f"{scales.mean():.5g}"), vector(shift))
            if is_even and not 0.11 < scales.mean() < 9
            else RootUnit()
        )
