"""Measure how far plain skinning is from what Blender evaluates, and say why."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..model.arrays import Array, length, spread
from ..model.avatar import Avatar
from ..model.errors import AvaportError
from ..model.posing import pose, skinning_matrices
from ..model.report import listed
from ..model.steps import Status, Steps
from .read_mesh import nearest_points, reshaping_modifiers
from .rigging import Rigging
from .stage import Stage
from .takes import Take

NOISE_MM = 0.05
_SPOT_CHECKS = 6
_MOST_KEPT_VALUES = 400_000_000


@dataclass
class Gap:
    mm: float = 0.0
    remainders: Array | None = None
    """(F, V, 3) Blender's vertices minus ours, over all clips end to end, if asked for and the counts agree."""


def audit(stage: Stage, takes: list[Take], avatar: Avatar, rigging: Rigging, *, keep: bool) -> Steps[dict[int, Gap]]:
    """By mesh index. A mesh with a likely cause is checked on every frame; the rest first on a few."""
    things = stage.cast.meshes
    suspects = {index for index, thing in enumerate(things) if causes(thing, rigging)}
    for index in spread(len(takes), _SPOT_CHECKS) if len(suspects) < len(things) else ():
        clip = avatar.clips[index].take(np.array([len(avatar.clips[index].frames) // 2]))
        stage.start(takes[index])
        stage.go(clip.frames[0])
        matrices = skinning_matrices(avatar.skeleton, clip)[0]
        for place in set(range(len(things))) - suspects:
            mesh = avatar.meshes[place]
            gaps = _gaps(stage.world_positions(things[place]), pose(mesh, matrices, clip.shape_values(mesh.name, 0)))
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
        stage.start(take)
        for row, matrices in enumerate(skinning_matrices(avatar.skeleton, clip)):
            yield Status("Comparing with the viewport", done / avatar.frame_count)
            stage.go(clip.frames[row])
            for index, gap in found.items():
                mesh, truth = avatar.meshes[index], stage.world_positions(things[index])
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


def causes(thing: Any, rigging: Rigging) -> list[str]:
    """The features of a mesh that plain skinning may not reproduce."""
    skins = [m for m in thing.modifiers if m.type == "ARMATURE" and m.show_viewport and m.object]
    groups = {group.name for group in thing.vertex_groups}
    bendy = [b.name for m in skins for b in m.object.data.bones if b.bbone_segments > 1 and b.name in groups]
    stack = list(thing.modifiers)
    first_skin = stack.index(skins[0]) if skins else len(stack)
    keys = thing.data.shape_keys
    harmless = {"MIRROR", "SUBSURF", "ARRAY", "TRIANGULATE", "EDGE_SPLIT", "MASK"}
    late = [m for m in reshaping_modifiers(thing) if stack.index(m) > first_skin or m.type not in harmless]
    found = {
        f"bendy bones ({listed(bendy, 3)})": bendy,
        "Preserve Volume": any(m.use_deform_preserve_volume for m in skins),
        "bone envelopes": any(m.use_bone_envelopes for m in skins),
        "a masked or second Armature modifier": len(skins) > 1 or any(m.vertex_group for m in skins),
        f"the modifiers {listed(m.name for m in late)}": late,
        "absolute shape keys": keys and not keys.use_relative,
        f"shear in the bones {listed(rigging.sheared)}": rigging.sheared,
        "its object moving apart from its rig": thing.name in rigging.adrift,
    }
    return [cause for cause, present in found.items() if present]
