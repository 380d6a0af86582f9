"""What moving a four-legged animal needs to know of it: its chains of bones, each with any number of them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..geometry.arrays import TINY, Array, length
from .measuring import body_points
from .plans import TAIL
from .recognition.figure import Figure
from .walker import Walker

_LEAST_LEG = 1e-3  # of the avatar's size, for a bone map that puts the legs' tops on the floor
_SPACING = 1e-6  # so that places rise strictly


@dataclass(frozen=True)
class Chain:
    bones: list[int]
    places: Array
    """(K,) of the bones' middles along it, ascending from 0 to 1."""


class Animal(Walker):
    """Its leg length is how high the legs' tops stand, which does not depend on how a rig divides a leg."""

    def __init__(self, figure: Figure) -> None:
        legs = figure.plan.legs
        up = figure.axes[:, 2]
        paws = [leg + part for leg in legs for part in ("Foot", "Toes")]
        heights = np.append(body_points(figure, *paws)[:, 2], figure.heads[figure.region(*paws)] @ up)
        tops = np.mean([figure.at(leg + "UpperLeg") @ up for leg in legs])
        super().__init__(figure, max(float(tops - heights.min()), _LEAST_LEG * figure.avatar.size))
        self.frames = dict.fromkeys(self.roles, figure.axes)

    def middle(self, skinning: Array) -> Array:
        return self.girdle(skinning, self.legs)

    @cached_property
    def chains(self) -> dict[str, Chain]:
        """The "trunk", the "neck" from the chest to the head, each leg, and the "tail" if it has one."""
        hips = self.roles["hips"]
        trunk = self._line(hips, self.roles.get("chest", hips))
        neck = [bone for bone in self._line(hips, self.roles["head"]) if bone not in trunk]
        chains = {"trunk": self._pinned(trunk), "neck": self._pinned([trunk[-1], *neck])}
        for leg in self.legs:
            paw = self.roles.get(leg + "Toes", self.roles[leg + "Foot"])
            chains[leg] = self._chain(self._line(self.roles[leg + "UpperLeg"], self.tree.chain(paw)[-1]))
        tail = [self.roles[role] for role in TAIL if role in self.roles]
        if tail:
            chains["tail"] = self._chain(self._line(tail[0], self.tree.chain(tail[-1])[-1]))
        return chains

    def _line(self, top: int, end: int) -> list[int]:
        """The bones from one to another that it carries."""
        line = [end]
        while line[-1] != top and self.carriers[line[-1]] >= 0:
            line.append(int(self.carriers[line[-1]]))
        return line[::-1]

    def _chain(self, bones: list[int]) -> Chain:
        joints = self.skeleton.heads[bones]
        to_last_skin = length(self.tree.centres[bones[-1]] - joints[-1])
        spans = np.append(length(np.diff(joints, axis=0)), 2 * to_last_skin)
        middles = np.cumsum(spans) - spans / 2
        return Chain(bones, middles / max(spans.sum(), TINY) + _SPACING * np.arange(len(bones)))

    def _pinned(self, bones: list[int]) -> Chain:
        """With its first bone at 0 and its last at 1, so that hips, chests and heads of two bodies turn alike."""
        if len(bones) == 1:
            return Chain(bones, np.array([0.5]))
        places = self._chain(bones).places
        return Chain(bones, (places - places[0]) / np.ptp(places))
