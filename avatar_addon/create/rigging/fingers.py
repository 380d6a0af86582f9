"""Find the fingers of a hand where they are apart, and share the hand's weight among them."""

from dataclasses import dataclass

import numpy as np

from ...geometry.arrays import Array, dot, length, unit
from ...geometry.signals import fade
from ...humanoid.roles import FINGERS
from .volume import Branch, Volume

_CELLS = 72


@dataclass(frozen=True)
class Hand:
    volume: Volume
    fingers: dict[str, tuple[Array, Branch]]
    """By name: its (4, 3) joints and tip."""

    def shares(self, points: Array) -> Array:
        """(N, 3 F) how much of the hand's weight each point gives to each finger's bones."""
        owners = np.full(len(self.volume.points) + 1, -1)
        for number, (_, branch) in enumerate(self.fingers.values()):
            owners[branch.voxels] = number
        own, columns, gaps = owners[self.volume.voxels_at(points)], [], []
        for joints, branch in self.fingers.values():
            spans, radius = np.diff(joints, axis=0), float(np.median(branch.radii))
            ways = unit(spans + np.vstack([spans[0], spans[:-1]]))
            beyond = fade(dot(points[:, None] - joints[:3], ways) / radius / (1.6, 0.9, 0.8), -1, 1)
            columns.append(-np.diff(np.minimum.accumulate(beyond, axis=1), append=0))
            along = (dot(points[:, None] - joints[:3], spans) / dot(spans, spans)).clip(0, 1)
            gaps.append(length(points[:, None] - joints[:3] - along[..., None] * spans).min(axis=1) / radius)
        nearness = 1 / (np.array(gaps) ** 6 + 1e-9)
        nearness = np.where(
            own >= 0,
            np.arange(len(gaps))[:, None] == own,
            nearness / nearness.sum(axis=0) * fade(np.array(gaps), 3.5, 1.8),
        )
        return np.hstack([column * near[:, None] for column, near in zip(columns, nearness, strict=True)])


def find_hand(corners: Array, wrist: Array, tip: Array) -> Hand | None:
    """None for one whose fingers lie together, as in a fist or a mitten."""
    reach, way = float(length(tip - wrist)), unit(tip - wrist)
    local = corners.mean(axis=1) - wrist
    own = corners[(local @ way > -0.1 * reach) & (length(local - 0.5 * reach * way) < 0.8 * reach)]
    own = own[np.ptp(own, axis=1).max(axis=1, initial=0) < reach]
    if len(own) < 60:
        return None
    volume = Volume.of(own, reach / _CELLS, is_closed=True)
    along = (volume.points - wrist) @ way
    branches = volume.branches(along < along.min() + 0.1 * reach)
    found = [_beyond_the_palm(branch, volume) for branch in branches if branch.length > 0.15 * reach]
    found = [
        each
        for each in found
        if len(each.line) > 2 and each.length > 0.12 * reach and np.median(each.radii) > 0.018 * reach
    ]
    if not 3 <= len(found) <= 5:
        return None
    thumb = min(found, key=lambda branch: float((branch.line[0] - wrist) @ way))
    others = sorted(
        (each for each in found if each is not thumb), key=lambda each: float(length(each.line[0] - thumb.line[0]))
    )
    fingers = {}
    for name, branch in zip(FINGERS, [thumb, *others], strict=False):
        web = branch.line[0]
        base = (
            wrist + 0.35 * (web - wrist)
            if branch is thumb
            else web - 0.3 * branch.length * unit(branch.line[2] - wrist)
        )
        line = np.vstack([base, branch.line])
        lengths = np.append(0, np.cumsum(length(np.diff(line, axis=0))))
        places = np.array([0, 0.42, 0.72, 1]) * lengths[-1]
        fingers[name] = np.column_stack([np.interp(places, lengths, column) for column in line.T]), branch
    return Hand(volume, fingers)


def _beyond_the_palm(branch: Branch, volume: Volume) -> Branch:
    """The longest finger's branch begins at the wrist."""
    usual = np.median(branch.radii[-max(3, len(branch.radii) // 3) :])
    start = int(np.flatnonzero(branch.radii > 1.45 * usual).max(initial=-1)) + 1
    start = min(start, len(branch.line) - 2)
    beyond = (volume.points[branch.voxels] - branch.line[start]) @ unit(branch.line[start + 1] - branch.line[start]) > 0
    return Branch(branch.line[start:], branch.radii[start:], branch.voxels[beyond])
