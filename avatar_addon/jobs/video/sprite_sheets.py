"""Render a clip from several directions into a sheet, with an index for 2D worlds."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ...animation import mixing
from ...core import limits
from ...core.errors import SettingsError
from ...core.options import Settings
from ...core.report import Report
from ...core.steps import Status, Steps
from ...geometry import framing
from ...geometry.arrays import Array
from ...humanoid.body import facing_axes
from ...model import pictures
from ...model.avatar import Avatar
from ...model.clip import Clip
from ...model.leaps import without_calibration
from ...model.posing import outline
from ...rendering import stick_figure
from ...rendering.painter import painter_for
from ..pipeline.sources import open_source
from ..pipeline.targets import destination_for
from .subject import clip_called, first_clip_of, rest_pose, with_swing

_FACINGS = ("south", "south-west", "west", "north-west", "north", "north-east", "east", "south-east")
_PITCH_DEGREES = 20.0
_LEAST_SIZE_PIXELS = 8


@dataclass(frozen=True)
class _Shots:
    """What the C columns and the rows of a sheet show. Lengths are in the avatar's space and units."""

    clip: Clip
    loops: bool
    frames: Array
    """(C,) the clip's frame in each column."""
    camera_path: Array
    """(C, 3) how far the camera has moved in each column."""
    views: list[framing.View]
    """Each row's, in the first column."""
    pivot: Array
    """(3,) the point on the floor that lies at the same pixel of every sprite."""
    travel: float
    """How far the clip goes over the floor."""


def write_sprite_sheet(
    report: Report,
    settings: Settings,
    source: Path,
    target: Path,
    *,
    clip: str | None,
    directions: int,
    size: int,
    count: int,
) -> Steps[None]:
    """A row for each direction, and a column for each moment."""
    _check(target, directions, size, count)
    index_file = target.with_suffix(".json")
    destination = destination_for(target, [source], settings)
    destination.check()
    avatar = yield from open_source(source, settings, report)
    chosen = _chosen_clip(avatar, clip, report)
    axes = facing_axes(avatar)
    visible = stick_figure.visible(avatar)
    shots = _plan_shots(visible, with_swing(visible, chosen), axes, directions, count)
    sheet = yield from _render(visible, shots, size)
    index = _index(avatar, shots, target.name, size)
    with destination.writing(report) as outputs:
        outputs.write(target, pictures.encode_png(sheet))
        outputs.write(index_file, json.dumps(index, indent=2).encode() + b"\n")
    avatar.summarise(report)
    report.findings["Sprites"] = {"Clip": chosen.name, "Directions": str(directions), "In each": str(len(shots.frames))}


def _chosen_clip(avatar: Avatar, wanted: str | None, report: Report) -> Clip:
    if wanted:
        clip = clip_called(avatar, wanted)
    elif avatar.clips:
        clip = first_clip_of(avatar, "Walk") or avatar.clips[0]
    else:
        report.warn(f'"{avatar.name}" has no clips, so the sheet shows its rest pose.')
        clip = rest_pose(avatar)
    return without_calibration(clip)


def _plan_shots(avatar: Avatar, clip: Clip, axes: Array, directions: int, count: int) -> _Shots:
    """The columns of the (3, 3) `axes` are the body's left, back and up."""
    loops = mixing.loops(avatar, clip)
    column_count = count if clip.span else 1
    progress = np.linspace(0, 1, column_count, endpoint=not loops)  # a loop's end is its start
    frames = clip.frames[0] + clip.span * progress

    # A 2D world moves the sprite itself, so the camera takes the clip's travel out.
    first_and_last = clip.take(np.array([0, -1]))
    start, end = outline(avatar, first_and_last).mean(axis=1) @ axes
    travel = (end - start) * (1, 1, 0)
    camera_path = np.outer(progress, axes @ travel)
    points = outline(avatar, clip.at(frames)) - camera_path[:, None]

    floor = (points @ axes[:, 2]).min()
    pivot = axes @ (start[0], start[1], floor)
    view_axes = [framing.looking(axes, 360 * row / directions, _PITCH_DEGREES) for row in range(directions)]
    views = framing.around(points, view_axes, pivot)
    return _Shots(clip, loops, frames, camera_path, views, pivot, float(np.hypot(travel[0], travel[1])))


def _render(avatar: Avatar, shots: _Shots, size: int) -> Steps[Array]:
    """(rows * size, columns * size, 4) bytes, from the bottom row."""
    painter = painter_for(avatar, size)
    columns = []
    for column, offset in enumerate(shots.camera_path):
        yield Status("Rendering", column / len(shots.frames))
        painter.pose(shots.clip.at(shots.frames[column : column + 1]))
        sprites = [painter.picture(view.moved(offset), (size, size)) for view in reversed(shots.views)]
        columns.append(np.vstack(sprites))
    return np.hstack(columns)


def _index(avatar: Avatar, shots: _Shots, image_name: str, size: int) -> dict[str, Any]:
    view = shots.views[0]
    pixels_per_unit = size / view.side
    right, up, _ = (shots.pivot - view.centre) @ view.axes * pixels_per_unit
    seconds = shots.clip.span / avatar.fps
    column_count = len(shots.frames)
    intervals = column_count if shots.loops else column_count - 1
    facings = _FACINGS[:: len(_FACINGS) // len(shots.views)]
    return {
        "image": image_name,
        "clip": shots.clip.name,
        "size": size,
        "seconds": round(seconds, 4),
        "frame_seconds": round(seconds / max(1, intervals), 4),
        "loops": shots.loops,
        "pivot": [round(size / 2 + right, 1), round(size / 2 - up, 1)],
        "pixels_per_metre": round(pixels_per_unit * avatar.metre, 2),
        "travel_pixels": round(shots.travel * pixels_per_unit, 1),
        "credits": avatar.credits,
        "directions": {facing: _cells(row, column_count, size) for row, facing in enumerate(facings)},
    }


def _cells(row: int, column_count: int, size: int) -> list[dict[str, int]]:
    return [{"x": column * size, "y": row * size, "w": size, "h": size} for column in range(column_count)]


def _check(target: Path, directions: int, size: int, count: int) -> None:
    if target.suffix.lower() != ".png":
        raise SettingsError(f'A sprite sheet is a PNG, so "{target}" must end in .png.')
    if directions not in {4, 8}:
        raise SettingsError(f"There can be 4 or 8 directions, not {directions}.")
    for name, value, least in (("size", size, _LEAST_SIZE_PIXELS), ("count", count, 1)):
        if not isinstance(value, int) or value < least:
            raise SettingsError(f"The {name} must be a whole number from {least}, not {value!r}.")
    side = size * max(count, directions)
    if side > limits.IMAGE_SIDE.most:
        raise SettingsError(
            f"The sheet would be {side:,} pixels across, and the limit is {limits.IMAGE_SIDE.most:,}. "
            "Lower the size or the count."
        )
