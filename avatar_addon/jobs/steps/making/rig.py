"""Give a bare mesh a humanoid skeleton and weights."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ....core.report import Change, Report
from ....core.steps import Progress
from ....create.rigging import rigging
from ....geometry.arrays import Array
from ....humanoid.roles import is_finger
from ....model import edits
from ....model.avatar import Avatar
from ..step import Outcome, Step


@dataclass(frozen=True)
class Rig(Step):
    markers: Mapping[str, Array] = field(default_factory=dict)
    """(3,) by role: the places of joints that overrule the guess."""

    label = "Rigging"

    def apply(self, avatar: Avatar, report: Report, progress: Progress) -> Outcome:
        if len(avatar.skeleton):
            report.warn(
                f'"{avatar.name}" had a rig, which is replaced; its clips and springs are left out. '
                "Use retarget to add clips."
            )
        result, joints = rigging.rig(edits.keep_clips(avatar, ()), self.markers, progress)
        report.findings["Joints"] = {role: "[{:.4g}, {:.4g}, {:.4g}]".format(*place) for role, place in joints.items()}
        if not any(map(is_finger, result.skeleton.names)):
            report.findings["Hands"] = {"Fingers": "not rigged, since they are not apart"}
        return Outcome(result, Change("rig", len(avatar.skeleton), len(result.skeleton), is_intended=True))
