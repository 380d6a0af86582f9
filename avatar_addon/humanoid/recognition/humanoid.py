"""An avatar whose bones have a humanoid's roles."""

import numpy as np

from ...geometry.arrays import Array, length
from ..plans import HUMANOID
from ..roles import SIDES
from .figure import Figure, snapped

_UP_SNAP_COSINE = float(np.cos(np.radians(20)))


class Humanoid(Figure):
    plan = HUMANOID

    def limb_length(self, parts: tuple[str, ...]) -> float:
        """From the first joint to the last, as the mean of both sides."""
        joints = np.array([[self.at(side + part) for part in parts] for side in SIDES])
        return float(length(np.diff(joints, axis=1)).sum() / len(SIDES))

    def _left_and_up(self) -> tuple[Array, Array]:
        left = np.sum([self.at("left" + part) - self.at("right" + part) for part in ("UpperLeg", "UpperArm")], axis=0)
        return left, snapped(self.between("UpperArm") - self.between("Foot"), _UP_SNAP_COSINE)
