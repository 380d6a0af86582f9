"""The sample's clips. Feet are placed, and the legs follow, so that nothing slides.

Lengths are metres, and a phase runs from 0 at a clip's first frame to 1 at its last.
"""

from dataclasses import replace

import numpy as np

from ...geometry import rotations, two_bones
from ...geometry.arrays import Array, length
from ...geometry.signals import fade
from ...model.clip import Clip, ShapeTrack
from ...model.skeleton import Skeleton
from .figure import SIDES

FPS = 30.0
_X, _Y, _Z = np.eye(3)
_HIPS = 0

_ARMS_DOWN_RADIANS = 1.3
_ELBOW_RADIANS = 0.25
_SLACK_M = 0.006  # the hips are this much lower than at rest, so that the knees are never locked
_BREATH_M = 0.004

_STRIDE_M = 0.9
_PLANTED_PHASE = 0.6
_STEP_HEIGHT_M = 0.09
_WALK_SLACK_M = 0.035
_WALK_BOB_M = 0.015

_JUMP_HEIGHT_M = 0.25
_JUMP_PEAK_PHASE = 0.5
_HALF_FLIGHT_PHASE = 0.16
_CROUCH_DEPTH_M = 0.16
_CROUCH_BACK_M = 0.05
_FEET_RISE = 1.3  # of the hips' rise, so that the knees bend in the air


class _Animator:
    """Builds a clip of F frames. Values are (F,) or constant, and turns are about the world's axes at rest."""

    def __init__(self, skeleton: Skeleton, name: str, frames: int) -> None:
        self.skeleton = skeleton
        self.phase = np.linspace(0, 1, frames + 1)
        self.clip = Clip.still(name, np.arange(frames + 1.0) + 1, len(skeleton))
        self.hips_offsets = np.zeros((frames + 1, 3))
        for side, sign in SIDES.items():
            self.turn("UpperArm" + side, _Y, radians=sign * _ARMS_DOWN_RADIANS)
            self.turn("LowerArm" + side, _Z, radians=-sign * _ELBOW_RADIANS)

    def sine(self, *, cycles: float = 1.0, lead: float = 0.0) -> Array:
        """`lead` is in cycles."""
        return np.sin(2 * np.pi * (cycles * self.phase + lead))

    def pulse(self, *, rise: tuple[float, float], fall: tuple[float, float]) -> Array:
        """Eases from 0 up to 1 between two phases, and back between two others."""
        return fade(np.interp(self.phase, (*rise, *fall), (0, 1, 1, 0)), 0, 1)

    def turn(self, name: str, axis: Array, *, radians: Array | float) -> None:
        bone = self.skeleton.names.index(name)
        own_axis = axis @ self.skeleton.rest[bone, :3, :3]
        turn = rotations.from_vector(np.outer(radians + np.zeros_like(self.phase), own_axis))
        self.clip.rotations[:, bone] = rotations.multiply(turn, self.clip.rotations[:, bone])

    def move_hips(self, *, ahead: Array | float, up: Array) -> None:
        self.hips_offsets[:] = np.outer(ahead, -_Y) + np.outer(up, _Z)
        self.clip.translations[:, _HIPS] = self.hips_offsets @ self.skeleton.rest[_HIPS, :3, :3]

    def place_foot(self, side: str, *, ahead: Array | float = 0.0, up: Array | float = 0.0) -> None:
        """From where it is at rest, with its sole level. The hips must have been moved."""
        names = [part + side for part in ("UpperLeg", "LowerLeg", "Foot")]
        hip, knee, ankle = self.skeleton.heads[[self.skeleton.names.index(name) for name in names]]
        to_ankle = ankle + np.outer(ahead, -_Y) + np.outer(up, _Z) - hip - self.hips_offsets
        thigh = length(knee - hip)
        shin = length(ankle - knee)
        span = length(to_ankle)

        along, outwards = two_bones.middle_joint(thigh, shin, span)
        thigh_lean = _lean(to_ankle) - np.arctan2(outwards, along)
        thigh_turn = thigh_lean - _lean(knee - hip)
        shin_turn: Array = thigh_lean + two_bones.bend_for(thigh, shin, span) - _lean(ankle - knee)
        for name, radians in zip(names, (thigh_turn, shin_turn - thigh_turn, -shin_turn), strict=True):
            self.turn(name, _X, radians=radians)

    def stand(self) -> None:
        self.move_hips(ahead=0, up=-_SLACK_M + _BREATH_M * self.sine())
        for side in SIDES:
            self.place_foot(side)

    def finished(self, **face: Array) -> Clip:
        """With (F,) values for keys of the face."""
        return replace(self.clip, shapes=tuple(ShapeTrack("Face", key, values) for key, values in face.items()))


def _lean(vectors: Array) -> Array:
    """Radians backwards from straight down."""
    return np.arctan2(vectors[..., 1], -vectors[..., 2])


def sample_clips(skeleton: Skeleton) -> tuple[Clip, ...]:
    return _wave(skeleton), _idle(skeleton), _walk(skeleton), _jump(skeleton)


def _idle(skeleton: Skeleton) -> Clip:
    body = _Animator(skeleton, "Idle", frames=90)
    body.stand()
    body.turn("Chest", _X, radians=0.025 * body.sine())
    body.turn("Head", _Z, radians=0.15 * body.sine())
    return body.finished(blink=body.pulse(rise=(0.6, 0.63), fall=(0.65, 0.7)))


def _wave(skeleton: Skeleton) -> Clip:
    body = _Animator(skeleton, "Wave", frames=60)
    raised = body.pulse(rise=(0, 0.25), fall=(0.75, 1))
    elbow_radians = 1.1 + 0.35 * body.sine(cycles=4)
    body.stand()
    body.turn("UpperArm.R", _Y, radians=1.25 * raised)
    body.turn("UpperArm.R", _X, radians=-1.5 * raised)
    body.turn("LowerArm.R", _Z, radians=raised * elbow_radians)
    body.turn("Head", _Y, radians=0.12 * raised)
    return body.finished(happy=raised)


def _walk(skeleton: Skeleton) -> Clip:
    body = _Animator(skeleton, "Walk", frames=32)
    bob = _WALK_BOB_M * body.sine(cycles=2, lead=0.15)
    arm_swing = body.sine(lead=0.25)
    body.move_hips(ahead=_STRIDE_M * body.phase, up=-_WALK_SLACK_M - bob)
    for side, lead in ((".L", 0.0), (".R", 0.5)):
        steps_taken, within_step = np.divmod(body.phase + lead, 1)
        swing = ((within_step - _PLANTED_PHASE) / (1 - _PLANTED_PHASE)).clip(0, 1)
        strides = steps_taken - lead + _PLANTED_PHASE / 2 + fade(swing, 0, 1)
        body.place_foot(side, ahead=_STRIDE_M * strides, up=_STEP_HEIGHT_M * np.sin(np.pi * swing))
        body.turn("UpperArm" + side, _X, radians=SIDES[side] * 0.45 * arm_swing)
    body.turn("Chest", _Z, radians=0.08 * arm_swing)
    return body.finished()


def _jump(skeleton: Skeleton) -> Clip:
    body = _Animator(skeleton, "Jump", frames=40)
    take_off = body.pulse(rise=(0, 0.22), fall=(0.22, 0.36))
    landing = body.pulse(rise=(0.64, 0.76), fall=(0.76, 1))
    crouch = take_off + landing
    joy = body.pulse(rise=(0.22, 0.45), fall=(0.55, 0.85))
    from_peak = (body.phase - _JUMP_PEAK_PHASE) / _HALF_FLIGHT_PHASE
    flight = (_JUMP_HEIGHT_M * (1 - from_peak**2)).clip(0)
    body.move_hips(ahead=-_CROUCH_BACK_M * crouch, up=flight - _SLACK_M - _CROUCH_DEPTH_M * crouch)
    body.turn("Spine", _X, radians=0.4 * crouch)
    for side, sign in SIDES.items():
        body.place_foot(side, up=_FEET_RISE * flight)
        body.turn("UpperArm" + side, _Y, radians=-sign * 2.1 * joy)
    return body.finished(oh=joy)
