"""Turn recorded world matrices into a plain skeleton and its clips, adding the bones that this takes.

An object that moves on its own gets a bone. So does a bone that ignores its parent's uneven scale: a helper
between the two undoes that scale, which no translation, rotation and scale of the bone itself could do.
"""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from bpy import types

from ...core.names import free_name
from ...core.report import Report, listed
from ...geometry import rotations
from ...geometry.arrays import Array
from ...model.clip import Clip, without_noise
from ...model.deviation import joint_gaps
from ...model.edits import Arrangement, arrange_bones, reweighted
from ...model.mesh import Mesh, Skin
from ...model.posing import bases_for, world_matrices
from ...model.skeleton import Skeleton
from .bones import RigReading
from .clips import Recording
from .evaluator import Evaluator
from .meshes import skinning_rigs
from .selection import ancestors

_SAME_MM = 0.02
"""Two motions that stay this close count as one."""
_CARRIER_LENGTH_MM = 100
"""Of a bone that is added for an object. It only affects how the bone is drawn."""
_SAME_BASIS = 1e-4
"""If no entry of a pose matrix changes by more when it is split into its three parts, it had no shear."""
_LEAST_SHEAR = 2e-4
"""As a cosine between two axes. Less is not worth a helper."""
_HELPER_GAIN = 4
"""A helper must make the shear this many times smaller."""
_LONGEST_HELPER_STEM = 40
"""The letters of its parent's name that a helper keeps, which leaves room for its ending in Blender's 63 bytes."""
_SHORTEST_AXIS = 1e-9
"""Guards the division where a bone is scaled to nothing."""


@dataclass
class Rigging:
    skeleton: Skeleton
    meshes: list[Mesh]
    clips: list[Clip]
    sheared: list[str]
    """The bones that the clips cannot put where Blender has them."""
    shear_mm: float
    adrift: list[str]
    """Skinned meshes whose object does not move with its rig's."""


def rig_recordings(
    evaluator: Evaluator, rig: RigReading, meshes: list[Mesh], recordings: list[Recording], mm: float, report: Report
) -> Rigging:
    """The evaluator must be at rest. `mm` is the length that counts as a millimetre, in the scene's units."""
    movers = [*evaluator.objects.meshes, *evaluator.objects.rigs]
    skinning = _from_rest(rig.world(evaluator), [recording.bones for recording in recordings])
    rest_placements = np.array([evaluator.placement(obj) for obj in movers])
    object_motions = _from_rest(rest_placements, [recording.placements for recording in recordings])
    motions = dict(zip(movers, object_motions.swapaxes(0, 1), strict=True))

    draft = _Draft(rig.skeleton, skinning, mm)
    pairs = list(zip(evaluator.objects.meshes, meshes, strict=True))
    adrift = [mesh.name for obj, mesh in pairs if _is_adrift(obj, mesh, motions, draft)]
    meshes = [_carry_unweighted(obj, mesh, evaluator, rig, motions[obj], draft) for obj, mesh in pairs]
    _warn_of_stranded(pairs, rig, motions, report)
    draft.add_scale_helpers()

    arrangement = draft.arranged()
    skeleton = arrangement.skeleton
    meshes = [reweighted(mesh, arrangement) for mesh in meshes]
    clips, errors_mm = _fit_clips(recordings, arrangement, draft)
    sheared = [name for name, error in zip(skeleton.names, errors_mm, strict=True) if error > _SAME_MM]
    return Rigging(skeleton, meshes, clips, sheared, float(errors_mm.max(initial=0)), adrift)


def _from_rest(rest: Array, recorded: list[Array]) -> Array:
    """(F, N, 4, 4) the motions from (N, 4, 4) world matrices at rest to those of all recordings, end to end."""
    frames = np.concatenate([np.zeros((0, *rest.shape)), *recorded])
    return frames @ rotations.invert(rest)


def _unweighted(mesh: Mesh) -> Array:
    """(V,) whether each vertex follows no bone."""
    return mesh.skin.weights[:, 0] == 0


def _own_rigs(obj: types.Object, motions: dict[types.Object, Array]) -> list[types.Object]:
    """The avatar's rigs that skin an object."""
    return [rig for rig in skinning_rigs(obj) if rig in motions]


def _is_adrift(obj: types.Object, mesh: Mesh, motions: dict[types.Object, Array], draft: "_Draft") -> bool:
    """`motions` are (F, 4, 4) from rest, in world space."""
    if _unweighted(mesh).all():
        return False
    return not all(draft.move_alike(motions[rig], motions[obj], mesh.positions) for rig in _own_rigs(obj, motions))


def _carry_unweighted(
    obj: types.Object, mesh: Mesh, evaluator: Evaluator, rig: RigReading, motion: Array, draft: "_Draft"
) -> Mesh:
    """Vertices without weights follow their object. Bind them to a bone that has its (F, 4, 4) motion from rest."""
    is_unweighted = _unweighted(mesh)
    if not is_unweighted.any():
        return mesh
    parent = _parent_bone(obj, rig)
    carrier = draft.find_or_add_carrier(mesh.name, parent, motion, evaluator.placement(obj), mesh.positions)
    if carrier < 0:
        return mesh
    skin = Skin(mesh.skin.bones.copy(), mesh.skin.weights.copy())
    skin.bones[is_unweighted, 0] = carrier
    skin.weights[is_unweighted, 0] = 1
    return replace(mesh, skin=skin)


def _warn_of_stranded(
    pairs: list[tuple[types.Object, Mesh]], rig: RigReading, motions: dict[types.Object, Array], report: Report
) -> None:
    """Of vertices without weights, in skinned meshes that hang from no bone."""
    stranded = {}
    for obj, mesh in pairs:
        count = int(_unweighted(mesh).sum())
        if count and _own_rigs(obj, motions) and _parent_bone(obj, rig) < 0:
            stranded[mesh.name] = count
    if stranded:
        report.warn(
            f"{sum(stranded.values())} vertices of {listed(stranded)} have no weight on any bone, and stay behind "
            "when the avatar moves, as they do in Blender. Give them weights to make them follow."
        )


def _parent_bone(obj: types.Object, rig: RigReading) -> int:
    """The bone from which an object hangs, by its parents or their constraints, or -1."""
    for link in (obj, *ancestors(obj)):
        candidates = []
        if link.parent_type == "BONE":
            candidates.append((link.parent, link.parent_bone))
        for constraint in link.constraints:
            if constraint.enabled:
                candidates.append((getattr(constraint, "target", None), getattr(constraint, "subtarget", "")))
        for candidate in candidates:
            if candidate in rig.sources:
                return rig.sources.index(candidate)
    return -1


def _fit_clips(recordings: list[Recording], arrangement: Arrangement, draft: "_Draft") -> tuple[list[Clip], Array]:
    """A clip for each recording, and (B,) each joint's largest error in millimetres."""
    skeleton = arrangement.skeleton
    skinning = draft.skinning[:, arrangement.sources]
    added_not_stepped = np.zeros((len(skeleton) - len(draft.original), 3), bool)
    clips = []
    errors_mm = np.zeros(len(skeleton))
    start = 0
    for recording in recordings:
        end = start + len(recording.frames)
        wanted = skinning[start:end]
        start = end
        clip = _fitted(Clip.still(recording.take.name, recording.frames, len(skeleton)), skeleton, wanted)
        stepped = np.concatenate([recording.stepped, added_not_stepped])[arrangement.sources]
        clips.append(replace(clip, stepped=stepped, shapes=recording.shapes, face_actions=recording.face_actions))
        reached = world_matrices(skeleton, clip.bases()) @ skeleton.unbind
        gaps = joint_gaps(wanted, reached, skeleton.heads, draft.mm)
        errors_mm = np.maximum(errors_mm, gaps.max(axis=(0, 2)) / draft.mm)
    return clips, errors_mm


def _fitted(clip: Clip, skeleton: Skeleton, skinning: Array) -> Clip:
    """The clip with the translations, rotations and scales that come nearest to (F, B, 4, 4) skinning matrices.

    Where there is shear, each bone is fitted under its parent as fitted, so that what is dropped goes no further.
    """
    world = skinning @ skeleton.rest
    bases = bases_for(skeleton, world)
    fitted = clip.with_bases(bases)
    if np.abs(fitted.bases() - bases).max(initial=0) > _SAME_BASIS:
        for bone, parent in enumerate(skeleton.parents.tolist()):
            parent_world = world[:, parent] if parent >= 0 else np.eye(4)
            unposed = parent_world @ skeleton.local_rest[bone]
            exact = rotations.invert(unposed) @ world[:, bone]
            bases[:, bone] = rotations.compose(*rotations.decompose(exact))
            world[:, bone] = unposed @ bases[:, bone]
        fitted = clip.with_bases(bases)
    extent = float(np.abs(world[..., :3, 3]).max(initial=0))
    return without_noise(fitted, extent)


class _Draft:
    """A skeleton that is still growing, and how its bones move."""

    def __init__(self, skeleton: Skeleton, skinning: Array, mm: float) -> None:
        self.original = skeleton
        self.skinning = skinning
        """(F, B, 4, 4) each bone's motion from rest, in world space."""
        self.mm = mm
        self._names = list(skeleton.names)
        self._parents = skeleton.parents.tolist()
        self._rest = list(skeleton.rest)
        self._lengths = list(skeleton.lengths)

    def move_alike(self, first: Array, second: Array, points: Array) -> bool:
        """Whether two (F, 4, 4) motions agree on the bounding box of (V, 3) points, all in world space."""
        xs, ys, zs = np.column_stack([points.min(axis=0), points.max(axis=0)])
        corners = np.array([[*corner, 1] for corner in product(xs, ys, zs)]).T
        return bool(np.abs((first - second) @ corners).max(initial=0) < _SAME_MM * self.mm)

    def find_or_add_carrier(self, name: str, parent: int, motion: Array, placement: Array, points: Array) -> int:
        """The bone that moves as an object does, or -1 if it stays at rest.

        The object hangs from the bone `parent`. Its motion from rest is (F, 4, 4), its placement at rest (4, 4), and
        its points (V, 3), all in world space.
        """
        added = range(len(self.original), len(self._names))
        for bone in (parent, *added):
            bone_motion = self.skinning[:, bone] if bone >= 0 else np.eye(4)
            if self.move_alike(bone_motion, motion, points):
                return bone
        axes = self.original.stretch @ rotations.nearest_rotation(placement[:3, :3])
        rest = rotations.affine(axes, placement[:3, 3])
        return self._add(name, parent, rest, _CARRIER_LENGTH_MM * self.mm, motion)

    def _add(self, name: str, parent: int, rest: Array, length: float, motion: Array) -> int:
        """`rest` is (4, 4) and `motion` (F, 4, 4), in world space. Returns the new bone's index."""
        self._names.append(free_name(name, self._names))
        self._parents.append(parent)
        self._rest.append(rest)
        self._lengths.append(length)
        self.skinning = np.concatenate([self.skinning, motion[:, None]], axis=1)
        return len(self._names) - 1

    def add_scale_helpers(self) -> None:
        """Hang each bone that is sheared under its parent from an unscaled copy of that, where it cures the shear."""
        if not len(self.skinning):
            return
        helpers: dict[int, int] = {}
        for bone, parent in enumerate(list(self._parents)):
            if parent < 0:
                continue
            above = self.skinning[:, parent] @ self._rest[parent]
            below = self.skinning[:, bone] @ self._rest[bone]
            shear = _shear(above, below)
            if shear < _LEAST_SHEAR:
                continue
            head, rotation, _scale = rotations.decompose(above)
            unscaled = rotations.affine(rotations.to_matrix(rotation), head)
            if _shear(unscaled, below) + _shear(above, unscaled) < shear / _HELPER_GAIN:
                if parent not in helpers:
                    helpers[parent] = self._add_helper(parent, unscaled)
                self._parents[bone] = helpers[parent]

    def _add_helper(self, parent: int, world: Array) -> int:
        """It rests where its parent does, and has these (F, 4, 4) world matrices."""
        name = self._names[parent][:_LONGEST_HELPER_STEM] + ".unscaled"
        rest = self._rest[parent]
        return self._add(name, parent, rest, self._lengths[parent] / 2, world @ np.linalg.inv(rest))

    def arranged(self) -> Arrangement:
        skeleton = replace(
            self.original,
            names=tuple(self._names),
            parents=np.array(self._parents, np.int64),
            rest=np.array(self._rest).reshape(-1, 4, 4),
            lengths=np.array(self._lengths),
        )
        return arrange_bones(skeleton)


def _shear(above: Array, below: Array) -> float:
    """The largest cosine between two axes of `below` as seen from `above`. Both are (F, 4, 4) in world space."""
    axes = (rotations.invert(above) @ below)[:, :3, :3]
    axes = axes / np.maximum(np.linalg.norm(axes, axis=1, keepdims=True), _SHORTEST_AXIS)
    cosines = axes.swapaxes(1, 2) @ axes
    off_diagonal = 1 - np.eye(3)
    return float(np.abs(cosines * off_diagonal).max())
