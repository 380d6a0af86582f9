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


@dataclass(frozen=True)
class Change:
    """One step that moved the avatar away from its source, and the error that it measured."""

    kind: str
    before: int
    after: int
    error_mm: float = 0.0
    is_intended: bool = False
    """It was meant to change the look or the motion, so later errors count from its result."""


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
        over = [words(row.figure, short=True).lower() for row in self.budgets if not row.met]
        parts = [f"Over {self.device} in {', '.join(over)}" if over else f"Fits {self.device}"] * bool(self.device)
        if self.files and self.contents:
            before = f", was {size_text(self.source_bytes)}" if self.source_bytes else ""
            parts.append(size_text(next(iter(self.files.values()))) + before)
        if parts and self.error_mm is not None:
            error = self.error_mm + sum(change.error_mm for change in self.changes)
            tenths = max(1, math.ceil(10 * error - 1e-6))
            intended = dict.fromkeys(words(change.kind).lower() for change in self.changes if change.is_intended)
            reference = f", apart from what was meant to change ({', '.join(intended)})" if intended else ""
            parts.append(f"Off by at most {tenths / 10:g} mm{reference}")
        return " ".join(f"{part}." for part in parts)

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
        sections = [
            (self.name or "Avatar", [(words(name), f"{count:,}") for name, count in self.contents.items()]),
            ("Credits", list(self.credits.items())),
            ("Changes", [(words(change.kind), _change_text(change)) for change in self.changes]),
            ("Device", [(words(row.figure), _budget_text(row)) for row in self.budgets]),
            *((title, list(rows.items())) for title, rows in self.findings.items()),
            ("Bytes", [(words(name), f"{count:,}") for name, count in self.parts.items()]),
            ("Measured error" + (f" (tolerance {self.tolerance_mm:g} mm)" if self.tolerance_mm else ""), errors),
            ("Files", [(path, f"{count:,} bytes") for path, count in self.files.items()]),
        ]
        return [section for section in sections if section[1]]


def listed(names: Iterable[str], most: int = 6) -> str:
    """Quote names for a message."""
    quoted = [f'"{name}"' for name in names]
    return ", ".join(quoted[:most]) + (f" and {len(quoted) - most} more" if len(quoted) > most else "")


def size_text(size: int) -> str:
    return f"{size / 1e6:.1f} MB" if size >= 1e6 else f"{size / 1e3:.0f} kB" if size >= 1e4 else f"{size:,} bytes"


def words(name: str, *, short: bool = False) -> str:
    """A figure's name as a label."""
    text = (_SHORT.get(name, name) if short else name).replace("_", " ").capitalize()
    return re.sub(r" (mb|px|m)$", lambda unit: f" ({unit[1].replace('mb', 'MB')})", text)


def _change_text(change: Change) -> str:
    counts = f"{change.before:,} to {change.after:,}" if change.before != change.after else ""
    if counts and change.kind in {"teleport", "rig"}:
        counts += " bones"
    return ", ".join(filter(None, [counts, f"{change.error_mm:.2f} mm at most" if change.error_mm else ""])) or "done"


def _budget_text(row: Budget) -> str:
    figures = (("now", row.now), ("limit", row.limit), ("after", row.after))
    text = "   ".join(f"{label} {value:<9,.7g}" for label, value in figures if value is not None)
    return (text + ("" if row.met else "OVER")).rstrip()
