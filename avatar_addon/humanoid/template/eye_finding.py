"""Find a head's eyes: as pieces of their own, or painted on the skin, or carved into it.

Each way ends in a mask of pixels for each eye's opening, whose top and bottom are the edges of its lids.
"""

import re
from collections.abc import Sequence

import numpy as np

from ...geometry import raster
from ...geometry.arrays import Array, length, sum_by
from ...geometry.signals import hann_filtered
from ..measuring import MOSTLY
from ..roles import SIDE_SIGNS
from .head import Head, Picture
from .landmarks import CURVE_POINTS, Eye
from .paint import Paint

_EYE = re.compile("eye|iris|cornea|sclera|pupil|目|瞳", re.IGNORECASE)
_NO_EYE = re.compile("brow|lash|lid|line|glass|wear|shadow|patch|眉|まつ", re.IGNORECASE)
_NAMED_EYE_FACTOR = 10
_LEAST_EYE_PIXELS = 6
_EYE_MARGIN = 0.15  # of its size; pieces that are within so much of its box belong to it
_ROUND_HEIGHT_PER_WIDTH = (0.6, 2.4)
_SAME_SIZE = 1.5  # the most by which two eyes' sizes may differ

# In sides of the picture.
_EYE_LEVELS = (0.15, 0.8)
_EYE_ASIDE = (0.03, 0.3)
_EYE_WIDTHS = (0.015, 0.36)
_USUAL_LEVEL = 0.48
_LEVEL_SPREAD = 0.2
_MOST_TILT = 0.03  # between the two eyes
_TALLEST_SOCKET = 0.1
_WIDEST_IRIS = 0.11

_LEAST_OPEN_HEIGHT_PER_WIDTH = 0.18
_TALL_AS_AN_IRIS = 0.75  # in its own widths; the white must then be on the skin
_LEAST_FILL = 0.4  # of its box
_LASH_THICKNESS = 0.16  # of the height of a painted eye
_IRIS_BEYOND_WHITE = 0.8  # of the white's height
_LEAST_MIRRORED_SHARE = 0.3
_STEEP_PIXELS = 2.5  # of depth, from one pixel to the next
_LID_PIXELS = 3
_EDGE_SMOOTHING = 3  # points


def eye_pieces(picture: Picture, *, by_shape: bool) -> tuple[Array, Array] | None:
    """(T,) for the left and the right eye, if they have triangles of their own. The picture shows the whole head.

    Bones and names tell. With `by_shape`, a round piece in the right place will do.
    """
    head = picture.head
    named = head.called(_EYE) & ~head.called(_NO_EYE) & head.on_head
    found = []
    for side, sign in SIDE_SIGNS.items():
        on_side = (sign * (head.points[head.triangles, 0] - head.joint[0]) > 0).all(axis=1)
        seed = (head.share_on(side + "Eye")[head.triangles] > MOSTLY).all(axis=1)
        if not seed.any():
            seed = _roundest_piece(picture, named, sign, by_shape=by_shape)
        if not seed.any():
            return None
        found.append(_with_inner_pieces(head, seed | (named & on_side & _is_near(head, seed))))
    left, right = found
    sizes = [np.ptp(head.points[head.triangles[eye], 0]) for eye in found]
    return (left, right) if max(sizes) < _SAME_SIZE * min(sizes) else None


def _box_of(head: Head, triangles: Array) -> tuple[Array, Array]:
    points = head.points[head.triangles[triangles]].reshape(-1, 3)
    return points.min(axis=0), points.max(axis=0)


def _is_near(head: Head, seed: Array) -> Array:
    """(T,) within twice the seed's size of it."""
    low, high = _box_of(head, seed)
    return length(head.points[head.triangles[:, 0]] - (low + high) / 2) < 2 * (high - low).max()


def _with_inner_pieces(head: Head, seed: Array) -> Array:
    """(T,) also an iris, a highlight or a cornea that lies in its box."""
    low, high = _box_of(head, seed)
    margin = _EYE_MARGIN * (high - low).max()
    in_box = ((head.points >= low - margin) & (head.points <= high + margin)).all(axis=1)
    reaches_out = np.bincount(head.pieces, ~in_box, len(head.points)) > 0
    return seed | (~reaches_out[head.triangle_pieces] & ~head.called(_NO_EYE))


def _roundest_piece(picture: Picture, named: Array, sign: int, *, by_shape: bool) -> Array:
    """(T,) of the pieces that could be the eye on that side: by its name, its roundness and its size. Or none."""
    head = picture.head
    seen = picture.triangles[picture.triangles >= 0]
    pieces, pixel_counts = np.unique(head.triangle_pieces[seen], return_counts=True)
    best = np.zeros(len(head.triangles), bool)
    best_score = 0.0
    for piece, pixel_count in zip(pieces, pixel_counts, strict=True):
        triangles = head.triangle_pieces == piece
        is_named = named[triangles].all()
        if not (is_named or by_shape):
            continue
        score = pixel_count * _roundness(picture, triangles, sign, is_named=is_named) ** 2
        score *= _NAMED_EYE_FACTOR if is_named else 1
        if score > best_score:
            best = triangles
            best_score = score
    return best


def _roundness(picture: Picture, triangles: Array, sign: int, *, is_named: bool) -> float:
    """Up to 1. It is 0 unless the piece has an eye's place, size and shape."""
    head = picture.head
    frame = picture.frame
    low, high = _box_of(head, triangles)
    size = frame.side * frame.pixel
    width, _, height = (high - low) / size
    x, _, z = (low + high) / 2
    aside = sign * (x - head.joint[0]) / size
    is_placed = _within((z - frame.corner[1]) / size, _EYE_LEVELS) and _within(aside, _EYE_ASIDE) and aside > width / 2
    is_shaped = _within(width, _EYE_WIDTHS) and (is_named or _within(height / width, _ROUND_HEIGHT_PER_WIDTH))
    if not (is_placed and is_shaped and low[1] < head.joint[1] and height):
        return 0
    # Ears, buns and earrings stand beside the face, and eyes have more of it further out.
    beyond = np.array([x + sign * width * size * (0.5 + _EYE_MARGIN), 0, z])
    has_face_beyond = picture.depth_at(beyond) < high[1] + width * size
    return float(min(height / width, width / height)) if has_face_beyond else 0


def _within(value: float, limits: tuple[float, float]) -> bool:
    low, high = limits
    return low < value < high


def eyes_of_pieces(picture: Picture, pieces: tuple[Array, Array], skin: Array) -> tuple[Eye, Eye] | None:
    """The picture shows the (T,) skin and the (T,) pieces alone."""
    head = picture.head
    eyes = []
    for triangles in pieces:
        opening = _largest_blob(picture.shows(triangles))
        if opening.sum() < _LEAST_EYE_PIXELS:
            return None
        rows, columns = np.nonzero(opening)
        if np.ptp(rows) > _TALL_AS_AN_IRIS * np.ptp(columns):
            labels = raster.blobs(raster.grown(opening, 1) | Paint(picture, skin).is_white)
            opening = labels == labels[rows[0], columns[0]]
        is_loose = ~np.isin(head.triangle_pieces, head.triangle_pieces[skin])
        eyes.append(_eye(picture, opening, head.vertices_of(triangles & is_loose), "the eyeballs"))
    left, right = eyes
    return left, right


def _largest_blob(mask: Array) -> Array:
    labels = raster.blobs(raster.grown(mask, 1))
    return mask & (labels == np.bincount(labels[mask], minlength=1).argmax())


def eyes_with_whites(picture: Picture, skin: Array, hint: Array | None) -> tuple[Eye, Eye] | None:
    """Painted ones. The picture shows the (T,) skin alone. `hint` (3,) is at about their height, if that is known."""
    paint = Paint(picture, skin)
    # An iris parts the white in two.
    widest = round(_WIDEST_IRIS * picture.frame.side)
    on_iris = _between(paint.is_white, paint.is_white, ~paint.is_other, widest, axis=1)
    mask = _with_irises(paint.is_white | on_iris, paint.is_other & ~paint.is_like_hair, widest)
    pair = _best_pair(picture, mask, hint, paint.is_white)
    return pair and _eyes_of(picture, [_without_lashes(opening, paint.is_dark) for opening in pair], "their paint")


def eyes_without_whites(picture: Picture, skin: Array, hint: Array | None) -> tuple[Eye, Eye] | None:
    """Painted dots; or else carved ones, whose rims are steep."""
    dots = Paint(picture, skin).is_other
    if pair := _best_pair(picture, dots, hint, dots):
        return _eyes_of(picture, pair, "their paint")
    steps = np.diff(picture.depths, axis=0, append=picture.depths[-1:]) / picture.frame.pixel
    tallest = round(_TALLEST_SOCKET * picture.frame.side)
    is_steep = np.abs(steps) > _STEEP_PIXELS
    sockets = _between(steps > _STEEP_PIXELS, steps < -_STEEP_PIXELS, np.zeros_like(is_steep), tallest, axis=0)
    pair = _best_pair(picture, sockets & ~is_steep, hint, sockets)
    if not pair:
        return None
    left, right = _eyes_of(picture, pair, "their sockets")
    has_level_rims = np.abs(left.upper - left.lower)[:, 1].max() < left.width / 2  # unlike a gap before an ear
    return (left, right) if has_level_rims else None


def _eyes_of(picture: Picture, openings: Sequence[Array], source: str) -> tuple[Eye, Eye]:
    no_vertices = np.zeros(len(picture.head.points), bool)
    left, right = (_eye(picture, opening, no_vertices, source) for opening in openings)
    return left, right


def _between(opens: Array, closes: Array, blocks: Array, longest: int, *, axis: int) -> Array:
    """(H, W) the runs along an axis from a pixel that opens to one that closes, with none between that blocks."""
    places = np.indices(opens.shape)[axis]
    far = 4 * opens.shape[axis]

    def last(mask: Array) -> Array:
        return np.maximum.accumulate(np.where(mask, places, -far), axis=axis)

    def next_(mask: Array) -> Array:
        return np.flip(np.minimum.accumulate(np.flip(np.where(mask, places, far), axis), axis=axis), axis)

    starts = last(opens)
    ends = next_(closes)
    return (ends - starts <= longest) & (last(blocks) < starts) & (next_(blocks) > ends)


def _with_irises(whites: Array, is_painted: Array, widest: int) -> Array:
    """(H, W) also what is painted beside each white blob, within so many pixels, and above and below it."""
    labels = raster.blobs(whites)
    result = whites.copy()
    for label in np.flatnonzero(np.bincount(labels[whites], minlength=1) >= _LEAST_EYE_PIXELS):
        rows, columns = np.nonzero(labels == label)
        margin = round(_IRIS_BEYOND_WHITE * np.ptp(rows))
        box = np.s_[
            max(0, rows.min() - margin) : rows.max() + margin + 1,
            max(0, columns.min() - widest) : columns.max() + widest + 1,
        ]
        result[box] |= is_painted[box]
    return result


def _without_lashes(opening: Array, is_dark: Array) -> Array:
    """(H, W) a painted eye, less the dark stroke along its top and what runs out from that."""
    thickness = max(1, round(_LASH_THICKNESS * opening.sum(axis=0).max()))
    has_more_above = np.roll(opening, -thickness, axis=0)
    has_colour = (opening & ~is_dark).any(axis=0)
    is_within = np.maximum.accumulate(has_colour) & np.maximum.accumulate(has_colour[::-1])[::-1]
    return opening & (~is_dark | has_more_above) & is_within


def _best_pair(picture: Picture, mask: Array, hint: Array | None, seeds: Array) -> tuple[Array, Array] | None:
    """(H, W) the left and the right of two blobs that mirror each other, and have the place and the shape of eyes.

    Only blobs of the (H, W) mask that hold some of the (H, W) seeds count.
    """
    side = picture.frame.side
    labels = raster.blobs(mask)
    usual_level = _USUAL_LEVEL if hint is None else picture.frame.pixels_of(hint)[0] / side
    best = None
    best_score = 0.0
    for label in np.flatnonzero(np.bincount(labels[mask & seeds], minlength=1) >= _LEAST_EYE_PIXELS):
        rows, columns = np.nonzero(labels == label)
        width = int(np.ptp(columns)) + 1
        height = len(rows) / width
        level = float(rows.mean()) / side
        is_placed = _within(level, _EYE_LEVELS) and _within(float(columns.mean()) / side - 0.5, _EYE_ASIDE)
        is_shaped = _within(width / side, _EYE_WIDTHS) and height / width > _LEAST_OPEN_HEIGHT_PER_WIDTH
        is_shaped &= height / (int(np.ptp(rows)) + 1) > _LEAST_FILL
        mirrored = labels[rows, side - 1 - columns]
        if not (is_placed and is_shaped and columns.min() > side // 2 and (mirrored >= 0).any()):
            continue
        other = labels == np.bincount(mirrored[mirrored >= 0]).argmax()
        overlap = other[rows, side - 1 - columns].sum() / max(other.sum(), len(rows))
        is_level = abs(np.nonzero(other)[0].mean() / side - level) < _MOST_TILT
        score = overlap * np.sqrt(len(rows)) * np.exp(-(((level - usual_level) / _LEVEL_SPREAD) ** 2))
        if overlap > _LEAST_MIRRORED_SHARE and is_level and score > best_score:
            best = labels == label, other
            best_score = score
    return best


def _arched(columns: Array, rows: Array) -> Array:
    """(N,) whole rows of the upper convex hull of N pixels, which are by rising column."""
    hull = [0]
    while hull[-1] < len(rows) - 1:
        last = hull[-1]
        slopes = (rows[last + 1 :] - rows[last]) / (columns[last + 1 :] - columns[last])
        hull.append(last + 1 + int(slopes.argmax()))
    return np.interp(columns, columns[hull], rows[hull]).round().astype(np.int64)


def _eye(picture: Picture, opening: Array, vertices: Array, source: str) -> Eye:
    """From the (H, W) mask of its opening."""
    frame = picture.frame
    columns = np.flatnonzero(opening.any(axis=0))
    bottoms = opening[:, columns].argmax(axis=0)
    tops = frame.side - 1 - opening[::-1, columns].argmax(axis=0)
    if not vertices.any():  # paint has specks and notches, which a lid has not
        tops = _arched(columns, tops)
        bottoms = -_arched(columns, -bottoms)
    stations = np.linspace(columns[0] - 0.5, columns[-1] + 0.5, CURVE_POINTS)
    nearest_stations = np.abs(columns[:, None] - stations).argmin(axis=1)
    counts = np.bincount(nearest_stations, minlength=CURVE_POINTS)

    def edge(rows: Array, outwards: int) -> Array:
        # The lid's own depth is that just outside the opening.
        near = (rows + outwards * np.arange(_LID_PIXELS)[:, None]).clip(0, frame.side - 1)
        depths = picture.depths[near, columns].min(axis=0)
        by_column = np.column_stack([columns, depths, frame.z_of(rows + outwards / 2)])
        means = sum_by(nearest_stations, by_column, CURVE_POINTS)[counts > 0] / counts[counts > 0, None]
        y = hann_filtered(np.interp(stations, means[:, 0], means[:, 1])[:, None], _EDGE_SMOOTHING)
        return np.column_stack([frame.x_of(stations), y, np.interp(stations, means[:, 0], means[:, 2])])

    return Eye(edge(tops, 1), edge(bottoms, -1), vertices, source)
