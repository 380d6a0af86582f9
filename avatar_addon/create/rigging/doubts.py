"""Check a new rig by bending each joint, and say which ones look wrong."""

import numpy as np

from ...geometry import rotations
from ...geometry.arrays import Array, length
from ...model.skeleton import Skeleton
from .volume import Volume

_BEND_RADIANS = np.radians(45)
_TESTED = ("UpperArm", "LowerArm", "Hand", "UpperLeg", "LowerLeg", "Foot", "head", "tail1")

# In heights of the body.
_TORN_GROWTH = 0.07
_OUTSIDE = 0.025

_TORN_FACTOR = 3  # of its own length
_LEAST_TORN_EDGES = 4
_LEAST_WEIGHT = 0.3  # that a bone must have somewhere


def doubts_about(skeleton: Skeleton, volume: Volume, points: Array, edges: Array, weights: Array) -> dict[str, str]:
    """By bone: what is wrong, as a clause. The surface has (P, 3) points, (E, 2) edges and (P, B) weights."""
    height = np.ptp(points[:, 2])
    lengths = length(points[edges[:, 0]] - points[edges[:, 1]])
    doubts = {}
    for bone, name in enumerate(skeleton.names):
        if not name.endswith(_TESTED):
            continue
        joint = skeleton.heads[bone]
        share = weights[:, skeleton.subtree(bone)].sum(axis=1)
        if length(volume.points - joint).min() > max(_OUTSIDE * height, 2 * volume.step):
            doubts[name] = "lies outside the mesh"
        elif share.max() < _LEAST_WEIGHT:
            doubts[name] = "moves nothing"
        elif _tears(points - joint, edges, share, lengths, height):
            doubts[name] = "tears the mesh when it bends"
    return doubts


def _tears(arms: Array, edges: Array, share: Array, lengths: Array, height: float) -> bool:
    """Whether edges grow far too long as the (P,) share of each point turns about the origin of (P, 3) `arms`."""
    is_mixed = share[edges[:, 0]] != share[edges[:, 1]]
    edges = edges[is_mixed]
    longest = np.maximum(_TORN_FACTOR * lengths[is_mixed], lengths[is_mixed] + _TORN_GROWTH * height)
    for turn in rotations.to_matrix(rotations.from_vector(_BEND_RADIANS * np.vstack([np.eye(3), -np.eye(3)]))):
        bent = arms[edges] + share[edges, None] * (arms[edges] @ (turn - np.eye(3)).T)
        if (length(bent[:, 0] - bent[:, 1]) > longest).sum() >= _LEAST_TORN_EDGES:
            return True
    return False
