"""Turn recorded world matrices into a plain skeleton and its clips, adding the bones that this takes.

An object that moves on its own gets a bone. So does a bone that ignores its parent's uneven scale: a helper
between the two undoes that scale, which no translation, rotation and scale of the bone itself could do.
"""

from dataclasses import dataclass, replace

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


@dataclass
class Rigging:
    skeleton: Skeleton
    meshes: list[Mesh]
    clips: list[Clip]
    sheared: list[str]
    shear_mm: float
    adrift: list[str]
    """Skinned meshes whose object does not move with its rig's."""


def rig_recordings(
    evaluator: Evaluator, rig: RigReading, meshes: list[Mesh], recordings: list[Recording], mm: float, report: Report
) -> Rigging:
    """The evaluator must be at rest."""
    movers = [*evaluator.objects.meshes, *evaluator.objects.rigs]
    bones = np.concatenate([rig.world(evaluator)[None], *(recording.bones for recording in recordings)])
    placements = np.concatenate([[[evaluator.placement(obj) for obj in movers]], *(r.placements for r in recordings)])
    nodes = _Nodes(rig.skeleton, bones[1:] @ rotations.invert(bones[0]), mm)
    moves = dict(zip(movers, (placements[1:] @ rotations.invert(placements[0])).swapaxes(0, 1), strict=True))
    carried, adrift, stranded = [], [], {}
    for obj, mesh in zip(evaluator.objects.meshes, meshes, strict=True):
        free = mesh.skin.weights[:, 0] == 0
        owners = [owner for owner in skinning_rigs(obj) if owner in moves]
        if not free.all() and not all(nodes.alike(moves[owner], moves[obj], mesh.positions) for owner in owners):
            adrift.append(mesh.name)
        if free.any():
            hook = _hook(obj, rig)
            if owners and hook < 0:
                stranded[mesh.name] = int(free.sum())
            carrier = nodes.carrier(mesh.name, hook, moves[obj], evaluator.placement(obj), mesh.positions)
            if carrier >= 0:
                skin = Skin(mesh.skin.bones.copy(), mesh.skin.weights.copy())
                skin.bones[free, 0], skin.weights[free, 0] = carrier, 1
                mesh = replace(mesh, skin=skin)
        carried.append(mesh)
    if stranded:
        report.warn(
            f"{sum(stranded.values())} vertices of {listed(stranded)} have no weight on any bone, and stay behind "
            "when the avatar moves, as they do in Blender. Give them weights to make them follow."
        )
    nodes.add_scale_helpers()
    arrangement = nodes.arranged()
    skeleton, order = arrangement.skeleton, arrangement.sources
    carried = [reweighted(mesh, arrangement) for mesh in carried]
    truth = nodes.skinning[:, order]
    clips, gaps, done = [], np.zeros(len(skeleton)), 0
    for recording in recordings:
        wanted = truth[done : (done := done + len(recording.frames))]
        stepped = np.concatenate([recording.stepped, np.zeros((len(order) - len(rig.skeleton), 3), bool)])[order]
        clip = _fitted(Clip.still(recording.take.name, recording.frames, len(skeleton)), skeleton, wanted)
        clips.append(replace(clip, stepped=stepped, shapes=recording.shapes, face_actions=recording.face_actions))
        reached = world_matrices(skeleton, clip.bases()) @ skeleton.unbind
        gaps = np.maximum(gaps, joint_gaps(wanted, reached, skeleton.heads, mm).max(axis=(0, 2)) / mm)
    sheared = [name for name, gap in zip(skeleton.names, gaps, strict=True) if gap > _SAME_MM]
    return Rigging(skeleton, carried, clips, sheared, float(gaps.max(initial=0)), adrift)


def _hook(obj: types.Object, rig: RigReading) -> int:
    """The bone from which an object hangs, or -1."""
    for link in (obj, *ancestors(obj)):
        hooks = [(link.parent, link.parent_bone)] if link.parent_type == "BONE" else []
        hooks += [(getattr(c, "target", None), getattr(c, "subtarget", "")) for c in link.constraints if c.enabled]
        for hook in hooks:
            if hook in rig.sources:
                return rig.sources.index(hook)
    return -1


def _fitted(clip: Clip, skeleton: Skeleton, skinning: Array) -> Clip:
    """Each bone is fitted under its parent as fitted, so that a shear which is dropped goes no further."""
    wanted = skinning @ skeleton.rest
    bases = bases_for(skeleton, wanted)
    fitted = clip.with_bases(bases)
    if np.abs(fitted.bases() - bases).max(initial=0) > 1e-4:
        for bone, parent in enumerate(skeleton.parents.tolist()):
            above = (wanted[:, parent] if parent >= 0 else np.eye(4)) @ skeleton.local_rest[bone]
            bases[:, bone] = rotations.compose(*rotations.decompose(rotations.invert(above) @ wanted[:, bone]))
            wanted[:, bone] = above @ bases[:, bone]
        fitted = clip.with_bases(bases)
    return without_noise(fitted, float(np.abs(wanted[..., :3, 3]).max(initial=0)))


class _Nodes:
    """A skeleton that is still growing, with each bone's (F, 4, 4) skinning matrices."""

    def __init__(self, skeleton: Skeleton, skinning: Array, mm: float) -> None:
        self.start, self.skinning, self.mm = skeleton, skinning, mm
        self.names, self.parents = list(skeleton.names), skeleton.parents.tolist()
        self.rest, self.lengths = list(skeleton.rest), list(skeleton.lengths)

    def alike(self, a: Array, b: Array, points: Array) -> bool:
        box = np.column_stack([points.min(axis=0), points.max(axis=0)])
        corners = np.array([[x, y, z, 1] for x in box[0] for y in box[1] for z in box[2]]).T
        return bool(np.abs((a - b) @ corners).max(initial=0) < _SAME_MM * self.mm)

    def carrier(self, name: str, hook: int, moves: Array, placement: Array, points: Array) -> int:
        """The bone that moves as an object does, or -1 if it stays at rest."""
        for bone in (hook, *range(len(self.start), len(self.names))):
            if self.alike(self.skinning[:, bone] if bone >= 0 else np.eye(4), moves, points):
                return bone
        axes = self.start.stretch @ rotations.nearest_rotation(placement[:3, :3])
        return self._add(name, hook, rotations.affine(axes, placement[:3, 3]), 100 * self.mm, moves)

    def _add(self, name: str, parent: int, rest: Array, length: float, skinning: Array) -> int:
        self.names.append(free_name(name, self.names))
        self.parents.append(parent)
        self.rest.append(rest)
        self.lengths.append(length)
        self.skinning = np.concatenate([self.skinning, skinning[:, None]], axis=1)
        return len(self.names) - 1

    def add_scale_helpers(self) -> None:
        helpers: dict[int, int] = {}
        for bone, parent in enumerate(list(self.parents)):
            if parent < 0 or not len(self.skinning):
                continue
            above, below = (self.skinning[:, node] @ self.rest[node] for node in (parent, bone))
            shear = _shear(above, below)
            if shear < 2e-4:
                continue
            head, turn, _ = rotations.decompose(above)
            unscaled = rotations.affine(rotations.to_matrix(turn), head)
            if _shear(unscaled, below) + _shear(above, unscaled) < shear / 4:
                if parent not in helpers:
                    skinning = unscaled @ np.linalg.inv(self.rest[parent])
                    name, length = self.names[parent][:40] + ".unscaled", self.lengths[parent] / 2
                    helpers[parent] = self._add(name, parent, self.rest[parent], length, skinning)
                self.parents[bone] = helpers[parent]

    def arranged(self) -> Arrangement:
        draft = replace(
            self.start,
            names=tuple(self.names),
            parents=np.array(self.parents, np.int64),
            rest=np.array(self.rest).reshape(-1, 4, 4),
            lengths=np.array(self.lengths),
        )
        return arrange_bones(draft)


def _shear(above: Array, below: Array) -> float:
    """The largest cosine between two axes of `below` as seen from `above`."""
    axes = (rotations.invert(above) @ below)[:, :3, :3]
    axes = axes / np.maximum(np.linalg.norm(axes, axis=1, keepdims=True), 1e-9)
    return float(np.abs((axes.swapaxes(1, 2) @ axes) * (1 - np.eye(3))).max())
