"""Read a C3D file's markers, and fit a skeleton and one clip to them."""

import io
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..core import files, limits
from ..core.errors import AvaportError, require
from ..core.report import Report, listed
from ..core.tables import Table
from ..geometry.arrays import Array
from ..humanoid.markers import fitting, gaps, sets
from ..model.avatar import Avatar

_METRES_PER_UNIT = {"mm": 0.001, "cm": 0.01, "dm": 0.1, "m": 1.0, "in": 0.0254, "ft": 0.3048}
_LONG_GAP_SECONDS = 0.5
_MAGIC = b"P"
"""A file's second byte."""
_LEAST_POINT_BYTES = 8
"""Three coordinates and a residual, of 16 bits each."""
_LEAST_FPS = 1
_MOST_FPS = 10_000
_LARGEST_COORDINATE = 1e9
_LONGEST_CAUSE = 200
"""Characters."""
_MOST_SUBJECTS_LISTED = 12
_LEAST_BODY_MARKERS = len(sets.KNOWN) / 3
"""A subject with more of the markers that we know is a person, and no prop."""


class _Capture(NamedTuple):
    labels: list[str]
    points: Array
    """(F, M, 3) metres in the file's axes, with NaN where a marker was not seen."""
    fps: float


def read(path: Path, report: Report, marker_map: Path | None = None, subject: str | None = None) -> Avatar:
    data = files.read_bytes(path)
    stated = _read_map(marker_map) if marker_map else {}
    return decode(data, path, report, stated, subject)


def decode(data: bytes, path: Path, report: Report, stated: Mapping[str, str], subject: str | None = None) -> Avatar:
    """`stated` has the file's label for a marker that we know, where the user has given one."""
    labels, points, fps = _read_capture(data, path)
    seen = {label: points[:, index] for index, label in enumerate(labels) if np.isfinite(points[:, index]).any()}
    markers = sets.named(_of_subject(seen, subject, stated, path), stated, path)
    lost = [name for name, track in markers.items() if gaps.longest(track) > _LONG_GAP_SECONDS * fps]
    if lost:
        report.warn(f'In "{path.name}", {listed(lost)} are unseen for over half a second; their places are guessed.')
    try:
        with np.errstate(all="raise", under="ignore"):
            return fitting.avatar_of(path.stem, gaps.filled(markers), fps)
    except (FloatingPointError, np.linalg.LinAlgError) as error:
        raise AvaportError(f'The markers of "{path}" do not make a body; check their labels.') from error


def _read_map(path: Path) -> dict[str, str]:
    table = Table.read(path)
    if "markers" in table:
        table = table.table("markers")
    table.allow(sets.KNOWN)
    return {name: table.get(name, str) for name in sets.KNOWN if name in table}


def _read_capture(data: bytes, path: Path) -> _Capture:
    import c3d

    try:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")  # it remarks on every file without force plates
            require(data[1:2] == _MAGIC, "it does not begin as one")
            return _capture_from(c3d.Reader(io.BytesIO(data)), len(data), path)
    except Exception as error:  # the library raises whatever its unpacking does
        is_ours = isinstance(error, AvaportError)
        cause = str(error).rstrip(".")[:_LONGEST_CAUSE] if is_ours else "its parameters are damaged"
        raise AvaportError(f'"{path}" is not a whole C3D file: {cause}. Export it again.') from error


def _capture_from(reader: Any, file_bytes: int, path: Path) -> _Capture:
    """`reader` is the library's. Its counts are checked before any frame is read."""
    frame_count = int(reader.frame_count)
    marker_count = int(reader.point_used)
    fps = float(reader.point_rate)
    require(0 < frame_count * marker_count * _LEAST_POINT_BYTES <= file_bytes, "it ends before its last frame")
    require(_LEAST_FPS <= fps <= _MOST_FPS, f"its frame rate is {fps:g}")
    limits.FRAMES.check(frame_count, f'"{path}"')
    rows = np.array([points[:, :4] for _, points, _ in reader.read_frames()], float)
    require(len(rows) == frame_count, "it ends before its last frame")
    labels = [str(label).strip() for label in reader.point_labels][:marker_count]
    unit_parameter = reader.get("POINT:UNITS")
    unit = unit_parameter.string_value.strip("\0 ").lower() if unit_parameter else ""
    metres = _METRES_PER_UNIT.get(unit, _METRES_PER_UNIT["mm"])

    positions = rows[..., :3]
    residuals = rows[..., 3]  # negative for a marker that was not seen; some files put it at the origin instead
    is_seen = (residuals >= 0) & positions.any(axis=2) & (np.abs(positions) < _LARGEST_COORDINATE).all(axis=2)
    return _Capture(labels, np.where(is_seen[..., None], positions, np.nan) * metres, fps)


def _of_subject(
    markers: dict[str, Array], wanted: str | None, stated: Mapping[str, str], path: Path
) -> dict[str, Array]:
    """The (F, 3) tracks of one subject, by their labels without its name. Labels are such as "Anna:LKNE"."""
    groups: dict[str, dict[str, Array]] = {}
    for label, track in markers.items():
        subject, _, name = label.rpartition(":")
        groups.setdefault(subject.strip(), {})[name] = track
    if not groups:
        raise AvaportError(f'"{path}" has no markers; export it with its points.')
    people = [name for name, group in groups.items() if len(sets.labels_in(group, stated)) > _LEAST_BODY_MARKERS]
    if not people:
        people = [max(groups, key=lambda name: len(groups[name]))]
    chosen = [name for name in groups if name.casefold() == wanted.strip().casefold()] if wanted else people
    if len(chosen) == 1:
        return groups[chosen[0]]
    fault = f'has no subject "{wanted}", but' if wanted else "has several subjects:"
    raise AvaportError(f'"{path}" {fault} {listed(people, _MOST_SUBJECTS_LISTED)}. Choose one with --subject.')
