"""The bone constraints of Blender's that the add-on takes for those of VRM 1.0."""

from typing import Any

import numpy as np

from ....geometry.arrays import Array, unit
from ....model.components.component import vector
from ....model.components.constraints import Constraint, Constraints
from .targets import Targets

_KINDS_BY_AXIS_COUNT: dict[int, Any] = {1: "roll", 3: "rotation"}


def constraints_of(targets: Targets) -> Constraints:
    """The first on each bone that fits. One that would close a cycle is left to the clips, as all others are."""
    by_bone: dict[str, Constraint] = {}
    for name, bone in targets.bones.items():
        converted = (_converted(rule, bone, targets) for rule in targets.rig.pose.bones[name].constraints)
        constraint = next(filter(None, converted), None)
        if constraint and _first_source(constraint, by_bone) != bone:
            by_bone[bone] = constraint
    return Constraints(tuple(by_bone.values()))


def _first_source(constraint: Constraint, by_bone: dict[str, Constraint]) -> str:
    """The bone at the start of the chain of constraints that leads to this one."""
    source = constraint.source
    while source in by_bone:
        source = by_bone[source].source
    return source


def _converted(rule: Any, bone: str, targets: Targets) -> Constraint | None:
    if rule.type not in {"COPY_ROTATION", "DAMPED_TRACK"} or rule.mute or rule.target != targets.rig:
        return None
    source = targets.bones.get(rule.subtarget)
    if not source:
        return None
    axes = unit(targets.bone_matrix(bone)[:3, :3].T)
    if rule.type == "DAMPED_TRACK":
        return _aim(rule, bone, source, axes)
    return _roll_or_rotation(rule, bone, source, axes)


def _aim(rule: Any, bone: str, source: str, axes: Array) -> Constraint | None:
    """From a Damped Track at the source's head. `axes` are (3, 3): the bone's in world space, as rows."""
    if rule.head_tail:
        return None
    axis = axes["XYZ".index(rule.track_axis[-1])]
    if "NEGATIVE" in rule.track_axis:
        axis = -axis
    return Constraint(bone, source, "aim", vector(axis), rule.influence)


def _roll_or_rotation(rule: Any, bone: str, source: str, axes: Array) -> Constraint | None:
    """From a Copy Rotation about one axis, or all. `axes` are (3, 3): the bone's in world space, as rows."""
    used = np.flatnonzero([rule.use_x, rule.use_y, rule.use_z])
    is_inverted = np.array([rule.invert_x, rule.invert_y, rule.invert_z])[used].any()
    adds_locally = rule.mix_mode == "ADD" and rule.owner_space == "LOCAL" and rule.target_space == "LOCAL"
    kind = _KINDS_BY_AXIS_COUNT.get(len(used))
    if is_inverted or not adds_locally or not kind:
        return None
    return Constraint(bone, source, kind, vector(axes[used[0]]), rule.influence)
