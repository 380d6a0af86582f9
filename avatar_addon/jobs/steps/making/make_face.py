"""Give a humanoid the face shapes that it lacks: those for speaking and blinking, or all of ARKit's."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ....core.report import Change, Report
from ....core.steps import Progress
from ....geometry.arrays import Array
from ....humanoid.face.expressions import with_expressions_for
from ....humanoid.face.making import MadeFace, with_full_face, with_working_face
from ....humanoid.recognition.recognise import recognise, require_humanoid
from ....model.avatar import Avatar
from ..step import Outcome, Step


@dataclass(frozen=True)
class MakeFace(Step):
    label = "Making the face"

    def apply(self, avatar: Avatar, report: Report, progress: Progress) -> Outcome:
        humanoid = recognise(avatar)
        return _outcome(avatar, with_working_face(humanoid), report) if humanoid else Outcome(avatar)


@dataclass(frozen=True)
class MakeFullFace(Step):
    markers: Mapping[str, Array] = field(default_factory=dict)
    """Landmarks that were placed by hand."""

    label = "Making the face"
    options = ("face",)

    def apply(self, avatar: Avatar, report: Report, progress: Progress) -> Outcome:
        made = with_full_face(require_humanoid(avatar), self.markers)
        if made.unsure:
            report.warn(
                f'The {", ".join(made.unsure)} of "{avatar.name}" could not be found for sure, and got no shapes. '
                "In the panel, place the face's markers by hand."
            )
        elif not avatar.triangle_count:
            report.warn(f'"{avatar.name}" has no mesh, so it got no face; give an avatar that has one.')
        elif not made.sources:
            report.findings["Made for the face"] = {"Keys": "none, since it has all of ARKit's and the visemes"}
        if made.confidence:
            report.findings["Fit of the face"] = {
                name.title(): f"{share:.0%}" for name, share in made.confidence.items()
            }
        return _outcome(avatar, made, report)


def _outcome(avatar: Avatar, made: MadeFace, report: Report) -> Outcome:
    if not made.sources:
        return Outcome(avatar)
    rows = report.findings.setdefault("Made for the face", {})
    for source in dict.fromkeys(made.sources.values()):
        rows[f"From {source}"] = ", ".join(name for name, own in made.sources.items() if own == source)
    if made.edits:
        rows["Added to the mesh"] = ", ".join(made.edits)
    result = with_expressions_for(made.avatar, list(made.sources))
    counts = len(avatar.shape_key_names), len(result.shape_key_names)
    return Outcome(result, Change("face" if made.edits else "shape_keys", *counts, is_intended=bool(made.edits)))
