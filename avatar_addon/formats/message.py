"""An animated message, as its TOML file states it. docs/videos.md lists the keys."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import cattrs
import numpy as np

from ..core import files
from ..core.errors import AvaportError
from ..core.tables import Table
from ..geometry.arrays import Array
from ..model.material import from_hex_digits
from . import cues
from .plan import PartPlan, Plan

Colour: TypeAlias = tuple[float, float, float]
"""sRGB, from 0 to 1."""

LONGEST_SECONDS = 600
MOST_AVATARS = 6
_KEYS = ("avatar", "object", "background", "width", "height", "fps", "shot", "turn", "blend", "sound", "cues")
_CLIP_KEYS = ("name", "file", "seconds", "subtitle", "expression", "avatar", "say", "audio", "voice", "poses")
_LONGEST_SUBTITLE_BYTES = 500
"""What Blender 4.2's text strips hold."""
_SHORTEST_CLIP_SECONDS = 0.1
_LONGEST_BLEND_SECONDS = 10
_DEFAULT_WIDTH = 1280
_DEFAULT_HEIGHT = 720
_LEAST_SIDE_PIXELS = 16
_MOST_SIDE_PIXELS = 4096
_DEFAULT_FPS = 24
_MOST_FPS = 120
_LONE_AVATAR_TURN_DEGREES = 15
_POSE_NUMBERS = 7
"""A second, and three for each wrist."""
_LEAST_REACH = 0.01
"""In arm lengths. A wrist that is nearer to its shoulder gives the arm no direction."""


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
    """(N, 7) as `poses_in` gives them."""
    plan: PartPlan | None = None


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
    plan: Plan | None = None
    """A composed message has one, which stands in for the camera's and the stage's own choices."""


def read(path: Path) -> Message:
    return from_table(Table.read(path))


def composed(values: dict[str, Any], file: Path) -> Message:
    """From what a file would hold, with a `Plan` as plain values under the key "plan"."""
    plan = cattrs.structure(values["plan"], Plan)
    message = from_table(Table({key: value for key, value in values.items() if key != "plan"}, file))
    pairs = zip(message.parts, plan.parts, strict=True)
    return replace(message, parts=[replace(part, seconds=own.seconds, plan=own) for part, own in pairs], plan=plan)


def from_table(table: Table) -> Message:
    table.allow([*_KEYS, "mouth", "clip"])
    table.get("avatar", str)  # refuses a message without one
    avatar = _file(table, "avatar")
    assert avatar
    sound = _file(table, "sound")
    cue_file = _file(table, "cues")
    with blaming(table, "cues"):
        mouth_cues = cues.read(cue_file) if cue_file else []
    mouth = table.table("mouth")
    background = _background(table)
    mouth.allow(cues.SHAPES)
    parts = _parts(table)
    cast = {avatar, *(part.avatar or avatar for part in parts)}
    if len(cast) > MOST_AVATARS:
        raise table.fault("clip", f"names {len(cast)} avatars, and the limit is {MOST_AVATARS}")

    named = [table.file, avatar, sound, cue_file, background]
    for part in parts:
        named += [part.file, part.avatar, part.audio]
    has_speech = any(part.say or part.audio for part in parts)
    return Message(
        table=table,
        avatar=avatar,
        object=table.get("object", str, None),
        background=background,
        size=(_side(table, "width", _DEFAULT_WIDTH), _side(table, "height", _DEFAULT_HEIGHT)),
        fps=table.number("fps", 1, _MOST_FPS, _DEFAULT_FPS, int),
        shot=table.choice("shot", ("body", "bust", "speaker"), "speaker" if has_speech else "body"),
        turn=table.number("turn", -360, 360, _LONE_AVATAR_TURN_DEGREES if len(cast) == 1 else 0),
        blend=table.number("blend", 0, _LONGEST_BLEND_SECONDS, 0) if "blend" in table else None,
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


def _parts(table: Table) -> list[Part]:
    """A message without any has one with all defaults."""
    if _is_table(table, "clip"):
        raise table.fault("clip", "must be written as [[clip]], with two pairs of brackets")
    sections = table.tables("clip") or [Table({}, table.file, "clip[1].")]
    return [_part(section) for section in sections]


def _is_table(table: Table, key: str) -> bool:
    return any(name.lower() == key and isinstance(value, dict) for name, value in table.values.items())


def _part(table: Table) -> Part:
    table.allow(_CLIP_KEYS)
    subtitle = table.get("subtitle", str, "").replace("\0", "").strip()
    if len(subtitle.encode()) > _LONGEST_SUBTITLE_BYTES:
        raise table.fault("subtitle", f"is over {_LONGEST_SUBTITLE_BYTES} bytes; share it among several clips")
    expression = _expression(table)
    seconds = table.number("seconds", _SHORTEST_CLIP_SECONDS, LONGEST_SECONDS, None)
    voice = table.get("voice", str, None)
    is_voice_a_file = voice and voice.lower().endswith(".onnx")
    return Part(
        table=table,
        name=table.get("name", str, None),
        file=_file(table, "file"),
        seconds=seconds,
        subtitle=subtitle,
        expression=expression,
        avatar=_file(table, "avatar"),
        say=table.get("say", str, "").strip(),
        audio=_file(table, "audio"),
        voice=str(_file(table, "voice")) if is_voice_a_file else voice,
        poses=poses_in(table) if "poses" in table else None,
    )


def _expression(table: Table) -> dict[str, float]:
    """Weights by name, from a table of them or from one name."""
    if _is_table(table, "expression"):
        weights = table.table("expression")
        return {name: weights.number(name, 0, 1) for name in weights.values}
    name = table.get("expression", str, "")
    return {name: 1.0} if name else {}


def poses_in(table: Table) -> Array:
    """(N, 7) a second, and the left and the right wrist: outwards, forwards and up from its shoulder in arm lengths."""
    rows = table.get("poses", list)
    if len(rows) > 1 and all(map(_is_pose_row, rows)):
        poses = np.array(rows, float)
        seconds = poses[:, 0]
        wrists = poses[:, 1:].reshape(-1, 3)
        is_in_order = seconds[0] >= 0 and (np.diff(seconds) > 0).all()
        if is_in_order and (np.abs(wrists).max(axis=1) > _LEAST_REACH).all():
            return poses
    raise table.fault(
        "poses", "must be two or more rows in order of time, each of a second and two wrists of three numbers"
    )


def _is_pose_row(row: object) -> bool:
    if type(row) is not list or len(row) != _POSE_NUMBERS:
        return False
    return all(type(each) in {int, float} and abs(each) <= LONGEST_SECONDS for each in row)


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
    digits = re.fullmatch(r"#?([0-9a-fA-F]{3}|[0-9a-fA-F]{6})", text)
    if digits:
        red, green, blue = from_hex_digits(digits[1])
        return red / 255, green / 255, blue / 255
    picture = _file(table, "background") if "." in text else None
    if not picture:
        raise table.fault("background", 'must be a colour such as "#39465c", or a picture\'s file')
    return picture


def _side(table: Table, key: str, default: int) -> int:
    pixels: int = table.number(key, _LEAST_SIDE_PIXELS, _MOST_SIDE_PIXELS, default, int)
    if pixels % 2:
        raise table.fault(key, "must be even, as H.264 needs")
    return pixels
