"""Place the joints in the volume of an animal that stands on four legs, with z up and x to the side.

The legs are what lies between the floor and the belly, in two groups along the body. Their joints lie at the shares
that artists use, which were read from six rigs of foxes, dogs, cats, horses and bears. Levels are above the floor.
"""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from ...geometry.arrays import Array, components, length
from ...geometry.polylines import arc_lengths, points_along
from ...humanoid.roles import SIDE_SIGNS, SIDES
from ...model.skeleton import Skeleton
from .bones import Bone, with_bones
from .figure import NoBodyError
from .volume import Volume

_TRUNK = ("hips", "spine", "chest", "neck", "head", "headEnd")
_LEG_PARTS = ("UpperLeg", "LowerLeg", "Foot", "Toes", "ToesEnd")
_LEGS = tuple(side + end for end in ("Front", "Back") for side in SIDES)
NAMES = (*_TRUNK, "jaw", "jawEnd", *(leg + part for leg in _LEGS for part in _LEG_PARTS))

# In heights of the whole animal.
_SHINS = (0.04, 0.14)  # the slab in which the legs are counted
_LEAST_BELLY = 0.12
_LEAST_WHEELBASE = 0.2
_MIDLINE_HALF_WIDTH = 0.03

_LEAST_LEG_SHARE = 0.08  # of the slab's voxels
_MOST_LEGLESS_SHARE = 0.25  # of them, outside the two groups
_MOST_LEG_DEPTH = 0.8  # of the way between the groups
_LEAST_TRUNK_FILL = 0.9  # of that way has a trunk over it
_LEAST_TRUNK_THICKNESS = 0.15  # of the back's level

# From the belly to the back.
_SPINE_LEVEL = 0.55
_UPPER_LEG_LEVELS = {"Front": 0.33, "Back": 0.48}
# Of the upper leg's level: the lower leg, the foot and the toes.
_JOINT_LEVELS = {"Front": (0.545, 0.14, 0.04), "Back": (0.68, 0.36, 0.07)}
# In levels of the back, backwards from the middle of the leg under the belly.
_UPPER_LEG_BEHIND = {"Front": -0.07, "Back": 0.02}
_STIFLE_BEHIND = -0.06
_HIPS_BEHIND_LEGS = 0.04
_CHEST_BEHIND_LEGS = 0.1
_HEAD_BEHIND_EARS = 0.08

_UNDER_BELLY = 0.85
_HEAD_SHARES = (0.33, 0.62)  # from the nose to the chest
_NECK_SHARE = 0.6  # from the head to the chest
_JAW_FORWARDS = 0.2  # from the head to the nose
_JAW_DROP = 0.12  # of that distance
_CHIN_REACH = 0.6  # of that distance: the chin is the lowest of what lies so far out
_TIP_PERCENTILE = 10
_SLICE_CELLS = 1.1

_USUAL_FACING_WEIGHT = 0.5
_HIGHER_END_WEIGHT = 3.0
_WIDER_END_WEIGHT = 1.5
_TOES_WEIGHT = 8.0


class _Animal:
    """It raises `NoBodyError` for a solid that does not stand on four legs."""

    def __init__(self, volume: Volume) -> None:
        self.volume = volume
        self.points = volume.points
        self.y = self.points[:, 1]
        self.floor = float(self.points[:, 2].min())
        self.level = self.points[:, 2] - self.floor
        self.height = float(self.level.max())
        in_shins = (self.level >= _SHINS[0] * self.height) & (self.level <= _SHINS[1] * self.height)
        if not in_shins.any():
            raise NoBodyError("it does not stand on four legs")
        self.middle = float(self.points[in_shins, 0].min() + self.points[in_shins, 0].max()) / 2
        self.aside = self.points[:, 0] - self.middle
        self.on_midline = np.abs(self.aside) <= max(_MIDLINE_HALF_WIDTH * self.height, volume.step)
        self.front, self.back = self._leg_groups(in_shins)
        """The y of each pair of legs."""
        self.belly, self.top = self._trunk_levels()

    def _leg_groups(self, in_shins: Array) -> tuple[float, float]:
        """The two largest runs of filled slices along the body that have a leg on either side."""
        slices = self.volume.places[in_shins, 1]
        is_filled = np.bincount(slices) > 0
        runs = np.cumsum(np.diff(is_filled, prepend=False) & is_filled)[slices]
        # A tail on the floor lies in the middle, where a pair of legs has its gap.
        weights = np.bincount(runs, np.abs(self.aside[in_shins]))
        largest = np.argsort(-weights)[:2]
        shares = weights[largest] / max(weights.sum(), self.volume.step)
        if len(largest) < 2 or shares.min() < _LEAST_LEG_SHARE or 1 - shares.sum() > _MOST_LEGLESS_SHARE:
            raise NoBodyError("it does not stand on four legs")
        groups = [self.y[in_shins][runs == run] for run in np.sort(largest)]
        front, back = (float(group.mean()) for group in groups)
        is_slim = max(np.ptp(group) for group in groups) < _MOST_LEG_DEPTH * (back - front)
        if back - front < _LEAST_WHEELBASE * self.height or not is_slim:
            raise NoBodyError("it does not stand on four legs")
        return front, back

    def _trunk_levels(self) -> tuple[float, float]:
        """Of the belly and of the back, half way between the legs."""
        between = self.on_midline & (self.y > self.front) & (self.y < self.back)
        filled = len(np.unique(self.volume.places[between, 1])) * self.volume.step / (self.back - self.front)
        in_middle = between & (np.abs(self.y - (self.front + self.back) / 2) <= self.volume.step)
        if filled < _LEAST_TRUNK_FILL or not in_middle.any():
            raise NoBodyError("it has no trunk between its legs")
        belly = float(self.level[in_middle].min())
        rear = between & (self.y >= (self.front + self.back) / 2 - self.volume.step)
        front = between & (self.y <= (self.front + self.back) / 2 + self.volume.step)
        top = float(min(self.level[rear].max(), self.level[front].max()))  # the neck rises at one end
        if belly < _LEAST_BELLY * self.height or top - belly < _LEAST_TRUNK_THICKNESS * top:
            raise NoBodyError("it has no trunk between its legs")
        return belly, top

    def level_in_trunk(self, share: float) -> float:
        return self.belly + share * (self.top - self.belly)

    def leg(self, side: str, end: str) -> Array:
        """(N,) the voxels near that leg, under the belly."""
        own = self.front if end == "Front" else self.back
        is_near = np.abs(self.y - own) < (self.back - self.front) / 2
        chosen = is_near & (SIDE_SIGNS[side] * self.aside > 0) & (self.level <= _UNDER_BELLY * self.belly)
        # A tail or a head may hang as low, but does not go on down to the foot.
        edges = self.volume.edges
        labels = components(len(chosen), *edges[chosen[edges].all(axis=1)].T)
        in_foot = chosen & (self.level <= _SHINS[1] * self.height)
        return chosen & (labels == np.bincount(labels[in_foot], minlength=1).argmax())

    def centre(self, chosen: Array, level: float) -> Array:
        """(3,) at that level, over the middle of the nearest slice through the voxels of an (N,) mask."""
        if not chosen.any():
            raise NoBodyError("it does not stand on four legs")
        gaps = np.where(chosen, np.abs(self.level - level), np.inf)
        in_slice = gaps <= gaps.min() + _SLICE_CELLS * self.volume.step
        x, y, _ = np.average(self.points[in_slice], axis=0, weights=self.volume.depths[in_slice] ** 2)
        return np.array([x, y, self.floor + level])


def faces_backwards(volume: Volume) -> bool:
    """Whether the head is towards +y. A head is higher and wider than a tail, and toes point its way."""
    animal = _Animal(volume)
    is_near_spine = np.abs(animal.aside) < animal.top / 2
    ends = [is_near_spine & (animal.y < animal.front), is_near_spine & (animal.y > animal.back)]
    if not (ends[0].any() and ends[1].any()):
        return False
    heights = [animal.level[end].max() / animal.top for end in ends]
    beyond = (animal.back - animal.front) / 3
    tips = [is_near_spine & (animal.y < animal.front - beyond), is_near_spine & (animal.y > animal.back + beyond)]
    widths = [np.abs(animal.aside[tip]).max(initial=0) / animal.top for tip in tips]
    legs = [animal.leg(side, end) for side in SIDES for end in ("Front", "Back")]
    toes = np.mean([(animal.centre(leg, 0) - animal.centre(leg, animal.belly / 3))[1] for leg in legs]) / animal.top
    evidence = _HIGHER_END_WEIGHT * np.diff(heights)[0] + _WIDER_END_WEIGHT * np.diff(widths)[0] + _TOES_WEIGHT * toes
    return bool(evidence > _USUAL_FACING_WEIGHT)


def joints_in(volume: Volume) -> dict[str, Array]:
    """(3,) by `NAMES`, for an animal that faces -y."""
    animal = _Animal(volume)
    joints: dict[str, Array] = {}
    for side in SIDES:
        for end in ("Front", "Back"):
            joints |= {
                side + end + part: point for part, point in zip(_LEG_PARTS, _leg(animal, side, end), strict=True)
            }

    def on_spine(end: str, behind: float) -> Array:
        y = np.mean([joints[side + end + "UpperLeg"][1] for side in SIDES]) + behind * animal.top
        return np.array([animal.middle, y, animal.floor + animal.level_in_trunk(_SPINE_LEVEL)])

    hips = on_spine("Back", _HIPS_BEHIND_LEGS)
    chest = on_spine("Front", _CHEST_BEHIND_LEGS)
    return joints | {"hips": hips, "spine": (hips + chest) / 2, "chest": chest} | _head(animal, chest)


def _leg(animal: _Animal, side: str, end: str) -> list[Array]:
    voxels = animal.leg(side, end)
    top = animal.level_in_trunk(_UPPER_LEG_LEVELS[end])
    upper = animal.centre(voxels, top)
    lower, foot, toes = (animal.centre(voxels, share * top) for share in _JOINT_LEVELS[end])
    upper[1] += _UPPER_LEG_BEHIND[end] * animal.top
    if end == "Back":
        lower[1] += _STIFLE_BEHIND * animal.top
    sole = voxels & (animal.level <= max(toes[2] - animal.floor, animal.level[voxels].min()) + animal.volume.step)
    tip = np.array(
        [toes[0], min(np.percentile(animal.y[sole], _TIP_PERCENTILE), toes[1] - animal.volume.step), toes[2]]
    )
    return [upper, lower, foot, toes, tip]


def _head(animal: _Animal, chest: Array) -> dict[str, Array]:
    """Neck, head and jaw, on the middle line from the nose to the chest. The head's joint is by the ears."""
    points = animal.points
    volume = animal.volume
    ahead = (animal.y < chest[1]) & (np.abs(animal.aside) < animal.top / 2) & (animal.level > animal.belly / 2)
    on_profile = np.flatnonzero(ahead & animal.on_midline)
    if not len(on_profile):
        raise NoBodyError("it has no head")
    nose = points[on_profile[animal.y[on_profile] <= animal.y[on_profile].min() + volume.step]].mean(axis=0)
    from_nose, _ = volume.distances(np.where(length(points - nose) <= length(points - nose).min(), 0, np.inf))
    reach = from_nose[length(points - chest).argmin()]
    shells = [ahead & (np.abs(from_nose - distance) < volume.step) for distance in np.linspace(0, reach, 16)[1:-2]]
    middles = [np.average(points[shell], axis=0, weights=volume.depths[shell] ** 2) for shell in shells if shell.any()]
    line = np.array([nose, *middles, chest])
    line[:, 0] = animal.middle

    ears_y = animal.y[ahead & (animal.level >= animal.level[ahead].max() - volume.step)].mean()
    shares = arc_lengths(line) / arc_lengths(line)[-1]
    share = np.interp(ears_y + _HEAD_BEHIND_EARS * animal.top, np.maximum.accumulate(line[:, 1]), shares)
    share = np.clip(share, *_HEAD_SHARES)
    head, neck = points_along(line, np.array([share, share + _NECK_SHARE * (1 - share)]))
    size = length(line[0] - head)
    muzzle = points[ahead & animal.on_midline & (length(points - line[0]) < _CHIN_REACH * size)]
    chin = muzzle[(muzzle[:, 2] + muzzle[:, 1] / 2).argmin()] * (0, 1, 1) + (animal.middle, 0, volume.step)
    jaw = head + _JAW_FORWARDS * (line[0] - head) - (0, 0, _JAW_DROP * size)
    return {"neck": neck, "head": head, "headEnd": line[0], "jaw": jaw, "jawEnd": chin}


def skeleton_of(joints: Mapping[str, Array]) -> Skeleton:
    """From (3,) places by `NAMES`."""
    chains: list[tuple[str | None, tuple[str, ...]]] = [(None, _TRUNK), ("head", ("jaw", "jawEnd"))]
    chains += [("chest" if "Front" in leg else "hips", tuple(leg + part for part in _LEG_PARTS)) for leg in _LEGS]
    bones = []
    for parent, names in chains:
        above = parent
        for name, following in pairwise(names):
            bones.append(Bone(name, above, joints[name], joints[following]))
            above = name
    return with_bones(Skeleton(), bones)
