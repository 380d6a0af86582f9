"""Read a C3D file's markers, and fit a skeleton and one clip to them."""

from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np

from ..core import files
from ..core.errors import AvaportError, DamagedFileError
from ..core.report import Report, listed
from ..core.tables import Table
from ..geometry.arrays import Array
from ..humanoid.markers import fitting, gaps, sets
from ..model.avatar import Avatar
from .c3d_points import Capture, read_capture

_LONG_GAP_SECONDS = 0.5
_MOST_SUBJECTS_LISTED = 12
_LEAST_BODY_MARKERS = len(sets.KNOWN) / 3
"""A subject with more of the markers that we know is a person, and no prop."""


def read(path: Path, report: Report, marker_map: Path | None = None, subject: str | None = None) -> Avatar:
    data = files.read_bytes(path)
    stated = _read_map(marker_map) if marker_map else {}
    return decode(data, path, report, stated, subject)


def decode(data: bytes, path: Path, report: Report, stated: Mapping[str, str], subject: str | None = None) -> Avatar:
    """`stated` has the file's label for a marker that we know, where the user has given one."""
    labels, points, fps = _read_capture(data, path)
    seen: dict[str, Array] = {}
    for index, label in enumerate(labels):
        if np.isfinite(points[:, index]).any():
            seen.setdefault(label, points[:, index])  # of labels that were cut to the same letters, the first counts
    if not seen:
        fault = "has none of its markers on any frame" if labels else "has no markers"
        raise AvaportError(f'"{path}" {fault}; export it with its points.')
    markers = _of_subject(seen, subject, stated, path)
    kept = _frames_in_view(markers, stated)
    markers = {label: track[kept] for label, track in markers.items() if np.isfinite(track[kept]).any()}
    unseen = [label for label in labels if label not in seen]
    markers = sets.named(markers, unseen, stated, path)
    kept_count = len(points[kept])
    if kept_count < len(points):
        report.warn(
            f'In "{path.name}", the body is in view for {kept_count} of {len(points)} frames; the clip has those.'
        )
    lost = [
        name for name, track in markers.items() if name in sets.KNOWN and gaps.longest(track) > _LONG_GAP_SECONDS * fps
    ]
    if lost:
        report.warn(f'In "{path.name}", {listed(lost)} are unseen for over half a second; their places are guessed.')
    try:
        with np.errstate(all="raise", under="ignore"):
            return fitting.avatar_of(path.stem, gaps.filled(markers), fps)
    except (FloatingPointError, np.linalg.LinAlgError) as error:
        raise AvaportError(f'The markers of "{path}" do not make a body; check their labels.') from error


def _frames_in_view(markers: dict[str, Array], stated: Mapping[str, str]) -> slice:
    """Judged by those of the (F, 3) tracks that we know, since a prop may be seen all the time."""
    known = [markers[label] for labels in sets.labels_in(markers, stated).values() for label in labels]
    return gaps.in_view(known) if known else slice(None)


def _read_map(path: Path) -> dict[str, str]:
    table = Table.read(path)
    if "markers" in table:
        table = table.table("markers")
    table.allow(sets.KNOWN)
    return {name: table.get(name, str) for name in sets.KNOWN if name in table}


def _read_capture(data: bytes, path: Path) -> Capture:
    try:
        with np.errstate(all="ignore"):  # any bits may stand where a marker was not seen
            return read_capture(data, f'"{path}"')
    except DamagedFileError as error:
        raise AvaportError(f'"{path}" is not a whole C3D file: {error}. Export it again.') from error


def _by_subject(markers: dict[str, Array], stated: Mapping[str, str]) -> dict[str, dict[str, Array]]:
    """Labels are such as "Anna:LKNE", or "Anna_LKNE" where that makes more of them known."""
    by_colon: dict[str, dict[str, Array]] = {}
    by_underscore: dict[str, dict[str, Array]] = {}
    for label, track in markers.items():
        subject, _, name = label.rpartition(":")
        by_colon.setdefault(subject.strip(), {})[name] = track
        subject, _, name = label.partition("_")
        by_underscore.setdefault(subject, {})[name] = track

    def most_known(groups: Collection[Collection[str]]) -> int:
        return max(len(sets.labels_in(group, stated)) for group in groups)

    has_prefixes = most_known(by_underscore.values()) > max(most_known(by_colon.values()), _LEAST_BODY_MARKERS)
    return by_underscore if has_prefixes else by_colon


def _of_subject(
    markers: dict[str, Array], wanted: str | None, stated: Mapping[str, str], path: Path
) -> dict[str, Array]:
    """The (F, 3) tracks of one subject, by their labels without its name."""
    groups = _by_subject(markers, stated)
    people = [name for name, group in groups.items() if len(sets.labels_in(group, stated)) > _LEAST_BODY_MARKERS]
    if not people:
        people = [max(groups, key=lambda name: len(groups[name]))]
    chosen = [name for name in groups if name.casefold() == wanted.strip().casefold()] if wanted else people
    if len(chosen) == 1:
        return groups[chosen[0]]
    fault = f'has no subject "{wanted}", but' if wanted else "has several subjects:"
    raise AvaportError(f'"{path}" {fault} {listed(people, _MOST_SUBJECTS_LISTED)}. Choose one with --subject.')
