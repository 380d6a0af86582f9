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
LOUDNESS_RATE = 100


@dataclass(frozen=True)
class Phone:
    viseme: str
    start: float
    end: float
    is_stressed: bool = False


@dataclass(frozen=True, eq=False)
class Utterance:
    samples: Array
    """One channel, from -1 to 1."""
    rate: int
    phones: tuple[Phone, ...] = ()
    """None are known where no model has heard it."""
    word_starts: tuple[float, ...] = ()

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.rate

    @cached_property
    def loudness(self) -> Array:
        """For each hundredth of a second: 0 in silence, and 1 in a loud vowel."""
        sums = np.append(0, np.cumsum(np.square(self.samples, dtype=float)))
        middles = np.arange(self.seconds * LOUDNESS_RATE + 1) / LOUDNESS_RATE
        starts, ends = (
            ((middles + side) * self.rate).astype(int).clip(0, len(self.samples)) for side in (-0.015, 0.015)
        )
        levels = 10 * np.log10((sums[ends] - sums[starts]).clip(0) / (ends - starts).clip(1) + 1e-10)
        noise, loud = np.percentile(levels, (3, 97))
        quiet = max(loud - 42, min(noise + 5, loud - 12), -65)
        return ((levels - quiet) / max(loud - quiet, 12)).clip(0, 1)

    def loudness_at(self, times: Array) -> Array:
        return np.asarray(np.interp(times * LOUDNESS_RATE, np.arange(len(self.loudness)), self.loudness, 0, 0))

    def after(self, seconds: float) -> "Utterance":
        """With so much silence before it."""
        phones = tuple(replace(phone, start=phone.start + seconds, end=phone.end + seconds) for phone in self.phones)
        samples = np.pad(self.samples, (round(seconds * self.rate), 0))
        return Utterance(samples, self.rate, phones, tuple(start + seconds for start in self.word_starts))

    def stress_of(self, word: int) -> float:
        """When its stressed vowel begins, or else the word."""
        start, end = (*self.word_starts, self.seconds, self.seconds)[word : word + 2]
        return next((phone.start for phone in self.phones if phone.is_stressed and start <= phone.start < end), start)


def placed(wanted: Sequence[str], known: Sequence[str], times: Array, span: tuple[float, float]) -> Array:
    """A time for each wanted sign: that of the known one which it matches, and between those for the others."""
    blocks = SequenceMatcher(None, wanted, known, autojunk=False).get_matching_blocks()
    pairs = [(a + step, times[b + step]) for a, b, size in blocks for step in range(size)]
    rows, moments = zip((-1, span[0]), *pairs, (len(wanted), span[1]), strict=True)
    return np.asarray(np.interp(np.arange(len(wanted)), rows, moments))


def starts_by_loudness(speech: Utterance, words: Sequence[str]) -> tuple[float, ...]:
    """With no model: each word takes its letters' share of the time in which something is heard."""
    heard, letters = np.cumsum(speech.loudness > 0.2), np.cumsum([0, *map(len, words)])
    return tuple(
        (np.searchsorted(heard, letters[:-1] / max(letters[-1], 1) * heard[-1], "right") / LOUDNESS_RATE)
        .clip(max=speech.seconds)
        .tolist()
    )
