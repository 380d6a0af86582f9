"""Keep hair swinging on fewer bones: choose the chains that stay, and refit those that were thinned.

A thinned chain is shaken with every combination of some factors on its settings, and keeps the one with which it
follows the whole chain best.
"""

from dataclasses import replace
from itertools import product

import numpy as np

from ..animation.swinging import Swinger, shaken
from ..core.report import Report, listed
from ..geometry.arrays import Array, length
from ..model.avatar import Avatar
from ..model.components.component import vector
from ..model.components.springs import Chain, Springs
from ..model.skeleton import Skeleton

_SHAKING_STEPS = 80
_SWAY_MM = 100
_STIFFNESS_FACTORS = 2.0 ** np.arange(-2, 3.1, 0.5)
_DRAG_FACTORS = (0.4, 0.7, 1.0, 1.4)
_GRAVITY_FACTORS = (0.5, 1.0, 2.0)
_HIGHEST_SETTINGS = (np.inf, 1, np.inf)
"""Of stiffness, drag and gravity."""


def with_tips(avatar: Avatar) -> Avatar:
    """Each chain knows its end as a point, so that it needs no bone there."""
    springs = avatar.component(Springs)
    chains = tuple(replace(chain, tip=vector(chain.end(avatar.skeleton))) for chain in springs.chains)
    return avatar.with_components(replace(springs, chains=chains))


def first_joints(avatar: Avatar, room: int) -> set[int]:
    """Of as many chains as there is room for, those that swing the most skin first."""
    skeleton = avatar.skeleton
    skins = []
    for mesh in avatar.meshes:
        vertices, bones, weights = mesh.skin.entries()
        skins.append((mesh.positions[vertices], bones, weights))

    def swung_skin(joint: int) -> float:
        """The weights at and below it, each times its vertex's distance from it."""
        below = skeleton.subtree(joint)
        total = 0.0
        for points, bones, weights in skins:
            total += float(length(points - skeleton.heads[joint]) @ (weights * np.isin(bones, below)))
        return total

    joints = [skeleton.names.index(chain.joints[0].bone) for chain in avatar.component(Springs).chains]
    swings = {joint: swung_skin(joint) for joint in joints}
    largest = sorted(swings, key=lambda joint: -swings[joint])[: max(0, room)]
    return {joint for joint in largest if swings[joint]}


def refitted(before: Avatar, after: Avatar, report: Report) -> Avatar:
    """`after` has fewer bones than `before`, whose chains have their tips."""
    kept = set(after.skeleton.names)
    old_chains = before.component(Springs).chains
    lost = [chain for chain in old_chains if kept.isdisjoint(joint.bone for joint in chain.joints)]
    if lost:
        names = listed(chain.joints[0].bone for chain in lost)
        report.warn(f"The springs of {names} no longer swing, since there is no room for their bones.")

    springs = after.component(Springs)
    old_chain_of = {joint.bone: chain for chain in old_chains for joint in chain.joints}
    fitted = [_fitted(before, old_chain_of[chain.joints[0].bone], chain) for chain in springs.chains]
    gaps = [gap for _, gap in fitted if gap]
    if gaps:
        report.findings["Springs"] = {
            "Chains thinned": str(len(gaps)),
            "Mean gap of the worst tip when shaken": f"{max(gaps) / before.mm:.0f} mm",
        }
    return after.with_components(replace(springs, chains=tuple(chain for chain, _ in fitted)))


def _fitted(avatar: Avatar, whole: Chain, thin: Chain) -> tuple[Chain, float]:
    """The settings with which its joints and its tip follow the whole chain's best; and the tip's mean gap."""
    if len(thin.joints) == len(whole.joints):
        return thin, 0.0
    skeleton = avatar.skeleton
    bones = [joint.bone for joint in whole.joints]
    kept_tails = [*(bones.index(joint.bone) - 1 for joint in thin.joints[1:]), len(bones) - 1]

    # The body turns about its own upright, at the height where the chain begins.
    top = skeleton.heads[skeleton.names.index(bones[0])]
    pivot = top * (0, 0, 1) + avatar.bounds.mean(axis=0) * (1, 1, 0)
    carrier = shaken(pivot, _SWAY_MM * avatar.mm, _SHAKING_STEPS)
    wanted = _tails(skeleton, whole, _settings(whole)[None], carrier)[:, :, kept_tails]
    candidates = _candidate_settings(thin)
    gaps = length(_tails(skeleton, replace(whole, joints=thin.joints), candidates, carrier) - wanted)
    best = int((gaps**2).mean(axis=(0, 2)).argmin())
    joints = (
        replace(joint, stiffness=stiffness, drag=drag, gravity=gravity)
        for joint, (stiffness, drag, gravity) in zip(thin.joints, candidates[best].tolist(), strict=True)
    )
    return replace(thin, joints=tuple(joints)), float(gaps[:, best, -1].mean())


def _candidate_settings(chain: Chain) -> Array:
    """(N, J, 3) its settings times each combination of factors."""
    gravity_factors = _GRAVITY_FACTORS if any(joint.gravity for joint in chain.joints) else (1.0,)
    factors = np.array(list(product(_STIFFNESS_FACTORS, _DRAG_FACTORS, gravity_factors)))
    return np.minimum(_settings(chain) * factors[:, None], _HIGHEST_SETTINGS)


def _settings(chain: Chain) -> Array:
    """(J, 3)"""
    return np.array([(joint.stiffness, joint.drag, joint.gravity) for joint in chain.joints])


def _tails(skeleton: Skeleton, chain: Chain, settings: Array, carrier: Array) -> Array:
    """(F, N, J, 3) under (N, J, 3) settings, while (F, 4, 4) matrices move the whole body. Colliders are left out."""
    swinger = Swinger(skeleton, Springs((replace(chain, groups=(), centre=""),)), settings)
    tails = []
    for matrix in carrier:
        swinger.step(np.broadcast_to(matrix, (len(skeleton), 4, 4)))
        tails.append(swinger.tails)
    return np.array(tails)
