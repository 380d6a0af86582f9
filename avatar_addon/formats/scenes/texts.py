"""Compress a scene's text: by context mixing where there is time for it, and else with LZMA."""

import lzma
import math
import re
from functools import cache
from pathlib import Path

from ...core.errors import require
from ...kernel.host import Kernel

_PRIMED = b"\xff"
_UNPRIMED = b"\xfe"
"""No LZMA stream begins with either. The text's length and the kernel's stream follow."""
_PRIMED_ROOT = re.compile(rb"<(?:COLLADA|X3D)")
"""Other texts gain little from the primer, and it takes time."""
_LENGTH_FIELD = slice(1, 4)
_MOST_MIXED_BYTES = 1_000_000
"""These take some seconds."""
_MOST_MIXING_GAIN = 1.6
"""Context mixing is not expected to beat LZMA by more."""
_KERNEL_VERSION = 2

_SMALL_BYTES = 8_000_000
"""Up to this size there is time for LZMA's slowest preset."""
_LEAST_DICTIONARY_BYTES = 4096
_MOST_DICTIONARY_BYTES = 2**26
_INFLATER_MEMORY_BYTES = 2**28
_TOO_LONG = "its text is cut short, or too long"

_REPEATED_HOLES = re.compile(rb"((?:\x01[\s,]++){1,16}?)\1{7,}+")
_FOLDED = re.compile(rb"\x04(\d{1,10})([\x01\s,]+)\x05")


@cache
def _primer(mark: bytes) -> bytes:
    """The words of COLLADA and X3D, which the model reads before the text. Stored files depend on every byte."""
    if mark == _UNPRIMED:
        return b""
    return Path(__file__).with_name("primer.txt").read_bytes().replace(b"\r\n", b"\n")


def folded(template: bytes) -> bytes:
    """Holes and spaces that repeat become byte 4, how often, what repeats, and byte 5. XML forbids both bytes."""
    return _REPEATED_HOLES.sub(lambda run: b"\x04%d%s\x05" % (len(run[0]) // len(run[1]), run[1]), template)


def unfolded(template: bytes, most_bytes: int) -> bytes:
    require(sum(int(run[1]) * len(run[2]) for run in _FOLDED.finditer(template)) <= most_bytes, _TOO_LONG)
    return _FOLDED.sub(lambda run: int(run[1]) * run[2], template)


def compressed(text: bytes, is_template: bool, to_beat: float = math.inf) -> bytes:
    """`to_beat` is a size in bytes above which the result is of no use."""
    deflated = _with_lzma(text, is_template)
    if len(text) > _MOST_MIXED_BYTES or len(deflated) > _MOST_MIXING_GAIN * to_beat:
        return deflated
    mark = _PRIMED if _PRIMED_ROOT.search(text) else _UNPRIMED
    answer = Kernel(_KERNEL_VERSION).encode("scene_text", letters=text, count=len(text), primer=_primer(mark))
    length = len(text).to_bytes(_LENGTH_FIELD.stop - _LENGTH_FIELD.start, "big")
    return min(mark + length + answer["stream"].tobytes(), deflated, key=len)


def _with_lzma(text: bytes, is_template: bool) -> bytes:
    if len(text) < _SMALL_BYTES:
        preset = 9 | lzma.PRESET_EXTREME
    elif is_template:  # it is mostly holes and markup, for which a quick preset will do
        preset = 3
    else:
        preset = 9
    options = {
        "id": lzma.FILTER_LZMA1,
        "preset": preset,
        "pb": 0,  # text is not aligned to words of several bytes
        "dict_size": max(_LEAST_DICTIONARY_BYTES, min(len(text), _MOST_DICTIONARY_BYTES)),
    }
    return lzma.compress(text, lzma.FORMAT_ALONE, filters=[options])


def decompressed(data: bytes, most_bytes: int) -> bytes:
    mark = data[: _LENGTH_FIELD.start]
    if mark in {_PRIMED, _UNPRIMED}:
        count = int.from_bytes(data[_LENGTH_FIELD], "big")
        require(count <= _MOST_MIXED_BYTES, _TOO_LONG)
        answer = Kernel(_KERNEL_VERSION).decode(
            "scene_text", data[_LENGTH_FIELD.stop :], count=count, primer=_primer(mark)
        )
        return answer["letters"].tobytes()
    inflater = lzma.LZMADecompressor(lzma.FORMAT_ALONE, _INFLATER_MEMORY_BYTES)
    text = inflater.decompress(data, most_bytes)
    require(inflater.eof, _TOO_LONG)
    return text
