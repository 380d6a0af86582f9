"""What a batch has finished: one small file for each result, so that a killed run loses nothing.

An entry holds the fingerprints of all that went into a result and came of it. Its paths are relative to the two
folders, so both may be moved.
"""

import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path, PurePath, PurePosixPath, PureWindowsPath
from typing import Any

from ... import __version__
from ...adapt import devices
from ...core import drafts, files, paths
from ...core.errors import SettingsError
from ...core.options import Settings
from ...core.report import Report
from ..outputs.records import Records
from ..pipeline import registry
from .pools import Outcome, Task

_FOLDER_NAME = ".avaport"
_VERSION = 2
_NAME_DIGITS = 24
_UNREADABLE = (OSError, LookupError, TypeError, ValueError, AttributeError, SettingsError)


@dataclass(frozen=True)
class _Entry:
    recipe: str
    """A fingerprint of Avaport's version, the options and the device's limits."""
    source: str | None
    needs: dict[str, str | None]
    """The other files that the source refers to, by their paths from the folder of sources."""
    results: dict[str, str | None]
    """By their paths from the folder of results."""
    is_verified: bool
    outcome: Outcome


class Ledger:
    """An entry that cannot be read only costs converting its file again."""

    def __init__(self, folder: Path, target: Path, settings: Settings) -> None:
        self._folder = folder
        self._target = target
        self._limits = settings.profile and devices.load(settings.profile).limits
        self._source_fingerprints: dict[Path, str | None] = {}

    def finished(self, task: Task) -> Outcome | None:
        """The earlier outcome, if it was good and neither its inputs nor its outputs have changed."""
        # It is taken before the work, during which the source may change.
        self._source_fingerprints[task.source] = files.fingerprint(task.source)
        try:
            stored = self._stored(task.target)
            earlier = _entry_of(stored) if "version" in stored else self._entry_of_version_1(stored, task)
        except _UNREADABLE:
            return None
        now = self._entry_for(task, earlier.outcome)
        is_unchanged = replace(now, is_verified=earlier.is_verified) == earlier
        lacks_verifying = task.verify and not earlier.is_verified
        if not is_unchanged or not earlier.outcome.report.ok or lacks_verifying:
            return None
        if "version" not in stored:
            self._write(task, earlier)
        return earlier.outcome

    def record(self, task: Task, outcome: Outcome) -> None:
        """`outcome` has relative paths."""
        self._write(task, self._entry_for(task, outcome))

    def adopt(self, result: Path, *reports: Path) -> None:
        """Version 1 kept no other records, so it is asked which files were written for a result, and are unchanged.

        It wrote the `reports` afresh on each run, without a fingerprint.
        """
        try:
            written = self._results_of_version_1(self._stored(result), result)
        except _UNREADABLE:
            return
        fingerprints = {self._target / name: fingerprint for name, fingerprint in written.items()}
        records = Records(self._target)
        fingerprints |= {path: files.fingerprint(path) for path in reports if not records.knows(path)}
        with drafts.writing(self._target) as unplaced:
            for path, fingerprint in fingerprints.items():
                if fingerprint and fingerprint == files.fingerprint(path):
                    records.add(path, fingerprint, unplaced)

    def _entry_for(self, task: Task, outcome: Outcome) -> _Entry:
        return _Entry(
            recipe=_recipe(__version__, task.settings, self._limits, task),
            source=self._source_fingerprints[task.source],
            needs={name: files.fingerprint(paths.whole(self._folder / name)) for name in outcome.needs},
            results={name: files.fingerprint(self._target / name) for name in outcome.report.files},
            is_verified=task.verify,
            outcome=replace(outcome, traceback=""),
        )

    def _path(self, result: Path) -> Path:
        name = result.relative_to(self._target).as_posix().encode(errors="surrogateescape")
        return self._target / _FOLDER_NAME / f"{files.fingerprint_of(name)[:_NAME_DIGITS]}.json"

    def _stored(self, result: Path) -> dict[str, Any]:
        return dict(json.loads(self._path(result).read_bytes()))

    def _write(self, task: Task, entry: _Entry) -> None:
        stored = {"version": _VERSION, **asdict(entry)}
        stored["outcome"]["report"] = entry.outcome.report.as_dict()
        path = self._path(task.target)
        with drafts.writing(path.parent) as unplaced:
            unplaced.write(path, json.dumps(stored).encode())

    def _entry_of_version_1(self, stored: dict[str, Any], task: Task) -> _Entry:
        """Its `state` lists the recipe, and the fingerprints of the source, of what that needs, and of the results."""
        recipe, source, *others = stored["state"]
        version, options, limits = json.loads(recipe)
        outcome = _outcome_of(stored["outcome"])
        results = self._results_of_version_1(stored, task.target)
        sizes = dict(zip(results, outcome.report.files.values(), strict=True))
        outcome = outcome.shareable(self._folder, self._target)
        outcome = replace(outcome, report=replace(outcome.report, files=sizes))
        needs = dict(zip(outcome.needs, others, strict=False))
        recipe = _recipe(version, Settings.from_options(options), limits, task)
        return _Entry(recipe, source, needs, results, stored["verified"], outcome)

    def _results_of_version_1(self, stored: dict[str, Any], result: Path) -> dict[str, str | None]:
        """Its paths are whole, and perhaps of another machine. All of one result's files lie in one folder."""
        names = [_path_of_any_system(text).name for text in stored["outcome"]["report"]["files"]]
        folder = result.parent.relative_to(self._target)
        state = stored["state"]
        fingerprints = state[len(state) - len(names) :]
        return {(folder / name).as_posix(): fingerprint for name, fingerprint in zip(names, fingerprints, strict=True)}


def _path_of_any_system(text: str) -> PurePath:
    return PurePosixPath(text) if text.startswith("/") else PureWindowsPath(text)


def _entry_of(stored: dict[str, Any]) -> _Entry:
    if stored["version"] != _VERSION:
        raise ValueError("it is of a later version")
    fields = {name: value for name, value in stored.items() if name != "version"}
    return replace(_Entry(**fields), outcome=_outcome_of(stored["outcome"]))


def _outcome_of(stored: dict[str, Any]) -> Outcome:
    return replace(Outcome(**stored), report=Report.from_dict(stored["report"]))


def _recipe(version: str, settings: Settings, limits: object, task: Task) -> str:
    """Defaults are left out, so that a new option outdates no entry."""
    options = {option.name: getattr(settings, option.name) for option in settings.given() if option.name != "force"}
    from_avatar_file = registry.format_of(task.source) is registry.AVATAR_FILE
    to_avatar_file = registry.target_format(task.target).is_avatar_file
    inherits_tolerance = from_avatar_file and not to_avatar_file and not settings.tolerance
    if not inherits_tolerance:
        options["tolerance"] = float(settings.tolerance_mm)
    return files.fingerprint_of(json.dumps([version, options, limits], sort_keys=True).encode())
