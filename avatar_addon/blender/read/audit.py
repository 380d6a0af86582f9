"""Measure how far plain skinning is from what Blender evaluates, and say why.

Playing every mesh on every frame is slow, so that is done only for suspects: meshes with a feature that is known to
differ, and those that differ in the middle of one of a few clips.
"""

from dataclasses import dataclass

import numpy as np
from bpy import types

from ...core.report import listed
from ...core.steps import Status, Steps
from ...geometry.arrays import Array, length, spread
from ...model.avatar import Avatar
from ...model.clip import Clip
from ...model.mesh import Mesh
from ...model.posing import pose, skinning_matrices
from .evaluator import Evaluator
from .meshes import nearest_points, reshaping_modifiers
from .rigging import Rigging
from .selection import armature_modifiers
from .stand_ins import is_particle_hair, name_of
from .takes import Take

NOISE_MM = 0.05
"""A gap up to this is put down to rounding."""
_UNKEPT_MM = 0.002
"""A frame's residuals below this stay zero, so that a mesh with no gap takes no memory."""
_SPOT_CHECKS = 6
"""How many clips are tried to find suspects."""
_MOST_KEPT_VALUES = 400_000_000
"""Of all residuals together: 1.6 GB in single precision."""
_HARMLESS_BEFORE_SKINNING = {"MIRROR", "SUBSURF", "ARRAY", "TRIANGULATE", "EDGE_SPLIT", "MASK"}


@dataclass
class Gap:
    mm: float = 0.0
    residuals: Array | None = None
    """(F, V, 3) Blender's vertices minus ours, over all clips end to end, if asked for and the counts agree."""
    is_too_large: bool = False
    """Its residuals were asked for, and there was no room for them."""


def audit(
    evaluator: Evaluator, takes: list[Take], avatar: Avatar, rigging: Rigging, *, keep_residuals: bool
) -> Steps[dict[int, Gap]]:
    """The gap of each mesh that has one, by its index."""
    gaps = {index: Gap() for index in sorted(_find_suspects(evaluator, takes, avatar, rigging))}
    if not gaps:
        return {}
    if keep_residuals:
        _allocate_residuals(gaps, avatar)
    done = 0
    for take, clip in zip(takes, avatar.clips, strict=True):
        evaluator.start(take)
        for row, matrices in enumerate(skinning_matrices(avatar.skeleton, clip)):
            yield Status("Comparing with the viewport", done / avatar.frame_count)
            evaluator.go_to(clip.frames[row])
            for index, gap in gaps.items():
                mesh = avatar.meshes[index]
                evaluated = evaluator.world_positions(evaluator.objects.meshes[index])
                residuals = _residuals(evaluated, _posed(mesh, matrices, clip, row))
                frame_mm = float(length(residuals).max(initial=0)) / avatar.mm
                gap.mm = max(gap.mm, frame_mm)
                if len(evaluated) != len(mesh.positions):
                    gap.residuals = None
                elif gap.residuals is not None and frame_mm > _UNKEPT_MM:
                    gap.residuals[done] = residuals
            done += 1
    return {index: gap for index, gap in gaps.items() if gap.mm > NOISE_MM}


def _find_suspects(evaluator: Evaluator, takes: list[Take], avatar: Avatar, rigging: Rigging) -> set[int]:
    """The indices of the meshes to check on every frame."""
    mesh_objects = evaluator.objects.meshes
    suspects = {index for index, obj in enumerate(mesh_objects) if causes(obj, rigging)}
    if len(suspects) == len(mesh_objects):
        return suspects
    for clip_index in spread(len(takes), _SPOT_CHECKS):
        clip = avatar.clips[clip_index]
        middle = clip.take(np.array([len(clip.frames) // 2]))
        evaluator.start(takes[clip_index])
        evaluator.go_to(middle.frames[0])
        matrices = skinning_matrices(avatar.skeleton, middle)[0]
        for index in set(range(len(mesh_objects))) - suspects:
            evaluated = evaluator.world_positions(mesh_objects[index])
            residuals = _residuals(evaluated, _posed(avatar.meshes[index], matrices, middle, 0))
            if length(residuals).max(initial=0) > NOISE_MM * avatar.mm:
                suspects.add(index)
    return suspects


def _allocate_residuals(gaps: dict[int, Gap], avatar: Avatar) -> None:
    room = _MOST_KEPT_VALUES
    for index, gap in gaps.items():
        vertex_count = len(avatar.meshes[index].positions)
        value_count = avatar.frame_count * vertex_count * 3
        gap.is_too_large = value_count > room
        if not gap.is_too_large:
            gap.residuals = np.zeros((avatar.frame_count, vertex_count, 3), np.float32)
            room -= value_count


def _posed(mesh: Mesh, matrices: Array, clip: Clip, row: int) -> Array:
    """(V, 3) in world space on one of a clip's frames, given that frame's (B, 4, 4) skinning matrices."""
    return pose(mesh, matrices, clip.shape_values(mesh.name, row))


def _residuals(evaluated: Array, ours: Array) -> Array:
    """(N, 3) offsets between two sets of (V, 3) points in world space.

    They are vertex by vertex where the counts agree, and otherwise from each point to the other set's nearest.
    """
    if len(evaluated) == len(ours):
        return evaluated - ours
    if not len(evaluated) or not len(ours):
        present = np.vstack([evaluated, ours])  # a mesh that comes or goes is off by its own size
        return present - present[:1]
    forwards = evaluated - ours[nearest_points(ours, evaluated)]
    backwards = ours - evaluated[nearest_points(evaluated, ours)]
    return np.vstack([forwards, backwards])


def causes(obj: types.Object, rigging: Rigging) -> list[str]:
    """The features of a mesh that plain skinning may not reproduce."""
    skins = [skin for skin in armature_modifiers(obj) if skin.show_viewport and skin.object]
    bendy = _bendy_bones(obj, skins)
    is_hair = is_particle_hair(obj)
    modifiers = [] if is_hair else _uncarried_modifiers(obj, skins)
    keys = obj.data.shape_keys
    found = {
        f"bendy bones ({listed(bendy, 3)})": bendy,
        "Preserve Volume": any(skin.use_deform_preserve_volume for skin in skins),
        "bone envelopes": any(skin.use_bone_envelopes for skin in skins),
        "a masked or second Armature modifier": len(skins) > 1 or any(skin.vertex_group for skin in skins),
        f"the modifiers {listed(modifiers)}": modifiers,
        "particle hair": is_hair,
        "absolute shape keys": keys and not keys.use_relative,
        f"shear in the bones {listed(rigging.sheared)}": rigging.sheared,
        "its object moving apart from its rig": name_of(obj) in rigging.adrift,
    }
    return [cause for cause, present in found.items() if present]


def _bendy_bones(obj: types.Object, skins: list[types.ArmatureModifier]) -> list[str]:
    groups = {group.name for group in obj.vertex_groups}
    bones = [bone for skin in skins for bone in skin.object.data.bones]
    return [bone.name for bone in bones if bone.bbone_segments > 1 and bone.name in groups]


def _uncarried_modifiers(obj: types.Object, skins: list[types.ArmatureModifier]) -> list[str]:
    """Those whose effect may change with the pose or the frame, so that applying them at rest is not enough."""
    stack = list(obj.modifiers)
    first_skin = stack.index(skins[0]) if skins else len(stack)
    return [
        modifier.name
        for modifier in reshaping_modifiers(obj)
        if stack.index(modifier) > first_skin or modifier.type not in _HARMLESS_BEFORE_SKINNING
    ]
