"""Measure a written file against the avatar that it was written from."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

from ...core.report import Report
from ...model.avatar import Avatar
from ...model.separation import separation_mm

Reader: TypeAlias = Callable[[Path, Report], Avatar]
SINGLE_PRECISION_MM = 0.02
"""What a program adds that poses a long chain of bones in single precision, as nearly all do."""


def read_back_mm(avatar: Avatar, data: bytes, name: str, read: Reader) -> float:
    """How far the file of that name, which holds `data`, is from the avatar."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"written{Path(name).suffix}")
        path.write_bytes(data)
        return separation_mm(avatar, read(path, Report()))


def report_errors(avatar: Avatar, report: Report, **writing_mm: float) -> None:
    """Enter the errors of writing by their names, and their sum with what the avatar had before."""
    errors = {"before_writing_mm": avatar.error_mm, **writing_mm}
    report.errors_mm = {name: round(mm, 4) for name, mm in errors.items()}
    report.error_mm = round(sum(errors.values()) + SINGLE_PRECISION_MM, 4)
