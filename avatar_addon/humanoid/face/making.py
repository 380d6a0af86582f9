"""Give a face the shape keys that it lacks for speaking and blinking: from its jaw bone, or from its geometry.

The jaw and the lids turn about hinges, and the lips move by simple fields round the mouth. Offsets are (V, 3), in the
body's axes. The values are matters of taste. A pair that ends in `_FADE` says where an effect is absent, and where it
is full.
"""

from dataclasses import replace
from typing import TypeAlias

import numpy as np

from ...core.names import free_name
from ...geometry import rotations
from ...geometry.arrays import Array, length, number_rows, spread_along, sum_by
from ...geometry.signals import fade
from ...model.avatar import Avatar
from ...model.joining import owners_of_vertices
from ...model.mesh import ShapeKey
from ..measuring import share_in
from ..recognition.recognise import Humanoid
from .features import Eye, Head, Lips
from .mixes import Mix, key_of, mixes_of

_Made: TypeAlias = dict[str, tuple[Array, str]]
"""By a key's name: its offsets, and what they were made from."""

_JAW_RADIANS = np.radians(14)
_LEAST_OFFSET_MM = 0.02

_MOVED_MOST = 0.5  # of a key's longest offset
_LIP_PERCENTILE = 85  # of the heights of what moves most, which is the lower lip and the chin
_MOUTH_HALF_WIDTHS = (0.04, 0.12)  # in heights of the head

# In half widths of the mouth, from its middle.
_JAW_HINGE = np.array([0, 3.6, 1.2])
_MOUTH_ASIDE = 1.6  # these three bound the mouth with its inside
_MOUTH_BACK = 3.5
_MOUTH_HEIGHT = 1.5
_SKIN_BACK = 2  # a piece that comes so near is the face, and not hair
_SKIN_HEIGHT = 2
_PARTED_ASIDE_FADE = (1.1, 0.4)
_CHEEK_BLUR = 0.3  # over which the jaw's weight rises at the corners
_CHEEK_BLUR_GAIN = 0.7  # per half width beyond them
_JAW_BACK_FADE = (4.2, 1.8)
_JAW_BELOW_FADE = (4, 2.4)
_CLEAR_OF_LINE = 0.2
_FAR_FROM_LINE = 1
_ON_LINE = 0.1
_IN_FRONT = 0.1
_WELDS_PER_HALF_WIDTH = 1e4

_HEAD_WEIGHT_FADE = (0, 0.7)
_MOST_SHOWN_OF_TEETH = 0.1  # of a piece's vertices
_LIP_BLUR_ROUNDS = 4

# In half widths of the mouth. A factor multiplies a vertex's x, x squared or z.
_LIPS_SQUASH = (0.55, 0.6, 1)
_LIPS_FADE = (1.3, 0.3)
_PUCKER_NARROWING = 0.4
_PUCKER_AHEAD = 0.25
_PUCKER_ASIDE_FADE = (1.5, 0)
_PUCKER_BACK_FADE = (0.8, 0.3)
_STRETCH_WIDENING = 0.28
_STRETCH_BACK = 0.08
_SMILE_WIDENING = 0.22
_SMILE_BACK = 0.12
_SMILE_RISE = 0.25
_SMILE_MOST_SQUARE = 1.3
_PRESS_WIDENING = 0.06
_PRESS_BACK = 0.05
_PRESS_THINNING = 0.25
_PRESS_HEIGHT_FADE = (0.8, 0.2)

_LIDLESS_OPENING = 0.8  # of the eye's height
_LIDLESS_SQUASH = 0.88
_LIDLESS_LINE = (0.7, 0.3)  # where it closes, as the weights of the opening's bottom and top
_LIDS_LINE = (0.8, 0.2)
_LID_OVERSHOOT = 1.1  # so that no slit stays open
_STEEPEST_SINE = 0.95

# In radii of the eye.
_LID_CORNER = 0.15  # beyond the opening
_LID_RADIUS = 1.15
_FROM_LID_EDGE_FADE = (0.85, 0.15)
_LID_BACK_FADE = (0, -0.3)
_FROM_EYE_FADE = (2.6, 1.7)


def with_working_face(humanoid: Humanoid) -> tuple[Avatar, dict[str, str]]:
    """Also each key that was made, with what it was made from."""
    avatar = humanoid.avatar
    mixes = mixes_of(avatar)
    head = Head.of(humanoid)
    if not head and "jaw" in humanoid.roles and avatar.triangle_count:
        head = Head(humanoid)
    if not head or mixes.keys() >= {"aa", "PP", "blink"}:
        return avatar, {}
    made = _mouth_keys(head, mixes)
    if "blink" not in mixes:
        for side, eye in zip(("Left", "Right"), head.eyes, strict=False):
            made["eyeBlink" + side] = _blink(head, eye), "the shape of the eyes"
    return _with_keys(humanoid, made)


def _mouth_keys(head: Head, mixes: dict[str, Mix]) -> _Made:
    from_lips = "the shape of the lips"
    if "aa" in mixes:
        lips_of_key = _lips_of_key(head, mixes["aa"])
        return {} if "PP" in mixes else {"mouthPress": (_lip_shapes(head, lips_of_key)["mouthPress"], from_lips)}

    made: _Made = {}
    humanoid = head.humanoid
    on_jaw = share_in(head.mesh, humanoid.region("jaw"))
    if on_jaw.any():
        hinge = humanoid.avatar.skeleton.heads[humanoid.roles["jaw"]] @ humanoid.axes
        made["jawOpen"] = _turn_offsets(head.points, hinge, _JAW_RADIANS) * on_jaw[:, None], "the jaw bone"
    elif head.lips:
        made["jawOpen"] = _dropped_jaw(head, head.lips), from_lips
    if head.lips:
        made |= {name: (offsets, from_lips) for name, offsets in _lip_shapes(head, head.lips).items()}
    return made


def _with_keys(humanoid: Humanoid, made: _Made) -> tuple[Avatar, dict[str, str]]:
    """Each goes on the meshes that it moves. It replaces an empty key of its name, and avoids the name of another."""
    avatar = humanoid.avatar
    owners = owners_of_vertices(avatar.meshes)
    meshes = list(avatar.meshes)
    sources = {}
    for wanted, (offsets, source) in made.items():
        name = free_name(wanted, avatar.shape_key_names) if _is_used(avatar, wanted) else wanted
        is_visible = length(offsets)[:, None] > _LEAST_OFFSET_MM * avatar.mm
        in_world = np.where(is_visible, offsets @ humanoid.axes.T, 0)
        for index, mesh in enumerate(meshes):
            key = ShapeKey.of(name, in_world[owners == index])
            if len(key.vertices):
                others = (other for other in mesh.shape_keys if other.name != name)
                meshes[index] = replace(mesh, shape_keys=(*others, key))
                sources[name] = source
    return replace(avatar, meshes=tuple(meshes)), sources


def _is_used(avatar: Avatar, name: str) -> bool:
    return any(key.name == name and key.offsets.any() for mesh in avatar.meshes for key in mesh.shape_keys)


def _turn_offsets(points: Array, hinge: Array, radians: Array | float) -> Array:
    """Of a turn about x by (V,) angles, which takes what is before the (3,) hinge downwards."""
    turns = rotations.to_matrix(rotations.from_vector(np.multiply.outer(radians, (1.0, 0, 0))))
    return np.einsum("...ij,...j->...i", turns - np.eye(3), points - hinge)


def _lips_of_key(head: Head, opening: Mix) -> Lips:
    """They are about where the key moves the face most."""
    offsets = [key_of(mesh, opening, "").dense(len(mesh.positions)) for mesh in head.humanoid.avatar.meshes]
    distances = np.concatenate([length(each) for each in offsets])
    x, y, z = head.points[distances > _MOVED_MOST * distances.max()].T
    middle = np.array([head.middle, y.min(), np.percentile(z, _LIP_PERCENTILE)])
    narrowest, widest = (share * head.height for share in _MOUTH_HALF_WIDTHS)
    half_width = float(np.clip(np.ptp(x) / 2, narrowest, widest))
    return Lips(middle + np.outer([-half_width, 0, half_width], (1, 0, 0)))


def _dropped_jaw(head: Head, lips: Lips) -> Array:
    """The lips part sharply. Beside the mouth, the jaw's weight fades into the cheeks."""
    x, y, z = head.points.T
    aside = np.abs(x - lips.middle[0]) / lips.half_width
    back = (y - lips.middle[1]) / lips.half_width
    below = (np.interp(x, lips.line[:, 0], lips.line[:, 2]) - z) / lips.half_width
    in_mouth = (aside < _MOUTH_ASIDE) & (back < _MOUTH_BACK) & (np.abs(below) < _MOUTH_HEIGHT)
    on_lower_jaw, is_teeth = _lower_jaw(head, below, in_mouth, lips.half_width)

    blur = _CHEEK_BLUR + _CHEEK_BLUR_GAIN * (aside - 1).clip(0)
    parted = np.where(is_teeth, 1, fade(aside, *_PARTED_ASIDE_FADE))
    weights = parted * on_lower_jaw + (1 - parted) * fade(below / blur, -1, 1)
    near_chin = np.where(is_teeth, 1, fade(back, *_JAW_BACK_FADE) * fade(below, *_JAW_BELOW_FADE))
    weights *= near_chin * fade(head.share, *_HEAD_WEIGHT_FADE)
    is_near = (aside < _MOUTH_ASIDE) & (back < _SKIN_BACK) & (np.abs(below) < _SKIN_HEIGHT)
    is_face = head.sum_over_piece(is_near) > 0
    hinge = lips.middle + lips.half_width * _JAW_HINGE
    return _turn_offsets(head.points, hinge, _JAW_RADIANS * weights * is_face)


def _lower_jaw(head: Head, below: Array, in_mouth: Array, half_width: float) -> tuple[Array, Array]:
    """(V,) from 0 to 1, how much each vertex goes with it; and (V,) the loose pieces in the mouth, such as teeth.

    `below` (V,) is from the line between the lips, in half widths. Lips fold over each other, so a vertex between
    them takes the side of the nearest clear one, along the surface. A loose piece goes whole, by where most of it is.
    """
    is_in_front = head.points[:, 1] - head.front_at(head.points) < _IN_FRONT * half_width
    is_clear = (np.abs(below) > _CLEAR_OF_LINE) & is_in_front
    piece_sizes = head.sum_over_piece(np.ones(len(below)))
    is_teeth = head.sum_over_piece(is_clear | ~in_mouth) < _MOST_SHOWN_OF_TEETH * piece_sizes

    cells = (head.points / half_width * _WELDS_PER_HALF_WIDTH).round()
    welded, first = number_rows(np.column_stack([cells, _is_top_of_lower_lip(head, below)]))
    edges = welded[head.mesh.polygons.edges]
    edges = edges[in_mouth[first][edges].any(axis=1)]
    starts, ends = head.points[first][edges.T]
    is_source = is_clear | (~in_mouth & (np.abs(below) > _FAR_FROM_LINE))
    _, sources = spread_along(edges, length(starts - ends), np.where(is_source[first], 0, np.inf))
    follows_source = in_mouth[first] & (sources >= 0)
    is_lower = np.where(follows_source, below[first][sources], below[first]) > 0

    weights = _smoothed(is_lower.astype(float), edges)  # lips that are grown together would tear
    return np.where(is_teeth, head.sum_over_piece(below) > 0, weights[welded]), is_teeth


def _smoothed(values: Array, edges: Array) -> Array:
    """(N,) each becomes the mean of itself and its neighbours along (E, 2) edges, a few times."""
    here = edges.T.ravel()
    there = edges[:, ::-1].T.ravel()
    counts = 1 + np.bincount(here, minlength=len(values))
    for _ in range(_LIP_BLUR_ROUNDS):
        values = (values + np.bincount(here, values[there], len(values))) / counts
    return values


def _is_top_of_lower_lip(head: Head, below: Array) -> Array:
    """(V,) it keeps two lips apart whose vertices lie on one another."""
    upwards = sum_by(head.mesh.corners, head.mesh.normals @ head.humanoid.axes[:, 2:], len(below))[:, 0]
    return (upwards > 0) & (np.abs(below) < _ON_LINE)


def _lip_shapes(head: Head, lips: Lips) -> dict[str, Array]:
    """By ARKit's names."""
    local = np.divide(head.points - lips.middle, lips.half_width)
    x, y, z = local.T
    level = np.zeros_like(z)
    pout = -_PUCKER_AHEAD * fade(np.abs(x), *_PUCKER_ASIDE_FADE) * fade(y, *_PUCKER_BACK_FADE)
    smile = _SMILE_RISE * (x**2).clip(0, _SMILE_MOST_SQUARE)
    thinning = -_PRESS_THINNING * z * fade(np.abs(z), *_PRESS_HEIGHT_FADE)
    fields = {  # left, back and up
        "mouthPucker": (-_PUCKER_NARROWING * x, pout, level),
        "mouthStretch": (_STRETCH_WIDENING * x, _STRETCH_BACK * x**2, level),
        "mouthSmile": (_SMILE_WIDENING * x, _SMILE_BACK * x**2, smile),
        "mouthPress": (_PRESS_WIDENING * x, np.full_like(y, _PRESS_BACK), thinning),
    }
    scales = fade(length(local * _LIPS_SQUASH), *_LIPS_FADE) * head.share * lips.half_width
    return {name: np.column_stack(field) * scales[:, None] for name, field in fields.items()}


def _blink(head: Head, eye: Eye) -> Array:
    """Lids slide over the ball. An eye that sits on the face, with no lids, is squashed to a line."""
    _, bottoms, tops = eye.opening.T
    heights = head.points[eye.vertices, 2]
    if tops.max() - bottoms.min() <= _LIDLESS_OPENING * np.ptp(heights):
        return _closed_lids(head, eye)
    bottom_weight, top_weight = _LIDLESS_LINE
    offsets = np.zeros_like(head.points)
    offsets[eye.vertices, 2] = _LIDLESS_SQUASH * (bottom_weight * bottoms.min() + top_weight * tops.max() - heights)
    return offsets


def _closed_lids(head: Head, eye: Eye) -> Array:
    """Each vertex turns about the eye's centre as the edge of its lid must, and less the further it is from that."""
    x, y, z = head.points.T
    columns, bottoms, tops = eye.opening.T
    corner = _LID_CORNER * eye.radius
    with_corners = np.concatenate([[columns[0] - corner], columns, [columns[-1] + corner]])
    middles = (bottoms + tops) / 2
    lower_edge = np.interp(x, with_corners, [middles[0], *bottoms, middles[-1]])
    upper_edge = np.interp(x, with_corners, [middles[0], *tops, middles[-1]])
    own_edge = np.where(z > (lower_edge + upper_edge) / 2, upper_edge, lower_edge)
    bottom_weight, top_weight = _LIDS_LINE
    meeting = bottom_weight * lower_edge + top_weight * upper_edge

    def elevation(heights: Array) -> Array:
        sines = (heights - eye.centre[2]) / (_LID_RADIUS * eye.radius)
        return np.arcsin(sines.clip(-_STEEPEST_SINE, _STEEPEST_SINE))

    near_edge = fade(np.abs(z - own_edge) / eye.radius, *_FROM_LID_EDGE_FADE)
    in_front = fade(y - eye.centre[1], *(radii * eye.radius for radii in _LID_BACK_FADE))
    near_eye = fade(length(head.points - eye.centre) / eye.radius, *_FROM_EYE_FADE)
    weights = near_edge * in_front * np.where(eye.vertices, 0, near_eye * head.share)
    return _turn_offsets(head.points, eye.centre, _LID_OVERSHOOT * (elevation(own_edge) - elevation(meeting)) * weights)
