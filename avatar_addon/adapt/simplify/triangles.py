"""Simplify all meshes to one budget, judged with the avatar moving.

The meshes are welded into one sheet, whose edges collapse by their quadric error. The vertices and weights that are
left are refitted to the source, layers that have crossed are parted, and shape keys, normals, UVs and colours are
carried over. Then the sheet is cut into its meshes again.
"""

from dataclasses import replace

import numpy as np

from ...core.report import Report, listed
from ...core.steps import Progress, part, unwatched
from ...geometry.arrays import Array
from ...model.avatar import Avatar
from ..poses import judging_poses
from .collapsing import Collapsed, Collapser
from .importance import importance_of, meeting_lips, protection_of
from .layering import keep_layers_apart
from .quadrics import Quadrics
from .refitting import Pairs, pair_up, refit
from .transfer import transfer_keys, transfer_looks
from .welded_mesh import WeldedMesh

_COLLAPSING_POSES = 6
_REFITTING_POSES = 8
_REFITS = 3
_CAREFUL_REFITS = 6
_MOST_TRIANGLES_WITH_CARE = 12_000
_LAYER_PARTINGS = 2
_LOOK_WEIGHT_BEFORE_BAKING = 0.5
"""Baking paints back much of what UVs and normals lose, so the shape can count for more."""
_LEAST_MIRRORED_SHARE = 0.5

_COLLAPSING_PROGRESS = (0.1, 0.6)
_REFITTING_PROGRESS = (0.6, 0.8)
_TRANSFER_PROGRESS = 0.85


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

    The face is what is seen of the `head` from the front of a body with these (3, 3) `axes`.
    """
    if avatar.triangle_count <= most:
        return avatar
    welded = WeldedMesh.of(avatar, symmetry)
    if not len(welded.surface.triangles):
        return avatar
    _warn_of_asymmetry(welded, report)

    body_axes = np.eye(3) if axes is None else axes
    importance = importance_of(welded, head, hands, body_axes) * protection_of(welded, most, report)
    spacing = float(np.sqrt(2 * welded.surface.areas.sum() / most))
    look_weight = _LOOK_WEIGHT_BEFORE_BAKING if will_bake else 1
    quadrics = Quadrics.of(welded, _poses(welded, _COLLAPSING_POSES, seed=0), importance, spacing, look_weight)
    lips = meeting_lips(welded, head, most)
    quadrics.pin(lips, welded.surface.points[lips])
    collapsed = Collapser(welded, quadrics).reduce_to(most, part(progress, *_COLLAPSING_PROGRESS))
    collapsed = replace(collapsed, pinned=collapsed.merged_into[lips])
    paint_wedges, normal_wedges = quadrics.wedges[:2]
    del quadrics  # it holds much memory

    refits = _REFITS if most > _MOST_TRIANGLES_WITH_CARE else _CAREFUL_REFITS
    collapsed, pairs = _refitted(welded, collapsed, refits, part(progress, *_REFITTING_PROGRESS))

    progress(_TRANSFER_PROGRESS)
    keys = transfer_keys(welded, collapsed, pairs)
    looks = transfer_looks(welded, collapsed, pairs, paint_wedges, normal_wedges)
    meshes = welded.cut(collapsed.surface, collapsed.sources, collapsed.skin, keys, looks)
    _warn_of_lost_pieces(welded, collapsed, report)
    return replace(avatar, meshes=meshes, source_size=avatar.size)


def _poses(welded: WeldedMesh, count: int, seed: int) -> Array:
    """(K, B, 4, 4) skinning matrices for the welded mesh."""
    return welded.in_own_units(judging_poses(welded.avatar, count, seed))


def _refitted(welded: WeldedMesh, collapsed: Collapsed, refits: int, progress: Progress) -> tuple[Collapsed, Pairs]:
    """Each round has other poses, so that the result does not suit only a few. Also gives the last pairs."""
    pairs = pair_up(welded, collapsed)
    for index in range(refits):
        progress(index / refits)
        collapsed = refit(welded, collapsed, pairs, _poses(welded, _REFITTING_POSES, seed=1 + index))
        pairs = pair_up(welded, collapsed)
    for index in range(_LAYER_PARTINGS):
        collapsed = keep_layers_apart(welded, collapsed, pairs, _poses(welded, _REFITTING_POSES, seed=index))
    return collapsed, pairs


def _warn_of_asymmetry(welded: WeldedMesh, report: Report) -> None:
    if welded.mirror and (welded.mirror.twins >= 0).mean() < _LEAST_MIRRORED_SHARE:
        report.warn(
            "Less than half of the avatar mirrors the other side across X, Y or Z, so only that part was kept "
            "symmetric. If it stands at an angle, turn it to face along an axis."
        )


def _warn_of_lost_pieces(welded: WeldedMesh, collapsed: Collapsed, report: Report) -> None:
    pieces = welded.pieces[welded.surface.triangles[:, 0]]
    is_lost = ~np.isin(pieces, pieces[collapsed.sources])
    if is_lost.any():
        names = listed(welded.avatar.meshes[index].name for index in np.unique(welded.owners[is_lost]))
        report.warn(
            f"{len(np.unique(pieces[is_lost])):,} small separate pieces of {names} were removed to reach the triangle "
            "budget. To keep them, raise it, or protect them with a vertex group."
        )
