"""Find a face's landmarks from its geometry, its paint, its bones and its shape keys.

First the face's own surface is told from hair, glasses and helmets. All else is looked for in pictures of that alone.
"""

import re
from weakref import WeakKeyDictionary

import numpy as np

from ...geometry.arrays import Array, length
from ...model.avatar import Avatar
from ..mixes import mixes_of
from .eye_finding import eye_pieces, eyes_of_pieces, eyes_with_whites, eyes_without_whites
from .head import Frame, Head, Picture
from .landmarks import CURVE_POINTS, Eye, Landmarks, Lips
from .lip_finding import FaceScale, find_lips

COVERS = re.compile(
    r"(?<!c)hair|wig|髪|helm|(?<![a-z])(hat|cap)(?![a-z])|(?-i:Hat|Cap)(?![a-z])|hood|crown|mask|visor|glasses|beard",
    re.IGNORECASE,
)
"""Names of what lies over a face."""
_OVERVIEW_PIXELS = 160
_FACE_PIXELS = 448
_LEAST_BARE_SHARE = 0.1  # of the head's triangles; with fewer, the face itself is taken to be blended or so named
_MIDDLE_BAND = 0.12  # of the picture, on each side
_FACE_TOP = 0.6  # of what is seen in that band

# In distances between the eyes.
_CHEEKS_BELOW_EYES = (0.1, 0.7)
_CHIN_BELOW_EYES = (0.3, 2.3)
_GUESSED_EYE_SIZE = (0.42, 0.16)
_LEAST_NOSE = 0.02

_BOTTOM_FORWARDS = 0.5
_CHIN_FORWARDS = 1.0
_MOST_FRONT_DEPTH = 0.75  # of the head's
_NOSE_LEVELS = (0.35, 0.85)  # of the way from the eyes to the lips
_USUAL_NOSE_LEVEL = 0.6
_GUESSED_EYE_LEVEL = 0.5  # of the picture
_GUESSED_SPACING = 0.42  # of the head's width

_FOUND: WeakKeyDictionary[Avatar, dict[frozenset[tuple[str, int]], Landmarks | None]] = WeakKeyDictionary()
"""By the roles and their bones, which decide where the head is and which way it faces."""


def landmarks_of(head: Head) -> Landmarks | None:
    """As `find_landmarks`, and remembered for as long as the avatar lives."""
    by_roles = _FOUND.setdefault(head.humanoid.avatar, {})
    roles = frozenset(head.humanoid.roles.items())
    if roles not in by_roles:
        by_roles[roles] = find_landmarks(head)
    return by_roles[roles]


def find_landmarks(head: Head, *, at_any_cost: bool = False) -> Landmarks | None:
    """None if it has neither eyes nor a mouth, unless guesses are wanted at any cost."""
    shown = _bare(head)
    overview = Picture(head, shown, _frame_of(head, shown, _OVERVIEW_PIXELS))
    pieces = eye_pieces(overview, by_shape=False)
    skin = _skin(overview, pieces)
    if not (skin & head.on_head).any():
        return None
    picture, eyes = _eyes(head, skin, shown, pieces)

    left, right = eyes
    eye_level = float(left.centre[2] + right.centre[2]) / 2
    spacing = float(length(left.centre - right.centre))
    profile = _profile(picture)
    bottom = _furthest_down(profile, eye_level - _CHIN_BELOW_EYES[0] * spacing, eye_level, spacing, _BOTTOM_FORWARDS)
    if bottom is None:
        return None
    lips = find_lips(picture, skin, shown & ~skin, FaceScale(eye_level, float(bottom[2]), spacing), _drops(head))
    if not left.source and lips.kind != "slit" and not at_any_cost:
        return None
    chin = _furthest_down(profile, (lips.middle[2] + bottom[2]) / 2, eye_level, spacing, _CHIN_FORWARDS)
    return Landmarks(eyes, lips, _nose(profile, eye_level, lips, spacing), bottom if chin is None else chin, skin)


def _frame_of(head: Head, triangles: Array, side: int) -> Frame:
    return Frame.around(head.points[head.vertices_of(triangles & head.on_head)], head.joint[0], side)


def _eyes(head: Head, skin: Array, shown: Array, pieces: tuple[Array, Array] | None) -> tuple[Picture, tuple[Eye, Eye]]:
    """A picture of the (T,) skin, and the eyes in it. `pieces` are theirs, if bones or names have told."""
    frame = _frame_of(head, skin, _FACE_PIXELS)
    front = _in_front(head, skin)
    if pieces:
        picture = Picture(head, front | pieces[0] | pieces[1], frame)
        if eyes := eyes_of_pieces(picture, pieces, skin):
            return picture, eyes

    bare = Picture(head, front, frame)
    hint = _middle_of_blink(head)
    painted = eyes_with_whites(bare, skin, hint)
    # Locks of hair and blushes are round too, so a piece gives way to whites that are painted elsewhere.
    pieces = eye_pieces(Picture(head, shown, _frame_of(head, skin, _OVERVIEW_PIXELS)), by_shape=True)
    if pieces:
        picture = Picture(head, front | pieces[0] | pieces[1], frame)
        eyes = eyes_of_pieces(picture, pieces, skin)
        if eyes and (not painted or eyes[0].encloses(painted[0].centre[None])):
            return picture, eyes
    return bare, painted or eyes_without_whites(bare, skin, hint) or _guessed_eyes(bare)


def _bare(head: Head) -> Array:
    """(T,) the head, without what is named as a cover, and without blended cards."""
    shown = head.on_head
    for covers in (head.called(COVERS), head.is_blended):
        if (shown & ~covers).sum() > _LEAST_BARE_SHARE * shown.sum():
            shown = shown & ~covers
    return shown


def _skin(overview: Picture, eyes: tuple[Array, Array] | None) -> Array:
    """(T,) the piece that is most seen on the cheeks; or, with no eyes to go by, low in the middle."""
    head = overview.head
    frame = overview.frame
    x = frame.x_of(np.arange(frame.side)) - head.joint[0]
    z = frame.z_of(np.arange(frame.side))[:, None]
    is_seen = overview.triangles >= 0
    if eyes:
        left, right = (head.points[head.vertices_of(eye)].mean(axis=0) for eye in eyes)
        spacing = length(left - right)
        highest, lowest = (left[2] - share * spacing for share in _CHEEKS_BELOW_EYES)
        votes = is_seen & (np.abs(x) < spacing / 2) & (z < highest) & (z > lowest) & ~overview.shows(eyes[0] | eyes[1])
    else:
        votes = is_seen & (np.abs(x) < _MIDDLE_BAND * frame.side * frame.pixel)
        if (votes & (overview.depths < head.joint[1])).any():
            votes &= overview.depths < head.joint[1]
        if votes.any():
            votes &= z <= np.quantile(np.broadcast_to(z, votes.shape)[votes], _FACE_TOP)
    if not votes.any():
        return np.zeros(len(head.triangles), bool)
    return head.triangle_pieces == np.bincount(head.triangle_pieces[overview.triangles[votes]]).argmax()


def _in_front(head: Head, skin: Array) -> Array:
    """(T,) without the back of the head, which would only cost time."""
    depths = head.points[head.triangles, 1].min(axis=1)
    on_head = depths[skin & head.on_head]
    return skin & (depths <= on_head.min() + _MOST_FRONT_DEPTH * np.ptp(on_head))


def _middle_of_blink(head: Head) -> Array | None:
    """(3,) of what the avatar's own blink moves."""
    mix = mixes_of(head.humanoid.avatar).get("blink")
    if not mix:
        return None
    return np.average(head.points, axis=0, weights=length(head.offsets_of(mix)) ** 2)


def _drops(head: Head) -> Array | None:
    """(V,) how far the avatar's own key for an open mouth lowers each vertex."""
    mix = mixes_of(head.humanoid.avatar).get("aa")
    return -head.offsets_of(mix)[:, 2] if mix else None


def _guessed_eyes(picture: Picture) -> tuple[Eye, Eye]:
    frame = picture.frame
    row = round(_GUESSED_EYE_LEVEL * frame.side)
    spacing = _GUESSED_SPACING * max(1, (picture.triangles[row] >= 0).sum()) * frame.pixel
    width, height = (share * spacing for share in _GUESSED_EYE_SIZE)
    along = np.linspace(-1, 1, CURVE_POINTS)

    def lid(side: int, upwards: int) -> Array:
        x = picture.head.joint[0] + (side * spacing + along * width) / 2
        points = np.column_stack([x, x, frame.z_of(row) + upwards * height / 2 * (1 - along**2)])
        points[:, 1] = picture.depth_at(points)
        return points

    no_vertices = np.zeros(len(picture.head.points), bool)
    left, right = (Eye(lid(side, 1), lid(side, -1), no_vertices, "") for side in (1, -1))
    return left, right


def _profile(picture: Picture) -> Array:
    """(N, 3) the head's middle line, by rising z."""
    frame = picture.frame
    middle = np.s_[:, frame.side // 2 - 1 : frame.side // 2 + 1]
    rows = np.flatnonzero(picture.shows(picture.head.on_head)[middle].all(axis=1))
    depths = picture.depths[middle][rows].mean(axis=1)
    return np.column_stack([np.full(len(rows), picture.head.joint[0]), depths, frame.z_of(rows)])


def _furthest_down(profile: Array, highest: float, eye_level: float, spacing: float, forwards: float) -> Array | None:
    """(3,) the profile's point below `highest` that is furthest down, where forwards counts so much."""
    levels = profile[:, 2]
    points = profile[(levels < highest) & (levels > eye_level - _CHIN_BELOW_EYES[1] * spacing)]
    return points[(forwards * points[:, 1] + points[:, 2]).argmin()] if len(points) else None


def _nose(profile: Array, eye_level: float, lips: Lips, spacing: float) -> Array:
    """(3,) the point that stands furthest before the chord from between the eyes to the lips."""
    levels = (eye_level - profile[:, 2]) / (eye_level - lips.middle[2])
    bridge = profile[np.abs(levels).argmin(), 1]
    prominences = bridge + levels * (lips.middle[1] - bridge) - profile[:, 1]
    prominences[(levels < _NOSE_LEVELS[0]) | (levels > _NOSE_LEVELS[1])] = 0
    if prominences.max() < _LEAST_NOSE * spacing:
        return profile[np.abs(levels - _USUAL_NOSE_LEVEL).argmin()]
    return profile[prominences.argmax()]
