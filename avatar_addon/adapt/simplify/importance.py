"""Where simplifying must spare the surface: the face, the hands, what shape keys move, and what the artist protects."""

import numpy as np

from ...core.report import Report
from ...geometry import framing
from ...geometry.arrays import Array, length
from ...geometry.surface import Spots, Surface
from ...rendering import rasteriser
from .welded_mesh import WeldedMesh

_FACE_IMPORTANCE = 3.0
_HAND_IMPORTANCE = 2.5
_KEYED_BONUS = 4.0
"""For the vertices that the most shape keys move."""
_LEAST_KEY_MOVE_MM = 0.1
_DENSITY_EXPONENT = 0.7
_MOST_DENSITY = 100
"""How many times smaller than the mean a face's triangles can count as."""

_FACE_YAWS_DEGREES = (-40, 0, 40)
_FACE_PIXELS = 256
_LEAST_HEAD_WEIGHT = 0.3

_PROTECTED_IMPORTANCE = 10_000.0
_FAVOURED_IMPORTANCE = 10.0
_MOST_PROTECTED_SHARE = 0.75
"""Of the budget. Past that, keeping the region whole would starve the rest."""

_TOUCHING_MM = 0.25
_PARTED_MM = 1.5
_LEAST_LIP_HEAD_WEIGHT = 0.9
_LEAST_LIP_BONE_WEIGHT = 0.7
_NEAR_EDGE = 0.05
_NEAR_CORNER = 0.95
"""As barycentric weights."""
_MOST_PINNED_SHARE = 0.1
"""Vertices for each triangle of the budget."""


def importance_of(welded: WeldedMesh, head: tuple[int, ...], hands: tuple[int, ...], axes: Array) -> Array:
    """(N,) how many times its area each vertex's error counts. (3, 3) `axes` are the body's."""
    surface = welded.surface
    count = len(surface.points)
    on_face = _face_weights(welded, head, axes)
    on_hands = welded.skin.share_on(hands)
    for_body_part = 1 + (_FACE_IMPORTANCE - 1) * on_face + (_HAND_IMPORTANCE - 1) * on_hands

    key_counts = np.zeros(count)
    for key in welded.keys:
        key_counts[key.vertices] += length(key.offsets) > _LEAST_KEY_MOVE_MM
    for_keys = 1 + _KEYED_BONUS * np.sqrt(key_counts / max(1, key_counts.max()))

    # The artist spent triangles on what matters in a face: eyes and lips.
    fan_areas = np.bincount(surface.triangles.ravel(), surface.areas.repeat(3), count)
    mean_areas = fan_areas / surface.fans.sizes.clip(1)
    densities = (surface.areas.mean() / (mean_areas + 1e-9)).clip(1, _MOST_DENSITY)
    for_density = densities ** (_DENSITY_EXPONENT * on_face)
    return for_body_part * for_keys * for_density


def _face_weights(welded: WeldedMesh, head: tuple[int, ...], axes: Array) -> Array:
    """(N,) each vertex's weight on the head where it is seen from the front, and else 0."""
    on_head = welded.skin.share_on(head)
    is_solid = np.array([*(material.alpha_mode != "blend" for material in welded.avatar.materials), True])
    is_on_head = (on_head[welded.surface.triangles] > _LEAST_HEAD_WEIGHT).all(axis=1)
    triangles = welded.surface.triangles[is_on_head & is_solid[welded.joined.face_materials]]
    is_seen = np.zeros(len(on_head), bool)
    if len(triangles):
        for yaw in _FACE_YAWS_DEGREES:
            in_front = _visible_triangles(welded.surface.points[triangles], framing.looking(axes, yaw))
            is_seen[triangles[in_front]] = True
    has_seen_vertex = is_seen[triangles].any(axis=1)  # small triangles fall between the pixels
    is_seen[triangles[has_seen_vertex]] = True
    for key in welded.keys:  # it may bring teeth and tongue into view
        is_seen[key.vertices[length(key.offsets) > _PARTED_MM]] = True
    return on_head * is_seen


def _visible_triangles(corners: Array, view_axes: Array) -> Array:
    """Which of (T, 3, 3) triangles show in a picture that they fill; with repeats."""
    in_view = corners @ view_axes * (1, 1, -1)
    extent = np.ptp(in_view, axis=(0, 1)).max() or 1
    in_pixels = (in_view - in_view.min(axis=(0, 1))) * _FACE_PIXELS / extent
    triangles, _, _ = rasteriser.nearest_fragments(in_pixels, _FACE_PIXELS, _FACE_PIXELS)
    return triangles


def protection_of(welded: WeldedMesh, most: int, report: Report) -> Array:
    """(N,) a further factor on each vertex's error, from the artist's vertex group. `most` is the budget."""
    if welded.joined.protection is None:
        return np.ones(len(welded.originals))
    painted = welded.joined.protection[welded.originals].clip(0, 1)
    count = int((painted[welded.surface.triangles].mean(axis=1) > 0.5).sum())
    if not painted.any():
        report.warn("The vertex group to protect is empty; paint it where detail must stay.")
    if count <= _MOST_PROTECTED_SHARE * most:
        return _PROTECTED_IMPORTANCE**painted
    report.warn(
        f"The protected region has {count:,} triangles, too many to keep whole within {most:,}, so it was only "
        "favoured. Raise the budget, or paint a smaller region."
    )
    return _FAVOURED_IMPORTANCE**painted


def meeting_lips(welded: WeldedMesh, head: tuple[int, ...], most: int) -> Array:
    """The vertices that touch a face from which a key or the jaw parts them, and the corners that they touch.

    There are none if they would starve the rest of a budget of `most` triangles.
    """
    surface = welded.surface
    skin = welded.skin
    head_weights = skin.weights * np.isin(skin.bones, head)
    large_keys = [key for key in welded.keys if length(key.offsets).max(initial=0) > _PARTED_MM]
    on_head = np.flatnonzero(head_weights.sum(axis=1) > _LEAST_LIP_HEAD_WEIGHT)
    candidates = np.unique(np.concatenate([on_head, *(key.vertices for key in large_keys)]))
    vertices, spots = _contacts(surface, candidates)
    others = surface.vertices_near(spots)

    have_other_bones = skin.bones[vertices, 0] != skin.bones[others, 0]
    follow_their_bones = np.minimum(head_weights[vertices, 0], head_weights[others, 0]) > _LEAST_LIP_BONE_WEIGHT
    do_part = have_other_bones & follow_their_bones
    if len(vertices):
        for key in large_keys:
            offsets = key.dense(len(surface.points))
            do_part |= length(spots.blend(surface.triangles, offsets) - offsets[vertices]) > _PARTED_MM

    # Lips meet along edges or at vertices. What touches the middle of a face only crosses it.
    is_at_own_edge = (spots.shares.min(axis=1) < _NEAR_EDGE) & (welded.pieces[vertices] == welded.pieces[others])
    is_at_vertex = spots.shares.max(axis=1) > _NEAR_CORNER
    is_lip = do_part & (is_at_own_edge | is_at_vertex)
    touched = surface.triangles[spots.triangles[is_lip]][spots.shares[is_lip] > _NEAR_EDGE]
    lips = np.union1d(vertices[is_lip], touched)
    return lips if len(lips) < _MOST_PINNED_SHARE * most else lips[:0]


def _contacts(surface: Surface, candidates: Array) -> tuple[Array, Spots]:
    """Each time that one of these vertices touches a triangle other than its own: the vertex, and the spot."""
    candidates = candidates[surface.fans.sizes[candidates] > 0]
    rows, spots, _ = surface.within(surface.points[candidates], np.full(len(candidates), _TOUCHING_MM))
    vertices = candidates[rows]
    foreign = np.flatnonzero((surface.triangles[spots.triangles] != vertices[:, None]).all(axis=1))
    return vertices[foreign], spots.take(foreign)
