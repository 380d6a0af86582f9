"""Find the eyes and the line between the lips, in a picture of the head's depth from the front."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...geometry.arrays import Array, components, length, number_rows
from ...model.joining import concatenate, owners_of_vertices
from ...rendering import rasteriser
from ..measuring import HEAD, share_in
from ..recognition.recognise import Humanoid

_PIXELS = 384
_EYE, _NO_EYE = re.compile("eye|iris|cornea|目|瞳", re.IGNORECASE), re.compile("brow|lash|lid|glass", re.IGNORECASE)
_LEAST_GROOVE = 0.01  # of the distance between the eyes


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
    def reach(self) -> float:
        """From the middle to a corner."""
        return float(np.ptp(self.line[:, 0])) / 2


class Head:
    """All meshes as one, in the body's axes: x is left, y back and z up."""

    def __init__(self, humanoid: Humanoid) -> None:
        self.humanoid, self.mesh = humanoid, concatenate(humanoid.avatar.meshes)
        self.points = self.mesh.shaped() @ humanoid.axes
        self.share = share_in(self.mesh, humanoid.region(*HEAD))
        corners, faces = self.mesh.polygons.triangles(self.mesh.positions)
        is_solid = np.array([*(m.alpha_mode != "blend" for m in humanoid.avatar.materials), True])
        is_own = (self.share[self.mesh.corners[corners]] > 0.5).all(axis=1)
        self.triangles, materials = self.mesh.corners[corners[is_own]], self.mesh.face_materials[faces[is_own]]
        self.materials = np.full(len(self.points), -1)
        self.materials[self.triangles] = materials[:, None]
        self._solid = self.triangles[is_solid[materials]] if is_solid[materials].mean() > 0.1 else self.triangles

    @staticmethod
    def of(humanoid: Humanoid) -> "Head | None":
        bones = humanoid.region(*HEAD)
        skin = sum((share_in(m, bones)[m.corners] > 0.5).sum() for m in humanoid.avatar.meshes)
        return Head(humanoid) if skin > 300 and humanoid.avatar.meshes else None

    @cached_property
    def pieces(self) -> Array:
        """(V,) a label for what hangs together, also across seams."""
        places = number_rows((self.points / self.humanoid.avatar.mm * 100).round())[0]
        return components(len(places), *places[self.mesh.polygons.edges].T)[places]

    @cached_property
    def _frame(self) -> tuple[Array, float]:
        """The picture's lower corner, and the side of a pixel."""
        low, high = np.percentile(self.points[np.unique(self._solid)], (0, 100), axis=0)
        low[0] = self.middle - (side := max(high[2] - low[2], 1e-9)) / 2
        return low, side / _PIXELS

    @property
    def middle(self) -> float:
        return float(self.humanoid.avatar.skeleton.heads[self.humanoid.roles["head"]] @ self.humanoid.axes[:, 0])

    @property
    def height(self) -> float:
        return self._frame[1] * _PIXELS

    @cached_property
    def _picture(self) -> tuple[Array, Array]:
        """(H, W) the y of what is in front, far back where there is nothing; and one of its vertices, or -1."""
        (low, pixel), corners = self._frame, self.points[self._solid]
        found, pixels, shares = rasteriser.nearest_fragments(
            ((corners - low) / pixel)[..., [0, 2, 1]], _PIXELS, _PIXELS
        )
        depths, vertices = np.full(_PIXELS**2, low[1] + self.height), np.full(_PIXELS**2, -1)
        depths[pixels], vertices[pixels] = (corners[found, :, 1] * shares).sum(axis=1), self._solid[found, 0]
        return depths.reshape(_PIXELS, -1), vertices.reshape(_PIXELS, -1)

    def front_at(self, points: Array) -> Array:
        """(N,) the y of the face before these points."""
        low, pixel = self._frame
        columns, _, rows = ((points - low) / pixel).astype(np.int64).clip(0, _PIXELS - 1).T
        return self._picture[0][rows, columns]

    @cached_property
    def eyes(self) -> tuple[Eye, ...]:
        """The left and the right, or none."""
        found = [self._eye(side, sign) for side, sign in (("left", 1), ("right", -1))]
        return tuple(eye for eye in found if eye) if all(found) else ()

    def _eye(self, side: str, sign: int) -> Eye | None:
        humanoid, seen = self.humanoid, self._picture[1]
        ball = share_in(self.mesh, humanoid.region(side + "Eye")) > 0.5
        if not ball[seen[seen >= 0]].any():
            ball = self._round_piece(sign)
        rows, columns = np.nonzero(ball[seen] & (seen >= 0))
        if len(rows) < 6:
            return None
        (corner, pixel), (low, high) = self._frame, np.percentile(self.points[ball], (0, 100), axis=0)
        radius, across = float((high - low)[[0, 2]].max()) / 2, np.unique(columns)
        ends = [(column + 0.5, rows[columns == column].min(), rows[columns == column].max() + 1) for column in across]
        centre = np.array([(low[0] + high[0]) / 2, low[1] + radius, (low[2] + high[2]) / 2])
        within = (self.points >= low - 0.1 * radius).all(axis=1) & (self.points <= high + 0.1 * radius).all(axis=1)
        ball = ball | ~np.isin(self.pieces, self.pieces[~within])  # with its iris and its highlight
        return Eye(ball, centre, radius, corner[[0, 2, 2]] + pixel * np.array(ends))

    def _round_piece(self, sign: int) -> Array:
        """(V,) the piece that is most like an eye on that side: by its name, or else by its shape and place."""
        avatar, seen, best, chosen = self.humanoid.avatar, self._picture[1], 0.0, -1
        owners = owners_of_vertices(avatar.meshes)
        for piece, shown in zip(*np.unique(self.pieces[seen[seen >= 0]], return_counts=True), strict=True):
            vertices = np.flatnonzero(self.pieces == piece)
            points, material = self.points[vertices], self.materials[vertices].max()
            (width, _, tall), centre = np.ptp(points, axis=0) / self.height, points.mean(axis=0)
            words = avatar.meshes[owners[vertices[0]]].name + (avatar.materials[material].name if material >= 0 else "")
            level, aside = (centre - self._frame[0])[2] / self.height, sign * (centre[0] - self.middle) / self.height
            is_placed = 0.2 < level < 0.75 and max(0.05, width / 2) < aside < 0.3
            is_in_front = centre[1] < np.median(self.points[self.triangles[:, 0], 1]) + 0.05 * self.height
            if is_placed and is_in_front and 0.03 < width < 0.3 and 0.6 < tall / width < 2.2:
                is_named = bool(_EYE.search(words)) and not _NO_EYE.search(words)
                if (score := shown * min(tall / width, width / tall) ** 2 * (1 + 9 * is_named)) > best:
                    best, chosen = score, piece
        return self.pieces == chosen

    def _nose(self, levels: Array, profile: Array) -> tuple[float, float] | None:
        """The z of its tip, and the distance between the eyes. With no eyes to go by, it must stand out clearly."""
        if self.eyes:
            apart, top = float(length(self.eyes[0].centre - self.eyes[1].centre)), self.eyes[0].centre[2]
            between = (levels < top - 0.2 * apart) & (levels > top - 0.9 * apart)
            return float(levels[np.where(between, profile, np.inf).argmin()]), apart
        tip = _PIXELS // 8 + int(profile[_PIXELS // 8 : _PIXELS // 2].argmin())
        sides = self._picture[0][tip, _PIXELS // 2 + np.array([-1, 1]) * _PIXELS // 12]
        width = (self._picture[1][tip] >= 0).mean() * self.height
        stands_out = (sides - profile[tip]).min() > 0.05 * self.height
        return (float(levels[tip]), min(0.42 * width, 0.26 * self.height)) if stands_out else None

    @cached_property
    def lips(self) -> Lips | None:
        """The sharpest groove across the middle, about where a mouth is."""
        (low, pixel), depths = self._frame, self._picture[0]
        centre, levels = _PIXELS // 2, low[2] + pixel * (np.arange(_PIXELS) + 0.5)
        if not (nose := self._nose(levels, depths[:, centre])):
            return None
        (tip, apart), span = nose, max(2, round(0.1 * nose[1] / pixel))
        nearest = sliding_window_view(np.pad(depths, ((span, span), (0, 0)), "edge"), span, axis=0).min(axis=2)
        grooves = (depths - np.maximum(nearest[:_PIXELS], nearest[span + 1 :])).clip(0, 0.08 * apart)
        likely = np.exp(-(((tip - levels) / apart - 0.45) ** 2) / 0.08) * (levels < tip - 0.3 * apart)
        middle = np.median(grooves[:, centre - 2 : centre + 3], axis=1)
        row = int((middle * likely).argmax())
        if middle[row] < _LEAST_GROOVE * apart or likely[row] < 0.05:
            return None
        rows = [row]
        for column in range(centre + 1, min(_PIXELS, centre + int(0.55 * apart / pixel))):
            near = np.arange(rows[-1] - 1, rows[-1] + 2).clip(0, _PIXELS - 1)
            step = int(near[grooves[near, column].argmax()])
            is_faint = grooves[step, column] < 0.15 * middle[row]
            if is_faint and len(rows) * pixel > 0.3 * apart:
                break
            rows.append(rows[-1] if is_faint else step)
        columns = centre + np.arange(len(rows))
        half = np.column_stack([(columns - centre) * pixel, nearest[np.add(rows, span + 1), columns], levels[rows]])
        return Lips(np.vstack([half[:0:-1] * (-1, 1, 1), half]) + np.array([self.middle, 0, 0]))
