"""One report for the panel, the terminal and `--json`."""

import math
import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from .paths import plain_text

_SHORT = {
    "skinned_meshes": "meshes",
    "material_slots": "materials",
    "influences_per_vertex": "weights",
    "texture_size_px": "image_px",
    "texture_memory_mb": "images_mb",
    "download_size_mb": "file_mb",
}
_INTERNAL = {"inputs", "used_options"}
_ROUNDING_SLACK = 1e-6
"""So that an error of a whole number of tenths is not rounded up for its last bit."""
_BYTES_PER_KB = 1e3
_BYTES_PER_MB = 1e6
_LEAST_BYTES_AS_KB = 1e4


@dataclass(frozen=True)
class Change:
    """One step that moved the avatar away from its source, and the error that it measured."""

    kind: str
    before: int
    after: int
    error_mm: float = 0.0
    is_intended: bool = False
    """It was meant to change the look or the motion, so later errors count from its result."""
    is_earlier: bool = False
    """The job's source had it already, so the verdict does not count it."""


@dataclass(frozen=True)
class Budget:
    """One row of the table that compares an avatar with a device."""

    figure: str
    now: float
    limit: float | None = None
    after: float | None = None

    @property
    def met(self) -> bool:
        return self.limit is None or (self.now if self.after is None else self.after) <= self.limit


@dataclass
class Report:
    """docs/python-api.md explains each field."""

    ok: bool = True
    name: str = ""
    files: dict[str, int] = field(default_factory=dict)
    contents: dict[str, int] = field(default_factory=dict)
    clips: dict[str, float] = field(default_factory=dict)
    parts: dict[str, int] = field(default_factory=dict)
    tolerance_mm: float | None = None
    error_mm: float | None = None
    errors_mm: dict[str, float] = field(default_factory=dict)
    texture_psnr_db: dict[str, float] = field(default_factory=dict)
    changes: list[Change] = field(default_factory=list)
    budgets: list[Budget] = field(default_factory=list)
    findings: dict[str, dict[str, str]] = field(default_factory=dict)
    credits: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    device: str = ""
    source_bytes: int = 0
    inputs: list[Path] = field(default_factory=list, compare=False, repr=False)
    """The files that the job has opened, which it must not replace. They are not for others to read."""
    used_options: set[str] = field(default_factory=set, compare=False, repr=False)
    """The names of those that some part of the job has read. Nor are these for others."""

    @property
    def verdict(self) -> str:
        """The answer to "did it work?" for a job that wrote an avatar or tested it; else empty."""
        sentences = []
        if self.device:
            sentences.append(self._device_verdict())
        if self.files and self.contents:
            sentences.append(self._size_verdict())
        if sentences and self.error_mm is not None:
            sentences.append(self._error_verdict(self.error_mm))
        return " ".join(f"{sentence}." for sentence in sentences)

    def _device_verdict(self) -> str:
        over = [words(row.figure, short=True).lower() for row in self.budgets if not row.met]
        return f"Over {self.device} in {', '.join(over)}" if over else f"Fits {self.device}"

    def _size_verdict(self) -> str:
        main_file_size = size_text(next(iter(self.files.values())))
        return f"{main_file_size}, was {size_text(self.source_bytes)}" if self.source_bytes else main_file_size

    def _error_verdict(self, writing_error_mm: float) -> str:
        """The sum of all errors, rounded up to a tenth of a millimetre."""
        own_changes = [change for change in self.changes if not change.is_earlier]
        error_mm = writing_error_mm + sum(change.error_mm for change in own_changes)
        tenths = max(1, math.ceil(10 * error_mm - _ROUNDING_SLACK))
        text = f"Off by at most {tenths / 10:g} mm"
        intended = dict.fromkeys(words(change.kind).lower() for change in own_changes if change.is_intended)
        if intended:
            text += f", apart from what was meant to change ({', '.join(intended)})"
        return text

    def warn(self, message: str) -> None:
        message = plain_text(message)
        if message not in self.warnings:
            self.warnings.append(message)

    def aside(self) -> "Report":
        """For a part of the job whose warnings and figures are of no interest."""
        return Report(inputs=self.inputs, used_options=self.used_options)

    def fail(self, message: str) -> None:
        self.ok = False
        self.failures.append(plain_text(message))

    def as_dict(self) -> dict[str, Any]:
        values = {name: value for name, value in asdict(self).items() if name not in _INTERNAL}
        return values | {
            "budgets": [asdict(row) | {"met": row.met} for row in self.budgets],
            "verdict": self.verdict,
        }

    @staticmethod
    def from_dict(values: dict[str, Any]) -> "Report":
        budgets = [Budget(row["figure"], row["now"], row["limit"], row["after"]) for row in values["budgets"]]
        stored = {name: value for name, value in values.items() if name != "verdict"}
        return replace(Report(**stored), budgets=budgets, changes=[Change(**row) for row in values["changes"]])

    def sections(self) -> list[tuple[str, list[tuple[str, str]]]]:
        """Titled rows of (label, value), without the warnings and failures."""
        errors = [(words(name.removesuffix("_mm")), f"{mm:.3f} mm") for name, mm in self.errors_mm.items()]
        errors += [(name, f"{db:.1f} dB") for name, db in self.texture_psnr_db.items()]
        errors_title = "Measured error"
        if self.tolerance_mm:
            errors_title += f" (tolerance {self.tolerance_mm:g} mm)"
        sections = [
            (self.name or "Avatar", [(words(name), f"{count:,}") for name, count in self.contents.items()]),
            ("Credits", list(self.credits.items())),
            ("Changes", [(words(change.kind), _change_text(change)) for change in self.changes]),
            ("Device", [(words(row.figure), _budget_text(row)) for row in self.budgets]),
            *((title, list(rows.items())) for title, rows in self.findings.items()),
            ("Bytes", [(words(name), f"{count:,}") for name, count in self.parts.items()]),
            (errors_title, errors),
            ("Files", [(path, f"{count:,} bytes") for path, count in self.files.items()]),
        ]
        return [(title, rows) for title, rows in sections if rows]


def listed(names: Iterable[str], most: int = 6) -> str:
    """Quote names for a message."""
    quoted = [f'"{name}"' for name in names]
    text = ", ".join(quoted[:most])
    return f"{text} and {len(quoted) - most} more" if len(quoted) > most else text


def size_text(size: int) -> str:
    if size >= _BYTES_PER_MB:
        return f"{size / _BYTES_PER_MB:.1f} MB"
    if size >= _LEAST_BYTES_AS_KB:
        return f"{size / _BYTES_PER_KB:.0f} kB"
    return f"{size:,} bytes"


def words(name: str, *, short: bool = False) -> str:
    """A figure's name as a label, with any unit in brackets."""
    if short:
        name = _SHORT.get(name, name)
    text = name.replace("_", " ").capitalize()
    return re.sub(r" (mb|px|m)$", lambda unit: f" ({unit[1].replace('mb', 'MB')})", text)


def _change_text(change: Change) -> str:
    parts = []
    if change.before != change.after:
        unit = " bones" if change.kind in {"teleport", "rig", "rest_pose"} else ""
        parts.append(f"{change.before:,} to {change.after:,}{unit}")
    if change.error_mm:
        parts.append(f"{change.error_mm:.2f} mm at most")
    return ", ".join(parts) or "done"


def _budget_text(row: Budget) -> str:
    figures = (("now", row.now), ("limit", row.limit), ("after", row.after))
    text = "   ".join(f"{label} {value:<9,.7g}" for label, value in figures if value is not None)
    return text.rstrip() if row.met else f"{text}OVER"
