"""Mouth cues, as Rhubarb Lip Sync writes them: in its TSV, JSON or XML."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ..core import files, limits
from ..core.errors import AvaportError, DamagedFileError, require
from ..core.text import utf8_text
from .xml_text import local_name, parse

SHAPES = tuple("ABCDEFGHX")
AT_REST = "X"
_CELL = re.compile(r'(?:[^\s;,"]|(?<=\d),(?=\d))+')  # a comma between digits is a decimal one
_SECONDS = re.compile(r"(\d{1,5}([.,]\d*)?|[.,]\d+)([eE][-+]?0?\d)?")
_LONGEST_QUOTE = 20
"""Characters of the file that a message repeats."""


@dataclass(frozen=True)
class Cue:
    """The mouth takes this shape until the next cue."""

    start: float
    shape: str


class _Row(NamedTuple):
    """A cue as the file spells it."""

    place: str
    """For messages, such as "line 3"."""
    start: str
    shape: str


def read(path: Path) -> list[Cue]:
    """In order of time."""
    data = files.read_bytes(path, limits.XML_BYTES)
    try:
        return _cues(_rows(data))
    except DamagedFileError as error:
        raise AvaportError(
            f'"{path}" cannot be read as mouth cues, because {error}; write it again with Rhubarb Lip Sync.'
        ) from error


def _rows(data: bytes) -> list[_Row]:
    printable = re.search(rb"[!-~]", data)  # whatever the encoding
    first_sign = printable[0] if printable else b""
    if first_sign == b"{":
        return _json_rows(data)
    if first_sign == b"<":
        return _xml_rows(data)
    return _table_rows(utf8_text(data))


def _cues(rows: list[_Row]) -> list[Cue]:
    """Of two that start at once, the later counts."""
    cues: list[Cue] = []
    for place, start, shape in rows:
        quoted_start = start[:_LONGEST_QUOTE]
        quoted_shape = shape[:_LONGEST_QUOTE]
        require(_SECONDS.fullmatch(start), f'{place} starts at "{quoted_start}", which is no time in seconds')
        require(shape.upper() in SHAPES, f'{place} has the shape "{quoted_shape}", which is not A to H or X')
        cue = Cue(float(start.replace(",", ".")), shape.upper())
        require(not cues or cues[-1].start <= cue.start, f"{place} starts before the one above it")
        if cues and cues[-1].start == cue.start:
            cues.pop()
        cues.append(cue)
    require(cues, "it has none")
    return cues


def _table_rows(text: str) -> list[_Row]:
    rows: list[_Row] = []
    for number, line in enumerate(text.split("\n"), 1):
        cells = _CELL.findall(line)
        require(cells != ["MohoSwitch1"], "it counts in frames, where TSV, JSON and XML count in seconds")
        if not cells or cells[0].startswith("#"):
            continue
        looks_like_cue = re.match(r"[-+.,]?\d", cells[0]) or cells[-1].upper() in SHAPES
        is_heading = not rows and not looks_like_cue
        if not is_heading:
            rows.append(_Row(f"line {number}", cells[0], " ".join(cells[1:])))
    return rows


def _json_rows(data: bytes) -> list[_Row]:
    try:
        cues = json.loads(data)["mouthCues"]
        return _span_rows([(cue["start"], cue["end"], cue["value"]) for cue in cues])
    except (ValueError, RecursionError) as error:
        raise DamagedFileError(f"it is not valid JSON ({error})") from error
    except (KeyError, TypeError) as error:
        raise DamagedFileError('it needs "mouthCues", each with a "start", an "end" and a "value"') from error


def _xml_rows(data: bytes) -> list[_Row]:
    cues = [element for element in parse(data, "The cue file").iter() if local_name(element.tag) == "mouthCue"]
    return _span_rows([(cue.get("start", ""), cue.get("end", ""), cue.text or "") for cue in cues])


def _span_rows(spans: list[tuple[object, object, object]]) -> list[_Row]:
    """From each one's start, end and shape. The mouth rests after each, for no time where the next follows at once."""
    rows = []
    for number, (start, end, shape) in enumerate(spans, 1):
        rows.append(_Row(f"cue {number}", str(start).strip(), str(shape).strip()))
        rows.append(_Row(f"cue {number}", str(end).strip(), AT_REST))
    return rows
