"""What Unicode says of a text's layout: which letters stay together, where a line may end, and which way it runs."""

import ctypes
import ctypes.util
import re
import unicodedata
from collections.abc import Sequence
from functools import cache

RIGHT_TO_LEFT_MARK = "\u200f"
LEFT_TO_RIGHT_MARK = "\u200e"
_JOINER = "\u200d"
_VIRAMA_CLASS = 9
_ATTACHED = re.compile("[\u200c\u200d\U0001f3fb-\U0001f3ff\U000e0020-\U000e007f]")
"""Besides the combining marks: joiners, skin tones, and the tags of regions' flags."""
_FLAG_LETTER = re.compile("[\U0001f1e6-\U0001f1ff]")
_EMOJI = re.compile("[\U0001f000-\U0001faff]|.\ufe0f|.\u20e3|.[\U0001f3fb-\U0001f3ff]")
_NEVER_FIRST = "、。，．！？：；・…ー〜々ぁぃぅぇぉっゃゅょゎァィゥェォッャュョヮ,.!?:;"  # noqa: RUF001
_CLOSING = {"Pe", "Pf"}
_OPENING = {"Ps", "Pi"}
_SENTENCE_END = re.compile(r"(?<=[.!?\u061f\u0964]\s)|(?<=[\u3002\uff01\uff1f])(?![\u3002\uff01\uff1f\u300d\u300f])")
_FRIBIDI_LEFT_TO_RIGHT = 0x110
_FRIBIDI_RIGHT_TO_LEFT = 0x111


def clusters_of(text: str) -> list[str]:
    """What a reader takes for single letters, such as a conjunct with its vowel or an emoji with its skin tone."""
    clusters: list[str] = []
    for letter in text:
        if clusters and _continues(clusters[-1], letter):
            clusters[-1] += letter
        else:
            clusters.append(letter)
    return clusters


def _continues(cluster: str, letter: str) -> bool:
    if unicodedata.category(letter).startswith("M") or _ATTACHED.match(letter):
        return True
    if _FLAG_LETTER.match(letter):
        return bool(_FLAG_LETTER.fullmatch(cluster))
    joins_onwards = cluster[-1] == _JOINER or unicodedata.combining(cluster[-1]) == _VIRAMA_CLASS
    return joins_onwards and not letter.isspace()


def is_emoji(cluster: str) -> bool:
    is_wide_symbol = unicodedata.category(cluster[0]) == "So" and is_wide(cluster[0])
    return is_wide_symbol or bool(_EMOJI.match(cluster))


def is_wide(letter: str) -> bool:
    return unicodedata.east_asian_width(letter) in {"W", "F"}


def sentences_of(text: str) -> list[str]:
    """Joined with nothing between, they are the text."""
    return _SENTENCE_END.split(text)


def unbreakable_pieces(paragraph: str) -> list[str]:
    """Words with the space after them, and the single letters of Chinese and Japanese with their punctuation."""
    pieces: list[str] = []
    before = ""
    for cluster in clusters_of(paragraph):
        if not before or _may_break(before[0], cluster[0]):
            pieces.append(cluster)
        else:
            pieces[-1] += cluster
        before = cluster
    return pieces


def _may_break(before: str, after: str) -> bool:
    if after == " " or after in _NEVER_FIRST or unicodedata.category(after) in _CLOSING:
        return False
    if unicodedata.category(before) in _OPENING:
        return False
    return before == " " or _is_unspaced(before) or _is_unspaced(after)


def _is_unspaced(letter: str) -> bool:
    """Korean is as wide as Chinese, but has spaces between its words."""
    return is_wide(letter) and not unicodedata.name(letter, "").startswith("HANGUL")


def is_right_to_left(text: str) -> bool:
    """By its first letter that has a direction."""
    for direction in map(unicodedata.bidirectional, text):
        if direction in {"L", "R", "AL"}:
            return direction != "L"
    return False


def levels_of(line: str) -> list[int]:
    """Each letter's level in the bidirectional algorithm. Those with an odd one run from right to left."""
    fribidi = _fribidi()
    if not fribidi:
        return [int(is_right_to_left(line))] * len(line)
    letters = (ctypes.c_uint32 * len(line))(*map(ord, line))
    direction = ctypes.c_uint32(_FRIBIDI_RIGHT_TO_LEFT if is_right_to_left(line) else _FRIBIDI_LEFT_TO_RIGHT)
    levels = (ctypes.c_int8 * len(line))()
    fribidi.fribidi_log2vis(letters, len(line), ctypes.byref(direction), None, None, None, levels)
    return list(levels)


@cache
def _fribidi() -> ctypes.CDLL | None:
    """The library that Pillow needs too. Pillow uses it within one font, but does not tell the levels."""
    found = ctypes.util.find_library("fribidi")
    for name in filter(None, (found, "libfribidi.so.0", "fribidi-0", "libfribidi-0")):
        try:
            return ctypes.CDLL(name)
        except OSError:
            continue
    return None


def visual_order(levels: Sequence[int]) -> list[int]:
    """The indices of runs with these levels, from left to right. From the highest level down, stretches turn round."""
    order = list(range(len(levels)))
    for level in range(max(levels, default=0), 0, -1):
        start = 0
        for end in range(len(order) + 1):
            if end == len(order) or levels[order[end]] < level:
                order[start:end] = reversed(order[start:end])
                start = end + 1
    return order
