"""Lay a clip over parts of a humanoid that plays another, or send a hand to a point."""

from dataclasses import replace

import numpy as np

from ..core.errors import SettingsError
from ..core.report import Report
from ..geometry import rotations
from ..geometry.arrays import Array, length, unit
from ..geometry.signals import fade
from ..humanoid.body import Body
from ..humanoid.role_axes import UP
from ..humanoid.roles import ARM, SIDES
from ..model.clip import Clip, ShapeTrack
from . import footfalls, limbs

_PAIRS = {"arm": "Shoulder UpperArm", "hand": "Hand", "leg": "UpperLeg"}
PARTS = {
    "body": "hips",
    "upper-body": "spine chest neck head leftUpperArm rightUpperArm",
    "head": "neck head",
    "face": "",
    **{f"{side}-{part}": " ".join(side + r for r in roles.split()) for part, roles in _PAIRS.items() for side in SIDES},
    **{f"{part}s": " ".join(side + r for side in SIDES for r in roles.split()) for part, roles in _PAIRS.items()},
}
"""The roles that carry each."""
_WITH_FACE = {"body", "upper-body", "head", "face"}
_FADE_SECONDS, _REACH_SECONDS = 0.25, 0.5
_MOST_LEAN, _NOTICED = np.radians(35), 0.02


def part_named(word: str) -> str:
    letters = "".join(filter(str.isalpha, word.lower()))
    if not (part := next((part for part in PARTS if part.replace("-", "") in {letters, letters + "body"}), None)):
        raise SettingsError(f'There is no part of the body called "{word}"; there are {", ".join(PARTS)}.')
    return part


def _weights(times: Array, start: float, end: float, seconds: float) -> Array:
    """Nothing fades at the ends of the whole, so that a loop stays one."""
    rising = fade(times, start, start + seconds) if start > 0 else np.ones(len(times))
    return rising * (fade(times, end, end - seconds) if end < times[-1] else 1)


def laid_over(body: Body, base: Clip, layer: Clip, parts: list[str], start: float, end: float) -> Clip:
    """Both have the avatar's frame rate, and start on frame 0. The layer begins at the second `start`."""
    fps, mask = body.avatar.fps, np.zeros(len(body.skeleton), bool)
    for role in (role for part in parts for role in PARTS[part].split() if role in body.roles):
        mask[body.carried_by(role)] = True
    weights, over = _weights(base.frames / fps, start, end, _FADE_SECONDS), layer.at(base.frames - start * fps)
    shares, shapes = weights[:, None] * mask, {(track.mesh, track.key): track for track in base.shapes}
    resting = {(mesh.name, key.name): key.value for mesh in body.avatar.meshes for key in mesh.shape_keys}
    for track in over.shapes if _WITH_FACE.intersection(parts) else ():
        names = track.mesh, track.key
        below = shapes[names].values if names in shapes else resting[names]
        shapes[names] = ShapeTrack(*names, below + (track.values - below) * weights)
    travels = np.isin(np.arange(len(mask)), [body.roles["hips"], *body.skeleton.ancestors(body.roles["hips"])])
    return replace(
        base,
        translations=base.translations + (over.translations - base.translations) * (shares * ~travels)[..., None],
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
