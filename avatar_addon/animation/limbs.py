"""Turn parts of a posed body.

`skinning` is (F, B, 4, 4) matrices from the rest pose into any space. Points, axes and distances are in that space.
A limb is named by the role of its `end`, such as "leftHand" or "rightFrontFoot".
"""

import numpy as np

from ..geometry import rotations, two_bones
from ..geometry.arrays import Array, length, unit
from ..humanoid.role_axes import bend_of
from ..humanoid.roles import ARM, LEG
from ..humanoid.walker import Walker
from ..model.clip import Clip, without_noise
from ..model.posing import bases_for

_STRAIGHTEST = 0.999
"""The longest span that a reach gives a limb, as a share of its two bones."""
_FOLD_MARGIN = 0.1
"""How far a reach stays from folding a limb flat, as a share of its lower bone."""
_HINGE_BIAS = 0.05
"""How much of the joint's usual bend is mixed into the lower bone's direction. It gives a straight limb a hinge."""
_LEAST_ANGLE = 1e-9
_LEAST_DISTANCE = 1e-7
"""Frames that would change by less than these are skipped."""
_NOISE_EXTENT = 0.05
"""The extent that `without_noise` is given, in leg lengths."""


def limb_of(end: str) -> tuple[str, ...]:
    """The three roles of the limb that ends in a hand or a foot."""
    parts = ARM if end.endswith("Hand") else LEG
    side = end.removesuffix(parts[-1])
    return tuple(side + part for part in parts)


def turn_about(skinning: Array, bones: Array, pivots: Array, turns: Array) -> None:
    """Turn the bones of these indices about (F, 3) pivots, in place. `turns` (F, 3) are axes times radians."""
    rows = np.flatnonzero(np.abs(turns).max(axis=1) > _LEAST_ANGLE)
    linear = rotations.to_matrix(rotations.from_vector(turns[rows]))
    shifts = pivots[rows] - np.einsum("fij,fj->fi", linear, pivots[rows])
    block = np.ix_(rows, bones)
    skinning[block] = rotations.affine(linear, shifts)[:, None] @ skinning[block]


def hinge(body: Walker, skinning: Array, end: str) -> Array:
    """(F, 3) the unit axis about which a limb's middle joint bends further."""
    upper, middle, _ = limb_of(end)
    top, joint, tip = (body.joint(skinning, role) for role in (upper, middle, end))
    usual_bend = unit(skinning[:, body.roles[middle], :3, :3] @ body.frames[middle] @ bend_of(upper))
    return unit(np.cross(unit(joint - top), unit(tip - joint) + _HINGE_BIAS * usual_bend))


def reach(body: Walker, skinning: Array, end: str, goals: Array) -> Array:
    """Bring a wrist or an ankle to (F, 3) goals, in place. Returns (F,) how far it stays from each.

    Two-bone IK: the middle joint bends until the limb spans the distance, and the whole limb then swings to the goal.
    The hand or the foot keeps its rotation.
    """
    upper, middle, _ = limb_of(end)
    rows = np.flatnonzero(length(goals - body.joint(skinning, end)) > _LEAST_DISTANCE)
    posed = skinning[rows]
    targets = goals[rows]
    top, joint, tip = (body.joint(posed, role) for role in (upper, middle, end))
    end_bones = body.carried_by(end)
    end_matrices = posed[:, end_bones]

    bend = _added_bend(length(joint - top), length(tip - joint), length(tip - top), length(targets - top))
    turn_about(posed, body.carried_by(middle), joint, hinge(body, posed, end) * bend[:, None])
    swing = rotations.to_vector(rotations.between(body.joint(posed, end) - top, targets - top))
    turn_about(posed, body.carried_by(upper), top, swing)

    reached = body.joint(posed, end)
    end_matrices[..., :3, 3] += (reached - tip)[:, None]
    posed[:, end_bones] = end_matrices
    skinning[rows] = posed
    shortfalls = np.zeros(len(goals))
    shortfalls[rows] = length(targets - reached)
    return shortfalls


def _added_bend(upper: Array, lower: Array, span: Array, wanted_span: Array) -> Array:
    """(F,) the radians that take two bones from one span to another. All arguments are (F,) lengths.

    A limb that is already straighter or more folded than a reach would make it may stay so.
    """
    shortest = np.minimum(span, np.abs(upper - lower) + _FOLD_MARGIN * lower)
    longest = np.maximum(span, _STRAIGHTEST * (upper + lower))
    new_span = wanted_span.clip(shortest, longest)
    return two_bones.bend_for(upper, lower, new_span) - two_bones.bend_for(upper, lower, span)


def as_clip(clip: Clip, body: Walker, skinning: Array) -> Clip:
    """The clip with its bones' tracks taken from skinning matrices that lead into the world."""
    bases = bases_for(body.skeleton, skinning @ body.skeleton.rest)
    return without_noise(clip.with_bases(bases), _NOISE_EXTENT * body.leg)
