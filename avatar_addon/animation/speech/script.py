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
_FEELINGS = ("neutral", "happy", "sad", "angry", "relaxed", "surprised")
_NUMBER = r"-?[0-9]{1,3}(?:\.[0-9]{1,3})?"


@dataclass(frozen=True)
class Mark:
    word: int
    """The one after it."""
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
    words, marks, strays = list[str](), [], []
    for index, piece in enumerate(re.split(r"(\[[^][]{1,40}\])", re.sub(r"[\0-\x1f\ud800-\udfff]", " ", text))):
        if index % 2 and (mark := _mark(len(words), piece[1:-1])):
            marks.append(mark)
            continue
        strays += [piece] * (index % 2)
        for word in piece.split():
            if words and not any(map(str.isalnum, word)):
                words[-1] += word if word[0] in ".,;:!?" else " " + word
            else:
                words.append(word)
    return Script(tuple(words), tuple(marks), tuple(strays))


def _mark(word: int, text: str) -> Mark | None:
    numbers = tuple(map(float, re.findall(_NUMBER, text)))
    name = " ".join(re.sub(rf"{_NUMBER}|[:=,]", " ", text).lower().split())
    if name.partition(" ")[0] in {"look", "gaze"}:
        way = LOOKS.get(name.partition(" ")[2] or ("" if numbers else "ahead"), (*numbers, 0)[:2] if numbers else None)
        return Mark(word, "look", name, tuple(min(70, max(-70, each)) for each in way)) if way else None
    if feeling := next((term for term in _FEELINGS if name in (term, *EXPRESSIONS[term].split())), None):
        return Mark(word, "expression", feeling, tuple(min(1, abs(each)) for each in numbers[:1]))
    gesture = gesture_called(name)
    return Mark(word, "gesture", gesture, tuple(min(30, abs(each)) for each in numbers[:1])) if gesture else None
