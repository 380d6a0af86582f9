"""Read a folder of scans: Open3D's layout, TUM's, or point clouds. Each view is in its camera's own axes."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeAlias

import numpy as np
import open3d
import PIL.Image

from ...core import files, limits
from ...core.errors import AvaportError, DamagedFileError
from ...core.text import utf8_text
from ...geometry.arrays import Array, length
from .views import View

_Frames: TypeAlias = list[tuple[Path, Path | None]]
"""Each depth frame, with its colour frame if it has one."""

_CLOUD_ENDINGS = {".ply", ".pcd", ".xyz", ".xyzrgb", ".xyzn", ".pts"}
_PICTURE_ENDINGS = {".png", ".jpg", ".jpeg"}
_COLOUR_FOLDERS = ("color", "colour", "image", "rgb")
_TUM_STEPS_PER_M = 5000.0
_OPEN3D_STEPS_PER_M = 1000.0
_FARTHEST_M = 6.0
_GREY = 0.7  # for a view with no colours
_SORTED_DIGITS = 20
_SCAN_BYTES = limits.Limit("bytes", 500_000_000)
_METRES_BELOW = 20  # a cloud's median distance from its camera tells its unit
_CENTIMETRES_BELOW = 500


@dataclass(frozen=True)
class _Camera:
    """By default a Kinect."""

    steps_per_m: float
    """Of its depth frames."""
    lens: tuple[float, ...] = (525.0, 525.0, 319.5, 239.5)
    """fx, fy, cx and cy in pixels."""
    width: float = 640
    """In pixels, for which those hold. 0 stands for that of the frames."""


def readers_in(folder: Path) -> dict[str, Callable[[], View]]:
    """By the name of each view, in the order of their capture."""
    if not folder.is_dir():
        raise AvaportError(f'"{folder}" is no folder; name the one that holds the frames or the point clouds.')
    entries = {path.name.lower(): path for path in folder.iterdir()}
    if "depth.txt" in entries:
        frames = _tum_frames(entries)
        camera = _camera(entries, _TUM_STEPS_PER_M)
    elif "depth" in entries:
        frames = _open3d_frames(folder, entries)
        camera = _camera(entries, _OPEN3D_STEPS_PER_M)
    else:
        return {path.name: partial(_read_cloud, path) for path in _in_order(folder, _CLOUD_ENDINGS)}
    return {depth.name: partial(_read_frame, depth, colour, camera) for depth, colour in frames}


def _tum_frames(entries: dict[str, Path]) -> _Frames:
    """Each depth frame gets the colour frame that is nearest in time."""
    depths = _files_by_time(entries["depth.txt"])
    colours = _files_by_time(entries["rgb.txt"]) if "rgb.txt" in entries else {}

    def colour_at(time: float) -> Path | None:
        return colours[min(colours, key=lambda other: abs(other - time))] if colours else None

    return [(depth, colour_at(time)) for time, depth in depths.items()]


def _open3d_frames(folder: Path, entries: dict[str, Path]) -> _Frames:
    depths = _in_order(entries["depth"], {".png"})
    colour_folders = [entries[name] for name in _COLOUR_FOLDERS if name in entries]
    colours = _in_order(colour_folders[0], _PICTURE_ENDINGS) if colour_folders else []
    if not colours:
        return [(depth, None) for depth in depths]
    if len(colours) != len(depths):
        raise AvaportError(
            f'"{folder}" has {len(depths)} depth frames and {len(colours)} colour frames; '
            f"give one of each, or list them as TUM does."
        )
    return list(zip(depths, colours, strict=True))


def _in_order(folder: Path, endings: set[str]) -> list[Path]:
    """With "2" before "10"."""

    def padded_name(path: Path) -> str:
        return re.sub("[0-9]+", lambda digits: digits[0].zfill(_SORTED_DIGITS), path.name.lower())

    return sorted((path for path in folder.glob("[!.]*") if path.suffix.lower() in endings), key=padded_name)


def _rows(path: Path) -> list[list[str]]:
    """The words of each line that has some before its comment."""
    try:
        text = utf8_text(files.read_bytes(path))
    except DamagedFileError as error:
        raise AvaportError(f'"{path}" cannot be read: {error}.') from error
    rows = (re.findall(r'[^\s,;"]+', line.partition("#")[0]) for line in text.splitlines())
    return [words for words in rows if words]


def _files_by_time(path: Path) -> dict[float, Path]:
    try:
        timed = [(float(time), path.parent / " ".join(name).replace("\\", "/")) for time, *name in _rows(path)]
    except ValueError as error:
        raise AvaportError(f'"{path}" has a line that is not a time and a file ({error}); correct it.') from error
    return dict(sorted(timed))


def _camera(entries: dict[str, Path], steps_per_m: float) -> _Camera:
    """From the first file that is named like one of intrinsics. It may overrule the layout's `steps_per_m`."""
    for name, path in sorted(entries.items()):
        if not re.fullmatch(r".*(intrinsic|camera|calib).*\.(json|txt)", name):
            continue
        try:
            return _read_camera(path, steps_per_m)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise AvaportError(
                f'"{path}" holds no intrinsics ({error}); give "intrinsic_matrix" in JSON, or fx fy cx cy as text.'
            ) from error
    return _Camera(steps_per_m)


def _read_camera(path: Path, depth_scale: float) -> _Camera:
    width = 0.0
    if path.name.lower().endswith(".json"):
        values = json.loads(files.read_bytes(path))
        stated = values.get("intrinsic_matrix") or [values[key] for key in ("fx", "fy", "cx", "cy")]
        width = float(values.get("width", width))
        depth_scale = float(values.get("depth_scale", depth_scale))
    else:
        stated = [word for row in _rows(path) for word in row]
    numbers = np.array(stated, float).ravel()
    for side in (3, 4):
        if len(numbers) == side**2:
            matrix = numbers.reshape(side, side)
            centre = (matrix + matrix.T)[2, :2]  # it may be stored by rows or by columns
            numbers = np.array([*np.diag(matrix)[:2], *centre])
    lens = numbers[:4]
    if len(lens) < 4 or not (np.append(lens, depth_scale) > 0).all() or not np.isfinite(numbers).all():
        raise ValueError("too few numbers above zero")
    steps_per_m = depth_scale if depth_scale >= 1 else 1 / depth_scale  # some state the metres of a step
    return _Camera(steps_per_m, tuple(lens), width)


def _read_picture(path: Path) -> PIL.Image.Image:
    files.check_readable(path)
    try:
        with PIL.Image.open(path) as picture:
            limits.IMAGE_SIDE.check(max(picture.size), f'"{path}"')
            return picture.copy()
    except (OSError, PIL.Image.DecompressionBombError) as error:
        raise AvaportError(f'"{path}" is no picture that can be read; save it again.') from error


def _read_frame(depth: Path, colour: Path | None, camera: _Camera) -> View:
    picture = _read_picture(depth)
    if not picture.mode.startswith("I"):
        raise AvaportError(f'"{depth}" is no depth frame; save it as a PNG with one channel of 16 bits.')
    depths = np.asarray(picture) / camera.steps_per_m
    fx, fy, cx, cy = np.multiply(camera.lens, picture.width / (camera.width or picture.width))
    rows, columns = np.nonzero((depths > 0) & (depths < _FARTHEST_M))
    rays = np.column_stack([(columns - cx) / fx, (rows - cy) / fy, np.ones(len(rows))])
    colours = None
    if colour:
        pixels = np.asarray(_read_picture(colour).convert("RGB").resize(picture.size))
        colours = pixels[rows, columns] / 255
    return _view(depth, rays * depths[rows, columns, None], colours)


def _read_cloud(path: Path) -> View:
    files.check_readable(path)
    _SCAN_BYTES.check(path.stat().st_size, f'"{path}"')
    cloud = open3d.io.read_point_cloud(
        str(path), format=path.suffix[1:].lower(), remove_nan_points=True, remove_infinite_points=True
    )
    points = np.array(cloud.points)
    if not len(points):
        raise AvaportError(f'"{path}" holds no points that can be read; save it again.')
    colours = np.array(cloud.colors) if cloud.has_colors() else None
    return _view(path, points * _metres_per_unit(points), colours)


def _metres_per_unit(points: Array) -> float:
    distance = np.median(length(points))
    if distance < _METRES_BELOW:
        return 1
    return 0.01 if distance < _CENTIMETRES_BELOW else 0.001


def _view(path: Path, points: Array, colours: Array | None) -> View:
    if colours is None:
        colours = np.full_like(points, _GREY)
    return View(path.name, points, colours, normals=np.zeros_like(points), eye=np.zeros(3))
