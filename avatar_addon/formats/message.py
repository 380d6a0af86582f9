"""An animated message, as its TOML file states it. docs/videos.md lists the keys."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from ..core import files
from ..core.errors import AvaportError
from ..core.tables import Table
from ..model.material import from_hex_digits
from . import cues

Colour: TypeAlias = tuple[float, float, float]
"""sRGB, from 0 to 1."""

LONGEST_SECONDS = 600
_KEYS = ("avatar", "object", "background", "width", "height", "fps", "shot", "turn", "blend", "sound", "cues")
_CLIP_KEYS = ("name", "file", "seconds", "subtitle", "expression")
_LONGEST_SUBTITLE = 500  # bytes, which is what Blender 4.2's text strips hold


@dataclass(frozen=True)
class Part:
    """One [[clip]] section."""

    table: Table
    name: str | None
    file: Path | None
    seconds: float | None
    subtitle: str
    expression: dict[str, float]


@dataclass(frozen=True)
class Message:
    table: Table
    avatar: Path
    object: str | None
    background: Colour | Path
    size: tuple[int, int]
    fps: int
    shot: str
    turn: float
    blend: float | None
    sound: Path | None
    cues: list[cues.Cue]
    mouth: dict[str, str]
    """The shape key for a cue's shape, where the message chooses one."""
    parts: list[Part]
    inputs: list[Path]


def read(path: Path) -> Message:
    table = Table.read(path)
    table.allow([*_KEYS, "mouth", "clip"])
    table.get("avatar", str)
    avatar, sound, cue_file = (_file(table, key) for key in ("avatar", "sound", "cues"))
    assert avatar
    with blaming(table, "cues"):
        mouth_cues = cues.read(cue_file) if cue_file else []
    mouth, background = table.table("mouth"), _background(table)
    mouth.allow(cues.SHAPES)
    if any(key.lower() == "clip" and isinstance(value, dict) for key, value in table.values.items()):
        raise table.fault("clip", "must be written as [[clip]], with two pairs of brackets")
    parts = [_part(section) for section in table.tables("clip") or [Table({}, path, "clip[1].")]]
    named = (path, avatar, sound, cue_file, background, *(part.file for part in parts))
    return Message(
        table=table,
        avatar=avatar,
        object=table.get("object", str, None),
        background=background,
        size=(_side(table, "width", 1280), _side(table, "height", 720)),
        fps=table.number("fps", 1, 120, 24, int),
        shot=table.choice("shot", ("body", "bust"), "body"),
        turn=table.number("turn", -360, 360, 15),
        blend=table.number("blend", 0, 10, 0) if "blend" in table else None,
        sound=sound,
        cues=mouth_cues,
        mouth={shape: mouth.get(shape, str) for shape in cues.SHAPES if shape in mouth},
        parts=parts,
        inputs=[file for file in named if isinstance(file, Path)],
    )


@contextmanager
def blaming(table: Table, key: str) -> Iterator[None]:
    """Says which key led to a failure."""
    try:
        yield
    except AvaportError as error:
        raise table.fault(key, f"cannot be used: {str(error).removesuffix('.')}") from error


def _part(table: Table) -> Part:
    table.allow(_CLIP_KEYS)
    subtitle = table.get("subtitle", str, "").replace("\0", "").strip()
    if len(subtitle.encode()) > _LONGEST_SUBTITLE:
        raise table.fault("subtitle", f"is over {_LONGEST_SUBTITLE} bytes; share it among several clips")
    if any(isinstance(value, dict) for key, value in table.values.items() if key.lower() == "expression"):
        amounts = table.table("expression")
        expression = {name: amounts.number(name, 0, 1) for name in amounts.values}
    else:
        expression = {name: 1.0 for name in [table.get("expression", str, "")] if name}
    seconds = table.number("seconds", 0.1, LONGEST_SECONDS, None)
    return Part(table, table.get("name", str, None), _file(table, "file"), seconds, subtitle, expression)


def _file(table: Table, key: str) -> Path | None:
    """Paths start at the message, and either slash parts their folders."""
    if key not in table:
        return None
    text = table.get(key, str).strip().replace("\\", "/")
    if not text or re.search(r"[\0-\x1f]", text):
        raise table.fault(key, "must name a file; write / between folders")
    path = table.file.parent / (Path(text).expanduser() if text.startswith("~/") else text)
    with blaming(table, key):
        if os.path.isdir(path):  # noqa: PTH112 - it also answers for a name that is too long
            raise AvaportError(f'"{path}" is a folder; name a file.')
        files.check_readable(path)
    return path


def _background(table: Table) -> Colour | Path:
    text = table.get("background", str, "#39465c").strip()
    if digits := re.fullmatch(r"#?([0-9a-fA-F]{3}|[0-9a-fA-F]{6})", text):
        red, green, blue = from_hex_digits(digits[1])
        return red / 255, green / 255, blue / 255
    picture = _file(table, "background") if "." in text else None
    if not picture:
        raise table.fault("background", 'must be a colour such as "#39465c", or a picture\'s file')
    return picture


def _side(table: Table, key: str, default: int) -> int:
    pixels: int = table.number(key, 16, 4096, default, int)
    if pixels % 2:
        raise table.fault(key, "must be even, as H.264 needs")
    return pixels
