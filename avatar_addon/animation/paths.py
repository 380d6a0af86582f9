"""Walk along a curve. The straight walk is bent: each foot by its own place on the way, so one that stands stays."""

import numpy as np

from ..core.errors import AvaportError
from ..geometry import rotations
from ..geometry.arrays import Array, length
from ..geometry.signals import sampled, trend
from ..humanoid.body import Body
from ..humanoid.role_axes import UP
from ..humanoid.roles import SIDES
from ..model.clip import Clip
from . import footfalls, limbs
from .retarget import travel

_SLOWEST, _CORNER = 0.1, 0.7  # in leg lengths a second, and the leg lengths over which a corner is rounded
_RATE = 60.0


def pace(body: Body, clip: Clip) -> float:
    """How fast a clip goes over the floor, or would if it were not on the spot; in the avatar's units a second."""
    seconds = clip.span / body.avatar.fps
    even = clip.at(np.linspace(clip.frames[0], clip.frames[-1], int(seconds * _RATE) + 2))
    skinning = _travelling(body, footfalls.posed(body, even))
    speed = float(length(np.diff(body.joint(skinning[[0, -1]], "hips"), axis=0)[0, :2])) / max(seconds, 1e-6)
    if speed < _SLOWEST:
        raise AvaportError(f'"{clip.name}" takes no steps, so it cannot follow a path; play a walk or a run.')
    return speed * body.leg


def length_of(points: Array) -> float:
    return float(length(np.diff(points, axis=0)).sum())


def along(body: Body, clip: Clip, points: Array) -> Clip:
    """From the first of (N, 3) points of the world to the last. The clip is evenly sampled, and about that long."""
    skinning, times = _travelling(body, footfalls.posed(body, clip)), clip.frames / body.avatar.fps
    hips = body.joint(skinning, "hips")[:, :2] @ (1, 1j)
    way = (hips[-1] - hips[0]) / abs(hips[-1] - hips[0])
    marks, course, headings = _course(rotations.transform(body.to_floor, points))
    stretch = marks[-1] / abs(hips[-1] - hips[0])

    def bent(places: Array) -> tuple[Array, Array]:
        """The turn and the shift for what is at these places of the straight walk."""
        gone = ((places - hips[0]) / way).real.clip(0, marks[-1] / stretch)
        turns, there = (
            np.interp(gone * stretch, marks, headings) - np.angle(way),
            sampled(gone * stretch, marks, course),
        )
        back = (hips[0] + gone * way) * np.exp(1j * turns)
        return turns, there - np.column_stack([back.real, back.imag, 0 * gone])

    ankles, (turns, shifts) = footfalls.ankles(body, skinning), bent(hips)
    footfalls.move(skinning, body.carried, turns, shifts)
    for side, ankle in zip(SIDES, ankles, strict=True):
        own = bent(ankle[:, :2] @ (1, 1j))
        ankle[:] = rotations.transform(footfalls.placement(*own), ankle)
        foot = side + "Foot"
        limbs.turn_about(skinning, body.carried_by(foot), body.joint(skinning, foot), np.outer(own[0] - turns, UP))
    footfalls.plant(body, skinning, ankles, times)
    if body.root is not None:
        skinning[:, body.riders] = body.to_floor
        under = sampled(((hips - hips[0]) / way).real * stretch, marks, course)
        facing = turns + np.angle(way) + np.pi / 2
        footfalls.move(skinning, body.riders, facing, trend(times, under, travel.SWAY_SECONDS / 2))
    return footfalls.as_clip(clip, body, skinning)


def _course(points: Array) -> tuple[Array, Array, Array]:
    """Distances along the points, the (N, 3) places there with rounded corners, and the angles of the way."""
    marks = np.r_[0, np.cumsum(length(np.diff(points, axis=0)))]
    even = np.linspace(0, marks[-1], int(marks[-1] * 30) + 3)
    course = trend(even, sampled(even, marks, points), _CORNER)
    headings = np.unwrap(np.angle(np.gradient(course[:, :2] @ (1, 1j))))
    return np.r_[0, np.cumsum(length(np.diff(course, axis=0)))], course, headings


def _travelling(body: Body, skinning: Array) -> Array:
    """A walk on the spot is given the travel at which its standing feet stay."""
    hips, ankles = body.joint(skinning, "hips"), footfalls.ankles(body, skinning)
    if len(hips) < 2:
        return skinning
    steps, levels = -np.diff(ankles, axis=1) * (1 - UP), ankles[:, 1:, 2] + ankles[:, :-1, 2]
    lower = steps[levels.argmin(axis=0), np.arange(len(hips) - 1)]  # soles would mislead: stylised toes dip in the air
    usual = np.median(lower, axis=0)
    if length(usual) * len(lower) > length(hips[-1] - hips[0]):
        shifts = np.where((lower @ usual > 0.3 * usual @ usual)[:, None], lower, usual)
        footfalls.move(skinning, body.carried, np.zeros(len(hips)), np.cumsum(np.vstack([0 * usual, shifts]), axis=0))
    return skinning
