"""`avaport speak`."""

from dataclasses import dataclass
from pathlib import Path

from ...core.errors import SettingsError
from ...core.options import EVERY_OPTION, Settings
from ...core.report import Report
from ...core.steps import Steps
from ...formats import wav
from ..command import Command, flag, output, positional
from ..inputs.speech import speech_for
from ..pipeline.clip_finishing import resampling_steps
from ..pipeline.new_clips import check_clip_target, deliver_clips
from ..pipeline.registry import holds_only_motion
from ..pipeline.sources import open_humanoid
from ..steps.clips.speak import Speak
from ..steps.making.make_face import MakeFace
from ..steps.runner import run_steps


@dataclass(frozen=True, kw_only=True)
class SpeakCommand(Command):
    """Add a clip of speech, with gestures and gaze."""

    source: Path = positional("AVATAR")
    target: Path = output()
    text: str | None = flag("--text", "TEXT", "the words, with marks such as [wave] and [happy]", default=None)
    audio: Path | None = flag("--audio", "FILE", "a recording, in place of a made voice", default=None)
    voice: str | None = flag("--voice", "NAME", "one of Piper's, or its .onnx file", default=None, is_name_or_path=True)

    manual = "speech.md"
    options = EVERY_OPTION

    def run(self, settings: Settings, report: Report) -> Steps[None]:
        self._check(settings)
        destination = check_clip_target(self.target, [self.source], settings)
        sound_file = self.target.with_suffix(".wav")
        if not self.audio:
            destination.check(sound_file)
        silent = yield from open_humanoid(self.source, settings, report, motion_only=holds_only_motion(self.target))
        speech, script = yield from speech_for(silent, self.text or "", self.audio, self.voice, report)
        steps = [MakeFace(), Speak(speech, script, settings.name), *resampling_steps(settings, len(silent.clips))]
        avatar = yield from run_steps(silent, report, *steps)
        companions = {} if self.audio else {sound_file: wav.encode(speech.samples, speech.rate)}
        yield from deliver_clips(avatar, 1, destination, settings, report, companions=companions)

    def _check(self, settings: Settings) -> None:
        has_words = self.text and self.text.strip()
        if not (has_words or self.audio):
            raise SettingsError("Give the words with --text, or a recording with --audio.")
        if self.audio and self.voice:
            raise SettingsError("A recording has its own voice; leave --voice out.")
        if settings.trim or settings.loop:
            raise SettingsError("Speech would part from its sound if it were trimmed or looped; leave that out.")
