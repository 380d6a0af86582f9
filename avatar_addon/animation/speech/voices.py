"""Say words with a Piper voice, which also tells how long it took for each sound."""

import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from ...core import files
from ...core.errors import AvaportError, SettingsError
from ...core.steps import Progress
from .models import model_file
from .utterance import STRESS, VISEME_OF, VOWELS, Phone, Utterance, placed

FEMININE, MASCULINE = "en_US-ljspeech-medium", "en_US-john-medium"
_PAUSE_SECONDS = 0.25
_LONGER = "\u02d0"


def fetch(voice: str, progress: Progress) -> Path:
    """`voice` is one of Piper's names, or its .onnx file."""
    if voice.lower().endswith(".onnx"):
        for path in (voice, f"{voice}.json"):
            files.check_readable(Path(path))
        return Path(voice)
    if not (name := re.fullmatch(r"(([a-z]{2,3})_[A-Z]{2})-(\w+)-(x_low|low|medium|high)", voice)):
        raise SettingsError(f'"{voice}" is no voice; give a name such as {FEMININE}, or an .onnx file.')
    place = f"{name[2]}/{name[1]}/{name[3]}/{name[4]}/{voice}.onnx"
    model_file("rhasspy/piper-voices", f"{place}.json", progress)
    return model_file("rhasspy/piper-voices", place, progress)


@lru_cache(2)
def _loaded(path: Path) -> Any:
    from piper import PiperVoice

    try:
        return PiperVoice.load(path, include_alignments=True)
    except Exception as error:  # ONNX's errors have no common base
        raise AvaportError(f'"{path}" is no Piper voice ({str(error)[:80]}); fetch it again.') from error


def sounds_of(word: str, language: str) -> str:
    """In IPA."""
    return "".join(sound for sentence in _speller().phonemize(language, word) for sound in sentence)


@lru_cache(1)
def _speller() -> Any:
    from piper.phonemize_espeak import EspeakPhonemizer

    return EspeakPhonemizer()


def say(words: Sequence[str], path: Path, progress: Progress) -> Utterance:
    voice, text = _loaded(path), " ".join(words).replace("[[", "[").replace("]]", "]")  # Piper reads those as phonemes
    rate, parts, signs, bounds = voice.config.sample_rate, list[Any](), list[str](), list[tuple[float, float]]()
    for chunk in voice.synthesize(text, include_alignments=True):
        progress(min(1, len(signs) / len(text)))
        if not chunk.phoneme_alignments:
            raise AvaportError(f'The voice "{path.stem}" does not tell the times of its sounds; choose another.')
        now, steps = sum(map(len, parts)) / rate, chunk.phoneme_id_samples / rate
        ends, row = now + np.cumsum(steps), 0
        for each in chunk.phoneme_alignments:  # the blank between two sounds belongs half to each
            last = row + len(each.phoneme_ids) - 1
            signs.append(each.phoneme)
            bounds.append((ends[row] - steps[row] - steps[row - 1] / 2 * bool(row), ends[last] - steps[last] / 2))
            row = last + 1
        parts += [0.9 * chunk.audio_float_array, np.zeros(int(_PAUSE_SECONDS * rate), np.float32)]
    if not (phones := phones_of(signs, bounds)):
        raise AvaportError("The text has nothing that this voice can say; give words in its language.")
    spelt = [sounds_of(word, voice.config.espeak_voice) + " " for word in words]
    times = placed("".join(spelt), signs, np.array(bounds)[:, 0], (phones[0].start, phones[-1].end))
    starts = np.maximum.accumulate(times[np.cumsum([0, *map(len, spelt)])[:-1]])
    return Utterance(np.concatenate(parts[:-1]), rate, phones, tuple(starts.tolist()))


def phones_of(signs: Sequence[str], bounds: Sequence[tuple[float, float]]) -> tuple[Phone, ...]:
    """Marks of stress and of length give their time to their vowel."""
    phones, stress = list[Phone](), None
    for sign, (start, end) in zip(signs, bounds, strict=True):
        if sign == STRESS:
            stress = start
        elif sign == _LONGER and phones:
            phones[-1] = Phone(phones[-1].viseme, phones[-1].start, float(end), phones[-1].is_stressed)
        elif viseme := VISEME_OF.get(sign):
            phones.append(
                Phone(
                    viseme,
                    float(start if stress is None else stress),
                    float(end),
                    stress is not None and viseme in (*VOWELS, "RR"),
                )
            )
            stress = None
    return tuple(phones)
