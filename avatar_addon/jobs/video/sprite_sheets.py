"""Render a clip from several directions into a sheet, with an index for 2D worlds."""

import json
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
from ...humanoid.body import facing_axes
from ...model import pictures
from ...model.leaps import without_calibration
from ...model.posing import outline
from ...rendering import stick_figure
from ...rendering.painter import painter_for
from ..pipeline.sources import open_source
from ..pipeline.targets import destination_for
from .subject import clip_called, first_clip_of, rest_pose

_FACINGS = ("south", "south-west", "west", "north-west", "north", "north-east", "east", "south-east")
_PITCH = 20.0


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
    chosen = clip_called(avatar, clip) if clip else first_clip_of(avatar, "Walk") or next(iter(avatar.clips), None)
    if not chosen:
        report.warn(f'"{avatar.name}" has no clips, so the sheet shows its rest pose.')
    axes, shown = facing_axes(avatar), stick_figure.visible(avatar)
    chosen = without_calibration(chosen or rest_pose(avatar))
    count, loops = count if chosen.span else 1, mixing.loops(shown, chosen)
    shares = np.linspace(0, 1, count, endpoint=not loops)  # a loop's end is its start
    frames = chosen.frames[0] + chosen.span * shares

    # A 2D world moves the sprite itself, so the camera takes the clip's travel out.
    start, end = outline(shown, chosen.take(np.array([0, -1]))).mean(axis=1) @ axes
    path = np.outer(shares, axes @ ((end - start) * (1, 1, 0)))
    points = outline(shown, chosen.at(frames)) - path[:, None]
    pivot = axes @ (start[0], start[1], (points @ axes[:, 2]).min())
    turns = [framing.looking(axes, 360 * row / directions, _PITCH) for row in range(directions)]
    views = framing.around(points, turns, pivot)
    painter = painter_for(shown, size)
    columns = []
    for number, step in enumerate(path):
        yield Status("Rendering", number / count)
        painter.pose(chosen.at(frames[number : number + 1]))
        columns.append(np.vstack([painter.picture(view.moved(step), (size, size)) for view in reversed(views)]))
    sheet = np.hstack(columns)

    scale = size / views[0].side
    right, up, _ = (pivot - views[0].centre) @ views[0].axes * scale
    seconds = chosen.span / avatar.fps
    index: dict[str, Any] = {
        "image": target.name,
        "clip": chosen.name,
        "size": size,
        "seconds": round(seconds, 4),
        "frame_seconds": round(seconds / max(1, count - (not loops)), 4),
        "loops": loops,
        "pivot": [round(size / 2 + right, 1), round(size / 2 - up, 1)],
        "pixels_per_metre": round(scale * avatar.metre, 2),
        "travel_pixels": round(float(np.hypot(*(end - start)[:2])) * scale, 1),
        "credits": avatar.credits,
        "directions": {
            facing: [{"x": column * size, "y": row * size, "w": size, "h": size} for column in range(count)]
            for row, facing in enumerate(_FACINGS[:: len(_FACINGS) // directions])
        },
    }
    with destination.writing(report) as outputs:
        outputs.write(target, pictures.encode_png(sheet))
        outputs.write(index_file, json.dumps(index, indent=2).encode() + b"\n")
    avatar.summarise(report)
    report.findings["Sprites"] = {"Clip": chosen.name, "Directions": str(directions), "In each": str(count)}


def _check(target: Path, directions: int, size: int, count: int) -> None:
    if target.suffix.lower() != ".png":
        raise SettingsError(f'A sprite sheet is a PNG, so "{target}" must end in .png.')
    if directions not in {4, 8}:
        raise SettingsError(f"There can be 4 or 8 directions, not {directions}.")
    for name, value, least in (("size", size, 8), ("count", count, 1)):
        if not isinstance(value, int) or value < least:
            raise SettingsError(f"The {name} must be a whole number from {least}, not {value!r}.")
    if (side := size * max(count, directions)) > limits.IMAGE_SIDE.most:
        raise SettingsError(
            f"The sheet would be {side:,} pixels across, and the limit is {limits.IMAGE_SIDE.most:,}. "
            "Lower the size or the count."
        )
