"""What is sewn onto the cloth: hems, ribbed bands, collars, buttons and zips.

Lengths are metres, and the values are matters of taste. A profile's rows are how far beyond the cloth's rim, and how
far above its surface.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from ....geometry.arrays import Array, components, dot, length, sum_by, unit
from ....geometry.cutting import rim_of
from ....geometry.smoothing import blurred, neighbours_of
from ....geometry.surface import Surface
from ....model.mesh import Mesh
from ..sheets import circle, grid_triangles, sheet
from .wardrobe import Cut

Kind = Literal["cloth", "hem", "ribs", "collar", "placket", "button", "zip", "undershirt", "sole", "lace"]


class Patch(NamedTuple):
    kind: Kind
    mesh: Mesh
    """Of triangles."""


_X, _Y, _Z = np.eye(3)
_FRAME_SMOOTHING_ROUNDS = 4
_HEM_PROFILE = ((0, 0), (0.0018, -0.002))
_HEM_DEPTH = 0.85  # of the gap
_DEEPEST_HEM = 0.011
_NECKBAND_PROFILE = ((0, 0), (0.002, 0.0012), (0.012, 0.0006))
_CUFF_STEP = (0.004, -0.004)
_OVER_UNDER = 0.006
_UNDER_REACH = 0.03

_COLLAR_POINTS = 27
_COLLAR_AXIS_AHEAD = 0.012
_COLLAR_SMOOTHING_ROUNDS = 2
_COLLAR_TIP_DEGREES = {"folded": 21, "standing": 34}  # round the neck from the front
_COLLAR_HEIGHTS = {"folded": (0.008, 0.02), "standing": (0.014, 0.026)}  # at the tips, and at the back
_COLLAR_RISE_DEGREES = 60
_COLLAR_LEAN = 0.3
_COLLAR_THICKNESS = 0.005
_COLLAR_FALLS = (0.06, 0.018)  # how far it lies out on the cloth
_COLLAR_DROOPS = (1.1, 0.5)
_COLLAR_POINT_SPREAD = 0.35
_OVER_CLOTH = 0.008

_FASTENING_POINTS = 18
_FASTENING_INSET = 0.004
_PLACKET_SECTION = ((-0.014, -0.001), (-0.012, 0.0026), (0.012, 0.0026), (0.014, -0.001))  # aside, and above
_ZIP_SECTION = ((-0.0045, -0.001), (-0.003, 0.0035), (0.003, 0.0035), (0.0045, -0.001))
_ZIP_PULL = np.array([(0, 0.001), (0.003, 0.008), (0.03, 0.0065), (0.032, 0.002)])  # down, and above
_ZIP_PULL_HALF_WIDTH = 0.005
_BUTTON_SPACING = 0.085
_FIRST_BUTTON = 0.015
_BUTTON_PROFILE = np.array([(0.0058, 0.002), (0.0055, 0.005), (0.0001, 0.0046)])  # radius, and above
_BUTTON_SIDES = 7


@dataclass(frozen=True, eq=False)
class Trimmer:
    cloth: Surface
    piece: Cut
    gaps: Array
    """(V,) from the skin."""
    neck: Array
    """(3,) its joint."""
    under: Surface | None
    """The piece that it is worn over."""

    def patches(self) -> list[Patch]:
        piece = self.piece
        on_neck = self._is_on_neck
        patches = []
        if piece.cuff:
            patches.append(Patch("ribs", self._band(~on_neck, ((0, 0), _CUFF_STEP, (piece.cuff, _CUFF_STEP[1])))))
        else:
            patches.append(Patch("hem", self._band(~on_neck, _HEM_PROFILE)))
        if piece.collar == "band":
            patches.append(Patch("ribs", self._band(on_neck, _NECKBAND_PROFILE)))
        elif piece.is_top:
            patches.append(Patch("zip" if piece.trim == "zip" else "hem", self._band(on_neck, _HEM_PROFILE)))
        if piece.collar in _COLLAR_HEIGHTS:
            patches.append(Patch("collar", self._collar()))
        if piece.trim in {"buttons", "zip"}:
            patches += self._fastening()
        return patches

    @cached_property
    def _rim(self) -> Array:
        return rim_of(self.cloth.triangles)

    @cached_property
    def _is_on_neck(self) -> Array:
        """(E,) for the rim's edges."""
        starts = self._rim[:, 0]
        loops = components(len(self.cloth.points), *self._rim.T)[starts]
        return (loops == loops[self.cloth.points[starts, 2].argmax()]) & self.piece.is_top

    def _band(self, is_chosen: Array, profile: tuple[tuple[float, float], ...]) -> Mesh:
        """Along the rim's edges in an (E,) mask. It ends by turning in towards the skin, which gives it thickness."""
        vertices, edges = np.unique(self._rim[is_chosen], return_inverse=True)
        edges = edges.reshape(-1, 2)
        points = self.cloth.points[vertices]
        tangents = np.zeros_like(points)
        tangents[edges[:, 0]] = points[edges[:, 1]] - points[edges[:, 0]]
        frames = np.hstack([tangents, self.cloth.vertex_normals[vertices]])
        tangents, normals = np.hsplit(blurred(frames, neighbours_of(edges, len(points)), _FRAME_SMOOTHING_ROUNDS), 2)
        normals = unit(normals)
        beyond = unit(np.cross(tangents, normals))
        if self.piece.cuff and not self._is_on_neck[is_chosen].any():  # a wide band runs straight on, or it would frill
            loops = components(len(points), *edges.T)
            beyond = unit(sum_by(loops, beyond, len(points)))[loops]
        rows = [points + along * beyond + above * normals for along, above in profile]
        rows[1:] = map(self._clear_of_under, rows[1:])
        depths = np.minimum(_HEM_DEPTH * self.gaps[vertices, None], _DEEPEST_HEM)
        rows.append(rows[-1] - depths * normals)
        numbers = edges[:, None, ::-1] + len(points) * np.arange(len(rows))[:, None]
        return Mesh.smooth("", np.vstack(rows), grid_triangles(numbers))

    def _clear_of_under(self, points: Array) -> Array:
        """(N, 3) A band reaches beyond the cloth, to where the piece under it may be wider."""
        if self.under is None:
            return points
        spots = self.under.nearest(points)
        normals = unit(spots.blend(self.under.triangles, self.under.vertex_normals))
        offsets = points - self.under.at(spots)
        lacking = (_OVER_UNDER - dot(offsets, normals)).clip(0) * (length(offsets) < _UNDER_REACH)
        return points + lacking[:, None] * normals

    def _collar(self) -> Mesh:
        """It stands on the rim, from one tip round the back to the other. A folded one then falls onto the cloth."""
        kind = self.piece.collar
        rim = self.cloth.points[self._rim[self._is_on_neck, 0]]
        x, y, _ = (rim - self.neck).T
        known = np.degrees(np.arctan2(x, -y - _COLLAR_AXIS_AHEAD))
        tip = _COLLAR_TIP_DEGREES[kind]
        azimuths = np.linspace(tip, 360 - tip, _COLLAR_POINTS)
        base = np.column_stack([np.interp(azimuths, known, values, period=360) for values in rim.T])
        for _ in range(_COLLAR_SMOOTHING_ROUNDS):
            base[1:-1] = (base[:-2] + 2 * base[1:-1] + base[2:]) / 4
        outwards = np.outer(np.sin(np.radians(azimuths)), _X) - np.outer(np.cos(np.radians(azimuths)), _Y)
        from_tip = np.minimum(azimuths - tip, 360 - tip - azimuths)[:, None] / _COLLAR_RISE_DEGREES
        top = base + np.interp(from_tip, (0, 1), _COLLAR_HEIGHTS[kind]) * (_Z - _COLLAR_LEAN * outwards)
        fold = top + _COLLAR_THICKNESS * outwards
        if kind == "standing":
            outer = base + _COLLAR_THICKNESS * (2 * outwards - 2 * _Z)
        else:
            ways = outwards - np.interp(from_tip, (0, 1), _COLLAR_DROOPS) * _Z
            ways[:, 0] *= 1 + _COLLAR_POINT_SPREAD
            spots = self.cloth.nearest(base + np.interp(from_tip, (0, 1), _COLLAR_FALLS) * unit(ways))
            outer = self.cloth.at(spots) + _OVER_CLOTH * spots.blend(self.cloth.triangles, self.cloth.vertex_normals)
        middle = (outer + fold) / 2 + _COLLAR_THICKNESS / 2 * outwards
        return sheet(np.stack([outer, middle, fold, top, base - _COLLAR_THICKNESS * _Z]))

    def _fastening(self) -> list[Patch]:
        """Down the front, from the bottom of the opening."""
        points = self.cloth.points
        is_in_front = (np.abs(points[:, 0]) < _FASTENING_INSET) & (points[:, 1] < self.neck[1])
        seam = points[is_in_front][np.argsort(points[is_in_front, 2])] * (0, 1, 1)
        bottom, top = seam[[0, -1], 2]

        def on_seam(levels: Array) -> Array:
            return np.column_stack([np.interp(levels, seam[:, 2], values) for values in seam.T])

        def strip(line: Array, section: tuple[tuple[float, float], ...]) -> Mesh:
            return sheet(line[:, None] + np.array(section) @ np.array([_X, -_Y]))

        line = on_seam(np.linspace(bottom, top, _FASTENING_POINTS))
        if self.piece.trim == "zip":
            line = np.vstack([self._clear_of_under(line[:1] - self.piece.cuff * _Z), line])
            pull = (on_seam(top - _ZIP_PULL[:, 0]) - _ZIP_PULL[:, 1:] * _Y)[::-1]
            flat = ((-_ZIP_PULL_HALF_WIDTH, 0), (_ZIP_PULL_HALF_WIDTH, 0))
            return [Patch("zip", strip(line, _ZIP_SECTION)), Patch("button", strip(pull, flat))]
        centres = on_seam(np.arange(top - _FIRST_BUTTON, bottom + _FIRST_BUTTON, -_BUTTON_SPACING))
        rings = (
            _BUTTON_PROFILE[:, :1, None] * (circle(_BUTTON_SIDES) @ np.array([_X, _Z]))
            - _BUTTON_PROFILE[:, 1:, None] * _Y
        )
        buttons = sheet(centres[:, None, None] + rings, is_closed=True)
        return [Patch("placket", strip(line, _PLACKET_SECTION)), Patch("button", buttons)]
