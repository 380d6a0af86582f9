"""Measure how far plain skinning is from what Blender evaluates, and say why."""

from dataclasses import dataclass

import numpy as np
from bpy import types

from ...core.errors import AvaportError
from ...core.report import listed
from ...core.steps import Status, Steps
from ...geometry.arrays import Array, length, spread
from ...model.avatar import Avatar
from ...model.posing import pose, skinning_matrices
from .evaluator import Evaluator
from .meshes import nearest_points, reshaping_modifiers
from .rigging import Rigging
from .stand_ins import name_of
from .takes import Take

NOISE_MM = 0.05
_SPOT_CHECKS = 6
_MOST_KEPT_VALUES = 400_000_000


@dataclass
class Gap:
    mm: float = 0.0
    remainders: Array | None = None
    """(F, V, 3) Blender's vertices minus ours, over all clips end to end, if asked for and the counts agree."""


def audit(
    evaluator: Evaluator, takes: list[Take], avatar: Avatar, rigging: Rigging, *, keep: bool
) -> Steps[dict[int, Gap]]:
    """By mesh index. A mesh with a likely cause is checked on every frame; the rest first on a few."""
    mesh_objects = evaluator.objects.meshes
    suspects = {index for index, obj in enumerate(mesh_objects) if causes(obj, rigging)}
    for index in spread(len(takes), _SPOT_CHECKS) if len(suspects) < len(mesh_objects) else ():
        clip = avatar.clips[index].take(np.array([len(avatar.clips[index].frames) // 2]))
        evaluator.start(takes[index])
        evaluator.go(clip.frames[0])
        matrices = skinning_matrices(avatar.skeleton, clip)[0]
        for place in set(range(len(mesh_objects))) - suspects:
            mesh = avatar.meshes[place]
            gaps = _gaps(
                evaluator.world_positions(mesh_objects[place]), pose(mesh, matrices, clip.shape_values(mesh.name, 0))
            )
            if length(gaps).max(initial=0) > NOISE_MM * avatar.mm:
                suspects.add(place)
    found = {index: Gap() for index in sorted(suspects)}
    if keep:
        if sum(len(avatar.meshes[index].positions) for index in found) * avatar.frame_count * 3 > _MOST_KEPT_VALUES:
            raise AvaportError("There is too much deformation to bake; choose fewer clips or lower the subdivision.")
        for index, gap in found.items():
            gap.remainders = np.zeros((avatar.frame_count, len(avatar.meshes[index].positions), 3), np.float32)
    done = 0
    for take, clip in zip(takes, avatar.clips, strict=True) if found else ():
        evaluator.start(take)
        for row, matrices in enumerate(skinning_matrices(avatar.skeleton, clip)):
            yield Status("Comparing with the viewport", done / avatar.frame_count)
            evaluator.go(clip.frames[row])
            for index, gap in found.items():
                mesh, truth = avatar.meshes[index], evaluator.world_positions(mesh_objects[index])
                gaps = _gaps(truth, pose(mesh, matrices, clip.shape_values(mesh.name, row)))
                gap.mm = max(gap.mm, float(length(gaps).max(initial=0)) / avatar.mm)
                if len(truth) != len(mesh.positions):
                    gap.remainders = None
                elif gap.remainders is not None:
                    gap.remainders[done] = gaps
            done += 1
    return {index: gap for index, gap in found.items() if gap.mm > NOISE_MM}


def _gaps(truth: Array, ours: Array) -> Array:
    if len(truth) == len(ours):
        return truth - ours
    if not len(truth) or not len(ours):
        present = np.vstack([truth, ours])  # a mesh that comes or goes is off by its own size
        return present - present[:1]
    return np.vstack([truth - ours[nearest_points(ours, truth)], ours - truth[nearest_points(truth, ours)]])


def causes(obj: types.Object, rigging: Rigging) -> list[str]:
    """The features of a mesh that plain skinning may not reproduce."""
    skins = [m for m in obj.modifiers if isinstance(m, types.ArmatureModifier) and m.show_viewport and m.object]
    groups = {group.name for group in obj.vertex_groups}
    bendy = [b.name for m in skins for b in m.object.data.bones if b.bbone_segments > 1 and b.name in groups]
    stack = list(obj.modifiers)
    first_skin = stack.index(skins[0]) if skins else len(stack)
    keys = obj.data.shape_keys
    harmless = {"MIRROR", "SUBSURF", "ARRAY", "TRIANGULATE", "EDGE_SPLIT", "MASK"}
    late = [m for m in reshaping_modifiers(obj) if stack.index(m) > first_skin or m.type not in harmless]
    found = {
        f"bendy bones ({listed(bendy, 3)})": bendy,
        "Preserve Volume": any(m.use_deform_preserve_volume for m in skins),
        "bone envelopes": any(m.use_bone_envelopes for m in skins),
        "a masked or second Armature modifier": len(skins) > 1 or any(m.vertex_group for m in skins),
        f"the modifiers {listed(m.name for m in late)}": late,
        "absolute shape keys": keys and not keys.use_relative,
        f"shear in the bones {listed(rigging.sheared)}": rigging.sheared,
        "its object moving apart from its rig": name_of(obj) in rigging.adrift,
    }
    return [cause for cause, present in found.items() if present]
