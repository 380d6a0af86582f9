"""Set subtitles in the fonts that Blender has for each script. Pillow shapes them, and knows which way they run."""

import unicodedata
from functools import cache
from itertools import groupby
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont, features

from ...core.text import breakable

_LETTER_SIZE, _WIDTH, _LINE, _BOTTOM = 0.05, 0.88, 1.35, 0.04
_EAST_ASIAN = ("CJK", "HIRAGANA", "KATAKANA", "KATAKANA-HIRAGANA", "HANGUL", "IDEOGRAPHIC", "FULLWIDTH", "HALFWIDTH")
_PLAIN_SCRIPTS = ("LATIN", "GREEK", "CYRILLIC", "HIRAGANA", "KATAKANA", "CJK", "HANGUL")


def _script(letter: str) -> str:
    return unicodedata.name(letter, "").partition(" ")[0]


def _way(text: str) -> str:
    """That of its first letter."""
    return next((way for way in map(unicodedata.bidirectional, text) if way in {"L", "R", "AL"}), "")


def would_be_misshapen(text: str) -> bool:
    """Pillow needs the system's FriBiDi to join and reorder letters."""
    return not features.check("raqm") and any(
        letter.isalpha() and _script(letter) not in _PLAIN_SCRIPTS for letter in text
    )


class Lettering:
    def __init__(self, fonts: Path, size: tuple[int, int]) -> None:
        self._fonts, self._size, self._em = fonts, size, max(6, round(_LETTER_SIZE * min(size)))

    def _runs(self, line: str) -> list[tuple[ImageFont.FreeTypeFont, str]]:
        """From left to right. Spaces and punctuation go with the letters before them, and digits are Latin."""
        paths = [_font_file(self._fonts, letter) for letter in line]
        last = next(filter(None, paths), self._fonts / "Inter.woff2")
        paths = [last := path or last for path in paths]
        runs = [
            (_font(path, self._em), "".join(letter for _, letter in run))
            for path, run in groupby(zip(paths, line, strict=True), lambda pair: pair[0])
        ]
        is_backwards = _way(line) not in {"L", ""}
        groups = [
            list(group)[:: 1 if is_forwards else -1]
            for is_forwards, group in groupby(runs, lambda run: _way(run[1]) in {"L", ""})
        ]
        return [run for group in groups[:: -1 if is_backwards else 1] for run in group]

    def _width(self, line: str) -> float:
        return sum(font.getlength(text) for font, text in self._runs(line))

    def _lines(self, text: str) -> list[str]:
        room, lines = _WIDTH * self._size[0] - self._em, []
        for paragraph in breakable(text, max(1, int(room / self._em))).split("\n"):
            lines.append("")
            for word in paragraph.split():
                longer = f"{lines[-1]} {word}".strip()
                lines[-1:] = [lines[-1], word] if lines[-1] and self._width(longer) > room else [longer]
        return lines

    def set(self, text: str) -> tuple[Image.Image, tuple[int, int]]:
        """A plate with the text, and its place in the picture."""
        lines, em = self._lines(text), self._em
        width, height = round(max(map(self._width, lines)) + 1.2 * em), round((len(lines) * _LINE + 0.45) * em)
        plate = Image.new("RGBA", (width, height))
        pen = ImageDraw.Draw(plate)
        pen.rounded_rectangle((0, 0, width - 1, height - 1), 0.4 * em, (12, 14, 20, 175))
        for row, line in enumerate(lines):
            left = (width - self._width(line)) / 2
            for font, run in self._runs(line):
                pen.text((left, (row * _LINE + 1.25) * em), run, "white", font, anchor="ls")
                left += font.getlength(run)
        return plate, ((self._size[0] - width) // 2, round(self._size[1] * (1 - _BOTTOM)) - height)


@cache
def _font_file(fonts: Path, letter: str) -> Path | None:
    script, kind = _script(letter), unicodedata.category(letter)
    pattern = (
        "Noto Sans CJK*"
        if script in _EAST_ASIAN
        else "NotoEmoji*"
        if kind == "So" and ord(letter) > 0x2500
        else f"NotoSans{script.title()}-*"
    )
    return next(fonts.glob(pattern), fonts / "Inter.woff2" if kind[0] in "LNS" else None)


@cache
def _font(path: Path, pixels: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(path, pixels)
