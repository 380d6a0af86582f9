"""Make hair, skirts, tails, ears and ribbons swing."""

from dataclasses import dataclass

from ....core.report import Change, Report
from ....core.steps import Progress
from ....create.springs.springing import sprung
from ....humanoid.recognition.recognise import recognise
from ....model.avatar import Avatar
from ....model.components.springs import Springs
from ..step import Outcome, Step


@dataclass(frozen=True)
class AddSprings(Step):
    is_asked_for: bool = True
    """Unasked, as for a VRM, it adds no bones and says nothing where it finds none."""

    label = "Tuning the springs"
    options = ("springs",)

    def apply(self, avatar: Avatar, report: Report, progress: Progress) -> Outcome:
        made = sprung(avatar, recognise(avatar), may_add_bones=self.is_asked_for)
        before, after = (len(each.component(Springs).chains) for each in (avatar, made.avatar))
        if not made.behaviour:
            if self.is_asked_for and before:
                report.findings["New springs"] = {"Chains": "none, since all that could swing does already"}
            elif self.is_asked_for:
                report.warn(
                    f'Nothing was found to swing on "{avatar.name}". Put hair, skirt, tail, ear or ribbon into the '
                    "names of such bones, or choose them in the panel Expressions and Springs."
                )
            return Outcome(avatar)
        new_bones = len(made.avatar.skeleton) - len(avatar.skeleton)
        rows = {"Chains": ", ".join(f"{count} {kind}" for kind, count in made.kinds.items())}
        if not self.is_asked_for:
            rows["Chains"] += ", since it had such bones and no springs"
        if new_bones:
            rows["Bones added"] = str(new_bones)
        rows["Still after a jump"] = f"in {made.behaviour.settling_seconds:.1f} s"
        rows["Deepest in a collider"] = f"{made.behaviour.depth_mm:.0f} mm"
        report.findings["New springs"] = rows
        return Outcome(made.avatar, Change("springs", before, after, is_intended=bool(new_bones)))
