"""The bone constraints of Blender's that the add-on takes for those of VRM 1.0."""

from typing import Any

import numpy as np

from ....geometry.arrays import unit
from ....model.components.component import vector
from ....model.components.constraints import Constraint, Constraints
from .targets import Targets


def constraints_of(targets: Targets) -> Constraints:
    """The first on each bone that fits. One that would close a cycle is left to the clips, as all others are."""
    items: dict[str, Constraint] = {}
    for name, bone in targets.bones.items():
        fitting = (_converted(each, bone, targets) for each in targets.rig.pose.bones[name].constraints)
        if constraint := next(filter(None, fitting), None):
            source = constraint.source
            while source in items:
                source = items[source].source
            items |= {bone: constraint} if source != bone else {}
    return Constraints(tuple(items.values()))


def _converted(rule: Any, bone: str, targets: Targets) -> Constraint | None:
    if rule.type not in {"COPY_ROTATION", "DAMPED_TRACK"} or rule.mute or rule.target != targets.rig:
        return None
    if not (source := targets.bones.get(rule.subtarget)):
        return None
    axes = unit(targets.bone_matrix(bone)[:3, :3].T)
    if rule.type == "DAMPED_TRACK":
        axis = axes["XYZ".index(rule.track_axis[-1])] * (-1 if "NEGATIVE" in rule.track_axis else 1)
        return None if rule.head_tail else Constraint(bone, source, "aim", vector(axis), rule.influence)
    used = np.flatnonzero([rule.use_x, rule.use_y, rule.use_z])
    is_inverted = np.array([rule.invert_x, rule.invert_y, rule.invert_z])[used].any()
    if (rule.mix_mode, rule.owner_space, rule.target_space) != ("ADD", "LOCAL", "LOCAL") or is_inverted:
        return None
    kind: Any = {1: "roll", 3: "rotation"}.get(len(used))
    return Constraint(bone, source, kind, vector(axes[used[0]]), rule.influence) if kind else None
