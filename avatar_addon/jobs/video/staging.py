"""Turn a message's parts into one clip for each of its avatars, who take turns and look at whoever acts."""

from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path

import numpy as np

from ...animation import mixing
from ...animation.speech import performing
from ...animation.speech.performing import Performance
from ...core.options import Settings
from ...core.report import Report
from ...core.steps import Steps, offload
from ...formats.message import Message, blaming
from ...geometry import rotations
from ...geometry.arrays import Array
from ...humanoid.body import facing_axes
from ...humanoid.completing import completed
from ...humanoid.recognition.recognise import require_humanoid
from ...model import edits
from ...model.avatar import Avatar
from ...model.merging import merged
from ...model.posing import outline
from ...rendering import stick_figure
from ..pipeline import registry
from ..pipeline.sources import open_source
from ..steps.making.make_face import MakeFace
from ..steps.runner import run_steps
from .faces import with_stated_face
from .subtitles import Subtitle, subtitles_of
from .turns import Turn, plan_turns

_SPACING = 0.55
"""Between neighbours in the row, as a share of the tallest one's height."""
_TURNED_IN_DEGREES = 22.0
_GLANCE_DEGREES = 50.0
_OPENING_GLANCE_SECONDS = -1.0
"""Before the video starts, so that on its first frame the listeners have already turned."""
_FACE_RELEASE_SECONDS = 0.25
"""A speaker's face relaxes over so long, up to the end of the turn."""


@dataclass(frozen=True)
class Staged:
    actors: list[Avatar]
    """Each in its place, with one clip."""
    turns: list[Turn]
    subtitles: list[Subtitle]
    axes: Array
    """(3, 3) whose columns are the cast's left, back and up."""


def stage(message: Message, sound_seconds: float, settings: Settings, report: Report) -> Steps[Staged]:
    """`sound_seconds` is the length of the message's own sound."""
    cast = yield from _open_cast(message, settings, report)
    turns = yield from plan_turns(message, cast, sound_seconds, settings, report)
    has_speech = any(part.say or part.audio for part in message.parts)
    is_conversation = len(cast) > 1 or has_speech

    actors = []
    for number, avatar in enumerate(cast.values()):
        actor = yield from offload("Acting", lambda _: _with_body_clip(avatar, number, turns, message))  # noqa: B023
        if is_conversation:
            actor = yield from run_steps(actor, report, MakeFace())
            actor = _with_live_face(actor, number, turns, report)
        actors.append(_with_own_stated_face(actor, number, turns, message))

    subtitles = []
    for turn, part in zip(turns, message.parts, strict=True):
        subtitles += subtitles_of(turn, part)
    if len(actors) == 1:
        return Staged(actors, turns, subtitles, facing_axes(cast[message.avatar]))
    return Staged(_in_a_row(actors), turns, subtitles, np.eye(3))


def cast_of(staged: Staged) -> Avatar:
    """All actors as one avatar, to be filmed together."""
    return replace(reduce(merged, staged.actors), name=" and ".join(actor.name for actor in staged.actors))


def _open_cast(message: Message, settings: Settings, report: Report) -> Steps[dict[Path, Avatar]]:
    """By their files, with the message's own avatar first. Only humanoids can look at each other."""
    named = [part.avatar for part in message.parts if part.avatar]
    files = dict.fromkeys([message.avatar, *named])
    cast = {}
    for file in files:
        object_name = message.object if file == message.avatar else None
        bone_map = settings.bone_map if file == message.avatar else None
        with blaming(message.table, "avatar"):
            own_settings = replace(registry.applicable(settings, file), object=object_name, bone_map=bone_map)
            cast[file] = yield from open_source(file, own_settings, report)
            if len(files) > 1:
                require_humanoid(completed(cast[file]), str(file))
    return cast


def _with_body_clip(avatar: Avatar, number: int, turns: list[Turn], message: Message) -> Avatar:
    """The actor with one clip for the whole message: it acts in its own turns, and listens in the others."""
    parts = []
    for turn in turns:
        if turn.actor == number:
            performance = turn.performance
            clip = turn.clip or performing.body_clip(avatar, performance, "Speech")
        else:
            performance = _listening(turn, number)
            clip = performing.body_clip(avatar, performance, "Speech")
        parts.append((clip, performance.seconds))
    actor = mixing.chain(stick_figure.visible(avatar), parts, message.fps, message.blend)
    return actor.with_clips(replace(actor.clips[0], name=message.table.file.stem))


def _listening(turn: Turn, listener: int) -> Performance:
    start = 0.0 if turn.start else _OPENING_GLANCE_SECONDS
    degrees_left = np.sign(turn.actor - listener) * _GLANCE_DEGREES
    return Performance(turn.performance.seconds, looks=[(start, degrees_left, 0)])


def _with_live_face(actor: Avatar, number: int, turns: list[Turn], report: Report) -> Avatar:
    (clip,) = actor.clips
    times = clip.frames / actor.fps
    weights = _face_weights(number, turns, times) if len(times) > 1 else {}
    return actor.with_clips(performing.with_face(actor, clip, weights, report))


def _face_weights(number: int, turns: list[Turn], times: Array) -> dict[str, Array]:
    """(F,) weights by shared term, at (F,) seconds: blinks throughout, and lips and expressions in its own turns."""
    weights = performing.face_weights(Performance(0), times, seed=number)
    for turn in turns:
        if turn.actor != number or not turn.speech:
            continue
        release = ((turn.end - times) / _FACE_RELEASE_SECONDS).clip(0, 1)
        envelope = np.where(times >= turn.start, release, 0)
        for term, values in performing.face_weights(turn.performance, times - turn.start).items():
            if term != "blink":
                weights[term] = weights.get(term, 0) + values * envelope
    return weights


def _with_own_stated_face(actor: Avatar, number: int, turns: list[Turn], message: Message) -> Avatar:
    """The mouth cues are for the first actor alone."""
    own_parts = []
    for turn, part in zip(turns, message.parts, strict=True):
        if turn.actor == number:
            own_parts.append((turn.start, turn.end, part))
    if number > 0:
        message = replace(message, cues=[], mouth={})
    return with_stated_face(actor, message, own_parts)


def _in_a_row(actors: list[Avatar]) -> list[Avatar]:
    """From left to right on one floor, in metres, and turned a little towards the middle."""
    upright = [edits.transform(actor, facing_axes(actor).T, 1 / actor.metre, np.zeros(3), metre=1) for actor in actors]
    first_outlines = [outline(actor, actor.clips[0].take(slice(1)))[0] for actor in upright]
    tallest = max(np.ptp(points[:, 2]) for points in first_outlines)
    spacing = _SPACING * tallest
    slots = np.arange(len(actors)) - (len(actors) - 1) / 2
    placed = []
    for actor, points, slot in zip(upright, first_outlines, slots, strict=True):
        yaw = -np.sign(slot) * _TURNED_IN_DEGREES
        rotation = rotations.to_matrix(rotations.from_vector(np.radians([0, 0, yaw])))
        feet = np.append(np.median(points[:, :2], axis=0), points[:, 2].min())
        place = np.array([slot * spacing, 0, 0])
        placed.append(edits.transform(actor, rotation, 1, place - rotation @ feet))
    return placed
