"""Speech with its times: of each sound of the mouth, and of each word."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import cached_property

import numpy as np

from ...geometry.arrays import Array

_SOUNDS = {
    "PP": "pbmɱ", "FF": "fvʋɸβ", "TH": "θð", "DD": "tdɾʈɖ", "kk": "kgɡŋxɣqcɟχʁç", "CH": "ʃʒɕʑʂʐ", "SS": "sz",
    "nn": "nlɫɲʎɳ", "RR": "rɹɻɚɜɝ", "aa": "aɑæʌɐ", "E": "eɛə", "ih": "iɪᵻɨj", "oh": "oɔɒøœɵ", "ou": "uʊwyʏʉɯ",
}  # fmt: skip
VISEME_OF = {sound: viseme for viseme, sounds in _SOUNDS.items() for sound in sounds}
"""By IPA letter."""
VOWELS = ("aa", "E", "ih", "oh", "ou")
STRESS = "\u02c8"

_LOUDNESS_RATE = 100
"""Values a second."""
_HALF_WINDOW_SECONDS = 0.015
_NOISE_AND_LOUD_PERCENTILES = (3, 97)
_NOISE_MARGIN_DB = 5
_LEAST_RANGE_DB = 12
_MOST_RANGE_DB = 42
_SILENT_DB = -65
"""Silence is taken to lie a margin above the noise, within this range below the loud level, and never below this."""
_AUDIBLE_LOUDNESS = 0.2


@dataclass(frozen=True)
class Phone:
    """One sound, with its times in seconds."""

    viseme: str
    start: float
    end: float
    is_stressed: bool = False


@dataclass(frozen=True, eq=False)
class Utterance:
    samples: Array
    """(S,) one channel, from -1 to 1."""
    rate: int
    phones: tuple[Phone, ...] = ()
    """None are known where no model has heard it."""
    word_starts: tuple[float, ...] = ()

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.rate

    @cached_property
    def loudness(self) -> Array:
        """(N,) for each hundredth of a second: 0 in silence, and 1 in a loud vowel. It is linear in decibels."""
        levels = self._levels_db()
        noise, loud = np.percentile(levels, _NOISE_AND_LOUD_PERCENTILES)
        above_noise = min(noise + _NOISE_MARGIN_DB, loud - _LEAST_RANGE_DB)
        quiet = max(loud - _MOST_RANGE_DB, above_noise, _SILENT_DB)
        return ((levels - quiet) / max(loud - quiet, _LEAST_RANGE_DB)).clip(0, 1)

    def _levels_db(self) -> Array:
        """(N,) the mean power in a short window around each hundredth of a second, against full scale."""

        def sample_at(seconds: Array) -> Array:
            return (seconds * self.rate).astype(int).clip(0, len(self.samples))

        energy = np.append(0, np.cumsum(np.square(self.samples, dtype=float)))
        middles = np.arange(self.seconds * _LOUDNESS_RATE + 1) / _LOUDNESS_RATE
        starts = sample_at(middles - _HALF_WINDOW_SECONDS)
        ends = sample_at(middles + _HALF_WINDOW_SECONDS)
        power = (energy[ends] - energy[starts]).clip(0) / (ends - starts).clip(1)
        return 10 * np.log10(power + 1e-10)

    def loudness_at(self, times: Array) -> Array:
        """(F,) at (F,) seconds. It is 0 before and after the sound."""
        rows = np.arange(len(self.loudness))
        return np.asarray(np.interp(times * _LOUDNESS_RATE, rows, self.loudness, left=0, right=0))

    def after(self, seconds: float) -> "Utterance":
        """With so much silence before it."""
        phones = tuple(replace(phone, start=phone.start + seconds, end=phone.end + seconds) for phone in self.phones)
        samples = np.pad(self.samples, (round(seconds * self.rate), 0))
        return Utterance(samples, self.rate, phones, tuple(start + seconds for start in self.word_starts))

    def stress_of(self, word: int) -> float:
        """The second at which a word's stressed vowel begins, or else the word. One after the last is at the end."""
        bounds = (*self.word_starts, self.seconds, self.seconds)
        start = bounds[word]
        end = bounds[word + 1]
        return next((phone.start for phone in self.phones if phone.is_stressed and start <= phone.start < end), start)


def aligned_times(wanted: Sequence[str], known: Sequence[str], times: Array, span: tuple[float, float]) -> Array:
    """(W,) a time for each of W wanted signs, from the (K,) times of K known ones.

    A sign that matches a known one has its time. The others lie evenly between those, and between the ends of `span`.
    """
    matched = [-1]
    matched_times = [span[0]]
    for in_wanted, in_known, size in SequenceMatcher(None, wanted, known, autojunk=False).get_matching_blocks():
        matched.extend(range(in_wanted, in_wanted + size))
        matched_times.extend(times[in_known : in_known + size])
    matched.append(len(wanted))
    matched_times.append(span[1])
    return np.asarray(np.interp(np.arange(len(wanted)), matched, matched_times))


def first_letters(words: Sequence[str]) -> Array:
    """(W,) where each of W words begins, when they are joined with nothing between."""
    return np.cumsum([0, *map(len, words)])[:-1]


def starts_by_loudness(speech: Utterance, words: Sequence[str]) -> tuple[float, ...]:
    """The words' seconds with no model: each takes its letters' share of the time in which something is heard."""
    heard_so_far = np.cumsum(speech.loudness > _AUDIBLE_LOUDNESS)
    shares_before = first_letters(words) / max(sum(map(len, words)), 1)
    rows = np.searchsorted(heard_so_far, shares_before * heard_so_far[-1], "right")
    return tuple((rows / _LOUDNESS_RATE).clip(max=speech.seconds).tolist())
