"""A humanoid acts a speech: lips, gestures, expressions, gaze, blinks and breath. Or it listens to one."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from ...core.report import Report, listed
from ...geometry.arrays import Array
from ...geometry.signals import fade
from ...humanoid.completing import completed
from ...humanoid.mixes import mixes_of
from ...humanoid.recognition.recognise import require_humanoid
from ...model.avatar import Avatar
from ...model.clip import Clip, ShapeTrack
from ...model.components.acting import Act, Curve
from .. import acting
from ..gestures import life, puppet, score
from ..gestures.score import PITCH, YAW, Poses, Stroke
from ..retarget.retargeting import retarget
from .lips import visemes_of
from .script import FEELINGS, Script
from .utterance import Utterance


@dataclass(frozen=True)
class _Transition:
    lead: float
    """The seconds by which it starts before its mark."""
    seconds: float


LEAD_SECONDS = 0.6
"""The silence before made speech, in which a first gesture is prepared."""
_TAIL_SECONDS = 0.3

_BEAT_SPACING_SECONDS = 1.3
_BEAT_OVERLAP_SECONDS = 0.3
"""How far a beat may overlap the preparation or the retraction of a marked gesture."""
_LEAST_PROMINENCE = 0.45
_LONG_WORD_LETTERS = 6
"""A vowel's prominence is its loudness, times its word's share of so many letters."""
_VOWEL_PEAK_SECONDS = 0.05
"""After its start."""
_CANDIDATE_SECONDS = 0.05
"""Between the moments that may get a beat, where no vowels are known."""
_LEFT_BEAT_EVERY = 3

_HEAD_TURN = _Transition(lead=0.3, seconds=0.5)
_EYE_TURN = _Transition(lead=0.4, seconds=0.12)
"""The eyes get there first, and turn back as the head follows."""
_HEAD_SHARE = 0.75
"""Of a look. The eyes do the rest."""
_TRUNK_YAW_SHARE = 0.2
"""Of the head's yaw. The neck does the rest, and all of the pitch."""
_TRUNK_PITCH_OFFSET = 0.3
"""The share of the trunk's pitch that the eyes make up for. They look down with a bow."""
_EYE_GAIN = 3.5
"""A gaze's ranges turn the eyes by about a quarter of the angle."""
_GLANCE_HEAD_SHARE = 0.3
"""Of a glance, which is mostly in the eyes."""

_NOD_DEGREES = 7.0
_NOD_SECONDS = 0.6
_NOD_DELAY_SECONDS = 0.2
"""From the speaker's stroke to the start of the listener's nod."""
_NOD_SPACING_SECONDS = 1.8

_FEELING_CHANGE = _Transition(lead=0.3, seconds=0.35)
_USUAL_STRENGTH = 0.8
_CLOSED_LIPS_DAMPING = 0.7
"""How much of an expression gives way while the lips must meet."""
_BLINK_GAPS_SECONDS = (2, 4.5)
_FIRST_BLINK_LEAD_SECONDS = 1
"""The first gap is shorter by this, so that a short clip gets a blink too."""
_LAST_BLINK_SECONDS = 0.2
"""Before the end, so that the eyes are open by then."""
_BLINK_CLOSING_SECONDS = 0.09
_BLINK_SHUT_SECONDS = 0.02
_BLINK_OPEN_SECONDS = 0.17
"""The lids start to close so long before a blink, and after it start to open, and are open."""


@dataclass(frozen=True)
class Performance:
    """Its times are seconds from the start of the sound."""

    seconds: float
    speech: Utterance | None = None
    strokes: list[Stroke] = field(default_factory=list)
    feelings: list[tuple[float, str, float]] = field(default_factory=list)
    """From each time on: an expression, and its strength."""
    looks: list[tuple[float, float, float]] = field(default_factory=list)
    """From each time on: degrees to the left, and down."""
    nods: list[float] = field(default_factory=list)
    """When each starts."""
    start: float = 0.0
    """The second of a longer scene at which it starts. Breath, weight and glances go by the scene's time."""
    seed: int = 0
    """Actors with different ones do not breathe, sway or glance in step."""

    @staticmethod
    def of(speech: Utterance, script: Script) -> "Performance":
        """Each mark acts on the stressed vowel of the word after it."""
        strokes = []
        feelings = []
        looks = []
        for mark in script.marks:
            at = speech.stress_of(min(mark.word, len(speech.word_starts)))
            if mark.kind == "gesture":
                strokes.append(Stroke(mark.name, at, *mark.numbers))
            elif mark.kind == "expression":
                feelings.append((at, mark.name, mark.numbers[0] if mark.numbers else _USUAL_STRENGTH))
            else:
                looks.append((at, mark.numbers[0], mark.numbers[1]))
        strokes += _beats(speech, script, strokes)
        ends = [speech.seconds + _TAIL_SECONDS, *(stroke.span[1] for stroke in strokes)]
        return Performance(max(ends), speech, strokes, feelings, looks)

    def heard(self) -> "Performance":
        """That of someone who listens to this one, and nods after some of its strokes and at the end of its speech."""
        if not self.speech:
            return Performance(self.seconds)
        last_chance = self.seconds - _NOD_SECONDS
        nods = [min(self.speech.seconds, last_chance)]
        for at in sorted((stroke.at + _NOD_DELAY_SECONDS for stroke in self.strokes), reverse=True):
            if at < nods[-1] - _NOD_SPACING_SECONDS:
                nods.append(at)
        return Performance(self.seconds, nods=[at for at in nods if at >= 0])


def _beats(speech: Utterance, script: Script, marked: list[Stroke]) -> list[Stroke]:
    """Beats for the most prominent moments, taken greedily, where the hands are free of the marked gestures."""
    right_beat, left_beat = score.BEATS
    beats: list[float] = []
    for at in _prominent_moments(speech, script):
        start, end = Stroke(right_beat, at).span
        is_free = all(
            end - _BEAT_OVERLAP_SECONDS < stroke.span[0] or start + _BEAT_OVERLAP_SECONDS > stroke.span[1]
            for stroke in marked
        )
        is_apart = all(abs(at - other) > _BEAT_SPACING_SECONDS for other in beats)
        if is_free and start >= 0 and is_apart:
            beats.append(at)
    return [
        Stroke(left_beat if number % _LEFT_BEAT_EVERY == 0 else right_beat, at)
        for number, at in enumerate(sorted(beats), start=1)
    ]


def _prominent_moments(speech: Utterance, script: Script) -> list[float]:
    """The seconds of loud stressed vowels, most prominent first. Short words are seldom the point."""
    if speech.phones:
        starts = np.array([phone.start for phone in speech.phones if phone.is_stressed])
        words_begun = np.searchsorted(speech.word_starts, starts, "right")
        letters = np.array([0, *map(len, script.words)])[words_begun]
    else:
        starts = np.arange(0, speech.seconds, _CANDIDATE_SECONDS)
        letters = np.full(len(starts), _LONG_WORD_LETTERS)
    loudness = speech.loudness_at(starts + _VOWEL_PEAK_SECONDS)
    prominence = loudness * letters.clip(1, _LONG_WORD_LETTERS) / _LONG_WORD_LETTERS
    order = np.argsort(-prominence, kind="stable")
    return starts[order[prominence[order] > _LEAST_PROMINENCE]].tolist()


def _following(times: Array, changes: list[tuple[float, float, float]], transition: _Transition) -> Array:
    """(F, 2) values at (F,) seconds, which start at 0 and ease to the pair that each change gives after its time."""
    values = np.zeros((len(times), 2))
    for at, *goal in sorted(changes):
        start = at - transition.lead
        weights = fade(times, start, start + transition.seconds)
        values += weights[:, None] * (goal - values)
    return values


def body_clip(avatar: Avatar, performance: Performance, name: str) -> Clip:
    """The gestures and the looks, played on the puppet and retargeted. It has the avatar's frame rate, and the eyes."""
    times = puppet.times_for(performance.seconds)
    poses = _body_poses(performance, times)
    puppet.fit(poses, avatar)
    (clip,) = retarget(puppet.playing(poses, name), avatar, Report())
    clip = clip.at(np.arange(np.ceil(clip.span) + 1))
    whole = completed(avatar.with_clips(clip))
    act = Act(gaze=_gaze(performance, times, poses))
    clip = acting.played(act, whole.clips[0], require_humanoid(whole), Report())
    return clip.of_bones(np.array([whole.skeleton.names.index(bone) for bone in avatar.skeleton.names]))


def _body_poses(performance: Performance, times: Array) -> Poses:
    """The puppet's poses at (F,) seconds."""
    poses = score.performed(performance.strokes, times, performance.start + performance.seed)
    yaw, pitch = _following(times, performance.looks, _HEAD_TURN).T
    poses["head"][:, YAW] += _HEAD_SHARE * yaw * (1 - _TRUNK_YAW_SHARE)
    poses["head"][:, PITCH] += _HEAD_SHARE * pitch
    poses["trunk"][:, YAW] += _HEAD_SHARE * _TRUNK_YAW_SHARE * yaw
    poses["head"][:, [YAW, PITCH]] += _GLANCE_HEAD_SHARE * _glances(performance, times, _HEAD_TURN)
    for start in performance.nods:
        progress = ((times - start) / _NOD_SECONDS).clip(0, 1)
        poses["head"][:, PITCH] += _NOD_DEGREES * np.sin(np.pi * progress) ** 2
    life.add_sway(poses, performance.start + times, performance.seed)
    return poses


def _glances(performance: Performance, times: Array, transition: _Transition) -> Array:
    """(F, 2) degrees to the left and down, at (F,) seconds."""
    in_scene = performance.start + times
    return _following(in_scene, life.glances(in_scene[-1], performance.seed), transition)


def _gaze(performance: Performance, times: Array, poses: Poses) -> tuple[Curve, Curve]:
    """The degrees to the left and down that keep the eyes on their target, whatever the head and the trunk do."""
    target = _following(times, performance.looks, _EYE_TURN)
    yaw, pitch = (target + _glances(performance, times, _EYE_TURN)).T
    yaw = yaw - poses["head"][:, YAW] - poses["trunk"][:, YAW]
    pitch = pitch - poses["head"][:, PITCH] - poses["trunk"][:, PITCH] * _TRUNK_PITCH_OFFSET
    return Curve.of(times, _EYE_GAIN * yaw), Curve.of(times, _EYE_GAIN * pitch)


def face_weights(performance: Performance, times: Array, seed: int = 0) -> dict[str, Array]:
    """(F,) weights at (F,) seconds for the visemes, the expressions and the blinks, by shared term."""
    weights = visemes_of(performance.speech, times) if performance.speech else {}
    allowed_by_lips = 1 - _CLOSED_LIPS_DAMPING * weights.get("PP", 0)
    for name in {name for _, name, _ in performance.feelings}:
        changes = [(at, strength if feeling == name else 0.0, 0.0) for at, feeling, strength in performance.feelings]
        weights[name] = _following(times, changes, _FEELING_CHANGE)[:, 0] * allowed_by_lips
    weights["blink"] = _blinks(times, seed)
    return weights


def _blinks(times: Array, seed: int) -> Array:
    """(F,) how closed the eyes are at (F,) seconds. Each blink falls on a frame, so that the eyes close fully."""
    shortest, longest = _BLINK_GAPS_SECONDS
    gaps = np.random.default_rng(seed).uniform(shortest, longest, int(times[-1] / shortest) + 1)
    moments = np.cumsum(gaps) - _FIRST_BLINK_LEAD_SECONDS
    moments = moments[moments < times[-1] - _LAST_BLINK_SECONDS]
    closed = np.zeros_like(times)
    for at in times[np.searchsorted(times, moments)]:
        closing = fade(times, at - _BLINK_CLOSING_SECONDS, at)
        opening = fade(times, at + _BLINK_OPEN_SECONDS, at + _BLINK_SHUT_SECONDS)
        closed = np.maximum(closed, closing * opening)
    return closed


def with_face(avatar: Avatar, clip: Clip, weights: Mapping[str, Array], report: Report) -> Clip:
    """The (F,) weights by shared term are added to what the clip plays, on whichever keys the avatar has for them."""
    mixes = mixes_of(avatar)
    tracks = {(track.mesh, track.key): track.values for track in clip.shapes}
    resting = {(mesh.name, key.name): key.value for mesh in avatar.meshes for key in mesh.shape_keys}
    for term in sorted(weights.keys() & mixes.keys()):
        for bind in mixes[term]:
            key = (bind.mesh, bind.key)
            played = tracks.get(key, resting[key])
            ceiling = np.maximum(played, 1)
            tracks[key] = np.minimum(played + bind.weight * weights[term], ceiling)
    if "aa" not in mixes and weights.keys() & {"aa", "PP"}:
        report.warn(f'"{avatar.name}" has no visemes, jaw or lips that can be found, so its mouth stays still.')
    lacking = [term for term in FEELINGS if term != "neutral" and term in weights and term not in mixes]
    if lacking:
        report.warn(f'"{avatar.name}" has no shape keys for {listed(lacking)}.')
    return replace(clip, shapes=tuple(ShapeTrack(*key, values) for key, values in tracks.items()))
