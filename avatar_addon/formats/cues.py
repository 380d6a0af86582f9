"""Mouth cues, as Rhubarb Lip Sync writes them: in its TSV, JSON or XML."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from ..core import files, limits
from ..core.errors import AvaportError, DamagedFileError, require
from ..core.text import utf8_text
from .xml_text import local_name, parse

SHAPES = tuple("ABCDEFGHX")
AT_REST = "X"
_CELL = re.compile(r'(?:[^\s;,"]|(?<=\d),(?=\d))+')  # a comma between digits is a decimal one
_SECONDS = re.compile(r"(\d{1,5}([.,]\d*)?|[.,]\d+)([eE][-+]?0?\d)?")


@dataclass(frozen=True)
class Cue:
    """The mouth takes this shape until the next cue."""

    start: float
    shape: str


def read(path: Path) -> list[Cue]:
    """In order of time."""
    data = files.read_bytes(path, limits.XML_BYTES)
    first_sign = re.search(rb"[!-~]", data)  # whatever the encoding
    try:
        reader = {b"{": _json_rows, b"<": _xml_rows}.get(first_sign[0] if first_sign else b"")
        return _cues(reader(data) if reader else _table_rows(utf8_text(data)))
    except DamagedFileError as error:
        raise AvaportError(
            f'"{path}" cannot be read as mouth cues, because {error}; write it again with Rhubarb Lip Sync.'
        ) from error


def _cues(rows: list[tuple[str, str, str]]) -> list[Cue]:
    """From each cue's place in the file, its start and its shape."""
    cues: list[Cue] = []
    for place, start, shape in rows:
        require(_SECONDS.fullmatch(start), f'{place} starts at "{start[:20]}", which is no time in seconds')
        require(shape.upper() in SHAPES, f'{place} has the shape "{shape[:20]}", which is not A to H or X')
        cue = Cue(float(start.replace(",", ".")), shape.upper())
        require(not cues or cues[-1].start <= cue.start, f"{place} starts before the one above it")
        if cues and cues[-1].start == cue.start:
            cues.pop()
        cues.append(cue)
    require(cues, "it has none")
    return cues


def _table_rows(text: str) -> list[tuple[str, str, str]]:
    rows: list[tuple[str, str, str]] = []
    for number, line in enumerate(text.split("\n"), 1):
        cells = _CELL.findall(line)
        require(cells != ["MohoSwitch1"], "it counts in frames, where TSV, JSON and XML count in seconds")
        if not cells or cells[0].startswith("#"):
            continue
        if rows or re.match(r"[-+.,]?\d", cells[0]) or cells[-1].upper() in SHAPES:  # or else it is a heading
            rows.append((f"line {number}", cells[0], " ".join(cells[1:])))
    return rows


def _json_rows(data: bytes) -> list[tuple[str, str, str]]:
    try:
        cues = json.loads(data)["mouthCues"]
        return _spans([(cue["start"], cue["end"], cue["value"]) for cue in cues])
    except (ValueError, RecursionError) as error:
        raise DamagedFileError(f"it is not valid JSON ({error})") from error
    except (KeyError, TypeError) as error:
        raise DamagedFileError('it needs "mouthCues", each with a "start", an "end" and a "value"') from error


def _xml_rows(data: bytes) -> list[tuple[str, str, str]]:
    cues = [element for element in parse(data, "The cue file").iter() if local_name(element.tag) == "mouthCue"]
    return _spans([(cue.get("start", ""), cue.get("end", ""), cue.text or "") for cue in cues])


def _spans(spans: list[tuple[object, object, object]]) -> list[tuple[str, str, str]]:
    """The mouth rests after each, which lasts no time where the next follows at once."""
    return [
        (f"cue {number}", str(time).strip(), str(shape).strip())
        for number, (start, end, value) in enumerate(spans, 1)
        for time, shape in ((start, value), (end, AT_REST))
    ]
