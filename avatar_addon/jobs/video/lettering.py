"""Set subtitles in the fonts that Blender has for each script. Pillow shapes them with Raqm.

Pillow draws in one font at a time. So a line is cut into runs of one font and one direction, which are then ordered.
"""

import importlib.util
import sys
import unicodedata
from functools import cache, lru_cache
from itertools import groupby
from pathlib import Path
from typing import Literal, NamedTuple

from PIL import Image, ImageDraw, ImageFont, features

from ...core.report import listed
from ..pipeline.blender_access import need_blender
from . import text_layout
from .text_layout import LEFT_TO_RIGHT_MARK, RIGHT_TO_LEFT_MARK, clusters_of, is_emoji, is_right_to_left

# Shares of the picture's shorter side, of its width, and of its height.
_EM_SHARE = 0.05
_WIDTH_SHARE = 0.88
_BOTTOM_MARGIN_SHARE = 0.04

_LINES_A_PAGE = 2
_LEAST_EM_PIXELS = 6
_LINE_HEIGHT_EMS = 1.35
_FIRST_BASELINE_EMS = 1.25
_CORNER_RADIUS_EMS = 0.4
_PADDING_WIDTH_EMS = 1.2
_PADDING_HEIGHT_EMS = 0.45
"""Both sides together."""
_PLATE_COLOUR = (12, 14, 20, 175)

_USUAL_FONT = "Inter.woff2"
_COLOUR_EMOJI_FONT = "NotoColorEmoji.ttf"
"""Pillow looks for it among the system's fonts. Blender's own emoji are outlines, which can show no skin tone."""
_COLOUR_EMOJI_PIXELS = 109
"""The one size that its bitmaps have."""
_NO_LETTER = "\U0010fffd"
"""Of private use, so it gives a font's sign for a missing glyph."""
_PLAIN_SCRIPTS = ("LATIN", "GREEK", "CYRILLIC", "HIRAGANA", "KATAKANA", "KATAKANA-HIRAGANA", "CJK", "HANGUL")
"""Their letters are neither joined nor reordered."""
_CACHED_LETTERS = 10_000


class _Run(NamedTuple):
    font: ImageFont.FreeTypeFont
    text: str
    direction: Literal["ltr", "rtl"] | None
    """None where Pillow has no Raqm."""


class Lettering:
    """For pictures of one size. Lengths are in pixels."""

    def __init__(self, size: tuple[int, int]) -> None:
        self._size = size
        self._em = max(_LEAST_EM_PIXELS, round(_EM_SHARE * min(size)))
        self._room = _WIDTH_SHARE * size[0] - self._em

    def flaws(self, text: str) -> list[str]:
        """A sentence for each way in which this machine would show the text wrongly."""
        flaws = []
        clusters = dict.fromkeys(clusters_of(text))
        if missing := [cluster for cluster in clusters if _is_visible(cluster) and not self._own_font(cluster)]:
            flaws.append(f"No font here has {listed(missing)}, so a box shows in its place.")
        if not _colour_emoji_font() and any(map(is_emoji, clusters)):
            flaws.append("Emoji have no colour or skin tone here; install the font Noto Color Emoji.")
        needs_shaping = any(letter.isalpha() and _script(letter) not in _PLAIN_SCRIPTS for letter in text)
        if needs_shaping and not features.check("raqm"):
            flaws.append("The subtitles' letters cannot be joined or reordered here; install the FriBiDi library.")
        return flaws

    def pages(self, text: str) -> list[str]:
        """The text in pieces of a few lines, which end with a sentence where they can."""
        passages = [""]
        for sentence in text_layout.sentences_of(text):
            if len(self.lines(passages[-1] + sentence)) > _LINES_A_PAGE:
                passages.append(sentence)
            else:
                passages[-1] += sentence
        pages = []
        for lines in map(self.lines, passages):
            pages += ["\n".join(lines[first : first + _LINES_A_PAGE]) for first in range(0, len(lines), _LINES_A_PAGE)]
        return pages

    def lines(self, text: str) -> list[str]:
        """A line that would by itself run the other way than its paragraph starts with a mark of direction."""
        lines = []
        for paragraph in text.splitlines():
            mark = RIGHT_TO_LEFT_MARK if is_right_to_left(paragraph) else LEFT_TO_RIGHT_MARK
            for line in self._wrapped(paragraph.replace("\t", " ")):
                lines.append(line if is_right_to_left(line) == is_right_to_left(paragraph) else mark + line)
        return lines

    def _wrapped(self, paragraph: str) -> list[str]:
        lines = [""]
        for word in text_layout.unbreakable_pieces(paragraph):
            is_too_long = self._width(word.rstrip()) > self._room
            for piece in clusters_of(word) if is_too_long else [word]:
                if self._width((lines[-1] + piece).strip()) > self._room:
                    lines.append(piece)
                else:
                    lines[-1] += piece
        return [line.strip() for line in lines if line.strip()]

    def typeset(self, text: str) -> tuple[Image.Image, tuple[int, int]]:
        """Returns a plate with the text, and where its top left corner goes in the picture."""
        em = self._em
        lines = self.lines(text)
        width = round(max(map(self._width, lines), default=0) + _PADDING_WIDTH_EMS * em)
        height = round((len(lines) * _LINE_HEIGHT_EMS + _PADDING_HEIGHT_EMS) * em)
        plate = Image.new("RGBA", (width, height))
        ImageDraw.Draw(plate).rounded_rectangle((0, 0, width - 1, height - 1), _CORNER_RADIUS_EMS * em, _PLATE_COLOUR)
        for row, line in enumerate(lines):
            left = (width - self._width(line)) / 2
            baseline = (row * _LINE_HEIGHT_EMS + _FIRST_BASELINE_EMS) * em
            for run in self._runs(line):
                self._draw(plate, run, left, baseline)
                left += self._advance(run)

        picture_width, picture_height = self._size
        bottom = round(picture_height * (1 - _BOTTOM_MARGIN_SHARE))
        return plate, ((picture_width - width) // 2, bottom - height)

    def _draw(self, plate: Image.Image, run: _Run, left: float, baseline: float) -> None:
        if run.font is not _colour_emoji_font():
            ImageDraw.Draw(plate).text((left, baseline), run.text, "white", run.font, "ls", direction=run.direction)
            return
        ascent, descent = run.font.getmetrics()
        large = Image.new("RGBA", (round(run.font.getlength(run.text)), ascent + descent))
        ImageDraw.Draw(large).text(
            (0, ascent), run.text, font=run.font, anchor="ls", direction=run.direction, embedded_color=True
        )
        scale = self._em / run.font.size
        small = large.resize((round(scale * large.width), round(scale * large.height)), Image.Resampling.LANCZOS)
        plate.alpha_composite(small, (round(left), round(baseline - scale * ascent)))

    def _advance(self, run: _Run) -> float:
        return run.font.getlength(run.text, direction=run.direction) * self._em / run.font.size

    def _width(self, line: str) -> float:
        return sum(map(self._advance, self._runs(line)))

    def _runs(self, line: str) -> list[_Run]:
        """From left to right."""
        levels = text_layout.levels_of(line)
        styled = []
        font = _font(_fonts_folder() / _USUAL_FONT, self._em)
        position = 0
        for cluster in clusters_of(line):
            if cluster not in {LEFT_TO_RIGHT_MARK, RIGHT_TO_LEFT_MARK}:
                font = self._font_after(font, cluster)
                styled.append((font, levels[position], cluster))
            position += len(cluster)

        runs = []
        run_levels = []
        for (font, level), members in groupby(styled, lambda each: each[:2]):
            text = "".join(cluster for _font, _level, cluster in members)
            runs.append(_Run(font, text, _direction(level)))
            run_levels.append(level)
        return [runs[index] for index in text_layout.visual_order(run_levels)]

    def _font_after(self, before: ImageFont.FreeTypeFont, cluster: str) -> ImageFont.FreeTypeFont:
        """Spaces and punctuation stay in the font of the letters before them, if it has them."""
        is_between_words = unicodedata.category(cluster[0])[0] in "ZP" and not is_emoji(cluster)
        is_after_emoji = before.getname()[0] in {"Noto Color Emoji", "Noto Emoji"}  # whose spaces are far too wide
        if is_between_words and not is_after_emoji and _has_glyph(before, cluster[0]):
            return before
        return self._own_font(cluster) or _font(_fonts_folder() / _USUAL_FONT, self._em)

    def _own_font(self, cluster: str) -> ImageFont.FreeTypeFont | None:
        return _font_for(cluster[0], self._em, as_emoji=is_emoji(cluster))


def _direction(level: int) -> Literal["ltr", "rtl"] | None:
    if not features.check("raqm"):
        return None
    return "rtl" if level % 2 else "ltr"


def _is_visible(cluster: str) -> bool:
    return not cluster.isspace() and unicodedata.category(cluster[0]) != "Cf"


def _script(letter: str) -> str:
    """The first word of its Unicode name."""
    return unicodedata.name(letter, "").partition(" ")[0]


@lru_cache(_CACHED_LETTERS)
def _font_for(letter: str, pixels: int, *, as_emoji: bool) -> ImageFont.FreeTypeFont | None:
    """The first that has it: that of its script, the usual one, or any other."""
    colour_font = _colour_emoji_font() if as_emoji else None
    if colour_font and _has_glyph(colour_font, letter):
        return colour_font
    own = "NotoEmoji*" if as_emoji else f"NotoSans{_script(letter).partition('-')[0].title()}-*"
    wide = ["Noto Sans CJK*"] if text_layout.is_wide(letter) else []
    for pattern in (own, *wide, _USUAL_FONT, "NotoSans*", "Noto*"):
        for path in sorted(_fonts_folder().glob(pattern)):
            if _has_glyph(_font(path, pixels), letter):
                return _font(path, pixels)
    return None


@lru_cache(_CACHED_LETTERS)
def _has_glyph(font: ImageFont.FreeTypeFont, letter: str) -> bool:
    def drawn(text: str) -> tuple[float, bytes]:
        return font.getlength(text), bytes(font.getmask(text))

    return drawn(letter) != drawn(_NO_LETTER)


@cache
def _font(path: Path, pixels: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(path, pixels)


@cache
def _colour_emoji_font() -> ImageFont.FreeTypeFont | None:
    try:
        return ImageFont.truetype(_COLOUR_EMOJI_FONT, _COLOUR_EMOJI_PIXELS)
    except OSError:
        return None


@cache
def _fonts_folder() -> Path:
    """Blender's. The service's own process finds it in the package, and is spared starting Blender."""
    package = None if "bpy" in sys.modules else importlib.util.find_spec("bpy")
    if package and package.origin:
        for folder in Path(package.origin).parent.glob("*/datafiles/fonts"):
            return folder
    need_blender()
    from ...blender.render import film

    return film.fonts_folder()
