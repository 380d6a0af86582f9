"""Carry vertex motion that skinning cannot: as the principal components of the remainder.

The remainder is taken back to the rest pose through each vertex's skinning matrix. Each component becomes a shape
key, and its coefficients become that key's track in every clip (after Alexa and Mueller 2000).
"""

import re
import zlib
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..core import limits
from ..core.steps import Progress
from ..geometry.arrays import Array, length
from ..model.avatar import Avatar
from ..model.clip import ShapeTrack
from ..model.mesh import ShapeKey, Skin
from ..model.posing import blended, skinning_matrices

MOST_COMPONENTS = 256
KEY_NAME = "Deformation {:03}"
_KEY_NAMES = re.compile(r"Deformation \d{3,}")
_STILL_SHARE = 1 / 8
"""Of the goal. A vertex whose remainder stays below it is in no key."""
_DAMPING = 1e-5
"""A blend of opposite turns has no inverse without it."""
_SPARE_DIRECTIONS = 32
"""Searching among more directions than are kept makes the kept ones accurate (Halko, Martinsson and Tropp 2011)."""
_BYTES_PER_NUMBER = 4


class Carried(NamedTuple):
    avatar: Avatar
    left_mm: float
    key_count: int
    plain_bytes: int
    """Of the new keys and their tracks, in single precision."""
    packed_bytes: int
    """An estimate of the same in an avatar file."""


def is_baked(key: str) -> bool:
    """Such a key means nothing on another avatar, even on one that has its name."""
    return bool(_KEY_NAMES.fullmatch(key))


def carry(avatar: Avatar, index: int, remainders: Array, goal_mm: float, progress: Progress) -> Carried:
    """Add keys to one mesh until its (F, V, 3) remainders, over all clips end to end, are within the goal.

    The remainders may fill much of the memory, so they are worked through frame by frame.
    """
    goal = goal_mm * avatar.mm
    largest = np.zeros(remainders.shape[1])
    for remainder in remainders:
        largest = np.maximum(largest, length(remainder))
    moved = np.flatnonzero(largest > _STILL_SHARE * goal)
    left_alone = float(np.delete(largest, moved).max(initial=0))
    skin = avatar.meshes[index].skin.take(moved)

    def frames() -> Iterator[tuple[Array, Array]]:
        """(M, 3, 3) how skinning turns each moved vertex, and (M, 3) its remainder."""
        for row, linear in enumerate(_linear_parts(avatar, skin)):
            progress(row / len(remainders))
            yield linear, remainders[row, moved]

    at_rest = np.empty((len(remainders), len(moved) * 3), np.float32)
    for row, (linear, wanted) in enumerate(frames()):
        transposed = linear.swapaxes(1, 2)
        damped = transposed @ linear + _DAMPING * np.eye(3)
        at_rest[row] = np.linalg.solve(damped, transposed @ wanted[..., None]).ravel()
    tracks, shapes = _principal_components(at_rest, _room_for_keys(avatar, len(moved)))

    # One more component can make an earlier frame worse, so the last pass is one that adds none.
    count = 0
    count_before = -1
    while count != count_before:
        count_before = count
        error = 0.0
        for values, (linear, wanted) in zip(tracks, frames(), strict=True):
            rebuilt = values[:count] @ shapes[:count]
            while (frame_error := _error(rebuilt, linear, wanted)) > goal and count < len(shapes):
                rebuilt += values[count] * shapes[count]
                count += 1
            error = max(error, frame_error)

    offsets = shapes[:count].reshape(count, len(moved), 3).astype(np.float64)
    values = tracks[:, :count].astype(np.float64)
    return Carried(
        _with_keys(avatar, index, moved, offsets, values),
        left_mm=max(error, left_alone) / avatar.mm,
        key_count=count,
        plain_bytes=_BYTES_PER_NUMBER * (offsets.size + values.size),
        packed_bytes=_packed_bytes(offsets, values, goal),
    )


def _linear_parts(avatar: Avatar, skin: Skin) -> Iterator[Array]:
    """(V, 3, 3) each vertex's skinning matrix without its translation, on each frame of each clip."""
    for clip in avatar.clips:
        for matrices in skinning_matrices(avatar.skeleton, clip):
            yield blended(skin, matrices)[:, :, :3]


def _room_for_keys(avatar: Avatar, vertex_count: int) -> int:
    """How many keys on so many vertices the avatar can gain, and still be within the limits of a file."""
    keys = [key for mesh in avatar.meshes for key in mesh.shape_keys]
    spare_offsets = limits.MOVED_VERTICES.most - sum(len(key.vertices) for key in keys)
    poses = sum(len(clip.frames) * (len(avatar.skeleton) + len(clip.shapes)) for clip in avatar.clips)
    room = min(
        MOST_COMPONENTS,
        limits.SHAPE_KEYS.most - len(keys),
        spare_offsets // vertex_count,
        (limits.POSES.most - poses) // avatar.frame_count,
    )
    return max(room, 0)


def _principal_components(rows: Array, most: int) -> tuple[Array, Array]:
    """(F, K) tracks that peak at 1 and (K, N) shapes, the strongest first, whose product is nearest to (F, N) rows."""
    width = most + _SPARE_DIRECTIONS
    if len(rows) > width:
        probes = np.random.default_rng(0).standard_normal((len(rows), width), np.float32)
        span = np.linalg.qr(rows @ np.linalg.qr(rows.T @ probes)[0])[0]
    else:
        span = np.eye(len(rows), dtype=np.float32)
    directions, strengths, shapes = np.linalg.svd(span.T @ rows, full_matrices=False)
    tracks = span @ directions[:, :most]
    peaks = tracks[np.abs(tracks).argmax(axis=0), np.arange(tracks.shape[1])]
    return tracks / peaks, shapes[:most] * (strengths[:most] * peaks)[:, None]


def _error(rebuilt: Array, linear: Array, wanted: Array) -> float:
    """The farthest that (3 M,) offsets at rest, under (M, 3, 3) matrices, are from the (M, 3) wanted ones."""
    return float(length(np.einsum("vij,vj->vi", linear, rebuilt.reshape(-1, 3)) - wanted).max())


def _with_keys(avatar: Avatar, index: int, vertices: Array, offsets: Array, values: Array) -> Avatar:
    """One mesh gains keys with (K, M, 3) offsets on its (M,) vertices, and (F, K) values over all clips."""
    mesh = avatar.meshes[index]
    taken = {key.name for key in mesh.shape_keys}
    numbered = map(KEY_NAME.format, range(1, len(offsets) + len(taken) + 1))
    names = [name for name in numbered if name not in taken][: len(offsets)]
    keys = [ShapeKey(name, vertices, shape, slider=(-1.0, 1.0)) for name, shape in zip(names, offsets, strict=True)]
    ends = np.cumsum([len(clip.frames) for clip in avatar.clips])
    clips = []
    for clip, rows in zip(avatar.clips, np.split(values, ends[:-1]), strict=True):
        tracks = [ShapeTrack(mesh.name, name, track) for name, track in zip(names, rows.T, strict=True)]
        clips.append(replace(clip, shapes=(*clip.shapes, *tracks)))
    meshes = list(avatar.meshes)
    meshes[index] = replace(mesh, shape_keys=(*mesh.shape_keys, *keys))
    return replace(avatar, meshes=tuple(meshes), clips=tuple(clips))


def _packed_bytes(offsets: Array, values: Array, step: float) -> int:
    """The deflated differences between neighbours, of (K, M, 3) offsets and (F, K) values in steps of a length.

    The real encoder would take as long again as the export.
    """
    reaches = np.abs(offsets).max(axis=(1, 2))
    total = 0
    for rows in (offsets.swapaxes(1, 2), (values * reaches).T):
        differences = np.diff(np.round(rows / step), prepend=0)
        total += len(zlib.compress(differences.astype(np.int16).tobytes()))
    return total
