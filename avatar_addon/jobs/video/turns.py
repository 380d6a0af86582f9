"""Turn each part of a message into a turn: who acts, with what clip and speech, and from when to when."""

from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np

from ...animation import mixing
from ...animation.gestures import puppet, score
from ...animation.retarget.retargeting import retarget
from ...animation.speech.performing import Performance
from ...animation.speech.script import Mark, Script
from ...animation.speech.utterance import Utterance
from ...core.errors import AvaportError
from ...core.options import Settings
from ...core.report import Report
from ...core.steps import Steps, offload
from ...formats.message import Message, Part, blaming
from ...geometry.arrays import Array
from ...humanoid.completing import completed
from ...humanoid.recognition.any_plan import require_figure, require_one_plan
from ...humanoid.recognition.recognise import recognise
from ...model.avatar import Avatar
from ...model.clip import Clip
from ...model.leaps import without_calibration
from ..inputs.speech import NoVoiceError, speech_for
from ..pipeline import registry
from ..pipeline.sources import open_source
from .subject import clip_called, first_clip_of, rest_pose, starter_name_for

_POSE_SECONDS = 2.0
"""How long a clip without motion is held."""
_UNNOTICED_CUT_SECONDS = 0.1


@dataclass(frozen=True)
class Turn:
    """One part of the message."""

    actor: int
    """Its place in the cast."""
    clip: Clip | None
    """None where Avaport's own gestures move the body."""
    speech: Utterance | None = None
    script: Script = field(default_factory=Script)
    start: float = 0.0
    end: float = 0.0
    """In seconds. Both are 0 until the turns are timed."""
    gesture: str | None = None
    """One of the starter set, which fills a turn without speech."""
    repeats: bool = True
    """Whether that gesture is made again until the turn ends."""

    @property
    def name(self) -> str:
        return self.clip.name if self.clip else self.gesture or "Speech"

    @property
    def performance(self) -> Performance:
        seconds = self.end - self.start
        own = Performance.of(self.speech, self.script) if self.speech else Performance(0)
        if self.gesture:
            strokes = score.repeated(self.gesture, seconds if self.repeats else None)
            own = Performance(strokes[-1].span[1], strokes=strokes)
        return replace(own, seconds=seconds or own.seconds)


def plan_turns(
    message: Message, cast: dict[Path, Avatar], sound_seconds: float, settings: Settings, report: Report
) -> Steps[list[Turn]]:
    """One for each part. `cast` has the actors by their files, and `sound_seconds` is of the message's own sound."""
    files = list(cast)
    avatars = list(cast.values())
    opened = dict(cast)
    turns = []
    for part in message.parts:
        actor = files.index(part.avatar or message.avatar)
        turn = yield from _plan_turn(part, actor, avatars, opened, settings, report)
        turns.append(turn)
    durations = _durations(message, avatars, turns, sound_seconds, report)
    spans = pairwise([0.0, *accumulate(durations)])
    return [replace(turn, start=start, end=end) for turn, (start, end) in zip(turns, spans, strict=True)]


def _plan_turn(
    part: Part, actor: int, cast: list[Avatar], opened: dict[Path, Avatar], settings: Settings, report: Report
) -> Steps[Turn]:
    """The motion comes from the part's poses, from its file, from a starter gesture, or from the avatar's own clips."""
    avatar = cast[actor]
    speech, script = yield from _make_speech(part, avatar, report)
    source = avatar
    clip_name = part.name
    if part.poses is not None:
        clip_name = "Poses"
        source = puppet.moved_by_hand(_held(part.poses, part.seconds or _speech_seconds(speech, script)), clip_name)
    elif part.file:
        source = yield from _open_motion(part, part.file, avatar, opened, settings, report)
    elif part.name or part.say or speech or len(cast) > 1:
        gesture = starter_name_for(avatar, part.name or "Idle")
        if gesture and speech:
            return Turn(actor, None, speech, _opening_with(gesture, script))
        if gesture:
            return Turn(actor, None, gesture=gesture, repeats=not part.plan)
        if speech and not part.name and recognise(completed(avatar)):
            return Turn(actor, None, speech, script)

    clip = _chosen_clip(part, source, clip_name)
    if source is not avatar:
        motion_report = report if part.file else Report()  # the puppet's fingers are no news
        clip = yield from _retarget(
            source.with_clips(clip), avatar, motion_report, in_place=bool(part.plan and part.file)
        )
    expressions = tuple(mark for mark in script.marks if mark.kind == "expression")
    if len(expressions) < len(script.marks):
        report.warn(f'The clip "{clip.name}" moves the body, so the marks for gestures and gaze are left out.')
    return Turn(actor, clip, speech, replace(script, marks=expressions))


def _make_speech(part: Part, avatar: Avatar, report: Report) -> Steps[tuple[Utterance | None, Script]]:
    if not (part.say or part.audio):
        return None, Script()
    seconds = part.plan.speech.seconds if part.plan and part.plan.speech else None
    with blaming(part.table, "say" if part.say else "audio"):
        try:
            return (yield from speech_for(avatar, part.say, part.audio, part.voice, report, seconds))
        except NoVoiceError as error:
            report.warn(f"{error} The words are only shown.")
            return None, Script()


def _speech_seconds(speech: Utterance | None, script: Script) -> float:
    return Performance.of(speech, script).seconds if speech else 0


def _held(poses: Array, seconds: float) -> Array:
    """(N, 7) rows that stay in their last pose until that second, so that a recording is not played again."""
    if seconds <= poses[-1, 0]:
        return poses
    return np.vstack([poses, [seconds, *poses[-1, 1:]]])


def _open_motion(
    part: Part, file: Path, avatar: Avatar, opened: dict[Path, Avatar], settings: Settings, report: Report
) -> Steps[Avatar]:
    """The file is added to those that are `opened`. Unless it is the avatar's own, both must have one body plan."""
    with blaming(part.table, "file"):
        if opened.get(file) is not avatar:
            require_figure(avatar)
        if file not in opened:
            own_settings = replace(registry.applicable(settings, file), bone_map=None)
            opened[file] = yield from open_source(file, own_settings, report.aside())
        source = opened[file]
        if source is not avatar:
            require_one_plan(require_figure(source, str(file)), require_figure(avatar))
    if not source.clips:
        raise part.table.fault("file", "has no clips; give a file with motion")
    return source


def _opening_with(gesture: str, script: Script) -> Script:
    if gesture == "Idle":
        return script
    return replace(script, marks=(Mark(0, "gesture", gesture), *script.marks))


def _chosen_clip(part: Part, source: Avatar, name: str | None) -> Clip:
    with blaming(part.table, "name"):
        if name is not None:
            clip = clip_called(source, name)
        elif part.file:
            clip = source.clips[0]
        else:
            clip = first_clip_of(source, "Idle") or rest_pose(source)
        return without_calibration(clip)


def _retarget(source: Avatar, avatar: Avatar, report: Report, *, in_place: bool) -> Steps[Clip]:
    """`source` has one clip."""
    label = f"Retargeting {source.clips[0].name}"
    (clip,) = yield from offload(
        label, lambda progress: retarget(source, avatar, report, in_place=in_place, progress=progress)
    )
    return clip


def _durations(
    message: Message, cast: list[Avatar], turns: list[Turn], sound_seconds: float, report: Report
) -> list[float]:
    """The seconds of each part. The last goes on until the sound ends, unless its length is stated."""
    durations = []
    for part, turn in zip(message.parts, turns, strict=True):
        clip_seconds = _clip_seconds(cast[turn.actor], turn.clip)
        seconds = part.seconds or max(clip_seconds, turn.performance.seconds)
        if turn.speech and turn.speech.seconds > seconds + _UNNOTICED_CUT_SECONDS:
            report.warn(f"The speech of {part.table.path.rstrip('.')} is cut short; leave its seconds out.")
        durations.append(seconds)

    last_cue = message.cues[-1].start if message.cues else 0
    missing = (sound_seconds or last_cue) - sum(durations)
    if missing > 0 and not message.parts[-1].seconds:
        durations[-1] += missing
    elif missing > _UNNOTICED_CUT_SECONDS:
        report.warn(
            f"The speech goes on for {missing:.1f} s after the last clip, and is cut; give a clip more seconds."
        )
    total = sum(durations)
    if total > message.longest:
        raise AvaportError(
            f'"{message.table.file}" lasts {total:.0f} s, and the limit is {message.longest} s; split it.'
        )
    return durations


def _clip_seconds(avatar: Avatar, clip: Clip | None) -> float:
    if not clip:
        return 0
    return _POSE_SECONDS if mixing.is_pose(avatar, clip) else clip.span / avatar.fps
