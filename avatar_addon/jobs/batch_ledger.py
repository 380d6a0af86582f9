"""What a batch has finished: one small file for each result, so that a killed run loses nothing."""

import hashlib
import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from .. import __version__
from ..adapt import devices
from ..formats import files
from ..model.report import Report
from ..model.settings import Settings
from .batch_crews import Order, Outcome


class Ledger:
    """An entry that cannot be read only costs converting its file again."""

    def __init__(self, target: Path, settings: Settings, verify: bool) -> None:
        self._target, self._folder = target, target / ".avaport"
        limits = settings.profile and devices.load(settings.profile).limits
        settings = replace(settings, force=False, tolerance=float(settings.tolerance))
        self._recipe, self._verify = json.dumps([__version__, asdict(settings), limits]), verify
        self._prints: dict[Path, str | None] = {}

    def finished(self, order: Order) -> Outcome | None:
        """The earlier outcome, if it was good and neither its inputs nor its outputs have changed."""
        entry = self._read(order)
        self._prints[order.source] = _fingerprint(order.source)  # before the work, in case it changes meanwhile
        try:
            outcome = Outcome(**entry["outcome"] | {"report": Report.from_dict(entry["outcome"]["report"])})
            same = entry["state"] == self._state(order, outcome) and entry["verified"] >= self._verify
        except (KeyError, TypeError):
            return None
        return outcome if same and outcome.report.ok and str(order.target) in outcome.report.files else None

    def claim(self, order: Order) -> bool:
        """Whether the target is the batch's own, and so may be replaced."""
        if order.target.suffix != ".blend":
            return False
        if not order.target.exists():
            self._write(order, {"ours": True})
        return bool(self._read(order).get("ours"))

    def record(self, order: Order, outcome: Outcome) -> None:
        entry = {"outcome": asdict(outcome), "state": self._state(order, outcome), "verified": self._verify}
        self._write(order, entry | {"ours": outcome.report.ok or self._read(order).get("ours", False)})

    def _state(self, order: Order, outcome: Outcome) -> list[str | None]:
        others = [_fingerprint(Path(name)) for name in (*outcome.needs, *outcome.report.files)]
        return [self._recipe, self._prints[order.source], *others]

    def _path(self, order: Order) -> Path:
        name = order.target.relative_to(self._target).as_posix().encode(errors="surrogateescape")
        return self._folder / f"{hashlib.sha256(name).hexdigest()[:24]}.json"

    def _read(self, order: Order) -> dict[str, Any]:
        try:
            return dict(json.loads(self._path(order).read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}

    def _write(self, order: Order, entry: dict[str, Any]) -> None:
        with files.writing(self._folder, {}) as drafts:
            drafts.write(self._path(order), json.dumps(entry).encode())


def _fingerprint(path: Path) -> str | None:
    try:
        if not path.is_file():
            return None
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None
