"""Read a C3D file's markers, and fit a skeleton and one clip to them."""

import io
import warnings
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ..core import files, limits
from ..core.errors import AvaportError, require
from ..core.report import Report, listed
from ..core.tables import Table
from ..geometry.arrays import Array
from ..humanoid.markers import fitting, gaps, sets
from ..model.avatar import Avatar

_METRES = {"mm": 0.001, "cm": 0.01, "dm": 0.1, "m": 1.0, "in": 0.0254, "ft": 0.3048}
_LONG_GAP_SECONDS = 0.5


def read(path: Path, report: Report, marker_map: Path | None = None, subject: str | None = None) -> Avatar:
    return decode(files.read_bytes(path), path, report, _read_map(marker_map) if marker_map else {}, subject)


def decode(data: bytes, path: Path, report: Report, stated: Mapping[str, str], subject: str | None = None) -> Avatar:
    labels, points, fps = _points(data, path)
    seen = {label: points[:, index] for index, label in enumerate(labels) if np.isfinite(points[:, index]).any()}
    markers = sets.named(_of_subject(seen, subject, stated, path), stated, path)
    if lost := [name for name, track in markers.items() if gaps.longest(track) > _LONG_GAP_SECONDS * fps]:
        report.warn(f'In "{path.name}", {listed(lost)} are unseen for over half a second; their places are guessed.')
    try:
        with np.errstate(all="raise", under="ignore"):
            return fitting.avatar_of(path.stem, gaps.filled(markers), fps)
    except (FloatingPointError, np.linalg.LinAlgError) as error:
        raise AvaportError(f'The markers of "{path}" do not make a body; check their labels.') from error


def _read_map(path: Path) -> dict[str, str]:
    table = Table.read(path)
    table = table.table("markers") if "markers" in table else table
    table.allow(sets.KNOWN)
    return {name: table.get(name, str) for name in sets.KNOWN if name in table}


def _points(data: bytes, path: Path) -> tuple[list[str], Array, float]:
    """The labels, (F, M, 3) metres with NaN where a marker was not seen, and the frame rate."""
    import c3d

    try:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")  # it remarks on every file without force plates
            require(data[1:2] == b"P", "it does not begin as one")
            reader = c3d.Reader(io.BytesIO(data))
            stated, count, fps = int(reader.frame_count), int(reader.point_used), float(reader.point_rate)
            require(0 < stated * count * 8 <= len(data), "it ends before its last frame")
            require(1 <= fps <= 10_000, f"its frame rate is {fps:g}")
            limits.FRAMES.check(stated, f'"{path}"')
            rows = np.array([frame[1][:, :4] for frame in reader.read_frames()], float)
            require(len(rows) == stated, "it ends before its last frame")
            labels, unit = [str(label).strip() for label in reader.point_labels][:count], reader.get("POINT:UNITS")
            metres = _METRES.get(unit.string_value.strip("\0 ").lower(), 0.001) if unit else 0.001
    except Exception as error:  # the library raises whatever its unpacking does
        cause = str(error).rstrip(".")[:200] if isinstance(error, AvaportError) else "its parameters are damaged"
        raise AvaportError(f'"{path}" is not a whole C3D file: {cause}. Export it again.') from error
    is_seen = (rows[..., 3] >= 0) & rows[..., :3].any(axis=2) & (np.abs(rows[..., :3]) < 1e9).all(axis=2)
    return labels, np.where(is_seen[..., None], rows[..., :3], np.nan) * metres, fps


def _of_subject(
    markers: dict[str, Array], wanted: str | None, stated: Mapping[str, str], path: Path
) -> dict[str, Array]:
    """Labels are such as "Anna:LKNE". A prop is no subject, since it has none of a body's markers."""
    groups: dict[str, dict[str, Array]] = {}
    for label, track in markers.items():
        subject, _, name = label.rpartition(":")
        groups.setdefault(subject.strip(), {})[name] = track
    people = [name for name, group in groups.items() if len(sets.labels_in(group, stated)) > len(sets.KNOWN) / 3]
    people = people or sorted(groups, key=lambda name: -len(groups[name]))[:1]
    chosen = [name for name in groups if name.casefold() == wanted.strip().casefold()] if wanted else people
    if len(chosen) == 1:
        return groups[chosen[0]]
    if not groups:
        raise AvaportError(f'"{path}" has no markers; export it with its points.')
    fault = f'has no subject "{wanted}", but' if wanted else "has several subjects:"
    raise AvaportError(f'"{path}" {fault} {listed(people, 12)}. Choose one with --subject.')
