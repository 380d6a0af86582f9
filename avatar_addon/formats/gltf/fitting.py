"""Spend the tolerance on a glTF: choose the grids of the meshes, and the keys and the precision of each clip.

The meshes get a share of the budget, by how much of the file they are. Each clip then has one number, the distance
that any one track may move the skin by. That is searched until the clip, played on the rounded meshes, just keeps the
budget. Clips are measured as three.js plays them and as Blender does, since the two turn differently between keys.
"""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from ...animation import keys as keying
from ...animation.keys import Keys
from ...core.steps import Progress, unwatched
from ...geometry import rotations
from ...geometry.arrays import Array, unit
from ...model import edits
from ...model.avatar import Avatar
from ...model.clip import ROTATION, SCALE, TRANSLATION, Clip, moved_parts
from ...model.deviation import measure
from ...model.mesh import Mesh, Skin
from . import quantising
from .node_spaces import bone_nodes_at_rest, space_of
from .quantising import FULL_BYTE, FULL_SHORT, MeshPrecision, TrackPrecision, on_grid, power_of_two_below
from .reader_profiles import DRACO, MESHOPT, ReaderProfile

_CELL_DIAGONAL = math.sqrt(3) / 2
"""How far a point can be from the nearest point of a grid, in steps."""
_WEIGHT_TOTALS = (FULL_BYTE, 771, 1285, 4369, FULL_SHORT)
_LEAST_BUDGET_MM = 0.02
"""With less, nothing is rounded."""
_LEAST_BUDGET_FOR_BYTES_MM = 0.5
_LEAST_BUDGET_FOR_SHORTS_MM = 0.4
"""Quaternions of 16 bits are too coarse for less."""
_UNMEASURED_MM = 0.08
"""For the short numbers in nodes and bind matrices; and three.js does not normalise quaternions of 16 bits."""
_PLAIN_MESH_SHARE = 0.25
"""Floats on a grid save bytes only once a server compresses them, so they get little of the budget."""
_MESH_SHARES = (0.3, 0.85)
_KEY_SHARES = (0.25, 0.75)
"""Of the meshes' share, for the offsets of shape keys."""
_MOST_SHARE_WITH_WEIGHTS = 0.9
_BYTES_OF_A_VERTEX_IN_SAMPLES = 4
"""A coded vertex costs about as much as this many samples of a track."""
_FIRST_TRACK_SHARE = 0.2
_CLOSE_ENOUGH = 0.85
_AIM = 0.93
_ATTEMPTS = 3
_RETREAT = 0.75
"""The factor on the meshes' share after it has proved too large."""
_LEAST_ROTATION_BITS = 6
_MOST_ROTATION_BITS = 16
_ROUNDING_IN_TOLERANCES = 1.5
"""A track's step. Rounding errs by half of it at most."""


@dataclass(frozen=True)
class Coding:
    """How a glTF is to hold an avatar, and the error that this was measured to cause."""

    reader: ReaderProfile = field(default_factory=ReaderProfile)
    meshes: MeshPrecision = field(default_factory=MeshPrecision)
    keys: tuple[Keys, ...] = ()
    tracks: tuple[TrackPrecision | None, ...] = ()
    """For each clip. None keeps single precision."""
    error_mm: float = 0.0


PLAIN = Coding()
"""Needs no extension, and rounds nothing that can be seen."""


@dataclass(frozen=True)
class _KeyCosts:
    """In bytes of the finished file."""

    shared_sample: float
    own_key: float
    """With its time. Keys that lie far apart also predict each other less well."""
    own_times: float
    """The accessor for them."""


_PLAIN_COSTS = _KeyCosts(shared_sample=14, own_key=18, own_times=110)
_CODED_COSTS = _KeyCosts(shared_sample=1.5, own_key=4.2, own_times=25)


def fit(avatar: Avatar, budget_mm: float, reader: ReaderProfile, progress: Progress = unwatched) -> Coding:
    rounds_tracks = reader.opens(MESHOPT) and budget_mm >= _LEAST_BUDGET_FOR_SHORTS_MM and bool(avatar.clips)
    allowance_mm = _UNMEASURED_MM if rounds_tracks else 0.0
    budget_mm -= allowance_mm
    precision, rounded, error_mm = _fit_meshes(avatar, budget_mm, _mesh_share(avatar, reader), reader)
    if not avatar.clips and 0 < error_mm < _CLOSE_ENOUGH * budget_mm and reader.opens(DRACO):
        # The errors of positions and of keys seldom point the same way, so the grids can be coarser.
        precision, rounded, error_mm = _fit_meshes(avatar, budget_mm, _AIM * budget_mm / error_mm, reader)
    search = _ClipSearch(avatar, rounded, budget_mm, rounds_tracks=rounds_tracks)
    keys = []
    tracks = []
    for number, clip in enumerate(avatar.clips):
        progress(number / len(avatar.clips))
        clip_keys, clip_tracks, clip_error_mm = search.fit(clip)
        keys.append(clip_keys)
        tracks.append(clip_tracks)
        error_mm = max(error_mm, clip_error_mm)
    return Coding(reader, precision, tuple(keys), tuple(tracks), error_mm + allowance_mm)


def fit_still(avatar: Avatar, budget_mm: float, reader: ReaderProfile, _progress: Progress = unwatched) -> Coding:
    """For a VRM, which has no clips, and whose writer may turn its nodes. So the error is bounded, not measured."""
    is_coded = reader.opens(DRACO) or reader.opens(MESHOPT)  # else rounded floats take as many bytes as before
    share_mm = budget_mm if is_coded and budget_mm >= _LEAST_BUDGET_MM else 0.0
    most_blend = 1 + max((sum(abs(key.value) for key in mesh.shape_keys) for mesh in avatar.meshes), default=0)
    precision = replace(_grids_within(avatar, share_mm / most_blend, reader), weight_total=_weight_totals(budget_mm)[0])
    error = _CELL_DIAGONAL * (precision.position_step + most_blend * precision.key_step)
    return Coding(reader, precision, error_mm=error / avatar.mm)


def _fit_meshes(
    avatar: Avatar, budget_mm: float, share: float, reader: ReaderProfile
) -> tuple[MeshPrecision, Avatar, float]:
    """Also the avatar with its meshes rounded, and their error at rest and with each key."""
    share_mm = budget_mm * share if budget_mm >= _LEAST_BUDGET_MM else 0.0
    sampled = avatar.with_clips(*_some_frames(avatar.clips))
    while True:
        precision = _grids_within(avatar, share_mm, reader)
        for total in _weight_totals(budget_mm):
            precision = replace(precision, weight_total=total)
            rounded = replace(sampled, meshes=tuple(_rounded_mesh(avatar, mesh, precision) for mesh in avatar.meshes))
            deviation = measure(sampled, rounded)
            if deviation.clips_mm <= _MOST_SHARE_WITH_WEIGHTS * budget_mm:
                break
        still_mm = max(deviation.rest_mm, deviation.shape_keys_mm)
        if not share_mm or (still_mm <= budget_mm and deviation.clips_mm <= _MOST_SHARE_WITH_WEIGHTS * budget_mm):
            return precision, rounded, still_mm
        # Bones scale the mesh up, or many keys play at once.
        share_mm = share_mm * _RETREAT if share_mm > _LEAST_BUDGET_MM / 10 else 0.0


def _weight_totals(budget_mm: float) -> tuple[int, ...]:
    """Those to try, coarsest first. Bytes move a bent limb by about a millimetre, also in poses that no clip has."""
    return _WEIGHT_TOTALS if budget_mm >= _LEAST_BUDGET_FOR_BYTES_MM else (FULL_SHORT,)


def _some_frames(clips: tuple[Clip, ...], most: int = 200) -> list[Clip]:
    stride = 1 + sum(len(clip.frames) for clip in clips) // most
    return [clip.take(slice(None, None, stride)) for clip in clips]


def _mesh_share(avatar: Avatar, reader: ReaderProfile) -> float:
    if not (reader.opens(DRACO) or reader.opens(MESHOPT)):
        keeps_root_unit = edits.root_unit_of(avatar).scale != 1  # which grids in the avatar's units would undo
        return 0.0 if keeps_root_unit else _PLAIN_MESH_SHARE
    if not avatar.clips:
        return 1.0
    vertex_cost = _BYTES_OF_A_VERTEX_IN_SAMPLES * sum(len(mesh.positions) for mesh in avatar.meshes)
    sample_count = sum(len(clip.frames) * np.ptp(clip.rotations, axis=0).any(axis=1).sum() for clip in avatar.clips)
    return float(np.clip(vertex_cost / max(1, vertex_cost + sample_count), *_MESH_SHARES))


def _grids_within(avatar: Avatar, share_mm: float, reader: ReaderProfile) -> MeshPrecision:
    step = share_mm * avatar.mm / _CELL_DIAGONAL
    vertex_count = sum(len(mesh.positions) for mesh in avatar.meshes)
    offset_count = sum(len(key.vertices) for mesh in avatar.meshes for key in mesh.shape_keys)
    key_share = np.clip(offset_count / max(1, offset_count + vertex_count), *_KEY_SHARES)
    key_step = power_of_two_below(key_share * step) if avatar.shape_key_names else 0.0
    position_step = step - key_step
    # Only Draco has a grid of any size. Floats are short where their step is a power of two.
    return MeshPrecision(position_step if reader.opens(DRACO) else power_of_two_below(position_step), key_step)


def _rounded_mesh(avatar: Avatar, mesh: Mesh, precision: MeshPrecision) -> Mesh:
    if not len(mesh.positions):
        return mesh
    _, to_node = space_of(mesh, avatar)
    from_node = np.linalg.inv(to_node)
    positions = rotations.transform(
        from_node, on_grid(rotations.transform(to_node, mesh.positions), precision.position_step)
    )
    keys = tuple(
        replace(key, offsets=on_grid(key.offsets @ to_node[:3, :3].T, precision.key_step) @ from_node[:3, :3].T)
        for key in mesh.shape_keys
    )
    weights = quantising.whole_weights(mesh.skin.weights, precision.weight_total) / precision.weight_total
    return replace(mesh, positions=positions, shape_keys=keys, skin=Skin(mesh.skin.bones, weights))


class _ClipSearch:
    def __init__(self, source: Avatar, rounded: Avatar, budget_mm: float, *, rounds_tracks: bool) -> None:
        self._source = source
        self._rounded = rounded
        self._budget_mm = budget_mm
        self._rounds_tracks = rounds_tracks
        self._levers = keying.levers_of(source)
        self._local = bone_nodes_at_rest(source.skeleton)
        self._share = _FIRST_TRACK_SHARE
        """What served the last clip is the first guess for the next."""

    def fit(self, clip: Clip) -> tuple[Keys, TrackPrecision | None, float]:
        """The coarsest that was found within the budget, with its error in millimetres."""
        best = None
        too_coarse = math.inf
        share = self._share if self._budget_mm >= _LEAST_BUDGET_MM else 0.0
        attempt = 0
        while True:
            attempt += 1
            keys, precision, error_mm = self._attempt(clip, share * self._budget_mm * self._source.mm)
            if error_mm <= self._budget_mm or not share:
                best = keys, precision, error_mm
                self._share = share or self._share
            else:
                too_coarse = share
            is_close = _CLOSE_ENOUGH * self._budget_mm <= error_mm <= self._budget_mm
            if best and (is_close or attempt >= _ATTEMPTS or not share or not self._rounds_tracks):
                return best
            if best and share == too_coarse:
                share = math.sqrt(self._share * too_coarse)
            elif attempt > 2 * _ATTEMPTS:
                share = 0.0
            else:
                # The meshes' error stays as it is, so the tracks' must change by more than the sum does.
                factor = np.clip((_AIM * self._budget_mm / max(error_mm, 1e-9)) ** 2, 0.2, 2.5)
                share = min(share * factor, math.sqrt(share * too_coarse), 1.0)

    def _attempt(self, clip: Clip, tolerance: float) -> tuple[Keys, TrackPrecision | None, float]:
        keys = keying.keys_for(clip, self._levers, tolerance)
        keys = _with_shared_times(keys, clip, _CODED_COSTS if self._rounds_tracks else _PLAIN_COSTS)
        precision = self._precision_for(tolerance) if self._rounds_tracks and tolerance else None
        held = self._rounded_clip(clip, precision) if precision else clip
        source = self._source.with_clips(clip)
        return keys, precision, keying.played_error_mm(source, self._rounded.with_clips(held), keys, self._budget_mm)

    def _precision_for(self, tolerance: float) -> TrackPrecision:
        step = _ROUNDING_IN_TOLERANCES * tolerance
        # One unit of the filter is 1 / (sqrt(2) * 2^(bits - 1)) of a quaternion, which turns by twice that.
        bits = np.ceil(np.log2(math.sqrt(2) * self._levers.bones / step)) + 1
        scale_steps = np.exp2(np.floor(np.log2(step / 2 / self._levers.bones)))
        rotation_bits = bits.clip(_LEAST_ROTATION_BITS, _MOST_ROTATION_BITS).astype(np.int64)
        return TrackPrecision(power_of_two_below(step), rotation_bits, scale_steps)

    def _rounded_clip(self, clip: Clip, precision: TrackPrecision) -> Clip:
        """As the nodes' channels will hold it. A track that stays at rest has no channel, or an exact one."""
        rest_turns = rotations.from_matrix(self._local[:, :3, :3])
        turns = np.roll(unit(rotations.multiply(rest_turns, clip.rotations)), -1, axis=-1)
        held_turns = quantising.from_smallest_three(quantising.as_smallest_three(turns, precision.rotation_bits))
        places = on_grid(rotations.transform(self._local, clip.translations), precision.translation_step)
        scale_steps = precision.scale_steps[:, None]
        moves = moved_parts([clip], len(self._local))[..., None]
        held = rotations.multiply(rotations.conjugate(rest_turns), np.roll(held_turns, 1, axis=-1))
        return replace(
            clip,
            translations=np.where(
                moves[:, TRANSLATION], rotations.transform(np.linalg.inv(self._local), places), clip.translations
            ),
            rotations=rotations.without_flips(np.where(moves[:, ROTATION], held, clip.rotations)),
            scales=np.where(moves[:, SCALE], np.round(clip.scales / scale_steps) * scale_steps, clip.scales),
        )


def _with_shared_times(keys: Keys, clip: Clip, costs: _KeyCosts) -> Keys:
    """A track that needs many keys gets all that any such track needs, so that they share one accessor of times."""
    counts = keys.bones.sum(axis=0)
    is_dense = costs.own_key * counts + costs.own_times > costs.shared_sample * len(clip.frames)
    is_dense &= (counts > 2) & ~clip.stepped
    shared: Array = keys.bones[:, is_dense].any(axis=1)
    return replace(keys, bones=keys.bones | (shared[:, None, None] & is_dense))
