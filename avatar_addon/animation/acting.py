"""Convert between a clip's expressions and gaze, and one avatar's shape keys and eye bones."""

from dataclasses import replace

import numpy as np

from ..core.report import Report, listed
from ..geometry import rotations
from ..geometry.arrays import Array, unit
from ..humanoid.face.expressions import expressions_of, gaze_of
from ..humanoid.recognition.recognise import Humanoid
from ..model.clip import Clip, ShapeTrack
from ..model.components.acting import Act, Acting, Curve
from ..model.components.expressions import PRESETS, Expression
from ..model.components.gaze import Gaze, GazeRange

_LOOKS = ("lookLeft", "lookRight", "lookDown", "lookUp")
_BINARY_THRESHOLD = 0.5
"""The weight above which an expression that is either on or off is on."""
_LEAST_WEIGHT = 1e-3
"""An expression that stays below this gets no curve."""
_LEAST_EYE_TURN = 1e-3
"""An eye is still if the vector part of its quaternion stays below this, which is about a tenth of a degree."""
_MOST_YAW_DEGREES = 90
_MOST_PITCH_DEGREES = 89
"""Short of straight up and down, where the yaw is undefined."""


def played(act: Act, clip: Clip, humanoid: Humanoid, report: Report) -> Clip:
    """A clip of this humanoid, with tracks for the act. Warns of what its face cannot show."""
    avatar = humanoid.avatar
    gaze = gaze_of(humanoid)
    expressions = {expression.name: expression for expression in expressions_of(avatar).items}
    seconds = (clip.frames - clip.frames[0]) / avatar.fps
    weights = {name: curve.at(seconds).clip(0, 1) for name, curve in act.expressions.items()}
    playable = {name for name, expression in expressions.items() if expression.keys}
    lacking = [name for name, values in weights.items() if values.any() and name not in playable]

    if act.gaze and not gaze.head:
        lacking.append("gaze")
    elif act.gaze:
        yaw, pitch = (curve.at(seconds) for curve in act.gaze)
        if gaze.kind == "bone":
            clip = _with_eyes_turned(clip, humanoid, gaze, yaw, pitch)
        else:
            weights["lookLeft"] = gaze.outer.at(yaw)
            weights["lookRight"] = gaze.outer.at(-yaw)
            weights["lookDown"] = gaze.down.at(pitch)
            weights["lookUp"] = gaze.up.at(-pitch)
    if lacking:
        report.warn(
            f'"{avatar.name}" has no shape keys or bones for {listed(lacking)}, which the clip "{clip.name}" plays.'
        )
    return _with_expressions(clip, expressions, weights)


def _with_expressions(clip: Clip, expressions: dict[str, Expression], weights: dict[str, Array]) -> Clip:
    """The clip with each expression's (F,) weights added to the tracks of its keys."""
    tracks = {(track.mesh, track.key): track.values for track in clip.shapes}
    for name in sorted(weights.keys() & expressions.keys()):
        expression = expressions[name]
        values = weights[name] > _BINARY_THRESHOLD if expression.binary else weights[name].clip(0, 1)
        for bind in expression.keys:
            key = (bind.mesh, bind.key)
            tracks[key] = tracks.get(key, 0) + bind.weight * values
    return replace(clip, shapes=tuple(ShapeTrack(*key, values) for key, values in sorted(tracks.items())))


def _with_eyes_turned(clip: Clip, humanoid: Humanoid, gaze: Gaze, yaw: Array, pitch: Array) -> Clip:
    """`yaw` and `pitch` (F,) are the degrees by which the target lies to the avatar's left, and down."""
    quaternions = clip.rotations.copy()
    eye_pitch = gaze.down.at(pitch) - gaze.up.at(-pitch)
    for role, leftwards, rightwards in (("leftEye", gaze.outer, gaze.inner), ("rightEye", gaze.inner, gaze.outer)):
        bone = humanoid.roles.get(role)
        if bone is None:
            continue
        sideways, _, up = unit(_body_axes_in(humanoid, bone))
        eye_yaw = leftwards.at(yaw) - rightwards.at(-yaw)
        about_up = rotations.from_vector(np.radians(np.outer(eye_yaw, up)))
        about_side = rotations.from_vector(np.radians(np.outer(eye_pitch, sideways)))
        quaternions[:, bone] = rotations.multiply(about_up, about_side)
    return replace(clip, rotations=quaternions)


def _body_axes_in(humanoid: Humanoid, bone: int) -> Array:
    """(3, 3) whose rows are the body's left, back and up, in the bone's own axes at rest."""
    return humanoid.axes.T @ humanoid.avatar.skeleton.rest[bone, :3, :3]


def act_of(clip: Clip, humanoid: Humanoid) -> Act:
    """The act that came with the clip, or else the one that its tracks show."""
    avatar = humanoid.avatar
    if stated := avatar.component(Acting).clips.get(clip.name):
        return stated
    seconds = (clip.frames - clip.frames[0]) / avatar.fps
    return Act(_expression_curves(clip, humanoid, seconds), _gaze_curves(clip, humanoid, seconds))


def with_looks_as_gaze(act: Act, humanoid: Humanoid) -> Act:
    """A .vrma may not have the four expressions for looking. They become the gaze, unless there is one."""
    looks = {name: curve for name, curve in act.expressions.items() if name in _LOOKS}
    others = {name: curve for name, curve in act.expressions.items() if name not in _LOOKS}
    if act.gaze or not looks:
        return Act(others, act.gaze)
    gaze = gaze_of(humanoid)
    seconds = np.unique(np.concatenate([curve.seconds for curve in looks.values()]))

    def degrees(name: str, gaze_range: GazeRange) -> Array:
        full = _inverse_gain(gaze_range) if gaze.kind == "expression" else gaze_range.degrees
        return looks.get(name, Curve()).at(seconds) * full

    yaw = degrees("lookLeft", gaze.outer) - degrees("lookRight", gaze.outer)
    pitch = degrees("lookDown", gaze.down) - degrees("lookUp", gaze.up)
    yaw = yaw.clip(-_MOST_YAW_DEGREES, _MOST_YAW_DEGREES)
    pitch = pitch.clip(-_MOST_PITCH_DEGREES, _MOST_PITCH_DEGREES)
    return Act(others, (Curve.of(seconds, yaw), Curve.of(seconds, pitch)))


def _expression_curves(clip: Clip, humanoid: Humanoid, seconds: Array) -> dict[str, Curve]:
    """Explain the shape tracks greedily: each expression takes as much of the residual as all of its keys have.

    Presets go first, and among equals the expression with more keys. `seconds` (F,) are the frames' times.
    """
    expressions = expressions_of(humanoid.avatar).items
    residuals = {(track.mesh, track.key): track.values for track in clip.shapes}
    curves = {}
    for expression in sorted(expressions, key=lambda each: (each.name not in PRESETS, -len(each.keys))):
        binds = {(bind.mesh, bind.key): bind.weight for bind in expression.keys if bind.weight > 0}
        if not binds or not binds.keys() <= residuals.keys():
            continue
        available = [residuals[key] / bind_weight for key, bind_weight in binds.items()]
        weights = np.min(available, axis=0).clip(0, 1)
        for key, bind_weight in binds.items():
            residuals[key] = residuals[key] - bind_weight * weights
        if weights.max() > _LEAST_WEIGHT:
            curves[expression.name] = Curve.of(seconds, weights)
    return curves


def _gaze_curves(clip: Clip, humanoid: Humanoid, seconds: Array) -> tuple[Curve, Curve] | None:
    """The target's degrees to the left and down at (F,) `seconds`, read from the left eye. None if that is still."""
    gaze = gaze_of(humanoid)
    eye = humanoid.roles.get("leftEye")
    if eye is None or np.abs(clip.rotations[:, eye, 1:]).max() < _LEAST_EYE_TURN:
        return None
    axes = _body_axes_in(humanoid, eye)
    ahead = -axes[1]
    left, back, up = (axes @ rotations.to_matrix(clip.rotations[:, eye]) @ ahead).T
    yaw = np.degrees(np.arctan2(left, -back))
    pitch = np.degrees(np.arcsin(-up.clip(-1, 1)))
    if gaze.kind == "bone":
        yaw = yaw * np.where(yaw > 0, _inverse_gain(gaze.outer), _inverse_gain(gaze.inner))
        pitch = pitch * np.where(pitch > 0, _inverse_gain(gaze.down), _inverse_gain(gaze.up))
    yaw = yaw.clip(-_MOST_YAW_DEGREES, _MOST_YAW_DEGREES)
    pitch = pitch.clip(-_MOST_PITCH_DEGREES, _MOST_PITCH_DEGREES)
    return Curve.of(seconds, yaw), Curve.of(seconds, pitch)


def _inverse_gain(gaze_range: GazeRange) -> float:
    """The target's degrees for each degree that the eye turns."""
    return gaze_range.degrees / max(gaze_range.output, 1e-6)
