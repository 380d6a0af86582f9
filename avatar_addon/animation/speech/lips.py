"""From timed sounds to weighted visemes.

Each sound pulls the mouth towards its viseme before and after it is heard, by Cohen and Massaro's dominance model
("Modeling coarticulation in synthetic visual speech", 1993). Lips that must meet overrule their neighbours.
"""

from typing import NamedTuple

import numpy as np

from ...geometry.arrays import Array
from ...geometry.signals import fade
from .utterance import VOWELS, Phone, Utterance


class _Dominance(NamedTuple):
    strength: float
    seconds: float
    """The distance from the sound's core at which its pull has fallen to 1/e."""


_DOMINANCE = {
    "ou": _Dominance(1.3, 0.07),
    "oh": _Dominance(1.2, 0.06),
    "FF": _Dominance(3.0, 0.03),
    "CH": _Dominance(1.3, 0.04),
    "SS": _Dominance(1.0, 0.035),
    "TH": _Dominance(1.0, 0.03),
}
"""Rounded vowels reach furthest, so that the lips round early. Consonants that show pull harder than the others."""
_OTHER_VOWEL = _Dominance(1.0, 0.05)
_OTHER_CONSONANT = _Dominance(0.35, 0.03)
_REST_STRENGTH = 0.08
"""The steady pull of the resting mouth."""
_CORE_SHARE = 0.3
"""A sound pulls in full within this share of its length from its middle."""
_UNSTRESSED_SHARE = 0.75
"""How much of its viseme an unstressed vowel shows."""
_CLOSING_SECONDS = 0.055
_REACH_SECONDS = 0.25
"""No sound is felt further away than this."""

_LOUDNESS_OFFSETS = np.linspace(-0.04, 0.08, 7)
"""The seconds from a frame at which loudness is read. Most lie ahead, since the mouth moves before it is heard."""
_AUDIBLE_LOUDNESS = (0.03, 0.3)
"""From where the mouth rests to where it forms its sounds in full."""
_JAW_OFFSETS = slice(1, 5)
_JAW_LOUDNESS = (0.2, 1.1)
_WIDEST_JAW = 0.8
"""With no sounds known, the mean loudness at the middle offsets opens the jaw, over this range and this far."""


def visemes_of(speech: Utterance, times: Array) -> dict[str, Array]:
    """(F,) weights by viseme, at (F,) evenly spaced seconds. They add up to 1 at most.

    With no sounds known, loudness opens the jaw.
    """
    loudness = np.array([speech.loudness_at(times + offset) for offset in _LOUDNESS_OFFSETS])
    if not speech.phones:
        return {"aa": _WIDEST_JAW * fade(loudness[_JAW_OFFSETS].mean(axis=0), *_JAW_LOUDNESS)}

    half_frame = (times[1] - times[0]) / 2
    pulls: dict[str, Array] = {}
    total_pull = np.full(len(times), _REST_STRENGTH)
    closed = np.zeros(len(times))
    for phone in speech.phones:
        rows = slice(*np.searchsorted(times, (phone.start - _REACH_SECONDS, phone.end + _REACH_SECONDS)))
        distances = _seconds_from_core(phone, times[rows])
        if phone.viseme == "PP":
            # The half frame shuts the lips fully on one frame at least, however short the sound is.
            closed[rows] = np.maximum(closed[rows], fade(distances, _CLOSING_SECONDS + half_frame, half_frame))
            continue
        is_vowel = phone.viseme in VOWELS
        dominance = _DOMINANCE.get(phone.viseme, _OTHER_VOWEL if is_vowel else _OTHER_CONSONANT)
        pull = dominance.strength * np.exp(-((distances / dominance.seconds) ** 2))
        total_pull[rows] += pull
        shown = _UNSTRESSED_SHARE if is_vowel and not phone.is_stressed else 1
        viseme_pull = pulls.setdefault(phone.viseme, np.zeros(len(times)))
        viseme_pull[rows] += pull * shown

    opened = fade(loudness.max(axis=0), *_AUDIBLE_LOUDNESS) * (1 - closed)
    return {viseme: pull / total_pull * opened for viseme, pull in pulls.items()} | {"PP": closed}


def _seconds_from_core(phone: Phone, times: Array) -> Array:
    """(F,) how far (F,) times are from the middle part of a sound; 0 within it."""
    middle = (phone.start + phone.end) / 2
    return (np.abs(times - middle) - _CORE_SHARE * (phone.end - phone.start)).clip(0)
