"""Words to say, with marks among them: "[wave] Hello! [happy] [look left] There it is."."""

import re
from dataclasses import dataclass
from typing import Literal

from ...core.limits import Limit
from ...humanoid.labels import EXPRESSIONS
from ..gestures.score import gesture_called

LETTERS = Limit("letters to say", 5_000)
LOOKS = {"ahead": (0, 0), "left": (40, 0), "right": (-40, 0), "up": (0, -22), "down": (0, 25)}
"""Degrees to the avatar's left, and down."""
FEELINGS = ("neutral", "happy", "sad", "angry", "relaxed", "surprised")
_MOST_LOOK_DEGREES = 70
_LONGEST_STROKE_SECONDS = 30
_NUMBER = r"-?[0-9]{1,3}(?:\.[0-9]{1,3})?"
_BRACKETED = r"(\[[^][]{1,40}\])"
_CONTROLS_AND_SURROGATES = r"[\0-\x1f\ud800-\udfff]"


@dataclass(frozen=True)
class Mark:
    word: int
    """The index of the word after it."""
    kind: Literal["gesture", "expression", "look"]
    name: str
    numbers: tuple[float, ...] = ()
    """A stroke's seconds, an expression's strength, or a look's degrees."""


@dataclass(frozen=True)
class Script:
    words: tuple[str, ...] = ()
    marks: tuple[Mark, ...] = ()
    strays: tuple[str, ...] = ()
    """What is in brackets and is no mark. It stays among the words."""

    @property
    def text(self) -> str:
        return " ".join(self.words)


def parse(text: str) -> Script:
    LETTERS.check(len(text), "The text")
    words: list[str] = []
    marks = []
    strays = []
    pieces = re.split(_BRACKETED, re.sub(_CONTROLS_AND_SURROGATES, " ", text))
    for index, piece in enumerate(pieces):
        is_bracketed = index % 2 == 1
        if is_bracketed:
            if mark := _parse_mark(len(words), piece[1:-1]):
                marks.append(mark)
                continue
            strays.append(piece)
        for word in piece.split():
            _append_word(words, word)
    return Script(tuple(words), tuple(marks), tuple(strays))


def _append_word(words: list[str], word: str) -> None:
    """Punctuation that stands alone, as it may after a mark, joins the word before it."""
    if not words or any(map(str.isalnum, word)):
        words.append(word)
    elif word[0] in ".,;:!?":
        words[-1] += word
    else:
        words[-1] += " " + word


def _parse_mark(word: int, text: str) -> Mark | None:
    """From what stands between brackets, before the word of that index. None if it is no mark."""
    numbers = tuple(map(float, re.findall(_NUMBER, text)))
    without_numbers = re.sub(rf"{_NUMBER}|[:=,]", " ", text)
    name = " ".join(without_numbers.lower().split())
    verb, _, direction = name.partition(" ")
    if verb in {"look", "gaze"}:
        degrees = _look_degrees(direction, numbers)
        return Mark(word, "look", name, degrees) if degrees else None
    for feeling in FEELINGS:
        if name == feeling or name in EXPRESSIONS[feeling].split():
            return Mark(word, "expression", feeling, _first_amount(numbers, most=1))
    gesture = gesture_called(name)
    return Mark(word, "gesture", gesture, _first_amount(numbers, most=_LONGEST_STROKE_SECONDS)) if gesture else None


def _look_degrees(direction: str, numbers: tuple[float, ...]) -> tuple[float, ...] | None:
    """To the left and down: by a direction's name, or else by the numbers. With neither, it looks ahead."""
    if direction in LOOKS:
        return LOOKS[direction]
    if numbers:
        yaw = numbers[0]
        pitch = numbers[1] if len(numbers) > 1 else 0
        return tuple(min(_MOST_LOOK_DEGREES, max(-_MOST_LOOK_DEGREES, degrees)) for degrees in (yaw, pitch))
    return None if direction else LOOKS["ahead"]


def _first_amount(numbers: tuple[float, ...], most: float) -> tuple[float, ...]:
    """The first number alone, without its sign and within a limit; or nothing."""
    return (min(most, abs(numbers[0])),) if numbers else ()
