"""Read a folder of scans: Open3D's layout, TUM's, or point clouds. Each view is in its camera's own axes."""

import json
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import open3d
import PIL.Image

from ...core import files, limits
from ...core.errors import AvaportError, DamagedFileError
from ...core.text import utf8_text
from ...geometry.arrays import Array, length
from .views import View

_KINECT = (525.0, 525.0, 319.5, 239.5, 640)
"""Focal lengths, centre, and the width that they are for."""
_CLOUDS, _PICTURES = {".ply", ".pcd", ".xyz", ".xyzrgb", ".xyzn", ".pts"}, {".png", ".jpg", ".jpeg"}
_FARTHEST_M, _GREY = 6.0, 0.7
_SCAN_BYTES = limits.Limit("bytes", 500_000_000)


def readers_in(folder: Path) -> dict[str, Callable[[], View]]:
    """By the name of each view, in the order of their capture."""
    if not folder.is_dir():
        raise AvaportError(f'"{folder}" is no folder; name the one that holds the frames or the point clouds.')
    entries = {path.name.lower(): path for path in folder.iterdir()}
    if "depth.txt" in entries:
        depths, colours = (_timed(entries[name]) if name in entries else {} for name in ("depth.txt", "rgb.txt"))
        nearest = [colours[min(colours, key=lambda at: abs(at - time))] if colours else None for time in depths]
        pairs, units = list(zip(depths.values(), nearest, strict=True)), 5000.0
    elif "depth" in entries:
        names = [name for name in ("color", "colour", "image", "rgb") if name in entries]
        frames, pictures = (
            _in_order(entries["depth"], {".png"}),
            _in_order(entries[names[0]], _PICTURES) if names else [],
        )
        if pictures and len(pictures) != len(frames):
            raise AvaportError(
                f'"{folder}" has {len(frames)} depth frames and {len(pictures)} colour frames; '
                f"give one of each, or list them as TUM does."
            )
        pairs, units = [(frame, pictures[index] if pictures else None) for index, frame in enumerate(frames)], 1000.0
    else:
        return {path.name: partial(_cloud, path) for path in _in_order(folder, _CLOUDS)}
    camera, units = _camera(entries, units)
    return {depth.name: partial(_frame, depth, colour, camera, units) for depth, colour in pairs}


def _in_order(folder: Path, endings: set[str]) -> list[Path]:
    paths = [path for path in folder.glob("[!.]*") if path.suffix.lower() in endings]
    return sorted(paths, key=lambda path: re.sub("[0-9]+", lambda digits: digits[0].zfill(20), path.name.lower()))


def _rows(path: Path) -> list[list[str]]:
    try:
        text = utf8_text(files.read_bytes(path))
    except DamagedFileError as error:
        raise AvaportError(f'"{path}" cannot be read: {error}.') from error
    lines = (line.partition("#")[0].strip() for line in text.splitlines())
    return [words for line in lines if (words := re.findall(r'[^\s,;"]+', line))]


def _timed(path: Path) -> dict[float, Path]:
    try:
        return dict(
            sorted((float(time), path.parent / " ".join(name).replace("\\", "/")) for time, *name in _rows(path))
        )
    except ValueError as error:
        raise AvaportError(f'"{path}" has a line that is not a time and a file ({error}); correct it.') from error


def _camera(entries: dict[str, Path], units: float) -> tuple[tuple[float, ...], float]:
    """And how many steps of a depth frame make a metre. A width of 0 stands for that of the frames."""
    for name, path in sorted(entries.items()):
        if not re.fullmatch(r".*(intrinsic|camera|calib).*\.(json|txt)", name):
            continue
        try:
            if name.endswith(".json"):
                values = json.loads(files.read_bytes(path))
                numbers = values.get("intrinsic_matrix") or [values[key] for key in ("fx", "fy", "cx", "cy")]
                width, units = float(values.get("width", 0)), float(values.get("depth_scale", units))
            else:
                numbers, width = [word for row in _rows(path) for word in row], 0
            flat = np.array(numbers, float).ravel()
            if len(flat) in {9, 16}:  # by rows or by columns
                matrix = flat.reshape(-1, 3 if len(flat) == 9 else 4)
                flat = np.array([*np.diag(matrix)[:2], *(matrix + matrix.T)[2, :2]])
            if len(flat) < 4 or not (np.append(flat[:4], units) > 0).all() or not np.isfinite(flat).all():
                raise ValueError("too few numbers above zero")
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise AvaportError(
                f'"{path}" holds no intrinsics ({error}); give "intrinsic_matrix" in JSON, or fx fy cx cy as text.'
            ) from error
        return (*flat[:4], width), units if units >= 1 else 1 / units
    return _KINECT, units


def _picture(path: Path) -> PIL.Image.Image:
    files.check_readable(path)
    try:
        with PIL.Image.open(path) as picture:
            limits.IMAGE_SIDE.check(max(picture.size), f'"{path}"')
            return picture.copy()
    except (OSError, PIL.Image.DecompressionBombError) as error:
        raise AvaportError(f'"{path}" is no picture that can be read; save it again.') from error


def _frame(depth: Path, colour: Path | None, camera: tuple[float, ...], units: float) -> View:
    picture = _picture(depth)
    if not picture.mode.startswith("I"):
        raise AvaportError(f'"{depth}" is no depth frame; save it as a PNG with one channel of 16 bits.')
    depths, (*lens, width) = np.asarray(picture) / units, camera
    fx, fy, cx, cy = np.multiply(lens, picture.width / (width or picture.width))
    rows, columns = np.nonzero((depths > 0) & (depths < _FARTHEST_M))
    points = np.column_stack([(columns - cx) / fx, (rows - cy) / fy, np.ones(len(rows))]) * depths[rows, columns, None]
    colours = np.asarray(_picture(colour).convert("RGB").resize(picture.size))[rows, columns] / 255 if colour else None
    return _view(depth, points, colours)


def _cloud(path: Path) -> View:
    files.check_readable(path)
    _SCAN_BYTES.check(path.stat().st_size, f'"{path}"')
    cloud = open3d.io.read_point_cloud(
        str(path), format=path.suffix[1:].lower(), remove_nan_points=True, remove_infinite_points=True
    )
    if not len(points := np.array(cloud.points)):
        raise AvaportError(f'"{path}" holds no points that can be read; save it again.')
    size = float(np.median(length(points)))
    points *= 1 if size < 20 else 0.01 if size < 500 else 0.001
    return _view(path, points, np.array(cloud.colors) if cloud.has_colors() else None)


def _view(path: Path, points: Array, colours: Array | None) -> View:
    return View(path.name, points, np.full_like(points, _GREY) if colours is None else colours, 0 * points, np.zeros(3))
