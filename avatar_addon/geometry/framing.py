"""Where to put a camera so that an avatar fills the picture."""

from dataclasses import dataclass, replace

import numpy as np

from . import rotations
from .arrays import Array

_MARGIN = 1.12
_STAYING = 0.4  # of the avatar's extent


@dataclass(frozen=True)
class View:
    """An orthographic camera."""

    axes: Array
    """(3, 3) whose columns point right, up, and at the viewer."""
    centre: Array
    side: float
    """The picture's longer side, in the avatar's units."""

    def moved(self, step: Array) -> "View":
        return replace(self, centre=self.centre + step)


def looking(body_axes: Array, yaw: float = 0.0, pitch: float = 0.0) -> Array:
    """A view's axes: from the front of a body with these axes, then round to its left and up, in degrees."""
    turns = rotations.to_matrix(rotations.from_vector(np.radians([[0, 0, yaw], [90 - pitch, 0, 0]])))
    return body_axes @ turns[0] @ turns[1]


def frame(points: Array, axes: Array, aspect: float = 1.0, room: float = 0.0) -> View:
    """The view that holds all points. `aspect` is width over height; `room` is a share to keep free at the bottom."""
    seen = points.reshape(-1, 3) @ axes
    low, high = seen.min(axis=0), seen.max(axis=0)
    low[1] -= (high[1] - low[1]) * room / (1 - room)
    height = max(high[1] - low[1], (high[0] - low[0]) / aspect, (high[2] - low[2]) / 6, 1e-9)
    return View(axes, axes @ (low + high) / 2, float(_MARGIN * height * max(1, aspect)))


def around(points: Array, turns: list[Array], pivot: Array) -> list[View]:
    """A square view with each of these axes. All hold the points, at one scale, with the pivot in the same place."""
    common = frame(np.array([(points - pivot) @ axes for axes in turns]), np.eye(3))
    return [View(axes, pivot + axes @ common.centre, common.side) for axes in turns]


def track(points: Array, axes: Array, up: Array, aspect: float, calm: int, room: float = 0.0) -> list[View]:
    """A view for each frame of (F, N, 3) points. If they go far it follows, averaging over about `calm` frames."""
    path = points.mean(axis=1)
    path -= np.outer(path @ up, up)
    if np.ptp(path, axis=0).max() < _STAYING * np.ptp(points[0], axis=0).max():
        return [frame(points, axes, aspect, room)] * len(points)
    window = np.hanning(2 * calm + 3)
    padded = np.pad(path, ((calm + 1, calm + 1), (0, 0)), "reflect", reflect_type="odd")
    path = np.column_stack([np.convolve(column, window / window.sum(), "valid") for column in padded.T])
    view = frame(points - path[:, None], axes, aspect, room)
    return [view.moved(place) for place in path]
