"""A clip in a form that does not depend on the body: a frame for each role, and the paths of the hips and feet.

It follows Kulpa, Multon and Arnaldi, "Morphology-independent representation of motions for interactive human-like
animation" (2005), in using limb planes and a spine curve. Unlike them it keeps each segment's own direction.

Below, `frames` holds (F, 3, 3) for each role, and `joints` holds (F, 3) for each role.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...geometry import rotations
from ...geometry.arrays import Array, dot, length, unit
from ...geometry.signals import envelope, fade, least_within, speeds, trend
from ...humanoid.body import Body
from ...humanoid.role_axes import UP, aim_of, hinge_roll, rolled, swung
from ...humanoid.roles import ARM, LEG, SIDES
from ...humanoid.walker import Walker
from ...model.clip import Clip
from ...model.posing import skinning_matrices
from ..floor import creep

_SAME_FRAME = 0.02
_SAME_HEIGHT = 0.01
"""How far the entries of a role's frame, and the height of the hips, may differ between the ends of a cycle."""
_NO_ROLL_PRIOR = 0.01
"""Each frame's vote for no roll, which decides for a limb that never bends."""
_LEAST_EVIDENCE_FRAMES = 3
"""Fewer frames at rest tell neither a foot's level nor the floor."""
_FAR_FROM_FLOOR = 0.15
"""A sole that is further than this from a floor is not resting on it."""

_LEAST_WALK = 1
_STANCE_SPEED_SHARE = 0.3
_LEAST_STANCE_SHARE = 0.2
"""A clip walks if its hips travel this far, and a foot has at most this share of their speed for this share of it."""
_RESTING_RISE_FADE = (0.3, 0.1)
_RESTING_HEIGHT_FADE = (0.06, 0.03)
"""Of a skinned sole's vertical speed and its height, for it to be put on the floor."""
_SWIMMING_HEIGHT = -0.25
"""Soles that stay below this throughout are meant to be under the floor."""
_FOOT_DIP = 0.05
"""How far the source's foot may be under the floor before it counts as sunk."""
_SUNK_FADE = (0, -0.1)
_SUNK_FLOOR = -3
_SUNK_EASE_SECONDS = 0.3

_FLAT_SPEED = 0.12
_FLAT_PERCENTILE = 12
_FASTEST_FLAT_SPEED = 0.6
"""A bare foot may be flat if it is this slow, or among the slowest percent, but never when faster than the last."""
_UPRIGHT_SHIN = 0.8
_UPRIGHT_FOOT = 0.7
"""Cosines of the angle from the vertical."""
_LOW_ANKLE_PERCENTILE = 10
_LOW_ANKLE_MARGIN = 0.03
_BARE_SOLE = 0.02
"""From a bare skeleton's heel and ball down to where the skin would be."""

_STILL_SPEED = 0.45
_RESTING_PERCENTILE = 25
_RESTLESS_PERCENTILE = 5
"""A capture's floor, among the heights of still feet; or among all heights, if the feet never rest."""
_OFF_ORIGIN = 0.5
"""A capture that starts further than this from the origin is moved there."""
_STEP_SECONDS = 0.7
_UNEVEN_FLOOR = 0.06
"""A still foot is planted if it is at most so much higher than any that rests within a step's time."""
_SETTLED_SPEED_FADE = (1.0, 0.5)
_SETTLED_HEIGHT_FADE = (0.1, 0.05)
_SPIKE_SECONDS = 0.02
_SMOOTH_SECONDS = 0.05


@dataclass(frozen=True)
class Foot:
    ankle: Array
    """(F, 3)"""
    ball: Array
    """(F, 3)"""
    height: Array
    """(F,) of the sole's lowest point above the floor."""
    creep: Array
    """(F - 1,) as x + iy: the steps of the part of the sole that bears it."""


@dataclass(frozen=True)
class Curve:
    """The frames along a spine or a neck."""

    places: Array
    """(K,) ascending: 0 at its base, and about 1 at its top."""
    turns: Array
    """(F, K, 4) quaternions."""

    def at(self, place: float) -> Array:
        """(F, 3, 3) the frames at a place. Beyond the ends they hold."""
        index = float(np.interp(place, self.places, np.arange(len(self.places))))
        below = int(index)
        above = min(below + 1, len(self.places) - 1)
        shares = np.full(len(self.turns), index - below)
        return rotations.to_matrix(rotations.slerp(self.turns[:, below], self.turns[:, above], shares))

    def at_top(self) -> Array:
        """(F, 3, 3)"""
        return self.at(np.inf)


@dataclass(frozen=True)
class Motion:
    """In floor space."""

    times: Array
    """(F,) in seconds."""
    frames: dict[str, Array]
    """(F, 3, 3) by role."""
    spine: Curve
    neck: Curve
    hips: Array
    """(F, 3) between the hip joints."""
    feet: dict[str, Foot]
    ankle_height: float
    """Of the body that it was taken from, when that stands."""
    authored: bool
    """It was made for a skin, so the twist of its limbs is meant."""

    @cached_property
    def floor(self) -> Array:
        """(F,) its height: 0, or out of reach while the source is under it, as when it swims."""
        feet = [foot.height + _FOOT_DIP for foot in self.feet.values()]
        lowest = np.min([self.hips[:, 2], *feet], axis=0)
        return _SUNK_FLOOR * envelope(self.times, fade(lowest, *_SUNK_FADE), _SUNK_EASE_SECONDS)

    @cached_property
    def cyclic(self) -> bool:
        """Whether it ends in the pose and at the height that it starts in."""
        same_pose = all(np.abs(frames[0] - frames[-1]).max() < _SAME_FRAME for frames in self.frames.values())
        return same_pose and len(self.times) > 2 and abs(self.hips[0, 2] - self.hips[-1, 2]) < _SAME_HEIGHT


def ankle_height_of(body: Body) -> float:
    """In leg lengths, when it stands."""
    return min(body.height_of(side + "Foot") for side in SIDES) / body.leg


def extract(body: Body, clip: Clip) -> tuple[Motion, Array]:
    """The motion of a clip, and the body's (F, B, 4, 4) skinning matrices into that motion's floor space."""
    times = clip.frames / body.avatar.fps
    skinning = skinning_matrices(body.skeleton, clip)
    turns = bone_turns(body, clip, skinning)
    frames = {role: turns[:, body.roles[role]] @ frame for role, frame in body.frames.items()}
    joints = {role: body.normalised_joint(skinning, role) for role in body.roles}
    for side in SIDES:
        for parts in (ARM, LEG):
            _aim_limb(frames, joints, [side + part for part in parts], captured=not body.skinned)

    own_hips = (joints["leftUpperLeg"] + joints["rightUpperLeg"]) / 2
    placed = body.to_floor @ skinning
    if body.skinned:
        feet = {side: skinned_foot(body, side, placed) for side in SIDES}
        feet, hips = on_own_floor(feet, own_hips, times)
    else:
        feet = {side: _level_bare_foot(body, side, frames, joints, times) for side in SIDES}
        feet, hips = _on_found_floor(feet, own_hips, times, stands_on_zero=body.stands_on_zero)
    placed[..., :3, 3] += (hips - own_hips)[:, None]

    def curve(bones: list[int], places: Array) -> Curve:
        return Curve(places, rotations.from_matrix(turns[:, bones] @ body.upright[bones]))

    spine_bones, spine_ends = body.spine
    spine = curve([body.pelvis, *spine_bones[1:]], spine_ends)
    return Motion(times, frames, spine, curve(*body.neck), hips, feet, ankle_height_of(body), body.skinned), placed


def bone_turns(body: Walker, clip: Clip, skinning: Array) -> Array:
    """(F, B, 3, 3) pure rotations from rest, into the clips' axes. `skinning` is the clip's, into the world."""
    if not np.allclose(clip.scales, 1):
        skinning = skinning_matrices(body.skeleton, replace(clip, scales=np.ones_like(clip.scales)))
    turns = body.clip_axes.T @ skinning[:, :, :3, :3]
    return turns if np.allclose(body.skeleton.stretch, np.eye(3)) else rotations.nearest_rotation(turns)


def _aim_limb(frames: dict[str, Array], joints: dict[str, Array], limb: list[str], *, captured: bool) -> None:
    """Turn a limb's two frames to lie along its joints, wherever the bones point. Changes `frames`.

    A capture's rest pose tells no hinge, so its bends must. While the limb is straight, it has its usual roll.
    """
    upper, lower, end = limb
    aim = aim_of(upper)
    upper_bone = joints[lower] - joints[upper]
    lower_bone = joints[end] - joints[lower]
    for role, bone in ((upper, upper_bone), (lower, lower_bone)):
        has_length = length(bone)[:, None] > 1e-6
        frames[role] = swung(frames[role], aim, np.where(has_length, bone, frames[role] @ aim))
    if captured:
        roll, trust = hinge_roll(frames[upper], upper, lower_bone)
        usual_roll = trust @ roll / (trust.sum() + _NO_ROLL_PRIOR * len(trust))
        frames[upper] = rolled(frames[upper], aim, usual_roll + trust * (roll - usual_roll))
        frames[lower] = swung(frames[upper], aim, frames[lower] @ aim)


def skinned_foot(body: Walker, side: str, skinning: Array) -> Foot:
    foot = side + "Foot"
    ankle = body.joint(skinning, foot)
    if side + "Toes" in body.roles:
        ball = body.joint(skinning, side + "Toes")
    else:
        ball = ankle + skinning[:, body.roles[foot], :3, :3] @ (body.frames[foot] @ body.ball(side))
    sole = body.sole(side)
    # A heel that is bound to the shin rolls while the foot stands flat, and must not drag that along.
    own_skin = body.own_sole(side)
    bearing = own_skin if len(own_skin.points) else sole
    return Foot(ankle, ball, sole.lowest(skinning, UP), creep(bearing.posed(skinning)))


def _lowest_sole(feet: dict[str, Foot]) -> Array:
    """(F,) its height."""
    return np.min([foot.height for foot in feet.values()], axis=0)


def on_own_floor(feet: dict[str, Foot], hips: Array, times: Array) -> tuple[dict[str, Foot], Array]:
    """The feet and the (F, 3) hips over the floor on which the avatar stands at rest.

    A sole that rests near it, or dips into it, is put on it.
    """
    lowest = _lowest_sole(feet)
    is_on_other_level = np.abs(lowest).min() > _FAR_FROM_FLOOR
    if is_on_other_level and _walks(feet, hips, times):
        return _on_found_floor(feet, hips, times, stands_on_zero=False)
    swims = lowest.max() < _SWIMMING_HEIGHT
    placed = {}
    for side, foot in feet.items():
        steady = fade(speeds(times, foot.height[:, None]), *_RESTING_RISE_FADE)
        resting = steady * fade(foot.height, *_RESTING_HEIGHT_FADE)
        height = np.maximum(foot.height * (1 - resting), 0)
        if swims:
            height += np.minimum(foot.height, 0)
        placed[side] = replace(foot, height=height)
    return placed, hips


def _walks(feet: dict[str, Foot], hips: Array, times: Array) -> bool:
    """Whether the (F, 3) hips travel by steps, and do not fly or glide."""
    stance_speed = _STANCE_SPEED_SHARE * speeds(times, hips[:, :2])
    in_stance = np.any([speeds(times, foot.ankle) < stance_speed for foot in feet.values()], axis=0)
    return bool(np.ptp(hips[:, :2], axis=0).max() > _LEAST_WALK and in_stance.mean() > _LEAST_STANCE_SHARE)


def _level_bare_foot(body: Body, side: str, frames: dict[str, Array], joints: dict[str, Array], times: Array) -> Foot:
    """Level the `frames` of a foot that has no skin, by the moments at which it is flat. Returns that foot."""
    foot = side + "Foot"
    toes = side + "Toes"
    shin = side + "LowerLeg"
    ankle = joints[foot]
    to_ball = frames[foot] @ body.ball(side) / body.leg
    is_flat = _flat_moments(times, ankle, frames[shin] @ UP)
    for role in (foot, toes):
        if role not in frames:
            continue
        own_up = unit(frames[role][is_flat, 2].sum(axis=0))
        if is_flat.sum() < _LEAST_EVIDENCE_FRAMES or own_up[2] < _UPRIGHT_FOOT:
            # With nothing better known, only the splay of the legs at rest is undone.
            shin_up = (body.frames[role].T @ body.frames[shin])[:, 2]
            own_up = unit(shin_up * (1, 0, 1))
        frames[role] = frames[role] @ swung(np.eye(3), UP, own_up)
    ball_level = np.median(dot(to_ball, frames[foot] @ UP))
    to_heel = frames[foot] @ (ball_level * UP)
    height = ankle[:, 2] + np.minimum(to_ball[:, 2], to_heel[:, 2]) - _BARE_SOLE
    ball = joints.get(toes, ankle + to_ball)
    return Foot(ankle, ball, height, creep(ankle[:, None] + np.stack([to_heel, to_ball], axis=1)))


def _flat_moments(times: Array, ankle: Array, shin_up: Array) -> Array:
    """(F,) bool: when a foot rests on the floor under the body. Its (F, 3) ankle is slow and low, its shin upright."""
    speed = speeds(times, ankle)
    is_slow = (speed <= max(_FLAT_SPEED, np.percentile(speed, _FLAT_PERCENTILE))) & (speed < _FASTEST_FLAT_SPEED)
    is_flat = is_slow & (shin_up[:, 2] > _UPRIGHT_SHIN)
    if is_flat.any():
        is_flat &= ankle[:, 2] < np.percentile(ankle[is_flat, 2], _LOW_ANKLE_PERCENTILE) + _LOW_ANKLE_MARGIN
    return is_flat


def _on_found_floor(
    feet: dict[str, Foot], hips: Array, times: Array, *, stands_on_zero: bool
) -> tuple[dict[str, Foot], Array]:
    """The feet and the (F, 3) hips over a capture's floor, with its start moved to the origin.

    That floor is wherever the feet rest. It is seldom level, so each sole's height is taken from where it was planted.
    """
    paces = {side: np.minimum(speeds(times, foot.ankle), speeds(times, foot.ball)) for side, foot in feet.items()}
    is_still = {side: pace < _STILL_SPEED for side, pace in paces.items()}
    resting_heights = np.min([np.where(is_still[side], foot.height, np.inf) for side, foot in feet.items()], axis=0)
    floor = _floor_level(resting_heights, _lowest_sole(feet))
    if stands_on_zero and abs(floor) > _FAR_FROM_FLOOR:
        floor = 0.0
    start = hips[0, :2] if length(hips[0, :2]) > _OFF_ORIGIN else np.zeros(2)
    origin = np.append(start, floor)

    lowest_nearby = least_within(times, resting_heights, _STEP_SECONDS)
    highest_planted = np.minimum(lowest_nearby + _UNEVEN_FLOOR, floor + _FAR_FROM_FLOOR)
    placed = {}
    for side, foot in feet.items():
        is_planted = is_still[side] & (foot.height < highest_planted)
        level = np.interp(times, times[is_planted], foot.height[is_planted]) if is_planted.any() else floor
        height = _without_jitter(times, np.maximum(foot.height - level, 0), paces[side])
        placed[side] = Foot(foot.ankle - origin, foot.ball - origin, height, foot.creep)
    return placed, hips - origin


def _floor_level(resting_heights: Array, lowest: Array) -> float:
    """From the (F,) heights of the lowest still sole, which are infinite while both move; and of the lowest sole."""
    rests = resting_heights[np.isfinite(resting_heights)]
    if len(rests) >= _LEAST_EVIDENCE_FRAMES:
        return float(np.percentile(rests, _RESTING_PERCENTILE))
    return float(np.percentile(lowest, _RESTLESS_PERCENTILE))


def _without_jitter(times: Array, heights: Array, paces: Array) -> Array:
    """A sole's (F,) heights, put on the floor where it is low and its (F,) speeds are slow, and without spikes."""
    settled = fade(paces, *_SETTLED_SPEED_FADE) * fade(heights, *_SETTLED_HEIGHT_FADE)
    heights = heights * (1 - settled)
    without_spikes = least_within(times, heights, _SPIKE_SECONDS)
    return np.minimum(heights, trend(times, without_spikes[:, None], _SMOOTH_SECONDS)[:, 0].clip(0))
