"""Set subtitles in the fonts that Blender has for each script. Pillow shapes them, and knows which way they run.

Pillow draws in one font at a time. So a line is cut into runs of one font each, and the runs are put in reading order.
"""

import unicodedata
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageFont, features

from ...core.text import breakable

# Shares of the picture's shorter side, of its width, and of its height.
_EM_SHARE = 0.05
_WIDTH_SHARE = 0.88
_BOTTOM_MARGIN_SHARE = 0.04

_LEAST_EM_PIXELS = 6
_LINE_HEIGHT_EMS = 1.35
_FIRST_BASELINE_EMS = 1.25
_CORNER_RADIUS_EMS = 0.4
_PADDING_WIDTH_EMS = 1.2
_PADDING_HEIGHT_EMS = 0.45
"""Both sides together."""
_PLATE_COLOUR = (12, 14, 20, 175)

_USUAL_FONT = "Inter.woff2"
_BOX_DRAWING_START = 0x2500
"""Symbols above this code point are taken for emoji."""
_EAST_ASIAN = ("CJK", "HIRAGANA", "KATAKANA", "KATAKANA-HIRAGANA", "HANGUL", "IDEOGRAPHIC", "FULLWIDTH", "HALFWIDTH")
_PLAIN_SCRIPTS = ("LATIN", "GREEK", "CYRILLIC", "HIRAGANA", "KATAKANA", "CJK", "HANGUL")
"""Their letters are neither joined nor reordered."""


class _Run(NamedTuple):
    font: ImageFont.FreeTypeFont
    text: str


def would_be_misshapen(text: str) -> bool:
    """Pillow needs the system's FriBiDi to join and reorder letters."""
    if features.check("raqm"):
        return False
    return any(letter.isalpha() and _script(letter) not in _PLAIN_SCRIPTS for letter in text)


class Lettering:
    """For pictures of one size. Lengths are in pixels."""

    def __init__(self, fonts: Path, size: tuple[int, int]) -> None:
        self._fonts = fonts
        self._size = size
        self._em = max(_LEAST_EM_PIXELS, round(_EM_SHARE * min(size)))

    def typeset(self, text: str) -> tuple[Image.Image, tuple[int, int]]:
        """Returns a plate with the text, and where its top left corner goes in the picture."""
        em = self._em
        lines = self._wrapped(text)
        width = round(max(map(self._width, lines)) + _PADDING_WIDTH_EMS * em)
        height = round((len(lines) * _LINE_HEIGHT_EMS + _PADDING_HEIGHT_EMS) * em)
        plate = Image.new("RGBA", (width, height))
        pen = ImageDraw.Draw(plate)
        pen.rounded_rectangle((0, 0, width - 1, height - 1), _CORNER_RADIUS_EMS * em, _PLATE_COLOUR)
        for row, line in enumerate(lines):
            left = (width - self._width(line)) / 2
            baseline = (row * _LINE_HEIGHT_EMS + _FIRST_BASELINE_EMS) * em
            for run in self._runs(line):
                pen.text((left, baseline), run.text, "white", run.font, anchor="ls")
                left += run.font.getlength(run.text)

        picture_width, picture_height = self._size
        bottom = round(picture_height * (1 - _BOTTOM_MARGIN_SHARE))
        return plate, ((picture_width - width) // 2, bottom - height)

    def _wrapped(self, text: str) -> list[str]:
        room = _WIDTH_SHARE * self._size[0] - self._em
        room_ems = max(1, int(room / self._em))
        lines = []
        for paragraph in breakable(text, room_ems).split("\n"):
            line = ""
            for word in paragraph.split():
                longer = f"{line} {word}".strip()
                if line and self._width(longer) > room:
                    lines.append(line)
                    line = word
                else:
                    line = longer
            lines.append(line)
        return lines

    def _width(self, line: str) -> float:
        return sum(run.font.getlength(run.text) for run in self._runs(line))

    def _runs(self, line: str) -> list[_Run]:
        """From left to right."""
        runs = []
        for path, pairs in groupby(zip(self._font_files(line), line, strict=True), lambda pair: pair[0]):
            text = "".join(letter for _path, letter in pairs)
            runs.append(_Run(_font(path, self._em), text))
        return _in_visual_order(runs, is_right_to_left=_is_right_to_left(line))

    def _font_files(self, line: str) -> list[Path]:
        """One for each letter. Spaces and punctuation go with the letters before them, and digits are Latin."""
        own_files = [_font_file(self._fonts, letter) for letter in line]
        latest = next(filter(None, own_files), self._fonts / _USUAL_FONT)
        files = []
        for own in own_files:
            latest = own or latest
            files.append(latest)
        return files


def _in_visual_order(runs: list[_Run], *, is_right_to_left: bool) -> list[_Run]:
    """Neighbouring runs of one direction form a group, and the groups follow the line's direction."""
    groups = []
    for is_backwards, neighbours in groupby(runs, lambda run: _is_right_to_left(run.text)):
        group = list(neighbours)
        groups.append(group[::-1] if is_backwards else group)
    if is_right_to_left:
        groups.reverse()
    return [run for group in groups for run in group]


def _is_right_to_left(text: str) -> bool:
    """By its first letter that has a direction."""
    for direction in map(unicodedata.bidirectional, text):
        if direction in {"L", "R", "AL"}:
            return direction != "L"
    return False


def _script(letter: str) -> str:
    """The first word of its Unicode name."""
    return unicodedata.name(letter, "").partition(" ")[0]


@cache
def _font_file(fonts: Path, letter: str) -> Path | None:
    """None for what any font can show, such as a space."""
    script = _script(letter)
    category = unicodedata.category(letter)
    if script in _EAST_ASIAN:
        pattern = "Noto Sans CJK*"
    elif category == "So" and ord(letter) > _BOX_DRAWING_START:
        pattern = "NotoEmoji*"
    else:
        pattern = f"NotoSans{script.title()}-*"
    is_letter_number_or_symbol = category[0] in "LNS"
    fallback = fonts / _USUAL_FONT if is_letter_number_or_symbol else None
    return next(fonts.glob(pattern), fallback)


@cache
def _font(path: Path, pixels: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(path, pixels)
