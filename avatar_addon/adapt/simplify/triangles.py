"""Simplify all meshes to one budget, judged with the avatar moving."""

from dataclasses import replace

import numpy as np

from ...core.report import Report, listed
from ...core.steps import Progress, part, unwatched
from ...geometry import framing
from ...geometry.arrays import Array, length
from ...model.avatar import Avatar
from ...rendering import rasteriser
from ..poses import judging_poses
from .collapsing import Collapsed, Collapser
from .layering import keep_layers_apart
from .quadrics import Quadrics
from .refitting import pair_up, refit
from .transfer import transfer_keys, transfer_looks
from .welded_mesh import WeldedMesh

_PROTECTED, _FAVOURED = 10_000.0, 10.0
_MOST_PROTECTED = 0.75  # of the budget; past that, keeping the region whole would starve the rest
_KEYED_MM, _TOUCHING_MM, _PARTED_MM, _MOST_PINNED = 0.1, 0.25, 1.5, 0.1
_POSES, _REFITTING_POSES = 6, 8
_REFITS, _PARTINGS, _MOST_WITH_CARE = 3, 2, 12_000
_BAKED_PAINT, _FACE_PIXELS = 0.5, 256
_HEAD, _HANDS, _KEYED, _FOR_DENSITY = 3.0, 2.5, 4.0, 0.7


def simplify(
    avatar: Avatar,
    most: int,
    report: Report,
    *,
    head: tuple[int, ...] = (),
    hands: tuple[int, ...] = (),
    axes: Array | None = None,
    will_bake: bool = False,
    symmetry: bool = False,
    progress: Progress = unwatched,
) -> Avatar:
    """To at most `most` triangles. The face and what the bones of `hands` move keep more than their share.

    The face is what is seen of the `head` from the front of a body with these `axes`.
    """
    if avatar.triangle_count <= most:
        return avatar
    welded = WeldedMesh.of(avatar, symmetry)
    if not len(welded.surface.triangles):
        return avatar
    if welded.mirror and (welded.mirror.twins >= 0).mean() < 0.5:
        report.warn(
            "Less than half of the avatar mirrors the other side across X, Y or Z, so only that part was kept "
            "symmetric. If it stands at an angle, turn it to face along an axis."
        )

    def poses(count: int, seed: int) -> Array:
        return welded.in_own_units(judging_poses(avatar, count, seed))

    spacing = float(np.sqrt(2 * welded.surface.areas.sum() / most))
    importance = _importance(welded, _face(welded, head, np.eye(3) if axes is None else axes), hands) * _protection(
        welded, most, report
    )
    quadrics = Quadrics.of(welded, poses(_POSES, 0), importance, spacing, _BAKED_PAINT if will_bake else 1)
    lips = _meeting_lips(welded, head, most)
    quadrics.pin(lips, welded.surface.points[lips])
    collapsed = Collapser(welded, quadrics).reduce_to(most, part(progress, 0.1, 0.6))
    collapsed = replace(collapsed, pinned=collapsed.merged_into[lips])
    paint, normals = quadrics.wedges[:2]
    del quadrics
    pairs = pair_up(welded, collapsed)
    refits = _REFITS if most > _MOST_WITH_CARE else 2 * _REFITS
    for index in range(refits):
        progress(0.6 + 0.2 * index / refits)
        collapsed = refit(welded, collapsed, pairs, poses(_REFITTING_POSES, 1 + index))
        pairs = pair_up(welded, collapsed)
    for index in range(_PARTINGS):
        collapsed = keep_layers_apart(welded, collapsed, pairs, poses(_REFITTING_POSES, index))
    progress(0.85)
    keys, looks = transfer_keys(welded, collapsed, pairs), transfer_looks(welded, collapsed, pairs, paint, normals)
    meshes = welded.cut(collapsed.surface, collapsed.sources, collapsed.skin, keys, looks)
    _announce_losses(welded, collapsed, report)
    return replace(avatar, meshes=meshes, source_size=avatar.size)


def _face(welded: WeldedMesh, head: tuple[int, ...], axes: Array) -> Array:
    """(N,) from 0 to 1."""
    on_head, triangles = welded.skin.share_on(head), welded.surface.triangles
    is_solid = np.array([*(m.alpha_mode != "blend" for m in welded.avatar.materials), True])
    solid = (on_head[triangles] > 0.3).all(axis=1) & is_solid[welded.joined.face_materials]
    own, seen = triangles[solid], np.zeros(len(on_head), bool)
    for yaw in (-40, 0, 40) if len(own) else ():
        corners = welded.surface.points[own] @ framing.looking(axes, yaw) * (1, 1, -1)
        corners = (corners - corners.min(axis=(0, 1))) * _FACE_PIXELS / (np.ptp(corners, axis=(0, 1)).max() or 1)
        seen[own[rasteriser.nearest_fragments(corners, _FACE_PIXELS, _FACE_PIXELS)[0]]] = True
    seen[own[seen[own].any(axis=1)]] = True
    for key in welded.keys:  # it may bring teeth and tongue into view
        seen[key.vertices[length(key.offsets) > _PARTED_MM]] = True
    return on_head * seen


def _importance(welded: WeldedMesh, on_head: Array, hands: tuple[int, ...]) -> Array:
    """(N,) how many times its area each vertex's error counts."""
    skin, keyed = welded.skin, np.zeros(len(welded.originals))
    on_hands = skin.share_on(hands)
    for key in welded.keys:
        keyed[key.vertices] += length(key.offsets) > _KEYED_MM
    importance = (1 + (_HEAD - 1) * on_head + (_HANDS - 1) * on_hands) * (
        1 + _KEYED * np.sqrt(keyed / max(1, keyed.max()))
    )
    surface = welded.surface  # the artist spent triangles on what matters in a face: eyes and lips
    mean_areas = np.bincount(surface.triangles.ravel(), surface.areas.repeat(3), len(keyed)) / surface.fans.sizes.clip(
        1
    )
    importance *= (surface.areas.mean() / (mean_areas + 1e-9)).clip(1, 100) ** (_FOR_DENSITY * on_head)
    return importance


def _meeting_lips(welded: WeldedMesh, head: tuple[int, ...], most: int) -> Array:
    """The vertices that touch a face from which a key or the jaw parts them. None, if they would starve the rest."""
    surface, skin, count = welded.surface, welded.skin, len(welded.originals)
    on_head = skin.weights * np.isin(skin.bones, head)
    parting = [key for key in welded.keys if length(key.offsets).max(initial=0) > _PARTED_MM]
    moved = np.unique(np.concatenate([np.flatnonzero(on_head.sum(axis=1) > 0.9), *(k.vertices for k in parting)]))
    moved = moved[surface.fans.sizes[moved] > 0]
    rows, spots, _ = surface.within(surface.points[moved], np.full(len(moved), _TOUCHING_MM))
    vertices = moved[rows]
    apart = (surface.triangles[spots.triangles] != vertices[:, None]).all(axis=1)
    vertices, spots = vertices[apart], spots.take(np.flatnonzero(apart))
    others = surface.vertices_near(spots)
    parts = (skin.bones[vertices, 0] != skin.bones[others, 0]) & (
        np.minimum(on_head[vertices, 0], on_head[others, 0]) > 0.7
    )
    for key in parting if len(vertices) else ():
        offsets = key.dense(count)
        parts |= length(spots.blend(surface.triangles, offsets) - offsets[vertices]) > _PARTED_MM
    parts &= (spots.shares.min(axis=1) < 0.05) & (welded.parts[vertices] == welded.parts[others]) | (
        spots.shares.max(axis=1) > 0.95
    )
    lips = np.union1d(vertices[parts], surface.triangles[spots.triangles[parts]][spots.shares[parts] > 0.05])
    return lips if len(lips) < _MOST_PINNED * most else lips[:0]


def _protection(welded: WeldedMesh, most: int, report: Report) -> Array:
    """(N,) a further factor on each vertex's error."""
    if welded.joined.protection is None:
        return np.ones(len(welded.originals))
    painted = welded.joined.protection[welded.originals].clip(0, 1)
    count = int((painted[welded.surface.triangles].mean(axis=1) > 0.5).sum())
    if not painted.any():
        report.warn("The vertex group to protect is empty; paint it where detail must stay.")
    if count <= _MOST_PROTECTED * most:
        return _PROTECTED**painted
    report.warn(
        f"The protected region has {count:,} triangles, too many to keep whole within {most:,}, so it was only "
        "favoured. Raise the budget, or paint a smaller region."
    )
    return _FAVOURED**painted


def _announce_losses(welded: WeldedMesh, collapsed: Collapsed, report: Report) -> None:
    parts = welded.parts[welded.surface.triangles[:, 0]]
    lost = ~np.isin(parts, parts[collapsed.sources])
    if lost.any():
        names = listed(welded.avatar.meshes[index].name for index in np.unique(welded.owners[lost]))
        report.warn(
            f"{len(np.unique(parts[lost])):,} small separate pieces of {names} were removed to reach the triangle "
            "budget. To keep them, raise it, or protect them with a vertex group."
        )
