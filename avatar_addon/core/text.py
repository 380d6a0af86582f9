"""Text files as people save them."""

import unicodedata

from .errors import DamagedFileError

_NARROW_LETTER_EMS = 0.55


def utf8_text(data: bytes) -> str:
    """For formats that are UTF-8, with or without a byte order mark. Line ends become newlines."""
    try:
        return unix_lines(data.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise DamagedFileError(f"line {line} is not in UTF-8, so save the file with that encoding") from error


def unix_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def breakable(text: str, ems: int) -> str:
    """With a line break in each run of letters that is wider than a line, as Chinese and Japanese sentences are."""
    letters = []
    width = 0.0
    for letter in text:
        advance = 1.0 if unicodedata.east_asian_width(letter) in "WF" else _NARROW_LETTER_EMS
        width = 0.0 if letter in " \n" else width + advance
        if width > ems:
            letters.append("\n")
            width = advance
        letters.append(letter)
    return "".join(letters)
