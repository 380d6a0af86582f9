"""Plan a composed message without rendering it. It is quick enough to be done after each edit."""

import threading
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import accumulate
from pathlib import Path

from ...animation.gestures.score import BEATS, Stroke
from ...animation.speech import script, voices
from ...animation.speech.languages import ENGLISH, language_of
from ...animation.speech.performing import LEAD_SECONDS
from ...formats.plan import Caption, PartPlan, Plan, Speech
from ...geometry.arrays import Array
from . import blocking, camera, extents, text_layout
from .lettering import Lettering

SIDE_PIXELS = 720
_SHORTEST_PART_SECONDS = 1.5
_SECONDS_AFTER_SPEECH = 0.5
_READ_LETTERS_A_SECOND = 17
"""A letter of Chinese or Japanese counts as two."""
_SECONDS_TO_NOTICE_A_CAPTION = 0.6
_KEPT_TEXTS = 1000
_LETTERING = Lettering((SIDE_PIXELS, SIDE_PIXELS))

_turns_taken = threading.Lock()
"""Neither eSpeak nor the kernel may be used by two threads, and each extent should be measured once."""


@dataclass(frozen=True)
class ComposedPart:
    """What moves the body is the poses, or else the clip's file, or else the gesture."""

    avatar: Path
    """It stands on the origin, faces forward and is in metres."""
    text: str
    speaks: bool
    gesture: str = "Idle"
    clip: Path | None = None
    poses: Array | None = None

    @property
    def has_own_motion(self) -> bool:
        return self.clip is not None or self.poses is not None


def plan_of(parts: list[ComposedPart]) -> Plan:
    with _turns_taken:
        return _plan_of(parts)


def _plan_of(parts: list[ComposedPart]) -> Plan:
    cast = list(dict.fromkeys(part.avatar for part in parts))
    actors = [cast.index(part.avatar) for part in parts]
    standing = [extents.of_motion(avatar, "Idle") for avatar in cast]
    heights = [extent.top for extent in standing]
    places = blocking.places_for([extent.half_width for extent in standing], max(heights))
    at_rest = [extent.at(place) for extent, place in zip(standing, places, strict=True)]

    shown = list(at_rest)
    planned = []
    notices = []
    for number, (part, actor, addressee) in enumerate(zip(parts, actors, blocking.addressees(actors), strict=True), 1):
        speech, own_notices = _speech_of(part)
        strokes = _strokes_of(part, speech)
        seconds = _seconds_of(part, speech, strokes)
        shown += [extent.at(places[actor]) for extent in _extents_of(part, speech, strokes)]
        within_reach = extents.of_reach(part.avatar).at(places[actor])
        planned.append(
            PartPlan(
                actor=actor,
                seconds=seconds,
                speech=speech,
                captions=_captions_of(part, speech, seconds),
                gestures=[(max(0.0, stroke.span[0]), stroke.gesture) for stroke in strokes],
                looks=_looks_of(part, actor, addressee, heights),
                posing_shot=camera.shot_of(extents.shown_points([*at_rest, within_reach])),
            )
        )
        own_notices += _LETTERING.flaws(_shown_text(part))
        notices += [f"Part {number}: {notice}" if len(parts) > 1 else notice for notice in own_notices]
    shot = camera.shot_of(extents.shown_points(shown))
    return Plan([(place.x, place.yaw) for place in places], shot, planned, notices)


@lru_cache(_KEPT_TEXTS)
def _pages(text: str) -> tuple[str, ...]:
    """An edit changes one part, so the others need not be measured again."""
    return tuple(_LETTERING.pages(text))


def _shown_text(part: ComposedPart) -> str:
    """Marks count only among words that are to be spoken. Such a text keeps its line breaks too."""
    if not part.speaks:
        return part.text
    return "\n".join(script.parse(line).text for line in part.text.splitlines())


def _speech_of(part: ComposedPart) -> tuple[Speech | None, list[str]]:
    """With the notices of what will not be heard or done."""
    words = script.parse(part.text)
    if not part.speaks or not any(map(str.isalnum, words.text)):
        return None, []
    language = language_of(words.text)
    voice = None if language == ENGLISH else voices.installed_for(language)
    if language != ENGLISH and not voice:
        return None, [f"There is no voice for {language.name} here, so these words are shown and not spoken."]
    notices = []
    if part.has_own_motion and any(mark.kind != "expression" for mark in words.marks):
        notices.append("Its own motion moves the body, so the marks for gestures and gaze are left out.")
    spoken = " ".join(map(voices.without_emoji, words.words))
    seconds = voices.usual_seconds(words.words, voice)
    return Speech(spoken, language.code, voice, LEAD_SECONDS, seconds), notices


def _strokes_of(part: ComposedPart, speech: Speech | None) -> list[Stroke]:
    """The part's gesture and those of its marks. With speech each lands on its word, as in a performance."""
    if part.has_own_motion:
        return []
    opening = [] if part.gesture == "Idle" else [Stroke(part.gesture, 0)]
    if not speech:
        return [replace(stroke, at=-stroke.span[0]) for stroke in opening]
    strokes = [replace(stroke, at=speech.start) for stroke in opening]
    words = script.parse(part.text)
    for mark in words.marks:
        if mark.kind == "gesture":
            said_before = voices.usual_seconds(words.words[: mark.word], speech.voice)
            strokes.append(Stroke(mark.name, speech.start + said_before, *mark.numbers))
    return strokes


def _seconds_of(part: ComposedPart, speech: Speech | None, strokes: list[Stroke]) -> float:
    """Long enough for its motion, and for its words to be heard or read."""
    ends = [_SHORTEST_PART_SECONDS, *(stroke.span[1] for stroke in strokes)]
    if part.poses is not None:
        ends.append(float(part.poses[-1, 0]))
    elif part.clip:
        ends.append(extents.seconds_of(part.clip))
    if speech:
        ends.append(speech.start + speech.seconds + _SECONDS_AFTER_SPEECH)
    else:
        ends.append(sum(map(_reading_seconds, _pages(_shown_text(part)))))
    return max(ends)


def _reading_seconds(page: str) -> float:
    letters = sum(2 if text_layout.is_wide(cluster[0]) else 1 for cluster in text_layout.clusters_of(page))
    return _SECONDS_TO_NOTICE_A_CAPTION + letters / _READ_LETTERS_A_SECOND


def _captions_of(part: ComposedPart, speech: Speech | None, seconds: float) -> list[Caption]:
    """They fill the part, and change as the voice or a reader gets to each."""
    pages = _pages(_shown_text(part))
    if not pages:
        return []
    if speech:
        weights = [voices.usual_seconds(page.split(), speech.voice) for page in pages]
    else:
        weights = [_reading_seconds(page) for page in pages]
    start, span = (speech.start, speech.seconds) if speech else (0.0, seconds)
    changes = [start + span * before / sum(weights) for before in accumulate(weights[:-1])]
    return [Caption(*each) for each in zip([0.0, *changes], [*changes, seconds], pages, strict=True)]


def _extents_of(part: ComposedPart, speech: Speech | None, strokes: list[Stroke]) -> list[extents.Extent]:
    if part.poses is not None:
        return [extents.of_poses(part.avatar, part.poses)]
    if part.clip:
        return [extents.of_motion(part.avatar, part.clip)]
    gestures = [stroke.gesture for stroke in strokes] + list(BEATS if speech else ())
    return [extents.of_motion(part.avatar, gesture) for gesture in gestures]


def _looks_of(part: ComposedPart, actor: int, addressee: int | None, heights: list[float]) -> list[tuple[float, float]]:
    """The others look at the actor, who looks at the addressee unless its own motion moves its head."""
    looks = []
    for each in range(len(heights)):
        partner = actor
        if each == actor:
            if addressee is None or part.has_own_motion:
                looks.append((0.0, 0.0))
                continue
            partner = addressee
        looks.append(blocking.look_at(partner, each, heights))
    return looks
