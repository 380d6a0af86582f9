"""What a message's subtitles say, and when."""

from typing import TypeAlias

from ...animation.speech import script
from ...formats.message import Part
from .turns import Turn

Subtitle: TypeAlias = tuple[float, float, str]
"""Its start and its end in seconds, and its text."""

_MOST_LETTERS = 64
_LEAD_SECONDS = 0.1
"""A subtitle appears so long before its first word is heard."""
_SENTENCE_ENDS = ".!?\u061f\u0964\u3002\uff01\uff1f"


def subtitles_of(turn: Turn, part: Part) -> list[Subtitle]:
    """Speech is shown a sentence or a line at a time, unless the part states its own subtitle."""
    if part.plan:
        return [(turn.start + each.start, turn.start + each.end, each.text) for each in part.plan.captions]
    if "subtitle" in part.table or not turn.speech:
        text = part.subtitle if "subtitle" in part.table else script.parse(part.say).text
        return [(turn.start, turn.end, text)] if text else []
    starts: list[float] = []
    lines: list[str] = []
    for word_start, word in zip(turn.speech.word_starts, turn.script.words, strict=False):
        if lines and _has_room(lines[-1], word):
            lines[-1] += f" {word}"
        else:
            start = turn.start + max(0, word_start - _LEAD_SECONDS)
            starts.append(min(turn.end, start))
            lines.append(word)
    ends = [*starts, turn.end][1:]
    return list(zip(starts, ends, lines, strict=True))


def _has_room(line: str, word: str) -> bool:
    return line[-1] not in _SENTENCE_ENDS and len(line + word) <= _MOST_LETTERS
