"""Measure a retargeted clip against its source, from joints and skin alone.

It shares the bone map with the retargeting, and none of its frames, contacts or sole points.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from avatar_addon.geometry import rotations
from avatar_addon.geometry.arrays import Array, dot, length, unit
from avatar_addon.humanoid.body import Body
from avatar_addon.humanoid.measuring import FEET, extent, share_in
from avatar_addon.humanoid.recognition.recognise import Humanoid
from avatar_addon.humanoid.roles import ARM, LEG, SIDES, TRUNK
from avatar_addon.model.clip import Clip
from avatar_addon.model.posing import play, skinning_matrices

_PLANTED_SPEED = 0.25  # leg lengths a second
_PLANTED_HEIGHT = 0.05  # leg lengths above the joint's usual resting height
_PLANTED_SECONDS = 0.08


@dataclass(frozen=True)
class Fidelity:
    degrees: Array
    """(F, 8) between the source's and the result's arm and leg segments."""
    extra_slide: dict[str, Array]
    """For ankles and toes, on each planted step from frame to frame: the result's speed along the floor less the
    source's, in leg lengths a second."""
    sole_metres: Array
    """On each planted frame: the height of that foot's lowest vertex, for an avatar 1.75 m tall."""
    planted: dict[str, Array]
    """(F - 1,) by side: the steps in which the source's ankle or toes are planted."""


def compare(source: Humanoid, clip: Clip, target: Humanoid, result: Clip) -> Fidelity:
    clip = clip.at(clip.frames[0] + (result.frames - result.frames[0]) * clip.span / (result.span or 1))
    times, clip_axes = clip.frames / source.avatar.fps, Body(target).clip_axes
    before, _ = _joints(source, clip, Body(source).clip_axes)
    after, skinning = _joints(target, result, clip_axes)
    pairs = [(s + a, s + b) for s in SIDES for parts in (ARM, LEG) for a, b in pairwise(parts)]
    cosines = [dot(unit(before[b] - before[a]), unit(after[b] - after[a])) for a, b in pairs]
    floor, crown = extent(target)
    slides: dict[str, list[Array]] = {"Foot": [], "Toes": []}
    soles, planted_steps = [], {}
    for side in SIDES:
        planted = np.zeros(len(times), bool)
        for part in (part for part in slides if side + part in before):
            steps = _planted(source, side + part, before[side + part], times)
            planted[1:] |= steps
            if side + part in after:
                old, new = (length(np.diff(j[side + part][:, :2], axis=0)) / np.diff(times) for j in (before, after))
                slides[part].append((new - old)[steps])
        planted_steps[side] = planted[1:]
        bones = target.region(*(role for role in FEET if role.startswith(side)))
        feet = [(mesh, np.flatnonzero(share_in(mesh, bones) > 0.5)) for mesh in target.avatar.meshes]
        heights = [
            clip_axes[:, 2] @ play(mesh, vertices, skinning[planted], {})
            for mesh, vertices in feet
            if len(vertices) * planted.any()
        ]
        soles += [(np.concatenate(heights).min(axis=0) - floor) * 1.75 / (crown - floor)] if heights else []
    return Fidelity(
        np.degrees(np.arccos(np.clip(cosines, -1, 1))).T,
        {part: np.concatenate([np.zeros(0), *steps]) for part, steps in slides.items()},
        np.concatenate([np.zeros(0), *soles]),
        planted_steps,
    )


def unhindered(target: Humanoid, plain: Clip) -> Array:
    """(F, 8) the segments of limbs that nothing is in the way of, in a clip that was retargeted without contacts.

    For a quarter of a second either way, the limb's far half is outside the box of every other part's skin, with 3% of
    the height to spare, and an arm is as far above the floor.
    """
    avatar, (floor, crown) = target.avatar, extent(target)
    skinning, spare = skinning_matrices(avatar.skeleton, plain), 0.03 * (crown - floor)
    points = np.concatenate([mesh.shaped() for mesh in avatar.meshes])
    owners, masks = np.concatenate([mesh.skin.bones[:, 0] for mesh in avatar.meshes]), []
    for side, other in (SIDES, SIDES[::-1]):
        for limb, parts in ((ARM, (*TRUNK, side + "UpperLeg")), (LEG, (other + "LowerLeg", other + "Foot"))):
            middle, end = (target.roles[side + part] for part in limb[1:])
            heads = avatar.skeleton.heads
            stick = np.linspace(heads[middle], heads[end] + 0.3 * (heads[end] - heads[middle]), 5)
            posed = rotations.transform(skinning[:, middle, None], stick)
            near = (posed @ target.axes[:, 2] < floor + 2 * spare).any(axis=1) & (limb is ARM)
            for bone in (target.roles[part] for part in parts if part in target.roles):
                if len(skin := points[owners == bone]):
                    local = rotations.transform(np.linalg.inv(skinning[:, bone, None]), posed)
                    near |= ((local > skin.min(axis=0) - spare) & (local < skin.max(axis=0) + spare)).all(2).any(1)
            times = plain.frames / avatar.fps
            counts = np.r_[0, np.cumsum(near)]
            masks += [counts[np.searchsorted(times, times + 0.25)] == counts[np.searchsorted(times, times - 0.25)]] * 2
    return np.array(masks).T


def _joints(humanoid: Humanoid, clip: Clip, clip_axes: Array) -> tuple[dict[str, Array], Array]:
    skeleton = humanoid.avatar.skeleton
    skinning = skinning_matrices(skeleton, clip)
    heads = rotations.transform(skinning, skeleton.heads) @ clip_axes / humanoid.limb_length(LEG)
    return {role: heads[:, bone] for role, bone in humanoid.roles.items()}, skinning


def _planted(source: Humanoid, role: str, points: Array, times: Array) -> Array:
    """(F - 1,) steps in which a joint is slow and low, and stays so for a while."""
    slow = length(np.diff(points, axis=0)) / np.diff(times) < _PLANTED_SPEED
    if not slow.any():
        return slow
    at_rest = source.at(role) @ source.axes[:, 2] / source.limb_length(LEG)
    level = at_rest if source.avatar.meshes else np.percentile(points[1:, 2][slow], 20)
    slow &= (points[1:, 2] < level + _PLANTED_HEIGHT) & (points[1:, 2] > level - 4 * _PLANTED_HEIGHT)
    starts, ends = np.flatnonzero(np.diff(slow, prepend=False, append=False)).reshape(-1, 2).T
    for start, end in zip(starts, ends, strict=True):
        slow[start:end] = times[end] - times[start] >= _PLANTED_SECONDS
    return slow
