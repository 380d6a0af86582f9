"""Give a humanoid the mouth shapes and the blink that it lacks."""

from dataclasses import dataclass

from ....core.report import Change, Report
from ....core.steps import Progress
from ....humanoid.face.making import with_working_face
from ....humanoid.recognition.recognise import recognise
from ....model.avatar import Avatar
from ..step import Outcome, Step


@dataclass(frozen=True)
class MakeFace(Step):
    label = "Making the face"

    def apply(self, avatar: Avatar, report: Report, progress: Progress) -> Outcome:
        humanoid = recognise(avatar)
        if not humanoid:
            return Outcome(avatar)
        result, made = with_working_face(humanoid)
        if not made:
            return Outcome(result)
        rows = report.findings.setdefault("Made for the face", {})
        rows.update({name: f"from {source}" for name, source in made.items()})
        return Outcome(result, Change("shape_keys", len(avatar.shape_key_names), len(result.shape_key_names)))
