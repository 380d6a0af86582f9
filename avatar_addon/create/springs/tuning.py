"""Choose each chain's stiffness and drag, by trying many in a walk, a turn and a jump, and then standing still."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from ...animation.swinging import STEP_SECONDS, Swinger
from ...geometry import rotations
from ...geometry.arrays import TINY, Array, length, starts_of, unit
from ...geometry.signals import fade
from ...humanoid.body import Body
from ...humanoid.recognition.recognise import Humanoid
from ...model.avatar import Avatar
from ...model.components.component import vector
from ...model.components.springs import Springs
from ..exercises import Angles, posed
from .naming import Kind

# The trial, in seconds. Millimetres are the avatar's, so the result does not depend on its scale.
_WALK = (0.0, 1.6)
_TURN = (1.5, 2.2)
_JUMP = (2.3, 2.8)
_END = 4.4
_EASING_SECONDS = 0.3
_STRIDE_SECONDS = 1.0
_WALK_MM_A_SECOND = 1200
_BOB_MM = 20
_JUMP_MM = 250
_STRIDE_DEGREES = 25
_TURN_DEGREES = 120
_LOOK_DEGREES = 35
_CROUCH_DEGREES = 25

_STIFFNESSES_MM_A_SECOND = (500, 800, 1300, 2000, 3200, 5000)
_DRAGS = (0.2, 0.4)
_TIP_STIFFNESS = 0.7  # of the root's
_MOST_GRAVITY = 0.4  # of the stiffness
_MOST_SAG_RADIANS = 0.015  # of a bone at rest, so that the artist's shape stays

_WANTED_SWINGS: dict[Kind, float] = {"hair": 0.2, "skirt": 0.12, "tail": 0.25, "ear": 0.12, "ribbon": 0.25}
"""The root mean square of the tip's distance from where it would be if rigid, over the chain's length."""
_INDEPENDENCE: dict[Kind, float] = {"hair": 0.7, "skirt": 0, "tail": 0.7, "ear": 0, "ribbon": 2}
"""How much a chain's own cost counts, beside the mean of its kind. One cloth has one stiffness."""
_SETTLED_MM = 2.0
# Each of these costs as much as a swing that is off by a factor of e.
_COSTLY_SECONDS = 0.2  # of settling, beyond
_USUAL_SETTLING_SECONDS = 1.0
_COSTLY_DEPTH_MM = 10.0
_COSTLY_DRIFT_MM = 20.0  # of a tip that has caught behind a collider


@dataclass(frozen=True)
class Behaviour:
    """Of the worst chain in the trial."""

    settling_seconds: float
    depth_mm: float
    """How much further than at rest the middle of a bone went into a collider."""


def tuned(avatar: Avatar, humanoid: Humanoid | None, springs: Springs, kinds: list[Kind]) -> tuple[Springs, Behaviour]:
    """`kinds` has one for each chain."""
    axes = humanoid.axes if humanoid else np.eye(3)
    counts = np.array([len(chain.joints) for chain in springs.chains])
    first_joints = starts_of(counts)
    at_rest = Swinger(avatar.skeleton, springs)
    spans = at_rest.rest_tails - at_rest.rest_heads
    settings = _candidates(counts, unit(spans) @ -axes[:, 2], avatar.mm)
    chains = []
    for chain in springs.chains:
        joints = tuple(replace(joint, gravity_direction=vector(-axes[:, 2])) for joint in chain.joints)
        chains.append(replace(chain, joints=joints))
    springs = replace(springs, chains=tuple(chains))

    swinger = Swinger(avatar.skeleton, springs, settings)
    tips = swinger.last_joints
    seconds = np.arange(0, _END, STEP_SECONDS)
    offsets_by_step = []
    depths_by_step = []
    for pose in trial(avatar, humanoid, seconds):
        swinger.step(pose)
        rigid_tips = rotations.transform(pose[swinger.bones[tips]], swinger.rest_tails[tips])
        offsets_by_step.append(swinger.tails[:, tips] - rigid_tips)
        depths_by_step.append(swinger.depths.copy())
    offsets_mm = np.array(offsets_by_step) / avatar.mm  # (F, N, C, 3)
    depths = np.max(depths_by_step, axis=0) - depths_by_step[0]
    depths_mm = np.maximum.reduceat(depths, first_joints, axis=1) / avatar.mm  # (N, C), as are those below

    is_moving = seconds < _JUMP[1]
    lengths_mm = np.add.reduceat(length(spans), first_joints) / avatar.mm
    swings = np.sqrt((length(offsets_mm[is_moving]) ** 2).mean(axis=0)) / lengths_mm
    is_unsettled = length(offsets_mm - offsets_mm[-1]) > _SETTLED_MM
    settling = (is_unsettled * (seconds - _JUMP[1]).clip(0)[:, None, None]).max(axis=0)
    costs = np.abs(np.log(swings / [_WANTED_SWINGS[kind] for kind in kinds] + TINY))
    costs += (settling - _USUAL_SETTLING_SECONDS).clip(0) / _COSTLY_SECONDS
    costs += depths_mm / _COSTLY_DEPTH_MM + length(offsets_mm[-1]) / _COSTLY_DRIFT_MM
    for kind in set(kinds):
        are_alike = np.array(kinds) == kind
        shared_costs = costs[:, are_alike].mean(axis=1, keepdims=True)
        costs[:, are_alike] = shared_costs + _INDEPENDENCE[kind] * costs[:, are_alike]
    best = costs.argmin(axis=0)

    chosen = iter(settings[best.repeat(counts), np.arange(counts.sum())].tolist())
    chains = []
    for chain in springs.chains:
        joints = tuple(
            replace(joint, stiffness=stiffness, drag=drag, gravity=gravity)
            for joint, (stiffness, drag, gravity) in zip(chain.joints, chosen, strict=False)
        )
        chains.append(replace(chain, joints=joints))
    columns = np.arange(len(chains))
    behaviour = Behaviour(float(settling[best, columns].max()), float(depths_mm[best, columns].max()))
    return replace(springs, chains=tuple(chains)), behaviour


def _candidates(counts: Array, down_cosines: Array, mm: float) -> Array:
    """(N, J, 3) stiffness, drag and gravity, for chains of (C,) joints that hang down by these (J,) cosines."""
    tapers = np.concatenate([np.linspace(1, _TIP_STIFFNESS, count) for count in counts])
    sines = np.sqrt((1 - down_cosines**2).clip(TINY))
    gravities = np.minimum(_MOST_SAG_RADIANS / sines, _MOST_GRAVITY) * (down_cosines > 0)
    candidates = []
    for stiffness_mm, drag in product(_STIFFNESSES_MM_A_SECOND, _DRAGS):
        stiffness = stiffness_mm * mm * tapers
        candidates.append(np.column_stack([stiffness, np.full(len(tapers), drag), stiffness * gravities]))
    return np.array(candidates)


def trial(avatar: Avatar, humanoid: Humanoid | None, seconds: Array) -> Array:
    """(F, B, 4, 4) skinning matrices at (F,) times. A body that is no humanoid moves as one piece."""
    walk_start, walk_end = _WALK
    pace = fade(seconds, walk_start, walk_start + _EASING_SECONDS) * fade(seconds, walk_end, walk_end - _EASING_SECONDS)
    stride = pace * np.sin(2 * np.pi * seconds / _STRIDE_SECONDS)
    turned = fade(seconds, *_TURN)
    jumped = np.interp(seconds, _JUMP, (0, 1))
    flight = 4 * jumped * (1 - jumped)
    ahead_mm = _WALK_MM_A_SECOND * STEP_SECONDS * pace.cumsum()
    up_mm = _JUMP_MM * flight - 2 * _BOB_MM * stride**2

    axes = humanoid.axes if humanoid else np.eye(3)
    pivot = humanoid.between("UpperLeg") if humanoid else avatar.bounds.mean(axis=0)
    turns = rotations.to_matrix(rotations.from_vector(np.outer(np.radians(_TURN_DEGREES) * turned, axes[:, 2])))
    travel = (np.outer(up_mm, axes[:, 2]) - np.outer(ahead_mm, axes[:, 1])) * avatar.mm
    carriers = rotations.affine(turns, pivot - turns @ pivot + travel)[:, None]
    if not humanoid:
        return carriers.repeat(len(avatar.skeleton), axis=1)
    look = _LOOK_DEGREES * np.sin(np.pi * turned)
    return carriers @ posed(Body(humanoid), Angles(_STRIDE_DEGREES * stride, _CROUCH_DEGREES * flight, look=look))
