"""Keep hair swinging on fewer bones: choose the chains that stay, and refit those that were thinned."""

from dataclasses import replace
from itertools import product

import numpy as np

from ..animation.swinging import shaken, swing
from ..core.report import Report, listed
from ..geometry.arrays import Array, length
from ..model.avatar import Avatar
from ..model.components.component import vector
from ..model.components.springs import Chain, Springs

_STEPS, _SWAY_MM = 80, 100
_STIFFNESS, _DRAG, _GRAVITY = 2.0 ** np.arange(-2, 3.1, 0.5), (0.4, 0.7, 1.0, 1.4), (0.5, 1.0, 2.0)
"""The factors that are tried."""


def with_tips(avatar: Avatar) -> Avatar:
    """Each chain knows its end as a point, so that it needs no bone there."""
    springs = avatar.component(Springs)
    chains = tuple(replace(chain, tip=vector(chain.end(avatar.skeleton))) for chain in springs.chains)
    return avatar.with_components(replace(springs, chains=chains))


def first_joints(avatar: Avatar, room: int) -> set[int]:
    """Of as many chains as there is room for, those that swing the most skin first."""
    names, heads = avatar.skeleton.names, avatar.skeleton.heads
    entries = [
        (mesh.positions[vertices], bones, weights)
        for mesh in avatar.meshes
        for vertices, bones, weights in [mesh.skin.entries()]
    ]

    def swung(first: int) -> float:
        below = avatar.skeleton.subtree(first)
        return sum(
            float(length(points - heads[first]) @ (weights * np.isin(bones, below)))
            for points, bones, weights in entries
        )

    shares = {
        first: swung(first)
        for first in (names.index(chain.joints[0].bone) for chain in avatar.component(Springs).chains)
    }
    return {first for first in sorted(shares, key=lambda first: -shares[first])[: max(0, room)] if shares[first]}


def refitted(before: Avatar, after: Avatar, report: Report) -> Avatar:
    """`after` has fewer bones than `before`, whose chains have their tips."""
    kept, springs = set(after.skeleton.names), after.component(Springs)
    wholes = {joint.bone: chain for chain in before.component(Springs).chains for joint in chain.joints}
    if stiff := [
        c.joints[0].bone for c in before.component(Springs).chains if not any(j.bone in kept for j in c.joints)
    ]:
        report.warn(f"The springs of {listed(stiff)} no longer swing, since there is no room for their bones.")
    fitted = [_fitted(before, wholes[chain.joints[0].bone], chain) for chain in springs.chains]
    if gaps := [gap for _, gap in fitted if gap]:
        report.findings["Springs"] = {
            "Chains thinned": str(len(gaps)),
            "Mean gap of the worst tip when shaken": f"{max(gaps) / before.mm:.0f} mm",
        }
    return after.with_components(replace(springs, chains=tuple(chain for chain, _ in fitted)))


def _fitted(avatar: Avatar, whole: Chain, thin: Chain) -> tuple[Chain, float]:
    """The settings with which its joints and its tip follow the whole chain's best; and the tip's mean gap."""
    if len(thin.joints) == len(whole.joints):
        return thin, 0.0
    skeleton, bones = avatar.skeleton, [joint.bone for joint in whole.joints]
    points = np.array([*(skeleton.heads[skeleton.names.index(bone)] for bone in bones), whole.end(skeleton)])
    rows = [*(bones.index(joint.bone) for joint in thin.joints), len(bones)]
    carrier = shaken(points[0] * (0, 0, 1) + avatar.bounds.mean(axis=0) * (1, 1, 0), _SWAY_MM * avatar.mm, _STEPS)
    wanted = swing(points, _settings(whole)[None], _pulls(whole), carrier)[:, :, rows]
    factors = np.array(list(product(_STIFFNESS, _DRAG, _GRAVITY if any(j.gravity for j in thin.joints) else [1.0])))
    options = np.minimum(_settings(thin) * factors[:, None], (np.inf, 1, np.inf))
    gaps = length(swing(points[rows], options, _pulls(thin), carrier) - wanted)
    best = int((gaps**2).mean(axis=(0, 2)).argmin())
    joints = (
        replace(j, stiffness=s, drag=d, gravity=g)
        for j, (s, d, g) in zip(thin.joints, options[best].tolist(), strict=True)
    )
    return replace(thin, joints=tuple(joints)), float(gaps[:, best, -1].mean())


def _settings(chain: Chain) -> Array:
    return np.array([(joint.stiffness, joint.drag, joint.gravity) for joint in chain.joints])


def _pulls(chain: Chain) -> Array:
    return np.array([joint.gravity_direction for joint in chain.joints])
