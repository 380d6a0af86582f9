"""A face's landmarks as a few points that an artist can move, and the fit that follows from them.

Markers are (3,) in the world. Only their places as seen from the front count, since the skin gives their depth.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ...core.errors import AvaportError
from ...geometry.arrays import Array, length
from ..recognition.recognise import Humanoid
from ..roles import SIDES
from .finding import find_landmarks
from .head import Head, Picture
from .head_fit import HeadFit, face_picture, fit_to
from .landmarks import CURVE_POINTS, Eye, Landmarks

_EYE_MARKERS = ("EyeRight", "EyeLeft", "EyeTop", "EyeBottom")
_MOUTH_MARKERS = ("mouthRight", "mouthMiddle", "mouthLeft")
NAMES = (*(side + part for side in SIDES for part in _EYE_MARKERS), *_MOUTH_MARKERS, "noseTip", "chin")
_BY_HAND = "the markers"
_UNMOVED = 0.005  # in distances between the eyes
_MIDDLE = CURVE_POINTS // 2


def markers_of(humanoid: Humanoid) -> dict[str, Array]:
    """Where the landmarks were found, or else guessed."""
    _, landmarks = _found(humanoid)
    return {name: humanoid.axes @ point for name, point in _points_of(landmarks).items()}


def _found(humanoid: Humanoid) -> tuple[Head, Landmarks]:
    head = Head.of(humanoid)
    landmarks = head and find_landmarks(head, at_any_cost=True)
    if not head or not landmarks:
        raise AvaportError(
            f'"{humanoid.avatar.name}" has too little of a head for a face; weight its face to the head.'
        )
    return head, landmarks


def _points_of(landmarks: Landmarks) -> dict[str, Array]:
    points: list[Array] = []
    for eye in landmarks.eyes:
        points += [*(eye.upper + eye.lower)[[0, -1]] / 2, eye.upper[_MIDDLE], eye.lower[_MIDDLE]]
    points += [*landmarks.lips.line[[0, _MIDDLE, -1]], landmarks.nose, landmarks.chin]
    return dict(zip(NAMES, points, strict=True))


def with_markers(humanoid: Humanoid, markers: Mapping[str, Array]) -> HeadFit:
    """A feature whose markers were moved, or which was only guessed, takes a curve through them."""
    head, landmarks = _found(humanoid)
    found = _points_of(landmarks)
    placed = found | {name: point @ humanoid.axes for name, point in markers.items()}
    moved = {name for name in NAMES if length((placed[name] - found[name])[::2]) > _UNMOVED * landmarks.spacing}
    picture = face_picture(head, landmarks.skin)

    eyes = []
    for side, eye in zip(SIDES, landmarks.eyes, strict=True):
        names = [side + part for part in _EYE_MARKERS]
        is_as_found = eye.source and moved.isdisjoint(names)
        eyes.append(eye if is_as_found else _eye_through(picture, eye, *(placed[name] for name in names)))
    lips = landmarks.lips
    if not lips.source or not moved.isdisjoint(_MOUTH_MARKERS):
        line = _curve(picture, *(placed[name] for name in _MOUTH_MARKERS))
        is_elsewhere = abs(line[_MIDDLE, 2] - lips.middle[2]) > lips.half_width / 2
        lips = replace(lips, line=line, source=_BY_HAND, kind="closed" if is_elsewhere else lips.kind)
    nose, chin = (_on_skin(picture, placed[name][None])[0] for name in ("noseTip", "chin"))
    if not nose[2] > lips.middle[2] > chin[2] or min(eye.centre[2] for eye in eyes) < lips.middle[2]:
        raise AvaportError(
            "The face's markers are out of order; put the eyes and the nose over the mouth, and the chin under it."
        )
    left, right = eyes
    return fit_to(head, Landmarks((left, right), lips, nose, chin, landmarks.skin))


def _eye_through(picture: Picture, eye: Eye, right: Array, left: Array, top: Array, bottom: Array) -> Eye:
    bottom, top = sorted([bottom, top], key=lambda point: point[2])
    upper = _curve(picture, right, top, left)
    lower = _curve(picture, right, bottom, left)
    has_own_ball = eye.vertices.any() and upper[0, 0] < eye.centre[0] < upper[-1, 0]
    return Eye(upper, lower, eye.vertices & has_own_ball, _BY_HAND)


def _curve(picture: Picture, first: Array, middle: Array, last: Array) -> Array:
    """(N, 3) on the skin: an arc from one (3,) end to the other, as high as the middle."""
    first, last = sorted([first, last], key=lambda point: point[0])
    if last[0] - first[0] < picture.frame.pixel:
        raise AvaportError(
            "Two of the face's markers are at one place; put one at each corner of each eye and the mouth."
        )
    along = np.linspace(0, 1, CURVE_POINTS)
    points = first + along[:, None] * (last - first)
    points[:, 2] += 4 * along * (1 - along) * (middle[2] - points[_MIDDLE, 2])
    return _on_skin(picture, points)


def _on_skin(picture: Picture, points: Array) -> Array:
    """(N, 3) with the depth of the nearest skin just above or below, since one may lie over a hole."""
    step = np.array([0, 0, 4 * picture.frame.pixel])
    depths = np.min([picture.depth_at(points + shift * step) for shift in (-1, 0, 1)], axis=0)
    is_off_skin = depths > picture.head.points[:, 1].max()
    return np.column_stack([points[:, 0], np.where(is_off_skin, points[:, 1], depths), points[:, 2]])
