"""The sample's clips. Feet are placed, and the legs follow, so that nothing slides."""

from dataclasses import replace

import numpy as np

from ...geometry import rotations, two_bones
from ...geometry.arrays import Array, length
from ...model.clip import Clip, ShapeTrack
from ...model.skeleton import Skeleton

FPS = 30.0
_X, _Y, _Z = np.eye(3)
_SIDES = ((".L", 1), (".R", -1))


class _Dancer:
    """Turns are about the world's axes as they are at rest. `phase` runs from 0 to 1."""

    def __init__(self, skeleton: Skeleton, name: str, frames: int) -> None:
        self.skeleton, self.phase = skeleton, np.linspace(0, 1, frames + 1)
        self.clip = Clip.still(name, np.arange(frames + 1.0) + 1, len(skeleton))
        self.shift = np.zeros((frames + 1, 3))
        for side, sign in _SIDES:
            self.turn("UpperArm" + side, _Y, sign * 1.3)
            self.turn("LowerArm" + side, _Z, sign * -0.25)

    def wave(self, cycles: float = 1.0, lead: float = 0.0) -> Array:
        return np.sin(2 * np.pi * (cycles * self.phase + lead))

    def swell(self, *places: float) -> Array:
        """Eases from 0 up to 1 and back, between four phases."""
        share = np.interp(self.phase, places, [0, 1, 1, 0])
        return share * share * (3 - 2 * share)

    def turn(self, name: str, axis: Array, angle: Array | float) -> None:
        bone = self.skeleton.names.index(name)
        turn = rotations.from_vector(np.outer(angle + 0 * self.phase, axis @ self.skeleton.rest[bone, :3, :3]))
        self.clip.rotations[:, bone] = rotations.multiply(turn, self.clip.rotations[:, bone])

    def move_hips(self, ahead: Array | float, up: Array) -> None:
        self.shift[:] = np.outer(ahead + 0 * up, -_Y) + np.outer(up, _Z)
        self.clip.translations[:, 0] = self.shift @ self.skeleton.rest[0, :3, :3]

    def place_foot(self, side: str, ahead: Array | float = 0.0, up: Array | float = 0.0) -> None:
        names = [part + side for part in ("UpperLeg", "LowerLeg", "Foot")]
        hip, knee, ankle = self.skeleton.heads[[self.skeleton.names.index(name) for name in names]]
        reach = ankle + np.outer(ahead, -_Y) + np.outer(up, _Z) - hip - self.shift
        thigh, shin, span = length(knee - hip), length(ankle - knee), length(reach)

        def lean(vector: Array) -> Array:
            return np.arctan2(vector[..., 1], -vector[..., 2])

        along, outwards = two_bones.middle_joint(thigh, shin, span)
        thigh_lean = lean(reach) - np.arctan2(outwards, along)
        upper = thigh_lean - lean(knee - hip)
        lower: Array = thigh_lean + two_bones.bend_for(thigh, shin, span) - lean(ankle - knee)
        for name, angle in zip(names, (upper, lower - upper, -lower), strict=True):
            self.turn(name, _X, angle)

    def stand(self) -> None:
        self.move_hips(0, -0.006 + 0.004 * self.wave())
        for side, _ in _SIDES:
            self.place_foot(side)

    def done(self, **face: Array) -> Clip:
        return replace(self.clip, shapes=tuple(ShapeTrack("Face", key, values) for key, values in face.items()))


def sample_clips(skeleton: Skeleton) -> tuple[Clip, ...]:
    return tuple(make(skeleton) for make in (_wave, _idle, _walk, _jump))


def _idle(skeleton: Skeleton) -> Clip:
    body = _Dancer(skeleton, "Idle", 90)
    body.stand()
    body.turn("Chest", _X, 0.025 * body.wave())
    body.turn("Head", _Z, 0.15 * body.wave())
    return body.done(blink=body.swell(0.6, 0.63, 0.65, 0.7))


def _wave(skeleton: Skeleton) -> Clip:
    body = _Dancer(skeleton, "Wave", 60)
    raised = body.swell(0, 0.25, 0.75, 1)
    body.stand()
    body.turn("UpperArm.R", _Y, 1.25 * raised)
    body.turn("UpperArm.R", _X, -1.5 * raised)
    body.turn("LowerArm.R", _Z, raised * (1.1 + 0.35 * body.wave(4)))
    body.turn("Head", _Y, 0.12 * raised)
    return body.done(happy=raised)


def _walk(skeleton: Skeleton) -> Clip:
    body, stride, planted = _Dancer(skeleton, "Walk", 32), 0.9, 0.6
    body.move_hips(stride * body.phase, -0.035 - 0.015 * body.wave(2, 0.15))
    for (side, sign), lead in zip(_SIDES, (0.0, 0.5), strict=True):
        steps, within = np.divmod(body.phase + lead, 1)
        swing = ((within - planted) / (1 - planted)).clip(0, 1)
        ahead = stride * (steps - lead + planted / 2 + swing * swing * (3 - 2 * swing))
        body.place_foot(side, ahead, 0.09 * np.sin(np.pi * swing))
        body.turn("UpperArm" + side, _X, sign * 0.45 * body.wave(1, 0.25))
    body.turn("Chest", _Z, 0.08 * body.wave(1, 0.25))
    return body.done()


def _jump(skeleton: Skeleton) -> Clip:
    body = _Dancer(skeleton, "Jump", 40)
    crouch = body.swell(0, 0.22, 0.22, 0.36) + body.swell(0.64, 0.76, 0.76, 1)
    flight, joy = (0.25 * (1 - ((body.phase - 0.5) / 0.16) ** 2)).clip(0), body.swell(0.22, 0.45, 0.55, 0.85)
    body.move_hips(-0.05 * crouch, flight - 0.006 - 0.16 * crouch)
    body.turn("Spine", _X, 0.4 * crouch)
    for side, sign in _SIDES:
        body.place_foot(side, 0, 1.3 * flight)
        body.turn("UpperArm" + side, _Y, -sign * 2.1 * joy)
    return body.done(oh=joy)
