"""Turn a message's parts into one clip for each of its avatars, who take turns and listen to each other."""

from dataclasses import dataclass, replace
from functools import partial, reduce
from pathlib import Path

import numpy as np

from ...animation import mixing
from ...animation.speech import performing
from ...animation.speech.performing import Performance
from ...core.options import Settings
from ...core.report import Report
from ...core.steps import Progress, Steps, offload
from ...formats.message import Message, blaming
from ...geometry.arrays import Array
from ...humanoid.body import facing_axes
from ...humanoid.completing import completed
from ...humanoid.recognition.recognise import require_humanoid
from ...model import edits
from ...model.avatar import Avatar
from ...model.clip import Clip
from ...model.merging import merged
from ...model.posing import outline
from ...rendering import stick_figure
from ..pipeline import registry
from ..pipeline.sources import open_source
from ..steps.making.make_face import MakeFace
from ..steps.runner import run_steps
from . import blocking
from .faces import with_stated_face
from .subject import with_swing
from .subtitles import Subtitle, subtitles_of
from .turns import Turn, plan_turns

_EYES_UP_THE_HEAD = 0.4
"""As a share of the way from the head's joint to the avatar's top."""
_OPENING_LOOK_SECONDS = -1.0
"""Before the video starts, so that on its first frame the actors have already turned to each other."""
_REACTION_SECONDS = 0.4
"""From the start of a turn until a listener looks at whoever has begun it."""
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
    eye_heights = [_eye_height(avatar) for avatar in cast.values()] if len(cast) > 1 else []

    actors = []
    for number, avatar in enumerate(cast.values()):
        performances = _performances(number, turns, eye_heights)
        actor = yield from offload("Acting", partial(_with_body_clip, avatar, number, turns, performances, message))
        if is_conversation:
            actor = yield from run_steps(actor, report, MakeFace())
            actor = _with_live_face(actor, number, turns, report)
        actors.append(_with_own_stated_face(actor, number, turns, message))

    subtitles = []
    for turn, part in zip(turns, message.parts, strict=True):
        subtitles += subtitles_of(turn, part)
    if message.plan:
        return Staged(_in_places(actors, message.plan.places), turns, subtitles, np.eye(3))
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


def _eye_height(avatar: Avatar) -> float:
    """About how many metres its eyes are above its soles."""
    humanoid = require_humanoid(completed(avatar))
    up = humanoid.axes[:, 2]
    levels = outline(avatar)[0] @ up
    head = humanoid.at("head") @ up
    return float(head + _EYES_UP_THE_HEAD * (levels.max() - head) - levels.min()) / avatar.metre


def _performances(number: int, turns: list[Turn], eye_heights: list[float]) -> list[Performance]:
    """What an actor does in each turn: it acts towards its addressee, or it listens to whoever acts.

    Its looks run on from turn to turn, so that its head does not swing back between them.
    """
    performances = []
    looks: list[tuple[float, float, float]] = []
    for turn, addressee in zip(turns, blocking.addressees([turn.actor for turn in turns]), strict=True):
        is_own = turn.actor == number
        performance = turn.performance if is_own else turn.performance.heard()
        partner = addressee if is_own else turn.actor
        yaw, pitch = (0.0, 0.0) if partner is None else blocking.look_at(partner, number, eye_heights)
        looks.append((turn.start + _REACTION_SECONDS if turn.start else _OPENING_LOOK_SECONDS, yaw, pitch))
        looks += [(turn.start + at, left, down) for at, left, down in performance.looks]
        own_looks = [(at - turn.start, left, down) for at, left, down in looks]
        performances.append(replace(performance, looks=own_looks, start=turn.start, seed=number))
    return performances


def _with_body_clip(
    avatar: Avatar,
    number: int,
    turns: list[Turn],
    performances: list[Performance],
    message: Message,
    progress: Progress,
) -> Avatar:
    """The actor with one clip for the whole message. There is a performance for each turn."""
    parts: list[tuple[Clip, float]] = []
    for turn, performance in zip(turns, performances, strict=True):
        progress(len(parts) / len(turns))
        own_clip = turn.clip if turn.actor == number else None
        parts.append((own_clip or performing.body_clip(avatar, performance, turn.name), performance.seconds))
    actor = mixing.chain(stick_figure.visible(avatar), parts, message.fps, message.blend, stays=bool(message.plan))
    return actor.with_clips(replace(with_swing(actor, actor.clips[0]), name=message.table.file.stem))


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


def _in_places(actors: list[Avatar], places: list[tuple[float, float]]) -> list[Avatar]:
    """As a plan has them. They are the library's, and so stand on the origin and face forward."""
    return [
        edits.transform(actor, blocking.Place(x, yaw).rotation, 1, np.array([x, 0, 0]))
        for actor, (x, yaw) in zip(actors, places, strict=True)
    ]


def _in_a_row(actors: list[Avatar]) -> list[Avatar]:
    """From left to right on one floor, in metres, and turned towards the middle."""
    upright = [edits.transform(actor, facing_axes(actor).T, 1 / actor.metre, np.zeros(3), metre=1) for actor in actors]
    first_outlines = [outline(actor, actor.clips[0].take(slice(1)))[0] for actor in upright]
    tallest = max(np.ptp(points[:, 2]) for points in first_outlines)
    middles = [np.median(points[:, :2], axis=0) for points in first_outlines]
    half_widths = [np.abs(points[:, 0] - x).max() for points, (x, _) in zip(first_outlines, middles, strict=True)]
    places = blocking.places_for(half_widths, tallest)
    placed = []
    for actor, points, middle, place in zip(upright, first_outlines, middles, places, strict=True):
        rotation = place.rotation
        feet = np.append(middle, points[:, 2].min())
        placed.append(edits.transform(actor, rotation, 1, np.array([place.x, 0, 0]) - rotation @ feet))
    return placed
