"""Turn parts of a posed humanoid. Each function changes (F, B, 4, 4) skinning matrices in place, in any space."""

import numpy as np

from ..geometry import rotations, two_bones
from ..geometry.arrays import Array, length, unit
from ..humanoid.body import Body
from ..humanoid.role_axes import bend_of
from ..humanoid.roles import ARM, LEG
from ..model.clip import Clip, without_noise
from ..model.posing import bases_for

_STRAIGHTEST = 0.999


def limb_of(end: str) -> tuple[str, ...]:
    """The three roles of the limb that ends in a hand or a foot."""
    parts = ARM if end.endswith("Hand") else LEG
    return tuple(end.removesuffix(parts[-1]) + part for part in parts)


def turn_about(skinning: Array, bones: Array, pivots: Array, turns: Array) -> None:
    """By (F, 3) vectors of axis times angle."""
    rows = np.flatnonzero(np.abs(turns).max(axis=1) > 1e-9)
    matrices = rotations.to_matrix(rotations.from_vector(turns[rows]))
    moves = rotations.affine(matrices, pivots[rows] - np.einsum("fij,fj->fi", matrices, pivots[rows]))
    skinning[np.ix_(rows, bones)] = moves[:, None] @ skinning[np.ix_(rows, bones)]


def hinge(body: Body, skinning: Array, end: str) -> Array:
    """(F, 3) the axis about which a limb's middle joint bends further."""
    upper, middle, _ = roles = limb_of(end)
    top, joint, tip = (body.joint(skinning, role) for role in roles)
    usual = unit(skinning[:, body.roles[middle], :3, :3] @ body.frames[middle] @ bend_of(upper))
    return unit(np.cross(unit(joint - top), unit(tip - joint) + 0.05 * usual))


def reach(body: Body, skinning: Array, end: str, goals: Array) -> Array:
    """Bring a wrist or an ankle to (F, 3) goals, keeping its own turn. Returns how far each is still off."""
    roles, gaps = limb_of(end), np.zeros(len(goals))
    rows = np.flatnonzero(length(goals - body.joint(skinning, end)) > 1e-7)
    posed, goals = skinning[rows], goals[rows]
    top, joint, tip = (body.joint(posed, role) for role in roles)
    upper, lower, now = length(joint - top), length(tip - joint), length(tip - top)
    span = length(goals - top).clip(
        np.minimum(now, np.abs(upper - lower) + 0.1 * lower), np.maximum(now, _STRAIGHTEST * (upper + lower))
    )
    further = two_bones.bend_for(upper, lower, span) - two_bones.bend_for(upper, lower, now)
    held = body.carried_by(end)
    kept = posed[:, held]
    turn_about(posed, body.carried_by(roles[1]), joint, hinge(body, posed, end) * further[:, None])
    swing = rotations.to_vector(rotations.between(body.joint(posed, end) - top, goals - top))
    turn_about(posed, body.carried_by(roles[0]), top, swing)
    reached = body.joint(posed, end)
    kept[..., :3, 3] += (reached - tip)[:, None]
    posed[:, held] = kept
    skinning[rows], gaps[rows] = posed, length(goals - reached)
    return gaps


def as_clip(clip: Clip, body: Body, skinning: Array) -> Clip:
    """With the bones' tracks from skinning matrices into the world."""
    return without_noise(clip.with_bases(bases_for(body.skeleton, skinning @ body.skeleton.rest)), 0.05 * body.leg)
