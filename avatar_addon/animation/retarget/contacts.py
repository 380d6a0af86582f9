"""Keep on the target's own skin what the source touches, and keep all of it above the floor.

It works on a pose whose feet are already placed. First the trunk goes to where the same parts bear it as bear the
source. Then the hands go to each other, to the body, out of each other and to the floor. Last, the body is lifted by
whatever is still under the floor. Each stage changes the scene's `skinning` in place.
"""

from dataclasses import dataclass

import numpy as np

from ...geometry import rotations
from ...geometry.arrays import Array, length, unit
from ...geometry.signals import envelope, fade, relaxed, trend
from ...humanoid.body import Body
from ...humanoid.role_axes import UP
from ...humanoid.roles import SIDES
from ...humanoid.volumes import PARTS, Volumes
from .. import limbs
from ..floor import as_complex, as_vectors
from . import clearance, crossing, footing, grounding, wrists
from .motion import Motion
from .touches import Touches, hand_thickness, thickness_of_hands

_CORE = tuple(part for part in PARTS if not part.endswith(("Hand", "Elbow")))
"""The parts that only a move of the whole body can take out of the floor."""
_EASE_SECONDS = 0.1
_HELD_SECONDS = 8.0
_FREE_SECONDS = 0.06
"""How long a shift along the floor takes to give way while its part is planted, and while it is not."""
_ON_FEET_SECONDS = 0.15
"""A body counts as on its feet for about so long before and after it stands."""
_MOST_TILT = np.radians(50)
_LEAST_SHIFT = 1e-4
_LIFTS = 2
"""Legs that reach back down after a lift may take a knee along, which needs another."""
_SURFACE_STEPS = 3

_STANDING_HEIGHT_FADE = (0.5, 0.2)
_UPRIGHT_TRUNK_FADE = (-0.9, -0.6)
"""Of the height of the unit vector from the waist to the head. A trunk that hangs straight down has no way up."""
_LEVEL_ARM_FADE = (0.2, 0.6)
"""Of the sine of the upper arm's angle from the vertical."""

_FIRM = 0.95
"""Only a contact of more than this weight is reported when it is not met."""
_NOTICED = 0.01
"""The smallest error that is reported, as a share of the avatar's height."""
_GROUNDED_HAND_SLACK = 3
_CLAP_SLACK = 5
"""Factors on `_NOTICED`."""


@dataclass(frozen=True)
class _Scene:
    """The target, with what the source does."""

    volumes: Volumes
    skinning: Array
    motion: Motion
    touches: Touches
    floor: Array
    """(F,) its height."""
    ankles: dict[str, Array]
    """(F, 3) by side: where the feet were placed."""
    standing: dict[str, Array]
    """(F,) by side: how much each foot must stay there."""

    @property
    def body(self) -> Body:
        return self.volumes.body

    def at(self, part: str) -> Array:
        """(F, 3)"""
        return self.volumes.at(self.skinning, part)

    def height(self, part: str) -> Array:
        """(F,) of a part's lowest point above the floor."""
        return self.volumes.lowest(self.skinning, part) - self.floor

    def eased(self, values: Array) -> Array:
        """(F,) smooth, and nowhere less than the (F,) values."""
        return envelope(self.motion.times, values, _EASE_SECONDS)

    def slips(self, part: str) -> Array:
        """(F - 1, 3) what a part's steps lack of the source's."""
        return np.diff(self.touches.places[part] - self.at(part), axis=0)

    def holding_shift(self, steps: Array, weights: Array) -> Array:
        """(F, 3) a shift along the floor that takes (F - 1, 3) steps by (F,) weights, and otherwise goes back to 0."""
        times = self.motion.times
        hold = np.minimum(weights[1:], weights[:-1])
        if not hold.any():
            return np.zeros((len(times), 3))
        stiffness = _FREE_SECONDS * (_HELD_SECONDS / _FREE_SECONDS) ** hold
        held_steps = hold * as_complex(steps)
        shift = relaxed(
            times, np.zeros_like(times), np.ones_like(times), held_steps, stiffness, cyclic=self.motion.cyclic
        )
        return as_vectors(shift)


def settle(volumes: Volumes, skinning: Array, motion: Motion, touches: Touches) -> dict[str, Array]:
    """Changes `skinning`. Returns an (F,) mask for each thing that could not be met, by the words for it."""
    ankles = {side: volumes.body.joint(skinning, side + "Foot") for side in SIDES}
    standing = {
        side: footing.contact(motion, side) * fade(motion.feet[side].height, *_STANDING_HEIGHT_FADE) for side in SIDES
    }
    scene = _Scene(volumes, skinning, motion, touches, motion.floor, ankles, standing)
    _raise_upper_body(scene)
    _shift_body(scene, _trunk_shift(scene))
    _join_hands(scene)
    for side in SIDES:
        _lay_hand_on_body(scene, side)
        clearance.clear_arm(volumes, skinning, motion.times, side, touches.arm_depths[side])
    crossing.part_arms(volumes, skinning, motion.times, touches.crossing)
    # A hand keeps its turn while its arm reaches, which twists the wrist. Untwisting it may dip it into the floor.
    wrists.unwring(volumes.body, skinning, motion)
    for side in SIDES:
        _ground_hand(scene, side)
        _raise_elbow(scene, side)
    wrists.unwring(volumes.body, skinning, motion)
    for _ in range(_LIFTS):
        depth = np.max([-scene.height(part) for part in PARTS], axis=0).clip(0)
        _shift_body(scene, np.outer(scene.eased(depth), UP))
    _shift_body(scene, np.outer(_rise_for_drapery(scene), UP))
    grounding.keep_above_floor(volumes.body, volumes.outline, skinning, motion)
    return _unmet(scene)


def _drapery_depth(scene: _Scene) -> Array:
    """(F,) under the floor."""
    return (scene.floor - scene.volumes.drapery.lowest(scene.skinning, UP)).clip(0)


def _rise_for_drapery(scene: _Scene) -> Array:
    """(F,) a stiff cape or gown lifts a body that is off its feet. It must not undo a crouch, or bounce a run."""
    on_feet = envelope(scene.motion.times, np.maximum(*scene.standing.values()), _ON_FEET_SECONDS)
    return scene.eased(_drapery_depth(scene) * (1 - on_feet).clip(0))


def _tilt_to_clear(depths: Array, axes: Array) -> Array:
    """(F,) the radians that lift a lever's tip by (F,) depths. `axes` (F, 3) are its cross product with UP."""
    return np.minimum(depths.clip(0) / np.maximum(length(axes), 1e-6), _MOST_TILT)


def _raise_upper_body(scene: _Scene) -> None:
    """A large head that hangs beside the hips clears the floor by less bending, which leaves the feet in place."""
    body = scene.body
    head_depth = -scene.height("head")
    chest_depth = -scene.height("chest")
    if "spine" not in body.roles or max(head_depth.max(), chest_depth.max()) <= 0:
        return
    waist = body.joint(scene.skinning, "spine")
    lever = scene.at("head") - waist
    axes = np.cross(lever, UP)
    tilts = scene.eased(_tilt_to_clear(head_depth, axes)) * fade(unit(lever)[:, 2], *_UPRIGHT_TRUNK_FADE)
    limbs.turn_about(scene.skinning, body.carried_by("spine"), waist, unit(axes) * tilts[:, None])


def _trunk_shift(scene: _Scene) -> Array:
    """(F, 3) down or up until what bears the source bears the target, and along the floor while that is planted."""
    touches = scene.touches
    times = scene.motion.times
    off_feet = 1 - np.maximum(*scene.standing.values())
    bearing = [part for part in PARTS if touches.grounded[part].any()]
    heights = {part: scene.height(part) for part in {*_CORE, *bearing}}
    least_rise = np.max([-heights[part] for part in _CORE], axis=0)
    if not bearing:
        return np.outer(scene.eased(least_rise.clip(0)), UP)

    # While the feet stand, an arm reaches the floor by itself and does not move the trunk.
    weights = np.array([touches.grounded[part] * (1 if part in _CORE else off_feet) for part in bearing])
    gaps = np.array([touches.heights[part] - heights[part] - scene.floor for part in bearing])
    rise = (weights * gaps).sum(axis=0) / np.maximum(weights.sum(axis=0), 1)
    if len(times) > 1:
        rise = trend(times, rise[:, None], _EASE_SECONDS)[:, 0]
    rise = rise + scene.eased((least_rise - rise).clip(0))

    holds = np.array([touches.planted[part] * (1 if "Knee" in part else off_feet) for part in bearing])
    summed_slips = sum(hold[1:, None] * scene.slips(part) for hold, part in zip(holds, bearing, strict=True))
    mean_slips = summed_slips / np.maximum(holds.sum(axis=0)[1:, None], 1e-9)
    return scene.holding_shift(mean_slips, holds.max(axis=0)) + np.outer(rise, UP)


def _shift_body(scene: _Scene, shift: Array) -> None:
    """Move all by an (F, 3) shift, but for feet that stand. Free ones go along, though not under the floor."""
    if np.abs(shift).max() < _LEAST_SHIFT:
        return
    body = scene.body
    skinning = scene.skinning
    skinning[..., :3, 3] += shift[:, None] * body.carried[:, None]
    for side in SIDES:
        deepest = np.minimum(scene.motion.feet[side].height, 0)
        free = body.joint(skinning, side + "Foot")
        free[:, 2] += (deepest - body.sole(side).lowest(skinning, UP)).clip(0)
        goals = free + (scene.ankles[side] - free) * scene.standing[side][:, None]
        limbs.reach(body, skinning, side + "Foot", goals)


def _move_hand(scene: _Scene, side: str, shift: Array) -> None:
    """By an (F, 3) shift, as far as the arm reaches."""
    hand = side + "Hand"
    limbs.reach(scene.body, scene.skinning, hand, scene.body.joint(scene.skinning, hand) + shift)


def _join_hands(scene: _Scene) -> None:
    """Hands that meet are as far apart as the source's, but for their own thickness."""
    touches = scene.touches
    if not touches.clap.any():
        return
    source_offset = touches.places["leftHand"] - touches.places["rightHand"]
    extra_thickness = thickness_of_hands(scene.volumes) - touches.thickness
    wanted_offset = unit(source_offset) * (length(source_offset) + extra_thickness).clip(0)[:, None]
    offset = scene.at("leftHand") - scene.at("rightHand")
    shift = (wanted_offset - offset) * touches.clap[:, None] / 2
    _move_hand(scene, "left", shift)
    _move_hand(scene, "right", -shift)


def _lay_hand_on_body(scene: _Scene, side: str) -> None:
    """At the same place of the touched hull's box as in the source, and as far from its surface."""
    shifts = []
    total_weight = np.zeros_like(scene.motion.times)
    for name, touch in scene.touches.on_body[side].items():
        hull = scene.volumes.hulls[name]
        from_centre = touch.in_box @ hull.axes.T
        outwards = unit(from_centre)
        wanted_distance = (touch.gap + hand_thickness(scene.volumes, side)) * scene.body.leg
        goal = hull.centre + from_centre
        for _ in range(_SURFACE_STEPS):
            goal += outwards * (wanted_distance - hull.distance(goal))[:, None]
        posed_goal = rotations.transform(scene.skinning[:, hull.bone], goal)
        shifts.append((posed_goal - scene.at(side + "Hand")) * touch.weight[:, None])
        total_weight += touch.weight
    if shifts:
        _move_hand(scene, side, sum(shifts) / np.maximum(total_weight, 1)[:, None])


def _ground_hand(scene: _Scene, side: str) -> None:
    """Put a hand on the floor and hold it in its place while the source's is there. It never goes under the floor."""
    touches = scene.touches
    hand = side + "Hand"
    height = scene.height(hand)
    grounded = touches.grounded[hand]
    if grounded.any() or height.min() < 0:
        rise = grounded * (touches.heights[hand] - height - scene.floor)
        rise += scene.eased((-height - rise).clip(0))
        along_floor = scene.holding_shift(scene.slips(hand), touches.planted[hand])
        _move_hand(scene, side, along_floor + np.outer(rise, UP))


def _raise_elbow(scene: _Scene, side: str) -> None:
    """Swing an arm up until its elbow clears the floor, unless its hand rests there."""
    depth = -scene.height(side + "Elbow")
    if depth.max() <= 0:
        return
    upper_arm = side + "UpperArm"
    shoulder = scene.body.joint(scene.skinning, upper_arm)
    lever = scene.at(side + "Elbow") - shoulder
    axes = np.cross(lever, UP)
    hand_is_free = 1 - scene.touches.grounded[side + "Hand"]
    tilts = scene.eased(_tilt_to_clear(depth, axes) * hand_is_free)
    tilts = tilts * fade(length(axes) / length(lever), *_LEVEL_ARM_FADE)
    limbs.turn_about(scene.skinning, scene.body.carried_by(upper_arm), shoulder, unit(axes) * tilts[:, None])


def _hovering(scene: _Scene, side: str) -> Array:
    """(F,) how far a foot's own skin is above the source's sole, as when a thick shin leans on the floor."""
    body = scene.body
    sole = body.sole(side)
    own_skin = body.own_sole(side)
    if not len(own_skin.points):
        return np.zeros(len(scene.skinning))
    up = body.frames[side + "Foot"][:, 2]
    at_rest = ((own_skin.points @ up).min() - (sole.points @ up).min()) / body.leg
    return np.asarray(own_skin.lowest(scene.skinning, UP) - at_rest - scene.motion.feet[side].height)


def _unmet(scene: _Scene) -> dict[str, Array]:
    """An (F,) mask for each thing that is still wrong on some frame, by the words for it."""
    volumes = scene.volumes
    touches = scene.touches
    body = scene.body
    noticed = _NOTICED * body.avatar.size / body.leg
    noticed_at_feet = _NOTICED * body.height_of("head") / body.leg
    lowest = np.min([scene.height(part) for part in PARTS], axis=0)
    unmet = {"the body is below the floor": lowest < -noticed}
    unmet["what it wears has no bones to keep it above the floor"] = _drapery_depth(scene) > noticed
    for side in SIDES:
        foot_error = length(body.joint(scene.skinning, side + "Foot") - scene.ankles[side])
        foot_error = np.maximum(foot_error, _hovering(scene, side))
        is_standing = scene.standing[side] > _FIRM
        unmet[f"the {side} foot cannot stay on the floor"] = is_standing & (foot_error > noticed_at_feet)
        hand = side + "Hand"
        is_planted = touches.planted[hand] > _FIRM
        if is_planted.any():
            hand_error: Array = scene.height(hand) + scene.floor - touches.heights[hand]
            is_too_high = hand_error > _GROUNDED_HAND_SLACK * noticed
            unmet[f"the {side} hand cannot reach the floor"] = is_planted & is_too_high
        depth = clearance.arm_depth(volumes, scene.skinning, side) - touches.arm_depths[side]
        unmet[f"the {side} arm is inside the body"] = depth > volumes.radii[side + "LowerArm"] + noticed
    crossed = crossing.depth(volumes, scene.skinning) - touches.crossing.depth
    unmet["the arms are inside each other"] = crossed > volumes.radii["leftLowerArm"] + noticed
    source_gap = length(touches.places["leftHand"] - touches.places["rightHand"]) - touches.thickness
    gap = length(scene.at("leftHand") - scene.at("rightHand")) - thickness_of_hands(volumes)
    unmet["the hands cannot meet"] = (touches.clap > _FIRM) & (gap - source_gap > _CLAP_SLACK * noticed)
    return {words: mask for words, mask in unmet.items() if mask.any()}
