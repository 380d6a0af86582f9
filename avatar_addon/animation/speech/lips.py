"""From timed sounds to weighted visemes.

Each sound pulls the mouth towards its viseme before and after it is heard, by Cohen and Massaro's dominance model
("Modeling coarticulation in synthetic visual speech", 1993). Lips that must meet overrule their neighbours.
"""

import numpy as np

from ...geometry.arrays import Array
from ...geometry.signals import fade
from .utterance import VOWELS, Utterance

_DOMINANCE = {
    "ou": (1.3, 0.07),
    "oh": (1.2, 0.06),
    "FF": (3.0, 0.03),
    "CH": (1.3, 0.04),
    "SS": (1.0, 0.035),
    "TH": (1.0, 0.03),
}
"""Strength, and the seconds over which it fades."""
_VOWEL, _CONSONANT, _REST = (1.0, 0.05), (0.35, 0.03), 0.08
_CLOSING_SECONDS, _REACH_SECONDS = 0.055, 0.25


def visemes_of(speech: Utterance, times: Array) -> dict[str, Array]:
    """(F,) each, adding up to 1 at most. With no sounds known, loudness opens the jaw."""
    around = np.array([speech.loudness_at(times + shift) for shift in np.linspace(-0.04, 0.08, 7)])
    if not speech.phones:
        return {"aa": 0.8 * fade(around[1:5].mean(axis=0), 0.2, 1.1)}
    pulls, total, closed = dict[str, Array](), np.full(len(times), _REST), np.zeros(len(times))
    step = times[1] - times[0]
    for phone in speech.phones:
        rows = slice(*np.searchsorted(times, (phone.start - _REACH_SECONDS, phone.end + _REACH_SECONDS)))
        middle = (phone.start + phone.end) / 2
        away = (np.abs(times[rows] - middle) - 0.3 * (phone.end - phone.start)).clip(0)
        if phone.viseme == "PP":  # on one whole frame at least, however short it is
            closed[rows] = np.maximum(closed[rows], fade(away, _CLOSING_SECONDS + step / 2, step / 2))
            continue
        strength, seconds = _DOMINANCE.get(phone.viseme, _VOWEL if phone.viseme in VOWELS else _CONSONANT)
        pull = strength * np.exp(-((away / seconds) ** 2))
        total[rows] += pull
        pulls.setdefault(phone.viseme, np.zeros(len(times)))[rows] += pull * (
            0.75 if phone.viseme in VOWELS and not phone.is_stressed else 1
        )
    opened = fade(around.max(axis=0), 0.03, 0.3) * (1 - closed)
    return {viseme: pull / total * opened for viseme, pull in pulls.items()} | {"PP": closed}
