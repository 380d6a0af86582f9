"""The mesh of a piece of the wardrobe. Lengths are metres.

It is cut from a shell that follows every slider. Smoothing it and pushing it out of the body, by turns, drapes it over
the hollows. Then its edges get a hem that turns in towards the skin.
"""

from dataclasses import replace

import numpy as np

from ...geometry.arrays import Array, unit
from ...geometry.cutting import cut, rim_of
from ...geometry.signals import fade
from ...geometry.smoothing import blurred, neighbours_of
from ...geometry.surface import Surface
from ...humanoid.template.base import Shape
from ...model.mesh import Mesh
from ...rendering.unwrapping import repack
from ..dressing.wearer import Cloth, pushed_out
from .wardrobe import Cut, coverage

_TOP_FLARE_HEIGHT_M = 0.2
_FLARE_HEIGHT = 0.6  # of any other piece's height
_SHOULDERS_BELOW_NECK_M = 0.12  # above this the gap narrows, since cloth rests on them
_GAP_AT_NECK = 0.5
_SKIRT_SPREAD = 0.5  # of its flare; it goes away from the body's axis
_WIDEST_SKIRT_GAP_M = 0.016

_DRAPING_ROUNDS = 3
_SMOOTHING_ROUNDS = 4
_SKIRT_SMOOTHING_ROUNDS = 2
_WIDEST_PUSHED_GAP_M = 0.012  # the rest of a gap comes from inflating the cloth along its own normals
_BODY_REACH_M = 0.05
_LAYER_GAP_M = 0.008
_LAYER_REACH_M = 0.03

_SOLE_THICKNESS_M = 0.018
_SOLE_FADE_M = (0.014, 0.002)  # the heights from which a shoe is drawn down to a flat sole, and where it is fully
_HEM_DEPTH = 0.85  # of the gap
_UV_MARGIN = 0.004


def sewn(shape: Shape, piece: Cut, body: Surface, under: Surface | None) -> Mesh:
    """It lies over the body, and over the piece `under` it."""
    shell = shape.triangles_of("helper-skirt" if piece.is_skirt else "helper-tights")
    cloth = Cloth(Mesh.smooth("", *cut(shape.points, shell, coverage(shape, piece))), height=1.0)
    rim = rim_of(cloth.triangles)
    points = cloth.points

    flares = _flares(piece, points[:, 2])
    neck = shape.joints["neck"][2]
    below_shoulders = fade(points[:, 2], neck, neck - _SHOULDERS_BELOW_NECK_M)
    gaps = piece.gap * (_GAP_AT_NECK + (1 - _GAP_AT_NECK) * below_shoulders) + flares
    if piece.is_skirt:
        points = points + _SKIRT_SPREAD * flares[:, None] * unit(points * (1, 1, 0))
        gaps = np.minimum(gaps, _WIDEST_SKIRT_GAP_M)

    points = _draped(cloth, points, rim, body, gaps, _SKIRT_SMOOTHING_ROUNDS if piece.is_skirt else _SMOOTHING_ROUNDS)
    if under:
        points = pushed_out(cloth, points, under, _LAYER_GAP_M, _LAYER_REACH_M)
    if piece.is_shoe:
        points[:, 2] -= fade(points[:, 2], *_SOLE_FADE_M) * (points[:, 2] + _SOLE_THICKNESS_M)

    mesh = _hemmed(points, cloth.triangles, rim, gaps)
    return replace(mesh, uv_maps={"UVMap": repack(mesh, np.ones(len(mesh.sizes)), _UV_MARGIN)})


def _flares(piece: Cut, heights: Array) -> Array:
    """(N,) what the gap gains at the (N,) heights of the cloth's points."""
    hem = heights.min()
    flaring = _TOP_FLARE_HEIGHT_M if piece.is_top else _FLARE_HEIGHT * np.ptp(heights)
    return piece.flare * fade(heights, hem + flaring, hem)


def _draped(cloth: Cloth, points: Array, rim: Array, body: Surface, gaps: Array, smoothing_rounds: int) -> Array:
    """(N, 3) points at (N,) gaps from the body. The (E, 2) rim is smoothed only along itself, or it would shrink."""
    is_inner = ~np.isin(np.arange(len(points)), rim)
    along_rim = neighbours_of(rim, len(points))
    for _ in range(_DRAPING_ROUNDS):
        points = blurred(points, cloth.neighbours, smoothing_rounds, is_inner)
        points = blurred(points, along_rim, rounds=1)
        points = pushed_out(cloth, points, body, np.minimum(gaps, _WIDEST_PUSHED_GAP_M), _BODY_REACH_M)
    inflation = (gaps - _WIDEST_PUSHED_GAP_M).clip(0)
    return points + Surface(points, cloth.triangles).vertex_normals * inflation[:, None]


def _hemmed(points: Array, triangles: Array, rim: Array, gaps: Array) -> Mesh:
    """With a strip from the (E, 2) rim towards the skin. The cloth keeps the normals that it has without it."""
    on_rim = np.unique(rim)
    depths = _HEM_DEPTH * np.minimum(gaps[on_rim, None], _WIDEST_PUSHED_GAP_M)
    hem_points = points[on_rim] - depths * Surface(points, triangles).vertex_normals[on_rim]
    start, end = rim.T
    inner_start, inner_end = (np.searchsorted(on_rim, rim) + len(points)).T
    strip = [np.column_stack([end, start, inner_start]), np.column_stack([end, inner_start, inner_end])]

    cloth_normals = Mesh.smooth("", points, triangles).normals
    whole = Mesh.smooth("", np.vstack([points, hem_points]), np.vstack([triangles, *strip]))
    return replace(whole, normals=np.vstack([cloth_normals, whole.normals[len(cloth_normals) :]]))
