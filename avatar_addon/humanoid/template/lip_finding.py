"""Find the line between the lips, in a picture of the face's skin.

Several cues each give a strength for every pixel. The line starts where one is strongest in the middle, at about the
height of a mouth, and is followed to both sides until it fades. The surest cue is a slit: two pixels that are
neighbours in the picture, and far apart along the surface. Lengths are in distances between the eyes.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...geometry import raster
from ...geometry.arrays import Array, length, spread_along
from ...geometry.signals import hann_filtered
from ...model.material import to_srgb
from .head import Picture
from .landmarks import CURVE_POINTS, Lips, MouthKind
from .paint import Paint

# As shares of the way from the eyes to the chin.
_USUAL_LEVEL = 0.65
_LEVEL_SPREAD = 0.17
_LEVELS = (0.4, 0.95)
_ABOVE_MOUTH = 0.35

_USUAL_HALF_WIDTH = 0.3
_HALF_WIDTHS = (0.06, 0.75)
_LIP_HEIGHT = 0.07
_OPEN_HEIGHT = 0.25  # the most that a mouth is open at rest
_OPEN_DEPTH = 0.15  # what is so far behind both lips is seen between them
_LEAST_SLIT = 0.1
_FAINT_SLIT = 0.025
_LEAST_GROOVE = 0.012
_DEEPEST_GROOVE = 0.05  # what is deeper counts for no more, so that the likely place still decides
_DEPTH_PER_DARKNESS = 0.12  # a line that is darker by 1 in sRGB counts as a groove of this depth
_LEAST_GAPE = 0.15
_TALLEST_MOUTH = 0.6  # of its own width
_DARK_SHARE = 0.3
_FOUND = 0.5
_LEAST_KEY_STEP = 0.02
_FAINT_SHARE = 0.25  # of the strength in the middle

_MIDDLE_COLUMNS = 3  # on each side
_MOST_COLUMNS = 0.7  # the quantile of those that counts
_ROWS_PER_COLUMN = 2  # the line's steepest slope
_MOST_FAINT_COLUMNS = 2
_LINE_SMOOTHING = 3  # points


class FaceScale(NamedTuple):
    eye_level: float
    chin_level: float
    spacing: float


class _Cue(NamedTuple):
    source: str
    strengths: Array
    """(H, W)"""
    least: float
    """In the middle of a mouth."""
    faint: float | None = None
    """Where the mouth ends. None for a share of the strength in its middle."""
    kind: MouthKind = "closed"


def find_lips(picture: Picture, skin: Array, others: Array, scale: FaceScale, drops: Array | None) -> Lips:
    """`skin` and `others` are the (T,) face and what else is bare.

    `drops` (V,) is how far a shape key or the jaw's bone lowers each vertex, if one does.
    """
    frame = picture.frame
    levels = (scale.eye_level - frame.z_of(np.arange(frame.side))) / (scale.eye_level - scale.chin_level)
    likelihoods = np.exp(-(((levels - _USUAL_LEVEL) / _LEVEL_SPREAD) ** 2))
    likelihoods *= (levels > _LEVELS[0]) & (levels < _LEVELS[1])
    middle = frame.side // 2
    for cue in _cues(picture, skin, others, scale, drops):
        in_middle = np.quantile(cue.strengths[:, middle - _MIDDLE_COLUMNS : middle + _MIDDLE_COLUMNS], _MOST_COLUMNS, 1)
        row = int((in_middle * likelihoods).argmax())
        if in_middle[row] < cue.least or not likelihoods[row]:
            continue
        faint = cue.faint or _FAINT_SHARE * in_middle[row]
        narrowest, widest = (round(share * scale.spacing / frame.pixel) for share in _HALF_WIDTHS)
        left = _followed(cue.strengths[:, middle : middle + widest], row, faint)
        right = _followed(cue.strengths[:, middle - 1 :: -1][:, :widest], row, faint)
        if min(len(left), len(right)) >= max(narrowest, 1):
            columns = middle + np.arange(-len(right), len(left))
            line = _line(picture, np.array(right[::-1] + left), columns, scale.spacing)
            return Lips(line, cue.source, cue.kind)

    half_width = max(1, round(_USUAL_HALF_WIDTH * scale.spacing / frame.pixel))
    columns = (middle + np.arange(-half_width, half_width)).clip(0, frame.side - 1)
    rows = np.full(len(columns), np.abs(levels - _USUAL_LEVEL).argmin())
    return Lips(_line(picture, rows, columns, scale.spacing), "", "closed")


def _cues(picture: Picture, skin: Array, others: Array, scale: FaceScale, drops: Array | None) -> Iterator[_Cue]:
    """The surest first."""
    yield _Cue("the slit of the mouth", _slits(picture, skin, scale), _LEAST_SLIT, _FAINT_SLIT, "slit")
    in_front = Picture(picture.head, others, picture.frame).depths < picture.depths
    yield _Cue("the mouth's own piece", _middles(picture, in_front, scale), _FOUND, kind="piece")
    paint = Paint(picture, skin)
    yield _Cue("its paint", _middles(picture, _gapes(paint), scale, _LEAST_GAPE), _FOUND)
    lip_rows = _rows(picture, _LIP_HEIGHT * scale.spacing)
    grooves = _dips(picture.depths, lip_rows) / scale.spacing
    darkness = _dips(-to_srgb(picture.colours)[..., 1], lip_rows)  # lips are red, so they are darkest in green
    marks = (grooves + _DEPTH_PER_DARKNESS * darkness).clip(0, _DEEPEST_GROOVE)
    yield _Cue("the line between the lips", marks, _LEAST_GROOVE)
    if drops is not None:
        lowered = picture.of_vertices(drops) / scale.spacing
        steps = np.roll(lowered, lip_rows, axis=0) - np.roll(lowered, -lip_rows, axis=0)
        yield _Cue("the way the mouth opens", steps, _LEAST_KEY_STEP)


def _gapes(paint: Paint) -> Array:
    """(H, W) what is painted and largely dark, as an open mouth is and as red lips are not."""
    labels = raster.blobs(paint.is_other)
    sizes = np.bincount(labels.ravel() + 1)
    return (np.bincount(labels.ravel() + 1, paint.is_dark.ravel()) > _DARK_SHARE * sizes)[labels + 1] & (labels >= 0)


def _middles(picture: Picture, mask: Array, scale: FaceScale, least_height: float = 0.0) -> Array:
    """(H, W) 1 at the middle of each column of those of an (H, W) mask's blobs that have the shape of a mouth."""
    labels = raster.blobs(mask)
    pixels = scale.spacing / picture.frame.pixel
    middles = np.zeros(mask.shape)
    for label in np.unique(labels[:, picture.frame.side // 2]):
        blob = labels == label
        counts = blob.sum(axis=0)
        columns = np.flatnonzero(counts)
        is_flat = least_height * pixels <= counts.max() < _TALLEST_MOUTH * len(columns)
        if label >= 0 and is_flat and len(columns) < 2 * _HALF_WIDTHS[1] * pixels:
            rows = np.arange(len(mask)) @ blob[:, columns] // counts[columns]
            middles[rows, columns] = 1
    return middles


def _rows(picture: Picture, height: float) -> int:
    return max(2, round(height / picture.frame.pixel))


def _dips(values: Array, rows: int) -> Array:
    """(H, W) by how much each value is greater than the least both within so many rows below it, and above it."""
    padded = np.pad(values, ((rows, rows), (0, 0)), "edge")
    least = sliding_window_view(padded, rows, axis=0).min(axis=2)
    return (values - np.maximum(least[: len(values)], least[rows + 1 :])).clip(0)


def _slits(picture: Picture, skin: Array, scale: FaceScale) -> Array:
    """(H, W) how much further it is over the skin than through the air, from each pixel to the one above it."""
    head = picture.head
    start_level = scale.eye_level - _ABOVE_MOUTH * (scale.eye_level - scale.chin_level)
    triangles = head.welded[head.triangles[skin]]
    triangles = triangles[head.points[triangles, 2].min(axis=1) < start_level]
    edges = np.column_stack([triangles.ravel(), np.roll(triangles, 1, axis=1).ravel()])
    above = head.points[:, 2] - start_level
    is_in_front = head.points[:, 1] < picture.depth_at(head.points) + _LIP_HEIGHT * scale.spacing
    starts = np.where((above >= 0) & is_in_front, -above, np.inf)
    distances, _ = spread_along(edges, length(head.points[edges[:, 0]] - head.points[edges[:, 1]]), starts)
    is_reached = np.isfinite(distances[head.welded])
    ways = picture.of_vertices(np.where(is_reached, distances[head.welded], 0))

    # What is seen between open lips is skipped: each pixel is compared with the nearest on the face above and below.
    is_gap = _dips(picture.depths, _rows(picture, _OPEN_HEIGHT * scale.spacing)) > _OPEN_DEPTH * scale.spacing
    rows = np.indices(ways.shape)[0]
    last = len(ways) - 1
    below = np.maximum.accumulate(np.where(is_gap, 0, rows), axis=0)
    over = np.minimum.accumulate(np.where(is_gap, last, rows)[::-1], axis=0)[::-1]
    over = np.roll(over, -1, axis=0)

    def across(image: Array) -> Array:
        return np.take_along_axis(image, below, axis=0) - np.take_along_axis(image, over, axis=0)

    direct = np.hypot(across(picture.depths), (over - below) * picture.frame.pixel)
    is_centred = np.abs(2 * rows + 1 - below - over) <= 1
    return (across(ways) - direct).clip(0) * is_centred / scale.spacing


def _followed(strengths: Array, row: int, faint: float) -> list[int]:
    """The line's row in each column of (H, W) strengths, from the first column until it fades."""
    rows: list[int] = []
    strong_columns = 0
    steps = np.array(sorted(range(-_ROWS_PER_COLUMN, _ROWS_PER_COLUMN + 1), key=abs))  # of equals, the straightest
    for column in strengths.T:
        near = (row + steps).clip(0, len(column) - 1)
        strongest = int(near[column[near].argmax()])
        if column[strongest] >= faint:
            row = strongest
            strong_columns = len(rows) + 1
        elif len(rows) - strong_columns >= _MOST_FAINT_COLUMNS:
            break
        rows.append(row)
    return rows[:strong_columns]


def _line(picture: Picture, rows: Array, columns: Array, spacing: float) -> Array:
    """(N, 3) through pixels. Its depth is that of the lips beside it, and not of what is seen between them."""
    frame = picture.frame
    reach = _rows(picture, _LIP_HEIGHT * spacing / 2)
    near = (rows[:, None] + np.arange(-reach, reach + 1)).clip(0, frame.side - 1)
    depths = picture.depths[near, columns[:, None]].min(axis=1)
    wide = (rows[:, None] + np.arange(-_rows(picture, _OPEN_HEIGHT * spacing / 2), 1)).clip(0)
    depths = np.minimum(depths, picture.depths[wide, columns[:, None]].min(axis=1) + _OPEN_DEPTH * spacing)
    stations = np.linspace(columns[0] - 0.5, columns[-1] + 0.5, CURVE_POINTS)
    y = hann_filtered(np.interp(stations, columns, depths)[:, None], _LINE_SMOOTHING)
    z = hann_filtered(np.interp(stations, columns, frame.z_of(rows + 0.5))[:, None], _LINE_SMOOTHING)
    return np.column_stack([frame.x_of(stations), y, z])
