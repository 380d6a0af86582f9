"""Say words with a Piper voice, which also tells how long it took for each sound."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from ...core import files
from ...core.errors import AvaportError, SettingsError
from ...core.steps import Progress
from ...geometry.arrays import Array
from .languages import Language
from .models import installed_files, model_file
from .utterance import STRESS, VISEME_OF, VOWELS, Phone, Utterance, aligned_times, first_letters

FEMININE = "en_US-ljspeech-medium"
MASCULINE = "en_US-john-medium"
_REPOSITORY = "rhasspy/piper-voices"
_VOICE_NAME = r"(?P<locale>(?P<language>[a-z]{2,3})_[A-Z]{2})-(?P<speaker>\w+)-(?P<quality>x_low|low|medium|high)"
_PAUSE_SECONDS = 0.25
"""Between sentences."""
_VOLUME = 0.9
"""Leaves a little room below full scale."""
_LENGTH_MARK = "\u02d0"
_STRESSABLE = (*VOWELS, "RR")
"""The vowel of "bird" has the viseme RR."""
_EMOJI = re.compile("[\u2300-\u27bf\u2b00-\u2bff\U0001f000-\U0001faff\U000e0020-\U000e007f\ufe0f\u200d\u20e3]")

# Fitted to the default voice.
_SECONDS_A_SOUND = 0.053
_SECONDS_A_SENTENCE = 0.35
_SECONDS_A_COMMA = 0.1

_PACE_TOLERANCE_SECONDS = 0.25
_PACE_TRIES = 3
_LENGTH_SCALES = (0.5, 1.5)
"""The least and the most by which a voice is slowed to take a stated time."""


def installed_for(language: Language) -> str | None:
    """The file of a voice that speaks it, if one is on this machine."""
    for path in installed_files(_REPOSITORY, f"{language.code}_*.onnx"):
        if re.fullmatch(_VOICE_NAME, path.stem) and Path(f"{path}.json").is_file():
            return str(path)
    return None


def without_emoji(word: str) -> str:
    """A voice would read out their names."""
    return _EMOJI.sub("", word)


def usual_seconds(words: Sequence[str], voice_file: str | None) -> float:
    """About how long they take to say, without loading the voice. With no file, it is an English one."""
    if not words:
        return 0.0
    language = _espeak_language(voice_file) if voice_file else "en-us"
    sentences = _phonemiser().phonemize(language, " ".join(map(without_emoji, words)))
    sounds = [sound for sentence in sentences for sound in sentence if sound != " "]
    pauses = _PAUSE_SECONDS * max(0, len(sentences) - 1) + _SECONDS_A_COMMA * sounds.count(",")
    return _SECONDS_A_SOUND * len(sounds) + _SECONDS_A_SENTENCE * max(1, len(sentences)) + pauses


def _espeak_language(voice_file: str) -> str:
    try:
        return str(json.loads(Path(f"{voice_file}.json").read_bytes())["espeak"]["voice"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise AvaportError(f'"{voice_file}.json" does not describe a Piper voice; fetch it again.') from error


def fetch(voice: str, progress: Progress) -> Path:
    """`voice` is one of Piper's names, or its .onnx file."""
    if voice.lower().endswith(".onnx"):
        for path in (voice, f"{voice}.json"):
            files.check_readable(Path(path))
        return Path(voice)
    name = re.fullmatch(_VOICE_NAME, voice)
    if not name:
        raise SettingsError(f'"{voice}" is no voice; give a name such as {FEMININE}, or an .onnx file.')
    place = f"{name['language']}/{name['locale']}/{name['speaker']}/{name['quality']}/{voice}.onnx"
    model_file(_REPOSITORY, f"{place}.json", progress)
    return model_file(_REPOSITORY, place, progress)


@lru_cache(2)
def _loaded(path: Path) -> Any:
    from piper import PiperVoice

    try:
        return PiperVoice.load(path, include_alignments=True)
    except Exception as error:  # ONNX's errors have no common base
        raise AvaportError(f'"{path}" is no Piper voice ({str(error)[:80]}); fetch it again.') from error


def sounds_of(word: str, language: str) -> str:
    """In IPA."""
    return "".join(sound for sentence in _phonemiser().phonemize(language, word) for sound in sentence)


@lru_cache(1)
def _phonemiser() -> Any:
    from piper.phonemize_espeak import EspeakPhonemizer

    return EspeakPhonemizer()


def say(words: Sequence[str], path: Path, progress: Progress, seconds: float | None = None) -> Utterance:
    """The words in the voice whose model is at `path`, paced to take about `seconds` if they are given.

    Piper's timing is random, so the pace is found by trying.
    """
    words = [without_emoji(word) for word in words]
    length_scale = 1.0
    for _ in range(_PACE_TRIES):
        said = _say(words, path, progress, length_scale)
        if not seconds or abs(said.seconds - seconds) <= _PACE_TOLERANCE_SECONDS:
            break
        length_scale = float(np.clip(length_scale * seconds / said.seconds, *_LENGTH_SCALES))
    return said


def _say(words: Sequence[str], path: Path, progress: Progress, length_scale: float) -> Utterance:
    from piper import SynthesisConfig

    voice = _loaded(path)
    pace = SynthesisConfig(length_scale=length_scale * voice.config.length_scale)
    rate = voice.config.sample_rate
    text = " ".join(words).replace("[[", "[").replace("]]", "]")  # Piper reads double brackets as phonemes
    pause = np.zeros(int(_PAUSE_SECONDS * rate), np.float32)
    pieces: list[Array] = []
    signs: list[str] = []
    bounds: list[tuple[float, float]] = []
    for sentence in voice.synthesize(text, pace, include_alignments=True):
        progress(min(1, len(signs) / len(text)))
        if not sentence.phoneme_alignments:
            raise AvaportError(f'The voice "{path.stem}" does not tell the times of its sounds; choose another.')
        signs += [sound.phoneme for sound in sentence.phoneme_alignments]
        bounds += _sound_bounds(sentence, rate, start=sum(map(len, pieces)) / rate)
        pieces += [_VOLUME * sentence.audio_float_array, pause]
    phones = phones_of(signs, bounds)
    if not phones:
        raise AvaportError("The text has nothing that this voice can say; give words in its language.")

    spellings = [sounds_of(word, voice.config.espeak_voice) + " " for word in words]
    sign_starts = np.array(bounds)[:, 0]
    times = aligned_times("".join(spellings), signs, sign_starts, (phones[0].start, phones[-1].end))
    word_starts = np.maximum.accumulate(times[first_letters(spellings)])
    return Utterance(np.concatenate(pieces[:-1]), rate, phones, tuple(word_starts.tolist()))


def _sound_bounds(sentence: Any, rate: int, start: float) -> list[tuple[float, float]]:
    """The seconds at which each sound of one of Piper's sentences starts and ends.

    Piper times tokens. Each sound's last token is a blank, which belongs half to it and half to the next sound.
    """
    durations = sentence.phoneme_id_samples / rate
    ends = start + np.cumsum(durations)
    bounds = []
    first = 0
    for sound in sentence.phoneme_alignments:
        blank = first + len(sound.phoneme_ids) - 1
        blank_before = durations[first - 1] if first else 0
        bounds.append((ends[first] - durations[first] - blank_before / 2, ends[blank] - durations[blank] / 2))
        first = blank + 1
    return bounds


def phones_of(signs: Sequence[str], bounds: Sequence[tuple[float, float]]) -> tuple[Phone, ...]:
    """From IPA signs with their bounds in seconds. Marks of stress and of length give their time to a vowel."""
    phones: list[Phone] = []
    stress_start = None
    for sign, (start, end) in zip(signs, bounds, strict=True):
        if sign == STRESS:
            stress_start = start
        elif sign == _LENGTH_MARK and phones:
            phones[-1] = replace(phones[-1], end=float(end))
        elif sign in VISEME_OF:
            viseme = VISEME_OF[sign]
            if stress_start is None:
                phones.append(Phone(viseme, float(start), float(end)))
            else:
                phones.append(Phone(viseme, float(stress_start), float(end), is_stressed=viseme in _STRESSABLE))
            stress_start = None
    return tuple(phones)
