"""An avatar's arrays as streams, at a measured error.

The encoder quantises the meshes, measures what that costs in every pose, and leaves the rest of the tolerance to the
clips. It then measures the whole, and tightens whatever is over.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..core.steps import Progress, part
from ..geometry.arrays import Array
from ..kernel.host import Kernel
from ..model import deviation
from ..model.avatar import Avatar
from ..model.clip import Clip
from ..model.deviation import Deviation
from .clips import ClipEncoder, ClipStreams, KeyName, decode_clips, quantise_shape_tracks
from .meshes import Grid, MeshEncoder, QuantisedMeshes, decode_meshes, to_digits
from .precision import MOST_WEIGHT_TOTAL, first_weight_total, mesh_precision, mesh_share, uv_ones
from .streams.skeleton import decode_skeleton, encode_skeleton

SKELETON = "skeleton"
_MARGIN = 0.992
"""The share of the tolerance that is aimed at, since Blender plays in single precision."""
_BONE_STEPS_PER_TOLERANCE = 32
_BONE_STEP_DIGITS = 2

_ATTEMPTS = 6
_MILDEST_TIGHTENING = 0.96
_CORRECTION_SHARES = (0.9, 0.8, 0.65, 0.5)
"""Of the limit, to which frames that are still too far off are held, round by round."""
_MOST_CORRECTED_SHARE = 0.05
_CORRECTED_FRAMES_SLACK = 2
"""Where more of the frames are too far off, by more than this slack, the whole search is run again."""

_MESH_ATTEMPTS = 12
_SHAPE_TRACK_SHARE = 0.1
_POSED_EXTRA_SHARE = 0.3
_MOST_POSED_SHARE = 0.82
"""Of the limit. When posed, the meshes may exceed their budget by the first, but must leave room for the clips."""
_ACCEPTED_EXCESS = 1.001
_MESH_TIGHTENING_RANGE = (0.3, 0.9)
_TIGHTENING_THAT_REFINES_WEIGHTS = 0.7
"""Below it, the weights get one more bit with each attempt."""


@dataclass(frozen=True)
class Streams:
    version: int
    bones: int
    bone_step: float
    grid: Grid | None
    geometry: dict[str, bytes]
    """The skeleton's stream and the meshes', by name."""
    clips: ClipStreams | None


@dataclass(frozen=True)
class _Shapes:
    """What is quantised before the bones' tracks are."""

    meshes: QuantisedMeshes | None
    avatar: Avatar
    """With those meshes, and with quantised shape tracks."""
    grades: dict[KeyName, int]
    """Of the shape tracks."""
    vertex_errors: list[Array]
    """(V,) for each mesh: the largest error in any frame, in the avatar's units."""


def encode_avatar(avatar: Avatar, tolerance_mm: float, version: int, progress: Progress) -> tuple[Streams, Deviation]:
    limit = _MARGIN * tolerance_mm * avatar.mm
    allowed_mm = tolerance_mm * (1 + _MARGIN) / 2
    bone_step = to_digits(limit / _BONE_STEPS_PER_TOLERANCE, _BONE_STEP_DIGITS)
    kernel = Kernel(version)
    geometry = {}
    skeleton = avatar.skeleton
    if len(skeleton):
        geometry[SKELETON], skeleton = encode_skeleton(kernel, skeleton, bone_step)
    mesh_encoder = MeshEncoder(avatar.meshes, len(skeleton), uv_ones(avatar), version) if avatar.meshes else None
    progress(0.15)

    share_for_meshes = mesh_share(avatar, limit)
    share_for_clips = 1.0
    clip_encoder = None
    for attempt in range(_ATTEMPTS):
        shapes = _quantise_shapes(avatar, mesh_encoder, limit, limit * share_for_meshes)
        result = replace(shapes.avatar, skeleton=skeleton)
        if avatar.clips:
            clip_encoder = ClipEncoder(
                replace(avatar, clips=shapes.avatar.clips),
                skeleton,
                step=bone_step,
                limit=limit * share_for_clips,
                vertex_errors=shapes.vertex_errors,
                shape_grades=shapes.grades,
                progress=part(progress, 0.25, 0.9),
            )
            measured = _correct_and_measure(avatar, result, clip_encoder, allowed_mm)
        else:
            measured = deviation.measure(avatar, result)
        if measured.worst_mm <= allowed_mm:
            break
        # Each attempt overshoots more than the last.
        tightening = min(_MILDEST_TIGHTENING, tolerance_mm / measured.worst_mm) ** (1 + attempt / 2)
        share_for_meshes *= tightening
        share_for_clips *= tightening

    grid = None
    if mesh_encoder and shapes.meshes:
        geometry |= mesh_encoder.write(shapes.meshes)
        grid = shapes.meshes.grid
    clips = clip_encoder.write(kernel) if clip_encoder else None
    return Streams(version, len(skeleton), bone_step, grid, geometry, clips), measured


def decode_avatar(streams: Streams, outline: Avatar, progress: Progress) -> Avatar:
    """`outline` has everything but the arrays."""
    kernel = Kernel(streams.version)
    skeleton = outline.skeleton
    if streams.bones:
        stream = streams.geometry.get(SKELETON, b"")
        skeleton = decode_skeleton(kernel, stream, streams.bones, streams.bone_step, skeleton)
    meshes = outline.meshes
    if streams.grid:
        meshes = decode_meshes(kernel, streams.geometry, streams.grid, meshes, streams.bones)
    clips = outline.clips
    if streams.clips:
        clips = decode_clips(kernel, streams.clips, streams.bones, meshes, streams.bone_step, part(progress, 0.6, 1))
    return replace(outline, skeleton=skeleton, meshes=meshes, clips=clips)


def _quantise_shapes(avatar: Avatar, encoder: MeshEncoder | None, limit: float, budget: float) -> _Shapes:
    """Ever more finely, until they keep the limit at rest and with each key, and leave room for the clips."""
    if encoder is None:
        return _Shapes(None, avatar, {}, [])
    posed_limit = min(budget + _POSED_EXTRA_SHARE * limit, _MOST_POSED_SHARE * limit)
    weight_total = first_weight_total(avatar, limit, budget)
    tightening = 1.0
    for _ in range(_MESH_ATTEMPTS):
        clips, grades = quantise_shape_tracks(avatar, _SHAPE_TRACK_SHARE * limit * tightening)
        precision = mesh_precision(avatar, limit=limit, budget=budget, tightening=tightening, weight_total=weight_total)
        meshes = encoder.quantise(precision)
        result = replace(avatar, meshes=meshes.meshes, clips=clips)
        gaps = deviation.clip_gaps(avatar, result)
        measured = deviation.measure(avatar, result, gaps)
        excess = max(measured.worst_mm / limit, measured.clips_mm / posed_limit) * avatar.mm
        if excess <= _ACCEPTED_EXCESS:
            break
        tightening *= float(np.clip(1 / excess, *_MESH_TIGHTENING_RANGE))
        if tightening < _TIGHTENING_THAT_REFINES_WEIGHTS:
            weight_total = min(2 * weight_total + 1, MOST_WEIGHT_TOTAL)
    return _Shapes(meshes, result, grades, gaps.by_vertex)


def _correct_and_measure(avatar: Avatar, result: Avatar, encoder: ClipEncoder, allowed_mm: float) -> Deviation:
    """The search watches only some points, so a few frames can be too far off. They get corrections."""
    gaps = deviation.clip_gaps(avatar, result.with_clips(*encoder.decoded()))
    for share in _CORRECTION_SHARES:
        is_over = np.maximum(gaps.vertices_by_frame, gaps.joints_by_frame) > allowed_mm * avatar.mm
        if not 0 < is_over.sum() <= _MOST_CORRECTED_SHARE * len(is_over) + _CORRECTED_FRAMES_SLACK:
            break
        before = encoder.decoded()
        encoder.correct(np.flatnonzero(is_over), share)
        after = encoder.decoded()

        # Measuring is slow, so only the frames that changed are measured again.
        changed = [_changed_frames(old, new) for old, new in zip(before, after, strict=True)]
        new_gaps = deviation.clip_gaps(
            avatar.with_clips(*_only_frames(avatar.clips, changed)), result.with_clips(*_only_frames(after, changed))
        )
        is_changed = np.concatenate(changed)
        gaps.vertices_by_frame[is_changed] = new_gaps.vertices_by_frame
        gaps.joints_by_frame[is_changed] = new_gaps.joints_by_frame
    return deviation.measure(avatar, result, gaps)


def _changed_frames(old: Clip, new: Clip) -> Array:
    """An (F,) mask."""
    has_turned = (old.rotations != new.rotations).any(axis=(1, 2))
    has_moved = (old.translations != new.translations).any(axis=(1, 2))
    return has_turned | has_moved


def _only_frames(clips: tuple[Clip, ...], masks: list[Array]) -> list[Clip]:
    """A clip with none of its frames is left out."""
    return [clip.take(np.flatnonzero(mask)) for clip, mask in zip(clips, masks, strict=True) if mask.any()]
