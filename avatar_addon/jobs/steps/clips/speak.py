"""Add a clip in which the avatar speaks, with gestures and gaze."""

from dataclasses import dataclass

from ....animation.speech import performing
from ....animation.speech.performing import Performance
from ....animation.speech.script import Script
from ....animation.speech.utterance import Utterance
from ....core.names import free_name
from ....core.report import Change, Report
from ....core.steps import Progress
from ....model.avatar import Avatar
from ..step import Outcome, Step

_MOST_LETTERS_REPORTED = 200


@dataclass(frozen=True)
class Speak(Step):
    """The speech becomes the last clip. It moves the face that the avatar has, so `MakeFace` comes first."""

    speech: Utterance
    script: Script
    name: str | None = None

    label = "Acting"
    options = ("name",)
    changes_only_clips = True

    def apply(self, avatar: Avatar, report: Report, progress: Progress) -> Outcome:
        performance = Performance.of(self.speech, self.script)
        name = free_name(self.name or "Speech", (clip.name for clip in avatar.clips))
        body_clip = performing.body_clip(avatar, performance, name)
        face_weights = performing.face_weights(performance, body_clip.frames / avatar.fps)
        clip = performing.with_face(avatar, body_clip, face_weights, report)

        report.findings["Speech"] = {
            "Words": self.script.text[:_MOST_LETTERS_REPORTED],
            "Length": f"{self.speech.seconds:.2f} s",
        }
        strokes = sorted(performance.strokes, key=lambda stroke: stroke.at)
        report.findings["Gestures"] = {f"{stroke.at:.2f} s": stroke.gesture for stroke in strokes}
        result = avatar.with_clips(*avatar.clips, clip)
        return Outcome(result, Change("new_clips", len(avatar.clips), len(result.clips), is_intended=True))
