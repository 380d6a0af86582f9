"""An animated message, as its TOML file states it. docs/videos.md lists the keys."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np

from ..core import files
from ..core.errors import AvaportError
from ..core.tables import Table
from ..geometry.arrays import Array
from ..model.material import from_hex_digits
from . import cues

Colour: TypeAlias = tuple[float, float, float]
"""sRGB, from 0 to 1."""

LONGEST_SECONDS, MOST_AVATARS = 600, 6
_KEYS = ("avatar", "object", "background", "width", "height", "fps", "shot", "turn", "blend", "sound", "cues")
_CLIP_KEYS = ("name", "file", "seconds", "subtitle", "expression", "avatar", "say", "audio", "voice", "poses")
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
    avatar: Path | None
    say: str
    audio: Path | None
    voice: str | None
    poses: Array | None
    """(N, 7) a second, and the left and the right wrist."""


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
    longest: int = LONGEST_SECONDS


def read(path: Path) -> Message:
    return from_table(Table.read(path))


def from_table(table: Table) -> Message:
    path = table.file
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
    named = (
        path,
        avatar,
        sound,
        cue_file,
        background,
        *(file for part in parts for file in (part.file, part.avatar, part.audio)),
    )
    cast = {avatar, *(part.avatar or avatar for part in parts)}
    if len(cast) > MOST_AVATARS:
        raise table.fault("clip", f"names {len(cast)} avatars, and the limit is {MOST_AVATARS}")
    return Message(
        table=table,
        avatar=avatar,
        object=table.get("object", str, None),
        background=background,
        size=(_side(table, "width", 1280), _side(table, "height", 720)),
        fps=table.number("fps", 1, 120, 24, int),
        shot=table.choice(
            "shot", ("body", "bust", "speaker"), "speaker" if any(part.say or part.audio for part in parts) else "body"
        ),
        turn=table.number("turn", -360, 360, 15 if len(cast) == 1 else 0),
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
    voice = table.get("voice", str, None)
    return Part(
        table,
        table.get("name", str, None),
        _file(table, "file"),
        seconds,
        subtitle,
        expression,
        avatar=_file(table, "avatar"),
        say=table.get("say", str, "").strip(),
        audio=_file(table, "audio"),
        voice=str(_file(table, "voice")) if voice and voice.lower().endswith(".onnx") else voice,
        poses=poses_in(table) if "poses" in table else None,
    )


def poses_in(table: Table) -> Array:
    rows = table.get("poses", list)
    if len(rows) > 1 and all(
        type(row) is list
        and len(row) == 7
        and all(type(each) in {int, float} and abs(each) <= LONGEST_SECONDS for each in row)
        for row in rows
    ):
        poses = np.array(rows, float)
        if (
            poses[0, 0] >= 0
            and (np.diff(poses[:, 0]) > 0).all()
            and (np.abs(poses[:, 1:]).reshape(-1, 3).max(axis=1) > 0.01).all()
        ):
            return poses
    raise table.fault(
        "poses", "must be two or more rows in order of time, each of a second and two wrists of three numbers"
    )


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
