"""Keep on the target's own skin what the source touches, and keep all of it above the floor.

It works on a pose whose feet are already placed, in the space of a `Motion`: first the trunk, then the hands.
"""

from dataclasses import dataclass

import numpy as np

from ...geometry import rotations
from ...geometry.arrays import Array, length, unit
from ...geometry.signals import envelope, fade, relaxed, trend
from ...humanoid.role_axes import UP
from ...humanoid.roles import SIDES
from ...humanoid.volumes import PARTS, Volumes
from .. import limbs
from . import clearance, footing
from .motion import Motion
from .touches import Touches

_EASE_SECONDS, _HELD_SECONDS, _FREE_SECONDS = 0.1, 8.0, 0.06
_MOST_TILT = np.radians(50)
_NOTICED = 0.01  # of the avatar's height
_CORE = tuple(part for part in PARTS if not part.endswith(("Hand", "Elbow")))


@dataclass(frozen=True)
class _Scene:
    volumes: Volumes
    skinning: Array
    motion: Motion
    touches: Touches
    floor: Array
    """(F,) far down where the source is under it, as when it swims."""

    def height(self, part: str) -> Array:
        return self.volumes.lowest(self.skinning, part) - self.floor

    def eased(self, values: Array) -> Array:
        return envelope(self.motion.times, values, _EASE_SECONDS)

    def held(self, steps: Array, weights: Array) -> Array:
        """(F, 3) a shift along the floor that takes these (F - 1, 3) steps while it is held, and else goes back."""
        times, hold = self.motion.times, np.minimum(weights[1:], weights[:-1])
        if not hold.any():
            return np.zeros((len(times), 3))
        stiffness = _FREE_SECONDS * (_HELD_SECONDS / _FREE_SECONDS) ** hold
        shift = relaxed(
            times, 0 * times, 1 + 0 * times, hold * (steps[:, :2] @ (1, 1j)), stiffness, cyclic=self.motion.cyclic
        )
        return np.column_stack([shift.real, shift.imag, 0 * times])

    def slips(self, part: str) -> Array:
        return np.diff(self.touches.places[part] - self.volumes.at(self.skinning, part), axis=0)


def settle(volumes: Volumes, skinning: Array, motion: Motion, touches: Touches) -> dict[str, Array]:
    """Changes `skinning`. Returns an (F,) mask for each thing that could not be met, by the words for it."""
    body, times = volumes.body, motion.times
    sunk = np.min([motion.hips[:, 2], *(foot.height + 0.05 for foot in motion.feet.values())], axis=0)
    scene = _Scene(volumes, skinning, motion, touches, -3 * envelope(times, fade(sunk, 0, -0.1), 0.3))
    ankles = {side: body.joint(skinning, side + "Foot") for side in SIDES}
    standing = {side: footing.contact(motion, side) * fade(motion.feet[side].height, 0.5, 0.2) for side in SIDES}
    _raise_upper_body(scene)
    _shift(scene, ankles, standing, _trunk_shift(scene, np.maximum(*standing.values())))
    _join_hands(scene)
    for side in SIDES:
        _lay_hand_on_body(scene, side)
        clearance.clear_arm(volumes, skinning, times, side, touches.arm_depths[side])
        _ground_hand(scene, side)
    for _ in range(2):  # legs that reach back down may take a knee along
        lift = scene.eased(np.max([-scene.height(part) for part in PARTS], axis=0).clip(0))
        _shift(scene, ankles, standing, np.outer(lift, UP))
    return _unmet(scene, ankles, standing)


def _raise_upper_body(scene: _Scene) -> None:
    """A large head that hangs beside the hips clears the floor by less bending, which leaves the feet in place."""
    body, skinning = scene.volumes.body, scene.skinning
    depths = {part: -scene.height(part) for part in ("head", "chest")}
    if "spine" not in body.roles or max(each.max() for each in depths.values()) <= 0:
        return
    waist = body.joint(skinning, "spine")
    lever = scene.volumes.at(skinning, "head") - waist
    aside, level = np.cross(lever, UP), fade(unit(lever)[:, 2], -0.9, -0.6)
    tilts = np.minimum(np.maximum(depths["head"], 0) / np.maximum(length(aside), 1e-6), _MOST_TILT)
    limbs.turn_about(skinning, body.carried_by("spine"), waist, unit(aside) * (scene.eased(tilts) * level)[:, None])


def _trunk_shift(scene: _Scene, on_feet: Array) -> Array:
    """(F, 3) down or up until what bears the source bears the target, and along while that is planted."""
    touches, times = scene.touches, scene.motion.times
    bearing = {p: touches.grounded[p] * (1 if p in _CORE else 1 - on_feet) for p in PARTS if touches.grounded[p].any()}
    heights = {part: scene.height(part) for part in {*_CORE, *bearing}}
    needed = np.max([-heights[part] for part in _CORE], axis=0)
    if not bearing:
        return np.outer(scene.eased(needed.clip(0)), UP)
    weights = np.array(list(bearing.values()))
    gaps = np.array([touches.heights[part] - heights[part] - scene.floor for part in bearing])
    wanted = (weights * gaps).sum(axis=0) / np.maximum(weights.sum(axis=0), 1)
    wanted = trend(times, wanted[:, None], _EASE_SECONDS)[:, 0] if len(times) > 1 else wanted
    holds = np.array([touches.planted[part] * (1 if "Knee" in part else 1 - on_feet) for part in bearing])
    steps = sum(hold[1:, None] * scene.slips(part) for hold, part in zip(holds, bearing, strict=True))
    along = scene.held(steps / np.maximum(holds.sum(axis=0)[1:, None], 1e-9), holds.max(axis=0))
    return along + np.outer(wanted + scene.eased((needed - wanted).clip(0)), UP)


def _shift(scene: _Scene, ankles: dict[str, Array], standing: dict[str, Array], shift: Array) -> None:
    """The whole body, but for feet that stand. Free ones go along, and not under the floor."""
    body, skinning = scene.volumes.body, scene.skinning
    if np.abs(shift).max() < 1e-4:
        return
    skinning[..., :3, 3] += shift[:, None] * body.carried[:, None]
    for side in SIDES:
        free = body.joint(skinning, side + "Foot")
        free[:, 2] += (np.minimum(scene.motion.feet[side].height, 0) - body.sole(side).lowest(skinning, UP)).clip(0)
        limbs.reach(body, skinning, side + "Foot", free + (ankles[side] - free) * standing[side][:, None])


def _move_hand(scene: _Scene, side: str, shift: Array) -> None:
    body = scene.volumes.body
    limbs.reach(body, scene.skinning, side + "Hand", body.joint(scene.skinning, side + "Hand") + shift)


def _join_hands(scene: _Scene) -> None:
    """Hands that meet are as far apart as the source's, but for their own thickness."""
    volumes, touches = scene.volumes, scene.touches
    if not touches.clap.any():
        return
    theirs = touches.places["leftHand"] - touches.places["rightHand"]
    ours = volumes.at(scene.skinning, "leftHand") - volumes.at(scene.skinning, "rightHand")
    thicker = sum(volumes.radii[side + "LowerArm"] for side in SIDES) - touches.thickness
    shift = (unit(theirs) * (length(theirs) + thicker).clip(0)[:, None] - ours) * touches.clap[:, None] / 2
    _move_hand(scene, "left", shift)
    _move_hand(scene, "right", -shift)


def _lay_hand_on_body(scene: _Scene, side: str) -> None:
    """At the same place of the part's box, and as far from its surface."""
    volumes, shifts, total = scene.volumes, [], 0 * scene.motion.times
    for (_, name), (weight, in_box, gap) in (each for each in scene.touches.on_body.items() if each[0][0] == side):
        hull, leg = volumes.hulls[name], volumes.body.leg
        goal, outwards = hull.centre + in_box @ hull.axes.T, unit(in_box @ hull.axes.T)
        for _ in range(3):
            goal += outwards * ((gap + volumes.radii[side + "LowerArm"]) * leg - hull.distance(goal))[:, None]
        posed = rotations.transform(scene.skinning[:, hull.bone], goal)
        shifts.append((posed - volumes.at(scene.skinning, side + "Hand")) * weight[:, None])
        total += weight
    if shifts:
        _move_hand(scene, side, sum(shifts) / np.maximum(total, 1)[:, None])


def _ground_hand(scene: _Scene, side: str) -> None:
    """On the floor and in its place while the source's is; and never under it, nor its elbow."""
    touches, hand = scene.touches, side + "Hand"
    height, weight = scene.height(hand), touches.grounded[hand]
    if weight.any() or height.min() < 0:
        rise = weight * (touches.heights[hand] - height - scene.floor)
        rise += scene.eased((-height - rise).clip(0))
        _move_hand(scene, side, scene.held(scene.slips(hand), touches.planted[hand]) + np.outer(rise, UP))
    if (depth := -scene.height(side + "Elbow")).max() > 0:
        body = scene.volumes.body
        top, lever = body.joint(scene.skinning, side + "UpperArm"), scene.volumes.at(scene.skinning, side + "Elbow")
        aside = np.cross(lever - top, UP)
        tilts = scene.eased(np.minimum(depth.clip(0) / np.maximum(length(aside), 1e-6), _MOST_TILT) * (1 - weight))
        limbs.turn_about(
            scene.skinning,
            body.carried_by(side + "UpperArm"),
            top,
            unit(aside) * (tilts * fade(length(aside) / length(lever - top), 0.2, 0.6))[:, None],
        )


def _unmet(scene: _Scene, ankles: dict[str, Array], standing: dict[str, Array]) -> dict[str, Array]:
    volumes, touches, body = scene.volumes, scene.touches, scene.volumes.body
    noticed = _NOTICED * body.avatar.size / body.leg
    unmet = {"the body is below the floor": np.min([scene.height(part) for part in PARTS], axis=0) < -noticed}
    for side in SIDES:
        hand, off = side + "Hand", length(body.joint(scene.skinning, side + "Foot") - ankles[side])
        unmet[f"the {side} foot cannot stay on the floor"] = (standing[side] > 0.95) & (
            off > _NOTICED * body.height_of("head") / body.leg
        )
        if touches.planted[hand].any():
            gap: Array = scene.height(hand) + scene.floor - touches.heights[hand]
            unmet[f"the {side} hand cannot reach the floor"] = (touches.planted[hand] > 0.95) & (gap > 3 * noticed)
        depth = clearance.arm_depth(volumes, scene.skinning, side) - touches.arm_depths[side]
        unmet[f"the {side} arm is inside the body"] = depth > volumes.radii[side + "LowerArm"] + noticed
    theirs = length(touches.places["leftHand"] - touches.places["rightHand"]) - touches.thickness
    ours = length(volumes.at(scene.skinning, "leftHand") - volumes.at(scene.skinning, "rightHand"))
    ours -= sum(volumes.radii[side + "LowerArm"] for side in SIDES)
    unmet["the hands cannot meet"] = (touches.clap > 0.95) & (ours - theirs > 5 * noticed)
    return {words: mask for words, mask in unmet.items() if mask.any()}
