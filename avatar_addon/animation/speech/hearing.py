"""The sounds and the words of a recording, from the letters that the recogniser heard in it."""

import re
from collections.abc import Sequence
from dataclasses import replace
from difflib import SequenceMatcher

import numpy as np

from ...geometry.arrays import Array
from .utterance import VISEME_OF, VOWELS, Utterance, placed
from .voices import phones_of, sounds_of

_EARLY_SECONDS = 0.035
"""The recogniser tells a letter as its sound begins, about so long before its middle."""
_LONGEST_HALF, _LEAST_LIKENESS = 0.09, 0.6


def heard(speech: Utterance, letters: str, times: Array, words: Sequence[str]) -> tuple[Utterance, tuple[str, ...]]:
    """Also its words: the given ones, or else those heard. Given words that were not heard move no lips."""
    own, times = tuple(letters.split()), times + _EARLY_SECONDS
    if not own:
        return speech, tuple(words)
    spelt = [re.sub(r"[^a-z']", "", word.lower()) + " " for word in words or own]
    moments = placed("".join(spelt), letters, times, (times[0], times[-1] + _LONGEST_HALF))
    firsts = np.cumsum([0, *map(len, spelt)])[:-1]
    starts = tuple(np.maximum.accumulate(moments[firsts] - 0.04).clip(0).tolist())
    is_said = SequenceMatcher(None, "".join(spelt), letters, autojunk=False).ratio() > _LEAST_LIKENESS
    if not is_said or any(map(str.isdigit, "".join(words))):
        spelt, moments = [letters], times
    signs, middles = list[str](), list[float]()
    for word in re.finditer(r"\S+", "".join(spelt)):
        sounds, at = sounds_of(word[0], "en-us"), moments[word.start() : word.end()]
        audible = [index for index, sound in enumerate(sounds) if sound in VISEME_OF]
        found = placed(
            [_kind(sounds[index]) for index in audible], list(map(_kind, word[0])), at, (at[0] - 0.04, at[-1] + 0.04)
        )
        if audible:
            signs += sounds
            middles += np.interp(np.arange(len(sounds)), audible, found).tolist()
    gaps = np.diff(middles, prepend=-np.inf, append=np.inf).clip(0, 2 * _LONGEST_HALF) / 2
    bounds = [(middle - gaps[row], middle + gaps[row + 1]) for row, middle in enumerate(middles)]
    return replace(speech, phones=phones_of(signs, bounds), word_starts=starts), tuple(words) or own


def _kind(sign: str) -> str:
    """What a letter and its sound have in common."""
    viseme = VISEME_OF.get(sign, sign)
    return "vowel" if viseme in VOWELS else viseme
