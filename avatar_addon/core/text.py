"""Text files as people save them."""

import codecs
import unicodedata


def decode_text(data: bytes) -> str:
    """UTF-8, UTF-16 or UTF-32 with or without a byte order mark, else Windows-1252; line ends become newlines."""
    if data.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        encoding = "utf-32"
    elif data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    elif b"\0" in data[:2]:
        encoding = "utf-16-le" if data[0] else "utf-16-be"
    else:
        encoding = "utf-8-sig"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError:
        text = data.decode("cp1252", "replace")
    return text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a\0")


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
