"""Turn a message's parts into one clip for each of its avatars, who take turns and look at whoever acts."""

from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np

from ...animation import mixing
from ...animation.gestures import puppet
from ...animation.retarget.retargeting import retarget
from ...animation.speech import performing
from ...animation.speech.performing import Performance
from ...animation.speech.script import Mark, Script
from ...animation.speech.utterance import Utterance
from ...core.errors import AvaportError
from ...core.options import Settings
from ...core.report import Report
from ...core.steps import Steps, offload
from ...formats.message import Message, Part, blaming
from ...geometry import rotations
from ...geometry.arrays import Array
from ...humanoid.body import facing_axes
from ...humanoid.completing import completed
from ...humanoid.recognition.recognise import recognise, require_humanoid
from ...model import edits
from ...model.avatar import Avatar
from ...model.clip import Clip
from ...model.leaps import without_calibration
from ...model.merging import merged
from ...model.posing import outline
from ...rendering import stick_figure
from ..inputs.speech import speech_for
from ..pipeline import registry
from ..pipeline.sources import open_source
from ..steps.making.make_face import MakeFace
from ..steps.runner import run_steps
from .faces import with_stated_face
from .subject import clip_called, first_clip_of, rest_pose, starter_for

_POSE_SECONDS, _APART, _TURNED_IN, _GLANCE = 2.0, 0.55, 22.0, 50.0
_SUBTITLE_LETTERS = 64


@dataclass(frozen=True)
class Turn:
    """One part of the message."""

    actor: int
    clip: Clip | None
    """None where the speech's own gestures move the body."""
    speech: Utterance | None = None
    script: Script = field(default_factory=Script)
    start: float = 0.0
    end: float = 0.0

    @property
    def performance(self) -> Performance:
        own = Performance.of(self.speech, self.script) if self.speech else Performance(0)
        return replace(own, seconds=self.end - self.start or own.seconds)


@dataclass(frozen=True)
class Staged:
    actors: list[Avatar]
    """Each in its place, with one clip."""
    turns: list[Turn]
    subtitles: list[tuple[float, float, str]]
    axes: Array


def stage(message: Message, heard: float, settings: Settings, report: Report) -> Steps[Staged]:
    """`heard` is the length of the message's own sound."""
    files, cast, turns = (
        list(dict.fromkeys([message.avatar, *(part.avatar or message.avatar for part in message.parts)])),
        [],
        [],
    )
    for file in files:
        with blaming(message.table, "avatar"):
            own = replace(
                registry.applicable(settings, file), object=message.object if file == message.avatar else None
            )
            cast.append((yield from open_source(file, own, report)))
            if len(files) > 1:
                require_humanoid(completed(cast[-1]), str(file))
    givers = dict(zip(files, cast, strict=True))
    is_alive = len(cast) > 1 or any(part.say or part.audio for part in message.parts)
    for part in message.parts:
        turns.append(
            (yield from _turn(part, files.index(part.avatar or message.avatar), cast, givers, settings, report))
        )
    spans = pairwise([0.0, *accumulate(_seconds(message, cast, turns, heard, report))])
    turns = [replace(turn, start=start, end=end) for turn, (start, end) in zip(turns, spans, strict=True)]
    actors = []
    for number, avatar in enumerate(cast):
        actor = yield from offload("Acting", lambda _: _acted(avatar, number, turns, message))  # noqa: B023
        if is_alive:
            actor = yield from run_steps(actor, report, MakeFace())
            actor = _with_speech(actor, number, turns, report)
        parts = [
            (turn.start, turn.end, part)
            for turn, part in zip(turns, message.parts, strict=True)
            if turn.actor == number
        ]
        actors.append(with_stated_face(actor, replace(message, cues=[], mouth={}) if number else message, parts))
    subtitles = [line for turn, part in zip(turns, message.parts, strict=True) for line in _subtitles(turn, part)]
    if len(actors) == 1:
        return Staged(actors, turns, subtitles, facing_axes(cast[0]))
    return Staged(_in_a_row(actors), turns, subtitles, np.eye(3))


def cast_of(staged: Staged) -> Avatar:
    """All actors as one avatar, to be filmed together."""
    return replace(reduce(merged, staged.actors), name=" and ".join(actor.name for actor in staged.actors))


def _turn(
    part: Part, actor: int, cast: list[Avatar], givers: dict[Path, Avatar], settings: Settings, report: Report
) -> Steps[Turn]:
    avatar, speech, script = cast[actor], None, Script()
    if part.say or part.audio:
        with blaming(part.table, "say" if part.say else "audio"):
            speech, script = yield from speech_for(avatar, part.say, part.audio, part.voice, report)
    giver, name = avatar, part.name
    if part.poses is not None:
        giver, name = puppet.moved_by_hand(part.poses, "Poses"), "Poses"
    elif part.file:
        with blaming(part.table, "file"):
            if givers.get(part.file) is not avatar:
                require_humanoid(completed(avatar))
            if part.file not in givers:
                givers[part.file] = yield from open_source(
                    part.file, registry.applicable(settings, part.file), report.aside()
                )
            if (giver := givers[part.file]) is not avatar:
                require_humanoid(completed(giver), str(part.file))
        if not giver.clips:
            raise part.table.fault("file", "has no clips; give a file with motion")
    elif starter := starter_for(avatar, name or "Idle") if name or speech or len(cast) > 1 else None:
        giver, name = starter, starter.clips[0].name
        if speech:
            opening = [Mark(0, "gesture", name)] * (name != "Idle")
            return Turn(actor, None, speech, replace(script, marks=(*opening, *script.marks)))
    elif speech and not name and recognise(completed(avatar)):
        return Turn(actor, None, speech, script)
    with blaming(part.table, "name"):
        usual = giver.clips[0] if part.file else first_clip_of(giver, "Idle") or rest_pose(giver)
        clip = without_calibration(usual if name is None else clip_called(giver, name))
    if giver is not avatar:
        source = giver.with_clips(clip)
        heard = report if part.file else Report()  # the puppet's fingers are no news
        (clip,) = yield from offload(
            f"Retargeting {clip.name}", lambda told: retarget(source, avatar, heard, progress=told)
        )
    if any(mark.kind != "expression" for mark in script.marks):
        report.warn(f'The clip "{clip.name}" moves the body, so the marks for gestures and gaze are left out.')
    return Turn(actor, clip, speech, replace(script, marks=tuple(m for m in script.marks if m.kind == "expression")))


def _seconds(message: Message, cast: list[Avatar], turns: list[Turn], heard: float, report: Report) -> list[float]:
    """Of each part. The last goes on until the sound ends, unless its length is stated."""
    seconds = []
    for part, turn in zip(message.parts, turns, strict=True):
        avatar, clip = cast[turn.actor], turn.clip
        usual = 0 if not clip else _POSE_SECONDS if mixing.is_pose(avatar, clip) else clip.span / avatar.fps
        seconds.append(part.seconds or max(usual, turn.performance.seconds))
        if turn.speech and turn.speech.seconds > seconds[-1] + 0.1:
            report.warn(f"The speech of {part.table.path.rstrip('.')} is cut short; leave its seconds out.")
    missing = (heard or (message.cues[-1].start if message.cues else 0)) - sum(seconds)
    if missing > 0 and not message.parts[-1].seconds:
        seconds[-1] += missing
    elif missing > 0.1:
        report.warn(
            f"The speech goes on for {missing:.1f} s after the last clip, and is cut; give a clip more seconds."
        )
    if sum(seconds) > message.longest:
        raise AvaportError(
            f'"{message.table.file}" lasts {sum(seconds):.0f} s, and the limit is {message.longest} s; split it.'
        )
    return seconds


def _acted(avatar: Avatar, number: int, turns: list[Turn], message: Message) -> Avatar:
    parts = []
    for turn in turns:
        performance, clip = turn.performance, turn.clip
        if turn.actor != number:
            glance = np.sign(turn.actor - number) * _GLANCE
            performance, clip = Performance(performance.seconds, looks=[(0.0 if turn.start else -1.0, glance, 0)]), None
        parts.append((clip or performing.body_clip(avatar, performance, "Speech"), performance.seconds))
    actor = mixing.chain(stick_figure.visible(avatar), parts, message.fps, message.blend)
    return actor.with_clips(replace(actor.clips[0], name=message.table.file.stem))


def _with_speech(actor: Avatar, number: int, turns: list[Turn], report: Report) -> Avatar:
    (clip,) = actor.clips
    times = clip.frames / actor.fps
    weights = performing.face_weights(Performance(0), times, number) if len(times) > 1 else {}
    for turn in (turn for turn in turns if turn.actor == number and turn.speech and len(times) > 1):
        during = (times >= turn.start) * ((turn.end - times) / 0.25).clip(0, 1)
        for term, values in performing.face_weights(turn.performance, times - turn.start).items():
            weights[term] = weights.get(term, 0) + values * during * (term != "blink")
    return actor.with_clips(performing.with_face(actor, clip, weights, report))


def _subtitles(turn: Turn, part: Part) -> list[tuple[float, float, str]]:
    """Speech is shown a sentence or a line at a time, unless the part states its own subtitle."""
    if "subtitle" in part.table or not turn.speech:
        return [(turn.start, turn.end, part.subtitle)] * bool(part.subtitle)
    lines: list[tuple[float, str]] = []
    for start, word in zip(turn.speech.word_starts, turn.script.words, strict=False):
        if not lines or lines[-1][1][-1] in ".!?" or len(lines[-1][1] + word) > _SUBTITLE_LETTERS:
            lines.append((min(turn.end, turn.start + max(0, start - 0.1)), word))
        else:
            lines[-1] = lines[-1][0], f"{lines[-1][1]} {word}"
    return [(start, end, text) for (start, text), (end, _) in pairwise([*lines, (turn.end, "")])]


def _in_a_row(actors: list[Avatar]) -> list[Avatar]:
    """From left to right on one floor, in metres, and turned a little towards the middle."""
    upright = [edits.transform(actor, facing_axes(actor).T, 1 / actor.metre, np.zeros(3), metre=1) for actor in actors]
    starts = [outline(actor, actor.clips[0].take(slice(1)))[0] for actor in upright]
    step, placed = _APART * max(np.ptp(points[:, 2]) for points in starts), []
    for actor, points, slot in zip(upright, starts, np.arange(len(actors)) - (len(actors) - 1) / 2, strict=True):
        turn = rotations.to_matrix(rotations.from_vector(np.radians([0, 0, -np.sign(slot) * _TURNED_IN])))
        feet = np.append(np.median(points[:, :2], axis=0), points[:, 2].min())
        placed.append(edits.transform(actor, turn, 1, np.array([slot * step, 0, 0]) - turn @ feet))
    return placed
