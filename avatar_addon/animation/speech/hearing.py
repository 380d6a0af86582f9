"""The sounds and the words of a recording, from the letters that the recogniser heard in it.

Two alignments lead from letters to sounds. The given words take their times from the letters that were heard. Each
word is then spelt in IPA, and its sounds take their times from its letters of the same viseme.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from difflib import SequenceMatcher

import numpy as np

from ...geometry.arrays import Array
from .utterance import VISEME_OF, VOWELS, Phone, Utterance, aligned_times, first_letters
from .voices import phones_of, sounds_of

_EARLY_SECONDS = 0.01
"""The recogniser tells a letter about so long before its sound's middle, by the labels of TIMIT's "si" sentences."""
_USUAL_HALF_SECONDS = 0.04
_LONGEST_HALF_SECONDS = 0.09
"""From the middle of a sound to its start or its end."""
_LEAST_LIKENESS = 0.6
"""The share of matching letters above which the given words are taken to be those of the recording."""
_LANGUAGE = "en-us"


def heard(speech: Utterance, letters: str, times: Array, words: Sequence[str]) -> tuple[Utterance, tuple[str, ...]]:
    """The speech with its sounds and its words' starts; and its words: the given ones, or else those heard.

    `times` (N,) are the seconds of the N `letters`. Given words that were not heard move no lips.
    """
    heard_words = tuple(letters.split())
    if not heard_words:
        return speech, tuple(words)
    heard_times = times + _EARLY_SECONDS
    spellings = [re.sub(r"[^a-z']", "", word.lower()) + " " for word in words or heard_words]
    text = "".join(spellings)
    text_times = aligned_times(text, letters, heard_times, (heard_times[0], heard_times[-1] + _LONGEST_HALF_SECONDS))
    word_starts = np.maximum.accumulate(text_times[first_letters(spellings)] - _USUAL_HALF_SECONDS).clip(0)

    is_said = SequenceMatcher(None, text, letters, autojunk=False).ratio() > _LEAST_LIKENESS
    has_digits = any(map(str.isdigit, "".join(words)))  # they are said, but have no letters in the text
    phones = _phones_in(text, text_times) if is_said and not has_digits else _phones_in(letters, heard_times)
    return replace(speech, phones=phones, word_starts=tuple(word_starts.tolist())), tuple(words) or heard_words


def _phones_in(text: str, times: Array) -> tuple[Phone, ...]:
    """From a text of N letters, and the (N,) seconds of their middles. Each sound lasts halfway to its neighbours."""
    signs: list[str] = []
    middles: list[float] = []
    for word in re.finditer(r"\S+", text):
        sounds = sounds_of(word[0], _LANGUAGE)
        visible = [index for index, sound in enumerate(sounds) if sound in VISEME_OF]
        if not visible:
            continue
        letter_times = times[word.start() : word.end()]
        span = (letter_times[0] - _USUAL_HALF_SECONDS, letter_times[-1] + _USUAL_HALF_SECONDS)
        sound_kinds = [_kind(sounds[index]) for index in visible]
        letter_kinds = [_kind(letter) for letter in word[0]]
        visible_times = aligned_times(sound_kinds, letter_kinds, letter_times, span)
        signs += sounds
        middles += np.interp(np.arange(len(sounds)), visible, visible_times).tolist()
    halves = np.diff(middles, prepend=-np.inf, append=np.inf).clip(0, 2 * _LONGEST_HALF_SECONDS) / 2
    bounds = [(middle - halves[index], middle + halves[index + 1]) for index, middle in enumerate(middles)]
    return phones_of(signs, bounds)


def _kind(sign: str) -> str:
    """What a letter and its sound have in common."""
    viseme = VISEME_OF.get(sign, sign)
    return "vowel" if viseme in VOWELS else viseme
