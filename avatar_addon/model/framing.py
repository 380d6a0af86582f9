"""Where to put a camera so that an avatar fills the picture."""

from dataclasses import dataclass, replace

import numpy as np

from . import rotations
from .arrays import Array, spread
from .avatar import Avatar
from .clip import Clip
from .posing import play, skinning_matrices

_MOST_POINTS = 600
_MARGIN = 1.12


@dataclass(frozen=True)
class View:
    """An orthographic camera."""

    axes: Array
    """(3, 3) whose columns point right, up, and at the viewer."""
    centre: Array
    side: float
    """The picture's longer side, in the avatar's units."""


def looking(body_axes: Array, yaw: float = 0.0, pitch: float = 0.0) -> Array:
    """A view's axes: from the front of a body with these axes, then round to its left and up, in degrees."""
    turns = rotations.to_matrix(rotations.from_vector(np.radians([[0, 0, yaw], [90 - pitch, 0, 0]])))
    return body_axes @ turns[0] @ turns[1]


def outline(avatar: Avatar, clip: Clip | None = None) -> Array:
    """(F, N, 3) points spread over the avatar, on each frame of a clip, or at rest."""
    clip = clip or Clip.still("", np.zeros(1), len(avatar.skeleton))
    matrices, parts = skinning_matrices(avatar.skeleton, clip), []
    for mesh in (mesh for mesh in avatar.meshes if len(mesh.positions)):
        most = max(20, _MOST_POINTS * mesh.triangle_count // max(1, avatar.triangle_count))
        ends = mesh.positions.argmin(axis=0), mesh.positions.argmax(axis=0)
        vertices = np.unique(np.concatenate([spread(len(mesh.positions), most), *ends]))
        values = {track.key: track.values for track in clip.shapes if track.mesh == mesh.name}
        parts.append(play(mesh, vertices, matrices, values).transpose(2, 0, 1))
    bones = [rotations.transform(matrices, points) for points in (avatar.skeleton.heads, avatar.skeleton.tails)]
    return np.concatenate(parts or bones, axis=1)


def frame(points: Array, axes: Array, aspect: float = 1.0) -> View:
    """The view that holds all points. `aspect` is width over height."""
    seen = points.reshape(-1, 3) @ axes
    low, high = seen.min(axis=0), seen.max(axis=0)
    height = max(high[1] - low[1], (high[0] - low[0]) / aspect, (high[2] - low[2]) / 6, 1e-9)
    return View(axes, axes @ (low + high) / 2, float(_MARGIN * height * max(1, aspect)))


def track(points: Array, axes: Array, up: Array, aspect: float, calm: int) -> list[View]:
    """A view for each frame of (F, N, 3) points. It follows their travel, averaged over about `calm` frames."""
    path = points.mean(axis=1)
    path -= np.outer(path @ up, up)
    window = np.hanning(2 * calm + 3)
    padded = np.pad(path, ((calm + 1, calm + 1), (0, 0)), "reflect", reflect_type="odd")
    path = np.column_stack([np.convolve(column, window / window.sum(), "valid") for column in padded.T])
    view = frame(points - path[:, None], axes, aspect)
    return [replace(view, centre=view.centre + place) for place in path]
