"""Between a clip's expressions and gaze, and one avatar's shape keys and eye bones."""

from dataclasses import replace

import numpy as np

from ..core.report import Report, listed
from ..geometry import rotations
from ..geometry.arrays import Array, unit
from ..humanoid.face.expressions import expressions_of, gaze_of
from ..humanoid.recognition.recognise import Humanoid
from ..model.clip import Clip, ShapeTrack
from ..model.components.acting import Act, Acting, Curve
from ..model.components.expressions import PRESETS
from ..model.components.gaze import Gaze

_LOOKS = ("lookLeft", "lookRight", "lookDown", "lookUp")


def played(act: Act, clip: Clip, humanoid: Humanoid, report: Report) -> Clip:
    """A clip of this humanoid, with tracks for the act."""
    avatar, gaze = humanoid.avatar, gaze_of(humanoid)
    seconds, expressions = (
        (clip.frames - clip.frames[0]) / avatar.fps,
        {e.name: e for e in expressions_of(avatar).items},
    )
    weights = {name: curve.at(seconds).clip(0, 1) for name, curve in act.expressions.items()}
    lacking = [
        name
        for name, values in weights.items()
        if values.any() and not (name in expressions and expressions[name].keys)
    ]
    if act.gaze and gaze.head:
        left, down = (curve.at(seconds) for curve in act.gaze)
        if gaze.kind == "bone":
            clip = _with_eyes_turned(clip, humanoid, gaze, left, down)
        else:
            weights |= zip(
                _LOOKS, (gaze.outer.at(left), gaze.outer.at(-left), gaze.down.at(down), gaze.up.at(-down)), strict=True
            )
    if lacking := lacking + ["gaze"] * bool(act.gaze and not gaze.head):
        report.warn(
            f'"{avatar.name}" has no shape keys or bones for {listed(lacking)}, which the clip "{clip.name}" plays.'
        )
    tracks = {(track.mesh, track.key): track.values for track in clip.shapes}
    for name in weights.keys() & expressions.keys():
        values = (weights[name] > 0.5) if expressions[name].binary else weights[name].clip(0, 1)
        for bind in expressions[name].keys:
            tracks[bind.mesh, bind.key] = tracks.get((bind.mesh, bind.key), 0) + bind.weight * values
    return replace(clip, shapes=tuple(ShapeTrack(*key, values) for key, values in sorted(tracks.items())))


def _with_eyes_turned(clip: Clip, humanoid: Humanoid, gaze: Gaze, left: Array, down: Array) -> Clip:
    turns, pitch = clip.rotations.copy(), gaze.down.at(down) - gaze.up.at(-down)
    for role, leftwards, rightwards in (("leftEye", gaze.outer, gaze.inner), ("rightEye", gaze.inner, gaze.outer)):
        if (bone := humanoid.roles.get(role)) is not None:
            sideways, _, up = unit(humanoid.axes.T @ humanoid.avatar.skeleton.rest[bone, :3, :3])
            parts = np.outer(leftwards.at(left) - rightwards.at(-left), up), np.outer(pitch, sideways)
            turns[:, bone] = rotations.multiply(*(rotations.from_vector(np.radians(part)) for part in parts))
    return replace(clip, rotations=turns)


def act_of(clip: Clip, humanoid: Humanoid) -> Act:
    """The one that came with the clip. Or else each expression takes as much of the tracks as all its keys have."""
    avatar = humanoid.avatar
    if stated := avatar.component(Acting).clips.get(clip.name):
        return stated
    seconds, curves = (clip.frames - clip.frames[0]) / avatar.fps, dict[str, Curve]()
    left = {(track.mesh, track.key): track.values for track in clip.shapes}
    for each in sorted(expressions_of(avatar).items, key=lambda each: (each.name not in PRESETS, -len(each.keys))):
        binds = {(bind.mesh, bind.key): bind.weight for bind in each.keys if bind.weight > 0}
        if binds and binds.keys() <= left.keys():
            weights = np.min([left[key] / weight for key, weight in binds.items()], axis=0).clip(0, 1)
            left |= {key: left[key] - weight * weights for key, weight in binds.items()}
            curves |= {each.name: Curve.of(seconds, weights)} if weights.max() > 1e-3 else {}
    return Act(curves, _gaze_in(clip, humanoid, seconds))


def _gaze_in(clip: Clip, humanoid: Humanoid, seconds: Array) -> tuple[Curve, Curve] | None:
    gaze, bone = gaze_of(humanoid), humanoid.roles.get("leftEye")
    if bone is None or np.abs(clip.rotations[:, bone, 1:]).max() < 1e-3:
        return None
    axes = humanoid.axes.T @ humanoid.avatar.skeleton.rest[bone, :3, :3]
    x, y, z = (axes @ rotations.to_matrix(clip.rotations[:, bone]) @ -axes[1]).T
    left, down = np.degrees([np.arctan2(x, -y), np.arcsin(-z.clip(-1, 1))])
    ranges = np.array([each.degrees / max(each.output, 1e-6) for each in (gaze.inner, gaze.outer, gaze.up, gaze.down)])
    ranges = ranges if gaze.kind == "bone" else np.ones(4)
    return Curve.of(seconds, (left * ranges[(left > 0) * 1]).clip(-90, 90)), Curve.of(
        seconds, (down * ranges[2 + (down > 0)]).clip(-89, 89)
    )
