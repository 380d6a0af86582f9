"""An avatar's arrays as streams, at a measured error.

The encoder rounds the meshes, measures what that costs in every pose, and leaves the rest of the tolerance to the
clips. It then measures the whole, and tightens whatever is over.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..core.steps import Progress, part
from ..geometry.arrays import Array, length, spread
from ..kernel.host import Kernel
from ..model import deviation
from ..model.avatar import Avatar
from ..model.deviation import Deviation
from ..model.mesh import Mesh
from ..model.posing import pose, skinning_matrices
from .clips import ClipEncoder, ClipStreams, decode_clips, round_shapes
from .meshes import Grid, MeshEncoder, Precision, Rounded, decode_meshes
from .streams.meshes.skin import quantise_skin
from .streams.skeleton import decode_skeleton, encode_skeleton

SKELETON = "skeleton"
_MARGIN = 0.992  # Blender plays in single precision
_BONE_STEPS_PER_TOLERANCE = 32
_LEAST_UV_ONE = 4096
_SHAPE_TRACK_SHARE = 0.1
_LEAST_SHARE_FOR_DETAIL = 0.45
_ATTEMPTS = 6
_ROOMS, _MOST_MENDED = (0.9, 0.8, 0.65, 0.5), 0.05


@dataclass(frozen=True)
class Streams:
    version: int
    bones: int
    bone_step: float
    grid: Grid | None
    geometry: dict[str, bytes]
    """The skeleton's stream and the meshes', by name."""
    clips: ClipStreams | None


def encode_avatar(avatar: Avatar, tolerance_mm: float, version: int, progress: Progress) -> tuple[Streams, Deviation]:
    limit = _MARGIN * tolerance_mm * avatar.mm
    step = float(f"{limit / _BONE_STEPS_PER_TOLERANCE:.2g}")
    geometry, skeleton, kernel = {}, avatar.skeleton, Kernel(version)
    if len(skeleton):
        geometry[SKELETON], skeleton = encode_skeleton(kernel, skeleton, step)
    meshes = MeshEncoder(avatar.meshes, len(skeleton), _uv_ones(avatar), version) if avatar.meshes else None
    progress(0.15)
    share, room, clips = min(_mesh_share(avatar), _share_for_detail(avatar, limit)), 1.0, None
    allowed = tolerance_mm * (1 + _MARGIN) / 2
    for attempt in range(_ATTEMPTS):
        rounded, shaped, grades, spent = _round_meshes(avatar, meshes, limit, share)
        result = replace(shaped, skeleton=skeleton)
        if avatar.clips:
            source = replace(avatar, clips=shaped.clips)
            told = part(progress, 0.25, 0.9)
            clips = ClipEncoder(
                source, skeleton, step=step, limit=limit * room, spent=spent, shape_grades=grades, progress=told
            )
        measured = _mended(avatar, result, clips, allowed) if clips else deviation.measure(avatar, result)
        if measured.worst_mm <= allowed:
            break
        tighter = min(0.96, tolerance_mm / measured.worst_mm) ** (1 + attempt / 2)
        share, room = share * tighter, room * tighter
    if meshes and rounded:
        geometry |= meshes.write(rounded)
    return Streams(
        version,
        len(skeleton),
        step,
        rounded.grid if rounded else None,
        geometry,
        clips.write(kernel) if clips else None,
    ), measured


def _mended(avatar: Avatar, rounded: Avatar, clips: ClipEncoder, allowed_mm: float) -> Deviation:
    """The search watches only some points, so a few frames can be too far off. They get corrections."""
    gaps = deviation.clip_gaps(avatar, rounded.with_clips(*clips.decoded()))
    for room in _ROOMS:
        is_over = np.maximum(gaps.vertices_by_frame, gaps.joints_by_frame) > allowed_mm * avatar.mm
        if not 0 < is_over.sum() <= _MOST_MENDED * len(is_over) + 2:
            break
        before = clips.decoded()
        clips.mend(np.flatnonzero(is_over), room)
        after = clips.decoded()
        changed = [
            ((a.rotations != b.rotations).any(axis=(1, 2)) | (a.translations != b.translations).any(axis=(1, 2)))
            for a, b in zip(before, after, strict=True)
        ]
        source, result = (
            [clip.take(np.flatnonzero(rows)) for clip, rows in zip(each, changed, strict=True) if rows.any()]
            for each in (avatar.clips, after)
        )
        anew, rows = (
            deviation.clip_gaps(avatar.with_clips(*source), rounded.with_clips(*result)),
            np.concatenate(changed),
        )
        gaps.vertices_by_frame[rows], gaps.joints_by_frame[rows] = anew.vertices_by_frame, anew.joints_by_frame
    return deviation.measure(avatar, rounded, gaps)


def decode_avatar(streams: Streams, outline: Avatar, progress: Progress) -> Avatar:
    """`outline` has everything but the arrays."""
    skeleton, meshes, clips, kernel = outline.skeleton, outline.meshes, outline.clips, Kernel(streams.version)
    if streams.bones:
        skeleton = decode_skeleton(
            kernel, streams.geometry.get(SKELETON, b""), streams.bones, streams.bone_step, skeleton
        )
    if streams.grid:
        meshes = decode_meshes(kernel, streams.geometry, streams.grid, meshes, streams.bones)
    if streams.clips:
        clips = decode_clips(kernel, streams.clips, streams.bones, meshes, streams.bone_step, part(progress, 0.6, 1))
    return replace(outline, skeleton=skeleton, meshes=meshes, clips=clips)


def _mesh_share(avatar: Avatar) -> float:
    """Each half of the file costs a bit per number for each halving of its error, so errors go as the counts."""
    numbers = 0.0
    for clip in avatar.clips:
        moving = [np.ptp(part, axis=0).max(axis=1, initial=0) > 1e-3 for part in (clip.rotations, clip.translations)]
        numbers += np.sum(moving) * min(len(clip.frames), 30 * clip.span / avatar.fps + 1)
    vertices = sum(len(mesh.positions) for mesh in avatar.meshes)
    return float(np.clip(vertices / (vertices + numbers + 1e-9), 0.12, 0.65)) if avatar.clips else 1.0


def _share_for_detail(avatar: Avatar, limit: float) -> float:
    """Eyelids and lashes look ragged on a grid that is as coarse as their edges, even within the tolerance."""
    ends = np.concatenate([np.zeros((0, 2, 3)), *(mesh.positions[mesh.polygons.edges] for mesh in avatar.meshes)])
    short = float(np.percentile(length(ends[:, 1] - ends[:, 0]), 10)) if len(ends) else np.inf
    return max(_LEAST_SHARE_FOR_DETAIL, short / 4 / limit)


def _round_meshes(
    avatar: Avatar, encoder: MeshEncoder | None, limit: float, share: float
) -> tuple[Rounded | None, Avatar, dict[tuple[str, str], int], list[Array]]:
    """Also returns the avatar with rounded meshes and shape tracks, those tracks' grades, and each vertex's error."""
    if encoder is None:
        return None, avatar, {}, []
    budget = limit * share
    total = _weight_total(avatar, max(0.45 * budget, 0.12 * limit))
    scale = 1.0
    for _ in range(2 * _ATTEMPTS):
        clips, grades = round_shapes(avatar, _SHAPE_TRACK_SHARE * limit * scale)
        radii = _key_radii(avatar, limit, budget * scale)
        resting = any(key.value and not key.muted for mesh in avatar.meshes for key in mesh.shape_keys)
        radius = budget * scale * (0.6 if resting else 1)
        rounded = encoder.round(Precision(radius, limit * (0.7 * scale if resting else 1), total, radii))
        shaped = replace(avatar, meshes=rounded.meshes, clips=clips)
        gaps = deviation.clip_gaps(avatar, shaped)
        measured = deviation.measure(avatar, shaped, gaps)
        posed_limit = min(budget + 0.3 * limit, 0.82 * limit)
        excess = max(measured.worst_mm / limit, measured.clips_mm / posed_limit) * avatar.mm
        if excess <= 1.001:
            break
        scale *= float(np.clip(1 / excess, 0.3, 0.9))
        total = min(2 * total + 1, 2**16 - 1) if scale < 0.7 else total
    return rounded, shaped, grades, gaps.by_vertex


def _key_radii(avatar: Avatar, limit: float, budget: float) -> dict[str, float]:
    """A key that is only ever used alone may take the whole tolerance. Keys that add up share the mesh's part."""
    peaks = {key.name: abs(key.value) for mesh in avatar.meshes for key in mesh.shape_keys}
    for track in (track for clip in avatar.clips for track in clip.shapes):
        peaks[track.key] = max(peaks[track.key], float(np.abs(track.values).max()))
    crowd = max(1.0, float(np.linalg.norm(list(peaks.values()))))
    return {name: 0.5 * budget / crowd if peak else 0.6 * limit for name, peak in peaks.items()}


def _weight_total(avatar: Avatar, budget: float) -> int:
    """Eight bits, or as many more as keep the skin within the budget in a few of the clips' poses."""
    moments = [(clip, row) for clip in avatar.clips for row in range(len(clip.frames))]
    picked = [moments[index] for index in spread(len(moments), 24)] if len(avatar.skeleton) else []
    poses = [skinning_matrices(avatar.skeleton, clip.take(np.array([row])))[0] for clip, row in picked]
    worst = 0.0
    for mesh in avatar.meshes if poses else ():
        blended = np.flatnonzero(mesh.skin.weights[:, 0] < 1)
        exact = replace(mesh, positions=mesh.positions[blended], skin=mesh.skin.take(blended), shape_keys=())
        rough = replace(exact, skin=quantise_skin(exact.skin, 255))
        worst = max(worst, *(float(length(pose(exact, m) - pose(rough, m)).max(initial=0)) for m in poses))
    return int(np.clip(255 * worst / budget, 255, 2**16 - 1))


def _uv_ones(avatar: Avatar) -> list[int]:
    """For the first UV map, the second and so on: steps to the unit square's side, for a quarter of a texel."""
    ones = [_LEAST_UV_ONE] * max(len(mesh.uv_maps) for mesh in avatar.meshes)
    for mesh in avatar.meshes:
        for index, texels in _texels(avatar, mesh):
            ones[index] = max(ones[index], 1 << int(np.ceil(np.log2(min(2 * texels, 2**18)))))
    return ones


def _texels(avatar: Avatar, mesh: Mesh) -> list[tuple[int, float]]:
    names = list(mesh.uv_maps)
    maps = [texture for slot in mesh.slots if slot >= 0 and names for texture in avatar.materials[slot].maps.values()]
    return [
        (
            names.index(t.uv_map) if t.uv_map in names else 0,
            max(avatar.images[t.image].size) * max(1, *map(abs, t.scale)),
        )
        for t in maps
    ]
