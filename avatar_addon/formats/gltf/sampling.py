"""Add samples between a clip's frames, where a straight blend from one to the next strays from the file's curves."""

import numpy as np

from ...animation.keys import SLERP_GAP, levers_of
from ...core import limits
from ...geometry.arrays import Array, length, unit
from ...geometry.rotations import without_flips
from ...model.avatar import Avatar
from ...model.mesh import Mesh
from .channels import Channel
from .rig import Rig
from .terms import TRANSFORM_PATHS

_CUBIC_MM = 0.1
"""How far one cubic channel may stray. Every player shows that, and the errors along a limb add up."""
_LINEAR_MM = 0.5
"""How far one linear turn may stray. Only Blender shows that, since it blends quaternions and does not slerp."""
_MOST_HALVINGS = 5
_PROBES = (0.25, 0.5, 0.75)
"""Fractions of an interval. A blended turn is right in the middle, and furthest off near the quarters."""
_SHORTEST_FRAMES = 1 / 16
"""A shorter interval is not split."""
_QUATERNION_TO_RADIANS = 2


class Refiner:
    """It knows how far a change in each channel moves the avatar, which is given without its clips."""

    def __init__(self, avatar: Avatar, rig: Rig, meshes: dict[int, Mesh]) -> None:
        self._avatar = avatar
        self._rig = rig
        self._meshes = meshes
        self._levers = levers_of(avatar).bones if rig.bone_nodes else np.zeros(0)

    def refined(self, channels: list[Channel], frames: Array, seconds: Array) -> tuple[Array, Array]:
        """A clip's (F,) frames and their (F,) times, with the intervals halved that need it."""
        curved = [each for each in channels if _may_stray(each, self._reach_mm(each))]
        pending = np.arange(len(frames) - 1)
        for _ in range(_MOST_HALVINGS):
            pending = pending[np.diff(frames)[pending] >= _SHORTEST_FRAMES]
            if not len(pending):
                break
            strays = np.zeros(len(pending), bool)
            for channel in curved:
                deviations = _deviations(channel, seconds[pending], seconds[pending + 1])
                strays |= deviations * self._reach_mm(channel) > (_CUBIC_MM if channel.is_cubic else _LINEAR_MM)
            split = pending[strays]
            limits.FRAMES.check(len(frames) + len(split), "A clip")
            frames = np.insert(frames, split + 1, (frames[split] + frames[split + 1]) / 2)
            seconds = np.insert(seconds, split + 1, (seconds[split] + seconds[split + 1]) / 2)
            first_halves = split + np.arange(len(split))
            pending = np.union1d(first_halves, first_halves + 1)
        return frames, seconds

    def _reach_mm(self, channel: Channel) -> float:
        """The most that a vertex moves when the channel's value changes by one."""
        rig = self._rig
        if channel.path == "weights" and channel.node in self._meshes:
            keys = self._meshes[channel.node].shape_keys
            reach = max((length(key.offsets).max(initial=0) for key in keys), default=0)
        elif channel.path not in TRANSFORM_PATHS or channel.node not in rig.names:
            reach = 0
        elif channel.path == "translation":
            reach = length(rig.world[rig.nodes.parents[channel.node], :3, :3].T).max()
        elif channel.path == "rotation":
            reach = _QUATERNION_TO_RADIANS * self._levers[rig.carriers[channel.node]]
        else:
            own_scale = length(rig.local[channel.node, :3, :3].T).max()
            reach = self._levers[rig.carriers[channel.node]] / (own_scale or 1)
        return float(reach / self._avatar.mm)


def _may_stray(channel: Channel, reach_mm: float) -> bool:
    """A quick test on its keys alone, which spares most channels the sampling."""
    if channel.is_cubic:
        return reach_mm > 0
    if channel.path != "rotation" or channel.stepped:
        return False
    chords = length(np.diff(without_flips(channel.key_values), axis=0))
    return bool(SLERP_GAP * chords.max(initial=0) ** 3 * reach_mm > _LINEAR_MM)


def _deviations(channel: Channel, starts: Array, ends: Array) -> Array:
    """(N,) how far a channel is from a straight blend, in its own units, between (N,) pairs of times."""
    fractions = np.array([0, *_PROBES, 1])[:, None]
    times = starts + (ends - starts) * fractions
    values = channel.at(times.ravel()).reshape(*times.shape, -1)
    if channel.path == "rotation":
        values = without_flips(values)
    blended = values[0] + (values[-1] - values[0]) * fractions[..., None]
    if channel.path == "rotation":
        blended = unit(blended)
    return np.asarray(np.linalg.norm(blended - values, axis=-1).max(axis=0))
