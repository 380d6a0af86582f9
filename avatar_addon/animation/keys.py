"""A clip as keyed curves: each channel keeps only the keys that an error budget needs."""

from dataclasses import dataclass, replace

import numpy as np

from ..geometry.arrays import Array, dot, length, unit
from ..model.avatar import Avatar
from ..model.clip import ROTATION, SCALE, TRANSLATION, Clip
from ..model.deviation import SHELL_MM, clip_gaps

_SLERP_GAP = 0.032  # times the cube of the chord between two quaternions: how far slerp is from a straight blend
_ATTEMPTS = 4


@dataclass(frozen=True)
class Keys:
    """Which frames of one clip are keys."""

    bones: Array
    """(F, B, 3) for translation, rotation and scale."""
    shapes: Array
    """(F, S)"""


def choose_keys(avatar: Avatar, budget_mm: float) -> tuple[list[Keys], float]:
    """For each clip; and the error in mm that dropping the rest causes, which is within the budget."""
    levers = _levers(avatar)
    reaches = {(m.name, k.name): length(k.offsets).max(initial=0) for m in avatar.meshes for k in m.shape_keys}
    chosen, worst = [], 0.0
    for clip in avatar.clips:
        allowed = budget_mm * avatar.mm / 4
        for attempt in range(_ATTEMPTS):
            keys, thinned = _thin(clip, levers, reaches, allowed if attempt < _ATTEMPTS - 1 else 0)
            if budget_mm < 0.02:  # what is dropped then is constant or straight
                break
            gaps = clip_gaps(*(avatar.with_clips(version) for version in (clip, thinned)))
            error = max(gaps.vertices_by_frame.max(), gaps.joints_by_frame.max()) / avatar.mm
            if error <= budget_mm:
                worst = max(worst, float(error))
                break
            allowed *= 0.8 * budget_mm / error
        chosen.append(keys)
    return chosen, worst


def _levers(avatar: Avatar) -> Array:
    """(B,) how far from each bone's head the things that it moves can be."""
    skeleton = avatar.skeleton
    levers = np.full(len(skeleton), SHELL_MM * avatar.mm)
    for mesh in avatar.meshes:
        vertices, bones, _ = mesh.skin.entries()
        np.maximum.at(levers, bones, length(mesh.positions[vertices] - skeleton.heads[bones]))
    for bone, parent in reversed(list(enumerate(skeleton.parents.tolist()))):
        if parent >= 0:
            levers[parent] = max(levers[parent], levers[bone] + length(skeleton.heads[bone] - skeleton.heads[parent]))
    return levers


def _thin(clip: Clip, levers: Array, reaches: dict[tuple[str, str], float], allowed: float) -> tuple[Keys, Clip]:
    parts = {
        TRANSLATION: _split(clip.frames, clip.translations, 1 + 0 * levers, clip.stepped[:, TRANSLATION], allowed),
        ROTATION: _split(clip.frames, clip.rotations, 2 * levers, clip.stepped[:, ROTATION], allowed),
        SCALE: _split(clip.frames, clip.scales, levers, clip.stepped[:, SCALE], allowed),
    }
    values = np.array([track.values for track in clip.shapes]).reshape(-1, len(clip.frames), 1).swapaxes(0, 1)
    reach = np.array([max(reaches[track.mesh, track.key], 100 * allowed, 1e-9) for track in clip.shapes])
    kept, values = _split(clip.frames, values, reach, np.array([track.stepped for track in clip.shapes], bool), allowed)
    shapes = tuple(replace(track, values=column) for track, column in zip(clip.shapes, values[..., 0].T, strict=True))
    moves, turns, scales = (part[1] for part in parts.values())
    thinned = replace(clip, translations=moves, rotations=turns, scales=scales, shapes=shapes)
    return Keys(np.stack([part[0] for part in parts.values()], axis=2), kept), thinned


def _split(frames: Array, values: Array, levers: Array, stepped: Array, allowed: float) -> tuple[Array, Array]:
    """Douglas-Peucker on all (F, N, D) tracks at once. Returns (F, N) keys, and the values that they give."""
    rows = np.arange(len(frames))[:, None]
    kept, result = np.zeros(values.shape[:2], bool), values.copy()
    kept[[0, -1]] = True
    kept[1:, stepped] |= np.abs(np.diff(values[:, stepped], axis=0)).max(axis=2) * levers[stepped] > allowed / 64
    tracks = np.flatnonzero(~stepped & np.ptp(values, axis=0).any(axis=1))
    while len(tracks):
        wanted, keys, columns = values[:, tracks], kept[:, tracks], np.arange(len(tracks))
        before = np.maximum.accumulate(keys * rows)
        after = np.minimum.accumulate(np.where(keys, rows, len(rows))[::-1])[::-1]
        share = (frames[:, None] - frames[before]) / np.maximum(frames[after] - frames[before], 1e-9)
        chord = wanted[after, columns] - wanted[before, columns]
        played, errors = wanted[before, columns] + chord * share[..., None], np.zeros(1)
        if values.shape[2] == 4:
            played, errors = unit(played), _SLERP_GAP * dot(chord, chord) ** 1.5
        result[:, tracks], errors = played, (errors + length(played - wanted)) * levers[tracks]
        errors = np.where(keys | (errors <= allowed), 0, errors * (0.25 + share * (1 - share))).T.ravel()
        starts = np.flatnonzero(keys.T)
        worst = np.repeat(np.maximum.reduceat(errors, starts), np.diff(starts, append=len(errors)))
        added = ((errors == worst) & (errors > 0)).reshape(len(tracks), -1)
        kept[:, tracks] |= added.T
        tracks = tracks[added.any(axis=1)]
    return kept, result
