"""A clip in a form that does not depend on the body: a frame for each role, and the ways of the hips and feet.

It follows Kulpa, Multon and Arnaldi, "Morphology-independent representation of motions for interactive human-like
animation" (2005), in using limb planes and a spine curve. Unlike them it keeps each segment's own direction.
"""

from dataclasses import dataclass, replace

import numpy as np

from ...geometry import rotations
from ...geometry.arrays import Array, length, unit
from ...geometry.signals import fade, least_within, speeds, trend
from ...humanoid.body import Body
from ...humanoid.role_axes import UP, aim_of, hinge_roll, rolled, swung
from ...humanoid.roles import ARM, LEG, SIDES
from ...model.clip import Clip
from ...model.posing import skinning_matrices

_FLAT_FRAMES = 3
_STEP_SECONDS = 0.7


@dataclass(frozen=True)
class Foot:
    ankle: Array
    """(F, 3)"""
    ball: Array
    """(F, 3)"""
    height: Array
    """(F,) of the sole's lowest point above the floor."""


@dataclass(frozen=True)
class Curve:
    """The frames along a spine or a neck."""

    places: Array
    """(K,) ascending."""
    turns: Array
    """(F, K, 4)"""

    def at(self, place: float) -> Array:
        """(F, 3, 3)"""
        low, share = divmod(float(np.interp(place, self.places, np.arange(len(self.places)))), 1)
        start, end = self.turns[:, int(low)], self.turns[:, min(int(low) + 1, len(self.places) - 1)]
        return rotations.to_matrix(rotations.slerp(start, end, np.full(len(start), share)))


@dataclass(frozen=True)
class Motion:
    """Z is up from the floor, -Y is ahead, and lengths are in leg lengths."""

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

    @property
    def cyclic(self) -> bool:
        same = all(np.abs(frames[0] - frames[-1]).max() < 0.02 for frames in self.frames.values())
        return same and len(self.times) > 2 and abs(self.hips[0, 2] - self.hips[-1, 2]) < 0.01


def extract(body: Body, clip: Clip) -> tuple[Motion, Array]:
    """Also the body's (F, B, 4, 4) skinning matrices, into the motion's space."""
    skinning = skinning_matrices(body.skeleton, clip)
    unscaled = replace(clip, scales=np.ones_like(clip.scales))
    rigid = skinning if np.allclose(clip.scales, 1) else skinning_matrices(body.skeleton, unscaled)
    turns, times = body.clip_axes.T @ rigid[:, :, :3, :3], clip.frames / body.avatar.fps
    if not np.allclose(body.skeleton.stretch, np.eye(3)):
        turns = rotations.nearest_rotation(turns)
    frames = {role: turns[:, body.roles[role]] @ frame for role, frame in body.frames.items()}
    at = {role: body.normalised_joint(skinning, role) for role in body.roles}
    for side in SIDES:
        for parts in (ARM, LEG):
            _aim_limb(frames, at, [side + part for part in parts], captured=not body.skinned)
    hips = (at["leftUpperLeg"] + at["rightUpperLeg"]) / 2
    if body.skinned:
        feet = {side: _skinned_foot(body, side, skinning, frames, at) for side in SIDES}
        feet, hips = _on_own_floor(feet, hips, times)
    else:
        feet = {side: _bare_foot(body, side, frames, at, times) for side in SIDES}
        feet, hips = _on_found_floor(feet, hips, times, stands_on_zero=body.stands_on_zero)

    def curve(bones: list[int], places: Array) -> Curve:
        return Curve(places, rotations.from_matrix(turns[:, bones] @ body.upright[bones]))

    spine = curve([body.pelvis, *body.spine[0][1:]], body.spine[1])
    ankle_height = min(body.height_of(side + "Foot") for side in SIDES) / body.leg
    placed = body.to_floor @ skinning
    placed[..., :3, 3] += (hips - (at["leftUpperLeg"] + at["rightUpperLeg"]) / 2)[:, None]
    return Motion(times, frames, spine, curve(*body.neck), hips, feet, ankle_height, body.skinned), placed


def _aim_limb(frames: dict[str, Array], at: dict[str, Array], limb: list[str], *, captured: bool) -> None:
    """Along the joints, wherever the bones point. A capture's rest pose tells no hinge, so its bends must."""
    upper, lower, end = limb
    aim, reach, direction = aim_of(upper), at[lower] - at[upper], at[end] - at[lower]
    for role, way in ((upper, reach), (lower, direction)):
        frames[role] = swung(frames[role], aim, np.where(length(way)[:, None] > 1e-6, way, frames[role] @ aim))
    if captured:
        roll, trust = hinge_roll(frames[upper], upper, direction)
        usual = trust @ roll / (trust.sum() + 0.01 * len(trust))
        frames[upper] = rolled(frames[upper], aim, usual + trust * (roll - usual))
        frames[lower] = swung(frames[upper], aim, frames[lower] @ aim)


def _skinned_foot(body: Body, side: str, skinning: Array, frames: dict[str, Array], at: dict[str, Array]) -> Foot:
    ankle = at[side + "Foot"]
    ball = at.get(side + "Toes", ankle + frames[side + "Foot"] @ body.ball(side) / body.leg)
    return Foot(ankle, ball, body.sole_height(skinning, side))


def _on_own_floor(feet: dict[str, Foot], hips: Array, times: Array) -> tuple[dict[str, Foot], Array]:
    """The floor is where the avatar stands at rest. A sole that rests near it, or dips into it, is put on it."""
    lowest = np.minimum(*(foot.height for foot in feet.values()))
    travel = speeds(times, hips[:, :2])
    steps = np.any([speeds(times, foot.ankle) < 0.3 * travel for foot in feet.values()], axis=0)
    if np.abs(lowest).min() > 0.15 and np.ptp(hips[:, :2], axis=0).max() > 1 and steps.mean() > 0.2:
        return _on_found_floor(feet, hips, times, stands_on_zero=False)  # it walks on another level
    placed = {}
    for side, foot in feet.items():
        resting = fade(speeds(times, foot.height[:, None]), 0.3, 0.1) * fade(foot.height, 0.06, 0.03)
        sunk = np.minimum(foot.height, 0) * (lowest.max() < -0.25)  # deep below it throughout, as when swimming
        placed[side] = replace(foot, height=np.maximum(foot.height * (1 - resting), 0) + sunk)
    return placed, hips


def _bare_foot(body: Body, side: str, frames: dict[str, Array], at: dict[str, Array], times: Array) -> Foot:
    """Also levels the foot's frames, by the moments at which it rests on the floor under the body."""
    ankle, shin = at[side + "Foot"], frames[side + "LowerLeg"] @ UP
    speed, ball = speeds(times, ankle), frames[side + "Foot"] @ body.ball(side) / body.leg
    flat = (speed <= max(0.12, np.percentile(speed, 12))) & (speed < 0.6) & (shin[:, 2] > 0.8)
    if flat.any():
        flat &= ankle[:, 2] < np.percentile(ankle[flat, 2], 10) + 0.03
    for role in (role for role in (side + "Foot", side + "Toes") if role in frames):
        up = unit(frames[role][flat, 2].sum(axis=0))
        if flat.sum() < _FLAT_FRAMES or up[2] < 0.7:  # then only undo the splay of the legs at rest
            up = unit((body.frames[role].T @ body.frames[side + "LowerLeg"])[:, 2] * (1, 0, 1))
        frames[role] = frames[role] @ swung(np.eye(3), UP, up)
    drop = np.median(np.einsum("fi,fi->f", ball, frames[side + "Foot"] @ UP))
    heel = frames[side + "Foot"] @ (drop * UP)
    return Foot(ankle, at.get(side + "Toes", ankle + ball), ankle[:, 2] + np.minimum(ball, heel)[:, 2] - 0.02)


def _on_found_floor(
    feet: dict[str, Foot], hips: Array, times: Array, *, stands_on_zero: bool
) -> tuple[dict[str, Foot], Array]:
    """A capture's floor is wherever its feet rest, and is seldom level. Its start is moved to the origin."""
    lowest = np.minimum(*(foot.height for foot in feet.values()))
    paces = {side: np.minimum(speeds(times, foot.ankle), speeds(times, foot.ball)) for side, foot in feet.items()}
    still = {side: pace < 0.45 for side, pace in paces.items()}
    resting = np.minimum(*(np.where(still[side], foot.height, np.inf) for side, foot in feet.items()))
    rests, nearby = resting[np.isfinite(resting)], least_within(times, resting, _STEP_SECONDS)
    floor = float(np.percentile(rests, 25) if len(rests) >= _FLAT_FRAMES else np.percentile(lowest, 5))
    if stands_on_zero and abs(floor) > 0.15:
        floor = 0.0
    shift = np.append(hips[0, :2] * (length(hips[0, :2]) > 0.5), floor)
    placed = {}
    for side, foot in feet.items():
        planted = still[side] & (foot.height < np.minimum(nearby + 0.06, floor + 0.15))
        level = np.interp(times, times[planted], foot.height[planted]) if planted.any() else floor
        height = np.maximum(foot.height - level, 0)
        height *= 1 - fade(paces[side], 1.0, 0.5) * fade(height, 0.1, 0.05)
        height = np.minimum(height, trend(times, least_within(times, height, 0.02)[:, None], 0.05)[:, 0].clip(0))
        placed[side] = Foot(foot.ankle - shift, foot.ball - shift, height)
    return placed, hips - shift
