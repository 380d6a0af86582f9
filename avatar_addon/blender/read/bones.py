"""Choose the bones worth carrying, and join them into one skeleton.

A control rig's deforming bones often hang from controls and not from one another. Each control stands for the
deforming bone that shares its name or its place, and the skeleton is joined through those.
"""

import re
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from typing import TypeAlias

import numpy as np
from bpy import types

from ...core import limits
from ...core.names import distinct
from ...geometry import rotations
from ...geometry.arrays import Array, length
from ...model.components.inheritance import Inheritance, Inherits
from ...model.edits import arrange_bones
from ...model.skeleton import Skeleton, is_socket
from .evaluator import Evaluator
from .selection import ancestors, driver_targets, drivers
from .takes import BONE_PATH

_LAYER_PREFIX = re.compile(r"^(def|org|mch|ctrl|ctl|fk|ik)[-_.]", re.IGNORECASE)
_SAME_HEAD = 1e-5
"""The distance within which two heads coincide, in the armature's units."""
_TOUCHING_SHARE = 1e-3
"""The distance within which a tail touches a bone's head, as a share of that bone's length."""
_FEW_SCATTERED = 2
"""So many deforming bones may hang from helpers in any rig, without making it a control rig."""

_Source: TypeAlias = tuple[types.Object, str]
"""An armature, and a bone's name in it."""
_Parents: TypeAlias = dict[str, str | None]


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
    world = np.concatenate([evaluator.bone_matrices(rig) for rig in rigs])
    parents = _parent_indices(evaluator, sources)
    limits.BONES.check(len(parents), f'The armature "{rigs[0].name}"')

    # The armature's uneven scale is kept apart, so that under it every bone rests with a plain rotation.
    stretch = rotations.uneven_part(evaluator.placement(rigs[0])[:3, :3])
    unstretched = rotations.affine(np.linalg.inv(stretch), np.zeros(3)) @ world
    own_lengths = np.array([rig.data.bones[name].length for rig, name in sources])
    draft = Skeleton(
        name=rigs[0].name,
        names=tuple(name for _, name in sources),
        parents=np.array([parents.get(bone, -1) for bone in range(len(sources))], np.int64),
        rest=rotations.affine(stretch, np.zeros(3)) @ _rigid(unstretched),
        lengths=own_lengths * length(unstretched[:, :3, 1]),
        stretch=stretch,
    )
    is_kept = np.isin(np.arange(len(sources)), list(parents))
    arrangement = arrange_bones(draft, is_kept)
    skeleton = replace(arrangement.skeleton, names=tuple(distinct(arrangement.skeleton.names)))
    return RigReading(skeleton, [sources[bone] for bone in arrangement.sources], arrangement.sources)


def read_inheritance(rig: RigReading) -> Inheritance:
    """Of the bones that keep their own parent, and that no constraint poses."""
    bones = {}
    for name, parent, (owner, own_name) in zip(rig.skeleton.names, rig.skeleton.parents, rig.sources, strict=True):
        bone = owner.data.bones[own_name]
        inherits = Inherits(bone.use_inherit_rotation, bone.inherit_scale)
        keeps_parent = parent >= 0 and bone.parent and rig.sources[parent] == (owner, bone.parent.name)
        if inherits != Inherits() and keeps_parent and not owner.pose.bones[own_name].constraints:
            bones[name] = inherits
    return Inheritance(bones)


def _rigid(matrices: Array) -> Array:
    """(B, 4, 4) without scale and shear. A mirrored bone has its X axis reversed."""
    axes = matrices[:, :3, :3]
    is_mirrored = np.linalg.det(axes)[:, None, None] < 0
    unmirrored = axes * np.where(is_mirrored, [-1, 1, 1], 1)
    return rotations.affine(rotations.nearest_rotation(unmirrored), matrices[:, :3, 3])


def _parent_indices(evaluator: Evaluator, sources: list[_Source]) -> dict[int, int]:
    """Each kept bone's parent or -1, both as indices into `sources`."""
    indices = {source: index for index, source in enumerate(sources)}
    parents = {}
    for rig in evaluator.objects.rigs:
        above_roots = _carrying_bone(rig, indices)
        for name, parent in _hierarchy(rig, evaluator).items():
            parents[indices[rig, name]] = indices[rig, parent] if parent else above_roots
    return parents


def _carrying_bone(rig: types.Object, indices: dict[_Source, int]) -> int:
    """The bone of another armature from which this one hangs, or -1."""
    for obj in (rig, *ancestors(rig)):
        if obj.parent_type == "BONE":
            return indices.get((obj.parent, obj.parent_bone), -1)
    return -1


def _hierarchy(rig: types.Object, evaluator: Evaluator) -> _Parents:
    """The kept bones and their parents."""
    kept = _kept(rig, evaluator)
    kept_bones = [bone for bone in rig.data.bones if bone.name in kept]
    parents: _Parents = dict.fromkeys(bone.name for bone in kept_bones)
    orphans = []
    for bone in kept_bones:
        if bone.parent and bone.parent.name in kept:
            parents[bone.name] = bone.parent.name
        elif bone.parent:
            orphans.append(bone)

    by_stem = {_stem(name): name for name in parents}
    for bone in orphans:
        stand_ins = [_stand_in(control, kept, by_stem) for control in bone.parent_recursive]
        for candidate in (*_ending_at(bone, kept_bones), *stand_ins):
            if candidate and not _is_under(candidate, bone.name, parents):
                parents[bone.name] = candidate
                break
    if len(kept) < len(rig.data.bones):
        _join_roots(rig, parents)
    return parents


def _stem(name: str) -> str:
    return _LAYER_PREFIX.sub("", name)


def _is_under(name: str | None, top: str, parents: _Parents) -> bool:
    """Whether a bone is `top`, or descends from it."""
    while name and name != top:
        name = parents[name]
    return name == top


def _stand_in(control: types.Bone, kept: set[str], by_stem: dict[str, str]) -> str | None:
    """The kept bone that a bone stands for: itself, its namesake on another layer, or a child at the same place."""
    if control.name in kept:
        return control.name
    if namesake := by_stem.get(_stem(control.name)):
        return namesake
    for child in control.children:
        if child.name in kept and (child.head_local - control.head_local).length < _SAME_HEAD:
            return child.name
    return None


def _ending_at(bone: types.Bone, others: list[types.Bone]) -> list[str]:
    """Those of the others whose tail is at this one's head, the most like it in name first."""
    near = _TOUCHING_SHARE * bone.length
    names = [other.name for other in others if (other.tail_local - bone.head_local).length < near]
    return sorted(names, key=lambda name: -SequenceMatcher(None, name, bone.name).ratio())


def _join_roots(rig: types.Object, parents: _Parents) -> None:
    """Hang each root but that of the largest tree from the nearest tail outside its own tree."""
    bones = rig.data.bones

    def tree_size(root: str) -> int:
        return sum(_is_under(name, root, parents) for name in parents)

    roots = [name for name, parent in parents.items() if not parent]
    roots.remove(max(roots, key=tree_size))
    for root in roots:
        head = bones[root].head_local
        outside = [name for name in parents if not _is_under(name, root, parents)]
        parents[root] = min(outside, key=lambda name: (bones[name].tail_local - head).length)


def _kept(rig: types.Object, evaluator: Evaluator) -> set[str]:
    """Deforming bones, sockets, and idle bones that hang from those. A rig that has no controls keeps every bone."""
    bones = list(rig.data.bones)
    names = {bone.name for bone in bones}
    deforming_bones = [bone for bone in bones if bone.use_deform]
    deforming = {bone.name for bone in deforming_bones}
    controls = _steering_bones(rig, evaluator) | {bone.name for bone in rig.pose.bones if bone.custom_shape}
    helpers = {above.name for bone in deforming_bones for above in bone.parent_recursive} - deforming

    scattered = [bone for bone in deforming_bones if bone.parent and bone.parent.name in helpers]
    is_mostly_scattered = len(scattered) > max(_FEW_SCATTERED, len(deforming) // 2)
    is_control_rig = bool(controls - deforming) or is_mostly_scattered
    if not deforming or not is_control_rig:
        return names

    machinery = controls | helpers | {bone.name for bone in rig.pose.bones if bone.constraints}
    kept = deforming | (_bones_with_objects(rig, evaluator) & names)
    for bone in bones:
        is_on_skeleton = bone.parent and bone.parent.name in kept and not _LAYER_PREFIX.match(bone.name)
        is_idle = not any(member.name in machinery for member in [bone, *bone.children_recursive])
        is_free_socket = is_socket(bone.name) and bone.name not in controls
        if (is_on_skeleton and is_idle) or is_free_socket:
            kept.add(bone.name)
    return kept


def _bones_with_objects(rig: types.Object, evaluator: Evaluator) -> set[str]:
    """The names of bones that objects hang from, or that the meshes' constraints follow."""
    names = {child.parent_bone for child in rig.children if child.parent_type == "BONE"}
    for mesh in evaluator.objects.meshes:
        names.update(getattr(constraint, "subtarget", "") for constraint in mesh.constraints)
    return names


def _steering_bones(rig: types.Object, evaluator: Evaluator) -> set[str]:
    """Bones that constraints or drivers read."""
    constraints = [constraint for bone in rig.pose.bones for constraint in bone.constraints]
    constraints += [target for constraint in constraints for target in getattr(constraint, "targets", ())]
    names = {getattr(constraint, link, "") for constraint in constraints for link in ("subtarget", "pole_subtarget")}
    curves = [curve for block in evaluator.dependencies for curve in drivers(block)]
    for curve in curves:
        for target in driver_targets(curve):
            if target.id == rig:
                path = BONE_PATH.fullmatch(target.data_path)
                names.add(path["bone"] if path else target.bone_target)
    return names & set(rig.data.bones.keys())
