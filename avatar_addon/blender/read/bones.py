"""Choose the bones worth carrying, and join them into one skeleton.

A control rig's deforming bones often hang from controls and not from one another. Each control stands for the
deforming bone that shares its name or its place, and the skeleton is joined through those.
"""

import re
from dataclasses import dataclass, replace
from difflib import SequenceMatcher

import numpy as np
from bpy import types

from ...core import limits
from ...core.names import distinct
from ...geometry import rotations
from ...geometry.arrays import Array, length
from ...model.edits import arrange_bones
from ...model.skeleton import Skeleton, is_socket
from .evaluator import Evaluator
from .selection import ancestors, drivers
from .takes import BONE_PATH

_LAYER_PREFIX = re.compile(r"^(def|org|mch|ctrl|ctl|fk|ik)[-_.]", re.IGNORECASE)


@dataclass(frozen=True)
class RigReading:
    skeleton: Skeleton
    sources: list[tuple[types.Object, str]]
    """The armature and the bone's name in it, for each bone of the skeleton."""
    picks: Array
    """Where each bone is among the pose bones of all the avatar's rigs, end to end."""

    def world(self, evaluator: Evaluator) -> Array:
        """(B, 4, 4) as Blender evaluates them now."""
        matrices = [evaluator.bone_matrices(rig) for rig in evaluator.objects.rigs]
        return np.concatenate([np.zeros((0, 4, 4)), *matrices])[self.picks]


def read_bones(evaluator: Evaluator) -> RigReading:
    """The evaluator must be at rest."""
    rigs = evaluator.objects.rigs
    if not rigs:
        return RigReading(Skeleton(), [], np.zeros(0, np.int64))
    sources = [(rig, bone.name) for rig in rigs for bone in rig.pose.bones]
    place = {source: index for index, source in enumerate(sources)}
    world = np.concatenate([evaluator.bone_matrices(rig) for rig in rigs])
    parents: dict[int, int] = {}
    for rig in rigs:
        links = [rig, *ancestors(rig)]
        hook = next((place.get((t.parent, t.parent_bone), -1) for t in links if t.parent_type == "BONE"), -1)
        for name, parent in _hierarchy(rig, evaluator).items():
            parents[place[rig, name]] = place[rig, parent] if parent else hook
    limits.BONES.check(len(parents), f'The armature "{rigs[0].name}"')
    stretch = rotations.uneven_part(evaluator.placement(rigs[0])[:3, :3])
    even = rotations.affine(np.linalg.inv(stretch), np.zeros(3)) @ world
    axes = even[:, :3, :3] * np.where(np.linalg.det(even[:, :3, :3])[:, None, None] < 0, [-1, 1, 1], 1)
    rigid = rotations.affine(rotations.nearest_rotation(axes), even[:, :3, 3])
    draft = Skeleton(
        name=rigs[0].name,
        names=tuple(name for _, name in sources),
        parents=np.array([parents.get(bone, -1) for bone in range(len(sources))], np.int64),
        rest=rotations.affine(stretch, np.zeros(3)) @ rigid,
        lengths=np.array([rig.data.bones[name].length for rig, name in sources]) * length(even[:, :3, 1]),
        stretch=stretch,
    )
    arrangement = arrange_bones(draft, np.isin(np.arange(len(sources)), list(parents)))
    skeleton = replace(arrangement.skeleton, names=tuple(distinct(arrangement.skeleton.names)))
    return RigReading(skeleton, [sources[bone] for bone in arrangement.sources], arrangement.sources)


def _hierarchy(rig: types.Object, evaluator: Evaluator) -> dict[str, str | None]:
    """The kept bones and their parents."""
    bones = list(rig.data.bones)
    kept = _kept(rig, evaluator)
    parents: dict[str, str | None] = dict.fromkeys(bone.name for bone in bones if bone.name in kept)
    by_stem = {_LAYER_PREFIX.sub("", name): name for name in parents}

    def below(name: str | None, top: str) -> bool:
        while name and name != top:
            name = parents[name]
        return name == top

    def stand_in(control: types.Bone) -> str | None:
        alike = (
            c.name for c in control.children if c.name in kept and (c.head_local - control.head_local).length < 1e-5
        )
        return (
            control.name
            if control.name in kept
            else by_stem.get(_LAYER_PREFIX.sub("", control.name)) or next(alike, None)
        )

    cut_off = [bone for bone in bones if bone.name in kept and bone.parent and bone.parent.name not in kept]
    parents.update({b.name: b.parent.name for b in bones if b.name in kept and b.parent and b.parent.name in kept})
    for bone in cut_off:
        options = filter(None, [*_ending_at(bone, bones, kept), *map(stand_in, bone.parent_recursive)])
        parents[bone.name] = next((option for option in options if not below(option, bone.name)), None)
    if len(kept) < len(bones):
        roots = [name for name, parent in parents.items() if not parent]
        trunk = max(roots, key=lambda root: sum(below(name, root) for name in parents))
        for root in (root for root in roots if root != trunk):
            head = rig.data.bones[root].head_local
            others = (name for name in parents if not below(name, root))
            parents[root] = min(others, key=lambda name: (rig.data.bones[name].tail_local - head).length)
    return parents


def _ending_at(bone: types.Bone, bones: list[types.Bone], kept: set[str]) -> list[str]:
    """Kept bones whose tail is at this one's head, the most like it in name first."""
    near = 1e-3 * bone.length
    names = [other.name for other in bones if other.name in kept and (other.tail_local - bone.head_local).length < near]
    return sorted(names, key=lambda name: -SequenceMatcher(None, name, bone.name).ratio())


def _kept(rig: types.Object, evaluator: Evaluator) -> set[str]:
    """Deforming bones and sockets. A rig that has no controls keeps every bone."""
    bones = list(rig.data.bones)
    deforming = {bone.name for bone in bones if bone.use_deform}
    carrying = {child.parent_bone for child in rig.children if child.parent_type == "BONE"}
    carrying |= {getattr(c, "subtarget", "") for mesh in evaluator.objects.meshes for c in mesh.constraints}
    controls = _steering_bones(rig, evaluator) | {bone.name for bone in rig.pose.bones if bone.custom_shape}
    above_skin = {above.name for bone in bones if bone.use_deform for above in bone.parent_recursive} - deforming
    scattered = sum(bone.use_deform and bool(bone.parent) and bone.parent.name in above_skin for bone in bones)
    if not deforming or not (controls - deforming or scattered > max(2, len(deforming) // 2)):
        return {bone.name for bone in bones}
    machinery = controls | above_skin | {bone.name for bone in rig.pose.bones if bone.constraints}
    kept = deforming | (carrying & {bone.name for bone in bones})
    for bone in bones:
        on_skeleton = bone.parent and bone.parent.name in kept and not _LAYER_PREFIX.match(bone.name)
        idle = not any(member.name in machinery for member in [bone, *bone.children_recursive])
        if (on_skeleton and idle) or (is_socket(bone.name) and bone.name not in controls):
            kept.add(bone.name)
    return kept


def _steering_bones(rig: types.Object, evaluator: Evaluator) -> set[str]:
    """Bones that constraints or drivers read."""
    constraints = [constraint for bone in rig.pose.bones for constraint in bone.constraints]
    constraints += [target for constraint in constraints for target in getattr(constraint, "targets", ())]
    names = {getattr(constraint, link, "") for constraint in constraints for link in ("subtarget", "pole_subtarget")}
    for curve in (curve for block in evaluator.dependencies for curve in drivers(block)):
        for target in (t for variable in curve.driver.variables for t in variable.targets if t.id == rig):
            path = BONE_PATH.fullmatch(target.data_path)
            names.add(path[1] if path else target.bone_target)
    return names & set(rig.data.bones.keys())
