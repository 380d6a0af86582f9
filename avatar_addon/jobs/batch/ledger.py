"""What a batch has finished: one small file for each result, so that a killed run loses nothing."""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ... import __version__
from ...adapt import devices
from ...core import files
from ...core.errors import SettingsError
from ...core.options import Settings
from ...core.report import Report
from ..pipeline import registry
from .pools import Outcome, Task


class Ledger:
    """An entry that cannot be read only costs converting its file again."""

    def __init__(self, target: Path, settings: Settings, verify: bool) -> None:
        self._target, self._folder = target, target / ".avaport"
        self._limits, self._verify = settings.profile and devices.load(settings.profile).limits, verify
        self._prints: dict[Path, str | None] = {}

    def finished(self, task: Task) -> Outcome | None:
        """The earlier outcome, if it was good and neither its inputs nor its outputs have changed."""
        entry = self._read(task)
        self._prints[task.source] = _fingerprint(task.source)  # before the work, in case it changes meanwhile
        try:
            outcome = Outcome(**entry["outcome"] | {"report": Report.from_dict(entry["outcome"]["report"])})
            recipe, *fingerprints = entry["state"]
            version, options, limits = json.loads(recipe)
            state = [json.dumps([version, _as_given(Settings.from_options(options), task), limits]), *fingerprints]
            same = state == self._state(task, outcome) and entry["verified"] >= self._verify
        except (KeyError, TypeError, ValueError, AttributeError, SettingsError):
            return None
        return outcome if same and outcome.report.ok and str(task.target) in outcome.report.files else None

    def claim(self, task: Task) -> bool:
        """Whether the target is the batch's own, and so may be replaced."""
        if not registry.target_format(task.target).holds_work:
            return False
        if not task.target.exists():
            self._write(task, {"ours": True})
        return bool(self._read(task).get("ours"))

    def record(self, task: Task, outcome: Outcome) -> None:
        entry = {"outcome": asdict(outcome), "state": self._state(task, outcome), "verified": self._verify}
        self._write(task, entry | {"ours": outcome.report.ok or self._read(task).get("ours", False)})

    def _state(self, task: Task, outcome: Outcome) -> list[str | None]:
        others = [_fingerprint(Path(name)) for name in (*outcome.needs, *outcome.report.files)]
        recipe = json.dumps([__version__, _as_given(task.settings, task), self._limits])
        return [recipe, self._prints[task.source], *others]

    def _path(self, task: Task) -> Path:
        name = task.target.relative_to(self._target).as_posix().encode(errors="surrogateescape")
        return self._folder / f"{hashlib.sha256(name).hexdigest()[:24]}.json"

    def _read(self, task: Task) -> dict[str, Any]:
        try:
            return dict(json.loads(self._path(task).read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}

    def _write(self, task: Task, entry: dict[str, Any]) -> None:
        with files.writing(self._folder, {}) as drafts:
            drafts.write(self._path(task), json.dumps(entry).encode())


def _as_given(settings: Settings, task: Task) -> dict[str, Any]:
    """The options that shape a result. Defaults are left out, so that a new option outdates no entry."""
    options = {option.name: getattr(settings, option.name) for option in settings.given() if option.name != "force"}
    from_avatar_file = registry.format_of(task.source) is registry.AVATAR_FILE
    if settings.tolerance or not from_avatar_file or registry.target_format(task.target).is_avatar_file:
        options["tolerance"] = float(settings.tolerance_mm)  # else it is the source's own
    return dict(sorted(options.items()))


def _fingerprint(path: Path) -> str | None:
    try:
        if not path.is_file():
            return None
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None
