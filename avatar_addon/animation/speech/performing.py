"""A humanoid acts a speech: lips, gestures, expressions, gaze, blinks and breath."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from ...core.report import Report, listed
from ...geometry.arrays import Array
from ...geometry.signals import fade
from ...humanoid.completing import completed
from ...humanoid.face.mixes import mixes_of
from ...humanoid.recognition.recognise import require_humanoid
from ...model.avatar import Avatar
from ...model.clip import Clip, ShapeTrack
from ...model.components.acting import Act, Curve
from .. import acting
from ..gestures import puppet, score
from ..gestures.score import Stroke
from ..retarget.retargeting import retarget
from .lips import visemes_of
from .script import Script
from .utterance import Utterance

LEAD_SECONDS = 0.6
"""The silence before made speech, in which a first gesture is prepared."""
_BEAT_APART, _TAIL_SECONDS = 1.3, 0.3
_HEAD_SHARE, _EYE_GAIN = 0.75, 3.5  # a gaze's ranges turn the eyes by about a quarter of the angle


@dataclass(frozen=True)
class Performance:
    """Its times are seconds from the start of the sound."""

    seconds: float
    speech: Utterance | None = None
    strokes: list[Stroke] = field(default_factory=list)
    feelings: list[tuple[float, str, float]] = field(default_factory=list)
    looks: list[tuple[float, float, float]] = field(default_factory=list)
    """From each time on: degrees to the left, and down."""

    @staticmethod
    def of(speech: Utterance, script: Script) -> "Performance":
        marks = [(speech.stress_of(min(mark.word, len(speech.word_starts))), mark) for mark in script.marks]
        strokes = [Stroke(mark.name, at, *mark.numbers) for at, mark in marks if mark.kind == "gesture"]
        strokes += _beats(speech, script, strokes)
        return Performance(
            max([speech.seconds + _TAIL_SECONDS, *(stroke.span[1] for stroke in strokes)]),
            speech,
            strokes,
            [(at, mark.name, (*mark.numbers, 0.8)[0]) for at, mark in marks if mark.kind == "expression"],
            [(at, mark.numbers[0], mark.numbers[1]) for at, mark in marks if mark.kind == "look"],
        )


def _beats(speech: Utterance, script: Script, marked: list[Stroke]) -> list[Stroke]:
    """On the most prominent stressed vowels, where the hands are free. Short words are seldom the point."""
    if speech.phones:
        starts = np.array([phone.start for phone in speech.phones if phone.is_stressed])
        sizes = np.array([0, *map(len, script.words)])[np.searchsorted(speech.word_starts, starts, "right")]
    else:
        starts, sizes = np.arange(0, speech.seconds, 0.05), np.array(6)
    weights, beats = speech.loudness_at(starts + 0.05) * sizes.clip(1, 6) / 6, list[float]()
    for at in starts[[row for row in np.argsort(-weights, kind="stable") if weights[row] > 0.45]].tolist():
        start, end = Stroke(score.BEATS[0], at).span
        is_free = all(end - 0.3 < stroke.span[0] or start + 0.3 > stroke.span[1] for stroke in marked)
        beats += [at] * (is_free and start >= 0 and all(abs(at - other) > _BEAT_APART for other in beats))
    return [Stroke(score.BEATS[number % 3 == 2], at) for number, at in enumerate(sorted(beats))]


def _followed(times: Array, changes: list[tuple[float, float, float]], early: float, seconds: float) -> Array:
    """(F, 2) from 0 to each new pair of values."""
    values = np.zeros((len(times), 2))
    for at, *goal in sorted(changes):
        share = fade(times, at - early, at - early + seconds)[:, None]
        values += share * (goal - values)
    return values


def body_clip(avatar: Avatar, performance: Performance, name: str) -> Clip:
    """At the avatar's frame rate, with the eyes."""
    times = puppet.times_for(performance.seconds)
    poses, aims = score.performed(performance.strokes, times), _followed(times, performance.looks, 0.3, 0.5)
    poses["head"][:, :2] += _HEAD_SHARE * aims * (0.8, 1)
    poses["trunk"][:, 0] += _HEAD_SHARE * 0.2 * aims[:, 0]
    if performance.speech:
        poses["head"] += (
            np.sin(times[:, None] * (1.1, 1.9, 0.7)) * (2.5, 1.2, 1.8) * fade(times, times[-1], times[-1] - 1)[:, None]
        )
    (clip,) = retarget(puppet.playing(poses, name), avatar, Report())
    clip = clip.at(np.arange(np.ceil(clip.span) + 1))
    eyes = _followed(times, performance.looks, 0.4, 0.12) - poses["head"][:, :2] - poses["trunk"][:, :2] * (1, 0.3)
    gaze = Curve.of(times, _EYE_GAIN * eyes[:, 0]), Curve.of(times, _EYE_GAIN * eyes[:, 1])
    whole = completed(avatar.with_clips(clip))
    clip = acting.played(Act(gaze=gaze), whole.clips[0], require_humanoid(whole), Report())
    return clip.of_bones(np.array([whole.skeleton.names.index(bone) for bone in avatar.skeleton.names]))


def face_weights(performance: Performance, times: Array, seed: int = 0) -> dict[str, Array]:
    """By shared term."""
    weights = visemes_of(performance.speech, times) if performance.speech else {}
    for name in {name for _, name, _ in performance.feelings}:
        changes = [(at, strength * (own == name), 0.0) for at, own, strength in performance.feelings]
        weights[name] = _followed(times, changes, 0.3, 0.35)[:, 0] * (1 - 0.7 * weights.get("PP", 0))
    blinks = np.cumsum(np.random.default_rng(seed).uniform(2, 4.5, int(times[-1] / 2) + 1)) - 1
    blinks = times[np.searchsorted(times, blinks[blinks < times[-1] - 0.2])]  # on a frame, so that the eyes close fully
    weights["blink"] = np.max(
        [0 * times, *(fade(times, at - 0.09, at) * fade(times, at + 0.17, at + 0.02) for at in blinks)], axis=0
    )
    return weights


def with_face(avatar: Avatar, clip: Clip, weights: Mapping[str, Array], report: Report) -> Clip:
    """The weights are added to what the clip plays, on whichever keys the avatar has for them."""
    mixes, tracks = mixes_of(avatar), {(track.mesh, track.key): track.values for track in clip.shapes}
    resting = {(mesh.name, key.name): key.value for mesh in avatar.meshes for key in mesh.shape_keys}
    for term in sorted(weights.keys() & mixes.keys()):
        for bind in mixes[term]:
            played = tracks.get((bind.mesh, bind.key), resting[bind.mesh, bind.key])
            tracks[bind.mesh, bind.key] = np.minimum(played + bind.weight * weights[term], np.maximum(played, 1))
    if "aa" not in mixes and weights.keys() & {"aa", "PP"}:
        report.warn(f'"{avatar.name}" has no visemes, jaw or lips that can be found, so its mouth stays still.')
    if lacking := [
        term for term in ("happy", "sad", "angry", "relaxed", "surprised") if term in weights and term not in mixes
    ]:
        report.warn(f'"{avatar.name}" has no shape keys for {listed(lacking)}.')
    return replace(clip, shapes=tuple(ShapeTrack(*key, values) for key, values in tracks.items()))
