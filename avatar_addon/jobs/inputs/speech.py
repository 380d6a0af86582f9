"""Get speech with its sounds and words in time: from a text in a made voice, or from a recording."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from ...animation.speech import hearing, recogniser, script, voices
from ...animation.speech.languages import ENGLISH, language_of
from ...animation.speech.performing import LEAD_SECONDS
from ...animation.speech.script import Script
from ...animation.speech.utterance import Utterance, starts_by_loudness
from ...core.errors import SettingsError
from ...core.extras import has_extra, need_extra, remedy_for
from ...core.report import Report, listed
from ...core.steps import Steps, offload
from ...model.avatar import Avatar
from ..pipeline.blender_access import need_blender

_SILENCE = 0.3
"""A recording that never gets this loud has no speech."""


class NoVoiceError(SettingsError):
    """None that is installed speaks the text's language."""


def speech_for(
    avatar: Avatar, text: str, audio: Path | None, voice: str | None, report: Report, seconds: float | None = None
) -> Steps[tuple[Utterance, Script]]:
    """A made voice is paced to take about `seconds`, if they are given."""
    words = script.parse(text)
    if words.strays:
        report.warn(f"These are no marks, and count as words: {listed(words.strays)}. docs/speech.md lists the marks.")
    if audio:
        return (yield from _recorded(audio, words, report))
    if not words.words:
        raise SettingsError("The text has only marks; add words to say.")
    need_extra("speech", "Speech from text")
    voice = voice or _default_voice(avatar, words.text, report)
    path = yield from offload("Fetching the voice", partial(voices.fetch, voice))
    said = yield from offload("Speaking", partial(voices.say, words.words, path, seconds=seconds))
    return said.after(LEAD_SECONDS), words


def _default_voice(avatar: Avatar, text: str, report: Report) -> str:
    """An English voice gets through other Latin text with an accent, but spells other scripts out by their letters."""
    language = language_of(text)
    if language != ENGLISH:
        if own := voices.installed_for(language):
            return own
        advice = f"No voice for {language.name} is installed; name one of Piper's as the voice."
        if not language.is_latin:
            raise NoVoiceError(advice)
        report.warn(f"{advice} An English one speaks.")
    return voices.MASCULINE if avatar.characteristics.gender.lower() == "male" else voices.FEMININE


def _recorded(audio: Path, words: Script, report: Report) -> Steps[tuple[Utterance, Script]]:
    need_blender()
    from ...blender import sound

    speech = Utterance(sound.samples_of(audio, recogniser.RATE), recogniser.RATE)
    speech = replace(speech, word_starts=starts_by_loudness(speech, words.words))
    if speech.loudness.max() < _SILENCE:
        report.warn(f'Nothing is heard in "{audio.name}", so the mouth rests.')
    elif not has_extra("speech"):
        report.warn(f"Only the jaw moves, by loudness. For lips that form each sound, {remedy_for('speech')}.")
    else:
        model = yield from offload("Fetching the recogniser", recogniser.fetch)
        letters, times = yield from offload("Listening", partial(recogniser.letters_in, speech.samples, model))
        speech, said = hearing.heard(speech, letters, times, words.words)
        words = replace(words, words=said)
    return speech, words
