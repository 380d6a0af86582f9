"""Where to put a camera so that an avatar fills the picture. Points are in world space, in the avatar's units."""

from dataclasses import dataclass, replace

import numpy as np

from . import rotations
from .arrays import Array
from .signals import hann_filtered

_MARGIN = 1.12
"""The picture's size over that of the points in it."""
_MOST_DEPTH = 6
"""The points' depth over the picture's height. Something long that is seen end on is not magnified beyond this."""
_LEAST_HEIGHT = 1e-9
"""So that a single point still has a view."""
_LEAST_TRAVEL = 0.4
"""The camera follows an avatar that travels this much of its own extent. Less would make it drift after gestures."""


@dataclass(frozen=True)
class View:
    """An orthographic camera."""

    axes: Array
    """(3, 3) whose columns point right, up, and at the viewer."""
    centre: Array
    """(3,) the point in the middle of the picture."""
    side: float
    """The picture's longer side, in the avatar's units."""

    def moved(self, step: Array) -> "View":
        return replace(self, centre=self.centre + step)


def looking(body_axes: Array, yaw: float = 0.0, pitch: float = 0.0) -> Array:
    """(3, 3) a view's axes: from the front of a body with these (3, 3) axes, then round to its left and up.

    The angles are in degrees.
    """
    vectors = np.radians([[0, 0, yaw], [90 - pitch, 0, 0]])
    orbit, tilt = rotations.to_matrix(rotations.from_vector(vectors))
    return body_axes @ orbit @ tilt


def frame(points: Array, axes: Array, aspect: float = 1.0, room: float = 0.0) -> View:
    """The view with these (3, 3) axes that holds all (..., 3) points.

    `aspect` is width over height. `room` is the fraction of the height to keep free at the bottom.
    """
    in_view = points.reshape(-1, 3) @ axes
    low = in_view.min(axis=0)
    high = in_view.max(axis=0)
    low[1] -= (high[1] - low[1]) * room / (1 - room)
    width, height, depth = high - low
    picture_height = max(height, width / aspect, depth / _MOST_DEPTH, _LEAST_HEIGHT)
    centre = axes @ (low + high) / 2
    return View(axes, centre, float(_MARGIN * picture_height * max(1, aspect)))


def around(points: Array, turns: list[Array], pivot: Array) -> list[View]:
    """A square view with each of the (3, 3) axes in `turns`.

    All hold the (..., 3) points, at one scale, with the (3,) pivot in the same place in the picture.
    """
    in_each_view = np.array([(points - pivot) @ axes for axes in turns])
    common = frame(in_each_view, np.eye(3))
    return [View(axes, pivot + axes @ common.centre, common.side) for axes in turns]


def track(points: Array, axes: Array, up: Array, aspect: float, calm: int, room: float = 0.0) -> list[View]:
    """A view for each frame of (F, N, 3) points; `axes`, `aspect` and `room` are as for `frame`.

    If the points travel far, the camera follows them at right angles to the (3,) unit vector `up`, averaging their path
    over about `calm` frames.
    """
    path = points.mean(axis=1)
    path -= np.outer(path @ up, up)
    travel = np.ptp(path, axis=0).max()
    extent = np.ptp(points[0], axis=0).max()
    if travel < _LEAST_TRAVEL * extent:
        return [frame(points, axes, aspect, room)] * len(points)
    path = hann_filtered(path, calm + 1)
    view = frame(points - path[:, None], axes, aspect, room)
    return [view.moved(place) for place in path]
