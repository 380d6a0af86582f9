"""Walk along a curve, by bending a straight walk.

Whatever has come some way along the straight walk is turned and shifted to the same share of the curve. The body goes
by the place of its middle, but each foot by its own, so a foot that stands stays where it is.

The work is done in floor space (see `floor`), where a place on the floor is the complex number x + iy.
"""

from dataclasses import dataclass

import numpy as np

from ..core.errors import AvaportError
from ..geometry import rotations
from ..geometry.arrays import Array, length
from ..geometry.polylines import arc_lengths
from ..geometry.signals import sampled, trend
from ..humanoid.role_axes import UP
from ..humanoid.walker import Walker
from ..model.clip import Clip
from . import footfalls, limbs
from .floor import HORIZONTAL, as_complex, as_vectors
from .retarget import travel

_SLOWEST_WALK = 0.1
"""In leg lengths a second."""
_PACE_FPS = 60.0
_CORNER_LENGTH = 0.7
"""The leg lengths over which a corner is rounded."""
_SAMPLES_PER_LEG_LENGTH = 30
_SLOWEST_STANCE = 0.3
"""A lower foot that goes back at less than this share of its usual speed is taken to be lifting or landing."""
_AHEAD = -np.pi / 2
"""The heading of -Y, which a body faces at rest."""


@dataclass(frozen=True)
class _Course:
    """A path with rounded corners."""

    distances: Array
    """(N,) along it."""
    points: Array
    """(N, 3)"""
    headings: Array
    """(N,) in radians from X, unwrapped."""

    def point_at(self, distances: Array) -> Array:
        """(F, 3) from (F,) distances."""
        return sampled(distances, self.distances, self.points)

    def heading_at(self, distances: Array) -> Array:
        """(F,) from (F,) distances."""
        return np.asarray(np.interp(distances, self.distances, self.headings))


def pace(body: Walker, clip: Clip) -> float:
    """How fast a clip goes over the floor, or would if it were not on the spot; in the avatar's units a second."""
    seconds = clip.span / body.avatar.fps
    even = clip.at(np.linspace(clip.frames[0], clip.frames[-1], int(seconds * _PACE_FPS) + 2))
    skinning = footfalls.posed(body, even)
    _add_travel(body, skinning)
    start, end = body.joint(skinning[[0, -1]], "hips")
    speed = float(length((end - start)[:2])) / max(seconds, 1e-6)
    if speed < _SLOWEST_WALK:
        raise AvaportError(f'"{clip.name}" takes no steps, so it cannot follow a path; play a walk or a run.')
    return speed * body.leg


def length_of(points: Array) -> float:
    """The length of the line through (N, 3) points."""
    return float(length(np.diff(points, axis=0)).sum())


def along(body: Walker, clip: Clip, points: Array) -> Clip:
    """From the first of (N, 3) points of the world to the last. The clip is evenly sampled, and about that long."""
    times = clip.frames / body.avatar.fps
    skinning = footfalls.posed(body, clip)
    _add_travel(body, skinning)
    course = _course_through(rotations.transform(body.to_floor, points))
    hips = as_complex(body.middle(skinning))
    straight_length = abs(hips[-1] - hips[0])
    direction = (hips[-1] - hips[0]) / straight_length
    stretch = course.distances[-1] / straight_length

    def distance_walked(places: Array) -> Array:
        return ((places - hips[0]) / direction).real

    def placement_of(places: Array) -> tuple[Array, Array]:
        """The (F,) yaws and (F, 3) shifts for what is at these (F,) places of the straight walk."""
        walked = distance_walked(places).clip(0, course.distances[-1] / stretch)
        yaws = course.heading_at(walked * stretch) - np.angle(direction)
        turned = (hips[0] + walked * direction) * np.exp(1j * yaws)
        return yaws, course.point_at(walked * stretch) - as_vectors(turned)

    straight_ankles = footfalls.ankles(body, skinning)
    body_yaws, body_shifts = placement_of(hips)
    footfalls.move(skinning, body.carried, body_yaws, body_shifts)
    goals = []
    for side, ankle in zip(body.legs, straight_ankles, strict=True):
        foot = side + "Foot"
        yaws, shifts = placement_of(as_complex(ankle))
        goals.append(rotations.transform(footfalls.placement(yaws, shifts), ankle))
        limbs.turn_about(skinning, body.carried_by(foot), body.joint(skinning, foot), np.outer(yaws - body_yaws, UP))
    footfalls.plant(body, skinning, np.array(goals), times)

    if body.root is not None:
        under_hips = course.point_at(distance_walked(hips) * stretch)
        root_yaws = body_yaws + np.angle(direction) - _AHEAD
        skinning[:, body.riders] = body.to_floor
        footfalls.move(skinning, body.riders, root_yaws, trend(times, under_hips, travel.SWAY_SECONDS / 2))
    return footfalls.as_clip(clip, body, skinning)


def _course_through(corners: Array) -> _Course:
    """From (N, 3) points in floor space."""
    corner_distances = arc_lengths(corners)
    total = corner_distances[-1]
    even = np.linspace(0, total, int(total * _SAMPLES_PER_LEG_LENGTH) + 3)
    points = trend(even, sampled(even, corner_distances, corners), _CORNER_LENGTH)
    headings = np.unwrap(np.angle(np.gradient(as_complex(points))))
    return _Course(arc_lengths(points), points, headings)


def _add_travel(body: Walker, skinning: Array) -> None:
    """Give a walk on the spot the travel at which its standing feet stay. Changes (F, B, 4, 4) `skinning` in place."""
    hips = body.joint(skinning, "hips")
    if len(hips) < 2:
        return
    ankles = footfalls.ankles(body, skinning)
    # The lower ankle tells which foot stands. Soles would mislead, since stylised toes dip in the air.
    lifts = ankles[..., 2] - np.array([body.height_of(side + "Foot") / body.leg for side in body.legs])[:, None]
    lower_side = (lifts[:, 1:] + lifts[:, :-1]).argmin(axis=0)
    steps_by_side = -np.diff(ankles, axis=1) * HORIZONTAL
    steps = steps_by_side[lower_side, np.arange(len(hips) - 1)]
    usual_step = np.median(steps, axis=0)
    is_on_the_spot = length(usual_step) * len(steps) > length(hips[-1] - hips[0])
    if is_on_the_spot:
        is_stance = steps @ usual_step > _SLOWEST_STANCE * usual_step @ usual_step
        steps = np.where(is_stance[:, None], steps, usual_step)
        shifts = np.cumsum(np.vstack([np.zeros(3), steps]), axis=0)
        footfalls.move(skinning, body.carried, np.zeros(len(hips)), shifts)
