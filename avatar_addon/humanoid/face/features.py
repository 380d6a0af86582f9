"""Find the eyes and the line between the lips, in a picture of the head's depth from the front.

An eye is the skin of its bone, or else a round piece in the right place. The line between the lips is the sharpest
groove below the nose, followed outwards from the middle. Places are in the body's axes: x is left, y back and z up.
"""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...geometry.arrays import Array, components, length, number_rows
from ...model.joining import concatenate, owners_of_vertices
from ...rendering import rasteriser
from ..measuring import HEAD, MOSTLY, belongs_to, share_in
from ..recognition.recognise import Humanoid
from ..roles import SIDE_SIGNS

_PIXELS = 384
_MIDDLE_COLUMN = _PIXELS // 2
_TOO_FEW_CORNERS = 300  # for a head to have a face
_LEAST_OPAQUE_SHARE = 0.1  # of its triangles; with fewer, the face itself is taken to be blended
_WELDS_PER_MM = 100
_TINY = 1e-9

_EYE = re.compile("eye|iris|cornea|目|瞳", re.IGNORECASE)
_NO_EYE = re.compile("brow|lash|lid|glass", re.IGNORECASE)
_NAMED_EYE_FACTOR = 10
_LEAST_EYE_PIXELS = 6
_EYE_MARGIN = 0.1  # of its radius; pieces that are within so much of its box belong to it
_EYE_HEIGHT_PER_WIDTH = (0.6, 2.2)

# In heights of the head.
_EYE_LEVELS = (0.2, 0.75)
_EYE_ASIDE = (0.05, 0.3)
_EYE_WIDTHS = (0.03, 0.3)
_EYE_BEHIND_MIDDLE = 0.05
_LEAST_NOSE = 0.05  # by which it stands before the cheeks
_MOST_EYE_SPACING = 0.26

_NOSE_ROWS = slice(_PIXELS // 8, _PIXELS // 2)
_CHEEK_PIXELS = _PIXELS // 12  # from the middle
_EYE_SPACING_PER_WIDTH = 0.42  # of the head

# In distances between the eyes.
_NOSE_BELOW_EYES = (0.2, 0.9)
_LIP_HEIGHT = 0.1
_LEAST_GROOVE = 0.01
_DEEPEST_GROOVE = 0.08  # what is deeper counts for no more, so that the likely place still decides
_MOUTH_BELOW_NOSE = 0.45
_LEAST_BELOW_NOSE = 0.3
_MOUTH_LEVEL_SQUARED_SPREAD = 0.08
_MOUTH_HALF_WIDTHS = (0.3, 0.55)

_LEAST_LIP_PIXELS = 2
_MIDDLE_COLUMNS = slice(_MIDDLE_COLUMN - 2, _MIDDLE_COLUMN + 3)
_LEAST_LIKELIHOOD = 0.05
_FAINT_GROOVE = 0.15  # of its depth in the middle


@dataclass(frozen=True)
class Eye:
    vertices: Array
    """(V,) a mask."""
    centre: Array
    radius: float
    opening: Array
    """(N, 3) for each column in which it is seen: the x, the lowest and the highest z."""


@dataclass(frozen=True)
class Lips:
    line: Array
    """(N, 3) from one corner of the mouth to the other, by rising x."""

    @property
    def middle(self) -> Array:
        return self.line[len(self.line) // 2]

    @property
    def half_width(self) -> float:
        return float(np.ptp(self.line[:, 0])) / 2


@dataclass(frozen=True)
class _Picture:
    """A square, whose rows go up."""

    depths: Array
    """(H, W) the y of what is in front; far back where there is nothing."""
    vertices: Array
    """(H, W) one of the vertices of what is in front, or -1."""

    @property
    def seen_vertices(self) -> Array:
        """One for each pixel that shows something."""
        return self.vertices[self.vertices >= 0]


class Head:
    """All meshes as one, with V vertices."""

    def __init__(self, humanoid: Humanoid) -> None:
        self.humanoid = humanoid
        self.mesh = concatenate(humanoid.avatar.meshes)
        self.points = self.mesh.shaped() @ humanoid.axes
        self.share = share_in(self.mesh, humanoid.region(*HEAD))
        """(V,) the weight on the head's bones."""
        corners, faces = self.mesh.polygons.triangles(self.mesh.positions)
        on_head = (self.share[self.mesh.corners[corners]] > MOSTLY).all(axis=1)
        self.triangles = self.mesh.corners[corners[on_head]]
        materials = self.mesh.face_materials[faces[on_head]]
        self.materials = np.full(len(self.points), -1)
        """(V,) one of each vertex's, or -1."""
        self.materials[self.triangles] = materials[:, None]
        opaque_materials = [material.alpha_mode != "blend" for material in humanoid.avatar.materials]
        is_opaque = np.array([*opaque_materials, True])[materials]  # the last is for faces with none
        self._drawn = self.triangles[is_opaque] if is_opaque.mean() > _LEAST_OPAQUE_SHARE else self.triangles

    @staticmethod
    def of(humanoid: Humanoid) -> "Head | None":
        """None for one that is too coarse to have a face."""
        bones = humanoid.region(*HEAD)
        corners = sum(belongs_to(mesh, bones)[mesh.corners].sum() for mesh in humanoid.avatar.meshes)
        return Head(humanoid) if corners > _TOO_FEW_CORNERS else None

    @cached_property
    def pieces(self) -> Array:
        """(V,) a label for what hangs together, also across seams."""
        welded, _ = number_rows((self.points / self.humanoid.avatar.mm * _WELDS_PER_MM).round())
        return components(len(welded), *welded[self.mesh.polygons.edges].T)[welded]

    def sum_over_piece(self, values: Array) -> Array:
        """(V,) for each vertex, the sum of (V,) values over its piece."""
        return np.bincount(self.pieces, values)[self.pieces]

    @property
    def middle(self) -> float:
        """Its x."""
        return float(self.humanoid.avatar.skeleton.heads[self.humanoid.roles["head"]] @ self.humanoid.axes[:, 0])

    @property
    def height(self) -> float:
        _, pixel = self._frame
        return pixel * _PIXELS

    @cached_property
    def _frame(self) -> tuple[Array, float]:
        """The picture's (3,) lowest corner, and the side of a pixel."""
        points = self.points[np.unique(self._drawn)]
        corner = points.min(axis=0)
        side = max(np.ptp(points[:, 2]), _TINY)
        corner[0] = self.middle - side / 2
        return corner, side / _PIXELS

    @cached_property
    def _picture(self) -> _Picture:
        corner, pixel = self._frame
        triangles = self.points[self._drawn]
        in_pixels = ((triangles - corner) / pixel)[..., [0, 2, 1]]
        nearest, pixels, barycentric = rasteriser.nearest_fragments(in_pixels, _PIXELS, _PIXELS)
        depths = np.full(_PIXELS**2, corner[1] + self.height)
        depths[pixels] = (triangles[nearest, :, 1] * barycentric).sum(axis=1)
        vertices = np.full(_PIXELS**2, -1)
        vertices[pixels] = self._drawn[nearest, 0]
        return _Picture(depths.reshape(_PIXELS, _PIXELS), vertices.reshape(_PIXELS, _PIXELS))

    def front_at(self, points: Array) -> Array:
        """(N,) the y of the face before (N, 3) points."""
        corner, pixel = self._frame
        columns, _, rows = ((points - corner) / pixel).astype(np.int64).clip(0, _PIXELS - 1).T
        return self._picture.depths[rows, columns]

    @cached_property
    def eyes(self) -> tuple[Eye, ...]:
        """The left and the right, or none."""
        left = self._eye("left")
        right = self._eye("right")
        return (left, right) if left and right else ()

    def _eye(self, side: str) -> Eye | None:
        picture = self._picture
        in_ball = belongs_to(self.mesh, self.humanoid.region(side + "Eye"))
        if not in_ball[picture.seen_vertices].any():
            in_ball = self.pieces == self._likeliest_eye_piece(SIDE_SIGNS[side])
        rows, columns = np.nonzero(in_ball[picture.vertices] & (picture.vertices >= 0))
        if len(rows) < _LEAST_EYE_PIXELS:
            return None

        low = self.points[in_ball].min(axis=0)
        high = self.points[in_ball].max(axis=0)
        width, _, height = high - low
        radius = float(max(width, height)) / 2
        centre = (low + high) / 2
        centre[1] = low[1] + radius  # only its front may have been modelled
        margin = _EYE_MARGIN * radius
        is_in_box = ((self.points >= low - margin) & (self.points <= high + margin)).all(axis=1)
        in_eye = in_ball | ~np.isin(self.pieces, self.pieces[~is_in_box])  # with its iris and its highlight

        opening = []
        for column in np.unique(columns):
            own_rows = rows[columns == column]
            opening.append((column + 0.5, own_rows.min(), own_rows.max() + 1))
        corner, pixel = self._frame
        return Eye(in_eye, centre, radius, corner[[0, 2, 2]] + pixel * np.array(opening))

    def _likeliest_eye_piece(self, sign: int) -> int:
        """Of the pieces that could be the eye on that side: by its name, its roundness and its size. Or -1."""
        avatar = self.humanoid.avatar
        owners = owners_of_vertices(avatar.meshes)
        pieces, pixel_counts = np.unique(self.pieces[self._picture.seen_vertices], return_counts=True)
        best = -1
        best_score = 0.0
        for piece, pixel_count in zip(pieces, pixel_counts, strict=True):
            vertices = np.flatnonzero(self.pieces == piece)
            score = pixel_count * self._eye_roundness(self.points[vertices], sign) ** 2
            names = avatar.meshes[owners[vertices[0]]].name
            material = self.materials[vertices].max()
            if material >= 0:
                names += avatar.materials[material].name
            if _EYE.search(names) and not _NO_EYE.search(names):
                score *= _NAMED_EYE_FACTOR
            if score > best_score:
                best = piece
                best_score = score
        return best

    def _eye_roundness(self, points: Array, sign: int) -> float:
        """Up to 1, for a piece's (N, 3) points. It is 0 unless they have an eye's place and size."""
        corner, _ = self._frame
        width, _, height = np.ptp(points, axis=0) / self.height
        x, y, z = points.mean(axis=0)
        level = (z - corner[2]) / self.height
        aside = sign * (x - self.middle) / self.height
        middle_y = np.median(self.points[self.triangles[:, 0], 1])
        is_placed = _within(level, _EYE_LEVELS) and _within(aside, _EYE_ASIDE) and aside > width / 2
        is_in_front = y < middle_y + _EYE_BEHIND_MIDDLE * self.height
        is_shaped = _within(width, _EYE_WIDTHS) and _within(height / width, _EYE_HEIGHT_PER_WIDTH)
        return min(height / width, width / height) if is_placed and is_in_front and is_shaped else 0

    def _nose(self, levels: Array) -> tuple[float, float] | None:
        """The z of its tip among the rows' (H,) levels, and the distance between the eyes.

        With no eyes to go by, it must stand out clearly.
        """
        depths = self._picture.depths
        profile = depths[:, _MIDDLE_COLUMN]
        if self.eyes:
            left, right = self.eyes
            spacing = float(length(left.centre - right.centre))
            highest, lowest = (left.centre[2] - share * spacing for share in _NOSE_BELOW_EYES)
            tip = int(np.where((levels < highest) & (levels > lowest), profile, np.inf).argmin())
            return float(levels[tip]), spacing

        tip = _NOSE_ROWS.start + int(profile[_NOSE_ROWS].argmin())
        cheeks = depths[tip, [_MIDDLE_COLUMN - _CHEEK_PIXELS, _MIDDLE_COLUMN + _CHEEK_PIXELS]]
        if (cheeks - profile[tip]).min() <= _LEAST_NOSE * self.height:
            return None
        width = (self._picture.vertices[tip] >= 0).mean() * self.height
        return float(levels[tip]), min(_EYE_SPACING_PER_WIDTH * width, _MOST_EYE_SPACING * self.height)

    @cached_property
    def lips(self) -> Lips | None:
        """The sharpest groove across the middle, about where a mouth is. Its left half is followed, and mirrored."""
        corner, pixel = self._frame
        levels = corner[2] + pixel * (np.arange(_PIXELS) + 0.5)
        nose = self._nose(levels)
        if not nose:
            return None
        tip, spacing = nose
        depths = self._picture.depths
        front_below, front_above = _fronts_around(depths, max(_LEAST_LIP_PIXELS, round(_LIP_HEIGHT * spacing / pixel)))
        grooves = (depths - np.maximum(front_below, front_above)).clip(0, _DEEPEST_GROOVE * spacing)

        from_usual = (tip - levels) / spacing - _MOUTH_BELOW_NOSE
        is_low_enough = levels < tip - _LEAST_BELOW_NOSE * spacing
        likelihoods = np.where(is_low_enough, np.exp(-(from_usual**2) / _MOUTH_LEVEL_SQUARED_SPREAD), 0)
        middle_grooves = np.median(grooves[:, _MIDDLE_COLUMNS], axis=1)
        row = int((middle_grooves * likelihoods).argmax())
        if middle_grooves[row] < _LEAST_GROOVE * spacing or likelihoods[row] < _LEAST_LIKELIHOOD:
            return None

        rows = _followed_groove(grooves, row, _FAINT_GROOVE * middle_grooves[row], spacing, pixel)
        steps = np.arange(len(rows))
        left = np.column_stack([steps * pixel, front_above[rows, _MIDDLE_COLUMN + steps], levels[rows]])
        right = left[:0:-1] * (-1, 1, 1)
        return Lips(np.vstack([right, left]) + np.array([self.middle, 0, 0]))


def _within(value: float, limits: tuple[float, float]) -> bool:
    low, high = limits
    return low < value < high


def _fronts_around(depths: Array, rows: int) -> tuple[Array, Array]:
    """(H, W) the least of the depths within so many rows below each pixel, and (H, W) above it."""
    padded = np.pad(depths, ((rows, rows), (0, 0)), "edge")
    least = sliding_window_view(padded, rows, axis=0).min(axis=2)
    return least[: len(depths)], least[rows + 1 :]


def _followed_groove(grooves: Array, row: int, faint: float, eye_spacing: float, pixel: float) -> list[int]:
    """Its row in each column from the middle on. Where it is faint, it goes straight on until it is a mouth's width."""
    narrowest, widest = (share * eye_spacing for share in _MOUTH_HALF_WIDTHS)
    rows = [row]
    for column in range(_MIDDLE_COLUMN + 1, min(_PIXELS, _MIDDLE_COLUMN + int(widest / pixel))):
        near = np.arange(row - 1, row + 2).clip(0, _PIXELS - 1)
        deepest = int(near[grooves[near, column].argmax()])
        if grooves[deepest, column] >= faint:
            row = deepest
        elif len(rows) * pixel > narrowest:
            break
        rows.append(row)
    return rows
