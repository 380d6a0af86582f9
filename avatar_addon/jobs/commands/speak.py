"""Add a clip in which the avatar speaks: a text in a made voice, or a recording."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from ...animation import finishing
from ...animation.speech import hearing, performing, recogniser, script, voices
from ...animation.speech.performing import LEAD_SECONDS, Performance
from ...animation.speech.script import Script
from ...animation.speech.utterance import Utterance, starts_by_loudness
from ...core.errors import SettingsError
from ...core.extras import has_extra, need_extra, remedy_for
from ...core.names import free_name
from ...core.options import Settings
from ...core.report import Report, listed
from ...core.steps import Steps, offload
from ...formats import wav
from ...humanoid.face.making import with_working_face
from ...humanoid.recognition.recognise import recognise
from ...model.avatar import Avatar
from ..pipeline.blender_access import need_blender
from ..pipeline.sources import open_humanoid
from .retarget import check_files, deliver_clips


def speak(
    report: Report,
    settings: Settings,
    source: Path,
    target: Path,
    text: str | None = None,
    audio: Path | None = None,
    voice: str | None = None,
) -> Steps[None]:
    if not audio and not (text or "").strip():
        raise SettingsError("Give the words with --text, or a recording with --audio.")
    if audio and voice:
        raise SettingsError("A recording has its own voice; leave --voice out.")
    if settings.trim or settings.loop:
        raise SettingsError("Speech would part from its sound if it were trimmed or looped; leave that out.")
    destination = check_files([], source, target, settings)
    sound_file = target.with_suffix(".wav")
    if not audio:
        destination.check(sound_file)
    avatar = yield from open_humanoid(source, settings, report)
    speech, words = yield from speech_for(avatar, text or "", audio, voice, report)
    result = yield from speaking(avatar, speech, words, settings.name or "Speech", report)
    result = finishing.at_rate(result, settings.fps, len(avatar.clips))
    companions = {} if audio else {sound_file: wav.encode(speech.samples, speech.rate)}
    yield from deliver_clips(result, 1, destination, settings, report, companions=companions)


def speech_for(
    avatar: Avatar, text: str, audio: Path | None, voice: str | None, report: Report
) -> Steps[tuple[Utterance, Script]]:
    words = script.parse(text)
    if words.strays:
        report.warn(f"These are no marks, and count as words: {listed(words.strays)}. docs/speech.md lists the marks.")
    if audio:
        return (yield from _recorded(audio, words, report))
    if not words.words:
        raise SettingsError("The text has only marks; add words to say.")
    need_extra("speech", "Speech from text")
    voice = voice or (voices.MASCULINE if avatar.characteristics.gender.lower() == "male" else voices.FEMININE)
    path = yield from offload("Fetching the voice", partial(voices.fetch, voice))
    said = yield from offload("Speaking", partial(voices.say, words.words, path))
    return said.after(LEAD_SECONDS), words


def _recorded(audio: Path, words: Script, report: Report) -> Steps[tuple[Utterance, Script]]:
    need_blender()
    from ...blender import sound

    speech = Utterance(sound.samples_of(audio, recogniser.RATE), recogniser.RATE)
    speech = replace(speech, word_starts=starts_by_loudness(speech, words.words))
    if speech.loudness.max() < 0.3:
        report.warn(f'Nothing is heard in "{audio.name}", so the mouth rests.')
    elif not has_extra("speech"):
        report.warn(f"Only the jaw moves, by loudness. For lips that form each sound, {remedy_for('speech')}.")
    else:
        model = yield from offload("Fetching the recogniser", recogniser.fetch)
        letters, times = yield from offload("Listening", partial(recogniser.letters_in, speech.samples, model))
        speech, said = hearing.heard(speech, letters, times, words.words)
        words = replace(words, words=said)
    return speech, words


def with_a_face(avatar: Avatar, report: Report) -> Avatar:
    if not (humanoid := recognise(avatar)):
        return avatar
    avatar, made = with_working_face(humanoid)
    if made:
        report.findings.setdefault("Made for the face", {}).update(
            {name: f"from {source}" for name, source in made.items()}
        )
    return avatar


def speaking(avatar: Avatar, speech: Utterance, words: Script, name: str, report: Report) -> Steps[Avatar]:
    """The speech is its last clip."""
    performance, name = Performance.of(speech, words), free_name(name, (clip.name for clip in avatar.clips))
    avatar = with_a_face(avatar, report)
    clip = yield from offload("Acting", lambda _: performing.body_clip(avatar, performance, name))
    clip = performing.with_face(avatar, clip, performing.face_weights(performance, clip.frames / avatar.fps), report)
    strokes = {f"{stroke.at:.2f} s": stroke.gesture for stroke in sorted(performance.strokes, key=lambda each: each.at)}
    report.findings |= {"Speech": {"Words": words.text[:200], "Length": f"{speech.seconds:.2f} s"}, "Gestures": strokes}
    return avatar.with_clips(*avatar.clips, clip)
