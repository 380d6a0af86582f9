"""Lay a clip over parts of a body that plays another, or send a hand to a point."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..core.errors import SettingsError
from ..core.report import Report
from ..geometry import rotations
from ..geometry.arrays import Array, dot, length, unit
from ..geometry.signals import fade
from ..humanoid.body import Body
from ..humanoid.role_axes import UP
from ..humanoid.roles import ARM
from ..humanoid.walker import Walker
from ..model.avatar import Avatar
from ..model.clip import Clip, ShapeTrack
from . import footfalls, limbs

_LEFT_ARM = ("leftShoulder", "leftUpperArm")
_RIGHT_ARM = ("rightShoulder", "rightUpperArm")
_LEFT_LEGS = ("leftUpperLeg", "leftFrontUpperLeg", "leftBackUpperLeg")
_RIGHT_LEGS = ("rightUpperLeg", "rightFrontUpperLeg", "rightBackUpperLeg")
PARTS = {
    "all": (),
    "upper": ("spine", "chest", "upperChest", "neck", "head", *_LEFT_ARM, *_RIGHT_ARM),
    "lower": (),
    "head": ("neck", "head"),
    "face": ("jaw", "leftEye", "rightEye"),
    "leftArm": _LEFT_ARM,
    "rightArm": _RIGHT_ARM,
    "leftHand": ("leftHand",),
    "rightHand": ("rightHand",),
    "leftLeg": _LEFT_LEGS,
    "rightLeg": _RIGHT_LEGS,
    "arms": (*_LEFT_ARM, *_RIGHT_ARM),
    "hands": ("leftHand", "rightHand"),
    "legs": (*_LEFT_LEGS, *_RIGHT_LEGS),
}
"""The roles that carry each part. What is not upper is lower."""
ALWAYS = (0.0, math.inf)
_PARTS_WITH_FACE = {"all", "upper", "head", "face"}
_LAYER_FADE_SECONDS = 0.25

_REACH_FADE_SECONDS = 0.5
_EASY_REACH = 0.97
"""The share of the arm's length beyond which the trunk helps, so that the elbow need not lock."""
_MOST_LEAN = np.radians(35)
_LEAN_STEPS = 4
"""Each step moves the shoulder, and with it the way to the goal."""
_UPRIGHT_BIAS = 0.1
"""How much of the vertical is mixed into the trunk's direction, when the axis of a lean is found."""
_FULL_WEIGHT = 0.99
_NOTICED_SHORTFALL = 0.02
"""In leg lengths."""


@dataclass(frozen=True)
class Layer:
    clip: str
    parts: tuple[str, ...] = ("all",)
    """Names of `PARTS`, or of bones."""
    weight: float = 1.0
    span: tuple[float, float] = ALWAYS
    """Its start and end, in seconds."""


def part_named(word: str, bones: Sequence[str]) -> str | None:
    """The part or the bone that a word means. Case and punctuation count only where they tell two apart."""
    names = [*PARTS, *bones]
    if word in names:
        return word
    for name in names:
        if _letters(word) in {_letters(name), _letters(name) + "body"}:
            return name
    return None


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))


def _mask_of(part: str, avatar: Avatar, body: Walker | None) -> Array:
    """(B,) bool: the bones of a part, or a named bone with all that hangs from it."""
    skeleton = avatar.skeleton
    if part == "all":
        return np.ones(len(skeleton), bool)
    if part == "lower":
        return ~_mask_of("upper", avatar, body)
    mask = np.zeros(len(skeleton), bool)
    if part not in PARTS:
        mask[skeleton.subtree(skeleton.names.index(part))] = True
    elif body and any(role in body.figure.plan.parents for role in PARTS[part]):
        for role in PARTS[part]:
            if role in body.roles:
                mask[body.carried_by(role)] = True
    elif part != "face":  # a face needs no bones, since it has shape keys
        raise SettingsError(f'"{avatar.name}" is no humanoid, so it has no part "{part}"; name one of its bones.')
    return mask


def _span_weights(times: Array, span: tuple[float, float], fade_seconds: float) -> Array:
    """(F,) weights that fade in and out within a span. Nothing fades at the clip's ends, so that a loop stays one."""
    start, end = span
    weights = np.ones(len(times))
    if start > 0:
        weights = fade(times, start, start + fade_seconds)
    if end < times[-1]:
        weights = weights * fade(times, end, end - fade_seconds)
    return weights


def laid_over(avatar: Avatar, body: Walker | None, base: Clip, clip: Clip, layer: Layer) -> Clip:
    """`base` with `clip` blended over the layer's parts. Both have the avatar's frame rate, and start on frame 0."""
    mask = np.any([_mask_of(part, avatar, body) for part in layer.parts], axis=0)
    weights = layer.weight * _span_weights(base.frames / avatar.fps, layer.span, _LAYER_FADE_SECONDS)
    bone_weights = weights[:, None] * mask
    over = clip.at(base.frames - layer.span[0] * avatar.fps)

    moves = over.translations - base.translations
    if body and layer.span != ALWAYS:
        # The avatar would be dragged to the layer's place and back, so only its height is blended.
        hips = body.roles["hips"]
        travellers = [hips, *body.skeleton.ancestors(hips)]
        ups = unit(body.clip_axes[:, 2] @ body.skeleton.rest[travellers, :3, :3])
        moves[:, travellers] = dot(moves[:, travellers], ups)[..., None] * ups
    face_tracks = over.shapes if _PARTS_WITH_FACE.intersection(layer.parts) else ()
    return replace(
        base,
        translations=base.translations + moves * bone_weights[..., None],
        rotations=rotations.without_flips(rotations.slerp(base.rotations, over.rotations, bone_weights)),
        scales=base.scales + (over.scales - base.scales) * bone_weights[..., None],
        shapes=_blended_shapes(avatar, base.shapes, face_tracks, weights),
    )


def _blended_shapes(
    avatar: Avatar, base: Sequence[ShapeTrack], over: Sequence[ShapeTrack], weights: Array
) -> tuple[ShapeTrack, ...]:
    """`over` on top of `base` by (F,) weights. A key that `base` does not play starts from its value at rest."""
    tracks = {(track.mesh, track.key): track for track in base}
    resting = {(mesh.name, key.name): key.value for mesh in avatar.meshes for key in mesh.shape_keys}
    for track in over:
        key = (track.mesh, track.key)
        below = tracks[key].values if key in tracks else resting[key]
        tracks[key] = ShapeTrack(*key, below + (track.values - below) * weights)
    return tuple(tracks.values())


def reaching(body: Body, clip: Clip, side: str, point: Array, span: tuple[float, float], report: Report) -> Clip:
    """The clip with a wrist at a (3,) point of the world, during a span of seconds. Warns if it falls short."""
    skinning = footfalls.posed(body, clip)
    goal = rotations.transform(body.to_floor, point)
    weights = _span_weights(clip.frames / body.avatar.fps, span, _REACH_FADE_SECONDS)
    if "spine" in body.roles:
        _lean_towards(body, skinning, side, goal, weights)

    hand = side + "Hand"
    hand_bones = body.carried_by(hand)
    forearm = body.roles[side + "LowerArm"]
    wrist = body.joint(skinning, hand)
    # `limbs.reach` keeps a hand's rotation in space, whereas here it should turn with the forearm.
    on_forearm = np.linalg.inv(skinning[:, forearm, None]) @ skinning[:, hand_bones]
    shortfalls = limbs.reach(body, skinning, hand, wrist + (goal - wrist) * weights[:, None])
    skinning[:, hand_bones] = skinning[:, forearm, None] @ on_forearm

    shortfall = shortfalls[weights > _FULL_WEIGHT].max(initial=0)
    if shortfall > _NOTICED_SHORTFALL:
        centimetres = 100 * shortfall * body.leg / body.avatar.metre
        report.warn(
            f"The {side} hand stays up to {centimetres:.0f} cm short of its point; "
            "move the point nearer, or give the seconds at which the avatar is there."
        )
    return footfalls.as_clip(clip, body, skinning)


def _lean_towards(body: Body, skinning: Array, side: str, goal: Array, weights: Array) -> None:
    """Lean the trunk towards a (3,) goal that the arm alone cannot reach, by (F,) weights.

    It changes the (F, B, 4, 4) `skinning` in place. That and the goal are in floor space.
    """
    arm_length = _EASY_REACH * body.humanoid.limb_length(ARM) / body.leg
    for _ in range(_LEAN_STEPS):
        waist = body.joint(skinning, "spine")
        shoulder = body.joint(skinning, side + "UpperArm")
        shortfall = (length(goal - shoulder) - arm_length).clip(0)
        angles = np.minimum(shortfall / length(shoulder - waist), _MOST_LEAN / _LEAN_STEPS) * weights
        axes = np.cross(unit(shoulder - waist) + _UPRIGHT_BIAS * UP, unit(goal - shoulder))
        limbs.turn_about(skinning, body.carried_by("spine"), waist, axes * angles[:, None])
