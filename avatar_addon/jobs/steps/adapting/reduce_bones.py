"""Keep fewer bones, and fit the springs to those that are left."""

from dataclasses import dataclass

import numpy as np

from ....adapt import springs
from ....adapt.bones import reduce_bones, removal_error_mm
from ....core.options import DEFAULT_TOLERANCE_MM
from ....core.report import Change, Report, listed
from ....core.steps import Progress
from ....humanoid.recognition.recognise import recognise
from ....model.avatar import Avatar
from ....model.components.constraints import Constraints
from ....model.skeleton import is_socket
from ..step import Outcome, Step


@dataclass(frozen=True)
class ReduceBones(Step):
    """Humanoid bones, sockets, those that components need and those in `pin` stay, even beyond `most`."""

    most: int
    pin: tuple[str, ...] = ()
    tolerance_mm: float = DEFAULT_TOLERANCE_MM

    label = "Removing bones"
    options = ("bones", "pin")

    def apply(self, avatar: Avatar, report: Report, progress: Progress) -> Outcome:
        if len(avatar.skeleton) <= self.most:
            return Outcome(avatar)
        tipped = springs.with_tips(avatar)
        fewer, error_mm = self._reduced(tipped, report)
        result = springs.refitted(tipped, fewer, report)
        _warn_of_lost_constraints(tipped, result, report)
        if fewer is tipped:
            return Outcome(result)
        return Outcome(result, Change("bones", len(tipped.skeleton), len(fewer.skeleton), round(error_mm, 4)))

    def _reduced(self, avatar: Avatar, report: Report) -> tuple[Avatar, float]:
        """Also its error in millimetres. Empty sockets give way only where that alone keeps every vertex in place."""
        names = avatar.skeleton.names
        staying = self._needed_bones(avatar)
        sockets = {bone for bone, name in enumerate(names) if is_socket(name)} - staying
        staying |= springs.first_joints(avatar, self.most - len(staying | sockets))
        result, error_mm = self._keeping(avatar, staying | sockets)

        empty_sockets = sockets - _weighted_bones(avatar)
        if not empty_sockets or error_mm <= self.tolerance_mm:
            return result, error_mm
        exact, exact_error_mm = self._keeping(avatar, staying | (sockets - empty_sockets))
        if len(exact.skeleton) > self.most or exact_error_mm > self.tolerance_mm:
            return result, error_mm
        gone = [names[bone] for bone in sorted(sockets) if names[bone] not in exact.skeleton.names]
        report.warn(
            f"The empty sockets {listed(gone)} were removed, since keeping them would move the skin by "
            f"{error_mm:.1f} mm. Pin them (--pin) to keep them."
        )
        return exact, exact_error_mm

    def _keeping(self, avatar: Avatar, staying: set[int]) -> tuple[Avatar, float]:
        result = reduce_bones(avatar, self.most, staying)
        return result, 0.0 if result is avatar else removal_error_mm(avatar, result)

    def _needed_bones(self, avatar: Avatar) -> set[int]:
        names = avatar.skeleton.names
        needed = {bone for bone, name in enumerate(names) if name in self.pin}
        for component in avatar.components:
            needed |= {names.index(name) for name in component.needed_bones()}
        if humanoid := recognise(avatar):
            needed |= set(humanoid.roles.values())
        return needed


def _weighted_bones(avatar: Avatar) -> set[int]:
    weighted: set[int] = set()
    for mesh in avatar.meshes:
        _, bones, _ = mesh.skin.entries()
        weighted.update(np.unique(bones).tolist())
    return weighted


def _warn_of_lost_constraints(before: Avatar, after: Avatar, report: Report) -> None:
    gone = [each.bone for each in before.component(Constraints).items if each.bone not in after.skeleton.names]
    if gone:
        report.warn(f"The bones {listed(gone)} were removed with their constraints; pin them (--pin) to keep them.")
