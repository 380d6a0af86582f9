"""A clip as keyed curves: each channel keeps only the keys that an error budget needs.

Each track is thinned on its own by Douglas-Peucker. Its error is made a distance by its lever: how far a point of the
avatar can move for each unit of the track. Errors add up along a chain of bones, so the thinned clip is then measured
on the skin, and thinned again with a smaller tolerance if it misses the budget.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..geometry import rotations
from ..geometry.arrays import Array, dot, length, unit
from ..model.avatar import Avatar
from ..model.clip import ROTATION, SCALE, TRANSLATION, Clip
from ..model.deviation import SHELL_MM, clip_gaps

_FIRST_TOLERANCE = 1 / 4
"""Each track's share of the budget on the first attempt."""
_RETRY_MARGIN = 0.8
"""A further attempt aims at this share of the budget."""
_ATTEMPTS = 4
"""The last one has no tolerance at all."""
_UNMEASURED_BUDGET_MM = 0.02
"""Under a smaller budget, what is dropped is constant or straight, and is not worth measuring."""
_LEAST_SHAPE_LEVER = 100
"""In tolerances. It keeps the value of a key that hardly moves anything within a hundredth."""
_LEAST_STEP = 1 / 64
"""The smallest change of a stepped track that gets a key, in tolerances."""
SLERP_GAP = 0.032
"""Times the cube of the chord between two quaternions: how far slerp is from a straight blend."""
_END_PRIORITY = 0.25
"""The factor on an error at the ends of a segment, when its split is chosen. It is twice this in the middle."""
_QUATERNION_SIZE = 4
_SAME_QUATERNION = 1e-6


@dataclass(frozen=True)
class Keys:
    """Which frames of one clip are keys."""

    bones: Array
    """(F, B, 3) bool, for translation, rotation and scale."""
    shapes: Array
    """(F, S) bool, for the clip's shape tracks."""


@dataclass(frozen=True)
class Levers:
    """In the avatar's units."""

    bones: Array
    """(B,) how far from each bone's head the things that it moves can be."""
    shapes: dict[tuple[str, str], float]
    """The longest offset of each shape key, by its mesh and name."""


def choose_keys(avatar: Avatar, budget_mm: float) -> tuple[list[Keys], float]:
    """The keys of each clip; and the error in mm that dropping the rest causes, which is within the budget."""
    levers = levers_of(avatar)
    chosen = []
    worst_mm = 0.0
    for clip in avatar.clips:
        keys, error_mm = _keys_within(avatar, clip, levers, budget_mm)
        chosen.append(keys)
        worst_mm = max(worst_mm, error_mm)
    return chosen, worst_mm


def _keys_within(avatar: Avatar, clip: Clip, levers: Levers, budget_mm: float) -> tuple[Keys, float]:
    tolerance = budget_mm * avatar.mm * _FIRST_TOLERANCE
    for attempt in range(_ATTEMPTS):
        is_last = attempt == _ATTEMPTS - 1
        keys = keys_for(clip, levers, 0 if is_last else tolerance)
        if budget_mm < _UNMEASURED_BUDGET_MM:
            break
        error_mm = played_error_mm(avatar.with_clips(clip), avatar.with_clips(clip), keys, budget_mm)
        if error_mm <= budget_mm:
            return keys, error_mm
        tolerance *= _RETRY_MARGIN * budget_mm / error_mm
    return keys, 0.0


def played_error_mm(source: Avatar, held: Avatar, keys: Keys, budget_mm: float) -> float:
    """How far the one clip of `held` is from that of `source`, when only its keys are played.

    Blender blends quaternions, and most other programs use slerp. Once one is over the budget, the other is not tried.
    """
    (clip,) = held.clips
    blended = _played(clip, keys, spherical=False)
    spherical = _played(clip, keys, spherical=True)
    differ = np.abs(blended.rotations - spherical.rotations).max(initial=0) > _SAME_QUATERNION
    worst_mm = 0.0
    for played in (blended, spherical) if differ else (blended,):
        gaps = clip_gaps(source, held.with_clips(played))
        worst_mm = max(worst_mm, float(max(gaps.vertices_by_frame.max(), gaps.joints_by_frame.max())) / source.mm)
        if worst_mm > budget_mm:
            break
    return worst_mm


def _played(clip: Clip, keys: Keys, *, spherical: bool) -> Clip:
    def between(values: Array, is_key: Array, stepped: Array) -> Array:
        earlier, later, shares = _around(clip.frames, values, is_key)
        shares = shares * ~stepped
        if values.shape[2] != _QUATERNION_SIZE:
            return earlier + (later - earlier) * shares[..., None]
        if spherical:
            return rotations.slerp(earlier, later, shares)
        return unit(earlier + (later - earlier) * shares[..., None])

    parts = {TRANSLATION: clip.translations, ROTATION: clip.rotations, SCALE: clip.scales}
    translations, quaternions, scales = (
        between(values, keys.bones[..., part], clip.stepped[:, part]) for part, values in parts.items()
    )
    shapes = tuple(
        replace(track, values=between(track.values[:, None, None], is_key[:, None], np.array([track.stepped]))[:, 0, 0])
        for track, is_key in zip(clip.shapes, keys.shapes.T, strict=True)
    )
    return replace(clip, translations=translations, rotations=quaternions, scales=scales, shapes=shapes)


def levers_of(avatar: Avatar) -> Levers:
    return Levers(_bone_levers(avatar), _shape_levers(avatar))


def _bone_levers(avatar: Avatar) -> Array:
    skeleton = avatar.skeleton
    levers = np.full(len(skeleton), SHELL_MM * avatar.mm)
    for mesh in avatar.meshes:
        vertices, bones, _ = mesh.skin.entries()
        np.maximum.at(levers, bones, length(mesh.positions[vertices] - skeleton.heads[bones]))
    for bone, parent in reversed(list(enumerate(skeleton.parents.tolist()))):
        if parent >= 0:
            through_child = levers[bone] + length(skeleton.heads[bone] - skeleton.heads[parent])
            levers[parent] = max(levers[parent], through_child)
    return levers


def _shape_levers(avatar: Avatar) -> dict[tuple[str, str], float]:
    return {
        (mesh.name, key.name): length(key.offsets).max(initial=0) for mesh in avatar.meshes for key in mesh.shape_keys
    }


def keys_for(clip: Clip, levers: Levers, tolerance: float) -> Keys:
    """The keys that keep every track within `tolerance`, in the avatar's units."""

    def thinned(values: Array, track_levers: Array, stepped: Array) -> Array:
        return _thinned_tracks(clip.frames, values, track_levers, stepped, tolerance)

    translation_keys = thinned(clip.translations, np.ones_like(levers.bones), clip.stepped[:, TRANSLATION])
    # A quaternion moves by half of the angle that it turns.
    rotation_keys = thinned(clip.rotations, 2 * levers.bones, clip.stepped[:, ROTATION])
    scale_keys = thinned(clip.scales, levers.bones, clip.stepped[:, SCALE])

    least_lever = max(_LEAST_SHAPE_LEVER * tolerance, 1e-9)
    shape_keys = thinned(
        np.array([track.values for track in clip.shapes]).reshape(-1, len(clip.frames), 1).swapaxes(0, 1),
        np.array([max(levers.shapes[track.mesh, track.key], least_lever) for track in clip.shapes]),
        np.array([track.stepped for track in clip.shapes], bool),
    )
    return Keys(np.stack([translation_keys, rotation_keys, scale_keys], axis=2), shape_keys)


def _thinned_tracks(frames: Array, values: Array, levers: Array, stepped: Array, tolerance: float) -> Array:
    """Douglas-Peucker on N tracks at once: each round splits every segment that has an error above the tolerance.

    `values` (F, N, D) are sampled at (F,) `frames`, and have (N,) `levers`. Tracks of the (N,) mask `stepped` get a
    key wherever they change. Returns the (F, N) mask of keys.
    """
    is_key = np.zeros(values.shape[:2], bool)
    is_key[[0, -1]] = True
    steps = np.abs(np.diff(values[:, stepped], axis=0)).max(axis=2) * levers[stepped]
    is_key[1:, stepped] |= steps > tolerance * _LEAST_STEP

    unfinished = np.flatnonzero(~stepped & np.ptp(values, axis=0).any(axis=1))
    while len(unfinished):
        keys = is_key[:, unfinished]
        errors, shares = _errors_between(frames, values[:, unfinished], keys)
        errors = errors * levers[unfinished]
        priorities = errors * (_END_PRIORITY + shares * (1 - shares))
        added = _peaks_between(keys, np.where(keys | (errors <= tolerance), 0, priorities))
        is_key[:, unfinished] |= added
        unfinished = unfinished[added.any(axis=0)]
    return is_key


def _around(frames: Array, values: Array, is_key: Array) -> tuple[Array, Array, Array]:
    """For (F, N, D) tracks and their (F, N) keys: the values at the keys around each frame, and how far it is along."""
    rows = np.arange(len(frames))[:, None]
    columns = np.arange(values.shape[1])
    before = np.maximum.accumulate(is_key * rows)
    after = np.minimum.accumulate(np.where(is_key, rows, len(rows))[::-1])[::-1]
    shares = (frames[:, None] - frames[before]) / np.maximum(frames[after] - frames[before], 1e-9)
    return values[before, columns], values[after, columns], shares


def _errors_between(frames: Array, values: Array, is_key: Array) -> tuple[Array, Array]:
    """(F, N) the errors of (F, N, D) tracks that are played from only their keys, and how far each frame is along."""
    earlier, later, shares = _around(frames, values, is_key)
    chords = later - earlier
    played = earlier + chords * shares[..., None]
    if values.shape[2] != _QUATERNION_SIZE:
        return length(played - values), shares
    # Some players use slerp and some a straight blend, and the keys must serve both.
    return SLERP_GAP * dot(chords, chords) ** 1.5 + length(unit(played) - values), shares


def _peaks_between(is_key: Array, priorities: Array) -> Array:
    """(F, N) a mask of the highest of the (F, N) priorities from each key to the next, unless that is 0."""
    by_track = priorities.T.ravel()
    starts = np.flatnonzero(is_key.T)
    sizes = np.diff(starts, append=len(by_track))
    highest = np.repeat(np.maximum.reduceat(by_track, starts), sizes)
    is_peak = (by_track == highest) & (by_track > 0)
    return is_peak.reshape(is_key.shape[1], -1).T
