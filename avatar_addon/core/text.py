"""Text files as people save them."""

import math
import unicodedata

from charset_normalizer import from_bytes

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "cp932", "cp1251"]
"""A few names among many numbers are too little to tell more of them apart."""


def decode_text(data: bytes) -> str:
    """Line ends become newlines."""
    matches = from_bytes(data, cp_isolation=_ENCODINGS, threshold=math.inf)
    # Bytes above 127 are hardly ever valid UTF-8 by chance, however odd the letters that they spell.
    text = str(max(matches, key=lambda match: match.encoding == "utf_8" and match.multi_byte_usage > 0, default=""))
    return text.replace("\r\n", "\n").replace("\r", "\n").removeprefix("\ufeff").rstrip("\x1a\0")


def breakable(text: str, ems: int) -> str:
    """With a line break in each run of letters that is wider than a line, as Chinese and Japanese sentences are."""
    letters, width = [], 0.0
    for letter in text:
        advance = 1.0 if unicodedata.east_asian_width(letter) in "WF" else 0.55
        width = 0.0 if letter in " \n" else width + advance
        if width > ems:
            letters.append("\n")
            width = advance
        letters.append(letter)
    return "".join(letters)
