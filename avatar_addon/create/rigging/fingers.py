"""Find the fingers of a hand where they are apart, and share the hand's weight among them.

The hand gets a finer volume of its own, whose branches from the wrist are the fingers. The one that begins nearest to
the wrist is the thumb, and the others follow by their distance from it.
"""

from dataclasses import dataclass, replace

import numpy as np

from ...geometry.arrays import Array, dot, length, unit
from ...geometry.polylines import from_segments, points_along
from ...geometry.signals import fade
from ...humanoid.roles import FINGERS
from .volume import Branch, Volume

# In lengths of the hand, from the wrist to the tip.
_BEHIND_WRIST = 0.1
_HAND_RADIUS = 0.8  # round its middle
_WRIST_THICKNESS = 0.1
_LEAST_BRANCH_LENGTH = 0.15
_LEAST_FINGER_LENGTH = 0.12
_LEAST_FINGER_RADIUS = 0.018

_CELLS_ALONG_HAND = 72
_LEAST_TRIANGLES = 60
_LEAST_FINGERS = 3
_LEAST_RINGS = 3
_PALM_RADII = 1.45  # a ring that is so much wider than the finger's end belongs to the palm
_THUMB_BASE = 0.35  # from the wrist to the thumb's web
_KNUCKLE_BEHIND_WEB = 0.3  # of the finger's free length
_JOINT_SHARES = np.array([0, 0.42, 0.72, 1])  # from the knuckle to the tip

# In radii of the finger.
_BLEND_HALF_WIDTHS = (1.6, 0.9, 0.8)  # at each joint, from the knuckle on
_FULL_WEIGHT_GAP = 1.8
_NO_WEIGHT_GAP = 3.5

_FALLOFF_POWER = 6  # steep, so that a point between two fingers goes mostly with the nearer
_TINY = 1e-9


@dataclass(frozen=True)
class Finger:
    joints: Array
    """(4, 3) its three joints and its tip."""
    branch: Branch

    @property
    def radius(self) -> float:
        return float(np.median(self.branch.radii))

    def bone_weights(self, points: Array) -> Array:
        """(N, 3) for (N, 3) points. What they lack of 1 stays with the palm."""
        bones = np.diff(self.joints, axis=0)
        bisectors = unit(bones + np.vstack([bones[0], bones[:-1]]))
        past_joints = dot(points[:, None] - self.joints[:-1], bisectors) / self.radius
        beyond = fade(past_joints / _BLEND_HALF_WIDTHS, -1, 1)
        return -np.diff(np.minimum.accumulate(beyond, axis=1), append=0)

    def distances(self, points: Array) -> Array:
        """(N,) from (N, 3) points to its nearest bone, in its radii."""
        offsets = from_segments(points[:, None], self.joints[:-1], self.joints[1:])
        return length(offsets).min(axis=1) / self.radius


@dataclass(frozen=True)
class Hand:
    volume: Volume
    fingers: dict[str, Finger]

    def finger_weights(self, points: Array) -> Array:
        """(N, 3 F) how much of the hand's weight each of (N, 3) points gives to each finger's bones.

        A point in a finger's voxels is that finger's alone. Others are shared by their distances.
        """
        fingers = list(self.fingers.values())
        finger_of_voxel = np.full(len(self.volume.points) + 1, -1)  # the last is for points outside the volume
        for number, finger in enumerate(fingers):
            finger_of_voxel[finger.branch.voxels] = number
        owners = finger_of_voxel[self.volume.voxels_at(points)]
        by_voxel = np.arange(len(fingers))[:, None] == owners

        gaps = np.array([finger.distances(points) for finger in fingers])
        nearness = 1 / (gaps**_FALLOFF_POWER + _TINY)
        by_distance = nearness / nearness.sum(axis=0) * fade(gaps, _NO_WEIGHT_GAP, _FULL_WEIGHT_GAP)

        shares = np.where(owners >= 0, by_voxel, by_distance)
        weights = [finger.bone_weights(points) * share[:, None] for finger, share in zip(fingers, shares, strict=True)]
        return np.hstack(weights)


def find_hand(corners: Array, wrist: Array, tip: Array) -> Hand | None:
    """Among a body's (T, 3, 3) triangles. None for one whose fingers lie together, as in a fist or a mitten."""
    size = float(length(tip - wrist))
    direction = unit(tip - wrist)
    triangles = _triangles_of_hand(corners, wrist, direction, size)
    if len(triangles) < _LEAST_TRIANGLES:
        return None

    volume = Volume.of(triangles, size / _CELLS_ALONG_HAND, is_closed=True)
    along = (volume.points - wrist) @ direction
    branches = volume.branches(along < along.min() + _WRIST_THICKNESS * size)
    trimmed = [_beyond_the_palm(branch, volume) for branch in branches if branch.length > _LEAST_BRANCH_LENGTH * size]
    digits = [branch for branch in trimmed if _is_finger(branch, size)]
    if not _LEAST_FINGERS <= len(digits) <= len(FINGERS):
        return None

    thumb = min(digits, key=lambda branch: float((branch.line[0] - wrist) @ direction))
    others = [branch for branch in digits if branch is not thumb]
    others.sort(key=lambda branch: float(length(branch.line[0] - thumb.line[0])))
    fingers = {}
    for name, branch in zip(FINGERS, [thumb, *others], strict=False):
        web = branch.line[0]
        if branch is thumb:
            base = wrist + _THUMB_BASE * (web - wrist)
        else:
            base = web - _KNUCKLE_BEHIND_WEB * branch.length * unit(branch.line[_LEAST_RINGS - 1] - wrist)
        fingers[name] = Finger(points_along(np.vstack([base, branch.line]), _JOINT_SHARES), branch)
    return Hand(volume, fingers)


def _triangles_of_hand(corners: Array, wrist: Array, direction: Array, size: float) -> Array:
    from_wrist = corners.mean(axis=1) - wrist
    is_past_wrist = from_wrist @ direction > -_BEHIND_WRIST * size
    is_near = length(from_wrist - 0.5 * size * direction) < _HAND_RADIUS * size
    near = corners[is_past_wrist & is_near]
    return near[np.ptp(near, axis=1).max(axis=1, initial=0) < size]


def _is_finger(branch: Branch, hand_size: float) -> bool:
    return bool(
        len(branch.line) >= _LEAST_RINGS
        and branch.length > _LEAST_FINGER_LENGTH * hand_size
        and np.median(branch.radii) > _LEAST_FINGER_RADIUS * hand_size
    )


def _beyond_the_palm(branch: Branch, volume: Volume) -> Branch:
    """The longest finger's branch begins at the wrist."""
    end_rings = max(_LEAST_RINGS, len(branch.radii) // 3)
    finger_radius = np.median(branch.radii[-end_rings:])
    last_in_palm = int(np.flatnonzero(branch.radii > _PALM_RADII * finger_radius).max(initial=-1))
    start = min(last_in_palm + 1, len(branch.line) - 2)
    direction = unit(branch.line[start + 1] - branch.line[start])
    is_beyond = (volume.points[branch.voxels] - branch.line[start]) @ direction > 0
    return replace(branch.from_ring(start), voxels=branch.voxels[is_beyond])
