"""The mesh of a piece of the wardrobe. Lengths are metres.

It is cut from a shell that follows every slider. Smoothing it and pushing it out of the body, by turns, drapes it over
the hollows, and below what stands out it hangs free. `trimming` then finishes its edges.
"""

from dataclasses import dataclass, replace

import numpy as np

from ....geometry.arrays import Array, dot, length, unit
from ....geometry.cutting import cut, rim_of
from ....geometry.signals import fade
from ....geometry.smoothing import blurred, neighbours_of
from ....geometry.surface import Surface
from ....humanoid.roles import LEG
from ....humanoid.template.base import Shape
from ....model.mesh import Mesh
from ....rendering.unwrapping import repack
from ...dressing.wearer import Cloth, pushed_out
from ..sheets import joined
from .shoes import shoes
from .trimming import Kind, Patch, Trimmer
from .wardrobe import UNDERSHIRT, Cut, beside_opening, coverage

_TOP_FLARE_HEIGHT_M = 0.2
_FLARE_HEIGHT = 0.6  # of any other piece's height
_SHOULDERS_BELOW_NECK_FADE = (0.07, 0.22)  # the gap is narrow above this, since cloth rests on them
_GAP_ON_SHOULDERS = 0.5
_YOKE_M = 0.14  # the part of a skirt that lies close
_SKIRT_SPREAD = 0.65  # of its flare; it goes away from the body's axis
_WIDEST_SKIRT_GAP_M = 0.016
_SKIRT_WAVES = 9
_SKIRT_WAVE_DEPTH = 0.2  # of its flare

_DRAPING_ROUNDS = 2
_SMOOTHING_ROUNDS = 5
_SKIRT_SMOOTHING_ROUNDS = 2
_WIDEST_PUSHED_GAP_M = 0.012  # the rest of a gap comes from inflating the cloth along its own normals
_BODY_REACH_M = 0.05
_LAYER_GAP_M = 0.008
_LAYER_REACH_M = 0.03

_TRUNK_HANG_SLOPE = 0.28  # how fast hanging cloth may come inwards
_LEG_HANG_SLOPE = 0.09
_HANG_COSINE = 0.975  # between the bearings of a point and of one that holds it out
_HANG_SMOOTHING_ROUNDS = 3
_HANG_BELOW_SHOULDERS_FADE = (0.06, 0.12)
_HANG_BELOW_HIPS_FADE = (0.14, 0.26)
_MOST_ARM_WEIGHT = 0.1
_UNDERSHIRT_OVERLAP_M = 0.022
_OVER_UNDERSHIRT_M = 0.005
_UV_MARGIN = 0.003


@dataclass(frozen=True, eq=False)
class Garment:
    piece: Cut
    mesh: Mesh
    """Of triangles, with a slot for each patch."""
    kinds: tuple[Kind, ...]
    """For each slot."""

    @property
    def cloth(self) -> Surface:
        is_cloth = np.array(self.kinds)[self.mesh.face_slots] == "cloth"
        return Surface(self.mesh.positions, self.mesh.corners.reshape(-1, 3)[is_cloth])


def sewn(shape: Shape, piece: Cut, body: Surface, under: Surface | None) -> Garment:
    """It lies over the body, and over the piece `under` it."""
    layers = [(under, _LAYER_GAP_M)] if under else []
    undershirt = []
    if piece.trim == "zip":
        showing = np.minimum(coverage(shape, UNDERSHIRT), _UNDERSHIRT_OVERLAP_M - beside_opening(shape, piece))
        undershirt = [Patch("undershirt", mesh) for _, mesh in _patches(shape, UNDERSHIRT, showing, body, [])]
        cloth = undershirt[0].mesh
        layers.append((Surface(cloth.positions, cloth.corners.reshape(-1, 3)), _OVER_UNDERSHIRT_M))
    patches = shoes(shape, piece) if piece.is_shoe else _patches(shape, piece, coverage(shape, piece), body, layers)
    patches += undershirt
    mesh = joined([patch.mesh for patch in patches])
    mesh = replace(mesh, uv_maps={"UVMap": repack(mesh, np.ones(len(mesh.sizes)), _UV_MARGIN)})
    return Garment(piece, mesh, tuple(patch.kind for patch in patches))


def _patches(
    shape: Shape, piece: Cut, inside: Array, body: Surface, layers: list[tuple[Surface, float]]
) -> list[Patch]:
    """The cloth where a (V,) field is positive, and its trimmings. Each of the layers under it comes with a gap."""
    shell = shape.triangles_of("helper-skirt" if piece.is_skirt else "helper-tights")
    cloth = Cloth(Mesh.smooth("", *cut(shape.points, shell, inside)), height=1.0)
    points = cloth.points

    flares = _flares(piece, points[:, 2])
    neck = shape.joints["neck"]
    below_shoulders = fade(neck[2] - points[:, 2], *_SHOULDERS_BELOW_NECK_FADE)
    gaps = piece.gap * (_GAP_ON_SHOULDERS + (1 - _GAP_ON_SHOULDERS) * below_shoulders) + flares
    if piece.is_skirt:
        points = points + _SKIRT_SPREAD * flares[:, None] * unit(points * (1, 1, 0))
        gaps = np.minimum(gaps, _WIDEST_SKIRT_GAP_M)

    points = _draped(cloth, points, body, gaps, _SKIRT_SMOOTHING_ROUNDS if piece.is_skirt else _SMOOTHING_ROUNDS)
    if piece.is_skirt:
        waves = 1 + np.cos(_SKIRT_WAVES * np.arctan2(points[:, 0], points[:, 1]))
        points = points + (_SKIRT_WAVE_DEPTH * flares * waves)[:, None] * unit(points * (1, 1, 0))
    elif piece.drape:
        moves = _hanging_from_chest(shape, points) if piece.is_top else _hanging_from_thighs(shape, points)
        points = points + piece.drape * blurred(moves, cloth.neighbours, _HANG_SMOOTHING_ROUNDS)
    for layer, gap in layers:
        points = pushed_out(cloth, points, layer, gap, _LAYER_REACH_M)
    under = layers[0][0] if layers else None
    trimmings = Trimmer(Surface(points, cloth.triangles), piece, gaps, neck, under).patches()
    return [Patch("cloth", Mesh.smooth("", points, cloth.triangles)), *trimmings]


def _flares(piece: Cut, heights: Array) -> Array:
    """(N,) what the gap gains at the (N,) heights of the cloth's points."""
    hem = heights.min()
    if piece.is_skirt:
        return piece.flare * np.interp(heights, (hem, heights.max() - _YOKE_M), (1, 0))
    flaring = _TOP_FLARE_HEIGHT_M if piece.is_top else _FLARE_HEIGHT * np.ptp(heights)
    return piece.flare * fade(heights, hem + flaring, hem)


def _draped(cloth: Cloth, points: Array, body: Surface, gaps: Array, smoothing_rounds: int) -> Array:
    """(N, 3) points at (N,) gaps from the body. The rim is smoothed only along itself, or it would shrink."""
    rim = rim_of(cloth.triangles)
    is_inner = ~np.isin(np.arange(len(points)), rim)
    along_rim = neighbours_of(rim, len(points))
    for _ in range(_DRAPING_ROUNDS):
        points = blurred(points, cloth.neighbours, smoothing_rounds, is_inner)
        points = blurred(points, along_rim, rounds=1)
        points = pushed_out(cloth, points, body, np.minimum(gaps, _WIDEST_PUSHED_GAP_M), _BODY_REACH_M)
    inflation = (gaps - _WIDEST_PUSHED_GAP_M).clip(0)
    return points + Surface(points, cloth.triangles).vertex_normals * inflation[:, None]


def _hanging_from_chest(shape: Shape, points: Array) -> Array:
    """(N, 3) moves."""
    on_arm = shape.weight_on("Arm", "Hand")[shape.body.vertices_near(shape.body.nearest(points))]
    shares = fade(shape.joints["leftUpperArm"][2] - points[:, 2], *_HANG_BELOW_SHOULDERS_FADE)
    from_axis = (points - shape.joints["chest"]) * (1, 1, 0)
    return _hanging(from_axis, points[:, 2], shares * (on_arm < _MOST_ARM_WEIGHT), _TRUNK_HANG_SLOPE)


def _hanging_from_thighs(shape: Shape, points: Array) -> Array:
    """(N, 3) moves."""
    moves = np.zeros_like(points)
    for side in ("left", "right"):
        hip, _, ankle = (shape.joints[side + part] for part in LEG)
        along = (points[:, 2:] - hip[2]) / (ankle[2] - hip[2])
        shares = fade(hip[2] - points[:, 2], *_HANG_BELOW_HIPS_FADE) * (points[:, 0] * hip[0] > 0)
        moves += _hanging(points - hip - along * (ankle - hip), points[:, 2], shares, _LEG_HANG_SLOPE)
    return moves


def _hanging(from_axis: Array, heights: Array, shares: Array, slope: float) -> Array:
    """(N, 3) moves away from an axis, so that no point lies far inside one above it. (N,) `shares` say which count."""
    rows = np.flatnonzero(shares > 0)
    radii = length(from_axis[rows])
    outwards = unit(from_axis[rows])
    falls = heights[rows] - heights[rows, None]
    holds = (falls >= 0) & (dot(outwards, outwards[:, None]) > _HANG_COSINE)
    needed = np.where(holds, outwards @ from_axis[rows].T - slope * falls, 0).max(axis=1, initial=0)
    moves = np.zeros_like(from_axis)
    moves[rows] = (shares[rows] * (needed - radii).clip(0))[:, None] * outwards
    return moves
