"""Lay a clip over parts of a humanoid that plays another, or send a hand to a point."""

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
from ..humanoid.roles import ARM, SIDES
from ..model.avatar import Avatar
from ..model.clip import Clip, ShapeTrack
from . import footfalls, limbs

_PAIRS = {"Arm": ("Shoulder", "UpperArm"), "Hand": ("Hand",), "Leg": ("UpperLeg",)}
_UPPER = ("spine", "chest", "upperChest", "neck", "head", *(side + role for side in SIDES for role in _PAIRS["Arm"]))
PARTS = {
    "all": (),
    "upper": _UPPER,
    "lower": (),
    "head": ("neck", "head"),
    "face": ("jaw", "leftEye", "rightEye"),
    **{side + part: tuple(side + role for role in roles) for part, roles in _PAIRS.items() for side in SIDES},
    **{part.lower() + "s": tuple(s + role for s in SIDES for role in roles) for part, roles in _PAIRS.items()},
}
"""The roles that carry each. What is not upper is lower."""
ALWAYS = (0.0, math.inf)
_WITH_FACE = {"all", "upper", "head", "face"}
_FADE_SECONDS, _REACH_SECONDS = 0.25, 0.5
_MOST_LEAN, _NOTICED = np.radians(35), 0.02


@dataclass(frozen=True)
class Layer:
    clip: str
    parts: tuple[str, ...] = ("all",)
    """Of `PARTS`, or bones."""
    weight: float = 1.0
    span: tuple[float, float] = ALWAYS


def part_named(word: str, bones: Sequence[str]) -> str | None:
    """One of `PARTS` or of the bones. Case and punctuation count only where they tell two apart."""
    names = [*PARTS, *bones]

    def letters(name: str) -> str:
        return "".join(filter(str.isalnum, name.casefold()))

    alike = (name for name in names if letters(word) in {letters(name), letters(name) + "body"})
    return word if word in names else next(alike, None)


def _bones_of(part: str, avatar: Avatar, body: Body | None) -> Array:
    """(B,) a mask."""
    every = np.arange(len(avatar.skeleton))
    if part == "all":
        return every >= 0
    if part not in PARTS:
        bone = avatar.skeleton.names.index(part)
        return np.isin(every, avatar.skeleton.subtree(bone))
    if part == "lower":
        return ~_bones_of("upper", avatar, body)
    if body:
        return np.isin(every, [bone for role in PARTS[part] if role in body.roles for bone in body.carried_by(role)])
    if part != "face":
        raise SettingsError(f'"{avatar.name}" is no humanoid, so it has no part "{part}"; name one of its bones.')
    return every < 0


def _weights(times: Array, start: float, end: float, seconds: float) -> Array:
    """Nothing fades at the ends of the whole, so that a loop stays one."""
    rising = fade(times, start, start + seconds) if start > 0 else np.ones(len(times))
    return rising * (fade(times, end, end - seconds) if end < times[-1] else 1)


def laid_over(avatar: Avatar, body: Body | None, base: Clip, clip: Clip, layer: Layer) -> Clip:
    """Both clips have the avatar's frame rate, and start on frame 0."""
    mask = np.any([_bones_of(part, avatar, body) for part in layer.parts], axis=0)
    weights = layer.weight * _weights(base.frames / avatar.fps, *layer.span, _FADE_SECONDS)
    over, shares = clip.at(base.frames - layer.span[0] * avatar.fps), weights[:, None] * mask
    shapes = {(track.mesh, track.key): track for track in base.shapes}
    resting = {(mesh.name, key.name): key.value for mesh in avatar.meshes for key in mesh.shape_keys}
    for track in over.shapes if _WITH_FACE.intersection(layer.parts) else ():
        names = track.mesh, track.key
        below = shapes[names].values if names in shapes else resting[names]
        shapes[names] = ShapeTrack(*names, below + (track.values - below) * weights)
    moves = over.translations - base.translations
    if (
        body and layer.span != ALWAYS
    ):  # the avatar would be dragged to the layer's place and back, so only heights count
        travellers = [body.roles["hips"], *body.skeleton.ancestors(body.roles["hips"])]
        ups = unit(body.clip_axes[:, 2] @ body.skeleton.rest[travellers, :3, :3])
        moves[:, travellers] = dot(moves[:, travellers], ups)[..., None] * ups
    return replace(
        base,
        translations=base.translations + moves * shares[..., None],
        rotations=rotations.without_flips(rotations.slerp(base.rotations, over.rotations, shares)),
        scales=base.scales + (over.scales - base.scales) * shares[..., None],
        shapes=tuple(shapes.values()),
    )


def reaching(body: Body, clip: Clip, side: str, point: Array, span: tuple[float, float], report: Report) -> Clip:
    """The wrist goes to a point of the world. The trunk leans towards what the arm alone cannot reach."""
    skinning, hand, goal = footfalls.posed(body, clip), side + "Hand", rotations.transform(body.to_floor, point)
    weights = _weights(clip.frames / body.avatar.fps, *span, _REACH_SECONDS)
    arm = 0.97 * body.humanoid.limb_length(ARM) / body.leg
    for _ in range(4 if "spine" in body.roles else 0):
        waist, shoulder = (body.joint(skinning, role) for role in ("spine", side + "UpperArm"))
        lacking = (length(goal - shoulder) - arm).clip(0) / length(shoulder - waist)
        axes = np.cross(unit(shoulder - waist) + 0.1 * UP, unit(goal - shoulder))
        leans = np.minimum(lacking, _MOST_LEAN / 4) * weights
        limbs.turn_about(skinning, body.carried_by("spine"), waist, axes * leans[:, None])
    wrist, forearm, held = body.joint(skinning, hand), body.roles[side + "LowerArm"], body.carried_by(hand)
    grip = np.linalg.inv(skinning[:, forearm, None]) @ skinning[:, held]
    gaps = limbs.reach(body, skinning, hand, wrist + (goal - wrist) * weights[:, None])
    skinning[:, held] = skinning[:, forearm, None] @ grip
    if (gap := gaps[weights > 0.99].max(initial=0)) > _NOTICED:
        report.warn(
            f"The {side} hand stays up to {100 * gap * body.leg / body.avatar.metre:.0f} cm short of its point; "
            "move the point nearer, or give the seconds at which the avatar is there."
        )
    return footfalls.as_clip(clip, body, skinning)
