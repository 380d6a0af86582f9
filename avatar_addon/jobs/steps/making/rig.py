"""Give a bare mesh a skeleton and weights."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ....core.report import Change, Report, listed
from ....core.steps import Progress
from ....create.rigging import rigging
from ....geometry.arrays import Array
from ....humanoid.roles import is_finger
from ....model import edits
from ....model.avatar import Avatar
from ..step import Outcome, Step

_UPRIGHT_COSINE = 0.5


@dataclass(frozen=True)
class Rig(Step):
    markers: Mapping[str, Array] = field(default_factory=dict)
    """(3,) by role: the places of joints that overrule the guess."""
    up: Array | None = None
    """(3,) the way that is up on the mesh, if the user has said."""

    label = "Rigging"

    def apply(self, avatar: Avatar, report: Report, progress: Progress) -> Outcome:
        if len(avatar.skeleton):
            report.warn(
                f'"{avatar.name}" had a rig, which is replaced; its clips and springs are left out. '
                "Use retarget to add clips."
            )
        rigged = rigging.rig(edits.keep_clips(avatar, ()), self.markers, progress, self.up)
        found = rigged.found
        skeleton = rigged.avatar.skeleton
        rows: dict[str, str] = {"Body": found.plan}
        if self.up is None and found.axes[2, 2] < _UPRIGHT_COSINE:
            rows["Stood up"] = "since it lay on its side or stood on its head; --up overrules that"
        if rigged.chains:
            rows["Chains"] = ", ".join(name.removesuffix("1").removesuffix("_") for name in rigged.chains)
        if found.plan == "humanoid" and not any(map(is_finger, skeleton.names)):
            rows["Fingers"] = "not rigged, since they are not apart"
        report.findings["Rig"] = rows
        report.findings["Joints"] = {role: "[{:.4g}, {:.4g}, {:.4g}]".format(*at) for role, at in found.joints.items()}
        unused = [name for name in self.markers if name.removesuffix("End") not in skeleton.names]
        if unused:
            report.warn(f"The markers {listed(unused)} were not used, since the rig has no such joints.")
        if rigged.doubts:
            doubts = "; ".join(f"{name} {doubt}" for name, doubt in rigged.doubts.items())
            report.warn(
                f"The rig is doubtful: {doubts}. Move those joints with --markers, or hold the limbs further apart."
            )
        return Outcome(rigged.avatar, Change("rig", len(avatar.skeleton), len(skeleton), is_intended=True))
