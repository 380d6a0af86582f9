"""Pose one four-legged animal as another.

Animals rest in much the same standing pose, so each bone turns from rest as the source does at the same place of the
same chain: the trunk, the neck, the tail or a leg. Each pair of legs is then placed as a humanoid's is (see `footing`),
and the trunk pitches to the heights that the two pairs want.
"""

from functools import cached_property

import numpy as np

from ...geometry import rotations
from ...geometry.arrays import Array, length, spread, unit
from ...geometry.signals import envelope, fade, trend
from ...humanoid.animal import Animal
from ...humanoid.loose_parts import held_bones, swinging_bones
from ...humanoid.plans import BACK_LEGS, FRONT_LEGS
from ...humanoid.role_axes import BACK, LEFT, UP, bend_of
from ...humanoid.roles import spoken
from ...humanoid.skin_points import SkinPoints
from ...model.clip import Clip
from ...model.posing import skinning_matrices
from .. import footfalls, limbs
from . import footing, grounding
from .motion import Curve, Motion, bone_turns, on_own_floor, skinned_foot

_SHORTEST_LEVER = 0.5
"""A trunk that stands on end is pitched as if it still spanned this much of the floor."""
_LYING_HEIGHT_FADE = (0.08, 0.02)
"""Of the source's trunk, for the target's to rest on the floor too."""
_EASE_SECONDS = 0.1
_DROP_PER_SHORTFALL = 1.1
"""More than 1, since a slanting leg gains less reach than its top comes down."""
_LEAST_BEND = np.radians(8)
_MOST_DROP = 0.25
_EASY_REACH = 0.99
"""Of a leg's two bones. A straighter knee would snap."""
_ROUNDS = 2
"""Legs that reach back down after the trunk has risen may take a knee along, which needs another."""
_JAW_FRAMES = 30
_NOTICED = 0.035
"""The smallest miss of a planted foot that is reported: about 2% of the height."""
_FIRM = 0.95


class Transfer:
    """From one animal to another."""

    def __init__(self, source: Animal, target: Animal) -> None:
        self.source = source
        self.target = target
        self._source_trunk = _trunk_skin(source, _outline_of(source))
        self._outline = _outline_of(target)
        self._trunk = _trunk_skin(target, self._outline)
        self._twins = _twins(source, target)

    def solve(self, clip: Clip, *, by_skin: bool) -> tuple[Array, Array, dict[str, Array]]:
        """The target's and the source's skinning matrices, and (F,) masks of what could not be met."""
        target = self.target
        motion, turns, source_skinning = self._extract(clip)
        skinning = self._copied(motion, turns)
        _pitch(target, skinning, _placed(target, skinning, motion)[0])
        # The pitch has turned the paws, so they are placed again.
        shifts, goals = _placed(target, skinning, motion)
        _move(target, skinning, np.mean(shifts, axis=0))
        contacts = {leg: footing.contact(motion, leg) for leg in target.legs}
        _bring_within_reach(target, skinning, motion, goals, contacts)

        if by_skin and target.skinned:
            self._rest_trunk(skinning, source_skinning, motion, goals, contacts)
            for bone in target.chains["neck"].bones[1:]:
                carried = np.isin(self._outline.bones[:, 0], target.carried_from(bone))
                grounding.tilt_clear(target, bone, self._outline.take(carried), skinning, motion)
            grounding.keep_above_floor(target, self._outline, skinning, motion)
            _replant(target, skinning, motion, goals, contacts)
            grounding.keep_above_floor(target, self._outline, skinning, motion)
        return skinning, source_skinning, _unmet(target, skinning, motion, goals)

    def _extract(self, clip: Clip) -> tuple[Motion, Array, Array]:
        """The motion, each bone's (F, B, 3, 3) turn from rest in the body's axes, and the source's skinning."""
        source = self.source
        times = clip.frames / source.avatar.fps
        skinning = skinning_matrices(source.skeleton, clip)
        turns = bone_turns(source, clip, skinning) @ source.upright
        placed = source.to_floor @ skinning
        own_hips = source.girdle(placed, BACK_LEGS)
        feet, hips = on_own_floor({leg: skinned_foot(source, leg, placed) for leg in source.legs}, own_hips, times)
        placed[..., :3, 3] += (hips - own_hips)[:, None]
        frames = {role: turns[:, bone] for role, bone in source.roles.items()}
        spine, neck = (self._curve(name, turns) for name in ("trunk", "neck"))
        ankle_height = source.height_of("leftBackFoot") / source.leg
        return Motion(times, frames, spine, neck, hips, feet, ankle_height, authored=True), turns, placed

    def _curve(self, name: str, turns: Array) -> Curve:
        chain = self.source.chains[name]
        return Curve(chain.places, rotations.from_matrix(turns[:, chain.bones]))

    def _copied(self, motion: Motion, source_turns: Array) -> Array:
        """Skinning matrices with the source's turns, and with the hips at its share of their standing height."""
        source = self.source
        target = self.target
        turns: dict[int, Array] = {}
        for name, chain in target.chains.items():
            if name in source.chains:
                curve = self._curve(name, source_turns)
                for bone, place in zip(chain.bones, chain.places, strict=True):
                    turns.setdefault(bone, curve.at(place))
        for leg in target.legs:
            _keep_bent(target, leg, turns)

        # Any other bone turns against its carrier as its twin does.
        for bone in target.order:
            carrier = int(target.carriers[bone])
            if bone in turns or carrier not in turns:
                continue
            turns[bone] = turns[carrier]
            if bone in self._twins:
                twin = self._twins[bone]
                against_carrier = source_turns[:, source.carriers[twin]].swapaxes(1, 2) @ source_turns[:, twin]
                turns[bone] = turns[carrier] @ against_carrier
            elif bone == target.roles.get("jaw") and "jaw" in source.roles:
                opening = _jaw_pitch(source, source_turns) - self._shut_pitch
                turns[bone] = turns[carrier] @ rotations.to_matrix(rotations.from_vector(np.outer(opening, LEFT)))

        source_height, height = (body.height_of("leftBackUpperLeg") / body.leg for body in (source, target))
        standing = (motion.hips[:, 2] / max(source_height, _SHORTEST_LEVER)).clip(0, 1)
        hips = motion.hips + np.outer(standing, UP) * (height - source_height)
        in_world = {bone: target.clip_axes @ turn @ target.upright[bone].T for bone, turn in turns.items()}
        place = (hips * target.leg + target.origin) @ target.clip_axes.T
        return np.asarray(target.to_floor @ target.skinning(in_world, place))

    @cached_property
    def _shut_pitch(self) -> float:
        """The least radians of the source's jaw. Many are modelled open, and shut in their clips."""
        source = self.source
        least = 0.0
        for clip in source.avatar.clips:
            sample = clip.take(spread(len(clip.frames), _JAW_FRAMES))
            turns = bone_turns(source, sample, skinning_matrices(source.skeleton, sample)) @ source.upright
            least = min(least, float(_jaw_pitch(source, turns).min()))
        return least

    def _rest_trunk(
        self,
        skinning: Array,
        source_skinning: Array,
        motion: Motion,
        goals: dict[str, Array],
        contacts: dict[str, Array],
    ) -> None:
        """Lay the trunk on the floor while the source's lies there, and keep it above. Feet that stand stay."""
        target = self.target
        if not len(self._trunk.points):
            return
        rise = np.zeros(len(skinning))
        if len(self._source_trunk.points) and len(skinning) > 1:
            source_height = self._source_trunk.lowest(source_skinning, UP)
            gap = source_height.clip(0) - self._trunk.lowest(skinning, UP)
            lying = fade(source_height, *_LYING_HEIGHT_FADE) * (motion.floor == 0)
            rise = trend(motion.times, (lying * gap)[:, None], _EASE_SECONDS)[:, 0]
        for _ in range(_ROUNDS):
            depth = motion.floor - self._trunk.lowest(skinning, UP) - rise
            rise = rise + envelope(motion.times, depth.clip(0), _EASE_SECONDS)
            _move(target, skinning, np.outer(rise, UP))
            _replant(target, skinning, motion, goals, contacts)
            rise = np.zeros(len(skinning))


def _replant(
    body: Animal, skinning: Array, motion: Motion, goals: dict[str, Array], contacts: dict[str, Array]
) -> None:
    """After the trunk has moved, feet that stand go back to their goals. Others go along, but not under the floor."""
    for leg, goal in goals.items():
        free = body.joint(skinning, leg + "Foot")
        free[:, 2] += (motion.floor - body.sole(leg).lowest(skinning, UP)).clip(0)
        limbs.reach(body, skinning, leg + "Foot", free + (goal - free) * contacts[leg][:, None])


def _outline_of(body: Animal) -> SkinPoints:
    meshes = body.avatar.meshes
    return SkinPoints.of(meshes, [mesh.skin.weights[:, 0] > 0 for mesh in meshes]).outermost()


def _trunk_skin(body: Animal, outline: SkinPoints) -> SkinPoints:
    """What it sits and lies on: the trunk, and the legs down to the paws."""
    legs = [leg + part for leg in body.legs for part in ("UpperLeg", "LowerLeg")]
    is_trunk = body.figure.region("hips", "spine", "chest", *legs) & ~swinging_bones(body) & ~held_bones(body)
    return outline.on(is_trunk)


def _twins(source: Animal, target: Animal) -> dict[int, int]:
    """The source's bone for each of the target's that has the same name, and a carrier of the same name.

    Bones that are named after their roles are no sign of one rig, and of one way to model a jaw.
    """
    names = target.skeleton.names
    source_bones = {name: bone for bone, name in enumerate(source.skeleton.names)}
    twins = {}
    for bone, carrier in enumerate(target.carriers.tolist()):
        twin = source_bones.get(names[bone])
        if twin is None or carrier < 0 or names[bone] in target.roles:
            continue
        if source_bones.get(names[carrier]) == source.carriers[twin]:
            twins[bone] = twin
    return twins


def _jaw_pitch(body: Animal, turns: Array) -> Array:
    """(F,) the radians by which the jaw has opened from rest, from the bones' (F, B, 3, 3) turns."""
    against_head = turns[:, body.roles["head"]].swapaxes(1, 2) @ turns[:, body.roles["jaw"]]
    return rotations.to_vector(rotations.from_matrix(against_head)) @ LEFT


def _keep_bent(body: Animal, leg: str, turns: dict[int, Array]) -> None:
    """Keep an elbow or a knee from passing through straight, where it would flip. Changes the (F, 3, 3) `turns`."""
    upper, lower, foot = limbs.limb_of(leg + "Foot")
    thigh, shin = np.diff([body.figure.at(role) for role in (upper, lower, foot)], axis=0) @ body.figure.axes

    def bend(above: Array, below: Array) -> Array:
        """The radians about the body's left, between directions seen from the side."""
        return np.arctan2(np.cross(above, below) @ LEFT, below[..., 1:] @ above[1:])

    at_rest = bend(thigh, shin)
    sign = np.sign(at_rest if abs(at_rest) > _LEAST_BEND else bend_of(upper) @ BACK)
    upper_turns = turns[body.roles[upper]]
    posed = bend(thigh, upper_turns.swapaxes(1, 2) @ turns[body.roles[lower]] @ shin)
    lacking = (_LEAST_BEND - sign * posed).clip(0) * (np.abs(posed) < np.pi / 2)
    further = rotations.to_matrix(rotations.from_vector(upper_turns @ LEFT * (sign * lacking)[:, None]))
    turns[body.roles[lower]] = further @ turns[body.roles[lower]]


def _placed(body: Animal, skinning: Array, motion: Motion) -> tuple[list[Array], dict[str, Array]]:
    """(F, 3) how far the hind legs' tops and the front legs' should move, and (F, 3) where each ankle should be."""
    shifts = []
    goals: dict[str, Array] = {}
    for pair in (BACK_LEGS, FRONT_LEGS):
        legs = {leg: footing.leg_of(body, leg, skinning) for leg in pair}
        shift, pair_goals = footing.place_feet(motion, legs, np.zeros(len(skinning)))
        shifts.append(shift)
        goals |= pair_goals
    return shifts, goals


def _move(body: Animal, skinning: Array, shift: Array) -> None:
    """By an (F, 3) shift."""
    skinning[..., :3, 3] += shift[:, None] * body.carried[:, None]


def _pitch(body: Animal, skinning: Array, shifts: list[Array]) -> None:
    """Raise the hind legs' tops and the front legs' each by the height of its (F, 3) shift."""
    hind_rise, front_rise = (shift[:, 2] for shift in shifts)
    hind = body.girdle(skinning, BACK_LEGS)
    axes = np.cross(body.girdle(skinning, FRONT_LEGS) - hind, UP)
    lever = np.maximum(length(axes), _SHORTEST_LEVER)
    angles = np.arctan((front_rise - hind_rise) / lever) * length(axes) / lever
    limbs.turn_about(skinning, np.flatnonzero(body.carried), hind, unit(axes) * angles[:, None])
    _move(body, skinning, np.outer(hind_rise, UP))


def _bring_within_reach(
    body: Animal, skinning: Array, motion: Motion, goals: dict[str, Array], contacts: dict[str, Array]
) -> None:
    """Bring the ankles to their (F, 3) goals. An end of the trunk comes down where a standing leg would not reach."""
    for _ in range(_ROUNDS):
        drops = []
        for pair in (BACK_LEGS, FRONT_LEGS):
            shortfalls = [contacts[leg] * _shortfall(body, skinning, leg, goals[leg]) for leg in pair]
            drop = (_DROP_PER_SHORTFALL * np.max(shortfalls, axis=0)).clip(0, _MOST_DROP)
            drops.append(-np.outer(envelope(motion.times, drop, _EASE_SECONDS), UP))
        before = skinning.copy()
        _pitch(body, skinning, drops)
        # The paws keep the turn for which their goals were found.
        for leg in body.legs:
            paws = body.carried_by(leg + "Foot")
            moved = body.joint(skinning, leg + "Foot") - body.joint(before, leg + "Foot")
            skinning[:, paws] = footfalls.placement(np.zeros(len(moved)), moved)[:, None] @ before[:, paws]
    for leg, goal in goals.items():
        limbs.reach(body, skinning, leg + "Foot", goal)


def _shortfall(body: Animal, skinning: Array, leg: str, goal: Array) -> Array:
    """(F,) how far an (F, 3) goal is beyond a leg that is nearly straight, or as straight as it is already."""
    top, middle, ankle = (body.joint(skinning, role) for role in limbs.limb_of(leg + "Foot"))
    reach = np.maximum(_EASY_REACH * (length(middle - top) + length(ankle - middle)), length(ankle - top))
    return (length(goal - top) - reach).clip(0)


def _unmet(body: Animal, skinning: Array, motion: Motion, goals: dict[str, Array]) -> dict[str, Array]:
    unmet = {}
    for leg, goal in goals.items():
        is_planted = footing.planted(motion, leg) > _FIRM
        misses = is_planted & (length(body.joint(skinning, leg + "Foot") - goal) > _NOTICED)
        if misses.any():
            unmet[f"the {spoken(leg)} foot cannot stay on the floor"] = misses
    return unmet
