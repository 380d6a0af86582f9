"""How the tolerance is shared between the meshes and the clips, and how finely that has the meshes quantised.

The shares here are first guesses, which trade one stream's size for another's. The encoder measures what they give,
and tightens them if it must. Distances are in the avatar's units, and `limit` is the whole tolerance.
"""

from dataclasses import replace

import numpy as np

from ..geometry.arrays import length, spread
from ..model.avatar import Avatar
from ..model.posing import pose, skinning_matrices
from .meshes import Precision
from .streams.meshes.skin import quantise_skin

MOST_WEIGHT_TOTAL = 2**16 - 1
_LEAST_WEIGHT_TOTAL = 255
_WEIGHT_SAMPLED_POSES = 24
_WEIGHT_SHARE_OF_BUDGET = 0.45
_LEAST_WEIGHT_SHARE_OF_LIMIT = 0.12

_LEAST_MESH_SHARE = 0.12
_MOST_MESH_SHARE = 0.65
"""Where there are clips."""
_LEAST_MOVEMENT = 1e-3
"""A bone's rotation or translation counts as moving if one of its numbers varies by more."""
_MOST_COUNTED_FPS = 30
"""Frames that lie closer together are taken to cost nothing more."""
_SHORT_EDGE_PERCENTILE = 10
_RADII_PER_SHORT_EDGE = 4
_LEAST_SHARE_FOR_DETAIL = 0.45

_UNUSED_KEY_SHARE_OF_LIMIT = 0.6
_USED_KEYS_SHARE_OF_BUDGET = 0.5
_RADIUS_SHARE_WITH_RESTING_KEYS = 0.6
_LIMIT_SHARE_WITH_RESTING_KEYS = 0.7
"""A key that is on at rest adds its error to every vertex's, and to every other key's."""

_LEAST_UV_ONE = 4096
_MOST_UV_ONE = 2**18
_UV_STEPS_PER_TEXEL = 2
"""So that rounding moves a UV by at most a quarter of a texel."""


def mesh_share(avatar: Avatar, limit: float) -> float:
    """The share of the limit that the meshes may use."""
    return min(_share_by_counts(avatar), _share_for_detail(avatar, limit))


def _share_by_counts(avatar: Avatar) -> float:
    """Each half of the file costs a bit per number for each halving of its error, so errors go as the counts."""
    if not avatar.clips:
        return 1.0
    moving_vectors = 0.0
    for clip in avatar.clips:
        frames = min(len(clip.frames), _MOST_COUNTED_FPS * clip.span / avatar.fps + 1)
        extents = [np.ptp(part, axis=0).max(axis=1, initial=0) for part in (clip.rotations, clip.translations)]
        moving_vectors += np.count_nonzero(np.array(extents) > _LEAST_MOVEMENT) * frames
    vertices = sum(len(mesh.positions) for mesh in avatar.meshes)
    return float(np.clip(vertices / (vertices + moving_vectors + 1e-9), _LEAST_MESH_SHARE, _MOST_MESH_SHARE))


def _share_for_detail(avatar: Avatar, limit: float) -> float:
    """Eyelids and lashes look ragged on a grid that is as coarse as their edges, even within the tolerance."""
    ends = np.concatenate([np.zeros((0, 2, 3)), *(mesh.positions[mesh.polygons.edges] for mesh in avatar.meshes)])
    if not len(ends):
        return np.inf
    short_edge = float(np.percentile(length(ends[:, 1] - ends[:, 0]), _SHORT_EDGE_PERCENTILE))
    return max(_LEAST_SHARE_FOR_DETAIL, short_edge / _RADII_PER_SHORT_EDGE / limit)


def mesh_precision(avatar: Avatar, *, limit: float, budget: float, tightening: float, weight_total: int) -> Precision:
    """`budget` is the meshes' part of the limit. `tightening` is 1, or less after a try that was too coarse."""
    radius = budget * tightening
    key_radii = _key_radii(avatar, limit, radius)
    has_resting_keys = any(key.value and not key.muted for mesh in avatar.meshes for key in mesh.shape_keys)
    if has_resting_keys:
        radius *= _RADIUS_SHARE_WITH_RESTING_KEYS
        limit *= _LIMIT_SHARE_WITH_RESTING_KEYS * tightening
    return Precision(radius, limit, weight_total, key_radii)


def _key_radii(avatar: Avatar, limit: float, budget: float) -> dict[str, float]:
    """A key that is only ever used alone may take the whole tolerance. Keys that add up share the mesh's part."""
    peaks = {key.name: abs(key.value) for mesh in avatar.meshes for key in mesh.shape_keys}
    for clip in avatar.clips:
        for track in clip.shapes:
            peaks[track.key] = max(peaks[track.key], float(np.abs(track.values).max()))
    combined_peak = max(1.0, float(np.linalg.norm(list(peaks.values()))))
    of_used = _USED_KEYS_SHARE_OF_BUDGET * budget / combined_peak
    of_unused = _UNUSED_KEY_SHARE_OF_LIMIT * limit
    return {name: of_used if peak else of_unused for name, peak in peaks.items()}


def first_weight_total(avatar: Avatar, limit: float, budget: float) -> int:
    """Eight bits, or as many more as keep the skin within its part of the budget in a few of the clips' poses."""
    if not len(avatar.skeleton) or not avatar.clips:
        return _LEAST_WEIGHT_TOTAL
    moments = [(clip, row) for clip in avatar.clips for row in range(len(clip.frames))]
    picked = [moments[index] for index in spread(len(moments), _WEIGHT_SAMPLED_POSES)]
    poses = [skinning_matrices(avatar.skeleton, clip.take(np.array([row])))[0] for clip, row in picked]
    worst = 0.0
    for mesh in avatar.meshes:
        blended = np.flatnonzero(mesh.skin.weights[:, 0] < 1)
        exact = replace(mesh, positions=mesh.positions[blended], skin=mesh.skin.take(blended), shape_keys=())
        rough = replace(exact, skin=quantise_skin(exact.skin, _LEAST_WEIGHT_TOTAL))
        for matrices in poses:
            errors = length(pose(exact, matrices) - pose(rough, matrices))
            worst = max(worst, float(errors.max(initial=0)))
    allowed = max(_WEIGHT_SHARE_OF_BUDGET * budget, _LEAST_WEIGHT_SHARE_OF_LIMIT * limit)
    return int(np.clip(_LEAST_WEIGHT_TOTAL * worst / allowed, _LEAST_WEIGHT_TOTAL, MOST_WEIGHT_TOTAL))


def uv_ones(avatar: Avatar) -> list[int]:
    """For the first UV map, the second and so on: its steps to the unit square's side, as a power of two."""
    ones = [_LEAST_UV_ONE] * max(len(mesh.uv_maps) for mesh in avatar.meshes)
    for mesh in avatar.meshes:
        names = list(mesh.uv_maps)
        if not names:
            continue
        materials = [avatar.materials[slot] for slot in mesh.slots if slot >= 0]
        textures = [texture for material in materials for texture in material.maps.values()]
        for texture in textures:
            index = names.index(texture.uv_map) if texture.uv_map in names else 0
            texels = max(avatar.images[texture.image].size) * max(1, *map(abs, texture.scale))
            steps = min(_UV_STEPS_PER_TEXEL * texels, _MOST_UV_ONE)
            ones[index] = max(ones[index], 1 << int(np.ceil(np.log2(steps))))
    return ones
